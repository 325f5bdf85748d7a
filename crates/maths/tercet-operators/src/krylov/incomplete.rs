//! Elimination that keeps only the entries of the matrix's own pattern (Meijerink and van der Vorst,
//! Math. Comp. 31, 148). Each row waits for those before it, so it runs on the host, on one thread.

use tercet_core::contracts::Pattern;
use tercet_core::{Call, Real, Result, Scalar};

const ROWS_BETWEEN_POLLS: usize = 1 << 14;

/// Overwrites the entries by `L`, whose diagonal is 1, and `U`, with the reciprocals of its diagonal.
/// `diagonal` has each row's entry on it, which is first multiplied by `1 + shift`.
///
/// It returns the first row whose pivot is 0 or not finite, or, if `is_definite`, has another sign than the first.
pub(super) fn factorise<T: Scalar>(
    call: &Call<'_>,
    (pattern, diagonal): (&Pattern, &[usize]),
    (shift, is_definite): (f64, bool),
    values: &mut [T::Real],
) -> Result<Option<usize>> {
    let (values, columns) = (bytemuck::cast_slice_mut::<_, T>(values), pattern.indices());
    let sign = values
        .get(diagonal.first().copied().unwrap_or(0))
        .map_or(1.0, |first| first.real().widen().signum());
    for i in 0..pattern.rows() {
        if i.is_multiple_of(ROWS_BETWEEN_POLLS) {
            call.poll()?;
        }
        let (row, given) = (pattern.row(i), values[diagonal[i]]);
        values[diagonal[i]] = given.times(T::Real::of(1.0 + shift));
        for at in row.start..diagonal[i] {
            let k = columns[at] as usize;
            let multiple = values[at] * values[diagonal[k]];
            values[at] = multiple;
            // The shorter of the two rows is looked up in the longer.
            let (own, theirs) = (at + 1..row.end, diagonal[k] + 1..pattern.row(k).end);
            let is_own_shorter = own.len() <= theirs.len();
            let (short, long) = if is_own_shorter { (own, theirs) } else { (theirs, own) };
            for one in short {
                if let Ok(place) = columns[long.clone()].binary_search(&columns[one]) {
                    let [own, theirs] = if is_own_shorter {
                        [one, long.start + place]
                    } else {
                        [long.start + place, one]
                    };
                    let lost = multiple * values[theirs];
                    values[own] -= lost;
                }
            }
        }
        let pivot: tercet_core::Complex64 = values[diagonal[i]].convert();
        values[diagonal[i]] = pivot.finv().convert();
        let least =
            8.0 * <T::Real as num_traits::Float>::epsilon().widen() * given.abs_sum().widen();
        let size = if is_definite { sign * pivot.re } else { pivot.l1_norm() };
        if !(size > least && values[row].iter().all(|value| value.is_finite_number())) {
            return Ok(Some(i));
        }
    }
    Ok(None)
}

/// Sets `y = (LU)⁻¹x`, or its adjoint times `x`. The factors are real if the vectors are.
pub(super) fn substitute<T: Scalar, V: Scalar<Real = T::Real>>(
    pattern: &Pattern,
    diagonal: &[usize],
    factors: &[T],
    adjoint: bool,
    x: &[V],
    y: &mut [V],
) {
    let columns = pattern.indices();
    let times = |at: usize, value: V| match T::DTYPE.is_complex() {
        true => value * if adjoint { factors[at].conjugate() } else { factors[at] }.convert(),
        false => value.times(factors[at].real()),
    };
    if adjoint {
        y.copy_from_slice(x);
        let spread = |y: &mut [V], entries: std::ops::Range<usize>, found: V| {
            entries.for_each(|at| y[columns[at] as usize] -= times(at, found))
        };
        for i in 0..y.len() {
            y[i] = times(diagonal[i], y[i]);
            spread(y, diagonal[i] + 1..pattern.row(i).end, y[i]);
        }
        (0..y.len()).rev().for_each(|i| spread(y, pattern.row(i).start..diagonal[i], y[i]));
        return;
    }
    // The nearest neighbour, which has only just been found, is taken last.
    for i in 0..y.len() {
        y[i] = (pattern.row(i).start..diagonal[i])
            .fold(x[i], |sum, at| sum - times(at, y[columns[at] as usize]));
    }
    for i in (0..y.len()).rev() {
        let sum = (diagonal[i] + 1..pattern.row(i).end)
            .rfold(y[i], |sum, at| sum - times(at, y[columns[at] as usize]));
        y[i] = times(diagonal[i], sum);
    }
}
