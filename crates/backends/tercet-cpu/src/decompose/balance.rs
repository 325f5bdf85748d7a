//! What comes before the QR iteration on one matrix, and what undoes it.
//!
//! Rows and columns whose eigenvalue is plain are moved to the ends, and the norms of the others are evened out by
//! powers of two, as Parlett and Reinsch did. The diagonal counts in the norms, so that a nearly triangular matrix is
//! not scaled to the ruin of its eigenvectors.

use std::ops::Range;

use smallvec::{SmallVec, smallvec};
use tercet_core::{Complex64, Real, Scalar, Status};

use super::members::Members;
use super::scaling::{exponent, largest, normalise, power_of_two, widest};
use crate::pack::{Element, RealOf};

/// The exponents that are kept free for the entries of an eigenvector.
const HEADROOM: i32 = 32;

#[derive(Default)]
pub struct Balance {
    /// For each place, the row that stands there and its power of two.
    places: Vec<(usize, i32)>,
    /// The places of the rows whose eigenvalues must be found.
    core: Range<usize>,
    /// The factor on the eigenvalues, unless the matrix has failed.
    scale: Option<f64>,
}

impl Balance {
    /// Sets `a` to the balanced matrix, with entries of up to about 1, or to zeros if that is not finite.
    #[inline(always)]
    pub fn apply<T: Scalar, W: Scalar>(&mut self, given: &[T], n: usize, a: &mut [W]) {
        self.places.clear();
        self.places.extend((0..n).map(|row| (row, 0)));
        self.core = 0..n;
        if given.iter().fold(false, |any, entry| any | entry.is_zero()) {
            self.isolate(given, n);
            for (row, place) in a.chunks_mut(n).zip(&self.places) {
                row.iter_mut()
                    .zip(&self.places)
                    .for_each(|(entry, own)| *entry = given[place.0 * n + own.0].convert());
            }
        } else {
            a.iter_mut().zip(given).for_each(|(entry, own)| *entry = own.convert());
        }
        while self.even_out(a, n) {}
        self.scale = normalise(a).map(Real::widen);
    }

    fn isolate<T: Scalar>(&mut self, a: &[T], n: usize) {
        let links = |i: usize, j: usize| usize::from(i != j && !a[i * n + j].is_zero());
        // The entries of each row and of each column, among those that are left.
        let mut counts: SmallVec<[[usize; 2]; 64]> = smallvec![[0; 2]; n];
        for (i, own) in counts.iter_mut().enumerate() {
            *own =
                (0..n).fold([0; 2], |[row, column], j| [row + links(i, j), column + links(j, i)]);
        }
        loop {
            let is_empty = |place: usize, side: usize| counts[self.places[place].0][side] == 0;
            let row = self.core.clone().rfind(|&place| is_empty(place, 0));
            let Some(from) = row.or_else(|| self.core.clone().find(|&place| is_empty(place, 1)))
            else {
                break;
            };
            let (own, end) = (
                self.places[from].0,
                if row.is_some() { self.core.next_back() } else { self.core.next() },
            );
            self.places.swap(from, end.unwrap_or(from));
            for (other, [row, column]) in counts.iter_mut().enumerate() {
                (*row, *column) = (*row - links(other, own), *column - links(own, other));
            }
        }
    }

    /// One sweep over the core. Returns whether it changed anything.
    #[inline(always)]
    fn even_out<W: Scalar>(&mut self, a: &mut [W], n: usize) -> bool {
        let (most, mut has_changed) = (widest::<W::Real>() - HEADROOM, false);
        for k in self.core.clone() {
            let (mut column, mut row) = (0.0, 0.0);
            for other in self.core.clone() {
                column += a[other * n + k].abs_sum().widen();
                row += a[k * n + other].abs_sum().widen();
            }
            let so_far = self.places[k].1;
            let power = ((exponent(row) - exponent(column)) / 2)
                .clamp(-most - so_far, most - so_far)
                .clamp(-most, most);
            let (up, down) = (power_of_two(power), power_of_two(-power));
            if column * up + row * down < 0.95 * (column + row) && (column + row).is_finite() {
                for other in (0..n).filter(|&other| other != k) {
                    a[other * n + k] = a[other * n + k].times(W::Real::of(up));
                    a[k * n + other] = a[k * n + other].times(W::Real::of(down));
                }
                (self.places[k].1, has_changed) = (so_far + power, true);
            }
        }
        has_changed
    }

    pub fn has_failed(&self) -> bool {
        self.scale.is_none()
    }

    /// Writes a member's results, from those of the balanced matrix. Its vectors lie one after another, and are spoilt.
    #[inline(always)]
    pub fn undo<T: Element, C: Scalar>(
        &self,
        members: &mut Members<'_, T>,
        member: usize,
        values: &[C],
        vectors: &mut [C],
    ) {
        let Some(scale) = self.scale else { return members.fail(member, Status::Overflow) };
        let (n, given) = (values.len(), members.matrices(member, 1));
        let found: &mut [<RealOf<T> as Real>::Complex] =
            bytemuck::cast_slice_mut(members.output(0, member));
        for (k, (found, value)) in found.iter_mut().zip(values).enumerate() {
            *found = match self.core.contains(&k) {
                true => (value.convert::<Complex64>() * scale).convert(),
                false => given[self.places[k].0 * (n + 1)].convert(),
            };
        }
        if !largest(found).is_finite() {
            return members.fail(member, Status::Overflow);
        }
        let found: &mut [<RealOf<T> as Real>::Complex] =
            bytemuck::cast_slice_mut(members.output(1, member));
        for (k, vector) in vectors.chunks_exact_mut(n).enumerate() {
            let imaginary = if T::DTYPE.is_complex() { 1.0 } else { values[k].imag().widen() };
            if imaginary < 0.0 {
                (0..n).for_each(|i| found[i * n + k] = found[i * n + k - 1].conjugate());
                continue;
            }
            self.restore(vector, imaginary == 0.0);
            for (entry, place) in vector.iter().zip(&self.places) {
                found[place.0 * n + k] = entry.convert();
            }
        }
    }

    /// Undoes the scaling of an eigenvector, makes its largest entry real, and gives it the length 1.
    #[inline(always)]
    fn restore<C: Scalar>(&self, vector: &mut [C], is_real: bool) {
        if self.places.iter().any(|place| place.1 != 0) {
            for (entry, place) in vector.iter_mut().zip(&self.places) {
                *entry = entry.times(C::Real::of(power_of_two(place.1)));
            }
            normalise(vector);
        }
        let (mut top, mut peak, mut square) = (0, 0.0, 0.0);
        for (i, entry) in vector.iter().enumerate() {
            let size = entry.abs_squared().widen();
            (top, peak, square) =
                (if size > peak { i } else { top }, size.max(peak), square + size);
        }
        let mut turn = vector[top].conjugate();
        if is_real {
            vector.iter_mut().for_each(|entry| *entry = C::from_real((*entry * turn).real()));
            (turn, peak, square) =
                (C::one(), 1.0, vector.iter().map(|entry| entry.real().widen().powi(2)).sum());
        }
        let turn = turn.times(C::Real::of(1.0 / (peak * square).sqrt()));
        vector.iter_mut().for_each(|entry| *entry *= turn);
        vector[top] = C::from_real(vector[top].real());
    }
}
