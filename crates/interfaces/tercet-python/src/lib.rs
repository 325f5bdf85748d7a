//! `tercet._native`. It converts Python's values, and passes each call on to `tercet-dynamic` or to the facade.

/// Adds functions to a module.
macro_rules! add_functions {
    ($module:ident, $($function:path),* $(,)?) => {
        $($module.add_function(wrap_pyfunction!($function, $module)?)?;)*
    };
}

mod arguments;
mod array;
mod basis;
mod callback;
mod control;
mod decompose;
mod destinations;
mod device;
mod dlpack;
mod errors;
mod fft;
mod gas;
mod green;
mod hamiltonian;
mod inverses;
mod ivp;
mod kpm;
mod krylov;
mod leaves;
mod linalg;
mod media;
mod namespace;
mod operand;
mod operator;
mod optics;
mod propagation;
mod pulses;
mod raman;
mod session;
mod settings;
mod solved;
mod solvers;
mod sparse;
mod systems;
mod tb;
mod trace;
mod transport;

use std::ffi::OsString;

use pyo3::prelude::*;
use pyo3::types::PyDict;
use tracing::Level;

#[pyfunction]
fn build_info(py: Python<'_>) -> PyResult<Bound<'_, PyDict>> {
    let build = tercet::build_info();
    let info = PyDict::new(py);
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
    add_functions!(module, build_info, run_command, gpu_adapter_present, set_package_folders);
    add_functions!(module, basis::fft_workload);
    add_functions!(module, callback::custom);
    add_functions!(module, dlpack::to_capsule, dlpack::from_capsule, dlpack::sharing_terms);
    add_functions!(module, fft::transform);
    add_functions!(module, green::surface, green::transmission, green::resolvent);
    add_functions!(module, hamiltonian::plane_waves, hamiltonian::grid_shape);
    add_functions!(module, kpm::evolve, kpm::moments_workload);
    add_functions!(module, krylov::solve, krylov::fista, krylov::eigsh, krylov::eigs);
    add_functions!(module, inverses::preconditioner, inverses::factorize);
    add_functions!(module, propagation::propagate);
    add_functions!(
        module,
        solvers::search,
        solvers::polyroots,
        solvers::quad,
        solvers::fixed_quad,
        solvers::derivative,
        ivp::solve_ivp,
        ivp::dense_output,
        systems::solve_system
    );
    add_functions!(module, tb::fermi_level, tb::density_matrix, tb::rpa);
    add_functions!(module, transport::hall_conductivity, transport::hall_conductivity_within);
    add_functions!(
        module,
        transport::optical_conductivity,
        transport::lead,
        transport::surface_spectrum
    );
    add_functions!(module, transport::sample_conductivity, transport::conductivity_at);
    add_functions!(module, trace::operate, trace::operations_so_far, trace::record_host);
    add_functions!(
        module,
        control::join,
        control::pick,
        control::position,
        control::recorded_nodes,
        control::record_loop,
        control::unless
    );
    linalg::register(module)?;
    decompose::register(module)?;
    namespace::register(module)?;
    settings::register(module)?;
    leaves::register(module)?;
    optics::register(module)?;
    pulses::register(module)?;
    media::register(module)?;
    module.add_class::<gas::Gas>()?;
    module.add_class::<hamiltonian::Hamiltonian>()?;
    module.add_class::<operator::Operator>()?;
    module.add_class::<basis::Basis>()?;
    module.add_class::<inverses::Multigrid>()?;
    module.add_class::<kpm::Moments>()?;
    module.add_class::<sparse::Matrix>()?;
    module.add_class::<trace::Value>()?;
    module.add_class::<trace::Function>()?;
    module.add_class::<trace::HostFunction>()?;
    module.add_class::<trace::Table>()?;
    module.add_class::<control::SharedArray>()?;
    module.add_class::<array::Resident>()?;
    module.add_class::<device::Call>()?;
    module.add_class::<device::Device>()?;
    module.add_class::<arguments::Arguments>()?;
    module.add_class::<device::Workload>()?;
    module.add_class::<tb::Model>()
}
