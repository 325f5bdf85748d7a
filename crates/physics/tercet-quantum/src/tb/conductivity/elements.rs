//! The velocity and the position between bands, at some k-points.

use std::ops::Range;
use std::sync::Arc;

use tercet_arrays::batch::{Arg, Output};
use tercet_arrays::elementwise::apply_into;
use tercet_arrays::temporary::Temporary;
use tercet_core::contracts::Reduction;
use tercet_core::{Call, Real, Result, View, ViewMut};
use tercet_linalg::stack::{adjoint, epsilon, product, reduced};
use tercet_operators::kpm::conductance_unit;
use tercet_program::{ComplexExpr, Expr, Function};

use crate::tb::Model;
use crate::tb::occupation::{FermiLevel, Heat, check_state, height, number, occupation};
use crate::tb::series::{Piece, Series};
use crate::tb::terms::{Term, Terms};

/// A level above all bands, in units of their size.
const FAR_ABOVE: f64 = 1e18;

/// On a mesh, levels within this share of the bands' size are equal. A model's file is rounded by about that, which opens a
/// gap at a Dirac point, and a mesh that holds the point would be ruled by it.
pub(super) const EQUAL_ON_A_MESH: f64 = 1e-6;

/// What all k-points share. Energies and lengths are in the units of its terms.
pub(super) struct Setting<'a, R> {
    pub terms: Terms<'a>,
    pub series: Arc<Series<R>>,
    /// The operators of the channels, two in each.
    stack: Vec<Term>,
    pub heat: Heat,
    /// Beyond this from μ, a level is full or empty.
    pub margin: f64,
    /// Levels nearer than this are equal.
    pub equal: f64,
    /// From a mean over k of an area to a conductivity.
    pub unit: f64,
}

impl<'a, R: Real> Setting<'a, R> {
    pub fn new(
        call: &Call<'_>,
        model: &'a Model,
        (mu, temperature): (FermiLevel, f64),
        (with_curl, equal): (bool, f64),
    ) -> Result<Self> {
        check_state(call.kernel(), mu, temperature)?;
        model.admit::<R>(call)?;
        let (terms, epsilon) = (Terms::new(model, call.kernel())?, epsilon::<R>(call)?);
        let kinds = [Term::Velocity, Term::Connection, Term::Curl];
        let all = kinds[..2 + usize::from(with_curl)].iter().flat_map(|kind| (0..3).map(kind));
        let mut stack = terms.present(all)?;
        stack.extend(stack.is_empty().then_some(Term::Velocity(0)));
        let mu = FermiLevel { energy: 0.0, width: mu.width / terms.energy, ..mu };
        let reach = (model.reach()? / terms.energy).max(1.0);
        let heat = Heat::new(temperature / terms.energy, mu, reach, epsilon);
        let volume = model.needed_lattice(call.kernel())?.volume();
        Ok(Self {
            series: Series::of(call, &terms, &stack)?,
            stack,
            heat,
            margin: (4.0 - epsilon.ln()) * heat.temperature + heat.blur,
            equal: reach * epsilon.powf(2.0 / 3.0).max(equal),
            unit: conductance_unit(model.dimensions()) * terms.length / volume * terms.length,
            terms,
        })
    }

    /// A Fermi level in its unit. One far outside the bands is brought nearer.
    pub fn scaled(&self, mu: f64) -> f64 {
        (mu / self.terms.energy).clamp(-FAR_ABOVE / 2.0, FAR_ABOVE / 2.0)
    }

    /// The channels that hold a velocity or a connection.
    fn paired(&self) -> usize {
        self.stack.iter().filter(|term| !matches!(term, Term::Curl(_))).count().div_ceil(2)
    }

    fn channels(&self) -> usize {
        self.stack.len().div_ceil(2)
    }

    /// The arguments that [`difference`](Self::difference) takes after the levels and μ.
    pub fn heat_args(&self) -> [Arg<'static, R>; 3] {
        [self.heat.blur, self.heat.temperature, self.heat.share].map(number)
    }

    /// `f(lower) − f(upper)`, in which nothing cancels.
    pub fn difference(&self, [lower, upper, mu, blur, temperature, share]: [Expr; 6]) -> Expr {
        let [low, high] = [lower, upper].map(|level| height(level, mu, blur));
        if self.heat.is_cold() {
            let filled = |own: Expr| own.eq(0.0).select(share, own.lt(0.0).select(1.0, 0.0));
            return filled(low) - filled(high);
        }
        let both = occupation(low, temperature, share) * occupation(-high, temperature, share);
        // Products of smaller numbers would be subnormal, and slow.
        both.lt(1e-24).select(0.0, both) * -((lower - upper).min(0.0) / temperature).exp_m1()
    }

    /// A function of a pair of bands, which takes [`Elements::pair_args`] and then `extra` numbers.
    pub fn of_a_pair(
        &self,
        extra: usize,
        body: impl FnOnce(Pair, &[Expr]) -> Vec<Expr>,
    ) -> Result<Function<'static>> {
        let first = 3 + 4 * self.paired();
        Function::with_inputs(first + extra, |inputs: &[Expr]| {
            let element = |term: Term| {
                let Some(place) = self.stack.iter().position(|&own| own == term) else {
                    return ComplexExpr::new(0.0, 0.0);
                };
                let [re, im, mirror_re, mirror_im] =
                    [0, 1, 2, 3].map(|part| inputs[3 + place / 2 * 4 + part]);
                let parts = [[re + mirror_re, im - mirror_im], [im + mirror_im, mirror_re - re]];
                ComplexExpr::new(parts[place % 2][0], parts[place % 2][1]) * 0.5
            };
            let (levels, gap) = ([inputs[0], inputs[1]], inputs[1] - inputs[0]);
            let inverse = gap.gt(inputs[2]).select(gap.recip(), 0.0);
            let d = [0, 1, 2].map(|axis| element(Term::Velocity(axis)) * inverse);
            let a = [0, 1, 2].map(|axis| element(Term::Connection(axis)));
            body(
                Pair { levels, is_apart: inverse.gt(0.0).select(1.0, 0.0), d, a },
                &inputs[first..],
            )
        })
    }
}

/// A band `n` and a band `m`, which counts only if it lies above.
pub(super) struct Pair {
    pub levels: [Expr; 2],
    /// 1 if it does, and else 0.
    pub is_apart: Expr,
    /// `vₙₘ/(eₘ − eₙ)`
    pub d: [ComplexExpr; 3],
    /// The connection's `Āₙₘ`.
    pub a: [ComplexExpr; 3],
}

/// The points are on the last axis, so that they fill the lanes.
pub(super) struct Elements<'a, R: Real> {
    setting: &'a Setting<'a, R>,
    /// `(n + 1, points)`, which ends in a level that is never filled.
    pub levels: Temporary<R>,
    /// `(n, channels, n, points)`
    rotated: Temporary<R::Complex>,
    /// The bottom and the top of each band.
    pub ranges: Vec<[f64; 2]>,
}

impl<'a, R: Real> Elements<'a, R> {
    pub fn new(call: &Call<'_>, setting: &'a Setting<'a, R>, piece: Piece<R>) -> Result<Self> {
        let (model, points, channels) = (setting.terms.model, piece.points, setting.channels());
        let (n, (energies, states)) = (model.orbitals(), piece.solved(call, model, true)?);
        let (states, others) = states.zip(piece.others).expect("both were asked for");
        let operators =
            others.view().reshape([points, n * channels, n, 2])?.joined::<R::Complex>()?;
        let applied = product(call, operators, &states)?;
        drop(others);
        let applied = applied.view().reshape([points, n, channels * n])?;
        let rotated = product(call, adjoint(states.view())?, applied)?;
        let rotated = rotated.view().reshape([points, n * channels * n])?.swap_axes(0, 1)?;

        let mut levels = Temporary::new(call, &[n + 1, points])?;
        call.transfer(energies.view().swap_axes(0, 1)?, levels.view_mut().slice(0, 0..n, 1)?)?;
        call.kernels().fill(call, R::of(FAR_ABOVE), levels.view_mut().slice(0, n..n + 1, 1)?)?;
        let [bottoms, tops] = [Reduction::Min, Reduction::Max]
            .map(|reduction| reduced(call, reduction, energies.view(), [1, points, n]));
        let ranges = bottoms?.into_iter().zip(tops?).map(<[f64; 2]>::from).collect();
        Ok(Self { setting, levels, rotated: Temporary::copy_of(call, rotated)?, ranges })
    }

    pub fn points(&self) -> usize {
        self.levels.view().shape()[1]
    }

    /// The bands below these are full at all Fermi levels from `low` to `high`, and those above are empty.
    pub fn open_bands(&self, [low, high]: [f64; 2]) -> Range<usize> {
        self.ranges.partition_point(|band| band[1] < low - self.setting.margin)
            ..self.ranges.partition_point(|band| band[0] <= high + self.setting.margin)
    }

    fn rotated(&self) -> Result<View<'_, R::Complex>> {
        let n = self.ranges.len();
        self.rotated.view().reshape([n, self.setting.channels(), n, self.points()])
    }

    /// For the pairs `(upper, 1, lower, points)`.
    pub fn pair_args(&self, lower: Range<usize>, upper: Range<usize>) -> Result<Vec<Arg<'_, R>>> {
        let above = self.levels.view().slice(0, upper.clone(), 1)?;
        let mut args = vec![
            self.levels.view().slice(0, lower.clone(), 1)?.into(),
            above.reshape([upper.len(), 1, 1, self.points()])?.into(),
            number(self.setting.equal),
        ];
        for channel in 0..self.setting.paired() {
            let own = self.rotated()?.slice(1, channel..channel + 1, 1)?;
            for matrix in [own.clone().swap_axes(0, 2)?, own] {
                args.push(matrix.slice(0, upper.clone(), 1)?.slice(2, lower.clone(), 1)?.into());
            }
        }
        Ok(args)
    }

    /// The diagonal `(bands, points)` of an operator, unless that is 0.
    pub fn diagonal(&self, term: Term, bands: usize) -> Result<Option<View<'_, R>>> {
        let (n, points, channels) = (self.ranges.len(), self.points(), self.setting.channels());
        let place = self.setting.stack.iter().position(|&own| own == term);
        let strides = [2 * (channels * n + 1) * points, 2].map(|stride| stride as isize);
        let own = |place: usize| {
            let first = place / 2 * 2 * n * points + place % 2;
            self.rotated.view().into_parts().shifted(first, &[bands, points], &strides)
        };
        place.map(own).transpose()
    }
}

/// Writes each output of a function to the start of one row of a contiguous array.
pub(super) fn apply_by_rows<R: Real>(
    call: &Call<'_>,
    (function, args): (&Function<'_>, &[Arg<'_, R>]),
    shape: [usize; 4],
    rows: &mut Temporary<R>,
) -> Result<()> {
    let (count, len) = (function.outputs(), shape.iter().product());
    let pitch = rows.view().layout().len() / count;
    if call.place().is_none() {
        let rows = rows.view_mut().into_chunks(pitch)?.into_iter();
        let outputs =
            rows.map(|row: ViewMut<'_, R>| Ok(Output::from(row.flat(0..len)?.reshape(shape)?)));
        let outputs = outputs.collect::<Result<Vec<_>>>()?;
        return apply_into(&call.within(), function, args, outputs, &Default::default());
    }
    // A device cannot write to one array through several bindings.
    let planes = tercet_linalg::stack::planes(call, function, args)?;
    planes.iter().zip((0..).step_by(pitch)).try_for_each(|(plane, first)| {
        call.transfer(plane.view().flat(0..len)?, rows.view_mut().flat(first..first + len)?)
    })
}
