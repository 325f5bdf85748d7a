//! Where the results of a range of members go.

use std::ops::Range;

use smallvec::SmallVec;
use tercet_core::Result;
use tercet_core::contracts::{Outcome, Results};

use super::plan::rows_of;
use super::rows::Rows;
use crate::pack::Lane;

/// Some members of an array.
pub struct Target<'a, R> {
    pub data: &'a mut [R],
    /// The numbers of one member.
    pub parts: usize,
}

impl<'a, R> Target<'a, R> {
    fn split_off(&mut self, members: usize) -> Self {
        Self {
            data: self.data.split_off_mut(..members * self.parts).unwrap_or_default(),
            parts: self.parts,
        }
    }

    pub fn members(&mut self, members: Range<usize>) -> &mut [R] {
        &mut self.data[members.start * self.parts..members.end * self.parts]
    }

    /// Whether a routine's row can lie in it.
    pub fn is_a_row(&self) -> bool {
        self.parts <= 2
    }
}

/// Some members' histories, each `(n, slots, parts)`.
pub struct History<'a, R> {
    target: Target<'a, R>,
    slots: usize,
    parts: usize,
}

impl<R> History<'_, R> {
    pub fn record(&mut self, member: usize, slot: usize, values: impl Iterator<Item = R>) {
        let own = self.target.members(member..member + 1);
        for (i, value) in values.enumerate() {
            own[(i / self.parts * self.slots + slot) * self.parts + i % self.parts] = value;
        }
    }
}

pub struct Sinks<'a, R> {
    /// The first member, from which the others here count.
    pub first: usize,
    pub len: usize,
    pub targets: SmallVec<[Target<'a, R>; 6]>,
    pub partial_sums: &'a mut [f64],
    pub outcomes: &'a mut [Outcome],
    pub history: Option<History<'a, R>>,
}

impl<'a, R: Lane> Sinks<'a, R> {
    /// Those of all members, to be split.
    pub fn new<'r: 'a>(results: Results<'r, R>, partial_sums: &'a mut [f64]) -> Result<Self> {
        let mut targets = SmallVec::new();
        for output in results.outputs {
            targets.push(Target { parts: output.shape()[1], data: output.into_slice()? });
        }
        let history = results.history.map(|view| {
            let [n, slots, parts] = [1, 2, 3].map(|axis| view.shape()[axis]);
            view.into_slice().map(|data| History {
                target: Target { data, parts: n * slots * parts },
                slots,
                parts,
            })
        });
        Ok(Self {
            first: 0,
            len: 0,
            targets,
            partial_sums,
            outcomes: results.outcomes,
            history: history.transpose()?,
        })
    }

    /// Those of the next members.
    pub fn split_off(&mut self, len: usize, partial_sums: usize) -> Self {
        self.first += len;
        Self {
            first: self.first - len,
            len,
            targets: self.targets.iter_mut().map(|target| target.split_off(len)).collect(),
            partial_sums: self.partial_sums.split_off_mut(..partial_sums).unwrap_or_default(),
            outcomes: self.outcomes.split_off_mut(..len).unwrap_or_default(),
            history: self
                .history
                .as_mut()
                .map(|own| History { target: own.target.split_off(len), ..*own }),
        }
    }

    /// Takes members' results from the rows, where they start at `column`. Unless `all` is set, those that can lie in
    /// their targets already do.
    pub fn collect(&mut self, members: Range<usize>, staged: &Rows<R>, column: usize, all: bool) {
        let mut row = 0;
        for target in &mut self.targets {
            let (parts, is_a_row) = (target.parts, target.is_a_row());
            let data = target.members(members.clone());
            if !is_a_row {
                for part in 0..parts {
                    let values = &staged.row(row + part)[column..];
                    data.chunks_exact_mut(parts)
                        .zip(values)
                        .for_each(|(member, &value)| member[part] = value);
                }
            } else if all {
                data.copy_from_slice(&staged.row(row)[column * parts..][..data.len()]);
            }
            row += rows_of(parts);
        }
        if let Some(outcomes) = self.outcomes.get_mut(members) {
            let [verdicts, steps] = [2, 1].map(|back| &staged.row(staged.count() - back)[column..]);
            for (outcome, (&verdict, &steps)) in outcomes.iter_mut().zip(verdicts.iter().zip(steps))
            {
                *outcome = Outcome::new(verdict, steps);
            }
        }
    }
}
