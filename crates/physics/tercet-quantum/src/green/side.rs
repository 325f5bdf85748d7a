//! Judges and corrects the Green's function of what lies on one side of a cell.

use tercet_arrays::temporary::Temporary;
use tercet_core::{Call, Complex64, Real, Result, Scalar, View};
use tercet_linalg::stack::{
    add_product, adjoint, combined, identity, indefinite, numbers, pick, product, sizes, solve,
    transposed,
};
use tercet_program::ComplexExpr;

use super::doubling::{Expansion, Stack};

/// A result with a residual below this is a better guess than a plain absorber.
pub(super) const USABLE: f64 = 1e-3;

/// Each correction gains at least the factor by which the broadening exceeds rounding.
pub(super) const CORRECTIONS: usize = 6;

/// A correction broadens by at least this many roundings of the lead's entries, or it could not tell
/// the outgoing waves from the incoming. The residual is still that at the caller's broadening.
const LEAST_BROADENING: f64 = 64.0;

#[derive(Clone, Copy)]
pub(super) struct Limits {
    pub eta: f64,
    pub epsilon: f64,
    /// A residual above this is corrected.
    pub aim: f64,
    pub rtol: f64,
}

impl Limits {
    /// What a correction adds to η, for a lead whose largest entry has this size.
    pub fn broadening(&self, entry: f64) -> f64 {
        (LEAST_BROADENING * self.epsilon * entry - self.eta).max(0.0)
    }
}

/// `g = (D − αgβ)⁻¹`, for some members.
pub(super) struct Equations<'a, R: Real> {
    pub call: &'a Call<'a>,
    /// `D`, `α` and `β`
    pub blocks: [View<'a, R::Complex>; 3],
    /// The sizes of each member's largest hopping, `γ`, and of its largest entry.
    pub scales: &'a [[f64; 2]],
    pub limits: Limits,
}

pub(super) struct Side<R: Real> {
    /// `g`
    pub surface: Stack<R>,
    /// `αgβ`
    pub self_energy: Stack<R>,
    /// Infinite for a member that is not causal or not finite.
    pub residuals: Vec<f64>,
}

impl<R: Real> Equations<'_, R> {
    /// The residual is `‖1 − (D − αgβ)g‖`. Causality asks that `i(g − gᴴ)` has no level below
    /// `−rtol·min(‖g‖, 1/γ)`, so that a pole cannot hide an incoming wave.
    pub fn judge(&self, self_energy: &Stack<R>) -> Result<Side<R>> {
        let (call, d) = (self.call, &self.blocks[0]);
        let less = |sigma: &Stack<R>| combined(call, [d.clone(), sigma.view()], |[d, s]| d - s);
        let g = solve(call, less(self_energy)?.view(), None)?;
        let (self_energy, one) = (self.self_energy(&g)?, identity(call, d.shape()[1])?);
        let mut defect = Stack::<R>::copy_of(call, one.view().broadcast(d.shape())?)?;
        add_product(call, defect.view_mut(), -1.0, &less(&self_energy)?, &g)?;
        let residuals = sizes(call, defect.view())?;

        let margin = |(size, scale): (&f64, &[f64; 2])| self.limits.rtol * size.min(1.0 / scale[0]);
        let margins: Vec<_> = sizes(call, g.view())?.iter().zip(self.scales).map(margin).collect();
        let (margins, mirror) =
            (numbers(call, &margins)?, Stack::<R>::copy_of(call, transposed(g.view())?)?);
        let args = [g.view(), mirror.view(), margins.view(), one.view()];
        let spectral = combined(call, args, |[g, mirror, margin, one]| {
            ComplexExpr::new(margin.re * one.re - g.im - mirror.im, g.re - mirror.re)
        })?;
        Ok(Side { surface: g, self_energy, residuals: if_definite(call, &spectral, residuals)? })
    }

    /// Corrects the members that fall short, while that helps, and keeps the best result of each.
    pub fn mend(&self, best: &mut Side<R>) -> Result<()> {
        let (call, limits) = (self.call, self.limits);
        let mut short: Vec<_> =
            (0..self.scales.len()).filter(|&at| best.residuals[at] > limits.aim).collect();
        let mut guess: Option<(Stack<R>, Vec<usize>)> = None;
        for _ in 0..CORRECTIONS {
            if short.is_empty() {
                break;
            }
            let [d, alpha, beta] = self.blocks.clone().map(|view| pick(call, view, &short));
            let (d, alpha, beta) = (d?, alpha?, beta?);
            let scales: Vec<_> = short.iter().map(|&at| self.scales[at]).collect();
            let blocks = [d.view(), alpha.view(), beta.view()];
            let some = Equations::<R> { call, blocks, scales: &scales, limits };
            let start = match guess.take() {
                Some((all, going)) => pick(call, all.view(), &going)?,
                None => some.first_guess(best, &short)?,
            };
            let (bounded, next) = some.correct(&start)?;
            let has_stalled =
                |at: usize| best.residuals[short[at]] < USABLE.min(2.0 * next.residuals[at]);
            let going: Vec<_> = (0..short.len())
                .filter(|&at| next.residuals[at] > limits.aim && !has_stalled(at))
                .collect();
            best.improve(call, &short, &next)?;
            short = going.iter().map(|&at| short[at]).collect();
            guess = Some((bounded, going));
        }
        Ok(())
    }

    fn self_energy(&self, g: &Stack<R>) -> Result<Stack<R>> {
        let [_, alpha, beta] = self.blocks.clone();
        product(self.call, &product(self.call, alpha, g)?, beta)
    }

    /// `iγ` for each member.
    fn absorption(&self) -> Result<Stack<R>> {
        let each: Vec<_> = self.scales.iter().map(|scale| Complex64::I * scale[0]).collect();
        numbers(self.call, &each)
    }

    /// `(m⁻¹ + sign·iγ)⁻¹`, which takes `g` to `X`, or back.
    fn absorbing(&self, m: &Stack<R>, sign: f64) -> Result<Stack<R>> {
        let (one, absorption) = (identity(self.call, m.view().shape()[1])?, self.absorption()?);
        let args = [one.view(), absorption.view(), m.view()];
        let k = combined(self.call, args, |[one, absorption, m]| one + absorption * m * sign)?;
        solve(self.call, k.view(), Some(m.view()))
    }

    /// `X` for these members of `best` where it is usable, and otherwise that of an end that reflects nothing.
    fn first_guess(&self, best: &Side<R>, members: &[usize]) -> Result<Stack<R>> {
        let call = self.call;
        let own = self.absorbing(&pick(call, best.surface.view(), members)?, 1.0)?;
        let plain = |(&at, scale): (&usize, &[f64; 2])| {
            Complex64::new(f64::from(best.residuals[at] < USABLE), -0.5 / scale[0])
        };
        let plain = numbers(call, &members.iter().zip(self.scales).map(plain).collect::<Vec<_>>())?;
        let one = identity(call, own.view().shape()[1])?;
        combined(call, [own.view(), plain.view(), one.view()], |[own, plain, one]| {
            plain.re.gt(0.0).select_complex(own, ComplexExpr::new(one.im, plain.im * one.re))
        })
    }

    /// A better `X`, and its side.
    ///
    /// The residual is the relative defect of `X`, times the growth from `X` to `g`. Causality asks that
    /// the reflection `1 − 2iγX` amplifies no wave's power by more than `rtol`.
    fn correct(&self, guess: &Stack<R>) -> Result<(Stack<R>, Side<R>)> {
        let (call, [d, alpha, beta]) = (self.call, self.blocks.clone());
        let Limits { epsilon, rtol, .. } = self.limits;
        let (one, absorption) = (identity(call, d.shape()[1])?, self.absorption()?);
        let absorber = combined(call, [absorption.view(), one.view()], |[a, one]| a * one.re)?;
        let more = |scale: &[f64; 2]| Complex64::I * self.limits.broadening(scale[1]);
        let broadened = shifted(call, &self.scales.iter().map(more).collect::<Vec<_>>(), d, 1.0)?;
        let about = Expansion::<R>::new(call, [broadened.view(), alpha, beta], &absorber, guess)?;
        let change = about.correction(call, epsilon)?;
        let x = combined(call, [guess.view(), change.view()], |[guess, change]| guess + change)?;
        let g = self.absorbing(&x, -1.0)?;

        let defects =
            Expansion::<R>::new(call, self.blocks.clone(), &absorber, &x)?.defects(call)?;
        let (bounded, whole) = (sizes(call, x.view())?, sizes(call, g.view())?);
        let residual = |(at, [hopping, entry]): (usize, &[f64; 2])| {
            defects[at] / bounded[at] * (1.0 + hopping * whole[at]) + epsilon * (entry * whole[at])
        };
        let residuals = self.scales.iter().enumerate().map(residual).collect();
        let args = [one.view(), absorption.view(), x.view()];
        let reflection = combined(call, args, |[one, absorption, x]| one - absorption * x * 2.0)?;
        let allowed = vec![Complex64::from(1.0 + rtol); self.scales.len()];
        let mut loss = shifted(call, &allowed, one.view().broadcast(x.view().shape())?, 0.0)?;
        add_product(call, loss.view_mut(), -1.0, adjoint(reflection.view())?, &reflection)?;
        let residuals = if_definite(call, &loss, residuals)?;
        Ok((x, Side { self_energy: self.self_energy(&g)?, surface: g, residuals }))
    }
}

impl<R: Real> Side<R> {
    /// Takes over those results for some of its members that are better than its own.
    fn improve(&mut self, call: &Call<'_>, members: &[usize], other: &Self) -> Result<()> {
        let count = self.residuals.len();
        let mut sources: Vec<_> = (0..count).collect();
        for (at, (&member, &residual)) in members.iter().zip(&other.residuals).enumerate() {
            if residual < self.residuals[member] {
                (sources[member], self.residuals[member]) = (count + at, residual);
            }
        }
        for (own, other) in
            [(&mut self.self_energy, &other.self_energy), (&mut self.surface, &other.surface)]
        {
            let (n, all) = (own.view().shape()[1], count + members.len());
            let mut both = Stack::<R>::new(call, &[all, n, n])?;
            call.transfer(own.view(), both.view_mut().slice(0, 0..count, 1)?)?;
            call.transfer(other.view(), both.view_mut().slice(0, count..all, 1)?)?;
            *own = pick(call, both.view(), &sources)?;
        }
        Ok(())
    }
}

/// The residuals, with infinity for NaN and for a member whose matrix is not positive definite.
fn if_definite<T: Scalar>(
    call: &Call<'_>,
    matrices: &Temporary<T>,
    mut residuals: Vec<f64>,
) -> Result<Vec<f64>> {
    for &(member, _) in indefinite(call, matrices.view())?.failures() {
        residuals[member] = f64::INFINITY;
    }
    Ok(residuals.iter().map(|residual| residual.min(f64::INFINITY)).collect())
}

/// `z + sign·matrices`, with one `z` for each member.
pub(super) fn shifted<T: Scalar>(
    call: &Call<'_>,
    z: &[Complex64],
    matrices: View<'_, T>,
    sign: f64,
) -> Result<Temporary<T>> {
    let (z, one) = (numbers(call, z)?, identity(call, matrices.shape()[1])?);
    combined(call, [z.view(), one.view(), matrices], |[z, one, entry]| z * one.re + entry * sign)
}
