//! Determinants, singular values, general eigenproblems and exponentials, for batches of matrices.

mod batch;
mod determinant;
mod eig;
mod exponential;
mod least_squares;
mod screen;
mod similarity;
mod svd;

pub use batch::BatchOptions;
pub use determinant::{
    LogDeterminants, Numbers, det, det_into, pfaffian, pfaffian_into, slogdet, slogdet_into,
};
pub use eig::{Eig, eig, eig_into, eigvals, eigvals_into};
pub use exponential::{expm, expm_into};
pub use least_squares::{LeastSquares, RankOptions, lstsq, pinv, pinv_into};
pub use svd::{Svd, SvdOptions, svd, svd_into, svdvals, svdvals_into};
