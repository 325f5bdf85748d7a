//! Two ways to solve `g = (D − αgβ)⁻¹`, in which each step doubles the length of a finite chain.

use tercet_arrays::temporary::{Temporary, clear};
use tercet_core::contracts::Chains;
use tercet_core::{Call, Real, Result, Scalar, View};
use tercet_linalg::stack::{
    add_product, combined, identity, pick, pick_into, product, sizes, solve,
};

pub(super) type Stack<R> = Temporary<<R as Real>::Complex>;

/// A chain of this many doublings is longer than the decay at any broadening that survives rounding.
pub(super) fn max_steps(epsilon: f64) -> usize {
    (10.0 - epsilon.log2()) as usize
}

/// A correction ends once its couplings are this small.
pub(super) fn settled(epsilon: f64) -> f64 {
    epsilon.sqrt() / 16.0
}

/// Takes steps until the size that they return for a member is within its limit. Returns the first `KEPT`
/// stacks of the state, with NaN for a member that does not get there in `steps`. Members that are
/// done leave the batch.
fn settle<T: Scalar, const N: usize, const KEPT: usize>(
    call: &Call<'_>,
    mut state: [Temporary<T>; N],
    (limits, steps): (&[f64], usize),
    step: impl Fn(&mut [Temporary<T>; N]) -> Result<Vec<f64>>,
) -> Result<Vec<Temporary<T>>> {
    // The last place holds the NaN.
    let (count, mut shape) = (limits.len(), state[0].view().shape().to_vec());
    shape[0] += 1;
    let mut done = (0..KEPT).map(|_| Temporary::new(call, &shape)).collect::<Result<Vec<_>>>()?;
    let (mut running, mut places, mut filled) =
        ((0..count).collect::<Vec<_>>(), vec![count; count], 0);
    for _ in 0..steps {
        let sizes = step(&mut state)?;
        let those = |test: fn(&f64, &f64) -> bool| -> Vec<usize> {
            (0..running.len()).filter(|&at| test(&sizes[at], &limits[running[at]])).collect()
        };
        let (ended, going) = (those(f64::le), those(f64::gt));
        for (from, to) in state.iter().zip(&mut done).filter(|_| !ended.is_empty()) {
            let target = to.view_mut().slice(0, filled..filled + ended.len(), 1)?;
            pick_into(call, from.view(), &ended, target)?;
        }
        for &at in &ended {
            (places[running[at]], filled) = (filled, filled + 1);
        }
        if going.is_empty() {
            break;
        } else if going.len() < running.len() {
            for stack in &mut state {
                *stack = pick(call, stack.view(), &going)?;
            }
            running = going.iter().map(|&at| running[at]).collect();
        }
    }
    let ordered = |mut stack: Temporary<T>| {
        let last = stack.view_mut().slice(0, count..count + 1, 1)?;
        call.kernels().fill(call, T::not_a_number(), last)?;
        pick(call, stack.view(), &places)
    };
    done.into_iter().map(ordered).collect()
}

fn summed_sizes<T: Scalar>(call: &Call<'_>, [a, b]: [&Temporary<T>; 2]) -> Result<Vec<f64>> {
    Ok(sizes(call, a.view())?.iter().zip(sizes(call, b.view())?).map(|(a, b)| a + b).collect())
}

/// Sancho–Rubio decimation, as its contract states it: `Σ = αgβ`, and `Σ′` for the other direction.
///
/// Its chains have hard ends, so it loses digits at energies near their levels.
pub(super) fn decimate<R: Real>(
    call: &Call<'_>,
    chains: &Chains<'_, R::Complex>,
) -> Result<Vec<Stack<R>>> {
    let shape = chains.diagonal.shape();
    let (mut after, mut before) = (Temporary::new(call, shape)?, Temporary::new(call, shape)?);
    if call.real_kernels::<R>().decimate(call, chains, [after.view_mut(), before.view_mut()])? {
        return Ok(vec![after, before]);
    }
    clear(call, after.view_mut())?;
    clear(call, before.view_mut())?;
    let [d, alpha, beta] = [&chains.diagonal, &chains.hoppings[0], &chains.hoppings[1]]
        .map(|view| Stack::<R>::copy_of(call, view.clone()));
    let state = [after, before, d?, alpha?, beta?];
    settle::<_, 5, 2>(
        call,
        state,
        (chains.limits, chains.steps),
        |[after, before, d, alpha, beta]| {
            let k =
                combined(call, [d.view(), after.view(), before.view()], |[d, a, b]| d - (a + b))?;
            let g = solve(call, k.view(), None)?;
            let (g_alpha, g_beta) = (product(call, &g, &*alpha)?, product(call, &g, &*beta)?);
            add_product(call, after.view_mut(), 1.0, &*alpha, &g_beta)?;
            add_product(call, before.view_mut(), 1.0, &*beta, &g_alpha)?;
            (*alpha, *beta) = (product(call, &*alpha, &g_alpha)?, product(call, &*beta, &g_beta)?);
            summed_sizes(call, [alpha, beta])
        },
    )
}

/// The equation for `X = (g⁻¹ + iγ)⁻¹`, which stays below `1/γ` even at a pole of `g`, about a guess.
///
/// The guess's error obeys `δ = H + Eδ(1 − Gδ)⁻¹F`.
pub(super) struct Expansion<R: Real>([Stack<R>; 4]);

impl<R: Real> Expansion<R> {
    /// `absorber` is `iγ` times the identity.
    pub fn new(
        call: &Call<'_>,
        [d, alpha, beta]: [View<'_, R::Complex>; 3],
        absorber: &Stack<R>,
        guess: &Stack<R>,
    ) -> Result<Self> {
        let cell = solve(call, combined(call, [d, absorber.view()], |[a, b]| a + b)?.view(), None)?;
        let (mut e, f) = (product(call, &cell, alpha.clone())?, product(call, beta, &cell)?);
        let mut g = Stack::<R>::copy_of(call, absorber.view())?;
        add_product(call, g.view_mut(), 1.0, &f, alpha)?;
        let w = resummed(call, &g, guess)?;
        let (f, g, ex) =
            (product(call, &w, &f)?, product(call, &w, &g)?, product(call, &e, guess)?);
        let mut h = combined(call, [cell.view(), guess.view()], |[cell, guess]| cell - guess)?;
        add_product(call, h.view_mut(), 1.0, &ex, &f)?;
        add_product(call, e.view_mut(), 1.0, &ex, &g)?;
        Ok(Self([h, g, e, f]))
    }

    /// The size of `H`, by which the guess fails Dyson's equation.
    pub fn defects(&self, call: &Call<'_>) -> Result<Vec<f64>> {
        sizes(call, self.0[0].view())
    }

    /// `δ`, from chains that end on the guess. The map after itself has the same form.
    ///
    /// A guess that absorbs broadens the chains' levels, and the rounding is in proportion to its error.
    pub fn correction(self, call: &Call<'_>, epsilon: f64) -> Result<Stack<R>> {
        let limits = vec![settled(epsilon); self.0[0].view().shape()[0]];
        let step = |[h, g, e, f]: &mut [Stack<R>; 4]| {
            let w = resummed(call, g, h)?;
            let (wf, wge) =
                (product(call, &w, &*f)?, product(call, &w, &product(call, &*g, &*e)?)?);
            let eh = product(call, &*e, &*h)?;
            add_product(call, h.view_mut(), 1.0, &eh, &wf)?;
            add_product(call, g.view_mut(), 1.0, &*f, &wge)?;
            (*e, *f) = (product(call, &*e, &*e)?, product(call, &*f, &wf)?);
            add_product(call, e.view_mut(), 1.0, &eh, &wge)?;
            summed_sizes(call, [e, f])
        };
        Ok(settle::<_, 4, 1>(call, self.0, (&limits, max_steps(epsilon)), step)?.remove(0))
    }
}

/// `(1 − ab)⁻¹`
fn resummed<T: Scalar>(
    call: &Call<'_>,
    a: &Temporary<T>,
    b: &Temporary<T>,
) -> Result<Temporary<T>> {
    let (one, ab) = (identity(call, a.view().shape()[1])?, product(call, a, b)?);
    solve(call, combined(call, [one.view(), ab.view()], |[one, ab]| one - ab)?.view(), None)
}
