//! The interpreter. It serves calls that are too small to repay compiling, and machines without machine code.

#![expect(unsafe_code, reason = "slots, rows and tables are reached through their addresses")]

use std::ops::{BitAnd, BitOr, BitXor, Not, Shl, Shr};

use num_traits::{Float, WrappingAdd};

use crate::instruction::{Action, Instruction, Operation, Row};
use crate::layout::{CURSOR, END, Line};
use crate::routine::Routine;
use crate::tuning::{CHUNK_BYTES, STEPS_BETWEEN_REGROUPINGS};

trait Number: Float + bytemuck::Pod {
    type Bits: bytemuck::Pod
        + Eq
        + WrappingAdd
        + From<u8>
        + Not<Output = Self::Bits>
        + BitAnd<Output = Self::Bits>
        + BitOr<Output = Self::Bits>
        + BitXor<Output = Self::Bits>
        + Shl<u32, Output = Self::Bits>
        + Shr<u32, Output = Self::Bits>;
    const STORED_DIGITS: u32;

    fn round_even(self) -> Self;

    #[inline(always)]
    fn bits(self) -> Self::Bits {
        bytemuck::cast(self)
    }

    #[inline(always)]
    fn of_bits(bits: Self::Bits) -> Self {
        bytemuck::cast(bits)
    }

    #[inline(always)]
    fn mask(holds: bool) -> Self {
        Self::of_bits(if holds { !Self::Bits::from(0) } else { 0.into() })
    }
}

macro_rules! numbers {
    ($($number:ty: $bits:ty),*) => {$(
        impl Number for $number {
            type Bits = $bits;
            const STORED_DIGITS: u32 = Self::MANTISSA_DIGITS - 1;

            #[inline(always)]
            fn round_even(self) -> Self {
                self.round_ties_even()
            }
        }
    )*};
}

numbers!(f32: u32, f64: u64);

/// Runs from an entry to the next, and also returns how many instructions that took.
///
/// # Safety
///
/// The frame must be the routine's, with rows and tables as [`Frame::resume`](crate::Frame::resume) asks.
pub unsafe fn interpret(routine: &Routine, frame: &mut [Line], entry: usize) -> (usize, u64) {
    #[cfg(target_arch = "x86_64")]
    #[target_feature(enable = "avx2,fma")]
    unsafe fn with_avx2(routine: &Routine, frame: *mut u8, entry: usize) -> (usize, u64) {
        // SAFETY: by the caller's word.
        unsafe { in_either_precision(routine, frame, entry) }
    }
    let frame = frame.as_mut_ptr().cast();
    #[cfg(target_arch = "x86_64")]
    if routine.fuses() && crate::InstructionSet::Avx2.is_available() {
        // SAFETY: by the caller's word, and the processor has the instructions.
        return unsafe { with_avx2(routine, frame, entry) };
    }
    // SAFETY: by the caller's word.
    unsafe { in_either_precision(routine, frame, entry) }
}

#[inline(always)]
unsafe fn in_either_precision(routine: &Routine, frame: *mut u8, entry: usize) -> (usize, u64) {
    // SAFETY: by the caller's word.
    unsafe {
        if routine.listing.precision.is_double() {
            Machine::<f64, { CHUNK_BYTES / 8 }>::new(routine, frame).run(entry)
        } else {
            Machine::<f32, { CHUNK_BYTES / 4 }>::new(routine, frame).run(entry)
        }
    }
}

/// A frame, as chunks of `N` numbers.
struct Machine<'a, R, const N: usize> {
    routine: &'a Routine,
    frame: *mut u8,
    chunks: usize,
    numbers: std::marker::PhantomData<R>,
}

impl<'a, R: Number, const N: usize> Machine<'a, R, N> {
    /// # Safety
    ///
    /// As for [`interpret`]. The other methods rest on it.
    #[inline(always)]
    unsafe fn new(routine: &'a Routine, frame: *mut u8) -> Self {
        Self {
            routine,
            frame,
            chunks: routine.layout.block_bytes / CHUNK_BYTES,
            numbers: std::marker::PhantomData,
        }
    }

    #[inline(always)]
    fn word(&mut self, index: usize) -> &mut i64 {
        // SAFETY: the layout names only words of the frame.
        unsafe { &mut *self.frame.cast::<i64>().add(index) }
    }

    #[inline(always)]
    fn read(&self, slot: u32, chunk: usize) -> [R; N] {
        // SAFETY: the instructions name only slots of the frame.
        unsafe { self.frame.add(slot as usize).cast::<[R; N]>().add(chunk).read() }
    }

    #[inline(always)]
    fn write(&mut self, slot: u32, chunk: usize, lanes: [R; N]) {
        // SAFETY: as above.
        unsafe { self.frame.add(slot as usize).cast::<[R; N]>().add(chunk).write(lanes) }
    }

    /// The address of a chunk of the present block of a row.
    #[inline(always)]
    fn in_row(&mut self, row: Row, chunk: usize) -> *mut [R; N] {
        let start = *self.word(self.routine.layout.row(row.index)) as usize;
        let offset = *self.word(CURSOR) as usize + chunk * CHUNK_BYTES;
        let offset = row.half.map_or(offset, |half| 2 * offset + usize::from(half) * CHUNK_BYTES);
        std::ptr::with_exposed_provenance_mut(start + offset)
    }

    #[inline(always)]
    fn holds_anywhere(&self, mask: u32) -> bool {
        let any = |chunk| {
            self.read(mask, chunk).iter().fold(false, |any, lane| any | lane.is_sign_negative())
        };
        (0..self.chunks).any(any)
    }

    /// Takes an amount from a word, and returns whether that leaves less than 0.
    #[inline(always)]
    fn runs_out(&mut self, word: usize, amount: u32) -> bool {
        *self.word(word) -= i64::from(amount);
        *self.word(word) < 0
    }

    #[inline(always)]
    fn run(mut self, entry: usize) -> (usize, u64) {
        let Routine { listing, layout, resolved, resumptions, .. } = self.routine;
        let mut place = entry.checked_sub(1).map_or(0, |request| resumptions[request] as usize);
        let mut spent = 0;
        loop {
            let instruction = &resolved[place];
            let first = instruction.operands[0];
            (place, spent) = (place + 1, spent + 1);
            match instruction.action {
                Action::Compute(operation) => self.compute(operation, instruction),
                Action::Load(row) => {
                    for chunk in 0..self.chunks {
                        // SAFETY: a row holds whole blocks.
                        let lanes = unsafe { self.in_row(row, chunk).read() };
                        self.write(instruction.result, chunk, lanes);
                    }
                }
                Action::Store(row) => {
                    for chunk in 0..self.chunks {
                        // SAFETY: as above, and an output's row can be written.
                        unsafe { self.in_row(row, chunk).write(self.read(first, chunk)) };
                    }
                }
                Action::End => {
                    *self.word(CURSOR) += layout.block_bytes as i64;
                    if *self.word(CURSOR) >= *self.word(END) {
                        return (0, spent);
                    }
                    place = listing.begin as usize;
                }
                Action::Skip(join) if !self.holds_anywhere(first) => place = join as usize,
                Action::Enter(cycle) => {
                    let trips =
                        listing.cycles[cycle as usize].cap.unwrap_or(STEPS_BETWEEN_REGROUPINGS);
                    *self.word(layout.counter(cycle)) = trips.into();
                }
                Action::Exit(number) => {
                    let cycle = &listing.cycles[number as usize];
                    if !self.holds_anywhere(first)
                        || (cycle.cap.is_some() && self.runs_out(layout.counter(number), 1))
                    {
                        place = cycle.span[1] as usize + 1;
                    }
                }
                Action::Repeat(number) => {
                    let cycle = &listing.cycles[number as usize];
                    let (word, amount) = layout.timer(number, cycle);
                    if self.runs_out(word, amount) {
                        return (cycle.request as usize + 1, spent);
                    }
                    place = cycle.span[0] as usize + 1;
                }
                Action::Ask(request) if self.holds_anywhere(first) => {
                    return (request as usize + 1, spent);
                }
                Action::Begin | Action::Skip(_) | Action::Join | Action::Ask(_) => {}
            }
        }
    }

    #[inline(always)]
    fn compute(&mut self, operation: Operation, instruction: &Instruction) {
        /// Sets each lane of the result from those of the named operands.
        macro_rules! each {
            (|$($operand:ident),*| $value:expr) => {
                for chunk in 0..self.chunks {
                    let mut slots = instruction.operands.into_iter();
                    $(let $operand = self.read(slots.next().unwrap_or(0), chunk);)*
                    let mut lanes = [R::zero(); N];
                    for lane in 0..N {
                        $(let $operand = $operand[lane];)*
                        lanes[lane] = $value;
                    }
                    self.write(instruction.result, chunk, lanes);
                }
            };
        }
        match operation {
            Operation::Copy => each!(|a| a),
            Operation::Add => each!(|a, b| a + b),
            Operation::Sub => each!(|a, b| a - b),
            Operation::Mul => each!(|a, b| a * b),
            Operation::Div => each!(|a, b| a / b),
            Operation::Sqrt => each!(|a| a.sqrt()),
            Operation::Floor => each!(|a| a.floor()),
            Operation::Round => each!(|a| a.round_even()),
            Operation::Lesser => each!(|a, b| if a < b { a } else { b }),
            Operation::Greater => each!(|a, b| if a > b { a } else { b }),
            Operation::MulAdd => each!(|a, b, c| a.mul_add(b, c)),
            Operation::MulSub => each!(|a, b, c| a.mul_add(b, -c)),
            Operation::NegMulAdd => each!(|a, b, c| (-a).mul_add(b, c)),
            Operation::Less => each!(|a, b| R::mask(a < b)),
            Operation::LessEqual => each!(|a, b| R::mask(a <= b)),
            Operation::Equal => each!(|a, b| R::mask(a == b)),
            Operation::And => each!(|a, b| R::of_bits(a.bits() & b.bits())),
            Operation::AndNot => each!(|a, b| R::of_bits(!a.bits() & b.bits())),
            Operation::Or => each!(|a, b| R::of_bits(a.bits() | b.bits())),
            Operation::Xor => each!(|a, b| R::of_bits(a.bits() ^ b.bits())),
            Operation::Blend => each!(|a, b, c| if a.is_sign_negative() { b } else { c }),
            Operation::AddBits => each!(|a, b| R::of_bits(a.bits().wrapping_add(&b.bits()))),
            Operation::ShiftUp => each!(|a| R::of_bits(a.bits() << R::STORED_DIGITS)),
            Operation::ShiftDown => each!(|a| R::of_bits(a.bits() >> R::STORED_DIGITS)),
            Operation::Gather(table) => {
                let table: *const R = std::ptr::with_exposed_provenance(
                    *self.word(self.routine.layout.table(table)) as usize,
                );
                // SAFETY: the instructions before have clamped the index.
                each!(|a| unsafe { *table.add(a.to_usize().unwrap_or(0)) });
            }
            Operation::Unzip(part) => {
                self.shuffle(instruction, |lane| 2 * lane + usize::from(part))
            }
            Operation::Zip(half) => self
                .shuffle(instruction, |lane| lane % 2 * N + usize::from(half) * N / 2 + lane / 2),
        }
    }

    /// Sets each lane to one of the two operands', which count on from the first to the second.
    #[inline(always)]
    fn shuffle(&mut self, instruction: &Instruction, source: impl Fn(usize) -> usize) {
        for chunk in 0..self.chunks {
            let both = [
                self.read(instruction.operands[0], chunk),
                self.read(instruction.operands[1], chunk),
            ];
            self.write(
                instruction.result,
                chunk,
                std::array::from_fn(|lane| both.as_flattened()[source(lane)]),
            );
        }
    }
}
