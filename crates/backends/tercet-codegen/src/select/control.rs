//! Regions, loops and requests, under lane masks.
//!
//! Arithmetic ignores the masks: a lane that does not need a result computes one all the same, and a later choice
//! drops it. The masks decide only what is skipped, how long a loop runs, and whom a request is for.

use tercet_core::tape::Loop;
use tercet_program::{Regions, Statement};

use super::scope::{Forms, Mask, Scope, Source};
use crate::instruction::{Action, Cycle, Operation, Request, Value};

impl Scope<'_> {
    /// The lanes of the present region in which a mask holds.
    pub fn narrowed(&mut self, mask: Mask) -> Value {
        match self.mask {
            None if !mask.is_negated => mask.bits,
            outer => {
                let outer = outer.unwrap_or_else(|| self.listing.bits(u64::MAX));
                self.masked(mask, outer)
            }
        }
    }

    /// The lanes of a request. A tape that makes one always has a mask.
    fn askers(&self) -> Value {
        self.mask.expect("a tape with effects has a mask")
    }

    pub fn region(&mut self, condition: u32, holds: bool, body: &[Statement]) {
        let condition = self.truth(condition);
        let mask = self.narrowed(if holds { condition } else { !condition });
        let outer = self.mask.replace(mask);
        let known = self.undone.len();
        let skip = self.listing.push(Action::Skip(0), 0, &[mask]) as usize;
        self.run(body);
        // In reverse, so that a product is settled by the sum that it is fused with.
        for statement in body.iter().rev() {
            if let Statement::Node(index) = statement {
                self.settle(*index);
            }
        }
        if self.listing.instructions.len() == skip + 1 {
            self.listing.instructions.pop();
        } else {
            self.listing.instructions[skip].action =
                Action::Skip(self.listing.push(Action::Join, 0, &[]));
        }
        self.undone
            .drain(known..)
            .rev()
            .for_each(|(node, forms)| self.forms[node as usize] = forms);
        self.mask = outer;
    }

    fn operands(&mut self, node: u32) -> Vec<Value> {
        self.tape.nodes()[node as usize].args.iter().map(|&arg| self.real(arg)).collect()
    }

    fn varying_operands(&mut self, node: u32) -> Vec<Value> {
        self.operands(node).into_iter().map(|value| self.listing.varying(value)).collect()
    }

    pub fn host_call(&mut self, node: u32, slot: u32, outputs: u32) {
        let args = self.varying_operands(node);
        let results: Vec<_> = (0..outputs).map(|_| self.listing.fresh()).collect();
        self.results.insert(node, results.iter().map(|&result| result.into()).collect());
        let mask = self.askers();
        self.listing.ask(mask, Request::Host { slot, mask, args, results });
    }

    pub fn record(&mut self, node: u32) {
        let operands = self.varying_operands(node);
        let zero = self.listing.number(0.0);
        let has_slot = self.listing.compute(Operation::LessEqual, &[zero, operands[1]]);
        let mask = self.masked(Mask { bits: has_slot, is_negated: false }, self.askers());
        self.listing
            .ask(mask, Request::Record { mask, slot: operands[1], values: operands[2..].to_vec() });
        self.forms[node as usize] = operands[0].into();
    }

    pub fn cycle(&mut self, node: u32, own: &Loop) {
        let states = own.states();
        let is_used = self.tape.used_results(node as usize, states);
        let mut inputs = self.operands(node);
        inputs[..states].iter_mut().for_each(|part| *part = self.listing.copy(*part));
        let running = self.listing.copy(self.askers());
        let number = self.listing.cycles.len() as u32;
        self.listing.cycles.push(Cycle::default());
        let enter = self.listing.push(Action::Enter(number), 0, &[]);

        let sources = inputs.iter().map(|&value| Source::Value(value)).collect();
        let mut body = Scope::new(self.listing, &own.body, sources, Some(running), self.fuses);
        let [test, advance] = Regions::of_a_loop(&own.body);
        body.run(&test);
        let goes_on = body.truth(own.body.outputs()[0]);
        let keep = if goes_on.is_negated { Operation::AndNot } else { Operation::And };
        body.listing.push(Action::Compute(keep), running, &[goes_on.bits, running]);
        body.listing.push(Action::Exit(number), 0, &[running]);
        body.run(&advance);
        let mut next: Vec<_> =
            own.body.outputs()[1..].iter().map(|&part| body.real(part)).collect();

        let state = &inputs[..states];
        // The parts are replaced one after another, so one that takes another's old value needs a copy of it.
        for (part, value) in next.iter_mut().enumerate() {
            if state[..part].binary_search(value).is_ok() {
                *value = self.listing.copy(*value);
            }
        }
        for part in (0..states).filter(|&part| next[part] != state[part]) {
            // A lane that has ended keeps only what is used later.
            let (operation, operands) = match is_used[part] {
                true => (Operation::Blend, [running, next[part], state[part]]),
                false => (Operation::Copy, [next[part]; 3]),
            };
            self.listing.push(Action::Compute(operation), state[part], &operands);
        }
        let span = [enter, self.listing.push(Action::Repeat(number), 0, &[])];
        let request = self.listing.add_request(match own.cap {
            Some(_) => Request::Poll,
            None => Request::Regroup { running, state: Vec::new() },
        });
        let variables = [state, &[running]].concat();
        self.listing.cycles[number as usize] = Cycle { span, cap: own.cap, variables, request };
        let is_capped = Forms::from(Mask { bits: running, is_negated: false });
        self.results
            .insert(node, state.iter().map(|&part| part.into()).chain([is_capped]).collect());
    }
}
