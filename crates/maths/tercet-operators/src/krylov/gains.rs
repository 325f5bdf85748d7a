//! The factors that bring an operator and a preconditioner near 1, whatever their units.

use std::cell::OnceCell;

use tercet_core::{Real, Result, View, ViewMut};
use tercet_linalg::fused::{Each, lengths};

use crate::lanczos::epsilon;
use crate::scaling::{moderating, scale_rows, scaled_product};
use crate::workbench::{Product, Workbench};

/// A power of two for each right-hand side. Until they are measured, they are 1.
#[derive(Default)]
pub(super) struct Gains(OnceCell<Each<f64>>);

impl Gains {
    /// The product `by`, times these factors.
    pub fn on<'a, R: Real>(
        &'a self,
        bench: &'a Workbench<'_, R>,
        by: Product<'a, R>,
    ) -> impl Fn(View<'_, R>, ViewMut<'_, R>) -> Result<()> + 'a {
        move |x, y| scaled_product(bench, (by, self.0.get().map_or(&[], |each| each)), x, y)
    }

    pub fn of_row(&self, row: usize) -> f64 {
        self.0.get().map_or(1.0, |each| each[row])
    }
}

/// Measures the gains of the operator and of any preconditioner, unless they are known, from residuals
/// whose lengths are near 1. Both give vectors of `n` unknowns, so LSQR passes the operator's adjoint.
pub(super) fn measure<R: Real>(
    bench: &Workbench<'_, R>,
    gains: [&Gains; 2],
    (a, m): (Product<'_, R>, Option<Product<'_, R>>),
    residuals: View<'_, R>,
    n: usize,
) -> Result<()> {
    if gains[0].0.get().is_some() || n == 0 {
        return Ok(());
    }
    let (shape, epsilon) = ([residuals.shape()[0], n, residuals.shape()[2]], epsilon(bench)?);
    let mut image = bench.lease(&shape)?;
    a(residuals, image.view_mut())?;
    let sizes = lengths(bench.call, image.view())?;
    let factors =
        gains[0].0.get_or_init(|| sizes.iter().map(|&size| moderating(size, epsilon)).collect());
    if let Some(m) = m {
        let mut second = bench.lease(&shape)?;
        scale_rows(bench.call, factors, image.view_mut())?;
        m(image.view(), second.view_mut())?;
        let found = lengths(bench.call, second.view())?;
        let gain = |row: usize| found[row] / (sizes[row] * factors[row]);
        gains[1]
            .0
            .get_or_init(|| (0..shape[0]).map(|row| moderating(gain(row), epsilon)).collect());
    }
    Ok(())
}
