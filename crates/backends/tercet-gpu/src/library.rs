//! What a vendor's library may do in place of a kernel. The contracts' finer points stay on this side.

use tercet_core::{Complex64, DType};

use crate::Gpu;
use crate::binding::Binding;

/// A kind of library.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Library {
    /// Matrix products.
    Blas,
    /// Fourier transforms.
    Fft,
    /// Large eigenproblems.
    Solver,
}

impl Library {
    /// Every kind.
    pub const ALL: [Self; 3] = [Self::Blas, Self::Fft, Self::Solver];

    /// The kernels of the conformance suite that reach it.
    pub fn kernels(self) -> &'static [&'static str] {
        match self {
            Self::Blas => &["gemm"],
            Self::Fft => &["fft", "planewave"],
            Self::Solver => &["eigh"],
        }
    }
}

/// Whether a library is used, and why.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Standing {
    /// It does not load.
    Missing {
        /// Why, and how to get it.
        reason: String,
        /// Whether the user has asked for it by name.
        is_named: bool,
    },
    /// Off until `tercet check` passes with it.
    Unchecked,
    /// On, since that has.
    Passed,
    /// On by the user's word.
    TurnedOn,
    /// Off by the user's word.
    TurnedOff,
}

/// A vendor's library on one device.
#[derive(Clone, Debug)]
pub struct LibraryState {
    /// Such as `cuBLAS`.
    pub name: &'static str,
    /// The device and this release of the library, as the outcome of a check names them.
    pub subject: String,
    /// Whether it is used.
    pub standing: Standing,
}

impl LibraryState {
    /// Whether it is used.
    pub fn is_on(&self) -> bool {
        matches!(self.standing, Standing::Passed | Standing::TurnedOn)
    }
}

/// Which libraries a backend uses.
#[derive(Clone, Copy)]
pub(crate) enum Libraries {
    ThoseOn,
    /// This one whatever its standing, or none.
    Only(Option<Library>),
}

impl Gpu {
    pub(crate) fn uses(&self, library: Library) -> bool {
        match self.libraries {
            Libraries::ThoseOn => self.device.library(library).is_some_and(LibraryState::is_on),
            Libraries::Only(only) => only == Some(library),
        }
    }
}

/// How a factor comes from the row-major matrix that is stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "they are BLAS's three, in its order")]
pub enum Form {
    Plain,
    Transposed,
    Adjoint,
}

/// A batch of factors of a product.
#[derive(Clone, Copy)]
pub struct Factor<'a> {
    /// From its first element to its last.
    pub data: Binding<'a>,
    /// What is done to the stored matrix.
    pub form: Form,
    /// Elements from one stored row to the next: at least a row's length.
    pub leading: usize,
    /// Elements from one member to the next, which may be 0.
    pub step: usize,
}

/// Some transforms that lie evenly in an array.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Lines {
    /// The row-major shape of one. An extent of 1 is no axis, and at least one is larger.
    pub extents: [usize; 3],
    /// How many there are.
    pub count: usize,
    /// 1 if one follows another. Else they are the columns of a row-major matrix, and this is `count`.
    pub stride: usize,
}

/// A whole operation. No size is 0, no array has 2³¹ elements, and each is aligned to its type.
#[expect(missing_docs, reason = "each variant explains its fields")]
#[derive(Clone, Copy)]
pub enum Routine<'a> {
    /// `c = alpha·a·b + beta·c`, with `sizes` as `[batch, m, k, n]` and a contiguous row-major `c`,
    /// which is not read if `beta` is 0.
    Gemm {
        dtype: DType,
        sizes: [usize; 4],
        alpha: Complex64,
        beta: Complex64,
        a: Factor<'a>,
        b: Factor<'a>,
        c: Binding<'a>,
    },
    /// Unnormalised complex transforms. The source is the target, or else is left as it is.
    Fft { dtype: DType, lines: Lines, inverse: bool, source: Binding<'a>, target: Binding<'a> },
    /// Ascending eigenvalues of finite, well-scaled, column-major Hermitian matrices, which the
    /// vectors replace. `failures` gets a 32-bit word for each, which is 0 if it has converged.
    Eigh {
        dtype: DType,
        order: usize,
        batch: usize,
        with_vectors: bool,
        matrices: Binding<'a>,
        values: Binding<'a>,
        failures: Binding<'a>,
    },
}

impl Routine<'_> {
    /// The kind of library that has it.
    pub fn library(&self) -> Library {
        match self {
            Self::Gemm { .. } => Library::Blas,
            Self::Fft { .. } => Library::Fft,
            Self::Eigh { .. } => Library::Solver,
        }
    }
}
