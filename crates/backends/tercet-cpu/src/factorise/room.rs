//! A matrix by columns, as faer takes it.

use faer::MatMut;
use tercet_core::Result;

use crate::pack::Element;
use crate::scratch::Scratch;

/// A copy that transposes works on squares of this side.
pub(super) const SIDE: usize = 16;

/// Room for a matrix by columns, whose distance is an odd number of cache lines.
pub struct Room<T: 'static>(Scratch<T>, [usize; 3]);

impl<T: Element> Room<T> {
    pub fn new(rows: usize, columns: usize) -> Result<Self> {
        let line = 64 / size_of::<T>();
        let pitch = if rows < 8 * line { rows } else { (rows.div_ceil(line) | 1) * line };
        Ok(Self(Scratch::large(pitch * columns + line, T::zero())?, [rows, columns, pitch]))
    }

    pub fn matrix(&mut self) -> MatMut<'_, T> {
        let ([rows, columns, pitch], skipped) = (self.1, self.0.as_ptr().align_offset(64));
        let aligned = &mut self.0[if skipped < 64 / size_of::<T>() { skipped } else { 0 }..];
        MatMut::from_column_major_slice_with_stride_mut(aligned, rows, columns, pitch)
    }
}

/// Sets each entry, and returns whether all are finite.
#[inline(always)]
pub fn fill<T: Element>(mut matrix: MatMut<'_, T>, entry: impl Fn(usize, usize) -> T) -> bool {
    let ((rows, columns), mut finite) = (matrix.shape(), true);
    for top in (0..rows).step_by(SIDE) {
        for left in (0..columns).step_by(SIDE) {
            for j in left..columns.min(left + SIDE) {
                for i in top..rows.min(top + SIDE) {
                    let value = entry(i, j);
                    finite &= value.is_finite_number();
                    matrix[(i, j)] = value;
                }
            }
        }
    }
    finite
}
