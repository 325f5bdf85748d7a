//! The sparse product, in tasks of equally many entries.
//!
//! It waits for memory, which moves an index and a value for each entry. So no product is fused with
//! its sum, and a column gets the same bits in a SIMD lane as alone.

#![expect(unsafe_code, reason = "checks on each entry would cost as much as its arithmetic")]

use tercet_core::contracts::{Pattern, Relaxation, SparseProduct, SparseView, batched};
use tercet_core::{Call, Result, View, ViewMut, prefetch};

use crate::Cpu;
use crate::level::dispatch;
use crate::narrow::{BLOCK, Column, Narrow};
use crate::pack::Lane;
use crate::pool::items_in_a_task;
use crate::tuning::{
    ENTRIES_AHEAD, LONG_ROW, NANOS_A_MOVED_NUMBER, NANOS_AN_ENTRY, SPARSE_TASKS_MERGED,
};

/// Sums that a long row keeps at once, since each addition waits for the one before.
const CHAINS: usize = 4;

/// Rows that pass through all the columns of a wide block while their entries are in cache.
const ROWS_IN_A_STRIP: usize = 64;

#[derive(Clone, Copy)]
struct Product<'a, R, I = u32> {
    pattern: &'a Pattern,
    /// They count rows of `x`.
    indices: &'a [I],
    values: &'a [R],
    conjugate: bool,
    x: &'a [R],
    width: usize,
}

/// A [`Relaxation`] on the host.
struct Correction<'a, R> {
    start: Option<&'a [R]>,
    sides: Option<&'a [R]>,
    weights: Option<&'a [R]>,
    factor: R,
}

impl<R: Lane> Correction<'_, R> {
    /// Turns the products of some rows into the results, while they are in the first cache. The rows start at `first`
    /// of the batch, which is `row` of the matrix.
    #[inline(always)]
    fn apply(&self, [first, row]: [usize; 2], width: usize, y: &mut [R]) {
        let own = first * width..first * width + y.len();
        match self.sides {
            Some(sides) => {
                for (y, &side) in y.iter_mut().zip(&sides[own.clone()]) {
                    *y = (side - *y) * self.factor;
                }
            }
            None => y.iter_mut().for_each(|y| *y *= -self.factor),
        }
        match self.weights {
            Some(weights) if width == 1 => {
                y.iter_mut().zip(&weights[row..]).for_each(|(y, &weight)| *y *= weight);
            }
            Some(weights) => {
                for (y, &weight) in y.chunks_exact_mut(width).zip(&weights[row..]) {
                    y.iter_mut().for_each(|y| *y *= weight);
                }
            }
            None => {}
        }
        if let Some(start) = self.start {
            y.iter_mut().zip(&start[own]).for_each(|(y, &start)| *y += start);
        }
    }

    /// Asks for what those rows will need, which then comes while their products are formed.
    #[inline(always)]
    fn look_ahead(&self, [first, row]: [usize; 2], width: usize, len: usize) {
        for vector in [self.start, self.sides].into_iter().flatten() {
            prefetch::<false>(vector.as_ptr().wrapping_add(first * width), len * width);
        }
        if let Some(weights) = self.weights {
            prefetch::<false>(weights.as_ptr().wrapping_add(row), len);
        }
    }
}

impl<R: Lane> SparseProduct<R> for Cpu {
    fn multiply(
        &self,
        call: &Call<'_>,
        a: SparseView<'_, R>,
        x: View<'_, R>,
        y: ViewMut<'_, R>,
    ) -> Result<()> {
        self.sparse_product(call, a, None, x, y)
    }

    fn relax(
        &self,
        call: &Call<'_>,
        a: SparseView<'_, R>,
        relaxation: &Relaxation<'_, R>,
        x: View<'_, R>,
        y: ViewMut<'_, R>,
    ) -> Result<bool> {
        let [start, sides, weights] = [&relaxation.start, &relaxation.sides, &relaxation.weights]
            .map(|view| view.as_ref().map(View::as_slice).transpose());
        let factor = R::of(relaxation.factor);
        let correction = Correction { start: start?, sides: sides?, weights: weights?, factor };
        self.sparse_product(call, a, Some(&correction), x, y).map(|()| true)
    }
}

impl Cpu {
    fn sparse_product<R: Lane>(
        &self,
        call: &Call<'_>,
        a: SparseView<'_, R>,
        correction: Option<&Correction<'_, R>>,
        x: View<'_, R>,
        y: ViewMut<'_, R>,
    ) -> Result<()> {
        let (pattern, [batch, rows, width], parts) = (a.pattern, batched(y.shape()), a.parts());
        let values = a.values.as_ref().map_or(Ok(&[][..]), View::as_slice)?;
        let (indices, x) = (pattern.indices(), x.as_slice()?);
        assert_eq!(
            [x.len(), values.len()],
            [batch * pattern.columns() * width, indices.len() * parts]
        );
        let product = Product { pattern, indices, values, conjugate: a.conjugate, x, width };
        let narrow =
            if (1..=width).contains(&parts) && width <= 2 { Narrow::of(pattern)? } else { None };
        let aids = (narrow.as_deref(), correction);
        // Rows count on through the batch. One costs about as much as an entry.
        let before =
            |row: usize| row / rows * indices.len() + pattern.offsets()[row % rows] as usize + row;
        let nanos = NANOS_AN_ENTRY + (width - 1) as f64 * NANOS_A_MOVED_NUMBER / 2.0;
        let (total, least) = (before(batch * rows), items_in_a_task(nanos, 1));
        let share = (total / (4 * self.pool.threads())).clamp(least, least * SPARSE_TASKS_MERGED);
        let (mut rest, mut first) = (y.into_slice()?, 0);
        let tasks = (0..total.div_ceil(share)).map(move |task| {
            let (start, mut end) = (first, batch * rows);
            while first < end {
                let middle = first.midpoint(end);
                if before(middle) < (task + 1) * share { first = middle + 1 } else { end = middle }
            }
            (start, rest.split_off_mut(..(first - start) * width).unwrap_or_default())
        });
        self.pool.run(call, total as f64 * nanos, tasks, |(first, y)| {
            match parts {
                0 => dispatch!(self.level.token, _simd => product.members::<0>(aids, first, y)),
                1 => dispatch!(self.level.token, _simd => product.members::<1>(aids, first, y)),
                _ => dispatch!(self.level.token, _simd => product.members::<2>(aids, first, y)),
            }
            Ok(())
        })
    }
}

impl<R: Lane> Product<'_, R> {
    /// Fills `y`, which starts at row `first` of the batch, a block of rows at a time. A value has `PARTS` real numbers.
    #[inline(always)]
    fn members<const PARTS: usize>(
        self,
        (narrow, correction): (Option<&Narrow>, Option<&Correction<'_, R>>),
        first: usize,
        mut y: &mut [R],
    ) {
        let Self { pattern, values, conjugate, width, .. } = self;
        let (rows, step) = (pattern.rows(), pattern.columns() * width);
        let (mut member, mut row) = (first / rows, first % rows);
        while !y.is_empty() {
            let len = (y.len() / width).min(rows - row).min(BLOCK - row % BLOCK);
            let ((own, rest), x) = (y.split_at_mut(len * width), &self.x[member * step..][..step]);
            let place = [member * rows + row, row];
            if let Some(correction) = correction {
                correction.look_ahead(place, width, len);
            }
            match narrow.and_then(|narrow| narrow.around(row)) {
                Some((base, indices)) if PARTS > 0 => {
                    let x = &x[base * width..];
                    let near = Product { pattern, indices, values, conjugate, x, width };
                    if PARTS == 1 && width == 1 {
                        near.single::<PARTS, 1>(row, own);
                    } else {
                        near.single::<PARTS, 2>(row, own);
                    }
                }
                _ => Self { x, ..self }.rows::<PARTS>(row, own),
            }
            if let Some(correction) = correction {
                correction.apply(place, width, own);
            }
            (row, y) = (row + len, rest);
            if row == rows {
                (member, row) = (member + 1, 0);
            }
        }
    }
}

impl<R: Lane, I: Column> Product<'_, R, I> {
    /// The same within one member.
    #[inline(always)]
    fn rows<const PARTS: usize>(self, first: usize, y: &mut [R]) {
        match self.width {
            1 if PARTS < 2 => return self.single::<PARTS, 1>(first, y),
            2 => return self.single::<PARTS, 2>(first, y),
            _ => {}
        }
        for (strip, y) in y.chunks_mut(ROWS_IN_A_STRIP * self.width).enumerate() {
            let (first, mut column) = (first + strip * ROWS_IN_A_STRIP, 0);
            while column < self.width {
                let taken = 1 << (self.width - column).min(16).ilog2();
                match taken {
                    16 => self.tile::<PARTS, 16>(first, column, y),
                    8 => self.tile::<PARTS, 8>(first, column, y),
                    4 => self.tile::<PARTS, 4>(first, column, y),
                    2 => self.tile::<PARTS, 2>(first, column, y),
                    _ => self.tile::<PARTS, 1>(first, column, y),
                }
                column += taken;
            }
        }
    }

    /// The same for a single vector. A loop over a short row would cost more than its arithmetic,
    /// so each length has its own code, which goes on for as long as rows have that length.
    #[inline(always)]
    fn single<const PARTS: usize, const W: usize>(self, mut first: usize, mut y: &mut [R]) {
        let this = Self { width: W, ..self };
        macro_rules! by_length {
            ($($len:literal)*) => {
                match self.pattern.row(first).len() {
                    $($len => this.run::<PARTS, W, $len>(first, y),)*
                    _ => {
                        y[..W].copy_from_slice(&this.row::<PARTS, W>(first, 0));
                        1
                    }
                }
            };
        }
        while !y.is_empty() {
            let done = by_length!(1 2 3 4 5 6 7 8 9 10 11 12 13 14 15);
            (first, y) = (first + done, &mut y[done * W..]);
        }
    }

    /// Fills the leading rows that have `LEN` entries, and counts them.
    #[inline(always)]
    fn run<const PARTS: usize, const W: usize, const LEN: usize>(
        self,
        first: usize,
        y: &mut [R],
    ) -> usize {
        let offsets = &self.pattern.offsets()[first..];
        let (mut start, y) = (offsets[0] as usize, y.as_chunks_mut::<W>().0);
        for (done, (slot, &end)) in y.iter_mut().zip(&offsets[1..]).enumerate() {
            if end as usize != start + LEN {
                return done;
            }
            self.look_ahead::<PARTS>(start, LEN);
            let mut sum = Sum::<R, PARTS, W>::zero();
            for at in 0..LEN {
                // SAFETY: these are the row's entries.
                unsafe { self.add(&mut sum, start + at, 0) };
            }
            (*slot, start) = (sum.finish(self.conjugate), start + LEN);
        }
        y.len()
    }

    /// Fills `W` of its columns.
    #[inline(always)]
    fn tile<const PARTS: usize, const W: usize>(self, first: usize, column: usize, y: &mut [R]) {
        for (row, slots) in (first..).zip(y.chunks_exact_mut(self.width)) {
            slots[column..][..W].copy_from_slice(&self.row::<PARTS, W>(row, column));
        }
    }

    #[inline(always)]
    fn row<const PARTS: usize, const W: usize>(self, row: usize, column: usize) -> [R; W] {
        assert!(column + W <= self.width);
        let (mut entries, mut sum) = (self.pattern.row(row), Sum::<R, PARTS, W>::zero());
        self.look_ahead::<PARTS>(entries.start, 1);
        if entries.len() >= LONG_ROW {
            let mut sums = [sum; CHAINS];
            while entries.start + CHAINS <= entries.end {
                for chain in 0..CHAINS {
                    // SAFETY: this is one of the row's entries, and the columns were checked above.
                    unsafe { self.add(&mut sums[chain], entries.start + chain, column) };
                }
                entries.start += CHAINS;
                self.look_ahead::<PARTS>(entries.start, CHAINS);
            }
            sum = sums[0].plus(sums[1]).plus(sums[2].plus(sums[3]));
        }
        for at in entries {
            // SAFETY: as above.
            unsafe { self.add(&mut sum, at, column) };
        }
        sum.finish(self.conjugate)
    }

    #[inline(always)]
    fn look_ahead<const PARTS: usize>(self, at: usize, len: usize) {
        prefetch::<true>(self.indices.as_ptr().wrapping_add(at + ENTRIES_AHEAD), len);
        prefetch::<true>(
            self.values.as_ptr().wrapping_add(PARTS * (at + ENTRIES_AHEAD)),
            PARTS * len,
        );
    }

    /// # Safety
    ///
    /// `at` must be an entry, and `column + W` within the width.
    #[inline(always)]
    unsafe fn add<const PARTS: usize, const W: usize>(
        self,
        sum: &mut Sum<R, PARTS, W>,
        at: usize,
        column: usize,
    ) {
        // SAFETY: a pattern's indices are below its columns, and `sparse_product` has checked the lengths of `x` and
        // of the values against it. With narrow indices, `x` starts at the base of this entry's block.
        unsafe {
            let index = self.indices.get_unchecked(at).get();
            let x = *self.x.as_ptr().add(index * self.width + column).cast();
            sum.add(self.values.get_unchecked(PARTS * at..PARTS * (at + 1)), x);
        }
    }
}

/// `Σ Re(a)·x` and `Σ Im(a)·x`, which meet only at the end of a row.
#[derive(Clone, Copy)]
struct Sum<R, const PARTS: usize, const W: usize>([R; W], [R; W]);

impl<R: Lane, const PARTS: usize, const W: usize> Sum<R, PARTS, W> {
    #[inline(always)]
    fn zero() -> Self {
        Self([R::of(0.0); W], [R::of(0.0); W])
    }

    #[inline(always)]
    fn add(&mut self, value: &[R], x: [R; W]) {
        for lane in 0..W {
            self.0[lane] += if PARTS == 0 { x[lane] } else { value[0] * x[lane] };
            if PARTS == 2 {
                self.1[lane] += value[1] * x[lane];
            }
        }
    }

    #[inline(always)]
    fn plus(mut self, other: Self) -> Self {
        for lane in 0..W {
            self.0[lane] += other.0[lane];
            self.1[lane] += other.1[lane];
        }
        self
    }

    #[inline(always)]
    fn finish(mut self, conjugate: bool) -> [R; W] {
        if PARTS == 2 && W > 1 {
            for lane in 0..W {
                let sign = R::of(if (lane % 2 == 0) == conjugate { 1.0 } else { -1.0 });
                self.0[lane] += sign * self.1[lane ^ 1];
            }
        }
        self.0
    }
}
