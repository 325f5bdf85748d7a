//! Opening a backend.

use std::ops::Deref;
use std::str::FromStr;
use std::sync::Arc;

use tercet_core::{Context, Error, ErrorKind, Result};
use tercet_serial::Serial;

use crate::backends::NAMES;
use crate::{ComputeBackend, ThreadCount};

/// An open backend. It dereferences to the [`Context`] that every kernel takes.
///
/// Keep one for as long as you compute: it owns the threads. Clones share them.
///
/// ```
/// # use tercet::{ComputeBackend, Device};
/// let oracle = Device::open(ComputeBackend::Serial)?;
/// assert_eq!(oracle.name(), "serial".parse::<Device>()?.name());
/// # Ok::<(), tercet::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Device(Context);

impl Device {
    /// Opens a backend, or says why it cannot. It never steps down to another.
    pub fn open(backend: ComputeBackend) -> Result<Self> {
        Self::builder().open(backend)
    }

    /// Starts from the default settings.
    pub fn builder() -> DeviceBuilder {
        DeviceBuilder::default()
    }
}

impl Deref for Device {
    type Target = Context;

    fn deref(&self) -> &Context {
        &self.0
    }
}

impl FromStr for Device {
    type Err = Error;

    /// [`DeviceBuilder::open_named`] with the default settings.
    fn from_str(name: &str) -> Result<Self> {
        Self::builder().open_named(name)
    }
}

/// Settings for opening a [`Device`].
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct DeviceBuilder {
    threads: ThreadCount,
}

impl DeviceBuilder {
    /// The CPU backend's budget.
    #[must_use]
    pub fn threads(self, threads: ThreadCount) -> Self {
        Self { threads }
    }

    /// Opens a backend, or says why it cannot.
    pub fn open(&self, backend: ComputeBackend) -> Result<Device> {
        self.open_named(backend.name())
    }

    /// Opens `serial`, `cpu`, `gpu`, `cuda`, `hip`, `vulkan`, `metal` or `dx12`.
    pub fn open_named(&self, name: &str) -> Result<Device> {
        let name = name.trim().to_ascii_lowercase();
        let context = match name.as_str() {
            "serial" => Context::new(Arc::new(Serial)),
            #[cfg(feature = "cpu")]
            "cpu" => tercet_cpu::open(self.threads.resolve()?, tercet_cpu::SimdLevel::best()),
            name if NAMES.contains(&name) => {
                let other = if cfg!(feature = "cpu") { "cpu" } else { "serial" };
                return Err(Error::new(
                    ErrorKind::Unavailable,
                    format!("{name}: this build does not have it. Use the {other} backend."),
                ));
            }
            _ => {
                return Err(Error::invalid(format!(
                    "there is no backend {name:?}. The names are {}.",
                    NAMES.join(", ")
                )));
            }
        };
        Ok(Device(context))
    }
}
