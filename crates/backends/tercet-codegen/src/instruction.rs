//! Instructions on blocks of lanes, which are the same for every instruction set.

/// A block of numbers or masks. A mask has all its bits set where it holds.
pub type Value = u32;

/// An operation on each lane of the operands `a`, `b` and `c`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    Copy,
    Add,
    Sub,
    Mul,
    Div,
    Sqrt,
    Floor,
    Round,
    /// `a` if it is less, else `b`.
    Lesser,
    /// `a` if it is greater, else `b`.
    Greater,
    /// `a·b + c`, rounded once.
    MulAdd,
    /// `a·b − c`
    MulSub,
    /// `c − a·b`
    NegMulAdd,
    Less,
    LessEqual,
    Equal,
    And,
    /// `!a & b`
    AndNot,
    Or,
    Xor,
    /// `b` where the mask `a` holds, else `c`.
    Blend,
    /// The sum of the bits, as integers.
    AddBits,
    /// The bits moved up by the stored digits of a number.
    ShiftUp,
    /// The same down.
    ShiftDown,
    /// One part of the pairs whose two halves have been loaded.
    Unzip(u8),
    /// One half, to be stored, of the pairs with these parts.
    Zip(u8),
    /// Element `a` of a table, which is in range.
    Gather(u16),
}

impl Operation {
    pub fn operands(self) -> usize {
        use Operation::*;
        match self {
            Copy | Sqrt | Floor | Round | ShiftUp | ShiftDown | Gather(_) => 1,
            MulAdd | MulSub | NegMulAdd | Blend => 3,
            _ => 2,
        }
    }
}

/// A row of the caller's memory. One of pairs has twice the numbers, and is moved in two halves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Row {
    pub index: u32,
    pub half: Option<u8>,
}

/// What an instruction does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Compute(Operation),
    Load(Row),
    Store(Row),
    /// What comes before is the same for all blocks, and what follows is done for each.
    Begin,
    /// Goes on to the next block, if there is one.
    End,
    /// Jumps to the instruction at this place, which is a `Join`, if the mask holds nowhere.
    Skip(u32),
    Join,
    /// Starts the loop of this number.
    Enter(u32),
    /// Leaves it if the mask holds nowhere, or if its cap is reached.
    Exit(u32),
    /// Goes back to its start.
    Repeat(u32),
    /// Makes the request of this number, if the mask holds anywhere.
    Ask(u32),
}

#[derive(Clone, Copy, Debug)]
pub struct Instruction {
    pub action: Action,
    pub result: Value,
    pub operands: [Value; 3],
}

impl Instruction {
    pub fn writes(&self) -> bool {
        matches!(self.action, Action::Compute(_) | Action::Load(_))
    }

    pub fn reads(&self) -> &[Value] {
        &self.operands[..match self.action {
            Action::Compute(operation) => operation.operands(),
            Action::Store(_) | Action::Skip(_) | Action::Exit(_) | Action::Ask(_) => 1,
            _ => 0,
        }]
    }
}

/// A loop among the instructions.
#[derive(Clone, Debug, Default)]
pub struct Cycle {
    /// The places of its `Enter` and its `Repeat`.
    pub span: [u32; 2],
    pub cap: Option<u32>,
    /// The values that pass from one trip to the next. They alone are written more than once.
    pub variables: Vec<Value>,
    /// What it asks for from time to time.
    pub request: u32,
}

/// What a routine needs before it can go on.
#[derive(Clone, Debug)]
pub enum Request {
    /// Nothing: it has run for a while.
    Poll,
    /// Nothing, but members of a solver may be moved between lanes and frames that stand here.
    Regroup {
        /// The mask of those that still run.
        running: Value,
        /// All else that a member has.
        state: Vec<Value>,
    },
    /// That large angles lose their whole turns, which the frame does itself.
    Wrap {
        /// Where they are.
        mask: Value,
        /// They are replaced.
        angles: Value,
    },
    /// A call of a host function.
    Host {
        /// Its slot.
        slot: u32,
        /// The members that need it.
        mask: Value,
        /// Its inputs.
        args: Vec<Value>,
        /// Where its outputs go.
        results: Vec<Value>,
    },
    /// That members' histories get an entry.
    Record {
        /// Those members.
        mask: Value,
        /// The slot of each.
        slot: Value,
        /// The numbers of the entry.
        values: Vec<Value>,
    },
}

impl Request {
    /// What it reads besides the mask.
    pub(crate) fn reads(&self) -> Vec<Value> {
        match self {
            Self::Poll | Self::Regroup { .. } => Vec::new(),
            Self::Wrap { angles, .. } => vec![*angles],
            Self::Host { args, .. } => args.clone(),
            Self::Record { slot, values, .. } => [&[*slot], &values[..]].concat(),
        }
    }

    pub(crate) fn writes(&self) -> &[Value] {
        if let Self::Host { results, .. } = self { results } else { &[] }
    }
}
