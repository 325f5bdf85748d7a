//! Programs that sum along lines, and that may take their coefficients from the sums of the one before.

use tercet_core::contracts::{Pass, Recording, SparseView, Steer, Steering};
use tercet_core::tape::Tape;
use tercet_core::{Call, Error, Real, Result, View};

use crate::Gpu;
use crate::device::{Replayable, Sweep};
use crate::queue::Occasion;
use crate::sparse::Segments;
use crate::tape::{Kernel, Text};
use crate::tuning::{MAX_SUM_DEPTH, SEGMENT_ENTRIES, SUM_DEPTH, WIDE_GROUP};

/// Declares an array, and a function of this name that reads it.
fn reader<'a, R: Real>(kernel: &mut Kernel<'a>, name: &str, view: &View<'a, R>) -> Result<()> {
    let start = kernel.bind(&format!("{name}s"), "read", view)?;
    kernel
        .line(format_args!("fn {name}(at: u32) -> Real {{ return {name}s[u32({start}) + at]; }}"));
    Ok(())
}

/// Writes `prepare`, and returns the inputs that it gives.
fn multiply<'a, R: Real>(
    kernel: &mut Kernel<'a>,
    (matrix, x): &(SparseView<'a, R>, View<'a, R>),
    segments: &'a Segments,
) -> Result<Vec<String>> {
    let [offsets, indices] = segments.windows(&(0..matrix.pattern.rows()));
    for (name, window) in [("row_start", offsets), ("column_of", indices)] {
        kernel.declare(&format!("{name}s"), "read", "u32", window);
        kernel.line(format_args!("fn {name}(at: u32) -> u32 {{ return {name}s[at]; }}"));
    }
    let values = matrix
        .values
        .as_ref()
        .ok_or_else(|| Error::invalid("a pass was given a matrix without values."))?;
    reader(kernel, "value_part", values)?;
    reader(kernel, "vector_part", x)?;
    let parts = x.shape()[2];
    kernel.line(format_args!(
        "const VALUE_PARTS = {}u;\nconst VECTOR_PARTS = {parts}u;\nconst CONJUGATE = {};\n{}",
        matrix.parts(),
        matrix.conjugate,
        include_str!("wgsl/pass_product.wgsl")
    ));
    let named = |name| (0..parts).map(move |part| format!("{name}[{part}]"));
    Ok(named("own_element").chain(named("own_product")).collect())
}

impl Gpu {
    pub(crate) fn text<R: Real>(&self, tape: &Tape) -> Result<std::sync::Arc<Text>> {
        let dtype = self.device.memory.stored(R::DTYPE);
        Text::of(tape, self.device.description().has_functions, dtype)
    }

    /// Writes `takes_part`, and returns the inputs that it gives.
    fn steer<'a, R: Real>(
        &self,
        kernel: &mut Kernel<'a>,
        steering: &Steering<'a, R>,
    ) -> Result<Vec<String>> {
        let Steering { tape, state, notes } = steering;
        let decisions = tape.outputs().len() - state;
        reader(kernel, "earlier_note", notes)?;
        let stride = kernel.word(notes.shape()[1] as u32);
        kernel.line(format_args!(
            "fn read_note(line: u32, at: u32) -> Real {{ return earlier_note(line * {stride} + at); }}"
        ));
        kernel.named_function("steering", "array<Real, STATE + TOTALS>", &*self.text::<R>(tape)?);
        kernel.line(format_args!(
            "const TOTALS = {}u;\nconst DECISIONS = {decisions}u;\n{}",
            tape.inputs() - state,
            include_str!("wgsl/steering.wgsl")
        ));
        Ok((0..decisions).map(|at| format!("decisions[{at}]")).collect())
    }

    /// The launches of a pass that leaves each sum in this many shares.
    pub(crate) fn prepare_pass<R: Real>(
        &self,
        call: &Call<'_>,
        pass: &Pass<'_, R>,
        shares: usize,
    ) -> Result<Vec<Replayable>> {
        let Pass { tape, inputs, outputs, product, steering, notes } = pass;
        let (device, text) = (&*self.device, self.text::<R>(tape)?);
        let (members, len) = (inputs.members(), inputs.shape[inputs.shape.len() - 1]);
        let team = len.next_power_of_two().min(WIDE_GROUP);
        let segments = product
            .as_ref()
            .map(|own| self.segments(call, own.0.pattern, SEGMENT_ENTRIES))
            .transpose()?;
        let outputs: Vec<_> = outputs.iter().map(|output| output.view()).collect();

        let mut kernel = Kernel::new::<R>(device, Vec::new());
        for (name, value) in
            [("team", team), ("shares", shares), ("line_count", members / len), ("line_len", len)]
        {
            let value = kernel.word(value as u32);
            kernel.line(format_args!("fn {name}() -> u32 {{ return {value}; }}"));
        }
        let start = kernel.bind("notes", "read_write", &notes.view())?;
        let stride = kernel.word(notes.shape()[1] as u32);
        kernel.line(format_args!(
            "fn write_note(line: u32, at: u32, value: Real) {{ notes[u32({start}) + line * {stride} + at] = value; }}"
        ));
        let mut extras = Vec::new();
        match product.as_ref().zip(segments.as_deref()) {
            Some((product, segments)) => extras = multiply(&mut kernel, product, segments)?,
            None => kernel.line("fn prepare(line: u32, at: u32) {}"),
        }
        match steering {
            Some(steering) => extras.extend(self.steer(&mut kernel, steering)?),
            None => kernel.line(
                "fn takes_part(line: u32, lane: u32, is_scribe: bool) -> bool { return true; }",
            ),
        }
        kernel.outputs(&outputs, text.outputs)?;
        kernel.inputs(inputs, &extras)?;
        kernel.function(&text, members);

        let written: usize = outputs.iter().map(|output| output.shape()[1]).sum();
        let shader = kernel
            .shader(call, "summing", inputs.boundary, text.operations)?
            .with_team_sum(team == WIDE_GROUP && device.has_subgroups())
            .constant("STATE", steering.as_ref().map_or(0, |own| own.state))
            .constant("FIRST_TERM", written)
            .constant("SUMS", text.outputs - written);
        let entries = product.as_ref().map_or(0, |own| own.0.pattern.indices().len());
        device.prepare_sweep(&Sweep {
            shader: &shader,
            parameters: kernel.parameters(0, false),
            windows: &kernel.windows,
            threads: members / len * shares * team,
            group: WIDE_GROUP,
            seconds: device.seconds(kernel.dtype, members as f64 * text.most_operations)
                + device.seconds_to_move(3 * entries * (members / len)),
        })
    }
}

impl<R: Real> Steer<R> for Gpu {
    fn shares(&self, len: usize) -> Option<usize> {
        let [most, least] =
            [SUM_DEPTH, MAX_SUM_DEPTH].map(|depth| len.div_ceil(WIDE_GROUP * depth));
        Some(most.min(self.device.tuning().sum_shares).max(least).max(1))
    }

    fn can_multiply(&self, call: &Call<'_>, matrix: &SparseView<'_, R>) -> Result<bool> {
        let (entries, rows) = (matrix.pattern.indices().len(), matrix.pattern.rows());
        let fits =
            (entries * matrix.parts()).max(rows + 1) * size_of::<R>() <= self.device.window_bytes();
        Ok(fits
            && entries * matrix.parts() > 0
            && self.segments(call, matrix.pattern, SEGMENT_ENTRIES)?.are_rows())
    }

    fn record(&self, call: &Call<'_>, pass: Pass<'_, R>) -> Result<Recording> {
        let shares = Steer::<R>::shares(self, pass.inputs.shape[1]).unwrap_or(1);
        Ok(Box::new(self.prepare_pass(call, &pass, shares)?))
    }

    fn replay(&self, call: &Call<'_>, recording: &Recording) -> Result<()> {
        let launches = recording.downcast_ref::<Vec<Replayable>>();
        let launches =
            launches.ok_or_else(|| Error::invalid("a pass was recorded by another backend."))?;
        launches.iter().try_for_each(|launch| self.device.enqueue(call, launch, Occasion::Replay))
    }
}
