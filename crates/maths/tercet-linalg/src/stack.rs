//! Arithmetic on stacks of matrices in the backend's memory, for methods that are written once over it.
//!
//! Nothing here counts as progress, or is recorded as a call of its own.

use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use crate::fused::{Step, Term, Weighing};
use tercet_arrays::arrays::{Picks, reduce_within, scan_within};
use tercet_arrays::batch::{Arg, Output, broadcast};
use tercet_arrays::elementwise::{apply_into, apply_within};
use tercet_arrays::temporary::Temporary;
use tercet_core::contracts::{Product, Reduction, Triangle};
use tercet_core::{Array, Call, Complex64, OnError, Real, Result, Scalar, Statuses, View, ViewMut};
use tercet_program::{ComplexExpr, Expr, Function};

use crate::factorise::{CholeskyOptions, SolveOptions, cholesky_into, inv_into, solve_into};
use crate::matmul::{multiply, plain};

/// The size of one working array on the host. It does not depend on the threads, so neither do the bits.
const HOST_CHUNK_BYTES: usize = 8 << 20;

/// How many members to take at once, where each has this many bytes in the working arrays.
pub fn chunk(call: &Call<'_>, member_bytes: usize) -> usize {
    match call.place() {
        Some(_) => call.backend().chunk_members(member_bytes),
        None => (HOST_CHUNK_BYTES / member_bytes.max(1)).max(1),
    }
}

/// The size of one working array of a piece on the host, where several then stay in the second cache.
const HOST_PIECE_BYTES: usize = 256 << 10;

/// The working arrays of a piece, for which a device needs room.
const ARRAYS_IN_A_PIECE: usize = 4;

/// A multiple of the lanes of any vector.
const LANES: usize = 16;

/// Runs `work` on independent pieces of `count` members, perhaps side by side, and returns its results in order.
///
/// A member has `member_bytes` in one working array. A piece gets its share of each contiguous output, on one axis.
pub fn in_pieces<T: Scalar, O: Send>(
    call: &Call<'_>,
    (count, member_bytes): (usize, usize),
    outputs: Vec<ViewMut<'_, T>>,
    work: impl Fn(&Call<'_>, Range<usize>, Vec<ViewMut<'_, T>>) -> Result<O> + Sync,
) -> Result<Vec<O>> {
    let step = match (call.place(), HOST_PIECE_BYTES / member_bytes.max(1)) {
        (Some(_), _) => call.backend().chunk_members(ARRAYS_IN_A_PIECE * member_bytes),
        (None, fitting @ ..LANES) => fitting.max(1),
        (None, fitting) => fitting / LANES * LANES,
    };
    let mut pieces: Vec<_> = (0..count).step_by(step).map(|_| (Vec::new(), None)).collect();
    for output in outputs.into_iter().filter(|_| count > 0) {
        let len = output.layout().len() / count * step;
        pieces
            .iter_mut()
            .zip(output.into_chunks(len)?)
            .for_each(|(piece, share)| piece.0.push(share));
    }
    let pieces: Vec<_> = pieces.into_iter().map(Mutex::new).collect();
    call.backend().for_each_piece(call, pieces.len(), &|call, index| {
        let (shares, result) = &mut *pieces[index].lock().unwrap_or_else(PoisonError::into_inner);
        let members = index * step..count.min((index + 1) * step);
        work(call, members, std::mem::take(shares)).map(|found| *result = Some(found))
    })?;
    Ok(pieces.into_iter().filter_map(|piece| piece.into_inner().ok()?.1).collect())
}

/// The ε of the type that the device computes `R` in.
pub fn epsilon<R: Real>(call: &Call<'_>) -> Result<f64> {
    let dtype = call.backend().admit(call.kernel(), R::DTYPE)?;
    Ok(if dtype.is_double() { f64::EPSILON } else { f32::EPSILON.into() })
}

/// The elements of a view, from wherever it lies, in row-major order.
pub fn fetch<T: Scalar>(call: &Call<'_>, source: View<'_, impl Scalar>) -> Result<Vec<T>> {
    call.check_place(source.buffer())?;
    let mut host = Array::host_zeros(source.shape())?;
    call.transfer(source, host.view_mut())?;
    host.into_vec()
}

/// Matrices `(…, m, n)` as a factor of a product, and whether their conjugates are meant.
pub struct Factor<'a, T>(View<'a, T>, bool);

impl<'a, T: Scalar> From<View<'a, T>> for Factor<'a, T> {
    fn from(view: View<'a, T>) -> Self {
        Self(view, false)
    }
}

impl<'a, T: Scalar> From<&'a Temporary<T>> for Factor<'a, T> {
    fn from(matrices: &'a Temporary<T>) -> Self {
        Self(matrices.view(), false)
    }
}

/// The transposes.
pub fn transposed<T: Scalar>(matrices: View<'_, T>) -> Result<View<'_, T>> {
    let axes = matrices.shape().len();
    matrices.swap_axes(axes - 2, axes - 1)
}

/// The conjugate transposes.
pub fn adjoint<T: Scalar>(matrices: View<'_, T>) -> Result<Factor<'_, T>> {
    Ok(Factor(transposed(matrices)?, true))
}

/// `a·b`, where the leading axes broadcast.
pub fn product<'a, T: Scalar>(
    call: &Call<'_>,
    a: impl Into<Factor<'a, T>>,
    b: impl Into<Factor<'a, T>>,
) -> Result<Temporary<T>> {
    let (a, b) = (a.into(), b.into());
    let [(left, rows), (right, columns)] =
        [&a, &b].map(|factor| factor.0.shape().split_at(factor.0.shape().len() - 2));
    let mut shape = broadcast(call.kernel(), [left, right].into_iter())?;
    shape.extend([rows[0], columns[1]]);
    let mut c = Temporary::new(call, &shape)?;
    let product = Product { conjugate: [a.1, b.1], ..plain(a.0, b.0) };
    multiply(&call.quiet(), product, c.view_mut()).map(|()| c)
}

/// Sets `c = a·b`.
pub fn set_product<T: Scalar>(
    call: &Call<'_>,
    c: ViewMut<'_, T>,
    a: View<'_, T>,
    b: View<'_, T>,
) -> Result<()> {
    multiply(&call.quiet(), plain(a, b), c)
}

/// Adds `factor·a·b` to `c`.
pub fn add_product<'a, T: Scalar>(
    call: &Call<'_>,
    c: ViewMut<'_, T>,
    factor: f64,
    a: impl Into<Factor<'a, T>>,
    b: impl Into<Factor<'a, T>>,
) -> Result<()> {
    let (a, b, alpha) = (a.into(), b.into(), factor.convert());
    let product = Product { alpha, beta: T::one(), conjugate: [a.1, b.1], ..plain(a.0, b.0) };
    multiply(&call.quiet(), product, c)
}

/// `a⁻¹`, or `a⁻¹b` for as many `b` or one. A member that fails is filled with NaN.
pub fn solve<T: Scalar>(
    call: &Call<'_>,
    a: View<'_, T>,
    b: Option<View<'_, T>>,
) -> Result<Temporary<T>> {
    let (options, mut shape) = (SolveOptions::default().on_error(OnError::Nan), a.shape().to_vec());
    if let Some((columns, b)) = shape.last_mut().zip(b.as_ref()) {
        *columns = b.shape()[b.shape().len() - 1];
    }
    let mut x = Temporary::new(call, &shape)?;
    match b {
        Some(b) => solve_into(&call.within(), a, b, x.view_mut(), &options),
        None => inv_into(&call.within(), a, x.view_mut(), &options),
    }?;
    Ok(x)
}

/// Which of the Hermitian matrices are not positive definite.
pub fn indefinite<T: Scalar>(call: &Call<'_>, a: View<'_, T>) -> Result<Statuses> {
    let mut factor = Temporary::new(call, a.shape())?;
    let options = CholeskyOptions::default().triangle(Triangle::Lower);
    cholesky_into(&call.within(), a, factor.view_mut(), &options.on_error(OnError::Nan))
}

/// A function of the broadcast arguments, which are not empty.
pub fn mapped<T: Scalar>(
    call: &Call<'_>,
    function: &Function<'_>,
    args: &[Arg<'_, T::Real>],
) -> Result<Temporary<T>> {
    let shape = broadcast(call.kernel(), args.iter().map(Arg::batch_shape))?;
    let mut result = Temporary::new(call, &shape)?;
    apply_within(call, function, args, result.view_mut()).map(|()| result)
}

/// The same for a function of `N` complex arguments.
pub fn combined<T: Scalar, const N: usize>(
    call: &Call<'_>,
    args: [View<'_, T>; N],
    body: impl FnOnce([ComplexExpr; N]) -> ComplexExpr,
) -> Result<Temporary<T>> {
    let function = Function::with_inputs(2 * N, |parts: &[Expr]| {
        body(std::array::from_fn(|index| ComplexExpr::new(parts[2 * index], parts[2 * index + 1])))
    })?;
    mapped(call, &function, &args.map(Arg::from))
}

/// The same with each real output in an array of its own.
pub fn planes<R: Real>(
    call: &Call<'_>,
    function: &Function<'_>,
    args: &[Arg<'_, R>],
) -> Result<Vec<Temporary<R>>> {
    let shape = broadcast(call.kernel(), args.iter().map(Arg::batch_shape))?;
    let planes = (0..function.outputs()).map(|_| Temporary::new(call, &shape));
    let mut planes = planes.collect::<Result<Vec<_>>>()?;
    let outputs = planes.iter_mut().map(|plane| Output::from(plane.view_mut()));
    apply_into(&call.within(), function, args, outputs, &Default::default()).map(|()| planes)
}

/// Reduces the middle axis of a contiguous `(outer, len, inner)`, and waits for the result.
pub fn reduced<R: Real>(
    call: &Call<'_>,
    reduction: Reduction,
    source: View<'_, R>,
    [outer, len, inner]: [usize; 3],
) -> Result<Vec<f64>> {
    let mut target = Temporary::new(call, &[outer, 1, inner])?;
    reduce_within(
        &call.quiet(),
        reduction,
        source.reshape([outer, len, inner])?,
        target.view_mut(),
    )?;
    Ok(fetch::<R>(call, target.view())?.into_iter().map(R::widen).collect())
}

/// The running sums along the last axis of a contiguous array that is not empty.
pub fn running_sums<R: Real>(call: &Call<'_>, source: View<'_, R>) -> Result<Temporary<R>> {
    let (len, mut sums) =
        (source.shape()[source.shape().len() - 1], Temporary::new(call, source.shape())?);
    let shape = [source.layout().len() / len, len, 1];
    scan_within(&call.quiet(), source.reshape(shape)?, sums.view_mut().reshape(shape)?)?;
    Ok(sums)
}

/// Copies some members of one contiguous stack into another.
pub fn pick_into<T: Scalar>(
    call: &Call<'_>,
    source: View<'_, T>,
    members: &[usize],
    target: ViewMut<'_, T>,
) -> Result<()> {
    let sizes = [1, source.shape()[0], source.shape()[1..].iter().product()];
    Picks::new(members.iter().copied()).apply(&call.quiet(), sizes, source, target)
}

/// Some members of a contiguous stack, and at least one.
pub fn pick<T: Scalar>(
    call: &Call<'_>,
    source: View<'_, T>,
    members: &[usize],
) -> Result<Temporary<T>> {
    let mut picked = Temporary::new(call, &[&[members.len()], &source.shape()[1..]].concat())?;
    pick_into(call, source, members, picked.view_mut()).map(|()| picked)
}

/// The Frobenius norm of each member of a contiguous stack, for which it waits.
pub fn sizes<T: Scalar>(call: &Call<'_>, source: View<'_, T>) -> Result<Vec<f64>> {
    let shape = [source.shape()[0], source.shape()[1..].iter().product(), T::DTYPE.parts()];
    Ok(crate::fused::lengths(&call.quiet(), source.into_parts().reshape(shape)?)?.into_vec())
}

/// The same for two stacks of one shape, in one wait.
pub fn both_sizes<T: Scalar>(call: &Call<'_>, both: [View<'_, T>; 2]) -> Result<[Vec<f64>; 2]> {
    let shape = [both[0].shape()[0], both[0].shape()[1..].iter().product(), T::DTYPE.parts()];
    let [x, y] = both.map(|own| own.into_parts().reshape(shape));
    Ok(crate::fused::both_lengths(&call.quiet(), [x?, y?])?.map(|own| own.into_vec()))
}

/// Sets `y` to `x` with each row times the weights, or adds a multiple of that to it. All are contiguous and not empty.
pub fn weighed<T: Scalar, W: Scalar<Real = T::Real>>(
    call: &Call<'_>,
    weights: View<'_, W>,
    x: View<'_, T>,
    y: ViewMut<'_, T>,
    added: Option<f64>,
) -> Result<()> {
    weighed_by(call, (added.unwrap_or(1.0), weights), x, y, added.is_some())
}

/// The same with a factor on the weights in either case.
pub fn weighed_by<T: Scalar, W: Scalar<Real = T::Real>>(
    call: &Call<'_>,
    (factor, weights): (f64, View<'_, W>),
    x: View<'_, T>,
    y: ViewMut<'_, T>,
    add: bool,
) -> Result<()> {
    let len = weights.layout().len();
    let (weights, shape) = (
        weights.into_parts().reshape([len, W::DTYPE.parts()])?,
        [x.layout().len() / len, len, 1, T::DTYPE.parts()],
    );
    let weighing = Weighing { weights, conjugate: false, factor: factor.into(), add };
    crate::fused::weigh(
        call,
        weighing,
        x.into_parts().reshape(shape)?,
        y.into_parts().reshape(shape)?,
    )
}

/// Real combinations of some contiguous arrays of one shape, in one pass. Each has a factor for the first few arrays.
pub fn combinations<T: Scalar>(
    call: &Call<'_>,
    arrays: &[Temporary<T>],
    factors: &[Vec<f64>],
) -> Result<Vec<Temporary<T>>> {
    let shape = [1, arrays[0].view().layout().len() * T::DTYPE.parts(), 1];
    let sums = factors.iter().map(|_| Temporary::new(call, arrays[0].view().shape()));
    let mut sums = sums.collect::<Result<Vec<Temporary<T>>>>()?;
    let factors: Vec<Vec<_>> =
        factors.iter().map(|own| own.iter().map(|&c| [Complex64::from(c)]).collect()).collect();
    let terms: Vec<Vec<_>> = factors
        .iter()
        .map(|own| own.iter().zip(sums.len()..).map(|(factor, at)| Term(at, factor)).collect())
        .collect();
    let steps: Vec<_> = terms.iter().enumerate().map(|(at, terms)| Step(at, terms)).collect();
    let read = arrays
        .iter()
        .map(|array| array.view().into_parts().reshape(shape))
        .collect::<Result<Vec<_>>>()?;
    let written = sums.iter_mut().map(|sum| sum.view_mut().into_parts().reshape(shape));
    crate::fused::pass(call, &mut written.collect::<Result<Vec<_>>>()?, &read, &steps, &[])?;
    Ok(sums)
}

/// Sets `sum` to a real combination of up to eleven contiguous arrays of its size.
pub fn combine_views<'a, T: Scalar>(
    call: &Call<'_>,
    terms: impl Iterator<Item = (f64, View<'a, T>)>,
    sum: ViewMut<'_, T>,
) -> Result<()> {
    let shape = [1, sum.layout().len() * T::DTYPE.parts(), 1];
    let (factors, arrays): (Vec<_>, Vec<_>) =
        terms.map(|(factor, array)| ([Complex64::from(factor)], array)).unzip();
    let read = arrays.into_iter().map(|array| array.into_parts().reshape(shape));
    let terms: Vec<_> = factors.iter().zip(1..).map(|(factor, at)| Term(at, factor)).collect();
    let mut written = [sum.into_parts().reshape(shape)?];
    crate::fused::pass(
        call,
        &mut written,
        &read.collect::<Result<Vec<_>>>()?,
        &[Step(0, &terms)],
        &[],
    )
    .map(drop)
}

/// One number for each member, as `(members, 1, 1)`.
pub fn numbers<T: Scalar>(call: &Call<'_>, values: &[impl Scalar]) -> Result<Temporary<T>> {
    Temporary::copy_of(call, View::from_slice(values, [values.len(), 1, 1])?)
}

/// The identity matrix.
pub fn identity<T: Scalar>(call: &Call<'_>, order: usize) -> Result<Temporary<T>> {
    let mut matrix = Temporary::new(call, &[order, order])?;
    crate::factorise::identities(call, matrix.view_mut()).map(|()| matrix)
}
