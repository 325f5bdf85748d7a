//! Writes a listing as machine code. Each instruction is repeated for each vector of a block, in step.

use asmkit::Label;
use smallvec::SmallVec;

use super::Target;
use super::assembler::{Assembler, InRow, Place, Register};
use super::registers::{Cell, Held, Registers, State, find, held};
use crate::instruction::{Action, Instruction, Operation, Row, Value};
use crate::liveness::Uses;
use crate::tuning::{READ_AGAIN_SOON, STEPS_BETWEEN_REGROUPINGS};

/// Code that lies after the rest, since it is seldom run or is a short cut.
enum Detour {
    /// From a `Skip` at one place to its `Join` at another.
    Skip { places: [u32; 2], states: Box<[State; 2]> },
    /// Returns with a request, and is entered again after it.
    Request { number: u32, state: Box<State> },
}

/// A point that is jumped to, and the registers there.
type Mark = (Label, State);

struct Writer<'a, A> {
    target: Target<'a>,
    registers: Registers<'a, A>,
    uses: Uses,
    /// The vectors of a block.
    vectors: u32,
    /// The place of the present instruction.
    place: u32,
    /// The starts of the open regions with their places, and the starts and exits of the open loops.
    marks: Vec<(Mark, u32)>,
    /// Each with the labels at which it starts and goes on.
    detours: Vec<([Label; 2], Detour)>,
}

/// Returns the entries.
pub fn write(mut assembler: impl Assembler, target: Target<'_>) -> Vec<Label> {
    let mut entries = vec![assembler.enter(); target.listing.requests.len() + 1];
    let mut writer = Writer {
        registers: Registers::new(assembler, target),
        uses: Uses::of(target.listing),
        vectors: (target.layout.block_bytes / target.set.vector_bytes()) as u32,
        place: 0,
        marks: Vec::new(),
        detours: Vec::new(),
        target,
    };
    for (place, instruction) in (0..).zip(&target.listing.instructions) {
        writer.place = place;
        writer.instruction(instruction);
    }
    for ([start, back], detour) in std::mem::take(&mut writer.detours) {
        writer.assembler().bind(start);
        match detour {
            Detour::Skip { places: [skip, join], states } => {
                let [from, to] = *states;
                let uses = &writer.uses;
                let is_set = |value: Value| {
                    target.listing.is_uniform[value as usize] || uses.first(value) <= skip
                };
                writer.registers.reconcile(&from, &to, |cell| {
                    is_set(cell.value) && uses.next_read(cell.value, join).is_some()
                });
            }
            Detour::Request { number, state } => {
                let state = *state;
                writer.registers.reconcile(&state, &[None; 32], |_| true);
                writer.assembler().leave(number + 1);
                entries[number as usize + 1] = writer.assembler().enter();
                writer.registers.reconcile(&[None; 32], &state, |_| true);
            }
        }
        writer.assembler().jump(back);
    }
    entries
}

impl<A: Assembler> Writer<'_, A> {
    fn assembler(&mut self) -> &mut A {
        &mut self.registers.assembler
    }

    fn is_uniform(&self, value: Value) -> bool {
        self.target.listing.is_uniform[value as usize]
    }

    fn cell(&self, value: Value, vector: u32) -> Cell {
        Cell { value, vector: if self.is_uniform(value) { 0 } else { vector } }
    }

    fn time(&self, place: u32, vector: u32) -> u32 {
        place * self.vectors + vector
    }

    /// When a cell is next read after the present instruction.
    fn next_read(&self, cell: Cell) -> Option<u32> {
        self.uses.next_read(cell.value, self.place).map(|place| self.time(place, cell.vector))
    }

    /// Brings the times of all registers up to date, and empties those that are not read again.
    fn refresh(&mut self) {
        for (register, own) in held(&self.registers.state) {
            self.registers.state[usize::from(register)] =
                self.next_read(own.cell).map(|next| Held { next, ..own });
        }
    }

    fn mark(&mut self) -> Mark {
        (self.assembler().label(), self.registers.state)
    }

    /// Jumps to a new label on the state of a mask.
    fn branch(&mut self, mask: Value, holds: bool) -> Label {
        let vectors = if self.is_uniform(mask) { 1 } else { self.vectors };
        let masks: SmallVec<[_; 8]> =
            (0..vectors).map(|vector| self.registers.place(self.cell(mask, vector))).collect();
        let label = self.assembler().label();
        self.assembler().jump_on_masks(&masks, holds, label);
        label
    }

    /// Starts the code that is repeated up to the place `end`. Only its variables may then be dirty.
    fn open_cycle(&mut self, end: u32, variables: &[Value]) {
        self.refresh();
        for (register, own) in held(&self.registers.state) {
            if variables.contains(&own.cell.value) {
                self.registers.state[usize::from(register)] = Some(Held { is_dirty: true, ..own });
            } else if own.next >= self.time(end, 0)
                || self.registers.assembler.reads_memory(Operation::Add, 1)
            {
                self.registers.evict(register);
            } else {
                self.registers.clean(register);
            }
        }
        let mark = self.mark();
        self.assembler().bind(mark.0);
        self.marks.push((mark, self.place));
    }

    fn pop_mark(&mut self) -> (Mark, u32) {
        self.marks.pop().expect("regions and loops are nested")
    }

    fn instruction(&mut self, instruction: &Instruction) {
        let Target { listing, layout, .. } = self.target;
        let mask = instruction.operands[0];
        match instruction.action {
            Action::Compute(_) | Action::Load(_) | Action::Store(_) => {
                let vectors = if self.place < listing.begin { 1 } else { self.vectors };
                (0..vectors)
                    .for_each(|vector| self.vector(instruction, vector, vector + 1 == vectors));
            }
            Action::Begin => {
                held(&self.registers.state)
                    .for_each(|(register, _)| self.registers.evict(register));
                self.open_cycle(self.place, &[]);
            }
            Action::End => {
                let ((start, state), _) = self.pop_mark();
                self.registers.reconcile(&{ self.registers.state }, &state, |_| true);
                self.assembler().advance(layout.block_bytes, start);
                self.assembler().leave(0);
            }
            Action::Skip(_) => {
                let label = self.branch(mask, false);
                self.refresh();
                self.marks.push(((label, self.registers.state), self.place));
            }
            Action::Join => {
                let ((start, from), skip) = self.pop_mark();
                let (back, to) = self.mark();
                self.assembler().bind(back);
                self.detours.push((
                    [start, back],
                    Detour::Skip { places: [skip, self.place], states: Box::new([from, to]) },
                ));
            }
            Action::Enter(number) => {
                let cycle = &listing.cycles[number as usize];
                self.assembler().set_word(
                    layout.counter(number),
                    cycle.cap.unwrap_or(STEPS_BETWEEN_REGROUPINGS),
                );
                self.open_cycle(cycle.span[1], &cycle.variables);
            }
            Action::Exit(number) => {
                let label = self.branch(mask, false);
                if listing.cycles[number as usize].cap.is_some() {
                    self.assembler().count_down(layout.counter(number), 1, label);
                }
                self.marks.push(((label, self.registers.state), self.place));
                self.refresh();
            }
            Action::Repeat(number) => {
                let cycle = &listing.cycles[number as usize];
                let [(exit, after), (start, state)] = [(); 2].map(|()| self.pop_mark().0);
                self.registers.reconcile(&{ self.registers.state }, &state, |_| true);
                let (word, amount) = layout.timer(number, cycle);
                let pause = self.assembler().label();
                self.assembler().count_down(word, amount, pause);
                self.assembler().jump(start);
                self.detours.push((
                    [pause, start],
                    Detour::Request { number: cycle.request, state: Box::new(state) },
                ));
                self.assembler().bind(exit);
                self.registers.state = after;
                self.refresh();
            }
            Action::Ask(number) => {
                let pause = self.branch(mask, true);
                let (back, state) = self.mark();
                self.assembler().bind(back);
                self.detours
                    .push(([pause, back], Detour::Request { number, state: Box::new(state) }));
                self.refresh();
            }
        }
    }

    /// The operand that is read straight from the frame, if one should be: the one that is needed again latest.
    fn left_in_memory(&self, action: Action, cells: &[Cell], is_last: bool) -> Option<usize> {
        let Action::Compute(operation) = action else { return None };
        let is_candidate = |&operand: &usize| {
            let is_alone = cells.iter().filter(|&&cell| cell == cells[operand]).count() == 1;
            let is_absent = find(&self.registers.state, cells[operand]).is_none();
            is_alone && is_absent && self.registers.assembler.reads_memory(operation, operand)
        };
        let next = |&operand: &usize| self.next_read(cells[operand]).unwrap_or(u32::MAX);
        let latest = (0..cells.len()).filter(is_candidate).max_by_key(next)?;
        let is_read_soon = next(&latest) < self.time(self.place + READ_AGAIN_SOON, 0);
        let is_worth_a_register = match self.is_uniform(cells[latest].value) {
            true => is_read_soon && !is_last,
            false => next(&latest) != u32::MAX && self.registers.free() > 2,
        };
        (!is_worth_a_register).then_some(latest)
    }

    /// One vector of an instruction that computes, loads or stores.
    fn vector(&mut self, instruction: &Instruction, vector: u32, is_last: bool) {
        let now = self.time(self.place, vector);
        let cells: SmallVec<[_; 3]> =
            instruction.reads().iter().map(|&value| self.cell(value, vector)).collect();
        let in_memory = self.left_in_memory(instruction.action, &cells, is_last);
        let mut places: SmallVec<[_; 4]> =
            cells.iter().map(|&cell| self.registers.place(cell)).collect();
        for operand in (0..cells.len()).filter(|&operand| Some(operand) != in_memory) {
            places[operand] = Place::Register(self.registers.fetch(cells[operand], &places, now));
        }
        let register_of = |place: Place| {
            if let Place::Register(register) = place { Some(register) } else { None }
        };
        let first = places.first().copied().and_then(register_of).unwrap_or(0);

        // The last operand's register is the best for the result, since a fused product adds to it in place.
        let mut released = None;
        for (&cell, register) in
            cells.iter().zip(&places).filter_map(|(cell, &place)| Some((cell, register_of(place)?)))
        {
            let is_replaced = instruction.writes() && cell.value == instruction.result;
            let is_read_again = self.is_uniform(cell.value) && !is_last;
            let next = if is_read_again {
                Some(now + 1)
            } else {
                self.next_read(cell).filter(|_| !is_replaced)
            };
            let own = &mut self.registers.state[usize::from(register)];
            *own = own.zip(next).map(|(own, next)| Held { next, ..own });
            released = own.is_none().then_some(register).or(released);
        }
        let in_row = |Row { index, half }| InRow {
            word: self.target.layout.row(index),
            vector: vector as usize,
            half,
        };
        if let Action::Store(row) = instruction.action {
            let row = in_row(row);
            return self.assembler().store(row, first);
        }
        let cell = self.cell(instruction.result, vector);
        if let Some(outdated) = find(&self.registers.state, cell) {
            self.registers.state[usize::from(outdated)] = None;
        }
        let row = if let Action::Load(row) = instruction.action { Some(in_row(row)) } else { None };
        let result: Register = released.unwrap_or_else(|| self.registers.vacate(&[], now));
        match (instruction.action, row) {
            (_, Some(row)) => self.assembler().load(result, row),
            (Action::Compute(Operation::Gather(table)), _) => {
                let spare = self.registers.vacate(&[Place::Register(result), places[0]], now);
                let word = self.target.layout.table(table);
                self.assembler().gather(result, word, first, spare);
            }
            (Action::Compute(Operation::Copy), _) => {
                self.assembler().copy(Place::Register(result), places[0])
            }
            (Action::Compute(operation), _) => self.assembler().compute(operation, result, &places),
            _ => unreachable!("the others have no vectors"),
        }
        self.registers.state[usize::from(result)] =
            self.next_read(cell).map(|next| Held { cell, is_dirty: true, next });
    }
}
