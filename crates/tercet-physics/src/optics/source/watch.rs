//! The energy in the rows of the state that must stay nearly empty.

use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};

use tercet_algorithms::stack::{mapped, sizes};
use tercet_algorithms::temporary::Temporary;
use tercet_core::trace::Function;
use tercet_core::{Call, Real, Result, View};

use super::send_any;

pub struct Watch<R: Real> {
    mask: Option<Temporary<R>>,
    times: Function<'static>,
    /// Each member's share in the input, which may be large for a sharp edge or for noise.
    start: OnceLock<Vec<f64>>,
    /// The bits of the largest gain so far, which order as the numbers do.
    worst: AtomicU64,
}

impl<R: Real> Watch<R> {
    pub fn new(call: &Call<'_>, mask: &[f64]) -> Result<Self> {
        let times = Function::new(|[re, im, mask]| [re * mask, im * mask])?;
        Ok(Self {
            mask: send_any(call, mask)?,
            times,
            start: OnceLock::new(),
            worst: AtomicU64::new(0),
        })
    }

    fn shares(&self, call: &Call<'_>, u: View<'_, R::Complex>) -> Result<Vec<f64>> {
        let Some(mask) = &self.mask else { return Ok(Vec::new()) };
        let rows = mask.view().shape()[0];
        let args = [
            u.clone().reshape([u.shape()[0], rows, u.shape()[1] / rows])?.into(),
            mask.view().reshape([rows, 1])?.into(),
        ];
        let parts = sizes(call, mapped::<R::Complex>(call, &self.times, &args)?.view())?;
        Ok(parts.into_iter().zip(sizes(call, u)?).map(|(part, all)| (part / all).powi(2)).collect())
    }

    /// Notes the states `(members, entries)` of the input, and returns their largest share.
    pub fn begin(&self, call: &Call<'_>, u: View<'_, R::Complex>) -> Result<f64> {
        let shares = self.shares(call, u)?;
        Ok(self.start.get_or_init(|| shares).iter().copied().fold(0.0, f64::max))
    }

    /// What each of some members has gained there, beyond as much again as it started with.
    pub fn gains(
        &self,
        call: &Call<'_>,
        members: Range<usize>,
        u: View<'_, R::Complex>,
    ) -> Result<Vec<f64>> {
        let start = self.start.get().into_iter().flatten().skip(members.start);
        let gains: Vec<_> = self
            .shares(call, u)?
            .into_iter()
            .zip(start)
            .map(|(now, start)| now - 2.0 * start)
            .collect();
        self.worst.fetch_max(
            gains.iter().copied().fold(0.0, f64::max).abs().to_bits(),
            Ordering::Relaxed,
        );
        Ok(gains)
    }

    pub fn worst(&self) -> f64 {
        f64::from_bits(self.worst.load(Ordering::Relaxed))
    }
}
