//! Finite differences, as a sparse matrix along one axis.

use tercet_core::contracts::Boundary;
use tercet_core::{Complex64, Real, Result};

use crate::ops::space::extents;
use crate::ops::{Operator, Space, invalid};

/// A finite difference at element `i`, with spacing `h`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Difference {
    /// `(x[i+1] − x[i])/h`
    #[default]
    Forward,
    /// `(x[i] − x[i−1])/h`
    Backward,
    /// `(x[i+1] − x[i−1])/2h`
    Central,
    /// `(x[i+1] − 2x[i] + x[i−1])/h²`
    Second,
}

impl<R: Real> Operator<R> {
    /// A difference along one axis, which keeps the shape. A constant boundary must be 0.
    pub fn difference(
        shape: &[usize],
        axis: usize,
        kind: Difference,
        spacing: f64,
        boundary: Boundary,
    ) -> Result<Self> {
        let (n, h) = (Space::any(shape)?.extent(axis)?, spacing);
        let weights = match kind {
            Difference::Forward => [0.0, -1.0 / h, 1.0 / h],
            Difference::Backward => [-1.0 / h, 1.0 / h, 0.0],
            Difference::Central => [-0.5 / h, 0.0, 0.5 / h],
            Difference::Second => [1.0, -2.0, 1.0].map(|weight| weight / h / h),
        };
        if !R::of(weights[0].abs() + weights[1].abs()).is_normal() {
            return Err(invalid(format!(
                "a spacing of {spacing:e} gives differences that {} cannot hold",
                R::DTYPE
            )));
        } else if matches!(boundary, Boundary::Constant(value) if value != Complex64::ZERO) {
            return Err(invalid(
                "a boundary other than 0 is not linear. Shift the operator instead",
            ));
        }
        let matrix = Self::by_rows([n, n], 3, |row, entries| {
            for ((entry, weight), step) in entries.iter_mut().zip(weights).zip(-1..) {
                *entry = boundary
                    .resolve(row as isize + step, n)
                    .map_or((row, 0.0), |column| (column, weight));
            }
        })?;
        let order = if kind == Difference::Second { "Second" } else { "" };
        matrix
            .along(shape, axis)?
            .named(format!("{order}Difference({}, axis {axis})", extents(shape)))
    }

    /// The differences along every axis, on a new first one. There is a spacing for each.
    pub fn gradient(
        shape: &[usize],
        kind: Difference,
        spacings: &[f64],
        boundary: Boundary,
    ) -> Result<Self> {
        if spacings.len() != shape.len() {
            return Err(invalid(format!(
                "the shape {shape:?} needs a spacing for each axis, not {spacings:?}"
            )));
        }
        let along = |(axis, &spacing)| Self::difference(shape, axis, kind, spacing, boundary);
        Self::vstack(&spacings.iter().enumerate().map(along).collect::<Result<Vec<_>>>()?)
    }
}
