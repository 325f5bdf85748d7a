//! Cases for the Hermitian eigensolver.

use std::f64::consts::PI;

use num_traits::Float;
use tercet_core::contracts::Triangle;
use tercet_core::{Array, Complex64, Context, OnError, Real, Result, Scalar, Status, View};
use tercet_linalg::eigh::{EighOptions, eigh, eigvalsh};

use crate::matrices::{self, FAMILIES, defects, widen, worse};
use crate::{Depth, Random, Trial, bounds};

/// Orders on both sides of each change of method, and some between.
const QUICK_ORDERS: [usize; 21] =
    [1, 2, 3, 4, 5, 6, 7, 8, 9, 13, 16, 17, 24, 31, 32, 33, 47, 48, 49, 65, 97];

/// An order for each method of each backend but the one for large matrices.
const METHOD_ORDERS: [usize; 4] = [3, 7, 19, 51];

/// Above this order the oracle would take minutes. There the residual and the orthogonality,
/// which bound the values too, stand alone.
const MAX_ORACLE_ORDER: usize = 129;

fn reals<R: Real>(array: &Array<R>) -> Result<Vec<f64>> {
    Ok(array.as_slice()?.iter().map(|value| value.widen()).collect())
}

fn stack<T: Scalar>(data: &[T], n: usize) -> Result<View<'_, T>> {
    View::from_slice(data, [data.len() / (n * n), n, n])
}

fn spectra<T: Scalar>(device: &Context, data: &[T], n: usize) -> Result<Vec<f64>> {
    reals(&eigvalsh(device, stack(data, n)?, &EighOptions::default())?.values)
}

impl Trial<'_> {
    /// An order that needs the backend's method for large matrices. The oracle has no other method.
    fn large_order(&self) -> Option<usize> {
        let on_host = self.device.backend().memory().is_none();
        (self.device.name() != self.oracle.name()).then_some(if on_host { 515 } else { 259 })
    }

    fn method_orders(&self) -> impl Iterator<Item = usize> + use<> {
        METHOD_ORDERS.into_iter().chain(self.large_order())
    }

    /// Solves `given`, which stands for the matrices `whole`, with and without vectors.
    ///
    /// `expected` holds all their eigenvalues, of which `options` selects those from `first`.
    fn compare<T: Scalar>(
        &mut self,
        n: usize,
        [given, whole]: [&[T]; 2],
        expected: &[f64],
        options: &EighOptions,
        first: usize,
    ) -> Result<()> {
        let eigen = eigh(self.device, stack(given, n)?, options)?;
        let alone = reals(&eigvalsh(self.device, stack(given, n)?, options)?.values)?;
        let (values, vectors, count) =
            (reals(&eigen.values)?, widen(eigen.vectors.as_slice()?), eigen.values.shape()[1]);
        let bound = bounds::eigh::<T>(n);
        for (member, (matrix, expected)) in whole.chunks(n * n).zip(expected.chunks(n)).enumerate()
        {
            let what = |measure: &str| format!("{measure} of member {member} at order {n}");
            // Everything is compared in units of ‖A‖₂, so that extreme scales do not overflow here.
            let norm = expected[0].abs().max(expected[n - 1].abs()).max(f64::MIN_POSITIVE);
            let relative = |all: &[f64]| -> Vec<f64> {
                all[member * count..][..count].iter().map(|value| value / norm).collect()
            };
            for values in [relative(&values), relative(&alone)] {
                self.tally.require(values.is_sorted(), || what("the order"));
                let error = values
                    .iter()
                    .zip(&expected[first..])
                    .map(|(value, exact)| (value - exact / norm).abs())
                    .fold(0.0, worse);
                self.tally.within(error, 2.0 * bound, || what("the values"));
            }
            let matrix: Vec<Complex64> = widen(matrix).iter().map(|entry| entry / norm).collect();
            let (residual, orthogonality) =
                defects(&matrix, &relative(&values), &vectors[member * n * count..][..n * count]);
            self.tally.within(residual, bound, || what("the residual"));
            self.tally.within(orthogonality, bound, || what("the orthogonality"));
        }
        Ok(())
    }
}

pub fn orders<T: Scalar>(trial: &mut Trial<'_>) -> Result<()> {
    let orders: Vec<usize> = match trial.depth {
        Depth::Quick => QUICK_ORDERS.into(),
        Depth::Full => (1..=70).chain([96, 97, 127, 128, 129]).collect(),
    };
    for n in orders {
        let batch = matrices::batch::<T>(n, FAMILIES.len() + 1, &mut Random::new(n as u64));
        let expected = match trial.spectra.get(&(T::DTYPE, n)) {
            Some(known) => known.clone(),
            None => spectra(trial.oracle, &batch, n)?,
        };
        trial.compare(n, [&batch; 2], &expected, &EighOptions::default(), 0)?;
        trial.spectra.insert((T::DTYPE, n), expected);
    }
    if let Some(large) = trial.large_order().filter(|_| trial.depth == Depth::Full) {
        for n in [large - 3, large] {
            let batch = matrices::batch::<T>(n, FAMILIES.len(), &mut trial.random);
            trial.compare(
                n,
                [&batch; 2],
                &spectra(trial.device, &batch, n)?,
                &EighOptions::default(),
                0,
            )?;
        }
    }
    Ok(())
}

pub fn triangles_and_subsets<T: Scalar>(trial: &mut Trial<'_>) -> Result<()> {
    for n in trial.method_orders() {
        let large = n > MAX_ORACLE_ORDER;
        let whole = matrices::batch::<T>(n, if large { 2 } else { 5 }, &mut trial.random);
        let expected = spectra(if large { trial.device } else { trial.oracle }, &whole, n)?;
        let choices = [
            (Triangle::Upper, n / 3..n / 3 + 2),
            (Triangle::Lower, n - 1..n),
            (Triangle::Upper, 0..n),
            (Triangle::Lower, 0..n - 1),
        ];
        for (triangle, subset) in choices.into_iter().take(if large { 1 } else { 4 }) {
            let spoil = |(index, &entry): (usize, &T)| match (index / n % n, index % n) {
                (i, j) if i == j => T::from_parts(entry.real(), T::Real::nan()),
                (i, j) if (i > j) == (triangle == Triangle::Lower) => entry,
                _ => T::not_a_number(),
            };
            let given: Vec<T> = whole.iter().enumerate().map(spoil).collect();
            let options = EighOptions::default().triangle(triangle).subset(subset.clone());
            trial.compare(n, [&given, &whole], &expected, &options, subset.start)?;
        }
    }
    Ok(())
}

/// `scale` times the matrix with 2 on the diagonal and 1 beside it.
fn chain<T: Scalar>(n: usize, scale: f64) -> impl Iterator<Item = T> {
    (0..n * n).map(move |index| {
        (scale * 2usize.saturating_sub((index / n).abs_diff(index % n)) as f64).convert()
    })
}

/// The eigenvalues of [`chain`]: `2 − 2 cos(πj/(n + 1))`.
fn chain_spectrum(n: usize, scale: f64) -> impl Iterator<Item = f64> {
    (1..=n).map(move |j| scale * (2.0 - 2.0 * (PI * j as f64 / (n + 1) as f64).cos()))
}

pub fn scales<T: Scalar>(trial: &mut Trial<'_>) -> Result<()> {
    let extreme = if T::DTYPE.is_double() { 1e200 } else { 1e30 };
    let scales = [1.0 / extreme, extreme, 1.0, T::Real::max_value().widen() / 5.0]
        .map(|scale| T::Real::of(scale).widen());
    for n in trial.method_orders() {
        let scales = &scales[..if n > MAX_ORACLE_ORDER { 2 } else { 4 }];
        let batch: Vec<T> = scales.iter().flat_map(|&scale| chain(n, scale)).collect();
        let expected: Vec<f64> =
            scales.iter().flat_map(|&scale| chain_spectrum(n, scale)).collect();
        let options = if n > MAX_ORACLE_ORDER {
            EighOptions::default().subset(0..8)
        } else {
            EighOptions::default()
        };
        trial.compare(n, [&batch; 2], &expected, &options, 0)?;
        walls::<T>(trial, n)?;
    }
    Ok(())
}

/// A chain whose end sites are raised beyond `1/ε` has the levels of the sites between them.
fn walls<T: Scalar>(trial: &mut Trial<'_>, n: usize) -> Result<()> {
    let (mut matrix, wall) = (chain::<T>(n, 1.0).collect::<Vec<_>>(), 1.0 / bounds::epsilon::<T>());
    (matrix[0], matrix[n * n - 1]) = (wall.convert(), wall.convert());
    let options = EighOptions::default().subset(0..n - 2);
    let mut found = vec![eigvalsh(trial.device, stack(&matrix, n)?, &options)?.values];
    if n <= MAX_ORACLE_ORDER {
        found.push(eigh(trial.device, stack(&matrix, n)?, &options)?.values);
    }
    for values in &found {
        let pairs = reals(values)?.into_iter().zip(chain_spectrum(n - 2, 1.0));
        let error = pairs.map(|(value, exact)| (value - exact).abs()).fold(0.0, worse);
        // The norm is that of the chain alone. The walls let a level sink by up to 2ε.
        let bound = 4.0 * bounds::eigh::<T>(n) + 2.0 / wall;
        trial.tally.within(error, bound, || format!("the levels between walls at order {n}"));
    }
    Ok(())
}

pub fn bad_members<T: Scalar>(trial: &mut Trial<'_>) -> Result<()> {
    let options = EighOptions::default().on_error(OnError::Nan);
    let statuses = [
        Status::Ok,
        Status::NotFinite,
        Status::Ok,
        Status::NotFinite,
        Status::Overflow,
        Status::NotHermitian,
        Status::NotFinite,
    ];
    for n in [2].into_iter().chain(trial.method_orders()) {
        let mut batch: Vec<T> = (0..statuses.len()).flat_map(|_| chain(n, 1.0)).collect();
        batch[n * n] = T::not_a_number();
        batch[4 * n * n - n] = T::from_real(T::Real::neg_infinity());
        batch[4 * n * n..5 * n * n].fill(T::from_real(T::Real::max_value()));
        batch[5 * n * n + 1] = 1.001_f64.convert();
        batch[6 * n * n + n - 1] = T::not_a_number();
        // The two good members are given by one triangle each.
        for i in 1..n {
            (batch[i * n + i - 1], batch[(2 * n + i - 1) * n + i]) = (T::zero(), T::zero());
        }
        let alone = eigvalsh(trial.device, stack(&batch, n)?, &options)?;
        let mut results = vec![(reals(&alone.values)?, alone.statuses)];
        if n <= MAX_ORACLE_ORDER {
            let eigen = eigh(trial.device, stack(&batch, n)?, &options)?;
            for (vectors, status) in eigen.vectors.as_slice()?.chunks(n * n).zip(statuses) {
                let filled =
                    vectors.iter().all(|entry| entry.real().is_nan() != (status == Status::Ok));
                trial.tally.require(filled, || {
                    format!("at order {n}, NaN does not mark the vectors of the bad members alone")
                });
            }
            results.push((reals(&eigen.values)?, eigen.statuses));
        }
        for (values, found) in results {
            for (member, (values, status)) in values.chunks(n).zip(statuses).enumerate() {
                let what = || format!("member {member} at order {n}");
                trial.tally.require(found.get(member) == status, || {
                    format!("{} has the status {:?}, not {status:?}", what(), found.get(member))
                });
                if status == Status::Ok {
                    let error = values
                        .iter()
                        .zip(chain_spectrum(n, 1.0))
                        .map(|(value, exact)| (value - exact).abs())
                        .fold(0.0, worse);
                    trial.tally.within(error, 4.0 * bounds::eigh::<T>(n), what);
                } else {
                    trial.tally.require(values.iter().all(|value| value.is_nan()), || {
                        format!("{} is not filled with NaN", what())
                    });
                }
            }
        }
    }
    Ok(())
}

pub fn batch_sizes<T: Scalar>(trial: &mut Trial<'_>) -> Result<()> {
    let largest = if trial.depth == Depth::Full { 2_100_000 } else { 300 };
    for batch in [7, 0, 65_537, 1, largest, 7] {
        // [[c, 1], [1, c]] has the eigenvalues c ∓ 1, and vectors with entries of size 1/√2.
        let centre = |member: usize| (member % 1021) as f64 / 64.0;
        let data: Vec<T> = (0..batch)
            .flat_map(|member| [centre(member), 1.0, 1.0, centre(member)].map(Scalar::convert))
            .collect();
        let eigen = eigh(trial.device, stack(&data, 2)?, &EighOptions::default())?;
        trial.tally.require(eigen.vectors.shape() == [batch, 2, 2], || {
            format!("a batch of {batch} has the wrong shape")
        });
        for (member, (values, vectors)) in
            eigen.values.as_slice()?.chunks(2).zip(eigen.vectors.as_slice()?.chunks(4)).enumerate()
        {
            let (c, what) = (centre(member), || format!("member {member} of {batch}"));
            let error =
                worse((values[0].widen() - c + 1.0).abs(), (values[1].widen() - c - 1.0).abs());
            trial.tally.within(error, bounds::eigh::<T>(2) * (c + 1.0), what);
            let error = vectors
                .iter()
                .map(|entry| (entry.abs_squared().widen() - 0.5).abs())
                .fold(0.0, worse);
            trial.tally.within(error, bounds::eigh::<T>(2) * (c + 1.0), what);
        }
    }
    Ok(())
}

pub fn reproducible<T: Scalar>(trial: &mut Trial<'_>) -> Result<()> {
    let bits = |data: &[T], n: usize| -> Result<Vec<Vec<u8>>> {
        let eigen = eigh(trial.device, stack(data, n)?, &EighOptions::default())?;
        let members =
            eigen.values.as_slice()?.chunks(n).zip(eigen.vectors.as_slice()?.chunks(n * n));
        Ok(members
            .map(|(values, vectors)| {
                [bytemuck::cast_slice::<_, u8>(values), bytemuck::cast_slice(vectors)].concat()
            })
            .collect())
    };
    for n in METHOD_ORDERS {
        let batch = matrices::batch::<T>(n, 19, &mut trial.random);
        let together = bits(&batch, n)?;
        let reversed: Vec<T> = batch.rchunks(n * n).flatten().copied().collect();
        let same = bits(&reversed, n)?.iter().rev().eq(&together);
        trial.tally.require(same, || format!("reversing a batch of order {n} changes its bits"));
        for (member, matrix) in batch.chunks(n * n).enumerate().take(FAMILIES.len()) {
            let same = bits(matrix, n)?[0] == together[member];
            trial.tally.require(same, || {
                format!("the {} matrix of order {n} has other bits alone", FAMILIES[member])
            });
        }
    }
    Ok(())
}
