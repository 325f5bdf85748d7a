//! All that a run needs to go on as if it had not stopped.

use tercet_core::{Real, Result};

use super::{Control, Tally};

/// A run as the host sees it, one member after the other.
pub trait State<R: Real> {
    /// Shows `see` each member's controller and tally, and its field followed by its slopes.
    #[expect(clippy::type_complexity, reason = "it is the visitor's signature")]
    fn each_member(
        &self,
        see: &mut dyn FnMut(&Control, &Tally, &[&[R::Complex]]) -> Result<()>,
    ) -> Result<()>;
}

/// A copy of that.
pub struct Snapshot<R: Real> {
    /// Each member's controller and tally, and its field followed by its slopes.
    #[expect(clippy::type_complexity, reason = "it is what a visitor is shown")]
    pub members: Vec<(Control, Tally, Vec<Vec<R::Complex>>)>,
}

impl<R: Real> State<R> for Snapshot<R> {
    fn each_member(
        &self,
        see: &mut dyn FnMut(&Control, &Tally, &[&[R::Complex]]) -> Result<()>,
    ) -> Result<()> {
        self.members.iter().try_for_each(|(control, tally, arrays)| {
            see(control, tally, &arrays.iter().map(Vec::as_slice).collect::<Vec<_>>())
        })
    }
}
