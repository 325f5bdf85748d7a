//! The Kaiser–Bessel kernel `I₀(β√(1 − z²))`, and the choice of its width and of the grid.

use std::f64::consts::PI;

use tercet_core::contracts::{MAX_WIDTH, Taps, is_smooth};

/// How many times finer than the array the grid may be. A coarse one makes a short FFT, and needs a wide kernel.
const FINENESS: [f64; 7] = [1.25, 1.35, 1.5, 1.75, 2.0, 2.5, 3.0];

/// From this fineness on, dividing by the kernel's transform hardly enlarges the rounding.
const SAFE_FINENESS: f64 = 2.0;

/// The worst error of one mode at one frequency, along one axis, is below this over [`growth`] at the edge of the band.
const ALIASING: f64 = 0.45;

/// The times of a point of the grid for each doubling of its size, and of a sample's row of up to four points.
const COSTS: [f64; 2] = [0.3, 0.35];

/// The nodes at which a tap is interpolated, of whose terms the last are dropped.
const NODES: usize = 24;

/// The polynomials may err by this share of the tolerance.
const SHARE_OF_POLYNOMIALS: f64 = 0.2;

pub struct Kernel {
    pub grid: Vec<usize>,
    width: usize,
    beta: f64,
    /// The error that its polynomials may have, beside its peak.
    slack: f64,
}

/// The kernel's transform at this many cycles a point, over its width.
fn growth(width: usize, beta: f64, cycles: f64) -> f64 {
    let y = (beta * beta - (PI * width as f64 * cycles).powi(2)).sqrt();
    let rising = y.exp();
    (rising - rising.recip()) / (2.0 * y)
}

fn bessel_i0(square: f64) -> f64 {
    let terms = (1..).scan(1.0, |term: &mut f64, k: i32| {
        Some(std::mem::replace(term, *term * square / f64::from(4 * k * k)))
    });
    terms.take_while(|&term| term > f64::EPSILON / 16.0).sum()
}

impl Kernel {
    /// The quickest that meets `rtol` for every mode, in a type with this `epsilon`.
    pub fn choose(shape: &[usize], samples: usize, rtol: f64, epsilon: f64) -> Self {
        let axes = shape.len() as i32;
        let candidate = |fineness: f64, width: usize| {
            // Beatty, Nishimura and Pauly, IEEE Trans. Med. Imaging 24, 799.
            let beta = PI * ((width as f64 * (1.0 - 0.5 / fineness)).powi(2) - 0.8).sqrt();
            let [centre, edge] = [0.0, 0.5 / fineness].map(|cycles| growth(width, beta, cycles));
            let is_exact = f64::from(axes) * ALIASING / edge <= (1.0 - SHARE_OF_POLYNOMIALS) * rtol;
            let is_stable =
                fineness >= SAFE_FINENESS || 4.0 * epsilon * (centre / edge).powi(axes) <= rtol;
            (is_exact && is_stable).then(|| {
                let least = |&n: &usize| ((fineness * n as f64).ceil() as usize).max(width);
                let grid = shape
                    .iter()
                    .map(least)
                    .filter_map(|least| (least..).find(|&n| is_smooth(n)))
                    .collect();
                let slack =
                    SHARE_OF_POLYNOMIALS * rtol * edge / bessel_i0(beta * beta) / f64::from(axes);
                Self { grid, width, beta, slack }
            })
        };
        let narrowest =
            |fineness: f64| (3..=MAX_WIDTH).find_map(|width| candidate(fineness, width));
        let cost = |kernel: &Self| {
            let (points, rows) = (
                kernel.grid.iter().product::<usize>() as f64,
                (kernel.width as f64).powi(axes - 1),
            );
            let vectors = kernel.width.div_ceil(4) as f64
                * (rows + f64::from(axes) * kernel.width as f64 / 2.0);
            COSTS[0] * points * points.log2() + COSTS[1] * samples as f64 * vectors
        };
        let quickest =
            FINENESS.into_iter().filter_map(narrowest).min_by(|a, b| cost(a).total_cmp(&cost(b)));
        quickest.expect("the finest grid meets every tolerance")
    }

    /// The reciprocal of its transform, for each mode of an axis in order.
    pub fn corrections(&self, axis: usize, modes: usize) -> Vec<f64> {
        let scale = bessel_i0(self.beta * self.beta) / self.width as f64;
        let at = |mode: usize| {
            scale / growth(self.width, self.beta, mode as f64 / self.grid[axis] as f64)
        };
        let half: Vec<_> = (0..=modes / 2).map(at).collect();
        (0..modes).map(|mode| half[mode.abs_diff(modes / 2)]).collect()
    }

    /// The kernel over its peak, as a polynomial for each point that it covers.
    pub fn taps(&self) -> Taps {
        let (half, peak) = (self.width as f64 / 2.0, bessel_i0(self.beta * self.beta));
        let angle = |node: usize| PI * (node as f64 + 0.5) / NODES as f64;
        let cosines: Vec<_> =
            (0..4 * NODES).map(|at| (PI * at as f64 / (2 * NODES) as f64).cos()).collect();
        let series = |point: usize| {
            let value = |node: usize| {
                let z = (point as f64 + 0.5 - half - angle(node).cos() / 2.0) / half;
                bessel_i0(self.beta * self.beta * (1.0 - z) * (1.0 + z)) / peak
            };
            let values: Vec<_> = (0..NODES).map(value).collect();
            let term = |k: usize| {
                let sum: f64 = values
                    .iter()
                    .zip(0..)
                    .map(|(value, node)| value * cosines[k * (2 * node + 1) % (4 * NODES)])
                    .sum();
                sum * if k == 0 { 1.0 } else { 2.0 } / NODES as f64
            };
            (0..NODES).map(term).collect::<Vec<_>>()
        };
        let series: Vec<_> = (0..self.width).map(series).collect();
        let matters =
            |&k: &usize| series.iter().any(|own| own[k].abs() > self.slack.max(2.0 * f64::EPSILON));
        let terms = (2..NODES).take_while(matters).count() + 2;

        // From Chebyshev polynomials to powers, by `Tₖ₊₁ = 2sTₖ − Tₖ₋₁`.
        let mut coefficients = vec![0.0; terms * self.width];
        let (mut previous, mut current) = (vec![0.0; terms + 1], vec![0.0; terms + 1]);
        (previous[1], current[0]) = (1.0, 1.0);
        for k in 0..terms {
            for (slots, weight) in coefficients.chunks_mut(self.width).rev().zip(&current) {
                slots.iter_mut().zip(&series).for_each(|(slot, own)| *slot += own[k] * weight);
            }
            let next = (0..=terms).map(|power| if power > 0 { 2.0 * current[power - 1] } else { 0.0 } - previous[power]).collect();
            previous = std::mem::replace(&mut current, next);
        }
        Taps { width: self.width, coefficients }
    }
}
