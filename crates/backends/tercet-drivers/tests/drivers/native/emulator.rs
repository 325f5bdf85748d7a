//! Opens the emulator of `tests/emulator`, through the real driver.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use tercet_drivers::native::{Search, Settings, Vendor, adapters};
use tercet_drivers::store::Store;
use tercet_gpu::Driver;

pub static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("emulator");
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/../../../tests/emulator/build");
    assert!(Command::new(script).arg(&folder).status().unwrap().success());
    folder
});

pub fn settings() -> Settings {
    let store = Store::at(FOLDER.join("cache"));
    Settings { search: Search::only([FOLDER.clone()]), store, libraries: String::new() }
}

pub fn open(vendor: Vendor) -> Box<dyn Driver> {
    adapters(vendor, &settings()).unwrap().pop().unwrap().open(0, true).unwrap()
}

/// A folder that `scripts/test` has filled. Without it the test is skipped, and says so.
pub fn installed(variable: &str) -> Option<PathBuf> {
    let folder = std::env::var_os(variable).filter(|value| !value.is_empty());
    if folder.is_none() {
        let is_needed = std::env::var_os("CI").is_some() && variable == "TERCET_TEST_NVIDIA";
        assert!(!is_needed, "CI needs {variable}");
        eprintln!("skipped: {variable} names no folder");
    }
    folder.map(PathBuf::from)
}
