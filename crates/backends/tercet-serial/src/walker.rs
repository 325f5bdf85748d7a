//! A tape for one member, a node at a time, with the platform's elementary functions.

use tercet_core::contracts::Inputs;
use tercet_core::tape::{Loop, Op, Tape};
use tercet_core::{Call, Error, Real, Result};

const NODES_BETWEEN_POLLS: usize = 1 << 14;

/// The members' histories, as `(members, n, slots, parts)`.
pub struct History<'a, R> {
    pub data: &'a mut [R],
    pub shape: [usize; 4],
}

/// Evaluates tapes for the members of one batch. Each node is computed in double precision and rounded to `R`.
pub struct Walker<'a, R> {
    call: &'a Call<'a>,
    inputs: &'a Inputs<'a, R>,
    history: Option<History<'a, R>>,
    pub member: usize,
    nodes_since_poll: usize,
}

/// One evaluation of a tape.
#[derive(Default)]
pub struct Walk {
    /// The nodes that are known so far.
    values: Vec<Option<f64>>,
    /// The results of each loop and host function among them.
    results: Vec<Vec<f64>>,
}

impl Walk {
    /// Forgets all values.
    pub fn restart(&mut self, tape: &Tape) {
        self.values.clear();
        self.values.resize(tape.nodes().len(), None);
        self.results.clear();
    }
}

impl<'a, R: Real> Walker<'a, R> {
    pub fn new(
        call: &'a Call<'a>,
        inputs: &'a Inputs<'a, R>,
        history: Option<History<'a, R>>,
    ) -> Self {
        Self { call, inputs, history, member: 0, nodes_since_poll: 0 }
    }

    /// The value of a node. Of a `Select`, a loop or a host function runs only on the side that is taken.
    pub fn value(
        &mut self,
        tape: &Tape,
        given: &[f64],
        walk: &mut Walk,
        wanted: u32,
    ) -> Result<f64> {
        if let Some(known) = walk.values[wanted as usize] {
            return Ok(known);
        }
        // Where nothing has an effect it is simpler and faster to compute every node.
        if tape.loops().is_empty() && !tape.calls_host() {
            let first = walk.values.partition_point(Option::is_some);
            (first..=wanted as usize)
                .try_for_each(|index| self.compute(tape, given, walk, index))?;
        }
        let mut waiting = Vec::new();
        let mut index = wanted;
        loop {
            let is_unknown = |arg: &u32| walk.values[*arg as usize].is_none();
            let node = &tape.nodes()[index as usize];
            let needed = match node.op {
                Op::Select if let Some(holds) = walk.values[node.args[0] as usize] => {
                    &node.args[if holds != 0.0 { 1..2 } else { 2..3 }]
                }
                _ => &node.args[..],
            };
            if let Some(arg) = needed.iter().copied().find(is_unknown) {
                waiting.push(std::mem::replace(&mut index, arg));
                continue;
            }
            if is_unknown(&index) {
                self.compute(tape, given, walk, index as usize)?;
            }
            match waiting.pop() {
                Some(user) => index = user,
                None => return Ok(walk.values[index as usize].unwrap_or(f64::NAN)),
            }
        }
    }

    /// Computes a node whose operands are known, as far as it needs them.
    fn compute(&mut self, tape: &Tape, given: &[f64], walk: &mut Walk, index: usize) -> Result<()> {
        self.nodes_since_poll += 1;
        if self.nodes_since_poll > NODES_BETWEEN_POLLS {
            self.nodes_since_poll = 0;
            self.call.poll()?;
        }
        let node = &tape.nodes()[index];
        let arg = |place: usize| {
            node.args.get(place).and_then(|&arg| walk.values[arg as usize]).unwrap_or(0.0)
        };
        let all = || (0..node.args.len()).map(arg).collect::<Vec<_>>();
        let value = match node.op {
            Op::Input(input) => given[input as usize],
            Op::Lookup(slot) => {
                let table = self.inputs.tables[slot as usize].as_slice()?;
                table[(arg(0) as usize).min(table.len() - 1)].widen()
            }
            Op::Host { .. } | Op::Loop(_) => {
                let results = self.results(tape, node.op, all())?;
                // The node's own value is the place of its results.
                walk.values[index] = Some(walk.results.len() as f64);
                walk.results.push(results);
                return Ok(());
            }
            Op::Returned(part) => walk.results[arg(0) as usize][part as usize],
            Op::Record => {
                if arg(1) >= 0.0 {
                    self.record(arg(1) as usize, &all()[2..]);
                }
                arg(0)
            }
            op => op
                .apply([arg(0), arg(1), arg(2)])
                .ok_or_else(|| Error::invalid("the oracle was given a lowered tape."))?,
        };
        walk.values[index] = Some(R::of(value).widen());
        Ok(())
    }

    fn results(&mut self, tape: &Tape, op: Op, args: Vec<f64>) -> Result<Vec<f64>> {
        match op {
            Op::Host { slot, outputs } => {
                let mut results = vec![0.0; outputs as usize];
                self.inputs.hosts[slot as usize].call(
                    &[self.inputs.first + self.member],
                    &args,
                    &mut results,
                )?;
                Ok(results)
            }
            Op::Loop(own) => self.repeat(&tape.loops()[own as usize], args),
            _ => Ok(args),
        }
    }

    /// `given` is the first state and the captured values.
    fn repeat(&mut self, own: &Loop, mut given: Vec<f64>) -> Result<Vec<f64>> {
        let body = &own.body;
        let mut walk = Walk::default();
        let mut next = Vec::new();
        let mut trips = 0;
        loop {
            walk.restart(body);
            let goes_on = self.value(body, &given, &mut walk, body.outputs()[0])? != 0.0;
            if !goes_on || own.cap == Some(trips) {
                given.truncate(own.states());
                given.push(goes_on.into());
                return Ok(given);
            }
            next.clear();
            for &part in &body.outputs()[1..] {
                next.push(self.value(body, &given, &mut walk, part)?);
            }
            given[..next.len()].copy_from_slice(&next);
            trips += 1;
        }
    }

    fn record(&mut self, slot: usize, values: &[f64]) {
        if let Some(History { data, shape: [_, n, slots, parts] }) = &mut self.history {
            for (i, &value) in values.iter().enumerate() {
                data[((self.member * *n + i / *parts) * *slots + slot) * *parts + i % *parts] =
                    R::of(value);
            }
        }
    }
}
