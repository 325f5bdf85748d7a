//! A lowered tape as the body of a function, with one variable for each node.

use std::collections::BTreeSet;
use std::fmt::{Display, Write};
use std::sync::Arc;

use tercet_core::tape::{Loop, Op, Tape};
use tercet_core::{DType, Result};
use tercet_program::{Evaluator, Passes, Precision, Regions, Statement};

use super::expression::{declaration, expression, guarded_operands, list};
use crate::tuning::MAX_UNINTERRUPTED;

/// The statements of a function from a member and its inputs `x` to an array of outputs.
pub struct Text {
    pub body: String,
    pub outputs: usize,
    /// Those in the text, and the most that a member can take.
    pub operations: usize,
    pub most_operations: f64,
    pub loops: usize,
    /// The operations in one trip of the longest loop.
    pub longest_trip: usize,
    /// If its loops can be suspended, the numbers that a member then saves, at `saved_at(row, member)`.
    pub saved: Option<usize>,
    /// Those of the vendor's functions that it calls.
    pub declarations: BTreeSet<String>,
}

/// The most trips that all loops of a tape take together. It is infinite for a solver.
fn most_trips(tape: &Tape) -> f64 {
    let trips = |own: &Arc<Loop>| {
        own.cap.map_or(f64::INFINITY, f64::from) * (1.0 + most_trips(&own.body)) + 1.0
    };
    tape.loops().iter().map(trips).sum()
}

impl Text {
    /// For a type as the device stores it. A vendor's own compiler has elementary functions, which serve for doubles.
    pub fn of(tape: &Tape, is_vendors: bool, dtype: DType) -> Result<Arc<Self>> {
        let evaluator =
            if is_vendors && dtype.is_double() { Evaluator::Vendor } else { Evaluator::Device };
        tape.derived().get((is_vendors, dtype), || {
            let tape = tape.lowered(evaluator, Precision::of(dtype))?;
            let most_operations = tape.cost_with_trips(u32::MAX);
            let is_long = most_trips(&tape) > MAX_UNINTERRUPTED[0] || most_operations > MAX_UNINTERRUPTED[1];
            let can_suspend = is_long && !tape.loops().is_empty();
            let mut writer = Writer::new(dtype, can_suspend, !is_vendors);
            let inputs = (0..tape.inputs()).map(|input| format!("x[{input}]")).collect();
            let statements = Regions::of(&tape);
            let mut scope = Scope::new(&mut writer, &tape, inputs, &[&statements]);
            scope.write(&mut writer, &statements);
            let values = list(tape.outputs().iter().map(|&output| scope.value(output)));
            let outputs = tape.outputs().len();
            let Writer { variables, restoring, statements, saving, .. } = &writer;
            let [restoring, saving] = [("p.resume != 0u", restoring), ("is_suspended", saving)]
                .map(|(when, moves)| if can_suspend { format!("if {when} {{\n{moves}}}\n") } else { String::new() });
            let fuel = if can_suspend { "var trips_left = i32(p.steps);\n" } else { "" };
            Ok(Self {
                body: format!("{fuel}{variables}{restoring}{statements}{saving}return array<Real, {outputs}>({values});\n"),
                operations: tape.cost(),
                longest_trip: writer.longest_trip,
                loops: writer.loops,
                saved: can_suspend.then_some(writer.saved),
                declarations: writer.declarations,
                outputs,
                most_operations,
            })
        })
    }
}

/// The parts of a function's text.
struct Writer {
    dtype: DType,
    can_suspend: bool,
    /// Whether the device's compiler may reorder arithmetic. Those of the vendors' own APIs do not.
    may_reorder: bool,
    /// The states of the loops, which outlive them.
    variables: String,
    restoring: String,
    statements: String,
    saving: String,
    saved: usize,
    loops: usize,
    longest_trip: usize,
    declarations: BTreeSet<String>,
}

impl Writer {
    fn new(dtype: DType, can_suspend: bool, may_reorder: bool) -> Self {
        let [variables, restoring, statements, saving] = [(); 4].map(|()| String::new());
        let declarations = BTreeSet::new();
        Self {
            dtype,
            can_suspend,
            may_reorder,
            variables,
            restoring,
            statements,
            saving,
            saved: 0,
            loops: 0,
            longest_trip: 1,
            declarations,
        }
    }

    fn line(&mut self, line: impl Display) {
        let _ = writeln!(self.statements, "{line}");
    }

    /// Saves a number, and returns the expression that reads it back.
    fn save(&mut self, number: impl Display) -> String {
        let place = format!("saved[saved_at({}u, member)]", self.saved);
        self.saved += 1;
        let _ = writeln!(self.saving, "{place} = {number};");
        place
    }

    /// Declares the state of a loop, and its count of trips plus 1, which is 0 before it is entered.
    fn declare_loop(&mut self, state: &[String], count: &str) {
        for part in state {
            let saved = self.save(part);
            let _ = writeln!(self.variables, "var {part} = Real(0);");
            let _ = writeln!(self.restoring, "{part} = {saved};");
        }
        // In two halves, which any precision holds.
        let [high, low] =
            [">> 16u", "& 0xffffu"].map(|half| self.save(format_args!("Real({count} {half})")));
        let _ = writeln!(self.variables, "var {count} = 0u;");
        let _ = writeln!(self.restoring, "{count} = (u32({high}) << 16u) | u32({low});");
    }
}

/// The whole tape, or the body of one loop.
struct Scope<'a> {
    tape: &'a Tape,
    /// 0, or the number of the loop.
    number: usize,
    inputs: Vec<String>,
    /// Whether each node is computed in a region. It is then declared before, since it is used after.
    is_declared: Vec<bool>,
    /// The expression of each result of each of its loops.
    results: Vec<Vec<String>>,
}

impl<'a> Scope<'a> {
    /// Declares what the regions among `statements` leave to others.
    fn new(
        writer: &mut Writer,
        tape: &'a Tape,
        inputs: Vec<String>,
        statements: &[&[Statement]],
    ) -> Self {
        /// Gives each node the span of the regions that lie in the one that computes it.
        fn number_regions(statements: &[Statement], homes: &mut [[usize; 2]], count: &mut usize) {
            let first = *count;
            *count += 1;
            for statement in statements {
                if let Statement::If { body, .. } = statement {
                    number_regions(body, homes, count);
                }
            }
            for statement in statements {
                if let Statement::Node(index) = statement {
                    homes[*index as usize] = [first, *count];
                }
            }
        }
        let mut homes = vec![[0, usize::MAX]; tape.nodes().len()];
        let mut count = 1;
        for statement in statements.iter().copied().flatten() {
            if let Statement::If { body, .. } = statement {
                number_regions(body, &mut homes, &mut count);
            }
        }
        let mut is_declared = vec![false; homes.len()];
        for (node, [region, _]) in tape.nodes().iter().zip(&homes) {
            for &arg in &node.args {
                let [first, end] = homes[arg as usize];
                is_declared[arg as usize] |= !(first..end).contains(region);
            }
        }
        let results = vec![Vec::new(); tape.loops().len()];
        let scope = Self { tape, number: writer.loops, inputs, is_declared, results };
        for (index, node) in
            (0..).zip(tape.nodes()).filter(|(index, _)| scope.is_declared[*index as usize])
        {
            writer.line(format_args!("var {} = Real(0);", scope.value(index)));
            if node.op.is_condition() {
                writer.line(format_args!("var b{} = false;", scope.name(index)));
            }
        }
        scope
    }

    fn name(&self, node: u32) -> String {
        format!("{}_{node}", self.number)
    }

    fn value(&self, node: u32) -> String {
        format!("v{}", self.name(node))
    }

    fn truth(&self, node: u32) -> String {
        if self.tape.nodes()[node as usize].op.is_condition() {
            format!("b{}", self.name(node))
        } else {
            format!("({} != 0.0)", self.value(node))
        }
    }

    fn write(&mut self, writer: &mut Writer, statements: &[Statement]) {
        for statement in statements {
            match statement {
                Statement::Node(index) => self.node(writer, *index),
                Statement::If { condition, holds, body } => {
                    writer.line(format_args!(
                        "if {}{} {{",
                        if *holds { "" } else { "!" },
                        self.truth(*condition)
                    ));
                    self.write(writer, body);
                    writer.line("}");
                }
            }
        }
    }

    fn node(&mut self, writer: &mut Writer, index: u32) {
        let tape = self.tape;
        let node = &tape.nodes()[index as usize];
        let operands = || node.args.iter().map(|&arg| self.value(arg)).collect::<Vec<_>>();
        let value = match node.op {
            Op::Input(input) => self.inputs[input as usize].clone(),
            Op::Loop(own) => {
                return self.results[own as usize] =
                    write_loop(writer, &tape.loops()[own as usize], operands());
            }
            Op::Returned(part) => match tape.nodes()[node.args[0] as usize].op {
                Op::Loop(own) => self.results[own as usize][part as usize].clone(),
                _ => unreachable!("host functions are refused before"),
            },
            Op::Record => {
                let operands = operands();
                let values = list(&operands[2..]);
                let (slot, count) = (&operands[1], operands.len() - 2);
                writer.line(format_args!("if !is_suspended && {slot} >= 0.0 {{ record(member, i32({slot}), array<Real, {count}>({values})); }}"));
                operands[0].clone()
            }
            _ => {
                let guarded =
                    guarded_operands(node, tape.nodes()).map(|is| is && writer.may_reorder);
                expression(node, writer.dtype, guarded, |arg| self.name(arg), |arg| self.truth(arg))
            }
        };
        writer.declarations.extend(declaration(node));
        let name = self.name(index);
        let binds = if self.is_declared[index as usize] { "" } else { "let " };
        if node.op.is_condition() {
            writer.line(format_args!(
                "{binds}b{name} = {value}; {binds}v{name} = select(Real(0), Real(1), b{name});"
            ));
        } else {
            writer.line(format_args!("{binds}v{name} = {value};"));
        }
    }
}

/// Returns the expression of each result.
///
/// Once a member is suspended its values mean nothing, so no loop is entered and no state is replaced.
fn write_loop(writer: &mut Writer, own: &Loop, operands: Vec<String>) -> Vec<String> {
    writer.loops += 1;
    writer.longest_trip = writer.longest_trip.max(own.body.cost());
    let number = writer.loops;
    let state: Vec<_> = (0..own.states()).map(|part| format!("s{number}_{part}")).collect();
    let count = format!("count{number}");
    writer.declare_loop(&state, &count);
    let _ = writeln!(writer.variables, "var is_capped{number} = false;");
    let is_awake = if writer.can_suspend { "!is_suspended" } else { "true" };
    let first: String =
        state.iter().zip(&operands).map(|(part, first)| format!("{part} = {first}; ")).collect();
    writer.line(format_args!("if {count} == 0u && {is_awake} {{ {first}{count} = 1u; }}"));

    writer.line(format_args!("is_capped{number} = false;\nwhile {is_awake} {{"));
    let [test, advance] = Regions::of_a_loop(&own.body);
    let inputs = state.iter().chain(&operands[own.states()..]).cloned().collect();
    let mut body = Scope::new(writer, &own.body, inputs, &[&test, &advance]);
    body.write(writer, &test);
    // The condition is not read after the loop: Mesa 22 would give the value of a later trip, which only other members took.
    writer.line(format_args!("if !({}) {{ break; }}", body.truth(own.body.outputs()[0])));
    if let Some(cap) = own.cap {
        writer
            .line(format_args!("if {count} - 1u >= {cap}u {{ is_capped{number} = true; break; }}"));
    }
    if writer.can_suspend {
        writer.line("if trips_left <= 0 { is_suspended = true; break; }");
    }
    body.write(writer, &advance);
    if writer.can_suspend {
        writer.line("if is_suspended { break; }\ntrips_left -= 1;");
    }
    for (part, &next) in state.iter().zip(&own.body.outputs()[1..]) {
        writer.line(format_args!("{part} = {};", body.value(next)));
    }
    // The loops within it start anew in the next trip.
    (number + 1..=writer.loops).for_each(|inner| writer.line(format_args!("count{inner} = 0u;")));
    if own.cap.is_some() {
        writer.line(format_args!("{count} += 1u;"));
    }
    writer.line("}");
    state.into_iter().chain([format!("select(Real(0), Real(1), is_capped{number})")]).collect()
}
