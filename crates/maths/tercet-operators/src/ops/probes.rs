//! What an operator shows when it is applied to random vectors.

use tercet_core::{Call, Context, Real, Result, View, ViewMut};
use tercet_linalg::fused::{lengths, pass, scale};

use super::{Kind, Operator};
use crate::lanczos::{self, random_rows};

impl<R: Real> Operator<R> {
    /// An estimate of its largest singular value, from below. It takes about 100 products with the
    /// operator and with its adjoint, and the chance that it is more than 1 % short is below 10⁻⁹.
    pub fn norm(&self, device: &Context) -> Result<f64> {
        let (adjoint, call, n) =
            (self.adjoint()?, Call::begin(device, "norm", R::DTYPE, 1)?, self.shape()[1]);
        let (bench, parts) = (self.bench(&call)?, self.domain().kind.parts(1));
        let image = bench.image(
            self,
            random_rows(&bench, 0, [1, n, parts])?.view().reshape([1, n, 1, parts])?,
        )?;
        let typical = lengths(&call, as_row(image.view())?)?[0] / (n as f64).sqrt();
        if !R::of(typical).is_normal() {
            return Ok(if n == 0 { 0.0 } else { typical });
        }
        let gram = |x: View<'_, R>, mut y: ViewMut<'_, R>| {
            let mut image = bench.image(self, x.reshape([1, n, 1, parts])?)?;
            scale(&call, typical.recip().into(), image.view_mut())?;
            bench.set(&adjoint, image.view(), y.view_mut().reshape([1, n, 1, parts])?)?;
            scale(&call, typical.recip().into(), y)
        };
        Ok(typical
            * lanczos::extremes(&bench, [n, parts], lanczos::safe_steps(n), &gram, None)?[1].sqrt())
    }

    /// The dot test: `|⟨y, Ax⟩ − ⟨Aᴴy, x⟩| / (‖y‖‖Ax‖ + ‖Aᴴy‖‖x‖)` for random vectors, which are
    /// complex wherever they may be. It is a few ε for a true adjoint, and about `1/√n` for a false one.
    pub fn dottest(&self, device: &Context, seed: u64) -> Result<f64> {
        let (adjoint, call, [m, n]) =
            (self.adjoint()?, Call::begin(device, "dottest", R::DTYPE, 1)?, self.shape());
        let bench = self.bench(&call)?;
        let [x, y] = [(0, n, self.domain()), (1, m, self.codomain())].map(|(side, len, space)| {
            random_rows(&bench, seed.wrapping_mul(2) + side, [1, len, space.kind.parts(2)])
        });
        let (x, y) = (x?, y?);
        let side = |a: &Self, from: View<'_, R>, onto: View<'_, R>| {
            let shape = [1, from.shape()[1], 1, from.shape()[2]];
            let mut image = bench.image(a, from.reshape(shape)?)?;
            let size = lengths(&call, as_row(image.view())?)?[0];
            let unit = if R::of(size).is_normal() { size } else { 1.0 };
            scale(&call, unit.recip().into(), image.view_mut())?;
            let dot =
                pass(&call, &mut [], &[onto.clone(), as_row(image.view())?], &[], &[[0, 1]])?[0];
            Ok((dot * unit, size * lengths(&call, onto)?[0]))
        };
        let ((forward, first), (back, second)) =
            (side(self, x.view(), y.view())?, side(&adjoint, y.view(), x.view())?);
        let is_full =
            self.tree.linearity == super::Linearity::Full && self.domain().kind != Kind::Real;
        let difference =
            if is_full { (forward - back.conj()).norm() } else { (forward.re - back.re).abs() };
        Ok(if difference == 0.0 { 0.0 } else { difference / (first + second) })
    }
}

fn as_row<R: Real>(vector: View<'_, R>) -> Result<View<'_, R>> {
    let shape = [1, vector.shape()[1], vector.shape()[3]];
    vector.reshape(shape)
}
