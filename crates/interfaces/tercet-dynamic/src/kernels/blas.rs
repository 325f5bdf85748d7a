//! Products of matrices and vectors, and norms.

use smallvec::{SmallVec, smallvec};
use tercet::linalg::{self, Form, GemmOptions, Norm};
use tercet::trace::{ComplexExpr, Function};
use tercet::{Complex64, DType, Scalar, Workload};

use crate::arguments::{Argument, Arguments};
use crate::array::Array;
use crate::error::{Result, refuse};
use crate::number::{Number, Operand};
use crate::promotion::{computed, floating};
use crate::session::Session;
use crate::shape::{self, Product, Shape, Tuple, joined};
use crate::with_scalar;

/// How `alpha·a·b + beta·c` is formed.
#[derive(Clone, Copy, Debug)]
pub struct Gemm {
    /// The factor of the product.
    pub alpha: Number,
    /// The factor of `c`. Where it is 0, `c` is not read.
    pub beta: Number,
    /// Whether `a` and `b` are transposed or conjugated.
    pub forms: [Form; 2],
}

/// The `ord` of NumPy's `norm`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum NormOrder {
    /// The root of the sum of squares, over any axes.
    Default,
    /// The same, for matrices alone.
    Frobenius,
    /// 1, 2 or infinity for vectors, and 1 or infinity for matrices.
    Number(f64),
}

/// The type of a call on arrays and on factors, which do not change the precision, but must fit it.
fn weighted<const N: usize>(
    kernel: &str,
    arrays: &[&Array],
    factors: [Number; N],
) -> Result<(DType, [Complex64; N])> {
    let is_complex = arrays
        .iter()
        .map(|array| array.element())
        .chain(factors.map(Number::element))
        .any(|element| element.is_complex());
    let dtype =
        floating(is_complex, arrays.iter().any(|array| computed(array.element()).is_double()));
    for size in factors.map(|factor| factor.value().norm()) {
        if !dtype.is_double() && size != 0.0 && size.is_finite() && !(size as f32).is_normal() {
            refuse!(Value, "{kernel}: {size:e} is outside the range of {dtype}.");
        }
    }
    Ok((dtype, factors.map(Number::value)))
}

fn workload(dtype: DType, sizes: [usize; 3], batch: &[usize]) -> Result<Option<Workload>> {
    Ok(Some(with_scalar!(dtype, T => Workload::matmul::<T>(sizes, batch.iter().product()))))
}

impl<'a> Session<'a> {
    /// `a @ b`, by NumPy's rules for vectors and batches.
    pub fn matmul(&'a self, a: &Array, b: &Array, out: &[Array]) -> Result<Array> {
        let [a, b] = self.alike(["a", "b"], [a, b])?;
        let Product { batch, sizes, result } = Product::of(a.shape(), b.shape())?;
        let dtype = a.dtype()?;
        let (site, mut outputs) =
            self.prepare("matmul", &[&a, &b], &[(result, a.element())], out, || {
                workload(dtype, sizes, &batch)
            })?;
        let mut left = a;
        let mut right = b;
        let mut padded = None::<Array>;
        if left.ndim() == 1 {
            left = left.with_axis(0)?;
            padded = Some(outputs.targets[0].with_axis(batch.len())?);
        }
        if right.ndim() == 1 {
            right = right.with_axis(1)?;
            padded =
                Some(padded.as_ref().unwrap_or(&outputs.targets[0]).with_axis(batch.len() + 1)?);
        }
        let product = padded.as_mut().unwrap_or(&mut outputs.targets[0]);
        with_scalar!(dtype, T => linalg::matmul_into(&site.context, left.view::<T>()?, right.view()?, product.view_mut()?)?);
        outputs.finish_one(self)
    }

    /// `alpha·a·b + beta·c`, whose leading axes broadcast. With `c` as the destination it adds in place.
    pub fn gemm(
        &'a self,
        [a, b]: [&Array; 2],
        c: Option<&Array>,
        how: &Gemm,
        out: &[Array],
    ) -> Result<Array> {
        let given: SmallVec<[_; 3]> = [a, b].into_iter().chain(c).collect();
        let (dtype, [alpha, beta]) = weighted("gemm", &given, [how.alpha, how.beta])?;
        if c.is_none() && beta != Complex64::ZERO {
            refuse!(
                Value,
                "gemm: beta is not 0, but there is no c. To add to out, pass it as c too."
            );
        }
        let [left, right] = [0, 1].map(|side| {
            let mut member =
                Shape::from(&given[side].shape()[given[side].ndim().saturating_sub(2)..]);
            if matches!(how.forms[side], Form::Transpose | Form::Adjoint) {
                member.reverse();
            }
            member
        });
        let sizes @ [rows, _, columns] = match (&*left, &*right) {
            (&[rows, terms], &[others, columns]) if terms == others => [rows, terms, columns],
            _ => refuse!(
                Value,
                "gemm: as they are taken, {} and {} are not (m, k) and (k, n).",
                Tuple(&left),
                Tuple(&right)
            ),
        };
        let batch = shape::batch(
            "gemm",
            &given.iter().map(|array| array.shape()).collect::<SmallVec<[_; 3]>>(),
            2,
        )?;
        let shape = joined([&batch, &[rows, columns]]);
        if let Some(c) =
            c.filter(|c| shape::broadcast([c.shape(), &shape]).as_ref() != Some(&shape))
        {
            refuse!(
                Value,
                "gemm: c has shape {}, but the product has {}.",
                Tuple(c.shape()),
                Tuple(&shape)
            );
        }
        let a = self.widened("a", a, dtype)?;
        let b = self.widened("b", b, dtype)?;
        let c = c.map(|c| self.widened("c", c, dtype)).transpose()?;
        let addend = c.as_ref().filter(|c| !out.iter().any(|out| out.is_same_view(c)));
        let sources: SmallVec<[_; 3]> = [&a, &b].into_iter().chain(addend).collect();
        let (site, mut outputs) =
            self.prepare("gemm", &sources, &[(shape, dtype.into())], out, || {
                workload(dtype, sizes, &batch)
            })?;
        if let Some(c) = c.as_ref().filter(|_| beta != Complex64::ZERO) {
            site.store(&c.into(), &mut outputs.targets[0])?;
        }
        let options = GemmOptions::default().a(how.forms[0]).b(how.forms[1]);
        with_scalar!(dtype, T => {
            linalg::gemm(&site.context, alpha.convert::<T>(), a.view()?, b.view()?, beta.convert(), outputs.targets[0].view_mut()?, &options)?
        });
        outputs.finish_one(self)
    }

    /// The sum of `conj(a)·b`: over the flattened arrays, or over some axes while the others broadcast.
    pub fn vdot(
        &'a self,
        a: &Array,
        b: &Array,
        axes: Option<&[isize]>,
        out: &[Array],
    ) -> Result<Array> {
        let mut both = self.alike(["a", "b"], [a, b])?;
        let ndim = a.ndim().max(b.ndim());
        if let Some(given) = axes {
            for array in &mut both {
                *array =
                    (array.ndim()..ndim).try_fold(array.clone(), |array, _| array.with_axis(0))?;
            }
            if shape::axes("vdot", axes, ndim)?
                .iter()
                .any(|&axis| both[0].shape()[axis] != both[1].shape()[axis])
            {
                refuse!(
                    Value,
                    "vdot: the shapes {} and {} differ on the axes {}.",
                    Tuple(both[0].shape()),
                    Tuple(both[1].shape()),
                    Tuple(given)
                );
            }
        }
        let [a, b] =
            both.map(|array| self.vectors(&array, &shape::axes("vdot", axes, array.ndim())?));
        let a = a?;
        let b = b?;
        let spec = (shape::batch("vdot", &[a.shape(), b.shape()], 1)?, a.element());
        let (site, mut outputs) = self.prepare("vdot", &[&a, &b], &[spec], out, || Ok(None))?;
        with_scalar!(a.dtype()?, T => linalg::vdot_into(&site.context, a.view::<T>()?, b.view()?, outputs.targets[0].view_mut()?)?);
        outputs.finish_one(self)
    }

    /// NumPy's `norm`, with no overflow or underflow on the way.
    pub fn norm(
        &'a self,
        x: &Array,
        order: NormOrder,
        axes: Option<&[isize]>,
        keepdims: bool,
        out: &[Array],
    ) -> Result<Array> {
        let mut x = self.floating("x", x)?;
        let axes = shape::axes("norm", axes, x.ndim())?;
        let is_kept = |axis: &usize| !axes.contains(axis);
        let shape = (0..x.ndim()).filter_map(|axis| {
            if is_kept(&axis) { Some(x.shape()[axis]) } else { keepdims.then_some(1) }
        });
        let spec = (shape.collect(), x.element().real());
        let kind = match (order, &*axes) {
            (NormOrder::Default, _)
            | (NormOrder::Number(2.0), [_])
            | (NormOrder::Frobenius, [_, _]) => Norm::Two,
            (NormOrder::Number(1.0), [_]) => Norm::One,
            (NormOrder::Number(f64::INFINITY), [_]) => Norm::Max,
            (NormOrder::Number(order @ (1.0 | f64::INFINITY)), [_, _]) => {
                x = self.norm(
                    &x,
                    NormOrder::Number(1.0),
                    Some(&[axes[usize::from(order != 1.0)] as isize]),
                    true,
                    &[],
                )?;
                Norm::Max
            }
            (_, [_]) => refuse!(Value, "norm: over 1 axis ord must be one of (None, 1, 2, inf)."),
            (_, [_, _]) => {
                refuse!(Value, "norm: over 2 axes ord must be one of (None, 'fro', 1, inf).")
            }
            _ => refuse!(Value, "norm: over {} axes ord must be None.", axes.len()),
        };
        let vectors = self.vectors(&x, &axes)?;
        let (site, outputs) = self.prepare("norm", &[&vectors], &[spec], out, || Ok(None))?;
        let target = &outputs.targets[0];
        let mut norms =
            if keepdims { target.arranged((0..x.ndim()).filter(is_kept))? } else { target.clone() };
        with_scalar!(x.dtype()?, T => linalg::norm_into(&site.context, vectors.view::<T>()?, kind, norms.view_mut()?)?);
        outputs.finish_one(self)
    }

    /// `alpha·x + y` in one pass. With `y` as the destination it adds in place.
    pub fn axpy(
        &'a self,
        alpha: &Operand,
        x: &Operand,
        y: &Operand,
        out: &[Array],
    ) -> Result<Array> {
        let (&Operand::Number(factor), Operand::Array(x), Operand::Array(y)) = (alpha, x, y) else {
            return self.fused_axpy([alpha.clone(), x.clone(), y.clone()], out);
        };
        let (dtype, [factor]) = weighted("axpy", &[x, y], [factor])?;
        let x = self.widened("x", x, dtype)?;
        if !matches!(out, [out] if out.is_same_view(y))
            || shape::broadcast([x.shape(), y.shape()]).as_deref() != Some(y.shape())
        {
            let factor =
                if factor.im == 0.0 { Number::Real(factor.re) } else { Number::Complex(factor) };
            return self.fused_axpy([Operand::Number(factor), x.into(), y.into()], out);
        }
        let (site, mut outputs) =
            self.prepare("axpy", &[&x], &[(y.shape().into(), dtype.into())], out, || Ok(None))?;
        site.store(&y.into(), &mut outputs.targets[0])?;
        with_scalar!(dtype, T => linalg::axpy(&site.context, factor.convert::<T>(), x.view()?, outputs.targets[0].view_mut()?)?);
        outputs.finish_one(self)
    }

    fn fused_axpy(&'a self, operands: [Operand; 3], out: &[Array]) -> Result<Array> {
        let are_complex = operands.each_ref().map(|operand| operand.element().is_complex());
        let is_complex = are_complex.contains(&true);
        let values =
            operands.into_iter().map(|value| Argument { value, is_vector: false }).collect();
        let function =
            Function::with_inputs(3 + are_complex.iter().filter(|&&own| own).count(), |inputs| {
                let mut inputs = inputs.iter().copied();
                let mut next = || inputs.next().expect("they were counted");
                let [alpha, x, y] = are_complex.map(|is_complex| {
                    if is_complex { ComplexExpr::new(next(), next()) } else { next().into() }
                });
                let sum = alpha * x + y;
                if is_complex { vec![sum.re, sum.im] } else { vec![sum.re] }
            })?;
        let arguments = Arguments::new(self, "axpy", &["alpha", "x", "y"], values)?;
        Ok(arguments
            .evaluate(
                self,
                &function,
                None,
                &[(smallvec![], is_complex)],
                out,
                &Default::default(),
            )?
            .swap_remove(0))
    }
}
