use smallvec::SmallVec;

use crate::tape::{Host, Tape};
use crate::{Call, Complex64, Real, Result, View, ViewMut};

/// What a stencil finds beyond the ends of an axis that holds `a b c d`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum Boundary {
    /// `c d | a b c d | a b`
    #[default]
    Periodic,
    /// `a a | a b c d | d d`
    Nearest,
    /// `b a | a b c d | d c`
    Reflect,
    /// `c b | a b c d | c b`
    Mirror,
    /// This value. A real array takes its real part.
    Constant(Complex64),
}

impl Boundary {
    /// The index that stands for `index` on an axis of this extent, or `None` for the constant.
    #[doc(hidden)]
    #[inline]
    pub fn resolve(self, index: isize, extent: usize) -> Option<usize> {
        let n = extent as isize;
        let folded = |period: isize, sum: isize| {
            let phase = index.rem_euclid(period.max(1));
            if phase < n { phase } else { sum - phase }
        };
        let inside = match self {
            _ if (0..n).contains(&index) => index,
            Self::Periodic if (-n..2 * n).contains(&index) => index - n * index.signum(),
            Self::Periodic => index.rem_euclid(n),
            Self::Nearest => index.clamp(0, n - 1),
            Self::Reflect => folded(2 * n, 2 * n - 1),
            Self::Mirror => folded(2 * n - 2, 2 * n - 2),
            Self::Constant(_) => return None,
        };
        Some(inside as usize)
    }

    /// The real or the imaginary part of the constant.
    #[doc(hidden)]
    pub fn constant(self, part: usize) -> f64 {
        match self {
            Self::Constant(value) if part == 0 => value.re,
            Self::Constant(value) => value.im,
            _ => 0.0,
        }
    }
}

/// A step along each axis of a batch, or nothing for the member itself.
pub type Shift = SmallVec<[isize; 4]>;

/// Where one input of a tape comes from.
#[derive(Clone, Debug, PartialEq)]
#[expect(missing_docs, reason = "the fields are indices")]
pub enum Feed<R> {
    /// A number that all members share.
    Value(R),
    /// One part of a member of a source, or of its neighbour.
    Source { source: usize, part: usize, shift: Shift },
    /// What one part of an output held before. That output has one part or two.
    Previous { output: usize, part: usize },
}

/// What a tape reads, for each member of a batch.
pub struct Inputs<'a, R> {
    /// The batch, with one axis or more and no extent of 0. Members count in row-major order.
    pub shape: &'a [usize],
    /// Arrays with the batch's axes and then one for the parts of a member, under any strides.
    pub sources: &'a [View<'a, R>],
    /// One for each input.
    pub feeds: &'a [Feed<R>],
    /// For the feeds that shift.
    pub boundary: Boundary,
    /// The contiguous table in each slot. None is empty.
    pub tables: &'a [View<'a, R>],
    /// The host function in each slot. There are none for a backend with its own memory.
    pub hosts: &'a [&'a dyn Host],
    /// The index that host functions know the first member by.
    pub first: usize,
}

impl<R> Inputs<'_, R> {
    /// The number of members.
    pub fn members(&self) -> usize {
        self.shape.iter().product()
    }
}

/// How a solver ended for one member: a verdict from 1 to 15 and a count of steps below 2²⁸, in one word.
#[derive(Clone, Copy, Debug, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(transparent)]
pub struct Outcome(u32);

impl Outcome {
    /// From two outputs of a tape.
    #[inline]
    pub fn new<R: Real>(verdict: R, steps: R) -> Self {
        Self((steps.widen() as u32) << 4 | verdict.widen() as u32)
    }

    /// The verdict.
    pub fn verdict(self) -> u32 {
        self.0 & 15
    }

    /// The count.
    pub fn steps(self) -> u32 {
        self.0 >> 4
    }
}

/// The arrays that a tape fills. Up to six take no allocation.
pub type Outputs<'a, R> = SmallVec<[ViewMut<'a, R>; 6]>;

/// Where the outputs of a tape go, in the order of these fields. None shares memory with a source.
pub struct Results<'a, R> {
    /// Each is contiguous and `(members, parts)`, and takes the next `parts` outputs.
    pub outputs: Outputs<'a, R>,
    /// Contiguous and `(lines, count)`: the next `count` outputs, each summed along the batch's last axis.
    /// The order of a sum depends on the length of that axis alone.
    pub sums: Option<ViewMut<'a, R>>,
    /// Empty, or on the host with one for each member, which takes the last two outputs.
    pub outcomes: &'a mut [Outcome],
    /// Contiguous and `(members, n, slots, parts)`. A slot takes `n·parts` numbers from [`Op::Record`](crate::tape::Op::Record).
    pub history: Option<ViewMut<'a, R>>,
}

impl<'a, R> Results<'a, R> {
    /// With nothing but arrays.
    pub fn new(outputs: Outputs<'a, R>) -> Self {
        Self { outputs, sums: None, outcomes: &mut [], history: None }
    }
}

/// A program for each member of a batch: a function of elements, a stencil, a solver or a pass over vectors.
pub trait Map<R: Real> {
    /// Evaluates `tape` for each member. It holds no special function.
    fn map(
        &self,
        call: &Call<'_>,
        tape: &Tape,
        inputs: &Inputs<'_, R>,
        results: Results<'_, R>,
    ) -> Result<()>;
}
