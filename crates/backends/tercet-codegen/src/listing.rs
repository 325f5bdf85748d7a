//! A list of instructions, and what it takes to write one.

use std::collections::HashMap;

use tercet_program::Precision;

use crate::instruction::{Action, Cycle, Instruction, Operation, Request, Value};

/// What the frame sets a value to, before any instruction runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Preset {
    /// These bits in every lane.
    Bits(u64),
    /// The input at this place, which all members share.
    Input(u32),
    /// The last index of a table.
    LastIndex(u32),
    /// The number of lanes in a block.
    Lanes,
    /// The number of members in a run.
    Members,
    /// Each lane's member in a run. The instructions advance it.
    Position,
}

#[derive(Debug)]
pub struct Listing {
    pub precision: Precision,
    pub instructions: Vec<Instruction>,
    /// The place of `Begin`.
    pub begin: u32,
    pub cycles: Vec<Cycle>,
    pub requests: Vec<Request>,
    pub presets: Vec<(Preset, Value)>,
    /// Whether each value is the same for all members.
    pub is_uniform: Vec<bool>,
    /// The instructions that are moved before `Begin`.
    prologue: Vec<Instruction>,
    known: HashMap<Preset, Value>,
}

impl Listing {
    pub fn new(precision: Precision) -> Self {
        let mut listing = Self {
            precision,
            instructions: Vec::new(),
            begin: 0,
            cycles: Vec::new(),
            requests: Vec::new(),
            presets: Vec::new(),
            is_uniform: Vec::new(),
            prologue: Vec::new(),
            known: HashMap::new(),
        };
        listing.push(Action::Begin, 0, &[]);
        listing
    }

    /// A new value that may differ between members.
    pub fn fresh(&mut self) -> Value {
        self.is_uniform.push(false);
        self.is_uniform.len() as Value - 1
    }

    pub fn preset(&mut self, preset: Preset) -> Value {
        *self.known.entry(preset).or_insert_with(|| {
            self.is_uniform.push(preset != Preset::Position);
            let value = self.is_uniform.len() as Value - 1;
            self.presets.push((preset, value));
            value
        })
    }

    pub fn bits_of(&self, number: f64) -> u64 {
        self.precision.either((number as f32).to_bits().into(), number.to_bits())
    }

    /// The low bits that fit a number.
    pub fn bits(&mut self, bits: u64) -> Value {
        self.preset(Preset::Bits(self.precision.either(bits & u64::from(u32::MAX), bits)))
    }

    pub fn number(&mut self, number: f64) -> Value {
        self.bits(self.bits_of(number))
    }

    /// Returns its place.
    pub fn push(&mut self, action: Action, result: Value, operands: &[Value]) -> u32 {
        let operands = std::array::from_fn(|place| operands.get(place).copied().unwrap_or(0));
        self.instructions.push(Instruction { action, result, operands });
        self.instructions.len() as u32 - 1
    }

    /// An operation, which is done once for all blocks if its operands allow.
    pub fn compute(&mut self, operation: Operation, operands: &[Value]) -> Value {
        let result = self.fresh();
        self.push(Action::Compute(operation), result, operands);
        if operands.iter().all(|&operand| self.is_uniform[operand as usize]) {
            self.is_uniform[result as usize] = true;
            self.prologue.extend(self.instructions.pop());
        }
        result
    }

    /// A copy with a number of its own in each lane.
    pub fn copy(&mut self, value: Value) -> Value {
        let result = self.fresh();
        self.push(Action::Compute(Operation::Copy), result, &[value]);
        result
    }

    /// The value, or such a copy if it is uniform.
    pub fn varying(&mut self, value: Value) -> Value {
        if self.is_uniform[value as usize] { self.copy(value) } else { value }
    }

    /// Returns its number.
    pub fn add_request(&mut self, request: Request) -> u32 {
        self.requests.push(request);
        self.requests.len() as u32 - 1
    }

    pub fn ask(&mut self, mask: Value, request: Request) {
        let number = self.add_request(request);
        self.push(Action::Ask(number), 0, &[mask]);
    }

    /// Ends the list, and puts the prologue in front.
    pub fn finished(mut self) -> Self {
        self.push(Action::End, 0, &[]);
        let shift = self.prologue.len() as u32;
        for instruction in &mut self.instructions {
            if let Action::Skip(join) = &mut instruction.action {
                *join += shift;
            }
        }
        self.cycles.iter_mut().for_each(|cycle| cycle.span = cycle.span.map(|place| place + shift));
        self.instructions.splice(0..0, std::mem::take(&mut self.prologue));
        self.begin = shift;
        self.known = HashMap::new();
        self
    }
}
