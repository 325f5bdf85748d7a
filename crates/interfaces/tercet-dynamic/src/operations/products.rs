//! Products of the elements along an axis.
//!
//! They are formed as trees, whose partial products could overflow where the whole does not. So a real or a
//! complex number is carried as a factor near 1 and a power of two, on a last axis of their own.

use tercet::trace::{ComplexExpr, Expr, Function};
use tercet::{Arg, DType, Output};

use super::reductions::accumulator;
use crate::array::Array;
use crate::error::Result;
use crate::number::Number;
use crate::session::Site;
use crate::shape::joined;
use crate::with_real;

/// Lifts the least subnormal number of either precision into the normal range.
const LIFT: f64 = 60.0;

/// So many numbers near 1 are multiplied in one pass. Their product stays far within the range of float32.
const GROUP: usize = 16;

/// The parts of a number near 1, and then its power of two. Zero, infinity and NaN stay as they are.
fn normalised(parts: &[Expr], power: Expr) -> Vec<Expr> {
    let size = parts[0].abs().max(parts[parts.len() - 1].abs());
    let lift = size.lt(1.0).select(LIFT, 0.0);
    let own = (size.gt(0.0) & size.is_finite()).select(size.scale(lift).exponent() - lift, 0.0);
    parts.iter().map(|part| part.scale(-own)).chain([power + own]).collect()
}

/// The product of two numbers in that form, which may no longer be near 1.
fn product_of(a: &[Expr], b: &[Expr]) -> Vec<Expr> {
    match *a {
        [value, power] => vec![value * b[0], power + b[1]],
        _ => {
            let product = ComplexExpr::new(a[0], a[1]) * ComplexExpr::new(b[0], b[1]);
            vec![product.re, product.im, a[2] + b[2]]
        }
    }
}

fn multiplied(factors: impl Iterator<Item = Vec<Expr>>) -> Vec<Expr> {
    let product = factors.reduce(|a, b| product_of(&a, &b)).expect("there is a factor");
    let (parts, power) = product.split_at(product.len() - 1);
    normalised(parts, power[0])
}

impl Site<'_> {
    /// A function of vectors on the last axes of real arrays.
    fn of_vectors(
        &self,
        function: &Function<'_>,
        vectors: &[&Array],
        target: Array,
    ) -> Result<Array> {
        with_real!(target.dtype()?, R => {
            let args = vectors.iter().map(|vector| Ok(Arg::vector(vector.view::<R>()?)?)).collect::<Result<Vec<_>>>()?;
            let mut parts = target.parts()?;
            let output = Output::from(parts.view_mut::<R>()?);
            tercet::elementwise::apply_into(&self.context, function, &args, [output], &Default::default())?;
        });
        Ok(target)
    }

    /// A fresh array of the factors in the form that they are multiplied in.
    fn factors(&self, array: &Array) -> Result<Array> {
        let Some(dtype) = array.element().dtype() else {
            return self.duplicate(array, accumulator(array.element()));
        };
        let function = Function::with_inputs(dtype.parts(), |parts| normalised(parts, 0.0.into()))?;
        self.of_vectors(
            &function,
            &[&array.parts()?],
            self.empty(array.element().real(), &joined([array.shape(), &[dtype.parts() + 1]]))?,
        )
    }

    /// Fewer factors with the same product over the last axis, each of which stands for a group of elements.
    fn grouped_factors(&self, array: &Array) -> Result<Array> {
        let axis = array.ndim() - 1;
        let len = array.shape()[axis];
        let groups = len / GROUP;
        let Some(dtype) = array.element().dtype().filter(|_| groups > 0) else {
            return self.factors(array);
        };
        let function = Function::with_inputs(GROUP * dtype.parts(), |group| {
            multiplied(group.chunks(dtype.parts()).map(|parts| normalised(parts, 0.0.into())))
        })?;
        let slice = |index| array.part(axis, index * groups..(index + 1) * groups)?.parts();
        let slices = (0..GROUP).map(slice).collect::<Result<Vec<_>>>()?;
        let shape = joined([&array.shape()[..axis], &[groups, dtype.parts() + 1]]);
        let whole = self.of_vectors(
            &function,
            &slices.iter().collect::<Vec<_>>(),
            self.empty(array.element().real(), &shape)?,
        )?;
        if len == groups * GROUP {
            return Ok(whole);
        }
        let rest = self.factors(&array.part(axis, groups * GROUP..len)?)?;
        self.concat(&[whole, rest], Some(axis as isize))
    }

    fn times(&self, a: &Array, b: &Array) -> Result<Array> {
        if a.element().is_integer() {
            return self.binary("multiply", a, b);
        }
        let width = a.shape()[a.ndim() - 1];
        let function = Function::with_inputs(2 * width, |both| {
            multiplied(both.chunks(width).map(<[_]>::to_vec))
        })?;
        self.of_vectors(&function, &[a, b], self.empty(a.element(), a.shape())?)
    }

    /// Factors as plain numbers again.
    fn plain(&self, factors: &Array, dtype: Option<DType>) -> Result<Array> {
        let Some(dtype) = dtype else { return self.contiguous(factors) };
        // Beyond this power every number overflows or vanishes.
        let reach =
            if self.context.backend().admit("prod", dtype)?.is_double() { 1200.0 } else { 200.0 };
        let function = Function::with_inputs(dtype.parts() + 1, |given| {
            let (parts, power) = given.split_at(dtype.parts());
            parts.iter().map(|part| part.scale(power[0].clamp(-reach, reach))).collect::<Vec<_>>()
        })?;
        self.of_vectors(
            &function,
            &[factors],
            self.empty(dtype.into(), &factors.shape()[..factors.ndim() - 1])?,
        )
    }

    /// The product over the last axis.
    pub(super) fn product(&self, array: &Array) -> Result<Array> {
        let axis = array.ndim() - 1;
        if array.size() == 0 {
            return self.full(
                accumulator(array.element()),
                &array.shape()[..axis],
                Number::Integer(1),
            );
        }
        let mut factors = self.grouped_factors(array)?;
        while let len @ 2.. = factors.shape()[axis] {
            let half = len / 2;
            let kept = len.div_ceil(2);
            let paired =
                self.times(&factors.part(axis, 0..half)?, &factors.part(axis, kept..len)?)?;
            self.write("prod", &paired, &mut factors.part(axis, 0..half)?)?;
            factors = factors.part(axis, 0..kept)?;
        }
        self.duplicate(
            &self.plain(&factors, array.element().dtype())?.arranged(0..axis)?,
            accumulator(array.element()),
        )
    }

    /// The running products, by Brent and Kung's scan, which multiplies each element about twice.
    pub(super) fn running_product(&self, array: &Array, axis: usize) -> Result<Array> {
        if array.size() == 0 {
            return self.empty(accumulator(array.element()), array.shape());
        }
        let factors = self.factors(array)?;
        let len = array.shape()[axis];
        // Multiplies every `2·reach`-th element from `first` by the one `reach` before it.
        let join = |first: usize, reach: usize| {
            if first >= len {
                return Ok(());
            }
            let mut later = factors.every(axis, first..len, 2 * reach)?;
            let product =
                self.times(&factors.every(axis, first - reach..len - reach, 2 * reach)?, &later)?;
            self.write("cumulative_prod", &product, &mut later)
        };
        let reaches = (0..len.ilog2()).map(|level| 1 << level);
        reaches.clone().try_for_each(|reach| join(2 * reach - 1, reach))?;
        reaches.rev().try_for_each(|reach| join(3 * reach - 1, reach))?;
        self.plain(&factors, array.element().dtype())
    }
}
