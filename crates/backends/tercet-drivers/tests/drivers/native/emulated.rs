//! The translated kernels, and the driver of CUDA and HIP, on the emulator.

use std::sync::LazyLock;
use std::sync::atomic::Ordering::Relaxed;
use std::{fs, thread};

use tercet_conformance::{Depth, Outcome, Suite, Verdict};
use tercet_core::{DType, ErrorKind, Result, View};
use tercet_drivers::native::{Search, Settings, Vendor, adapters};
use tercet_drivers::store::Store;
use tercet_gpu::driver::{Library, Source, Standing};
use tercet_linalg::eigh::eigvalsh;
use tercet_linalg::matmul::matmul;

use super::emulator::{FOLDER, open, settings};
use crate::support::{Faults, launch, plant, solve_chain};

/// The whole suite on CUDA, by Tercet's kernels and then by each library, and every kernel that it used.
pub static RUN: LazyLock<(Vec<Outcome>, Vec<Source>)> = LazyLock::new(|| {
    let faults = Faults::default();
    let run = |dtypes: [DType; 2]| {
        let (device, mut suite) =
            (plant(open(Vendor::Cuda), faults.clone()).unwrap(), Suite::new(Depth::Quick));
        let mut outcomes = Vec::new();
        for library in [None].into_iter().chain(Library::ALL.map(Some)) {
            let (backend, kernels) = (device.backend_with(library), library.map(Library::kernels));
            outcomes.extend(
                dtypes
                    .map(|dtype| suite.run_with(&backend, dtype, kernels, |_| {}).unwrap())
                    .concat(),
            );
        }
        outcomes
    };
    let outcomes = thread::scope(|scope| {
        let other = scope.spawn(|| run([DType::F32, DType::Complex64]));
        [run([DType::F64, DType::Complex32]), other.join().unwrap()].concat()
    });
    assert!(faults.switches.routines.iter().all(|count| count.load(Relaxed) > 0));
    (outcomes, faults.switches.sources.lock().unwrap().clone())
});

fn assert_passed(outcomes: &[Outcome]) {
    let failed: Vec<_> =
        outcomes.iter().filter(|outcome| !matches!(outcome.verdict, Verdict::Passed(_))).collect();
    assert!(!outcomes.is_empty() && failed.is_empty(), "{failed:#?}");
}

#[test]
fn the_whole_suite_passes_on_cuda() {
    assert_passed(&RUN.0);
}

/// So a new kernel is emulated and compiled as soon as it has a case.
#[test]
fn the_suite_reaches_every_file_of_wgsl() {
    for file in
        fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../tercet-gpu/src/wgsl")).unwrap()
    {
        let path = file.unwrap().path();
        let text = fs::read_to_string(&path).unwrap();
        assert!(RUN.1.iter().any(|source| source.wgsl.contains(&text)), "no case uses {path:?}");
    }
}

#[test]
fn doubles_use_the_vendors_functions_and_singles_tercets() {
    let calling = RUN.1.iter().filter(|source| source.wgsl.contains("= vendor_erfc("));
    let are_double: Vec<_> =
        calling.map(|source| source.wgsl.contains("alias Real = f64")).collect();
    assert!(!are_double.is_empty() && !are_double.contains(&false));
}

/// It runs the same text as CUDA, so only its own calls and its libraries need a test.
#[test]
fn hip_passes_with_its_libraries() -> Result<()> {
    let faults = Faults::default();
    let device = plant(open(Vendor::Hip), faults.clone())?;
    for library in [Library::Blas, Library::Fft] {
        let (backend, kernels) = (device.backend_with(Some(library)), Some(library.kernels()));
        assert_passed(&Suite::new(Depth::Quick).run_with(
            &backend,
            DType::Complex64,
            kernels,
            |_| {},
        )?);
        assert!(faults.switches.routines[library as usize].load(Relaxed) > 0);
    }
    assert!(device.library(Library::Solver).is_none());
    Ok(())
}

#[test]
fn steps_that_recur_go_as_a_graph_through_both_drivers() -> Result<()> {
    #[expect(unsafe_code, reason = "the emulator is a C library")]
    // SAFETY: the function has this type, and the driver keeps the library loaded.
    let graph_launches = || unsafe {
        let emulator = libloading::Library::new(FOLDER.join("emulator.so")).unwrap();
        emulator.get::<extern "C" fn() -> i64>(b"tercet_emulator_graph_launches").unwrap()()
    };
    for vendor in [Vendor::Cuda, Vendor::Hip] {
        let (device, n) = (plant(open(vendor), Faults::default())?.backend(false), 300);
        let before = graph_launches();
        let solved = solve_chain(&device, n)?;
        assert!(solved.success() && graph_launches() >= before + 2);
        for (i, &x) in solved.x.as_slice()?.iter().enumerate() {
            assert!((2.0 * x / ((i + 1) * (n - i)) as f32 - 1.0).abs() < 1e-2);
        }
    }
    Ok(())
}

#[test]
fn a_failed_allocation_leaves_no_error_for_amds_libraries_to_find() -> Result<()> {
    let device = plant(open(Vendor::Hip), Faults::default())?.backend_with(Some(Library::Blas));
    assert_eq!(device.zeros::<f64>([7 << 27]).unwrap_err().kind(), ErrorKind::OutOfMemory);
    let ones = View::from_slice(&[1f64; 400], [20, 20])?;
    assert_eq!(matmul(&device, ones.clone(), ones)?.as_slice()?, [20.0; 400]);
    Ok(())
}

/// The emulated library has room for two matrices.
#[test]
fn a_batch_is_halved_until_the_solvers_working_memory_fits() -> Result<()> {
    let (faults, n) = (Faults::default(), 65);
    let device = plant(open(Vendor::Cuda), faults.clone())?.backend_with(Some(Library::Solver));
    let batch: Vec<_> = (0..5 * n * n).map(|at| (1 + at / (n * n)) as f64).collect();
    let values =
        eigvalsh(&device, View::from_slice(&batch, [5, n, n])?, &Default::default())?.values;
    for (member, own) in (1..).zip(values.as_slice()?.chunks(n)) {
        assert!((own[n - 1] / (member * n) as f64 - 1.0).abs() < 1e-12);
    }
    assert!(faults.switches.routines[Library::Solver as usize].load(Relaxed) >= 3);
    Ok(())
}

#[test]
fn one_kernel_sees_more_than_four_gibibytes() -> Result<()> {
    if std::env::var_os("TERCET_TEST_FULL").is_none() {
        eprintln!("skipped: it takes 4.5 GiB, so only the full test runs it");
        return Ok(());
    }
    let (record, len) = (tercet_core::Record::new(), (1 << 29) + 5);
    let device = plant(open(Vendor::Cuda), Faults::default())?.backend(false).with_record(&record);
    let mut wide = device.unfilled::<f64>(&[len])?;
    let ends = wide.view_mut().slice(0, 0..len, len as isize - 1)?;
    device.copy(View::from_slice(&[3.0, 4.0], [2])?, ends)?;
    assert_eq!(record.launches(), 1);
    assert_eq!(device.to_host(wide.view().slice(0, len - 1..len, 1)?)?.as_slice()?, [4.0]);
    Ok(())
}

/// Runs a kernel of Tercet's on 64 words, with two workgroups of 4.
fn run(body: &str) -> Result<[u32; 64]> {
    let wgsl = format!(
        "@group(0) @binding(1) var<storage, read_write> words: array<u32>;
        var<workgroup> tile: array<u32, 4>;
        @compute @workgroup_size(4)
        fn main(@builtin(global_invocation_id) id: vec3<u32>, @builtin(local_invocation_index) t: u32) {{ {body} }}"
    );
    let driver = open(Vendor::Cuda);
    let program =
        driver.compile(&Source { name: "test", wgsl, writes: vec![true], trusted: true })?;
    let (buffer, mut words) = (driver.allocate(256)?, [0; 64]);
    launch(&*driver, program, &buffer, 2)?;
    let fetched = driver.download(&buffer, 0, bytemuck::cast_slice_mut(&mut words));
    assert_eq!(fetched.is_ok(), driver.health().is_ok() && driver.allocate(256).is_ok());
    fetched.map(|()| words)
}

#[test]
fn the_emulator_shows_unwritten_memory_and_missing_barriers() -> Result<()> {
    let exchange = |barrier| run(&format!("tile[t] = t; {barrier} words[id.x] = tile[3u - t];"));
    assert_eq!(exchange("workgroupBarrier();")?[..9], [3, 2, 1, 0, 3, 2, 1, 0, u32::MAX]);
    let racing = exchange("")?;
    assert!(racing[..4].contains(&u32::MAX) && racing[..4] != racing[4..8]);
    Ok(())
}

#[test]
fn a_fault_in_a_kernel_loses_the_device_and_is_never_zeros() {
    for body in [
        "words[57u + id.x] = 1u;",
        "tile[t + 1u] = 1u;",
        "if t == 0u { return; } workgroupBarrier();",
    ] {
        let error = run(body).unwrap_err();
        assert!(
            error.kind() == ErrorKind::Device && error.to_string().contains("was lost"),
            "{error}"
        );
    }
}

#[test]
fn transfers_of_any_size_keep_their_order() -> Result<()> {
    for driver in [open(Vendor::Cuda), open(Vendor::Hip)] {
        let mut expected: Vec<u8> = (0..25_000_192).map(|index| (index % 251) as u8).collect();
        let buffer = driver.allocate(expected.len())?;
        driver.upload(&expected, &buffer, 0)?;
        for (turn, start) in (0..90).map(|turn| (turn, 100_004 * turn)) {
            expected[start..start + 200_000].fill(turn as u8);
            driver.upload(&vec![turn as u8; 200_000], &buffer, start)?;
        }
        let mut found = vec![0; expected.len() - 4];
        driver.download(&buffer, 4, &mut found)?;
        assert!(found == expected[4..]);
        assert_eq!(
            driver.allocate(6 << 30).err().map(|error| error.kind()),
            Some(ErrorKind::OutOfMemory)
        );
        assert!(
            driver.upload(&[0; 8], &buffer, expected.len() - 4).is_err()
                && driver.wait(None).is_ok()
        );
    }
    Ok(())
}

#[test]
fn a_library_is_off_until_it_has_passed_or_is_asked_for() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::at(folder.path());
    let states = |libraries: &str, from: &str| {
        let search = Search::only([FOLDER.join(from)]);
        let settings = Settings { search, store: store.clone(), libraries: libraries.to_owned() };
        let driver = adapters(Vendor::Cuda, &settings)?[0].open(0, true)?;
        Ok(Library::ALL.map(|library| driver.library(library).unwrap().clone()))
    };
    let on = |libraries| states(libraries, "").map(|states| states.map(|state| state.is_on()));
    assert_eq!(on("")?, [false; 3]);
    store.set_passed(&states("", "")?[1].subject, true).unwrap();
    assert_eq!([on("")?, on("cublas")?], [[false, true, false], [true, false, false]]);
    assert_eq!([on("all")?, on("none")?], [[true; 3], [false; 3]]);
    assert!(matches!(
        states("cublas", "compiler")?[0].standing,
        Standing::Missing { is_named: true, .. }
    ));
    Ok(())
}

#[test]
fn a_missing_compiler_is_named_with_the_way_to_get_it() -> Result<()> {
    let settings = Settings { search: Search::only([FOLDER.join("driver")]), ..settings() };
    for (vendor, words) in
        [(Vendor::Cuda, ["libnvrtc", "tercet[cuda]"]), (Vendor::Hip, ["libhiprtc", "ROCm"])]
    {
        let error = adapters(vendor, &settings)?[0].open(0, true).err().unwrap();
        assert_eq!(error.kind(), ErrorKind::Unavailable);
        assert!(words.iter().all(|word| error.to_string().contains(word)), "{error}");
    }
    Ok(())
}
