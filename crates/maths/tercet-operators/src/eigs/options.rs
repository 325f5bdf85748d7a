//! What a caller may ask of [`eigs`](super::eigs), and the check of it.

use tercet_core::{Complex64, Error, Result, setters};

/// The part of the complex plane whose eigenvalues are wanted.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum Region {
    /// Those furthest from 0.
    #[default]
    LargestMagnitude,
    /// The rightmost.
    LargestReal,
    /// The leftmost.
    SmallestReal,
    /// The highest. The sign counts, also for a real operator.
    LargestImaginary,
    /// The lowest.
    SmallestImaginary,
    /// Those nearest to this number. A sparse matrix on the host is factorised, and anything else takes GMRES.
    Nearest(Complex64),
}

impl Region {
    /// The wanted eigenvalues have the least.
    pub(super) fn key(self, value: Complex64) -> f64 {
        match self {
            Self::LargestMagnitude => -value.norm(),
            Self::LargestReal => -value.re,
            Self::SmallestReal => value.re,
            Self::LargestImaginary => -value.im,
            Self::SmallestImaginary => value.im,
            Self::Nearest(sigma) => (value - sigma).norm(),
        }
    }

    /// Whether a value and its conjugate are wanted alike, so that a real operator can keep a real basis.
    pub(super) fn is_symmetric(self) -> bool {
        match self {
            Self::LargestImaginary | Self::SmallestImaginary => false,
            Self::Nearest(sigma) => sigma.im == 0.0,
            _ => true,
        }
    }
}

/// Options of [`eigs`](super::eigs).
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct EigsOptions {
    pub(super) which: Option<Region>,
    pub(super) rtol: Option<f64>,
    pub(super) maxiter: Option<usize>,
    pub(super) ncv: Option<usize>,
    pub(super) seed: Option<u64>,
    pub(super) allow_unconverged: Option<bool>,
}

impl EigsOptions {
    setters! {
        /// By default those furthest from 0.
        which: Region,
        /// A pair has converged at `‖Ax − λx‖ ≤ rtol·max|λ|`, over the wanted `λ` and any shift, or at the level of rounding. By default
        /// it is 10⁻¹⁰, or 10⁻⁵ in single precision.
        rtol: f64,
        /// The most restarts: by default 2000, or 200 near a shift.
        maxiter: usize,
        /// The vectors of the basis. By default they are `2k` and eight blocks, and at least 48.
        ncv: usize,
        /// For the random vectors.
        seed: u64,
        /// Returns pairs that have not converged, with their statuses, where it would fail.
        allow_unconverged: bool,
    }

    pub(super) fn check(&self, shape: [usize; 2], k: usize) -> Result<()> {
        let problem = if shape[0] != shape[1] || !(1..=shape[0]).contains(&k) {
            format!(
                "the operator must be square, and k from 1 to its order, but they are {shape:?} and {k}"
            )
        } else if self.rtol.is_some_and(|rtol| !(0.0..1.0).contains(&rtol))
            || matches!(self.which, Some(Region::Nearest(sigma)) if !sigma.is_finite())
        {
            "rtol must be from 0 to below 1, and sigma finite".to_owned()
        } else if self.ncv.is_some_and(|ncv| ncv > shape[0]) {
            format!("ncv can be at most the order, {}", shape[0])
        } else {
            return Ok(());
        };
        Err(Error::invalid(format!("eigs: {problem}.")))
    }
}
