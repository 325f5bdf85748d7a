//! Moments as a value, which is kept, extended and merged.

use std::fmt;
use std::sync::Arc;

use tercet_core::{Array, Complex64, Context, Result, View};

use super::bounds::Bounds;
use super::invalid;

/// Where the start vectors came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "they are named after the options")]
pub enum Origin {
    Random,
    Vectors,
    Sites,
}

/// What the rows of some moments are a sample of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sample {
    /// Where the start vectors came from.
    pub origin: Origin,
    /// The number of sites that they may cover.
    pub sites: usize,
    /// Whether the two sides of a moment differ.
    pub is_mixed: bool,
}

/// The vectors that a recurrence has reached.
pub(super) trait Resume: Send + Sync {
    fn resume(
        &self,
        device: &Context,
        num_moments: usize,
    ) -> Result<(Array<Complex64>, Arc<dyn Resume>)>;
}

/// Chebyshev moments, with a row for each start vector. They lie on the host, and are cheap to clone.
#[derive(Clone)]
pub struct Moments {
    pub(super) mu: Arc<Array<Complex64>>,
    pub(super) bounds: Bounds,
    pub(super) sample: Sample,
    is_complex: bool,
    /// The seed and the number of each random vector.
    numbers: Arc<[[u64; 2]]>,
    /// The `ε` of the recurrence, and for each row a number that no moment of any order exceeds.
    epsilon: f64,
    ceilings: Arc<[f64]>,
    resume: Option<Arc<dyn Resume>>,
}

impl Moments {
    /// Moments from what [`parts`](Self::parts) gave.
    #[doc(hidden)]
    pub fn from_parts(
        mu: Array<Complex64>,
        bounds: (f64, f64),
        sample: Sample,
        is_complex: bool,
        numbers: Vec<[u64; 2]>,
    ) -> Result<Self> {
        let numbered = |count| if sample.origin == Origin::Random { count } else { 0 };
        if !matches!(*mu.shape(), [count, len] if count * len > 0 && numbers.len() == numbered(count))
        {
            return Err(invalid(format!(
                "moments of shape {:?} do not fit their vectors",
                mu.shape()
            )));
        }
        let largest =
            |row: &[Complex64]| row.iter().map(|moment| moment.norm()).fold(0.0, f64::max);
        Ok(Self {
            epsilon: f64::EPSILON,
            ceilings: mu.as_slice()?.chunks(mu.shape()[1]).map(largest).collect(),
            mu: Arc::new(mu),
            bounds: Bounds::new(bounds)?,
            sample,
            is_complex,
            numbers: numbers.into(),
            resume: None,
        })
    }

    /// What it holds beside the moments and the bounds.
    #[doc(hidden)]
    pub fn parts(&self) -> (Sample, bool, &[[u64; 2]]) {
        (self.sample, self.is_complex, &self.numbers)
    }

    /// The `ε` of the recurrence, and for each row a number that no moment of any order exceeds.
    #[doc(hidden)]
    pub fn precision(&self) -> (f64, &[f64]) {
        (self.epsilon, &self.ceilings)
    }

    /// Sets those. A row that is given no ceiling keeps its largest moment as one.
    #[doc(hidden)]
    #[must_use]
    pub fn with_precision(self, epsilon: f64, ceilings: &[f64]) -> Self {
        let given = ceilings.iter().chain(std::iter::repeat(&0.0));
        let ceilings =
            self.ceilings.iter().zip(given).map(|(own, given)| own.max(*given)).collect();
        Self { epsilon, ceilings, ..self }
    }

    pub(super) fn resumed_by(self, resume: Option<Arc<dyn Resume>>) -> Self {
        Self { resume, ..self }
    }

    /// `μ[r, k]`, of shape `(vectors, moments)`. Those of one vector with itself are real.
    pub fn mu(&self) -> View<'_, Complex64> {
        self.mu.view()
    }

    /// The interval that was mapped onto [−1, 1].
    pub fn bounds(&self) -> (f64, f64) {
        (self.bounds.low, self.bounds.high)
    }

    /// The same vectors' first `num_moments`, at the cost of the new ones alone.
    ///
    /// They must have been computed as [`extendable`](super::MomentOptions::extendable), on this backend.
    pub fn extend(&self, device: &Context, num_moments: usize) -> Result<Self> {
        let resume = self.resume.as_ref().ok_or_else(|| {
            invalid("these moments kept no vectors to go on from. Compute them as extendable")
        })?;
        let (mu, resume) = resume.resume(device, num_moments)?;
        Ok(Self { mu: Arc::new(mu), resume: Some(resume), ..self.clone() })
    }

    /// The rows of all shards as one value, which is not extendable.
    ///
    /// Random vectors are put in order, and none may occur twice. The matrices may differ, as for
    /// an average over disorder, but they need the same size and bounds.
    pub fn merge<'a>(shards: impl IntoIterator<Item = &'a Self>) -> Result<Self> {
        let mut shards = shards.into_iter().peekable();
        let first = *shards.peek().ok_or_else(|| invalid("there are no moments to merge"))?;
        let (len, mut rows, mut is_complex) = (first.mu.shape()[1], Vec::new(), false);
        let mut epsilon = first.epsilon;
        for shard in shards {
            if shard.bounds != first.bounds {
                return Err(invalid(format!(
                    "moments with the bounds {:?} and {:?} cannot be merged. Give all shards the same bounds",
                    first.bounds(),
                    shard.bounds()
                )));
            }
            if shard.mu.shape()[1] != len {
                return Err(invalid(format!(
                    "{len} and {} moments cannot be merged",
                    shard.mu.shape()[1]
                )));
            }
            if shard.sample != first.sample {
                return Err(invalid(
                    "moments of different kinds, or on different numbers of sites, cannot be merged",
                ));
            }
            is_complex |= shard.is_complex;
            epsilon = epsilon.max(shard.epsilon);
            let numbered = shard.mu.as_slice()?.chunks(len).enumerate();
            rows.extend(numbered.map(|(row, moments)| {
                (shard.numbers.get(row).copied(), moments, shard.ceilings[row])
            }));
        }
        rows.sort_by_key(|row| row.0);
        let numbers: Vec<_> = rows.iter().filter_map(|row| row.0).collect();
        if let Some(&[[seed, number], _]) = numbers.array_windows().find(|[a, b]| a == b) {
            return Err(invalid(format!(
                "vector {number} of seed {seed} occurs twice, which would shrink the error bars. Give each shard its own first_vector"
            )));
        }
        let mu = rows.iter().flat_map(|row| row.1).copied().collect();
        let ceilings: Vec<_> = rows.iter().map(|row| row.2).collect();
        Self::from_parts(
            Array::from_vec(mu, [rows.len(), len])?,
            first.bounds(),
            first.sample,
            is_complex,
            numbers,
        )
        .map(|merged| merged.with_precision(epsilon, &ceilings))
    }
}

impl fmt::Debug for Moments {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Moments({:?} on {:?})", self.mu.shape(), self.bounds())
    }
}
