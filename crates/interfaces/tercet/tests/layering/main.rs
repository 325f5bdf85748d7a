//! The crates depend on each other in one direction only.

mod modules;

use std::path::PathBuf;
use std::process::Command;

/// Each folder of `crates`, and the others that its crates may use. Backends and maths never see each other.
const LAYERS: [(&str, &[&str]); 6] = [
    ("base", &[]),
    ("backends", &["base"]),
    ("maths", &["base"]),
    ("physics", &["base", "maths"]),
    ("interfaces", &["base", "backends", "maths", "physics"]),
    ("checks", &["base", "backends", "maths", "physics", "interfaces"]),
];

/// The command runs the conformance suite as `tercet check`.
const UPWARD: (&str, &str) = ("tercet-cli", "tercet-conformance");

/// The other projects' crates that each of ours may use, apart from the plain helpers.
const LIBRARIES: &[(&str, &[&str])] = &[
    ("tercet-core", &["libc"]),
    ("tercet-codegen", &["asmkit-rs", "memmap2"]),
    ("tercet-cpu", &["arc-swap", "faer", "fearless_simd", "rayon", "realfft", "rustfft"]),
    ("tercet-drivers", &["libloading", "naga", "pollster", "tempfile", "wgpu"]),
    (
        "tercet-io",
        &["encoding_rs", "flate2", "rust-hdf5", "same-file", "strsim", "tempfile", "toml"],
    ),
    ("tercet", &["uom"]),
    ("tercet-dynamic", &["arc-swap"]),
    ("tercet-c", &["libc"]),
    ("tercet-cli", &["clap", "indicatif", "same-file", "serde_json", "signal-hook"]),
    ("tercet-fuzz", &["tempfile"]),
    ("tercet-python", &["numpy", "pyo3"]),
];

const HELPERS: [&str; 6] = ["bytemuck", "libm", "num-complex", "num-traits", "smallvec", "tracing"];

struct Package {
    name: String,
    folder: PathBuf,
    dependencies: Vec<String>,
    has_features: bool,
}

impl Package {
    fn layer(&self) -> &str {
        self.folder.parent().unwrap().file_name().unwrap().to_str().unwrap()
    }
}

fn packages() -> Vec<Package> {
    let metadata: serde_json::Value =
        serde_json::from_str(&cargo("metadata --no-deps --format-version 1")).unwrap();
    let text = |value: &serde_json::Value| value.as_str().unwrap().to_owned();
    let package = |entry: &serde_json::Value| Package {
        name: text(&entry["name"]),
        folder: PathBuf::from(text(&entry["manifest_path"])).parent().unwrap().to_owned(),
        dependencies: (entry["dependencies"].as_array().unwrap().iter())
            .filter(|dependency| dependency["kind"] != "dev")
            .map(|dependency| text(&dependency["name"]))
            .collect(),
        has_features: !entry["features"].as_object().unwrap().is_empty(),
    };
    metadata["packages"].as_array().unwrap().iter().map(package).collect()
}

fn cargo(arguments: &str) -> String {
    let output = Command::new(env!("CARGO")).args(arguments.split(' ')).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// The names of all crates that the facade then builds.
fn built_with(flags: &str) -> Vec<String> {
    let tree = cargo(&format!("tree --locked -p tercet -e normal --prefix none {flags}"));
    tree.lines().map(|line| line.split(' ').next().unwrap().to_owned()).collect()
}

#[test]
fn each_crate_sees_only_its_own_layer_and_those_below_it() {
    let packages = packages();
    for package in &packages {
        let name = package.name.as_str();
        let (layer, below) = LAYERS.iter().find(|(layer, _)| *layer == package.layer()).unwrap();
        for dependency in package.dependencies.iter().map(String::as_str) {
            let is_allowed = match packages.iter().find(|other| other.name == dependency) {
                Some(other) => {
                    other.layer() == *layer
                        || below.contains(&other.layer())
                        || (name, dependency) == UPWARD
                }
                None => {
                    HELPERS.contains(&dependency)
                        || LIBRARIES
                            .iter()
                            .any(|(user, used)| *user == name && used.contains(&dependency))
                }
            };
            assert!(is_allowed, "{name} may not use {dependency}");
        }
        assert!(
            !(["maths", "physics"].contains(layer) && package.has_features),
            "{name} may have no features"
        );
    }
}

#[test]
fn the_oracle_shares_nothing_with_the_fast_backends() {
    let oracle = packages().into_iter().find(|package| package.name == "tercet-serial").unwrap();
    let own: Vec<_> =
        oracle.dependencies.iter().filter(|name| name.starts_with("tercet")).collect();
    assert_eq!(own, ["tercet-core"]);
}

#[test]
fn without_features_only_the_oracle_is_built() {
    let built = built_with("--no-default-features");
    assert!(built.iter().any(|name| name == "tercet-serial"));
    for heavy in ["rayon", "faer", "fearless_simd", "wgpu"] {
        assert!(!built.iter().any(|name| name == heavy), "{heavy} is built");
    }
}

#[test]
fn android_gets_no_gpu_crate() {
    let gpu_crates = |target: &str| {
        let built = built_with(&format!("--all-features --target {target}"));
        built
            .iter()
            .filter(|name| ["gpu", "naga", "drivers"].iter().any(|part| name.contains(part)))
            .count()
    };
    assert!(gpu_crates("x86_64-unknown-linux-gnu") > 0);
    assert_eq!(gpu_crates("aarch64-linux-android"), 0);
}
