//! Random programs give the oracle's values in the interpreter, and the interpreter's bits as machine code.
//!
//! Code for other processors runs in emulators: NEON in qemu, and AVX-512 in Bochs.

#![expect(unsafe_code, reason = "rows are passed by their addresses")]

mod bochs;
mod case;
mod image;
mod qemu;

use case::Case;
use image::Image;
use tercet_codegen::{Engine, InstructionSet};
use tercet_core::Real;
use tercet_program::sampling::Arithmetic::{Exact, Rounded};

const SETS: [InstructionSet; 3] =
    [InstructionSet::Avx512, InstructionSet::Avx2, InstructionSet::Neon];

fn seeds(quick: u64) -> std::ops::Range<u64> {
    0..quick * if std::env::var_os("TERCET_TEST_FULL").is_some() { 20 } else { 1 }
}

fn agree_with_the_oracle<R: Real>() {
    let mut failed = 0;
    let mut all = 0;
    for seed in seeds(150) {
        let case = Case::<R>::new(seed, Exact, SETS.get(seed as usize % 4).copied());
        let expected = case.on_the_oracle();
        case.compare(&case.run(Engine::Interpreter), &expected, |a, b| a == b);
        failed += expected.iter().filter(|value| value.is_nan()).count();
        all += expected.len();
    }
    assert!(
        (all / 100..all / 2).contains(&failed),
        "{failed} of {all} results are those of members that fail"
    );
}

#[test]
fn the_interpreter_gives_the_oracles_values() {
    agree_with_the_oracle::<f64>();
    agree_with_the_oracle::<f32>();
}

fn compile_here<R: Real>(set: InstructionSet) {
    for (seed, arithmetic) in seeds(100).flat_map(|seed| [(seed, Exact), (seed, Rounded)]) {
        let case = Case::<R>::new(seed, arithmetic, Some(set));
        case.routine.spend(1 << 40);
        assert!(case.routine.is_compiled(), "{:?}", case.routine.machine_code().err());
        case.compare_bits(&case.run(Engine::Best));
    }
}

#[test]
fn machine_code_gives_the_interpreters_bits() {
    for set in SETS {
        if set.is_available() {
            compile_here::<f64>(set);
            compile_here::<f32>(set);
        } else {
            println!("skipped on hardware: this processor has no {set:?}");
        }
    }
}

fn emulate<R: Real>(set: InstructionSet, base: u64, run: fn(&Image) -> Option<Vec<u8>>) {
    for first in seeds(24).step_by(4) {
        let cases = (first..first + 4)
            .flat_map(|seed| [Exact, Rounded].map(|own| Case::<R>::new(seed, own, Some(set))));
        let cases: Vec<_> = cases.collect();
        let Some(output) = run(&Image::new(base, &cases)) else {
            return println!("skipped: the emulator for {set:?} is not installed");
        };
        let mut numbers = output.chunks(size_of::<R>()).map(bytemuck::pod_read_unaligned::<R>);
        for case in &cases {
            let rows = case
                .output_rows()
                .into_iter()
                .map(|row| numbers.by_ref().take(row.len()).collect());
            case.compare_bits(&case.by_members(&rows.collect::<Vec<_>>()));
        }
    }
}

#[test]
fn neon_gives_those_bits_in_qemu() {
    emulate::<f64>(InstructionSet::Neon, qemu::BASE, qemu::run);
    emulate::<f32>(InstructionSet::Neon, qemu::BASE, qemu::run);
}

#[test]
fn avx512_gives_those_bits_in_bochs() {
    emulate::<f64>(InstructionSet::Avx512, bochs::BASE, bochs::run);
    emulate::<f32>(InstructionSet::Avx512, bochs::BASE, bochs::run);
}
