//! The matrix exponential, by the method of [`tercet_core::contracts::exponential`].

use tercet_arrays::batch::{Arg, Output};
use tercet_arrays::elementwise::{apply_into, apply_within};
use tercet_arrays::temporary::Temporary;
use tercet_core::contracts::Quantity;
use tercet_core::contracts::exponential::{
    FAR_FROM_ONE, MOST_UNCHECKED, OFFSET, TERMS, halvings, spared,
};
use tercet_core::{
    Call, Complex64, Context, Real, Result, Scalar, Status, Statuses, View, ViewMut,
};
use tercet_program::{Expr, Function};

use super::batch::{Batch, BatchOptions, decompose, matrices};
use super::screen::{not_finite, withhold};
use super::similarity::Similarity;
use crate::factorise::Matrices;
use crate::stack::{
    add_product, both_sizes, epsilon, fetch, identity, in_pieces, mapped, numbers, product, sizes,
};

/// The exponential of each matrix in `(…, n, n)`. One that is too large for the type fails.
pub fn expm<T: Scalar>(
    device: &Context,
    a: View<'_, T>,
    options: &BatchOptions,
) -> Result<Matrices<T>> {
    let batch = Batch::square(device, "expm", a, Quantity::Exponential, options)?;
    let mut values = batch.allocate(&[batch.rows; 2])?;
    run(&batch, values.view_mut()).map(|statuses| Matrices { values, statuses })
}

/// [`expm`], into the caller's output.
pub fn expm_into<T: Scalar>(
    device: &Context,
    a: View<'_, T>,
    values: ViewMut<'_, T>,
    options: &BatchOptions,
) -> Result<Statuses> {
    run(&Batch::square(device, "expm", a, Quantity::Exponential, options)?, values)
}

fn run<T: Scalar>(batch: &Batch<'_, T>, values: ViewMut<'_, T>) -> Result<Statuses> {
    let (call, n) = (&batch.call, batch.rows);
    let targets = [batch.target("result", values, &[n, n])?, None, None];
    let is_fused = call.kernels::<T>().has_exponential(n);
    batch.in_chunks(targets, usize::from(!is_fused), &|a, [mut values, second, third]| {
        let found = if is_fused {
            decompose(call, Quantity::Exponential, a.clone(), [values.view_mut(), second, third])?
        } else {
            compose_pieces(call, a.clone(), values.view_mut())?
        };
        let mut values = matrices::<T>(values, [a.shape()[0], n, n])?;
        let mut statuses = Statuses::default();
        for &(member, mut status) in found.failures() {
            if status == Status::Unresolved {
                let target = values.view_mut().slice(0, member..member + 1, 1)?;
                status = balanced(call, a.clone().slice(0, member..member + 1, 1)?, target)?;
            }
            statuses.push(member, status);
        }
        Ok(statuses)
    })
}

fn compose_pieces<T: Scalar>(
    call: &Call<'_>,
    a: View<'_, T>,
    values: ViewMut<'_, T::Real>,
) -> Result<Statuses> {
    let (count, n) = (a.shape()[0], a.shape()[1]);
    let sizes = (count, n * n * size_of::<T>());
    let failures = in_pieces(call, sizes, vec![values], |part, members, mut outputs| {
        let values = matrices(outputs.swap_remove(0), [members.len(), n, n])?;
        let outcomes = compose(part, a.clone().slice(0, members.clone(), 1)?, values, true)?;
        call.advance(members.len());
        Ok(members.zip(outcomes).filter(|own| own.1 != Status::Ok).collect::<Vec<_>>())
    })?;
    Ok(Statuses::from_failures(failures.concat()))
}

/// For a finite `(1, n, n)` whose small entries the halvings would lose. It is balanced on the host.
fn balanced<T: Scalar>(
    call: &Call<'_>,
    a: View<'_, T>,
    mut values: ViewMut<'_, T>,
) -> Result<Status> {
    let mut entries = fetch::<Complex64>(call, a.clone())?;
    let similarity = Similarity::of(call, &entries, a.shape()[1])?;
    let narrowed = |entries: &[Complex64]| entries.iter().map(|z| z.convert()).collect::<Vec<T>>();
    similarity.apply(&mut entries, 1);
    let even = Temporary::<T>::copy_of(call, View::from_slice(&narrowed(&entries), a.shape())?)?;
    compose(&call.quiet(), even.view(), values.view_mut(), false)?;

    entries = fetch(call, values.view())?;
    similarity.apply(&mut entries, -1);
    let mut found = narrowed(&entries);
    let is_finite = found.iter().all(|entry| entry.is_finite_number());
    if !is_finite {
        found.fill(T::not_a_number());
    }
    call.transfer(View::from_slice(&found, a.shape())?, values)?;
    Ok(if is_finite { Status::Ok } else { Status::Overflow })
}

/// Which members must be balanced, since their halvings would take an entry below the normal numbers.
fn lose_entries<T: Scalar>(call: &Call<'_>, a: View<'_, T>, needed: &[u32]) -> Result<Vec<bool>> {
    if needed.iter().all(|&own| own <= MOST_UNCHECKED) {
        return Ok(vec![false; needed.len()]);
    }
    let least = if epsilon::<T::Real>(call)? == f64::EPSILON { f64::MIN_EXP } else { f32::MIN_EXP };
    let limits = powers::<T::Real>(call, needed.iter().map(|&own| least - 1 + own as i32))?;
    let is_lost = Function::with_inputs(1 + T::DTYPE.parts(), |given: &[Expr]| {
        let size: Expr = given[1..].iter().map(|part| part.abs()).sum();
        (size.gt(0.0) & size.lt(given[0])).select(1.0, 0.0)
    })?;
    let counts =
        sizes(call, mapped::<T::Real>(call, &is_lost, &[limits.view().into(), a.into()])?.view())?;
    Ok(counts
        .iter()
        .zip(needed)
        .map(|(&count, &own)| count > 0.0 && own > MOST_UNCHECKED)
        .collect())
}

/// Matrices as rows of real numbers.
fn parts<T: Scalar>(matrices: View<'_, T>) -> Result<View<'_, T::Real>> {
    let (mut shape, last) = (matrices.shape().to_vec(), matrices.shape().len() - 1);
    shape[last] *= T::DTYPE.parts();
    matrices.into_parts().reshape(shape)
}

/// `N` stacks of matrices, from a function of their real numbers.
fn stacks<T: Scalar, const N: usize>(
    call: &Call<'_>,
    shape: &[usize],
    function: &Function<'_>,
    args: &[Arg<'_, T::Real>],
) -> Result<[Temporary<T>; N]> {
    let mut stacks =
        (0..N).map(|_| Temporary::<T>::new(call, shape)).collect::<Result<Vec<_>>>()?;
    let reals = [shape[0], shape[1], shape[2] * T::DTYPE.parts()];
    let outputs =
        stacks.iter_mut().map(|own| own.view_mut().into_parts().reshape(reals).map(Output::from));
    apply_into(
        &call.within(),
        function,
        args,
        outputs.collect::<Result<Vec<_>>>()?,
        &Default::default(),
    )?;
    Ok(std::array::from_fn(|_| stacks.remove(0)))
}

/// `2ᵖ` for each member.
fn powers<R: Real>(call: &Call<'_>, exponents: impl Iterator<Item = i32>) -> Result<Temporary<R>> {
    numbers(call, &exponents.map(|exponent| 2_f64.powi(exponent)).collect::<Vec<_>>())
}

/// `exp X − I` of each scaled matrix, and the squarings that it needs.
fn expand<T: Scalar>(
    call: &Call<'_>,
    a: View<'_, T>,
    one: View<'_, T>,
    norms: &[f64],
    needed: &[u32],
) -> Result<(Temporary<T>, Vec<u32>)> {
    let shape = a.shape();
    let down = powers::<T::Real>(call, needed.iter().map(|&own| -(own as i32)))?;
    let [x] = stacks::<T, 1>(
        call,
        shape,
        &Function::new(|[a, factor]| a * factor)?,
        &[parts(a.clone())?.into(), down.view().into()],
    )?;
    let second = product(call, &x, &x)?;
    let third = product(call, &second, &x)?;
    let sixth = product(call, &third, &third)?;
    let ([seconds, thirds], sixths) =
        (both_sizes(call, [second.view(), third.view()])?, sizes(call, sixth.view())?);
    let spare = |(at, &own): (usize, &u32)| {
        spared(own, [norms[at] * 0.5_f64.powi(own as i32), seconds[at], thirds[at], sixths[at]])
    };
    let spared: Vec<_> = needed.iter().enumerate().map(spare).collect();

    let sums = Function::new(|[x, second, third, sixth, up]| {
        let cube = up * up * up;
        let powers = [x * up, second * (up * up), third * cube, sixth * (cube * cube)];
        TERMS.map(|terms| (0..4).rev().map(|k| powers[k] * terms[k]).sum::<Expr>())
    })?;
    let up = powers::<T::Real>(call, spared.iter().map(|&own| own as i32))?;
    let mut args = [&x, &second, &third, &sixth]
        .map(|own| parts(own.view()).map(Arg::from))
        .into_iter()
        .collect::<Result<Vec<_>>>()?;
    args.push(up.view().into());
    let [b1, b2, mut c, b4, mut f] = stacks::<T, 5>(call, shape, &sums, &args)?;
    add_product(call, c.view_mut(), 1.0, &b1, &b2)?;
    let args = [parts(b4.view())?.into(), parts(c.view())?.into(), parts(one)?.into()];
    let [left] =
        stacks::<T, 1>(call, shape, &Function::new(|[b, c, one]| b + c + one * OFFSET)?, &args)?;
    add_product(call, f.view_mut(), 1.0, &left, &c)?;
    Ok((f, needed.iter().zip(spared).map(|(needed, spared)| needed - spared).collect()))
}

/// Squares `D + F` for the members that are `active`. `d` is `(count, n, 1)`.
fn square<T: Scalar>(
    call: &Call<'_>,
    f: &mut Temporary<T>,
    d: &mut Temporary<T::Real>,
    one: View<'_, T>,
    active: &[f64],
) -> Result<()> {
    let (shape, active) = (f.view().shape().to_vec(), numbers::<T::Real>(call, active)?);
    let (count, n, width) = (shape[0], shape[1], T::DTYPE.parts());
    let diagonal =
        f.view().rearranged(&[count, n, 1], &[n * n, n + 1, 0].map(|stride| stride as isize))?;
    let keep = Function::with_inputs(2 + width, |given: &[Expr]| {
        let size: Expr = given[2..].iter().map(|part| part.abs()).sum();
        (given[1].gt(0.0) & size.gt(FAR_FROM_ONE)).select(0.0, given[0])
    })?;
    let kept =
        mapped::<T::Real>(call, &keep, &[d.view().into(), active.view().into(), diagonal.into()])?;
    let across = Temporary::<T::Real>::copy_of(call, kept.view().broadcast([count, n, width])?)?;
    let step = Function::new(|[f, one, before, row, column, active]| {
        let f = f + one * (before - row);
        [active.gt(0.0).select(f, 0.0), active.gt(0.0).select(f * (row + column), f)]
    })?;
    let args = [
        parts(f.view())?,
        parts(one)?,
        d.view(),
        kept.view(),
        across.view().reshape([count, 1, n * width])?,
        active.view(),
    ];
    let [factor, mut next] = stacks::<T, 2>(call, &shape, &step, &args.map(Arg::from))?;
    add_product(call, next.view_mut(), 1.0, &factor, &factor)?;
    (*f, *d) = (next, kept);
    Ok(())
}

/// For a contiguous `(count, n, n)`. Returns each member's outcome. If it `may_defer`, that is `Unresolved` for one that
/// must be balanced.
fn compose<T: Scalar>(
    call: &Call<'_>,
    a: View<'_, T>,
    mut values: ViewMut<'_, T>,
    may_defer: bool,
) -> Result<Vec<Status>> {
    let (count, n, norms) = (a.shape()[0], a.shape()[1], sizes(call, a.clone())?);
    let halve =
        if epsilon::<T::Real>(call)? == f64::EPSILON { halvings::<f64> } else { halvings::<f32> };
    let needed: Vec<_> = norms.iter().map(|&norm| halve(norm).unwrap_or(0)).collect();
    let deferred =
        if may_defer { lose_entries(call, a.clone(), &needed)? } else { vec![false; count] };
    let one = identity::<T>(call, n)?;
    let (mut f, squarings) = expand(call, a.clone(), one.view(), &norms, &needed)?;
    let mut d = Temporary::copy_of(call, View::from_slice(&[1.0], [])?.broadcast([count, n, 1])?)?;
    for done in 0..squarings.iter().copied().max().unwrap_or(0) {
        let active: Vec<f64> = squarings.iter().map(|&own| (own > done).into()).collect();
        square(call, &mut f, &mut d, one.view(), &active)?;
    }
    let args = [parts(f.view())?, parts(one.view())?, d.view()].map(Arg::from);
    let target = values.view_mut().into_parts().reshape([count, n, n * T::DTYPE.parts()])?;
    apply_within(call, &Function::new(|[f, one, d]| f + one * d)?, &args, target)?;

    let mut failed = not_finite(call, values.view())?;
    failed.iter_mut().zip(norms).for_each(|(failed, norm)| *failed |= halve(norm).is_none());
    withhold(call, values, &failed)?;
    let to_blame = if failed.contains(&true) { not_finite(call, a)? } else { failed.clone() };
    let outcome = |own| match own {
        ((_, true), _) => Status::NotFinite,
        (_, true) => Status::Unresolved,
        ((true, _), _) => Status::Overflow,
        _ => Status::Ok,
    };
    Ok(failed.into_iter().zip(to_blame).zip(deferred).map(outcome).collect())
}
