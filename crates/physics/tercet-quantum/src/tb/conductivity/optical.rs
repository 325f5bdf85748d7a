//! The Kubo–Greenwood sum between bands.
//!
//! With `M = Aₐ,ₙₘ·A_b,ₘₙ`, the gap `Δ` and `z = ω + iη`, a pair and its mirror add up to
//! `2Δ(fₘ − fₙ)(z·Re M + iΔ·Im M)/(Δ² − z²)`. So the pairs are nine real columns under one complex weight for each frequency.

use tercet_arrays::temporary::{Temporary, clear};
use tercet_core::{Array, Call, Complex64, Context, Error, Real, Result, Scalar, View, host_zeros};
use tercet_linalg::stack::{add_product, fetch, mapped};
use tercet_program::{Expr, Function};

use super::elements::{EQUAL_ON_A_MESH, Elements, Pair, Setting, apply_by_rows};
use crate::tb::mesh::Mesh;
use crate::tb::occupation::number;
use crate::tb::series::{Piece, cut};
use crate::tb::{FermiLevel, Model};

const KERNEL: &str = "optical_conductivity";

/// The entries of `Re M` that differ. The last three are also those of `Im M`.
const ENTRIES: [[usize; 2]; 6] = [[0, 0], [1, 1], [2, 2], [1, 2], [2, 0], [0, 1]];
const COLUMNS: usize = 9;

/// The complex weights that are formed at once on the host, which then stay in its cache, but for at least so many pairs.
const WEIGHTS_AT_ONCE: usize = 1 << 14;
const LEAST_PAIRS: usize = 16;

/// Frequencies and broadenings are within this factor of the bands' size, so that no fourth power leaves the range.
const MAX_RATIO: [f64; 2] = [1e8, 1e60];

/// The state for which [`Model::optical_conductivity`] works.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct OpticalOptions {
    mu: FermiLevel,
    temperature: f64,
    eta: f64,
}

impl OpticalOptions {
    /// The Fermi level, and the half-width `eta` of each transition's Lorentzian.
    pub fn new(mu: impl Into<FermiLevel>, eta: f64) -> Self {
        Self { mu: mu.into(), temperature: 0.0, eta }
    }

    /// In units of energy: by default 0.
    #[must_use]
    pub fn temperature(self, temperature: f64) -> Self {
        Self { temperature, ..self }
    }
}

impl Model {
    /// The interband conductivity `σ_ab` at each photon energy, as `(omega.len(), 3, 3)` on the host.
    ///
    /// Its units and its mesh are those of [`hall_conductivity`](Self::hall_conductivity). It needs the lattice and the
    /// orbitals' positions.
    pub fn optical_conductivity<R: Real>(
        &self,
        device: &Context,
        omega: &[f64],
        mesh: &[usize],
        options: &OpticalOptions,
    ) -> Result<Array<R::Complex>> {
        let mesh = Mesh::new(KERNEL, self, mesh, true)?;
        let call = Call::begin(device, KERNEL, R::Complex::DTYPE, mesh.points())?;
        self.needed_lattice(KERNEL)?;
        self.needed_positions(KERNEL)?;
        let kubo = Kubo::<R>::new(&call, self, omega, options)?;
        let mut sums = host_zeros::<Complex64>(COLUMNS * omega.len())?;
        let work = |call: &Call<'_>, piece| kubo.sums(call, piece);
        mesh.visit(&call, &kubo.setting.series, &work, &mut |part: Vec<R>| {
            let parts = sums.iter_mut().zip(part.chunks(2));
            parts.for_each(|(sum, own)| *sum += Complex64::new(own[0].widen(), own[1].widen()));
            Ok(())
        })?;
        let factor = Complex64::new(0.0, 2.0 * kubo.setting.unit / mesh.points() as f64);
        let mut tensors = host_zeros::<R::Complex>(9 * omega.len())?;
        for (at, (tensor, &own)) in tensors.chunks_mut(9).zip(&kubo.omega).enumerate() {
            let sum = |column: usize| factor * sums[column * omega.len() + at];
            for (column, [a, b]) in ENTRIES.into_iter().enumerate() {
                let even = sum(column) * Complex64::new(own, kubo.eta);
                let odd = if a == b { Complex64::ZERO } else { sum(column + 3) * Complex64::I };
                (tensor[3 * a + b], tensor[3 * b + a]) =
                    ((even + odd).convert(), (even - odd).convert());
            }
        }
        call.finish();
        Array::from_vec(tensors, [omega.len(), 3, 3])
    }
}

struct Kubo<'a, R> {
    setting: Setting<'a, R>,
    omega: Vec<f64>,
    mu: f64,
    eta: f64,
    /// The columns, and then the gap.
    of_a_pair: Function<'static>,
    weight: Function<'static>,
}

impl<'a, R: Real> Kubo<'a, R> {
    fn new(
        call: &Call<'_>,
        model: &'a Model,
        omega: &[f64],
        options: &OpticalOptions,
    ) -> Result<Self> {
        let setting =
            Setting::new(call, model, (options.mu, options.temperature), (false, EQUAL_ON_A_MESH))?;
        let unit = setting.terms.energy;
        let is_double = tercet_linalg::stack::epsilon::<R>(call)? == f64::EPSILON;
        let (ratio, eta) = (MAX_RATIO[usize::from(is_double)], options.eta / unit);
        if !(ratio.recip()..ratio).contains(&eta) {
            return Err(Error::invalid(format!(
                "{KERNEL}: eta must be positive, and in the hoppings' unit, not {}.",
                options.eta
            )));
        } else if let Some(own) = omega.iter().find(|&own| !(-ratio..ratio).contains(&(own / unit)))
        {
            return Err(Error::invalid(format!(
                "{KERNEL}: omega must be finite, and in the hoppings' unit, not {own}."
            )));
        }
        let of_a_pair = setting.of_a_pair(4, |Pair { levels, is_apart, d, a }, rest| {
            let gap = (levels[1] - levels[0]) * is_apart;
            let filled =
                setting.difference([levels[0], levels[1], rest[0], rest[1], rest[2], rest[3]]);
            let dipole = [0, 1, 2].map(|axis| {
                tercet_program::ComplexExpr::new(a[axis].re - d[axis].im, a[axis].im + d[axis].re)
            });
            let entries = ENTRIES.map(|[x, y]| dipole[x] * dipole[y].conj() * (-filled * gap));
            let odd = entries[3..].iter().map(|own| own.im * gap);
            entries.iter().map(|own| own.re).chain(odd).chain([gap]).collect()
        })?;
        let weight = Function::new(|[gap, omega, eta]: [Expr; 3]| {
            let (re, im) = ((gap - omega) * (gap + omega) + eta * eta, omega * eta * 2.0);
            let inverse = (re * re + im * im).recip();
            [re * inverse, im * inverse]
        })?;
        let omega = omega.iter().map(|own| own / unit).collect();
        Ok(Self { omega, mu: setting.scaled(options.mu.energy), eta, of_a_pair, weight, setting })
    }

    /// As `(columns, omega, 2)`, or nothing if no pair counts.
    fn sums(&self, call: &Call<'_>, piece: Piece<R>) -> Result<Vec<R>> {
        let elements = Elements::new(call, &self.setting, piece)?;
        let (n, open, count) =
            (elements.ranges.len(), elements.open_bands([self.mu; 2]), self.omega.len());
        let (lower, upper) = (0..open.end.min(n - 1), open.start.max(1)..n);
        let shape = [upper.len(), 1, lower.len(), elements.points()];
        let pairs: usize = shape.iter().product();
        if pairs * count == 0 {
            return Ok(Vec::new());
        }
        let mut args = elements.pair_args(lower, upper)?;
        args.extend([number(self.mu)].into_iter().chain(self.setting.heat_args()));
        let mut columns = Temporary::<R>::new(call, &[COLUMNS + 1, pairs])?;
        apply_by_rows(call, (&self.of_a_pair, &args), shape, &mut columns)?;

        let omega = Temporary::<R>::copy_of(call, View::from_slice(&self.omega, [count])?)?;
        let mut sums = Temporary::<R>::new(call, &[COLUMNS, 2 * count])?;
        clear(call, sums.view_mut())?;
        let at_once = call.place().map_or(WEIGHTS_AT_ONCE, |_| call.backend().chunk_members(32));
        for some in cut(pairs, (at_once / count).max(LEAST_PAIRS)) {
            let first = COLUMNS * pairs + some.start;
            let gaps = columns.view().flat(first..first + some.len())?.reshape([some.len(), 1])?;
            let args = [gaps.into(), omega.view().into(), number(self.eta)];
            let weights = mapped::<R::Complex>(call, &self.weight, &args)?;
            let weights = weights.view().into_parts().reshape([some.len(), 2 * count])?;
            let own = columns.view().slice(0, 0..COLUMNS, 1)?.slice(1, some, 1)?;
            add_product(call, sums.view_mut(), 1.0, own, weights)?;
        }
        fetch(call, sums.view())
    }
}
