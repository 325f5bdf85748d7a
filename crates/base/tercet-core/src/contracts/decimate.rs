use crate::{Call, Real, Result, View, ViewMut};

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
}
