//! The derivative of a composite at a point, by the chain rule.

use tercet_arrays::temporary::Lease;
use tercet_core::tape::Tape;
use tercet_core::{Call, Context, Real, Result, Scalar, View};
use tercet_linalg::fused::pass;
use tercet_program::{Expr, Function, Linearised, Passes, Slots};

use super::pointwise::Pointwise;
use super::run::{shares, sizes};
use super::{Data, Form, Kind, Node, Operator, Space, invalid};
use crate::workbench::Workbench;

/// Within this many ε of each other, the slopes along both axes are those of an analytic function.
const ANALYTIC: f64 = 64.0;

/// Some numbers from the slopes `p` and `q`.
type FromSlopes<'a> = &'a dyn Fn(&[Expr], &[Expr]) -> Vec<Expr>;

impl<R: Real> Operator<R> {
    /// Its derivative at `x`, as a linear operator that holds its own copy of the slopes. For a function
    /// that is not analytic, such as `|z|²`, it is linear over the real numbers only.
    pub fn jacobian<T: Scalar<Real = R>>(&self, device: &Context, x: View<'_, T>) -> Result<Self> {
        let (domain, parts) = (self.domain(), self.domain().kind.parts(T::DTYPE.parts()));
        if !Space::any(x.shape())?.fits(domain) || T::DTYPE.parts() > parts {
            return Err(invalid(format!(
                "{self} takes {domain}, but the point is {} {:?}",
                T::DTYPE,
                x.shape()
            )));
        }
        if self.is_linear() {
            return Ok(self.clone());
        }
        let call = Call::begin(device, "jacobian", T::DTYPE, 1)?;
        call.check_place(x.buffer())?;
        let bench = self.bench(&call)?;
        let mut point = bench.lease(&[1, domain.size(), 1, parts])?;
        super::apply::convert(&call, x, point.view_mut())?;
        let found = bench.jacobian(self, point.view())?;
        Ok(found
            .between(&domain.of(found.domain().kind), &self.codomain().of(found.codomain().kind)))
    }
}

impl<R: Real> Workbench<'_, R> {
    /// The derivative of `a` along `(outer, n, inner, parts)`, on flat vectors of all those elements.
    fn jacobian(&self, a: &Operator<R>, x: View<'_, R>) -> Result<Operator<R>> {
        let [outer, n, inner, parts] = sizes(x.shape());
        let found = match &a.tree.node {
            Node::Pointwise(stages) => self.slopes(stages, x)?,
            Node::Composite(form, sides) if !a.is_linear() => match form {
                Form::Chain => {
                    let (mut held, mut found) =
                        (None::<Lease<'_, R>>, Operator::identity(&[outer * n * inner])?);
                    for stage in sides.iter().rev() {
                        let point = held.as_ref().map_or(x.clone(), Lease::view);
                        found = self.jacobian(stage, point.clone())?.compose(&found)?;
                        held = Some(self.image(stage, point)?);
                    }
                    found
                }
                Form::Sum => total(sides.iter().map(|term| self.jacobian(term, x.clone())))?,
                Form::Hadamard => total([0, 1].map(|side| {
                    let other = self.diagonal(self.image(&sides[1 - side], x.clone())?.view())?;
                    other.compose(&self.jacobian(&sides[side], x.clone())?)
                }))?,
                Form::Along([before, after]) => {
                    let shape = [outer * before, sides[0].shape()[1], after * inner, parts];
                    self.jacobian(&sides[0], x.reshape(shape)?)?
                }
                Form::Stack(splits) => self.blocks(a, sides, *splits, x)?,
            },
            _ => a.unscaled().batched(&[outer], &[inner])?,
        };
        // What is known of the kinds is kept, even where the parts have lost it.
        let found = found.scaled(a.tree.factor)?;
        let flat = |own: &Space, kind: Kind| Space::new(&[own.size()], own.kind.or(kind));
        Ok(found.between(
            &flat(found.domain(), a.domain().kind)?,
            &flat(found.codomain(), a.codomain().kind)?,
        ))
    }

    fn blocks(
        &self,
        a: &Operator<R>,
        parts: &[Operator<R>],
        splits: [bool; 2],
        x: View<'_, R>,
    ) -> Result<Operator<R>> {
        let [outer, _, inner, _] = sizes(x.shape());
        let block = |(part, ranges): (&Operator<R>, [std::ops::Range<usize>; 2])| {
            let point = self.work.copy_of(self.call, x.clone().slice(1, ranges[0].clone(), 1)?)?;
            let found = self.jacobian(part, point.view())?;
            if outer == 1 {
                return Ok(found);
            }
            // The members of a batch interleave the blocks.
            let [taking, giving] = [0, 1].map(|side| {
                let slices = [(0..outer, 1), (ranges[side].clone(), 1)];
                Operator::slice(&[outer, a.shape()[1 - side], inner], &slices)
            });
            giving?.adjoint()?.compose(&found)?.compose(&taking?)
        };
        let blocks =
            parts.iter().zip(shares(parts, splits)).map(block).collect::<Result<Vec<_>>>()?;
        if outer == 1 {
            Operator::stack(&blocks, splits)
        } else {
            total(blocks.into_iter().map(Ok))
        }
    }

    /// The diagonal that holds a copy of these values.
    fn diagonal(&self, values: View<'_, R>) -> Result<Operator<R>> {
        let mut copy = self.call.allocate(values.shape())?;
        self.call.transfer(values, copy.view_mut())?;
        let data = Data::new(copy, Some(&self.device))?;
        Operator::from_entries(&[data.len()], data)
    }

    /// With `p` and `q` the slopes along the real and the imaginary axis, `J v = p·Re v + q·Im v`.
    fn slopes(&self, stages: &Pointwise<R>, x: View<'_, R>) -> Result<Operator<R>> {
        let ([outer, n, inner, parts], function) =
            (sizes(x.shape()), stages.function(x.shape()[3])?);
        let evaluate = |from_slopes: FromSlopes<'_>| {
            let tape = Tape::record(function.inputs(), |inputs| {
                let linear =
                    Linearised::new(function.tape(), inputs, Slots { tables: 0, hosts: 0 });
                from_slopes(&linear.derivatives(0), &linear.derivatives(parts - 1))
            })?;
            let slopes = Function::from_tape(tape, function.tables().to_vec());
            let mut values = self.lease(&[outer, n, inner, slopes.outputs()])?;
            stages.evaluate(self.call, &slopes, x.clone(), values.view_mut()).map(|()| values)
        };
        let diagonal = |from_slopes: FromSlopes<'_>| self.diagonal(evaluate(from_slopes)?.view());
        let real_part = Operator::real_part(&[outer * n * inner])?;
        match (parts, function.outputs()) {
            (1, 1) => diagonal(&|p, _| p.to_vec()),
            (1, _) => diagonal(&|p, _| p.to_vec())?.compose(&real_part.adjoint()?),
            (_, 1) => real_part.compose(&diagonal(&|p, q| vec![p[0], -q[0]])?),
            // J v = −iq·v + (p + iq)·Re v, whose second term an analytic function lacks.
            _ => {
                let (analytic, rest) =
                    (diagonal(&|_, q| vec![q[1], -q[0]])?, |p: &[Expr], q: &[Expr]| {
                        vec![p[0] - q[1], p[1] + q[0]]
                    });
                let epsilon = crate::lanczos::epsilon(self)?;
                let marks = evaluate(&|p, q| {
                    let size = |z: &[Expr]| z[0].abs() + z[1].abs();
                    vec![size(&rest(p, q)).le(ANALYTIC * epsilon * size(p)).select(0.0, 1.0)]
                })?;
                let marks = marks.view().reshape([1, outer * n * inner, 1])?;
                match pass(self.call, &mut [], &[marks], &[], &[[0, 0]])?[0].re {
                    0.0 => Ok(analytic),
                    _ => analytic.plus(&diagonal(&rest)?.compose(&real_part)?),
                }
            }
        }
    }
}

fn total<R: Real>(terms: impl IntoIterator<Item = Result<Operator<R>>>) -> Result<Operator<R>> {
    terms.into_iter().reduce(|sum, term| sum?.plus(&term?)).expect("a composite has parts")
}
