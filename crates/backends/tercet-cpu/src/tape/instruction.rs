//! The interpreter's instructions.

/// In place of a slot that an instruction does not use.
pub const NO_SLOT: u32 = u32::MAX;

/// What becomes of the accumulator `x`, given the blocks `a` and `b` and the number `k`. A plain
/// name is the tape's operation on `(x, a)`, and `Swapped` is that on `(a, x)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Keep,
    Add,
    Sub,
    SubSwapped,
    Mul,
    Div,
    DivSwapped,
    Lesser,
    LesserSwapped,
    Greater,
    GreaterSwapped,
    Less,
    LessSwapped,
    LessEqual,
    LessEqualSwapped,
    Equal,
    And,
    Or,
    CopySign,
    CopySignSwapped,
    Scale,
    ScaleSwapped,
    Square,
    Neg,
    Abs,
    Sqrt,
    Floor,
    Round,
    Not,
    Exponent,
    HighPart,
    Wrap,
    /// Element `x` of table number `k`.
    Lookup,
    /// `x + k`
    AddK,
    /// `x·k`
    MulK,
    /// `x·a + b`
    MulAdd,
    /// `x·a − b`
    MulSub,
    /// `b − x·a`
    MulSubFrom,
    /// `x·a + k`
    MulAddK,
    /// `x·k + b`
    MulKAdd,
    /// `x + a·b`
    AddProduct,
    /// `x − a·b`
    SubProduct,
    /// `a·b − x`
    SubFromProduct,
    /// `x + a·k`
    AddProductK,
    /// `a` if `x`, else `b`
    Choose,
    /// `x` if `a`, else `b`
    KeepIf,
    /// `b` if `a`, else `x`
    KeepUnless,
}

/// Perhaps loads the accumulator from a slot, acts on it, and perhaps stores it in a slot.
#[derive(Clone, Copy, Debug)]
pub struct Instruction<R> {
    pub action: Action,
    /// How many of the next instructions have the same action, and neither load nor follow a store.
    /// They are run in a loop, with no decoding. Only sums, and polynomials in one variable, count.
    pub repeats: u16,
    pub load: u32,
    pub a: u32,
    pub b: u32,
    pub store: u32,
    pub k: R,
}

/// A host function, which is called once all blocks have come to an instruction.
#[derive(Debug)]
pub struct HostCall {
    pub before: usize,
    pub host: usize,
    pub args: Vec<u32>,
    /// [`NO_SLOT`] for an output that nothing reads.
    pub results: Vec<u32>,
}
