//! Hot loops allocate nothing. This file has one test, since it counts for the whole process.

#![expect(unsafe_code, reason = "an allocator is unsafe to implement")]

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use tercet::ops::{ConvolutionMode, Operator};
use tercet::solvers::{Method, Preconditioner, PreconditionerKind, Solver, SolverOptions};
use tercet::sparse::Matrix;
use tercet::{Complex64, Device, Record, Result, Status, ThreadCount, View};

mod support;

static COUNT: AtomicUsize = AtomicUsize::new(0);
static LARGEST: AtomicUsize = AtomicUsize::new(0);

struct Counting;

// SAFETY: the system's allocator does the work.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        COUNT.fetch_add(1, Relaxed);
        LARGEST.fetch_max(layout.size(), Relaxed);
        // SAFETY: by the caller's word.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, start: *mut u8, layout: Layout) {
        // SAFETY: by the caller's word.
        unsafe { System.dealloc(start, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// Of the passes after the first: the host's allocations and the largest, and a record of the device's.
fn later_passes(
    device: &Device,
    mut pass: impl FnMut(&tercet::Context, usize) -> Result<()>,
) -> Result<(usize, usize, Record)> {
    let record = Record::new();
    let watched = if device.name() == "vulkan" {
        device.with_record(&record)
    } else {
        tercet::Context::clone(device)
    };
    pass(device, 0)?;
    device.synchronize()?;
    [&COUNT, &LARGEST].iter().for_each(|counter| counter.store(0, Relaxed));
    (1..4).try_for_each(|step| pass(&watched, step))?;
    Ok((COUNT.load(Relaxed), LARGEST.load(Relaxed), record))
}

fn time_loop(
    device: &Device,
    n: usize,
    method: Method,
    kind: PreconditionerKind,
) -> Result<(usize, usize, Record)> {
    let (owner, neighbour): (Vec<_>, Vec<_>) = (0..n - 1).map(|face| (face, face + 1)).unzip();
    let filled =
        |value: f64, len| device.asarray(View::from_slice(&[value], [1])?.broadcast([len])?);
    let (faces, cells) = (filled(-1.0, n - 1)?, [filled(5.0, n)?, filled(6.0, n)?]);
    let [face, cell] = [faces.view(), cells[0].view()].map(|view| device.to_host(view).unwrap());
    let mut a = Matrix::from_ldu(&owner, &neighbour, face.view(), cell.view(), face.view())?;
    let (mut inverse, mut solver) = (Preconditioner::new(device, kind, &a)?, Solver::new(method));
    let (mut u, mut next) = (filled(1.0, n)?, filled(0.0, n)?);
    later_passes(device, |device, step| {
        a.set_ldu(device, faces.view(), cells[step % 2].view(), faces.view())?;
        inverse.refactor(device, &a)?;
        let options = SolverOptions::default().rtol(1e-8).preconditioner(&inverse).warm_start(true);
        assert_eq!(
            solver.solve_into(device, &a, u.view(), next.view_mut(), &options)?[0].status,
            Status::Ok
        );
        std::mem::swap(&mut u, &mut next);
        Ok(())
    })
}

fn operator_loop(device: &Device, side: usize) -> Result<(usize, usize, Record)> {
    let (shape, weights) = ([side; 2], vec![Complex64::I; side * side]);
    let weights = View::from_slice(&weights, shape)?;
    let blur = Operator::convolution(
        device,
        &shape,
        weights.clone().slice(0, 0..2, 1)?.slice(1, 0..2, 1)?,
        ConvolutionMode::Same,
    )?;
    let coil =
        Operator::fft(&shape, &[0, 1])?.compose(&Operator::diagonal(device, weights.clone())?)?;
    let a = Operator::vstack(&[coil, blur.compose(&Operator::wavelet(&shape, &[0, 1], 2, 2)?)?])?;
    let (a, x, mut y) =
        (a.adjoint()?.compose(&a)?, device.asarray(weights)?, device.zeros::<Complex64>(shape)?);
    later_passes(device, |device, _| a.apply_into(device, x.view(), y.view_mut()))
}

#[test]
fn a_time_loop_and_an_operator_allocate_only_in_their_first_pass() -> Result<()> {
    use {Method::*, PreconditionerKind::*};
    if let Ok(cpu) = Device::builder().threads(ThreadCount::Fixed(1)).open_named("cpu") {
        for (method, kind) in
            [(Cg, Jacobi), (Cg, Ic0), (Minres, Jacobi), (Bicgstab, Ilu0), (Gmres, Jacobi)]
        {
            assert_eq!(time_loop(&cpu, 100_000, method, kind)?.0, 0, "{method:?}");
        }
        // Only lists of arguments are left, which are far smaller than any array.
        assert!(operator_loop(&cpu, 256)?.1 < 4096);
        let threaded = Device::builder().threads(ThreadCount::Fixed(2)).open_named("cpu")?;
        // A worker allocates when it first gets a task, which on a busy machine may be in a later pass.
        let counts = (0..3).map(|_| Ok(time_loop(&threaded, 100_000, Cg, Jacobi)?.0));
        assert_eq!(counts.collect::<Result<Vec<_>>>()?.into_iter().min(), Some(0));
    }
    for gpu in support::devices().iter().skip(2) {
        let record = time_loop(gpu, 100_000, Cg, Jacobi)?.2;
        assert_eq!(record.allocations(), 0);
        assert!(record.uploaded_bytes() + record.downloaded_bytes() < 4096);
        let record = operator_loop(gpu, 16)?.2;
        assert_eq!([record.allocations(), record.uploaded_bytes(), record.waits()], [0; 3]);
    }
    Ok(())
}
