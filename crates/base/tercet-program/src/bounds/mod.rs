//! Interval arithmetic on a tape: bounds on its outputs and their slopes, along a stretch of its inputs.
//!
//! A solver sees a function only at its samples. A narrow feature between them must come from an operation whose
//! operand varies too fast for those samples, such as an exponential of a wide range, a divisor that dips, or an
//! undecided comparison. Each such operation may hide as much as its own range is wide, and that amount is
//! passed on to the outputs as a slope would be. So a peak shows on any background, and forms whose bounds are
//! merely loose, such as `x − x`, raise no alarm.

mod enclosure;
mod interval;
mod ranges;
mod resolution;
mod special;
mod summary;
mod survey;

pub use enclosure::Enclosure;
pub use interval::Interval;
pub use resolution::Sampling;
pub use survey::Survey;
