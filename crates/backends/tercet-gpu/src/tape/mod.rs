//! Tapes as WGSL. Only numbers reach the text, never a name or anything else that a user wrote.

mod kernel;
mod text;

pub use kernel::Kernel;
pub use text::list;
