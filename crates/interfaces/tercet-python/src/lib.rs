//! `tercet._native`. The Python package converts arguments and allocates results; this runs calls.

mod argument;
mod arrays;
mod callback;
mod device;
mod dlpack;
mod errors;
mod fft;
mod gas;
mod green;
mod hamiltonian;
mod kpm;
mod krylov;
mod leaves;
mod linalg;
mod media;
mod operand;
mod operator;
mod optics;
mod propagation;
mod pulses;
mod raman;
mod resident;
mod solvers;
mod sparse;
mod tb;
mod trace;

use std::ffi::OsString;

use pyo3::prelude::*;
use pyo3::types::PyDict;
use tracing::Level;

#[pyfunction]
fn build_info(py: Python<'_>) -> PyResult<Bound<'_, PyDict>> {
    let (build, info) = (tercet::build_info(), PyDict::new(py));
    info.set_item("version", build.version)?;
    info.set_item("commit", build.commit)?;
    info.set_item("compiler", build.compiler)?;
    info.set_item("target", build.target)?;
    info.set_item("profile", build.profile)?;
    info.set_item("features", build.features)?;
    info.set_item("simd", build.simd)?;
    Ok(info)
}

#[pyfunction]
fn gpu_adapter_present(py: Python<'_>) -> bool {
    py.detach(tercet::gpu_adapter_present)
}

#[pyfunction]
fn set_package_folders(folders: Vec<std::path::PathBuf>) {
    tercet::routes::set_package_folders(folders);
}

#[pyfunction]
fn run_command(py: Python<'_>, command_line: Vec<OsString>) -> u8 {
    py.detach(|| tercet_cli::run(command_line))
}

/// Hands one of Tercet's messages to `logging.getLogger("tercet")`.
fn log(level: Level, message: &str) {
    let level = match level {
        Level::ERROR => 40,
        Level::WARN => 30,
        Level::INFO => 20,
        _ => 10,
    };
    Python::try_attach(|py| {
        let logger =
            py.import("logging").and_then(|logging| logging.call_method1("getLogger", ("tercet",)));
        if let Err(error) =
            logger.and_then(|logger| logger.call_method1("log", (level, "%s", message)))
        {
            error.write_unraisable(py, None);
        }
    });
}

#[pymodule(name = "_native")]
fn native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    // This fails only on a second import, when the bridge is already there.
    let _ = tracing::subscriber::set_global_default(tercet_cli::events::Forward(log));
    module.add_function(wrap_pyfunction!(build_info, module)?)?;
    module.add_function(wrap_pyfunction!(run_command, module)?)?;
    module.add_function(wrap_pyfunction!(linalg::eigh, module)?)?;
    module.add_function(wrap_pyfunction!(linalg::eigh_workload, module)?)?;
    module.add_function(wrap_pyfunction!(resident::copy, module)?)?;
    module.add_function(wrap_pyfunction!(gpu_adapter_present, module)?)?;
    module.add_function(wrap_pyfunction!(set_package_folders, module)?)?;
    module.add_function(wrap_pyfunction!(dlpack::to_capsule, module)?)?;
    module.add_function(wrap_pyfunction!(dlpack::from_capsule, module)?)?;
    module.add_function(wrap_pyfunction!(trace::operate, module)?)?;
    module.add_function(wrap_pyfunction!(trace::record_host, module)?)?;
    module.add_function(wrap_pyfunction!(arrays::apply, module)?)?;
    module.add_function(wrap_pyfunction!(arrays::update, module)?)?;
    module.add_function(wrap_pyfunction!(arrays::apply_stencil, module)?)?;
    module.add_function(wrap_pyfunction!(arrays::function_workload, module)?)?;
    module.add_function(wrap_pyfunction!(arrays::along, module)?)?;
    module.add_function(wrap_pyfunction!(arrays::take, module)?)?;
    module.add_function(wrap_pyfunction!(linalg::factorise, module)?)?;
    module.add_function(wrap_pyfunction!(linalg::gemm, module)?)?;
    module.add_function(wrap_pyfunction!(linalg::matmul_workload, module)?)?;
    module.add_function(wrap_pyfunction!(linalg::vdot, module)?)?;
    module.add_function(wrap_pyfunction!(linalg::norm, module)?)?;
    module.add_function(wrap_pyfunction!(linalg::axpy, module)?)?;
    module.add_function(wrap_pyfunction!(fft::fft_workload, module)?)?;
    module.add_function(wrap_pyfunction!(arrays::draw, module)?)?;
    module.add_function(wrap_pyfunction!(solvers::search, module)?)?;
    module.add_function(wrap_pyfunction!(solvers::polyroots, module)?)?;
    module.add_function(wrap_pyfunction!(solvers::quad, module)?)?;
    module.add_function(wrap_pyfunction!(solvers::fixed_quad, module)?)?;
    module.add_function(wrap_pyfunction!(solvers::derivative, module)?)?;
    module.add_function(wrap_pyfunction!(solvers::solve_ivp, module)?)?;
    module.add_function(wrap_pyfunction!(kpm::evolve, module)?)?;
    module.add_function(wrap_pyfunction!(kpm::moments_workload, module)?)?;
    module.add_function(wrap_pyfunction!(krylov::solve, module)?)?;
    module.add_function(wrap_pyfunction!(krylov::eigsh, module)?)?;
    module.add_function(wrap_pyfunction!(krylov::preconditioner, module)?)?;
    module.add_function(wrap_pyfunction!(callback::custom, module)?)?;
    module.add_function(wrap_pyfunction!(hamiltonian::plane_waves, module)?)?;
    module.add_function(wrap_pyfunction!(hamiltonian::grid_shape, module)?)?;
    module.add_function(wrap_pyfunction!(green::surface, module)?)?;
    module.add_function(wrap_pyfunction!(green::transmission, module)?)?;
    module.add_function(wrap_pyfunction!(green::resolvent, module)?)?;
    module.add_function(wrap_pyfunction!(tb::fermi_level, module)?)?;
    module.add_function(wrap_pyfunction!(tb::density_matrix, module)?)?;
    module.add_function(wrap_pyfunction!(tb::rpa, module)?)?;
    module.add_function(wrap_pyfunction!(propagation::propagate, module)?)?;
    leaves::register(module)?;
    optics::register(module)?;
    pulses::register(module)?;
    media::register(module)?;
    module.add_class::<gas::Gas>()?;
    module.add_class::<hamiltonian::Hamiltonian>()?;
    module.add_class::<operator::Operator>()?;
    module.add_class::<fft::Plan>()?;
    module.add_class::<fft::Basis>()?;
    module.add_class::<kpm::Moments>()?;
    module.add_class::<sparse::Matrix>()?;
    module.add_class::<trace::Value>()?;
    module.add_class::<trace::Function>()?;
    module.add_class::<trace::Table>()?;
    module.add_class::<resident::Resident>()?;
    module.add_class::<device::Builder>()?;
    module.add_class::<device::Device>()?;
    module.add_class::<device::Record>()?;
    module.add_class::<device::Workload>()?;
    module.add_class::<tb::Model>()
}
