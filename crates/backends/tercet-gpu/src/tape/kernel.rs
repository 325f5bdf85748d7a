//! The text around a tape: its buffers, and how a member's inputs are read and its results written.

use std::collections::BTreeSet;
use std::fmt::{Display, Write};

use tercet_core::contracts::{Boundary, Feed, Inputs};
use tercet_core::{Call, DType, Error, ErrorKind, Real, Result, View};
use tercet_program::{Precision, TURNS_IN_A_RADIAN};

use super::expression::list;
use super::text::Text;
use crate::device::Device;
use crate::driver::MAX_PARAMETER_BYTES;
use crate::memory::Window;
use crate::shader::{Parameters, Shader};
use crate::tuning::MAX_OPERATIONS;

/// What `Parameters` in `tape.wgsl` has room for, beside its other fields.
const MAX_WORDS: usize = MAX_PARAMETER_BYTES / 4 - TURNS_IN_A_RADIAN.len() - 8;

/// A kernel being written. Sizes and values go to its parameters, so that they never recompile it.
pub struct Kernel<'a> {
    device: &'a Device,
    pub dtype: DType,
    text: String,
    words: Vec<u32>,
    values: Vec<f64>,
    declarations: BTreeSet<String>,
    pub windows: Vec<Window<'a>>,
}

impl<'a> Kernel<'a> {
    /// `windows` are those that the kernel's own file declares.
    pub fn new<R: Real>(device: &'a Device, windows: Vec<Window<'a>>) -> Self {
        Self {
            device,
            dtype: device.memory.stored(R::DTYPE),
            text: String::new(),
            words: Vec::new(),
            values: Vec::new(),
            declarations: BTreeSet::new(),
            windows,
        }
    }

    pub fn line(&mut self, line: impl Display) {
        let _ = writeln!(self.text, "{line}");
    }

    /// Writes a tape as the function `evaluate`.
    pub fn function(&mut self, text: &Text, members: usize) {
        if text.saved.is_some() {
            let members = self.word(members as u32);
            self.line(format_args!(
                "fn saved_at(row: u32, member: u32) -> u32 {{ return row * {members} + member; }}"
            ));
        }
        self.named_function("evaluate", "Given", text);
    }

    /// Writes a tape as a function whose inputs have the type `given`.
    pub fn named_function(&mut self, name: &str, given: &str, text: &Text) {
        for declaration in &text.declarations {
            if self.declarations.insert(declaration.clone()) {
                self.line(declaration);
            }
        }
        self.line(format_args!(
            "fn {name}(member: u32, x: {given}) -> array<Real, {}> {{\n{}}}",
            text.outputs, text.body
        ));
    }

    /// Writes `outcome(y)`, which is never 0. A solver's is made of its last two outputs.
    pub fn outcome(&mut self, outputs: usize, is_solver: bool) {
        let word = if is_solver {
            format!("(u32(y[{}]) << 4u) | u32(y[{}])", outputs - 1, outputs - 2)
        } else {
            "1u".to_owned()
        };
        self.line(format_args!(
            "fn outcome(y: array<Real, {outputs}>) -> u32 {{ return {word}; }}"
        ));
    }

    /// Writes `record(member, slot, values)`, if there is a history.
    pub fn history<R: Real>(&mut self, history: Option<&View<'a, R>>) -> Result<()> {
        let Some(history) = history else { return Ok(()) };
        let [n, slots, parts] = [1, 2, 3].map(|axis| history.shape()[axis]);
        let start = self.bind("history", "read_write", history)?;
        let slots = self.integer(slots as isize);
        self.line(format_args!(
            "fn record(member: u32, slot: i32, values: array<Real, {}>) {{",
            n * parts
        ));
        for value in 0..n * parts {
            let [i, part] = [value / parts, value % parts];
            self.line(format_args!("history[{start} + ((i32(member) * {n} + {i}) * {slots} + slot) * {parts} + {part}] = values[{value}];"));
        }
        self.line("}");
        Ok(())
    }

    /// A `u32` that is given at run time.
    pub fn word(&mut self, value: u32) -> String {
        let index = self.words.len();
        self.words.push(value);
        format!("p.words[{}][{}]", index / 4, index % 4)
    }

    /// An `i32` that is given at run time.
    pub fn integer(&mut self, value: isize) -> String {
        format!("bitcast<i32>({})", self.word(value as u32))
    }

    /// The scalars that take as much room as four words.
    fn values_in_a_row(&self) -> usize {
        16 / self.dtype.size()
    }

    fn real(&mut self, value: f64) -> String {
        let (index, row) = (self.values.len(), self.values_in_a_row());
        self.values.push(value);
        format!("p.values[{}][{}]", index / row, index % row)
    }

    /// Declares a buffer.
    pub fn declare(&mut self, name: &str, access: &str, element: &str, window: Window<'a>) {
        self.windows.push(window);
        let binding = self.windows.len();
        self.line(format_args!(
            "@group(0) @binding({binding}) var<storage, {access}> {name}: array<{element}>;"
        ));
    }

    /// Declares the buffer of a view, and returns the index of its element `(0, 0, …)`.
    pub fn bind<R: Real>(
        &mut self,
        name: &str,
        access: &str,
        view: &View<'a, R>,
    ) -> Result<String> {
        let (window, layout) = (self.device.memory.window(view)?, view.layout());
        self.declare(name, access, "Real", window);
        Ok(self.integer((window.shift() + layout.offset() - layout.span().start) as isize))
    }

    /// Writes `write_results(member, y)` for `len` numbers, and where each output has a member.
    pub fn outputs<R: Real>(&mut self, outputs: &[View<'a, R>], len: usize) -> Result<()> {
        let mut body = String::new();
        let mut values = 0..;
        for (index, output) in outputs.iter().enumerate() {
            let start = self.bind(&format!("output{index}"), "read_write", output)?;
            let parts = output.shape()[1];
            self.line(format_args!("fn output{index}_start(member: u32) -> i32 {{ return {start} + i32(member) * {parts}; }}"));
            for (part, value) in (0..parts).zip(&mut values) {
                let _ = writeln!(
                    body,
                    "output{index}[output{index}_start(member) + {part}] = y[{value}];"
                );
            }
        }
        self.line(format_args!(
            "fn write_results(member: u32, y: array<Real, {len}>) {{\n{body}}}"
        ));
        Ok(())
    }

    /// Writes the type `Given`, `read_given(member)`, and each table's `look_up`. The `extras` follow the feeds.
    pub fn inputs<R: Real>(&mut self, inputs: &Inputs<'a, R>, extras: &[String]) -> Result<()> {
        for (slot, table) in inputs.tables.iter().enumerate() {
            let start = self.bind(&format!("table{slot}"), "read", table)?;
            let last = self.word(table.layout().len() as u32 - 1);
            self.line(format_args!("fn look_up{slot}(x: Real) -> Real {{ return table{slot}[{start} + i32(table_index(x, {last}))]; }}"));
        }
        let (axes, mut body) = (inputs.shape.len(), String::from("var rest = member;\n"));
        for (axis, &extent) in inputs.shape.iter().enumerate().rev() {
            let _ = writeln!(body, "let n{axis} = {};", self.integer(extent as isize));
            let _ = match axis {
                0 => writeln!(body, "let i0 = i32(rest);"),
                _ => {
                    writeln!(body, "let i{axis} = i32(rest % u32(n{axis})); rest /= u32(n{axis});")
                }
            };
        }
        for (index, source) in inputs.sources.iter().enumerate() {
            let start = self.bind(&format!("source{index}"), "read", source)?;
            let _ = writeln!(body, "let start{index} = {start};");
            for (axis, &stride) in source.layout().strides().iter().enumerate() {
                let _ = writeln!(body, "let stride{index}_{axis} = {};", self.integer(stride));
            }
        }
        let values: Vec<_> =
            inputs.feeds.iter().map(|feed| self.feed(feed, axes, inputs.boundary)).collect();
        let values = list(values.iter().chain(extras).map(String::as_str).chain(["Real(0)"]));
        self.line(format_args!(
            "alias Given = array<Real, {}>;",
            inputs.feeds.len() + extras.len() + 1
        ));
        self.line(format_args!(
            "fn read_given(member: u32) -> Given {{\n{body}return Given({values});\n}}"
        ));
        Ok(())
    }

    fn feed<R: Real>(&mut self, feed: &Feed<R>, axes: usize, boundary: Boundary) -> String {
        let (source, part, shift) = match feed {
            Feed::Value(value) => return self.real(value.widen()),
            Feed::Previous { output, part } => {
                return format!("output{output}[output{output}_start(member) + {part}]");
            }
            Feed::Source { source, part, shift } => (source, *part, shift),
        };
        let rule = match boundary {
            Boundary::Periodic => "periodic",
            Boundary::Reflect => "reflected",
            Boundary::Mirror => "mirrored",
            _ => "nearest",
        };
        let (mut position, mut inside) =
            (format!("start{source} + {part} * stride{source}_{axes}"), String::new());
        for axis in 0..axes {
            let _ = match shift.get(axis).copied().unwrap_or(0) {
                0 => write!(position, " + i{axis} * stride{source}_{axis}"),
                step => write!(inside, " & (u32(i{axis} + {step}) < u32(n{axis}))").and(write!(
                    position,
                    " + {rule}(i{axis} + {step}, n{axis}) * stride{source}_{axis}"
                )),
            };
        }
        match boundary {
            Boundary::Constant(_) if !inside.is_empty() => {
                format!("select(outside{part}(), source{source}[{position}], true{inside})")
            }
            _ => format!("source{source}[{position}]"),
        }
    }

    /// The shader, or a refusal of what the device cannot hold.
    pub fn shader(
        &mut self,
        call: &Call<'_>,
        name: &'static str,
        boundary: Boundary,
        operations: usize,
    ) -> Result<Shader> {
        for part in 0..2 {
            let value = self.real(boundary.constant(part));
            self.line(format_args!("fn outside{part}() -> Real {{ return {value}; }}"));
        }
        let row = self.values_in_a_row();
        self.words.resize(self.words.len().max(1).next_multiple_of(4), 0);
        self.values.resize(self.values.len().next_multiple_of(row), 0.0);
        let rows = self.values.len() / row;
        let sizes = [
            ("arrays and tables", self.windows.len(), self.device.description().limits.bindings),
            ("words of scalars and strides", self.words.len() + 4 * rows, MAX_WORDS),
            ("operations", operations, MAX_OPERATIONS),
        ];
        if let Some((what, found, limit)) =
            sizes.into_iter().find(|(_, found, limit)| found > limit)
        {
            let message = format!(
                "{}: the kernel takes {found} {what}, but {} is held to {limit}. Use the cpu backend.",
                call.kernel(),
                self.device.memory.place()
            );
            return Err(Error::new(ErrorKind::Refused, message));
        }
        let large_angle = Precision::of(self.dtype).large_angle();
        let shader = Shader::new(name, self.dtype)
            .with_bits()
            .constant("WORDS", self.words.len() / 4)
            .constant("VALUES", rows)
            .define(format_args!("alias Values = vec{row}<Real>;"));
        Ok(shader.define(format_args!("const LARGE_ANGLE = {large_angle:e};")).define(&self.text))
    }

    /// All but the range of members.
    pub fn parameters(&self, steps: usize, resume: bool) -> Parameters {
        let words = TURNS_IN_A_RADIAN.iter().chain(&self.words).map(|&word| word as usize);
        let start = Parameters::new(self.dtype).words(words);
        let with_values = self.values.iter().fold(start, |so_far, &value| so_far.real(value));
        with_values.words([0, 2, steps, resume.into()])
    }
}
