//! Which moments to compute.

use std::fmt;

use tercet_core::{Real, Scalar, View, setters};

use crate::sparse::{Matrix, Stored};

/// Options of [`moments`](super::moments), for a matrix of precision `R`.
///
/// By default the moments are `⟨v|Tₖ|v⟩` for 16 random vectors, whose mean estimates `Tr Tₖ`. At
/// most one of [`vectors`](Self::vectors), [`sites`](Self::sites), [`pairs`](Self::pairs) and
/// [`projector`](Self::projector) may be set.
#[derive(Clone)]
#[non_exhaustive]
pub struct MomentOptions<'a, R> {
    pub(super) vectors: Option<View<'a, R>>,
    pub(super) left: Option<View<'a, R>>,
    pub(super) operator: Option<&'a Stored<R>>,
    pub(super) sites: Option<&'a [usize]>,
    pub(super) pairs: Option<&'a [[usize; 2]]>,
    pub(super) projector: Option<&'a [usize]>,
    pub(super) num_vectors: usize,
    pub(super) seed: u64,
    pub(super) first_vector: usize,
    pub(super) bounds: Option<(f64, f64)>,
    pub(super) extendable: bool,
}

impl<R: Real> fmt::Debug for MomentOptions<'_, R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MomentOptions")
            .field("num_vectors", &self.num_vectors)
            .field("seed", &self.seed)
            .field("first_vector", &self.first_vector)
            .field("bounds", &self.bounds)
            .field("extendable", &self.extendable)
            .finish_non_exhaustive()
    }
}

impl<R> Default for MomentOptions<'_, R> {
    fn default() -> Self {
        Self {
            vectors: None,
            left: None,
            operator: None,
            sites: None,
            pairs: None,
            projector: None,
            num_vectors: 16,
            seed: 0,
            first_vector: 0,
            bounds: None,
            extendable: false,
        }
    }
}

impl<'a, R: Real> MomentOptions<'a, R> {
    setters! {
    /// An interval that holds the spectrum, which is used exactly. By default one is found.
    bounds: (f64, f64),
    }

    /// `⟨i|Tₖ|i⟩` for each of these sites.
    #[must_use]
    pub fn sites(self, sites: &'a [usize]) -> Self {
        Self { sites: Some(sites), ..self }
    }

    /// `⟨i|Tₖ|j⟩` for each of these `[i, j]`.
    #[must_use]
    pub fn pairs(self, pairs: &'a [[usize; 2]]) -> Self {
        Self { pairs: Some(pairs), ..self }
    }

    /// Confines the random vectors to these distinct sites.
    #[must_use]
    pub fn projector(self, sites: &'a [usize]) -> Self {
        Self { projector: Some(sites), ..self }
    }

    /// Your own vectors, real or complex, of shape `(count, n)`.
    #[must_use]
    pub fn vectors(self, vectors: View<'a, impl Scalar<Real = R>>) -> Self {
        Self { vectors: Some(vectors.into_parts()), ..self }
    }

    /// `⟨u|Tₖ|v⟩`, with one `u` for each of [`vectors`](Self::vectors).
    #[must_use]
    pub fn left(self, left: View<'a, impl Scalar<Real = R>>) -> Self {
        Self { left: Some(left.into_parts()), ..self }
    }

    /// `⟨v|A Tₖ|v⟩`, for any square `A`.
    #[must_use]
    pub fn operator(self, operator: &'a Matrix<impl Scalar<Real = R>>) -> Self {
        Self { operator: Some(&operator.stored), ..self }
    }

    /// How many random vectors to take.
    #[must_use]
    pub fn num_vectors(self, num_vectors: usize) -> Self {
        Self { num_vectors, ..self }
    }

    /// A random vector depends only on the seed and its number, on every backend.
    #[must_use]
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// The number of the first random vector, so that shards take different ones.
    #[must_use]
    pub fn first_vector(self, first_vector: usize) -> Self {
        Self { first_vector, ..self }
    }

    /// Keeps two vectors for each start, for [`Moments::extend`](super::Moments::extend).
    #[must_use]
    pub fn extendable(self, extendable: bool) -> Self {
        Self { extendable, ..self }
    }
}
