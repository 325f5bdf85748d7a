use std::ops::Range;

use crate::{Call, Complex64, Real, Result, View, ViewMut};

/// A batch of chains of cells. The views are contiguous, `(batch, n, n)` and not empty.
pub struct Chains<'a, T> {
    /// `z − H[j, j]`
    pub diagonal: View<'a, T>,
    /// `H[j, j + 1]` and `H[j + 1, j]`.
    pub hoppings: [View<'a, T>; 2],
    /// A member is done when the sizes of its two hoppings add up to no more than this.
    pub limits: &'a [f64],
    /// A member that is not done after this many steps has failed.
    pub steps: usize,
}

/// The Green's functions that are wanted of a lead.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Wanted {
    /// Its surface's.
    Surface,
    /// Its own surface's, and its mirror image's.
    BothSurfaces,
    /// Its surface's, and that of a cell of the infinite chain.
    SurfaceAndBulk,
}

/// Some leads at some energies, with the tolerances of the method in `docs/green.md`. All lies on the host.
pub struct Surfaces<'a> {
    /// `H[j, j]` and `H[j, j + 1]` of each lead, as `(leads, n, n)`.
    pub blocks: [View<'a, Complex64>; 2],
    /// For each lead: its largest hopping, its largest entry, its limit as in [`Chains`], and the broadening that a
    /// correction adds.
    pub scales: &'a [[f64; 4]],
    /// The real parts of `z`.
    pub energies: &'a [f64],
    /// The imaginary part.
    pub eta: f64,
    /// The members count through the energies, and then through the leads.
    pub members: Range<usize>,
    /// The functions.
    pub wanted: Wanted,
    /// The most doublings of a chain, and the most corrections.
    pub steps: [usize; 2],
    /// A correction's chain ends once its couplings are this small.
    pub settled: f64,
    /// A residual above this is corrected.
    pub aim: f64,
    /// A result with a residual below this is the first guess of a correction.
    pub usable: f64,
    /// A residual above this fails.
    pub rtol: f64,
    /// A bulk function that rounding changes by more than this is withheld.
    pub doubt: f64,
}

/// How one member of [`Surfaces`] ended.
#[derive(Clone, Copy)]
pub struct LeadOutcome {
    /// The larger of its sides'. It is infinite where there is no causal solution.
    pub residual: f64,
    /// Whether its bulk function is NaN because of rounding.
    pub is_withheld: bool,
}

/// Sancho–Rubio decimation in one pass over memory. A backend without a fused method returns false,
/// and the caller composes one from inverses and products.
pub trait Decimate<R: Real> {
    /// Finds the self-energies `Σ` and `Σ′` that the cells after and before it give a cell. From zeros,
    /// with the hoppings `α` and `β` and with `g = (diagonal − Σ − Σ′)⁻¹`, a step adds `αgβ` to `Σ` and `βgα`
    /// to `Σ′`, and leaves the hoppings `αgα` and `βgβ`. A member that fails is filled with NaN.
    fn decimate(
        &self,
        _call: &Call<'_>,
        _chains: &Chains<'_, R::Complex>,
        _self_energies: [ViewMut<'_, R::Complex>; 2],
    ) -> Result<bool> {
        Ok(false)
    }

    /// Decimates, judges and corrects each member without the host, into a contiguous output for each wanted
    /// function. A member that fails is filled with NaN. It returns `None` where it has no such method.
    fn surfaces(
        &self,
        _call: &Call<'_>,
        _leads: &Surfaces<'_>,
        _outputs: &[ViewMut<'_, R::Complex>],
    ) -> Result<Option<Vec<LeadOutcome>>> {
        Ok(None)
    }
}
