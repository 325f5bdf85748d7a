//! The factors that bring an operator and a preconditioner near 1, whatever their units.

use std::cell::OnceCell;

use tercet_core::{Real, Result, View, ViewMut};
use tercet_linalg::fused::{Each, both_lengths, lengths};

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

    pub fn are_ones(&self) -> bool {
        self.0.get().is_none_or(|each| each.iter().all(|&gain| gain == 1.0))
    }

    pub fn of_row(&self, row: usize) -> f64 {
        self.0.get().map_or(1.0, |each| each[row])
    }
}

/// Measures the gains of the operator and of any preconditioner, unless they are known, from residuals
/// whose lengths are near 1. Both give vectors of `n` unknowns, so LSQR passes the operator's adjoint.
///
/// An overflow does a diagonal preconditioner no harm, so that is first tried on the unscaled image, which saves a wait.
pub(super) fn measure<R: Real>(
    bench: &Workbench<'_, R>,
    gains: [&Gains; 2],
    (a, m): (Product<'_, R>, Option<Product<'_, R>>),
    (residuals, n): (View<'_, R>, usize),
    is_diagonal: bool,
) -> Result<()> {
    if gains[0].0.get().is_some() || n == 0 {
        return Ok(());
    }
    let (shape, epsilon) = ([residuals.shape()[0], n, residuals.shape()[2]], epsilon(bench)?);
    let mut image = bench.lease(&shape)?;
    a(residuals, image.view_mut())?;
    let mut second = m.map(|_| bench.lease(&shape)).transpose()?;
    let (sizes, tried) = match m.zip(second.as_mut()).filter(|_| is_diagonal) {
        Some((m, second)) => {
            m(image.view(), second.view_mut())?;
            let [sizes, found] = both_lengths(bench.call, [image.view(), second.view()])?;
            (sizes, Some(found))
        }
        None => (lengths(bench.call, image.view())?, None),
    };
    let factors =
        gains[0].0.get_or_init(|| sizes.iter().map(|&size| moderating(size, epsilon)).collect());
    if let Some((m, mut second)) = m.zip(second) {
        let found = match tried.filter(|_| gains[0].are_ones()) {
            Some(found) => found,
            None => {
                scale_rows(bench.call, factors, image.view_mut())?;
                m(image.view(), second.view_mut())?;
                lengths(bench.call, second.view())?
            }
        };
        let gain = |row: usize| found[row] / (sizes[row] * factors[row]);
        gains[1]
            .0
            .get_or_init(|| (0..shape[0]).map(|row| moderating(gain(row), epsilon)).collect());
    }
    Ok(())
}
