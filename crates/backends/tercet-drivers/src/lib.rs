//! The drivers: the only code that touches a vendor's API.
//!
//! This crate is internal: only what the `tercet` crate re-exports is a stable interface.

#[cfg(feature = "native")]
pub mod native;
pub mod store;
#[cfg(feature = "native")]
pub mod translate;
#[cfg(feature = "wgpu")]
pub mod wgpu;

use tercet_core::Result;
use tercet_gpu::Driver;
use tercet_gpu::driver::Kind;

/// A device that has been found, and not yet opened.
pub trait Adapter: Send + Sync {
    /// Its API's name, such as `vulkan`.
    fn api(&self) -> &'static str;

    /// The hardware, in words.
    fn name(&self) -> &str;

    /// What kind of device it is.
    fn kind(&self) -> Kind;

    /// The hardware and its software, such that a check must be repeated if they change.
    fn identity(&self) -> String;

    /// What the outcome of a check is kept under.
    fn subject(&self, with_f64: bool) -> String {
        format!(
            "{}, {}{}",
            self.api(),
            self.identity(),
            if with_f64 { "" } else { ", without f64" }
        )
    }

    /// Whether all software that it needs is there. If not, [`open`](Self::open) says what is missing.
    fn is_complete(&self) -> bool {
        true
    }

    /// The API of the card's maker, `cuda` or `hip`, if this is another way to such a card.
    fn makers_api(&self) -> Option<&'static str> {
        None
    }

    /// The numbers of its maker and its model on the PCI bus, by which two portable APIs know one card.
    fn model(&self) -> Option<[u32; 2]> {
        None
    }

    /// Opens it as that API's device `index`, without f64 unless `with_f64`.
    fn open(&self, index: usize, with_f64: bool) -> Result<Box<dyn Driver>>;
}
