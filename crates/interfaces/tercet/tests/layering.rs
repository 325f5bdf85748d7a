//! The crates depend on each other in one direction only.

use std::process::Command;

/// Each crate, and all that it may depend on apart from `tercet-core` and the plain helpers.
const ALLOWED: &[(&str, &[&str])] = &[
    ("tercet-core", &["libc", "libm"]),
    ("tercet-serial", &[]),
    ("tercet-cpu", &["arc-swap", "faer", "fearless_simd", "rayon", "realfft", "rustfft"]),
    ("tercet-gpu", &[]),
    ("tercet-drivers", &["tercet-gpu", "libloading", "naga", "pollster", "tempfile", "wgpu"]),
    ("tercet-algorithms", &[]),
    ("tercet-physics", &["tercet-algorithms", "libm"]),
    (
        "tercet-io",
        &[
            "tercet-algorithms",
            "tercet-physics",
            "encoding_rs",
            "flate2",
            "rust-hdf5",
            "same-file",
            "strsim",
            "tempfile",
            "toml",
        ],
    ),
    ("tercet-conformance", &["tercet-algorithms", "tercet-physics", "tercet-serial"]),
    (
        "tercet",
        &[
            "tercet-algorithms",
            "tercet-cpu",
            "tercet-drivers",
            "tercet-gpu",
            "tercet-io",
            "tercet-physics",
            "tercet-serial",
            "uom",
        ],
    ),
    (
        "tercet-cli",
        &[
            "tercet",
            "tercet-conformance",
            "tercet-cpu",
            "tercet-io",
            "clap",
            "indicatif",
            "same-file",
            "serde_json",
            "signal-hook",
        ],
    ),
    ("tercet-fuzz", &["tercet-io", "tempfile"]),
    ("tercet-python", &["tercet", "tercet-algorithms", "tercet-cli", "tercet-io", "numpy", "pyo3"]),
];

const FOR_ALL: [&str; 6] =
    ["tercet-core", "bytemuck", "num-complex", "num-traits", "smallvec", "tracing"];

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
fn each_crate_sees_only_the_layers_below_it() {
    let metadata: serde_json::Value =
        serde_json::from_str(&cargo("metadata --no-deps --format-version 1")).unwrap();
    let packages = metadata["packages"].as_array().unwrap();
    assert_eq!(packages.len(), ALLOWED.len());
    for package in packages {
        let (name, allowed) = ALLOWED.iter().find(|(name, _)| package["name"] == *name).unwrap();
        for dependency in package["dependencies"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|dependency| dependency["kind"] != "dev")
        {
            let dependency = dependency["name"].as_str().unwrap();
            assert!(
                allowed.contains(&dependency) || FOR_ALL.contains(&dependency),
                "{name} may not use {dependency}"
            );
        }
        if ["tercet-algorithms", "tercet-physics"].contains(name) {
            assert!(
                package["features"].as_object().unwrap().is_empty(),
                "{name} may have no features"
            );
        }
    }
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
