//! The interpreter.

#![expect(unsafe_code, reason = "a slot points into an input, an output or working memory alike")]

use fearless_simd::{dispatch, prelude::*};
use tercet_core::Result;
use tercet_core::contracts::Inputs;
use tercet_core::trace::{Host, Precision, wrap};

use super::instruction::{Action, HostCall, Instruction, NO_SLOT};
use super::{Code, Rows};
use crate::SimdLevel;
use crate::pack::{Lane, MAX_LANES, Vector, constant};
use crate::tuning::{NANOS_A_HOST_CALL, NANOS_AN_INSTRUCTION, VECTORISED_HOST_LANES};

/// Vectors in a block: enough to cover the latency of two vector units, and half of AVX2's registers.
const VECTORS: usize = 8;

/// In place of a member, for a lane whose result nobody wants.
pub const IDLE: usize = usize::MAX;

/// What all machines of one call share.
pub struct Plan<'a, R> {
    level: SimdLevel,
    tables: Vec<&'a [R]>,
    hosts: &'a [&'a dyn Host],
    /// Lanes in a block.
    pub block: usize,
    /// Lanes that host functions get at once: whole blocks.
    pub lanes: usize,
    /// Whether all work must stay on the calling thread.
    pub is_confined: bool,
}

impl<'a, R: Lane> Plan<'a, R> {
    pub fn new(level: SimdLevel, inputs: &Inputs<'a, R>) -> Result<Self> {
        let block = VECTORS * level.lanes::<R>();
        let is_confined = inputs.hosts.iter().any(|host| host.is_vectorised());
        let wanted =
            if is_confined { VECTORISED_HOST_LANES / (1 + inputs.feeds.len() / 16) } else { 1 };
        let lanes = inputs.members().min(wanted).next_multiple_of(block);
        let tables = inputs.tables.iter().map(|table| table.as_slice()).collect::<Result<_>>()?;
        Ok(Self { level, tables, hosts: inputs.hosts, block, lanes, is_confined })
    }

    /// The time that `code` takes for each member.
    pub fn nanos(&self, code: &Code<R>) -> f64 {
        (code.len() + 1) as f64 * NANOS_AN_INSTRUCTION / self.block as f64
            + code.calls.len() as f64 * NANOS_A_HOST_CALL
    }

    pub fn has_hosts(&self) -> bool {
        !self.hosts.is_empty()
    }
}

/// One thread's means to run one tape.
pub struct Machine<'a, R: 'static> {
    plan: &'a Plan<'a, R>,
    code: &'a Code<R>,
    /// The constants and the reused slots, reached only through `slots`.
    _memory: Rows<R>,
    /// Each slot's present block.
    slots: Vec<*mut R>,
    /// The slots that move on from block to block.
    moving: Vec<usize>,
    /// Those of them that are neither inputs nor outputs come first, and are this many.
    own_moving: usize,
}

impl<'a, R: Lane> Machine<'a, R> {
    pub fn new(plan: &'a Plan<'a, R>, code: &'a Code<R>) -> Self {
        let given = code.reads.len() + code.outputs;
        // Across a host call, every block keeps its own values.
        let keeps_all = !code.calls.is_empty();
        let mut memory =
            Rows::new(code.slots - given, if keeps_all { plan.lanes } else { plan.block });
        memory.iter_mut().zip(&code.constants).for_each(|(row, &value)| row.fill(value));
        let mut slots = vec![std::ptr::null_mut(); given];
        slots.extend(memory.iter_mut().map(<[R]>::as_mut_ptr));
        let moving: Vec<_> = (given..if keeps_all { code.slots } else { given }).collect();
        Self { plan, code, _memory: memory, slots, own_moving: moving.len(), moving }
    }

    /// Computes `len` lanes, which are whole blocks. An input shorter than that is one block,
    /// repeated. `members` names the lanes to host functions, and then `len` is at most `plan.lanes`.
    pub fn run<'d>(
        &mut self,
        inputs: impl Iterator<Item = &'d [R]>,
        outputs: impl Iterator<Item = &'d mut [R]>,
        len: usize,
        members: &[usize],
    ) -> Result<()> {
        let (code, block, mut bound) = (self.code, self.plan.block, 0);
        assert!(len.is_multiple_of(block) && (code.calls.is_empty() || len <= self.plan.lanes));
        self.moving.truncate(self.own_moving);
        for input in inputs.take(code.reads.len()) {
            assert!(input.len() >= block);
            self.slots[bound] = input.as_ptr().cast_mut();
            if input.len() >= len && len > block {
                self.moving.push(bound);
            }
            bound += 1;
        }
        for output in outputs.take(code.outputs) {
            self.slots[bound] = output[..len].as_mut_ptr();
            if len > block {
                self.moving.push(bound);
            }
            bound += 1;
        }
        assert_eq!(bound, code.reads.len() + code.outputs);
        let mut done = 0;
        for call in &code.calls {
            self.sweep(&code.instructions[done..call.before], len);
            self.call_host(call, &members[..len.min(members.len())])?;
            done = call.before;
        }
        self.sweep(&code.instructions[done..], len);
        Ok(())
    }

    /// Runs instructions on each block in turn, and leaves the slots at the first.
    fn sweep(&mut self, instructions: &[Instruction<R>], len: usize) {
        let (slots, moving, Plan { level, tables, block, .. }) =
            (&mut self.slots[..], &self.moving[..], self.plan);
        dispatch!(level.token, simd => {
            for _ in 0..len / block {
                // SAFETY: `run` has pointed every slot at a whole block, or at `len` lanes if it
                // moves. The compiler names no other slots, and stores in no input.
                unsafe { execute(simd, instructions, slots, tables) };
                moving.iter().for_each(|&slot| slots[slot] = slots[slot].wrapping_add(*block));
            }
        });
        moving.iter().for_each(|&slot| slots[slot] = slots[slot].wrapping_sub(len));
    }

    fn call_host(&self, call: &HostCall, members: &[usize]) -> Result<()> {
        let lanes: Vec<_> = (0..members.len()).filter(|&lane| members[lane] != IDLE).collect();
        let cells = |slot: u32| {
            let (start, moves) =
                (self.slots[slot as usize], self.moving.contains(&(slot as usize)));
            let wrap = if moves { usize::MAX } else { self.plan.block - 1 };
            lanes.iter().map(move |lane| start.wrapping_add(lane & wrap))
        };
        let mut args = Vec::with_capacity(call.args.len() * lanes.len());
        for &slot in &call.args {
            // SAFETY: a slot has a cell for each lane if it moves, and else for each of one block.
            args.extend(cells(slot).map(|cell| unsafe { *cell }.widen()));
        }
        let mut results = vec![0.0; call.results.len() * lanes.len()];
        let named: Vec<_> = lanes.iter().map(|&lane| members[lane]).collect();
        self.plan.hosts[call.host].call(&named, &args, &mut results)?;
        for (&slot, values) in call.results.iter().zip(results.chunks(lanes.len())) {
            if slot != NO_SLOT {
                // SAFETY: as above, and a result's slot is no input.
                cells(slot).zip(values).for_each(|(cell, &value)| unsafe { *cell = R::of(value) });
            }
        }
        Ok(())
    }
}

/// Runs instructions on one block.
///
/// # Safety
///
/// Every slot that they name points at `VECTORS` vectors, which can be written if they store there.
#[inline(always)]
unsafe fn execute<S: Simd, R: Lane>(
    simd: S,
    instructions: &[Instruction<R>],
    slots: &[*mut R],
    tables: &[&[R]],
) {
    let (zero, one) = (constant::<S, R>(simd, 0.0), constant::<S, R>(simd, 1.0));
    let mut x = [zero; VECTORS];
    // SAFETY: by this function's terms.
    let block = |slot: u32| unsafe { *slots.get_unchecked(slot as usize) }.cast::<Vector<S, R>>();
    for instruction in instructions {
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
        /// Passes the accumulator through memory, for work that has no vector form.
        macro_rules! by_lanes {
            ($work:expr) => {{
                let (mut lanes, len) = ([R::zero(); VECTORS * MAX_LANES], Vector::<S, R>::LEN);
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
            Action::Add => each!(|x, a| x + a),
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
            Action::MulAddK => each!(|x, a| x.mul_add(a, k)),
            Action::MulKAdd => each!(|x, b| x.mul_add(k, b)),
            Action::AddProduct => each!(|x, a, b| a.mul_add(b, x)),
            Action::SubProduct => each!(|x, a, b| (-a).mul_add(b, x)),
            Action::SubFromProduct => each!(|x, a, b| a.mul_sub(b, x)),
            Action::AddProductK => each!(|x, a| a.mul_add(k, x)),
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
