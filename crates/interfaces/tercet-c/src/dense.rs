//! Dense products, solvers and eigenproblems. The last two axes are a matrix, and any before them are a batch.

use std::slice::from_ref;

use tercet::Complex64;
use tercet::linalg::{CholeskyOptions, Form, Triangle};
use tercet_dynamic::kernels::{Decomposition, Eigenproblem, Gemm, QrMode};
use tercet_dynamic::{Array, Number, Result, Session};

use crate::array::Description;
use crate::device::{Device, call};
use crate::order::{in_order, is_by_columns, turn_in_place};
use crate::pointers::{choice, count};
use crate::status::{Status, refuse};

/// A matrix as it is.
pub const TERCET_PLAIN: i32 = 0;
/// Its transpose.
pub const TERCET_TRANSPOSE: i32 = 1;
/// The conjugate of its transpose.
pub const TERCET_ADJOINT: i32 = 2;
/// The conjugate of each element.
pub const TERCET_CONJUGATE: i32 = 3;

/// The whole of a Hermitian matrix is read, and its halves must agree unless one is all zero.
pub const TERCET_BOTH_TRIANGLES: i32 = 0;
/// Only elements (i, j) with i >= j are read.
pub const TERCET_LOWER: i32 = 1;
/// Only elements (i, j) with i <= j are read.
pub const TERCET_UPPER: i32 = 2;

/// A complex factor.
#[repr(C)]
pub struct Complex {
    /// The real part.
    re: f64,
    /// The imaginary part.
    im: f64,
}

/// The settings of `tercet_eigh`. A field that is 0 takes its default.
#[derive(Default)]
#[repr(C)]
pub struct EighOptions {
    /// `TERCET_BOTH_TRIANGLES`, `TERCET_LOWER` or `TERCET_UPPER`.
    triangle: i32,
    /// How many of the lowest eigenvalues are left out.
    skip: i64,
    /// How many eigenvalues are wanted. By default all the others are.
    count: i64,
}

/// How a factor is taken in a product, and in the transpose of that product.
fn form(name: &str, constant: i32) -> Result<[Form; 2]> {
    let known = [
        (TERCET_PLAIN, [Form::Plain, Form::Transpose]),
        (TERCET_TRANSPOSE, [Form::Transpose, Form::Plain]),
        (TERCET_ADJOINT, [Form::Adjoint, Form::Conjugate]),
        (TERCET_CONJUGATE, [Form::Conjugate, Form::Adjoint]),
    ];
    choice(name, constant, &known)
}

/// What is read of a matrix, or of its transpose.
fn half(constant: i32, is_turned: bool) -> Result<Triangle> {
    let [lower, upper] = if is_turned {
        [Triangle::Upper, Triangle::Lower]
    } else {
        [Triangle::Lower, Triangle::Upper]
    };
    choice(
        "triangle",
        constant,
        &[(TERCET_BOTH_TRIANGLES, Triangle::Both), (TERCET_LOWER, lower), (TERCET_UPPER, upper)],
    )
}

fn is_square(array: &Array) -> bool {
    matches!(*array.shape(), [.., rows, columns] if rows == columns)
}

/// By columns it forms `cᵀ = bᵀaᵀ`.
fn gemm<'a>(
    (device, session): (&Device, &'a Session<'a>),
    forms: [i32; 2],
    factors: [[f64; 2]; 2],
    [a, b, c]: [Option<&Description>; 3],
) -> Result<()> {
    let (a, b, c) = (device.array("a", a)?, device.array("b", b)?, device.array("c", c)?);
    let forms = [form("form_a", forms[0])?, form("form_b", forms[1])?];
    let [alpha, beta] = factors.map(|[re, im]| {
        if im == 0.0 { Number::Real(re) } else { Number::Complex(Complex64::new(re, im)) }
    });
    in_order(is_by_columns(&c), |is_turned, turn| {
        let forms = forms.map(|form| form[usize::from(is_turned)]);
        let ([a, b], forms) =
            if is_turned { ([&b, &a], [forms[1], forms[0]]) } else { ([&a, &b], forms) };
        let c = turn(&c)?;
        session.gemm([a, b], Some(&c), &Gemm { alpha, beta, forms }, from_ref(&c)).map(drop)
    })
}

/// A function for which that of the transpose is the transpose, or the same number.
fn commuting<'a>(
    (device, session): (&Device, &'a Session<'a>),
    what: Decomposition,
    a: &Array,
    out: &[Array],
) -> Result<()> {
    let is_matrix = what == Decomposition::Expm;
    in_order(is_by_columns(if is_matrix { &out[0] } else { a }), |_, turn| {
        let turned = is_matrix.then(|| turn(&out[0])).transpose()?;
        session
            .decompose(what, &*turn(a)?, device.on_error, turned.as_deref().map_or(out, from_ref))
            .map(drop)
    })
}

impl EighOptions {
    fn subset(&self, order: usize) -> Result<Option<[i64; 2]>> {
        let (skip, wanted) = (count("skip", self.skip)?, count("count", self.count)?);
        let end = if wanted == 0 { order } else { skip + wanted };
        if (skip, wanted) == (0, 0) {
            return Ok(None);
        } else if skip >= order || end > order {
            refuse!(
                "a matrix of order {order} has too few eigenvalues for skip = {skip} and count = {wanted}."
            );
        }
        Ok(Some([self.skip, end as i64 - 1]))
    }
}

/// Sets c = alpha a b + beta c. Each form is `TERCET_PLAIN`, `TERCET_TRANSPOSE`, `TERCET_ADJOINT` or
/// `TERCET_CONJUGATE`. Where `beta` is 0, `c` is not read.
#[unsafe(no_mangle)]
pub extern "C" fn tercet_gemm(
    device: Option<&Device>,
    form_a: i32,
    form_b: i32,
    alpha: f64,
    a: Option<&Description>,
    b: Option<&Description>,
    beta: f64,
    c: Option<&Description>,
) -> Status {
    call("tercet_gemm", device, |device, session| {
        gemm((device, session), [form_a, form_b], [[alpha, 0.0], [beta, 0.0]], [a, b, c])
    })
}

/// The same with complex factors.
#[unsafe(no_mangle)]
pub extern "C" fn tercet_gemm_complex(
    device: Option<&Device>,
    form_a: i32,
    form_b: i32,
    alpha: Complex,
    a: Option<&Description>,
    b: Option<&Description>,
    beta: Complex,
    c: Option<&Description>,
) -> Status {
    call("tercet_gemm_complex", device, |device, session| {
        let factors = [[alpha.re, alpha.im], [beta.re, beta.im]];
        gemm((device, session), [form_a, form_b], factors, [a, b, c])
    })
}

/// Solves a x = b, by LU with partial pivoting. `b` is one vector (n), or matrices (..., n, k).
#[unsafe(no_mangle)]
pub extern "C" fn tercet_solve(
    device: Option<&Device>,
    a: Option<&Description>,
    b: Option<&Description>,
    x: Option<&Description>,
) -> Status {
    call("tercet_solve", device, |device, session| {
        let (a, b, x) = (device.array("a", a)?, device.array("b", b)?, device.array("x", x)?);
        session.solve(&a, &b, None, device.on_error, &[x]).map(drop)
    })
}

/// Finds the shortest x that minimises |a x - b|. `b` is one vector (m), or matrices (..., m, k).
#[unsafe(no_mangle)]
pub extern "C" fn tercet_lstsq(
    device: Option<&Device>,
    a: Option<&Description>,
    b: Option<&Description>,
    x: Option<&Description>,
) -> Status {
    call("tercet_lstsq", device, |device, session| {
        let (a, b, x) = (device.array("a", a)?, device.array("b", b)?, device.array("x", x)?);
        session.lstsq([&a, &b], None, device.on_error, &[x]).map(drop)
    })
}

/// Inverts each matrix.
#[unsafe(no_mangle)]
pub extern "C" fn tercet_inv(
    device: Option<&Device>,
    a: Option<&Description>,
    inverse: Option<&Description>,
) -> Status {
    call("tercet_inv", device, |device, session| {
        let (a, inverse) = (device.array("a", a)?, device.array("inverse", inverse)?);
        in_order(is_by_columns(&inverse), |_, turn| {
            session.inv(&*turn(&a)?, device.on_error, from_ref(&*turn(&inverse)?)).map(drop)
        })
    })
}

/// Finds the lower triangular l of a = l l^H. `triangle` says what is read of `a`.
#[unsafe(no_mangle)]
pub extern "C" fn tercet_cholesky(
    device: Option<&Device>,
    triangle: i32,
    a: Option<&Description>,
    l: Option<&Description>,
) -> Status {
    call("tercet_cholesky", device, |device, session| {
        let (a, l) = (device.array("a", a)?, device.array("l", l)?);
        in_order(is_by_columns(&l), |is_turned, turn| {
            let options =
                CholeskyOptions::default().triangle(half(triangle, is_turned)?).upper(is_turned);
            session
                .cholesky(&*turn(&a)?, &options.on_error(device.on_error), from_ref(&*turn(&l)?))
                .map(drop)
        })
    })
}

/// Factorises a = q r. For (m, n) matrices `q` has min(m, n) columns or m, and may be NULL.
#[unsafe(no_mangle)]
pub extern "C" fn tercet_qr(
    device: Option<&Device>,
    a: Option<&Description>,
    q: Option<&Description>,
    r: Option<&Description>,
) -> Status {
    call("tercet_qr", device, |device, session| {
        let (a, q, r) = (device.array("a", a)?, device.optional("q", q)?, device.array("r", r)?);
        let mode = q
            .as_ref()
            .map_or(QrMode::R, |q| if is_square(q) { QrMode::Complete } else { QrMode::Reduced });
        session.qr(&a, mode, device.on_error, &Vec::from_iter(q.into_iter().chain([r]))).map(drop)
    })
}

/// Finds the ascending eigenvalues (..., k) of Hermitian matrices, and their eigenvectors as the columns of
/// (..., n, k). With a positive definite `b` it solves a v = w b v. `b`, `options` and `vectors` may be NULL.
#[unsafe(no_mangle)]
pub extern "C" fn tercet_eigh(
    device: Option<&Device>,
    a: Option<&Description>,
    b: Option<&Description>,
    options: Option<&EighOptions>,
    values: Option<&Description>,
    vectors: Option<&Description>,
) -> Status {
    call("tercet_eigh", device, |device, session| {
        let (a, b) = (device.array("a", a)?, device.optional("b", b)?);
        let (values, vectors) =
            (device.array("values", values)?, device.optional("vectors", vectors)?);
        let defaults = EighOptions::default();
        let options = options.unwrap_or(&defaults);
        let subset = options.subset(a.shape().last().copied().unwrap_or(0))?;
        // The transpose has the conjugates of the eigenvectors. Those can be mended where they lie, if they are square and on the host.
        let is_mendable = |own: &Array| is_square(own) && own.buffer().is_none();
        let transposes = vectors.as_ref().is_some_and(|own| is_mendable(own) && is_by_columns(own));
        let is_free = transposes
            || vectors.as_ref().is_none_or(|own| is_mendable(own) && own.layout().is_contiguous());
        let mut out = smallvec::SmallVec::<[_; 2]>::new();
        out.push(values);
        if let Some(vectors) = vectors {
            out.push(if transposes { vectors.transposed()? } else { vectors });
        }
        in_order(is_free && is_by_columns(&a), |is_turned, turn| {
            let triangle = half(options.triangle, is_turned)?;
            let problem = Eigenproblem {
                has_vectors: out.len() > 1,
                triangle,
                subset,
                on_error: device.on_error,
            };
            session.eigh(
                &*turn(&a)?,
                b.as_ref().map(turn).transpose()?.as_deref(),
                &problem,
                &out,
            )?;
            out.get_mut(1)
                .filter(|_| is_turned || transposes)
                .map_or(Ok(()), |own| turn_in_place(own, is_turned, transposes))
        })
    })
}

/// Finds the eigenvalues (..., n) of any square matrices, and their eigenvectors as columns. Both are complex,
/// and `vectors` may be NULL.
#[unsafe(no_mangle)]
pub extern "C" fn tercet_eig(
    device: Option<&Device>,
    a: Option<&Description>,
    values: Option<&Description>,
    vectors: Option<&Description>,
) -> Status {
    call("tercet_eig", device, |device, session| {
        let (a, values) = (device.array("a", a)?, device.array("values", values)?);
        match device.optional("vectors", vectors)? {
            Some(vectors) => session
                .decompose(Decomposition::Eig, &a, device.on_error, &[values, vectors])
                .map(drop),
            None => commuting((device, session), Decomposition::Eigvals, &a, &[values]),
        }
    })
}

/// Factorises a = u diag(s) vh, with `s` descending. `u` and `vh` are both square, both reduced to min(m, n)
/// vectors, or both NULL.
#[unsafe(no_mangle)]
pub extern "C" fn tercet_svd(
    device: Option<&Device>,
    a: Option<&Description>,
    u: Option<&Description>,
    s: Option<&Description>,
    vh: Option<&Description>,
) -> Status {
    call("tercet_svd", device, |device, session| {
        let (a, s) = (device.array("a", a)?, device.array("s", s)?);
        if u.is_none() && vh.is_none() {
            return commuting((device, session), Decomposition::Svdvals, &a, &[s]);
        }
        let (u, vh) = (device.array("u", u)?, device.array("vh", vh)?);
        let what = Decomposition::Svd { is_complete: is_square(&u) && is_square(&vh) };
        in_order(is_by_columns(&u) || is_by_columns(&vh), |is_turned, turn| {
            let [left, right] = if is_turned { [&vh, &u] } else { [&u, &vh] };
            session
                .decompose(
                    what,
                    &*turn(&a)?,
                    device.on_error,
                    &[turn(left)?.into_owned(), s.clone(), turn(right)?.into_owned()],
                )
                .map(drop)
        })
    })
}

/// Finds the determinant of each matrix. For a single one, `determinant` has no axes.
#[unsafe(no_mangle)]
pub extern "C" fn tercet_det(
    device: Option<&Device>,
    a: Option<&Description>,
    determinant: Option<&Description>,
) -> Status {
    call("tercet_det", device, |device, session| {
        let (a, out) = (device.array("a", a)?, [device.array("determinant", determinant)?]);
        commuting((device, session), Decomposition::Det, &a, &out)
    })
}

/// Finds each determinant as sign exp(logarithm), which cannot overflow. `logarithm` is real.
#[unsafe(no_mangle)]
pub extern "C" fn tercet_slogdet(
    device: Option<&Device>,
    a: Option<&Description>,
    sign: Option<&Description>,
    logarithm: Option<&Description>,
) -> Status {
    call("tercet_slogdet", device, |device, session| {
        let out = [device.array("sign", sign)?, device.array("logarithm", logarithm)?];
        commuting((device, session), Decomposition::Slogdet, &device.array("a", a)?, &out)
    })
}

/// Finds the exponential of each matrix.
#[unsafe(no_mangle)]
pub extern "C" fn tercet_expm(
    device: Option<&Device>,
    a: Option<&Description>,
    exponential: Option<&Description>,
) -> Status {
    call("tercet_expm", device, |device, session| {
        let (a, out) = (device.array("a", a)?, [device.array("exponential", exponential)?]);
        commuting((device, session), Decomposition::Expm, &a, &out)
    })
}
