//! The Chebyshev coefficients of the Fermi function on [−1, 1], at any temperature.

use std::f64::consts::PI;

use tercet_core::{Call, Complex64, Result};
use tercet_solvers::integrate::gauss;

/// This many temperatures from the level, the function is within 10⁻¹⁷ of a step.
const REACH: f64 = 40.0;

/// A panel spans at most this many temperatures, and this phase of the last cosine, which its nodes
/// integrate to rounding.
const PANEL_TEMPERATURES: f64 = 8.0;
const PANEL_PHASE: f64 = 20.0;
const NODES: usize = 20;

/// Where more poles than this matter, the series is far from resolving the temperature.
const MAX_POLES: u32 = 1000;

/// What the rounding of the coefficients adds to a tail, even where the function is 0 throughout.
const ROUNDING: f64 = 64.0 * f64::EPSILON;

/// The rate at which the coefficients fall, which the nearest pole sets.
pub(super) fn decay(level: f64, temperature: f64) -> f64 {
    let pole = Complex64::new(level, PI * temperature);
    (pole + (pole - 1.0).sqrt() * (pole + 1.0).sqrt()).norm().ln()
}

/// A bound on `Σ|cₖ|` from `k = terms` on, as that of the series of each pair of poles `μ ± (2n + 1)πiT`.
pub(super) fn tail(level: f64, temperature: f64, terms: usize) -> f64 {
    if temperature == 0.0 {
        return if level.abs() > 1.0 { ROUNDING } else { f64::INFINITY };
    }
    let mut sum = 0.0;
    for n in 0..MAX_POLES {
        let height = temperature * f64::from(2 * n + 1);
        let pole = Complex64::new(level, PI * height);
        let root = (pole - 1.0).sqrt() * (pole + 1.0).sqrt();
        let own = 4.0 * temperature / root.norm() * geometric_tail(decay(level, height), terms);
        sum += own;
        // From here on the poles' parts fall at least as the inverse square of their number.
        if own * f64::from(n + 1) <= 0.01 * sum + f64::EPSILON / f64::from(MAX_POLES) {
            return 1.1 * sum + ROUNDING;
        }
    }
    f64::INFINITY
}

/// `cₖ = (2 − δₖ₀)/π ∫ f(cos θ) cos kθ dθ`, as those of a step and a correction near the level.
pub(super) fn coefficients(
    call: &Call<'_>,
    level: f64,
    temperature: f64,
    terms: usize,
) -> Result<Vec<f64>> {
    let angle = |x: f64| x.clamp(-1.0, 1.0).acos();
    let mut integrals = vec![0.0; terms];
    // Later ones are below rounding, and the cost of the quadrature grows as the square of their number.
    let terms =
        terms.min((REACH / decay(level, temperature).max(0.0)).min(terms as f64) as usize + 2);
    for (k, integral) in integrals[..terms].iter_mut().enumerate() {
        *integral =
            if k == 0 { PI - angle(level) } else { -(k as f64 * angle(level)).sin() / k as f64 };
    }
    let rule: [_; NODES] = std::array::from_fn(|index| gauss::node(NODES, index));
    let half = (REACH / PANEL_TEMPERATURES) as i32;
    for panel in (-half..half).filter(|_| temperature > 0.0) {
        let [start, end] = [panel + 1, panel]
            .map(|edge| angle(level + PANEL_TEMPERATURES * f64::from(edge) * temperature));
        let pieces = ((end - start) * (terms + 40) as f64 / PANEL_PHASE).ceil();
        let (width, side) = ((end - start) / pieces, if panel < 0 { -1.0 } else { 1.0 });
        for piece in 0..pieces as usize {
            call.poll()?;
            let turns = rule.map(|[node, ..]| {
                Complex64::cis(start + width * (piece as f64 + (node + 1.0) / 2.0))
            });
            let excess =
                |node: usize| side / (1.0 + ((turns[node].re - level).abs() / temperature).exp());
            let weights = std::array::from_fn(|node| excess(node) * rule[node][1] * width / 2.0);
            add_cosines(weights, turns, &mut integrals[..terms]);
        }
    }
    let factor = |k: usize| if k == 0 { 1.0 / PI } else { 2.0 / PI };
    Ok(integrals.iter().enumerate().map(|(k, integral)| integral * factor(k)).collect())
}

/// Adds `Σ weight·cos kθ` to each sum. All nodes turn side by side, in the compiler's SIMD.
fn add_cosines(mut re: [f64; NODES], turns: [Complex64; NODES], sums: &mut [f64]) {
    let (cos, sin, mut im) = (turns.map(|turn| turn.re), turns.map(|turn| turn.im), [0.0; NODES]);
    for sum in sums {
        let mut parts = [0.0; 4];
        for node in 0..NODES {
            parts[node % 4] += re[node];
            (re[node], im[node]) = (
                re[node] * cos[node] - im[node] * sin[node],
                re[node] * sin[node] + im[node] * cos[node],
            );
        }
        *sum += (parts[0] + parts[2]) + (parts[1] + parts[3]);
    }
}

/// `Σ exp(−rate·k)` from `k = terms` on.
pub(super) fn geometric_tail(rate: f64, terms: usize) -> f64 {
    if rate > 0.0 { (-rate * terms as f64).exp() / -(-rate).exp_m1() } else { f64::INFINITY }
}
