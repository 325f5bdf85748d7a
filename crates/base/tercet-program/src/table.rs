//! Tables that traced functions interpolate.

use std::any::Any;
use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};

use super::{Expr, Op, graph};
use crate::{Array, Call, Error, MemoryId, Real, Result};

/// Indices are real numbers, and `f32` counts exactly up to here.
const MAX_ENTRIES: usize = 1 << 24;

/// What a [`Table`] gives beyond the ends of an axis.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Outside {
    /// No value. An element-wise call or a stencil returns an error that names the table's range,
    /// and a solver's member fails. A branch that is not selected may read beyond the ends.
    #[default]
    Fail,
    /// The value at the nearest end.
    Clamp,
    /// NaN.
    Nan,
    /// The line through the last two points.
    Extrapolate,
}

/// Values on a grid of one or two axes, which traced functions interpolate linearly.
///
/// It is sent to a device when it is first used there, and stays. Clones share that copy.
#[derive(Clone)]
pub struct Table {
    shared: Arc<Shared>,
    outside: Outside,
}

type Resident = (Option<MemoryId>, Arc<dyn Any + Send + Sync>);

struct Shared {
    /// The values, and then each axis.
    entries: Vec<f64>,
    axes: Vec<Axis>,
    copies: Mutex<Vec<Resident>>,
}

struct Axis {
    start: usize,
    len: usize,
    is_even: bool,
}

fn check_axis(points: &[f64]) -> Result<()> {
    if points.len() < 2 || points.iter().any(|point| !point.is_finite()) {
        return Err(Error::invalid("Table: an axis needs two finite points or more."));
    }
    match points.windows(2).position(|pair| pair[0] >= pair[1]) {
        None => Ok(()),
        Some(at) => Err(Error::invalid(format!(
            "Table: an axis must rise, but {} at index {at} is followed by {}.",
            points[at],
            points[at + 1]
        ))),
    }
}

/// A number as it would be typed: 400 and 4e-7.
fn plain(value: f64) -> String {
    let short = format!("{value:?}");
    short.strip_suffix(".0").unwrap_or(&short).to_owned()
}

/// Whether the points are evenly spaced, to rounding.
fn is_even(points: &[f64]) -> bool {
    let (first, last) = (points[0], points[points.len() - 1]);
    let (step, slack) = ((last - first) / (points.len() - 1) as f64, 2.0 * f64::EPSILON);
    let even = |(index, point): (usize, &f64)| {
        (first + index as f64 * step - point).abs() <= slack * (first.abs() + last.abs())
    };
    points.iter().enumerate().all(even)
}

impl Table {
    /// A table with rising `axes`, and finite `values` in row-major order. Together they may hold 2²⁴ numbers.
    pub fn new(axes: &[&[f64]], values: &[f64]) -> Result<Self> {
        let shape: Vec<_> = axes.iter().map(|axis| axis.len()).collect();
        if !(1..=2).contains(&axes.len()) || shape.iter().product::<usize>() != values.len() {
            return Err(Error::invalid(format!(
                "Table: it takes one or two axes and a value at each point, but has axes of {shape:?} points and {} values.",
                values.len()
            )));
        }
        Self::check_size("Table", values.len() + shape.iter().sum::<usize>())?;
        if let Some(at) = values.iter().position(|value| !value.is_finite()) {
            return Err(Error::invalid(format!("Table: value {at} is not finite.")));
        }
        let (mut entries, mut described) = (values.to_vec(), Vec::new());
        for points in axes {
            check_axis(points)?;
            described.push(Axis {
                start: entries.len(),
                len: points.len(),
                is_even: is_even(points),
            });
            entries.extend_from_slice(points);
        }
        Ok(Self::of(entries, described))
    }

    /// Entries for [`Op::Lookup`] alone.
    #[doc(hidden)]
    pub fn list(kernel: &str, entries: Vec<f64>) -> Result<Self> {
        Self::check_size(kernel, entries.len())?;
        Ok(Self::of(entries, Vec::new()))
    }

    fn check_size(kernel: &str, entries: usize) -> Result<()> {
        if entries <= MAX_ENTRIES {
            return Ok(());
        }
        Err(Error::invalid(format!(
            "{kernel}: {entries} numbers are more than the limit of {MAX_ENTRIES}."
        )))
    }

    fn of(entries: Vec<f64>, axes: Vec<Axis>) -> Self {
        let shared = Arc::new(Shared { entries, axes, copies: Mutex::default() });
        Self { shared, outside: Outside::default() }
    }

    /// Sets what it gives beyond its ends.
    #[must_use]
    pub fn outside(self, outside: Outside) -> Self {
        Self { outside, ..self }
    }

    /// Its value at a point, which has one coordinate for each axis.
    pub fn at(&self, point: impl AsRef<[Expr]>) -> Expr {
        let (point, axes) = (point.as_ref(), &self.shared.axes);
        if point.len() != axes.len() {
            let (axes, given) = (axes.len(), point.len());
            return graph::fail(Error::invalid(format!(
                "Table: it takes {axes} coordinates, not {given}."
            )));
        }
        let slot = graph::table_slot(self);
        let entry = |index: Expr| Expr::apply(Op::Lookup(slot), &[index]);
        // From the nearer point, so that both are met exactly.
        let between = |low: Expr, high: Expr, share: Expr| {
            share
                .lt(0.5)
                .select(low + share * (high - low), high + (share - 1.0).hold() * (high - low))
        };
        let point: Vec<_> = (0..axes.len()).map(|axis| self.admit(axis, point[axis])).collect();
        let (row, down) = self.locate(&axes[0], point[0], &entry);
        let Some(second) = axes.get(1) else {
            return between(entry(row), entry(row + 1.0), down);
        };
        let (column, across) = self.locate(second, point[1], &entry);
        let along = |first: Expr| between(entry(first), entry(first + 1.0), across);
        let corner = row * second.len as f64 + column;
        between(along(corner), along(corner + second.len as f64), down)
    }

    fn ends(&self, axis: &Axis) -> (f64, f64) {
        (self.shared.entries[axis.start], self.shared.entries[axis.start + axis.len - 1])
    }

    /// The coordinate that is looked up for `x` on the axis of this index.
    fn admit(&self, index: usize, x: Expr) -> Expr {
        let (first, last) = self.ends(&self.shared.axes[index]);
        match self.outside {
            Outside::Fail => {
                // A coordinate that was computed may pass an end by its rounding.
                let slack = 4.0 * f64::EPSILON * first.abs().max(last.abs());
                let is_beyond = x.lt(first - slack) | x.gt(last + slack);
                let axis = match self.shared.axes.len() {
                    1 => String::new(),
                    _ => format!(" on axis {index}"),
                };
                let reason = format!(
                    "reads a table beyond its range [{}, {}]{axis}. Check the units, or set the table's `outside` to clamp or to extrapolate.",
                    plain(first),
                    plain(last)
                );
                graph::guarded(x.clamp(first, last), is_beyond, reason)
            }
            Outside::Clamp => x.clamp(first, last),
            Outside::Nan => (x.ge(first) & x.le(last)).select(x, f64::NAN),
            Outside::Extrapolate => x,
        }
    }

    /// The cell that holds `x`, and how far through it `x` is.
    fn locate(&self, axis: &Axis, x: Expr, entry: &impl Fn(Expr) -> Expr) -> (Expr, Expr) {
        let (first, last) = self.ends(axis);
        let cells = axis.len - 1;
        if axis.is_even {
            // The last point is met exactly, and with its slope.
            let is_last = x.eq(last);
            let offset = (x - is_last.select(last, first)).hold() * (cells as f64 / (last - first));
            let place = offset + is_last.select(cells as f64, 0.0);
            let cell = place.floor().clamp(0.0, (cells - 1) as f64);
            return (cell, place - cell);
        }
        let (mut low, mut left) = (Expr::from(axis.start as f64), cells);
        while left > 1 {
            let middle = low + (left / 2) as f64;
            low = entry(middle).le(x).select(middle, low);
            left -= left / 2;
        }
        (low - axis.start as f64, (x - entry(low)) / (entry(low + 1.0) - entry(low)))
    }

    pub(super) fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.shared, &other.shared)
    }

    fn survives_as<R: Real>(&self, rounded: &[R]) -> bool {
        let Shared { entries, axes, .. } = &*self.shared;
        let values = &entries[..axes.first().map_or(entries.len(), |axis| axis.start)];
        let largest = values
            .iter()
            .filter(|value| value.is_finite())
            .fold(0.0, |most: f64, value| most.max(value.abs()));
        let rises = |axis: &Axis| {
            rounded[axis.start..][..axis.len].windows(2).all(|pair| (pair[1] - pair[0]).is_normal())
        };
        R::DTYPE.is_double()
            || ((largest == 0.0 || R::of(largest).is_normal()) && axes.iter().all(rises))
    }

    /// Its entries in the memory of the call's backend.
    #[doc(hidden)]
    pub fn resident<R: Real>(&self, call: &Call<'_>) -> Result<Arc<Array<R>>> {
        let place = call.backend().memory().map(|memory| memory.id());
        let copies = || self.shared.copies.lock().unwrap_or_else(PoisonError::into_inner);
        let here = |copy: &Resident| copy.1.clone().downcast().ok().filter(|_| copy.0 == place);
        if let Some(found) = copies().iter().find_map(here) {
            return Ok(found);
        }
        let entries: Vec<R> = self.shared.entries.iter().map(|&entry| R::of(entry)).collect();
        if !self.survives_as(&entries) {
            return Err(Error::invalid(format!(
                "{}: {} cannot hold a table's values, or tell its points apart. Change its units, or use float64.",
                call.kernel(),
                R::DTYPE
            )));
        }
        let copy = Arc::new(call.adopt(Array::from_vec(entries, [self.shared.entries.len()])?)?);
        copies().push((place, copy.clone()));
        Ok(copy)
    }
}

impl fmt::Debug for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shape: Vec<_> = self.shared.axes.iter().map(|axis| axis.len).collect();
        write!(f, "Table({shape:?})")
    }
}
