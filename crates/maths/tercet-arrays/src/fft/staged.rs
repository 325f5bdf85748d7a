//! Brings a transform's arrays, of any layout, size and place, to the contract.

use tercet_core::contracts::{Transform, around};
use tercet_core::{
    Array, Call, ComplexScalar, Reader, Real, Result, Scalar, View, ViewMut, Writer,
};

use super::Axes;
use crate::batch::too_large;
use crate::temporary::{Temporary, clear, is_local};

/// A longer batch goes in pieces of this many elements, so that it reports its progress.
const ELEMENTS_IN_A_PIECE: usize = 1 << 24;

/// A call whose input has been checked.
pub(super) struct Prepared<'a> {
    pub call: Call<'a>,
    pub transform: Transform<'a>,
    pub is_ortho: bool,
    /// Ascending.
    pub axes: Axes,
    /// The axis that a real transform halves.
    pub halved: usize,
    /// The shape with every axis at its full length.
    pub full: Axes,
    /// That of the input once it is resized, and of the output.
    pub input: Axes,
    pub output: Axes,
}

/// Work on a source, if it is not in place, and a target.
pub(super) type Stage<'a, S, T> = &'a dyn Fn(Option<View<'_, S>>, ViewMut<'_, T>) -> Result<()>;

impl Prepared<'_> {
    /// The complex numbers that the backend can see at once.
    fn room<R: Real>(&self) -> usize {
        self.call.backend().window_bytes() / size_of::<R::Complex>()
    }

    pub fn admit<R: Real>(&self) -> Result<()> {
        match self.axes.iter().map(|&axis| self.full[axis]).find(|&n| n > self.room::<R>()) {
            Some(n) => Err(too_large(&self.call, "one line", n * size_of::<R::Complex>())),
            None => Ok(()),
        }
    }

    pub fn allocating<S: Scalar, T: Scalar>(
        &self,
        x: View<'_, S>,
        work: impl FnOnce(&Self, View<'_, S>, ViewMut<'_, T>) -> Result<()>,
    ) -> Result<Array<T>> {
        let mut y = self.call.allocate_beside(&x, &self.output)?;
        self.fill(x, y.view_mut(), work).map(|()| y)
    }

    pub fn fill<S: Scalar, T: Scalar>(
        &self,
        x: View<'_, S>,
        y: ViewMut<'_, T>,
        work: impl FnOnce(&Self, View<'_, S>, ViewMut<'_, T>) -> Result<()>,
    ) -> Result<()> {
        self.call.check_shape("transform", y.shape(), &self.output, &[])?;
        self.call.check_place(y.buffer())?;
        if !y.layout().is_empty() {
            work(self, x, y)?;
        }
        self.call.finish();
        Ok(())
    }

    pub fn in_place<C: ComplexScalar>(&self, x: ViewMut<'_, C>) -> Result<()> {
        self.fill(View::<C>::from_slice(&[], [0])?, x, |prepared, _, x| {
            prepared.members(None, x, ELEMENTS_IN_A_PIECE, &|_: Option<View<'_, C>>, x| {
                prepared.complex(&prepared.axes, prepared.transform.scale, None, x)
            })
        })
    }

    /// Copies `x` to `target`, cut or padded with zeros.
    fn resize<T: Scalar>(&self, mut x: View<'_, T>, mut target: ViewMut<'_, T>) -> Result<()> {
        if x.shape().iter().zip(target.shape()).any(|(given, wanted)| given < wanted) {
            clear(&self.call, target.view_mut())?;
        }
        for &axis in &self.axes {
            let shared = 0..x.shape()[axis].min(target.shape()[axis]);
            (x, target) = (x.slice(axis, shared.clone(), 1)?, target.slice(axis, shared, 1)?);
        }
        self.call.transfer(x, target)
    }

    /// A resized copy of a piece of the input, if it needs one.
    pub fn resized<T: Scalar>(&self, x: &View<'_, T>) -> Result<Option<Temporary<T>>> {
        let mut shape = Axes::from(x.shape());
        self.axes.iter().for_each(|&axis| shape[axis] = self.input[axis]);
        if x.shape() == &shape[..] {
            return Ok(None);
        }
        let mut copy = Temporary::new(&self.call, &shape)?;
        self.resize(x.clone(), copy.view_mut()).map(|()| Some(copy))
    }

    /// The complex numbers that a piece with this target stands for.
    fn points(&self, shape: &[usize]) -> usize {
        let halved = self.halved;
        let is_half =
            self.output[halved] != self.full[halved] && shape[halved] == self.output[halved];
        let len: usize = shape.iter().product();
        if is_half { len / shape[halved] * self.full[halved] } else { len }
    }

    /// Cuts the batch into pieces, of about `wanted` elements if they then stay contiguous, and runs
    /// `stage` on each. A target is brought to the backend's memory once for all of a piece's steps.
    pub fn members<S: Scalar, T: Scalar>(
        &self,
        source: Option<View<'_, S>>,
        mut target: ViewMut<'_, T>,
        wanted: usize,
        stage: Stage<'_, S, T>,
    ) -> Result<()> {
        let (call, len, points) = (&self.call, target.layout().len(), self.points(target.shape()));
        let (room, is_direct) = (
            self.room::<T::Real>(),
            target.layout().is_contiguous() && is_local(call, &target.view()),
        );
        let free = (0..self.full.len())
            .find(|axis| !self.axes.contains(axis) && target.shape()[*axis] > 1);
        let limit = match free {
            Some(axis) if axis < self.axes[0] && is_direct => wanted,
            Some(axis) if axis < self.axes[0] => call.backend().chunk_members(4 * size_of::<T>()),
            _ => room,
        };
        if let Some(axis) = free.filter(|_| points > limit.min(room)) {
            return halves(axis, source, target, &|source, target| {
                self.members(source, target, wanted, stage)
            });
        }
        if is_direct || points > room {
            stage(source, target)?;
        } else {
            self.staged(source, target.view_mut(), stage)?;
        }
        call.advance(len);
        Ok(())
    }

    /// Runs `stage` with a contiguous target in the backend's memory.
    fn staged<S: Scalar, T: Scalar>(
        &self,
        source: Option<View<'_, S>>,
        mut target: ViewMut<'_, T>,
        stage: Stage<'_, S, T>,
    ) -> Result<()> {
        let (layout, mut writer) =
            (target.layout().clone(), Writer::new(&self.call, target.view_mut())?);
        let window =
            if source.is_some() { writer.window(0..layout.len())? } else { writer.preloaded()? };
        stage(source, window.reshape(layout.shape())?)?;
        writer.commit(0..layout.len())
    }

    /// Runs one step along `axes`, on pieces that are ready for a contract. Those axes alone fit.
    pub fn ready<S: Scalar, T: Scalar>(
        &self,
        axes: &[usize],
        source: Option<View<'_, S>>,
        target: ViewMut<'_, T>,
        stage: Stage<'_, S, T>,
    ) -> Result<()> {
        let len =
            target.layout().len().max(source.as_ref().map_or(0, |source| source.layout().len()));
        let free = (0..target.shape().len())
            .find(|axis| !axes.contains(axis) && target.shape()[*axis] > 1);
        if let Some(axis) = free.filter(|_| len > self.room::<T::Real>()) {
            return halves(axis, source, target, &|source, target| {
                self.ready(axes, source, target, stage)
            });
        }
        self.staged(source, target, &|source, target| match source {
            None => stage(None, target),
            Some(source) => {
                let mut reader = Reader::new(&self.call, source.clone())?;
                stage(Some(reader.read(0..source.layout().len())?.reshape(source.shape())?), target)
            }
        })
    }

    fn complex<C: ComplexScalar>(
        &self,
        axes: &[usize],
        scale: f64,
        source: Option<View<'_, C>>,
        mut target: ViewMut<'_, C>,
    ) -> Result<()> {
        if axes.iter().map(|&axis| target.shape()[axis]).product::<usize>() > self.room::<C::Real>()
        {
            self.complex(&axes[1..], 1.0, source, target.view_mut())?;
            return self.complex(&axes[..1], scale, None, target);
        }
        let (call, transform) = (&self.call, Transform { scale, ..self.transform });
        self.ready(axes, source, target, &|source, target| {
            call.real_kernels::<C::Real>().fft(
                call,
                transform,
                axes,
                source.map(View::into_pairs),
                target.into_pairs(),
            )
        })
    }

    pub fn complex_from<C: ComplexScalar>(&self, x: View<'_, C>, y: ViewMut<'_, C>) -> Result<()> {
        self.members(Some(x), y, ELEMENTS_IN_A_PIECE, &|mut x, mut y| {
            if let Some(x) = x.take_if(|x| x.shape() != y.shape() || !x.layout().is_contiguous()) {
                self.resize(x, y.view_mut())?;
            }
            self.complex(&self.axes, self.transform.scale, x, y)
        })
    }

    fn other_axes(&self) -> Axes {
        self.axes.iter().copied().filter(|&axis| axis != self.halved).collect()
    }

    pub fn real_to_half<R: Real>(&self, x: View<'_, R>, y: ViewMut<'_, R::Complex>) -> Result<()> {
        let (call, axis, others) = (&self.call, self.halved, self.other_axes());
        self.members(Some(x), y, ELEMENTS_IN_A_PIECE, &|x, mut y| {
            let copy = x.as_ref().map(|x| self.resized(x)).transpose()?.flatten();
            self.ready(
                &[axis],
                copy.as_ref().map(Temporary::view).or(x),
                y.view_mut(),
                &|x, y| {
                    let (x, y) = lines(axis, x, y)?;
                    call.real_kernels().to_half(call, self.transform, x, y)
                },
            )?;
            if others.is_empty() { Ok(()) } else { self.complex(&others, 1.0, None, y) }
        })
    }

    pub fn half_to_real<C: ComplexScalar>(
        &self,
        x: View<'_, C>,
        y: ViewMut<'_, C::Real>,
    ) -> Result<()> {
        let (call, axis, others) = (&self.call, self.halved, self.other_axes());
        self.members(Some(x), y, ELEMENTS_IN_A_PIECE, &|x, y| {
            let mut copy = x.as_ref().map(|x| self.resized(x)).transpose()?.flatten();
            if let Some(x) = x.clone().filter(|_| !others.is_empty()) {
                match &mut copy {
                    Some(copy) => self.complex(&others, 1.0, None, copy.view_mut())?,
                    None => {
                        let target = copy.insert(Temporary::new(call, x.shape())?).view_mut();
                        self.complex(&others, 1.0, Some(x), target)?;
                    }
                }
            }
            self.ready(&[axis], copy.as_ref().map(Temporary::view).or(x), y, &|x, y| {
                let (x, y) = lines(axis, x, y)?;
                call.real_kernels::<C::Real>().half_to_real(call, self.transform, x.into_pairs(), y)
            })
        })
    }
}

/// Both sides as `(outer, n, inner)`.
fn lines<'s, 't, S: Scalar, T: Scalar>(
    axis: usize,
    x: Option<View<'s, S>>,
    y: ViewMut<'t, T>,
) -> Result<(View<'s, S>, ViewMut<'t, T>)> {
    let x = x.expect("a real transform is never in place");
    let shapes = [around(x.shape(), axis), around(y.shape(), axis)];
    Ok((x.reshape(shapes[0])?, y.reshape(shapes[1])?))
}

fn halves<S: Scalar, T: Scalar>(
    axis: usize,
    source: Option<View<'_, S>>,
    mut target: ViewMut<'_, T>,
    stage: Stage<'_, S, T>,
) -> Result<()> {
    let extent = target.shape()[axis];
    [0..extent / 2, extent / 2..extent].into_iter().try_for_each(|half| {
        let source =
            source.clone().map(|source| source.slice(axis, half.clone(), 1)).transpose()?;
        stage(source, target.view_mut().slice(axis, half, 1)?)
    })
}
