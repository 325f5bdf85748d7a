//! Tapes as WGSL. Only numbers reach the text, never a name or anything else that a user wrote.

mod expression;
mod kernel;
mod text;

pub use expression::list;
pub use kernel::Kernel;
pub use text::Text;
