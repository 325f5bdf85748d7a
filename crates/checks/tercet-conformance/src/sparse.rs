//! Cases for the sparse product.

use tercet_core::{Complex64, Context, Real, Result, Scalar, View};
use tercet_operators::sparse::Matrix;

use crate::matrices::widen;
use crate::{Trial, bounds};

/// Entries in no order, some of them repeated.
struct Entries<T> {
    shape: [usize; 2],
    rows: Vec<usize>,
    columns: Vec<usize>,
    values: Vec<T>,
}

impl<T: Scalar> Entries<T> {
    /// Row `i` has `length(i)` entries.
    fn random(trial: &mut Trial<'_>, shape: [usize; 2], length: impl Fn(usize) -> usize) -> Self {
        let rows: Vec<_> =
            (0..shape[0]).rev().flat_map(|row| std::iter::repeat_n(row, length(row))).collect();
        let columns = rows.iter().map(|_| trial.random.below(shape[1])).collect();
        Self { shape, values: trial.random.scalars(rows.len()), rows, columns }
    }

    fn matrix(&self) -> Result<Matrix<T>> {
        Matrix::from_coo(
            self.shape,
            &self.rows,
            &self.columns,
            View::from_slice(&self.values, [self.values.len()])?,
        )
    }

    /// Each element of the product, straight from the entries, and its bound.
    fn product(&self, adjoint: bool, x: &[Complex64], width: usize) -> Vec<(Complex64, f64)> {
        let mut sums = vec![(Complex64::ZERO, 0.0, 0); self.shape[usize::from(adjoint)] * width];
        for ((&row, &column), value) in self.rows.iter().zip(&self.columns).zip(widen(&self.values))
        {
            let (row, column, value) =
                if adjoint { (column, row, value.conj()) } else { (row, column, value) };
            for (sum, x) in sums[row * width..][..width].iter_mut().zip(&x[column * width..]) {
                *sum = (sum.0 + value * x, sum.1 + value.norm() * x.norm(), sum.2 + 1);
            }
        }
        sums.into_iter()
            .map(|(sum, size, terms)| {
                (sum, bounds::gemm::<<T::Real as Real>::Complex>(terms) * size)
            })
            .collect()
    }
}

fn product<T: Scalar, V: Scalar<Real = T::Real>>(
    device: &Context,
    a: &Matrix<T>,
    adjoint: bool,
    x: &[V],
    width: usize,
) -> Result<Vec<V>> {
    let x = device.asarray(View::from_slice(x, [x.len() / width, width])?)?;
    let y = if adjoint { a.apply_adjoint(device, x.view())? } else { a.apply(device, x.view())? };
    device.to_host(y.view())?.into_vec()
}

impl Trial<'_> {
    fn compare_sparse<T: Scalar, V: Scalar<Real = T::Real>>(
        &mut self,
        entries: &Entries<T>,
        a: &Matrix<T>,
        width: usize,
    ) -> Result<()> {
        for adjoint in [false, true] {
            let x = self.random.scalars::<V>(entries.shape[usize::from(!adjoint)] * width);
            let found = widen(&product(self.device, a, adjoint, &x, width)?);
            for (found, (expected, bound)) in
                found.iter().zip(entries.product(adjoint, &widen(&x), width))
            {
                self.tally.within((found - expected).norm(), bound, || {
                    format!("{:?} times {width} columns", entries.shape)
                });
            }
        }
        Ok(())
    }
}

pub fn shapes<T: Scalar>(trial: &mut Trial<'_>) -> Result<()> {
    for (shape, longest) in
        [([1, 1], 1), ([597, 43], 9), ([43, 597], 200), ([300, 300], 20), ([7, 5], 0)]
    {
        let mut entries =
            Entries::<T>::random(trial, shape, |row| (row / 3 * 7 + 1) % (longest + 1));
        let mut a = entries.matrix()?;
        for width in [1, 2, 3, 8, 21] {
            trial.compare_sparse::<T, T>(&entries, &a, width)?;
        }
        entries.values = trial.random.scalars(entries.values.len());
        let values =
            trial.device.asarray(View::from_slice(&entries.values, [entries.values.len()])?)?;
        a.set_values(trial.device, values.view())?;
        for width in [1, 5] {
            trial.compare_sparse::<T, <T::Real as Real>::Complex>(&entries, &a, width)?;
        }
    }
    Ok(())
}

pub fn long_row<T: Scalar>(trial: &mut Trial<'_>) -> Result<()> {
    let len = 70_000.min(trial.device.backend().window_bytes() / size_of::<T>());
    let (ones, columns) = (vec![T::one(); len], (0..len).collect::<Vec<_>>());
    let a =
        Matrix::from_csr([3, len], &[0, 0, len, len], &columns, View::from_slice(&ones, [len])?)?;
    let found = product(trial.device, &a, false, &ones, 1)?;
    trial.tally.require(found == [0.0, len as f64, 0.0].map(|sum| sum.convert()), || {
        format!("{len} ones add up to {found:?}")
    });
    Ok(())
}

pub fn columns_alone<T: Scalar>(trial: &mut Trial<'_>) -> Result<()> {
    let (n, width) = (400, 7);
    let a = Entries::<T>::random(trial, [n, n], |row| row % 40).matrix()?;
    let mut x = trial.random.scalars::<T>(n * width);
    x[5 * width] = T::not_a_number();
    let block = product(trial.device, &a, false, &x, width)?;
    for (row, ends) in a.offsets().windows(2).enumerate() {
        let meets_nan = a.indices()[ends[0] as usize..ends[1] as usize].contains(&5);
        trial.tally.require(block[row * width].real().widen().is_nan() == meets_nan, || {
            format!("NaN and row {row}")
        });
    }
    for column in 1..width {
        let own =
            |block: &[T]| block.iter().copied().skip(column).step_by(width).collect::<Vec<_>>();
        let alone = product(trial.device, &a, false, &own(&x), 1)?;
        trial
            .tally
            .require(alone == own(&block), || format!("column {column} differs when it is alone"));
    }
    Ok(())
}
