//! The check that a matrix is Hermitian, and the exactly Hermitian copy that the rest works from.

use std::sync::Arc;

use tercet_core::contracts::Pattern;
use tercet_core::{Call, Complex64, Real, Result, host_zeros, prefetch};

use super::invalid;
use crate::sparse::{Stored, entry};

/// How far an element may lie from its mirror's conjugate, as a share of the largest hopping: far
/// above rounding, and far below a forgotten term. For single and double precision.
const TOLERANCE: [f64; 2] = [1e-5, 1e-9];

pub(super) const ROWS_BETWEEN_POLLS: usize = 1 << 14;

/// How far ahead each stage of a chain of lookups starts, where sites are numbered at random.
pub(super) const LOOKUPS_AHEAD: usize = 12;

/// Each pair of mirrored elements is averaged, and zeros are gone, so the pattern is symmetric.
pub(super) struct Hermitian<R> {
    /// Off the diagonal.
    pub pattern: Pattern,
    pub values: Vec<R>,
    pub parts: usize,
    pub diagonal: Vec<R>,
}

impl<R: Real> Hermitian<R> {
    pub fn of(call: &Call<'_>, matrix: &Stored<R>) -> Result<Arc<Self>> {
        let (rows, columns) = (matrix.pattern.rows(), matrix.pattern.columns());
        if rows != columns || rows == 0 {
            return Err(invalid(format!(
                "the matrix must be square and not empty, but is {rows} by {columns}"
            )));
        }
        matrix.derived.get((), || {
            let values = matrix.host_values(call)?;
            match matrix.parts() {
                1 => Self::new::<1>(call, &matrix.pattern, values.as_slice()?),
                _ => Self::new::<2>(call, &matrix.pattern, values.as_slice()?),
            }
        })
    }

    fn new<const PARTS: usize>(call: &Call<'_>, given: &Pattern, all: &[R]) -> Result<Self> {
        let (n, columns, tolerance) =
            (given.rows(), given.indices(), tolerance(given, all, PARTS)?);
        let (mut offsets, mut indices) =
            (host_zeros::<u32>(n + 1)?, host_zeros::<u32>(columns.len())?);
        let (mut values, mut diagonal, mut kept) = (host_zeros(all.len())?, host_zeros(n)?, 0);
        // Row j is asked for its columns in ascending order, so a cursor finds each mirror.
        let mut cursors = host_zeros::<[u32; 2]>(n)?;
        cursors
            .iter_mut()
            .zip(given.offsets().windows(2))
            .for_each(|(cursor, ends)| *cursor = [ends[0], ends[1]]);
        for i in 0..n {
            if i.is_multiple_of(ROWS_BETWEEN_POLLS) {
                call.poll()?;
            }
            for at in given.row(i) {
                if let Some(&[next, .., later]) =
                    columns.get(at + LOOKUPS_AHEAD..at + 2 * LOOKUPS_AHEAD)
                {
                    let mirror = cursors[next as usize][0] as usize;
                    prefetch::<true>(&cursors[later as usize], 1);
                    prefetch::<true>(columns.as_ptr().wrapping_add(mirror), 1);
                    prefetch::<true>(all.as_ptr().wrapping_add(PARTS * mirror), 1);
                }
                let (j, value) = (columns[at] as usize, entry(all, PARTS, at));
                let [cursor, end] = &mut cursors[j];
                while *cursor < *end && (columns[*cursor as usize] as usize) < i {
                    *cursor += 1;
                }
                let is_mirrored = *cursor < *end && columns[*cursor as usize] as usize == i;
                let mirror =
                    if is_mirrored { entry(all, PARTS, *cursor as usize) } else { 0.0.into() };
                *cursor += u32::from(is_mirrored);
                let tolerance = tolerance[usize::from(i == j)];
                if size(value - mirror.conj()) > tolerance {
                    return Err(not_hermitian([i, j], [value, mirror], PARTS, tolerance));
                }
                let mean = value * 0.5 + mirror.conj() * 0.5;
                if i == j {
                    diagonal[i] = R::of(value.re);
                } else if is_mirrored && size(mean) > 0.0 {
                    indices[kept] = j as u32;
                    values[PARTS * kept..][..PARTS]
                        .copy_from_slice(&[mean.re, mean.im].map(R::of)[..PARTS]);
                    kept += 1;
                }
            }
            offsets[i + 1] = kept as u32;
        }
        indices.truncate(kept);
        values.truncate(PARTS * kept);
        Ok(Self { pattern: Pattern::new(n, offsets, indices)?, values, parts: PARTS, diagonal })
    }
}

fn size(z: Complex64) -> f64 {
    let (re, im) = (z.re.abs(), z.im.abs());
    if re > im { re } else { im }
}

/// Off the diagonal, and on it. A shift must not hide a fault in the hoppings, so there it adds only
/// the rounding of a double.
fn tolerance<R: Real>(pattern: &Pattern, values: &[R], parts: usize) -> Result<[f64; 2]> {
    let mut largest = [0.0; 2];
    for i in 0..pattern.rows() {
        for at in pattern.row(i) {
            let (j, value) = (pattern.indices()[at] as usize, entry(values, parts, at));
            if !value.is_finite() {
                return Err(invalid(format!("element [{i}, {j}] of the matrix is not finite")));
            }
            if size(value) > largest[usize::from(i == j)] {
                largest[usize::from(i == j)] = size(value);
            }
        }
    }
    let shared = TOLERANCE[usize::from(R::DTYPE.is_double())] * largest[0];
    Ok([f64::EPSILON, R::epsilon().widen()].map(|epsilon| shared + 8.0 * epsilon * largest[1]))
}

fn not_hermitian(
    [i, j]: [usize; 2],
    pair: [Complex64; 2],
    parts: usize,
    tolerance: f64,
) -> tercet_core::Error {
    let [value, mirror] = pair.map(|z| {
        if parts == 1 { format!("{:?}", z.re) } else { format!("{:?}{:+?}i", z.re, z.im) }
    });
    invalid(if i == j {
        format!("the matrix is not Hermitian: element [{i}, {i}] is {value}, which is not real")
    } else {
        format!(
            "the matrix is not Hermitian: element [{i}, {j}] is {value}, but [{j}, {i}] is {mirror}, not its conjugate to within {tolerance:.1e}. Store both triangles"
        )
    })
}
