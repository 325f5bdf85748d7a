//! What each instruction does to the accumulator.

#![expect(unsafe_code, reason = "blocks are read and written through the machine's pointers")]

use fearless_simd::prelude::*;
use tercet_program::{Precision, wrap};

use super::instruction::{Action, Instruction, NO_SLOT};
use crate::pack::{Lane, MAX_LANES, Vector, constant};
use crate::tuning::BLOCK_VECTORS;

/// Runs instructions on one block.
///
/// # Safety
///
/// Every slot that they name points at `VECTORS` vectors, which can be written if they store there.
#[inline(always)]
pub unsafe fn execute<S: Simd, R: Lane, const VECTORS: usize>(
    simd: S,
    instructions: &[Instruction<R>],
    slots: &[*mut R],
    tables: &[&[R]],
) {
    let (zero, one) = (constant::<S, R>(simd, 0.0), constant::<S, R>(simd, 1.0));
    let mut x = [zero; VECTORS];
    // SAFETY: by this function's terms.
    let block = |slot: u32| unsafe { *slots.get_unchecked(slot as usize) }.cast::<Vector<S, R>>();
    let mut rest = instructions.iter();
    while let Some(mut instruction) = rest.next() {
        /// Sets each vector `$x` of the accumulator, given those of the named operands beside it.
        macro_rules! each {
            (|$x:pat_param $(, $operand:ident)*| $value:expr) => {{
                $(let $operand = block(instruction.$operand);)*
                for i in 0..VECTORS {
                    // SAFETY: by this function's terms. A vector is an array of its lanes.
                    $(let $operand = unsafe { $operand.add(i).read_unaligned() };)*
                    let $x = x[i];
                    x[i] = $value;
                }
            }};
        }
        /// Does the work of an instruction and its repeats, of which the last says where to store.
        macro_rules! repeated {
            (|$k:pat_param| $work:expr) => {
                loop {
                    let $k = Vector::<S, R>::splat(simd, instruction.k);
                    $work;
                    match (instruction.repeats > 0).then(|| rest.next()).flatten() {
                        Some(next) => instruction = next,
                        None => break,
                    }
                }
            };
        }
        /// Passes the accumulator through memory, for work that has no vector form.
        macro_rules! by_lanes {
            ($work:expr) => {{
                let (mut lanes, len) =
                    ([R::zero(); BLOCK_VECTORS * MAX_LANES], Vector::<S, R>::LEN);
                for i in 0..VECTORS {
                    x[i].store_slice(&mut lanes[i * len..][..len]);
                }
                $work(&mut lanes[..VECTORS * len]);
                for i in 0..VECTORS {
                    x[i] = Vector::<S, R>::from_slice(simd, &lanes[i * len..][..len]);
                }
            }};
        }
        if instruction.load != NO_SLOT {
            each!(|_, load| load);
        }
        let k = Vector::<S, R>::splat(simd, instruction.k);
        match instruction.action {
            Action::Keep => {}
            Action::Add => repeated!(|_| each!(|x, a| x + a)),
            Action::Sub => each!(|x, a| x - a),
            Action::SubSwapped => each!(|x, a| a - x),
            Action::Mul => each!(|x, a| x * a),
            Action::Div => each!(|x, a| x / a),
            Action::DivSwapped => each!(|x, a| a / x),
            Action::Lesser => each!(|x, a| lesser::<S, R>(x, a)),
            Action::LesserSwapped => each!(|x, a| lesser::<S, R>(a, x)),
            Action::Greater => each!(|x, a| greater::<S, R>(x, a)),
            Action::GreaterSwapped => each!(|x, a| greater::<S, R>(a, x)),
            Action::Less => each!(|x, a| x.simd_lt(a).select(one, zero)),
            Action::LessSwapped => each!(|x, a| a.simd_lt(x).select(one, zero)),
            Action::LessEqual => each!(|x, a| x.simd_le(a).select(one, zero)),
            Action::LessEqualSwapped => each!(|x, a| a.simd_le(x).select(one, zero)),
            Action::Equal => each!(|x, a| x.simd_eq(a).select(one, zero)),
            Action::And => each!(|x, a| Vector::<S, R>::from_bits(x.to_bits() & a.to_bits())),
            Action::Or => each!(|x, a| Vector::<S, R>::from_bits(x.to_bits() | a.to_bits())),
            Action::Not => each!(|x| Vector::<S, R>::from_bits(x.to_bits() ^ one.to_bits())),
            Action::CopySign => each!(|x, a| x.copysign(a)),
            Action::CopySignSwapped => each!(|x, a| a.copysign(x)),
            Action::Scale => each!(|x, a| scale::<S, R>(x, a)),
            Action::ScaleSwapped => each!(|x, a| scale::<S, R>(a, x)),
            Action::Square => each!(|x| x * x),
            Action::Neg => each!(|x| -x),
            Action::Abs => each!(|x| x.abs()),
            Action::Sqrt => each!(|x| x.sqrt()),
            Action::Floor => each!(|x| x.floor()),
            Action::Round => each!(|x| x.round_ties_even()),
            Action::Exponent => each!(|x| exponent::<S, R>(x)),
            Action::HighPart => each!(|x| high_part::<S, R>(x)),
            Action::AddK => each!(|x| x + k),
            Action::MulK => each!(|x| x * k),
            Action::MulAdd => each!(|x, a, b| x.mul_add(a, b)),
            Action::MulSub => each!(|x, a, b| x.mul_sub(a, b)),
            Action::MulSubFrom => each!(|x, a, b| (-x).mul_add(a, b)),
            Action::MulAddK => {
                // A polynomial's variable is read once.
                let (source, mut a) = (block(instruction.a), [zero; VECTORS]);
                for i in 0..VECTORS {
                    // SAFETY: by this function's terms.
                    a[i] = unsafe { source.add(i).read_unaligned() };
                }
                repeated!(|k| for i in 0..VECTORS {
                    x[i] = x[i].mul_add(a[i], k);
                });
            }
            Action::MulKAdd => each!(|x, b| x.mul_add(k, b)),
            Action::AddProduct => each!(|x, a, b| a.mul_add(b, x)),
            Action::SubProduct => each!(|x, a, b| (-a).mul_add(b, x)),
            Action::SubFromProduct => each!(|x, a, b| a.mul_sub(b, x)),
            Action::AddProductK => repeated!(|k| each!(|x, a| a.mul_add(k, x))),
            Action::Choose => each!(|x, a, b| x.simd_eq(zero).select(b, a)),
            Action::KeepIf => each!(|x, a, b| a.simd_eq(zero).select(b, x)),
            Action::KeepUnless => each!(|x, a, b| a.simd_eq(zero).select(x, b)),
            Action::Lookup => {
                by_lanes!(|lanes| look_up(tables[instruction.k.widen() as usize], lanes))
            }
            Action::Wrap => {
                let mut largest = zero;
                for vector in x {
                    largest = greater::<S, R>(vector.abs(), largest);
                }
                if largest.simd_gt(R::of(Precision::of(R::DTYPE).large_angle())).any_true() {
                    by_lanes!(wrap_large);
                }
            }
        }
        if instruction.store != NO_SLOT {
            let store = block(instruction.store);
            for i in 0..VECTORS {
                // SAFETY: by this function's terms.
                unsafe { store.add(i).write_unaligned(x[i]) };
            }
        }
    }
}

#[inline(never)]
fn look_up<R: Lane>(table: &[R], lanes: &mut [R]) {
    let last = table.len() - 1;
    lanes.iter_mut().for_each(|lane| *lane = table[(lane.widen() as u32 as usize).min(last)]);
}

#[cold]
fn wrap_large<R: Lane>(lanes: &mut [R]) {
    let is_large = |lane: &&mut R| lane.abs().widen() > Precision::of(R::DTYPE).large_angle();
    lanes.iter_mut().filter(is_large).for_each(|lane| *lane = R::of(wrap(lane.widen())));
}

/// x86's own minimum gives its second operand where either is NaN, as the tape asks.
#[inline(always)]
fn lesser<S: Simd, R: Lane>(a: Vector<S, R>, b: Vector<S, R>) -> Vector<S, R> {
    if cfg!(target_arch = "x86_64") { a.min(b) } else { a.simd_lt(b).select(a, b) }
}

#[inline(always)]
fn greater<S: Simd, R: Lane>(a: Vector<S, R>, b: Vector<S, R>) -> Vector<S, R> {
    if cfg!(target_arch = "x86_64") { a.max(b) } else { a.simd_gt(b).select(a, b) }
}

/// The stored digits of `R`, and a number whose last digits are the bias of its exponent.
#[inline(always)]
fn format<R: Lane>() -> (u32, R) {
    let (digits, bias) = Precision::of(R::DTYPE).either((23, 127), (52, 1023));
    (digits, R::of(((1_u64 << digits) + bias) as f64))
}

/// In two factors, so that neither leaves the normal range.
#[inline(always)]
fn scale<S: Simd, R: Lane>(x: Vector<S, R>, power: Vector<S, R>) -> Vector<S, R> {
    let (digits, bias) = format::<R>();
    let first = power.mul_add(R::of(0.5), bias);
    let second = power - (first - (bias + bias));
    x * Vector::<S, R>::from_bits(first.to_bits() << digits)
        * Vector::<S, R>::from_bits(second.to_bits() << digits)
}

#[inline(always)]
fn exponent<S: Simd, R: Lane>(x: Vector<S, R>) -> Vector<S, R> {
    let ((digits, bias), simd) = (format::<R>(), x.token());
    let carry =
        constant::<S, R>(simd, 1.0).to_bits() - constant::<S, R>(simd, 181.0 / 256.0).to_bits();
    let whole = constant::<S, R>(simd, (1_u64 << digits) as f64).to_bits();
    Vector::<S, R>::from_bits(((x.to_bits() + carry) >> digits) | whole) - bias
}

#[inline(always)]
fn high_part<S: Simd, R: Lane>(x: Vector<S, R>) -> Vector<S, R> {
    let dropped = format::<R>().0 / 2 + 1;
    Vector::<S, R>::from_bits((x.to_bits() >> dropped) << dropped)
}
