//! A solver's options on their way in, and its results on their way out.

use numpy::IntoPyArray;
use pyo3::prelude::*;
use tercet::Statuses;

use crate::errors::code;

/// The arrays of a solver's result, its flat statuses and counts, and its failures in words.
pub type Solved = (Vec<Py<PyAny>>, Py<PyAny>, Py<PyAny>, Option<String>);

pub fn solved(
    py: Python<'_>,
    arrays: Vec<Py<PyAny>>,
    statuses: &Statuses,
    evaluations: Vec<u64>,
) -> Solved {
    let mut codes = vec![0_i8; evaluations.len()];
    let failures = statuses.failures();
    for (member, status) in failures {
        codes[*member] = code(*status);
    }
    let complaint = failures.first().map(|(member, status)| match codes.len() {
        1 => format!("the problem {status}"),
        members => {
            format!("{} of {members} members failed; member {member} {status}", failures.len())
        }
    });
    let counts: Vec<_> = evaluations.into_iter().map(u64::cast_signed).collect();
    (
        arrays,
        codes.into_pyarray(py).into_any().unbind(),
        counts.into_pyarray(py).into_any().unbind(),
        complaint,
    )
}

/// Calls each setter whose value is given.
macro_rules! given {
    ($options:expr, $($setter:ident = $value:expr),*) => {{
        let mut options = $options;
        $(if let Some(value) = $value { options = options.$setter(value); })*
        options
    }};
}

/// Hands the named arrays of a result to Python, with its statuses and counts.
macro_rules! hand_over {
    ($py:ident, $arguments:ident, $functions:expr, $result:expr, $($field:ident),* $(; $flags:ident)?) => {{
        let result = $result;
        let arrays = vec![$($arguments.export($py, result.$field)?,)* $($arguments.export_flags($py, result.$flags)?)?];
        Ok($crate::solved::explained($functions, $crate::solved::solved($py, arrays, &result.statuses, result.evaluations)))
    }};
}

pub(crate) use {given, hand_over};

/// Adds to a complaint where the functions have no value, such as the range of a table.
pub fn explained<'f>(
    functions: impl IntoIterator<Item = &'f tercet::trace::Function<'static>>,
    mut solved: Solved,
) -> Solved {
    if let Some(complaint) = &mut solved.3 {
        let faults = functions.into_iter().filter_map(|function| function.faults());
        for reason in faults.flat_map(|faults| &faults.reasons) {
            *complaint += ". Perhaps the function ";
            *complaint += reason.text.trim_end_matches('.');
        }
    }
    solved
}
