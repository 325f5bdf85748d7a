//! The translated kernels under the vendors' own compilers.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use tercet_drivers::native::{Compiler, Search, Vendor};
use tercet_drivers::store::Store;
use tercet_drivers::translate::translate;
use tercet_gpu::driver::Source;

use super::emulated::RUN;
use super::emulator::installed;

/// The variants of each kernel in each type. The longest, which uses the most, comes last.
fn kernels() -> Vec<Vec<String>> {
    let mut families = BTreeMap::<_, BTreeSet<_>>::new();
    for source in RUN.1.iter().chain([&super::meaning::source()]) {
        let kind =
            ["alias Real = f64", "alias Scalar = vec2"].map(|text| source.wgsl.contains(text));
        let text = translate(source).unwrap().text;
        families.entry((source.name, kind)).or_default().insert((text.len(), text));
    }
    families
        .into_values()
        .map(|family| family.into_iter().map(|(_, text)| text).collect())
        .collect()
}

fn store() -> Store {
    Store::at(Path::new(env!("CARGO_TARGET_TMPDIR")).join("compiled"))
}

/// Each kernel in each type, for the targets in turn. The full test takes both, and adds all other variants.
fn compile_all(compiler: &Compiler, targets: [&str; 2]) {
    let (is_full, mut count) = (std::env::var_os("TERCET_TEST_FULL").is_some(), 0);
    for (index, family) in kernels().into_iter().enumerate() {
        let (longest, others) = family.split_last().unwrap();
        let others = others.iter().filter(|_| is_full).zip(targets.into_iter().cycle());
        let chosen = if is_full { &targets[..] } else { &targets[index % 2..][..1] };
        for (text, target) in chosen.iter().map(|&target| (longest, target)).chain(others) {
            let code = compiler
                .compile(text, target, &store())
                .unwrap_or_else(|log| panic!("{log}\n{text}"));
            assert!(code.starts_with(b"\x7fELF"));
            count += 1;
        }
    }
    eprintln!("compiled {count} kernels for {targets:?}");
}

fn nvrtc() -> Option<Compiler> {
    let folder: PathBuf = installed("TERCET_TEST_NVIDIA")?.join("cuda_nvrtc");
    Some(Compiler::load(Vendor::Cuda, &Search::only([folder]), 12_000).unwrap())
}

#[test]
fn nvrtc_compiles_every_kernel() {
    if let Some(compiler) = nvrtc() {
        compile_all(&compiler, ["sm_80", "sm_90"]);
    }
}

#[test]
fn hiprtc_compiles_every_kernel() {
    if let Some(folder) = installed("TERCET_TEST_ROCM") {
        let compiler = Compiler::load(Vendor::Hip, &Search::only([folder]), 60_000_000).unwrap();
        compile_all(&compiler, ["gfx90a:sramecc+:xnack-", "gfx1100"]);
    }
}

fn ptx(compiler: &Compiler, source: &Source) -> String {
    String::from_utf8(
        compiler.compile(&translate(source).unwrap().text, "compute_90", &store()).unwrap(),
    )
    .unwrap()
}

/// Memory that is private to a thread is as slow as any. Only a vendor's sine of a huge angle may use it.
#[test]
fn the_busiest_kernels_keep_their_arrays_in_registers_and_approximate_nothing() {
    let Some(compiler) = nvrtc() else { return };
    let mut spilling = Vec::new();
    for name in [
        "gemm",
        "fft_pass",
        "eigh_small",
        "chebyshev",
        "sparse",
        "resumable",
        "map",
        "summing",
        "factorise_update",
    ] {
        let is_plain = |source: &&Source| source.name == name && !source.wgsl.contains("vendor_");
        let doubles =
            RUN.1.iter().filter(is_plain).filter(|source| source.wgsl.contains("alias Real = f64"));
        let ptx =
            ptx(&compiler, doubles.max_by_key(|source| (source.wgsl.len(), &source.wgsl)).unwrap());
        assert!(!ptx.contains(".approx") && !ptx.contains(".ftz"), "{name}");
        spilling.extend(ptx.contains(".local").then_some(name));
    }
    assert_eq!(spilling, [""; 0]);
}

#[test]
fn a_card_newer_than_the_compiler_gets_ptx_and_an_older_one_is_refused() {
    let Some(compiler) = nvrtc() else { return };
    assert_eq!(compiler.target("sm_90").unwrap(), "sm_90");
    assert!(compiler.target("sm_990").unwrap().starts_with("compute_"));
    assert!(compiler.target("sm_20").is_err());
    assert!(compiler.compile("no kernel", "sm_90", &store()).unwrap_err().contains("tercet.cu(1)"));
}
