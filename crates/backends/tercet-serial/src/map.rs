//! Programs, one member after another.

use tercet_core::contracts::{Feed, Inputs, Map, Outcome, Results};
use tercet_core::tape::Tape;
use tercet_core::{Call, Real, Result, ViewMut};

use crate::Serial;
use crate::walker::{History, Walk, Walker};

/// An output, and the number of its parts.
type Output<'a, R> = (&'a mut [R], usize);

fn with_parts<R: Real>(view: ViewMut<'_, R>) -> Result<Output<'_, R>> {
    let parts = view.shape()[1];
    Ok((view.into_slice()?, parts))
}

/// One input of a member.
fn read<R: Real>(
    inputs: &Inputs<'_, R>,
    outputs: &[Output<'_, R>],
    member: usize,
    feed: &Feed<R>,
) -> Result<R> {
    let Inputs { shape, sources, boundary, .. } = inputs;
    match feed {
        Feed::Value(value) => Ok(*value),
        Feed::Previous { output, part } => {
            let (data, parts) = &outputs[*output];
            Ok(data[member * parts + part])
        }
        Feed::Source { source, part, shift } => {
            let view = &sources[*source];
            let mut index = 0;
            for (axis, &extent) in shape.iter().enumerate() {
                let along = member / shape[axis + 1..].iter().product::<usize>() % extent;
                match boundary.resolve(along as isize + shift.get(axis).unwrap_or(&0), extent) {
                    Some(along) => index = index * extent + along,
                    None => return Ok(R::of(boundary.constant(*part))),
                }
            }
            let parts = view.shape()[shape.len()];
            Ok(view.host_memory()?[view.layout().position(index * parts + part)])
        }
    }
}

impl<R: Real> Map<R> for Serial {
    fn map(
        &self,
        call: &Call<'_>,
        tape: &Tape,
        inputs: &Inputs<'_, R>,
        results: Results<'_, R>,
    ) -> Result<()> {
        let history = results.history.map(|view| {
            let shape = [0, 1, 2, 3].map(|axis| view.shape()[axis]);
            view.into_slice().map(|data| History { data, shape })
        });
        let mut walker = Walker::new(call, inputs, history.transpose()?);
        let mut outputs =
            results.outputs.into_iter().map(with_parts).collect::<Result<Vec<_>>>()?;
        let (sums, count) = results.sums.map_or(Ok((&mut [][..], 0)), with_parts)?;
        let line = inputs.shape[inputs.shape.len() - 1];
        let mut totals = vec![0.0; count];
        let mut walk = Walk::default();
        let [mut given, mut found] = [Vec::new(), Vec::new()];
        for member in 0..inputs.members() {
            given.clear();
            for feed in inputs.feeds {
                given.push(read(inputs, &outputs, member, feed)?.widen());
            }
            walker.member = member;
            walk.restart(tape);
            found.clear();
            for &output in tape.outputs() {
                found.push(walker.value(tape, &given, &mut walk, output)?);
            }
            let mut values = found.iter().copied();
            let slots =
                outputs.iter_mut().flat_map(|(data, parts)| &mut data[member * *parts..][..*parts]);
            slots.zip(&mut values).for_each(|(slot, value)| *slot = R::of(value));
            totals.iter_mut().zip(&mut values).for_each(|(total, value)| *total += value);
            if member % line == line - 1 {
                let own = sums[member / line * count..].iter_mut();
                own.zip(&mut totals).for_each(|(sum, total)| *sum = R::of(std::mem::take(total)));
            }
            if let Some((verdict, steps)) = values.next().zip(values.next()) {
                results.outcomes[member] = Outcome::new(verdict, steps);
            }
            call.advance(1);
        }
        Ok(())
    }
}
