//! Programs, with one member a thread. A member whose loops outlast a launch is resumed by the next.

use tercet_core::contracts::{Inputs, Map, Outcome, Pass, Reduce, Reduction, Results};
use tercet_core::tape::Tape;
use tercet_core::{Call, Real, Result, View};

use crate::Gpu;
use crate::device::Sweep;
use crate::queue::Occasion;
use crate::tape::{Kernel, Text};
use crate::tuning::{RESUMABLE_GROUP, SECONDS_A_DEPENDENT_OPERATION, SUM_DEPTH, WIDE_GROUP};

/// The counters of `Report` in `resumable.wgsl`.
const HEADER_WORDS: usize = 3;

/// Where loops end silently, the lanes of one vector share the budget, and their loops need not run together.
const TRIPS_SHARED_BETWEEN: usize = 16;

/// A program's text, and the arrays that it reads and writes.
struct Program<'a, R> {
    text: &'a Text,
    inputs: &'a Inputs<'a, R>,
    outputs: &'a [View<'a, R>],
    history: Option<View<'a, R>>,
}

impl<'a, R: Real> Program<'a, R> {
    fn write(&self, kernel: &mut Kernel<'a>) -> Result<()> {
        kernel.outputs(self.outputs, self.text.outputs)?;
        kernel.inputs(self.inputs, &[])?;
        kernel.history(self.history.as_ref())?;
        kernel.function(self.text, self.inputs.members());
        Ok(())
    }
}

impl<R: Real> Map<R> for Gpu {
    fn map(
        &self,
        call: &Call<'_>,
        tape: &Tape,
        inputs: &Inputs<'_, R>,
        results: Results<'_, R>,
    ) -> Result<()> {
        let text = self.text::<R>(tape)?;
        if results.sums.is_some() && results.history.is_none() && text.saved.is_none() {
            return self.run_and_sum(call, tape, inputs, results);
        }
        let members = inputs.members();
        // A member may end in any launch, so the terms of its sums are one more output, which is then reduced.
        let terms = results
            .sums
            .as_ref()
            .map(|sums| call.allocate::<R>(&[members, sums.shape()[1]]))
            .transpose()?;
        let outputs = results
            .outputs
            .iter()
            .map(|output| output.view())
            .chain(terms.iter().map(|terms| terms.view()));
        let outputs: Vec<_> = outputs.collect();
        let history = results.history.as_ref().map(|history| history.view());
        let program = Program { text: &text, inputs, outputs: &outputs, history };
        if text.saved.is_some() {
            self.resume_until_done(call, &program, results.outcomes)?;
        } else {
            self.run_once(call, &program)?;
        }
        let Some((terms, sums)) = terms.as_ref().zip(results.sums) else { return Ok(()) };
        let [lines, count] = [0, 1].map(|axis| sums.shape()[axis]);
        let terms = terms.view().reshape([lines, members / lines, count])?;
        self.reduce(call, Reduction::Sum, terms, sums)
    }
}

impl Gpu {
    fn run_and_sum<R: Real>(
        &self,
        call: &Call<'_>,
        tape: &Tape,
        inputs: &Inputs<'_, R>,
        results: Results<'_, R>,
    ) -> Result<()> {
        let Results { mut outputs, sums: Some(mut sums), .. } = results else { return Ok(()) };
        let [lines, count] = [0, 1].map(|axis| sums.shape()[axis]);
        let shares = (inputs.members() / lines).div_ceil(WIDE_GROUP * SUM_DEPTH);
        let mut partial =
            (shares > 1).then(|| call.allocate::<R>(&[lines, count * shares])).transpose()?;
        let pass = Pass {
            tape,
            inputs,
            outputs: outputs.iter_mut().map(|output| output.view_mut()).collect(),
            product: None,
            steering: None,
            notes: partial.as_mut().map_or(sums.view_mut(), |own| own.view_mut()),
        };
        for launch in self.prepare_pass(call, &pass, shares)? {
            self.device.enqueue(call, &launch, Occasion::Once)?;
        }
        drop(pass);
        call.advance(inputs.members());
        let Some(partial) = partial else { return Ok(()) };
        let source = partial.view().reshape([lines * count, shares, 1])?;
        self.reduce(call, Reduction::Sum, source, sums.reshape([lines * count, 1, 1])?)
    }

    fn run_once<R: Real>(&self, call: &Call<'_>, program: &Program<'_, R>) -> Result<()> {
        let members = program.inputs.members();
        let mut kernel = Kernel::new::<R>(&self.device, Vec::new());
        program.write(&mut kernel)?;
        let shader =
            kernel.shader(call, "map", program.inputs.boundary, program.text.operations)?;
        let sweep = Sweep {
            shader: &shader.constant("GROUP", WIDE_GROUP),
            parameters: kernel.parameters(0, false),
            windows: &kernel.windows,
            threads: members,
            group: WIDE_GROUP,
            seconds: self
                .device
                .seconds(kernel.dtype, members as f64 * program.text.most_operations),
        };
        self.device.sweep(call, &sweep)?;
        call.advance(members);
        Ok(())
    }

    fn resume_until_done<R: Real>(
        &self,
        call: &Call<'_>,
        program: &Program<'_, R>,
        outcomes: &mut [Outcome],
    ) -> Result<()> {
        let device = &*self.device;
        let memory = &device.memory;
        let Program { text, inputs, .. } = program;
        let members = inputs.members();
        let dtype = memory.stored(R::DTYPE);
        let sizes =
            [4 * (HEADER_WORDS + members), members * text.saved.unwrap_or(0) * dtype.size()];
        let (report, saved) = (memory.take(call, sizes[0])?, memory.take(call, sizes[1])?);
        let mut kernel =
            Kernel::new::<R>(device, vec![report.window(sizes[0]), saved.window(sizes[1])]);
        program.write(&mut kernel)?;
        kernel.outcome(text.outputs, !outcomes.is_empty());
        let shader = kernel.shader(call, "resumable", inputs.boundary, text.operations)?;
        let shader = &shader.constant("GROUP", RESUMABLE_GROUP);
        let is_shared = text.loops > 1 && device.loop_limit().is_some();
        let most_trips = device.iterations() / if is_shared { TRIPS_SHARED_BETWEEN } else { 1 };

        let (mut running, mut resume) = (members, false);
        while running > 0 {
            // A workgroup takes as long as its slowest member.
            let busy = members.min(running * RESUMABLE_GROUP) as f64;
            let an_operation = device.seconds(dtype, busy).max(SECONDS_A_DEPENDENT_OPERATION);
            let trips = ((device.launch_seconds() / (an_operation * text.longest_trip as f64))
                as usize)
                .min(most_trips)
                .max(1);
            memory.write_words(call, &report, 0, &[0; HEADER_WORDS])?;
            let sweep = Sweep {
                shader,
                parameters: kernel.parameters(trips, resume),
                windows: &kernel.windows,
                threads: members,
                group: RESUMABLE_GROUP,
                seconds: an_operation * (text.operations + trips * text.longest_trip) as f64,
            };
            let (groups, mut header) = (device.sweep(call, &sweep)?, [0; HEADER_WORDS]);
            memory.read_words(call, &report, 0, &mut header)?;
            let [marks, truncated, unfinished] = header.map(|word| word as usize);
            if marks != groups || truncated != 0 {
                return Err(device.abandoned(call));
            }
            call.advance(running.saturating_sub(unfinished));
            (running, resume) = (unfinished, true);
        }
        if outcomes.is_empty() {
            return Ok(());
        }
        memory.read_words(call, &report, HEADER_WORDS, bytemuck::cast_slice_mut(outcomes))
    }
}
