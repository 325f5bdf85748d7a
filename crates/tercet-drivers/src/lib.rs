//! The drivers: the only code that touches a vendor's API.
//!
//! This crate is internal: only what the `tercet` crate re-exports is a stable interface.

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

    /// Opens it as that API's device `index`, without f64 unless `with_f64`.
    fn open(&self, index: usize, with_f64: bool) -> Result<Box<dyn Driver>>;
}
