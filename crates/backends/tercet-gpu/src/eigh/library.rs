//! Large matrices through the vendor's library. Kernels before and after it keep the contract: they
//! scale each matrix, withhold one that is not finite, and pick the subset.

use std::ops::Range;

use tercet_core::contracts::Solved;
use tercet_core::{ErrorKind, Result};

use super::Diagonalisation;
use super::chunk::{Chunk, Steps};
use crate::driver::Routine;
use crate::tuning::WIDE_GROUP;

/// A chunk's matrices take this share of its memory. The library's working memory is several times theirs.
const SHARE_OF_A_CHUNK: usize = 4;

/// The words that `eigh_library.wgsl` keeps of what a member's entries show.
const SURVEY_WORDS: usize = 7;

pub(super) fn run(diagonalisation: Diagonalisation<'_>) -> Result<Solved> {
    let (batch, mut solved) = (diagonalisation.problem.batch, Solved::default());
    let bytes = diagonalisation.problem.order.pow(2) * diagonalisation.dtype.size();
    let step = (diagonalisation.device.chunk_bytes() / SHARE_OF_A_CHUNK / bytes).max(1);
    for first in (0..batch).step_by(step) {
        let mut chunk = Chunk::new(diagonalisation, first..batch.min(first + step))?;
        solve(&mut chunk)?;
        chunk.conclude(&mut solved)?;
    }
    Ok(solved)
}

/// The library's working memory grows with the batch. Where that does not fit, each half goes by itself.
fn halving(members: Range<usize>, solve: &dyn Fn(Range<usize>) -> Result<()>) -> Result<()> {
    match solve(members.clone()) {
        Err(error) if error.kind() == ErrorKind::OutOfMemory && members.len() > 1 => {
            let middle = members.start.midpoint(members.end);
            halving(members.start..middle, solve).and_then(|()| halving(middle..members.end, solve))
        }
        outcome => outcome,
    }
}

fn solve(chunk: &mut Chunk<'_>) -> Result<()> {
    let (diagonalisation @ Diagonalisation { device, call, dtype, .. }, batch) =
        (chunk.diagonalisation, chunk.members.len());
    let (order, with_vectors) = (diagonalisation.problem.order, diagonalisation.vectors.is_some());
    let sizes =
        [order * order * dtype.size(), order * dtype.size() / dtype.parts(), 4 * SURVEY_WORDS, 4];
    let [work, spectra, survey, failures] =
        sizes.map(|size| device.memory.take(call, batch * size));
    let buffers = [work?, spectra?, survey?, failures?];
    device.memory.write_words(call, &buffers[2], 0, &vec![0; batch * SURVEY_WORDS])?;
    let [work, spectra, survey, failures] =
        [0, 1, 2, 3].map(|i| buffers[i].window(batch * sizes[i]));
    let windows = [
        diagonalisation.matrices,
        diagonalisation.matrices,
        work,
        spectra,
        survey,
        failures,
        diagonalisation.values,
        diagonalisation.vectors_or_spare(),
    ];
    let mut launch = |stage: usize, threads_a_member: usize| {
        let shader = diagonalisation
            .shader("eigh_library", WIDE_GROUP)
            .constant("STAGE", stage)
            .constant("SURVEY_WORDS", SURVEY_WORDS);
        let groups = (batch * threads_a_member).div_ceil(WIDE_GROUP);
        chunk.launch(&shader, &windows, groups, Steps { range: 0..0, iterations: 0 }, 0.0)
    };
    launch(0, order)?;
    launch(1, order * order)?;
    halving(0..batch, &|members| {
        let share = |size: usize| members.start * size..members.end * size;
        let [matrices, values, failures] = [(work, 0), (spectra, 1), (failures, 3)]
            .map(|(window, at)| window.part(share(sizes[at])).exact());
        let batch = members.len();
        device.vendor(
            call,
            Routine::Eigh { dtype, order, batch, with_vectors, matrices, values, failures },
            0.0,
        )
    })?;
    launch(2, diagonalisation.problem.subset.len() * if with_vectors { order } else { 1 })
}
