//! Brings a caller's views, of any layout and in host or device memory, to the contiguous form in
//! the backend's memory that contracts take. A view already in that form passes untouched.

use std::ops::Range;

use crate::{AnyView, Array, Call, Layout, Result, Scalar, View, ViewMut};

/// Host elements that pass through a temporary do so in pieces of this size.
const HOST_PIECE_BYTES: usize = 16 << 20;

/// Whether a contract can take the view as it is.
fn is_ready<T: Scalar>(call: &Call<'_>, view: &View<'_, T>) -> bool {
    view.layout().is_contiguous() && view.buffer().is_some() == call.backend().memory().is_some()
}

/// The first `len` elements of a temporary, which `allocate` replaces when it is too small.
fn reuse<T: Scalar>(
    slot: &mut Option<Array<T>>,
    len: usize,
    allocate: impl FnOnce(&[usize]) -> Result<Array<T>>,
) -> Result<ViewMut<'_, T>> {
    let array = match slot.take() {
        Some(array) if array.shape()[0] >= len => array,
        _ => allocate(&[len])?,
    };
    slot.insert(array).view_mut().flat(0..len)
}

fn gather<S: Scalar, T: Scalar>(
    source: &View<'_, S>,
    elements: Range<usize>,
    mut target: &mut [T],
) -> Result<()> {
    let data = source.host_memory()?;
    let [layout, _] = Layout::merge_axes(source.layout(), source.layout());
    for run in layout.runs(elements) {
        let (head, rest) = target.split_at_mut(run.len);
        if run.stride == 1 {
            head.iter_mut()
                .zip(&data[run.start..])
                .for_each(|(slot, value)| *slot = value.convert());
        } else {
            head.iter_mut().zip(run.positions()).for_each(|(slot, at)| *slot = data[at].convert());
        }
        target = rest;
    }
    Ok(())
}

fn scatter<T: Scalar>(
    mut source: &[T],
    target: ViewMut<'_, T>,
    elements: Range<usize>,
) -> Result<()> {
    let (data, layout) = target.into_host_memory()?;
    let [layout, _] = Layout::merge_axes(&layout, &layout);
    for run in layout.runs(elements) {
        let (head, rest) = source.split_at(run.len);
        if run.stride == 1 {
            data[run.start..][..run.len].copy_from_slice(head);
        } else {
            run.positions().zip(head).for_each(|(at, &value)| data[at] = value);
        }
        source = rest;
    }
    Ok(())
}

/// Copies host elements into a contiguous view in the backend's memory.
fn send<T: Scalar>(call: &Call<'_>, source: &[T], target: ViewMut<'_, T>) -> Result<()> {
    match call.backend().memory().zip(target.buffer()) {
        Some((memory, buffer)) => memory.upload(
            call,
            T::DTYPE,
            bytemuck::cast_slice(source),
            buffer,
            target.layout().offset(),
        ),
        None => target.into_slice().map(|target| target.copy_from_slice(source)),
    }
}

/// Copies a contiguous view in the backend's memory to the host.
fn fetch<T: Scalar>(call: &Call<'_>, source: View<'_, T>, target: &mut [T]) -> Result<()> {
    match call.backend().memory().zip(source.buffer()) {
        Some((memory, buffer)) => memory.download(
            call,
            T::DTYPE,
            buffer,
            source.layout().offset(),
            bytemuck::cast_slice_mut(target),
        ),
        None => source.as_slice().map(|source| target.copy_from_slice(source)),
    }
}

/// The ranges in which `len` elements pass through a host temporary.
fn pieces<T>(len: usize) -> impl Iterator<Item = Range<usize>> {
    let step = HOST_PIECE_BYTES / size_of::<T>();
    (0..len).step_by(step).map(move |start| start..len.min(start + step))
}

/// Copies a host view into a contiguous one of its size, converting on the host.
fn pack<S: Scalar, T: Scalar>(
    call: &Call<'_>,
    source: &View<'_, S>,
    mut target: ViewMut<'_, T>,
) -> Result<()> {
    if S::DTYPE == T::DTYPE && source.layout().is_contiguous() {
        return send(call, bytemuck::cast_slice(source.as_slice()?), target);
    }
    let mut host = None;
    for piece in pieces::<T>(source.layout().len()) {
        call.poll()?;
        let packed = reuse(&mut host, piece.len(), Array::host_zeros)?.into_slice()?;
        gather(source, piece.clone(), packed)?;
        send(call, packed, target.view_mut().flat(piece)?)?;
    }
    Ok(())
}

/// Copies `source`, broadcast and converted, into `target`, wherever each lies.
pub(crate) fn transfer<S: Scalar, T: Scalar>(
    call: &Call<'_>,
    source: View<'_, S>,
    mut target: ViewMut<'_, T>,
) -> Result<()> {
    let spread = source.clone().broadcast(target.shape())?;
    let len = target.layout().len();
    if len == 0 {
        return Ok(());
    }
    let on_device = call.backend().memory().is_some();
    let copy = |source, target| call.kernels::<T>().copy(call, source, target);
    match (source.buffer().is_some() == on_device, target.buffer().is_some() == on_device) {
        (true, true) => copy(AnyView::of(spread), target),
        (false, _) if source.layout().len() == len && target.layout().is_contiguous() => {
            pack(call, &spread, target)
        }
        (false, true) => {
            let mut sent = call.allocate::<T>(source.shape())?;
            pack(call, &source, sent.view_mut())?;
            call.kernels().copy(call, AnyView::of(sent.view().broadcast(target.shape())?), target)
        }
        (false, false) => {
            let mut packed = Array::host_zeros(target.shape())?;
            pack(call, &spread, packed.view_mut())?;
            scatter(packed.as_slice()?, target, 0..len)
        }
        (true, false)
            if S::DTYPE == T::DTYPE
                && spread.layout().is_contiguous()
                && target.layout().is_contiguous() =>
        {
            fetch(call, spread, bytemuck::cast_slice_mut(target.into_slice()?))
        }
        (true, false) => {
            let mut packed = call.allocate::<T>(target.shape())?;
            call.kernels().copy(call, AnyView::of(spread), packed.view_mut())?;
            let mut host = None;
            pieces::<T>(len).try_for_each(|piece| {
                unpack(
                    call,
                    packed.view().flat(piece.clone())?,
                    target.view_mut(),
                    piece,
                    &mut host,
                )
            })
        }
    }
}

/// Copies a contiguous view in the backend's memory to a range of a host view's elements.
fn unpack<T: Scalar>(
    call: &Call<'_>,
    source: View<'_, T>,
    target: ViewMut<'_, T>,
    elements: Range<usize>,
    host: &mut Option<Array<T>>,
) -> Result<()> {
    if target.layout().is_contiguous() {
        return fetch(call, source, target.flat(elements)?.into_slice()?);
    }
    let packed = reuse(host, elements.len(), Array::host_zeros)?.into_slice()?;
    fetch(call, source, packed)?;
    scatter(packed, target, elements)
}

/// Hands an input to a contract, a range of elements at a time.
pub struct Reader<'a, T> {
    call: &'a Call<'a>,
    view: View<'a, T>,
    /// A strided device view is packed whole; a host view passes through this range by range.
    staged: Option<Array<T>>,
    host: Option<Array<T>>,
}

impl<'a, T: Scalar> Reader<'a, T> {
    /// Prepares to read `view`, which must be on the host or on the call's device.
    pub fn new(call: &'a Call<'a>, view: View<'a, T>) -> Result<Self> {
        call.check_place(view.buffer())?;
        let mut staged = None;
        if view.buffer().is_some() && !view.layout().is_contiguous() {
            transfer(
                call,
                view.clone(),
                staged.insert(call.allocate::<T>(view.shape())?).view_mut(),
            )?;
        }
        Ok(Self { call, view, staged, host: None })
    }

    /// Whether reading takes no temporary, so that a range may be of any size.
    pub fn is_direct(&self) -> bool {
        is_ready(self.call, &self.view)
    }

    /// The given elements, in row-major order, on one axis.
    pub fn read(&mut self, elements: Range<usize>) -> Result<View<'_, T>> {
        let (call, len) = (self.call, elements.len());
        if self.view.buffer().is_some() || self.is_direct() {
            return self.staged.as_ref().map_or(self.view.clone(), Array::view).flat(elements);
        }
        let staged = reuse(&mut self.staged, len, |shape| call.allocate(shape))?;
        if self.view.layout().is_contiguous() {
            send(call, &self.view.as_slice()?[elements], staged)?;
        } else if staged.buffer().is_none() {
            gather(&self.view, elements, staged.into_slice()?)?;
        } else {
            let packed = reuse(&mut self.host, len, Array::host_zeros)?.into_slice()?;
            gather(&self.view, elements, packed)?;
            send(call, packed, staged)?;
        }
        self.staged.as_ref().map_or(self.view.clone(), Array::view).flat(0..len)
    }
}

/// Takes an output from a contract, a range of elements at a time and in ascending order.
pub struct Writer<'a, T> {
    call: &'a Call<'a>,
    view: ViewMut<'a, T>,
    /// A strided device view is staged whole; a host view passes through this range by range.
    staged: Option<Array<T>>,
    host: Option<Array<T>>,
}

impl<'a, T: Scalar> Writer<'a, T> {
    /// Prepares to write `view`, which must be on the host or on the call's device.
    pub fn new(call: &'a Call<'a>, view: ViewMut<'a, T>) -> Result<Self> {
        call.check_place(view.buffer())?;
        let whole = view.buffer().is_some() && !view.layout().is_contiguous();
        let staged = whole.then(|| call.allocate(view.shape())).transpose()?;
        Ok(Self { call, view, staged, host: None })
    }

    /// Whether writing takes no temporary, so that a range may be of any size.
    pub fn is_direct(&self) -> bool {
        is_ready(self.call, &self.view.view())
    }

    /// Where the given elements are to be written, on one axis, before [`commit`](Self::commit).
    pub fn window(&mut self, elements: Range<usize>) -> Result<ViewMut<'_, T>> {
        if self.view.buffer().is_some() || self.is_direct() {
            return self
                .staged
                .as_mut()
                .map_or(self.view.view_mut(), Array::view_mut)
                .flat(elements);
        }
        reuse(&mut self.staged, elements.len(), |shape| self.call.allocate(shape))
    }

    /// The window of all elements, holding what the caller's view does now.
    pub fn preloaded(&mut self) -> Result<ViewMut<'_, T>> {
        let len = self.view.layout().len();
        if !self.is_direct() {
            let staged = self.staged.insert(self.call.allocate(&[len])?);
            transfer(self.call, self.view.view(), staged.view_mut().reshape(self.view.shape())?)?;
        }
        self.window(0..len)
    }

    /// Moves what was written to the last window on to the caller's view.
    pub fn commit(&mut self, elements: Range<usize>) -> Result<()> {
        let Some(staged) = &self.staged else {
            return Ok(());
        };
        if self.view.buffer().is_none() {
            let written = staged.view().flat(0..elements.len())?;
            unpack(self.call, written, self.view.view_mut(), elements, &mut self.host)
        } else if elements.end == self.view.layout().len() {
            transfer(self.call, staged.view().reshape(self.view.shape())?, self.view.view_mut())
        } else {
            Ok(())
        }
    }
}
