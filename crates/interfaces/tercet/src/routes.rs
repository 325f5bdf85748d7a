//! What the command and the Python package need beyond the stable interface. It may change at any time.

use tercet_core::{Context, Result};

pub use crate::packages::set_package_folders;

/// The same settings for the worker with this number among those of a machine, which share out its GPUs.
pub fn in_turn(mut builder: crate::DeviceBuilder, turn: usize) -> crate::DeviceBuilder {
    builder.wanted.turn = turn;
    builder
}

/// One way for a device to compute, which is checked apart from the others.
pub struct Route {
    /// The device, held to this way.
    pub device: Context,
    /// The vendor's library and the kernels that reach it, or `None` for Tercet's own.
    pub library: Option<(&'static str, &'static [&'static str])>,
    /// Whether it is used even if its check fails.
    pub is_used_anyway: bool,
    /// What the outcome of its check is kept under, if it is kept.
    pub subject: Option<String>,
}

impl Route {
    /// Tercet's own kernels on a device, and then each library that is there and not turned off.
    pub fn all(device: &Context) -> Result<Vec<Self>> {
        #[cfg(gpu)]
        if let Some(entry) = crate::gpu::entry_of(device) {
            use tercet_gpu::driver::{Library, Standing};
            let gpu = entry.open()?;
            let own = Self {
                device: gpu.backend_with(None),
                library: None,
                is_used_anyway: true,
                subject: Some(entry.subject()),
            };
            let route = |library: Library| {
                let state = gpu.library(library)?;
                (state.is_on() || state.standing == Standing::Unchecked).then(|| Self {
                    device: gpu.backend_with(Some(library)),
                    library: Some((state.name, library.kernels())),
                    is_used_anyway: state.standing == Standing::TurnedOn,
                    subject: Some(state.subject.clone()),
                })
            };
            return Ok([own]
                .into_iter()
                .chain(Library::ALL.into_iter().filter_map(route))
                .collect());
        }
        Ok(vec![Self {
            device: device.clone(),
            library: None,
            is_used_anyway: true,
            subject: None,
        }])
    }

    /// Keeps the outcome of its check, for later processes on this machine.
    #[cfg(gpu)]
    pub fn conclude(&self, passed: bool) -> std::io::Result<()> {
        let store = tercet_drivers::store::Store::from_environment();
        self.subject.as_ref().map_or(Ok(()), |subject| store.set_passed(subject, passed))
    }

    /// There is nothing to keep.
    #[cfg(not(gpu))]
    pub fn conclude(&self, _passed: bool) -> std::io::Result<()> {
        Ok(())
    }
}
