//! What the recurrence runs on: a sparse matrix through the fused contract, or any other operator a product at a time.

use std::sync::Arc;

use tercet_core::contracts::SparseView;
use tercet_core::{Call, Complex64, Real, Result, View, ViewMut};
use tercet_linalg::fused::{ONE, Step, Term, pass};

use super::bounds::Bounds;
use super::hermitian::Hermitian;
use super::invalid;
use super::ordering::Ordered;
use crate::lanczos::{check_hermitian, extremes, safe_steps, widened};
use crate::ops::{Kind, Operator};
use crate::workbench::Workbench;

/// A Hermitian operator that is ready for its vectors.
#[derive(Clone)]
pub(super) enum Subject<R: Real> {
    Banded(Arc<Ordered<R>>),
    /// Each group of a block is one vector.
    Free(Operator<R>),
}

/// The parts of the vectors that an operator needs.
pub(super) fn parts_of<R: Real>(h: &Operator<R>) -> usize {
    h.domain().kind().parts(1)
}

fn rows<R: Real>(
    bench: &Workbench<'_, R>,
    h: &Operator<R>,
    x: View<'_, R>,
    y: ViewMut<'_, R>,
) -> Result<()> {
    let shape = [x.shape()[0], x.shape()[1], 1, x.shape()[2]];
    bench.set(h, x.reshape(shape)?, y.reshape(shape)?)
}

/// Refuses an operator that is not Hermitian.
pub(super) fn check<R: Real>(call: &Call<'_>, h: &Operator<R>) -> Result<()> {
    if let Some(matrix) = h.matrix() {
        return Hermitian::of(call, matrix).map(drop);
    }
    let (bench, [m, n]) = (h.bench(call)?, h.shape());
    if m != n || n == 0 || h.domain().kind() != h.codomain().kind() {
        return Err(invalid(format!("the operator must be square and not empty, but {h:?}")));
    }
    h.check_linear_for(call.kernel(), parts_of(h))?;
    check_hermitian(&bench, "the operator", [n, parts_of(h)], &|x, y| rows(&bench, h, x, y))
        .map(drop)
}

/// The `[groups, lanes]` in which it takes `count` vectors of these parts.
pub(super) fn block_shape<R: Real>(
    call: &Call<'_>,
    h: &Operator<R>,
    count: usize,
    parts: usize,
) -> Result<[usize; 2]> {
    if h.matrix().is_some() {
        return call.real_kernels::<R>().block_shape(call, h.shape()[0], count * parts);
    } else if h.domain().kind() == Kind::Real && parts == 2 {
        return Err(invalid(format!("the vectors are complex, but {h:?}")));
    }
    Ok([h.vectors_at_once(call).min(count), parts])
}

/// The rounding in an operator's Lanczos values, in units of `ε`.
const LANCZOS_ROUNDING: f64 = 128.0;

/// The given bounds, or else the operator's own.
pub(super) fn bounds<R: Real>(
    call: &Call<'_>,
    h: &Operator<R>,
    given: Option<(f64, f64)>,
) -> Result<Bounds> {
    if let Some(matrix) = h.matrix() {
        return Bounds::choose(call, matrix, given);
    }
    let (bench, n) = (h.bench(call)?, h.shape()[0]);
    given.map_or_else(
        || {
            Bounds::around(
                widened(extremes(
                    &bench,
                    [n, parts_of(h)],
                    safe_steps(n),
                    &|x, y| rows(&bench, h, x, y),
                    None,
                )?),
                LANCZOS_ROUNDING * R::epsilon().widen(),
            )
        },
        Bounds::new,
    )
}

impl<R: Real> Subject<R> {
    /// On all sites.
    pub fn whole(call: &Call<'_>, h: &Operator<R>, bounds: Bounds) -> Result<Self> {
        h.matrix().map_or(Ok(Self::Free(h.clone())), |matrix| {
            Ordered::whole(call, matrix, bounds).map(Self::Banded)
        })
    }

    pub fn rows(&self) -> usize {
        match self {
            Self::Banded(ordered) => ordered.rows(),
            Self::Free(h) => h.shape()[0],
        }
    }

    /// Brings `(sites, lanes)` into its own order.
    pub fn place(&self, call: &Call<'_>, start: View<'_, R>, target: ViewMut<'_, R>) -> Result<()> {
        match self {
            Self::Banded(ordered) => call.real_kernels().multiply(
                call,
                SparseView::ones(&ordered.placing),
                start,
                target,
            ),
            Self::Free(_) => call.transfer(start, target),
        }
    }
}

/// The steps of the Chebyshev contract from `first` on, for an operator that is not yet scaled. Each vector's
/// overlaps go to its first lane.
pub(super) fn advance<R: Real>(
    call: &Call<'_>,
    (h, bounds): (&Operator<R>, Bounds),
    [even, odd]: [ViewMut<'_, R>; 2],
    first: usize,
    series: Option<(&[Complex64], ViewMut<'_, R>)>,
    overlaps: &mut [f64],
) -> Result<()> {
    let (quiet, shape) = (call.quiet(), [0, 1, 2].map(|axis| even.shape()[axis]));
    let (bench, (coefficients, mut sum), (mut even, mut odd)) =
        (h.bench(&quiet)?, series.unzip(), (even, odd));
    let mut image = bench.lease(&shape)?;
    let mut vectors = vec![even.view_mut(), odd.view_mut(), image.view_mut()];
    vectors.extend(sum.as_mut().map(ViewMut::view_mut));
    for (index, overlaps) in overlaps.chunks_mut(2 * shape[0] * shape[2]).enumerate() {
        call.poll()?;
        let (current, next, scale) = (
            (first + index) % 2,
            (first + index + 1) % 2,
            if first + index == 0 { 1.0 } else { 2.0 } / bounds.radius(),
        );
        let [x, y] = vectors.get_disjoint_mut([current, 2]).expect("they are two");
        rows(&bench, h, x.view(), y.view_mut())?;
        let [forth, centre, back] =
            [scale, -scale * bounds.centre(), -1.0].map(|factor| [Complex64::from(factor)]);
        let (recurrence, term) = (
            [Term(2, &forth), Term(current, &centre), Term(next, &back)],
            coefficients.map_or(ONE, |all| &all[index..=index]),
        );
        let steps = [Step(next, &recurrence), Step(3, &[Term(3, ONE), Term(current, term)])];
        let dots = pass(
            &quiet,
            &mut vectors,
            &[],
            &steps[..1 + usize::from(coefficients.is_some())],
            &[[current, current], [next, current]],
        )?;
        overlaps.fill(0.0);
        for (at, dot) in dots.iter().enumerate() {
            overlaps[(2 * (at % shape[0]) + at / shape[0]) * shape[2]] = dot.re;
        }
    }
    Ok(())
}
