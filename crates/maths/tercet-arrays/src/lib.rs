//! Calls composed from the kernel contracts. They check arguments once, for every backend.
//!
//! This crate is internal: only what the `tercet` crate re-exports is a stable interface.

/// Chaining setters for fields that are `Option`s.
macro_rules! setters {
    ($($(#[$doc:meta])* $name:ident: $type:ty,)*) => {$(
        $(#[$doc])*
        #[must_use]
        pub fn $name(mut self, $name: $type) -> Self {
            self.$name = Some($name.into());
            self
        }
    )*};
}

/// Calls a function that is generic over the scalar, as the real or the complex type of `$real`.
macro_rules! by_parts {
    ($parts:expr, $real:ty, $function:ident($($argument:expr),* $(,)?)) => {
        if $parts == 2 {
            $function::<<$real as tercet_core::Real>::Complex>($($argument),*)
        } else {
            $function::<$real>($($argument),*)
        }
    };
}

pub mod arrays;
pub mod batch;
pub mod custom;
pub mod differentiate;
pub mod eigh;
pub mod eigsh;
pub mod elementwise;
pub mod factorise;
pub mod fft;
mod fused;
pub mod green;
pub mod integrate;
pub mod kpm;
pub mod krylov;
mod lanczos;
pub mod matmul;
pub mod ops;
pub mod optimize;
pub mod propagation;
pub mod random;
mod scaling;
mod solver;
pub mod sparse;
pub mod stack;
pub mod stencil;
pub mod temporary;
pub mod vectors;
