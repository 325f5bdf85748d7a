//! Least squares with a penalty, by accelerated proximal gradients (Beck and Teboulle, SIAM J. Imaging Sci. 2, 183).
//!
//! The momentum restarts where it points uphill (O'Donoghue and Candès, Found. Comput. Math. 15, 715). The residual at the
//! extrapolated point follows by linearity, so an iteration takes one product each way, and can check its step for free.

use std::fmt;

use tercet_arrays::fusion::{Fusion, Key};
use tercet_arrays::temporary::{Lease, Workspace, clear};
use tercet_core::{
    Call, Complex64, Context, Error, Real, Result, Scalar, Status, View, ViewMut, setters,
};
use tercet_linalg::fused::{ONE, Step, Term, axpby, lengths, pass};
use tercet_program::Expr;

use crate::krylov::{Convergence, Solution};
use crate::lanczos::{epsilon, extremes, random_rows};
use crate::ops::{LinearOperator, by_rows};
use crate::scaling::{moderating, scale_rows, scaled_product};
use crate::workbench::{Product, Workbench};

const KERNEL: &str = "fista";
const DEFAULT_RTOL: f64 = 1e-6;
const DEFAULT_MAXITER: usize = 10_000;

/// Lanczos steps for `‖A‖²`. A step that then proves too long is shortened.
const NORM_STEPS: usize = 8;

/// The estimate of `‖A‖²` is kept this far above what has been seen.
const MARGIN: f64 = 1.05;

/// For a convex penalty `g`, it takes a vector `v` and a step `t`, and writes the `x` that minimises `g(x) + ‖x − v‖²/2t`.
/// Both vectors are contiguous, and in the device's memory.
pub type Proximal<'a, T> =
    &'a (dyn Fn(&Context, View<'_, T>, f64, ViewMut<'_, T>) -> Result<()> + 'a);

/// Options of [`fista`], for vectors of `T`.
#[derive(Clone)]
#[non_exhaustive]
pub struct FistaOptions<'a, T> {
    l1: Option<f64>,
    prox: Option<Proximal<'a, T>>,
    x0: Option<View<'a, T>>,
    rtol: Option<f64>,
    maxiter: Option<usize>,
}

impl<T> Default for FistaOptions<'_, T> {
    fn default() -> Self {
        Self { l1: None, prox: None, x0: None, rtol: None, maxiter: None }
    }
}

impl<T: Scalar> fmt::Debug for FistaOptions<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FistaOptions")
            .field("l1", &self.l1)
            .field("x0", &self.x0)
            .field("rtol", &self.rtol)
            .field("maxiter", &self.maxiter)
            .finish_non_exhaustive()
    }
}

impl<'a, T: Scalar> FistaOptions<'a, T> {
    setters! {
        /// The weight of the penalty `Σ|xᵢ|`. By default it is 0.
        l1: f64,
        /// The first guess. By default it is 0.
        x0: View<'a, T>,
        /// It stops once the proximal gradient is below this share of `‖Aᴴb‖₂`. By default it is 10⁻⁶.
        rtol: f64,
        /// The most iterations: by default 10,000.
        maxiter: usize,
    }

    /// The proximal map of your own penalty, in place of `l1`.
    #[must_use]
    pub fn prox(self, prox: Proximal<'a, T>) -> Self {
        Self { prox: Some(prox), ..self }
    }
}

/// Minimises `½‖Ax − b‖₂²` plus a penalty, for a vector `b`. Failing to converge is no error.
pub fn fista<T: Scalar>(
    device: &Context,
    a: &dyn LinearOperator<T>,
    b: View<'_, T>,
    options: &FistaOptions<'_, T>,
) -> Result<Solution<T>> {
    let mut x = Call::unrecorded(device, KERNEL, 1).allocate_beside(&b, &a.shape()[1..])?;
    let convergence = vec![fista_into(device, a, b, x.view_mut(), options)?];
    Ok(Solution { x, convergence })
}

/// [`fista`], into the caller's output.
pub fn fista_into<T: Scalar>(
    device: &Context,
    a: &dyn LinearOperator<T>,
    b: View<'_, T>,
    x: ViewMut<'_, T>,
    options: &FistaOptions<'_, T>,
) -> Result<Convergence> {
    let (shape @ [m, n], parts, x0) = (a.shape(), T::DTYPE.parts(), options.x0.clone());
    let (l1, rtol) = (options.l1.unwrap_or(0.0), options.rtol.unwrap_or(DEFAULT_RTOL));
    let complain = |problem: String| Err(Error::invalid(format!("{KERNEL}: {problem}.")));
    if b.shape() != [m] || x.shape() != [n] || x0.as_ref().is_some_and(|x0| x0.shape() != [n]) {
        return complain(format!(
            "the operator is {shape:?}, so b must be one vector [{m}], and x and x0 one vector [{n}]"
        ));
    } else if ![l1, rtol].iter().all(|own| (0.0..f64::INFINITY).contains(own)) {
        return complain("l1 and rtol must be finite, and not negative".to_owned());
    } else if l1 != 0.0 && options.prox.is_some() {
        return complain(
            "give l1 or prox, since the map of a sum of penalties does not follow from theirs"
                .to_owned(),
        );
    }
    a.structure()?;
    let limit = options.maxiter.unwrap_or(DEFAULT_MAXITER);
    let (call, work) = (Call::begin(device, KERNEL, T::DTYPE, limit)?, Workspace::default());
    [b.buffer(), x.buffer(), x0.as_ref().and_then(View::buffer)]
        .into_iter()
        .try_for_each(|own| call.check_place(own))?;
    let bench = Workbench::new(&call, &work);
    let (mut sides, mut start) = (bench.lease(&[1, m, parts])?, bench.lease(&[1, n, parts])?);
    call.transfer(b, sides.view_mut().joined::<T>()?)?;
    match x0 {
        Some(x0) => call.transfer(x0, start.view_mut().joined::<T>()?),
        None => clear(&call, start.view_mut()),
    }?;
    let ways = [false, true].map(|adjoint| by_rows(a, &bench.device, adjoint));
    let prox = options.prox.map(|prox| {
        |v: View<'_, T::Real>, step: f64, x: ViewMut<'_, T::Real>| {
            prox(
                &bench.device,
                v.joined::<T>()?.reshape([n])?,
                step,
                x.joined::<T>()?.reshape([n])?,
            )
        }
    });
    let penalty = prox.as_ref().map_or(Penalty::L1(l1), |prox| Penalty::Own(prox));
    let (found, convergence) =
        minimise(&bench, [&ways[0], &ways[1]], sides, start, penalty, (rtol, limit))?;
    call.transfer(found.view().joined::<T>()?.reshape([n])?, x)?;
    call.finish();
    Ok(convergence)
}

/// The proximal gradient must also be below this share of the ℓ₁ norm's weight, or the penalty has not yet had its effect.
const SHARE_OF_THE_WEIGHT: f64 = 0.02;

/// The weight starts at no less than this share of a typical entry of `Aᴴb`, and falls by this factor.
const FIRST_WEIGHT: f64 = 0.003;
const WEIGHT_STEP: f64 = 8.0;

type OnParts<'a, R> = &'a dyn Fn(View<'_, R>, f64, ViewMut<'_, R>) -> Result<()>;

#[derive(Clone, Copy)]
enum Penalty<'a, R> {
    L1(f64),
    Own(OnParts<'a, R>),
}

/// The problem with `A` and `b` times powers of two that bring them near 1.
struct Scaled<'a, R: Real> {
    bench: &'a Workbench<'a, R>,
    ways: [Product<'a, R>; 2],
    penalty: Penalty<'a, R>,
    /// The factors on `A` and on `b`.
    factors: [f64; 2],
}

impl<R: Real> Scaled<'_, R> {
    fn multiply(&self, adjoint: bool, x: View<'_, R>, y: ViewMut<'_, R>) -> Result<()> {
        scaled_product(self.bench, (self.ways[usize::from(adjoint)], &self.factors[..1]), x, y)
    }

    /// That of the ℓ₁ norm, or 0.
    fn weight(&self) -> f64 {
        let Penalty::L1(l1) = self.penalty else { return 0.0 };
        l1 * self.factors[0] * self.factors[1]
    }

    /// The caller's `x` over the scaled one.
    fn unit(&self) -> f64 {
        self.factors[0] / self.factors[1]
    }

    /// Sets `next` to the proximal map of `y − step·gradient`.
    fn descend(
        &self,
        [y, gradient]: [View<'_, R>; 2],
        step: f64,
        mut next: ViewMut<'_, R>,
    ) -> Result<()> {
        let (call, [_, n, parts]) = (self.bench.call, [0, 1, 2].map(|axis| y.shape()[axis]));
        let l1 = match self.penalty {
            Penalty::L1(_) => self.weight(),
            Penalty::Own(prox) => {
                let (mut moved, unit) = (self.bench.lease(y.shape())?, self.unit());
                let terms = [Term(1, &[unit.into()]), Term(2, &[(-step * unit).into()])];
                pass(call, &mut [moved.view_mut()], &[y, gradient], &[Step(0, &terms)], &[])?;
                prox(moved.view(), step * self.factors[0] * self.factors[0], next.view_mut())?;
                return scale_rows(call, &[unit.recip()], next);
            }
        };
        let mut fusion = Fusion::new(1, n);
        fusion.write(next)?;
        fusion.read(y)?;
        fusion.read(gradient)?;
        [step, step * l1].into_iter().for_each(|number| fusion.number(number));
        let found = fusion.run(call, "shrinkage", Key::from_slice(&[parts as u8]), |mut given| {
            let [y, gradient, numbers] = [parts, parts, 2].map(|size| given.take(size));
            let moved: Vec<_> =
                y.iter().zip(gradient).map(|(&y, &slope)| y - numbers[0] * slope).collect();
            let size = moved.get(1).map_or(moved[0].abs(), |&im| moved[0].hypot(im));
            let kept: Expr = size.le(numbers[1]).select(0.0, 1.0 - numbers[1] / size);
            moved.into_iter().map(|part| part * kept).collect()
        });
        found.map(drop)
    }
}

/// Takes `b` and the first guess, and returns the last iterate.
fn minimise<'a, R: Real>(
    bench: &'a Workbench<'a, R>,
    ways: [Product<'a, R>; 2],
    mut b: Lease<'a, R>,
    mut x: Lease<'a, R>,
    penalty: Penalty<'a, R>,
    (rtol, limit): (f64, usize),
) -> Result<(Lease<'a, R>, Convergence)> {
    let (call, epsilon) = (bench.call, epsilon(bench)?);
    let [unknowns, data] = [&x, &b].map(|own| [0, 1, 2].map(|axis| own.view().shape()[axis]));
    let length = |vector: &Lease<'_, R>| Ok::<_, Error>(lengths(call, vector.view())?[0]);
    let ending = |status, residual, iterations| Convergence { status, residual, iterations };
    let (mut r, size) = (bench.lease(&data)?, length(&b)?);
    if unknowns[1] == 0 || !size.is_finite() {
        return Ok((
            x,
            ending(if size.is_finite() { Status::Ok } else { Status::NotFinite }, size, 0),
        ));
    }
    ways[0](random_rows(bench, 0, unknowns)?.view(), r.view_mut())?;
    let gain = length(&r)? / (unknowns[1] as f64).sqrt();
    if !gain.is_finite() {
        return Ok((x, ending(Status::NotFinite, f64::NAN, 0)));
    }
    let mut problem =
        Scaled { bench, ways, penalty, factors: [gain, size].map(|own| moderating(own, epsilon)) };
    scale_rows(call, &problem.factors[1..], b.view_mut())?;
    scale_rows(call, &[problem.unit().recip()], x.view_mut())?;

    let normal = |x: View<'_, R>, y: ViewMut<'_, R>| {
        let mut image = bench.lease(&data)?;
        problem.multiply(false, x, image.view_mut())?;
        problem.multiply(true, image.view(), y)
    };
    let square = extremes(bench, [unknowns[1], unknowns[2]], NORM_STEPS, &normal, None)?[1];
    let mut curvature = if square > 0.0 { MARGIN * square } else { 1.0 };
    let (mut gradient, mut next, mut moved) =
        (bench.lease(&unknowns)?, bench.lease(&unknowns)?, bench.lease(&unknowns)?);
    problem.multiply(true, b.view(), gradient.view_mut())?;
    let mut scale = length(&gradient)?;
    problem.multiply(false, x.view(), r.view_mut())?;
    axpby(call, -Complex64::ONE, b.view(), Complex64::ONE, r.view_mut())?;
    // The extrapolated point, and the residuals there and at the next iterate.
    let (mut y, mut r_y) =
        (bench.work.copy_of(call, x.view())?, bench.work.copy_of(call, r.view())?);
    let (mut r_next, mut r_moved) = (bench.lease(&data)?, bench.lease(&data)?);

    // The penalty moves `x` by no more than its weight in a step, so a small one starts larger.
    let (goal, factors) = (problem.weight(), problem.factors);
    let weighing = |weight: f64| Penalty::L1(weight / factors[0] / factors[1]);
    let first = FIRST_WEIGHT * scale / (unknowns[1] as f64).sqrt();
    if goal > 0.0 && goal < first && length(&x)? == 0.0 {
        problem.penalty = weighing(first);
    }

    let (mut status, mut iterations, mut momentum) = (Status::NotConverged, 0, 1.0_f64);
    let minus = &[-Complex64::ONE];
    while status == Status::NotConverged && iterations < limit {
        iterations += 1;
        call.advance(1);
        call.poll()?;
        problem.multiply(true, r_y.view(), gradient.view_mut())?;
        problem.descend([y.view(), gradient.view()], curvature.recip(), next.view_mut())?;
        problem.multiply(false, next.view(), r_next.view_mut())?;
        // The gradient is spent, and its array takes the move from the last iterate.
        let steps =
            [Step(0, &[Term(2, ONE), Term(3, minus)]), Step(1, &[Term(2, ONE), Term(4, minus)])];
        let (written, read) =
            (&mut [moved.view_mut(), gradient.view_mut()], [next.view(), y.view(), x.view()]);
        let dots = pass(call, written, &read, &steps, &[[0, 0], [0, 1], [2, 2]])?;
        let steps =
            [Step(0, &[Term(0, ONE), Term(2, minus)]), Step(1, &[Term(0, ONE), Term(3, minus)])];
        let change = pass(
            call,
            &mut [r_next.view_mut(), r_moved.view_mut()],
            &[b.view(), r_y.view()],
            &steps,
            &[[1, 1]],
        )?[0]
            .re
            .sqrt();
        let (distance, reach) = (dots[0].re.sqrt(), dots[2].re.sqrt());
        if !(distance + change).is_finite() {
            status = Status::NotFinite;
            break;
        }
        let rounding = 16.0 * epsilon * (curvature.sqrt() * reach + size * problem.factors[1]);
        if change > curvature.sqrt() * distance + rounding && distance > 0.0 {
            curvature = (MARGIN * ((change - rounding) / distance).powi(2)).min(2.0 * curvature);
            continue;
        }
        scale = if scale > 0.0 { scale } else { curvature * distance };
        let (slope, weight) = (curvature * distance, problem.weight());
        let is_resolved =
            weight == 0.0 || slope <= (SHARE_OF_THE_WEIGHT * weight).max(64.0 * epsilon * scale);
        if weight > goal && is_resolved {
            let is_last = weight / WEIGHT_STEP <= goal.max(epsilon * scale);
            problem.penalty = if is_last { penalty } else { weighing(weight / WEIGHT_STEP) };
        } else if is_resolved && slope <= rtol * scale {
            status = Status::Ok;
        }
        momentum = if dots[1].re < 0.0 { 1.0 } else { momentum };
        let later = 0.5 + (0.25 + momentum * momentum).sqrt();
        let weight = (momentum - 1.0) / later;
        let terms = [Term(1, &[(1.0 + weight).into()]), Term(2, &[(-weight).into()])];
        pass(call, &mut [y.view_mut()], &[next.view(), x.view()], &[Step(0, &terms)], &[])?;
        pass(call, &mut [r_y.view_mut()], &[r_next.view(), r.view()], &[Step(0, &terms)], &[])?;
        std::mem::swap(&mut x, &mut next);
        std::mem::swap(&mut r, &mut r_next);
        momentum = later;
    }
    scale_rows(call, &[problem.unit()], x.view_mut())?;
    Ok((x, ending(status, length(&r)? / problem.factors[1], iterations)))
}
