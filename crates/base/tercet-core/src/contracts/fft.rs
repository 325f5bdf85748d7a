use std::f64::consts::FRAC_PI_2;

use crate::{Cache, Call, Complex64, Real, Result, View, ViewMut};

/// What a transform needs beside its arrays.
#[derive(Clone, Copy)]
pub struct Transform<'a> {
    /// Whether the exponent is positive.
    pub inverse: bool,
    /// The factor on the result.
    pub scale: f64,
    /// Where a backend keeps what it derives from a length.
    pub tables: &'a Cache,
}

/// What a cosine transform needs beside its arrays.
#[derive(Clone, Copy)]
pub struct Cosine<'a> {
    /// The second type is the forward transform, and the third the inverse.
    pub transform: Transform<'a>,
    /// The further factor on term 0 of the second type's result, or of the third type's input.
    pub first: f64,
}

/// The points of a three-dimensional grid that have a coefficient.
pub struct Sphere {
    /// The grid's extents.
    pub grid: [usize; 3],
    /// Distinct, inside the grid, and at least one.
    pub points: Vec<[usize; 3]>,
    /// For a backend's own forms of it.
    pub tables: Cache,
}

/// Discrete Fourier transforms: `y[k] = scale·Σⱼ x[j]·exp(∓2πi jk/n)` along an axis.
///
/// All views are contiguous and not empty. Each would fit the backend's window if it were complex.
pub trait Fft<R: Real> {
    /// Transforms over `axes`, which ascend and are at least one; in place if there is no source.
    fn fft(
        &self,
        call: &Call<'_>,
        transform: Transform<'_>,
        axes: &[usize],
        source: Option<View<'_, R::Complex>>,
        target: ViewMut<'_, R::Complex>,
    ) -> Result<()>;

    /// The first `n/2 + 1` terms of the forward transform of `(outer, n, inner)`, on its middle axis.
    fn to_half(
        &self,
        call: &Call<'_>,
        transform: Transform<'_>,
        source: View<'_, R>,
        target: ViewMut<'_, R::Complex>,
    ) -> Result<()>;

    /// The inverse transform of the Hermitian sequence that has these first terms. The imaginary
    /// parts of term 0, and of term `n/2` for an even `n`, are not read.
    fn half_to_real(
        &self,
        call: &Call<'_>,
        transform: Transform<'_>,
        source: View<'_, R::Complex>,
        target: ViewMut<'_, R>,
    ) -> Result<()>;

    /// The cosine transform of `(outer, n, inner)` on its middle axis; in place if there is no source. It is optional,
    /// as [`pruned`](Self::pruned) is.
    fn cosine(
        &self,
        _call: &Call<'_>,
        _cosine: Cosine<'_>,
        _source: Option<View<'_, R>>,
        _target: ViewMut<'_, R>,
    ) -> Result<bool> {
        Ok(false)
    }

    /// From `(bands, points)` to `(bands, …grid)` if `inverse`, and back if not, with zeros at all
    /// other points. A backend without a fused method returns false, and the caller composes one.
    fn pruned(
        &self,
        _call: &Call<'_>,
        _transform: Transform<'_>,
        _sphere: &Sphere,
        _source: View<'_, R::Complex>,
        _target: ViewMut<'_, R::Complex>,
    ) -> Result<bool> {
        Ok(false)
    }

    /// From `(bands, points)` to the grid, times a real weight at each place there, and back, times the
    /// scale. The transform's direction is not read. It is optional, as [`pruned`](Self::pruned) is.
    fn through_grid(
        &self,
        _call: &Call<'_>,
        _transform: Transform<'_>,
        _sphere: &Sphere,
        _weights: View<'_, R>,
        _source: View<'_, R::Complex>,
        _target: ViewMut<'_, R::Complex>,
    ) -> Result<bool> {
        Ok(false)
    }
}

/// `exp(−2πi k/n)`. Whole quarter turns are taken off exactly, so both parts are within an ε.
pub fn root_of_unity(k: usize, n: usize) -> Complex64 {
    let (fourfold, n) = (4 * (k % n) as i64, n as i64);
    let quarters = (fourfold + n / 2) / n;
    let (sin, cos) = (FRAC_PI_2 * (fourfold - quarters * n) as f64 / n as f64).sin_cos();
    match quarters % 4 {
        0 => Complex64::new(cos, -sin),
        1 => Complex64::new(-sin, -cos),
        2 => Complex64::new(-cos, sin),
        _ => Complex64::new(sin, cos),
    }
}

/// Whether a positive `n` has no prime factor above 7.
pub fn is_smooth(mut n: usize) -> bool {
    for prime in [2, 3, 5, 7] {
        while n.is_multiple_of(prime) {
            n /= prime;
        }
    }
    n == 1
}

/// `(outer, n, inner)`: the products of the extents before an axis, on it, and after it.
pub fn around(shape: &[usize], axis: usize) -> [usize; 3] {
    [shape[..axis].iter().product(), shape[axis], shape[axis + 1..].iter().product()]
}
