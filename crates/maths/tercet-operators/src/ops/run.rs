//! Walks an operator's tree.

use std::ops::Range;

use tercet_arrays::batch::Arg;
use tercet_arrays::temporary::{Lease, clear};
use tercet_core::{Complex64, Real, Result, View, ViewMut, by_parts};
use tercet_linalg::fused::Weighing;
use tercet_linalg::fused::{axpby, map, scale, times, weigh};
use tercet_program::Function;

use super::{Form, Node, Operator};
use crate::workbench::Workbench;

/// The extents of `(outer, n, inner, parts)`.
pub(super) fn sizes(shape: &[usize]) -> [usize; 4] {
    [0, 1, 2, 3].map(|axis| shape[axis])
}

impl<'a, R: Real> Workbench<'a, R> {
    /// Sets `y = a(x)`, along the second axis of `(outer, n, inner, parts)`. Both are ready for a
    /// contract, and have the parts that the operator's spaces ask for.
    pub(crate) fn set(&self, a: &Operator<R>, x: View<'_, R>, y: ViewMut<'_, R>) -> Result<()> {
        self.run(a, x, y, Complex64::ONE, false)
    }

    /// The same into a new array.
    pub(super) fn image(&self, a: &Operator<R>, x: View<'_, R>) -> Result<Lease<'a, R>> {
        let ([outer, _, inner, parts], codomain) = (sizes(x.shape()), a.codomain());
        let mut y = self.lease(&[outer, codomain.size(), inner, codomain.kind.parts(parts)])?;
        self.set(a, x, y.view_mut()).map(|()| y)
    }

    /// Sets `y` to `factor·a(x)`, or adds that to it.
    fn run(
        &self,
        a: &Operator<R>,
        x: View<'_, R>,
        mut y: ViewMut<'_, R>,
        factor: Complex64,
        add: bool,
    ) -> Result<()> {
        let (call, factor) = (self.call, factor * a.tree.factor);
        if y.layout().is_empty() {
            return Ok(());
        }
        call.poll()?;
        match &a.tree.node {
            Node::Zero if add => Ok(()),
            Node::Zero => clear(call, y),
            Node::Identity => axpby(call, factor, x, f64::from(add).into(), y),
            Node::Diagonal(data, conjugate) => {
                let weights = data.on(call)?;
                weigh(
                    call,
                    Weighing { weights: weights.view(), conjugate: *conjugate, factor, add },
                    x,
                    y,
                )
            }
            Node::Leaf(leaf, adjoint) => {
                self.finish(y, factor, add, |y| leaf.apply(self, *adjoint, x, y))
            }
            Node::Pointwise(stages) => self.finish(y, factor, add, |y| stages.apply(call, x, y)),
            Node::Composite(Form::Hadamard, sides) => self.finish(y, factor, add, |y| {
                let (left, right) = (self.image(&sides[0], x.clone())?, self.image(&sides[1], x)?);
                let (parts, args) =
                    (y.shape()[3], [Arg::vector(left.view())?, Arg::vector(right.view())?]);
                let product =
                    Function::with_inputs(2 * parts, |both| times(&both[..parts], &both[parts..]))?;
                by_parts!(parts, R, map(call, &product, &args, false, y))
            }),
            Node::Composite(Form::Chain, stages) => {
                let mut held: Option<Lease<'_, R>> = None;
                for stage in stages[1..].iter().rev() {
                    held = Some(self.image(stage, held.as_ref().map_or(x.clone(), Lease::view))?);
                }
                self.run(&stages[0], held.as_ref().map_or(x.clone(), Lease::view), y, factor, add)
            }
            Node::Composite(Form::Sum, terms) => {
                terms.iter().enumerate().try_for_each(|(index, term)| {
                    self.run(term, x.clone(), y.view_mut(), factor, add || index > 0)
                })
            }
            Node::Composite(Form::Along([outer, inner]), part) => {
                let split = |shape: &[usize], n| [shape[0] * outer, n, inner * shape[2], shape[3]];
                let [rows, columns] = part[0].shape();
                let (from, to) = (split(x.shape(), columns), split(y.shape(), rows));
                self.run(&part[0], x.reshape(from)?, y.reshape(to)?, factor, add)
            }
            Node::Composite(Form::Stack(splits), parts) => {
                for (index, (part, [columns, rows])) in
                    parts.iter().zip(shares(parts, *splits)).enumerate()
                {
                    let (x, y) = (x.clone().slice(1, columns, 1)?, y.view_mut().slice(1, rows, 1)?);
                    self.strided(part, x, y, factor, add || (index > 0 && !splits[1]))?;
                }
                Ok(())
            }
        }
    }

    /// Scales what `fill` writes, or adds a multiple of it.
    fn finish(
        &self,
        mut y: ViewMut<'_, R>,
        factor: Complex64,
        add: bool,
        fill: impl FnOnce(ViewMut<'_, R>) -> Result<()>,
    ) -> Result<()> {
        if add {
            let mut term = self.lease(y.shape())?;
            fill(term.view_mut())?;
            return axpby(self.call, factor, term.view(), Complex64::ONE, y);
        }
        fill(y.view_mut())?;
        if factor == Complex64::ONE { Ok(()) } else { scale(self.call, factor, y) }
    }

    /// [`run`](Self::run) on views that may have gaps.
    fn strided(
        &self,
        a: &Operator<R>,
        x: View<'_, R>,
        y: ViewMut<'_, R>,
        factor: Complex64,
        add: bool,
    ) -> Result<()> {
        let packed = (!x.layout().is_contiguous())
            .then(|| self.work.copy_of(self.call, x.clone()))
            .transpose()?;
        let x = packed.as_ref().map_or(x.clone(), Lease::view);
        if y.layout().is_contiguous() {
            return self.run(a, x, y, factor, add);
        }
        let mut staged =
            if add { self.work.copy_of(self.call, y.view())? } else { self.lease(y.shape())? };
        self.run(a, x, staged.view_mut(), factor, add)?;
        self.call.transfer(staged.view(), y)
    }
}

/// Each part's range of a stack's domain, and of its codomain.
pub(super) fn shares<R: Real>(
    parts: &[Operator<R>],
    splits: [bool; 2],
) -> impl Iterator<Item = [Range<usize>; 2]> {
    parts.iter().scan([0; 2], move |starts, part| {
        Some([0, 1].map(|side| {
            let (start, len) = (starts[side], part.shape()[1 - side]);
            starts[side] += if splits[side] { len } else { 0 };
            start..start + len
        }))
    })
}
