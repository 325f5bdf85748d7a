//! Device buffers, their pool, and transfers.

use std::any::Any;
use std::ops::Range;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use tercet_core::{
    Call, DType, DeviceBuffer, DeviceMemory, Error, ErrorKind, MemoryId, Owner, Pool, Process,
    Result, Scalar, Traffic, View,
};

use crate::driver::{ALIGNMENT, Binding, Driver, Handle};
use crate::queue::Queue;
use crate::tuning::TRANSFER_BYTES;

/// A device's memory, and the driver behind it. Clones share both.
#[derive(Clone)]
pub struct Memory(Arc<Shared>);

struct Shared {
    queue: Queue,
    id: MemoryId,
    place: String,
    process: Process,
    f64_fault: OnceLock<Error>,
    /// Freed buffers. Work is ordered, so they can be reused at once.
    pool: Mutex<Pool<Handle>>,
    spare: Handle,
}

/// An allocation, which returns to the pool when it is dropped.
pub struct Buffer {
    memory: Memory,
    bytes: usize,
    handle: Handle,
    /// Whether another library knows its memory, which then does not go to the pool.
    is_shared: AtomicBool,
}

/// Some elements of a buffer.
#[derive(Clone, Copy)]
pub struct Window<'a> {
    handle: &'a Handle,
    start: usize,
    len: usize,
    /// Bytes in an element.
    size: usize,
    /// Whether another library knows the buffer.
    pub is_shared: bool,
}

/// The refusal for a process that was forked after its parent opened a GPU.
pub fn forked(place: &str) -> Error {
    let message = format!(
        "{place}: the GPU driver was loaded before this process was forked, and does not survive that. Start workers with spawn, or use the cpu backend."
    );
    Error::new(ErrorKind::Unavailable, message)
}

/// Rounds doubles for fast mode, and refuses one that would become infinite.
fn narrow(call: &Call<'_>, values: &[f64]) -> Result<Vec<f32>> {
    match values.iter().find(|&&value| value.is_finite() && (value as f32).is_infinite()) {
        Some(value) => Err(Error::new(
            ErrorKind::Refused,
            format!(
                "{}: {value:e} is too large for the float32 of fast mode. Use the cpu backend.",
                call.kernel()
            ),
        )),
        None => Ok(values.iter().map(|&value| value as f32).collect()),
    }
}

impl Memory {
    pub fn new(queue: Queue, pool_bytes: usize) -> Result<Self> {
        let description = queue.driver().description();
        Ok(Self(Arc::new(Shared {
            id: MemoryId::unique(),
            place: format!("{} ({})", description.api, description.name),
            process: Process::current(),
            f64_fault: OnceLock::new(),
            pool: Mutex::new(Pool::new(pool_bytes, MAX_POOLED_BUFFERS)),
            spare: queue.driver().allocate(ALIGNMENT)?,
            queue,
        })))
    }

    pub fn driver(&self) -> &dyn Driver {
        self.0.queue.driver()
    }

    pub fn queue(&self) -> &Queue {
        &self.0.queue
    }

    /// The backend and the hardware, for messages.
    pub fn place(&self) -> &str {
        &self.0.place
    }

    pub fn check_process(&self) -> Result<()> {
        if self.0.process.is_inherited() { Err(forked(self.place())) } else { Ok(()) }
    }

    pub fn distrust_f64(&self, cause: Error) {
        self.0.f64_fault.get_or_init(|| cause);
    }

    /// How the device's f64 failed the probe, if it did.
    pub fn f64_fault(&self) -> Option<&Error> {
        self.0.f64_fault.get()
    }

    /// The type in which the device keeps elements of `dtype`.
    pub fn stored(&self, dtype: DType) -> DType {
        if self.driver().description().has_f64 && self.f64_fault().is_none() {
            dtype
        } else {
            dtype.single()
        }
    }

    /// A buffer from the pool, or else from the driver.
    pub fn take(&self, call: &Call<'_>, bytes: usize) -> Result<Buffer> {
        let limit = self.driver().description().limits.buffer_bytes / ALIGNMENT * ALIGNMENT;
        if bytes > limit {
            let message = format!(
                "{}: an array of {bytes} bytes exceeds the limit of {limit} on {}. Split it, or keep it on the host, from where it is sent in chunks.",
                call.kernel(),
                self.place()
            );
            return Err(Error::new(ErrorKind::Refused, message));
        }
        // Eight sizes to an octave let nearly equal requests share buffers.
        let bytes = bytes
            .max(1)
            .next_multiple_of((bytes.next_power_of_two() / 16).max(ALIGNMENT))
            .min(limit);
        let pooled = self.pool().take(|_, size| size == bytes);
        let handle = match pooled {
            Some(handle) => handle,
            None => {
                call.count(Traffic::Allocations, 1);
                self.driver().allocate(bytes).or_else(|_| {
                    self.empty_pool(call)?;
                    self.driver().allocate(bytes)
                })?
            }
        };
        Ok(Buffer { memory: self.clone(), bytes, handle, is_shared: false.into() })
    }

    /// Gives the idle buffers back to the driver.
    pub fn empty_pool(&self, call: &Call<'_>) -> Result<()> {
        self.pool().clear();
        self.queue().wait(call)
    }

    fn pool(&self) -> MutexGuard<'_, Pool<Handle>> {
        self.0.pool.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The elements that a view spans.
    pub fn window<'a, T: Scalar>(&self, view: &View<'a, T>) -> Result<Window<'a>> {
        self.span(view.buffer(), view.layout().span(), T::DTYPE)
    }

    /// A range of the elements of a buffer that holds `dtype`.
    pub fn span<'a>(
        &self,
        buffer: Option<&'a dyn DeviceBuffer>,
        span: Range<usize>,
        dtype: DType,
    ) -> Result<Window<'a>> {
        let size = self.stored(dtype).size();
        let buffer = buffer.ok_or_else(|| Error::invalid("a host array reached a GPU kernel."))?;
        Ok(Window { size, ..self.own(buffer)?.words(span) })
    }

    fn own<'a>(&self, buffer: &'a dyn DeviceBuffer) -> Result<&'a Buffer> {
        let buffer = (buffer as &dyn Any)
            .downcast_ref::<Buffer>()
            .filter(|buffer| buffer.memory() == self.id());
        buffer.ok_or_else(|| Error::invalid(format!("an array is not on {}.", self.place())))
    }

    /// Refuses to share doubles that are stored as singles.
    fn check_shareable(&self, dtype: DType) -> Result<()> {
        self.check_process()?;
        if self.stored(dtype) == dtype {
            Ok(())
        } else {
            Err(self.unshareable(&format!("{dtype} arrays, which it narrows,")))
        }
    }

    fn unshareable(&self, what: &str) -> Error {
        Error::new(
            ErrorKind::Refused,
            format!("{} cannot share {what} with other libraries.", self.place()),
        )
    }

    /// A word to bind where a kernel declares an output that it will not write.
    pub fn spare(&self) -> Window<'_> {
        Window { handle: &self.0.spare, start: 0, len: 1, size: 4, is_shared: false }
    }

    /// Reads words that are not array data, such as statuses.
    pub fn read_words(
        &self,
        call: &Call<'_>,
        buffer: &Buffer,
        first: usize,
        words: &mut [u32],
    ) -> Result<()> {
        self.queue().download(call, &buffer.handle, 4 * first, bytemuck::cast_slice_mut(words))
    }

    /// The same for the bytes of a window.
    pub fn read(&self, call: &Call<'_>, window: Window<'_>, bytes: &mut [u8]) -> Result<()> {
        self.queue().download(call, window.handle, window.exact().offset, bytes)
    }

    pub fn write_words(
        &self,
        call: &Call<'_>,
        buffer: &Buffer,
        first: usize,
        words: &[u32],
    ) -> Result<()> {
        let target = buffer.words(first..first + words.len());
        self.queue().upload(call, bytemuck::cast_slice(words), target.exact(), target.is_shared)
    }
}

impl DeviceMemory for Memory {
    fn id(&self) -> MemoryId {
        self.0.id
    }

    fn allocate(&self, call: &Call<'_>, dtype: DType, len: usize) -> Result<Box<dyn DeviceBuffer>> {
        Ok(Box::new(self.take(call, len.saturating_mul(self.stored(dtype).size()))?))
    }

    fn upload(
        &self,
        call: &Call<'_>,
        dtype: DType,
        source: &[u8],
        target: &dyn DeviceBuffer,
        offset: usize,
    ) -> Result<()> {
        let (target, stored) = (self.own(target)?.window(0), self.stored(dtype));
        let mut offset = offset * stored.size();
        for piece in source.chunks(TRANSFER_BYTES) {
            call.poll()?;
            let narrowed: Vec<f32>;
            let piece = if stored == dtype {
                piece
            } else {
                narrowed = narrow(call, bytemuck::cast_slice(piece))?;
                bytemuck::cast_slice(&narrowed)
            };
            self.queue().upload(
                call,
                piece,
                target.part(offset..offset + piece.len()).exact(),
                target.is_shared,
            )?;
            call.count(Traffic::Uploaded, piece.len());
            offset += piece.len();
        }
        Ok(())
    }

    fn download(
        &self,
        call: &Call<'_>,
        dtype: DType,
        source: &dyn DeviceBuffer,
        offset: usize,
        target: &mut [u8],
    ) -> Result<()> {
        let (handle, stored) = (&self.own(source)?.handle, self.stored(dtype));
        let mut offset = offset * stored.size();
        for piece in target.chunks_mut(TRANSFER_BYTES) {
            call.poll()?;
            let bytes = piece.len() / dtype.size() * stored.size();
            if stored == dtype {
                self.queue().download(call, handle, offset, piece)?;
            } else {
                let mut narrow = vec![0f32; bytes / 4];
                self.queue().download(
                    call,
                    handle,
                    offset,
                    bytemuck::cast_slice_mut(&mut narrow),
                )?;
                bytemuck::cast_slice_mut::<u8, f64>(piece)
                    .iter_mut()
                    .zip(narrow)
                    .for_each(|(wide, value)| *wide = value.into());
            }
            call.count(Traffic::Downloaded, bytes);
            offset += bytes;
        }
        Ok(())
    }

    fn submit(&self, call: &Call<'_>) {
        // The queue keeps its failure for the next call.
        let _ = self.check_process().and_then(|()| self.queue().start(call));
    }

    fn synchronize(&self, call: &Call<'_>) -> Result<()> {
        self.check_process()?;
        self.queue().wait(call)
    }

    fn lend(&self, call: &Call<'_>, dtype: DType, buffer: &dyn DeviceBuffer) -> Result<u64> {
        self.check_shareable(dtype)?;
        let buffer = self.own(buffer)?;
        let address =
            self.driver().address(&buffer.handle).ok_or_else(|| self.unshareable("its memory"))?;
        buffer.is_shared.store(true, Relaxed);
        self.queue().submit(call).map(|()| address)
    }

    #[expect(unsafe_code, reason = "an address cannot be checked")]
    unsafe fn borrow(
        &self,
        dtype: DType,
        address: u64,
        len: usize,
        owner: Owner,
    ) -> Result<(Box<dyn DeviceBuffer>, usize)> {
        self.check_shareable(dtype)?;
        let before = (address % ALIGNMENT as u64) as usize;
        if !before.is_multiple_of(dtype.size()) {
            return Err(self.unshareable(&format!(
                "an array that is not aligned to its {} bytes",
                dtype.size()
            )));
        }
        let bytes = (before + len * dtype.size()).max(1).next_multiple_of(LEAST_BINDING_BYTES);
        // SAFETY: by the caller's word. The bytes around the elements are in no view, so no kernel reads them.
        let handle = unsafe { self.driver().borrow(address - before as u64, bytes, owner) };
        let handle = handle.ok_or_else(|| self.unshareable("its memory"))?;
        let buffer = Buffer { memory: self.clone(), bytes, handle, is_shared: true.into() };
        Ok((Box::new(buffer), before / dtype.size()))
    }

    #[expect(unsafe_code, reason = "a stream cannot be checked")]
    unsafe fn order(&self, call: &Call<'_>, streams: [usize; 2]) -> Result<()> {
        self.check_process()?;
        self.queue().submit(call)?;
        // SAFETY: by the caller's word.
        unsafe { self.driver().order(streams) }.unwrap_or_else(|| Err(self.unshareable("a stream")))
    }
}

impl Buffer {
    /// Some of its 32-bit words.
    pub fn words(&self, words: Range<usize>) -> Window<'_> {
        let is_shared = self.is_shared.load(Relaxed);
        Window { handle: &self.handle, start: words.start, len: words.len(), size: 4, is_shared }
    }

    /// The whole buffer, or as much of it as `bytes` asks for.
    pub fn window(&self, bytes: usize) -> Window<'_> {
        Window { size: 1, ..self.words(0..bytes) }
    }
}

impl DeviceBuffer for Buffer {
    fn memory(&self) -> MemoryId {
        self.memory.id()
    }

    fn place(&self) -> &str {
        self.memory.place()
    }

    fn addresses(&self) -> Option<Range<u64>> {
        self.memory.driver().address(&self.handle).map(|start| start..start + self.bytes as u64)
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        let handle = self.handle.clone();
        if self.memory.check_process().is_err() {
            // The driver's threads and locks did not come along to this process.
            return std::mem::forget(handle);
        }
        if !self.is_shared.load(Relaxed) {
            self.memory.pool().keep(handle, self.bytes);
        }
    }
}

/// Keeps the search through the pool short.
const MAX_POOLED_BUFFERS: usize = 256;

/// Every API wants a binding to hold one element of the widest type.
const LEAST_BINDING_BYTES: usize = 16;

impl<'a> Window<'a> {
    pub fn len(&self) -> usize {
        self.len
    }

    /// Bytes in an element.
    pub fn size(&self) -> usize {
        self.size
    }

    /// Some of its elements.
    pub fn part(self, elements: Range<usize>) -> Self {
        Self { start: self.start + elements.start, len: elements.len(), ..self }
    }

    /// The index of its first element within its [`binding`](Self::binding).
    pub fn shift(&self) -> usize {
        self.start % (ALIGNMENT / self.size)
    }

    /// From the alignment at or before it.
    pub fn binding(&self) -> Binding<'a> {
        let len = ((self.shift() + self.len) * self.size).max(LEAST_BINDING_BYTES);
        Binding { buffer: self.handle, offset: (self.start - self.shift()) * self.size, len }
    }

    /// Exactly its bytes, for a vendor's routine.
    pub fn exact(&self) -> Binding<'a> {
        Binding { buffer: self.handle, offset: self.start * self.size, len: self.len * self.size }
    }
}
