//! What a member carries from step to step.

use tercet_program::Expr;

/// What a step replaces only if it is taken.
pub struct Position {
    pub y: Vec<Expr>,
    pub t: Expr,
    /// The logarithm of the last step's error, and the sum of all errors.
    pub last_log: Expr,
    pub error: Expr,
    /// Any derivative that is carried over.
    pub slope: Vec<Expr>,
    /// In single precision, what rounding has left out of `y`.
    pub lost: Vec<Expr>,
    pub doubts: Vec<Expr>,
    pub watch: Vec<Expr>,
}

impl Position {
    pub fn numbers(&self) -> Vec<Expr> {
        let Self { y, t, last_log, error, slope, lost, doubts, watch } = self;
        [&y[..], &[*t, *last_log, *error], slope, lost, doubts, watch].concat()
    }
}

/// A member's state, after its verdict and its count.
pub struct State {
    /// The next length.
    pub h: Expr,
    /// The indices of the next stop and of the next time to record.
    pub stop: Expr,
    pub due: Expr,
    /// How many steps have been taken.
    pub taken: Expr,
    pub floors: Vec<Expr>,
    pub lookout: Vec<Expr>,
    pub position: Position,
}

impl State {
    pub fn numbers(&self, verdict: Expr, steps: Expr) -> Vec<Expr> {
        let head = [verdict, steps, self.h, self.stop, self.due, self.taken];
        [&head[..], &self.floors, &self.lookout, &self.position.numbers()].concat()
    }
}
