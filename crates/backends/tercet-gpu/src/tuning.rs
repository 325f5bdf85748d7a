//! Every tuning number of the GPU backend. Those that can be set, but for `launch_ms`, were compared with others on an
//! NVIDIA H100, and those of `eigh`, of the tiled product and of transfers on an H200. The rest are reasoned.

use tercet_core::{Error, Result};

use crate::driver::Kind;

macro_rules! tuning {
    ($($(#[$doc:meta])* $name:ident = $default:expr, within $range:expr;)*) => {
        /// The numbers that can be set for a process, so that `scripts/qualify` can sweep them on a card.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub struct Tuning {
            $($(#[$doc])* pub(crate) $name: usize,)*
        }

        impl Tuning {
            const DEFAULT: Self = Self { $($name: $default,)* };

            fn set(&mut self, name: &str, value: usize) -> Result<(), String> {
                match name {
                    $(stringify!($name) if ($range).contains(&value) => self.$name = value,
                    stringify!($name) => return Err(format!("{name} must lie in {:?}", $range)),)*
                    _ => return Err(format!("{name} is none of {}", [$(stringify!($name)),*].join(", "))),
                }
                Ok(())
            }
        }
    };
}

tuning! {
    /// Windows resets a GPU that is busy for two seconds, so a launch is sized to take about this long.
    launch_ms = 100, within 1..=10_000;
    /// Whether launches that recur go as a CUDA or HIP graph.
    graphs = 1, within 0..=1;
    /// Whether a workgroup's sum uses subgroups where there are any.
    subgroups = 1, within 0..=1;
    /// The most workgroups that share one vector of a Krylov pass: several for each core of a large card.
    sum_shares = 512, within 1..=4096;
    /// One thread factorises a member whose working array has up to this many elements: about order 4.
    thread_elements = 64, within 0..=64;
    /// A workgroup keeps a factorisation's working array in its own memory up to this size, if the device has as much.
    factor_tile_bytes = 48 << 10, within 0..=48 << 10;
    /// A larger tile of `eigh` leaves too few workgroups on each core to hide latency: at order 32, complex128 is
    /// twice as fast from global memory, through the caches. At order 16 it is faster in a tile.
    eigh_tile_bytes = 9 << 10, within 0..=16 << 10;
    /// The longest transform that one workgroup does.
    fft_tile = 4096, within 8..=4096;
    /// The working memory of all leads that are under way at once.
    lead_bytes = 128 << 20, within 1 << 20..=1 << 30;
}

/// A software device has no watchdog, and is a thousand times slower.
const SOFTWARE_LAUNCH_MS: usize = 1000;

impl Tuning {
    /// The variable whose value [`new`](Self::new) takes.
    pub const VARIABLE: &str = "TERCET_GPU_TUNING";

    /// The defaults for a kind of device, with changes such as `graphs=0, fft_tile=1024`.
    pub fn new(kind: Kind, changes: &str) -> Result<Self> {
        let mut tuning = Self::DEFAULT;
        if kind == Kind::Software {
            tuning.launch_ms = SOFTWARE_LAUNCH_MS;
        }
        for change in changes.split([',', ';']).map(str::trim).filter(|change| !change.is_empty()) {
            let parts = change
                .split_once('=')
                .and_then(|(name, value)| Some((name, value.trim().parse().ok()?)));
            parts
                .ok_or_else(|| {
                    format!("{change:?} is not a name, an equals sign and a whole number")
                })
                .and_then(|(name, value)| tuning.set(&name.trim().to_ascii_lowercase(), value))
                .map_err(|problem| Error::invalid(format!("{}: {problem}.", Self::VARIABLE)))?;
        }
        Ok(tuning)
    }

    pub(crate) fn launch_seconds(&self) -> f64 {
        self.launch_ms as f64 / 1000.0
    }
}

/// The host waits once the queue holds as much work as this many of the longest launches. That bounds a submission
/// for the watchdog, and the work that a cancelled call leaves behind.
pub const LAUNCHES_IN_THE_QUEUE: f64 = 6.0;

/// What a launch is taken to cost however small it is, so that the queue stays short.
pub const SECONDS_FOR_ANY_LAUNCH: f64 = 1e-4;

/// A wait for more work than this looks out for a cancellation, and so answers a little later.
pub const UNINTERRUPTED_SECONDS: f64 = 0.05;

/// A smaller upload goes with the launches. A larger one may wait for earlier work, and is counted as a wait.
pub const QUEUED_UPLOAD_BYTES: usize = 1 << 20;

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

/// Orders are rounded up to a multiple of this for workgroup memory, so that they share kernels.
pub const TILE_GRANULE: usize = 8;

/// A program whose loops may take more trips than this in all, or more operations, is run so that it can be resumed.
pub const MAX_UNINTERRUPTED: [f64; 2] = [200.0, 200_000.0];

/// Threads in a workgroup of such a program: one wave on any card, since it lasts as long as its
/// slowest member.
pub const RESUMABLE_GROUP: usize = 64;

/// One operation of a thread that has to wait for the one before.
pub const SECONDS_A_DEPENDENT_OPERATION: f64 = 2e-8;

/// Numbers that one thread of a reduction combines.
pub const REDUCTION_DEPTH: usize = 32;

/// Terms of a program's sum that one thread takes, and the most that it may where the shares are limited.
pub const SUM_DEPTH: usize = 4;
pub const MAX_SUM_DEPTH: usize = 256;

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

/// A product with a result of up to this size has too few tiles, so several workgroups share each if its sums are long.
pub const MAX_SPLIT_RESULT: usize = 256 * 256;

/// The terms that each of them takes, unless the result is large.
pub const SPLIT_DEPTH: usize = 256;

/// A product with a result of at most this many elements gives each sum threads of its own.
pub const MAX_THIN_RESULT: usize = 256;

/// The terms of such a sum that one thread takes, unless the result is large.
pub const THIN_DEPTH: usize = 32;

/// A shorter transform takes a tile of this many terms, so that more workgroups share a core.
pub const SMALL_FFT_TILE: usize = 1024;

/// The terms that a thread of a transform holds, and the most that it may if the workgroup would be too large.
pub const FFT_TERMS_A_THREAD: [usize; 2] = [8, 16];

/// The longest pass of a transform that needs several. A tile then holds four lines, whose terms fill a memory request.
pub const MAX_FFT_FACTOR: usize = 1024;

/// Threads in a workgroup that takes several phases of one factorisation.
pub const FACTOR_GROUP: usize = 128;

/// A phase with more items, or more loop iterations for each thread, is quicker in a launch of its own.
pub const MAX_GROUP_PHASE: [usize; 2] = [8192, 1024];

/// From this order a factorisation goes by panels of columns.
pub const MIN_BLOCKED_ORDER: usize = 65;

/// The threads that share a general matrix, and the order up to which they do.
pub const DECOMPOSING_TEAMS: [(usize, usize); 3] =
    [(1, 8), (NARROW_GROUP, 64), (WIDE_GROUP, usize::MAX)];

/// The launches of the leads between two looks of the host.
pub const LEAD_LAUNCHES: usize = 6;

/// From this order a vendor's eigensolver is used where it is on. JAX, which calls cuSOLVER, drew level
/// with the kernels at order 64.
pub const MIN_LIBRARY_ORDER: usize = 65;

#[test]
fn changes_are_read_as_people_type_them_and_a_wrong_one_is_named() {
    let changed = Tuning::new(Kind::Discrete, " Graphs = 0; fft_tile=1024,").unwrap();
    assert_eq!(changed, Tuning { graphs: 0, fft_tile: 1024, ..Tuning::DEFAULT });
    for (text, complaint) in
        [("graph=0", "none of launch_ms"), ("graphs=2", "0..=1"), ("graphs", "equals")]
    {
        assert!(Tuning::new(Kind::Discrete, text).unwrap_err().to_string().contains(complaint));
    }
}
