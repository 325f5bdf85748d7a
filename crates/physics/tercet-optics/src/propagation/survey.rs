//! What a source measures of a step that a device takes ahead of the host.

use std::sync::{Arc, Mutex, PoisonError};

use tercet_arrays::arrays::reduce_within;
use tercet_arrays::fusion::{Fusion, Key};
use tercet_arrays::ledger::{Ledger, Ticket};
use tercet_core::contracts::Reduction;
use tercet_core::tape::Op;
use tercet_core::{Call, Real, Result, View, ViewMut};
use tercet_linalg::stack::reduced;
use tercet_program::Expr;

/// The measurements of one step, which are read later with those of the other steps.
pub struct Survey<R: Real> {
    pub(super) ledger: Arc<Ledger<R>>,
    /// The power of two that brings the field's norm near 1, so that its squares stay in range.
    pub(super) scale: f64,
    /// Whether all steps before this one have been reviewed.
    pub is_first: bool,
    /// Each with whether it holds scaled squares.
    tickets: Mutex<Vec<(Ticket, bool)>>,
}

impl<R: Real> Survey<R> {
    /// For fields whose norms are up to about `size`.
    pub(super) fn new(ledger: Arc<Ledger<R>>, size: f64, is_first: bool) -> Self {
        Self { ledger, scale: (-size.log2().round()).exp2(), is_first, tickets: Mutex::default() }
    }

    /// Takes some measurements at once, in one wait, and returns them in their order.
    pub fn at_once(
        call: &Call<'_>,
        size: f64,
        measure: impl FnOnce(&Self) -> Result<()>,
    ) -> Result<Vec<Vec<f64>>> {
        let survey = Self::new(Arc::default(), size, true);
        measure(&survey)?;
        Ok(survey.found(&survey.ledger.read(call)?))
    }

    fn note(&self, ticket: Ticket, is_square: bool) {
        self.tickets.lock().unwrap_or_else(PoisonError::into_inner).push((ticket, is_square));
    }

    /// Measures `√Σw|x|²` along each row of the contiguous `(rows, len, parts)`, for each column of the weights `(len, count)`.
    pub fn norms(&self, call: &Call<'_>, x: View<'_, R>, weights: View<'_, R>) -> Result<()> {
        let ([rows, len, parts], count) =
            ([0, 1, 2].map(|axis| x.shape()[axis]), weights.shape()[1]);
        let mut fusion = Fusion::new(rows, len);
        fusion.read(x)?;
        fusion.read(weights)?;
        fusion.number(self.scale);
        let name = ("weighted squares", Key::from_slice(&[parts as u8, count as u8]));
        let ticket = fusion.run_later(call, &self.ledger, name, |mut given| {
            let (x, weights, scale) = (given.take(parts), given.take(count), given.take(1)[0]);
            let square = scaled_square(x, scale);
            weights.iter().map(|&weight| weight * square).collect()
        })?;
        self.note(ticket, true);
        Ok(())
    }

    /// Measures a reduction of the middle axis of the contiguous `(outer, len, 1)`.
    pub fn reduce(
        &self,
        call: &Call<'_>,
        reduction: Reduction,
        source: View<'_, R>,
        shape: [usize; 3],
    ) -> Result<()> {
        let fill = |target: ViewMut<'_, R>| {
            reduce_within(
                &call.quiet(),
                reduction,
                source.clone().reshape(shape)?,
                target.reshape([shape[0], 1, 1])?,
            )
        };
        let entered = self.ledger.enter_with(call, [shape[0], 1], fill)?;
        let ticket = match entered {
            Some(ticket) => ticket,
            None => {
                self.ledger.enter(reduced(call, reduction, source, shape)?.into_iter().map(R::of))
            }
        };
        self.note(ticket, false);
        Ok(())
    }

    /// A norm, from the sum of its scaled squares.
    pub(super) fn norm(&self, square: f64) -> f64 {
        square.sqrt() / self.scale
    }

    /// Its measurements in their order, from all that the ledger held.
    pub(super) fn found(&self, read: &[Vec<f64>]) -> Vec<Vec<f64>> {
        let values = |&(ticket, is_square): &(Ticket, bool)| {
            read[ticket].iter().map(|&own| if is_square { self.norm(own) } else { own }).collect()
        };
        self.tickets.lock().unwrap_or_else(PoisonError::into_inner).iter().map(values).collect()
    }
}

/// `|scale·x|²`, which no compiler may turn into a multiple of `|x|²`.
pub(super) fn scaled_square(x: &[Expr], scale: Expr) -> Expr {
    x.iter().map(|&part| Expr::apply(Op::Hold, &[part * scale])).map(|part| part * part).sum()
}
