//! One running call: its progress, its cancellation and its counters.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::thread::{self, ThreadId};
use std::time::Instant;

use crate::{
    Array, Backend, CallRecord, Context, DType, DeviceBuffer, ElementType, Error, ErrorKind,
    Kernels, Layout, MemoryId, Real, RealKernels, Result, Scalar, Traffic, View, ViewMut,
};

/// Often enough for a progress bar and for Ctrl-C, and too seldom to cost time.
const REPORT_EVERY_MS: u64 = 50;

/// How far a call has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Progress {
    /// The operation.
    pub kernel: &'static str,
    /// Members finished.
    pub done: usize,
    /// Members in all.
    pub total: usize,
}

/// Stops calls made through [`Context::with_cancel`], from any thread. Clones share one flag.
#[derive(Clone, Debug, Default)]
pub struct CancelToken(Arc<AtomicBool>);

impl CancelToken {
    /// A token that is not cancelled.
    pub fn new() -> Self {
        Self::default()
    }

    /// Makes running and later calls return [`ErrorKind::Cancelled`].
    pub fn cancel(&self) {
        self.0.store(true, Relaxed);
    }

    /// Whether [`cancel`](Self::cancel) has been called.
    pub fn is_cancelled(&self) -> bool {
        self.0.load(Relaxed)
    }
}

/// The progress of a watched call. Its parts share it, so that reports go on while they run.
pub(crate) struct Watch {
    report: Arc<dyn Fn(Progress) + Send + Sync>,
    kernel: &'static str,
    total: usize,
    done: AtomicUsize,
    caller: ThreadId,
    start: Instant,
    reported_ms: AtomicU64,
}

impl Watch {
    fn elapsed_ms(&self) -> u64 {
        self.start.elapsed().as_millis() as u64
    }

    fn report(&self, done: usize) {
        let Self { kernel, total, .. } = *self;
        (self.report)(Progress { kernel, done: done.min(total), total });
    }

    fn report_if_due(&self) {
        if thread::current().id() == self.caller
            && self.elapsed_ms() >= self.reported_ms.load(Relaxed) + REPORT_EVERY_MS
        {
            self.report(self.done.load(Relaxed));
            self.reported_ms.store(self.elapsed_ms(), Relaxed);
        }
    }
}

/// The state of one public call, shared by all the kernels and threads that serve it.
pub struct Call<'a> {
    context: &'a Context,
    kernel: &'static str,
    watch: Option<Arc<Watch>>,
    /// Whether the watch is another call's, whose progress its members are not.
    is_part: bool,
    _submitter: Option<Box<Submitter>>,
}

/// Starts the work that a public call has queued on a device, when that call ends.
struct Submitter(Context);

impl Drop for Submitter {
    fn drop(&mut self) {
        if let Some(memory) = self.0.backend.memory() {
            memory.submit(&Call::unrecorded(&self.0, "submit", 0));
        }
    }
}

impl<'a> Call<'a> {
    /// Starts and records a call on `total` members, unless the backend refuses the type.
    pub fn begin(
        context: &'a Context,
        kernel: &'static str,
        dtype: DType,
        total: usize,
    ) -> Result<Self> {
        Self::begin_as(context, kernel, dtype.into(), total)
    }

    /// The same for elements of any type. Every backend that can run at all takes integers and truth values.
    pub fn begin_as(
        context: &'a Context,
        kernel: &'static str,
        element: ElementType,
        total: usize,
    ) -> Result<Self> {
        let dtype = element.carrier();
        let computed = context.backend.admit(kernel, dtype)?;
        for record in context.records.iter().filter(|_| !context.is_within) {
            record.push(CallRecord {
                kernel,
                backend: context.name().to_owned(),
                dtype,
                element,
                fast_mode: computed != dtype,
                reason: context.reason.as_deref().map(str::to_owned),
            });
        }
        let call = Self::unrecorded(context, kernel, total);
        call.poll()?;
        Ok(call)
    }

    /// A call that is part of another, and is not recorded.
    pub fn unrecorded(context: &'a Context, kernel: &'static str, total: usize) -> Self {
        let _submitter = (!context.is_within && context.backend.memory().is_some()).then(|| {
            Box::new(Submitter(Context { progress: None, is_within: true, ..context.clone() }))
        });
        let Some(report) = context.progress.clone() else {
            return Self {
                context,
                kernel,
                watch: context.outer.upgrade(),
                is_part: true,
                _submitter,
            };
        };
        let watch = Watch {
            report,
            kernel,
            total,
            done: AtomicUsize::new(0),
            caller: thread::current().id(),
            start: Instant::now(),
            reported_ms: AtomicU64::new(0),
        };
        Self { context, kernel, watch: Some(Arc::new(watch)), is_part: false, _submitter }
    }

    /// A side job of this call, whose members do not count as its progress.
    pub fn quiet(&self) -> Self {
        Self { watch: self.watch.clone(), is_part: true, _submitter: None, ..*self }
    }

    /// Its device, for public calls that are parts of this one. Their members do not count either.
    pub fn within(&self) -> Context {
        let outer = self.watch.as_ref().map(Arc::downgrade).unwrap_or_default();
        Context { progress: None, outer, is_within: true, ..self.context.clone() }
    }

    /// Its device with nobody watching, for a value to keep.
    pub fn home(&self) -> Context {
        self.context.unwatched()
    }

    /// The same on another backend that shares its memory.
    pub fn within_on(&self, backend: Arc<dyn Backend>) -> Context {
        Context { backend, ..self.within() }
    }

    /// The same, for a part that must not be left half done.
    pub fn uninterrupted(&self) -> Context {
        Context { cancel: None, outer: Weak::new(), ..self.within() }
    }

    /// The name of the public call, for messages.
    pub fn kernel(&self) -> &'static str {
        self.kernel
    }

    /// The backend that runs it.
    pub fn backend(&self) -> &'a dyn Backend {
        &*self.context.backend
    }

    /// The identity of the backend's memory, or `None` for the host's.
    pub fn place(&self) -> Option<MemoryId> {
        self.backend().memory().map(|memory| memory.id())
    }

    /// The backend's contracts for one type.
    pub fn kernels<T: Scalar>(&self) -> &'a dyn Kernels<T> {
        crate::backend::kernels(self.backend())
    }

    /// The backend's contracts for one precision.
    pub fn real_kernels<R: Real>(&self) -> &'a dyn RealKernels<R> {
        crate::backend::real_kernels(self.backend())
    }

    /// Copies `source`, broadcast and converted, into `target`, wherever each lies.
    pub fn transfer<S: Scalar, T: Scalar>(
        &self,
        source: View<'_, S>,
        target: ViewMut<'_, T>,
    ) -> Result<()> {
        crate::staging::transfer(self, source, target)
    }

    /// A second device for part of this call, with its records and its cancellation too.
    pub fn beside(&self, other: &Context) -> Context {
        let records = [&self.context.records[..], &other.records].concat();
        Context { backend: other.backend.clone(), records, ..self.context.clone() }
    }

    /// Runs `work` on each item, on any threads that the backend has for pieces.
    pub fn for_each<I: Send>(
        &self,
        items: impl IntoIterator<Item = I>,
        work: impl Fn(&Call<'_>, I) -> Result<()> + Sync,
    ) -> Result<()> {
        let items: Vec<_> = items.into_iter().map(|item| Mutex::new(Some(item))).collect();
        self.backend().for_each_piece(self, items.len(), &|part, piece| {
            part.poll()?;
            let item = items[piece].lock().unwrap_or_else(PoisonError::into_inner).take();
            item.map_or(Ok(()), |item| work(part, item))
        })
    }

    /// Counts finished members.
    pub fn advance(&self, members: usize) {
        if let Some(watch) = self.own_watch() {
            watch.done.fetch_add(members, Relaxed);
        }
    }

    /// Fails if the call is cancelled. On the calling thread, also reports progress when it is due.
    pub fn poll(&self) -> Result<()> {
        if let Some(watch) = &self.watch {
            watch.report_if_due();
        }
        if self.context.cancel.as_ref().is_some_and(CancelToken::is_cancelled) {
            return Err(Error::new(ErrorKind::Cancelled, format!("{}: cancelled.", self.kernel)));
        }
        Ok(())
    }

    /// Reports completion, if the call was long enough to have reported before.
    pub fn finish(&self) {
        if let Some(watch) = self.own_watch().filter(|watch| watch.reported_ms.load(Relaxed) > 0) {
            watch.report(watch.total);
        }
    }

    fn own_watch(&self) -> Option<&Watch> {
        self.watch.as_deref().filter(|_| !self.is_part)
    }

    /// Adds to a counter of every attached record.
    pub fn count(&self, traffic: Traffic, amount: usize) {
        for record in &self.context.records {
            record.count(traffic, amount as u64);
        }
    }

    /// An array of unspecified content in the backend's memory.
    pub fn allocate<T: Scalar>(&self, shape: &[usize]) -> Result<Array<T>> {
        let Some(memory) = self.backend().memory() else {
            return Array::host_zeros(shape);
        };
        let layout = Layout::contiguous(shape)?;
        Ok(Array::on_device(memory.allocate(self, T::DTYPE, layout.len())?, layout))
    }

    /// Moves a host array to the backend's memory.
    pub fn adopt<T: Scalar>(&self, host: Array<T>) -> Result<Array<T>> {
        if self.backend().memory().is_none() {
            return Ok(host);
        }
        let mut array = self.allocate(host.shape())?;
        crate::staging::transfer(self, host.view(), array.view_mut())?;
        Ok(array)
    }

    /// An array for a result: on the host if `input` is, else on the device.
    pub fn allocate_beside<T: Scalar, U: Scalar>(
        &self,
        input: &View<'_, U>,
        shape: &[usize],
    ) -> Result<Array<T>> {
        self.check_place(input.buffer())?;
        if input.buffer().is_some() { self.allocate(shape) } else { Array::host_zeros(shape) }
    }

    /// Refuses an operand that lies on another device. Host operands are always welcome.
    pub fn check_place(&self, buffer: Option<&dyn DeviceBuffer>) -> Result<()> {
        let own = self.place();
        match buffer {
            Some(buffer) if Some(buffer.memory()) != own => Err(Error::invalid(format!(
                "{}: an array is on {}, but the call runs on another device, {}. Move it: `to_host` on its own device, then `asarray` on this one.",
                self.kernel,
                buffer.place(),
                self.context.name()
            ))),
            _ => Ok(()),
        }
    }

    /// Refuses an output of the wrong shape.
    pub fn check_shape(
        &self,
        name: &str,
        found: &[usize],
        batch: &[usize],
        member: &[usize],
    ) -> Result<()> {
        if found.iter().eq(batch.iter().chain(member)) {
            return Ok(());
        }
        let expected = [batch, member].concat();
        Err(Error::invalid(format!(
            "{}: the output for the {name} must have shape {expected:?}, not {found:?}.",
            self.kernel
        )))
    }
}
