//! The registers as a cache of the frame's slots. What is needed latest is evicted first (Belady's rule).

use super::Target;
use super::assembler::{Assembler, Place, Register};
use crate::instruction::Value;

/// One vector of a value. A uniform value has only the first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cell {
    pub value: Value,
    pub vector: u32,
}

/// What a register holds.
#[derive(Clone, Copy)]
pub struct Held {
    pub cell: Cell,
    /// Whether the slot lacks it.
    pub is_dirty: bool,
    /// The time of its next read.
    pub next: u32,
}

/// The content of each register at one point of the code.
pub type State = [Option<Held>; 32];

pub struct Registers<'a, A> {
    pub assembler: A,
    pub state: State,
    target: Target<'a>,
}

/// The registers that hold something.
pub fn held(state: &State) -> impl Iterator<Item = (Register, Held)> + use<> {
    (0..).zip(*state).filter_map(|(register, held)| Some((register, held?)))
}

pub fn find(state: &State, cell: Cell) -> Option<Register> {
    state
        .iter()
        .position(|held| held.is_some_and(|held| held.cell == cell))
        .map(|register| register as Register)
}

impl<'a, A: Assembler> Registers<'a, A> {
    pub fn new(assembler: A, target: Target<'a>) -> Self {
        Self { assembler, state: [None; 32], target }
    }

    pub fn home(&self, cell: Cell) -> Place {
        let Target { set, slots, layout, .. } = self.target;
        Place::Frame(
            layout.slot(slots[cell.value as usize]) + cell.vector as usize * set.vector_bytes(),
        )
    }

    pub fn place(&self, cell: Cell) -> Place {
        find(&self.state, cell).map_or_else(|| self.home(cell), Place::Register)
    }

    pub fn free(&self) -> usize {
        self.state[..self.assembler.registers()].iter().filter(|held| held.is_none()).count()
    }

    /// Writes a register back, if its slot lacks it.
    pub fn clean(&mut self, register: Register) {
        if let Some(Held { cell, is_dirty: is_dirty @ true, .. }) =
            &mut self.state[usize::from(register)]
        {
            *is_dirty = false;
            let cell = *cell;
            self.assembler.copy(self.home(cell), Place::Register(register));
        }
    }

    pub fn evict(&mut self, register: Register) {
        self.clean(register);
        self.state[usize::from(register)] = None;
    }

    /// An empty register that is none of `kept`, at the time `now`.
    pub fn vacate(&mut self, kept: &[Place], now: u32) -> Register {
        // One that needs no store is the cheaper loss.
        let distance = |&register: &Register| {
            let own =
                |held: Held| u64::from(held.next.saturating_sub(now)) << u32::from(!held.is_dirty);
            self.state[usize::from(register)].map_or(u64::MAX, own)
        };
        let candidates = (0..self.assembler.registers() as Register)
            .rev()
            .filter(|&own| !kept.contains(&Place::Register(own)));
        let register = candidates
            .max_by_key(distance)
            .expect("an instruction has fewer operands than there are registers");
        self.evict(register);
        register
    }

    /// Brings a cell to a register.
    pub fn fetch(&mut self, cell: Cell, kept: &[Place], now: u32) -> Register {
        find(&self.state, cell).unwrap_or_else(|| {
            let register = self.vacate(kept, now);
            self.assembler.copy(Place::Register(register), self.home(cell));
            self.state[usize::from(register)] = Some(Held { cell, is_dirty: false, next: now });
            register
        })
    }

    /// Writes the code that leads from one state to another, for the cells that `matter`.
    pub fn reconcile(&mut self, from: &State, to: &State, matters: impl Fn(Cell) -> bool) {
        for (register, Held { cell, is_dirty, .. }) in
            held(from).filter(|(_, own)| matters(own.cell))
        {
            let stays_dirty = held(to).any(|(_, other)| other.cell == cell && other.is_dirty);
            if is_dirty && !stays_dirty {
                self.assembler.copy(self.home(cell), Place::Register(register));
            }
        }
        let source = |cell| find(from, cell).map_or_else(|| self.home(cell), Place::Register);
        let wanted = held(to).filter(|(_, own)| matters(own.cell));
        let mut moves: Vec<_> =
            wanted.map(|(register, own)| (Place::Register(register), source(own.cell))).collect();
        moves.retain(|(to, from)| to != from);
        while !moves.is_empty() {
            let is_unread = |(to, _): &(Place, Place)| moves.iter().all(|(_, from)| from != to);
            if let Some(next) = moves.iter().position(is_unread) {
                let (to, from) = moves.swap_remove(next);
                self.assembler.copy(to, from);
            } else {
                // The rest are circles, one of which is opened.
                let scratch = Place::Register(self.assembler.scratch());
                self.assembler.copy(scratch, std::mem::replace(&mut moves[0].1, scratch));
            }
        }
    }
}
