//! A vector that may vary along z, as Chebyshev series on pieces.

use std::ops::Range;
use std::sync::Arc;

use tercet_arrays::batch::too_large;
use tercet_arrays::temporary::{Temporary, is_ready};
use tercet_core::{Array, Cache, Call, Complex64, Context, Real, Result, Scalar, View, ViewMut};
use tercet_linalg::stack::{combine_views, product, weighed};

use super::{KERNEL, invalid};

/// A device sums up to this many rows in one pass, which saves a launch and an upload.
const FEW_ROWS: usize = 4;

/// A complex vector for each z: a diagonal operator, or the factor in front of a source.
///
/// It is cheap to clone, and keeps a copy on each device that has used it.
#[derive(Clone)]
pub struct Profile(Arc<Shared>);

struct Shared {
    pieces: Pieces,
    /// Unless it is empty, the pieces hold only the real factors of these vectors, which are summed.
    basis: Vec<Complex64>,
    copies: Cache,
}

/// What a [`Profile`] holds.
#[derive(Clone, Debug, PartialEq)]
pub struct Pieces {
    /// The ends of the pieces. Those of a constant are infinite.
    pub ends: Vec<f64>,
    /// Where each piece's rows start, and then their number.
    pub starts: Vec<usize>,
    /// Those of the ends at which it is not smooth.
    pub kinks: Vec<f64>,
    /// A row for each Chebyshev polynomial of each piece.
    pub coefficients: Vec<Complex64>,
}

/// A sum of rows: the first, and the weights from there on.
pub(super) struct Weights(pub usize, pub Vec<f64>);

/// `T₀(x)`, `T₁(x)`, …
pub(super) fn chebyshev(x: f64) -> impl Iterator<Item = f64> {
    std::iter::successors(Some((1.0, x)), move |&(a, b)| Some((b, 2.0 * x * b - a))).map(|t| t.0)
}

impl Profile {
    /// The same finite values at every z.
    pub fn constant(values: &[Complex64]) -> Result<Self> {
        let ends = vec![f64::NEG_INFINITY, f64::INFINITY];
        Self::from_pieces(Pieces {
            ends,
            starts: vec![0, 1],
            kinks: vec![],
            coefficients: values.to_vec(),
        })
    }

    #[doc(hidden)]
    pub fn from_pieces(pieces: Pieces) -> Result<Self> {
        let Pieces { ends, starts, kinks, coefficients } = &pieces;
        let rows = starts.last().copied().unwrap_or(0);
        let fits = ends.len() == starts.len()
            && ends.is_sorted_by(|a, b| a < b)
            && (rows == 1 || ends.iter().all(|end| end.is_finite()))
            && starts.first() == Some(&0)
            && starts.is_sorted_by(|a, b| a < b)
            && kinks.iter().all(|kink| kink.is_finite())
            && coefficients.len().is_multiple_of(rows);
        if !fits || coefficients.is_empty() || !coefficients.iter().all(|value| value.is_finite()) {
            return Err(invalid("a profile needs at least one value, and all must be finite"));
        }
        Ok(Self(Arc::new(Shared { pieces, basis: Vec::new(), copies: Cache::default() })))
    }

    /// The sum of some fixed vectors, each times one of its own values, which are real. That takes far less
    /// room than a table of the sum.
    #[doc(hidden)]
    pub fn times_basis(&self, basis: Vec<Complex64>) -> Result<Self> {
        let fits = self.basis().is_empty() && basis.len().is_multiple_of(self.len());
        if !fits || basis.is_empty() || !basis.iter().all(|value| value.is_finite()) {
            return Err(invalid("a profile needs a finite vector for each of its factors"));
        }
        let pieces = self.pieces().clone();
        let sum = Self(Arc::new(Shared { pieces, basis, copies: Cache::default() }));
        if self.is_constant() { Self::constant(&sum.at(0.0)) } else { Ok(sum) }
    }

    #[doc(hidden)]
    pub fn basis(&self) -> &[Complex64] {
        &self.0.basis
    }

    /// Another on the same pieces. `map` takes a row and whether that is a piece's constant term, and is affine.
    #[doc(hidden)]
    pub fn map_rows(&self, map: impl Fn(&[Complex64], bool, &mut Vec<Complex64>)) -> Result<Self> {
        let (Pieces { ends, starts, kinks, coefficients: rows }, mut coefficients) =
            (self.pieces(), Vec::new());
        for (index, row) in rows.chunks(self.width()).enumerate() {
            map(row, starts.binary_search(&index).is_ok(), &mut coefficients);
        }
        let (ends, starts, kinks) = (ends.clone(), starts.clone(), kinks.clone());
        Self::from_pieces(Pieces { ends, starts, kinks, coefficients })
    }

    /// The derivative along z of one that has no basis.
    #[doc(hidden)]
    pub fn derivative(&self) -> Result<Self> {
        let (mut pieces, len) = (self.pieces().clone(), self.len());
        for (rows, ends) in self.pieces().starts.windows(2).zip(self.pieces().ends.windows(2)) {
            for entry in 0..len {
                let mut above = [Complex64::ZERO; 2];
                for row in (rows[0]..rows[1]).rev() {
                    let (own, m) = (&mut pieces.coefficients[row * len + entry], row - rows[0]);
                    let below = above[1] + 4.0 * m as f64 / (ends[1] - ends[0]) * *own;
                    *own = above[0] * if m == 0 { 0.5 } else { 1.0 };
                    above = [below, above[0]];
                }
            }
        }
        Self::from_pieces(pieces)
    }

    #[doc(hidden)]
    pub fn pieces(&self) -> &Pieces {
        &self.0.pieces
    }

    /// The number of values at one z.
    #[expect(clippy::len_without_is_empty, reason = "it is never empty")]
    pub fn len(&self) -> usize {
        if self.basis().is_empty() { self.width() } else { self.basis().len() / self.width() }
    }

    /// The values in a row of the pieces.
    #[doc(hidden)]
    pub fn width(&self) -> usize {
        self.pieces().coefficients.len() / self.rows()
    }

    /// The vectors that are summed.
    pub(super) fn table(&self) -> &[Complex64] {
        if self.basis().is_empty() { &self.pieces().coefficients } else { self.basis() }
    }

    /// The weights of those vectors, from those of the pieces' rows.
    pub(super) fn of_table(&self, weights: &Weights) -> Weights {
        if self.basis().is_empty() {
            return weights.times(1.0);
        }
        let factors = weights.sum(&self.pieces().coefficients, self.width(), 0..self.width());
        Weights(0, factors.iter().map(|factor| factor.re).collect())
    }

    /// The values at `z`, in the backend's memory.
    #[doc(hidden)]
    pub fn on_device<R: Real>(&self, call: &Call<'_>, z: f64) -> Result<Temporary<R::Complex>> {
        self.sum::<R>(call, &self.point(z), 0..self.len())
    }

    /// The values at `z`. At a kink they are those beyond it, and outside its span those at the nearer end.
    pub fn at(&self, z: f64) -> Vec<Complex64> {
        self.sum_on_host(&self.point(z), 0..self.len())
    }

    /// The longest step from `z` that cannot pass over a feature of the table.
    pub fn max_step(&self, z: f64) -> f64 {
        let (Pieces { ends, starts, .. }, mut longest) = (self.pieces(), f64::INFINITY);
        for piece in self.piece_at(z)..ends.len() - 1 {
            let (ahead, degree) =
                ((ends[piece] - z).max(0.0), starts[piece + 1] - starts[piece] - 1);
            if ahead >= longest {
                break;
            }
            longest = longest.min(ahead + (ends[piece + 1] - ends[piece]) / degree as f64);
        }
        longest
    }

    /// Sets each row of `y` to that of `x` times the values at `z`.
    ///
    /// Both are contiguous, in the device's memory, and have whole rows of [`len`](Self::len) elements.
    pub fn multiply<R: Real>(
        &self,
        device: &Context,
        z: f64,
        x: View<'_, R::Complex>,
        y: ViewMut<'_, R::Complex>,
    ) -> Result<()> {
        let call = Call::begin(device, KERNEL, R::Complex::DTYPE, 1)?;
        [x.buffer(), y.buffer()].into_iter().try_for_each(|buffer| call.check_place(buffer))?;
        let are_ready = is_ready(&call, &x) && is_ready(&call, &y.view());
        if !are_ready || x.shape() != y.shape() || !x.layout().len().is_multiple_of(self.len()) {
            return Err(invalid(format!(
                "a profile of {} values multiplies contiguous rows of as many on its device, not {:?} into {:?}",
                self.len(),
                x.shape(),
                y.shape()
            )));
        } else if x.layout().is_empty() {
            return Ok(());
        } else if self.is_constant() {
            return weighed(&call, self.resident::<R>(&call)?.view(), x, y, None);
        }
        weighed(&call, self.on_device::<R>(&call, z)?.view(), x, y, None)
    }

    #[doc(hidden)]
    pub fn is_constant(&self) -> bool {
        self.rows() == 1
    }

    /// Refuses a table that a kernel of the device could not see whole.
    #[doc(hidden)]
    pub fn admit<R: Real>(&self, call: &Call<'_>, name: &str) -> Result<()> {
        let bytes = self.table().len() * size_of::<R::Complex>();
        if bytes <= call.backend().window_bytes() {
            return Ok(());
        }
        Err(too_large(call, &format!("the table of {name} along z"), bytes))
    }

    fn rows(&self) -> usize {
        self.pieces().starts[self.pieces().starts.len() - 1]
    }

    fn piece_at(&self, z: f64) -> usize {
        let ends = &self.pieces().ends;
        ends[1..ends.len() - 1].partition_point(|&end| end <= z)
    }

    /// Where `z` lies in a piece, from −1 to 1.
    fn place(&self, piece: usize, z: f64) -> f64 {
        let ends = &self.pieces().ends[piece..];
        (((z - ends[0]) - (ends[1] - z)) / (ends[1] - ends[0])).clamp(-1.0, 1.0)
    }

    pub(super) fn point(&self, z: f64) -> Weights {
        let (piece, starts) = (self.piece_at(z), &self.pieces().starts);
        let terms = chebyshev(self.place(piece, z)).take(starts[piece + 1] - starts[piece]);
        Weights(starts[piece], terms.collect())
    }

    /// The integral over `[from, from + length]`.
    pub(super) fn integral(&self, from: f64, length: f64) -> Weights {
        if self.is_constant() {
            return Weights(0, vec![length]);
        }
        let (Pieces { ends, starts, .. }, to) = (self.pieces(), from + length);
        let (first, mut weights) = (self.piece_at(from), Vec::new());
        for piece in first..=self.piece_at(to) {
            let (half, count) =
                ((ends[piece + 1] - ends[piece]) / 2.0, starts[piece + 1] - starts[piece]);
            let [low, high] = [from, to].map(|z| chebyshev(self.place(piece, z)));
            let rise: Vec<_> = high.zip(low).map(|(b, a)| half * (b - a)).take(count + 1).collect();
            weights.extend((0..count).map(|m| match m {
                0 => rise[1],
                1 => rise[2] / 4.0,
                _ => rise[m + 1] / (2 * m + 2) as f64 - rise[m - 1] / (2 * m - 2) as f64,
            }));
        }
        Weights(starts[first], weights)
    }

    fn resident<R: Real>(&self, call: &Call<'_>) -> Result<Arc<Array<R::Complex>>> {
        self.0.copies.get(call.place(), || {
            self.admit::<R>(call, "a profile")?;
            let values = self.table().iter().map(|value| value.convert()).collect();
            call.adopt(Array::from_vec(values, [self.table().len() / self.len(), self.len()])?)
        })
    }

    /// Some entries of a sum of rows, in the backend's memory.
    pub(super) fn sum<R: Real>(
        &self,
        call: &Call<'_>,
        weights: &Weights,
        entries: Range<usize>,
    ) -> Result<Temporary<R::Complex>> {
        let Weights(first, weights) = &self.of_table(weights);
        let (table, count) = (self.resident::<R>(call)?, weights.len());
        if call.place().is_some() && count <= FEW_ROWS {
            let row =
                |row: usize| table.view().slice(0, row..row + 1, 1)?.slice(1, entries.clone(), 1);
            let rows = (*first..first + count).map(row).collect::<Result<Vec<_>>>()?;
            let mut sum = Temporary::new(call, &[entries.len()])?;
            return combine_views(call, weights.iter().copied().zip(rows), sum.view_mut())
                .map(|()| sum);
        }
        let rows = table.view().into_parts().reshape([table.shape()[0], 2 * self.len()])?;
        let rows = rows.slice(0, *first..first + count, 1)?;
        let weights = Temporary::<R>::copy_of(call, View::from_slice(weights, [1, count])?)?;
        let sum = product(call, &weights, rows.slice(1, 2 * entries.start..2 * entries.end, 1)?)?;
        Temporary::copy_of(call, sum.view().reshape([entries.len(), 2])?.into_complex()?)
    }

    pub(super) fn sum_on_host(&self, weights: &Weights, entries: Range<usize>) -> Vec<Complex64> {
        self.of_table(weights).sum(self.table(), self.len(), entries)
    }
}

impl std::fmt::Debug for Profile {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let pieces = self.pieces().ends.len() - 1;
        write!(f, "Profile({} values, {pieces} pieces, {} rows)", self.len(), self.rows())
    }
}

impl Weights {
    /// Some entries of the sum, for a table with rows of `len`.
    fn sum(&self, table: &[Complex64], len: usize, entries: Range<usize>) -> Vec<Complex64> {
        let mut sum = vec![Complex64::ZERO; entries.len()];
        for (row, weight) in table.chunks(len).skip(self.0).zip(&self.1) {
            sum.iter_mut()
                .zip(&row[entries.clone()])
                .for_each(|(sum, value)| *sum += weight * value);
        }
        sum
    }

    /// `self + factor·other`
    pub fn plus(&self, factor: f64, other: &Self) -> Self {
        let first = self.0.min(other.0);
        let mut sum = vec![0.0; (self.0 + self.1.len()).max(other.0 + other.1.len()) - first];
        for (terms, factor) in [(self, 1.0), (other, factor)] {
            let places = sum[terms.0 - first..].iter_mut();
            places.zip(&terms.1).for_each(|(sum, weight)| *sum += factor * weight);
        }
        Self(first, sum)
    }

    pub fn times(&self, factor: f64) -> Self {
        Self(self.0, self.1.iter().map(|weight| factor * weight).collect())
    }
}
