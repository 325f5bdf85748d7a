//! From a lowered tape to instructions: products are fused, chains are ordered, and regions get their masks.

mod arithmetic;
mod control;
mod scope;

use smallvec::SmallVec;
use tercet_core::tape::{Op, Tape};
use tercet_program::{Precision, Regions};

use self::scope::{Scope, Source};
use crate::instruction::{Action, Operation, Row};
use crate::listing::{Listing, Preset};

/// Where an input comes from, or an output goes. Rows are numbered from 0 without gaps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// An input that all members share.
    Uniform,
    /// A row with one number for each member.
    Single(u32),
    /// One part of a row with two numbers for each. An output's two parts follow each other.
    Pair(u32, u8),
}

/// A list of those. Up to 64 take no allocation.
pub type Accesses = SmallVec<[Access; 64]>;

/// The instructions of a tape. `accesses` has those of the inputs, and then those of the outputs.
pub fn select(tape: &Tape, accesses: &[Access], precision: Precision, fuses: bool) -> Listing {
    let mut listing = Listing::new(precision);
    let (inputs, outputs) = accesses.split_at(tape.inputs());
    let is_solver = tape.loops().iter().any(|own| own.cap.is_none());
    let has_effects = !tape.loops().is_empty() || tape.calls_host();
    // The lanes beyond the last member hold leftovers, which must not loop or call.
    let mask = has_effects.then(|| {
        let [position, members, lanes] =
            [Preset::Position, Preset::Members, Preset::Lanes].map(|own| listing.preset(own));
        let mask = listing.compute(Operation::Less, &[position, members]);
        listing.push(Action::Compute(Operation::Add), position, &[position, lanes]);
        mask
    });
    let mut scope = Scope::new(
        &mut listing,
        tape,
        inputs.iter().map(|&own| Source::Row(own)).collect(),
        mask,
        fuses,
    );
    // A solver's member may move to another lane, after which it cannot read its row.
    for (node, own) in (0..).zip(tape.nodes()) {
        if is_solver && matches!(own.op, Op::Input(_)) {
            scope.real(node);
        }
    }
    scope.run(&Regions::of(tape));
    // A row may be read and written, so all loads come before all stores.
    let values: Vec<_> = tape.outputs().iter().map(|&output| scope.real(output)).collect();
    for (place, &access) in outputs.iter().enumerate() {
        match access {
            Access::Single(index) => drop(listing.push(
                Action::Store(Row { index, half: None }),
                0,
                &values[place..][..1],
            )),
            Access::Pair(index, half) => {
                let zipped = listing
                    .compute(Operation::Zip(half), &values[place - usize::from(half)..][..2]);
                listing.push(Action::Store(Row { index, half: Some(half) }), 0, &[zipped]);
            }
            Access::Uniform => unreachable!("an output has a row"),
        }
    }
    listing.finished()
}
