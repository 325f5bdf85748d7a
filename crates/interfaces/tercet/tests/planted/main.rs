//! The conformance suite notices a relative error of 10⁻⁹ in any result of any kernel, on each backend.

mod backend;
#[path = "../support/mod.rs"]
mod support;

use backend::Planted;
use tercet_conformance::{Depth, Suite, Verdict};
use tercet_core::{Context, DType};

/// Each group of cases, and the results that it must watch.
const WATCHES: [(&str, &[&str]); 27] = [
    ("copy", &["copy"]),
    ("custom", &["custom"]),
    ("gemm", &["products"]),
    ("eigh", &["eigenvalues", "eigenvalues alone", "eigenvectors"]),
    ("factorise", &["solve", "invert", "substitute", "cholesky", "q", "r"]),
    ("svd", &["singular values", "u", "vh", "values alone"]),
    ("eig", &["general values", "general vectors", "values alone"]),
    ("det", &["det", "sign", "logarithm", "pfaffian"]),
    ("expm", &["exponential"]),
    ("phases", &["phases"]),
    ("map", &["map"]),
    ("ensemble", &["ensemble", "history"]),
    ("reduce", &["sum", "extreme", "scan"]),
    ("gather", &["gather"]),
    ("discrete", &["combine", "fold", "running sum", "sort", "pick", "put", "nonzero"]),
    ("random", &["uniform"]),
    ("sparse", &["sparse product"]),
    ("kpm", &["recurrence", "series", "overlaps"]),
    ("fft", &["fft", "real fft", "inverse real fft", "cosine"]),
    ("planewave", &["pruned", "through the grid"]),
    ("operator", &["map"]),
    ("krylov", &["map", "sums"]),
    ("propagate", &["map", "sums"]),
    ("green", &["decimation"]),
    ("nufft", &["interpolate", "spread"]),
    ("multigrid", &["relax"]),
    ("factorize", &["sparse solve"]),
];

/// Only the CPU has these, but for the last, which the oracle has too.
const OPTIONAL: [&str; 7] =
    ["cosine", "exponential", "pruned", "through the grid", "decimation", "relax", "sparse solve"];

fn fails(suite: &mut Suite, device: &Context) -> bool {
    [DType::F64, DType::Complex64].into_iter().any(|dtype| {
        let outcomes = suite.run(device, dtype, |_| {}).unwrap();
        outcomes.iter().any(|outcome| matches!(outcome.verdict, Verdict::Failed(_)))
    })
}

#[test]
fn an_error_of_one_in_a_billion_is_caught_in_every_kernel() {
    let devices = support::devices();
    let mut missed = Vec::new();
    for (group, kernels) in WATCHES {
        let suite = || Suite::new(Depth::Quick).only(group).until_failure();
        let mut honest = suite();
        for (kernel, device) in kernels.iter().flat_map(|k| devices.iter().map(move |d| (k, d))) {
            let has_it = match device.name() {
                "cpu" => true,
                "serial" if *kernel == "sparse solve" => true,
                _ => !OPTIONAL.contains(kernel),
            };
            if !has_it {
                continue;
            }
            let planted = Planted::new(device, kernel);
            let faulty = Context::new(planted.clone());
            // A fault of the oracle is in the expected values too, and shows against the CPU.
            let is_caught = if device.name() == "serial" {
                let mut misled = suite().with_oracle(&faulty);
                fails(&mut misled, &devices[1]) || fails(&mut misled, &faulty)
            } else {
                fails(&mut honest, &faulty)
            };
            if !(is_caught && planted.has_run()) {
                missed.push(format!("{kernel} on {}", device.name()));
            }
        }
    }
    assert!(missed.is_empty(), "{missed:?}");
}
