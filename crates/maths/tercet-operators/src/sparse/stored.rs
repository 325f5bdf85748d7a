//! A matrix as real numbers, and its copies in other memories.

use std::any::Any;
use std::sync::Arc;

use tercet_core::contracts::{Pattern, SparseView};
use tercet_core::{Array, Cache, Call, Context, MemoryId, Real, Result, View, ViewMut};

use super::build::{self, Built};

/// A real or complex matrix of one precision. Clones share everything.
#[derive(Clone)]
pub struct Stored<R> {
    pub pattern: Arc<Pattern>,
    /// Of shape `(entries, parts)`.
    values: Arc<Array<R>>,
    /// The device that holds them, unless the host does.
    home: Option<Context>,
    /// What has been worked out from these values.
    pub derived: Arc<Cache>,
}

#[derive(PartialEq)]
enum Order {
    ByRow(Option<MemoryId>),
    ByColumn(Option<MemoryId>),
}

impl<R: Real> Stored<R> {
    /// `device` holds the values, if they are not on the host.
    pub fn new(pattern: Arc<Pattern>, values: Array<R>, device: Option<&Context>) -> Self {
        let home = device.filter(|_| values.view().buffer().is_some()).map(Context::unwatched);
        Self { pattern, values: Arc::new(values), home, derived: Arc::default() }
    }

    /// The values, to be overwritten, if they are in the call's memory and no clone shares them.
    pub(super) fn reusable(&mut self, call: &Call<'_>) -> Option<ViewMut<'_, R>> {
        Arc::get_mut(&mut self.derived)?.clear();
        let values = Arc::get_mut(&mut self.values)?.view_mut();
        (values.buffer().map(|buffer| buffer.memory()) == call.place()).then_some(values)
    }

    /// 1 if it is real, and 2 if it is complex.
    pub fn parts(&self) -> usize {
        self.values.shape()[1]
    }

    pub fn host_values(&self, call: &Call<'_>) -> Result<Arc<Array<R>>> {
        let Some(home) = &self.home else {
            return Ok(self.values.clone());
        };
        self.derived.get(Order::ByRow(None), || {
            let (home, mut copy) = (call.beside(home), Array::host_zeros(self.values.shape())?);
            home.backend().admit(call.kernel(), R::DTYPE.single())?;
            Call::unrecorded(&home, call.kernel(), 1)
                .transfer(self.values.view(), copy.view_mut())?;
            Ok(copy)
        })
    }

    /// The same outside any call.
    pub fn own_host_values(&self) -> Result<Arc<Array<R>>> {
        match &self.home {
            Some(home) => self.host_values(&Call::unrecorded(home, "sparse values", 1)),
            None => Ok(self.values.clone()),
        }
    }

    /// The median modulus of the parts of its entries that are not 0.
    pub fn typical_entry(&self, call: &Call<'_>) -> Result<f64> {
        let values = self.host_values(call)?;
        let sizes = values.as_slice()?.iter().map(|part| part.widen().abs());
        let mut sizes: Vec<_> = sizes.filter(|&size| size > 0.0).collect();
        let middle = sizes.len() / 2;
        Ok(if sizes.is_empty() {
            0.0
        } else {
            *sizes.select_nth_unstable_by(middle, f64::total_cmp).1
        })
    }

    /// Itself in a precision and with at least as many parts. A copy lies on the host.
    pub fn converted<Q: Real>(&self, call: &Call<'_>, parts: usize) -> Result<Stored<Q>> {
        if let Some(same) =
            (self as &dyn Any).downcast_ref::<Stored<Q>>().filter(|_| parts == self.parts())
        {
            return Ok(same.clone());
        }
        let (given, mut values) =
            (self.host_values(call)?, Array::host_zeros(&[self.values.shape()[0], parts])?);
        let slots = values.view_mut().into_slice()?.chunks_mut(parts);
        for (slots, own) in slots.zip(given.as_slice()?.chunks(self.parts())) {
            slots.iter_mut().zip(own).for_each(|(slot, part)| *slot = Q::of(part.widen()));
        }
        Ok(Stored::new(self.pattern.clone(), values, None))
    }

    /// The values in the call's memory, where they then stay.
    pub fn values(&self, call: &Call<'_>) -> Result<Arc<Array<R>>> {
        if self.values.view().buffer().map(|buffer| buffer.memory()) == call.place() {
            return Ok(self.values.clone());
        }
        let host = self.host_values(call)?;
        if call.place().is_none() {
            return Ok(host);
        }
        self.derived.get(Order::ByRow(call.place()), || {
            let mut copy = call.allocate(host.shape())?;
            call.transfer(host.view(), copy.view_mut())?;
            Ok(copy)
        })
    }

    /// Sets `y` to the matrix, or its adjoint, times `x`, under the terms of the contract.
    pub fn multiply(
        &self,
        call: &Call<'_>,
        adjoint: bool,
        x: View<'_, R>,
        y: ViewMut<'_, R>,
    ) -> Result<()> {
        if adjoint {
            let (transposed, values) = self.transposed(call)?;
            let a = SparseView {
                pattern: &transposed.pattern,
                values: Some(values.view()),
                conjugate: true,
            };
            return call.real_kernels().multiply(call, a, x, y);
        }
        let values = self.values(call)?;
        let a =
            SparseView { pattern: &self.pattern, values: Some(values.view()), conjugate: false };
        call.real_kernels().multiply(call, a, x, y)
    }

    /// Threads cannot share a product by columns without racing, so the transpose is stored too.
    pub(super) fn transposed(&self, call: &Call<'_>) -> Result<(Arc<Built>, Arc<Array<R>>)> {
        let pattern = &*self.pattern;
        let built: Arc<Built> = pattern.cache.get((), || {
            let rows = build::expand(pattern.offsets())?;
            build::from_pairs([pattern.columns(), pattern.rows()], pattern.indices(), &rows)
        })?;
        let Some(assembly) = &built.assembly else {
            return Ok((built, self.values(call)?));
        };
        let reorder = || {
            let mut values = call.allocate(self.values.shape())?;
            assemble(call, Some(assembly), self.values(call)?.view(), values.view_mut())
                .map(|()| values)
        };
        let values = self.derived.get(Order::ByColumn(call.place()), reorder)?;
        Ok((built, values))
    }
}

/// Adds up the contiguous `(sources, parts)` into entries, in the call's memory.
pub(super) fn assemble<R: Real>(
    call: &Call<'_>,
    assembly: Option<&Pattern>,
    given: View<'_, R>,
    values: ViewMut<'_, R>,
) -> Result<()> {
    let Some(assembly) = assembly else { return call.transfer(given, values) };
    if size_of::<R>() * given.layout().len() <= call.backend().window_bytes() {
        return call.real_kernels().multiply(call, SparseView::ones(assembly), given, values);
    }
    // An entry may come from anywhere, and no kernel here sees that much at once.
    let mut host = Array::<R>::host_zeros(given.shape())?;
    call.transfer(given, host.view_mut())?;
    call.transfer(assemble_on_host(Some(assembly), host.view())?.view(), values)
}

/// The same on the host, from any strides.
pub(super) fn assemble_on_host<R: Real>(
    assembly: Option<&Pattern>,
    given: View<'_, R>,
) -> Result<Array<R>> {
    let (data, layout, parts) = (given.host_memory()?, given.layout(), given.shape()[1]);
    let value = |source: usize, part: usize| {
        data[layout.offset().wrapping_add_signed(source as isize * layout.strides()[0]) + part]
    };
    let mut values = Array::host_zeros(&[assembly.map_or(given.shape()[0], Pattern::rows), parts])?;
    let slots = values.view_mut().into_slice()?;
    if assembly.is_none() && layout.is_contiguous() {
        slots.copy_from_slice(given.as_slice()?);
        return Ok(values);
    }
    for (entry, slots) in slots.chunks_exact_mut(parts).enumerate() {
        let own = [entry as u32];
        let sources =
            assembly.map_or(&own[..], |assembly| &assembly.indices()[assembly.row(entry)]);
        for (part, slot) in slots.iter_mut().enumerate() {
            sources.iter().for_each(|&source| *slot += value(source as usize, part));
        }
    }
    Ok(values)
}
