//! A number that may vary along a medium.

use std::fmt;
use std::sync::Arc;

use tercet_core::Result;

use crate::{check_finite, invalid};

/// The pressure of a flow rises from a vacuum as a square root, which no table can follow. Over this share
/// of the length it is a straight line, which changes its integral by 10⁻⁸.
const STRAIGHT: f64 = 1e-5;

/// A pressure or a radius at each z. A number converts into one.
#[derive(Clone)]
pub struct Along(Kind);

#[derive(Clone)]
enum Kind {
    Constant(f64),
    Table(Vec<f64>, Vec<f64>),
    Flow([f64; 2]),
    Function(Arc<dyn Fn(f64) -> Result<f64> + Send + Sync>),
}

impl From<f64> for Along {
    fn from(value: f64) -> Self {
        Self(Kind::Constant(value))
    }
}

impl Along {
    /// Linear between two or more ascending positions, and constant beyond them.
    pub fn table(z: &[f64], values: &[f64]) -> Result<Self> {
        check_finite("a table along z", "each entry", &[z, values].concat())?;
        if z.len() != values.len() || z.len() < 2 || !z.is_sorted_by(|a, b| a < b) {
            let problem = "it needs two or more positions that ascend, and a value for each";
            return Err(invalid("a table along z", problem));
        }
        Ok(Self(Kind::Table(z.to_vec(), values.to_vec())))
    }

    /// The pressure of a steady viscous flow between the two ends, whose square is linear in z.
    pub fn flow(entrance: f64, exit: f64) -> Self {
        Self(Kind::Flow([entrance, exit]))
    }

    /// `function(z)`. It is tabulated before a run.
    pub fn function(function: impl Fn(f64) -> f64 + Send + Sync + 'static) -> Self {
        Self::fallible(move |z| Ok(function(z)))
    }

    #[doc(hidden)]
    pub fn fallible(function: impl Fn(f64) -> Result<f64> + Send + Sync + 'static) -> Self {
        Self(Kind::Function(Arc::new(function)))
    }

    pub(super) fn varies(&self) -> bool {
        match &self.0 {
            Kind::Function(_) => true,
            _ => self.numbers().windows(2).any(|pair| pair[0] != pair[1]),
        }
    }

    /// The values that it was given.
    pub(super) fn numbers(&self) -> &[f64] {
        match &self.0 {
            Kind::Constant(value) => std::slice::from_ref(value),
            Kind::Table(_, values) => values,
            Kind::Flow(ends) => ends,
            Kind::Function(_) => &[],
        }
    }

    pub(super) fn kinks(&self, length: f64) -> Vec<f64> {
        match self.0 {
            Kind::Table(ref z, _) => z.clone(),
            Kind::Flow([a, b]) if a * a < STRAIGHT * b * b => vec![STRAIGHT * length],
            Kind::Flow([a, b]) if b * b < STRAIGHT * a * a => vec![length - STRAIGHT * length],
            _ => Vec::new(),
        }
    }

    pub(super) fn at(&self, z: f64, length: f64) -> Result<f64> {
        match &self.0 {
            Kind::Constant(value) => Ok(*value),
            Kind::Table(x, y) => {
                let j = x[1..x.len() - 1].partition_point(|&knot| knot <= z);
                Ok(y[j] + (y[j + 1] - y[j]) * ((z - x[j]) / (x[j + 1] - x[j])).clamp(0.0, 1.0))
            }
            &Kind::Flow([a, b]) => {
                let (low, high, share) =
                    if a < b { (a, b, z / length) } else { (b, a, (length - z) / length) };
                let root = |share: f64| (low * low + share * (high * high - low * low)).sqrt();
                let is_straight = share < STRAIGHT && !self.kinks(length).is_empty();
                Ok(if is_straight {
                    low + (root(STRAIGHT) - low) * share / STRAIGHT
                } else {
                    root(share)
                })
            }
            Kind::Function(function) => function(z),
        }
    }
}

impl fmt::Debug for Along {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Kind::Constant(value) => write!(f, "{value:?}"),
            Kind::Table(z, _) => write!(f, "Along::table({} points)", z.len()),
            Kind::Flow([a, b]) => write!(f, "Along::flow({a:?}, {b:?})"),
            Kind::Function(_) => f.write_str("Along::function"),
        }
    }
}
