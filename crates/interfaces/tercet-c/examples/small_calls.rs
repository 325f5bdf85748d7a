//! Times the calls of `benchmarks/small_calls.c` through the Rust facade, and prints the same lines.

use std::time::Instant;

use tercet::fft::Plan;
use tercet::linalg::{GemmOptions, eigh_into, gemm, solve_into};
use tercet::sparse::Matrix;
use tercet::{Complex64, ComputeBackend, Device, Result, ThreadCount, View, ViewMut};

const N: usize = 4;
const CALLS: usize = 2000;
const ROUNDS: usize = 100;

/// Prints the name, the least time of a call in nanoseconds, and a number of its result.
fn time(name: &str, mut call: impl FnMut() -> Result<f64>) -> Result<()> {
    let (mut least, mut result) = (f64::INFINITY, 0.0);
    for _ in 0..ROUNDS {
        let start = Instant::now();
        for _ in 0..CALLS {
            result = call()?;
        }
        least = least.min(start.elapsed().as_secs_f64() * 1e9 / CALLS as f64);
    }
    println!("{name} {least:.1} {result:e}");
    Ok(())
}

fn main() -> Result<()> {
    let device = Device::builder().threads(ThreadCount::Fixed(1)).open(ComputeBackend::CpuMulti)?;
    let a: Vec<f64> = (0..N * N).map(|at| 1.0 / (1 + at / N + at % N) as f64).collect();
    let (matrix, vector) = (|| View::from_slice(&a, [N, N]), || View::from_slice(&a[..N], [N]));
    let (mut b, mut w) = ([0.0; N * N], [0.0; N]);
    time("gemm", || {
        let c = ViewMut::from_slice(&mut b, [N, N])?;
        gemm(&device, 1.0, matrix()?, matrix()?, 0.0, c, &GemmOptions::default()).map(|()| b[0])
    })?;
    time("eigh", || {
        let (values, vectors) =
            (ViewMut::from_slice(&mut w, [N])?, ViewMut::from_slice(&mut b, [N, N])?);
        eigh_into(&device, matrix()?, values, vectors, &Default::default()).map(|_| w[N - 1])
    })?;
    time("solve", || {
        let (b, x) = (View::from_slice(&a[..N], [N, 1])?, ViewMut::from_slice(&mut w, [N, 1])?);
        solve_into(&device, matrix()?, b, x, &Default::default()).map(|_| w[0])
    })?;
    time("solve_four", || {
        let x = ViewMut::from_slice(&mut b, [N, N])?;
        solve_into(&device, matrix()?, matrix()?, x, &Default::default()).map(|_| b[0])
    })?;

    let signal: Vec<Complex64> = a.iter().map(Complex64::from).collect();
    let (plan, mut spectrum) = (Plan::new([N * N]), signal.clone());
    time("fft", || {
        let y = ViewMut::from_slice(&mut spectrum, [N * N])?;
        plan.fft_into(&device, View::from_slice(&signal, [N * N])?, y).map(|()| spectrum[1].re)
    })?;

    let sparse = Matrix::from_csr([N, N], &[0, 1, 2, 3, 4], &[3, 2, 1, 0], vector()?)?;
    time("sparse", || {
        sparse.apply_into(&device, vector()?, ViewMut::from_slice(&mut w, [N])?).map(|()| w[0])
    })
}
