//! What a backend is: the contracts in all four types, and perhaps a memory of its own.

use std::any::Any;

use crate::contracts::{
    BlochPhases, Chebyshev, Custom, Decimate, Decompose, Discrete, Eigh, Factorise, Fft, Gather,
    Gemm, Map, Random, Reduce, Scan, SparseFactorise, SparseProduct, Spread, Steer, StridedCopy,
};
use crate::{
    Call, Complex32, Complex64, DType, DeviceBuffer, Error, MemoryId, Owner, Real, Result, Scalar,
};

/// The contracts that exist for each scalar type.
pub trait Kernels<T: Scalar>:
    StridedCopy<T> + Gemm<T> + Eigh<T> + Factorise<T> + Decompose<T> + Custom<T>
{
}

impl<T: Scalar, B: StridedCopy<T> + Gemm<T> + Eigh<T> + Factorise<T> + Decompose<T> + Custom<T>>
    Kernels<T> for B
{
}

/// The contracts that exist for each precision. Most see a complex number as two real ones.
pub trait RealKernels<R: Real>:
    BlochPhases<R>
    + Map<R>
    + Reduce<R>
    + Scan<R>
    + Gather<R>
    + Random<R>
    + SparseProduct<R>
    + Chebyshev<R>
    + Fft<R>
    + Spread<R>
    + Decimate<R>
    + Steer<R>
{
}

impl<R: Real, B> RealKernels<R> for B where
    B: BlochPhases<R>
        + Map<R>
        + Reduce<R>
        + Scan<R>
        + Gather<R>
        + Random<R>
        + SparseProduct<R>
        + Chebyshev<R>
        + Fft<R>
        + Spread<R>
        + Decimate<R>
        + Steer<R>
{
}

/// Work on one piece, through the call that it is given.
pub type Piecework<'a> = dyn Fn(&Call<'_>, usize) -> Result<()> + Sync + 'a;

/// A place to run kernels. Every view that a contract receives is in this backend's memory.
pub trait Backend:
    Kernels<f32>
    + Kernels<f64>
    + Kernels<Complex32>
    + Kernels<Complex64>
    + RealKernels<f32>
    + RealKernels<f64>
    + Discrete
    + SparseFactorise
    + Any
    + Send
    + Sync
{
    /// The name that opens it, such as `cpu` or `vulkan`.
    fn name(&self) -> &str;

    /// The name that opens this very device, such as `vulkan:1`.
    fn address(&self) -> &str {
        self.name()
    }

    /// The hardware, in words.
    fn hardware(&self) -> &str;

    /// Whether it is a program that stands in for a GPU.
    fn is_software(&self) -> bool {
        false
    }

    /// How it failed a test of its own, if that is why it refuses a type.
    fn fault(&self) -> Option<&Error> {
        None
    }

    /// Its own memory, or `None` if it works in the host's.
    fn memory(&self) -> Option<&dyn DeviceMemory> {
        None
    }

    /// The type that it computes `dtype` in, or its refusal. Asked before anything is allocated.
    fn admit(&self, _kernel: &str, dtype: DType) -> Result<DType> {
        Ok(dtype)
    }

    /// The most bytes that one array of a contract may span. Callers cut larger work into pieces.
    fn window_bytes(&self) -> usize {
        usize::MAX
    }

    /// The most arrays that one program can read and write.
    fn max_arrays(&self) -> usize {
        usize::MAX
    }

    /// How many members to give it at once, where a batch passes through temporary arrays that
    /// take `member_bytes` for each. At least 1.
    fn chunk_members(&self, member_bytes: usize) -> usize;

    /// Runs `work` on each of `count` independent pieces of a call, in any order. A backend with threads
    /// may give each piece one of them, so that its arrays stay in that thread's cache.
    fn for_each_piece(&self, call: &Call<'_>, count: usize, work: &Piecework<'_>) -> Result<()> {
        (0..count).try_for_each(|piece| work(&call.quiet(), piece))
    }
}

/// A memory that the host cannot read. Lengths and offsets count elements of `dtype`.
pub trait DeviceMemory {
    /// The identity that its buffers carry.
    fn id(&self) -> MemoryId;

    /// A buffer of unspecified content.
    fn allocate(&self, call: &Call<'_>, dtype: DType, len: usize) -> Result<Box<dyn DeviceBuffer>>;

    /// Copies host elements into the buffer.
    fn upload(
        &self,
        call: &Call<'_>,
        dtype: DType,
        source: &[u8],
        target: &dyn DeviceBuffer,
        offset: usize,
    ) -> Result<()>;

    /// Copies elements out of the buffer, after all work that writes to it.
    fn download(
        &self,
        call: &Call<'_>,
        dtype: DType,
        source: &dyn DeviceBuffer,
        offset: usize,
        target: &mut [u8],
    ) -> Result<()>;

    /// Starts all queued work, without waiting. If that fails, every later use of the device does.
    fn submit(&self, call: &Call<'_>);

    /// Waits for all queued work.
    fn synchronize(&self, call: &Call<'_>) -> Result<()>;

    /// A buffer's address, for another library, whose work is then awaited before the memory is reused.
    fn lend(&self, call: &Call<'_>, dtype: DType, buffer: &dyn DeviceBuffer) -> Result<u64>;

    /// Another library's elements as a buffer, and the offset at which they start in it.
    ///
    /// # Safety
    /// They must be on this device, and stay there while `owner` lives.
    #[expect(unsafe_code, reason = "an address cannot be checked")]
    unsafe fn borrow(
        &self,
        dtype: DType,
        address: u64,
        len: usize,
        owner: Owner,
    ) -> Result<(Box<dyn DeviceBuffer>, usize)>;

    /// Makes later work on the second stream follow all work so far on the first. The host does not wait.
    ///
    /// # Safety
    /// Each must be a CUDA or HIP stream of this device, or 0 for the one that Tercet works on.
    #[expect(unsafe_code, reason = "a stream cannot be checked")]
    unsafe fn order(&self, call: &Call<'_>, streams: [usize; 2]) -> Result<()>;
}

type Upcast<K> = for<'a> fn(&'a (dyn Backend + 'static)) -> &'a K;

/// Picks the upcast to `K` by its type, which the compiler resolves. So a scalar need not know of backends.
#[inline]
fn upcast<'a, K: ?Sized + 'static>(backend: &'a dyn Backend, known: &[&dyn Any]) -> &'a K {
    let found = known.iter().find_map(|upcast| upcast.downcast_ref::<Upcast<K>>());
    found.expect("there are only four scalar types")(backend)
}

/// A backend's contracts for one type.
#[inline]
pub(crate) fn kernels<T: Scalar>(backend: &dyn Backend) -> &dyn Kernels<T> {
    let single: Upcast<dyn Kernels<f32>> = |backend| backend;
    let double: Upcast<dyn Kernels<f64>> = |backend| backend;
    let complex_single: Upcast<dyn Kernels<Complex32>> = |backend| backend;
    let complex_double: Upcast<dyn Kernels<Complex64>> = |backend| backend;
    upcast::<dyn Kernels<T>>(backend, &[&double, &complex_double, &single, &complex_single])
}

/// A backend's contracts for one precision.
#[inline]
pub(crate) fn real_kernels<R: Real>(backend: &dyn Backend) -> &dyn RealKernels<R> {
    let single: Upcast<dyn RealKernels<f32>> = |backend| backend;
    let double: Upcast<dyn RealKernels<f64>> = |backend| backend;
    upcast::<dyn RealKernels<R>>(backend, &[&double, &single])
}
