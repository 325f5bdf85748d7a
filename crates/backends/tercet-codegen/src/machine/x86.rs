//! AVX2 and AVX-512. The frame is in `rdi` and the cursor in `rsi`. Masks are vectors in both.

use std::option::Option::None;

use asmkit::x86::InstId::{self, *};
use asmkit::x86::{self, EAX, EDX, RAX, RDI, RDX, RSI, imm};
use asmkit::{CodeBuffer, Label, Operand, OperandCast};
use smallvec::SmallVec;
use tercet_program::Precision;

use super::InstructionSet;
use super::assembler::{Assembler, InRow, Place, Register};
use crate::instruction::Operation;
use crate::layout::{CURSOR, END};

/// Shuffles work within pieces of this size. A half of a row of pairs is every second one.
const PIECE_BYTES: usize = 16;

const SCRATCH: Register = 31;

/// The immediate of that comparison of integers.
const NOT_EQUAL: u8 = 4;

pub struct X86<'a> {
    code: x86::Assembler<'a>,
    bytes: usize,
    precision: Precision,
    /// The word whose content `rax` holds.
    address: Option<usize>,
}

fn operand(any: impl OperandCast) -> Operand {
    *any.as_operand()
}

fn word(index: usize) -> Operand {
    operand(x86::ptr(RDI, 8 * index as i32, 8))
}

/// The scratch register is 15 in both sets, since Bochs takes no higher one for a gather's indices.
fn register(bytes: usize, number: Register) -> Operand {
    let number = if number == SCRATCH { 15 } else { number + u8::from(number >= 15) };
    match bytes {
        16 => operand(x86::xmm(number.into())),
        32 => operand(x86::ymm(number.into())),
        _ => operand(x86::zmm(number.into())),
    }
}

impl<'a> X86<'a> {
    pub fn new(buffer: &'a mut CodeBuffer, set: InstructionSet, precision: Precision) -> Self {
        Self {
            code: x86::Assembler::new(buffer),
            bytes: set.vector_bytes(),
            precision,
            address: None,
        }
    }

    fn is_wide(&self) -> bool {
        self.bytes == 64
    }

    fn emit(&mut self, id: InstId, operands: &[Operand]) {
        self.code.emit_n(id as u32, &operands.iter().collect::<SmallVec<[_; 4]>>());
    }

    fn vector(&self, number: Register) -> Operand {
        register(self.bytes, number)
    }

    fn at(&self, place: Place) -> Operand {
        match place {
            Place::Register(number) => self.vector(number),
            Place::Frame(offset) => operand(x86::ptr(RDI, offset as i32, self.bytes as u32)),
        }
    }

    fn load_address(&mut self, index: usize) {
        if self.address.replace(index) != Some(index) {
            self.emit(Mov, &[operand(RAX), word(index)]);
        }
    }

    /// The bytes of a row that lie this far beyond the start of a vector, or of both halves of one.
    fn in_row(&mut self, row: InRow, offset: usize, size: usize) -> Operand {
        self.load_address(row.word);
        let shift = u32::from(row.half.is_some());
        operand(x86::ptr_index(
            RAX,
            RSI,
            shift,
            (((row.vector * self.bytes) << shift) + offset) as i32,
            size as u32,
        ))
    }

    /// For an instruction that overwrites its first operand: the order of three in which the first is in the result's
    /// register, and only the last may be in memory.
    fn tie(&mut self, result: Register, operands: &[Place]) -> ([usize; 3], [Operand; 3]) {
        let own = Place::Register(result);
        let is_in_memory = |&place: &usize| matches!(operands[place], Place::Frame(_));
        let first = operands.iter().position(|&place| place == own).unwrap_or_else(|| {
            let first = (0..3).find(is_in_memory).unwrap_or(2);
            self.copy(own, operands[first]);
            first
        });
        let mut order = [first, (first + 1) % 3, (first + 2) % 3];
        order[1..].sort_by_key(is_in_memory);
        (order, [self.at(own), self.at(operands[order[1]]), self.at(operands[order[2]])])
    }

    /// `forms` are those for single and double precision, with the addend first, second and third.
    fn fused(&mut self, forms: [[InstId; 3]; 2], result: Register, operands: &[Place]) {
        let (order, operands) = self.tie(result, operands);
        let addend = order.iter().position(|&place| place == 2).unwrap_or(0);
        self.emit(self.precision.either(forms[0], forms[1])[addend], &operands);
    }

    /// Reads one element for all lanes, or jumps if the indices in the scratch register differ. They are equal in a loop
    /// over shared data, where a gather would take several times as long. The table is in `rax`.
    fn broadcast_if_equal(&mut self, result: Register, shift: u32, differ: Label) {
        let width = self.bytes / self.precision.either(1, 2);
        let [indices, first] = [self.scratch(), result].map(|number| register(width, number));
        let lowest = register(PIECE_BYTES, self.scratch());
        self.emit(Vpbroadcastd, &[first, lowest]);
        if self.is_wide() {
            self.emit(Vpcmpd, &[operand(x86::k(1)), first, indices, operand(imm(NOT_EQUAL))]);
            self.emit(Kortestw, &[operand(x86::k(1)); 2]);
        } else {
            self.emit(Vpxor, &[first, first, indices]);
            self.emit(Vptest, &[first; 2]);
        }
        self.emit(Jnz, &[operand(differ)]);
        self.emit(Vmovd, &[operand(EDX), lowest]);
        let element = operand(x86::ptr_index(RAX, RDX, shift, 0, 1 << shift));
        self.emit(
            self.precision.either(Vbroadcastss, Vbroadcastsd),
            &[self.vector(result), element],
        );
    }

    fn blend(&mut self, result: Register, operands: &[Place]) {
        if !self.is_wide() {
            let [mask, yes, no] = [0, 1, 2].map(|place| self.at(operands[place]));
            return self.emit(
                self.precision.either(Vblendvps, Vblendvpd),
                &[self.vector(result), no, yes, mask],
            );
        }
        // The immediate is the table of the function, of which each operand's position picks a bit of the index.
        let (order, [a, b, c]) = self.tie(result, operands);
        let mut columns = [0_u8; 3];
        order
            .into_iter()
            .zip([0xf0, 0xcc, 0xaa])
            .for_each(|(place, column)| columns[place] = column);
        let [mask, yes, no] = columns;
        self.emit(Vpternlogd, &[a, b, c, operand(imm((mask & yes) | (!mask & no)))]);
    }

    fn compare(&mut self, predicate: u8, [result, a, b]: [Operand; 3]) {
        let compare = self.precision.either(Vcmpps, Vcmppd);
        if !self.is_wide() {
            return self.emit(compare, &[result, a, b, operand(imm(predicate))]);
        }
        self.emit(compare, &[operand(x86::k(1)), a, b, operand(imm(predicate))]);
        self.emit(self.precision.either(Vpmovm2d, Vpmovm2q), &[result, operand(x86::k(1))]);
    }
}

impl Assembler for X86<'_> {
    fn registers(&self) -> usize {
        if self.is_wide() { 31 } else { 15 }
    }

    fn scratch(&self) -> Register {
        SCRATCH
    }

    fn reads_memory(&self, operation: Operation, operand: usize) -> bool {
        use Operation::*;
        match operation {
            ShiftUp | ShiftDown | Gather(_) => false,
            Add | Mul | Equal | Less | LessEqual | And | Or | Xor | AddBits | MulAdd | MulSub
            | NegMulAdd => true,
            Blend => self.is_wide() || operand == 1,
            _ => operand + 1 == operation.operands(),
        }
    }

    fn compute(&mut self, operation: Operation, result: Register, operands: &[Place]) {
        let is_swapped = operands.len() == 2 && matches!(operands[0], Place::Frame(_));
        let [a, b] = [0, operands.len() - 1].map(|place| self.at(operands[place]));
        let [a, b] = if is_swapped { [b, a] } else { [a, b] };
        let all = [self.vector(result), a, b];
        let precision = self.precision;
        let with_number = |number: u8| [all[0], a, operand(imm(number))];
        let round = if self.is_wide() {
            precision.either(Vrndscaleps, Vrndscalepd)
        } else {
            precision.either(Vroundps, Vroundpd)
        };
        let digits = with_number(precision.either(23, 52));
        let [single, double] = match operation {
            Operation::Add => [Vaddps, Vaddpd],
            Operation::Sub => [Vsubps, Vsubpd],
            Operation::Mul => [Vmulps, Vmulpd],
            Operation::Div => [Vdivps, Vdivpd],
            // These give their second operand where either is NaN, as the tape asks.
            Operation::Lesser => [Vminps, Vminpd],
            Operation::Greater => [Vmaxps, Vmaxpd],
            Operation::And => [Vandps, Vandpd],
            Operation::AndNot => [Vandnps, Vandnpd],
            Operation::Or => [Vorps, Vorpd],
            Operation::Xor => [Vxorps, Vxorpd],
            Operation::AddBits => [Vpaddd, Vpaddq],
            Operation::Zip(0) => [Vunpcklps, Vunpcklpd],
            Operation::Zip(_) => [Vunpckhps, Vunpckhpd],
            Operation::Unzip(part) if precision.is_double() => {
                [[Vunpcklpd, Vunpckhpd][usize::from(part)]; 2]
            }
            Operation::Unzip(part) => {
                return self
                    .emit(Vshufps, &[all[0], a, b, operand(imm([0x88, 0xdd][usize::from(part)]))]);
            }
            Operation::Sqrt => return self.emit(precision.either(Vsqrtps, Vsqrtpd), &all[..2]),
            Operation::Floor => return self.emit(round, &with_number(9)),
            Operation::Round => return self.emit(round, &with_number(8)),
            Operation::ShiftUp => return self.emit(precision.either(Vpslld, Vpsllq), &digits),
            Operation::ShiftDown => return self.emit(precision.either(Vpsrld, Vpsrlq), &digits),
            // The ordered and quiet predicates.
            Operation::Equal => return self.compare(0x00, all),
            Operation::Less => return self.compare(if is_swapped { 0x1e } else { 0x11 }, all),
            Operation::LessEqual => return self.compare(if is_swapped { 0x1d } else { 0x12 }, all),
            Operation::Blend => return self.blend(result, operands),
            Operation::MulAdd => {
                let forms = [
                    [Vfmadd231ps, Vfmadd132ps, Vfmadd213ps],
                    [Vfmadd231pd, Vfmadd132pd, Vfmadd213pd],
                ];
                return self.fused(forms, result, operands);
            }
            Operation::MulSub => {
                let forms = [
                    [Vfmsub231ps, Vfmsub132ps, Vfmsub213ps],
                    [Vfmsub231pd, Vfmsub132pd, Vfmsub213pd],
                ];
                return self.fused(forms, result, operands);
            }
            Operation::NegMulAdd => {
                let forms = [
                    [Vfnmadd231ps, Vfnmadd132ps, Vfnmadd213ps],
                    [Vfnmadd231pd, Vfnmadd132pd, Vfnmadd213pd],
                ];
                return self.fused(forms, result, operands);
            }
            Operation::Copy | Operation::Gather(_) => unreachable!("it has a method of its own"),
        };
        self.emit(precision.either(single, double), &all);
    }

    fn gather(&mut self, result: Register, table_word: usize, index: Register, spare: Register) {
        let indices = register(self.bytes / self.precision.either(1, 2), self.scratch());
        self.emit(self.precision.either(Vcvttps2dq, Vcvttpd2dq), &[indices, self.vector(index)]);
        self.load_address(table_word);
        let shift = self.precision.either(2, 3);
        let [differ, done] = [self.label(), self.label()];
        self.broadcast_if_equal(result, shift, differ);
        self.emit(Jmp, &[operand(done)]);
        self.code.bind_label(differ);
        let [base, indices] =
            [operand(RAX), indices].map(|own| asmkit::BaseReg::from_operand(&own));
        let elements = operand(x86::Mem::from_base_and_index_shift_disp(
            &base,
            &indices,
            shift,
            0,
            0,
            0.into(),
        ));
        let [result, spare] = [result, spare].map(|number| self.vector(number));
        let gather = self.precision.either(Vgatherdps, Vgatherdpd);
        // A gather merges into its result, and so would wait for that register's last value.
        self.emit(Vxorps, &[result; 3]);
        if self.is_wide() {
            self.emit(Kxnorw, &[operand(x86::k(1)); 3]);
            self.code.k(x86::k(1));
            self.emit(gather, &[result, elements]);
        } else {
            self.emit(Vpcmpeqd, &[spare; 3]);
            self.emit(gather, &[result, elements, spare]);
        }
        self.code.bind_label(done);
    }

    fn copy(&mut self, to: Place, from: Place) {
        if to != from {
            self.emit(Vmovaps, &[self.at(to), self.at(from)]);
        }
    }

    fn load(&mut self, to: Register, from: InRow) {
        let own = self.vector(to);
        match from.half.map(usize::from) {
            Some(half) if !self.is_wide() => {
                let [low, high] = [0, 2]
                    .map(|piece| self.in_row(from, (half + piece) * PIECE_BYTES, PIECE_BYTES));
                self.emit(Vmovups, &[register(PIECE_BYTES, to), low]);
                self.emit(Vinsertf128, &[own, own, high, operand(imm(1))]);
            }
            half => {
                let [low, high] =
                    [0, self.bytes].map(|offset| self.in_row(from, offset, self.bytes));
                self.emit(Vmovups, &[own, low]);
                if let Some(half) = half {
                    self.emit(Vshuff64x2, &[own, own, high, operand(imm([0x88, 0xdd][half]))]);
                }
            }
        }
    }

    fn store(&mut self, to: InRow, from: Register) {
        let Some(half) = to.half else {
            let whole = self.in_row(to, 0, self.bytes);
            return self.emit(Vmovups, &[whole, self.vector(from)]);
        };
        for piece in 0..self.bytes / PIECE_BYTES {
            let place = self.in_row(to, (2 * piece + usize::from(half)) * PIECE_BYTES, PIECE_BYTES);
            let extract = if self.is_wide() { Vextractf32x4 } else { Vextractf128 };
            match piece {
                0 if !self.is_wide() => self.emit(Vmovups, &[place, register(PIECE_BYTES, from)]),
                _ => self.emit(extract, &[place, self.vector(from), operand(imm(piece as u8))]),
            }
        }
    }

    fn jump_on_masks(&mut self, masks: &[Place], holds: bool, to: Label) {
        let scratch = Place::Register(self.scratch());
        let mut any = masks[0];
        if matches!(any, Place::Frame(_)) {
            self.copy(scratch, std::mem::replace(&mut any, scratch));
        }
        for &mask in &masks[1..] {
            self.emit(
                Vorps,
                &[scratch, std::mem::replace(&mut any, scratch), mask].map(|place| self.at(place)),
            );
        }
        let any = self.at(any);
        if self.is_wide() {
            self.emit(Vptestmd, &[operand(x86::k(1)), any, any]);
            self.emit(Kortestw, &[operand(x86::k(1)); 2]);
        } else {
            self.emit(Vtestps, &[any; 2]);
        }
        self.emit(if holds { Jnz } else { Jz }, &[operand(to)]);
    }

    fn set_word(&mut self, index: usize, value: u32) {
        self.address = None;
        self.emit(Mov, &[operand(EAX), operand(imm(value))]);
        self.emit(Mov, &[word(index), operand(RAX)]);
    }

    fn count_down(&mut self, index: usize, amount: u32, to: Label) {
        self.emit(Sub, &[word(index), operand(imm(amount))]);
        self.emit(Js, &[operand(to)]);
    }

    fn advance(&mut self, bytes: usize, to: Label) {
        self.emit(Add, &[operand(RSI), operand(imm(bytes as u32))]);
        self.emit(Cmp, &[operand(RSI), word(END)]);
        self.emit(Jb, &[operand(to)]);
    }

    fn jump(&mut self, to: Label) {
        self.emit(Jmp, &[operand(to)]);
    }

    fn label(&mut self) -> Label {
        self.code.get_label()
    }

    fn bind(&mut self, label: Label) {
        self.address = None;
        self.code.bind_label(label);
    }

    fn enter(&mut self) -> Label {
        let entry = self.label();
        self.bind(entry);
        self.emit(Endbr64, &[]);
        self.emit(Mov, &[operand(RSI), word(CURSOR)]);
        entry
    }

    fn leave(&mut self, entry: u32) {
        self.emit(Mov, &[word(CURSOR), operand(RSI)]);
        self.emit(Mov, &[operand(EAX), operand(imm(entry))]);
        self.emit(Vzeroupper, &[]);
        self.emit(Ret, &[]);
    }
}
