//! Takes the start vectors through the recurrence, a block at a time.

use std::sync::Arc;

use tercet_core::{
    Array, Call, Complex64, Context, DType, MemoryId, Real, Result, Scalar, View, host_zeros,
};

use super::hermitian::Hermitian;
use super::ordering::Search;
use super::run::Run;
use super::start::{Loaded, Start};
use super::subject::{self, Subject};
use super::value::{Moments, Origin, Resume};
use super::{MomentOptions, invalid};
use crate::ops::Operator;

/// Past this many moments, or this many for all vectors together, a call is taken to be a mistake.
const MAX_MOMENTS: usize = 1 << 26;
const MAX_TABLE: usize = 1 << 30;

/// In a smaller matrix a search for the sites that a start reaches costs more than it saves.
const MIN_LOCAL_SITES: usize = 4096;

/// A run, and for each of its vectors the row that it adds to, and with what weight.
struct Part<R: Real> {
    run: Run<R>,
    targets: Vec<Option<(usize, Complex64)>>,
}

/// The moments of whole steps, and the runs that can take more.
struct Progress<R: Real> {
    dtype: DType,
    /// Where the runs lie, in the shape that this backend chose.
    backend: String,
    place: Option<MemoryId>,
    steps: usize,
    /// Of shape `(count, 2·steps)`.
    table: Vec<Complex64>,
    kept: Vec<Part<R>>,
}

fn steps_for(num_moments: usize, count: usize) -> Result<usize> {
    if !(1..=MAX_MOMENTS).contains(&num_moments) || num_moments.saturating_mul(count) > MAX_TABLE {
        return Err(invalid(format!(
            "the number of moments must be from 1 to 2²⁶, and at most 2³⁰ for all vectors together; found {num_moments} for each of {count}"
        )));
    }
    Ok(num_moments.div_ceil(2))
}

impl<R: Real> Part<R> {
    fn advance(&mut self, call: &Call<'_>, steps: usize, table: &mut [Complex64]) -> Result<()> {
        let targets = &self.targets;
        self.run.advance(
            call,
            steps,
            targets.iter().flatten().count(),
            None,
            |vector, k, moment| {
                if let Some((row, weight)) = targets[vector] {
                    table[row * 2 * steps + k] += weight * moment;
                }
            },
        )
    }
}

/// The Chebyshev moments `μ[r, k] = ⟨vᵣ|Tₖ(H̃)|vᵣ⟩` for `k < num_moments`, where `H̃` is the
/// Hermitian `h` with its bounds mapped onto [−1, 1].
///
/// It fails as soon as a moment shows that the spectrum reaches outside the bounds. The check, the
/// bounds and the renumbering of `h` are done on the host, and kept with it for the next call.
///
/// `h` is a sparse `&Matrix`, or any Hermitian `&Operator`. Of an operator, random vectors tell
/// whether it is Hermitian, and Lanczos steps find the bounds.
pub fn moments<R: Real>(
    device: &Context,
    h: impl Into<Operator<R>>,
    num_moments: usize,
    options: &MomentOptions<'_, R>,
) -> Result<Moments> {
    compute(device, &h.into(), num_moments, options)
}

fn compute<R: Real>(
    device: &Context,
    h: &Operator<R>,
    num_moments: usize,
    options: &MomentOptions<'_, R>,
) -> Result<Moments> {
    let (n, parts) = (h.shape()[0], subject::parts_of(h));
    let dtype = if parts == 2 { R::Complex::DTYPE } else { R::DTYPE };
    let call = Call::begin(device, "kpm", dtype, 1)?;
    subject::check(&call, h)?;
    let hermitian = h.matrix().map(|matrix| Hermitian::of(&call, matrix)).transpose()?;
    let fetched = [fetch(&call, &options.vectors)?, fetch(&call, &options.left)?];
    let [vectors, left] = [(0, &options.vectors), (1, &options.left)]
        .map(|(side, given)| fetched[side].as_ref().map(Array::view).or(given.clone()));
    let start = Start::new(&call, [n, parts], &MomentOptions { vectors, left, ..options.clone() })?;
    let (steps, variants) = (steps_for(num_moments, start.count)?, start.variants());
    let [groups, lanes] = subject::block_shape(&call, h, start.count, start.parts)?;
    let bounds = subject::bounds(&call, h, options.bounds)?;

    let call = Call::unrecorded(device, "kpm", start.count * variants.len() * steps);
    let table = host_zeros(start.count * 2 * steps)?;
    let mut progress = Progress {
        dtype,
        backend: device.name().to_owned(),
        place: call.place(),
        steps,
        table,
        kept: Vec::new(),
    };
    let width = lanes / start.parts;
    let mut ceilings = vec![0.0; start.count];
    let mut take = |subject: Subject<R>, mut loaded: Vec<Loaded<R>>| -> Result<()> {
        for (index, &[phase, weight]) in variants.iter().enumerate() {
            let mut run =
                Run::new(&call, subject.clone(), bounds, [loaded.len(), lanes], start.parts)?;
            let mut targets = vec![None; loaded.len() * width];
            for (group, loaded) in loaded.iter().enumerate() {
                loaded.mixed(&call, phase, |block| run.place(&call, group, block))?;
                for (column, (row, scale)) in loaded.vectors.clone().zip(&loaded.scales).enumerate()
                {
                    targets[group * width + column] = Some((row, weight * scale));
                }
            }
            if index + 1 == variants.len() {
                loaded.clear();
            }
            let mut part = Part { run, targets };
            part.advance(&call, steps, &mut progress.table)?;
            for (vector, target) in part.targets.iter().enumerate() {
                if let &Some((row, weight)) = target {
                    ceilings[row] += weight.norm() * part.run.squared_length(vector);
                }
            }
            progress.kept.extend(options.extendable.then_some(part));
        }
        Ok(())
    };

    let searched = hermitian.as_deref().filter(|_| n >= MIN_LOCAL_SITES && !options.extendable);
    let mut search = searched.map(Search::new).transpose()?;
    let mut waiting = Vec::new();
    for first in (0..start.count).step_by(width) {
        let vectors = first..start.count.min(first + width);
        if let Some(search) = &mut search
            && let Some(support) = start.support(vectors.clone())?
            && let Some(ordered) = search.around(&call, &support, steps, bounds)?
        {
            take(
                Subject::Banded(Arc::new(ordered)),
                vec![start.load(&call, vectors, lanes, Some(&support))?],
            )?;
        } else {
            waiting.push(start.load(&call, vectors, lanes, None)?);
        }
        if waiting.len() == groups || (first + width >= start.count && !waiting.is_empty()) {
            take(Subject::whole(&call, h, bounds)?, std::mem::take(&mut waiting))?;
        }
    }
    call.finish();

    let numbers = (0..start.count).map(|row| [options.seed, (options.first_vector + row) as u64]);
    let numbers =
        if start.sample.origin == Origin::Random { numbers.collect() } else { Vec::new() };
    let mu = cut(&progress.table, 2 * steps, num_moments)?;
    let is_complex = start.sample.is_mixed && start.parts == 2;
    let moments =
        Moments::from_parts(mu, (bounds.low, bounds.high), start.sample, is_complex, numbers)?;
    let moments = moments.with_precision(tercet_linalg::stack::epsilon::<R>(&call)?, &ceilings);
    Ok(moments.resumed_by(options.extendable.then(|| Arc::new(progress) as _)))
}

/// A host copy of vectors that are on the device.
fn fetch<R: Real>(call: &Call<'_>, view: &Option<View<'_, R>>) -> Result<Option<Array<R>>> {
    let Some(view) = view.as_ref().filter(|view| view.buffer().is_some()) else {
        return Ok(None);
    };
    call.check_place(view.buffer())?;
    let mut host = Array::host_zeros(view.shape())?;
    call.transfer(view.clone(), host.view_mut())?;
    Ok(Some(host))
}

/// A table with rows of `len`, under rows of `new_len` that end in zeros if they are longer.
fn cut(table: &[Complex64], len: usize, new_len: usize) -> Result<Array<Complex64>> {
    let (mut cut, shared) = (host_zeros(table.len() / len * new_len)?, len.min(new_len));
    for (target, source) in cut.chunks_mut(new_len).zip(table.chunks(len)) {
        target[..shared].copy_from_slice(&source[..shared]);
    }
    Array::from_vec(cut, [table.len() / len, new_len])
}

impl<R: Real> Resume for Progress<R> {
    fn resume(
        &self,
        device: &Context,
        num_moments: usize,
    ) -> Result<(Array<Complex64>, Arc<dyn Resume>)> {
        let steps = steps_for(num_moments, self.table.len() / (2 * self.steps))?.max(self.steps);
        let vectors: usize =
            self.kept.iter().map(|part| part.targets.iter().flatten().count()).sum();
        let call = Call::begin(device, "kpm", self.dtype, vectors * (steps - self.steps))?;
        if call.place() != self.place || self.backend != device.name() {
            return Err(invalid(format!(
                "these moments can be extended only where they were computed, on {}",
                self.backend
            )));
        }
        let (mut table, mut kept) =
            (cut(&self.table, 2 * self.steps, 2 * steps)?.into_vec()?, Vec::new());
        for Part { run, targets } in &self.kept {
            let mut part = Part { run: run.duplicate(&call)?, targets: targets.clone() };
            part.advance(&call, steps, &mut table)?;
            kept.push(part);
        }
        call.finish();
        let mu = cut(&table, 2 * steps, num_moments)?;
        Ok((mu, Arc::new(Self { steps, table, kept, backend: self.backend.clone(), ..*self })))
    }
}
