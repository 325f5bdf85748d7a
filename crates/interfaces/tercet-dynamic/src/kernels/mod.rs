//! The facade's kernels on dynamic arrays, as methods of a [`Session`](crate::Session).
//!
//! Integers and truth values are computed as float64. `out` is empty, or has a destination for each result.

mod blas;
mod decompose;
mod factorise;
pub mod inverses;
mod krylov;
mod operator;
pub mod planewave;
mod random;
mod sparse;
mod transform;

pub use blas::{Gemm, NormOrder};
pub use decompose::{Decomposition, LeastSquares};
pub use factorise::{Eigenproblem, QrMode, Triangular};
pub use krylov::{AnyProximal, Descent, Iteration, Pairs, Search, Solution};
pub use operator::{spaces, vector_type};
pub use sparse::{Algebra, SparseMatrix};
pub use transform::{Family, Transform};
