//! Dormand–Prince in the interaction picture of a dense generator.
//!
//! The field and the slopes are the columns of one matrix for each bin, so one product takes all of them
//! from a stage to the next.

use tercet_arrays::batch::Arg;
use tercet_arrays::elementwise::apply_within;
use tercet_arrays::temporary::clear;
use tercet_core::{Call, Real, Result, View, ViewMut};
use tercet_linalg::stack::{add_product, product};
use tercet_program::{ComplexExpr, Function};

use super::flow::Field;
use super::lane::Stepper;
use super::matrices::{Generator, Mixture};
use super::tableau::{ERROR, GAPS, NODES, ROWS};
use super::{Method, Profile};

/// The field, seven slopes, and the field after one commutator-free step over the whole length.
const COLUMNS: usize = 9;

/// That step errs about thirty times as much as the five that lead through the stages. This share of the
/// difference counts as their error.
const CHECK: f64 = 0.125;

/// The steps in a section, for which the generator stays frozen at its middle.
const SECTION: usize = 8;

/// The distance of Gauss's two nodes from the middle of a step, `√3/6`.
const GAUSS: f64 = 0.288_675_134_594_812_9;

pub(super) struct Coupled {
    pub generator: Generator,
    /// Of the columns, and then their real factors.
    combine: Function<'static>,
}

/// The two exponents of Blanes and Moan's method of order 4 (Appl. Numer. Math. 56, 1519).
fn commutator_free(z: f64, h: f64) -> Vec<Mixture> {
    let [early, late] = [0.5 - GAUSS, 0.5 + GAUSS].map(|share| z + share * h);
    let [more, less] = [0.25 + GAUSS, 0.25 - GAUSS].map(|share| share * h);
    vec![vec![[early, more], [late, less]], vec![[early, less], [late, more]]]
}

fn column<R: Real>(columns: &mut Field<R>, at: usize) -> Result<ViewMut<'_, R::Complex>> {
    columns.view_mut().slice(3, at..at + 1, 1)
}

impl Coupled {
    pub fn new(
        call: &Call<'_>,
        linear: &Profile,
        terms: &[(usize, Profile)],
    ) -> Result<Option<Self>> {
        if terms.is_empty() {
            return Ok(None);
        }
        let combine = Function::with_inputs(3 * COLUMNS, |inputs| {
            let terms = inputs.chunks(2).zip(&inputs[2 * COLUMNS..]);
            terms
                .fold(ComplexExpr::from(0.0), |sum, (x, &a)| sum + ComplexExpr::new(x[0], x[1]) * a)
        })?;
        Ok(Some(Self { generator: Generator::new(call, linear, terms)?, combine }))
    }

    /// Fields as `(members, bins, modes, 1)`.
    fn by_bins<'a, R: Real>(&self, u: &'a Field<R>) -> Result<View<'a, R::Complex>> {
        let Generator { order, bins, .. } = self.generator;
        u.view().reshape([u.view().shape()[0], order, bins, 1])?.swap_axes(1, 2)
    }

    /// The field's share times the field, plus the slopes by a row of the tableau.
    fn combine<R: Real>(
        &self,
        s: &mut Stepper<'_, R>,
        columns: &Field<R>,
        index: usize,
        [own, checked]: [f64; 2],
    ) -> Result<Field<R>> {
        let (mut factors, mut sum) = ([0.0; COLUMNS], s.fresh()?);
        (factors[0], factors[COLUMNS - 1]) = (own, checked);
        factors[1..].iter_mut().zip(ROWS[index]).for_each(|(to, a)| *to = a * s.lane.control.step);
        let columns = columns.view().swap_axes(1, 2)?;
        let target = sum.view_mut().reshape(&columns.shape()[..3])?;
        let args = [Arg::vector(columns)?].into_iter().chain(factors.map(Arg::setting));
        apply_within(s.call, &self.combine, &args.collect::<Vec<_>>(), target).map(|()| sum)
    }

    /// Makes the propagators from stage to stage, and any for the check. Returns where the generator is
    /// frozen, if it is.
    fn prepare<R: Real>(&self, s: &mut Stepper<'_, R>) -> Result<Option<f64>> {
        let (equation, control, is_constant) =
            (s.equation, &mut s.lane.control, self.generator.is_constant());
        let (z, h) = (control.z, control.step);
        let is_frozen = equation.settings.method == Method::Frozen && !is_constant;
        if is_frozen && (control.ages[0] == 0 || control.ages[2] >= SECTION) {
            let kink = equation.kinks.iter().find(|&&kink| kink > z);
            let end = kink.map_or(equation.span[1], |kink| kink.min(equation.span[1]));
            (control.frozen, control.ages[2]) = ((z + end.min(z + SECTION as f64 * h)) / 2.0, 0);
        }
        let fixed = if is_frozen { Some(control.frozen) } else { is_constant.then_some(0.0) };
        let gaps = NODES.windows(2).take(GAPS).map(|ends| [ends[0], ends[1] - ends[0]]);
        let all = gaps.chain(fixed.is_none().then_some([0.0, 1.0])).map(|[start, share]| {
            let mixtures = match fixed {
                Some(at) => vec![vec![[at, share * h]]],
                None => commutator_free(z + start * h, share * h),
            };
            self.generator.propagator::<R>(s.call, &mixtures)
        });
        s.lane.work.exponentials.update(&[h, fixed.unwrap_or(z)], || all.collect())?;
        Ok(fixed.filter(|_| is_frozen))
    }

    /// The field at `end`, the source's value there, and the field's error.
    pub fn attempt<R: Real>(&self, s: &mut Stepper<'_, R>, end: f64) -> Result<[Field<R>; 3]> {
        let (call, frozen, Generator { order, bins, .. }) =
            (s.call, self.prepare(s)?, &self.generator);
        let (z, h) = (s.lane.control.z, s.lane.control.step);
        let enter = |columns: &mut Field<R>, at: usize, z: f64, [u, slope]: [&Field<R>; 2]| {
            call.transfer(self.by_bins::<R>(slope)?, column::<R>(columns, at)?)?;
            let Some(frozen) = frozen else { return Ok(()) };
            let rest = self.generator.value::<R>(call, &[[z, 1.0], [frozen, -1.0]])?;
            add_product(call, column::<R>(columns, at)?, 1.0, &rest, self.by_bins::<R>(u)?)
        };
        let mut columns = Field::<R>::new(call, &[s.lane.range.len(), *bins, *order, COLUMNS])?;
        clear(call, columns.view_mut())?;
        call.transfer(self.by_bins::<R>(&s.lane.u)?, column::<R>(&mut columns, 0)?)?;
        enter(&mut columns, 1, z, [&s.lane.u, &s.lane.history[0]])?;
        let mut last = None;
        for (index, &node) in NODES[1..].iter().enumerate() {
            s.release(last.take().into_iter().flatten());
            if index < GAPS {
                columns = product(call, &s.lane.work.exponentials.1[index], &columns)?;
            }
            let (stage, at) = (
                self.combine(s, &columns, index, [1.0, 0.0])?,
                if node == 1.0 { end } else { z + node * h },
            );
            let slope = s.slope(at, Some(stage.view()), index + 1 == ERROR)?;
            enter(
                &mut columns,
                index + 2,
                if s.is_kink(at) { at.next_down() } else { at },
                [&stage, &slope],
            )?;
            last = Some([stage, slope]);
        }
        let mut check = 0.0;
        if let Some(whole) = s.lane.work.exponentials.1.get(GAPS) {
            let target = column::<R>(&mut columns, COLUMNS - 1)?;
            add_product(call, target, 1.0, whole, self.by_bins::<R>(&s.lane.u)?)?;
            check = CHECK;
        }
        let [u, slope] = last.expect("there are stages");
        Ok([u, slope, self.combine(s, &columns, ERROR, [-check, check])?])
    }
}
