//! What surrounds a call: opening, records, progress, cancellation and errors.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::sync::{Arc, Mutex};

use tercet::linalg::{EighOptions, eigh, eigh_into, eigvalsh};
use tercet::tb::{DosOptions, Model};
use tercet::{
    CancelToken, Complex64, ComputeBackend, DType, Device, ErrorKind, OnError, Record, Result,
    Status, ThreadCount, View, ViewMut,
};

thread_local!(static ALLOCATIONS: Cell<usize> = const { Cell::new(0) });

struct Counting;

#[expect(unsafe_code, reason = "an allocator is the only way to count allocations")]
// SAFETY: both methods pass their arguments on to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller's promises hold for `System` too.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: `pointer` came from `System`.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

fn chain() -> Result<Model> {
    Model::new(
        &[[1], [-1]],
        View::from_slice(&[Complex64::ONE; 2], [2, 1, 1])?,
        &Default::default(),
    )
}

#[test]
fn a_hot_loop_allocates_nothing_after_its_first_pass() -> Result<()> {
    let (device, model) = (
        Device::builder().threads(ThreadCount::Fixed(1)).open(ComputeBackend::CpuMulti)?,
        chain()?,
    );
    for n in [4, 60] {
        let a: Vec<f64> = (0..5 * n * n)
            .map(|i| ((1 + i / (n * n) + (i / n % n) * (i % n)) as f64).sin())
            .collect();
        let (mut w, mut v) = (vec![0.0; 5 * n], a.clone());
        let mut pass = || {
            let before = ALLOCATIONS.get();
            let (values, vectors) =
                (ViewMut::from_slice(&mut w, [5, n])?, ViewMut::from_slice(&mut v, [5, n, n])?);
            eigh_into(
                &device,
                View::from_slice(&a, [5, n, n])?,
                values,
                vectors,
                &EighOptions::default(),
            )?;
            model.bands_into(
                &device,
                View::from_slice(&a, [a.len(), 1])?,
                ViewMut::from_slice(&mut v, [a.len(), 1])?,
            )?;
            Ok(ALLOCATIONS.get() - before)
        };
        assert!(pass()? > 0);
        assert_eq!(pass()?, 0);
    }
    Ok(())
}

#[test]
fn a_bad_member_is_a_typed_error_or_a_status() -> Result<()> {
    let matrices = View::from_slice(&[1.0, f32::NAN, 3.0], [3, 1, 1])?;
    let device = Device::open(ComputeBackend::default())?;
    let error = eigh(&device, matrices.clone(), &EighOptions::default()).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Member { index: 1, status: Status::NotFinite });
    let eigen = eigh(&device, matrices, &EighOptions::default().on_error(OnError::Nan))?;
    assert_eq!(eigen.statuses.failures(), [(1, Status::NotFinite)]);
    assert_eq!(eigen.statuses.get(2), Status::Ok);
    Ok(())
}

#[test]
fn progress_rises_until_a_token_cancels_the_call() -> Result<()> {
    for name in ["serial", "cpu"] {
        let (token, reports) = (CancelToken::new(), Arc::new(Mutex::new(Vec::new())));
        let (canceller, log) = (token.clone(), reports.clone());
        let device = name.parse::<Device>()?.with_cancel(&token).with_progress(move |progress| {
            log.lock().unwrap().push(progress.done);
            if log.lock().unwrap().len() == 3 {
                canceller.cancel();
            }
        });
        let error = chain()?
            .dos(&device, View::from_slice(&[0.0], [1])?, &[1 << 40], &DosOptions::gaussian(0.1))
            .unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Cancelled);
        let reports = reports.lock().unwrap();
        assert!(reports.is_sorted() && reports[2] > 0);
    }
    Ok(())
}

#[test]
fn a_record_names_the_kernel_the_backend_and_the_type() -> Result<()> {
    let record = Record::new();
    eigvalsh(
        &"cpu".parse::<Device>()?.with_record(&record),
        View::from_slice(&[1.0f32], [1, 1])?,
        &EighOptions::default(),
    )?;
    let calls: Vec<_> =
        record.calls().into_iter().map(|call| (call.kernel, call.backend, call.dtype)).collect();
    assert_eq!(calls, [("eigvalsh", "cpu".to_owned(), DType::F32)]);
    Ok(())
}

#[test]
fn thread_counts_resolve_or_are_refused() -> Result<()> {
    assert_eq!(ThreadCount::Fraction(1.0).resolve()?, ThreadCount::Auto.resolve()?);
    assert_eq!(ThreadCount::Fraction(1e-9).resolve()?, 1);
    for bad in [
        ThreadCount::Fixed(0),
        ThreadCount::Fixed(usize::MAX),
        ThreadCount::Fraction(1.5),
        ThreadCount::Fraction(f64::NAN),
    ] {
        assert_eq!(
            Device::builder().threads(bad).open(ComputeBackend::CpuMulti).unwrap_err().kind(),
            ErrorKind::InvalidArgument
        );
    }
    Ok(())
}

#[test]
fn resolve_steps_down_to_a_backend_that_opens() {
    let expected = if Device::open(ComputeBackend::Gpu).is_ok() {
        ComputeBackend::Gpu
    } else {
        ComputeBackend::CpuMulti
    };
    assert_eq!(ComputeBackend::Gpu.resolve(), expected);
}

#[test]
fn absurd_shapes_are_errors_and_not_panics() -> Result<()> {
    let device: Device = "cpu".parse()?;
    assert!(View::from_slice(&[0.0; 4], [usize::MAX, 2]).is_err());
    assert!(View::from_slice(&[0.0; 4], [3]).is_err());
    assert!(ViewMut::from_strided(&mut [0.0; 4], [2, 2], [1, 1], 0).is_err());
    assert_eq!(device.zeros::<f64>([1 << 31, 1 << 31]).unwrap_err().kind(), ErrorKind::OutOfMemory);
    let huge = View::from_slice(&[1.0], [1, 1])?.broadcast([1 << 28, 1 << 28])?;
    assert_eq!(
        eigh(&device, huge, &EighOptions::default()).unwrap_err().kind(),
        ErrorKind::OutOfMemory
    );
    Ok(())
}
