//! The error bounds. `docs/accuracy.md` derives them; `ε` is the spacing of numbers near 1.

use std::f64::consts::TAU;

use num_traits::Float;
use tercet_core::contracts::is_smooth;
use tercet_core::tape::Elementary;
use tercet_core::{Real, Scalar};
use tercet_program::Precision;

/// `ε` of the type's parts.
pub fn epsilon<T: Scalar>() -> f64 {
    T::Real::epsilon().widen()
}

/// `16nε`: the bound on `|VᴴV − I|`, and, times `‖A‖₂`, on `‖Av − λv‖₂` and the error of `λ`.
pub fn eigh<T: Scalar>(order: usize) -> f64 {
    16.0 * order as f64 * epsilon::<T>()
}

/// Times `|α|·Σ|a||b| + |β||c|`, the most by which two correct products differ in an element.
pub fn gemm<T: Scalar>(inner: usize) -> f64 {
    (inner + 4) as f64 * epsilon::<T>() * if T::DTYPE.is_complex() { 3.0 } else { 1.0 }
}

/// Times `‖y‖₂`, the most by which two correct transforms over axes of these lengths differ.
pub fn fft<T: Scalar>(lengths: &[usize]) -> f64 {
    let doublings = |&n: &usize| match (n as f64).log2() {
        log if is_smooth(n) => log + 1.0,
        log => 3.0 * (log + 3.0),
    };
    6.0 * epsilon::<T>() * lengths.iter().map(doublings).sum::<f64>()
}

/// Times `‖A‖_F‖X‖_F`, the bound on `‖AX − B‖_F`, where elimination does not enlarge the entries.
pub fn solve<T: Scalar>(order: usize) -> f64 {
    1.5 * gemm::<T>(order)
}

/// The bound on `|QᴴQ − I|`, and, times a column's length, on that column of `A − QR`.
pub fn qr<T: Scalar>(rows: usize, columns: usize) -> f64 {
    8.0 * (rows + columns) as f64 * epsilon::<T>()
}

/// `16nε`: the bound on the overlaps of singular vectors, and, times `‖A‖_F`, on `‖A − UΣVᴴ‖_F` and on `‖Av − λv‖₂`.
pub fn decomposition<T: Scalar>(order: usize) -> f64 {
    eigh::<T>(order)
}

/// The relative error of a determinant or a Pfaffian, for a matrix of this condition number.
pub fn determinant<T: Scalar>(order: usize, condition: f64) -> f64 {
    order as f64 * condition * gemm::<T>(order)
}

/// The relative error of the exponential of a normal matrix with this 2-norm.
pub fn exponential<T: Scalar>(order: usize, norm: f64) -> f64 {
    4.0 * (1.0 + norm) * gemm::<T>(order)
}

/// The most by which two correct values of `cos 2πk·R`, or of the sine, differ.
pub fn phase<R: Real>(k: &[f64], cell: &[f64]) -> f64 {
    let turns: f64 = k.iter().zip(cell).map(|(k, cell)| ((k - k.round()) * cell).abs()).sum();
    (8.0 + TAU * k.len() as f64 * turns) * epsilon::<R>()
}

/// Times `Σ_R ‖H(R)‖_F`, the bound on `‖δH(k)‖_F`, given the largest bound of any phase.
pub fn hamiltonian<R: Real>(cells: usize, phase: f64) -> f64 {
    2.0 * (phase + gemm::<R>(cells + 2))
}

/// Times `Σ|x|`, the most by which two correct sums of `terms` numbers differ.
pub fn sum<R: Real>(terms: usize) -> f64 {
    terms as f64 * epsilon::<R>()
}

/// Times `‖v‖`, the most that one Chebyshev step adds to a vector's error, where no row of the
/// scaled matrix has more than `entries`, or a sum of moduli above 1.
fn chebyshev_step<T: Scalar>(entries: usize) -> f64 {
    gemm::<T>(entries)
}

/// Times `μ₀`, the most by which two correct values of moment `k` differ, on that many sites.
pub fn moment<T: Scalar>(k: usize, entries: usize, sites: usize) -> f64 {
    let sum = (sites.min(1024) + 4) as f64 * epsilon::<T>() + sites as f64 * f64::EPSILON;
    ((k + 2) as f64).powi(2) * chebyshev_step::<T>(entries) + 3.0 * sum
}

/// Times `‖ψ‖`, the most by which two correct states differ, when `phase` is the time multiplied by
/// the half-width of the bounds.
pub fn evolution<T: Scalar>(phase: f64, entries: usize) -> f64 {
    // The sum of the coefficients' moduli, and the number of them that count.
    let (weight, terms) = (2.0 * (phase + 1.0).sqrt(), 2.0 * phase + 30.0);
    (phase + 1.0).powf(1.5) * chebyshev_step::<T>(entries) + weight * terms * epsilon::<T>()
}

/// The most by which an elementary function of `[x, y]` differs from the oracle's `value`, which
/// is itself within 2ε.
pub fn elementary(
    precision: Precision,
    is_device: bool,
    function: Elementary,
    [x, y]: [f64; 2],
    value: f64,
) -> f64 {
    let (units, is_large) = (if is_device { 10.0 } else { 6.0 }, x.abs() > precision.large_angle());
    let size = match function {
        Elementary::Sin | Elementary::Cos if is_large => 1.0,
        Elementary::Tan if is_large => 1.0 + value * value,
        Elementary::Sin | Elementary::Cos => value.abs() + precision.epsilon(),
        Elementary::Tan => value.abs() + precision.epsilon() * (1.0 + value * value),

        _ => value.abs(),
    };
    let growth = match function {
        Elementary::Pow => 1.0 + y.abs().min((y * x.abs().ln()).abs()) / 2.0,
        _ => 1.0,
    };
    // A device may flush results below the normal range to 0.
    units * growth * precision.epsilon() * size
        + precision.tiny() * if is_device { 1.0 } else { units * precision.epsilon() }
}

/// Times `‖x‖₂` and the expression's size, the bound on the error of an operator with this many parts, between
/// spaces of up to `len` elements. The size takes products and sums of the parts' norms as it does of the parts.
pub fn operator<T: Scalar>(parts: usize, len: usize) -> f64 {
    parts as f64 * (gemm::<T>(len) * (len as f64).sqrt()).max(fft::<T>(&[len]))
}

/// The relative error of a lead's Green's function that was asked for this `rtol`, at least 0.04 hoppings from a
/// band's edge or a pole. There the equation's condition number, `1/|1 − λ²|` or `‖H‖/distance`, is below 64.
pub fn lead<T: Scalar>(order: usize, rtol: f64) -> f64 {
    64.0 * (rtol + gemm::<T>(order))
}

/// Times `‖A‖_F‖B‖_F/η`, the error of a susceptibility. η and the temperature are in units of `‖H‖`.
pub fn susceptibility<T: Scalar>(order: usize, points: usize, [eta, temperature]: [f64; 2]) -> f64 {
    eigh::<T>(order) * (2.0 / eta + 0.5 / temperature)
        + gemm::<T>(points * order * order + 4 * order)
}

/// For each band of the group, the error of the flux through a plaquette. The gap is in units of `‖H‖`.
pub fn flux<R: Real>(order: usize, gap: f64) -> f64 {
    4.0 * eigh::<R>(order) / gap
}

/// The relative error of a field of `len` points after some steps. Each adds its tolerance, and the rounding of
/// its sums and transforms. A cubic source of total phase `Φ` magnifies an error by at most `e^(3Φ)`.
pub fn propagation<T: Scalar>(len: usize, steps: u64, rtol: f64, phase: f64) -> f64 {
    steps as f64
        * (rtol + (16.0 + 4.0 * (len as f64).log2()) * epsilon::<T>())
        * (3.0 * phase).exp()
}

/// A special function errs by at most this many ε of its value, and of its change if an argument moves by its own size.
pub const SPECIAL: f64 = 32.0;

/// A sum over pairs of bands, relative to the sum of its terms' sizes. `condition` is the bands' size over the least gap or
/// broadening. The two states of a pair and its two denominators each move by the eigensolver's error over that.
pub fn conductivity<R: Real>(order: usize, condition: f64) -> f64 {
    4.0 * condition * eigh::<R>(order)
}

/// The Kubo–Bastin sum, relative to `e²/ħ`. A moment errs by a rounding for each step, and the derivative of the Green's
/// function weighs it by its index. The errors of the moments add as their squares do.
pub fn sample_conductivity<R: Real>(moments: usize) -> f64 {
    (moments as f64).powi(3) * R::epsilon().widen()
}
