//! Determinants, singular values, general eigenproblems, exponentials and least squares.

use smallvec::{SmallVec, smallvec};
use tercet::linalg::{self, BatchOptions, RankOptions, SvdOptions};
use tercet::{Context, ErrorKind, OnError, Scalar, Status, Statuses};

use crate::array::Array;
use crate::error::{Error, Result, refuse};
use crate::outputs::Spec;
use crate::promotion::floating;
use crate::session::Session;
use crate::shape::{self, Tuple, joined};
use crate::with_scalar;

/// What is found of each matrix. The results are those of NumPy's or SciPy's function, in their order.
#[derive(Clone, Copy, Debug, PartialEq)]
#[expect(missing_docs, reason = "each is named after its function")]
pub enum Decomposition {
    Det,
    Slogdet,
    Pfaffian,
    Expm,
    /// Its results are complex.
    Eig,
    Eigvals,
    Svd {
        is_complete: bool,
    },
    Svdvals,
    Pinv {
        rcond: Option<f64>,
    },
}

/// The result of [`Session::lstsq`].
pub struct LeastSquares {
    /// The solutions, the squared residuals and the singular values.
    pub arrays: [Array; 3],
    /// One for each member of the flattened batch.
    pub ranks: Vec<usize>,
}

impl Decomposition {
    /// The function's name.
    pub fn kernel(self) -> &'static str {
        match self {
            Self::Det => "det",
            Self::Slogdet => "slogdet",
            Self::Pfaffian => "pfaffian",
            Self::Expm => "expm",
            Self::Eig => "eig",
            Self::Eigvals => "eigvals",
            Self::Svd { .. } => "svd",
            Self::Svdvals => "svdvals",
            Self::Pinv { .. } => "pinv",
        }
    }

    /// The number of its results.
    pub fn results(self) -> usize {
        match self {
            Self::Svd { .. } => 3,
            Self::Slogdet | Self::Eig => 2,
            _ => 1,
        }
    }

    fn specs(self, a: &Array) -> Result<SmallVec<[Spec; 3]>> {
        let &[ref batch @ .., m, n] = a.shape() else {
            refuse!(
                Matrix,
                "{}: expected matrices, not the shape {}.",
                self.kernel(),
                Tuple(a.shape())
            );
        };
        if !matches!(self, Self::Svd { .. } | Self::Svdvals | Self::Pinv { .. }) {
            shape::order(self.kernel(), a.shape())?;
        }
        let (own, real, complex) =
            (a.element(), a.element().real(), floating(true, a.dtype()?.is_double()).into());
        let spec = |member: &[usize], element| (joined([batch, member]), element);
        let mut specs: SmallVec<[Spec; 3]> = match self {
            Self::Det | Self::Pfaffian | Self::Slogdet => {
                smallvec![spec(&[], own), spec(&[], real)]
            }
            Self::Expm | Self::Pinv { .. } => smallvec![spec(&[n, m], own)],
            Self::Eig | Self::Eigvals => smallvec![spec(&[n], complex), spec(&[n, n], complex)],
            Self::Svdvals => smallvec![spec(&[m.min(n)], real)],
            Self::Svd { is_complete } => {
                let [left, right] = if is_complete { [m, n] } else { [m.min(n); 2] };
                smallvec![spec(&[m, left], own), spec(&[m.min(n)], real), spec(&[right, n], own)]
            }
        };
        specs.truncate(self.results());
        Ok(specs)
    }

    fn run<T: Scalar>(
        self,
        device: &Context,
        a: &Array,
        targets: &mut [Array],
        on_error: OnError,
    ) -> Result<Statuses> {
        let (a, plain, singular) = (
            a.view::<T>()?,
            &BatchOptions::default().on_error(on_error),
            SvdOptions::default().on_error(on_error),
        );
        let statuses = match (self, targets) {
            (Self::Det, [x]) => linalg::det_into(device, a, x.view_mut()?, plain),
            (Self::Slogdet, [signs, logs]) => {
                linalg::slogdet_into(device, a, signs.view_mut()?, logs.view_mut()?, plain)
            }
            (Self::Pfaffian, [x]) => linalg::pfaffian_into(device, a, x.view_mut()?, plain),
            (Self::Expm, [x]) => linalg::expm_into(device, a, x.view_mut()?, plain),
            (Self::Eig, [w, v]) => linalg::eig_into(device, a, w.view_mut()?, v.view_mut()?, plain),
            (Self::Eigvals, [w]) => linalg::eigvals_into(device, a, w.view_mut()?, plain),
            (Self::Svd { is_complete }, [u, s, vh]) => linalg::svd_into(
                device,
                a,
                u.view_mut()?,
                s.view_mut()?,
                vh.view_mut()?,
                &singular.complete(is_complete),
            ),
            (Self::Svdvals, [s]) => linalg::svdvals_into(device, a, s.view_mut()?, &singular),
            (Self::Pinv { rcond }, [x]) => {
                linalg::pinv_into(device, a, x.view_mut()?, &rank_options(rcond, on_error))
            }
            _ => unreachable!("there is a target for each result"),
        };
        statuses.map_err(as_in_numpy)
    }
}

fn rank_options(rcond: Option<f64>, on_error: OnError) -> RankOptions {
    rcond.into_iter().fold(RankOptions::default().on_error(on_error), RankOptions::rcond)
}

/// These functions of NumPy's raise its own error for a matrix that is not finite, and programs catch that.
fn as_in_numpy(error: tercet::Error) -> Error {
    match error.kind() {
        ErrorKind::Member { status: Status::NotFinite, .. } => Error::Member(error),
        _ => error.into(),
    }
}

impl<'a> Session<'a> {
    /// The results of one of the decompositions.
    pub fn decompose(
        &'a self,
        what: Decomposition,
        a: &Array,
        on_error: OnError,
        out: &[Array],
    ) -> Result<SmallVec<[Array; 2]>> {
        let a = self.floating("a", a)?;
        let (site, mut outputs) =
            self.prepare(what.kernel(), &[&a], &what.specs(&a)?, out, || Ok(None))?;
        with_scalar!(a.dtype()?, T => what.run::<T>(&site.context, &a, &mut outputs.targets, on_error))?;
        outputs.finish(self)
    }

    /// The least-squares solution of `a @ x = b`. Only a `b` with one axis is a vector. `out` is for `x`.
    pub fn lstsq(
        &'a self,
        [a, b]: [&Array; 2],
        rcond: Option<f64>,
        on_error: OnError,
        out: &[Array],
    ) -> Result<LeastSquares> {
        let [a, b] = self.alike(["a", "b"], [a, b])?;
        let &[.., m, n] = a.shape() else {
            refuse!(Matrix, "lstsq: expected matrices, not the shape {}.", Tuple(a.shape()));
        };
        let member = &b.shape()[b.ndim().saturating_sub(2)..];
        if member.first() != Some(&m) {
            let hint = if member.last() == Some(&m) {
                " For a vector to each matrix, pass b[..., None]."
            } else {
                ""
            };
            refuse!(
                Matrix,
                "lstsq: Incompatible dimensions: b must be ({m},) or (..., {m}, k), not {}.{hint}",
                Tuple(b.shape())
            );
        }
        let spec = (
            joined([&shape::batch("lstsq", &[a.shape(), b.shape()], 2)?, &[n], &member[1..]]),
            a.element(),
        );
        let (site, mut outputs) = self.prepare("lstsq", &[&a, &b], &[spec], out, || Ok(None))?;
        let (sides, home) =
            (if b.ndim() == 1 { b.with_axis(1)? } else { b.clone() }, a.home().or(b.home()));
        let (x, residuals, values, ranks) = with_scalar!(a.dtype()?, T => {
            let found = linalg::lstsq::<T>(&site.context, a.view()?, sides.view()?, &rank_options(rcond, on_error)).map_err(as_in_numpy)?;
            let home = || home.cloned();
            (Array::adopt(found.x, home())?, Array::adopt(found.residuals, home())?, Array::adopt(found.values, home())?, found.ranks)
        });
        let x = self.reshape_to(&x, outputs.targets[0].shape())?;
        site.write("copy", &x, &mut outputs.targets[0])?;
        Ok(LeastSquares { arrays: [outputs.finish_one(self)?, residuals, values], ranks })
    }
}
