//! A call together with its working arrays.

use tercet_arrays::temporary::{Lease, Workspace};
use tercet_core::{Call, Context, Real, Result, View, ViewMut};

/// What the parts of one call share.
pub struct Workbench<'a, R: Real> {
    /// The call itself.
    pub call: &'a Call<'a>,
    /// For public calls within it.
    pub device: Context,
    /// Where its working arrays come from.
    pub work: &'a Workspace<R>,
}

impl<'a, R: Real> Workbench<'a, R> {
    /// For one call.
    pub fn new(call: &'a Call<'a>, work: &'a Workspace<R>) -> Self {
        Self { call, device: call.within(), work }
    }

    /// A working array of unspecified content.
    pub fn lease(&self, shape: &[usize]) -> Result<Lease<'a, R>> {
        self.work.lease(self.call, shape)
    }
}

/// An operator on each row of `(count, n, parts)`.
pub type Product<'a, R> = &'a dyn Fn(View<'_, R>, ViewMut<'_, R>) -> Result<()>;
