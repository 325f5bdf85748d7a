use super::Inputs;
use crate::tape::Tape;
use crate::{Call, Real, Result, ViewMut};

/// An iterative method with the user's function in it, as three tapes over one member's state.
///
/// The state starts with a verdict, which is 0 while the member runs and at most 15, and a count
/// of steps below 2²⁸. The method itself caps that count.
#[derive(Debug)]
pub struct Method {
    /// From the inputs to the first state.
    pub start: Tape,
    /// From a state and the inputs to the next state.
    pub step: Tape,
    /// From the last state and the inputs to the results.
    pub finish: Tape,
}

impl Method {
    /// The numbers in a state.
    pub fn states(&self) -> usize {
        self.start.outputs().len()
    }
}

/// A member's last verdict and count, in one word.
#[derive(Clone, Copy, Debug, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(transparent)]
pub struct Outcome(u32);

impl Outcome {
    /// From the first two numbers of a state.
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

/// Where an ensemble's results go.
pub struct Results<'a, R> {
    /// As for [`Map`](super::Map), from the tape `finish`.
    pub outputs: Vec<ViewMut<'a, R>>,
    /// Contiguous and `(members, n, slots, parts)`. After each step that leaves the last number of
    /// the state at 0 or more, that slot gets the `n·parts` numbers that follow the count.
    pub history: Option<ViewMut<'a, R>>,
    /// One for each member, on the host.
    pub outcomes: &'a mut [Outcome],
}

/// Many small iterations, each at its own pace.
pub trait Ensemble<R: Real> {
    /// Starts each member, steps it until it has a verdict, and finishes it. No feed shifts.
    fn ensemble(
        &self,
        call: &Call<'_>,
        method: &Method,
        inputs: &Inputs<'_, R>,
        results: Results<'_, R>,
    ) -> Result<()>;
}
