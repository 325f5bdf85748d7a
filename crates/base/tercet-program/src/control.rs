//! Branches and loops in a user's function.

use crate::expr::SURELY_EXACT;
use crate::looping::repeat;
use crate::{ComplexExpr, Condition, Expr, Int, Reason, guarded};

/// A member fails if its loop has not ended after this many steps.
pub const DEFAULT_MAX_STEPS: u32 = 1_000_000;

/// What a loop can carry and a branch can choose: an [`Expr`], [`Int`], [`Condition`], [`ComplexExpr`] or
/// [`LocalArray`](crate::LocalArray), or an array, `Vec` or tuple of those.
pub trait Carried: Clone {
    /// Calls `visit` on each of its real numbers.
    #[doc(hidden)]
    fn each(&mut self, visit: &mut dyn FnMut(&mut Expr));
}

impl Carried for Expr {
    fn each(&mut self, visit: &mut dyn FnMut(&mut Expr)) {
        visit(self);
    }
}

impl Carried for Int {
    fn each(&mut self, visit: &mut dyn FnMut(&mut Expr)) {
        visit(&mut self.0);
    }
}

impl Carried for Condition {
    fn each(&mut self, visit: &mut dyn FnMut(&mut Expr)) {
        let mut value = Expr::from(*self);
        visit(&mut value);
        *self = Self::assume(value);
    }
}

impl Carried for ComplexExpr {
    fn each(&mut self, visit: &mut dyn FnMut(&mut Expr)) {
        visit(&mut self.re);
        visit(&mut self.im);
    }
}

impl<V: Carried, const N: usize> Carried for [V; N] {
    fn each(&mut self, visit: &mut dyn FnMut(&mut Expr)) {
        self.iter_mut().for_each(|item| item.each(visit));
    }
}

impl<V: Carried> Carried for Vec<V> {
    fn each(&mut self, visit: &mut dyn FnMut(&mut Expr)) {
        self.iter_mut().for_each(|item| item.each(visit));
    }
}

macro_rules! tuples {
    ($(($($item:ident $place:tt),*))*) => {$(
        impl<$($item: Carried),*> Carried for ($($item,)*) {
            fn each(&mut self, visit: &mut dyn FnMut(&mut Expr)) {
                $(self.$place.each(visit);)*
            }
        }
    )*};
}

tuples!((A 0, B 1) (A 0, B 1, C 2) (A 0, B 1, C 2, D 3) (A 0, B 1, C 2, D 3, E 4));

fn numbers(mut carried: impl Carried) -> Vec<Expr> {
    let mut numbers = Vec::new();
    carried.each(&mut |number| numbers.push(*number));
    numbers
}

/// Something of the same form, with these numbers.
fn refilled<S: Carried>(like: &S, numbers: impl IntoIterator<Item = Expr>) -> S {
    let mut numbers = numbers.into_iter();
    let mut filled = like.clone();
    filled.each(&mut |number| *number = numbers.next().unwrap_or(*number));
    filled
}

impl Condition {
    /// [`select`](Self::select) for anything that can be [`Carried`].
    pub fn choose<S: Carried>(self, yes: S, no: S) -> S {
        let [chosen, other] = [yes.clone(), no].map(numbers);
        if chosen.len() != other.len() {
            let [yes, no] = [chosen.len(), other.len()];
            let message =
                format!("trace: one side of a branch has {yes} numbers, and the other {no}.");
            crate::fail(tercet_core::Error::invalid(message));
        }
        refilled(&yes, chosen.into_iter().zip(other).map(|(yes, no)| self.select(yes, no)))
    }
}

/// The numbers of the last state, and whether the cap ended the loop.
fn carry<S: Carried>(
    cap: u32,
    state: &S,
    condition: impl FnOnce(&S) -> Condition,
    body: impl FnOnce(S) -> S,
) -> (Vec<Expr>, Condition) {
    repeat(&numbers(state.clone()), Some(cap), |present| {
        let present = refilled(state, present.iter().copied());
        (condition(&present), numbers(body(present)))
    })
}

/// Replaces the state by `body` of it for as long as `condition` holds, and returns the last one.
///
/// Each member loops as long as it needs. One that has not ended after a million steps fails: what rests on
/// its result is NaN.
pub fn while_loop<S: Carried>(
    state: S,
    condition: impl FnOnce(&S) -> Condition,
    body: impl FnOnce(S) -> S,
) -> S {
    while_loop_up_to(DEFAULT_MAX_STEPS, state, condition, body)
}

/// [`while_loop`] with another cap on the steps.
pub fn while_loop_up_to<S: Carried>(
    max_steps: u32,
    state: S,
    condition: impl FnOnce(&S) -> Condition,
    body: impl FnOnce(S) -> S,
) -> S {
    let (last, is_capped) = carry(max_steps, &state, condition, body);
    let reason =
        Reason::of_a_member(format!("has a loop that does not end within {max_steps} steps."));
    refilled(&state, last.into_iter().map(|number| guarded(number, is_capped, reason.clone())))
}

/// Replaces the state by `body(i, state)` for each `i` from `start` up to but not including `stop`.
///
/// If the two are not constants, the cap of [`while_loop`] holds.
pub fn fori_loop<S: Carried>(
    start: impl Into<Int>,
    stop: impl Into<Int>,
    state: S,
    body: impl FnOnce(Int, S) -> S,
) -> S {
    let [start, stop] = [start.into(), stop.into()];
    let first = (start, state);
    let goes_on = |(i, _): &(Int, S)| !i.0.ge(stop.0);
    let step = |(i, state): (Int, S)| (Int(i.0 + 1.0), body(i, state));
    match [start, stop].map(|end| end.0.constant()) {
        [Some(start), Some(stop)] if start.abs().max(stop.abs()) <= SURELY_EXACT => {
            refilled(&first, carry((stop - start) as u32, &first, goes_on, step).0).1
        }
        // A counter that the precision cannot advance never reaches its stop, so the member fails.
        [Some(start), Some(stop)] => {
            while_loop_up_to((stop - start) as u32, first, goes_on, step).1
        }
        _ => while_loop(first, goes_on, step).1,
    }
}
