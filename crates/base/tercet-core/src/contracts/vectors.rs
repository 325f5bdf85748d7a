use crate::{Call, Complex64, Real, Result, View, ViewMut};

/// The most vectors in a pass, and terms in a step.
pub const MAX_VECTORS: usize = 12;

/// A vector, and its coefficient: one for each row, or one for all. Against real vectors it is real.
/// Where it is 0 the vector is not read, so a NaN in it does not survive.
#[derive(Clone, Copy)]
pub struct Term<'a>(pub usize, pub &'a [Complex64]);

impl Term<'_> {
    /// The coefficient of one row.
    #[inline]
    pub fn of_row(&self, row: usize) -> Complex64 {
        self.1[row.min(self.1.len() - 1)]
    }
}

/// Sets a vector to a sum of terms, among which it may be itself.
#[derive(Clone, Copy)]
pub struct Step<'a>(pub usize, pub &'a [Term<'a>]);

/// Some steps in order, and then some inner products `Σ conj(a)·b`.
#[derive(Clone, Copy)]
#[expect(missing_docs, reason = "they are what they say")]
pub struct Pass<'a> {
    pub steps: &'a [Step<'a>],
    pub dots: &'a [[usize; 2]],
}

/// `y = factor·weights·x`, or that added to `y`.
pub struct Weighing<'a, R> {
    /// `(len, parts)`, with no more parts than the vectors have.
    pub weights: View<'a, R>,
    /// Whether their conjugates are meant.
    pub conjugate: bool,
    /// It is real if the vectors are.
    pub factor: Complex64,
    /// Whether `y` is added to.
    pub add: bool,
}

/// One link of a nested sum, which turns `sum` into `(sum + factor·array)·turn`.
pub struct Link<'a, C> {
    /// Where it is 0 the array is not read.
    pub factor: f64,
    /// `(rows, len)`
    pub array: View<'a, C>,
    /// One row for all, or one for each.
    pub turn: Option<View<'a, C>>,
}

/// Arithmetic on whole vectors in one pass over memory. A backend without a fused method returns
/// false, and the caller composes one from maps and products.
///
/// All vectors are contiguous, of one shape `(rows, len, parts)`, and not empty.
pub trait Vectors<R: Real> {
    /// The vectors are numbered through `written` and then `read`. `dots` is `(pass.dots, rows)`.
    fn pass(
        &self,
        _call: &Call<'_>,
        _pass: Pass<'_>,
        _written: &mut [ViewMut<'_, R>],
        _read: &[View<'_, R>],
        _dots: &mut [Complex64],
    ) -> Result<bool> {
        Ok(false)
    }

    /// The predictor of a multistep method. A term is a weight `w`, an array `x` and a share `c`, and the two
    /// sums are `Σ w·x` and `Σ c·x`. Here all arrays are complex, and only their lengths agree.
    fn predict(
        &self,
        _call: &Call<'_>,
        _terms: &[([View<'_, R::Complex>; 2], f64)],
        _sums: [ViewMut<'_, R::Complex>; 2],
    ) -> Result<bool> {
        Ok(false)
    }

    /// Its corrector. From `[v, w, a, b]` it adds `v·(a + b)` to `u`, and returns the sums of the squared moduli of
    /// `w·(a + b)` and of the new `u`, which may have left the type's range.
    fn correct(
        &self,
        _call: &Call<'_>,
        _read: &[View<'_, R::Complex>; 4],
        _u: ViewMut<'_, R::Complex>,
    ) -> Result<Option<[f64; 2]>> {
        Ok(None)
    }

    /// A stage of a Runge–Kutta method: sets the complex `(rows, len)` to what the links make of 0.
    fn nest(
        &self,
        _call: &Call<'_>,
        _links: &[Link<'_, R::Complex>],
        _sum: ViewMut<'_, R::Complex>,
    ) -> Result<bool> {
        Ok(false)
    }

    /// Multiplies each row by the weights.
    fn weigh(
        &self,
        _call: &Call<'_>,
        _weighing: &Weighing<'_, R>,
        _x: View<'_, R>,
        _y: ViewMut<'_, R>,
    ) -> Result<bool> {
        Ok(false)
    }
}
