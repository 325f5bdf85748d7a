//! Tables that traced functions interpolate.

use std::any::Any;
use std::fmt;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use tercet_core::{Array, Call, Error, MemoryId, Real, Result};

use crate::spline;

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
    /// The line or the cubic of the last interval.
    Extrapolate,
}

/// How a [`Table`] joins its values.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Interpolation {
    /// By straight lines.
    #[default]
    Linear,
    /// By a cubic spline with the not-a-knot condition, which has two continuous derivatives.
    Cubic,
    /// By cubics that do not overshoot the values (Fritsch and Butland, 1984), along the last axis first.
    Pchip,
}

/// Values on a grid of up to three axes, which traced functions interpolate.
///
/// It is sent to a device when it is first used there, and stays. Clones share that copy.
#[derive(Clone)]
pub struct Table {
    pub(crate) shared: Arc<Shared>,
    pub(crate) outside: Outside,
    pub(crate) interpolation: Interpolation,
}

type Resident = (Option<MemoryId>, Arc<dyn Any + Send + Sync>);

pub(crate) struct Shared {
    /// The values, any slopes of a spline, and then each axis.
    pub(crate) entries: Vec<f64>,
    pub(crate) axes: Vec<Axis>,
    /// What bounds the values over any range of an axis.
    pub(crate) summary: OnceLock<Table>,
    copies: Mutex<Vec<Resident>>,
}

pub(crate) struct Axis {
    pub(crate) start: usize,
    pub(crate) len: usize,
    pub(crate) is_even: bool,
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
    /// A linear table with rising `axes`, and finite `values` in row-major order. Together they may hold 2²⁴ numbers.
    pub fn new(axes: &[&[f64]], values: &[f64]) -> Result<Self> {
        Self::with_interpolation(axes, values, Interpolation::Linear)
    }

    /// The same with another way to join the values. For a spline, each axis doubles the numbers that are kept.
    pub fn with_interpolation(
        axes: &[&[f64]],
        values: &[f64],
        interpolation: Interpolation,
    ) -> Result<Self> {
        let shape: Vec<_> = axes.iter().map(|axis| axis.len()).collect();
        if !(1..=3).contains(&axes.len()) || shape.iter().product::<usize>() != values.len() {
            return Err(Error::invalid(format!(
                "Table: it takes one to three axes and a value at each point, but has axes of {shape:?} points and {} values.",
                values.len()
            )));
        }
        let doublings = if interpolation == Interpolation::Cubic { axes.len() } else { 0 };
        Self::check_size("Table", (values.len() << doublings) + shape.iter().sum::<usize>())?;
        if let Some(at) = values.iter().position(|value| !value.is_finite()) {
            return Err(Error::invalid(format!("Table: value {at} is not finite.")));
        }
        let (mut entries, mut described) = (values.to_vec(), Vec::new());
        axes.iter().try_for_each(|points| check_axis(points))?;
        for axis in 0..doublings {
            let slopes = spline::slopes(axes[axis], &entries, shape[axis + 1..].iter().product());
            entries.extend(slopes);
        }
        for points in axes {
            described.push(Axis {
                start: entries.len(),
                len: points.len(),
                is_even: is_even(points),
            });
            entries.extend_from_slice(points);
        }
        Ok(Self { interpolation, ..Self::of(entries, described) })
    }

    /// Entries for `Op::Lookup` alone.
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

    pub(crate) fn of(entries: Vec<f64>, axes: Vec<Axis>) -> Self {
        let shared =
            Arc::new(Shared { entries, axes, summary: OnceLock::new(), copies: Mutex::default() });
        Self { shared, outside: Outside::default(), interpolation: Interpolation::default() }
    }

    /// Sets what it gives beyond its ends.
    #[must_use]
    pub fn outside(self, outside: Outside) -> Self {
        Self { outside, ..self }
    }

    pub(crate) fn has_entries_of(&self, other: &Self) -> bool {
        let [own, others] =
            [self, other].map(|table| bytemuck::cast_slice::<_, u64>(&table.shared.entries));
        Arc::ptr_eq(&self.shared, &other.shared) || own == others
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
