//! Sparse matrices on the host, for work that makes new patterns. Threads share the rows of the result.

use std::marker::PhantomData;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};

use tercet_core::contracts::Pattern;
use tercet_core::{Array, Call, Result, Scalar, host_zeros};

use super::{MAX_EXTENT, Stored};

/// A piece has this share of the rows, within these limits.
const PIECES: usize = 32;
const ROWS_IN_A_PIECE: [usize; 2] = [64, 8192];

const ROWS_BETWEEN_POLLS: usize = 256;

/// Each piece of a transposition looks at every block of rows that reaches its columns, so they are few.
const TRANSPOSED_PIECES: usize = 8;
const ROWS_IN_A_BLOCK: usize = 1024;

/// A matrix whose values are on the host.
pub struct Host<T: Scalar> {
    pub stored: Stored<T::Real>,
    values: Arc<Array<T::Real>>,
    scalar: PhantomData<T>,
}

/// A borrowed [`Host`].
#[derive(Clone, Copy)]
pub struct Rows<'a, T> {
    pub pattern: &'a Pattern,
    pub values: &'a [T],
}

impl<T: Scalar> Host<T> {
    /// A matrix of any precision, which is real or has the parts of `T`.
    pub fn of(call: &Call<'_>, matrix: &Stored<impl tercet_core::Real>) -> Result<Self> {
        let stored = matrix.converted(call, T::DTYPE.parts())?;
        Ok(Self { values: stored.host_values(call)?, stored, scalar: PhantomData })
    }

    pub fn rows(&self) -> Rows<'_, T> {
        let values = self.values.as_slice().expect("they are on the host");
        Rows { pattern: &self.stored.pattern, values: bytemuck::cast_slice(values) }
    }

    /// Puts consecutive pieces together.
    fn joined(call: &Call<'_>, columns: usize, pieces: Vec<Entries<T>>) -> Result<Self> {
        let rows = pieces.iter().map(|piece| piece.ends.len()).sum::<usize>();
        let count = pieces.iter().map(|piece| piece.columns.len()).sum();
        let (mut offsets, mut indices) = (host_zeros::<u32>(rows + 1)?, host_zeros::<u32>(count)?);
        let mut values = Array::<T::Real>::host_zeros(&[count, T::DTYPE.parts()])?;
        let numbers: &mut [T] = bytemuck::cast_slice_mut(values.view_mut().into_slice()?);
        let (mut rest, mut first) = ((&mut offsets[1..], &mut indices[..], numbers), 0);
        let places = pieces.into_iter().map(|piece| {
            let (len, before) = (piece.columns.len(), first);
            first += len as u32;
            let ends = rest.0.split_off_mut(..piece.ends.len()).unwrap_or_default();
            let columns = rest.1.split_off_mut(..len).unwrap_or_default();
            (piece, before, ends, columns, rest.2.split_off_mut(..len).unwrap_or_default())
        });
        call.for_each(places, |_, (piece, before, ends, columns, values)| {
            ends.iter_mut().zip(piece.ends).for_each(|(slot, end)| *slot = before + end);
            columns.copy_from_slice(&piece.columns);
            values.copy_from_slice(&piece.values);
            Ok(())
        })?;
        let pattern = Arc::new(Pattern::new(columns, offsets, indices)?);
        Self::of(call, &Stored::new(pattern, values, None))
    }
}

impl<'a, T: Scalar> Rows<'a, T> {
    pub fn len(self) -> usize {
        self.pattern.rows()
    }

    /// The columns and values of a row.
    #[inline(always)]
    pub fn row(self, row: usize) -> impl Iterator<Item = (usize, T)> + Clone + 'a {
        let entries = self.pattern.row(row);
        let columns = self.pattern.indices()[entries.clone()].iter();
        columns.zip(&self.values[entries]).map(|(&column, &value)| (column as usize, value))
    }

    /// The conjugate transpose, with ascending columns.
    pub fn adjoint(self, call: &Call<'_>) -> Result<Host<T>> {
        let (pattern, columns) = (self.pattern, self.pattern.columns());
        let block = |first: usize| first..self.len().min(first + ROWS_IN_A_BLOCK);
        let span = |first: usize| {
            let entries = pattern.row(first).start..pattern.row(block(first).end - 1).end;
            let indices = pattern.indices()[entries].iter();
            let (low, high) = indices.fold((u32::MAX, 0), |(a, b), &own| (own.min(a), own.max(b)));
            (first, low as usize, high as usize)
        };
        let spans: Vec<_> = (0..self.len()).step_by(ROWS_IN_A_BLOCK).map(span).collect();
        let step = columns.div_ceil(TRANSPOSED_PIECES).max(ROWS_IN_A_BLOCK);
        let mut pieces = vec![Entries::default(); columns.div_ceil(step)];
        call.for_each(pieces.iter_mut().zip((0..).step_by(step)), |_, (piece, first)| {
            let len = step.min(columns - first);
            let near = spans.iter().filter(|span| span.1 < first + len && span.2 >= first);
            let mut next = vec![0; len + 1];
            for rows in near.clone().map(|span| block(span.0)) {
                for &column in
                    &pattern.indices()[pattern.row(rows.start).start..pattern.row(rows.end - 1).end]
                {
                    next[(column as usize).wrapping_sub(first).min(len)] += 1;
                }
            }
            next.pop();
            let count = next.iter_mut().fold(0, |sum, own| sum + std::mem::replace(own, sum));
            (piece.columns, piece.values) =
                (host_zeros(count as usize)?, host_zeros(count as usize)?);
            for row in near.flat_map(|span| block(span.0)) {
                for (column, value) in self.row(row) {
                    if let Some(at) = next.get_mut(column.wrapping_sub(first)) {
                        (piece.columns[*at as usize], piece.values[*at as usize]) =
                            (row as u32, value.conjugate());
                        *at += 1;
                    }
                }
            }
            piece.ends = next;
            Ok(())
        })?;
        Host::joined(call, self.len(), pieces)
    }
}

/// Consecutive rows of a new matrix.
#[derive(Clone)]
pub struct Entries<T> {
    ends: Vec<u32>,
    columns: Vec<u32>,
    values: Vec<T>,
}

impl<T> Default for Entries<T> {
    fn default() -> Self {
        Self { ends: Vec::new(), columns: Vec::new(), values: Vec::new() }
    }
}

impl<T> Entries<T> {
    /// Adds an entry to the present row.
    #[inline(always)]
    pub fn push(&mut self, column: usize, value: T) {
        self.columns.push(column as u32);
        self.values.push(value);
    }
}

/// A row that is being summed (Gustavson, ACM Trans. Math. Softw. 4, 250).
pub struct Accumulator<T> {
    sums: Vec<T>,
    is_listed: Vec<bool>,
    listed: Vec<u32>,
    len: usize,
}

impl<T: Scalar> Accumulator<T> {
    pub fn new(columns: usize) -> Result<Self> {
        let (sums, is_listed) = (host_zeros(columns)?, host_zeros(columns)?);
        Ok(Self { sums, is_listed, listed: host_zeros(columns + 1)?, len: 0 })
    }

    /// Adds a multiple of some entries. It takes no branch, since whether a column is new cannot be foreseen.
    #[inline(always)]
    pub fn add(&mut self, factor: T, entries: impl IntoIterator<Item = (usize, T)>) {
        let (sums, listed, mut len) = (&mut self.sums[..], &mut self.listed[..], self.len);
        let is_listed = &mut self.is_listed[..sums.len()];
        for (column, value) in entries {
            sums[column] += factor * value;
            listed[len] = column as u32;
            len += usize::from(!std::mem::replace(&mut is_listed[column], true));
        }
        self.len = len;
    }

    /// Has [`drain`](Self::drain) give ascending columns.
    pub fn sort(&mut self) {
        self.listed[..self.len].sort_unstable();
    }

    /// Visits the entries, and leaves it empty.
    #[inline(always)]
    pub fn drain(&mut self, mut visit: impl FnMut(usize, T)) {
        for &column in &self.listed[..std::mem::take(&mut self.len)] {
            let column = column as usize;
            self.is_listed[column] = false;
            visit(column, std::mem::replace(&mut self.sums[column], T::zero()));
        }
    }
}

/// The matrix whose rows `fill` gives, unless it has more than `limit` entries. `start` makes what a thread works with.
pub fn by_rows<T: Scalar, S: Send>(
    call: &Call<'_>,
    [rows, columns]: [usize; 2],
    limit: usize,
    start: impl Fn() -> Result<S> + Sync,
    fill: impl Fn(&mut S, usize, &mut Entries<T>) + Sync,
) -> Result<Option<Host<T>>> {
    let step = (rows / PIECES).clamp(ROWS_IN_A_PIECE[0], ROWS_IN_A_PIECE[1]);
    let (limit, total, idle) = (limit.min(MAX_EXTENT), AtomicUsize::new(0), Mutex::new(Vec::new()));
    let idle = || idle.lock().unwrap_or_else(PoisonError::into_inner);
    let mut pieces = vec![Entries::default(); rows.div_ceil(step)];
    call.for_each(pieces.iter_mut().zip((0..).step_by(step)), |call, (piece, first)| {
        let spare = idle().pop();
        let (mut state, mut own) =
            spare.map_or_else(|| start().map(|state| (state, Entries::default())), Ok)?;
        for row in first..rows.min(first + step) {
            if total.load(Relaxed) + own.columns.len() > limit {
                break;
            } else if row.is_multiple_of(ROWS_BETWEEN_POLLS) {
                call.poll()?;
            }
            fill(&mut state, row, &mut own);
            own.ends.push(own.columns.len() as u32);
        }
        let len = own.columns.len();
        total.fetch_add(len, Relaxed);
        (piece.ends, piece.columns, piece.values) =
            (std::mem::take(&mut own.ends), host_zeros(len)?, host_zeros(len)?);
        piece.columns.copy_from_slice(&own.columns);
        piece.values.copy_from_slice(&own.values);
        own.columns.clear();
        own.values.clear();
        idle().push((state, own));
        Ok(())
    })?;
    idle().clear();
    (total.into_inner() <= limit).then(|| Host::joined(call, columns, pieces)).transpose()
}
