use super::Pattern;
use crate::{Call, Complex64, Error, Real, Result, View, ViewMut};

/// A square pattern whose rows fall into levels, each of which touches only itself and the two
/// beside it. A level can then take its next step as soon as those two have taken this one.
pub struct Levelled {
    pattern: Pattern,
    levels: Vec<usize>,
}

impl Levelled {
    /// Level `l` is the rows `levels[l]..levels[l + 1]`. Unsafe code relies on the check made here.
    pub fn new(pattern: Pattern, levels: Vec<usize>) -> Result<Self> {
        let is_near = |level: usize| {
            let near = levels[level.saturating_sub(1)]..levels[(level + 2).min(levels.len() - 1)];
            let [first, end] = [0, 1].map(|side| pattern.offsets()[levels[level + side]] as usize);
            let span = |(low, high): (u32, u32), &column: &u32| (low.min(column), high.max(column));
            let (low, high) = pattern.indices()[first..end].iter().fold((u32::MAX, 0), span);
            first == end || (near.start <= low as usize && (high as usize) < near.end)
        };
        let is_sound = pattern.rows() == pattern.columns()
            && levels.first() == Some(&0)
            && levels.last() == Some(&pattern.rows())
            && levels.is_sorted_by(|a, b| a < b)
            && (0..levels.len() - 1).all(is_near);
        if !is_sound {
            return Err(Error::invalid("a level of a sparse pattern touches a distant one."));
        }
        Ok(Self { pattern, levels })
    }

    /// Where the entries are.
    pub fn pattern(&self) -> &Pattern {
        &self.pattern
    }

    /// The first row of each level, and then the number of rows.
    pub fn levels(&self) -> &[usize] {
        &self.levels
    }
}

/// Some steps of `v₁ = H v₀`, `vₖ₊₁ = 2 H vₖ − vₖ₋₁`, on a block of vectors. All views are contiguous.
pub struct Recurrence<'a, R> {
    /// The entries of `H` off its diagonal.
    pub matrix: &'a Levelled,
    /// Their values, as in a [`SparseView`](super::SparseView).
    pub values: View<'a, R>,
    /// The diagonal of `H`.
    pub diagonal: View<'a, R>,
    /// `vₖ` is in `vectors[k % 2]`, of shape `(groups, rows, lanes)`. Before step 0 the second is 0.
    /// Against complex values, or in a series, neighbouring lanes are one complex number.
    pub vectors: [ViewMut<'a, R>; 2],
    /// The `k` of the first step, which makes `vₖ₊₁`.
    pub first: usize,
    /// One for each step, and never falling: from this row on, its three vectors are all 0.
    pub reach: &'a [usize],
    /// A coefficient for each step, and a sum shaped as the vectors, which gains `cₖ·vₖ`.
    pub series: Option<(&'a [Complex64], ViewMut<'a, R>)>,
}

/// The Chebyshev recurrence, fused with the inner products from which moments follow.
pub trait Chebyshev<R: Real> {
    /// The `[groups, lanes]` in which it takes vectors that have `width` real numbers on each of
    /// `rows` sites. `lanes` is even. Spare lanes are padded, and the rest waits for another block.
    fn block_shape(&self, call: &Call<'_>, rows: usize, width: usize) -> Result<[usize; 2]>;

    /// Takes the steps, with the spectrum of `H` scaled into [−1, 1].
    ///
    /// `overlaps` is `(steps, groups, 2, lanes)`, and gets `Σ vₖ·vₖ` and `Σ vₖ₊₁·vₖ` over the rows.
    fn advance(
        &self,
        call: &Call<'_>,
        recurrence: Recurrence<'_, R>,
        overlaps: &mut [f64],
    ) -> Result<()>;
}
