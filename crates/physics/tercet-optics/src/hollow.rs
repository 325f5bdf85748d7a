//! The modes of a hollow dielectric tube, after Marcatili and Schmeltzer (Bell Syst. Tech. J. 43, 1783).

use std::f64::consts::{PI, TAU};
use std::fmt;
use std::str::FromStr;

use tercet_core::{Complex64, Error, Result};
use tercet_solvers::integrate::gauss;

use crate::invalid;

/// The highest azimuthal and radial order.
pub const MAX_ORDERS: [usize; 2] = [16, 256];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    /// With its azimuthal order, and whether it is the second of the two orientations.
    Hybrid(usize, bool),
    Electric,
    Magnetic,
}

/// A mode of a [`Capillary`](crate::Capillary), parsed from a name: `HE11`, `HE12`, `HE21`, `TE01`, `TM01`, `HE1,12`.
///
/// `HE11` is polarised along x. A last letter `y` names the other orientation of an HE mode.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct HollowMode {
    pub(crate) family: Family,
    pub(crate) radial: usize,
}

/// The first zeros of `Jₙ` above 0.
pub fn bessel_zeros(order: usize, count: usize) -> Vec<f64> {
    let is_positive = |x: f64| libm::jn(order as i32, x) > 0.0;
    let cells = (order + 1..).map(|x| x as f64).filter(|&x| is_positive(x) != is_positive(x + 1.0));
    let zero = |x: f64| {
        let side = is_positive(x);
        (1..54)
            .map(|k| 0.5_f64.powi(k))
            .fold(x, |low, step| if is_positive(low + step) == side { low + step } else { low })
    };
    cells.take(count).map(zero).collect()
}

/// `Jₙ(ux)` for a zero `u`, scaled so that its square has the integral 1 over the unit disc.
pub fn bessel_mode(order: usize, u: f64) -> impl Fn(f64) -> f64 {
    let scale = PI.sqrt() * libm::jn(order as i32 + 1, u).abs();
    move |x| libm::jn(order as i32, u * x) / scale
}

/// The radius, the angle and the area of each node of a rule for the unit disc.
pub fn disc([rings, angles]: [usize; 2]) -> Vec<[f64; 3]> {
    let ring = |index| {
        let [x, weight, ..] = gauss::node(rings, index);
        let (radius, turn) = ((x + 1.0) / 2.0, TAU / angles as f64);
        (0..angles).map(move |at| [radius, turn * at as f64, radius * weight / 2.0 * turn])
    };
    (0..rings).flat_map(ring).collect()
}

impl HollowMode {
    pub(crate) fn linear(radial: usize) -> Self {
        Self { family: Family::Hybrid(1, false), radial }
    }

    /// The order of its Bessel function.
    pub(crate) fn order(&self) -> usize {
        if let Family::Hybrid(n, _) = self.family { n - 1 } else { 1 }
    }

    /// `u`, its transverse wavenumber times the radius.
    pub(crate) fn zero(&self) -> f64 {
        bessel_zeros(self.order(), self.radial)[self.radial - 1]
    }

    /// The sign of its slope at the wall.
    pub(crate) fn sign(&self) -> f64 {
        if self.radial.is_multiple_of(2) { 1.0 } else { -1.0 }
    }

    /// Its share of the wall's factors for a field along the wall and for one across it.
    pub(crate) fn leakage(&self, [along, across]: [Complex64; 2]) -> Complex64 {
        match self.family {
            Family::Hybrid(..) => (along + across) / 2.0,
            Family::Electric => along,
            Family::Magnetic => across,
        }
    }

    /// Its x and y components at a radius and an angle in the unit disc.
    pub(crate) fn field(&self) -> impl Fn(f64, f64) -> [f64; 2] + use<> {
        let (family, order, profile) =
            (self.family, self.order(), bessel_mode(self.order(), self.zero()));
        move |radius, angle| {
            let ((sin, cos), height) = ((order as f64 * angle).sin_cos(), profile(radius));
            let direction = match family {
                Family::Hybrid(_, false) => [cos, -sin],
                Family::Hybrid(_, true) => [sin, cos],
                Family::Electric => [-sin, cos],
                Family::Magnetic => [cos, sin],
            };
            direction.map(|own| own * height)
        }
    }

    /// `∫|F|⁴` over the unit disc, by a rule of this many rings.
    pub(crate) fn overlap(&self, rings: usize) -> f64 {
        let profile = bessel_mode(self.order(), self.zero());
        disc([rings, 1]).iter().map(|&[radius, _, area]| area * profile(radius).powi(4)).sum()
    }

    /// Enough rings for that to be exact.
    pub(crate) fn rings(&self) -> usize {
        (1.1 * self.zero()) as usize + 12
    }

    /// What it gains from another as the logarithm of the radius grows: `−⟨F|a·∂F_other/∂a⟩`.
    pub(crate) fn taper(&self, other: &Self, [u, v]: [f64; 2]) -> f64 {
        if self.family != other.family || self == other {
            return 0.0;
        }
        2.0 * self.sign() * other.sign() * u * v / (v * v - u * u)
    }
}

impl FromStr for HollowMode {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let parse = || {
            let plain = name.to_ascii_lowercase().replace([' ', '_'], "");
            let (kind, rest) = plain.split_at_checked(2)?;
            let (orders, side) = rest.split_at(rest.trim_end_matches(['x', 'y']).len());
            let (n, m) = orders
                .split_once(',')
                .or(orders.split_at_checked(1).filter(|_| orders.len() == 2))?;
            let (n, radial): (usize, usize) = (n.parse().ok()?, m.parse().ok()?);
            let family = match (kind, n, side) {
                ("he", 1.., "" | "x" | "y") => Family::Hybrid(n, side == "y"),
                ("te", 0, "") => Family::Electric,
                ("tm", 0, "") => Family::Magnetic,
                _ => return None,
            };
            (n <= MAX_ORDERS[0] && (1..=MAX_ORDERS[1]).contains(&radial))
                .then_some(Self { family, radial })
        };
        parse().ok_or_else(|| {
            invalid(
                "Capillary",
                format!("{name:?} is no mode. Name one as HE11, HE21y, TE01, TM01 or HE1,12, with orders up to {MAX_ORDERS:?}"),
            )
        })
    }
}

impl fmt::Display for HollowMode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (kind, n, side) = match self.family {
            Family::Hybrid(n, is_second) => ("HE", n, if is_second { "y" } else { "" }),
            Family::Electric => ("TE", 0, ""),
            Family::Magnetic => ("TM", 0, ""),
        };
        let comma = if n.max(self.radial) > 9 { "," } else { "" };
        write!(f, "{kind}{n}{comma}{}{side}", self.radial)
    }
}
