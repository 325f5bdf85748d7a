//! Points a tape's slots at their blocks, runs it over them, and calls its host functions.

#![expect(unsafe_code, reason = "a slot points into an input, an output or working memory alike")]

use tercet_core::contracts::Inputs;
use tercet_core::tape::Host;
use tercet_core::{Result, prefetch};

use super::execute::execute;
use super::instruction::{HostCall, Instruction, NO_SLOT};
use super::{Code, Rows};
use crate::SimdLevel;
use crate::level::dispatch;
use crate::pack::Lane;
use crate::tuning::{
    BLOCK_VECTORS, NANOS_A_HOST_CALL, NANOS_AN_INSTRUCTION, VECTORISED_HOST_LANES,
};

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
    /// Whether one vector holds the whole batch, and so is a block.
    is_narrow: bool,
    /// Whether all work must stay on the calling thread.
    pub is_confined: bool,
}

impl<'a, R: Lane> Plan<'a, R> {
    pub fn new(level: SimdLevel, inputs: &Inputs<'a, R>) -> Result<Self> {
        let vector = level.lanes::<R>();
        let is_narrow = inputs.members() <= vector;
        let block = if is_narrow { vector } else { BLOCK_VECTORS * vector };
        let is_confined = inputs.hosts.iter().any(|host| host.is_vectorised());
        let wanted =
            if is_confined { VECTORISED_HOST_LANES / (1 + inputs.feeds.len() / 16) } else { 1 };
        let lanes = inputs.members().min(wanted).next_multiple_of(block);
        let tables = inputs.tables.iter().map(|table| table.as_slice()).collect::<Result<_>>()?;
        Ok(Self { level, tables, hosts: inputs.hosts, block, lanes, is_narrow, is_confined })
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
    /// Memory that a later run will need. A block of each is fetched beside each block of this one.
    pub streams: Vec<*const R>,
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
        Self {
            plan,
            code,
            _memory: memory,
            slots,
            own_moving: moving.len(),
            moving,
            streams: Vec::new(),
        }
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
        let streams = &self.streams[..];
        let (slots, moving, Plan { level, tables, block, is_narrow, .. }) =
            (&mut self.slots[..], &self.moving[..], self.plan);
        dispatch!(level.token, simd => {
            for index in 0..len / block {
                for &stream in streams {
                    prefetch::<false>(stream.wrapping_add(index * block), *block);
                }
                // SAFETY: `run` has pointed every slot at a whole block, or at `len` lanes if it
                // moves. The compiler names no other slots, and stores in no input.
                unsafe {
                    if *is_narrow {
                        execute::<_, R, 1>(simd, instructions, slots, tables);
                    } else {
                        execute::<_, R, BLOCK_VECTORS>(simd, instructions, slots, tables);
                    }
                }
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
