//! The GPU backend on a real driver with planted faults. A wrong answer must never pass as right.

use std::sync::atomic::Ordering::Relaxed;

use tercet_arrays::custom::Kernel;
use tercet_conformance::matrices::{self, defects, widen};
use tercet_conformance::{Depth, Random, Suite, Verdict, bounds};
use tercet_core::{Complex32, Context, DType, ErrorKind, Record, Result, View};
use tercet_gpu::driver::Limits;
use tercet_linalg::eigh::{EighOptions, eigh, eigvalsh};
use tercet_program::Function;
use tercet_quantum::green::surface;
use tercet_solvers::optimize::find_root;

use crate::support::{Faults, open, solve_chain, try_open};

/// Evaluates to the device, or ends the test where there is none.
macro_rules! or_skip {
    ($device:expr) => {
        match $device {
            Some(device) => device,
            None => return Ok(()),
        }
    };
}

const PAIR: [f32; 4] = [2.0, 1.0, 1.0, 2.0];

fn pair_values(device: &Context) -> Result<Vec<f32>> {
    eigvalsh(device, View::from_slice(&PAIR, [2, 2])?, &EighOptions::default())?.values.into_vec()
}

fn verdicts(device: &Context, dtype: DType, kernel: &str) -> Result<Vec<Verdict>> {
    let outcomes = Suite::new(Depth::Quick).only(kernel).run(device, dtype, |_| {})?;
    assert!(!outcomes.is_empty());
    Ok(outcomes.into_iter().map(|outcome| outcome.verdict).collect())
}

#[test]
fn the_suite_catches_an_error_planted_in_each_kernel() -> Result<()> {
    let plants = [
        ("copy", DType::F32, "read_at += along * axis.y;", "read_at += along * abs(axis.y);"),
        ("gemm", DType::F32, "if p.reads_c == 1u {", "if true {"),
        ("fft", DType::Complex32, "let c = quarter(o.c);", "let c = quarter(o.c) * 1.001;"),
        ("factorise", DType::F32, "<= p.tolerance * taken", "< 0.0 * taken"),
        ("phases", DType::F32, "i <= TERMS;", "i < TERMS;"),
        ("custom", DType::Complex32, "tercet.values[index].y);", "Real(0));"),
        ("bands", DType::Complex32, "let c = 1.0 / sqrt(", "let c = 1.0001 / sqrt("),
        // Only the eigenvectors are wrong.
        (
            "bands",
            DType::Complex32,
            "-mul(reflections[column + k], overlap)",
            "-mul(conj(reflections[column + k]), overlap)",
        ),
        ("eigh", DType::F32, "by.y * left + by.x * right", "by.y * left + 1.0001 * by.x * right"),
    ];
    for (kernel, dtype, old, new) in plants {
        let device = or_skip!(open(Faults { edit: Some((old, new)), ..Faults::default() }));
        let caught = |verdict: &Verdict| matches!(verdict, Verdict::Failed(reason) if !reason.contains("failed:"));
        assert!(verdicts(&device, dtype, kernel)?.iter().any(caught), "{new} went unnoticed");
    }
    Ok(())
}

#[test]
fn the_probe_refuses_a_device_whose_arithmetic_is_wrong() -> Result<()> {
    let opened = or_skip!(try_open(Faults {
        edit: Some(("sqrt(one + one)", "sqrt(one + one) * 1.00001")),
        ..Faults::default()
    }));
    let error = opened.err().unwrap();
    assert!(error.kind() == ErrorKind::Device && error.to_string().contains("√2"), "{error}");
    Ok(())
}

#[test]
fn a_device_whose_doubles_are_really_singles_loses_its_f64() -> Result<()> {
    let device = or_skip!(open(Faults {
        edit: Some(("sqrt(one + one)", "Real(sqrt(f32(one + one)))")),
        ..Faults::default()
    }));
    assert_eq!(device.zeros::<f64>([1]).unwrap_err().kind(), ErrorKind::Refused);
    if device.backend().fault().is_some() {
        assert!(matches!(verdicts(&device, DType::F64, "copy")?[0], Verdict::Failed(_)));
    }
    assert_eq!(pair_values(&device)?.len(), 2);
    Ok(())
}

#[test]
fn without_f64_doubles_are_refused_unless_fast_mode_narrows_them() -> Result<()> {
    let device = or_skip!(try_open(Faults { without_f64: true, ..Faults::default() }))?;
    let (record, matrix) = (Record::new(), View::from_slice(&[0.1f64], [1, 1])?);
    let strict = device.backend(false).with_record(&record);
    assert_eq!(
        eigvalsh(&strict, matrix.clone(), &EighOptions::default()).unwrap_err().kind(),
        ErrorKind::Refused
    );
    assert_eq!((record.allocations(), record.calls().len()), (0, 0));
    assert!(matches!(verdicts(&strict, DType::F64, "gemm")?[0], Verdict::Skipped(_)));

    let fast = device.backend(true).with_record(&record);
    assert_eq!(
        eigvalsh(&fast, matrix, &EighOptions::default())?.values.as_slice()?,
        [f64::from(0.1f32)]
    );
    assert!(record.calls()[0].fast_mode);
    assert_eq!(verdicts(&fast, DType::F64, "gemm").unwrap_err().kind(), ErrorKind::Refused);
    Ok(())
}

const TINY: Limits = Limits {
    buffer_bytes: 1 << 20,
    binding_bytes: 8 << 10,
    workgroup_bytes: 16 << 10,
    threads: 256,
    bindings: 12,
    groups: 5,
};

#[test]
fn tiny_limits_only_cut_the_work_into_chunks() -> Result<()> {
    let device = or_skip!(open(Faults { limits: Some(TINY), ..Faults::default() }));
    for (kernel, dtype) in [
        ("copy", DType::Complex32),
        ("gemm", DType::F32),
        ("phases", DType::F32),
        ("custom", DType::F32),
        ("map", DType::F32),
        ("reduce", DType::F32),
        ("gather", DType::F32),
        ("random", DType::F32),
        ("ensemble", DType::F32),
        ("sparse", DType::F32),
        ("sparse", DType::Complex32),
        ("planewave", DType::Complex32),
        ("factorise", DType::Complex32),
        ("kpm", DType::F32),
        ("kpm", DType::Complex32),
    ] {
        for verdict in verdicts(&device, dtype, kernel)? {
            assert!(matches!(verdict, Verdict::Passed(_)), "{kernel}: {verdict:?}");
        }
    }
    for (n, count) in [(3, 500), (9, 40), (30, 3)] {
        let batch = matrices::batch::<Complex32>(n, count, &mut Random::new(1));
        let eigen = eigh(
            &device,
            device.asarray(View::from_slice(&batch, [count, n, n])?)?.view(),
            &EighOptions::default(),
        )?;
        let values: Vec<f64> =
            device.to_host(eigen.values.view())?.into_vec()?.into_iter().map(f64::from).collect();
        let vectors = widen(device.to_host(eigen.vectors.view())?.as_slice()?);
        for ((a, w), v) in
            widen(&batch).chunks(n * n).zip(values.chunks(n)).zip(vectors.chunks(n * n))
        {
            let ((residual, orthogonality), bound) = (defects(a, w, v), bounds::eigh::<f32>(n));
            assert!(residual <= bound * w[0].abs().max(w[n - 1]) && orthogonality <= bound);
        }
    }
    Ok(())
}

#[test]
fn transforms_need_room_for_one_line_only() -> Result<()> {
    // The convolution for the suite's longest line takes half of this.
    let limits = Limits { binding_bytes: 32 << 10, ..TINY };
    let device = or_skip!(open(Faults { limits: Some(limits), ..Faults::default() }));
    for verdict in verdicts(&device, DType::F32, "fft")? {
        assert!(matches!(verdict, Verdict::Passed(_)), "{verdict:?}");
    }
    Ok(())
}

#[test]
fn what_cannot_be_chunked_is_refused_with_its_size_before_allocating() -> Result<()> {
    let record = Record::new();
    let device =
        or_skip!(open(Faults { limits: Some(TINY), ..Faults::default() })).with_record(&record);
    let matrix = View::from_slice(&[1f32], [1])?.broadcast([50, 50])?;
    let errors = [
        (eigh(&device, matrix, &EighOptions::default()).unwrap_err(), "10000 bytes"),
        (device.zeros::<f32>([1 << 20]).unwrap_err(), "4194304 bytes"),
    ];
    for (error, size) in errors {
        assert!(error.kind() == ErrorKind::Refused && error.to_string().contains(size), "{error}");
    }
    assert_eq!(record.allocations(), 0);
    Ok(())
}

#[test]
fn a_failed_allocation_is_an_error_and_the_next_call_works() -> Result<()> {
    let faults = Faults::default();
    let device = or_skip!(open(faults.clone()));
    faults.switches.out_of_memory.store(true, Relaxed);
    assert_eq!(pair_values(&device).unwrap_err().kind(), ErrorKind::OutOfMemory);
    faults.switches.out_of_memory.store(false, Relaxed);
    assert!((pair_values(&device)?[1] - 3.0).abs() < 1e-5);
    Ok(())
}

#[test]
fn a_kernel_that_never_ran_is_an_error_and_not_stale_values() -> Result<()> {
    let faults = Faults::default();
    let device = or_skip!(open(faults.clone()));
    pair_values(&device)?;
    faults.switches.drops_launches.store(true, Relaxed);
    assert_eq!(pair_values(&device).unwrap_err().kind(), ErrorKind::Device);
    Ok(())
}

#[test]
fn work_that_the_driver_drops_closes_the_device_unless_it_was_a_kernels_first_launch() -> Result<()>
{
    let faults = Faults::default();
    let device = or_skip!(open(faults.clone()));
    let refuse = |is_on| faults.switches.refuses_submissions.store(is_on, Relaxed);
    refuse(true);
    assert_eq!(device.zeros::<f32>([4]).unwrap_err().kind(), ErrorKind::OutOfMemory);
    refuse(false);
    let first = device.zeros::<f32>([4])?;
    assert_eq!(device.to_host(first.view())?.as_slice()?, [0.0; 4]);

    refuse(true);
    let unwritten = device.zeros::<f32>([4])?;
    refuse(false);
    for _ in 0..2 {
        let error = device.to_host(unwritten.view()).unwrap_err();
        assert!(
            error.kind() == ErrorKind::Device && error.to_string().contains("dropped"),
            "{error}"
        );
    }
    Ok(())
}

#[test]
fn loops_that_a_device_steers_are_errors_if_their_launches_never_ran() -> Result<()> {
    let faults = Faults::default();
    let device = or_skip!(open(faults.clone()));
    let one = View::from_slice(&[1f32], [1, 1])?;
    let lead =
        || surface(&device, one.clone(), one.clone(), &[0.5], 1e-2, &Default::default()).map(drop);
    lead().and(solve_chain(&device, 50).map(drop))?;
    faults.switches.drops_launches.store(true, Relaxed);
    assert_eq!(lead().unwrap_err().kind(), ErrorKind::Device);
    // Its stale sums may also pass for a system that has failed.
    assert!(!solve_chain(&device, 50).is_ok_and(|solved| solved.success()));
    Ok(())
}

#[test]
fn other_tuning_numbers_give_right_answers() -> Result<()> {
    let tuning = "launch_ms=1, subgroups=0, sum_shares=1, thread_elements=0, factor_tile_bytes=0, fft_tile=16";
    let device = or_skip!(open(Faults { tuning, ..Faults::default() }));
    for (kernel, dtype) in [
        ("fft", DType::F32),
        ("factorise", DType::F32),
        ("green", DType::F32),
        ("krylov", DType::F32),
    ] {
        for verdict in verdicts(&device, dtype, kernel)? {
            assert!(matches!(verdict, Verdict::Passed(_)), "{kernel}: {verdict:?}");
        }
    }
    Ok(())
}

#[test]
fn a_second_pass_compiles_and_allocates_nothing() -> Result<()> {
    let (faults, record) = (Faults::default(), Record::new());
    let device = or_skip!(open(faults.clone())).with_record(&record);
    let pass = || {
        eigh(&device, View::from_slice(&[1f32; 81], [9, 9])?, &EighOptions::default())?;
        Ok((faults.switches.sources.lock().unwrap().len(), record.allocations()))
    };
    assert_eq!(pass()?, pass()?);
    Ok(())
}

/// The square root of `square`, as a root.
fn root_of(device: &Context, square: f32) -> Result<f32> {
    let function = Function::new(|[x, square]| x * x - square)?;
    Ok(find_root(device, &function, (0.0, 9.0), &[square.into()], &Default::default())?
        .x
        .as_slice()?[0])
}

#[test]
fn new_scalars_recompile_no_traced_function_and_a_dropped_ensemble_is_an_error() -> Result<()> {
    let faults = Faults::default();
    let device = or_skip!(open(faults.clone()));
    assert!((root_of(&device, 4.0)? - 2.0).abs() < 2e-6);
    let compilations = faults.switches.sources.lock().unwrap().len();
    assert!((root_of(&device, 9.0)? - 3.0).abs() < 2e-6);
    assert_eq!(faults.switches.sources.lock().unwrap().len(), compilations);
    faults.switches.drops_launches.store(true, Relaxed);
    assert_eq!(root_of(&device, 9.0).unwrap_err().kind(), ErrorKind::Device);
    Ok(())
}

#[test]
fn a_long_loop_in_a_users_kernel_is_right_or_an_error() -> Result<()> {
    let device = or_skip!(open(Faults::default()));
    let wgsl = "fn element(i: u32, value: Scalar) -> Scalar {
        var sum = value;
        for (var j = 0u; j < length0(); j++) { sum += input0(j); }
        return sum;
    }";
    let sum = Kernel::new("sum", wgsl, |_, value: f32, arguments| {
        value + arguments.inputs[0].iter().sum::<f32>()
    });
    for len in [70_000, 1000] {
        let mut total = device.zeros([1])?;
        let launched = sum.launch(
            &device,
            &[View::from_slice(&[1.0], [1])?.broadcast([len])?],
            &[],
            total.view_mut(),
        );
        match launched.and_then(|()| device.to_host(total.view())) {
            Ok(total) => assert_eq!(total.as_slice()?, [len as f32]),
            Err(error) => {
                assert!(len > 65_535 && error.to_string().contains("cut the loops"), "{error}")
            }
        }
    }
    Ok(())
}

#[test]
fn bad_wgsl_is_explained_at_its_own_line() -> Result<()> {
    let device = or_skip!(open(Faults::default()));
    let typo = Kernel::new(
        "typo",
        "fn element(i: u32, value: Scalar) -> Scalar {\n    return valeu;\n}",
        |_, value: f32, _| value,
    );
    let error = typo.launch(&device, &[], &[], device.zeros([1])?.view_mut()).unwrap_err();
    assert!(
        error.kind() == ErrorKind::InvalidArgument && error.to_string().contains("wgsl:2:12"),
        "{error}"
    );
    assert_eq!(pair_values(&device)?.len(), 2);
    Ok(())
}

#[test]
fn an_array_from_another_device_is_refused_with_the_way_to_move_it() -> Result<()> {
    let (first, second) = (or_skip!(open(Faults::default())), or_skip!(open(Faults::default())));
    let error =
        eigh(&second, first.zeros::<f32>([2, 2])?.view(), &EighOptions::default()).unwrap_err();
    assert!(
        error.kind() == ErrorKind::InvalidArgument && error.to_string().contains("`to_host`"),
        "{error}"
    );
    Ok(())
}
