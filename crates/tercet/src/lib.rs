//! A compute layer for scientific codes. One call runs on a serial oracle, a vectorised multi-core
//! CPU or a GPU, and gives the oracle's answer within a stated bound, or a clear refusal.
//!
//! Open a [`Device`], view your own memory, and pass both to a kernel:
//!
//! ```
//! use tercet::{ComputeBackend, Device, View, linalg};
//!
//! let device = Device::open(ComputeBackend::CpuMulti.resolve())?;
//! let data = [2.0_f64, 1.0, 1.0, 2.0, /* and */ 0.0, 4.0, 4.0, 0.0];
//! let matrices = View::from_slice(&data, [2, 2, 2])?;
//! let eigen = linalg::eigh(&device, matrices, &Default::default())?;
//! for (value, exact) in eigen.values.as_slice()?.iter().zip([1.0, 3.0, -4.0, 4.0]) {
//!     assert!((value - exact).abs() < 1e-14);
//! }
//! # Ok::<(), tercet::Error>(())
//! ```
//!
//! Choices and warnings go to [`tracing`](https://docs.rs/tracing).

mod backends;
mod build_info;
mod device;
#[cfg(gpu)]
mod gpu;
mod select;
mod threads;

pub use backends::{BackendInfo, ComputeBackend, backends, gpu_adapter_present};
pub use build_info::{BuildInfo, build_info};
pub use device::{Device, DeviceBuilder};
pub use select::{Choice, Workload, select_backend};
pub use tercet_core::{
    Array, CallRecord, CancelToken, Complex32, Complex64, Context, DType, Error, ErrorKind,
    OnError, Progress, Real, Record, Result, Scalar, Status, Statuses, View, ViewMut,
};
pub use threads::ThreadCount;

pub mod custom {
    //! Your own kernel, on resident arrays: WGSL for a GPU, paired with a closure for the host.
    //!
    //! ```
    //! use tercet::custom::Kernel;
    //! use tercet::{ComputeBackend, Device, View};
    //!
    //! let axpy = Kernel::new(
    //!     "axpy",
    //!     "fn element(i: u32, y: Scalar) -> Scalar { return y + mul(parameter(0u), input0(i)); }",
    //!     |i, y: f32, arguments| y + arguments.parameters[0] * arguments.inputs[0][i],
    //! );
    //! let device = Device::open(ComputeBackend::Gpu.resolve())?;
    //! let x = device.asarray(View::from_slice(&[1.0, 2.0], [2])?)?;
    //! let mut y = device.zeros([2])?;
    //! axpy.launch(&device, &[x.view()], &[3.0], y.view_mut())?;
    //! assert_eq!(device.to_host(y.view())?.as_slice()?, [3.0, 6.0]);
    //! # Ok::<(), tercet::Error>(())
    //! ```

    pub use tercet_algorithms::custom::{Arguments, Kernel};
}

pub mod linalg {
    //! Batched dense linear algebra. Leading axes are batch axes.

    pub use tercet_algorithms::eigh::{
        Eigen, Eigenvalues, EighOptions, eigh, eigh_into, eigvalsh, eigvalsh_into,
    };
    pub use tercet_core::contracts::Triangle;
}

pub mod tb {
    //! Tight-binding models.
    //!
    //! ```
    //! use tercet::tb::Model;
    //! use tercet::{Complex64, ComputeBackend, Device, View};
    //!
    //! // A chain with hopping −1 has the band −2 cos 2πk.
    //! let hoppings = [Complex64::from(-1.0); 2];
    //! let chain = Model::new(&[[1], [-1]], View::from_slice(&hoppings, [2, 1, 1])?, &Default::default())?;
    //! let device = Device::open(ComputeBackend::CpuMulti.resolve())?;
    //! let bands = chain.bands(&device, View::from_slice(&[0.0, 0.5], [2, 1])?)?;
    //! assert_eq!(bands.as_slice()?, [-2.0, 2.0]);
    //! # Ok::<(), tercet::Error>(())
    //! ```

    pub use tercet_io::read_wannier90;
    pub use tercet_physics::tb::{
        DosOptions, KPath, Lattice, Model, ModelOptions, PathPoint, SampledPath,
    };
}
