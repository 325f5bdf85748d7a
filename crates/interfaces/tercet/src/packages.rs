//! Where NVIDIA's libraries may lie among Python's packages.

use std::path::PathBuf;
use std::sync::OnceLock;

pub(crate) static PACKAGES: OnceLock<Vec<PathBuf>> = OnceLock::new();

/// Names the folders of Python's packages, among which NVIDIA's libraries are then looked for.
pub fn set_package_folders(folders: Vec<PathBuf>) {
    PACKAGES.get_or_init(|| folders);
}
