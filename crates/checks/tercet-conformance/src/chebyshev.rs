//! Cases for the Chebyshev recurrence, through the calls that are composed from it.

use tercet_core::{Complex64, Context, ErrorKind, Real, Result, Scalar, View};
use tercet_operators::kpm::{self, EvolveOptions, MomentOptions};
use tercet_operators::sparse::Matrix;

use crate::matrices::widen;
use crate::{Depth, Trial, bounds};

/// The bounds in all cases, within which no row's sum of moduli exceeds 1.
const BOUNDS: (f64, f64) = (-1.5, 2.5);

#[derive(Clone, Copy, Debug)]
enum Graph {
    /// A periodic square lattice with vacancies, numbered at random.
    Lattice,
    Chain,
    /// No band structure.
    Random,
    /// One site with all others as neighbours.
    Star,
}

/// A Hermitian matrix of about `n` sites, and the entries in its longest row.
fn hermitian<T: Scalar>(
    trial: &mut Trial<'_>,
    graph: Graph,
    n: usize,
) -> Result<(Matrix<T>, usize)> {
    let (side, random) = (n.isqrt(), &mut trial.random);
    let mut names: Vec<usize> = (0..n).collect();
    (1..n).for_each(|site| names.swap(site, random.below(site + 1)));
    let bonds: Vec<[usize; 2]> = match graph {
        Graph::Lattice => (0..side * side)
            .flat_map(|site| {
                [
                    [site, site / side * side + (site + 1) % side],
                    [site, (site + side) % (side * side)],
                ]
            })
            .filter(|bond| bond.iter().all(|site| site % 37 != 5))
            .map(|bond| bond.map(|site| names[site]))
            .collect(),
        Graph::Chain => (1..n).map(|site| [site - 1, site]).collect(),
        Graph::Random => (0..2 * n).map(|bond| [bond / 2, random.below(n)]).collect(),
        Graph::Star => (1..n).map(|site| [0, site]).collect(),
    };
    let mut degrees = vec![0; n];
    bonds.iter().flatten().for_each(|&site| degrees[site] += 1);
    let (mut rows, mut columns): (Vec<_>, Vec<_>) = (0..n).map(|site| (site, site)).unzip();
    let mut values: Vec<T> = (0..n).map(|_| (0.5 + 0.5 * random.real()).convert()).collect();
    for [i, j] in bonds {
        let value: T = (Complex64::new(random.real(), random.real())
            / f64::from(degrees[i].max(degrees[j])))
        .convert();
        rows.extend([i, j]);
        columns.extend([j, i]);
        values.extend([value, value.conjugate()]);
    }
    let h = Matrix::from_coo([n, n], &rows, &columns, View::from_slice(&values, [values.len()])?)?;
    Ok((h, degrees.into_iter().max().unwrap_or(0) as usize + 1))
}

impl Trial<'_> {
    /// `sites`, or as many as this device takes complex vectors of.
    fn sites<T: Scalar>(&self, sites: usize) -> usize {
        sites.min(self.device.backend().window_bytes() / (2 * size_of::<T::Real>()))
    }

    /// `norm` is `‖u‖‖v‖`, or 4 times that where the two differ.
    fn compare_moments<T: Scalar>(
        &mut self,
        (h, longest): &(Matrix<T>, usize),
        count: usize,
        options: MomentOptions<'_, T::Real>,
        norm: f64,
        name: &str,
    ) -> Result<()> {
        let options = options.bounds(BOUNDS);
        let compute = |device: &Context| {
            kpm::moments(device, h, count, &options)?.mu().as_slice().map(<[_]>::to_vec)
        };
        for (at, (found, expected)) in
            compute(self.device)?.iter().zip(compute(self.oracle)?).enumerate()
        {
            let bound = bounds::moment::<T>(at % count, *longest, h.shape()[0]) * norm;
            self.tally.within((found - expected).norm(), bound, || {
                format!("moment {} of {name}", at % count)
            });
        }
        Ok(())
    }
}

pub fn graphs<T: Scalar>(trial: &mut Trial<'_>) -> Result<()> {
    let large = if trial.depth == Depth::Full { 90_000 } else { 12_000 };
    for (graph, n, vectors, count) in [
        (Graph::Chain, 1, 1, 1),
        (Graph::Lattice, 50, 35, 9),
        (Graph::Lattice, large, 3, 75),
        (Graph::Chain, 3 * large, 1, 40),
        (Graph::Random, 5000, 9, 12),
        (Graph::Star, 3000, 2, 8),
    ] {
        let n = trial.sites::<T>(n);
        let (h, options) =
            (hermitian::<T>(trial, graph, n)?, MomentOptions::default().num_vectors(vectors));
        trial.compare_moments(
            &h,
            count,
            options.seed(7).first_vector(3),
            n as f64,
            &format!("a {graph:?} of {n}"),
        )?;
    }
    Ok(())
}

pub fn starts<T: Scalar>(trial: &mut Trial<'_>) -> Result<()> {
    let n = trial.sites::<T>(10_000);
    let (h, weight) =
        (hermitian::<T>(trial, Graph::Lattice, n)?, hermitian::<T>(trial, Graph::Chain, n)?.0);
    let (sites, pairs) =
        ([0, n - 1, 17], [[3, 3], [h.0.indices()[h.0.offsets()[9] as usize] as usize, 9]]);
    let given = trial.random.scalars::<<T::Real as Real>::Complex>(4 * n);
    let (u, v) =
        (View::from_slice(&given[..2 * n], [2, n])?, View::from_slice(&given[2 * n..], [2, n])?);
    let plain = || MomentOptions::default().num_vectors(2);
    trial.compare_moments(&h, 41, plain().sites(&sites), 1.0, "sites")?;
    trial.compare_moments(&h, 20, plain().pairs(&pairs), 4.0, "pairs")?;
    trial.compare_moments(&h, 10, plain().projector(&sites), 3.0, "a projector")?;
    trial.compare_moments(&h, 10, plain().vectors(v).left(u), 4.0 * n as f64, "two vectors")?;
    trial.compare_moments(&h, 10, plain().operator(&weight), 4.0 * n as f64, "an operator")
}

pub fn shards_and_extensions<T: Scalar>(trial: &mut Trial<'_>) -> Result<()> {
    let (n, device) = (trial.sites::<T>(4000), trial.device);
    let (h, longest) = hermitian::<T>(trial, Graph::Lattice, n)?;
    let options = |first, count| {
        MomentOptions::default().first_vector(first).num_vectors(count).extendable(true)
    };
    let whole = kpm::moments(device, &h, 70, &options(0, 5))?;
    let again = kpm::moments(device, &h, 70, &options(0, 5))?;
    trial.tally.require(whole.mu().as_slice()? == again.mu().as_slice()?, || {
        "a repeat differs".to_owned()
    });
    let shards = [
        kpm::moments(device, &h, 70, &options(2, 3))?,
        kpm::moments(device, &h, 13, &options(0, 2))?.extend(device, 70)?,
    ];
    let merged = kpm::Moments::merge(&shards)?;
    for (at, (found, expected)) in
        merged.mu().as_slice()?.iter().zip(whole.mu().as_slice()?).enumerate()
    {
        let bound = bounds::moment::<T>(at % 70, longest, n) * n as f64;
        trial
            .tally
            .within((found - expected).norm(), bound, || format!("moment {} of a shard", at % 70));
    }
    Ok(())
}

pub fn guard<T: Scalar>(trial: &mut Trial<'_>) -> Result<()> {
    let values = [-1.0, 0.0, 1.2].map(|value| value.convert::<T>());
    let h = Matrix::from_coo([3, 3], &[0, 1, 2], &[0, 1, 2], View::from_slice(&values, [3])?)?;
    let compute = |bounds: (f64, f64)| {
        kpm::moments(
            trial.device,
            &h,
            2000,
            &MomentOptions::default().num_vectors(2).bounds(bounds),
        )
    };
    let is_stopped =
        compute((-1.0, 1.0)).is_err_and(|error| error.kind() == ErrorKind::InvalidArgument);
    compute((-1.0, values[2].real().widen()))?;
    trial.tally.require(is_stopped, || "a level outside the bounds goes unnoticed".to_owned());
    Ok(())
}

pub fn evolution<T: Scalar>(trial: &mut Trial<'_>) -> Result<()> {
    // The star's long row has a wide bound, so its time is short.
    for (graph, n, count, latest) in [
        (Graph::Lattice, 2500, 1, 12.0),
        (Graph::Random, 200, 19, 12.0),
        (Graph::Star, 1500, 2, 1.0),
    ] {
        let n = trial.sites::<T>(n);
        let ((h, longest), times) =
            (hermitian::<T>(trial, graph, n)?, [latest / 4.0, -0.5, 0.0, latest]);
        let states = trial.random.scalars::<<T::Real as Real>::Complex>(count * n);
        let compute = |device: &Context| {
            let states = device.asarray(View::from_slice(&states, [count, n])?)?;
            let found = kpm::evolve(
                device,
                &h,
                states.view(),
                &times,
                &EvolveOptions::default().bounds(BOUNDS),
            )?;
            device.to_host(found.view())?.as_slice().map(widen)
        };
        let phase = latest * (BOUNDS.1 - BOUNDS.0) / 2.0;
        for (found, expected) in
            compute(trial.device)?.chunks(n).zip(compute(trial.oracle)?.chunks(n))
        {
            let error =
                found.iter().zip(expected).map(|(a, b)| (a - b).norm_sqr()).sum::<f64>().sqrt();
            let norm = expected.iter().map(Complex64::norm_sqr).sum::<f64>().sqrt();
            trial.tally.within_share(error, bounds::evolution::<T>(phase, longest), norm, || {
                format!("a {graph:?} of {n}")
            });
        }
    }
    Ok(())
}
