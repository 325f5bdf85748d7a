//! Sets `cfg(gpu)` where a GPU driver is built and `cfg(native_gpu)` where CUDA's or HIP's is, and
//! notes the compiler, the target and the commit for the build record.

use std::env;
use std::process::Command;

fn output(program: &str, arguments: &[&str]) -> Option<String> {
    let output = Command::new(program)
        .args(arguments)
        .output()
        .ok()
        .filter(|output| output.status.success())?;
    Some(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}

fn main() {
    let variable = |name| env::var(name).unwrap_or_default();
    println!("cargo::rerun-if-changed=build.rs");
    for (name, features) in
        [("gpu", &["WGPU", "CUDA", "HIP"][..]), ("native_gpu", &["CUDA", "HIP"])]
    {
        println!("cargo::rustc-check-cfg=cfg({name})");
        let is_on = features
            .iter()
            .any(|feature| env::var_os(format!("CARGO_FEATURE_{feature}")).is_some());
        if is_on && variable("CARGO_CFG_TARGET_OS") != "android" {
            println!("cargo::rustc-cfg={name}");
        }
    }
    println!("cargo::rustc-env=TERCET_TARGET={}", variable("TARGET"));
    println!("cargo::rustc-env=TERCET_PROFILE={}", variable("PROFILE"));
    println!(
        "cargo::rustc-env=TERCET_COMPILER={}",
        output(&variable("RUSTC"), &["--version"]).unwrap_or_default()
    );
    // A copy that is vendored into another repository lies at another path, and has no commit of ours.
    if output("git", &["rev-parse", "--show-prefix"]).as_deref()
        == Some("crates/interfaces/tercet/")
        && let Some(commit) = output("git", &["rev-parse", "HEAD"])
        && let Some(log) = output("git", &["rev-parse", "--git-path", "logs/HEAD"])
    {
        println!("cargo::rustc-env=TERCET_COMMIT={commit}");
        if std::path::Path::new(&log).exists() {
            println!("cargo::rerun-if-changed={log}");
        }
    }
}
