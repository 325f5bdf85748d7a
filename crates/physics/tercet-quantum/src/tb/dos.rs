//! The density of states on a k-mesh, with Gaussian broadening.

use std::f64::consts::TAU;

use tercet_core::{
    Array, Call, Complex64, Context, Error, Real, Result, Scalar, View, ViewMut, host_zeros,
};
use tercet_linalg::stack::fetch;

use super::Model;
use super::bands::Projected;
use super::mesh::Mesh;
use super::projection::Projection;
use super::series::{Piece, Series};
use super::terms::Terms;

/// Beyond this many standard deviations a Gaussian is below 10⁻¹⁷ of its peak.
const REACH: f64 = 9.0;

/// With bins of a quarter of a standard deviation, twelve terms give a Gaussian to 10⁻¹⁵ of its peak.
const BIN_WIDTH: f64 = 0.25;
const TERMS: usize = 12;

/// More bins than this mean so narrow a Gaussian that it is cheaper to add each level directly.
const MAX_BINS: f64 = 262_144.0;

/// How [`Model::dos`] broadens the levels.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct DosOptions {
    sigma: f64,
}

impl DosOptions {
    /// Each level counts as a Gaussian of standard deviation `sigma`.
    pub fn gaussian(sigma: f64) -> Self {
        Self { sigma }
    }
}

impl Model {
    /// The density of states for each cell and unit of energy, which integrates to the number of bands.
    ///
    /// The levels are those on the Γ-centred mesh `k[a] = j / mesh[a]`. `energies` are on the host,
    /// and the result has their shape. Memory does not grow with the mesh. An axis without hoppings
    /// takes one point, whatever its count, since the levels do not vary along it.
    pub fn dos<R: Real>(
        &self,
        device: &Context,
        energies: View<'_, R>,
        mesh: &[usize],
        options: &DosOptions,
    ) -> Result<Array<R>> {
        let mut density = Array::host_zeros(energies.shape())?;
        self.dos_into(device, energies, mesh, density.view_mut(), options)?;
        Ok(density)
    }

    /// [`dos`](Self::dos), into the caller's output on the host.
    pub fn dos_into<R: Real>(
        &self,
        device: &Context,
        energies: View<'_, R>,
        mesh: &[usize],
        density: ViewMut<'_, R>,
        options: &DosOptions,
    ) -> Result<()> {
        self.densities(device, (energies, mesh), None, density, options).map(drop)
    }

    /// [`dos`](Self::dos), and the same with each state weighed by `⟨ψ|O|ψ⟩`, for the Hermitian `operators` `(count, n, n)`.
    pub fn projected_dos<R: Real>(
        &self,
        device: &Context,
        energies: View<'_, R>,
        mesh: &[usize],
        operators: View<'_, Complex64>,
        options: &DosOptions,
    ) -> Result<Projected<R>> {
        let shape =
            [energies.shape(), &operators.shape()[..operators.shape().len().min(1)]].concat();
        let mut total = Array::host_zeros(energies.shape())?;
        let parts =
            self.densities(device, (energies, mesh), Some(operators), total.view_mut(), options)?;
        Ok(Projected { total, weights: Array::from_vec(parts, shape)? })
    }

    /// Returns the projected ones, as `(energies, operators)`.
    fn densities<R: Real>(
        &self,
        device: &Context,
        (energies, mesh): (View<'_, R>, &[usize]),
        operators: Option<View<'_, Complex64>>,
        density: ViewMut<'_, R>,
        &DosOptions { sigma }: &DosOptions,
    ) -> Result<Vec<R>> {
        let mesh = Mesh::new("dos", self, mesh, false)?;
        if !(sigma.is_normal() && sigma > 0.0) {
            return Err(Error::invalid(format!(
                "dos: sigma must be positive and finite, not {sigma}."
            )));
        }
        let (given, len) = (energies.host_memory()?, energies.layout().len());
        let start = || {
            let positions = energies.layout().runs(0..len).flat_map(|run| run.positions());
            GaussianSum::new(positions.map(|at| given[at].widen()), len, sigma)
        };
        let mut whole = start()?;

        let call = Call::begin(device, "dos", R::Complex::DTYPE, mesh.points())?;
        self.admit::<R>(&call)?;
        call.check_shape("density", density.shape(), energies.shape(), &[])?;
        let (density, layout) = density.into_host_memory()?;
        let projection =
            operators.map(|all| Projection::<R>::new(&call, all, self.orbitals())).transpose()?;
        let count = projection.as_ref().map_or(0, |own| own.count);
        let mut parts = (0..count).map(|_| start()).collect::<Result<Vec<_>>>()?;
        let work = |call: &Call<'_>, piece: Piece<R>| {
            let (levels, states) = piece.solved(call, self, projection.is_some())?;
            let weights = match projection.as_ref().zip(states) {
                Some((own, states)) => fetch::<R>(call, own.weights(call, states.view())?.view())?,
                None => Vec::new(),
            };
            Ok([fetch::<R>(call, levels.view())?, weights])
        };
        let series = Series::of(&call, &Terms::bare(self), &[])?;
        mesh.visit(&call, &series, &work, &mut |[levels, weights]: [Vec<R>; 2]| {
            levels.iter().try_for_each(|level| whole.add(&call, level.widen(), 1.0))?;
            for (index, part) in parts.iter_mut().enumerate() {
                let mut states = levels.iter().zip(weights[index..].iter().step_by(count));
                states.try_for_each(|(level, weight)| {
                    part.add(&call, level.widen(), weight.widen())
                })?;
            }
            Ok(())
        })?;

        let weight = 1.0 / (mesh.points() as f64 * sigma * TAU.sqrt());
        let positions = layout.runs(0..layout.len()).flat_map(|run| run.positions());
        positions
            .zip(whole.finish(&call)?)
            .for_each(|(at, value)| density[at] = R::of(value * weight));
        let mut projected = host_zeros(len * count)?;
        for (index, part) in parts.into_iter().enumerate() {
            let slots = projected.iter_mut().skip(index).step_by(count);
            slots.zip(part.finish(&call)?).for_each(|(slot, value)| *slot = R::of(value * weight));
        }
        call.finish();
        Ok(projected)
    }
}

/// `Σ exp(−(E − level)²/2σ²)` at each energy `E`, at a cost for each level that is independent of σ.
///
/// A level at `δ` from its bin's centre adds `exp(−(x − δ)²/2) = exp(−x²/2) Σ Heₚ(x) δᵖ/p!`, in units
/// of σ, so a bin only needs the sums of the powers of `δ`.
struct GaussianSum {
    sigma: f64,
    /// The energies in ascending order, each with its place among the given ones.
    energies: Vec<(f64, usize)>,
    /// The centre of the first bin.
    origin: f64,
    bins: Vec<[f64; TERMS]>,
    sums: Vec<f64>,
}

impl GaussianSum {
    fn new(given: impl Iterator<Item = f64>, count: usize, sigma: f64) -> Result<Self> {
        let mut energies: Vec<(f64, usize)> = host_zeros(count)?;
        energies.iter_mut().zip(given.zip(0..)).for_each(|(slot, energy)| *slot = energy);
        if let Some((energy, index)) = energies.iter().find(|(energy, _)| !energy.is_finite()) {
            return Err(Error::invalid(format!(
                "dos: energy {index} is {energy}; all must be finite."
            )));
        }
        energies.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        let (low, high) =
            energies.first().zip(energies.last()).map_or((0.0, 0.0), |(low, high)| (low.0, high.0));
        let bins = ((high - low) / sigma + 2.0 * REACH) / BIN_WIDTH + 2.0;
        Ok(Self {
            sigma,
            origin: low - REACH * sigma,
            bins: vec![[0.0; TERMS]; if bins <= MAX_BINS { bins as usize } else { 0 }],
            sums: host_zeros(count)?,
            energies,
        })
    }

    fn add(&mut self, call: &Call<'_>, level: f64, weight: f64) -> Result<()> {
        if self.bins.is_empty() {
            let start =
                self.energies.partition_point(|(energy, _)| (energy - level) / self.sigma < -REACH);
            let distances = self.energies[start..]
                .iter()
                .map(|&(energy, place)| ((energy - level) / self.sigma, place));
            for (x, place) in distances.take_while(|&(x, _)| x <= REACH) {
                self.sums[place] += weight * (-0.5 * x * x).exp();
            }
            return call.poll();
        }
        let x = (level - self.origin) / self.sigma;
        let bin = (x / BIN_WIDTH + 0.5) as usize;
        if let Some(moments) = self.bins.get_mut(bin).filter(|_| x >= 0.0) {
            let (delta, mut power) = (x - bin as f64 * BIN_WIDTH, weight);
            for moment in moments {
                *moment += power;
                power *= delta;
            }
        }
        Ok(())
    }

    fn finish(mut self, call: &Call<'_>) -> Result<Vec<f64>> {
        for &(energy, place) in &self.energies {
            call.poll()?;
            let centre = (energy - self.origin) / self.sigma;
            let nearby = ((centre - REACH) / BIN_WIDTH) as usize
                ..((centre + REACH) / BIN_WIDTH + 2.0) as usize;
            for bin in nearby.start..nearby.end.min(self.bins.len()) {
                let x = centre - bin as f64 * BIN_WIDTH;
                // Heₚ(x)/p!, by the recurrence Heₚ₊₁ = x·Heₚ − p·Heₚ₋₁.
                let (mut previous, mut current, mut series) = (0.0, 1.0, 0.0);
                for (p, moment) in self.bins[bin].iter().enumerate() {
                    series += current * moment;
                    (previous, current) =
                        (current, (x * current - previous) * ((p + 1) as f64).recip());
                }
                self.sums[place] += series * (-0.5 * x * x).exp();
            }
        }
        Ok(self.sums)
    }
}
