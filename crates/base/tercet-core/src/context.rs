//! A backend together with whoever watches its calls.

use std::fmt;
use std::sync::{Arc, Weak};

use crate::call::Watch;
use crate::staging::transfer;
use crate::{
    Array, Backend, Call, CancelToken, Error, Progress, Record, Result, Scalar, View, ViewMut,
};

/// Where a call runs, and who watches it. Every computing function takes one first.
///
/// A `Device` dereferences to it. It is cheap to clone, and can be shared between threads.
#[derive(Clone)]
pub struct Context {
    pub(crate) backend: Arc<dyn Backend>,
    pub(crate) progress: Option<Arc<dyn Fn(Progress) + Send + Sync>>,
    /// The progress of the call that its calls are parts of, while that runs.
    pub(crate) outer: Weak<Watch>,
    pub(crate) cancel: Option<CancelToken>,
    pub(crate) records: Vec<Record>,
    pub(crate) reason: Option<Arc<str>>,
    /// Whether its calls are parts of another, and so are counted but not listed.
    pub(crate) is_within: bool,
}

impl Context {
    #[doc(hidden)]
    pub fn new(backend: Arc<dyn Backend>) -> Self {
        Self {
            backend,
            progress: None,
            outer: Weak::new(),
            cancel: None,
            records: Vec::new(),
            reason: None,
            is_within: false,
        }
    }

    #[doc(hidden)]
    pub fn backend(&self) -> &dyn Backend {
        &*self.backend
    }

    /// Notes in every record why this backend was chosen.
    #[doc(hidden)]
    pub fn with_reason(&self, reason: &str) -> Self {
        Self { reason: Some(reason.into()), ..self.clone() }
    }

    /// The same backend with nobody watching, for a value to keep.
    #[doc(hidden)]
    pub fn unwatched(&self) -> Self {
        Self::new(self.backend.clone())
    }

    /// The backend's name, such as `cpu` or `vulkan`.
    pub fn name(&self) -> &str {
        self.backend.name()
    }

    /// The hardware, in words.
    pub fn hardware(&self) -> &str {
        self.backend.hardware()
    }

    /// The same backend, reporting to `report`: on the calling thread, about every 50 ms, and once
    /// more at the end. A shorter call reports nothing.
    #[must_use]
    pub fn with_progress(&self, report: impl Fn(Progress) + Send + Sync + 'static) -> Self {
        Self { progress: Some(Arc::new(report)), ..self.clone() }
    }

    /// The same backend, with calls that `token` can stop.
    #[must_use]
    pub fn with_cancel(&self, token: &CancelToken) -> Self {
        Self { cancel: Some(token.clone()), ..self.clone() }
    }

    /// The same backend, with its calls and transfers also written to `record`.
    #[must_use]
    pub fn with_record(&self, record: &Record) -> Self {
        let mut context = self.clone();
        context.records.push(record.clone());
        context
    }

    /// An array of zeros in this device's memory.
    pub fn zeros<T: Scalar>(&self, shape: impl AsRef<[usize]>) -> Result<Array<T>> {
        let call = Call::begin(self, "zeros", T::DTYPE, 1)?;
        let mut array = call.allocate(shape.as_ref())?;
        if self.backend.memory().is_some() {
            call.kernels().fill(&call, T::zero(), array.view_mut())?;
        }
        Ok(array)
    }

    /// An array of unspecified content in this device's memory, for a call to fill. That call
    /// is the one to be recorded, and to refuse the precision.
    #[doc(hidden)]
    pub fn unfilled<T: Scalar>(&self, shape: &[usize]) -> Result<Array<T>> {
        self.backend.admit("allocate", T::DTYPE.single())?;
        Call::unrecorded(self, "allocate", 1).allocate(shape)
    }

    /// A contiguous copy of `source` in this device's memory.
    pub fn asarray<T: Scalar>(&self, source: View<'_, T>) -> Result<Array<T>> {
        self.duplicate("asarray", source)
    }

    /// A copy of `source` in this device's memory, rounded to another type.
    ///
    /// Complex to real is refused, since it would drop the imaginary part.
    pub fn astype<U: Scalar>(&self, source: View<'_, impl Scalar>) -> Result<Array<U>> {
        self.duplicate("astype", source)
    }

    /// A contiguous copy of `source` in host memory. Waits for the device.
    pub fn to_host<T: Scalar>(&self, source: View<'_, T>) -> Result<Array<T>> {
        let call = self.begin_copy::<T, T>("to_host", &source)?;
        let mut array = Array::host_zeros(source.shape())?;
        transfer(&call, source, array.view_mut())?;
        Ok(array)
    }

    /// Copies `source`, broadcast, into `target`. Each may be on the host or on this device.
    pub fn copy<T: Scalar>(&self, source: View<'_, T>, target: ViewMut<'_, T>) -> Result<()> {
        let call = self.begin_copy::<T, T>("copy", &source)?;
        call.check_place(target.buffer())?;
        transfer(&call, source, target)
    }

    /// Waits until the device has finished all work given to it.
    pub fn synchronize(&self) -> Result<()> {
        let call = Call::unrecorded(self, "synchronize", 1);
        self.backend.memory().map_or(Ok(()), |memory| memory.synchronize(&call))
    }

    fn duplicate<T: Scalar, U: Scalar>(
        &self,
        kernel: &'static str,
        source: View<'_, T>,
    ) -> Result<Array<U>> {
        let call = self.begin_copy::<T, U>(kernel, &source)?;
        let mut array = call.allocate(source.shape())?;
        transfer(&call, source, array.view_mut())?;
        Ok(array)
    }

    fn begin_copy<T: Scalar, U: Scalar>(
        &self,
        kernel: &'static str,
        source: &View<'_, T>,
    ) -> Result<Call<'_>> {
        if T::DTYPE.is_complex() && !U::DTYPE.is_complex() {
            return Err(Error::invalid(format!(
                "{kernel}: {} to {} would drop the imaginary part.",
                T::DTYPE,
                U::DTYPE
            )));
        }
        let call = Call::begin(self, kernel, U::DTYPE, 1)?;
        call.check_place(source.buffer())?;
        Ok(call)
    }
}

impl fmt::Debug for Context {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", self.name(), self.hardware())
    }
}
