//! The QR factorisation of one larger matrix, by blocks `I − VTVᴴ` of Householder reflections.
//!
//! faer's own drops a column that falls below a threshold, which grows with the number of rows.

use faer::linalg::matmul::matmul_with_conj;
use faer::prelude::{Reborrow, ReborrowMut};
use faer::{Accum, Conj, MatMut, MatRef, Par};
use tercet_core::{Complex64, Real, Result, Scalar};

use super::room::{Room, fill};
use crate::pack::{Element, RealOf};
use crate::scratch::Scratch;
use crate::tuning::QR_PANEL;

/// `c = alpha·a·b`, or that added to `c`, with the adjoint of `a` if asked.
fn multiply<T: Element>(
    c: MatMut<'_, T>,
    accum: Accum,
    alpha: T,
    (a, adjoint): (MatRef<'_, T>, bool),
    b: MatRef<'_, T>,
    par: Par,
) {
    let (a, conj) = if adjoint { (a.transpose(), Conj::Yes) } else { (a, Conj::No) };
    matmul_with_conj(c, accum, a, conj, b, Conj::No, alpha, par);
}

/// Multiplies `c` by `I − VTVᴴ`, or by its adjoint.
fn apply<T: Element>(
    v: MatRef<'_, T>,
    t: (MatRef<'_, T>, bool),
    c: MatMut<'_, T>,
    par: Par,
) -> Result<()> {
    let (mut overlaps, mut weights) =
        (Room::new(v.ncols(), c.ncols())?, Room::new(v.ncols(), c.ncols())?);
    multiply(overlaps.matrix(), Accum::Replace, T::one(), (v, true), c.rb(), par);
    multiply(weights.matrix(), Accum::Replace, T::one(), t, overlaps.matrix().rb(), par);
    multiply(c, Accum::Add, -T::one(), (v, false), weights.matrix().rb(), par);
    Ok(())
}

/// Sets the `v` that takes the column `x` to a multiple of `e₁`, and returns `τ`, the multiple's
/// phase and its size.
fn reflection<T: Element>(x: MatRef<'_, T>, mut v: MatMut<'_, T>) -> [T; 3] {
    let rows = 0..x.nrows();
    let largest = rows.clone().map(|i| x[(i, 0)].abs_sum().widen()).fold(0.0, f64::max);
    let least = <RealOf<T> as num_traits::Float>::min_positive_value().widen();
    let scale = (-largest.clamp(least, 1.0 / least).log2().floor()).exp2();
    let mut square = 0.0;
    for i in rows {
        v[(i, 0)] = x[(i, 0)].times(RealOf::<T>::of(scale));
        square += v[(i, 0)].convert::<Complex64>().norm_sqr();
    }
    let (head, length) = (v[(0, 0)].convert::<Complex64>(), square.sqrt());
    let phase = if head.norm() >= f64::MIN_POSITIVE { head / head.norm() } else { Complex64::ONE };
    v[(0, 0)] = (head + phase * length).convert();
    let tau = if square == 0.0 { 0.0 } else { 1.0 / (square + length * head.norm()) };
    [tau.convert(), (-phase).convert(), (length / scale).convert()]
}

/// Factorises a panel by halves. `v` and `t` start as zeros.
fn panel<T: Element>(
    a: MatMut<'_, T>,
    mut v: MatMut<'_, T>,
    mut t: MatMut<'_, T>,
    diagonal: &mut [[T; 2]],
    par: Par,
) -> Result<()> {
    let (rows, half) = (a.nrows(), a.ncols() / 2);
    if half == 0 {
        let [tau, phase, size] = reflection(a.rb(), v);
        (t[(0, 0)], diagonal[0]) = (tau, [phase, size]);
        return Ok(());
    }
    let ((left, mut right), (mut v1, v2)) =
        (a.split_at_col_mut(half), v.rb_mut().split_at_col_mut(half));
    let (mut t1, mut corner, _, mut t2) = t.split_at_mut(half, half);
    let (first, second) = diagonal.split_at_mut(half);
    panel(left, v1.rb_mut(), t1.rb_mut(), first, par)?;
    apply(v1.rb(), (t1.rb(), true), right.rb_mut(), par)?;
    let mut v2 = v2.subrows_mut(half, rows - half);
    panel(right.subrows_mut(half, rows - half), v2.rb_mut(), t2.rb_mut(), second, par)?;
    // T₁₂ = −T₁·V₁ᴴV₂·T₂
    let mut between = Room::new(half, second.len())?;
    multiply(
        corner.rb_mut(),
        Accum::Replace,
        T::one(),
        (v1.rb().subrows(half, rows - half), true),
        v2.rb(),
        par,
    );
    multiply(between.matrix(), Accum::Replace, T::one(), (corner.rb(), false), t2.rb(), par);
    multiply(corner, Accum::Replace, -T::one(), (t1.rb(), false), between.matrix().rb(), par);
    Ok(())
}

pub(super) fn qr<T: Element>(
    mut a: MatMut<'_, T>,
    r: MatMut<'_, T>,
    q: Option<MatMut<'_, T>>,
    par: Par,
) -> Result<()> {
    let (m, n) = a.shape();
    let steps = m.min(n);
    let (mut v, mut t) = (Room::new(m, steps)?, Room::new(QR_PANEL, steps)?);
    let (mut v, mut t, mut diagonal) =
        (v.matrix(), t.matrix(), Scratch::new(steps, [T::zero(); 2]));
    v.fill(T::zero());
    t.fill(T::zero());
    let panels = (0..steps).step_by(QR_PANEL).map(|k| (k, QR_PANEL.min(steps - k)));
    for (k, width) in panels.clone() {
        let (own, trailing) = a.rb_mut().submatrix_mut(k, k, m - k, n - k).split_at_col_mut(width);
        let (mut v, mut t) = (
            v.rb_mut().submatrix_mut(k, k, m - k, width),
            t.rb_mut().submatrix_mut(0, k, width, width),
        );
        panel(own, v.rb_mut(), t.rb_mut(), &mut diagonal[k..k + width], par)?;
        apply(v.rb(), (t.rb(), true), trailing, par)?;
    }
    fill(r, |i, j| match i.cmp(&j) {
        std::cmp::Ordering::Less => a[(i, j)] * diagonal[i][0].conjugate(),
        std::cmp::Ordering::Equal => diagonal[i][1],
        std::cmp::Ordering::Greater => T::zero(),
    });
    if let Some(q) = q {
        let (kept, mut room) = (q.ncols(), Room::new(m, q.ncols())?);
        let mut columns = room.matrix();
        columns.fill(T::zero());
        (0..kept)
            .for_each(|k| columns[(k, k)] = diagonal.get(k).map_or(T::one(), |entry| entry[0]));
        for (k, width) in panels.rev() {
            let (v, t) =
                (v.rb().submatrix(k, k, m - k, width), t.rb().submatrix(0, k, width, width));
            apply(v, (t, false), columns.rb_mut().submatrix_mut(k, k, m - k, kept - k), par)?;
        }
        fill(q, |i, j| columns[(i, j)]);
    }
    Ok(())
}
