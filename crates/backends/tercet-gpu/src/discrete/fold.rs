//! Folds and running sums, as trees with one launch for each level.

use std::sync::LazyLock;

use tercet_core::contracts::Fold;
use tercet_core::{Elements, Result};

use super::words::{Words, numbered, shader};
use crate::shader::Shader;
use crate::tuning::REDUCTION_DEPTH;

/// In the order of their declaration.
const FOLDS: [Fold; 5] = [Fold::Sum, Fold::Min, Fold::Max, Fold::ArgMin, Fold::ArgMax];
const RUNNING: usize = FOLDS.len();

static SHADER: LazyLock<Shader> = LazyLock::new(|| {
    numbered(shader("fold").constant("DEPTH", REDUCTION_DEPTH).constant("RUNNING", RUNNING), &FOLDS)
});

impl Words<'_> {
    /// One level, over `len` rows.
    fn level(
        &self,
        fold: usize,
        len: usize,
        source: &Elements<'_>,
        carried: Option<&Elements<'_>>,
        target: &Elements<'_>,
    ) -> Result<()> {
        let [outer, source_len, inner] = source.extents();
        let blocks = len.div_ceil(REDUCTION_DEPTH);
        let (read, written) = (self.window(source)?, self.window(target)?);
        let carried = carried.map_or(Ok(read), |carried| self.window(carried))?;
        let [class, bits] = self.kind(source.element);
        let parameters = [
            class,
            bits,
            fold,
            source_len,
            len,
            inner,
            blocks,
            read.shift(),
            written.shift(),
            written.size() / 4,
        ];
        self.sweep(
            &SHADER,
            &parameters,
            &[read, carried, written],
            outer * blocks * inner,
            REDUCTION_DEPTH,
        )
    }

    /// With `candidates`, only those rows of the source can still be the best.
    pub fn fold(
        &self,
        fold: Fold,
        source: &Elements<'_>,
        candidates: Option<&Elements<'_>>,
        target: &Elements<'_>,
    ) -> Result<()> {
        let [outer, len, inner] = candidates.unwrap_or(source).extents();
        if len <= REDUCTION_DEPTH {
            return self.level(fold as usize, len, source, candidates, target);
        }
        let partial =
            self.allocate(target.element, &[outer, len.div_ceil(REDUCTION_DEPTH), inner])?;
        self.level(fold as usize, len, source, candidates, &partial.view())?;
        match fold {
            Fold::ArgMin | Fold::ArgMax => self.fold(fold, source, Some(&partial.view()), target),
            _ => self.fold(fold, &partial.view(), None, target),
        }
    }

    /// The source may be of any integer type, or truth values.
    pub fn running_sum(&self, source: &Elements<'_>, target: &Elements<'_>) -> Result<()> {
        let [outer, len, inner] = source.extents();
        if len <= REDUCTION_DEPTH {
            return self.level(RUNNING, len, source, None, target);
        }
        let shape = [outer, len.div_ceil(REDUCTION_DEPTH), inner];
        let (sums, carried) =
            (self.allocate(target.element, &shape)?, self.allocate(target.element, &shape)?);
        self.level(Fold::Sum as usize, len, source, None, &sums.view())?;
        self.running_sum(&sums.view(), &carried.view())?;
        self.level(RUNNING, len, source, Some(&carried.view()), target)
    }
}
