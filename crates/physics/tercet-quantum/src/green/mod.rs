//! Retarded Green's functions, for a batch of energies.

mod doubling;
mod lead;
mod resolvent;
mod side;
mod surface;
mod transmission;

pub use resolvent::{Resolvent, ResolventOptions, resolvent};
pub use surface::{Acceptance, Surface, SurfaceOptions, surface, surface_into};

use tercet_core::{Call, Complex64, Error, Real, Result, Scalar, View};
use tercet_linalg::stack::fetch;

pub use transmission::{Lead, Transmission, TransmissionOptions, transmission};

/// How far an element may lie from its mirror's conjugate, as a share of itself or the hopping, in single
/// and double precision: far above rounding, and far below a forgotten term.
const HERMITIAN_TOLERANCE: [f64; 2] = [1e-5, 1e-9];

/// It may also lie this many roundings of the largest element away, which may be a hard wall.
const HERMITIAN_ROUNDINGS: f64 = 32.0;

fn invalid(kernel: &str, problem: impl std::fmt::Display) -> Error {
    Error::invalid(format!("{kernel}: {problem}."))
}

pub(crate) fn check_eta(kernel: &str, eta: f64) -> Result<()> {
    if eta > 0.0 && eta.is_finite() {
        return Ok(());
    }
    Err(invalid(
        kernel,
        format!("eta must be positive and finite, not {eta}: its sign picks the retarded solution"),
    ))
}

/// The given tolerance, or the default for the device's `epsilon`: one for single and one for double precision.
fn tolerance(kernel: &str, given: Option<f64>, epsilon: f64, defaults: [f64; 2]) -> Result<f64> {
    match given {
        None => Ok(defaults[usize::from(epsilon == f64::EPSILON)]),
        Some(rtol) if rtol > 0.0 && rtol < 1.0 => Ok(rtol),
        Some(rtol) => Err(invalid(kernel, format!("rtol must lie between 0 and 1, not {rtol}"))),
    }
}

/// Matrices of one shape, on the host.
#[derive(PartialEq)]
struct Blocks {
    values: Vec<Complex64>,
    rows: usize,
    columns: usize,
}

impl Blocks {
    /// The matrices on the last two axes.
    fn new<T: Scalar>(call: &Call<'_>, name: &str, given: View<'_, T>) -> Result<Self> {
        match *given.shape() {
            [.., rows, columns] if rows * columns > 0 => Ok(Self {
                values: fetch::<T>(call, given)?.iter().map(|z| z.convert()).collect(),
                rows,
                columns,
            }),
            ref shape => Err(invalid(
                call.kernel(),
                format!("{name} must be a matrix that is not empty, but has shape {shape:?}"),
            )),
        }
    }

    fn members(&self) -> std::slice::Chunks<'_, Complex64> {
        self.values.chunks(self.rows * self.columns)
    }

    fn view(&self) -> Result<View<'_, Complex64>> {
        View::from_slice(&self.values, [self.members().len(), self.rows, self.columns])
    }

    fn adjoint(&self) -> Self {
        let Self { rows, columns, .. } = *self;
        let values = self.members().flat_map(|matrix| {
            (0..matrix.len()).map(move |at| matrix[at % rows * columns + at / rows].conj())
        });
        Self { values: values.collect(), rows: columns, columns: rows }
    }

    /// Averages square matrices with their adjoints, unless they differ by more than rounding in `R`,
    /// beside entries of their own size or of the size `beside`. A NaN passes.
    fn hermitian<R: Real>(mut self, kernel: &str, name: &str, beside: f64) -> Result<Self> {
        let (n, mirror) = (self.rows, self.adjoint());
        for (own, mirror) in self.values.chunks_mut(n * n).zip(mirror.members()) {
            let share = HERMITIAN_TOLERANCE[usize::from(R::DTYPE.is_double())];
            let rounding =
                HERMITIAN_ROUNDINGS * <R as num_traits::Float>::epsilon().widen() * largest(own);
            for (at, (entry, mirror)) in own.iter_mut().zip(mirror).enumerate() {
                if (*entry - mirror).l1_norm() > rounding.max(share * entry.l1_norm().max(beside)) {
                    let (i, j, other) = (at / n, at % n, mirror.conj());
                    return Err(invalid(
                        kernel,
                        format!(
                            "{name} is not Hermitian: [{i}, {j}] is {entry}, and [{j}, {i}] is {other}"
                        ),
                    ));
                }
                *entry = *entry / 2.0 + mirror / 2.0;
            }
        }
        Ok(self)
    }
}

/// The size of the largest entry. It passes over a NaN.
fn largest(entries: &[Complex64]) -> f64 {
    entries.iter().fold(0.0, |largest, z| z.re.abs().max(z.im.abs()).max(largest))
}

fn are_finite(entries: &[Complex64]) -> bool {
    entries.iter().all(|entry| entry.is_finite())
}
