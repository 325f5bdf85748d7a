//! Ensembles, one member after another.

use tercet_core::contracts::{Ensemble, Inputs, Method, Outcome, Results};
use tercet_core::{Call, Real, Result};

use crate::Serial;
use crate::map::{Outputs, Walker};

impl<R: Real> Ensemble<R> for Serial {
    fn ensemble(
        &self,
        call: &Call<'_>,
        method: &Method,
        inputs: &Inputs<'_, R>,
        results: Results<'_, R>,
    ) -> Result<()> {
        let (mut walker, mut outputs) = (Walker::new(call, inputs), Outputs::new(results.outputs)?);
        let mut history = results.history.map(|history| history.into_host_memory()).transpose()?;
        for (member, outcome) in results.outcomes.iter_mut().enumerate() {
            let given = walker.read(member, &[])?;
            let mut state = walker.walk(&method.start, member, &given)?;
            while state[0].is_zero() {
                state = walker.walk(&method.step, member, &[&state[..], &given].concat())?;
                if let Some((data, layout)) = &mut history
                    && let [_, n, slots, parts] = *layout.shape()
                    && let Some(slot) = state[state.len() - 1].to_usize()
                {
                    for (i, &value) in state[2..2 + n * parts].iter().enumerate() {
                        let index = ((member * n + i / parts) * slots + slot) * parts + i % parts;
                        data[layout.position(index)] = value;
                    }
                }
            }
            *outcome = Outcome::new(state[0], state[1]);
            outputs.write(member, &walker.walk(&method.finish, member, &[state, given].concat())?);
            call.advance(1);
        }
        Ok(())
    }
}
