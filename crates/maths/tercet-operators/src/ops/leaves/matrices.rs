//! Operators with stored entries.

use tercet_core::contracts::Product;
use tercet_core::{Complex64, Context, Real, Result, Scalar, View, ViewMut, by_parts};
use tercet_linalg::matmul::{multiply, plain};

use crate::ops::space::extents;
use crate::ops::{Data, Kind, Leaf, Node, Operator, Properties, Space, invalid};
use crate::sparse::{Matrix, Stored, entry};
use crate::workbench::Workbench;

struct Dense<R> {
    entries: Data<R>,
    shape: [usize; 2],
}

struct Sparse<R>(Stored<R>);

impl<R: Real> Leaf<R> for Dense<R> {
    fn name(&self) -> String {
        format!("Dense({})", extents(&self.shape))
    }

    fn apply(
        &self,
        bench: &Workbench<'_, R>,
        adjoint: bool,
        x: View<'_, R>,
        y: ViewMut<'_, R>,
    ) -> Result<()> {
        by_parts!(self.entries.parts(), R, dense_product(self, bench, adjoint, x, y))
    }

    fn properties(&self) -> Result<Properties> {
        let (read, n) = (self.entries.reader()?, self.shape[0]);
        Ok(Properties::default()
            .hermitian((0..n).all(|i| (0..=i).all(|j| read(i * n + j) == read(j * n + i).conj()))))
    }
}

/// A real matrix takes the parts of a complex vector as two columns.
fn dense_product<T: Scalar>(
    dense: &Dense<T::Real>,
    bench: &Workbench<'_, T::Real>,
    adjoint: bool,
    x: View<'_, T::Real>,
    y: ViewMut<'_, T::Real>,
) -> Result<()> {
    let (entries, parts) = (dense.entries.on(bench.call)?, T::DTYPE.parts());
    let a = entries.view().joined::<T>()?.reshape(dense.shape)?;
    let [from, to] = [x.shape(), y.shape()]
        .map(|shape| [shape[0], shape[1], shape[2] * shape[3] / parts, parts]);
    let product = plain(if adjoint { a.swap_axes(0, 1)? } else { a }, x.reshape(from)?.joined()?);
    multiply(
        &bench.call.quiet(),
        Product { conjugate: [adjoint, false], ..product },
        y.reshape(to)?.joined()?,
    )
}

impl<R: Real> Leaf<R> for Sparse<R> {
    fn name(&self) -> String {
        format!("Sparse({}×{})", self.0.pattern.rows(), self.0.pattern.columns())
    }

    fn apply(
        &self,
        bench: &Workbench<'_, R>,
        adjoint: bool,
        x: View<'_, R>,
        y: ViewMut<'_, R>,
    ) -> Result<()> {
        let [from, to] =
            [x.shape(), y.shape()].map(|shape| [shape[0], shape[1], shape[2] * shape[3]]);
        self.0.multiply(bench.call, adjoint, x.reshape(from)?, y.reshape(to)?)
    }

    fn properties(&self) -> Result<Properties> {
        let (pattern, values) = (&self.0.pattern, self.0.own_host_values()?);
        let (values, parts) = (values.as_slice()?, self.0.parts());
        let at = |i: usize, j: u32| {
            let found = pattern.indices()[pattern.row(i)].binary_search(&j);
            found
                .map_or(Complex64::ZERO, |place| entry(values, parts, pattern.row(i).start + place))
        };
        let places = || {
            (0..pattern.rows())
                .flat_map(|i| pattern.indices()[pattern.row(i)].iter().map(move |&j| (i, j)))
        };
        let known = Properties {
            diagonal: places().all(|(i, j)| i == j as usize),
            ..Properties::default()
        };
        Ok(known.hermitian(places().all(|(i, j)| at(i, j) == at(j as usize, i as u32).conj())))
    }

    fn matrix(&self) -> Option<&Stored<R>> {
        Some(&self.0)
    }
}

impl<R: Real> Operator<R> {
    /// Multiplies arrays of the shape of `entries` by a copy of them, element by element.
    pub fn diagonal<T: Scalar<Real = R>>(device: &Context, entries: View<'_, T>) -> Result<Self> {
        Self::from_entries(entries.shape(), Data::copy_of(device, entries.clone())?)
    }

    pub(in crate::ops) fn from_entries(shape: &[usize], entries: Data<R>) -> Result<Self> {
        let space = Space::new(shape, Kind::of_entries(entries.parts()))?;
        Self::new(Node::Diagonal(entries, false), space.clone(), space)
    }

    /// A copy of a matrix. For `X ↦ AX` or `X ↦ XA`, take `A` or its transpose [`along`](Self::along) an axis.
    pub fn dense<T: Scalar<Real = R>>(device: &Context, matrix: View<'_, T>) -> Result<Self> {
        let &[rows, columns] = matrix.shape() else {
            return Err(invalid(format!(
                "a matrix has two axes, not the shape {:?}",
                matrix.shape()
            )));
        };
        let (entries, kind) = (Data::copy_of(device, matrix)?, Kind::of_entries(T::DTYPE.parts()));
        let home = entries.home.clone();
        let made = Self::leaf(
            Dense { entries, shape: [rows, columns] },
            Space::new(&[columns], kind)?,
            Space::new(&[rows], kind)?,
        )?;
        Ok(made.changed(|tree| tree.home = home))
    }

    /// A matrix with the values that it has now. They are shared, and not copied.
    pub fn sparse<T: Scalar<Real = R>>(matrix: &Matrix<T>) -> Self {
        let [rows, columns] = matrix
            .shape()
            .map(|len| Space { shape: vec![len], kind: Kind::of_entries(T::DTYPE.parts()) });
        Self::leaf(Sparse(matrix.stored.clone()), columns, rows).expect("a leaf passes no limit")
    }

    /// A real matrix with this many entries in each row. `fill` is given a row, and sets their columns and
    /// values. A column may repeat.
    pub(super) fn by_rows(
        [rows, columns]: [usize; 2],
        width: usize,
        mut fill: impl FnMut(usize, &mut [(usize, f64)]),
    ) -> Result<Self> {
        let count = rows.saturating_mul(width);
        if count.max(columns) > crate::sparse::MAX_EXTENT {
            return Err(invalid(format!(
                "it needs a table of {rows} × {width} entries, and the limit is 2³²"
            )));
        }
        let (mut indices, mut values) =
            (tercet_core::host_zeros::<u32>(count)?, tercet_core::host_zeros::<R>(count)?);
        let (mut row, mut offsets, mut kept) = (vec![(0, 0.0); width], vec![0_u32], 0);
        for index in 0..rows {
            fill(index, &mut row);
            row.sort_by_key(|entry| entry.0);
            for same in row.chunk_by(|a, b| a.0 == b.0) {
                (indices[kept], values[kept]) =
                    (same[0].0 as u32, R::of(same.iter().map(|entry| entry.1).sum()));
                kept += usize::from(!values[kept].is_zero());
            }
            offsets.push(kept as u32);
        }
        let values = View::from_slice(&values[..kept], [kept])?;
        Ok(Self::sparse(&Matrix::from_csr([rows, columns], &offsets, &indices[..kept], values)?))
    }
}

impl<T: Scalar> From<&Matrix<T>> for Operator<T::Real> {
    fn from(matrix: &Matrix<T>) -> Self {
        Self::sparse(matrix)
    }
}

impl<R: Real> From<&Operator<R>> for Operator<R> {
    fn from(operator: &Self) -> Self {
        operator.clone()
    }
}
