//! CUDA and HIP. Their functions mirror each other, so one driver serves both, with two sets of names.
//! Everything of the vendors' is loaded at run time, and a build needs none of it.

#![expect(unsafe_code, reason = "the vendors' libraries are C")]

mod card;
mod compiler;
mod driver;
mod graph;
mod launch;
mod libraries;
mod loading;
mod runtime;
mod transfer;

use std::env;
use std::ffi::c_int;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use card::Card;
pub use compiler::Compiler;
use libraries::Libraries;
pub use loading::{Search, Signature};
use runtime::{Listing, Runtime};
use tercet_core::{Error, ErrorKind, Result};
use tercet_gpu::Driver;
use tercet_gpu::driver::{Description, Kind, Limits, MAX_PARAMETER_BYTES};
use transfer::Staging;

use crate::Adapter;
use crate::store::Store;

/// A launch takes 4096 bytes of arguments: the parameters, and an address and a size for each buffer.
const MAX_BINDINGS: usize = (4096 - MAX_PARAMETER_BYTES) / 12;

/// Every card of both vendors gives a workgroup this much without being asked.
const WORKGROUP_BYTES: usize = 48 << 10;

/// HIP takes fewer than 2³² threads in a launch, and a workgroup has up to 1024.
const MAX_GROUPS: usize = (1 << 22) - 1;

/// Whose API it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Vendor {
    /// NVIDIA's.
    Cuda,
    /// AMD's.
    Hip,
}

impl Vendor {
    /// NVIDIA's of two things or AMD's, or the only one.
    fn pick<T: Copy>(self, choices: &[T]) -> T {
        choices[(self as usize).min(choices.len() - 1)]
    }

    /// The backend's name.
    pub fn api(self) -> &'static str {
        self.pick(&["cuda", "hip"])
    }

    fn compiler(self) -> &'static str {
        self.pick(&["NVRTC", "hipRTC"])
    }

    fn path_variable(self) -> &'static str {
        self.pick(&["TERCET_CUDA_PATH", "TERCET_HIP_PATH"])
    }

    /// The variable that hides some of its cards, and its value, if one is set.
    pub fn visible_devices(self) -> Option<(&'static str, String)> {
        let names: &[_] = self.pick(&[
            &["CUDA_VISIBLE_DEVICES"][..],
            &[
                "HIP_VISIBLE_DEVICES",
                "ROCR_VISIBLE_DEVICES",
                "CUDA_VISIBLE_DEVICES",
                "GPU_DEVICE_ORDINAL",
            ],
        ]);
        names.iter().find_map(|&name| Some((name, env::var(name).ok()?)))
    }

    /// Of a library's files in CUDA 12 and 13, or in ROCm 6 and 7, those that work with this driver.
    /// A newer CUDA driver runs an older toolkit, but AMD's libraries each need their own runtime.
    fn suiting(self, driver: c_int, [older, newer]: [&[&'static str]; 2]) -> Vec<&'static str> {
        match self {
            Self::Cuda if driver >= 13_000 => [older, newer].concat(),
            Self::Hip if driver >= 70_000_000 => newer.to_vec(),
            _ => older.to_vec(),
        }
    }

    /// How to get its compiler and its libraries.
    fn toolkit_advice(self) -> &'static str {
        self.pick(&[
            "Run `pip install \"tercet[cuda]\"`, or set TERCET_CUDA_PATH to a CUDA toolkit of release 12 or 13",
            "Install ROCm 6 or 7, or set TERCET_HIP_PATH to its folder",
        ])
    }

    fn unavailable(self, reason: impl std::fmt::Display) -> Error {
        Error::new(
            ErrorKind::Unavailable,
            format!("{}: {reason}. Until then, use the cpu backend.", self.api()),
        )
    }

    /// Every function that is called, with the header that declares it.
    pub fn signatures(self) -> Vec<(&'static str, Vec<Signature>)> {
        let mut all = vec![
            (self.pick(&["cuda.h", "hip/hip_runtime_api.h"]), runtime::signatures(self)),
            (self.pick(&["nvrtc.h", "hip/hiprtc.h"]), compiler::signatures(self)),
        ];
        all.extend(libraries::signatures(self));
        all
    }
}

/// What the environment decides.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    /// Where the vendor's libraries are.
    pub search: Search,
    /// Where kernels and the outcomes of checks are kept.
    pub store: Store,
    /// The value of `TERCET_VENDOR_LIBRARIES`.
    pub libraries: String,
}

impl Settings {
    /// `packages` are folders of Python packages, among which the vendor's wheels may be.
    pub fn from_environment(vendor: Vendor, packages: &[PathBuf]) -> Self {
        Self {
            search: Search::from_environment(vendor, packages),
            store: Store::from_environment(),
            libraries: env::var_os(libraries::VARIABLE)
                .unwrap_or_default()
                .to_string_lossy()
                .into_owned(),
        }
    }
}

struct NativeAdapter {
    runtime: Arc<Runtime>,
    listing: Listing,
    /// The compiler, and what it compiles for.
    compiler: Result<(Arc<Compiler>, String)>,
    settings: Settings,
}

/// A vendor's cards in its own order, or what is missing and how to get it.
pub fn adapters(vendor: Vendor, settings: &Settings) -> Result<Vec<Box<dyn Adapter>>> {
    let runtime = Arc::new(Runtime::load(vendor, &settings.search).map_err(|cause| {
        vendor.unavailable(match vendor {
            Vendor::Cuda => format!(
                "NVIDIA's driver is missing: {cause}. Install it, or in a container pass the card in (docker --gpus, apptainer --nv)"
            ),
            Vendor::Hip => format!("AMD's HIP runtime is missing: {cause}. {}", vendor.toolkit_advice()),
        })
    })?);
    if vendor == Vendor::Cuda && runtime.version < 12_000 {
        return Err(vendor
            .unavailable("NVIDIA's driver is too old for CUDA 12. Install release 525 or later"));
    }
    let listings = runtime
        .cards()
        .map_err(|cause| vendor.unavailable(format!("the driver does not start ({cause})")))?;
    if listings.is_empty() {
        let hidden =
            vendor.visible_devices().map(|(name, value)| format!(", and {name} is {value:?}"));
        let hidden = hidden.unwrap_or_default();
        return Err(vendor.unavailable(format!("the driver shows no card{hidden}")));
    }
    let compiler = Compiler::load(vendor, &settings.search, runtime.version).map(Arc::new);
    let adapter = |listing: Listing| {
        let compiler = compiler
            .clone()
            .and_then(|found| Ok((found.clone(), found.target(&listing.architecture)?)));
        let compiler = compiler.map_err(|cause| {
            let (name, advice) = (vendor.compiler(), vendor.toolkit_advice());
            vendor.unavailable(format!(
                "{} needs the compiler {name}, but {cause}. {advice}",
                listing.name
            ))
        });
        Box::new(NativeAdapter {
            runtime: runtime.clone(),
            listing,
            compiler,
            settings: settings.clone(),
        }) as _
    };
    Ok(listings.into_iter().map(adapter).collect())
}

impl Adapter for NativeAdapter {
    fn api(&self) -> &'static str {
        self.runtime.vendor.api()
    }

    fn name(&self) -> &str {
        &self.listing.name
    }

    fn kind(&self) -> Kind {
        if self.listing.is_integrated { Kind::Integrated } else { Kind::Discrete }
    }

    fn identity(&self) -> String {
        let compiler = self.compiler.as_ref().map_or("", |(compiler, _)| &compiler.identity);
        // All of NVIDIA's drivers for one release of CUDA give the same number as their version.
        let module = std::fs::read_to_string("/proc/driver/nvidia/version").unwrap_or_default();
        let module = module.lines().next().unwrap_or_default();
        format!("{}, {}, {compiler}, {module}", self.listing.name, self.listing.architecture)
    }

    fn is_complete(&self) -> bool {
        self.compiler.is_ok()
    }

    fn open(&self, index: usize, with_f64: bool) -> Result<Box<dyn Driver>> {
        let (compiler, target) = self.compiler.clone()?;
        let card = Card::open(self.runtime.clone(), &self.listing)?;
        let description = Description {
            api: self.api(),
            index,
            name: self.name().to_owned(),
            kind: self.kind(),
            has_f64: with_f64,
            has_functions: true,
            has_subgroups: true,
            limits: Limits {
                buffer_bytes: self.listing.bytes,
                binding_bytes: self.listing.bytes,
                workgroup_bytes: WORKGROUP_BYTES,
                threads: 1024,
                bindings: MAX_BINDINGS,
                groups: MAX_GROUPS,
            },
        };
        Ok(Box::new(driver::NativeDriver {
            libraries: Libraries::new(&card, &self.settings, self.subject(with_f64))?,
            staging: Mutex::new(card.current(|_| Staging::new(&card))?),
            graphs: Mutex::default(),
            store: self.settings.store.clone(),
            card,
            description,
            compiler,
            target,
        }))
    }
}
