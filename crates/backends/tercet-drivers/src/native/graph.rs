//! Sequences of launches that recur, as graphs. A graph starts all its kernels for the price of one launch.
//!
//! The nodes are added one by one. Capturing a stream would make other threads' waits fail meanwhile.

use std::ffi::{c_uint, c_void};
use std::ptr::{from_ref, null_mut};
use std::sync::Arc;

use tercet_core::Result;

use super::Vendor;
use super::card::Card;
use super::launch::Launch;
use super::loading::{Opaque, Status};
use super::runtime::STREAM;

/// Making a graph costs about as much as launching it several times, so a shorter sequence gains too little.
pub const LEAST_LAUNCHES: usize = 16;

const MAX_SEQUENCES: usize = 16;

/// `CUDA_KERNEL_NODE_PARAMS_v2`
#[repr(C)]
struct CudaNode {
    function: Opaque,
    grid: [c_uint; 3],
    group: [c_uint; 3],
    shared_bytes: c_uint,
    arguments: *mut *mut c_void,
    unused: [usize; 3],
}

/// `hipKernelNodeParams`
#[repr(C)]
struct HipNode {
    group: [c_uint; 3],
    extra: *mut *mut c_void,
    function: Opaque,
    grid: [c_uint; 3],
    arguments: *mut *mut c_void,
    shared_bytes: c_uint,
}

struct Graph {
    card: Arc<Card>,
    graph: Opaque,
    executable: Option<Opaque>,
}

enum Standing {
    SeenOnce,
    Made(Graph),
    /// The driver would not make it, so it is launched kernel by kernel.
    Refused,
}

/// The latest sequences, with the one that was used last at the end.
#[derive(Default)]
pub struct Graphs(Vec<(Standing, Vec<Launch>)>);

impl Graph {
    fn new(card: &Arc<Card>, launches: &[Launch]) -> Result<Self> {
        let (call, mut graph) = (&card.runtime.call, Opaque::default());
        card.checked((call.new_graph)(&mut graph, 0))?;
        let (mut made, mut last) =
            (Self { card: card.clone(), graph, executable: None }, Opaque::default());
        for (index, launch) in launches.iter().enumerate() {
            let (before, count) = (last, usize::from(index > 0));
            let before = if index > 0 { from_ref(&before) } else { std::ptr::null() };
            // SAFETY: the node has its vendor's layout. It and its arguments are copied.
            let mut add = |node: *const c_void| unsafe {
                (call.add_kernel)(&mut last, graph, before, count, node)
            };
            let (function, grid, group) =
                (launch.program.function, [launch.groups, 1, 1], [launch.program.group, 1, 1]);
            card.checked(launch.with_arguments(|arguments| {
                match card.runtime.vendor {
                    Vendor::Cuda => add(from_ref(&CudaNode {
                        function,
                        grid,
                        group,
                        shared_bytes: 0,
                        arguments,
                        unused: [0; 3],
                    })
                    .cast()),
                    Vendor::Hip => add(from_ref(&HipNode {
                        group,
                        extra: null_mut(),
                        function,
                        grid,
                        arguments,
                        shared_bytes: 0,
                    })
                    .cast()),
                }
            }))?;
        }
        let mut executable = Opaque::default();
        // SAFETY: it writes one handle.
        card.checked(unsafe { (call.instantiate)(&mut executable, graph, 0) })?;
        made.executable = Some(executable);
        Ok(made)
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        // SAFETY: no launch of it is left.
        self.card.release(|call| unsafe {
            let _ = self.executable.map_or(Status(0), |own| (call.destroy_executable)(own));
            (call.destroy_graph)(self.graph)
        });
    }
}

impl Graphs {
    /// Starts the launches, as a graph from the second time that they come. The card must be current.
    pub fn start(&mut self, card: &Arc<Card>, launches: Vec<Launch>) -> Result<()> {
        let known = self.0.iter().position(|known| known.1 == launches);
        let standing = match known.map(|place| self.0.remove(place).0) {
            None => Standing::SeenOnce,
            Some(Standing::SeenOnce) => {
                Graph::new(card, &launches).map_or(Standing::Refused, Standing::Made)
            }
            Some(standing) => standing,
        };
        let outcome = match standing {
            Standing::Made(Graph { executable: Some(executable), .. }) => {
                // SAFETY: its kernels and their ranges are those of the launches.
                card.checked(unsafe { (card.runtime.call.launch_graph)(executable, STREAM) })
            }
            _ => launches.iter().try_for_each(|launch| launch.start(card)),
        };
        self.0.push((standing, launches));
        if self.0.len() > MAX_SEQUENCES {
            self.0.remove(0);
        }
        outcome
    }
}
