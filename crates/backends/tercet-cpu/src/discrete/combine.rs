//! Element-wise operations.

use std::ops::Range;

use tercet_core::contracts::{Exact, Operand};
use tercet_core::{Call, Class, ElementType, ElementsMut, Layout, Result};

use super::words::{self, BLOCK, adjacent, bits, real};
use crate::Cpu;
use crate::level::dispatch;
use crate::pool::items_in_a_task;
use crate::scratch::Scratch;
use crate::tuning::NANOS_A_MOVED_NUMBER;

/// An input, with its memory found.
enum Input<'a> {
    Array(ElementType, &'a Layout, &'a [u8]),
    Constant(i64),
    Positions(&'a Layout),
}

impl Input<'_> {
    /// The words of some elements. A constant's are already in `room`.
    #[inline(always)]
    fn read<'a>(&'a self, elements: Range<usize>, room: &'a mut [i64]) -> &'a [i64] {
        let len = elements.len();
        let (Self::Array(_, layout, _) | Self::Positions(layout)) = self else {
            return &room[..len];
        };
        let mut filled = 0;
        for run in layout.runs(elements) {
            match *self {
                Self::Array(element, _, memory) if run.len == len => {
                    return words::read(element, memory, run, room);
                }
                Self::Array(element, _, memory) => {
                    words::load(element, memory, run, &mut room[filled..][..run.len])
                }
                _ => room[filled..]
                    .iter_mut()
                    .zip(run.positions())
                    .for_each(|(slot, at)| *slot = at as i64),
            }
            filled += run.len;
        }
        &room[..len]
    }
}

#[inline(always)]
fn each(results: &mut [i64], a: &[i64], b: &[i64], operation: impl Fn(i64, i64) -> i64) {
    results.iter_mut().zip(a).zip(b).for_each(|((result, &a), &b)| *result = operation(a, b));
}

/// The floored quotient and its remainder.
#[inline(always)]
fn divide(is_signed: bool, a: i64, b: i64) -> (i64, i64) {
    if b == 0 {
        return (0, 0);
    }
    if !is_signed {
        return ((a as u64 / b as u64) as i64, (a as u64 % b as u64) as i64);
    }
    let (quotient, rest) = (a.wrapping_div(b), a.wrapping_rem(b));
    if rest != 0 && (rest ^ b) < 0 { (quotient - 1, rest + b) } else { (quotient, rest) }
}

#[inline(always)]
fn power(mut base: i64, exponent: i64) -> i64 {
    let (mut result, mut left) = (1_i64, exponent as u64);
    while left != 0 {
        result = result.wrapping_mul(if left & 1 == 1 { base } else { 1 });
        base = base.wrapping_mul(base);
        left >>= 1;
    }
    result
}

#[inline(always)]
fn convert(from: Class, to: ElementType, a: &[i64], out: &mut [i64]) {
    match (from, to) {
        (Class::Real, ElementType::Bool) => each(out, a, a, |a, _| (real(a) != 0.0).into()),
        (_, ElementType::Bool) => each(out, a, a, |a, _| (a != 0).into()),
        (Class::Real, ElementType::U64) => each(out, a, a, |a, _| real(a) as u64 as i64),
        (Class::Real, _) if to.is_integer() => each(out, a, a, |a, _| real(a) as i64),
        (Class::Signed | Class::Bool, ElementType::F32) => {
            each(out, a, a, |a, _| bits((a as f32).into()))
        }
        (Class::Signed | Class::Bool, ElementType::F64) => each(out, a, a, |a, _| bits(a as f64)),
        (Class::Unsigned, ElementType::F32) => {
            each(out, a, a, |a, _| bits((a as u64 as f32).into()))
        }
        (Class::Unsigned, ElementType::F64) => each(out, a, a, |a, _| bits(a as u64 as f64)),
        _ => out.copy_from_slice(a),
    }
}

#[inline(always)]
fn apply(operation: Exact, from: Class, to: ElementType, [a, b, c]: [&[i64]; 3], out: &mut [i64]) {
    let is_signed = from == Class::Signed;
    // With its first bit turned over, an unsigned number compares as a signed one.
    let flip = if is_signed { 0 } else { i64::MIN };
    match (operation, from == Class::Real) {
        (Exact::Convert, _) => convert(from, to, a, out),
        (Exact::Add, _) => each(out, a, b, i64::wrapping_add),
        (Exact::Subtract, _) => each(out, a, b, i64::wrapping_sub),
        (Exact::Multiply, _) => each(out, a, b, i64::wrapping_mul),
        (Exact::FloorDivide, _) => each(out, a, b, |a, b| divide(is_signed, a, b).0),
        (Exact::Remainder, _) => each(out, a, b, |a, b| divide(is_signed, a, b).1),
        (Exact::Power, _) => each(out, a, b, power),
        (Exact::And, _) => each(out, a, b, |a, b| a & b),
        (Exact::Or, _) => each(out, a, b, |a, b| a | b),
        (Exact::Xor, _) => each(out, a, b, |a, b| a ^ b),
        (Exact::ShiftLeft, _) => each(out, a, b, |a, b| if (b as u64) < 64 { a << b } else { 0 }),
        (Exact::ShiftRight, _) if is_signed => each(out, a, b, |a, b| a >> (b as u64).min(63)),
        (Exact::ShiftRight, _) => {
            each(out, a, b, |a, b| if (b as u64) < 64 { (a as u64 >> b) as i64 } else { 0 })
        }
        (Exact::Minimum, _) => each(out, a, b, |a, b| (a ^ flip).min(b ^ flip) ^ flip),
        (Exact::Maximum, _) => each(out, a, b, |a, b| (a ^ flip).max(b ^ flip) ^ flip),
        (Exact::Less, true) => each(out, a, b, |a, b| (real(a) < real(b)).into()),
        (Exact::LessEqual, true) => each(out, a, b, |a, b| (real(a) <= real(b)).into()),
        (Exact::Equal, true) => each(out, a, b, |a, b| (real(a) == real(b)).into()),
        (Exact::NotEqual, true) => each(out, a, b, |a, b| (real(a) != real(b)).into()),
        (Exact::Less, false) => each(out, a, b, |a, b| (a ^ flip < b ^ flip).into()),
        (Exact::LessEqual, false) => each(out, a, b, |a, b| (a ^ flip <= b ^ flip).into()),
        (Exact::Equal, false) => each(out, a, b, |a, b| (a == b).into()),
        (Exact::NotEqual, false) => each(out, a, b, |a, b| (a != b).into()),
        (Exact::Select, _) => {
            for (((result, &holds), &yes), &no) in out.iter_mut().zip(a).zip(b).zip(c) {
                *result = no ^ ((yes ^ no) & holds.wrapping_neg());
            }
        }
        (Exact::NextAfter, _) if to == ElementType::F32 => each(out, a, b, |a, b| {
            bits(step(real(a) as f32, real(b) as f32, f32::next_up, f32::next_down).into())
        }),
        (Exact::NextAfter, _) => {
            each(out, a, b, |a, b| bits(step(real(a), real(b), f64::next_up, f64::next_down)))
        }
    }
}

#[inline(always)]
fn step<R: num_traits::Float>(from: R, towards: R, up: fn(R) -> R, down: fn(R) -> R) -> R {
    match from.partial_cmp(&towards) {
        Some(std::cmp::Ordering::Less) => up(from),
        Some(std::cmp::Ordering::Greater) => down(from),
        Some(std::cmp::Ordering::Equal) => towards,
        None => R::nan(),
    }
}

/// What all tasks share.
struct Combination<'a> {
    operation: Exact,
    inputs: [Input<'a>; 3],
    from: Class,
    to: ElementType,
}

impl Combination<'_> {
    /// Writes a range of elements: side by side from the start of `memory`, or else where `layout` has them.
    #[inline(always)]
    fn write(&self, elements: Range<usize>, memory: &mut [u8], layout: Option<&Layout>) {
        let mut rooms = Scratch::new(4, [0_i64; BLOCK]);
        let [first, second, third, results] = &mut rooms[..] else { unreachable!() };
        for (input, room) in self.inputs.iter().zip([&mut *first, &mut *second, &mut *third]) {
            if let Input::Constant(word) = input {
                room[..elements.len().min(BLOCK)].fill(*word);
            }
        }
        for start in elements.clone().step_by(BLOCK) {
            let block = start..elements.end.min(start + BLOCK);
            let place = adjacent(start - elements.start, block.len());
            let values = [
                self.inputs[0].read(block.clone(), first),
                self.inputs[1].read(block.clone(), second),
                self.inputs[2].read(block.clone(), third),
            ];
            let is_direct = layout.is_none() && self.to.size() == 8;
            let out = match is_direct {
                true => &mut bytemuck::cast_slice_mut(memory)[place.start..][..place.len],
                false => &mut results[..place.len],
            };
            apply(self.operation, self.from, self.to, values, out);
            let mut left = &results[..];
            match layout {
                None if is_direct => {}
                None => words::store(self.to, memory, place, left),
                Some(layout) => {
                    for run in layout.runs(block) {
                        words::store(self.to, memory, run, left);
                        left = &left[run.len..];
                    }
                }
            }
        }
    }
}

pub fn run(
    cpu: &Cpu,
    call: &Call<'_>,
    operation: Exact,
    operands: &[Operand<'_>],
    target: ElementsMut<'_>,
) -> Result<()> {
    let mut inputs = [0; 3].map(Input::Constant);
    for (input, operand) in inputs.iter_mut().zip(operands) {
        *input = match operand {
            Operand::Array(array) => {
                Input::Array(array.element, &array.layout, array.clone().into_memory()?)
            }
            Operand::Constant(_, word) => Input::Constant(word.cast_signed()),
            Operand::Positions(layout) => Input::Positions(layout),
        };
    }
    let combination =
        Combination { operation, inputs, from: operands[0].element().class(), to: target.element };
    let write = |elements, memory: &mut [u8], layout: Option<&Layout>| {
        dispatch!(cpu.level.token, _simd => combination.write(elements, memory, layout));
    };
    let (layout, size) = (target.layout.clone(), target.element.size());
    let nanos = 2.0 * NANOS_A_MOVED_NUMBER;
    let task = items_in_a_task(nanos, BLOCK);
    if layout.is_contiguous() {
        let tasks = target.into_bytes()?.chunks_mut(task * size).enumerate();
        return cpu.pool.run(call, layout.len() as f64 * nanos, tasks, |(index, memory)| {
            write(index * task..index * task + memory.len() / size, memory, None);
            Ok(())
        });
    }
    // A strided target cannot be cut into slices for threads.
    let memory = target.into_memory()?;
    (0..layout.len()).step_by(task).try_for_each(|start| {
        write(start..layout.len().min(start + task), memory, Some(&layout));
        call.poll()
    })
}
