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
mod kind;
mod packages;
#[doc(hidden)]
pub mod routes;
#[cfg(feature = "hdf5")]
mod run_file;
mod select;
mod threads;
#[cfg(feature = "uom")]
pub mod units;

pub use backends::{BackendInfo, LibraryInfo, backends, gpu_adapter_present};
pub use build_info::{BuildInfo, build_info};
pub use device::{Device, DeviceBuilder};
pub use kind::ComputeBackend;
pub use select::{Choice, Workload, select_backend};
pub use tercet_arrays::batch::{Arg, Output, Split};
pub use tercet_core::{
    Array, CallRecord, CancelToken, Complex32, Complex64, ComplexScalar, Context, DType, Error,
    ErrorKind, OnError, Progress, Real, Record, Result, Scalar, Status, Statuses, View, ViewMut,
};
pub use threads::ThreadCount;

/// The manual's examples run as tests.
#[cfg(doctest)]
#[doc = include_str!("../../../../docs/rust.md")]
#[doc = include_str!("../../../../docs/fft.md")]
mod manual {}

pub mod arrays {
    //! Reductions, running sums, picks, joins and sorting. A result is on the device if its source is.
    //!
    //! ```
    //! use tercet::{ComputeBackend, Device, View, arrays};
    //!
    //! let device = Device::open(ComputeBackend::CpuMulti.resolve())?;
    //! let rows = [View::from_slice(&[3.0_f64, 1.0], [2])?, View::from_slice(&[5.0, 7.0], [2])?];
    //! let both = arrays::stack(&device, &rows, 0)?;
    //! assert_eq!(arrays::mean(&device, both.view(), 0..1)?.as_slice()?, [4.0, 4.0]);
    //! assert_eq!(arrays::argmax(&device, both.view())?, [0, 1]);
    //! # Ok::<(), tercet::Error>(())
    //! ```

    pub use tercet_arrays::arrays::{
        cumulative_sum, cumulative_sum_into, max, max_into, mean, mean_into, min, min_into, sum,
        sum_into, take, take_into,
    };
    pub use tercet_arrays::join::{concat, stack};
    pub use tercet_arrays::order::{argmax, argmin, argsort, sort};
}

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

    pub use tercet_arrays::custom::{Arguments, Kernel};
}

pub mod differentiate {
    //! Derivatives and Jacobians of a [`Function`](crate::trace::Function), for each member of a batch.

    pub use tercet_solvers::differentiate::{Derivative, DerivativeOptions, derivative, jacobian};
}

pub mod elementwise {
    //! A [`Function`](crate::trace::Function) of arrays in one pass, and stencils.
    //!
    //! ```
    //! use tercet::elementwise::{Boundary, Stencil};
    //! use tercet::{ComputeBackend, Device};
    //!
    //! let device = Device::open(ComputeBackend::CpuMulti.resolve())?;
    //! let diffuse = Stencil::new(Boundary::Periodic, |[u, rate]| {
    //!     u.here() + rate.here() * (u.at([-1]) - 2.0 * u.here() + u.at([1]))
    //! })?;
    //! let next = diffuse.apply::<f64>(&device, &[(&[4.0, 0.0, 0.0, 0.0]).into(), 0.25.into()])?;
    //! assert_eq!(next.as_slice()?, [2.0, 1.0, 0.0, 1.0]);
    //! # Ok::<(), tercet::Error>(())
    //! ```

    pub use tercet_arrays::elementwise::{ApplyOptions, apply, apply_into, update};
    pub use tercet_arrays::stencil::{Field, Stencil};
    pub use tercet_core::contracts::Boundary;
}

pub mod fft {
    //! Fourier and cosine transforms of any length, over any axes.
    //!
    //! ```
    //! use tercet::fft::Plan;
    //! use tercet::{Complex64, ComputeBackend, Device, View};
    //!
    //! let device = Device::open(ComputeBackend::CpuMulti.resolve())?;
    //! let plan = Plan::new([4]);
    //! let spectrum = plan.rfft(&device, View::from_slice(&[0.0_f64, 1.0, 0.0, -1.0], [4])?)?;
    //! assert_eq!(spectrum.as_slice()?[1], Complex64::new(0.0, -2.0));
    //! assert_eq!(plan.irfft(&device, spectrum.view())?.as_slice()?, [0.0, 1.0, 0.0, -1.0]);
    //! # Ok::<(), tercet::Error>(())
    //! ```

    pub use tercet_arrays::fft::{DctType, Normalization, Plan};
}

pub mod green {
    //! Retarded Green's functions at `E + iη`, for a batch of energies.
    //!
    //! ```
    //! use tercet::{Complex64, ComputeBackend, Device, View, green};
    //!
    //! // The end of a chain with hopping 1, in its band and above it.
    //! let device = Device::open(ComputeBackend::CpuMulti.resolve())?;
    //! let (h0, h1) = (View::from_slice(&[0.0_f64], [1, 1])?, View::from_slice(&[1.0], [1, 1])?);
    //! let lead = green::surface(&device, h0, h1, &[0.0, 2.5], 1e-12, &Default::default())?;
    //! let g = lead.surface.as_slice()?;
    //! assert!((g[0] + Complex64::I).norm() < 1e-10 && (g[1] - 0.5).norm() < 1e-10);
    //! # Ok::<(), tercet::Error>(())
    //! ```

    pub use tercet_quantum::green::{
        Acceptance, Lead, Resolvent, ResolventOptions, Surface, SurfaceOptions, Transmission,
        TransmissionOptions, resolvent, surface, surface_into, transmission,
    };
}

pub mod integrate {
    //! Integrals and initial value problems, for each member of a batch.
    //!
    //! ```
    //! use tercet::integrate::{IvpOptions, solve_ivp};
    //! use tercet::trace::Function;
    //! use tercet::{ComputeBackend, Device, View};
    //!
    //! let device = Device::open(ComputeBackend::CpuMulti.resolve())?;
    //! let spring = Function::new(|[_t, x, v, omega]| [v, -omega * omega * x])?;
    //! let (y0, omegas) = (View::from_slice(&[1.0, 0.0], [2])?, [1.0_f64, 2.0, 3.0]);
    //! let options = IvpOptions::default().rtol(1e-10);
    //! let solved = solve_ivp(&device, &spring, (0.0, 1.0), y0, &[(&omegas).into()], &options)?;
    //! for (y, omega) in solved.y_final.as_slice()?.chunks(2).zip(omegas) {
    //!     assert!((y[0] - omega.cos()).abs() < 1e-9);
    //! }
    //! # Ok::<(), tercet::Error>(())
    //! ```

    pub use tercet_solvers::integrate::{
        DenseOutput, Direction, Event, FixedQuadOptions, Integral, IvpOptions, Occurrences,
        OdeMethod, QuadOptions, Trajectories, fixed_quad, quad, solve_ivp,
    };
}

pub mod kpm {
    //! The kernel polynomial method: spectral functions of a large sparse Hermitian matrix.
    //!
    //! ```
    //! use tercet::kpm::{self, MomentOptions};
    //! use tercet::tb::Model;
    //! use tercet::{Complex64, ComputeBackend, Device, View};
    //!
    //! let device = Device::open(ComputeBackend::CpuMulti.resolve())?;
    //! let hoppings = [Complex64::from(-1.0); 2];
    //! let chain = Model::new(&[[1], [-1]], View::from_slice(&hoppings, [2, 1, 1])?, &Default::default())?;
    //! let h = chain.supercell::<f64>(&device, &[100_000], &Default::default())?;
    //!
    //! // The density on a site of a chain is 1/(π√(4 − E²)).
    //! let moments = kpm::moments(&device, &h, 256, &MomentOptions::default().sites(&[0]))?;
    //! let density = moments.dos(&device, &[0.0], &Default::default())?;
    //! assert!((density.value.as_slice()?[0] - 0.5 / std::f64::consts::PI).abs() < 1e-4);
    //! # Ok::<(), tercet::Error>(())
    //! ```

    pub use tercet_operators::kpm::{
        Conductivity, ConductivityOptions, Estimate, EvolveOptions, Geometry, Kernel,
        MomentOptions, Moments, SeriesOptions, conductivity, evolve, moments,
    };
}

pub mod linalg {
    //! Batched dense linear algebra. Leading axes are batch axes.
    //!
    //! ```
    //! use tercet::linalg::{self, SolveOptions};
    //! use tercet::{ComputeBackend, Device, OnError, Status, View};
    //!
    //! let device = Device::open(ComputeBackend::CpuMulti.resolve())?;
    //! let a = View::from_slice(&[0.0, 2.0, 4.0, 0.0, /* and */ 1.0, 2.0, 2.0, 4.0], [2, 2, 2])?;
    //! let b = View::from_slice(&[6.0, 4.0], [2, 1])?;
    //! let x = linalg::solve(&device, a, b, &SolveOptions::default().on_error(OnError::Nan))?;
    //! assert_eq!(x.values.as_slice()?[..2], [1.0, 3.0]);
    //! assert_eq!(x.statuses.failures(), [(1, Status::Singular)]);
    //! # Ok::<(), tercet::Error>(())
    //! ```

    pub use tercet_core::contracts::Triangle;
    pub use tercet_linalg::decompose::{
        BatchOptions, Eig, LeastSquares, LogDeterminants, Numbers, RankOptions, Svd, SvdOptions,
        det, det_into, eig, eig_into, eigvals, eigvals_into, expm, expm_into, lstsq, pfaffian,
        pfaffian_into, pinv, pinv_into, slogdet, slogdet_into, svd, svd_into, svdvals,
        svdvals_into,
    };
    pub use tercet_linalg::eigh::{
        Eigen, Eigenvalues, EighOptions, eigh, eigh_generalized, eigh_generalized_into, eigh_into,
        eigvalsh, eigvalsh_generalized, eigvalsh_generalized_into, eigvalsh_into,
    };
    pub use tercet_linalg::factorise::{
        CholeskyOptions, Matrices, Qr, QrOptions, SolveOptions, TriangularOptions, cholesky,
        cholesky_into, inv, inv_into, qr, qr_into, solve, solve_into, solve_triangular,
        solve_triangular_into,
    };
    pub use tercet_linalg::matmul::{Form, GemmOptions, gemm, matmul, matmul_into};
    pub use tercet_linalg::vectors::{Norm, axpy, norm, norm_into, vdot, vdot_into};
}

pub mod ops {
    //! Matrix-free operators, and their calculus.
    //!
    //! ```
    //! use tercet::ops::Operator;
    //! use tercet::{Complex64, ComputeBackend, Device, View};
    //!
    //! let device = Device::open(ComputeBackend::CpuMulti.resolve())?;
    //! let weights = Operator::diagonal(&device, View::from_slice(&[1.0, 2.0, 3.0, 4.0], [4])?)?;
    //! let a = Operator::fft(&[4], &[0])?.compose(&weights)?;
    //! let normal = a.adjoint()?.compose(&a)?;
    //! assert_eq!(normal.to_string(), "Diagonal(4)");
    //! let y = normal.apply::<Complex64>(&device, View::from_slice(&[1.0_f64; 4], [4])?)?;
    //! assert_eq!(y.as_slice()?[3].re, 16.0);
    //! # Ok::<(), tercet::Error>(())
    //! ```

    pub use tercet_operators::ops::{
        ConvolutionMode, Difference, Kind, Lbfgs, LinearOperator, Operator, Properties, Space,
    };
}

pub mod optics {
    //! Nonlinear pulses in fibres, capillaries, other guides and free space. Units are SI, and fields go as `e^(−iωt)`.
    //!
    //! ```
    //! use tercet::optics::{self, Curve, Fibre, Grid};
    //! use tercet::{ComputeBackend, Device, View};
    //!
    //! // A soliton of 1 ps and 10 W keeps its shape.
    //! let device = Device::open(ComputeBackend::CpuMulti.resolve())?;
    //! let grid = Grid::new(256, 40e-12, 1550e-9)?;
    //! let fibre = Fibre::new(100.0, Curve::betas(&[-20e-27]), 2e-3);
    //! let pulse: Vec<_> = grid.times().iter().map(|t| 10_f64.sqrt() / (t / 1e-12).cosh()).collect();
    //! let run = optics::propagate(&device, &fibre, &grid, View::from_slice(&pulse, [256])?, &Default::default())?;
    //! assert!((run.statistics[1].peak_power - 10.0).abs() < 1e-4);
    //! # Ok::<(), tercet::Error>(())
    //! ```
    //!
    //! ```
    //! use tercet::optics::{self, Capillary, Filling, Gas, Grid};
    //! use tercet::{ComputeBackend, Device, View};
    //!
    //! // A gigawatt goes into the first of three modes of a capillary with a bar of argon.
    //! let device = Device::open(ComputeBackend::CpuMulti.resolve())?;
    //! let capillary = Capillary::new(125e-6, 0.05, Filling::new(Gas::named("Ar", None)?, 1e5)).modes(3);
    //! let grid = Grid::new(128, 400e-15, 800e-9)?;
    //! let pulse: Vec<_> = grid.times().iter().map(|t| 1e9_f64.sqrt() / (t / 20e-15).cosh()).collect();
    //! let run = optics::propagate(&device, &capillary, &grid, View::from_slice(&pulse, [128])?, &Default::default())?;
    //! assert_eq!(run.field.shape(), [2, 3, 128]);
    //! let kept = run.statistics[1].energy / run.statistics[0].energy;
    //! assert!((kept - (-0.05 * capillary.loss(800e-9, 0.0)?).exp()).abs() < 1e-4);
    //! # Ok::<(), tercet::Error>(())
    //! ```
    //!
    //! ```
    //! use tercet::optics::{self, Grid, Spectrum};
    //! use tercet::{Complex64, ComputeBackend, Device};
    //!
    //! // A pulse from its spectrum is stretched by 500 fs², and the compressor finds that.
    //! let device = Device::open(ComputeBackend::CpuMulti.resolve())?;
    //! let grid = Grid::new(512, 1e-12, 800e-9)?;
    //! let wavelengths: Vec<_> = (700..=900).map(|nm| f64::from(nm) * 1e-9).collect();
    //! let counts: Vec<_> = wavelengths.iter().map(|own| (-((own - 800e-9) / 20e-9).powi(2)).exp()).collect();
    //! let pulse = Spectrum::over_wavelengths(&wavelengths, &counts, None)?.pulse::<Complex64>(&device, &grid, 1e-3)?;
    //! let stretched = optics::disperse(&device, &grid, pulse.view(), &[500e-30])?;
    //! assert!((optics::compress(&device, &grid, stretched.view())?.gdd[0] + 500e-30).abs() < 1e-30);
    //! # Ok::<(), tercet::Error>(())
    //! ```

    #[cfg(feature = "hdf5")]
    pub use tercet_io::run_file::Planes;
    pub use tercet_io::{SpectrumOptions, SpectrumUnit, read_spectrum};
    pub use tercet_optics::{
        Absorber, Along, Capillary, Compressed, Coupling, CrossSection, Curve, Fibre, Filling,
        FreeSpace, Gas, Grid, Guide, HollowMode, Ionisation, Medium, ModeFields, PlanarGuide,
        PropagateOptions, Propagation, Raman, Solid, Spectrum, Statistics, Wall, compress,
        disperse, propagate,
    };

    #[cfg(feature = "hdf5")]
    pub use crate::run_file::{Existing, RunFile};
}

pub mod optimize {
    //! Roots, minima and fits, for each member of a batch.
    //!
    //! ```
    //! use tercet::trace::Function;
    //! use tercet::{ComputeBackend, Device, optimize};
    //!
    //! let device = Device::open(ComputeBackend::CpuMulti.resolve())?;
    //! let square = Function::new(|[x, a]| x * x - a)?;
    //! let squares = [(&[4.0_f64, 2.0, -1.0]).into()];
    //! let found = optimize::find_root(&device, &square, (0.0, 3.0), &squares, &Default::default())?;
    //! assert!((found.x.as_slice()?[1] - 2.0_f64.sqrt()).abs() < 1e-14);
    //! assert_eq!(found.statuses.failures(), [(2, tercet::Status::NoSignChange)]);
    //! # Ok::<(), tercet::Error>(())
    //! ```
    //!
    //! A fit takes its points from the last axis of its data. This fits one decay to each of two rows.
    //!
    //! ```
    //! use tercet::optimize::{Data, curve_fit};
    //! use tercet::trace::Function;
    //! use tercet::{ComputeBackend, Device, View};
    //!
    //! let device = Device::open(ComputeBackend::CpuMulti.resolve())?;
    //! let decay = Function::new(|[t, height, rate]| height * (-rate * t).exp())?;
    //! let (t, y) = ([0.0, 1.0, 2.0], [8.0, 4.0, 2.0, 9.0, 3.0, 1.0]);
    //! let data = Data::new([View::from_slice(&t, [3])?], View::from_slice(&y, [2, 3])?);
    //! let start = View::from_slice(&[1.0_f64, 1.0], [2])?;
    //! let fit = curve_fit(&device, &decay, &data, start, &[], &Default::default())?;
    //! assert!((fit.x.as_slice()?[3] - 3.0_f64.ln()).abs() < 1e-12);
    //! # Ok::<(), tercet::Error>(())
    //! ```

    pub use tercet_solvers::optimize::{
        Data, Fit, Found, LeastSquares, PolynomialRoots, SearchOptions, SystemOptions, SystemRoot,
        curve_fit, find_minimum, find_root, least_squares, newton, polyroots, root,
    };
}

pub mod planewave {
    //! Plane waves in a periodic cell.
    //!
    //! ```
    //! use tercet::planewave::Basis;
    //! use tercet::{Complex64, ComputeBackend, Device, View};
    //!
    //! // 2 cos 2πz, squared.
    //! let device = Device::open(ComputeBackend::CpuMulti.resolve())?;
    //! let basis = Basis::new(&[[0, 0, 1], [0, 0, -1]], [1, 1, 4])?;
    //! let density = basis.density(&device, View::from_slice(&[Complex64::ONE; 2], [1, 2])?, &[1.0])?;
    //! assert_eq!(density.as_slice()?, [4.0, 0.0, 4.0, 0.0]);
    //! # Ok::<(), tercet::Error>(())
    //! ```

    pub use tercet_quantum::planewave::{Basis, Hamiltonian, Waves, grid_shape};
}

pub mod propagation {
    //! Your own `du/dz = L(z)u + N(u, z)`, with a diagonal `L`, for fields that stay on the device.
    //!
    //! ```
    //! use tercet::propagation::{Profile, propagate};
    //! use tercet::trace::{ComplexExpr, Function};
    //! use tercet::{Complex64, ComputeBackend, Context, Device, View, ViewMut, elementwise};
    //!
    //! // du/dz = i(100z + |u|²)u turns the phase by 50z² + z.
    //! let device = Device::open(ComputeBackend::CpuMulti.resolve())?;
    //! let rate = |z: f64, values: &mut [Complex64]| Ok(values.fill(100.0 * z * Complex64::I));
    //! let linear = Profile::fit(1, [0.0, 1.0], rate, &Default::default())?;
    //! let kerr = Function::new(|[re, im]| ComplexExpr::new(-im, re) * (re * re + im * im))?;
    //! let source = |device: &Context, _z, _members, u: View<Complex64>, slope: ViewMut<Complex64>| {
    //!     elementwise::apply_into(device, &kerr, &[u.into()], [slope.into()], &Default::default())
    //! };
    //! let start = View::from_slice(&[Complex64::ONE], [1])?;
    //! let solved = propagate::<f64>(&device, &linear, &source, start, &[0.0, 1.0], &Default::default())?;
    //! assert!((solved.u.as_slice()?[1] - Complex64::cis(51.0)).norm() < 1e-5);
    //! # Ok::<(), tercet::Error>(())
    //! ```

    pub use tercet_optics::propagation::{
        FitOptions, Method, Profile, Solution, Source, StepOptions, Tally, propagate,
    };
}

pub mod random {
    //! Random numbers that depend only on a seed, a member and an element.

    pub use tercet_arrays::random::{Stream, normal, uniform};
}

pub mod solvers {
    //! Linear systems and eigenpairs of any [`LinearOperator`](crate::ops::LinearOperator).
    //!
    //! ```
    //! use tercet::solvers::{Method, Preconditioner, PreconditionerKind, Solver, SolverOptions};
    //! use tercet::sparse::Matrix;
    //! use tercet::{ComputeBackend, Device, Status, View};
    //!
    //! // Implicit steps of diffusion between two cells, with a step that grows.
    //! let device = Device::open(ComputeBackend::CpuMulti.resolve())?;
    //! let (face, cells) = (View::from_slice(&[-1.0], [1])?, View::from_slice(&[2.0; 2], [2])?);
    //! let mut a = Matrix::from_ldu(&[0], &[1], face.clone(), cells, face)?;
    //! let mut jacobi = Preconditioner::new(&device, PreconditionerKind::Jacobi, &a)?;
    //! let (mut solver, mut next) = (Solver::new(Method::Cg), device.zeros([2])?);
    //! let mut u = device.asarray(View::from_slice(&[1.0_f64, 0.0], [2])?)?;
    //! for dt in [0.5, 2.0] {
    //!     let (face, cells) = ([-dt], [1.0 + dt; 2]);
    //!     let face = View::from_slice(&face, [1])?;
    //!     a.set_ldu(&device, face.clone(), View::from_slice(&cells, [2])?, face)?;
    //!     jacobi.refactor(&device, &a)?;
    //!     let options = SolverOptions::default().rtol(1e-12).preconditioner(&jacobi);
    //!     let ends = solver.solve_into(&device, &a, u.view(), next.view_mut(), &options)?;
    //!     assert_eq!(ends[0].status, Status::Ok);
    //!     std::mem::swap(&mut u, &mut next);
    //! }
    //! assert!((u.as_slice()?[0] - 0.55).abs() < 1e-12);
    //! # Ok::<(), tercet::Error>(())
    //! ```

    pub use tercet_operators::eigs::{EigsOptions, GeneralEigenpairs, Region, eigs};
    pub use tercet_operators::eigsh::{Eigenpairs, EigshOptions, Interior, Which, eigsh};
    pub use tercet_operators::fista::{FistaOptions, Proximal, fista, fista_into};
    pub use tercet_operators::krylov::{
        Convergence, Method, Preconditioner, PreconditionerKind, Solution, Solver, SolverOptions,
        bicgstab, bicgstab_into, cg, cg_into, gmres, gmres_into, lsqr, lsqr_into, minres,
        minres_into,
    };
    pub use tercet_operators::multigrid::{Multigrid, MultigridOptions};
}

pub mod sparse {
    //! Sparse matrices, and Matrix Market files.
    //!
    //! ```
    //! use tercet::sparse::Matrix;
    //! use tercet::{ComputeBackend, Device, View};
    //!
    //! let device = Device::open(ComputeBackend::CpuMulti.resolve())?;
    //! let mut a = Matrix::from_coo([2, 2], &[0, 1, 0], &[1, 0, 1], View::from_slice(&[1.0, 2.0, 3.0], [3])?)?;
    //! let x = View::from_slice(&[10.0, 100.0], [2])?;
    //! assert_eq!(a.apply(&device, x.clone())?.as_slice()?, [400.0, 20.0]);
    //! a.set_values(&device, View::from_slice(&[1.0, 1.0, 1.0], [3])?)?;
    //! assert_eq!(a.apply_adjoint(&device, x)?.as_slice()?, [100.0, 20.0]);
    //! # Ok::<(), tercet::Error>(())
    //! ```

    pub use tercet_io::matrix_market::{
        Field, Format, Symmetry, WriteOptions, read_matrix_market, write_matrix_market,
    };
    pub use tercet_operators::factorize::{Factorization, factorize};
    pub use tercet_operators::sparse::{Index, Matrix};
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
    pub use tercet_quantum::tb::{
        BerryOptions, DosOptions, FermiLevel, HallEstimate, HallOptions, KPath, Lattice, Model,
        ModelOptions, OpticalOptions, PathPoint, Projected, RefineOptions, SampledPath, Side,
        SupercellOptions, SusceptibilityOptions, density_matrix, density_matrix_into, fermi_level,
        rpa, rpa_into,
    };
}

pub mod trace {
    //! Your own functions, which then run on SIMD lanes or a GPU.
    //!
    //! ```
    //! use tercet::trace::Function;
    //! use tercet::{ComputeBackend, Device, elementwise};
    //!
    //! let sinc = Function::new(|[x]| x.eq(0.0).select(1.0, x.sin() / x))?;
    //! let device = Device::open(ComputeBackend::CpuMulti.resolve())?;
    //! let y = elementwise::apply::<f64>(&device, &sinc, &[(&[0.0, 2.0]).into()], &Default::default())?;
    //! assert_eq!(y.as_slice()?[0], 1.0);
    //! # Ok::<(), tercet::Error>(())
    //! ```
    //!
    //! Each member loops as long as it needs. This counts the steps of the Collatz sequence, and looks the count up.
    //!
    //! ```
    //! use tercet::trace::{Function, Int, SharedArray, while_loop};
    //! use tercet::{ComputeBackend, Device, elementwise};
    //!
    //! let prizes = SharedArray::new(&[0.0, 10.0, 20.0, 30.0, 40.0, 50.0])?;
    //! let prize = Function::new(|[start]| {
    //!     let next = |(n, steps): (Int, Int)| (n.rem_floor(2).eq(0).choose(n.div_floor(2), n * 3 + 1), steps + 1);
    //!     let (_, steps) = while_loop((Int::floor(start), Int::from(0)), |(n, _)| n.gt(1), next);
    //!     prizes.get(steps)
    //! })?;
    //! let device = Device::open(ComputeBackend::CpuMulti.resolve())?;
    //! let y = elementwise::apply::<f64>(&device, &prize, &[(&[4.0, 5.0, 27.0]).into()], &Default::default())?;
    //! assert_eq!(y.as_slice()?[..2], [20.0, 50.0]);
    //! // 27 takes 111 steps, which is no index of the array, so that member alone fails.
    //! assert!(y.as_slice()?[2].is_nan());
    //! # Ok::<(), tercet::Error>(())
    //! ```

    pub use tercet_program::{
        Carried, ComplexExpr, Condition, Expr, Function, Int, Interpolation, IntoOutputs,
        LocalArray, Outside, SharedArray, Table, fori_loop, special, while_loop, while_loop_up_to,
    };
}
