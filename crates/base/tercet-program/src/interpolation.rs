//! A table's value inside a traced function.

use tercet_core::Error;
use tercet_core::tape::Op;

use crate::table::Axis;
use crate::{Condition, Expr, Interpolation, Outside, Reason, Table, fail, graph, guarded};

/// Where a coordinate lies on its axis.
struct Place {
    /// The interval that holds it.
    cell: Expr,
    /// How far through the interval it is.
    share: Expr,
}

/// A point in a table that the present recording refers to.
struct Point<'a> {
    table: &'a Table,
    slot: u32,
    places: Vec<Place>,
}

/// From the nearer point, so that both are met exactly.
fn line([low, high]: [Expr; 2], share: Expr) -> Expr {
    share.lt(0.5).select(low + share * (high - low), high + (share - 1.0).hold() * (high - low))
}

/// The cubic with these values and slopes at the shares 0 and 1.
fn hermite(values: [Expr; 2], slopes: [Expr; 2], share: Expr) -> Expr {
    let rise = values[1] - values[0];
    let rest = (1.0 - share).hold();
    line(values, share) + share * rest * ((slopes[0] - rise) * rest + (rise - slopes[1]) * share)
}

fn have_one_sign(a: Expr, b: Expr) -> Condition {
    (a.gt(0.0) & b.gt(0.0)) | (a.lt(0.0) & b.lt(0.0))
}

/// A neighbouring interval's secant and width, where those of the interval itself are its rise and 1.
#[derive(Clone, Copy)]
struct Neighbour {
    secant: Expr,
    width: Expr,
}

impl Neighbour {
    /// The slope at the point that the two share: a harmonic mean of the secants, or 0 at an extremum.
    fn shared_slope(self, rise: Expr) -> Expr {
        let weights = [2.0 + self.width, 1.0 + 2.0 * self.width];
        let mean = rise * (self.secant / (weights[0] * rise + weights[1] * self.secant)).hold();
        have_one_sign(rise, self.secant).select((weights[0] + weights[1]) * mean, 0.0)
    }

    /// The slope at the interval's other point, where that ends the axis: a parabola's, cut so as not to overshoot.
    fn end_slope(self, rise: Expr) -> Expr {
        let slope = ((2.0 + self.width) * rise - self.secant) / (1.0 + self.width);
        let is_steep = !have_one_sign(rise, self.secant) & slope.abs().gt(3.0 * rise.abs());
        have_one_sign(slope, rise).select(is_steep.select(3.0 * rise, slope), 0.0)
    }
}

impl Point<'_> {
    fn entry(&self, index: Expr) -> Expr {
        Expr::apply(Op::Lookup(self.slot), &[index])
    }

    /// The width of an interval, in units of the mean.
    fn width(&self, axis: &Axis, cell: Expr) -> Expr {
        if axis.is_even {
            return 1.0.into();
        }
        let (first, last) = self.table.ends(axis);
        let [low, high] = [0, 1].map(|end| self.entry(cell + (axis.start + end) as f64));
        (high - low).hold() * ((axis.len - 1) as f64 / (last - first))
    }

    /// Interpolates along the axes from `depth` on, in the block of entries that starts at `origin`.
    fn within(&self, depth: usize, origin: Expr) -> Expr {
        let axes = &self.table.shared.axes;
        let Some((axis, &Place { cell, share })) = axes.get(depth).zip(self.places.get(depth))
        else {
            return self.entry(origin);
        };
        let elements = |axes: &[Axis]| axes.iter().map(|axis| axis.len).product::<usize>();
        let stride = elements(&axes[depth + 1..]) as f64;
        let at = |point: Expr, block: usize| {
            self.within(depth + 1, origin + point * stride + block as f64)
        };
        let ends = |block: usize| [cell, cell + 1.0].map(|point| at(point, block));
        let values = ends(0);
        match self.table.interpolation {
            Interpolation::Cubic => {
                let slopes =
                    ends(elements(axes) << depth).map(|slope| slope * self.width(axis, cell));
                hermite(values, slopes, share)
            }
            Interpolation::Pchip if axis.len > 2 => {
                let last = (axis.len - 2) as f64;
                let neighbour = |other: Expr, rise: Expr| {
                    let width = self.width(axis, other) / self.width(axis, cell);
                    Neighbour { secant: rise / width, width }
                };
                let [before, after] = [(cell - 1.0).max(0.0), (cell + 1.0).min(last)];
                let left = neighbour(before, values[0] - at(before, 0));
                let right = neighbour(after, at(after + 1.0, 0) - values[1]);
                let rise = values[1] - values[0];
                let slopes = [
                    cell.eq(0.0).select(right.end_slope(rise), left.shared_slope(rise)),
                    cell.eq(last).select(left.end_slope(rise), right.shared_slope(rise)),
                ];
                hermite(values, slopes, share)
            }
            _ => line(values, share),
        }
    }
}

impl Table {
    /// Its value at a point, which has one coordinate for each axis.
    pub fn at(&self, point: impl AsRef<[Expr]>) -> Expr {
        let (point, axes) = (point.as_ref(), &self.shared.axes);
        if point.len() != axes.len() {
            let (axes, given) = (axes.len(), point.len());
            return fail(Error::invalid(format!(
                "Table: it takes {axes} coordinates, not {given}."
            )));
        }
        let slot = graph::table_slot(self);
        let entry = |index: Expr| Expr::apply(Op::Lookup(slot), &[index]);
        let admitted: Vec<_> = (0..axes.len()).map(|axis| self.admit(axis, point[axis])).collect();
        let places = axes.iter().zip(&admitted).map(|(axis, &x)| self.locate(axis, x, &entry));
        let value = Point { table: self, slot, places: places.collect() }.within(0, 0.0.into());
        Expr::apply(Op::Interpolated(slot), &[&[value], &admitted[..]].concat())
    }

    /// The interval of an axis that holds `x`, or the nearest one. The table is in `slot`.
    pub(crate) fn cell(&self, axis: &Axis, slot: u32, x: Expr) -> Expr {
        self.locate(axis, x, &|index| Expr::apply(Op::Lookup(slot), &[index])).cell
    }

    pub(crate) fn ends(&self, axis: &Axis) -> (f64, f64) {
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
                guarded(x.clamp(first, last), is_beyond, Reason::of_the_call(reason))
            }
            Outside::Clamp => x.clamp(first, last),
            Outside::Nan => (x.ge(first) & x.le(last)).select(x, f64::NAN),
            Outside::Extrapolate => x,
        }
    }

    fn locate(&self, axis: &Axis, x: Expr, entry: &impl Fn(Expr) -> Expr) -> Place {
        let (first, last) = self.ends(axis);
        let cells = axis.len - 1;
        if axis.is_even {
            // The last point is met exactly, and with its slope.
            let is_last = x.eq(last);
            let offset = (x - is_last.select(last, first)).hold() * (cells as f64 / (last - first));
            let place = offset + is_last.select(cells as f64, 0.0);
            let cell = place.floor().clamp(0.0, (cells - 1) as f64);
            return Place { cell, share: place - cell };
        }
        let (mut low, mut left) = (Expr::from(axis.start as f64), cells);
        while left > 1 {
            let middle = low + (left / 2) as f64;
            low = entry(middle).le(x).select(middle, low);
            left -= left / 2;
        }
        Place {
            cell: low - axis.start as f64,
            share: (x - entry(low)) / (entry(low + 1.0) - entry(low)),
        }
    }
}

/// A number as it would be typed: 400 and 4e-7.
fn plain(value: f64) -> String {
    let short = format!("{value:?}");
    short.strip_suffix(".0").unwrap_or(&short).to_owned()
}
