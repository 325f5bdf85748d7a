//! NEON. The frame is in `x0` and the cursor in `x1`. A callee must preserve `v8` to `v15`, so they are not used.

use std::option::Option::None;

use asmkit::aarch64::InstId::{self, *};
use asmkit::aarch64::{self, Gp, imm, lsl, ptr};
use asmkit::{CodeBuffer, Label, Operand, OperandCast};
use smallvec::SmallVec;
use tercet_program::Precision;

use super::assembler::{Assembler, InRow, Place, Register};
use crate::instruction::Operation;
use crate::layout::{CURSOR, END};

const VECTOR_BYTES: usize = 16;

/// It is set in an instruction on doubles.
const DOUBLE_BIT: u32 = 1 << 22;

/// A load or a store reaches this many of its own size beyond its base.
const REACH: usize = 4096;

const FRAME: Gp = Gp::make_x(0);
const CURSOR_REGISTER: Gp = Gp::make_x(1);
/// The present block of a row, or a table.
const ADDRESS: Gp = Gp::make_x(2);
/// The base of what lies far into the frame.
const FAR: Gp = Gp::make_x(3);
const NUMBER: Gp = Gp::make_x(4);
const OTHER_NUMBER: Gp = Gp::make_x(5);

/// Two registers beyond those that are allocated.
const SCRATCH: [Register; 2] = [22, 23];

pub struct Neon<'a> {
    code: aarch64::Assembler<'a>,
    precision: Precision,
    /// The word of the row whose block `ADDRESS` holds.
    row: Option<usize>,
}

fn operand(any: impl OperandCast) -> Operand {
    *any.as_operand()
}

fn vector(number: Register) -> aarch64::Vec {
    aarch64::Vec::make_q(u32::from(number) + if number < 8 { 0 } else { 8 })
}

fn bytes(number: Register) -> Operand {
    operand(vector(number).b16())
}

impl<'a> Neon<'a> {
    pub fn new(buffer: &'a mut CodeBuffer, precision: Precision) -> Self {
        Self { code: aarch64::Assembler::new(buffer), precision, row: None }
    }

    fn emit(&mut self, id: InstId, operands: &[Operand]) {
        self.code.emit_n(id as u32, &operands.iter().collect::<SmallVec<[_; 4]>>());
    }

    fn lanes(&self, number: Register) -> Operand {
        operand(self.precision.either(vector(number).s4(), vector(number).d2()))
    }

    fn on_lanes(&mut self, id: InstId, registers: &[Register]) {
        let operands: SmallVec<[_; 3]> =
            registers.iter().map(|&number| self.lanes(number)).collect();
        if operands.len() > 2 || !self.precision.is_double() {
            return self.emit(id, &operands);
        }
        // asmkit 0.7 encodes an operation on one vector of doubles as that on singles.
        let mut buffer = CodeBuffer::new(*self.code.environment());
        aarch64::Assembler::new(&mut buffer).emit_n(id as u32, &[&operands[0], &operands[1]]);
        self.code
            .buffer_mut()
            .put4(u32::from_le(bytemuck::pod_read_unaligned(buffer.data())) | DOUBLE_BIT);
    }

    fn in_frame(&mut self, offset: usize, size: usize) -> Operand {
        if offset < REACH * size {
            return operand(ptr(FRAME, offset as i32));
        }
        self.emit(Mov, &[operand(FAR), operand(imm(offset as i64))]);
        operand(aarch64::ptr_reg(FRAME, FAR))
    }

    fn move_word(&mut self, id: InstId, register: Gp, word: usize) {
        let place = self.in_frame(8 * word, 8);
        self.emit(id, &[operand(register), place]);
    }

    fn in_row(&mut self, row: InRow) -> Operand {
        let shift = u32::from(row.half.is_some());
        if self.row.replace(row.word) != Some(row.word) {
            self.move_word(Ldr, ADDRESS, row.word);
            self.emit(
                Add,
                &[
                    operand(ADDRESS),
                    operand(ADDRESS),
                    operand(CURSOR_REGISTER),
                    operand(imm(shift)),
                ],
            );
        }
        operand(ptr(
            ADDRESS,
            (((row.vector << shift) + usize::from(row.half.unwrap_or(0))) * VECTOR_BYTES) as i32,
        ))
    }

    /// An instruction that adds to its first operand, which `prepare` makes from the addend.
    fn accumulate(
        &mut self,
        id: InstId,
        prepare: Option<InstId>,
        result: Register,
        [a, b, addend]: [Register; 3],
    ) {
        let is_in_the_way = [a, b].contains(&result) && (result != addend || prepare.is_some());
        let sum = if is_in_the_way { SCRATCH[0] } else { result };
        match prepare {
            Some(prepare) => self.on_lanes(prepare, &[sum, addend]),
            None => self.copy(Place::Register(sum), Place::Register(addend)),
        }
        self.on_lanes(id, &[sum, a, b]);
        self.copy(Place::Register(result), Place::Register(sum));
    }

    fn blend(&mut self, result: Register, [mask, yes, no]: [Register; 3]) {
        let (id, operands) = match result {
            _ if result == no => (Bit_v, [result, yes, mask]),
            _ if result == yes => (Bif_v, [result, no, mask]),
            _ => {
                self.copy(Place::Register(result), Place::Register(mask));
                (Bsl_v, [result, yes, no])
            }
        };
        self.emit(id, &operands.map(bytes));
    }

    /// A conditional jump reaches only a megabyte, so `test` jumps over a plain one where that is not to be taken.
    fn jump_unless(&mut self, test: InstId, operands: &[Operand], to: Label) {
        let over = self.label();
        self.emit(test, &[operands, &[operand(over)]].concat());
        self.jump(to);
        self.code.bind_label(over);
    }

    fn jump_if_negative(&mut self, to: Label) {
        self.jump_unless(Tbz, &[operand(NUMBER), operand(imm(63))], to);
    }
}

impl Assembler for Neon<'_> {
    fn registers(&self) -> usize {
        SCRATCH[0].into()
    }

    fn scratch(&self) -> Register {
        SCRATCH[0]
    }

    fn reads_memory(&self, _: Operation, _: usize) -> bool {
        false
    }

    fn compute(&mut self, operation: Operation, result: Register, operands: &[Place]) {
        let [a, b, c] = [0, 1, 2].map(|place| match operands.get(place) {
            Some(Place::Register(number)) => *number,
            _ => result,
        });
        let shift =
            [self.lanes(result), self.lanes(a), operand(imm(self.precision.either(23, 52)))];
        let id = match operation {
            Operation::Add => Fadd_v,
            Operation::Sub => Fsub_v,
            Operation::Mul => Fmul_v,
            Operation::Div => Fdiv_v,
            Operation::Sqrt => Fsqrt_v,
            Operation::Floor => Frintm_v,
            Operation::Round => Frintn_v,
            Operation::Equal => Fcmeq_v,
            Operation::AddBits => Add_v,
            Operation::Unzip(part) => [Uzp1_v, Uzp2_v][usize::from(part)],
            Operation::Zip(half) => [Zip1_v, Zip2_v][usize::from(half)],
            Operation::Less => return self.on_lanes(Fcmgt_v, &[result, b, a]),
            Operation::LessEqual => return self.on_lanes(Fcmge_v, &[result, b, a]),
            // Arm's own minimum and maximum treat NaN otherwise than the tape.
            Operation::Lesser | Operation::Greater => {
                let [high, low] = if operation == Operation::Lesser { [b, a] } else { [a, b] };
                let mask = if [a, b].contains(&result) { SCRATCH[0] } else { result };
                self.on_lanes(Fcmgt_v, &[mask, high, low]);
                return self.blend(result, [mask, a, b]);
            }
            Operation::MulAdd => return self.accumulate(Fmla_v, None, result, [a, b, c]),
            Operation::MulSub => return self.accumulate(Fmla_v, Some(Fneg_v), result, [a, b, c]),
            Operation::NegMulAdd => return self.accumulate(Fmls_v, None, result, [a, b, c]),
            Operation::And => return self.emit(And_v, &[result, a, b].map(bytes)),
            Operation::AndNot => return self.emit(Bic_v, &[result, b, a].map(bytes)),
            Operation::Or => return self.emit(Orr_v, &[result, a, b].map(bytes)),
            Operation::Xor => return self.emit(Eor_v, &[result, a, b].map(bytes)),
            Operation::Blend => return self.blend(result, [a, b, c]),
            Operation::ShiftUp => return self.emit(Shl_v, &shift),
            Operation::ShiftDown => return self.emit(Ushr_v, &shift),
            Operation::Copy | Operation::Gather(_) => unreachable!("it has a method of its own"),
        };
        self.on_lanes(id, &[result, a, b][..=operands.len()]);
    }

    fn gather(&mut self, result: Register, table_word: usize, index: Register, spare: Register) {
        self.on_lanes(Fcvtzu_v, &[spare, index]);
        self.row = None;
        self.move_word(Ldr, ADDRESS, table_word);
        let precision = self.precision;
        let number = operand(precision.either(NUMBER.w(), NUMBER));
        for lane in 0..precision.either(4, 2) {
            let lane_of = |own: Register| {
                operand(if precision.is_double() {
                    vector(own).d_at(lane)
                } else {
                    vector(own).s_at(lane)
                })
            };
            self.emit(Umov_v, &[number, lane_of(spare)]);
            self.emit(
                Ldr,
                &[
                    number,
                    operand(aarch64::ptr_shift(ADDRESS, NUMBER, lsl(precision.either(2, 3)))),
                ],
            );
            self.emit(Ins_v, &[lane_of(result), number]);
        }
    }

    fn copy(&mut self, to: Place, from: Place) {
        let (id, register, offset) = match (to, from) {
            _ if to == from => return,
            (Place::Register(to), Place::Register(from)) => {
                return self.emit(Orr_v, &[to, from, from].map(bytes));
            }
            (Place::Register(to), Place::Frame(offset)) => (Ldr_v, to, offset),
            (Place::Frame(offset), Place::Register(from)) => (Str_v, from, offset),
            _ => unreachable!("one of the two is a register"),
        };
        let place = self.in_frame(offset, VECTOR_BYTES);
        self.emit(id, &[operand(vector(register)), place]);
    }

    fn load(&mut self, to: Register, from: InRow) {
        let place = self.in_row(from);
        self.emit(Ldr_v, &[operand(vector(to)), place]);
    }

    fn store(&mut self, to: InRow, from: Register) {
        let place = self.in_row(to);
        self.emit(Str_v, &[operand(vector(from)), place]);
    }

    fn jump_on_masks(&mut self, masks: &[Place], holds: bool, to: Label) {
        let [any, other] = SCRATCH;
        self.copy(Place::Register(any), masks[0]);
        for &mask in &masks[1..] {
            let mask = if let Place::Register(own) = mask {
                own
            } else {
                self.copy(Place::Register(other), mask);
                other
            };
            self.emit(Orr_v, &[any, any, mask].map(bytes));
        }
        self.emit(Umaxp_v, &[operand(vector(any).s4()); 3]);
        self.emit(Umov_v, &[operand(NUMBER), operand(vector(any).d_at(0))]);
        self.jump_unless(if holds { Cbz } else { Cbnz }, &[operand(NUMBER)], to);
    }

    fn set_word(&mut self, word: usize, value: u32) {
        self.emit(Mov, &[operand(NUMBER), operand(imm(value))]);
        self.move_word(Str, NUMBER, word);
    }

    fn count_down(&mut self, word: usize, amount: u32, to: Label) {
        self.move_word(Ldr, NUMBER, word);
        self.emit(Mov, &[operand(OTHER_NUMBER), operand(imm(amount))]);
        self.emit(Sub, &[NUMBER, NUMBER, OTHER_NUMBER].map(operand));
        self.move_word(Str, NUMBER, word);
        self.jump_if_negative(to);
    }

    fn advance(&mut self, bytes: usize, to: Label) {
        self.emit(
            Add,
            &[operand(CURSOR_REGISTER), operand(CURSOR_REGISTER), operand(imm(bytes as u32))],
        );
        self.move_word(Ldr, NUMBER, END);
        self.emit(Sub, &[NUMBER, CURSOR_REGISTER, NUMBER].map(operand));
        self.jump_if_negative(to);
    }

    fn jump(&mut self, to: Label) {
        self.emit(B, &[operand(to)]);
    }

    fn label(&mut self) -> Label {
        self.code.get_label()
    }

    fn bind(&mut self, label: Label) {
        self.row = None;
        self.code.bind_label(label);
    }

    fn enter(&mut self) -> Label {
        let entry = self.label();
        self.bind(entry);
        self.move_word(Ldr, CURSOR_REGISTER, CURSOR);
        entry
    }

    fn leave(&mut self, entry: u32) {
        self.move_word(Str, CURSOR_REGISTER, CURSOR);
        self.emit(Mov, &[operand(FRAME), operand(imm(entry))]);
        self.emit(Ret, &[operand(Gp::make_x(30))]);
    }
}
