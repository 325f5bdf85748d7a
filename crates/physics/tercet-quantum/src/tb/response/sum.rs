//! The sum over pairs `p` of `weight[ω, p]·A[i, p]·conj(B[j, p])`, as matrix products.

use tercet_arrays::batch::Arg;
use tercet_arrays::temporary::{Temporary, clear};
use tercet_core::contracts::Reduction;
use tercet_core::{Call, Error, Real, Result, Scalar, View};
use tercet_linalg::stack::{
    add_product, adjoint, chunk, combined, mapped, planes, reduced, transposed,
};
use tercet_program::{ComplexExpr, Expr, Function};

use super::pairs::Pairs;
use super::{KERNEL, Setting};
use crate::tb::occupation::number;

/// Forming one real number takes about as long as this many real terms of a product.
const TERMS_IN_A_NUMBER: usize = 16;

/// A product of fewer pairs would spend its time on reading and writing the sum.
const MIN_PAIRS: usize = 256;

/// Without broadening, an energy this near a transition, in units of ε times the bands' size, equals it.
const ROUNDINGS_OF_A_TRANSITION: f64 = 16.0;

pub(super) enum Sum<R: Real> {
    /// The weights are joined to `A`: `(ω, i, j)`.
    General(Temporary<R::Complex>),
    /// Where `B` is `A`, each pair's `M = A·Aᴴ` is Hermitian, and the real `Re M + Im M` holds all of it. That halves
    /// the work. These are its sums `(2, ω, i, j)` under the real parts of the weights, and under the imaginary.
    Hermitian(Temporary<R>),
}

fn zeros<T: Scalar>(call: &Call<'_>, shape: &[usize]) -> Result<Temporary<T>> {
    let mut zeros = Temporary::new(call, shape)?;
    clear(call, zeros.view_mut()).map(|()| zeros)
}

/// `(fₐ − f_b)/(ω + eₐ − e_b + iη)`. A detuning within `blur` counts as 0.
fn weight([gap, change, quotient, omega, eta, blur]: [Expr; 6]) -> ComplexExpr {
    let detuning = (omega + gap).abs().le(blur).select(0.0, omega + gap);
    let share = change.eq(0.0).select(0.0, change / (detuning * detuning + eta * eta));
    let is_static = omega.eq(0.0) & eta.eq(0.0);
    is_static.select_complex(quotient, ComplexExpr::new(share * detuning, -share * eta))
}

/// `Re M + Im M` as `(i, j, pairs)`. The parts are first set apart, since each is then read many times.
fn pack<R: Real>(call: &Call<'_>, elements: View<'_, R::Complex>) -> Result<Temporary<R>> {
    let column = [elements.shape()[0], 1, elements.shape()[1]];
    let parts = Function::new(|[re, im]| [re, im, re - im, re + im])?;
    let parts = planes::<R>(call, &parts, &[elements.into()])?;
    let [re, im, difference, sum] = [0, 1, 2, 3].map(|part| parts[part].view());
    let args = [re.reshape(column)?, im.reshape(column)?, difference, sum].map(Arg::from);
    mapped(call, &Function::new(|[re, im, difference, sum]| re * difference + im * sum)?, &args)
}

impl<R: Real> Sum<R> {
    pub fn new(
        call: &Call<'_>,
        setting: &Setting,
        [a, b]: [usize; 2],
        is_hermitian: bool,
    ) -> Result<Self> {
        let shape @ [energies, ..] = [setting.energies.len(), a, b];
        let is_cheaper =
            b * (TERMS_IN_A_NUMBER + 2 * energies) <= energies * (2 * TERMS_IN_A_NUMBER + 4 * b);
        Ok(if is_hermitian && is_cheaper {
            Self::Hermitian(zeros(call, &[2, energies, a, b])?)
        } else {
            Self::General(zeros(call, &shape)?)
        })
    }

    pub fn add<W: Real>(
        &mut self,
        call: &Call<'_>,
        setting: &Setting,
        pairs: &Pairs<R, W>,
    ) -> Result<()> {
        let [left, right] = [pairs.elements.first(), pairs.elements.last()]
            .map(|elements| elements.expect("there is a stack").view());
        let ([a, total], b, energies) =
            ([0, 1].map(|axis| left.shape()[axis]), right.shape()[0], setting.energies.len());
        let omega =
            Temporary::<W>::copy_of(call, View::from_slice(&setting.energies, [energies, 1])?)?;
        let formed = if matches!(self, Self::Hermitian(_)) { a * a } else { 2 * energies * a };
        let bytes = formed * size_of::<R>() + 4 * energies * size_of::<W>();
        let fitting = chunk(call, bytes);
        let step = total.div_ceil(total.div_ceil(if call.place().is_none() {
            fitting.max(MIN_PAIRS)
        } else {
            fitting
        }));
        let function = Function::new(weight)?;
        let blur =
            if setting.eta == 0.0 { ROUNDINGS_OF_A_TRANSITION * setting.epsilon } else { 0.0 };
        for first in (0..total).step_by(step) {
            let (range, count) = (first..total.min(first + step), step.min(total - first));
            let numbers =
                pairs.numbers.iter().map(|all| all.view().flat(range.clone()).map(Arg::from));
            let mut args = numbers.collect::<Result<Vec<_>>>()?;
            args.extend([omega.view().into(), number(setting.eta), number(blur)]);
            let own = left.clone().slice(1, range.clone(), 1)?;
            match self {
                Self::General(sum) => {
                    let wide = mapped::<W::Complex>(call, &function, &args)?;
                    let weights = Temporary::<R::Complex>::copy_of(call, wide.view())?;
                    let weights = weights.view().reshape([energies, 1, count])?;
                    let joined = combined(call, [weights, own], |[weight, a]| weight * a)?;
                    let (joined, other) = (
                        joined.view().reshape([energies * a, count])?,
                        right.clone().slice(1, range, 1)?,
                    );
                    add_product(
                        call,
                        sum.view_mut().reshape([energies * a, b])?,
                        1.0,
                        joined,
                        adjoint(other)?,
                    )?;
                }
                Self::Hermitian(sum) => {
                    let mut weights = Temporary::<R>::new(call, &[2 * energies, count])?;
                    for (part, first) in planes(call, &function, &args)?.iter().zip([0, energies]) {
                        call.transfer(
                            part.view(),
                            weights.view_mut().slice(0, first..first + energies, 1)?,
                        )?;
                    }
                    let (packed, sum) =
                        (pack::<R>(call, own)?, sum.view_mut().reshape([2 * energies, a * a])?);
                    add_product(
                        call,
                        sum,
                        1.0,
                        &weights,
                        transposed(packed.view().reshape([a * a, count])?)?,
                    )?;
                }
            }
        }
        Ok(())
    }

    /// The sum times `factor`, if that is finite.
    pub fn finish(self, call: &Call<'_>, factor: f64) -> Result<Temporary<R::Complex>> {
        let chi: Temporary<R::Complex> = match &self {
            Self::General(sum) => {
                let scale = Function::new(|[re, im, factor]| [re * factor, im * factor])?;
                mapped(call, &scale, &[sum.view().into(), number(factor)])
            }
            Self::Hermitian(sum) => {
                let unpack = Function::new(|[re, im, re_mirror, im_mirror, half]| {
                    [
                        half * ((re + re_mirror) - (im - im_mirror)),
                        half * ((im + im_mirror) + (re - re_mirror)),
                    ]
                })?;
                let (re, im) = (sum.view().slice(0, 0..1, 1)?, sum.view().slice(0, 1..2, 1)?);
                let parts = [re.clone(), im.clone(), transposed(re)?, transposed(im)?];
                let args: Vec<_> =
                    parts.into_iter().map(Arg::from).chain([number(factor / 2.0)]).collect();
                mapped(call, &unpack, &args)
            }
        }?;
        let shape = [1, 2 * chi.view().layout().len(), 1];
        if reduced(call, Reduction::Sum, chi.view().into_parts(), shape)?[0].is_finite() {
            return Ok(chi);
        }
        Err(Error::invalid(format!(
            "{KERNEL}: the sum is not finite. With eta = 0, no energy may equal a transition, and the static limit needs a temperature if levels lie at mu."
        )))
    }
}
