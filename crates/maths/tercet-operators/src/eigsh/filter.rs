//! A Chebyshev polynomial of an operator, which stays within ±1 on an interval and grows fastest outside it.

use tercet_arrays::temporary::Lease;
use tercet_core::{Complex64, Real, Result, View, ViewMut, by_parts};
use tercet_linalg::fused::{Step, Term, pass};

use super::block::Problem;
use crate::kpm::sparse_polynomial;
use crate::ops::transpose;
use crate::workbench::Product;

/// A sparse matrix takes this many bytes of vectors side by side, and is read once for them all.
const SITE_BYTES: usize = 64;

/// The degree grows by no more than this in an iteration, so that an eigenvalue far outside the interval
/// shows before it overflows.
const GROWTH: usize = 3;

/// The least growth, as a logarithm, for the last wanted value. The interval gives way for it.
const LEAST_GAIN: f64 = 2.0;

pub(super) struct Filter {
    pub interval: [f64; 2],
    pub degree: usize,
}

/// What a filter is to do.
pub(super) struct Aim {
    /// The interval to damp, with the unwanted end of the spectrum first, and then where the block ends.
    pub interval: [f64; 2],
    /// Whether the interval must stay symmetric about 0.
    pub is_symmetric: bool,
    /// The value that is furthest outside it, and the wanted one that is nearest.
    pub first: f64,
    pub last: f64,
    /// The factor by which the residuals have still to fall.
    pub remaining: f64,
    pub max_degree: usize,
}

impl Filter {
    /// The logarithm of its growth at `value`, for each degree.
    fn rate(interval: [f64; 2], value: f64) -> f64 {
        ((2.0 * value - interval[0] - interval[1]) / (interval[1] - interval[0]))
            .abs()
            .max(1.0)
            .acosh()
    }

    /// The next filter after one of degree `previous`. Vectors that grow far more than others would drown them.
    pub fn design(aim: &Aim, previous: usize, epsilon: f64) -> Self {
        let mut degree = (GROWTH * previous).clamp(2, aim.max_degree);
        let interval = |degree: usize| {
            let ([far, edge], reach) = (aim.interval, (LEAST_GAIN / degree as f64).cosh());
            let nearest = if aim.is_symmetric {
                aim.last / reach
            } else {
                far + (aim.last - far) * 2.0 / (1.0 + reach)
            };
            let edge = if (edge - far).abs() < (nearest - far).abs() { edge } else { nearest };
            [if aim.is_symmetric { -edge } else { far }, edge]
        };
        let (most, needed) =
            (-0.35 * epsilon.ln(), (aim.remaining.ln() + 3.0).max(LEAST_GAIN + 1.0));
        while degree > 1 {
            let gain = |value| degree as f64 * Self::rate(interval(degree), value);
            if gain(aim.first) - gain(aim.last) <= most
                && gain(aim.first) <= 2.0 * most
                && gain(aim.last) <= needed
            {
                break;
            }
            degree -= degree.div_ceil(16);
        }
        Self { interval: interval(degree), degree }
    }

    /// Whether its interval has a width.
    pub fn is_sound(&self) -> bool {
        (self.interval[1] - self.interval[0]).is_normal()
    }

    /// The polynomial of `A` on each row.
    pub fn on_rows<'a, R: Real>(
        &self,
        problem: &Problem<'a, R>,
        mut rows: Lease<'a, R>,
    ) -> Result<Lease<'a, R>> {
        let Some(matrix) = problem.matrix else { return self.apply(problem, problem.a, rows) };
        sparse_polynomial(problem.bench.call, matrix, self.interval, self.degree, rows.view_mut())?;
        Ok(rows)
    }

    /// The polynomial of `g` on vectors of any layout that `g` takes, by `Tₖ₊₁ = 2tTₖ − Tₖ₋₁`.
    pub fn apply<'a, R: Real>(
        &self,
        problem: &Problem<'a, R>,
        g: Product<'_, R>,
        mut current: Lease<'a, R>,
    ) -> Result<Lease<'a, R>> {
        let (bench, [low, high]) = (problem.bench, self.interval);
        let (mut other, mut image) =
            (bench.lease(current.view().shape())?, bench.lease(current.view().shape())?);
        for k in 0..self.degree {
            bench.call.poll()?;
            g(current.view(), image.view_mut())?;
            let scale = if k == 0 { 2.0 } else { 4.0 } / (high - low);
            let [back, forth, centre] = [-f64::from(k > 0), scale, -scale * (low + high) / 2.0]
                .map(|factor| [Complex64::from(factor)]);
            let terms = [Term(0, &back), Term(1, &forth), Term(2, &centre)];
            pass(
                bench.call,
                &mut [other.view_mut()],
                &[image.view(), current.view()],
                &[Step(0, &terms)],
                &[],
            )?;
            std::mem::swap(&mut current, &mut other);
        }
        Ok(current)
    }
}

impl<'a, R: Real> Problem<'a, R> {
    /// The rows after `work`, which is given `A` and some of them, in the layout in which `A` is fastest.
    pub fn in_groups(
        &self,
        rows: Lease<'a, R>,
        work: impl Fn(Product<'_, R>, Lease<'a, R>) -> Result<Lease<'a, R>>,
    ) -> Result<Lease<'a, R>> {
        let (call, n, parts, mut rows) = (self.bench.call, self.n, self.parts, rows);
        let Some(matrix) = self.matrix else { return work(self.a, rows) };
        let (count, fitting) =
            (rows.view().shape()[0], call.backend().window_bytes() / (n * parts * size_of::<R>()));
        let width =
            if call.place().is_some() { fitting } else { SITE_BYTES / (parts * size_of::<R>()) }
                .max(1);
        for some in (0..count).step_by(width).map(|first| first..count.min(first + width)) {
            let (width, mut own) = (some.len(), rows.view_mut().slice(0, some, 1)?);
            let product = |x: View<'_, R>, y: ViewMut<'_, R>| {
                matrix.multiply(
                    call,
                    false,
                    x.reshape([n, width * parts])?,
                    y.reshape([n, width * parts])?,
                )
            };
            let mut sites = self.bench.lease(&[1, n * width, parts])?;
            by_parts!(parts, R, transpose(call, [1, width, n], own.view(), sites.view_mut()))?;
            let filtered = work(&product, sites)?;
            by_parts!(parts, R, transpose(call, [1, n, width], filtered.view(), own.view_mut()))?;
        }
        Ok(rows)
    }
}
