//! The 21-point Gauss–Kronrod rule, and its estimate of its own error.

use tercet_program::Expr;

/// The nodes in `[0, 1]` of the rule on `[−1, 1]`, from the end inwards. Every second is Gauss's.
const NODES: [f64; 11] = [
    0.9956571630258081,
    0.9739065285171717,
    0.9301574913557082,
    0.8650633666889845,
    0.7808177265864169,
    0.6794095682990244,
    0.5627571346686047,
    0.4333953941292472,
    0.2943928627014602,
    0.14887433898163122,
    0.0,
];
const KRONROD_WEIGHTS: [f64; 11] = [
    0.011694638867371874,
    0.032558162307964725,
    0.054755896574351995,
    0.07503967481091996,
    0.0931254545836976,
    0.10938715880229764,
    0.12349197626206584,
    0.13470921731147334,
    0.14277593857706009,
    0.14773910490133849,
    0.1494455540029169,
];
const GAUSS_WEIGHTS: [f64; 5] = [
    0.06667134430868814,
    0.1494513491505806,
    0.21908636251598204,
    0.26926671930999635,
    0.29552422471475287,
];

pub const POINTS: usize = 21;

/// The longest distance between two nodes, as a share of the interval.
pub const GAP: f64 = 0.5 * NODES[9];

/// The first node and the last.
pub const OUTERMOST: [f64; 2] = [0.5 - 0.5 * NODES[0], 0.5 + 0.5 * NODES[0]];

/// The rule's result on one interval.
pub struct Estimate {
    /// One for each part of the function.
    pub integral: Vec<Expr>,
    pub error: Expr,
    /// About the integral of `|f|`.
    pub mass: Expr,
    /// The mean distance of the values from their mean.
    pub spread: Expr,
    /// The distance from Gauss's rule.
    pub difference: Expr,
    /// What the node nearest `t = 0` adds to the integral, in size.
    pub first_term: Expr,
}

/// Integrates `width·integrand(t)` over `t` from 0 to 1.
///
/// The difference from Gauss's rule is the error of that rule. As in QUADPACK (Piessens et al.,
/// 1983), its power 3/2, relative to the spread of the values, stands for that of Kronrod's.
pub fn estimate(width: Expr, integrand: impl Fn(f64) -> Vec<Expr>) -> Estimate {
    let inwards = |point: usize| point.min(POINTS - 1 - point);
    let place = |point: usize| 0.5 + 0.5 * NODES[inwards(point)].copysign(point as f64 - 10.0);
    let samples: Vec<_> = (0..POINTS).map(|point| integrand(place(point))).collect();
    let (mut means, mut difference, mut spread) = (Vec::new(), Expr::from(0.0), Expr::from(0.0));
    for part in 0..samples[0].len() {
        let values = || {
            samples.iter().enumerate().map(move |(point, sample)| (inwards(point), sample[part]))
        };
        let mean: Expr = values().map(|(node, value)| 0.5 * KRONROD_WEIGHTS[node] * value).sum();
        let gauss: Expr = values()
            .filter(|(node, _)| node % 2 == 1)
            .map(|(node, value)| 0.5 * GAUSS_WEIGHTS[node / 2] * value)
            .sum();
        difference += (mean - gauss).abs();
        spread += values()
            .map(|(node, value)| 0.5 * KRONROD_WEIGHTS[node] * (value - mean).abs())
            .sum::<Expr>();
        means.push(mean);
    }
    let roughness = (200.0 * difference / spread).lesser(1.0);
    Estimate {
        error: width * spread * roughness * roughness.sqrt(),
        mass: width * (spread + means.iter().map(|mean| mean.abs()).sum::<Expr>()),
        spread,
        difference: width * difference,
        first_term: width
            * (0.5 * KRONROD_WEIGHTS[0])
            * samples[0].iter().map(|part| part.abs()).sum::<Expr>(),
        integral: means.into_iter().map(|mean| width * mean).collect(),
    }
}
