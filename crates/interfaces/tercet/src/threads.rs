//! The CPU budget.

use std::env;
use std::num::NonZero;

use tercet_core::{Error, Result};

/// More threads than any machine has cores, and few enough to start in a moment.
const MAX_THREADS: usize = 4096;

/// How many threads the CPU backend may use.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum ThreadCount {
    /// `TERCET_THREADS` if it is set, else the cores that the affinity mask and the cgroup quota allow.
    #[default]
    Auto,
    /// Exactly this many.
    Fixed(usize),
    /// This share, above 0 and at most 1, of what `Auto` gives. It is rounded down, to at least 1.
    Fraction(f64),
}

impl ThreadCount {
    /// The number of threads that this means here and now.
    pub fn resolve(self) -> Result<usize> {
        let checked = |count: Option<usize>, given: String| {
            count.filter(|count| (1..=MAX_THREADS).contains(count)).ok_or_else(|| {
                Error::invalid(format!(
                    "{given}, but it must be a whole number from 1 to {MAX_THREADS}."
                ))
            })
        };
        match self {
            Self::Fixed(count) => checked(Some(count), format!("the thread count is {count}")),
            Self::Fraction(share) if share > 0.0 && share <= 1.0 => {
                Ok(((Self::Auto.resolve()? as f64 * share) as usize).max(1))
            }
            Self::Fraction(share) => Err(Error::invalid(format!(
                "the share of threads is {share}, but it must be above 0 and at most 1."
            ))),
            Self::Auto => {
                match env::var_os("TERCET_THREADS").unwrap_or_default().to_string_lossy().trim() {
                    "" => Ok(std::thread::available_parallelism().map_or(1, NonZero::get)),
                    text => checked(text.parse().ok(), format!("TERCET_THREADS is {text:?}")),
                }
            }
        }
    }
}
