use crate::{Call, Result, Scalar, View, ViewMut};

/// With the output and one buffer of Tercet's, these fill the eight bindings that every GPU has.
pub const MAX_CUSTOM_INPUTS: usize = 6;

/// The most scalar parameters of a user's kernel.
pub const MAX_CUSTOM_PARAMETERS: usize = 16;

/// Given the index of its first element, the inputs and the parameters, updates a block of the output.
pub type HostBlock<'a, T> = dyn Fn(usize, &[&[T]], &[T], &mut [T]) + Sync + 'a;

/// A user's kernel, in both its forms.
pub struct CustomKernel<'a, T> {
    /// For a GPU: the function `element`.
    pub wgsl: &'a str,
    /// For the host.
    pub host: &'a HostBlock<'a, T>,
}

/// Runs a user's kernel.
pub trait Custom<T: Scalar> {
    /// Sets `output[i] = element(i, output[i])`, where `element` may read any element of any input.
    ///
    /// All views are contiguous, `output` has from 1 to 2³² − 1 elements, and the limits above hold.
    /// Advances `call` by one for each element.
    fn custom(
        &self,
        call: &Call<'_>,
        kernel: &CustomKernel<'_, T>,
        inputs: &[View<'_, T>],
        parameters: &[T],
        output: ViewMut<'_, T>,
    ) -> Result<()>;
}
