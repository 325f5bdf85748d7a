//! Writes a method as the function `advance` of `lead.wgsl`, which can stop after any operation on matrices.
//!
//! Matrices, factors and conditions are WGSL expressions. `s` is the member's state, and `s.found` what the last
//! operation found.

use std::fmt::{Display, Write};

pub const NONE: &str = "NONE";
pub const ZERO: &str = "0, 0";
pub const ONE: &str = "1, 0";
pub const MINUS: &str = "-1, 0";

/// A matrix or its adjoint.
#[derive(Clone, Copy)]
pub struct Operand<'a>(&'a str, bool);

impl<'a> From<&'a str> for Operand<'a> {
    fn from(matrix: &'a str) -> Self {
        Self(matrix, false)
    }
}

pub fn adjoint(matrix: &str) -> Operand<'_> {
    Operand(matrix, true)
}

/// The text of each step. The last is still being written.
pub struct Script(Vec<String>);

/// Takes one of some steps, which count from `first`, by halving. A driver may turn a `switch` into a chain of
/// branches, and Mesa 22 cannot nest more than 80.
fn choice(steps: &[String], first: usize) -> String {
    let [only] = steps else {
        let (lower, upper) = steps.split_at(steps.len() / 2);
        let middle = first + lower.len();
        return format!(
            "if step < {middle}u {{\n{}}} else {{\n{}}}\n",
            choice(lower, first),
            choice(upper, middle)
        );
    };
    format!("{only}\n")
}

impl Script {
    /// The text of `advance`, for a method that is run on each member.
    pub fn of(method: impl FnOnce(&mut Self)) -> String {
        let mut script = Self(vec!["begin_member();".to_owned()]);
        method(&mut script);
        script.run("end_member(); s.step = 0u;");
        let steps = script.0.len();
        format!(
            "const STEPS = {steps}u;\nfn advance() {{\nlet step = s.step;\ns.step += 1u;\n{}}}",
            choice(&script.0, 0)
        )
    }

    /// Statements on the state.
    pub fn run(&mut self, statements: impl Display) {
        if let Some(step) = self.0.last_mut() {
            let _ = write!(step, " {statements}");
        }
    }

    /// Ends a step, and returns its number.
    fn end_step(&mut self) -> usize {
        self.0.push(String::new());
        self.0.len() - 2
    }

    /// The factors are pairs of real numbers.
    pub fn operate(
        &mut self,
        kind: &str,
        to: &str,
        Operand(a, is_adjoint): Operand<'_>,
        b: &str,
        [first, second, unit]: [&str; 3],
    ) {
        self.run(format_args!("op = Operation(Scalar({first}), Scalar({second}), Scalar({unit}), {kind}, {to}, {a}, {b}, {is_adjoint});"));
        self.end_step();
    }

    /// `to = first·a + second·b + unit`
    pub fn combine<'a>(
        &mut self,
        to: &str,
        a: impl Into<Operand<'a>>,
        b: &str,
        factors: [&str; 3],
    ) {
        self.operate("COMBINE", to, a.into(), b, factors);
    }

    pub fn copy(&mut self, to: &str, a: &str) {
        self.combine(to, a, NONE, [ONE, ZERO, ZERO]);
    }

    /// `to = a − b`
    pub fn subtract(&mut self, to: &str, a: &str, b: &str) {
        self.combine(to, a, b, [ONE, MINUS, ZERO]);
    }

    /// `to = ab`, where `to` is not `b`.
    pub fn product(&mut self, to: &str, a: &str, b: &str) {
        self.operate("PRODUCT", to, a.into(), b, [ONE, ZERO, ZERO]);
    }

    /// `to += ab`
    pub fn add_product(&mut self, to: &str, a: &str, b: &str) {
        self.operate("PRODUCT", to, a.into(), b, [ONE, ONE, ZERO]);
    }

    /// `to = unit − ab`
    pub fn less_product<'a>(&mut self, to: &str, unit: &str, a: impl Into<Operand<'a>>, b: &str) {
        self.operate("PRODUCT", to, a.into(), b, [MINUS, ZERO, unit]);
    }

    /// `to = a⁻¹b`
    pub fn solve(&mut self, to: &str, a: &str, b: &str) {
        self.operate("SOLVE", to, a.into(), b, [ZERO; 3]);
    }

    pub fn invert(&mut self, to: &str, a: &str) {
        self.solve(to, a, NONE);
    }

    /// Finds 1 for a Hermitian matrix that is positive definite, and else 0.
    pub fn test_definite(&mut self, a: &str) {
        self.solve(NONE, a, NONE);
    }

    /// Finds the Frobenius norm.
    pub fn measure(&mut self, a: &str) {
        self.operate("MEASURE", NONE, a.into(), NONE, [ZERO; 3]);
    }

    pub fn when(&mut self, condition: &str, body: impl FnOnce(&mut Self)) {
        let test = self.end_step();
        body(self);
        let after = self.end_step() + 1;
        let _ = write!(self.0[test], " if !({condition}) {{ s.step = {after}u; }}");
    }

    /// Runs `body` once, and again while `condition` holds after it.
    pub fn repeat(&mut self, body: impl FnOnce(&mut Self), condition: &str) {
        let first = self.end_step() + 1;
        body(self);
        self.run(format_args!("if {condition} {{ s.step = {first}u; }}"));
        self.end_step();
    }
}
