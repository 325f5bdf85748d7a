//! One random program with its members.

use std::sync::Arc;

use tercet_codegen::{Access, Engine, Frame, InstructionSet, Line, Routine, Signature};
use tercet_core::contracts::{Boundary, Feed, Inputs, Results, Shift};
use tercet_core::tape::Tape;
use tercet_core::{Call, Context, Real, View, ViewMut};
use tercet_program::sampling::{Arithmetic, INPUTS, OUTPUTS, random_program};
use tercet_program::{Passes, Precision};
use tercet_serial::Serial;

/// The last block is ragged.
pub const MEMBERS: usize = 77;

/// Rows have room for whole blocks of any size.
const ROOM: usize = 256;

/// Each kind of access occurs. The outputs' rows follow the inputs'.
const ACCESSES: [Access; INPUTS + OUTPUTS] = {
    use Access::*;
    [
        Single(0),
        Pair(1, 0),
        Pair(1, 1),
        Uniform,
        Pair(2, 0),
        Pair(2, 1),
        Single(3),
        Single(4),
        Single(5),
        Pair(6, 0),
        Pair(6, 1),
    ]
};
const WIDTHS: [usize; 7] = [1, 2, 2, 1, 1, 1, 2];
const INPUT_ROWS: usize = 2;

pub struct Case<R> {
    name: String,
    tape: Arc<Tape>,
    pub routine: Arc<Routine>,
    pub tables: Vec<Vec<R>>,
    /// `(members, inputs)`
    inputs: Vec<R>,
}

fn place(access: Access, member: usize) -> Option<[usize; 2]> {
    match access {
        Access::Uniform => None,
        Access::Single(row) => Some([row as usize, member]),
        Access::Pair(row, part) => Some([row as usize, 2 * member + usize::from(part)]),
    }
}

impl<R: Real> Case<R> {
    pub fn new(seed: u64, arithmetic: Arithmetic, instructions: Option<InstructionSet>) -> Self {
        let precision = Precision::of(R::DTYPE);
        let function = random_program(seed, [6, 30, 90][seed as usize % 3], arithmetic).unwrap();
        let tape = function.tape().expanded(precision).unwrap().unwrap_or(function.tape().clone());
        let signature = Signature {
            accesses: ACCESSES[..].into(),
            precision,
            instructions,
            is_narrow: seed.is_multiple_of(5),
        };
        let oracle = Context::new(Arc::new(Serial));
        let call = Call::unrecorded(&oracle, "test", 0);
        let tables = function
            .tables()
            .iter()
            .map(|table| table.resident::<R>(&call).unwrap().as_slice().unwrap().to_vec());
        let input = |index: usize| {
            let index = if index % INPUTS == 3 { 0 } else { index as u64 };
            R::of(
                ((index + seed)
                    .wrapping_mul(0x9e37_79b9_7f4a_7c15)
                    .rotate_left(23)
                    .wrapping_mul(index | 1)
                    % 17) as f64
                    - 8.0,
            )
        };
        Self {
            name: format!("{arithmetic:?} program {seed} in {} for {instructions:?}", R::DTYPE),
            routine: Routine::of(&tape, signature).unwrap(),
            tables: tables.collect(),
            inputs: (0..MEMBERS * INPUTS).map(input).collect(),
            tape,
        }
    }

    /// Beyond the members they hold a number that no loop would end on.
    pub fn input_rows(&self) -> Vec<Vec<R>> {
        let mut rows: Vec<_> =
            WIDTHS[..INPUT_ROWS].iter().map(|width| vec![R::nan(); width * ROOM]).collect();
        for (index, &input) in self.inputs.iter().enumerate() {
            if let Some([row, column]) = place(ACCESSES[index % INPUTS], index / INPUTS) {
                rows[row][column] = input;
            }
        }
        rows
    }

    pub fn output_rows(&self) -> Vec<Vec<R>> {
        WIDTHS[INPUT_ROWS..].iter().map(|width| vec![R::zero(); width * ROOM]).collect()
    }

    /// Output rows as `(members, outputs)`.
    pub fn by_members(&self, rows: &[Vec<R>]) -> Vec<R> {
        let places = (0..MEMBERS).flat_map(|member| {
            ACCESSES[INPUTS..].iter().filter_map(move |&access| place(access, member))
        });
        places.map(|[row, column]| rows[row - INPUT_ROWS][column]).collect()
    }

    /// A frame that is about to start.
    pub fn frame<'a>(&'a self, lines: &'a mut [Line], rows: &[*mut R]) -> Frame<'a, R> {
        let tables: Vec<_> = self.tables.iter().map(Vec::as_slice).collect();
        let mut frame = Frame::new(&self.routine, lines, |input| self.inputs[input], &tables);
        frame.start(rows, MEMBERS);
        frame
    }

    pub fn run(&self, engine: Engine) -> Vec<R> {
        let mut rows = [self.input_rows(), self.output_rows()].concat();
        let mut lines = vec![bytemuck::cast([0x5a_u8; 64]); self.routine.frame_lines()];
        let mut frame = self
            .frame(&mut lines, &rows.iter_mut().map(|row| row.as_mut_ptr()).collect::<Vec<_>>());
        // SAFETY: the rows have room for whole blocks, and are not used meanwhile.
        while unsafe { frame.resume(engine) }.is_some() {}
        self.by_members(&rows[INPUT_ROWS..])
    }

    pub fn on_the_oracle(&self) -> Vec<R> {
        let oracle = Context::new(Arc::new(Serial));
        let call = Call::unrecorded(&oracle, "test", 0);
        let tables: Vec<_> = self
            .tables
            .iter()
            .map(|table| View::from_slice(table, [table.len()]).unwrap())
            .collect();
        let inputs = Inputs {
            shape: &[MEMBERS],
            sources: &[View::from_slice(&self.inputs, [MEMBERS, INPUTS]).unwrap()],
            feeds: &(0..INPUTS)
                .map(|part| Feed::Source { source: 0, part, shift: Shift::new() })
                .collect::<Vec<_>>(),
            boundary: Boundary::default(),
            tables: &tables,
            hosts: &[],
            first: 0,
        };
        let mut found = vec![R::zero(); MEMBERS * OUTPUTS];
        let outputs =
            [ViewMut::from_slice(&mut found, [MEMBERS, OUTPUTS]).unwrap()].into_iter().collect();
        call.real_kernels().map(&call, &self.tape, &inputs, Results::new(outputs)).unwrap();
        found
    }

    pub fn compare(&self, found: &[R], expected: &[R], are_same: impl Fn(f64, f64) -> bool) {
        assert_eq!(found.len(), expected.len());
        for (index, (found, expected)) in found.iter().zip(expected).enumerate() {
            let [found, expected] = [found, expected].map(|value| value.widen());
            assert!(
                are_same(found, expected) || (found.is_nan() && expected.is_nan()),
                "{}: output {} of member {} is {found}, not {expected}",
                self.name,
                index % OUTPUTS,
                index / OUTPUTS
            );
        }
    }

    /// Requires the interpreter's bits.
    pub fn compare_bits(&self, found: &[R]) {
        self.compare(found, &self.run(Engine::Interpreter), |a, b| a.to_bits() == b.to_bits());
    }
}
