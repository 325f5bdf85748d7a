//! Arithmetic on whole vectors, in one pass over memory.
//!
//! Vectors are `(rows, len, parts)`, and ready for a contract.

use smallvec::SmallVec;
use tercet_arrays::batch::Arg;
use tercet_arrays::elementwise::{apply_within, update_quietly};
use tercet_arrays::fusion::{Fusion, Key};
use tercet_core::{Call, Complex64, Real, Result, Scalar, View, ViewMut, by_parts};
use tercet_program::{Expr, Function};

pub use crate::combination::{Dots, Step, Term, pass};
use crate::norms::{Norm, norms};

/// One value for each row. Up to eight take no allocation.
pub type Each<V> = SmallVec<[V; 8]>;

/// A weight of 1 for every row.
pub const ONE: &[Complex64] = &[Complex64::ONE];

/// Sets `y = a·x + b·y`. The last axis of both holds the parts.
pub fn axpby<R: Real>(
    call: &Call<'_>,
    a: Complex64,
    x: View<'_, R>,
    b: Complex64,
    y: ViewMut<'_, R>,
) -> Result<()> {
    let (shape, terms) = (as_one_row(y.shape()), [Term(0, &[b]), Term(1, &[a])]);
    pass(call, &mut [y.reshape(shape)?], &[x.reshape(shape)?], &[Step(0, &terms)], &[]).map(drop)
}

/// Sets `y = factor·y`.
pub fn scale<R: Real>(call: &Call<'_>, factor: Complex64, y: ViewMut<'_, R>) -> Result<()> {
    let shape = as_one_row(y.shape());
    pass(call, &mut [y.reshape(shape)?], &[], &[Step(0, &[Term(0, &[factor])])], &[]).map(drop)
}

fn as_one_row(shape: &[usize]) -> [usize; 3] {
    [1, shape[..shape.len() - 1].iter().product(), shape[shape.len() - 1]]
}

/// The length of each row, with no overflow or underflow on the way.
pub fn lengths<R: Real>(call: &Call<'_>, x: View<'_, R>) -> Result<Each<f64>> {
    let squares = pass(call, &mut [], std::slice::from_ref(&x), &[], &[[0, 0]])?;
    roots(call, x, &squares)
}

/// The same for two arrays of one shape, in one wait.
pub fn both_lengths<R: Real>(call: &Call<'_>, both: [View<'_, R>; 2]) -> Result<[Each<f64>; 2]> {
    let squares = pass(call, &mut [], &both, &[], &[[0, 0], [1, 1]])?;
    let ([x, y], (first, second)) = (both, squares.split_at(squares.len() / 2));
    Ok([roots(call, x, first)?, roots(call, y, second)?])
}

/// The lengths from the sums of squares, or with scaling where those may have left the type's range.
fn roots<R: Real>(call: &Call<'_>, x: View<'_, R>, squares: &[Complex64]) -> Result<Each<f64>> {
    let is_double = call.backend().admit(call.kernel(), R::DTYPE)?.is_double();
    let (rows, len) = (x.shape()[0], x.shape()[1] * x.shape()[2]);
    let safe = len as f64 * if is_double { 1e-290 } else { 1e-30 }..f64::INFINITY;
    if squares.iter().all(|square| safe.contains(&square.re)) {
        return Ok(squares.iter().map(|square| square.re.sqrt()).collect());
    }
    let mut found = vec![R::zero(); rows];
    norms(
        &call.quiet(),
        x.reshape([rows, len])?,
        Norm::Two,
        ViewMut::from_slice(&mut found, [rows])?,
    )?;
    // A row's bits must not depend on its neighbours.
    let length = |(square, scaled): (&Complex64, R)| {
        if safe.contains(&square.re) { square.re.sqrt() } else { scaled.widen() }
    };
    Ok(squares.iter().zip(found).map(length).collect())
}

/// The product of two numbers, each of one part or two.
pub fn times(a: &[Expr], b: &[Expr]) -> Vec<Expr> {
    match (a, b) {
        (&[real], other) | (other, &[real]) => other.iter().map(|&part| real * part).collect(),
        _ => vec![a[0] * b[0] - a[1] * b[1], a[0] * b[1] + a[1] * b[0]],
    }
}

/// Their sum.
pub fn plus(a: &[Expr], b: &[Expr]) -> Vec<Expr> {
    let part =
        |part| [a, b].iter().filter_map(|number| number.get(part).copied()).reduce(|a, b| a + b);
    (0..2).filter_map(part).collect()
}

/// The number, or its conjugate.
pub fn conjugated(number: &[Expr], conjugate: bool) -> Vec<Expr> {
    number
        .iter()
        .enumerate()
        .map(|(part, &value)| if conjugate && part == 1 { -value } else { value })
        .collect()
}

/// Fills or updates a target whose last axis holds the parts.
pub fn map<T: Scalar>(
    call: &Call<'_>,
    function: &Function<'_>,
    args: &[Arg<'_, T::Real>],
    is_update: bool,
    target: ViewMut<'_, T::Real>,
) -> Result<()> {
    let target = target.joined::<T>()?;
    if is_update {
        update_quietly(call, function, args, target)
    } else {
        apply_within(call, function, args, target)
    }
}

/// `y = factor·weights·x`, or that added to `y`.
pub struct Weighing<'a, R> {
    /// `(len, parts)`, with no more parts than the vectors have.
    pub weights: View<'a, R>,
    /// Whether their conjugates are meant.
    pub conjugate: bool,
    /// It is real if the vectors are.
    pub factor: Complex64,
    /// Whether `y` is added to.
    pub add: bool,
}

/// Multiplies `(outer, len, inner, parts)` by weights along its second axis.
pub fn weigh<R: Real>(
    call: &Call<'_>,
    weighing: Weighing<'_, R>,
    x: View<'_, R>,
    y: ViewMut<'_, R>,
) -> Result<()> {
    let [outer, len, inner, parts] = [0, 1, 2, 3].map(|axis| x.shape()[axis]);
    let Weighing { weights, conjugate, factor, add } = weighing;
    let factor_parts =
        if factor == Complex64::ONE { 0 } else { parts.min(1 + usize::from(factor.im != 0.0)) };
    let factor = [factor.re, factor.im].into_iter().take(factor_parts);
    // The inputs are any old `y`, `x`, the weight and any factor, with these numbers of parts.
    let sizes = [usize::from(add) * parts, parts, weights.shape()[1], factor_parts];
    let product = |[old, x, weight, factor]: [&[Expr]; 4]| {
        let product = times(&conjugated(weight, conjugate), x);
        plus(old, &if factor.is_empty() { product } else { times(factor, &product) })
    };
    if x.layout().is_empty() {
        return Ok(());
    }
    if inner > 1 {
        let function = Function::with_inputs(sizes.iter().sum(), |mut inputs| {
            product(sizes.map(|size| inputs.split_off(..size).unwrap_or_default()))
        })?;
        let mut args = vec![Arg::vector(x)?, Arg::vector(weights.reshape([len, 1, sizes[2]])?)?];
        args.extend(factor.map(Arg::setting));
        return by_parts!(parts, R, map(call, &function, &args, add, y));
    }
    let mut fusion = Fusion::new(outer, len);
    if add { fusion.update(y) } else { fusion.write(y) }?;
    fusion.read(x)?;
    fusion.read(weights)?;
    factor.for_each(|part| fusion.number(part));
    let key: Key = sizes.into_iter().chain([conjugate.into()]).map(|size| size as u8).collect();
    fusion
        .run(call, "weighing", key, |mut given| product(sizes.map(|size| given.take(size))))
        .map(drop)
}
