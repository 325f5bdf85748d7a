//! Branches, loops and indexing on traced numbers of any kind.

use tercet::trace::{Condition, Expr, Int, LocalArray, fori_loop, while_loop_up_to};
use tercet_program::{Reason, guarded};

use super::{Kind, Traced};

fn parts(numbers: &[Traced], kinds: &[Kind]) -> Vec<Expr> {
    numbers.iter().zip(kinds).flat_map(|(number, &kind)| number.promoted(kind).parts()).collect()
}

fn numbers(parts: &[Expr], kinds: &[Kind]) -> Vec<Traced> {
    let mut parts = parts.iter().copied();
    kinds.iter().map(|&kind| Traced::from_parts(kind, &mut parts)).collect()
}

/// For each place, the kind that holds the numbers of both.
fn common_kinds(a: &[Traced], b: &[Traced]) -> Vec<Kind> {
    a.iter().zip(b).map(|(a, b)| a.kind().max(b.kind())).collect()
}

/// The results of the two sides of a branch, as one. The recording had `since` nodes at the branch.
pub fn join(condition: Traced, yes: &[Traced], no: &[Traced], since: usize) -> Vec<Traced> {
    let kinds = common_kinds(yes, no);
    numbers(
        &tercet_program::join(condition.truth(), &parts(yes, &kinds), &parts(no, &kinds), since),
        &kinds,
    )
}

/// The number, which means nothing where `fails` holds. An element-wise call then ends with the reason.
pub fn unless(number: Traced, fails: Traced, reason: &str) -> Traced {
    let guard = |part| guarded(part, fails.truth(), Reason::of_the_call(reason));
    Traced::from_parts(number.kind(), &mut number.parts().into_iter().map(guard))
}

/// The element of a member's own array at an index from its start.
pub fn pick(elements: &[Traced], index: Expr) -> Traced {
    let kind = elements.iter().map(|element| element.kind()).max().unwrap_or(Kind::Real);
    let of_part = |part: usize| {
        LocalArray::new(elements.iter().map(|own| own.promoted(kind).parts()[part]))
            .get(Int::assume(index))
    };
    Traced::from_parts(kind, &mut (0..2).map(of_part))
}

/// A function of a loop's state.
pub type OfState<'a, V> = &'a dyn Fn(&[Traced]) -> V;

/// What ends a loop.
#[derive(Clone, Copy)]
pub enum End<'a> {
    /// A condition that fails, or else this many steps.
    While(OfState<'a, Traced>, u32),
    /// A counter from the first up to the second, which the body gets before the state.
    Count([Expr; 2]),
}

fn bound(value: Expr) -> Int {
    let reason = Reason::of_a_member("has a fori_loop with a bound that is not a whole number.");
    Int::assume(guarded(value, value.floor().ne(value), reason))
}

/// The last state of a loop. Each of its numbers takes the widest kind that the body gives it.
pub fn repeat(first: &[Traced], end: End<'_>, body: OfState<'_, Vec<Traced>>) -> Vec<Traced> {
    let mut kinds: Vec<_> = first.iter().map(|number| number.kind()).collect();
    loop {
        let tried = kinds.clone();
        let mut step = |counter: Option<Int>, state: Vec<Expr>| {
            let present = numbers(&state, &tried);
            let next = body(
                &counter
                    .map(|i| Traced::Whole(i.into()))
                    .into_iter()
                    .chain(present.clone())
                    .collect::<Vec<_>>(),
            );
            if next.len() == present.len() {
                kinds = common_kinds(&present, &next);
            }
            if kinds == tried && next.len() == present.len() { parts(&next, &kinds) } else { state }
        };
        let state = parts(first, &tried);
        let last = match end {
            End::While(condition, max_steps) => {
                let goes_on =
                    |state: &Vec<Expr>| -> Condition { condition(&numbers(state, &tried)).truth() };
                while_loop_up_to(max_steps, state, goes_on, |state| step(None, state))
            }
            End::Count([start, stop]) => {
                fori_loop(bound(start), bound(stop), state, |i, state| step(Some(i), state))
            }
        };
        if kinds == tried {
            return numbers(&last, &kinds);
        }
    }
}
