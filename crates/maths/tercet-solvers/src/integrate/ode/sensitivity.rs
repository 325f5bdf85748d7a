//! Forward sensitivities. The state gains a block `S = ∂y/∂p` for each parameter, with `S′ = J·S + ∂f/∂p`.

use std::sync::Arc;

use tercet_arrays::batch::Arg;
use tercet_core::tape::Tape;
use tercet_core::{Error, Real, Result};
use tercet_program::{Expr, Function, Linearised, Passes, Slots, jumps};

use super::KERNEL;

const TIME: u32 = 1;
const STATE: u32 = 2;
const ARGUMENT: u32 = 4;

/// What a block is the derivative by, as a place among the real numbers of the arguments or of the first state.
#[derive(Clone, Copy, PartialEq)]
pub enum Parameter {
    Argument(usize),
    Start(usize),
}

impl Parameter {
    /// Each argument, and then each of `n` components. A complex one counts by its real part.
    pub fn all<R: Real>(args: &[Arg<'_, R>], n: usize, parts: usize) -> Vec<Self> {
        let is_real_part = |arg: &Arg<'_, R>| {
            let is_complex = arg.is_complex;
            (0..arg.parts()).map(move |part| !is_complex || part % 2 == 0)
        };
        let places = args.iter().flat_map(is_real_part).enumerate().filter(|place| place.1);
        let arguments = places.map(|(place, _)| Self::Argument(place));
        arguments.chain((0..n).map(|i| Self::Start(i * parts))).collect()
    }

    /// The change of a function of `t`, the state and the arguments, when this parameter and the first two change.
    pub fn change(self, linear: &Linearised<'_>, time: Expr, state: &[Expr]) -> Vec<Expr> {
        linear.along(|input| match input.checked_sub(1 + state.len()) {
            Some(place) => f64::from(self == Self::Argument(place)).into(),
            None => input.checked_sub(1).map_or(time, |i| state[i]),
        })
    }

    pub fn key(self) -> u64 {
        match self {
            Self::Argument(place) => 2 * place as u64,
            Self::Start(place) => 2 * place as u64 + 1,
        }
    }
}

/// Refuses a function whose derivatives would miss a part of the change.
pub fn check(function: &Function<'_>, equations: usize, name: &str) -> Result<()> {
    if function.tape().calls_host() {
        return Err(Error::invalid(format!(
            "{KERNEL}: sensitivities need exact derivatives, which {name} lacks, since it calls a host function."
        )));
    }
    let mark = |input: usize| match input {
        0 => TIME,
        _ if input <= equations => STATE,
        _ => ARGUMENT,
    };
    let marks: Vec<_> = (0..function.inputs()).map(mark).collect();
    if jumps(function.tape(), &marks, |marks| marks & STATE != 0 || marks == TIME | ARGUMENT) {
        return Err(Error::invalid(format!(
            "{KERNEL}: {name} branches on the state, or at a time that an argument sets, and sensitivities would miss the shift of that moment. Write it with abs, minimum or maximum, or switch by the action of an event whose value passes through 0."
        )));
    }
    Ok(())
}

/// The function of the state with its blocks.
pub fn extended(tape: &Tape, parameters: &[Parameter]) -> Result<Arc<Tape>> {
    let n = tape.outputs().len();
    let added = n * parameters.len();
    let body = |inputs: &[Expr]| {
        let (own, rest) = inputs.split_at(1 + n);
        let (blocks, args) = rest.split_at(added);
        let linear = Linearised::new(tape, &[own, args].concat(), Slots::default());
        let changes = parameters.iter().zip(blocks.chunks(n));
        let changes =
            changes.flat_map(|(parameter, block)| parameter.change(&linear, 0.0.into(), block));
        linear.outputs().into_iter().chain(changes).collect()
    };
    tape.derived().get(parameters.to_vec(), || Tape::record(tape.inputs() + added, body))
}
