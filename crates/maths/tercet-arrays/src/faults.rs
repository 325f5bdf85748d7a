//! Refuses a batch in which the function has no value for some member.

use tercet_core::contracts::Reduction;
use tercet_core::{Array, Call, Error, Real, Result};
use tercet_program::{Faults, Function};

use crate::arrays::reduce_within;
use crate::batch::{Batch, Destinations};

/// The members that are looked at together, which bounds the memory. A stencil is not cut.
const PIECE: usize = 1 << 20;

impl<R: Real> Batch<'_, R> {
    /// Comes before the function itself runs, so that a refusal has overwritten nothing.
    pub fn check_faults(&self, call: &Call<'_>, function: &Function<'_>) -> Result<()> {
        let Some(Faults { tape: Some(tape), reasons }) = function.faults() else { return Ok(()) };
        let call = &call.quiet();
        let members = self.members();
        let piece = if self.has_shifts() { members.max(1) } else { PIECE };
        for first in (0..members).step_by(piece) {
            let count = piece.min(members - first);
            let mut found = call.allocate::<R>(&[1, count, 1])?;
            let to = Destinations::new(vec![found.view_mut()]);
            self.run(call, tape, first..first + count, to)?;
            let mut worst = Array::<R>::host_zeros(&[1, 1, 1])?;
            reduce_within(call, Reduction::Max, found.view(), worst.view_mut())?;
            let number = worst.into_vec()?[0].widen() as usize;
            if let Some(reason) = number.checked_sub(1).and_then(|place| reasons.get(place)) {
                return Err(Error::invalid(format!(
                    "{}: the function {}",
                    self.kernel, reason.text
                )));
            }
        }
        Ok(())
    }
}
