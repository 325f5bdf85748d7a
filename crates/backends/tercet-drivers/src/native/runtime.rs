//! NVIDIA's driver and AMD's runtime, whose functions mirror each other, and the cards that they list.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};

use super::Vendor;
use super::loading::{Opaque, Search, Signature, Status, functions, text};

/// An address on a card.
pub type Address = u64;

/// All work goes to the default stream. CuPy's and PyTorch's does too, so that it stays in order.
pub const STREAM: usize = 0;

functions! {
    pub struct Functions {
        explain = "cuGetErrorString" | "hipDrvGetErrorString" (c_int, *mut *const c_char);
        name = "cuDeviceGetName" | "hipDeviceGetName" (*mut u8, c_int, c_int);
        free = "cuMemFree_v2" | "hipFree" (Address);
        upload = "cuMemcpyHtoDAsync_v2" | "hipMemcpyHtoDAsync" (Address, *const u8, usize, usize);
        download = "cuMemcpyDtoHAsync_v2" | "hipMemcpyDtoHAsync" (*mut u8, Address, usize, usize);
        copy = "cuMemcpyDtoDAsync_v2" | "hipMemcpyDtoDAsync" (Address, Address, usize, usize);
        fill = "cuMemsetD8Async" | "hipMemsetD8Async" (Address, u8, usize, usize);
        load_module = "cuModuleLoadData" | "hipModuleLoadData" (*mut Opaque, *const u8);
        unload_module = "cuModuleUnload" | "hipModuleUnload" (Opaque);
        function = "cuModuleGetFunction" | "hipModuleGetFunction" (*mut Opaque, Opaque, *const c_char);
        launch = "cuLaunchKernel" | "hipModuleLaunchKernel"
            (Opaque, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, usize, *mut *mut c_void, *mut *mut c_void);
        record_event = "cuEventRecord" | "hipEventRecord" (Opaque, usize);
        query_event = "cuEventQuery" | "hipEventQuery" (Opaque);
        destroy_event = "cuEventDestroy_v2" | "hipEventDestroy" (Opaque);
        add_kernel = "cuGraphAddKernelNode_v2" | "hipGraphAddKernelNode"
            (*mut Opaque, Opaque, *const Opaque, usize, *const c_void);
        instantiate = "cuGraphInstantiateWithFlags" | "hipGraphInstantiateWithFlags" (*mut Opaque, Opaque, u64);
        launch_graph = "cuGraphLaunch" | "hipGraphLaunch" (Opaque, usize);
        destroy_executable = "cuGraphExecDestroy" | "hipGraphExecDestroy" (Opaque);
        destroy_graph = "cuGraphDestroy" | "hipGraphDestroy" (Opaque);
        wait_for_event = "cuEventSynchronize" | "hipEventSynchronize" (Opaque);
        wait_for_stream = "cuStreamSynchronize" | "hipStreamSynchronize" (usize);
        hold_stream = "cuStreamWaitEvent" | "hipStreamWaitEvent" (usize, Opaque, c_uint);
    }
    safe {
        init = "cuInit" | "hipInit" (c_uint);
        version = "cuDriverGetVersion" | "hipRuntimeGetVersion" (&mut c_int);
        count = "cuDeviceGetCount" | "hipGetDeviceCount" (&mut c_int);
        device = "cuDeviceGet" | "hipDeviceGet" (&mut c_int, c_int);
        attribute = "cuDeviceGetAttribute" | "hipDeviceGetAttribute" (&mut c_int, c_int, c_int);
        memory = "cuDeviceTotalMem_v2" | "hipDeviceTotalMem" (&mut usize, c_int);
        allocate = "cuMemAlloc_v2" | "hipMalloc" (&mut Address, usize);
        allocate_pinned = "cuMemHostAlloc" | "hipHostMalloc" (&mut *mut u8, usize, c_uint);
        new_event = "cuEventCreate" | "hipEventCreateWithFlags" (&mut Opaque, c_uint);
        new_graph = "cuGraphCreate" | "hipGraphCreate" (&mut Opaque, c_uint);
        wait_for_all = "cuCtxSynchronize" | "hipDeviceSynchronize" ();
    }
}

functions! {
    pub struct Contexts {
        push = "cuCtxPushCurrent_v2" (Opaque);
        pop = "cuCtxPopCurrent_v2" (*mut Opaque);
    }
    safe {
        retain = "cuDevicePrimaryCtxRetain" (&mut Opaque, c_int);
    }
}

functions! {
    pub struct Devices {}
    safe {
        current = "hipGetDevice" (&mut c_int);
        select = "hipSetDevice" (c_int);
        last_error = "hipGetLastError" ();
        properties = "hipGetDevicePropertiesR0600" (&mut [u64; PROPERTIES_BYTES / 8], c_int);
    }
}

/// How a thread says which card it means.
pub enum Selector {
    Cuda(Contexts),
    Hip(Devices),
}

pub const OUT_OF_MEMORY: Status = Status(2);
pub const NOT_READY: Status = Status(600);
pub const EVENT_WITHOUT_TIMING: c_uint = 2;
const NO_DEVICE: Status = Status(100);

/// The attributes, for each vendor that is asked.
const IS_INTEGRATED: [c_int; 2] = [18, 16];
const CAPABILITY: [c_int; 2] = [75, 76];

/// The size of `hipDeviceProp_tR0600`, and where it has `gcnArchName`.
const PROPERTIES_BYTES: usize = 1472;
const ARCHITECTURE_NAME: std::ops::Range<usize> = 1160..1416;

pub struct Runtime {
    pub vendor: Vendor,
    pub call: Functions,
    pub selector: Selector,
    /// 12080 is CUDA 12.8, and 60342134 is HIP 6.3.
    pub version: c_int,
}

/// A card, as its driver lists it.
#[derive(Clone)]
pub struct Listing {
    pub handle: c_int,
    pub name: String,
    /// Such as `sm_90`, or `gfx90a:sramecc+:xnack-`.
    pub architecture: String,
    pub is_integrated: bool,
    pub bytes: usize,
}

pub fn signatures(vendor: Vendor) -> Vec<Signature> {
    let own = vendor.pick(&[Contexts::signatures as fn(_) -> _, Devices::signatures]);
    [Functions::signatures(vendor), own(vendor)].concat()
}

impl Runtime {
    pub fn load(vendor: Vendor, search: &Search) -> Result<Self, String> {
        let names: &[_] = match vendor {
            Vendor::Cuda if cfg!(windows) => &["nvcuda.dll"],
            Vendor::Cuda => &["libcuda.so.1"],
            Vendor::Hip => &["libamdhip64.so.7", "libamdhip64.so.6"],
        };
        let library = search.open(vendor, names)?;
        let selector = match vendor {
            Vendor::Cuda => Selector::Cuda(Contexts::load(library, vendor)?),
            Vendor::Hip => Selector::Hip(Devices::load(library, vendor)?),
        };
        let mut runtime =
            Self { vendor, call: Functions::load(library, vendor)?, selector, version: 0 };
        let status = (runtime.call.version)(&mut runtime.version);
        runtime.checked(status).map(|()| runtime)
    }

    /// From ROCm 7 a thread keeps its last error until it is asked for it, and AMD's libraries and PyTorch would take
    /// it for one of their own.
    pub fn forget_error(&self) {
        if let Selector::Hip(devices) = &self.selector {
            let _ = (devices.last_error)();
        }
    }

    /// The driver's own words for a failure.
    pub fn checked(&self, status: Status) -> Result<(), String> {
        if status.0 == 0 {
            return Ok(());
        }
        self.forget_error();
        let mut words = std::ptr::null();
        // SAFETY: it leaves a null pointer, or one to a constant text.
        let words = unsafe {
            let _ = (self.call.explain)(status.0, &mut words);
            if words.is_null() { c"unknown" } else { CStr::from_ptr(words) }
        };
        Err(format!("error {}, {}", status.0, words.to_string_lossy()))
    }

    /// The cards in the driver's order. It has applied its own `…_VISIBLE_DEVICES`.
    pub fn cards(&self) -> Result<Vec<Listing>, String> {
        let mut count = 0;
        let status = match (self.call.init)(0) {
            Status(0) => (self.call.count)(&mut count),
            failure => failure,
        };
        if status == NO_DEVICE {
            return Ok(Vec::new());
        }
        self.checked(status)?;
        (0..count).map(|ordinal| self.card(ordinal)).collect()
    }

    fn card(&self, ordinal: c_int) -> Result<Listing, String> {
        let (mut handle, mut name, mut bytes) = (0, [0; 256], 0);
        self.checked((self.call.device)(&mut handle, ordinal))?;
        // SAFETY: the array has more room than the function is told.
        self.checked(unsafe { (self.call.name)(name.as_mut_ptr(), 255, handle) })?;
        self.checked((self.call.memory)(&mut bytes, handle))?;
        let attribute = |which| {
            let mut value = 0;
            self.checked((self.call.attribute)(&mut value, which, handle)).map(|()| value)
        };
        let architecture = match &self.selector {
            Selector::Cuda(_) => {
                format!("sm_{}{}", attribute(CAPABILITY[0])?, attribute(CAPABILITY[1])?)
            }
            Selector::Hip(devices) => {
                let mut properties = [0u64; PROPERTIES_BYTES / 8];
                self.checked((devices.properties)(&mut properties, handle))?;
                text(&bytemuck::cast_slice(&properties)[ARCHITECTURE_NAME])
            }
        };
        let is_integrated = attribute(self.vendor.pick(&IS_INTEGRATED))? != 0;
        let name =
            Some(text(&name)).filter(|name| !name.is_empty()).unwrap_or(architecture.clone());
        Ok(Listing { handle, name, architecture, is_integrated, bytes })
    }
}
