//! The formulas for rates of ionisation. They give logarithms, since the rates span hundreds of decades.

use std::f64::consts::{FRAC_PI_2, PI};

use crate::{CHARGE, ELECTRON_MASS, HARTREE, HBAR};

/// The atomic unit of the field, in V/m.
const ATOMIC_FIELD: f64 = 5.142_206_747_63e11;

/// The channels above the threshold that are summed one by one. An integral takes the rest.
const CHANNELS: usize = 16;

/// Rybicki's sum for Dawson's integral has this spacing and these many terms on each side, and errs by 10⁻¹¹.
const DAWSON_STEP: f64 = 0.3;
const DAWSON_TERMS: usize = 9;

/// The electrons that are set free first.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Level {
    /// Of ionisation, or a solid's band gap, in J.
    pub energy: f64,
    /// The angular momentum l, which is 0 or 1.
    pub orbital: usize,
    /// That of the ion, as the electron feels it.
    pub charge: f64,
    /// Of the atom and of its ion, in atomic units.
    pub polarisabilities: [f64; 2],
    /// Of a free carrier, in masses of the electron.
    pub mass: f64,
    /// The rate of its collisions, in 1/s.
    pub collisions: f64,
}

/// `[a, p, F]` in `ln W = a + p·ln(F/E) − F/3E`, for an ionisation energy in J. `F/2` is the atom's own field.
pub fn adk_constants(energy: f64) -> [f64; 3] {
    let (n, omega) = ((0.5 * HARTREE / energy).sqrt(), energy / HBAR);
    let coefficient = 2.0 * n * 2_f64.ln() - n.ln() - libm::lgamma(n + 1.0) - libm::lgamma(n);
    [
        omega.ln() + coefficient,
        2.0 * n - 1.0,
        4.0 * omega * (2.0 * ELECTRON_MASS * energy).sqrt() / CHARGE,
    ]
}

/// `e^(−x²)∫₀ˣ e^(y²) dy` for x from 0 on, as `Σ e^(−(x − nh)²)/(n√π)` over the odd n near x/h.
fn dawson(x: f64) -> f64 {
    let (h, square) = (DAWSON_STEP, x * x);
    if x < 0.05 {
        return x * (1.0 - square * 2.0 / 3.0 * (1.0 - square * 0.4 * (1.0 - square * 2.0 / 7.0)));
    }
    let centre = 2.0 * (x / (2.0 * h)).round();
    let offset = x - centre * h;
    let (rise, fall) = ((2.0 * offset * h).exp(), (-8.0 * h * h).exp());
    let (mut sides, mut gaussian) = ([rise, rise.recip()], (-h * h - offset * offset).exp());
    let (turns, mut ratio, mut sum) = (sides.map(|side| side * side), fall, 0.0);
    for n in (1..2 * DAWSON_TERMS).step_by(2).map(|n| n as f64) {
        sum += gaussian * (sides[0] / (centre + n) + sides[1] / (centre - n));
        sides = [sides[0] * turns[0], sides[1] * turns[1]];
        gaussian *= ratio;
        ratio *= fall;
    }
    sum / PI.sqrt()
}

/// `Σ e^(−αx)·Φₘ(√(βx))` over `x = first, first + 1, …`, for m = 0 and 1. Φ₀ is Dawson's integral, and
/// `Φ₁(y) = (y² + ½)Φ₀ − y/2`. The terms obey `g₀′ = √β·e^(−αx)/2√x − (α + β)g₀` and `g₁′ = βg₀ − (α + β)g₁`,
/// which gives the integral of the far ones, and the midpoint rule's correction.
fn channels(first: f64, alpha: f64, beta: f64) -> [f64; 2] {
    let terms = |x: f64| {
        let (y, decay) = ((beta * x).sqrt(), (-alpha * x).exp());
        let own = dawson(y);
        [decay * own, decay * ((y * y + 0.5) * own - y / 2.0).max(0.0)]
    };
    let near = (0..CHANNELS).map(|k| terms(first + k as f64));
    let near = near.fold([0.0; 2], |sum, own| [sum[0] + own[0], sum[1] + own[1]]);
    let (x, rate) = (first + CHANNELS as f64 - 0.5, alpha + beta);
    let [g0, g1] = terms(x);
    let far = (g0 + (PI * beta / alpha).sqrt() / 2.0 * libm::erfc((alpha * x).sqrt())) / rate;
    let slopes = [(beta / x).sqrt() * (-alpha * x).exp() / 2.0 - rate * g0, beta * g0 - rate * g1];
    [near[0] + far + slopes[0] / 24.0, near[1] + (g1 + beta * far) / rate + slopes[1] / 24.0]
}

/// The complete elliptic integrals K and E of the parameter `m`, given `1 − m` too, by the arithmetic–geometric
/// mean; and K − E without its cancellation.
fn elliptic(m: f64, complement: f64) -> [f64; 3] {
    let (mut a, mut b, mut weight, mut sum) = (1.0, complement.sqrt(), 0.5, m / 2.0);
    for _ in 0..12 {
        let gap = (a - b) / 2.0;
        (a, b, weight) = ((a + b) / 2.0, (a * b).sqrt(), 2.0 * weight);
        sum += weight * gap * gap;
    }
    let k = FRAC_PI_2 / a;
    [k, k * (1.0 - sum), k * sum]
}

impl Level {
    /// Two s electrons of an atom that cannot be polarised.
    pub const fn plain(energy: f64) -> Self {
        Self {
            energy,
            orbital: 0,
            charge: 1.0,
            polarisabilities: [0.0; 2],
            mass: 1.0,
            collisions: 0.0,
        }
    }

    /// The instantaneous rate of Ammosov, Delone and Krainov.
    pub fn adk(&self, field: f64) -> f64 {
        let [constant, power, own] = adk_constants(self.energy);
        constant + power * (own / field).ln() - own / (3.0 * field)
    }

    /// The rate of Perelomov, Popov and Terent'ev for the whole shell, as `docs/gases.md` gives it: its mean over
    /// a cycle of this amplitude, and its instantaneous value.
    pub fn ppt(&self, omega: f64, field: f64) -> [f64; 2] {
        let (omega, field) = (omega * HBAR / HARTREE, field / ATOMIC_FIELD);
        let [atom, ion] = self.polarisabilities;
        let energy = self.energy / HARTREE + (atom - ion) * field * field / 2.0;
        let momentum = (2.0 * energy).sqrt();
        let (n, own, gamma) = (self.charge / momentum, momentum.powi(3), omega * momentum / field);
        let (square, root) = (gamma * gamma, gamma.hypot(1.0));
        // The closed forms cancel for a small γ.
        let (excess, exponent) = if gamma < 0.01 {
            let series = |a: f64, b: f64| 1.0 - square * (a - b * square);
            (
                gamma * square / 3.0 * series(0.9, 45.0 / 56.0),
                2.0 * gamma / 3.0 * series(0.1, 9.0 / 280.0),
            )
        } else {
            (
                gamma.asinh() - gamma / root,
                (1.0 + 0.5 / square) * gamma.asinh() - root / (2.0 * gamma),
            )
        };
        let threshold = energy / omega * (1.0 + 0.5 / square);
        let sums = channels(threshold.ceil() - threshold, 2.0 * excess, 2.0 * gamma / root);
        let base = 2.0 * own / (field * root);
        // A p shell has the angular factor 3 for each m, and two orbitals with |m| = 1.
        let shell =
            if self.orbital == 0 { sums[0] } else { 3.0 * (sums[0] + 2.0 * sums[1] / base) };
        let coefficient = 2.0 * n * 2_f64.ln() - n.ln() - libm::lgamma(2.0 * n);
        let factor =
            2.0 * 32_f64.sqrt() / PI * energy * (gamma / root).powi(2) * shell * HARTREE / HBAR;
        let mean = factor.ln() + coefficient + (2.0 * n - 1.5) * base.ln()
            - 2.0 * energy / omega * exponent
            - 2.0 * ion * field;
        [mean, mean + 0.5 * (PI * own / (3.0 * field)).ln()]
    }

    /// Keldysh's rate of carriers in a m³ of a crystal, with both spins: its mean over a cycle of this amplitude,
    /// and the instantaneous value that has about that mean.
    pub fn keldysh(&self, omega: f64, field: f64) -> [f64; 2] {
        let mass = self.mass * ELECTRON_MASS;
        let square = mass * self.energy * (omega / (CHARGE * field)).powi(2);
        let (weak, strong) = (square / (1.0 + square), 1.0 / (1.0 + square));
        let ([k, e, _], [_, opposite, difference]) =
            (elliptic(strong, weak), elliptic(weak, strong));
        let alpha = PI * difference / e;
        let threshold = 2.0 / PI * self.energy / (HBAR * omega) * e / weak.sqrt();
        let sum = channels(threshold.ceil() - threshold, alpha, PI * PI / (2.0 * k * e))[0];
        let states = (omega * mass / (HBAR * weak.sqrt())).powf(1.5);
        let mean = (4.0 * omega / (9.0 * PI) * states * (FRAC_PI_2 / k).sqrt() * sum).ln()
            - alpha * threshold;
        // The exponent goes as this power p of the field, and the mean of a steep power of a cosine is √(2/πp).
        let power = 2.0 * self.energy / (HBAR * omega) * (weak * opposite - strong * difference)
            / weak.sqrt();
        [mean, mean + 0.5 * (FRAC_PI_2 * power).max(1.0).ln()]
    }
}
