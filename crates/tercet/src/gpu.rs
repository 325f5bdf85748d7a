//! The GPUs of this process. Each is found once, opened once, and never closed.

use std::env;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use tercet_core::{Error, ErrorKind, Result};
use tercet_drivers::Adapter;
use tercet_gpu::Device;
use tercet_gpu::driver::Kind;

/// One device, and the outcome of opening it.
pub(crate) struct Entry {
    pub adapter: Box<dyn Adapter>,
    /// Its place among its API's devices, of which the better kinds come first.
    pub index: usize,
    opened: OnceLock<Result<Arc<Device>>>,
}

impl Entry {
    pub fn open(&self) -> Result<Arc<Device>> {
        let with_f64 = env::var_os("TERCET_NO_GPU_FLOAT64")
            .is_none_or(|value| value.is_empty() || value == "0");
        let device = self
            .opened
            .get_or_init(|| Device::open(self.adapter.open(self.index, with_f64)?))
            .clone()?;
        device.health().map(|()| device)
    }

    pub fn is_software(&self) -> bool {
        self.adapter.kind() == Kind::Software
    }
}

/// Every device, the better kinds first.
pub(crate) fn entries(name: &str) -> Result<&'static [Entry]> {
    static OWNER: AtomicU32 = AtomicU32::new(0);
    static ENTRIES: OnceLock<Vec<Entry>> = OnceLock::new();
    // This comes before any lock, since a forked child may have inherited one that is held.
    let process = std::process::id();
    if OWNER.compare_exchange(0, process, Relaxed, Relaxed).is_err_and(|owner| owner != process) {
        return Err(tercet_gpu::forked(name));
    }
    Ok(ENTRIES.get_or_init(|| {
        // New hardware is one more list here.
        let mut adapters = tercet_drivers::wgpu::adapters();
        adapters.sort_by_key(|adapter| adapter.kind());
        let mut entries: Vec<Entry> = Vec::new();
        for adapter in adapters {
            let index = entries.iter().filter(|entry| entry.adapter.api() == adapter.api()).count();
            entries.push(Entry { adapter, index, opened: OnceLock::new() });
        }
        entries
    }))
}

/// Device `index` of an API, or of the hardware of all APIs if the name is `gpu`.
pub(crate) fn find(name: &str, index: Option<usize>) -> Result<&'static Entry> {
    let all = entries(name)?;
    let named: Vec<_> = all
        .iter()
        .filter(
            |entry| if name == "gpu" { !entry.is_software() } else { entry.adapter.api() == name },
        )
        .collect();
    let index = index.map_or_else(index_from_environment, Ok)?;
    let reason = match (named.get(index), all.first()) {
        (Some(entry), _) => return Ok(entry),
        _ if !named.is_empty() => {
            let known: Vec<_> = named
                .iter()
                .enumerate()
                .map(|(index, entry)| format!("{index} is {}", entry.adapter.name()))
                .collect();
            format!("there is no device {index}; {}", known.join(", "))
        }
        (_, Some(entry)) if name == "gpu" => {
            format!(
                "the only device is a software one, {}, which is used only as \"{}\"",
                entry.adapter.name(),
                entry.adapter.api()
            )
        }
        _ => "no driver with a device was found".to_owned(),
    };
    Err(Error::new(ErrorKind::Unavailable, format!("{name}: {reason}. Use the cpu backend.")))
}

fn index_from_environment() -> Result<usize> {
    match env::var_os("TERCET_DEVICE").unwrap_or_default().to_string_lossy().trim() {
        "" => Ok(0),
        text => text.parse().map_err(|_| {
            Error::invalid(format!(
                "TERCET_DEVICE is {text:?}, but it must be a device's index, such as 0."
            ))
        }),
    }
}
