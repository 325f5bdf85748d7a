//! Reductions over any axes, and running sums.

use tercet::arrays;
use tercet_core::contracts::Fold;
use tercet_core::{Class, ElementType};

use crate::array::Array;
use crate::error::{Result, refuse};
use crate::number::{Number, Operand};
use crate::session::Site;
use crate::shape::{self, Shape, Tuple, around};
use crate::with_scalar;

/// What is found over some axes.
#[derive(Clone, Copy, Debug, PartialEq)]
#[expect(missing_docs, reason = "they are named as in NumPy")]
pub enum Reduction {
    Sum,
    Prod,
    Mean,
    /// The sum of squares is divided by the count less this correction.
    Var(f64),
    /// Likewise.
    Std(f64),
    Min,
    Max,
    ArgMin,
    ArgMax,
    Any,
    All,
    CountNonzero,
}

/// The type of a sum or a product: integers are widened to 64 bits.
pub(super) fn accumulator(element: ElementType) -> ElementType {
    match element.class() {
        Class::Bool | Class::Signed => ElementType::I64,
        Class::Unsigned => ElementType::U64,
        _ => element,
    }
}

pub(super) fn check_ordered(kernel: &str, array: &Array) -> Result<()> {
    if array.element().is_complex() {
        refuse!(Type, "{kernel}: complex numbers have no order. Take abs() or .real first.");
    }
    Ok(())
}

impl Site<'_> {
    /// Each run of neighbouring axes is one pass, from the last to the first. The axes ascend.
    fn fold_over(
        &self,
        kernel: &'static str,
        fold: Fold,
        array: &Array,
        axes: &[usize],
    ) -> Result<Array> {
        if axes.is_empty() {
            return self.fold(kernel, fold, array, 0..0);
        }
        let mut runs = axes.chunk_by(|a, b| a + 1 == *b).rev();
        runs.try_fold(array.clone(), |array, run| {
            self.fold(kernel, fold, &array, run[0]..run[0] + run.len())
        })
    }

    fn mean(&self, array: &Array, axes: &[usize], correction: f64) -> Result<Array> {
        let count: usize = axes.iter().map(|&axis| array.shape()[axis]).product();
        let terms = if array.element().is_integer() {
            self.cast(array, ElementType::F64)?
        } else {
            array.clone()
        };
        let divisor = count as f64 - correction;
        // With no degree of freedom left the result is NaN.
        self.binary(
            "divide",
            self.fold_over("sum", Fold::Sum, &terms, axes)?,
            if divisor > 0.0 { divisor } else { f64::NAN },
        )
    }

    fn variance(&self, array: &Array, axes: &[usize], correction: f64) -> Result<Array> {
        let mean = with_kept(self.mean(array, axes, 0.0)?, axes)?;
        self.mean(&self.binary("squared_distance", array, mean)?, axes, correction)
    }

    /// A reduction over the given axes, or over all. An index over several axes counts their elements in row-major order.
    pub fn reduce(
        &self,
        reduction: Reduction,
        array: &Array,
        axes: Option<&[isize]>,
        keepdims: bool,
    ) -> Result<Array> {
        let kernel = match reduction {
            Reduction::Sum | Reduction::CountNonzero => "sum",
            Reduction::Prod => "prod",
            Reduction::Mean => "mean",
            Reduction::Var(_) => "var",
            Reduction::Std(_) => "std",
            Reduction::Min | Reduction::All => "min",
            Reduction::Max | Reduction::Any => "max",
            Reduction::ArgMin => "argmin",
            Reduction::ArgMax => "argmax",
        };
        let mut axes = shape::axes(kernel, axes, array.ndim())?;
        axes.sort_unstable();
        let extreme = |fold| {
            check_ordered(kernel, array).and_then(|()| self.fold_over(kernel, fold, array, &axes))
        };
        let result = match reduction {
            Reduction::Sum => self.fold_over(kernel, Fold::Sum, array, &axes)?,
            Reduction::Prod => self.product(&self.session.vectors(array, &axes)?)?,
            Reduction::Mean => self.mean(array, &axes, 0.0)?,
            Reduction::Var(correction) => self.variance(array, &axes, correction)?,
            Reduction::Std(correction) => {
                self.apply("sqrt", &[self.variance(array, &axes, correction)?.into()])?
            }
            Reduction::Min => extreme(Fold::Min)?,
            Reduction::Max => extreme(Fold::Max)?,
            Reduction::ArgMin | Reduction::ArgMax => {
                check_ordered(kernel, array)?;
                let fold = if reduction == Reduction::ArgMin { Fold::ArgMin } else { Fold::ArgMax };
                match *axes {
                    [axis] => self.fold(kernel, fold, array, axis..axis + 1)?,
                    _ => {
                        let rows = self.session.vectors(array, &axes)?;
                        self.fold(kernel, fold, &rows, rows.ndim() - 1..rows.ndim())?
                    }
                }
            }
            Reduction::CountNonzero => {
                self.fold_over(kernel, Fold::Sum, &self.truth(array)?, &axes)?
            }
            Reduction::Any | Reduction::All if array.size() == 0 => {
                let kept: Shape = (0..array.ndim())
                    .filter(|axis| !axes.contains(axis))
                    .map(|axis| array.shape()[axis])
                    .collect();
                self.full(ElementType::Bool, &kept, Number::Bool(reduction == Reduction::All))?
            }
            Reduction::Any => self.fold_over(kernel, Fold::Max, &self.truth(array)?, &axes)?,
            Reduction::All => self.fold_over(kernel, Fold::Min, &self.truth(array)?, &axes)?,
        };
        if keepdims { with_kept(result, &axes) } else { Ok(result) }
    }

    /// A sum or a product in a type that the caller names.
    pub fn in_type(
        &self,
        array: &Array,
        element: Option<ElementType>,
        work: impl FnOnce(&Array) -> Result<Array>,
    ) -> Result<Array> {
        match element {
            None => work(array),
            Some(element) if element == array.element() => self.cast(&work(array)?, element),
            Some(element) => self.cast(&work(&self.session.astype(array, element)?)?, element),
        }
    }

    /// The running sums or products along an axis. With `has_initial` they start with that of no element.
    pub fn accumulate(
        &self,
        is_product: bool,
        array: &Array,
        axis: Option<isize>,
        has_initial: bool,
    ) -> Result<Array> {
        let kernel = if is_product { "cumulative_prod" } else { "cumulative_sum" };
        let axis = match axis {
            None if array.ndim() != 1 => {
                refuse!(Value, "{kernel}: name an axis of the shape {}.", Tuple(array.shape()))
            }
            axis => shape::axis(axis.unwrap_or(0), array.ndim())?,
        };
        let element = accumulator(array.element());
        let result = match element.dtype() {
            _ if is_product => self.running_product(array, axis)?,
            Some(dtype) => {
                with_scalar!(dtype, T => self.adopt(arrays::cumulative_sum(&self.context, array.view::<T>()?, axis)?)?)
            }
            None => {
                let mut sums = self.empty(element, array.shape())?;
                if array.size() > 0 {
                    let sizes = around(array.shape(), axis..axis + 1);
                    let call = self.begin(kernel, element)?;
                    let terms = self.packed(&self.cast(array, element)?, &sizes)?;
                    call.backend().running_sum(
                        &call,
                        terms.elements()?,
                        sums.elements_mut()?.reshape(sizes)?,
                    )?;
                }
                sums
            }
        };
        if !has_initial {
            return Ok(result);
        }
        let mut first = Shape::from(array.shape());
        first[axis] = 1;
        self.concat(
            &[self.full(element, &first, Number::Integer(is_product.into()))?, result],
            Some(axis as isize),
        )
    }

    /// The differences of neighbours along an axis, taken `order` times, after the array is extended at either end.
    pub fn diff(
        &self,
        array: &Array,
        axis: isize,
        order: usize,
        ends: [Option<&Operand>; 2],
    ) -> Result<Array> {
        let along = shape::axis(axis, array.ndim())?;
        let mut slab = Shape::from(array.shape());
        slab[along] = 1;
        let extension = |end: &Operand| match end {
            Operand::Number(number) => self.full(
                crate::promotion::common_type("diff", &[array.into(), end.clone()])?,
                &slab,
                *number,
            ),
            Operand::Array(end) if end.ndim() == 0 => end.broadcast(&slab),
            Operand::Array(end) => Ok(end.clone()),
        };
        let parts = [ends[0].map(extension), Some(Ok(array.clone())), ends[1].map(extension)];
        let parts = parts.into_iter().flatten().collect::<Result<Vec<_>>>()?;
        let mut result = if parts.len() == 1 && order > 0 && array.shape()[along] > 0 {
            array.clone()
        } else {
            self.concat(&parts, Some(axis))?
        };
        let name = if result.element() == ElementType::Bool { "not_equal" } else { "subtract" };
        for len in (1..=result.shape()[along]).rev().take(order) {
            result =
                self.binary(name, result.part(along, 1..len)?, result.part(along, 0..len - 1)?)?;
        }
        Ok(result)
    }
}

/// A result with the ascending axes that it has lost, each of extent 1.
fn with_kept(result: Array, axes: &[usize]) -> Result<Array> {
    axes.iter().try_fold(result, |result, &axis| result.with_axis(axis))
}
