use crate::{Call, ElementType, Elements, ElementsMut, Layout, Result};

/// An operation on elements that has one right answer. Integers wrap round at the ends of their type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "the plain ones are as in Rust")]
pub enum Exact {
    /// To the target's type. A truth value is whether a number is not 0, an integer becomes the nearest real, and
    /// a real, which must be in range, loses its fraction. A real stays in its own precision.
    Convert,
    Add,
    Subtract,
    Multiply,
    /// The quotient, rounded down. It is 0 for a divisor of 0.
    FloorDivide,
    /// It has the sign of the divisor, and is 0 for a divisor of 0.
    Remainder,
    /// The exponent is not negative.
    Power,
    And,
    Or,
    Xor,
    /// A count that is negative, or the width or more, shifts every bit out.
    ShiftLeft,
    /// Likewise. It keeps the sign.
    ShiftRight,
    Minimum,
    Maximum,
    /// This and those after it also take reals. A comparison gives a truth value, and only `NotEqual` holds for NaN.
    Less,
    LessEqual,
    Equal,
    NotEqual,
    /// The second input where the first, a truth value, holds, and else the third.
    Select,
    /// The real next to the first input, towards the second.
    NextAfter,
}

/// An input of [`Discrete::combine`].
#[derive(Clone)]
pub enum Operand<'a> {
    /// An array.
    Array(Elements<'a>),
    /// One value for every element: an integer extended to 64 bits, or the bits of a real as an `f64`.
    Constant(ElementType, u64),
    /// Each element's position in a layout without negative strides, as an `i64`.
    Positions(Layout),
}

impl Operand<'_> {
    /// The type of its values.
    pub fn element(&self) -> ElementType {
        match self {
            Self::Array(array) => array.element,
            Self::Constant(element, _) => *element,
            Self::Positions(_) => ElementType::I64,
        }
    }
}

/// What [`Discrete::fold`] finds along an axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Fold {
    /// The sum of integers or truth values, in 64 bits.
    Sum,
    /// The least integer or truth value.
    Min,
    /// The greatest.
    Max,
    /// The index of the first NaN, or else of the first least element, as an `i64`.
    ArgMin,
    /// The same for the greatest.
    ArgMax,
}

/// How [`Discrete::sort`] orders a row, and what it writes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Order {
    /// Whether the greatest element comes first.
    pub is_descending: bool,
    /// Whether the target takes the elements' indices, as `i64`, and not the elements.
    pub gives_indices: bool,
}

/// Integers, comparisons, order and indices. Nothing rounds, so every backend gives the same bits.
///
/// No element is complex and no extent is 0. Only `combine` takes views that are not contiguous.
/// An index is an `i64`, which the caller has checked to be in range and not negative.
pub trait Discrete {
    /// Sets `target[i] = operation(inputs[0][i], …)`. All layouts have the same shape, with an axis or more.
    ///
    /// The inputs have one type, apart from the condition of `Select`. So has the target, unless the
    /// operation says otherwise.
    fn combine(
        &self,
        call: &Call<'_>,
        operation: Exact,
        inputs: &[Operand<'_>],
        target: ElementsMut<'_>,
    ) -> Result<()>;

    /// Sets `target[i, k]` to the fold of `source[i, j, k]` over `j`.
    fn fold(
        &self,
        call: &Call<'_>,
        fold: Fold,
        source: Elements<'_>,
        target: ElementsMut<'_>,
    ) -> Result<()>;

    /// Sets `target[i, j, k] = source[i, 0, k] + … + source[i, j, k]`, for integers of 64 bits.
    fn running_sum(
        &self,
        call: &Call<'_>,
        source: Elements<'_>,
        target: ElementsMut<'_>,
    ) -> Result<()>;

    /// Sorts each row of a matrix. Equal elements keep their order, −0 equals 0, and NaN is the greatest.
    fn sort(
        &self,
        call: &Call<'_>,
        order: Order,
        source: Elements<'_>,
        target: ElementsMut<'_>,
    ) -> Result<()>;

    /// Sets `target[i, j, k] = source[i, indices[j], k]`.
    fn pick(
        &self,
        call: &Call<'_>,
        source: Elements<'_>,
        indices: Elements<'_>,
        target: ElementsMut<'_>,
    ) -> Result<()>;

    /// Sets `target[i, indices[j], k] = source[i, j, k]`. Of indices that repeat the last one wins.
    /// `are_distinct` promises that none does.
    fn put(
        &self,
        call: &Call<'_>,
        source: Elements<'_>,
        indices: Elements<'_>,
        are_distinct: bool,
        target: ElementsMut<'_>,
    ) -> Result<()>;

    /// Lists the indices at which a vector of truth values holds. `target` has room for exactly those.
    fn nonzero(&self, call: &Call<'_>, mask: Elements<'_>, target: ElementsMut<'_>) -> Result<()>;
}
