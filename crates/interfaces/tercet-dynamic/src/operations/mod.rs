//! The operations of the array API standard, as methods of a [`Site`](crate::Site).
//!
//! Their operands reside at the site or are the caller's own, and their results reside at the site.

mod arithmetic;
mod contraction;
mod create;
mod einsum;
mod floating;
mod indexing;
mod integer;
mod join;
mod order;
mod products;
mod reductions;

pub use order::Unique;
pub use reductions::Reduction;
