//! Random numbers that depend only on a seed, a member and an element.

use std::f64::consts::TAU;

use tercet_core::{Array, Call, Context, Error, Real, Result, Scalar};
use tercet_program::Function;

use crate::batch::{Arg, Batch, Destinations};

/// Which numbers to draw. The last axis of a shape counts elements, and the others members.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stream {
    seed: u64,
    first_member: usize,
}

impl Stream {
    /// The numbers of a seed, which are the same on every backend.
    pub fn new(seed: u64) -> Self {
        Self { seed, first_member: 0 }
    }

    /// Starts at a later member, so that shards of a batch draw what the whole would.
    #[must_use]
    pub fn first_member(self, first_member: usize) -> Self {
        Self { first_member, ..self }
    }
}

/// Numbers strictly between 0 and 1, in the device's memory. Singles are the doubles, cut short.
pub fn uniform<R: Real>(
    device: &Context,
    shape: impl AsRef<[usize]>,
    stream: Stream,
) -> Result<Array<R>> {
    let (call, mut result, [members, elements]) =
        begin::<R>(device, "uniform", shape.as_ref(), stream, 1)?;
    let mut target = result.view_mut().reshape([members, elements])?;
    for [rows, columns] in tiles::<R>(&call, [members, elements], 1) {
        let first = [(stream.first_member + rows.start) as u32, columns.start as u32];
        call.real_kernels().uniform(
            &call,
            stream.seed,
            first,
            target.view_mut().slice(0, rows, 1)?.slice(1, columns, 1)?,
        )?;
    }
    Ok(result)
}

/// Normal numbers with mean 0 and a mean `|x|²` of 1, in the device's memory.
///
/// Element `j` is Box and Muller's transform of the uniform elements `2j` and `2j + 1`.
pub fn normal<T: Scalar>(
    device: &Context,
    shape: impl AsRef<[usize]>,
    stream: Stream,
) -> Result<Array<T>> {
    let (call, mut result, [members, elements]) =
        begin::<T>(device, "normal", shape.as_ref(), stream, 2)?;
    let transform = Function::new(|[u, v]| {
        let (radius, angle) = ((u.ln() * (-2.0 / T::DTYPE.parts() as f64)).sqrt(), TAU * v);
        [radius * angle.cos(), radius * angle.sin()][..T::DTYPE.parts()].to_vec()
    })?;
    let (mut target, mut store) = (result.view_mut().reshape([members, elements])?, None);
    for [rows, columns] in tiles::<T::Real>(&call, [members, elements], 2) {
        let (count, first) = (
            rows.len() * columns.len(),
            [(stream.first_member + rows.start) as u32, 2 * columns.start as u32],
        );
        // The first tile is the largest.
        let store = match &mut store {
            Some(store) => store,
            None => store.insert(call.allocate::<T::Real>(&[2 * count])?),
        };
        let mut pairs =
            store.view_mut().flat(0..2 * count)?.reshape([rows.len(), 2 * columns.len()])?;
        call.real_kernels().uniform(&call, stream.seed, first, pairs.view_mut())?;
        let outputs = vec![target.view_mut().slice(0, rows, 1)?.slice(1, columns, 1)?.into_parts()];
        let batch = Batch::new("normal", &[Arg::vector(pairs.view().reshape([count, 2])?)?], &[])?;
        batch.run(&call, transform.tape(), 0..count, Destinations::new(outputs))?;
    }
    Ok(result)
}

/// The call, its result, and the numbers of members and elements.
fn begin<'a, T: Scalar>(
    device: &'a Context,
    kernel: &'static str,
    shape: &[usize],
    stream: Stream,
    draws: usize,
) -> Result<(Call<'a>, Array<T>, [usize; 2])> {
    let len = tercet_core::Layout::contiguous(shape)?.len();
    let (elements, batch) = shape.split_last().unwrap_or((&1, &[]));
    let members: usize = batch.iter().product();
    if stream.first_member.saturating_add(members).max(elements.saturating_mul(draws))
        > u32::MAX as usize
    {
        return Err(Error::invalid(format!(
            "{kernel}: the members, and the draws for each, must stay below 2³²."
        )));
    }
    let call = Call::begin(device, kernel, T::DTYPE, len)?;
    let result = call.allocate(shape)?;
    Ok((call, result, [members, *elements]))
}

/// Contiguous pieces of a `(members, elements)` array, whose draws the backend can hold.
fn tiles<R: Real>(
    call: &Call<'_>,
    [members, elements]: [usize; 2],
    draws: usize,
) -> impl Iterator<Item = [std::ops::Range<usize>; 2]> + use<R> {
    let (backend, bytes) = (call.backend(), draws * size_of::<R>());
    let room = backend.chunk_members(bytes).min(backend.window_bytes() / bytes);
    let rows = (room / elements.max(1)).max(1);
    (0..if elements == 0 { 0 } else { members }).step_by(rows).flat_map(move |row| {
        (0..elements)
            .step_by(room)
            .map(move |column| [row..members.min(row + rows), column..elements.min(column + room)])
    })
}
