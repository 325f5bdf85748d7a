//! The functions of `tercet.h`, each of which checks its pointers and hands over to `tercet-dynamic`.
//!
//! A pointer that may be null is an `Option` of a reference, so most of them are safe Rust. What C alone
//! can promise is that a [`Description`](array::Description) is true, and that a handle has not been freed.
//!
//! The doc comments of the public items become the header's. `scripts/header` writes it, and the Fortran module.

#![expect(unsafe_code, reason = "C calls these functions by name, with addresses")]

pub mod array;
pub mod buffer;
pub mod callback;
pub mod dense;
pub mod device;
pub mod fft;
mod floating;
pub mod inverses;
pub mod iterative;
pub mod operator;
mod order;
pub mod planewave;
mod pointers;
pub mod sparse;
pub mod status;
mod threads;
