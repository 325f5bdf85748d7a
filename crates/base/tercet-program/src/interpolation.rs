//! A table's value inside a traced function.

use tercet_core::Error;
use tercet_core::tape::Op;

use crate::table::Axis;
use crate::{Expr, Outside, Table, fail, graph, guarded};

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
                guarded(x.clamp(first, last), is_beyond, reason)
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
}

/// A number as it would be typed: 400 and 4e-7.
fn plain(value: f64) -> String {
    let short = format!("{value:?}");
    short.strip_suffix(".0").unwrap_or(&short).to_owned()
}
