//! The drivers, without a card: wgpu's on any device, and CUDA's and HIP's on an emulator.

mod faults;
mod support;

#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod native {
    mod compiled;
    mod emulated;
    mod emulator;
    mod meaning;
    mod signatures;
}
