//! When each value is needed, and the slot that holds it meanwhile.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::instruction::{Action, Request, Value};
use crate::listing::{Listing, Preset};

/// Calls `visit` with the place, the value and whether it is written, for each access in order.
fn each_access(listing: &Listing, mut visit: impl FnMut(u32, Value, bool)) {
    let position = listing.presets.iter().find(|(preset, _)| *preset == Preset::Position);
    for (place, instruction) in (0..).zip(&listing.instructions) {
        instruction.reads().iter().for_each(|&value| visit(place, value, false));
        match instruction.action {
            Action::Ask(request) => {
                let request = &listing.requests[request as usize];
                request.reads().into_iter().for_each(|value| visit(place, value, false));
                request.writes().iter().for_each(|&value| visit(place, value, true));
            }
            // The next trip or block reads them.
            Action::Repeat(cycle) => {
                listing.cycles[cycle as usize]
                    .variables
                    .iter()
                    .for_each(|&value| visit(place, value, false));
            }
            Action::End => position.into_iter().for_each(|&(_, value)| visit(place, value, false)),
            _ if instruction.writes() => visit(place, instruction.result, true),
            _ => {}
        }
    }
}

/// The accesses of each value, in order.
pub struct Uses {
    starts: Vec<u32>,
    /// Twice the place, plus 1 for a write.
    accesses: Vec<u32>,
}

impl Uses {
    pub fn of(listing: &Listing) -> Self {
        let mut starts = vec![0; listing.is_uniform.len() + 2];
        each_access(listing, |_, value, _| starts[value as usize + 2] += 1);
        (1..starts.len()).for_each(|value| starts[value] += starts[value - 1]);
        let mut accesses = vec![0; starts[starts.len() - 1] as usize];
        each_access(listing, |place, value, writes| {
            accesses[starts[value as usize + 1] as usize] = 2 * place + u32::from(writes);
            starts[value as usize + 1] += 1;
        });
        Self { starts, accesses }
    }

    /// The place of the first read after the instruction at `place`, unless a write comes before it.
    pub fn next_read(&self, value: Value, place: u32) -> Option<u32> {
        let own = &self.accesses
            [self.starts[value as usize] as usize..self.starts[value as usize + 1] as usize];
        let next = own.get(own.partition_point(|&access| access / 2 <= place))?;
        next.is_multiple_of(2).then_some(next / 2)
    }

    /// The place of its first access.
    pub fn first(&self, value: Value) -> u32 {
        self.accesses[self.starts[value as usize] as usize] / 2
    }
}

/// The first and the last place at which each value must be kept. What a loop reads lasts to that loop's end.
fn lifetimes(listing: &Listing) -> Vec<[u32; 2]> {
    let end = listing.instructions.len() as u32 - 1;
    let mut spans = vec![[u32::MAX, 0]; listing.is_uniform.len()];
    listing.presets.iter().for_each(|&(_, value)| spans[value as usize] = [0, end]);
    let mut later = [[listing.begin, end]]
        .into_iter()
        .chain(listing.cycles.iter().map(|cycle| cycle.span))
        .peekable();
    let mut open: Vec<[u32; 2]> = Vec::new();
    each_access(listing, |place, value, _| {
        open.extend(std::iter::from_fn(|| later.next_if(|span| span[0] <= place)));
        open.retain(|span| span[1] >= place);
        let [first, last] = &mut spans[value as usize];
        *first = place.min(*first);
        *last = open.iter().find(|span| span[0] >= *first).map_or(place, |span| span[1]).max(*last);
    });
    spans
}

/// The slot of each value, and how many there are. It also tells each `Regroup` what a member has.
pub fn assign_slots(listing: &mut Listing) -> (Vec<u32>, u32) {
    let spans = lifetimes(listing);
    let mut order: Vec<_> = (0..spans.len()).filter(|&value| spans[value][0] != u32::MAX).collect();
    order.sort_by_key(|&value| spans[value][0]);
    let mut slots = vec![0; spans.len()];
    let mut taken = BinaryHeap::new();
    let mut free = Vec::new();
    let mut count = 0;
    for value in order {
        let [first, last] = spans[value];
        while let Some(&Reverse((_, slot))) =
            taken.peek().filter(|Reverse((until, _))| *until < first)
        {
            free.push(slot);
            taken.pop();
        }
        slots[value] = free.pop().unwrap_or(count);
        count = count.max(slots[value] + 1);
        taken.push(Reverse((last, slots[value])));
    }
    for cycle in &listing.cycles {
        if let Request::Regroup { running, state } = &mut listing.requests[cycle.request as usize] {
            let is_kept = |&value: &Value| {
                let [first, last] = spans[value as usize];
                value != *running
                    && !listing.is_uniform[value as usize]
                    && first < cycle.span[0]
                    && last >= cycle.span[1]
            };
            *state = (0..spans.len() as Value).filter(is_kept).collect();
        }
    }
    (slots, count)
}
