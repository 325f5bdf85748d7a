//! Arrays made from a few numbers.

use tercet::DType;
use tercet_core::{Class, ElementType};

use crate::array::Array;
use crate::error::{Result, refuse};
use crate::number::{Number, Operand};
use crate::promotion::{floating, result_type};
use crate::session::Site;
use crate::shape::Tuple;

impl Site<'_> {
    /// `start + i·step` for each `i` below `count`. It is formed in double precision wherever the device has that.
    fn progression(
        &self,
        element: ElementType,
        count: usize,
        start: Number,
        step: Number,
    ) -> Result<Array> {
        let has_double = self.context.backend().admit("arange", DType::F64).is_ok();
        let is_double = has_double || element.dtype().is_none_or(DType::is_double);
        let steps = self.binary(
            "multiply",
            self.count_up(floating(false, is_double).into(), count)?,
            Operand::Number(step),
        )?;
        self.binary("add", steps, Operand::Number(start))
    }

    fn rounded(&self, array: Array, element: ElementType) -> Result<Array> {
        if array.element() == element { Ok(array) } else { self.session.astype(&array, element) }
    }

    /// The numbers from `start`, `step` apart, that lie before `stop`.
    pub fn arange(
        &self,
        [start, stop, step]: [Number; 3],
        element: Option<ElementType>,
    ) -> Result<Array> {
        let own =
            result_type("arange", [ElementType::I64], [start, stop, step].map(Number::element))?;
        let element = element.unwrap_or(own);
        if own.is_complex() || element == ElementType::Bool {
            refuse!(
                Type,
                "arange: it counts in integers or reals, not in {}.",
                if own.is_complex() { own } else { element }
            );
        }
        let [from, to, by] = [start, stop, step].map(|number| number.value().re);
        let count = ((to - from) / by).ceil();
        if by == 0.0 || count.is_nan() || count >= isize::MAX as f64 {
            refuse!(Value, "arange: there is no array from {from} to {to} in steps of {by}.");
        }
        let ([Number::Integer(start), Number::Integer(stop), Number::Integer(step)], true) =
            ([start, stop, step], element.is_integer())
        else {
            return self.rounded(
                self.progression(element, count as usize, Number::Real(from), Number::Real(by))?,
                element,
            );
        };
        let count = if (stop > start) == (step > 0) {
            stop.abs_diff(start).div_ceil(step.unsigned_abs()) as usize
        } else {
            0
        };
        for end in [start, start + step * count.saturating_sub(1) as i128]
            .into_iter()
            .filter(|_| count > 0)
        {
            Number::Integer(end).word(element)?;
        }
        if (start, step) == (0, 1) {
            return self.count_up(element, count);
        }
        // The ends are in range, so whatever wraps round on the way comes right.
        let wrapped = |whole: i128| Operand::Number(Number::Integer((whole as i64).into()));
        let steps =
            self.binary("multiply", self.count_up(ElementType::I64, count)?, wrapped(step))?;
        self.cast(&self.binary("add", steps, wrapped(start))?, element)
    }

    /// `count` evenly spaced numbers from `start`, which end on `stop` or one step before it.
    pub fn linspace(
        &self,
        [start, stop]: [Number; 2],
        count: usize,
        has_endpoint: bool,
        element: Option<ElementType>,
    ) -> Result<Array> {
        let own = result_type("linspace", [ElementType::F64], [start, stop].map(Number::element))?;
        let steps = count.saturating_sub(has_endpoint.into()).max(1) as f64;
        let from = start.value();
        let to = stop.value();
        // The distance between two finite ends may overflow.
        let step =
            if (to - from).is_finite() { (to - from) / steps } else { to / steps - from / steps };
        let number = |value: tercet::Complex64| {
            if own.is_complex() { Number::Complex(value) } else { Number::Real(value.re) }
        };
        let element = element.unwrap_or(own);
        let mut points = self.progression(element, count, number(from), number(step))?;
        if has_endpoint && count > 1 {
            self.fill("linspace", number(to), &mut points.part(0, count - 1..count)?)?;
        }
        if element.class() <= Class::Signed {
            points = self.apply("floor", &[points.into()])?;
        }
        self.rounded(points, element)
    }

    /// A matrix with ones on the diagonal that lies `offset` columns right of the main one.
    pub fn eye(&self, shape: [usize; 2], offset: isize, element: ElementType) -> Result<Array> {
        let matrix = self.full(element, &shape, Number::Integer(0))?;
        self.fill("eye", Number::Integer(1), &mut matrix.diagonal(offset, [0, 1])?).map(|()| matrix)
    }

    /// The matrices with zeros below such a diagonal, or above it.
    pub fn triangle(&self, array: &Array, offset: isize, is_upper: bool) -> Result<Array> {
        let &[.., rows, columns] = array.shape() else {
            refuse!(
                Value,
                "a triangle needs two axes or more, but the shape is {}.",
                Tuple(array.shape())
            );
        };
        let offset = Operand::Number(Number::Integer(
            (offset as i128).clamp(-(rows as i128), columns as i128),
        ));
        let ends =
            self.binary("add", self.count_up(ElementType::I64, rows)?.with_axis(1)?, offset)?;
        let is_kept = self.binary(
            if is_upper { "greater_equal" } else { "less_equal" },
            self.count_up(ElementType::I64, columns)?,
            ends,
        )?;
        self.either(&is_kept, array, Operand::Number(Number::Bool(false)))
    }
}
