//! Arithmetic on whole vectors: in one pass where the backend has that, and else from maps and products.
//!
//! Vectors are `(rows, len, parts)`, and ready for a contract.

use smallvec::{SmallVec, smallvec};
use tercet_arrays::batch::Arg;
use tercet_arrays::elementwise::{apply_within, update_quietly};
use tercet_arrays::temporary::{Temporary, clear};
use tercet_core::contracts::{Pass, Product, Weighing};
use tercet_core::{Array, Call, Complex64, Real, Result, Scalar, View, ViewMut, by_parts};
use tercet_program::{Expr, Function};

use crate::matmul::{multiply, plain};
use crate::norms::{Norm, norms};

pub use tercet_core::contracts::{Step, Term};

/// One value for each row. Up to eight take no allocation.
pub type Each<V> = SmallVec<[V; 8]>;

/// The inner products of a pass, as `(dots, rows)`.
pub type Dots = SmallVec<[Complex64; 24]>;

/// A weight of 1 for every row.
pub const ONE: &[Complex64] = &[Complex64::ONE];

/// Takes the steps, and returns the inner products, for which it waits. The vectors are numbered
/// through `written` and then `read`.
pub fn pass<R: Real>(
    call: &Call<'_>,
    written: &mut [ViewMut<'_, R>],
    read: &[View<'_, R>],
    steps: &[Step<'_>],
    dots: &[[usize; 2]],
) -> Result<Dots> {
    let shape = written.first().map_or_else(|| read[0].shape(), ViewMut::shape);
    let (parts, pass, mut found) =
        (shape[2], Pass { steps, dots }, smallvec![Complex64::ZERO; dots.len() * shape[0]]);
    if !(shape.contains(&0) || call.real_kernels().pass(call, pass, written, read, &mut found)?) {
        by_parts!(parts, R, composed(call, pass, written, read, &mut found))?;
    }
    Ok(found)
}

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

fn composed<T: Scalar>(
    call: &Call<'_>,
    pass: Pass<'_>,
    written: &mut [ViewMut<'_, T::Real>],
    read: &[View<'_, T::Real>],
    found: &mut [Complex64],
) -> Result<()> {
    for &Step(target, terms) in pass.steps {
        let (before, rest) = written.split_at_mut(target);
        let (own, after) = rest.split_at_mut(1);
        let (before, after) = (before.iter().map(ViewMut::view), after.iter().map(ViewMut::view));
        let others: Vec<_> = before.chain(after).chain(read.iter().cloned()).collect();
        let mut terms: Vec<_> =
            terms.iter().filter(|term| term.1.iter().any(|&c| c != Complex64::ZERO)).collect();
        terms.sort_by_key(|term| term.0 != target);
        let sources = terms.iter().filter(|term| term.0 != target);
        let sources = sources.map(|term| others[term.0 - usize::from(term.0 > target)].clone());
        combine::<T>(call, &terms, sources.collect(), own[0].view_mut())?;
    }
    if found.is_empty() {
        return Ok(());
    }
    let all: Vec<_> = written.iter().map(ViewMut::view).chain(read.iter().cloned()).collect();
    let (rows, len, mut sums) =
        (all[0].shape()[0], all[0].shape()[1], Temporary::<T>::new(call, &[found.len()])?);
    for (index, &[a, b]) in pass.dots.iter().enumerate() {
        let (a, b) = (
            all[a].clone().joined()?.reshape([rows, 1, len])?,
            all[b].clone().joined()?.reshape([rows, len, 1])?,
        );
        let target =
            sums.view_mut().flat(index * rows..(index + 1) * rows)?.reshape([rows, 1, 1])?;
        multiply(&call.quiet(), Product { conjugate: [true, false], ..plain(a, b) }, target)?;
    }
    let mut host = Array::<T>::host_zeros(&[found.len()])?;
    call.transfer(sums.view(), host.view_mut())?;
    found.iter_mut().zip(host.as_slice()?).for_each(|(slot, sum)| *slot = sum.convert());
    Ok(())
}

/// If there is one term more than sources, the first is the target itself.
fn combine<T: Scalar>(
    call: &Call<'_>,
    terms: &[&Term<'_>],
    sources: Vec<View<'_, T::Real>>,
    target: ViewMut<'_, T::Real>,
) -> Result<()> {
    if terms.is_empty() {
        return clear(call, target);
    }
    let (parts, count, is_update) = (T::DTYPE.parts(), terms.len(), terms.len() > sources.len());
    let function = Function::with_inputs(2 * count * parts, |inputs| {
        let (vectors, factors) = inputs.split_at(count * parts);
        let products = vectors.chunks(parts).zip(factors.chunks(parts)).map(|(x, factor)| {
            let is_left_out = factor[0].eq(0.0) & factor[parts - 1].eq(0.0);
            times(factor, x).into_iter().map(|part| is_left_out.select(0.0, part)).collect()
        });
        products.fold(Vec::new(), |sum, product: Vec<_>| plus(&sum, &product))
    })?;
    let rows = terms.iter().map(|term| term.1.len()).max().unwrap_or(1);
    let factors: Vec<T> = (0..rows)
        .flat_map(|row| terms.iter().map(move |term| term.of_row(row).convert()))
        .collect();
    let mut args = sources.into_iter().map(Arg::vector).collect::<Result<Vec<_>>>()?;
    if rows == 1 {
        args.extend(factors.iter().map(|&factor| Arg::number(factor)));
    } else {
        args.push(Arg::vector(View::from_slice(&factors, [rows, 1, count])?)?);
    }
    map::<T>(call, &function, &args, is_update, target)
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

/// Multiplies `(outer, len, inner, parts)` by weights along its second axis.
pub fn weigh<R: Real>(
    call: &Call<'_>,
    weighing: Weighing<'_, R>,
    x: View<'_, R>,
    mut y: ViewMut<'_, R>,
) -> Result<()> {
    let [outer, len, inner, parts] = [0, 1, 2, 3].map(|axis| x.shape()[axis]);
    let (rows, kernels) = ([outer, len, parts], call.real_kernels());
    if inner == 1
        && kernels.weigh(call, &weighing, x.clone().reshape(rows)?, y.view_mut().reshape(rows)?)?
    {
        return Ok(());
    }
    let Weighing { weights, conjugate, factor, add } = weighing;
    let (own, factor_parts) = (weights.shape()[1], 1 + usize::from(factor.im != 0.0));
    let function =
        Function::with_inputs(usize::from(add) * parts + parts + own + factor_parts, |inputs| {
            let (old, rest) = inputs.split_at(usize::from(add) * parts);
            let weight = conjugated(&rest[parts..][..own], conjugate);
            plus(old, &times(&rest[parts + own..], &times(&weight, &rest[..parts])))
        })?;
    let mut args = vec![Arg::vector(x)?, Arg::vector(weights.reshape([len, 1, own])?)?];
    args.extend([factor.re, factor.im].into_iter().take(factor_parts).map(Arg::setting));
    by_parts!(parts, R, map(call, &function, &args, add, y))
}
