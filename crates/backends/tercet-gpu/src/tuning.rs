//! Every tuning number of the GPU backend. Unless it says otherwise, each was measured on an NVIDIA H200.

/// Windows resets a GPU that is busy for two seconds. A launch is sized to take about this long,
/// and the host waits whenever this much is queued, which also keeps calls cancellable.
pub const LAUNCH_SECONDS: f64 = 0.1;

/// The share of the probed peak rate that a kernel is assumed to reach, when launches are sized.
pub const ASSUMED_EFFICIENCY: f64 = 0.05;

/// Loop iterations of one thread in one launch: some tens of milliseconds, however idle the device.
pub const ITERATIONS_IN_A_LAUNCH: usize = 200_000;

/// One such iteration, which waits for global memory.
pub const SECONDS_AN_ITERATION: f64 = 2e-7;

/// A step that cannot be split may take this many, well inside a watchdog's two seconds.
pub const MAX_ITERATIONS_IN_A_STEP: usize = 2_000_000;

/// The temporaries of one chunk on a card, and on a device that shares the host's memory.
pub const DISCRETE_CHUNK_BYTES: usize = 512 << 20;
pub const SHARED_CHUNK_BYTES: usize = 32 << 20;

/// Freed buffers are kept up to this many chunks' worth.
pub const POOLED_CHUNKS: usize = 4;

/// Transfers go in pieces of this size, between which a call can be cancelled.
pub const TRANSFER_BYTES: usize = 64 << 20;

/// Threads in a workgroup of the element-wise kernels. Every device allows this many.
pub const WIDE_GROUP: usize = 256;

/// Threads in a workgroup that needs many registers or much workgroup memory for each: one warp.
pub const NARROW_GROUP: usize = 32;

/// Up to this order a matrix and its eigenvectors fit in one thread's registers.
pub const MAX_THREAD_ORDER: usize = 4;

/// A larger tile in workgroup memory leaves too few workgroups on each core to hide latency: at
/// order 32, complex128 is twice as fast from global memory, through the caches.
pub const MAX_TILE_BYTES: usize = 5 << 10;

/// Orders are rounded up to a multiple of this for workgroup memory, so that they share kernels.
pub const TILE_GRANULE: usize = 8;

/// A program whose loops may take more trips than this in all, or more operations, is run so that it can be resumed.
pub const MAX_UNINTERRUPTED: [f64; 2] = [200.0, 200_000.0];

/// Threads in a workgroup of such a program: one wave on any card, since it lasts as long as its
/// slowest member. This and the numbers below are reasoned, and have not been measured on a card.
pub const RESUMABLE_GROUP: usize = 64;

/// One operation of a thread that has to wait for the one before.
pub const SECONDS_A_DEPENDENT_OPERATION: f64 = 2e-8;

/// Numbers that one thread of a reduction combines.
pub const REDUCTION_DEPTH: usize = 32;

/// Beyond this many operations in one kernel, drivers take minutes to compile it.
pub const MAX_OPERATIONS: usize = 60_000;

/// The cache of programs starts afresh at this size, which only users' functions can reach.
pub const MAX_PROGRAMS: usize = 1024;

/// Entries of a sparse row that one thread sums.
pub const SEGMENT_ENTRIES: usize = 64;

/// Up to this length a row is summed inside the Chebyshev kernel.
pub const MAX_FUSED_ROW: usize = 1024;

/// Real numbers on one site of a block of Chebyshev vectors: a warp then reads one run of memory.
pub const CHEBYSHEV_LANES: usize = 32;

/// Elements of a Chebyshev step that one thread takes, over which its workgroup's sum spreads.
pub const CHEBYSHEV_DEPTH: usize = 8;

/// A product with a result of at most this many elements gives each sum threads of its own...
pub const MAX_THIN_RESULT: usize = 256;

/// ...as does one up to this size, if its sums are longer than that, since its tiles are too few.
pub const MAX_SPLIT_RESULT: usize = 64 * 64;

/// The terms of such a sum that one thread takes, unless the result is large.
pub const THIN_DEPTH: usize = 32;

/// One thread factorises a member that takes up to this many loop iterations: about order 16.
pub const MAX_THREAD_FACTORISATION: usize = 13_000;

/// From this order a vendor's eigensolver is used where it is on. JAX, which calls cuSOLVER, drew level
/// with the kernels at order 64.
pub const MIN_LIBRARY_ORDER: usize = 65;
