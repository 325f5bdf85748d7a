use std::any::Any;

use super::{Inputs, Outputs, SparseView};
use crate::tape::Tape;
use crate::{Call, Error, ErrorKind, Real, Result, View, ViewMut};

/// A program on the scalars of each line, which decides what a [`Pass`] does there.
pub struct Steering<'a, R> {
    /// From the line's state, and then the first sums of the pass before. It gives the next state, whether the
    /// line takes part, and any coefficients.
    pub tape: &'a Tape,
    /// The numbers in a state.
    pub state: usize,
    /// The notes of the pass before.
    pub notes: View<'a, R>,
}

/// One pass over `(lines, len)` vectors. Its tapes have no loops, and each array fits the backend's window.
pub struct Pass<'a, R> {
    /// Its inputs are the feeds, then the element of any `x` and that of the product, and then all outputs of any
    /// steering that follow the state. Its outputs beyond those of the arrays are summed along each line.
    pub tape: &'a Tape,
    /// What it reads.
    pub inputs: &'a Inputs<'a, R>,
    /// What it writes, as in a [`Map`](super::Map). A line that takes no part stays as it is, and its sums are 0.
    pub outputs: Outputs<'a, R>,
    /// A square matrix that the backend [can multiply by](Steer::can_multiply), and a contiguous `x` of
    /// `(lines, len, parts)` that is not written.
    pub product: Option<(SparseView<'a, R>, View<'a, R>)>,
    /// Without it every line takes part, and there is no state.
    pub steering: Option<Steering<'a, R>>,
    /// A contiguous row for each line. It gets the next state, and then each sum as [`Steer::shares`] numbers
    /// that add up to it.
    pub notes: ViewMut<'a, R>,
}

/// A pass that is ready to run. Its arrays must outlive its last replay.
pub type Recording = Box<dyn Any + Send + Sync>;

/// Passes whose scalars stay in a device's memory, so that a loop of them never waits for the host. A backend
/// that works in the host's memory has no need of it.
pub trait Steer<R: Real> {
    /// The number of shares in which a sum along a line of this length is left, or `None` if there are no such passes.
    fn shares(&self, _len: usize) -> Option<usize> {
        None
    }

    /// Whether a pass can hold the product with this matrix.
    fn can_multiply(&self, _call: &Call<'_>, _matrix: &SparseView<'_, R>) -> Result<bool> {
        Ok(false)
    }

    /// Prepares a pass, and does not run it.
    fn record(&self, call: &Call<'_>, _pass: Pass<'_, R>) -> Result<Recording> {
        Err(unsteered(call))
    }

    /// Queues a pass.
    fn replay(&self, call: &Call<'_>, _recording: &Recording) -> Result<()> {
        Err(unsteered(call))
    }
}

fn unsteered(call: &Call<'_>) -> Error {
    let message = format!("{}: {} records no passes.", call.kernel(), call.backend().name());
    Error::new(ErrorKind::Refused, message)
}
