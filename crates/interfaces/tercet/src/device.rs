//! Opening a backend.

use std::ops::Deref;
use std::str::FromStr;
use std::sync::Arc;

use tercet_core::{Context, Error, Result};
use tercet_serial::Serial;

use crate::kind::{NAMES, Wanted, not_built};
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
pub struct Device(pub(crate) Context);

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
#[cfg_attr(not(gpu), expect(dead_code, reason = "only GPUs have a fast mode"))]
pub struct DeviceBuilder {
    pub(crate) threads: ThreadCount,
    pub(crate) wanted: Wanted,
    fast_mode: bool,
}

impl DeviceBuilder {
    /// The CPU backend's budget.
    #[must_use]
    pub fn threads(self, threads: ThreadCount) -> Self {
        Self { threads, ..self }
    }

    /// Which GPU to open, where the name has no index. By default `TERCET_DEVICE`, else 0, the best.
    #[must_use]
    pub fn device_index(self, index: usize) -> Self {
        Self { wanted: Wanted { index: Some(index), ..self.wanted }, ..self }
    }

    /// Lets a GPU without `f64` store and compute doubles as singles, where it would refuse them.
    ///
    /// It warns once, and marks each such call in the records. Other devices are unaffected.
    #[must_use]
    pub fn fast_mode(self, fast_mode: bool) -> Self {
        Self { fast_mode, ..self }
    }

    /// Opens a backend, or says why it cannot.
    pub fn open(&self, backend: ComputeBackend) -> Result<Device> {
        self.open_named(backend.name())
    }

    /// Opens `serial`, `cpu`, `gpu`, `cuda`, `hip`, `vulkan`, `metal` or `dx12`. The name of a GPU
    /// backend may end in a device's index, as in `vulkan:1`.
    pub fn open_named(&self, name: &str) -> Result<Device> {
        let whole = name.trim().to_ascii_lowercase();
        let context = match split_index(&whole)? {
            ("serial", None) => Context::new(Arc::new(Serial)),
            #[cfg(feature = "cpu")]
            ("cpu", None) => {
                tercet_cpu::open(self.threads.resolve()?, tercet_cpu::SimdLevel::best())
            }
            (name @ ("serial" | "cpu"), Some(_)) => {
                return Err(Error::invalid(format!("{name} takes no device index.")));
            }
            #[cfg(gpu)]
            (name @ ("gpu" | "cuda" | "hip" | "vulkan" | "metal" | "dx12"), index) => {
                let wanted = Wanted { index: index.or(self.wanted.index), ..self.wanted };
                crate::gpu::find(name, wanted)?.open()?.backend(self.fast_mode)
            }
            ("auto", _) => {
                return Err(Error::invalid(
                    "auto is a choice for each workload, and not a device: it takes no index, and cannot be opened by name.",
                ));
            }
            (name, _) if NAMES.contains(&name) => return Err(not_built(name)),
            (name, _) => {
                return Err(Error::invalid(format!(
                    "there is no backend {name:?}. The names are {}.",
                    NAMES.join(", ")
                )));
            }
        };
        Ok(Device(context))
    }
}

fn split_index(name: &str) -> Result<(&str, Option<usize>)> {
    let Some((api, index)) = name.split_once(':') else {
        return Ok((name, None));
    };
    let index = index.trim().parse().map_err(|_| {
        Error::invalid(format!(
            "in the backend {name:?}, an index must follow the colon, as in vulkan:1."
        ))
    })?;
    Ok((api.trim(), Some(index)))
}
