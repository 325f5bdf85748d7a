//! Devices, and what surrounds every call on one.

use std::ffi::{CStr, CString, c_char, c_void};
use std::mem::MaybeUninit;
use std::sync::{Mutex, PoisonError};

use tercet::{Context, ErrorKind, OnError};
use tercet_core::{Call, DeviceMemory};
use tercet_dynamic::{Place, Result, Scope, Session};

use crate::pointers::{count, create, free, required};
use crate::status::{Status, guard, refuse};
use crate::threads;

/// Where calls run. Any number of threads may use one at once.
pub struct Device {
    scope: Scope,
    name: CString,
    threads: usize,
    pub(crate) context: Context,
    pub(crate) place: Place,
    pub(crate) stream: Stream,
    pub(crate) on_error: OnError,
}

/// The settings of a device. A field that is 0 takes its default.
#[repr(C)]
pub struct DeviceOptions {
    /// The CPU threads for one call, counting the caller's. The default follows `TERCET_THREADS`, OpenMP and MPI.
    threads: i32,
    /// If it is not 0, a member of a dense batch that fails gets NaN, and the call succeeds.
    nan_for_failures: i32,
    /// A CUDA or HIP stream. Each call then follows the work on it, and later work on it follows the call.
    stream: *mut c_void,
}

/// A stream that the caller has vouched for, or 0 for the one that Tercet works on.
#[derive(Clone, Copy)]
pub(crate) struct Stream(usize);

/// The memory of a device that is not the host's.
pub(crate) fn memory<'a>(context: &'a Context, what: &str) -> tercet::Result<&'a dyn DeviceMemory> {
    context.backend().memory().ok_or_else(|| {
        let message = format!("{} takes no {what}. That needs cuda or hip.", context.name());
        tercet::Error::new(ErrorKind::Refused, message)
    })
}

impl Stream {
    /// Makes Tercet's next work wait for the stream, or with `is_leaving` the stream for Tercet's.
    pub(crate) fn join(self, context: &Context, is_leaving: bool) -> tercet::Result<()> {
        if self.0 == 0 {
            return Ok(());
        }
        let streams = if is_leaving { [0, self.0] } else { [self.0, 0] };
        // SAFETY: the caller has given this stream for this device.
        unsafe {
            memory(context, "stream")?.order(&Call::unrecorded(context, "stream", 1), streams)
        }
    }
}

impl Device {
    fn open(name: Option<&CStr>, options: Option<&DeviceOptions>) -> Result<Self> {
        // Two threads that opened one name at once would each get threads of their own.
        static OPENING: Mutex<()> = Mutex::new(());
        let _turn = OPENING.lock().unwrap_or_else(PoisonError::into_inner);
        let threads = match count("threads", options.map_or(0, |options| options.threads))? {
            0 => threads::default_budget()?,
            threads => threads,
        };
        let mut scope = Scope { devices: Some(threads::devices(threads)), ..Scope::default() };
        let name =
            name.map_or_else(Scope::backend_of_environment, |name| name.to_string_lossy().into());
        let (_, place) = scope.devices().open(&name)?;
        let (context, _) = scope.devices().open(place.address())?;
        // It holds the caller's own arrays.
        scope.devices().open("cpu")?;
        scope.only_device = place.is_host().then(|| (context.clone(), place.clone()));
        let stream = Stream(options.map_or(0, |options| options.stream.addr()));
        stream.join(&context, false)?;
        let gives_nan = options.is_some_and(|options| options.nan_for_failures != 0);
        let on_error = if gives_nan { OnError::Nan } else { OnError::Raise };
        let name = CString::new(place.address()).unwrap_or_default();
        Ok(Self { scope, name, threads, context, place, stream, on_error })
    }

    /// Runs `work` in its turn on the caller's stream.
    pub(crate) fn run<O>(
        &self,
        work: impl for<'a> FnOnce(&'a Session<'a>) -> Result<O>,
    ) -> Result<O> {
        let backend = Some(self.place.address());
        let session =
            Session { scope: &self.scope, backend, home: None, watch: &|context| context };
        self.stream.join(&self.context, false)?;
        let outcome = work(&session);
        let left = self.stream.join(&self.context, true);
        outcome.and_then(|output| Ok(left.map(|()| output)?))
    }

    /// Refuses a handle that was made on a device with other memory.
    pub(crate) fn check_owns(&self, name: &str, place: &Place) -> Result<()> {
        if !place.reaches(&self.place) {
            let [there, here] = [place, &self.place].map(Place::address);
            refuse!("{name} was made on {there}, and cannot be used on {here}.");
        }
        Ok(())
    }
}

/// Runs the body of a C function whose first argument is a device.
pub(crate) fn call(
    function: &str,
    device: Option<&Device>,
    body: impl for<'a> FnOnce(&Device, &'a Session<'a>) -> Result<()>,
) -> Status {
    guard(function, || {
        let device = required("device", device)?;
        device.run(|session| body(device, session))
    })
}

/// The same for one that makes a handle.
pub(crate) fn make<H>(
    function: &str,
    device: Option<&Device>,
    handle: Option<&mut MaybeUninit<*mut H>>,
    body: impl for<'a> FnOnce(&Device, &'a Session<'a>) -> Result<H>,
) -> Status {
    create(function, handle, || {
        let device = required("device", device)?;
        device.run(|session| body(device, session))
    })
}

/// Opens "serial", "cpu", "gpu", "cuda", "hip", "vulkan", "metal" or "dx12". A GPU's name may end in an
/// index, as in "cuda:1". NULL opens the one that `TERCET_BACKEND` names, or else "cpu". `options` may be NULL.
///
/// # Safety
/// `name` must end in a zero byte.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tercet_device_open(
    name: *const c_char,
    options: Option<&DeviceOptions>,
    device: Option<&mut MaybeUninit<*mut Device>>,
) -> Status {
    // SAFETY: by the caller's word.
    let name = (!name.is_null()).then(|| unsafe { CStr::from_ptr(name) });
    create("tercet_device_open", device, || Device::open(name, options))
}

/// Frees a device. What was made on it stays valid. Like every function that frees, it ignores NULL.
#[unsafe(no_mangle)]
pub extern "C" fn tercet_device_free(device: Option<Box<Device>>) {
    free("tercet_device_free", device);
}

/// The name that opens this very device, such as "cuda:0". It lasts as long as the device, and is empty for NULL.
#[unsafe(no_mangle)]
pub extern "C" fn tercet_device_name(device: Option<&Device>) -> *const c_char {
    device.map_or(c"", |device| &device.name).as_ptr()
}

/// The device's budget of CPU threads, or 0 for NULL.
#[unsafe(no_mangle)]
pub extern "C" fn tercet_device_threads(device: Option<&Device>) -> i32 {
    device.map_or(0, |device| device.threads as i32)
}

/// Waits until a GPU has finished all the work that Tercet has given it.
#[unsafe(no_mangle)]
pub extern "C" fn tercet_synchronize(device: Option<&Device>) -> Status {
    call("tercet_synchronize", device, |device, _| Ok(device.context.synchronize()?))
}
