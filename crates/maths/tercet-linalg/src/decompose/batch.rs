//! What the calls of this module share: a checked batch, and its way to the backend in chunks.

use tercet_core::contracts::{Decomposition, Quantity};
use tercet_core::{
    Array, Call, Context, Error, OnError, Reader, Result, Scalar, Statuses, View, ViewMut, Writer,
};

use crate::options::options;
use crate::square::square;

options! {
    /// Options of the calls that have no others.
    BatchOptions {}
}

/// An output as real numbers, if it is wanted.
pub(super) type Target<'a, R> = Option<ViewMut<'a, R>>;

/// Work on some contiguous members `(count, rows, columns)`, whose outputs are on one axis.
type Work<'a, T> =
    &'a dyn Fn(View<'_, T>, [ViewMut<'_, <T as Scalar>::Real>; 3]) -> Result<Statuses>;

/// A call whose input has been checked.
pub(super) struct Batch<'a, T> {
    pub call: Call<'a>,
    pub a: View<'a, T>,
    pub rows: usize,
    pub columns: usize,
    on_error: OnError,
}

impl<'a, T: Scalar> Batch<'a, T> {
    pub fn new(
        device: &'a Context,
        kernel: &'static str,
        a: View<'a, T>,
        on_error: OnError,
    ) -> Result<Self> {
        let &[ref shape @ .., rows, columns] = a.shape() else {
            return Err(Error::invalid(format!(
                "{kernel}: expected matrices, of shape (..., m, n), but the shape is {:?}.",
                a.shape()
            )));
        };
        let call = Call::begin(device, kernel, T::DTYPE, shape.iter().product())?;
        call.check_place(a.buffer())?;
        Ok(Self { call, a, rows, columns, on_error })
    }

    /// Square matrices, of which the backend can find this.
    pub fn square(
        device: &'a Context,
        kernel: &'static str,
        a: View<'a, T>,
        quantity: Quantity,
        options: &BatchOptions,
    ) -> Result<Self> {
        square(kernel, a.shape())?;
        let batch = Self::new(device, kernel, a, options.on_error)?;
        if quantity != Quantity::Exponential {
            batch.admit(quantity)?;
        }
        Ok(batch)
    }

    /// Refuses matrices whose shorter side is too long for the backend.
    pub fn admit(&self, quantity: Quantity) -> Result<()> {
        let problem =
            Decomposition { quantity, batch: 1, order: self.rows.min(self.columns).max(1) };
        self.call.kernels::<T>().admit_decomposition(&self.call, &problem)
    }

    pub fn shape(&self) -> &[usize] {
        &self.a.shape()[..self.a.shape().len() - 2]
    }

    /// An array for a result, where the matrices lie.
    pub fn allocate<U: Scalar>(&self, member: &[usize]) -> Result<Array<U>> {
        self.call.allocate_beside(&self.a, &[self.shape(), member].concat())
    }

    /// Checks the caller's output.
    pub fn target<'t, U: Scalar>(
        &self,
        name: &str,
        view: ViewMut<'t, U>,
        member: &[usize],
    ) -> Result<Target<'t, U::Real>> {
        self.call.check_shape(name, view.shape(), self.shape(), member)?;
        self.call.check_place(view.buffer())?;
        Ok(Some(view.into_parts()))
    }

    /// Hands square matrices to the backend's contract.
    pub fn decompose(
        &self,
        quantity: Quantity,
        targets: [Target<'_, T::Real>; 3],
    ) -> Result<Statuses> {
        self.in_chunks(targets, 0, &|a, outputs| decompose(&self.call, quantity, a, outputs))
    }

    /// Runs `work`, which needs this many copies of each member in temporaries. Matrices without entries are left out.
    pub fn in_chunks(
        &self,
        mut targets: [Target<'_, T::Real>; 3],
        copies: usize,
        work: Work<'_, T>,
    ) -> Result<Statuses> {
        let (call, size, mut statuses) =
            (&self.call, self.rows * self.columns, Statuses::default());
        if self.a.layout().is_empty() {
            return Ok(statuses);
        }
        let total = self.a.layout().len() / size;
        let sizes = targets
            .each_ref()
            .map(|own| own.as_ref().map_or(0, |view| view.layout().len() / total));
        let [first, second, third] = targets
            .each_mut()
            .map(|own| own.as_mut().map(|view| Writer::new(call, view.view_mut())).transpose());
        let (mut reader, mut writers) =
            (Reader::new(call, self.a.clone())?, [first?, second?, third?]);
        let is_direct =
            copies == 0 && reader.is_direct() && writers.iter().flatten().all(Writer::is_direct);
        let bytes = (1 + copies) * size * size_of::<T>()
            + sizes.iter().sum::<usize>() * size_of::<T::Real>();
        let chunk = if is_direct { total } else { call.backend().chunk_members(bytes) };
        for start in (0..total).step_by(chunk) {
            let count = chunk.min(total - start);
            let elements = |size: usize| start * size..(start + count) * size;
            let mut ranges = sizes.into_iter().map(elements);
            let [first, second, third] =
                writers.each_mut().map(|writer| match writer.as_mut().zip(ranges.next()) {
                    Some((writer, range)) => writer.window(range),
                    None => ViewMut::from_slice(&mut [], [0]),
                });
            let a = reader.read(elements(size))?.reshape([count, self.rows, self.columns])?;
            statuses.append(start, &work(a, [first?, second?, third?])?);
            for (writer, size) in writers.iter_mut().zip(sizes) {
                writer.iter_mut().try_for_each(|writer| writer.commit(elements(size)))?;
            }
            if self.on_error == OnError::Raise {
                statuses.raise(call.kernel(), "matrix", self.shape())?;
            }
        }
        call.finish();
        Ok(statuses)
    }
}

/// The contract, on a contiguous `(count, n, n)`.
pub(super) fn decompose<T: Scalar>(
    call: &Call<'_>,
    quantity: Quantity,
    a: View<'_, T>,
    outputs: [ViewMut<'_, T::Real>; 3],
) -> Result<Statuses> {
    let (problem, all) =
        (Decomposition { quantity, batch: a.shape()[0], order: a.shape()[1] }, 0..a.layout().len());
    call.kernels().decompose(call, &problem, a.flat(all)?, outputs)
}

/// An output on one axis, as matrices again.
pub(super) fn matrices<T: Scalar>(
    output: ViewMut<'_, T::Real>,
    [count, rows, columns]: [usize; 3],
) -> Result<ViewMut<'_, T>> {
    output.reshape([count, rows, columns, T::DTYPE.parts()])?.joined()
}
