//! One trait for each kernel family. Each has a module of the same name in every backend.
//!
//! Callers check the arguments, so a backend may assume what each contract states, and that every
//! view is in its own memory. A kernel polls its [`Call`](crate::Call) several times a second.

mod bloch;
mod chebyshev;
mod copy;
mod custom;
mod decimate;
mod decompose;
mod discrete;
mod eigh;
mod elimination;
pub mod exponential;
mod factorise;
mod fft;
mod gather;
mod gemm;
mod graded;
mod map;
mod random;
mod reduce;
mod sparse;
mod spread;
mod steer;
mod triangle;

pub use bloch::{BlochPhases, MAX_DIMENSIONS, sincos_series};
pub use chebyshev::{Chebyshev, Levelled, Recurrence};
pub use copy::StridedCopy;
pub use custom::{Custom, CustomKernel, HostBlock, MAX_CUSTOM_INPUTS, MAX_CUSTOM_PARAMETERS};
pub use decimate::{Chains, Decimate, LeadOutcome, Surfaces, Wanted};
pub use decompose::{
    Decompose, Decomposition, EQUILIBRATING_PASSES, MAX_JACOBI_SWEEPS, MAX_SWEEPS_PER_ROW,
    Quantity, SPARE_ROWS, antisymmetry_tolerance,
};
pub use discrete::{Discrete, Exact, Fold, Operand, Order};
pub use eigh::{Eigh, EighProblem, MAX_SWEEPS_PER_VALUE};
pub use elimination::{Factors, Pivots, SparseFactorise, SparseSystem};
pub use factorise::{Entry, Factorisation, Factorise, Fill, Operation, Reading, pivot_tolerance};
pub use fft::{Cosine, Fft, Sphere, Transform, around, is_smooth, root_of_unity};
pub use gather::{Gather, NOTHING};
pub use gemm::{Gemm, Product};
pub use graded::{GRADED_POWERS, Normwise, Solved, is_graded, with_small_eigenvalues};
pub use map::{Boundary, Feed, Inputs, Map, Outcome, Outputs, Results, Shift};
pub use random::{Random, THREEFRY_PARITY, THREEFRY_ROTATIONS};
pub use reduce::{Reduce, Reduction, Scan};
pub use sparse::{Pattern, Relaxation, SparseProduct, SparseView, batched};
pub use spread::{MAX_WIDTH, Samples, Spread, Taps};
pub use steer::{Pass, Recording, Steer, Steering};
pub use triangle::{HERMITIAN_ROUNDINGS, HERMITIAN_SHARE, Triangle};
