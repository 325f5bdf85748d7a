//! The devices that are open under one set of settings.

use std::sync::Arc;

use arc_swap::ArcSwapOption;
use tercet::{Context, DeviceBuilder, ThreadCount};
use tercet_core::Process;

use crate::error::Result;

/// Where an array is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Place(Arc<Names>);

#[derive(Debug, PartialEq, Eq)]
struct Names {
    backend: String,
    address: String,
    is_host: bool,
}

impl Place {
    /// That of a device's own arrays.
    pub fn of(device: &Context) -> Self {
        let backend = device.backend();
        Self(Arc::new(Names {
            backend: backend.name().to_owned(),
            address: backend.address().to_owned(),
            is_host: backend.memory().is_none(),
        }))
    }

    /// The name of the backend, such as `vulkan`.
    pub fn backend(&self) -> &str {
        &self.0.backend
    }

    /// The name that opens this very device, such as `vulkan:0`.
    pub fn address(&self) -> &str {
        &self.0.address
    }

    /// Whether the backend works in the host's memory.
    pub fn is_host(&self) -> bool {
        self.0.is_host
    }

    /// Whether a call in one of the two can use an array in the other.
    pub fn reaches(&self, other: &Self) -> bool {
        (self.is_host() && other.is_host()) || self == other
    }
}

/// Settings for opening devices, and those opened so far. The settings never change.
pub struct Devices {
    /// The CPU's threads, or `None` for as many as the machine allows.
    pub threads: Option<usize>,
    /// Whether a GPU without float64 may narrow it.
    pub fast_mode: bool,
    /// This worker's number among those that share out a machine's GPUs.
    pub turn: usize,
    /// It has no lock, which a fork could leave held.
    opened: ArcSwapOption<Opened>,
}

#[derive(Clone)]
struct Opened {
    process: Process,
    threads: usize,
    named: Vec<(String, Context, Place)>,
}

impl Devices {
    /// It opens nothing yet.
    pub fn new(threads: Option<usize>, fast_mode: bool, turn: usize) -> Self {
        Self { threads, fast_mode, turn, opened: ArcSwapOption::empty() }
    }

    /// A forked child may be pinned to other cores, so it counts its threads afresh.
    fn opened(&self) -> Result<Arc<Opened>> {
        if let Some(opened) =
            self.opened.load_full().filter(|opened| !opened.process.is_inherited())
        {
            return Ok(opened);
        }
        let threads = self.threads.map_or(ThreadCount::Auto, ThreadCount::Fixed).resolve()?;
        let opened = Arc::new(Opened { process: Process::current(), threads, named: Vec::new() });
        self.opened.store(Some(opened.clone()));
        Ok(opened)
    }

    /// How many threads the CPU may use here.
    pub fn thread_count(&self) -> Result<usize> {
        Ok(self.opened()?.threads)
    }

    /// The settings, as the facade takes them.
    pub fn builder(&self) -> Result<DeviceBuilder> {
        let builder = tercet::routes::in_turn(tercet::Device::builder(), self.turn);
        Ok(builder.threads(ThreadCount::Fixed(self.thread_count()?)).fast_mode(self.fast_mode))
    }

    /// The device of this name, which is opened the first time.
    pub fn open(&self, name: &str) -> Result<(Context, Place)> {
        let opened = self.opened()?;
        if let Some((_, context, place)) = opened.named.iter().find(|(known, ..)| known == name) {
            return Ok((context.clone(), place.clone()));
        }
        let context = Context::clone(&*self.builder()?.open_named(name)?);
        let place = Place::of(&context);
        let mut more = Opened::clone(&*self.opened()?);
        more.named.push((name.to_owned(), context.clone(), place.clone()));
        self.opened.store(Some(Arc::new(more)));
        Ok((context, place))
    }
}
