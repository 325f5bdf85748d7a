//! Sums of products over shared axes, which keep the type of integers.

use tercet::linalg;
use tercet_core::contracts::Fold;

use crate::array::Array;
use crate::error::{Result, refuse};
use crate::number::Number;
use crate::promotion::result_type;
use crate::session::Site;
use crate::shape::{self, Shape, Tuple, joined};
use crate::with_scalar;

/// A product of integers forms about this many terms at a time.
const TERMS_IN_A_PIECE: usize = 1 << 20;

impl Site<'_> {
    /// The products of matrices of one type, whose leading axes broadcast to `batch`.
    fn matrix_products(&self, a: &Array, b: &Array, batch: &[usize]) -> Result<Array> {
        let (&[.., rows, terms], &[.., columns]) = (a.shape(), b.shape()) else {
            unreachable!("they are matrices")
        };
        let shape = joined([batch, &[rows, columns]]);
        if let Some(dtype) = a.element().dtype() {
            let mut product = self.empty(a.element(), &shape)?;
            with_scalar!(dtype, T => linalg::matmul_into(&self.context, a.view::<T>()?, b.view()?, product.view_mut()?)?);
            return Ok(product);
        }
        let mut product = self.full(a.element(), &shape, Number::Bool(false))?;
        let a = self.local(a)?.with_axis(a.ndim())?;
        let b = self.local(b)?.with_axis(b.ndim() - 2)?;
        let step = (TERMS_IN_A_PIECE / product.size().max(1)).max(1);
        for some in (0..terms).step_by(step).map(|first| first..terms.min(first + step)) {
            let factors = self.binary(
                "multiply",
                a.part(a.ndim() - 2, some.clone())?,
                b.part(b.ndim() - 2, some)?,
            )?;
            let sums =
                self.fold("matmul", Fold::Sum, &factors, batch.len() + 1..batch.len() + 2)?;
            product = self.binary("add", &product, self.cast(&sums, product.element())?)?;
        }
        Ok(product)
    }

    fn alike(&self, kernel: &str, a: &Array, b: &Array) -> Result<[Array; 2]> {
        let element = result_type(kernel, [a.element(), b.element()], [])?;
        for own in
            [a, b].into_iter().filter(|array| array.home().is_none() && element.dtype().is_some())
        {
            self.check_digits("an operand", own)?;
        }
        Ok([self.cast(a, element)?, self.cast(b, element)?])
    }

    /// `a @ b`, by NumPy's rules for vectors and batches.
    pub fn matmul(&self, a: &Array, b: &Array) -> Result<Array> {
        let [a, b] = self.alike("matmul", a, b)?;
        let product = shape::Product::of(a.shape(), b.shape())?;
        let left = if a.ndim() == 1 { a.with_axis(0)? } else { a };
        let right = if b.ndim() == 1 { b.with_axis(1)? } else { b };
        self.packed(&self.matrix_products(&left, &right, &product.batch)?, &product.result)
    }

    /// The sum over the pairs of axes in `summed`. The result has the `shared` pairs, then the other axes of `a`, then those of `b`.
    pub(crate) fn contract(
        &self,
        [a, b]: [&Array; 2],
        shared: [&[usize]; 2],
        summed: [&[usize]; 2],
    ) -> Result<Array> {
        let [a, b] = self.alike("tensordot", a, b)?;
        let extents = |array: &Array, axes: &[usize]| -> Shape {
            axes.iter().map(|&axis| array.shape()[axis]).collect()
        };
        let free = |array: &Array, side: usize| -> Shape {
            (0..array.ndim())
                .filter(|axis| !shared[side].contains(axis) && !summed[side].contains(axis))
                .collect()
        };
        let matrices = |array: &Array, groups: [&[usize]; 3]| {
            let sizes = groups.map(|group| extents(array, group).iter().product());
            self.session.reshape_to(&array.arranged(joined(groups))?, &sizes)
        };
        let rows = free(&a, 0);
        let columns = free(&b, 1);
        let left = matrices(&a, [shared[0], &rows, summed[0]])?;
        let right = matrices(&b, [shared[1], summed[1], &columns])?;
        // Without a sum the matrices would be single numbers, which an element-wise product takes faster.
        let product = if summed[0].is_empty() {
            self.binary("multiply", &left, &right)?
        } else {
            self.matrix_products(&left, &right, &left.shape()[..1])?
        };
        self.packed(
            &product,
            &joined([&extents(&a, shared[0]), &extents(&a, &rows), &extents(&b, &columns)]),
        )
    }

    /// The sum of products over pairs of axes.
    pub fn tensordot(&self, a: &Array, b: &Array, axes: [&[isize]; 2]) -> Result<Array> {
        let left = shape::axes("tensordot", Some(axes[0]), a.ndim())?;
        let right = shape::axes("tensordot", Some(axes[1]), b.ndim())?;
        if !left.iter().map(|&axis| a.shape()[axis]).eq(right.iter().map(|&axis| b.shape()[axis])) {
            refuse!(
                Value,
                "tensordot: the axes {} of {} do not match the axes {} of {}.",
                Tuple(axes[0]),
                Tuple(a.shape()),
                Tuple(axes[1]),
                Tuple(b.shape())
            );
        }
        self.contract([a, b], [&[], &[]], [&left, &right])
    }

    /// The sum of `conj(a)·b` along an axis of each. The other axes broadcast.
    pub fn vecdot(&self, a: &Array, b: &Array, axis: isize) -> Result<Array> {
        let [a, b] = self
            .alike("vecdot", a, b)?
            .map(|array| array.with_last(&[shape::axis(axis, array.ndim())?]));
        let a = a?;
        let b = b?;
        if a.shape().last() != b.shape().last() {
            refuse!(
                Value,
                "vecdot: the vectors have {} and {} elements.",
                a.shape()[a.ndim() - 1],
                b.shape()[b.ndim() - 1]
            );
        }
        if let Some(dtype) = a.element().dtype() {
            return with_scalar!(dtype, T => self.adopt(linalg::vdot(&self.context, a.view::<T>()?, b.view()?)?));
        }
        let terms = self.binary("multiply", &a, b)?;
        self.cast(
            &self.fold("vecdot", Fold::Sum, &terms, terms.ndim() - 1..terms.ndim())?,
            a.element(),
        )
    }
}
