//! NumPy's functions of real and complex arrays, each as a traced function.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use smallvec::SmallVec;
use tercet::trace::Function;

use crate::error::Result;
use crate::number::{Number, Operand};
use crate::traced::{Traced, operate};

/// What a traced operand is.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Role {
    Real,
    Complex,
    /// An exponent that is built in, in halves, since a square is better multiplied out than taken as a general power.
    Halves(i8),
}

/// A function with its result's kind.
pub struct Formula {
    pub function: Function<'static>,
    /// The operands that it takes, which are the first.
    pub operands: usize,
    pub is_complex: bool,
    pub is_truth: bool,
}

type Roles = SmallVec<[Role; 3]>;
type Known = HashMap<String, Vec<(Roles, Rc<Formula>)>>;

fn role(name: &str, place: usize, operand: &Operand) -> Role {
    match operand {
        _ if operand.element().is_complex() => Role::Complex,
        Operand::Number(number @ (Number::Integer(_) | Number::Real(_)))
            if name == "power" && place == 1 =>
        {
            let halves = 2.0 * number.value().re;
            if halves.fract() == 0.0 && halves.abs() <= 8.0 {
                Role::Halves(halves as i8)
            } else {
                Role::Real
            }
        }
        _ => Role::Real,
    }
}

fn record(name: &str, roles: &Roles) -> Result<Option<Formula>> {
    let mut result = None;
    let mut count = 0;
    let function = Function::with_inputs(0, |_| {
        let operand = |role: &Role| match *role {
            Role::Halves(halves) => Traced::Real((f64::from(halves) / 2.0).into()),
            role => {
                let first = count;
                count += 1 + usize::from(role == Role::Complex);
                Traced::input(first, role == Role::Complex)
            }
        };
        result = operate(name, &roles.iter().map(operand).collect::<Vec<_>>());
        result.map(Traced::parts).unwrap_or_default()
    })?;
    Ok(result.map(|result| Formula {
        function,
        operands: roles.iter().filter(|role| !matches!(role, Role::Halves(_))).count(),
        is_complex: matches!(result, Traced::Complex(_)),
        is_truth: matches!(result, Traced::Truth(_)),
    }))
}

/// The function of this name for these operands, if there is one.
pub fn formula(name: &str, operands: &[Operand]) -> Result<Option<Rc<Formula>>> {
    thread_local! {
        static KNOWN: RefCell<Known> = RefCell::default();
    }
    let roles: Roles =
        operands.iter().enumerate().map(|(place, operand)| role(name, place, operand)).collect();
    let known = KNOWN.with_borrow(|known| {
        Some(known.get(name)?.iter().find(|entry| entry.0 == roles)?.1.clone())
    });
    if known.is_some() {
        return Ok(known);
    }
    let Some(formula) = record(name, &roles)?.map(Rc::new) else { return Ok(None) };
    KNOWN.with_borrow_mut(|known| {
        known.entry(name.to_owned()).or_default().push((roles, formula.clone()))
    });
    Ok(Some(formula))
}
