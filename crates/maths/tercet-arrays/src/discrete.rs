//! Arrays of integers and truth values: their way to a device and back, and exact operations on them.

use smallvec::SmallVec;
use tercet_core::contracts::{Exact, Operand};
use tercet_core::{
    Call, DeviceBuffer, ElementType, Elements, ElementsMut, Error, Layout, Result, host_zeros,
};

/// An owned contiguous array of any element type, in the backend's memory.
pub struct ElementArray {
    element: ElementType,
    layout: Layout,
    /// It is empty on a device.
    host: Vec<u64>,
    buffer: Option<Box<dyn DeviceBuffer>>,
}

impl ElementArray {
    /// One of unspecified content.
    pub fn new(call: &Call<'_>, element: ElementType, shape: &[usize]) -> Result<Self> {
        let layout = Layout::contiguous(shape)?;
        let memory = call.backend().memory();
        let buffer = memory
            .map(|memory| memory.allocate(call, element.carrier(), layout.len()))
            .transpose()?;
        let bytes = if buffer.is_some() { 0 } else { layout.len().saturating_mul(element.size()) };
        Ok(Self { element, layout, host: host_zeros(bytes.div_ceil(8))?, buffer })
    }

    /// A copy of elements that lie side by side on the host.
    pub fn from_bytes(
        call: &Call<'_>,
        element: ElementType,
        shape: &[usize],
        bytes: &[u8],
    ) -> Result<Self> {
        let mut array = Self::new(call, element, shape)?;
        send(call, bytes, array.view_mut()).map(|()| array)
    }

    /// Its elements on the host, as a type of their size.
    pub fn to_vec<E: bytemuck::Pod>(&self, call: &Call<'_>) -> Result<Vec<E>> {
        let mut values = host_zeros(self.layout.len() * self.element.size() / size_of::<E>())?;
        fetch(call, &self.view(), bytemuck::cast_slice_mut(&mut values)).map(|()| values)
    }

    /// Borrows it for reading.
    pub fn view(&self) -> Elements<'_> {
        match &self.buffer {
            Some(buffer) => Elements::on_device(self.element, self.layout.clone(), &**buffer),
            None => Elements::on_host(
                self.element,
                self.layout.clone(),
                bytemuck::cast_slice(&self.host),
            ),
        }
    }

    /// Borrows it for writing.
    pub fn view_mut(&mut self) -> ElementsMut<'_> {
        match &self.buffer {
            Some(buffer) => ElementsMut::on_device(self.element, self.layout.clone(), &**buffer),
            None => ElementsMut::on_host(
                self.element,
                self.layout.clone(),
                bytemuck::cast_slice_mut(&mut self.host),
            ),
        }
    }
}

fn widened(element: ElementType, bytes: &[u8]) -> i32 {
    match element {
        ElementType::Bool => (bytes[0] != 0).into(),
        ElementType::I8 => bytes[0].cast_signed().into(),
        ElementType::U8 => bytes[0].into(),
        ElementType::I16 => i16::from_ne_bytes([bytes[0], bytes[1]]).into(),
        _ => u16::from_ne_bytes([bytes[0], bytes[1]]).into(),
    }
}

/// Copies the host's bytes into contiguous elements in the backend's memory.
pub fn send(call: &Call<'_>, bytes: &[u8], target: ElementsMut<'_>) -> Result<()> {
    let Some((memory, buffer)) =
        call.backend().memory().zip(target.buffer()).filter(|_| !bytes.is_empty())
    else {
        return if bytes.is_empty() {
            Ok(())
        } else {
            target.into_bytes().map(|own| own.copy_from_slice(bytes))
        };
    };
    let element = target.element;
    let upload = |bytes: &[u8]| {
        memory.upload(call, element.carrier(), bytes, buffer, target.layout.offset())
    };
    if element.size() >= 4 {
        return upload(bytes);
    }
    let mut words = host_zeros::<i32>(target.layout.len())?;
    words
        .iter_mut()
        .zip(bytes.chunks(element.size()))
        .for_each(|(word, bytes)| *word = widened(element, bytes));
    upload(bytemuck::cast_slice(&words))
}

/// Copies contiguous elements in the backend's memory to the host's bytes.
pub fn fetch(call: &Call<'_>, source: &Elements<'_>, bytes: &mut [u8]) -> Result<()> {
    let Some((memory, buffer)) =
        call.backend().memory().zip(source.buffer()).filter(|_| !bytes.is_empty())
    else {
        return if bytes.is_empty() {
            Ok(())
        } else {
            source.bytes().map(|own| bytes.copy_from_slice(own))
        };
    };
    let element = source.element;
    let download = |bytes: &mut [u8]| {
        memory.download(call, element.carrier(), buffer, source.layout.offset(), bytes)
    };
    if element.size() >= 4 {
        return download(bytes);
    }
    let mut words = host_zeros::<i32>(source.layout.len())?;
    download(bytemuck::cast_slice_mut(&mut words))?;
    for (bytes, word) in bytes.chunks_mut(element.size()).zip(words) {
        match bytes {
            [byte] => *byte = word as u8,
            _ => bytes.copy_from_slice(&(word as u16).to_ne_bytes()),
        }
    }
    Ok(())
}

/// Puts layouts of one shape on as few axes as all of them allow, and at least one.
fn merge(layouts: &mut [&mut Layout]) -> Result<()> {
    // Each new axis, as its extent and the last old axis in it.
    let mut axes = SmallVec::<[(usize, usize); 4]>::new();
    for (axis, &extent) in layouts[0].shape().iter().enumerate().filter(|axis| *axis.1 > 1) {
        let continues = |before: usize| {
            layouts
                .iter()
                .all(|layout| layout.strides()[before] == layout.strides()[axis] * extent as isize)
        };
        match axes.last_mut() {
            Some(last) if continues(last.1) => *last = (last.0 * extent, axis),
            _ => axes.push((extent, axis)),
        }
    }
    for layout in layouts {
        let (shape, strides): (SmallVec<[_; 4]>, SmallVec<[_; 4]>) = match axes.is_empty() {
            true => [(1, 1)].into_iter().unzip(),
            false => axes.iter().map(|&(extent, axis)| (extent, layout.strides()[axis])).unzip(),
        };
        **layout = Layout::strided(&shape, &strides, layout.offset(), usize::MAX)?;
    }
    Ok(())
}

/// Sets each element of `target` from the inputs, which broadcast to it and lie in the backend's memory.
pub fn combine(
    call: &Call<'_>,
    operation: Exact,
    inputs: &mut [Operand<'_>],
    mut target: ElementsMut<'_>,
) -> Result<()> {
    let mut layouts = SmallVec::<[&mut Layout; 4]>::new();
    for input in inputs.iter_mut() {
        if input.element().is_complex() {
            return Err(Error::invalid(format!(
                "{}: complex numbers have no exact operations.",
                call.kernel()
            )));
        }
        if let Operand::Array(Elements { layout, .. }) | Operand::Positions(layout) = input {
            *layout = layout.broadcast(target.layout.shape())?;
            layouts.push(layout);
        }
    }
    if target.layout.is_empty() {
        return Ok(());
    }
    layouts.push(&mut target.layout);
    merge(&mut layouts)?;
    drop(layouts);
    call.backend().combine(call, operation, inputs, target)
}
