//! Which backends can be opened on this machine.

use tercet_core::DType;

use crate::kind::NAMES;
use crate::{ComputeBackend, Device, DeviceBuilder};

impl ComputeBackend {
    /// This backend if it is there, else the next one down that is. Each step down is logged.
    #[must_use]
    pub fn resolve(self) -> Self {
        let lower = match self {
            Self::Serial => return self,
            Self::CpuMulti => Self::Serial,
            Self::Gpu => Self::CpuMulti,
        };
        match Device::builder().threads(crate::ThreadCount::Fixed(1)).open(self) {
            Ok(_) => self,
            Err(reason) => {
                tracing::warn!("stepping down from {} to {}: {reason}", self.name(), lower.name());
                lower.resolve()
            }
        }
    }
}

/// Whether a backend can be opened on this machine.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct BackendInfo {
    /// The name that opens it.
    pub name: String,
    /// Whether it opens.
    pub available: bool,
    /// Why it does not.
    pub reason: Option<String>,
    /// Its hardware, in words.
    pub device: Option<String>,
    /// Whether it is a program that stands in for a GPU.
    pub software: bool,
    /// The real types that it computes in.
    pub precisions: Vec<DType>,
    /// For a GPU, whether it passed `tercet check` here, or else its API has run on a card.
    pub qualified: bool,
    /// The vendor's libraries that can take the place of Tercet's kernels.
    pub libraries: Vec<LibraryInfo>,
}

/// Whether a backend uses one of its vendor's libraries.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct LibraryInfo {
    /// Such as `cuBLAS`.
    pub name: String,
    /// Whether it is used.
    pub active: bool,
    /// Why it is, or is not.
    pub reason: String,
}

/// A GPU's `qualified` and `libraries`.
#[cfg(gpu)]
fn trust(device: &Device) -> Option<(bool, Vec<LibraryInfo>)> {
    use tercet_gpu::driver::{Library, LibraryState, Standing};
    let entry = crate::gpu::entry_of(device)?;
    let info = |state: &LibraryState| LibraryInfo {
        name: state.name.to_owned(),
        active: state.is_on(),
        reason: match &state.standing {
            Standing::Missing { reason, .. } => reason,
            Standing::Unchecked => "`tercet check` has not passed with it on this machine",
            Standing::Passed => "`tercet check` has passed with it on this machine",
            Standing::TurnedOn | Standing::TurnedOff => "TERCET_VENDOR_LIBRARIES says so",
        }
        .to_owned(),
    };
    let gpu = entry.open().ok()?;
    Some((
        entry.is_qualified(),
        Library::ALL.into_iter().filter_map(|kind| gpu.library(kind)).map(info).collect(),
    ))
}

#[cfg(not(gpu))]
fn trust(_: &Device) -> Option<(bool, Vec<LibraryInfo>)> {
    None
}

/// Whether a hardware GPU is there. The drivers are asked once, and no device is opened.
pub fn gpu_adapter_present() -> bool {
    #[cfg(gpu)]
    return crate::gpu::find("gpu", crate::kind::Wanted { index: Some(0), turn: 0 }).is_ok();
    #[cfg(not(gpu))]
    false
}

/// Every backend by name, and then each further device, such as `vulkan:1`. It opens them all.
pub fn backends() -> Vec<BackendInfo> {
    Device::builder().backends()
}

impl DeviceBuilder {
    /// [`backends`], as these settings would open them.
    pub fn backends(&self) -> Vec<BackendInfo> {
        let mut all: Vec<_> = NAMES.iter().map(|name| self.describe(name)).collect();
        #[cfg(gpu)]
        for entry in crate::gpu::APIS.into_iter().flat_map(crate::gpu::entries).flatten() {
            let api = entry.adapter.api();
            if !crate::gpu::find(api, self.wanted).is_ok_and(|default| std::ptr::eq(default, entry))
            {
                all.push(self.describe(&format!("{api}:{}", entry.index)));
            }
        }
        all.shrink_to_fit();
        all
    }

    fn describe(&self, name: &str) -> BackendInfo {
        let opened = self.clone().fast_mode(false).open_named(name);
        let device = opened.as_ref().ok();
        let computes = |dtype: &DType| {
            device.is_some_and(|device| device.backend().admit("backends", *dtype).is_ok())
        };
        let (qualified, libraries) =
            device.and_then(trust).unwrap_or((device.is_some(), Vec::new()));
        BackendInfo {
            qualified,
            libraries,
            name: name.to_owned(),
            available: device.is_some(),
            reason: opened.as_ref().err().map(ToString::to_string),
            device: device.map(|device| device.hardware().to_owned()),
            software: device.is_some_and(|device| device.backend().is_software()),
            precisions: [DType::F32, DType::F64].into_iter().filter(computes).collect(),
        }
    }
}
