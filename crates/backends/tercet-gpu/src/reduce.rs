//! Reductions and running sums, as trees of fixed shape with one launch for each level.

use tercet_core::contracts::{Reduce, Reduction, Scan};
use tercet_core::{Call, Real, Result, View, ViewMut};

use crate::Gpu;
use crate::device::Sweep;
use crate::shader::{Parameters, Shader};
use crate::tuning::{REDUCTION_DEPTH, WIDE_GROUP};

/// What one level does with each thread's rows.
enum Level<'a, R> {
    /// Combines rows that lie far apart, so that neighbouring threads read neighbouring numbers.
    Interleaved(Reduction),
    /// Adds consecutive rows.
    Blocks,
    /// Writes their running sums, on top of the running sums of the blocks, if there are several.
    Running(Option<View<'a, R>>),
}

/// The shape with one row for each thread's share.
fn shortened<R: Real>(source: &View<'_, R>) -> [usize; 3] {
    [source.shape()[0], source.shape()[1].div_ceil(REDUCTION_DEPTH), source.shape()[2]]
}

impl Gpu {
    fn level<R: Real>(
        &self,
        call: &Call<'_>,
        level: &Level<'_, R>,
        source: &View<'_, R>,
        target: &ViewMut<'_, R>,
    ) -> Result<()> {
        let (memory, [outer, blocks, inner]) = (&self.device.memory, shortened(source));
        let (dtype, read, written) =
            (memory.stored(R::DTYPE), memory.window(source)?, memory.window(&target.view())?);
        let (reduction, [jump, stride]) = match level {
            Level::Interleaved(reduction) => (*reduction, [1, blocks]),
            _ => (Reduction::Sum, [REDUCTION_DEPTH, 1]),
        };
        let carried =
            if let Level::Running(Some(sums)) = level { memory.window(sums)? } else { read };
        let shader = &Shader::new("reduce", dtype)
            .with_bits()
            .constant("GROUP", WIDE_GROUP)
            .constant("DEPTH", REDUCTION_DEPTH)
            .flag("SUM", reduction == Reduction::Sum)
            .flag("MIN", reduction == Reduction::Min)
            .flag("MAX", reduction == Reduction::Max)
            .flag("RUNNING", matches!(level, Level::Running(_)));
        let sizes = [source.shape()[1], inner, blocks, jump, stride, read.shift(), written.shift()];
        let sweep = Sweep {
            shader,
            parameters: Parameters::new(dtype).words(sizes),
            windows: &[read, carried, written],
            threads: outer * blocks * inner,
            group: WIDE_GROUP,
            seconds: self.device.seconds_to_move(read.len()),
        };
        self.device.sweep(call, &sweep).map(drop)
    }
}

impl<R: Real> Reduce<R> for Gpu {
    fn reduce(
        &self,
        call: &Call<'_>,
        reduction: Reduction,
        source: View<'_, R>,
        target: ViewMut<'_, R>,
    ) -> Result<()> {
        if source.shape()[1] <= REDUCTION_DEPTH {
            return self.level(call, &Level::Interleaved(reduction), &source, &target);
        }
        let mut partial = call.allocate(&shortened(&source))?;
        self.level(call, &Level::Interleaved(reduction), &source, &partial.view_mut())?;
        self.reduce(call, reduction, partial.view(), target)
    }
}

impl<R: Real> Scan<R> for Gpu {
    fn scan(&self, call: &Call<'_>, source: View<'_, R>, target: ViewMut<'_, R>) -> Result<()> {
        if source.shape()[1] <= REDUCTION_DEPTH {
            return self.level(call, &Level::Running(None), &source, &target);
        }
        let (mut sums, mut carried) =
            (call.allocate(&shortened(&source))?, call.allocate(&shortened(&source))?);
        self.level(call, &Level::Blocks, &source, &sums.view_mut())?;
        self.scan(call, sums.view(), carried.view_mut())?;
        self.level(call, &Level::Running(Some(carried.view())), &source, &target)
    }
}
