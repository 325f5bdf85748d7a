//! Cosine transforms, by Makhoul's reordering and a real transform of the same length.
//!
//! Let `v` hold the even terms of `x` and then the odd ones backwards, `V` be its transform, and
//! `Wₖ = exp(−πi k/2n)`. Then the second type is `yₖ = 2 Re(WₖVₖ)`, and `WₖVₖ = (yₖ − i·yₙ₋ₖ)/2`.

use std::f64::consts::SQRT_2;

use tercet_core::contracts::{Cosine, NOTHING, Transform, around, root_of_unity};
use tercet_core::{Array, Real, Result, Scalar, View, ViewMut, host_zeros};
use tercet_program::Function;

use super::staged::Prepared;
use crate::arrays::Picks;
use crate::batch::Arg;
use crate::elementwise::apply_within;
use crate::temporary::Temporary;

/// A cosine transform of `n` terms, before it is normalised. `Ortho` also weighs term 0, so that it
/// is orthogonal.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum DctType {
    /// `y[k] = 2 Σⱼ x[j]·cos(πk(2j + 1)/2n)`
    #[default]
    II,
    /// `y[k] = x[0] + 2 Σⱼ₌₁ x[j]·cos(πj(2k + 1)/2n)`
    III,
}

struct Tables<R: Real> {
    /// From `x` to `v`, or back.
    order: Picks,
    /// From half of `V` to all of it, or from `y` to `yₙ₋ₖ`.
    mirror: Picks,
    /// What the parts of `V` are multiplied by, or `conj W`.
    weights: Array<R::Complex>,
}

impl Prepared<'_> {
    pub(super) fn cosine<T: Scalar>(
        &self,
        kind: DctType,
        x: View<'_, T>,
        y: ViewMut<'_, T>,
    ) -> Result<()> {
        let is_second = (kind == DctType::II) != self.transform.inverse;
        let wanted = self.call.backend().chunk_members(8 * size_of::<T>());
        self.members(Some(x), y, wanted, &|x, y| {
            let copy = x.as_ref().map(|x| self.resized(x)).transpose()?.flatten();
            let mut x = copy.as_ref().map(Temporary::view).or(x).map(View::into_parts);
            let (mut y, mut scale) = (y.into_parts(), self.transform.scale);
            for &axis in &self.axes {
                let weight = std::mem::replace(&mut scale, 1.0);
                self.ready(&[axis], x.take(), y.view_mut(), &|x, y| {
                    let sizes = around(y.shape(), axis);
                    let (x, mut y) = (x.map(|x| x.reshape(sizes)).transpose()?, y.reshape(sizes)?);
                    let transform =
                        Transform { inverse: !is_second, scale: weight, ..self.transform };
                    let first = if self.is_ortho {
                        SQRT_2.powi(if is_second { -1 } else { 1 })
                    } else {
                        1.0
                    };
                    let kernels = self.call.real_kernels();
                    if kernels.cosine(
                        &self.call,
                        Cosine { transform, first },
                        x.clone(),
                        y.view_mut(),
                    )? {
                        Ok(())
                    } else if is_second {
                        self.second(transform, x, y)
                    } else {
                        self.third(transform, x, y)
                    }
                })?;
            }
            Ok(())
        })
    }

    fn tables<R: Real>(&self, is_second: bool, n: usize) -> Result<std::sync::Arc<Tables<R>>> {
        self.transform.tables.get((self.call.place(), is_second, self.is_ortho, n), || {
            let mut weights = host_zeros::<R::Complex>(if is_second { n } else { n / 2 + 1 })?;
            for (k, weight) in weights.iter_mut().enumerate() {
                let (root, first) =
                    (root_of_unity(k, 4 * n), if k == 0 && self.is_ortho { SQRT_2 } else { 1.0 });
                *weight = match is_second {
                    true if 2 * k <= n => 2.0 / first * root.conj(),
                    true => 2.0 * root,
                    false => first * root.conj(),
                }
                .convert();
            }
            let len = weights.len();
            let weights = self.call.adopt(Array::from_vec(weights, [len, 1])?)?;
            Ok(if is_second {
                let order =
                    Picks::new((0..n).map(|j| if 2 * j < n { 2 * j } else { 2 * (n - j) - 1 }));
                Tables { order, mirror: Picks::new((0..n).map(|k| k.min(n - k))), weights }
            } else {
                let order =
                    Picks::new((0..n).map(|j| if j % 2 == 0 { j / 2 } else { n - 1 - j / 2 }));
                let mirror = Picks::new((0..len).map(|k| if k == 0 { NOTHING } else { n - k }));
                Tables { order, mirror, weights }
            })
        })
    }

    fn second<R: Real>(
        &self,
        transform: Transform<'_>,
        x: Option<View<'_, R>>,
        y: ViewMut<'_, R>,
    ) -> Result<()> {
        let (call, sizes @ [outer, n, inner]) = (&self.call, around(y.shape(), 1));
        let (tables, halved) = (self.tables::<R>(true, n)?, [outer, n / 2 + 1, inner]);
        let (mut v, mut half) =
            (Temporary::<R>::new(call, &sizes)?, Temporary::new(call, &halved)?);
        tables.order.apply(call, sizes, x.unwrap_or_else(|| y.view()), v.view_mut())?;
        call.real_kernels().to_half(call, transform, v.view(), half.view_mut())?;
        let mut whole = Temporary::new(call, &sizes)?;
        tables.mirror.apply(call, halved, half.view(), whole.view_mut())?;
        let weigh = Function::new(|[re, im, a, b]| a * re + b * im)?;
        apply_within(call, &weigh, &[whole.view().into(), tables.weights.view().into()], y)
    }

    fn third<R: Real>(
        &self,
        transform: Transform<'_>,
        x: Option<View<'_, R>>,
        y: ViewMut<'_, R>,
    ) -> Result<()> {
        let (call, sizes @ [outer, n, inner]) = (&self.call, around(y.shape(), 1));
        let (tables, halved) = (self.tables::<R>(false, n)?, [outer, n / 2 + 1, inner]);
        let (mut mirrored, mut half) =
            (Temporary::<R>::new(call, &halved)?, Temporary::<R::Complex>::new(call, &halved)?);
        let x = x.unwrap_or_else(|| y.view());
        tables.mirror.apply(call, sizes, x.clone(), mirrored.view_mut())?;
        let weigh = Function::new(|[own, other, a, b]| [a * own + b * other, b * own - a * other])?;
        let args: [Arg<'_, R>; 3] = [
            x.slice(1, 0..halved[1], 1)?.into(),
            mirrored.view().into(),
            tables.weights.view().into(),
        ];
        apply_within(call, &weigh, &args, half.view_mut())?;
        let mut v = Temporary::<R>::new(call, &sizes)?;
        call.real_kernels().half_to_real(call, transform, half.view(), v.view_mut())?;
        tables.order.apply(call, sizes, v.view(), y)
    }
}
