//! Tapes, a member and a node at a time, with the platform's elementary functions.

use tercet_core::contracts::{Feed, Inputs, Map};
use tercet_core::tape::{Op, Tape};
use tercet_core::{Call, Error, Real, Result, ViewMut};

use crate::Serial;

const NODES_BETWEEN_POLLS: usize = 1 << 14;

/// Evaluates tapes for the members of one batch.
pub struct Walker<'a, R> {
    call: &'a Call<'a>,
    inputs: &'a Inputs<'a, R>,
    values: Vec<f64>,
    nodes_since_poll: usize,
}

impl<'a, R: Real> Walker<'a, R> {
    pub fn new(call: &'a Call<'a>, inputs: &'a Inputs<'a, R>) -> Self {
        Self { call, inputs, values: Vec::new(), nodes_since_poll: 0 }
    }

    /// A member's inputs. `previous` is what its first output holds.
    pub fn read(&self, member: usize, previous: &[R]) -> Result<Vec<R>> {
        let Inputs { shape, sources, feeds, boundary, .. } = self.inputs;
        let read = |feed: &Feed<R>| match feed {
            Feed::Value(value) => Ok(*value),
            Feed::Previous { part } => Ok(previous[*part]),
            Feed::Source { source, part, shift } => {
                let (view, mut index) = (&sources[*source], 0);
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
        };
        feeds.iter().map(read).collect()
    }

    /// The outputs of a tape. Each node is computed in double precision and rounded to `R`.
    pub fn walk(&mut self, tape: &Tape, member: usize, given: &[R]) -> Result<Vec<R>> {
        self.nodes_since_poll += tape.nodes().len() + 1;
        if self.nodes_since_poll > NODES_BETWEEN_POLLS {
            self.nodes_since_poll = 0;
            self.call.poll()?;
        }
        let mut returned =
            vec![Vec::new(); if self.inputs.hosts.is_empty() { 0 } else { tape.nodes().len() }];
        self.values.clear();
        for (index, node) in tape.nodes().iter().enumerate() {
            let arg =
                |place: usize| node.args.get(place).map_or(0.0, |&arg| self.values[arg as usize]);
            let value = match node.op {
                Op::Input(input) => given[input as usize].widen(),
                Op::Lookup(slot) => {
                    let table = self.inputs.tables[slot as usize].as_slice()?;
                    table[(arg(0) as usize).min(table.len() - 1)].widen()
                }
                Op::Host { slot, outputs } => {
                    let args: Vec<_> = (0..node.args.len()).map(arg).collect();
                    returned[index] = vec![0.0; outputs as usize];
                    let host = self.inputs.hosts[slot as usize];
                    host.call(&[self.inputs.first + member], &args, &mut returned[index])?;
                    0.0
                }
                Op::Returned(output) => returned[node.args[0] as usize][output as usize],
                op => op
                    .apply([0, 1, 2].map(arg))
                    .ok_or_else(|| Error::invalid("the oracle was given a lowered tape."))?,
            };
            self.values.push(R::of(value).widen());
        }
        Ok(tape.outputs().iter().map(|&output| R::of(self.values[output as usize])).collect())
    }
}

/// Outputs as slices, each with the number of its parts.
pub struct Outputs<'a, R>(Vec<(&'a mut [R], usize)>);

impl<'a, R: Real> Outputs<'a, R> {
    pub fn new(views: Vec<ViewMut<'a, R>>) -> Result<Self> {
        let split = |view: ViewMut<'a, R>| {
            let parts = view.shape()[1];
            Ok((view.into_slice()?, parts))
        };
        views.into_iter().map(split).collect::<Result<_>>().map(Self)
    }

    pub fn write(&mut self, member: usize, values: &[R]) {
        let slots =
            self.0.iter_mut().flat_map(|(data, parts)| &mut data[member * *parts..][..*parts]);
        slots.zip(values).for_each(|(slot, value)| *slot = *value);
    }
}

impl<R: Real> Map<R> for Serial {
    fn map(
        &self,
        call: &Call<'_>,
        tape: &Tape,
        inputs: &Inputs<'_, R>,
        outputs: Vec<ViewMut<'_, R>>,
    ) -> Result<()> {
        let (mut walker, mut outputs) = (Walker::new(call, inputs), Outputs::new(outputs)?);
        for member in 0..inputs.members() {
            let (first, parts) = &outputs.0[0];
            let given = walker.read(member, &first[member * parts..])?;
            outputs.write(member, &walker.walk(tape, member, &given)?);
            call.advance(1);
        }
        Ok(())
    }
}
