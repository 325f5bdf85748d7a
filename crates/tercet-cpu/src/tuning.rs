//! Every tuning number of the CPU backend. They were measured on Zen 5 with AVX-512.

/// Waking a thread costs tens of microseconds, so one joins only for this much work.
pub const NANOS_TO_REPAY_A_THREAD: f64 = 40_000.0;

/// Work is handed out in pieces of about this length: even sharing, at little locking.
pub const NANOS_IN_A_TASK: f64 = 30_000.0;

/// A thread's share of a chunk's temporaries, which then stay in the last-level cache.
pub const CHUNK_BYTES: usize = 3 << 20;

/// A thread's share of a chunk in members, so that a GEMM reuses its right operand enough...
pub const CHUNK_MEMBERS: usize = GEMM_TASK_ROWS;

/// ...unless the temporaries would then pass this size for each thread.
pub const MAX_CHUNK_BYTES: usize = 32 << 20;

/// Rows of a real GEMM for which the right operand is packed once.
pub const GEMM_TASK_ROWS: usize = 192;

/// Above this order a pack of matrices outgrows L1, and vectorising within each matrix wins.
pub const MAX_INTERLEAVED_ORDER: usize = 24;

/// Above this order a matrix outgrows L2, and faer's blocked algorithms win.
pub const MAX_STRIP_ORDER: usize = 320;

/// The order at which faer's divide and conquer hands over to its scalar QR iteration.
pub const DIVIDE_AND_CONQUER_LEAF: usize = 32;
