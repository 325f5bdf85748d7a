//! An operator's own numbers.

use std::sync::Arc;

use tercet_core::{Array, Cache, Call, Complex64, Context, Real, Result, Scalar, View, host_zeros};

use super::{Operator, invalid};
use crate::sparse::entry;

/// An array that never changes. One on the host is sent to each device once.
#[derive(Clone)]
pub(crate) struct Data<R> {
    /// `(len, parts)`
    values: Arc<Array<R>>,
    /// The GPU that holds them.
    pub home: Option<Context>,
    copies: Arc<Cache>,
}

/// The GPU of two operators that are put together.
pub(super) fn common_home(a: Option<&Context>, b: Option<&Context>) -> Result<Option<Context>> {
    let id = |device: &Context| device.backend().memory().map(|memory| memory.id());
    match a.zip(b) {
        Some((a, b)) if id(a) != id(b) => Err(invalid(format!(
            "one side is on {} and the other on {}. Make both from arrays on one device, or on the host",
            a.backend().address(),
            b.backend().address()
        ))),
        _ => Ok(a.or(b).cloned()),
    }
}

impl<R: Real> Data<R> {
    /// Takes an array whose last axis holds the parts. It is on the host, or else on `device`.
    pub fn new(values: Array<R>, device: Option<&Context>) -> Result<Self> {
        let (len, parts) = (values.view().layout().len(), values.shape()[values.shape().len() - 1]);
        let home = device.filter(|_| values.view().buffer().is_some()).map(Context::unwatched);
        Ok(Self {
            values: Arc::new(values.reshape([len / parts, parts])?),
            home,
            copies: Arc::default(),
        })
    }

    /// A copy, which lies where `source` does.
    pub fn copy_of<T: Scalar<Real = R>>(device: &Context, source: View<'_, T>) -> Result<Self> {
        let (call, source) = (Call::unrecorded(device, "operator", 1), source.into_parts());
        let mut copy = call.allocate_beside(&source, source.shape())?;
        call.transfer(source, copy.view_mut())?;
        Self::new(copy, Some(device))
    }

    /// On the host, with one part or two.
    pub fn from_fn(len: usize, parts: usize, value: impl Fn(usize) -> Complex64) -> Result<Self> {
        let mut values = host_zeros(len * parts)?;
        for (index, slot) in values.chunks_exact_mut(parts).enumerate() {
            let value = value(index);
            (slot[parts - 1], slot[0]) = (R::of(value.im), R::of(value.re));
        }
        Self::new(Array::from_vec(values, [len, parts])?, None)
    }

    pub fn len(&self) -> usize {
        self.values.shape()[0]
    }

    pub fn parts(&self) -> usize {
        self.values.shape()[1]
    }

    pub fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.values, &other.values)
    }

    /// The values in the call's memory.
    pub fn on(&self, call: &Call<'_>) -> Result<Arc<Array<R>>> {
        if self.home.is_some() || call.place().is_none() {
            return call.check_place(self.values.view().buffer()).map(|()| self.values.clone());
        }
        self.copies.get(call.place(), || {
            let mut copy = call.allocate(self.values.shape())?;
            call.transfer(self.values.view(), copy.view_mut()).map(|()| copy)
        })
    }

    /// A host copy of the complex result of an operator on these values, which are on the host.
    pub fn transformed(&self, device: &Context, by: &Operator<R>) -> Result<Array<R::Complex>> {
        let (device, shape) =
            (Call::unrecorded(device, "operator", 1).within(), by.codomain().shape());
        match self.parts() {
            2 => by.apply(&device, self.values.view().joined::<R::Complex>()?),
            _ => by.apply(&device, self.values.view().joined::<R>()?),
        }?
        .reshape(shape)
    }

    /// The value at each index, from a copy on the host if need be.
    pub fn reader(&self) -> Result<impl Fn(usize) -> Complex64 + use<R>> {
        let values = match &self.home {
            Some(home) => Arc::new(home.to_host(self.values.view())?),
            None => self.values.clone(),
        };
        let (parts, values) = (self.parts(), values.as_slice()?.to_vec());
        Ok(move |index| entry(&values, parts, index))
    }
}
