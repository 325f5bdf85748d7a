//! Choosing the device for a call.

use std::sync::{Arc, LazyLock};

use arc_swap::ArcSwap;
use tercet::{Context, Record, Workload};

use crate::array::Array;
use crate::devices::{Devices, Place};
use crate::error::{Result, refuse};

const AUTO: &str = "auto";
const CPU: &str = "cpu";

static DEVICES: LazyLock<ArcSwap<Devices>> =
    LazyLock::new(|| ArcSwap::from_pointee(Devices::new(None, false, 0)));

static BACKEND: LazyLock<ArcSwap<String>> =
    LazyLock::new(|| ArcSwap::from_pointee(Scope::backend_of_environment()));

fn normalised(name: &str) -> String {
    name.trim().to_lowercase()
}

/// What one thread has set for a while. What it leaves out is as the whole process has it.
#[derive(Clone, Default)]
pub struct Scope {
    /// The backend for calls that name none.
    pub backend: Option<Arc<String>>,
    /// The settings, and the devices that are open.
    pub devices: Option<Arc<Devices>>,
    /// Where calls are recorded.
    pub records: Vec<Record>,
    /// A device of the host on which every call runs. Looking one up takes as long as a small kernel.
    pub only_device: Option<(Context, Place)>,
}

impl Scope {
    /// The backend that a process starts with: `TERCET_BACKEND`, or else `cpu`.
    pub fn backend_of_environment() -> String {
        let named = std::env::var_os("TERCET_BACKEND").unwrap_or_default();
        let name = normalised(&named.to_string_lossy());
        if name.is_empty() { CPU.to_owned() } else { name }
    }

    /// The backend for calls that name none.
    pub fn backend(&self) -> Arc<String> {
        self.backend.clone().unwrap_or_else(|| BACKEND.load_full())
    }

    /// The settings in force.
    pub fn devices(&self) -> Arc<Devices> {
        self.devices.clone().unwrap_or_else(|| DEVICES.load_full())
    }

    /// A backend's name in its plain form, once the backend has opened.
    pub fn checked(&self, name: &str) -> Result<String> {
        let name = normalised(name);
        if name != AUTO {
            self.devices().open(&name)?;
        }
        Ok(name)
    }

    /// Sets the backend of the whole process to a [checked](Self::checked) name.
    pub fn set_default_backend(name: String) {
        BACKEND.store(Arc::new(name));
    }

    /// Replaces the settings of the whole process.
    pub fn set_default_devices(devices: Arc<Devices>) {
        DEVICES.store(devices);
    }
}

/// One call of a foreign language.
pub struct Session<'a> {
    /// What the calling thread has set.
    pub scope: &'a Scope,
    /// The backend that the call names.
    pub backend: Option<&'a str>,
    /// The device on which the call's matrix or operator is kept. It takes the place of the scope's backend.
    pub home: Option<&'a str>,
    /// Adds the language's own progress reports and cancellation to a device.
    pub watch: &'a (dyn Fn(Context) -> Context + Sync),
}

/// A device at work for a session.
pub struct Site<'a> {
    /// The call that it serves.
    pub session: &'a Session<'a>,
    /// The device, recorded and watched.
    pub context: Context,
    /// The place of the arrays that it makes.
    pub place: Place,
}

impl<'a> Session<'a> {
    /// The site of the backend with this name.
    pub fn open(&'a self, name: &str) -> Result<Site<'a>> {
        self.scope.devices().open(name).map(|(context, place)| self.at(context, place))
    }

    fn at(&'a self, context: Context, place: Place) -> Site<'a> {
        let recorded =
            self.scope.records.iter().fold(context, |context, record| context.with_record(record));
        Site { session: self, context: (self.watch)(recorded), place }
    }

    /// The site that holds an array. For one of the caller's own, that is the CPU.
    pub fn holder(&'a self, array: &Array) -> Result<Site<'a>> {
        match &self.scope.only_device {
            Some((context, place)) => Ok(self.at(context.clone(), place.clone())),
            None => self.open(array.home().map_or(CPU, Place::address)),
        }
    }

    /// The backend that the call names, unless it leaves the choice open.
    pub(crate) fn named(&self) -> Option<String> {
        self.backend.map(normalised).filter(|name| name != AUTO)
    }

    /// Where a call on these arrays runs: on the backend that it names, else where its resident arrays are,
    /// else at its home, else on the scope's backend. `auto` weighs the workload, and without one it is the CPU.
    pub fn site<'r>(
        &'a self,
        kernel: &str,
        arrays: impl IntoIterator<Item = &'r Array>,
        workload: impl FnOnce() -> Result<Option<Workload>>,
    ) -> Result<Site<'a>> {
        if let Some((context, place)) = &self.scope.only_device {
            return Ok(self.at(context.clone(), place.clone()));
        }
        let mut homes = arrays.into_iter().filter_map(Array::home).peekable();
        let Some(first) = homes.peek() else {
            let name = self
                .backend
                .or(self.home)
                .map_or_else(|| self.scope.backend(), |name| Arc::new(normalised(name)));
            return if *name == AUTO { self.choose(workload()?) } else { self.open(&name) };
        };
        let site = self.open(self.named().as_deref().unwrap_or(first.address()))?;
        if let Some(other) = homes.find(|home| !home.reaches(&site.place)) {
            let there = other.address();
            let here = site.place.address();
            refuse!(
                Value,
                "{kernel}: an array on {there} cannot be used on {here}. Move it with tercet.asarray(x, backend=\"{here}\")."
            );
        }
        Ok(site)
    }

    fn choose(&'a self, workload: Option<Workload>) -> Result<Site<'a>> {
        let Some(workload) = workload else { return self.open(CPU) };
        let choice = self.scope.devices().builder()?.select(&workload);
        let site = self.open(choice.backend.name())?;
        Ok(Site { context: site.context.with_reason(&choice.reason), ..site })
    }
}
