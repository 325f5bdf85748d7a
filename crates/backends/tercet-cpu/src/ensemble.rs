//! Ensembles, with one member in each lane. A lane whose member is done takes the next one.

use std::ops::Range;

use tercet_core::contracts::{Ensemble, Feed, Inputs, Method, Outcome, Results};
use tercet_core::{Call, Result};

use crate::Cpu;
use crate::pack::Lane;
use crate::tape::{Code, IDLE, Loader, Machine, Plan, Rows, Target, split_targets};
use crate::tuning::{ASSUMED_STEPS, ENSEMBLE_TASK_BYTES, INSTRUCTIONS_BETWEEN_POLLS};

/// What all tasks share.
struct Course<'a, R> {
    call: &'a Call<'a>,
    inputs: &'a Inputs<'a, R>,
    plan: &'a Plan<'a, R>,
    start: &'a Code<R>,
    step: &'a Code<R>,
    finish: &'a Code<R>,
    /// `[n, slots, parts]`
    history_shape: [usize; 3],
}

struct Task<'a, R> {
    first: usize,
    outcomes: &'a mut [Outcome],
    targets: Vec<Target<'a, R>>,
    history: Option<&'a mut [R]>,
}

impl<R: Lane> Ensemble<R> for Cpu {
    fn ensemble(
        &self,
        call: &Call<'_>,
        method: &Method,
        inputs: &Inputs<'_, R>,
        results: Results<'_, R>,
    ) -> Result<()> {
        let (start, step, finish) =
            (&*Code::of(&method.start)?, &*Code::of(&method.step)?, &*Code::of(&method.finish)?);
        let (plan, members) = (&Plan::new(self.level, inputs)?, inputs.members());
        let history_shape = results
            .history
            .as_ref()
            .map_or([1; 3], |view| [1, 2, 3].map(|axis| view.shape()[axis]));
        let course = Course { call, inputs, plan, start, step, finish, history_shape };
        let nanos = members as f64 * (plan.nanos(start) + ASSUMED_STEPS * plan.nanos(step));
        let nanos = if plan.is_confined { 0.0 } else { nanos };
        // Long tasks keep the lanes full, and several for each thread keep the threads busy.
        let fitting = ENSEMBLE_TASK_BYTES / (size_of::<R>() * (step.reads.len() + finish.outputs));
        let shares = if plan.is_confined { 1 } else { 4 * self.pool.threads() };
        let granule = if plan.has_hosts() && !plan.is_confined { 1 } else { plan.lanes };
        let task =
            members.div_ceil(shares).min(fitting.max(4 * plan.lanes)).next_multiple_of(granule);

        let mut next_targets = split_targets(results.outputs, task)?;
        let history = results.history.map(|history| history.into_slice()).transpose()?;
        let mut histories =
            history.map(|all| all.chunks_mut(task * history_shape.iter().product::<usize>()));
        let tasks =
            results.outcomes.chunks_mut(task).enumerate().map(move |(index, outcomes)| Task {
                first: index * task,
                outcomes,
                targets: next_targets(),
                history: histories.as_mut().and_then(Iterator::next),
            });
        self.pool.run(call, nanos, tasks, |task| course.run(task))
    }
}

impl<R: Lane> Course<'_, R> {
    fn run(&self, mut task: Task<'_, R>) -> Result<()> {
        let (count, states) = (task.outcomes.len(), self.start.outputs);
        let width = count.next_multiple_of(self.plan.block);
        let wanted = vec![true; self.inputs.feeds.len()];
        let mut loader = Loader::new(self.inputs, &wanted, self.plan.block, width)?;
        loader.load(task.first..task.first + count, &[]);
        let (given, first) = (loader.rows().collect::<Vec<_>>(), self.inputs.first + task.first);

        let mut state = Rows::new(states, width);
        self.sweep(self.start, &given, &mut state, first..first + count)?;
        self.iterate(&given, &mut state, &mut task)?;
        for (outcome, (&verdict, &steps)) in
            task.outcomes.iter_mut().zip(state.row(0).iter().zip(state.row(1)))
        {
            *outcome = Outcome::new(verdict, steps);
        }
        let mut results = Rows::new(self.finish.outputs, width);
        let last: Vec<_> = state.iter().chain(given).collect();
        self.sweep(self.finish, &last, &mut results, first..first + count)?;
        let mut rows = results.iter();
        task.targets.iter_mut().for_each(|target| target.write(0..count, &mut rows));
        self.call.advance(count);
        Ok(())
    }

    /// Runs a tape once for each member of a task.
    fn sweep(
        &self,
        code: &Code<R>,
        inputs: &[&[R]],
        outputs: &mut Rows<R>,
        members: Range<usize>,
    ) -> Result<()> {
        let (mut machine, width) =
            (Machine::new(self.plan, code), members.len().next_multiple_of(self.plan.block));
        let strip = if self.plan.has_hosts() { self.plan.lanes } else { width };
        for start in (0..width).step_by(strip) {
            self.call.poll()?;
            let named: Vec<_> = members
                .clone()
                .skip(start)
                .take(if self.plan.has_hosts() { strip } else { 0 })
                .collect();
            let (inputs, outputs) = (inputs.iter().map(|row| &row[start..]), outputs.iter_mut());
            machine.run(
                inputs,
                outputs.map(|row| &mut row[start..]),
                strip.min(width - start),
                &named,
            )?;
        }
        Ok(())
    }

    /// Steps every member of `state` to its verdict, and leaves there what `finish` reads.
    fn iterate(&self, given: &[&[R]], state: &mut Rows<R>, task: &mut Task<'_, R>) -> Result<()> {
        let (count, states, first) =
            (task.outcomes.len(), self.start.outputs, self.inputs.first + task.first);
        let lanes = self.plan.lanes.min(count.next_multiple_of(self.plan.block));
        let [mut now, mut next, mut args] =
            [states, states, given.len()].map(|rows| Rows::<R>::new(rows, lanes));
        // Idle lanes compute too, and should not meet leftovers that are slow to compute with.
        now.iter_mut().zip(state.iter()).for_each(|(lanes, row)| lanes.fill(row[0]));
        args.iter_mut().zip(given).for_each(|(lanes, row)| lanes.fill(row[0]));
        let is_own = |&feed: &usize| {
            self.step.reads[states + feed] && !matches!(self.inputs.feeds[feed], Feed::Value(_))
        };
        let own_args: Vec<_> = (0..given.len()).filter(is_own).collect();
        let entering: Vec<_> = (0..states).filter(|&row| self.step.reads[row]).collect();
        let leaving: Vec<_> =
            (0..states).filter(|&row| row < 2 || self.finish.reads[row]).collect();

        let (wide, mut moves) = (state.pitch(), Vec::with_capacity(lanes));
        let (mut machine, state) = (Machine::new(self.plan, self.step), state.all_mut());
        let (mut members, mut free) = (vec![IDLE; lanes], (0..lanes).rev().collect::<Vec<_>>());
        let (mut waiting, mut work) = (0..count, 0);
        loop {
            moves.clear();
            while let Some(&lane) = free.last()
                && let Some(member) = waiting.find(|&member| state[member].is_zero())
            {
                moves.push((lane, member));
                members[lane] = first + member;
                free.pop();
            }
            if !moves.is_empty() {
                let enter = |lanes: &mut [R], row: &[R]| {
                    moves.iter().for_each(|&(lane, member)| lanes[lane] = row[member])
                };
                entering.iter().for_each(|&row| enter(now.row_mut(row), &state[row * wide..]));
                own_args.iter().for_each(|&row| enter(args.row_mut(row), given[row]));
            }
            if free.len() == lanes {
                return Ok(());
            }
            work += self.step.len();
            if work > INSTRUCTIONS_BETWEEN_POLLS || self.plan.has_hosts() {
                work = 0;
                self.call.poll()?;
            }
            machine.run(now.iter().chain(args.iter()), next.iter_mut(), lanes, &members)?;
            std::mem::swap(&mut now, &mut next);

            if let Some(history) = &mut task.history {
                self.record(&now, &members, first, history);
            }
            moves.clear();
            nonzero(&now.row(0)[..lanes]).for_each(|lane| {
                let member = std::mem::replace(&mut members[lane], IDLE);
                if member != IDLE {
                    moves.push((lane, member - first));
                    free.push(lane);
                }
            });
            for &row in leaving.iter().filter(|_| !moves.is_empty()) {
                let (lanes, row) = (now.row(row), &mut state[row * wide..]);
                moves.iter().for_each(|&(lane, member)| row[member] = lanes[lane]);
            }
        }
    }

    fn record(&self, state: &Rows<R>, members: &[usize], first: usize, history: &mut [R]) {
        let [n, slots, parts] = self.history_shape;
        let (wishes, values, pitch) =
            (state.row(self.start.outputs - 1), &state.all()[2 * state.pitch()..], state.pitch());
        for (lane, (&member, &slot)) in members.iter().zip(wishes).enumerate() {
            if member != IDLE && slot >= R::zero() {
                let start = ((member - first) * n * slots + slot.widen() as usize) * parts;
                for (i, part) in (0..n).flat_map(|i| (0..parts).map(move |part| (i, part))) {
                    history[start + i * slots * parts + part] =
                        values[(i * parts + part) * pitch + lane];
                }
            }
        }
    }
}

/// The places of the numbers that are not 0, with no branch for those that are.
#[inline]
fn nonzero<R: Lane>(numbers: &[R]) -> impl Iterator<Item = usize> {
    let (groups, rest) = numbers.as_chunks::<16>();
    let last =
        (numbers.len() - rest.len()..numbers.len()).filter(|&place| !numbers[place].is_zero());
    let in_groups = groups.iter().enumerate().flat_map(|(group, numbers)| {
        let mut mask =
            (0..16).fold(0_u32, |mask, place| mask | u32::from(!numbers[place].is_zero()) << place);
        std::iter::from_fn(move || {
            let place = (mask != 0).then(|| 16 * group + mask.trailing_zeros() as usize);
            mask &= mask.wrapping_sub(1);
            place
        })
    });
    in_groups.chain(last)
}
