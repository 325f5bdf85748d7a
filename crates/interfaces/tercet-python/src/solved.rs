//! The statuses and counts of a solver, on their way out.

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
