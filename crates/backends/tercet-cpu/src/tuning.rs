//! Every tuning number of the CPU backend. Those for eigenproblems and threads were measured on
//! Zen 3 with AVX2, and the others on Zen 4 with AVX-512.

/// Waking a thread costs tens of microseconds, so one joins only for this much work.
pub const NANOS_TO_REPAY_A_THREAD: f64 = 40_000.0;

/// A thread that runs out of work waits this long for more, before it sleeps.
pub const STAY_AWAKE: std::time::Duration = std::time::Duration::from_micros(250);

/// Work is handed out in pieces of about this length: even sharing, at little locking.
pub const NANOS_IN_A_TASK: f64 = 30_000.0;

/// A thread's share of a chunk's temporaries, which then stay in the last-level cache.
pub const CHUNK_BYTES: usize = 3 << 20;

/// A thread's share of a chunk in members, so that a GEMM reuses its right operand enough...
pub const CHUNK_MEMBERS: usize = 192;

/// ...unless the temporaries would then pass this size for each thread.
pub const MAX_CHUNK_BYTES: usize = 32 << 20;

/// Packs of lanes that take turns in the QL iteration. More no longer hide any latency.
pub const QL_PACKS: usize = 4;

/// Fewer medium matrices share the QL iteration where their logs would pass this size.
pub const STRIP_GROUP_BYTES: usize = 12 << 20;

/// Up to this order a matrix gets a SIMD lane. Batches would gain a little beyond it, but a lone
/// matrix pays for a whole pack, and would then be slower than in LAPACK.
pub const MAX_INTERLEAVED_ORDER: usize = 48;

/// The same for eigenvalues alone, where a pack needs a quarter of the memory.
pub const MAX_INTERLEAVED_ORDER_FOR_VALUES: usize = 96;

/// Above this order faer's blocked reduction and its divide and conquer win.
pub const MAX_STRIP_ORDER: usize = 512;

/// From this order faer on several threads beats strips on one, so it takes a batch that would
/// leave half the threads idle.
pub const MIN_THREADED_ORDER: usize = 256;

/// The order at which faer's divide and conquer hands over to its scalar QR iteration.
pub const DIVIDE_AND_CONQUER_LEAF: usize = 32;

/// One operation of a program, for each byte of a member's number.
pub const NANOS_AN_OPERATION: f64 = 0.005;

/// Reading or writing one number, in sequence.
pub const NANOS_A_MOVED_NUMBER: f64 = 0.3;

/// Sorting one key, in a row of a few thousand.
pub const NANOS_A_SORTED_KEY: f64 = 10.0;

/// A host function for one member. It is taken to be costly, or it would have been traced.
pub const NANOS_A_HOST_CALL: f64 = 2000.0;

/// Members in one call of a vectorised host function, over which an interpreter's overhead spreads.
pub const VECTORISED_HOST_LANES: usize = 8192;

/// One input's share of a strip: long enough to repay finding it, and several fit the first cache.
pub const STRIP_BYTES: usize = 8 << 10;

/// The same for a stencil that reads its rows where they lie, and computes the ends of its lines again.
pub const STENCIL_STRIP_BYTES: usize = 32 << 10;

/// A stencil does that if no more than one member in so many lies at an end.
pub const MEMBERS_FOR_AN_EDGE: usize = 24;

/// A long element-wise job is handed out in up to this many tasks at once, since each sets up its
/// own machine, and memory is fastest in long streams.
pub const MAP_TASKS_MERGED: usize = 16;

/// The same for a program with loops, whose slow members are regrouped only within a task.
pub const SOLVER_TASKS_MERGED: usize = 64;

/// A shorter strip with a ragged end is copied whole.
pub const SHORT_STRIP: usize = 128;

/// A task with more members starts with a short strip, which brings the rest to the start of a cache line.
pub const ALIGNED_TASK: usize = 4096;

/// A program with many rows gets shorter strips, so that all together take no more than this.
pub const STAGED_BYTES: usize = 256 << 10;

/// The trips that a program's loop is taken to need, when threads are counted.
pub const ASSUMED_TRIPS: u32 = 20;

/// One entry of a sparse matrix, against one vector.
pub const NANOS_AN_ENTRY: f64 = 0.6;

/// A long sparse product is handed out in up to this many tasks at once, for long streams.
pub const SPARSE_TASKS_MERGED: usize = 16;

/// Shorter rows are summed in one chain, since the next row's sum overlaps with it.
pub const LONG_ROW: usize = 16;

/// One site of a block of Chebyshev vectors: 16, 32, 64 or 128.
pub const SITE_BYTES: usize = 128;

/// Threads take a group of Chebyshev vectors each, as long as all groups fit in this.
pub const BLOCK_STATE_BYTES: usize = 32 << 20;

/// The levels that one thread has in flight, which is its share of the last-level cache.
pub const BAND_BYTES: usize = 8 << 20;

/// After this many steps in one pass, memory no longer limits the speed.
pub const MAX_BAND_STEPS: usize = 16;

/// More segments than threads even out the load, and each cut costs a triangle.
pub const SEGMENTS_A_THREAD: usize = 4;

/// Rows whose inner products are summed in the vectors' precision, before doubles take over.
pub const ROWS_IN_A_SUM: usize = 1024;

/// How far ahead a sparse product asks for its entries. Without that it takes half as long again.
pub const ENTRIES_AHEAD: usize = 512;

/// A thread gives larger working memory back to the system.
pub const MAX_KEPT_BYTES: usize = 128 << 20;

/// A thread keeps this many working vectors, which is more than the kernels of all four types hold at once.
pub const MAX_KEPT_VECTORS: usize = 128;

/// One complex number of a transform, for each doubling of its length.
pub const NANOS_A_BUTTERFLY: f64 = 0.15;

/// From this length a contiguous complex line fills the lanes by itself, as a matrix...
pub const MIN_SPLIT_ROW: usize = 257;

/// ...whose one side is at most this many times the other...
pub const FFT_SPLIT_RATIO: usize = 8;

/// ...and which is taken in strips of this many packs.
pub const FFT_SPLIT_PACKS: usize = 4;

/// Up to this length other contiguous lines are transposed into the lanes. Beyond it rustfft wins.
pub const MAX_ROW_IN_LANES: usize = 256;

/// The same for lines that lie side by side, where rustfft would need a transposition instead.
pub const MAX_COLUMN_IN_LANES: usize = 4096;

/// Trailing axes are transformed together while their block, of this size, is in the second cache.
pub const PLANE_BYTES: usize = 512 << 10;

/// Lines that lie side by side are loaded in strips of about this size...
pub const FFT_STRIP_BYTES: usize = 128 << 10;

/// ...or of this size within a block that is already in the second cache.
pub const FFT_NEAR_STRIP_BYTES: usize = 16 << 10;

/// A strip with rows of up to the first size, the second or more apart, is fetched during the one before it (Zen 3).
pub const FFT_SPARSE_STRIP: [usize; 2] = [256, 8 << 10];

/// One real term of a matrix product.
pub const NANOS_A_PRODUCT: f64 = 0.035;

/// The most rows of a product for which the right operand is packed once.
pub const GEMM_TASK_ROWS: usize = 528;

/// The terms that are summed in registers, before the sums go to memory.
pub const GEMM_DEPTH: usize = 256;

/// A product with a result of at most this many elements is shared out along its sums...
pub const MAX_SPLIT_RESULT: usize = 128 * 128;

/// ...in at most this many parts, of at least this many terms.
pub const SPLIT_SUMS: [usize; 2] = [64, 8192];

/// Products of up to this many terms in all go one to a lane.
pub const MAX_PRODUCT_IN_LANES: usize = 15 * 15 * 15;

/// A left operand with a side up to the first of these, and no more entries than the second, is not packed
/// against a right one with the third as its columns or more.
pub const THIN_PRODUCT: [usize; 3] = [4, 512, 256];

/// A factorisation goes one to a lane up to this order, if it has no more elements than three such
/// matrices. Batches would gain beyond it, but a lone matrix pays for a whole pack.
pub const MAX_FACTORISED_IN_LANES: usize = 32;

/// Singular values and general eigenvalues go one matrix to a lane up to this order. Batches would gain beyond it, but a
/// lone matrix pays for a whole pack.
pub const MAX_DECOMPOSED_IN_LANES: usize = 48;

/// The same for the exponential, whose five matrices leave the first cache beyond it.
pub const MAX_EXPONENTIAL_IN_LANES: usize = 24;

/// The columns of one block of Householder reflections.
pub const QR_PANEL: usize = 48;

/// The steps that decimation is taken to need, when threads are counted.
pub const ASSUMED_DECIMATIONS: f64 = 16.0;

/// With more threads than this for each piece of a composed method, they share every kernel instead.
pub const THREADS_FOR_A_PIECE: usize = 4;

/// Rows of the block of a product that is held in registers.
pub const TILE_ROWS: usize = 6;

/// Working memory starts with room for any pass over vectors, so a helper that meets a pass late allocates nothing.
pub const LEAST_SCRATCH_BYTES: usize = 64 << 10;

/// Sparse elimination takes several threads for dense products with this many terms.
pub const MIN_THREADED_ELIMINATION: f64 = 3e7;

/// Panels of up to each width are merged while no more than that share of their entries are zeros. Each solve reads those too.
pub const PANEL_ZEROS: [(usize, f64); 3] = [(4, 0.5), (16, 0.2), (usize::MAX, 0.03)];

/// How far ahead a sparse solve asks for its factors.
pub const FACTOR_BYTES_AHEAD: usize = 4 << 10;

/// Up to this order the square of a front is eliminated without blocks.
pub const MAX_UNBLOCKED_FRONT: usize = 12;

/// A smaller sparse matrix stays in cache, and gains nothing from narrow indices.
pub const MIN_NARROWED_ENTRIES: usize = 1 << 16;

/// One point that one sample of a non-uniform transform touches.
pub const NANOS_A_TAP: f64 = 0.25;
