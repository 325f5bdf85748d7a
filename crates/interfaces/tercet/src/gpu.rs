//! The GPUs of this process. Each is found once, opened once, and never closed.

use std::env;
use std::sync::{Arc, OnceLock};

use tercet_core::{Context, Error, ErrorKind, Process, Result};
use tercet_drivers::Adapter;
use tercet_drivers::store::Store;
use tercet_gpu::driver::Kind;
use tercet_gpu::{Device, Tuning};

use crate::kind::{Wanted, not_built};

/// The APIs of the cards' makers, and then the portable ones.
pub(crate) const APIS: [&str; 5] = ["cuda", "hip", "vulkan", "metal", "dx12"];

/// The APIs through which Tercet has run on hardware.
const QUALIFIED: [&str; 2] = ["cuda", "vulkan"];

/// One device, and the outcome of opening it.
pub(crate) struct Entry {
    pub adapter: Box<dyn Adapter>,
    /// Its place among its API's devices.
    pub index: usize,
    with_f64: bool,
    opened: OnceLock<Result<Arc<Device>>>,
}

impl Entry {
    pub fn open(&self) -> Result<Arc<Device>> {
        let open = || {
            let changes = env::var_os(Tuning::VARIABLE).unwrap_or_default();
            let tuning = Tuning::new(self.adapter.kind(), &changes.to_string_lossy())?;
            Device::open(self.adapter.open(self.index, self.with_f64)?, tuning)
        };
        let device = self.opened.get_or_init(open).clone()?;
        device.health().map(|()| device)
    }

    /// What the outcome of a check is kept under.
    pub fn subject(&self) -> String {
        self.adapter.subject(self.with_f64)
    }

    fn outcome(&self) -> Option<bool> {
        Store::from_environment().outcome(&self.subject())
    }

    pub fn is_qualified(&self) -> bool {
        self.outcome().unwrap_or(QUALIFIED.contains(&self.adapter.api()))
    }
}

/// New hardware is one more arm here.
fn adapters(api: &str) -> Result<Vec<Box<dyn Adapter>>> {
    #[cfg(native_gpu)]
    use tercet_drivers::native;
    #[cfg(native_gpu)]
    let native = |vendor| {
        let packages = crate::packages::PACKAGES.get().map_or(&[][..], Vec::as_slice);
        native::adapters(vendor, &native::Settings::from_environment(vendor, packages))
    };
    match api {
        #[cfg(feature = "cuda")]
        "cuda" => native(native::Vendor::Cuda),
        #[cfg(feature = "hip")]
        "hip" => native(native::Vendor::Hip),
        #[cfg(feature = "wgpu")]
        "vulkan" | "metal" | "dx12" => {
            let mut adapters = tercet_drivers::wgpu::adapters();
            adapters.retain(|adapter| adapter.api() == api);
            adapters.sort_by_key(|adapter| adapter.kind());
            if adapters.is_empty() {
                return Err(unavailable(api, "no driver with a device was found"));
            }
            Ok(adapters)
        }
        _ => Err(not_built(api)),
    }
}

fn unavailable(name: &str, reason: &str) -> Error {
    Error::new(ErrorKind::Unavailable, format!("{name}: {reason}. Use the cpu backend."))
}

/// This comes before any lock, since a forked child may have inherited one that is held.
fn check_process(name: &str) -> Result<()> {
    static OWNER: OnceLock<Process> = OnceLock::new();
    if OWNER.get_or_init(Process::current).is_inherited() {
        return Err(tercet_gpu::forked(name));
    }
    Ok(())
}

/// One API's devices: at least one, or the reason that there is none. No other API is loaded.
pub(crate) fn entries(api: &str) -> Result<&'static [Entry]> {
    static ENTRIES: [OnceLock<Result<Vec<Entry>>>; APIS.len()] = [const { OnceLock::new() }; _];
    check_process(api)?;
    let place = APIS.iter().position(|&known| known == api).ok_or_else(|| not_built(api))?;
    let found = ENTRIES[place].get_or_init(|| {
        let with_f64 = env::var_os("TERCET_NO_GPU_FLOAT64")
            .is_none_or(|value| value.is_empty() || value == "0");
        let entry = |(index, adapter)| Entry { adapter, index, with_f64, opened: OnceLock::new() };
        Ok(adapters(api)?.into_iter().enumerate().map(entry).collect())
    });
    found.as_deref().map_err(Clone::clone)
}

/// Whether the environment hides some cards from a maker's API. No other API would honour that.
fn is_restricted(api: &str) -> bool {
    match api {
        #[cfg(feature = "cuda")]
        "cuda" => tercet_drivers::native::Vendor::Cuda.visible_devices().is_some(),
        #[cfg(feature = "hip")]
        "hip" => tercet_drivers::native::Vendor::Hip.visible_devices().is_some(),
        _ => false,
    }
}

/// The hardware that `gpu` stands for, the better kinds first. A maker's own API takes the place of the portable ones
/// if it is qualified, if cards are hidden from it, or if they miss one of its cards, as they do a compute
/// card beside the one that drives a display.
fn choose<'a>(all: &[&'a Entry], is_restricted: impl Fn(&str) -> bool) -> Vec<&'a Entry> {
    // Windows lists a card under both, and only Vulkan has float64.
    let is_copy = |entry: &&Entry| {
        let is_same = |other: &&Entry| {
            other.adapter.api() == "vulkan" && other.adapter.model() == entry.adapter.model()
        };
        entry.adapter.api() == "dx12" && all.iter().any(is_same)
    };
    let all: Vec<_> = all.iter().copied().filter(|entry| !is_copy(entry)).collect();
    let prefers = |api: &str| {
        let own = || all.iter().filter(|entry| entry.adapter.api() == api);
        let portable = all.iter().filter(|entry| entry.adapter.makers_api() == Some(api)).count();
        is_restricted(api)
            || own().any(|entry| entry.is_qualified() && entry.adapter.is_complete())
            || own().filter(|entry| entry.adapter.is_complete()).count() > portable
    };
    let is_chosen = |entry: &&Entry| match (entry.adapter.api(), entry.adapter.makers_api()) {
        _ if entry.adapter.kind() == Kind::Software || !entry.adapter.is_complete() => false,
        (own @ ("cuda" | "hip"), _) => prefers(own),
        (_, maker) => !maker.is_some_and(prefers),
    };
    let mut chosen: Vec<_> = all.iter().copied().filter(is_chosen).collect();
    chosen.sort_by_key(|entry| entry.adapter.kind());
    chosen
}

/// The devices of `gpu`, or the likeliest reason that there is none.
fn hardware() -> Result<&'static [&'static Entry]> {
    static CHOSEN: OnceLock<Result<Vec<&'static Entry>>> = OnceLock::new();
    check_process("gpu")?;
    let chosen = CHOSEN.get_or_init(|| {
        let all: Vec<_> = APIS.into_iter().flat_map(entries).flatten().collect();
        let (failed, all): (Vec<_>, Vec<_>) = all.iter().partition(|entry| entry.outcome() == Some(false));
        let chosen = choose(&all, is_restricted);
        if let Some(entry) = chosen.iter().find(|entry| !entry.is_qualified()) {
            let (name, api) = (entry.adapter.name(), entry.adapter.api());
            tracing::warn!("gpu: {name} is reached through {api}, which is unqualified. Run `tercet check`.");
        }
        if !chosen.is_empty() {
            return Ok(chosen);
        }
        if let Some(Entry { adapter, .. }) = failed.first() {
            let (name, api) = (adapter.name(), adapter.api());
            return Err(unavailable("gpu", &format!("{name} has failed `tercet check` through {api}")));
        }
        let incomplete = all.iter().filter(|entry| !entry.adapter.is_complete());
        let hidden = APIS.into_iter().filter(|api| is_restricted(api)).map(|api| entries(api).err());
        Err(match (incomplete.map(|entry| entry.open().err()).chain(hidden).flatten().next(), all.first()) {
            (Some(cause), _) => Error::new(ErrorKind::Unavailable, format!("gpu: through {cause}")),
            (None, Some(Entry { adapter, .. })) => {
                let (name, api) = (adapter.name(), adapter.api());
                unavailable("gpu", &format!("the only device is a software one, {name}, which is used only as \"{api}\""))
            }
            (None, None) => unavailable("gpu", "no driver with a device was found"),
        })
    });
    chosen.as_deref().map_err(Clone::clone)
}

/// One device of an API, or of the hardware of all APIs if the name is `gpu`.
pub(crate) fn find(name: &str, wanted: Wanted) -> Result<&'static Entry> {
    let index = wanted.index.map_or_else(index_from_environment, |index| Ok(Some(index)))?;
    let named = if name == "gpu" { hardware()?.to_vec() } else { entries(name)?.iter().collect() };
    let index = index.unwrap_or_else(|| dealt(&named, wanted.turn));
    named.get(index).copied().ok_or_else(|| {
        let known = named.iter().enumerate();
        let known: Vec<_> =
            known.map(|(index, entry)| format!("{index} is {}", entry.adapter.name())).collect();
        unavailable(name, &format!("there is no device {index}; {}", known.join(", ")))
    })
}

/// The index for a turn. A card is never passed over for an integrated GPU or a software device.
fn dealt(devices: &[&Entry], turn: usize) -> usize {
    let is_best = |entry: &&&Entry| entry.adapter.kind() == devices[0].adapter.kind();
    turn % devices.iter().take_while(is_best).count().max(1)
}

/// The device behind an open backend, if that is a GPU.
pub(crate) fn entry_of(device: &Context) -> Option<&'static Entry> {
    let (api, index) = device.backend().address().split_once(':')?;
    entries(api).ok()?.get(index.parse::<usize>().ok()?)
}

fn index_from_environment() -> Result<Option<usize>> {
    match env::var_os("TERCET_DEVICE").unwrap_or_default().to_string_lossy().trim() {
        "" => Ok(None),
        text => text.parse().map(Some).map_err(|_| {
            Error::invalid(format!(
                "TERCET_DEVICE is {text:?}, but it must be a device's index, such as 0."
            ))
        }),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// An API, a kind, the maker's API, and whether the compiler is there.
    struct Pretended(&'static str, Kind, Option<&'static str>, bool);

    impl Adapter for Pretended {
        fn api(&self) -> &'static str {
            self.0
        }
        fn name(&self) -> &str {
            "pretended"
        }
        fn kind(&self) -> Kind {
            self.1
        }
        fn identity(&self) -> String {
            self.name().to_owned()
        }
        fn makers_api(&self) -> Option<&'static str> {
            self.2
        }
        fn model(&self) -> Option<[u32; 2]> {
            Some([self.2.map_or(0, str::len) as u32, self.1 as u32])
        }

        fn is_complete(&self) -> bool {
            self.3
        }
        fn open(&self, _: usize, _: bool) -> Result<Box<dyn tercet_gpu::Driver>> {
            Err(not_built(self.0))
        }
    }

    #[test]
    fn gpu_counts_each_card_once_and_never_passes_round_a_restriction() {
        let entry = |adapter| Entry {
            adapter: Box::new(adapter),
            index: 0,
            with_f64: true,
            opened: OnceLock::new(),
        };
        let cuda = entry(Pretended("cuda", Kind::Discrete, None, true));
        let without_compiler = entry(Pretended("cuda", Kind::Discrete, None, false));
        let vulkan = entry(Pretended("vulkan", Kind::Discrete, Some("cuda"), true));
        let integrated = entry(Pretended("dx12", Kind::Integrated, None, true));
        let software = entry(Pretended("vulkan", Kind::Software, None, true));
        let apis = |all: &[&Entry], restricted: bool| -> Vec<_> {
            choose(all, |_| restricted).iter().map(|entry| entry.adapter.api()).collect()
        };
        let hip = entry(Pretended("hip", Kind::Discrete, None, true));
        let radeon = entry(Pretended("vulkan", Kind::Discrete, Some("hip"), true));
        assert_eq!(apis(&[&cuda, &integrated, &vulkan], false), ["cuda", "dx12"]);
        assert_eq!(apis(&[&hip, &radeon], false), ["vulkan"]);
        assert_eq!(apis(&[&hip, &radeon], true), ["hip"]);
        assert_eq!(apis(&[&integrated, &cuda, &software], false), ["cuda", "dx12"]);
        assert_eq!(apis(&[&without_compiler, &vulkan], false), ["vulkan"]);
        assert!(apis(&[&without_compiler, &vulkan], true).is_empty());

        let copy = entry(Pretended("dx12", Kind::Discrete, Some("cuda"), true));
        assert_eq!(apis(&[&vulkan, &copy], false), ["vulkan"]);
        assert_eq!(apis(&[&copy], false), ["dx12"]);
        // A compute card that only HIP sees, beside one that drives the display.
        assert_eq!(apis(&[&hip, &hip, &radeon], false), ["hip", "hip"]);
        assert_eq!(apis(&[&without_compiler, &without_compiler, &vulkan], false), ["vulkan"]);
        let turns = |all: &[&Entry]| [0, 1, 2, 3].map(|turn| dealt(all, turn));
        assert_eq!(turns(&[&cuda, &cuda, &cuda, &integrated]), [0, 1, 2, 0]);
        assert_eq!(turns(&[&vulkan, &software]), [0; 4]);
    }
}
