//! NVRTC and hipRTC. Neither needs a card.

use std::ffi::{CString, c_char, c_int};
use std::ptr::null;

use super::Vendor;
use super::loading::{Opaque, Search, Signature, Status, functions, text};
use crate::store::Store;

functions! {
    struct Functions {
        version = "nvrtcVersion" | "hiprtcVersion" (*mut c_int, *mut c_int);
        create = "nvrtcCreateProgram" | "hiprtcCreateProgram"
            (*mut Opaque, *const c_char, *const c_char, c_int, *const *const c_char, *const *const c_char);
        compile = "nvrtcCompileProgram" | "hiprtcCompileProgram" (Opaque, c_int, *const *const c_char);
        log_size = "nvrtcGetProgramLogSize" | "hiprtcGetProgramLogSize" (Opaque, *mut usize);
        log = "nvrtcGetProgramLog" | "hiprtcGetProgramLog" (Opaque, *mut u8);
        code_size = "nvrtcGetCUBINSize" | "hiprtcGetCodeSize" (Opaque, *mut usize);
        code = "nvrtcGetCUBIN" | "hiprtcGetCode" (Opaque, *mut u8);
        destroy = "nvrtcDestroyProgram" | "hiprtcDestroyProgram" (*mut Opaque);
    }
}

functions! {
    struct Ptx {
        target_count = "nvrtcGetNumSupportedArchs" (*mut c_int);
        targets = "nvrtcGetSupportedArchs" (*mut c_int);
        size = "nvrtcGetPTXSize" (Opaque, *mut usize);
        text = "nvrtcGetPTX" (Opaque, *mut u8);
    }
}

/// Products may fuse with sums, as in WGSL. Division and roots round correctly, and subnormals stay.
const OPTIONS: [&[&str]; 2] = [
    &["--std=c++17", "-w", "--fmad=true", "--prec-div=true", "--prec-sqrt=true", "--ftz=false"],
    &[
        "-std=c++17",
        "-w",
        "-O3",
        "-fhip-fp32-correctly-rounded-divide-sqrt",
        "-fno-gpu-flush-denormals-to-zero",
    ],
];

/// A message quotes this many lines of a compiler's log.
const LOG_LINES: usize = 12;

/// A vendor's run-time compiler.
pub struct Compiler {
    vendor: Vendor,
    call: Functions,
    ptx: Option<Ptx>,
    /// Its name and version, and the driver's, which is what tells hipRTC's releases apart.
    pub(super) identity: String,
}

pub fn signatures(vendor: Vendor) -> Vec<Signature> {
    let own = if vendor == Vendor::Cuda { Ptx::signatures(vendor) } else { Vec::new() };
    [Functions::signatures(vendor), own].concat()
}

fn checked(status: Status) -> Result<(), String> {
    if status.0 == 0 { Ok(()) } else { Err(format!("the compiler returned error {}", status.0)) }
}

impl Compiler {
    /// The compiler whose code a driver of this version can load.
    pub fn load(vendor: Vendor, search: &Search, driver: c_int) -> Result<Self, String> {
        let files: [&[_]; 2] = match vendor {
            Vendor::Cuda if cfg!(windows) => [&["nvrtc64_120_0.dll"], &["nvrtc64_130_0.dll"]],
            Vendor::Cuda => [&["libnvrtc.so.12"], &["libnvrtc.so.13"]],
            Vendor::Hip => [&["libhiprtc.so.6"], &["libhiprtc.so.7"]],
        };
        let library = search.open(vendor, &vendor.suiting(driver, files))?;
        let (call, [mut major, mut minor]) = (Functions::load(library, vendor)?, [0; 2]);
        // SAFETY: it writes two integers.
        checked(unsafe { (call.version)(&mut major, &mut minor) })?;
        Ok(Self {
            ptx: (vendor == Vendor::Cuda).then(|| Ptx::load(library, vendor)).transpose()?,
            identity: format!("{} {major}.{minor}, driver {driver}", vendor.compiler()),
            vendor,
            call,
        })
    }

    /// What to compile for. An older driver rejects a newer compiler's PTX, so that is only for a card
    /// that the compiler does not know, whose driver is then the newer one.
    pub fn target(&self, architecture: &str) -> Result<String, String> {
        let Some(ptx) = &self.ptx else { return Ok(architecture.to_owned()) };
        let mut count = 0;
        // SAFETY: it writes one integer.
        checked(unsafe { (ptx.target_count)(&mut count) })?;
        let mut known = vec![0; count as usize];
        // SAFETY: it writes as many integers as it has just said.
        checked(unsafe { (ptx.targets)(known.as_mut_ptr()) })?;
        let wanted = architecture.trim_start_matches("sm_").parse().unwrap_or(0);
        match known.into_iter().filter(|&target| target <= wanted).max() {
            Some(target) if target == wanted => Ok(architecture.to_owned()),
            Some(target) => Ok(format!("compute_{target}")),
            None => Err(format!("it no longer compiles for {architecture}")),
        }
    }

    /// The code of a translated kernel, from the store if it is there. A failure quotes the log.
    pub fn compile(&self, source: &str, target: &str, store: &Store) -> Result<Vec<u8>, String> {
        let flag =
            format!("{}={target}", self.vendor.pick(&["--gpu-architecture", "--offload-arch"]));
        let options = [&[flag.as_str()][..], self.vendor.pick(&OPTIONS)].concat();
        let key = format!("{}\n{}\n{source}", self.identity, options.join(" "));
        if let Some(code) = store.kernel(&key) {
            return Ok(code);
        }
        let c_text = |text: &str| CString::new(text).map_err(|cause| cause.to_string());
        let options = options.into_iter().map(c_text).collect::<Result<Vec<_>, _>>()?;
        let (source, mut program) = (c_text(source)?, Opaque::default());
        // SAFETY: both texts end in a zero, and there are no headers.
        checked(unsafe {
            (self.call.create)(
                &mut program,
                source.as_ptr(),
                c"tercet.cu".as_ptr(),
                0,
                null(),
                null(),
            )
        })?;
        let code = self.build(program, &options, target.starts_with("compute_"));
        // SAFETY: the program is not used again.
        let _ = unsafe { (self.call.destroy)(&mut program) };
        code.inspect(|code| store.keep_kernel(&key, code))
    }

    fn build(&self, program: Opaque, options: &[CString], as_ptx: bool) -> Result<Vec<u8>, String> {
        type Size = unsafe extern "C" fn(Opaque, *mut usize) -> Status;
        let fetch = |size: Size, content: unsafe extern "C" fn(Opaque, *mut u8) -> Status| {
            let mut bytes = 0;
            // SAFETY: it writes one size.
            checked(unsafe { size(program, &mut bytes) })?;
            // Text must end in a zero, which hipRTC does not count.
            let mut buffer = vec![0; bytes + 1];
            // SAFETY: it writes as much as it has just said.
            checked(unsafe { content(program, buffer.as_mut_ptr()) }).map(|()| buffer)
        };
        let options: Vec<_> = options.iter().map(|option| option.as_ptr()).collect();
        // SAFETY: the options outlive the call.
        let status =
            unsafe { (self.call.compile)(program, options.len() as c_int, options.as_ptr()) };
        if let Err(cause) = checked(status) {
            let log = text(&fetch(self.call.log_size, self.call.log).unwrap_or_default());
            return Err(format!(
                "{cause}: {}",
                log.lines().take(LOG_LINES).collect::<Vec<_>>().join("\n")
            ));
        }
        match self.ptx.as_ref().filter(|_| as_ptx) {
            Some(ptx) => fetch(ptx.size, ptx.text),
            None => fetch(self.call.code_size, self.call.code),
        }
    }
}
