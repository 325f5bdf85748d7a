//! One suite, with stated bounds, for any backend against the oracle.
//!
//! This crate is internal: only what the `tercet` crate re-exports is a stable interface.

mod arrays;
mod beams;
mod bloch;
pub mod bounds;
mod chebyshev;
mod copy;
mod custom;
mod decompose;
mod discrete;
mod eigh;
mod ensemble;
mod factorise;
mod fft;
mod fits;
mod gemm;
mod green;
mod guarded;
mod iterative;
mod map;
pub mod matrices;
mod operators;
mod optional;
mod passes;
mod programs;
mod propagation;
mod pulses;
mod random;
mod repeats;
mod response;
mod sparse;
mod spread;
mod tally;
mod transport;

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

pub use random::Random;
use tally::Tally;
use tercet_core::{Complex32, Complex64, Context, DType, Error, ErrorKind, Result, Scalar};
use tercet_serial::Serial;
use tracing::subscriber::{NoSubscriber, with_default};

/// How much of each sweep is run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Depth {
    /// The sizes at which a method changes, and a few between.
    Quick,
    /// Every order up to 70, and batches of millions.
    Full,
}

/// How a case ended.
#[derive(Clone, Debug, PartialEq)]
pub enum Verdict {
    /// Every error was within its bound; the largest was this share of it.
    Passed(f64),
    /// The first thing that went wrong.
    Failed(String),
    /// The backend refuses the type, for this reason.
    Skipped(String),
}

/// One case in one type.
#[derive(Clone, Debug)]
pub struct Outcome {
    /// The kernel under test.
    pub kernel: &'static str,
    /// What the case shows.
    pub case: &'static str,
    /// The type that it ran in.
    pub dtype: DType,
    /// How it ended.
    pub verdict: Verdict,
}

/// What a case works with.
struct Trial<'a> {
    device: &'a Context,
    oracle: &'a Context,
    depth: Depth,
    /// Whether a vendor's library computes, which may choose its method by the size of the batch.
    by_library: bool,
    random: Random,
    tally: Tally,
    /// The oracle's eigenvalues by type and order, which are slow and the same for every backend.
    spectra: &'a mut HashMap<(DType, usize), Vec<f64>>,
}

impl Trial<'_> {
    /// A host array of random numbers.
    fn array<T: Scalar>(&mut self, shape: &[usize]) -> Result<tercet_core::Array<T>> {
        tercet_core::Array::from_vec(self.random.scalars(shape.iter().product()), shape)
    }
}

type Case = (&'static str, &'static str, fn(&mut Trial<'_>) -> Result<()>);

fn cases<T: Scalar>() -> Vec<Case> {
    let mut cases: Vec<Case> = vec![
        ("copy", "strides, broadcasts and conversions", copy::layouts::<T>),
        ("custom", "a kernel that gathers", custom::gather::<T>),
        ("gemm", "awkward shapes", gemm::shapes::<T>),
        ("gemm", "beta = 0 over NaN, and inner size 0", gemm::empty_terms::<T>),
        ("gemm", "every bit of the type survives", gemm::full_precision::<T>),
        ("gemm", "every form, on broadcast batches", gemm::forms::<T>),
        ("gemm", "inner products and norms", gemm::vectors::<T>),
        ("gemm", "a large product repeats its bits", repeats::product::<T>),
        ("factorise", "systems and inverses", factorise::systems::<T>),
        ("factorise", "triangles in every form", factorise::triangles::<T>),
        ("factorise", "Cholesky factors and pencils", factorise::definite::<T>),
        ("factorise", "QR of any shape, rank and scale", factorise::orthogonal::<T>),
        ("factorise", "bad members are flagged alone", factorise::bad_members::<T>),
        ("svd", "hard and random matrices", decompose::singular_values::<T>),
        ("svd", "least squares with a missing column", decompose::least_squares::<T>),
        ("eig", "hard and random matrices", decompose::eigenpairs::<T>),
        ("det", "determinants and Pfaffians in closed form", decompose::determinants::<T>),
        ("expm", "normal matrices in closed form", decompose::exponentials::<T>),
        ("eig", "bad general matrices are flagged alone", decompose::bad_members::<T>),
        ("eigh", "hard and random matrices", eigh::orders::<T>),
        ("eigh", "either triangle, and subsets", eigh::triangles_and_subsets::<T>),
        ("eigh", "extreme scales in one batch", eigh::scales::<T>),
        ("eigh", "bad members are flagged alone", eigh::bad_members::<T>),
        ("eigh", "batch sizes in changing order", eigh::batch_sizes::<T>),
        ("eigh", "bits repeat, wherever a member stands", eigh::reproducible::<T>),
        ("eigh", "large matrices repeat their bits", repeats::eigenproblem::<T>),
        ("sparse", "awkward shapes, adjoints and new values", sparse::shapes::<T>),
        ("sparse", "one row of 70,000 ones", sparse::long_row::<T>),
        ("sparse", "a column alone, and NaN", sparse::columns_alone::<T>),
        ("operator", "random expressions against their matrices", operators::expressions::<T>),
        ("krylov", "every method, with a bad column", iterative::systems::<T>),
        ("krylov", "a fused pass", passes::pass::<T>),
        ("krylov", "least squares with a penalty", iterative::shrinkage::<T>),
        ("multigrid", "a fused relaxation, where there is one", optional::relaxation::<T>),
        ("multigrid", "a nearly singular ring", iterative::multigrid::<T>),
        ("eigs", "rotations, with a double pair", iterative::rotations::<T>),
        ("factorize", "sparse factors, where there are any", optional::sparse_solve::<T>),
        ("eigsh", "degenerate levels at the end and inside", iterative::levels::<T>),
        ("green", "elements of a ring's resolvent", green::elements::<T>),
        ("kpm", "lattices, and graphs without bands", chebyshev::graphs::<T>),
        ("kpm", "local, projected and mixed starts", chebyshev::starts::<T>),
        ("kpm", "repeats, shards and extensions", chebyshev::shards_and_extensions::<T>),
        ("kpm", "levels at and past the bounds", chebyshev::guard::<T>),
        ("kpm", "time evolution", chebyshev::evolution::<T>),
    ];
    if T::DTYPE.is_complex() {
        cases.extend::<[Case; 25]>([
            ("green", "fused decimation, where there is one", optional::decimation::<T::Real>),
            ("propagate", "the Adams passes", passes::multistep::<T::Real>),
            ("green", "leads, where decimation fails too", green::leads::<T::Real>),
            ("green", "an impurity in a wire", green::impurity::<T::Real>),
            (
                "response",
                "susceptibilities against the plain sum",
                response::susceptibility::<T::Real>,
            ),
            ("response", "Fermi levels and density matrices", response::occupations::<T::Real>),
            ("response", "Berry curvature and Chern numbers", response::curvature::<T::Real>),
            ("response", "Hall and optical sums in closed form", transport::sums::<T::Real>),
            ("response", "Wannier centres and Z₂", transport::invariants::<T::Real>),
            ("kpm", "the conductivity of a sample", transport::sample::<T::Real>),
            ("propagate", "phases in closed form, by each stepper", propagation::phases::<T::Real>),
            ("propagate", "a soliton", propagation::soliton::<T::Real>),
            ("propagate", "every response against the oracle", propagation::responses::<T::Real>),
            ("propagate", "coupled modes in closed form", beams::coupled::<T::Real>),
            (
                "propagate",
                "plasma in each geometry against the oracle",
                beams::geometries::<T::Real>,
            ),
            ("propagate", "a pulse that leaves its window", pulses::watch::<T::Real>),
            ("compress", "a chirped Gaussian", pulses::compressor::<T::Real>),
            ("bands", "random models against the plain sum", bloch::models::<T::Real>),
            ("fft", "lengths, along rows and columns", fft::lengths::<T::Real>),
            ("fft", "several axes, and in place", fft::shapes::<T::Real>),
            ("fft", "a line alone, and NaN", fft::lines_alone::<T::Real>),
            ("fft", "a grid repeats its bits, and keeps its input", repeats::transform::<T::Real>),
            ("nufft", "both ways against the plain sum", spread::sums::<T::Real>),
            ("planewave", "a Hamiltonian against its matrix", operators::hamiltonian::<T::Real>),
            ("planewave", "pruned transforms and densities", fft::plane_waves::<T::Real>),
        ]);
    } else {
        cases.extend::<[Case; 31]>([
            ("fft", "real and cosine transforms", fft::real::<T::Real>),
            ("phases", "near, far and special points", bloch::phases::<T::Real>),
            ("map", "elementary functions of any size", map::elementary::<T::Real>),
            ("map", "random programs without rounding", programs::random::<T::Real>),
            ("map", "loops that outlast a launch", programs::long_loops::<T::Real>),
            ("map", "special functions", programs::special_functions::<T::Real>),
            ("map", "cubic tables of three axes", programs::cubic_tables::<T::Real>),
            ("map", "tables, and NaN in comparisons", map::tables_and_nan::<T::Real>),
            ("map", "remainders, and extreme factors", map::exact_operations::<T::Real>),
            ("map", "a long broadcast batch", map::long_batch::<T::Real>),
            ("stencil", "each boundary, on awkward shapes", map::stencils::<T::Real>),
            ("reduce", "sums and running sums", arrays::sums::<T::Real>),
            ("reduce", "extremes, with NaN and infinity", arrays::extremes::<T::Real>),
            ("gather", "repeated picks", arrays::picks::<T::Real>),
            (
                "discrete",
                "integer arithmetic, comparisons and conversions",
                discrete::operations::<T::Real>,
            ),
            (
                "discrete",
                "sums of integers, and the places of extremes",
                discrete::folds::<T::Real>,
            ),
            ("discrete", "stable sorts, with ties and NaN", discrete::orders::<T::Real>),
            ("discrete", "picks, repeated puts and masks", discrete::moves::<T::Real>),
            ("random", "the oracle's streams", arrays::streams::<T::Real>),
            ("ensemble", "roots, with a bad member", ensemble::roots::<T::Real>),
            ("ensemble", "singular integrals to infinity", ensemble::integrals::<T::Real>),
            ("ensemble", "recorded trajectories", ensemble::trajectories::<T::Real>),
            ("ensemble", "a decay that grows back", ensemble::dip::<T::Real>),
            (
                "ensemble",
                "a polynomial's records, which are exact",
                ensemble::polynomial::<T::Real>,
            ),
            ("ensemble", "narrow peaks and pulses", guarded::peaks::<T::Real>),
            ("ensemble", "underflow, a pole and a jump", guarded::false_roots::<T::Real>),
            ("ensemble", "bounces, with dense output", guarded::bounces::<T::Real>),
            (
                "ensemble",
                "an algebraic equation, with sensitivities",
                guarded::algebraic::<T::Real>,
            ),
            ("ensemble", "systems, and a bounded minimum", fits::systems::<T::Real>),
            ("ensemble", "fits with a missing point", fits::lines::<T::Real>),
            ("ensemble", "more steps than a launch takes", ensemble::long_trajectory::<T::Real>),
        ]);
    }
    cases
}

fn cases_in(dtype: DType) -> Vec<Case> {
    match (dtype.is_complex(), dtype.is_double()) {
        (false, false) => cases::<f32>(),
        (false, true) => cases::<f64>(),
        (true, false) => cases::<Complex32>(),
        (true, true) => cases::<Complex64>(),
    }
}

/// The suite. One value can test several backends, and then asks the oracle only once.
pub struct Suite {
    depth: Depth,
    oracle: Context,
    only: Vec<String>,
    stops_early: bool,
    spectra: HashMap<(DType, usize), Vec<f64>>,
}

impl Suite {
    /// The four types.
    pub const DTYPES: [DType; 4] = [DType::F32, DType::F64, DType::Complex32, DType::Complex64];

    /// A suite of the given depth.
    pub fn new(depth: Depth) -> Self {
        Self {
            depth,
            oracle: Context::new(Arc::new(Serial)),
            only: Vec::new(),
            stops_early: false,
            spectra: HashMap::new(),
        }
    }

    /// The names of the kernels that have cases, in alphabetical order.
    pub fn kernels() -> BTreeSet<&'static str> {
        Self::DTYPES.into_iter().flat_map(cases_in).map(|case| case.0).collect()
    }

    /// Keeps only the cases of this kernel, and of those that earlier calls have named.
    #[must_use]
    pub fn only(mut self, kernel: &str) -> Self {
        self.only.push(kernel.to_owned());
        self
    }

    /// Ends a run at its first failure.
    #[must_use]
    pub fn until_failure(self) -> Self {
        Self { stops_early: true, ..self }
    }

    /// Takes the expected values from another backend than the serial one.
    #[must_use]
    pub fn with_oracle(self, oracle: &Context) -> Self {
        Self { oracle: oracle.clone(), ..self }
    }

    /// The number of cases that [`run_with`](Self::run_with) has in one type.
    pub fn len(&self, dtype: DType, library: Option<&[&str]>) -> usize {
        self.chosen(dtype, library).len()
    }

    fn chosen(&self, dtype: DType, library: Option<&[&str]>) -> Vec<Case> {
        let mut cases = cases_in(dtype);
        cases.retain(|case| self.only.is_empty() || self.only.iter().any(|only| only == case.0));
        cases.retain(|case| library.is_none_or(|kernels| kernels.contains(&case.0)));
        cases
    }

    /// Runs every case in one type, and shows each outcome to `watch` as it comes.
    ///
    /// A device in fast mode is refused, since it does not compute in the type under test.
    pub fn run(
        &mut self,
        device: &Context,
        dtype: DType,
        watch: impl FnMut(&Outcome),
    ) -> Result<Vec<Outcome>> {
        self.run_with(device, dtype, None, watch)
    }

    /// The same, or only the cases of those kernels that a vendor's `library` computes on this device.
    pub fn run_with(
        &mut self,
        device: &Context,
        dtype: DType,
        library: Option<&[&str]>,
        mut watch: impl FnMut(&Outcome),
    ) -> Result<Vec<Outcome>> {
        let admitted = device.backend().admit("check", dtype);
        if admitted.as_ref().is_ok_and(|&computed| computed != dtype) {
            return Err(Error::new(
                ErrorKind::Refused,
                "check: fast mode computes in single precision, and cannot meet the bounds. Turn it off.",
            ));
        }
        let mut outcomes = Vec::new();
        for (kernel, case, run) in self.chosen(dtype, library) {
            let mut trial = Trial {
                device,
                oracle: &self.oracle,
                depth: self.depth,
                by_library: library.is_some(),
                random: Random::new(1),
                tally: Tally::default(),
                spectra: &mut self.spectra,
            };
            // Some cases provoke warnings, which are no news to the user.
            let quietly = |_| with_default(NoSubscriber::new(), || run(&mut trial));
            let verdict = match admitted.as_ref().map(quietly) {
                Ok(Ok(())) => trial.tally.verdict(),
                Ok(Err(error)) if error.kind() == ErrorKind::Cancelled => return Err(error),
                Ok(Err(error)) => Verdict::Failed(error.to_string()),
                Err(refusal) => match device.backend().fault() {
                    Some(fault) => Verdict::Failed(fault.to_string()),
                    None => Verdict::Skipped(refusal.to_string()),
                },
            };
            let outcome = Outcome { kernel, case, dtype, verdict };
            watch(&outcome);
            let ends = self.stops_early && matches!(outcome.verdict, Verdict::Failed(_));
            outcomes.push(outcome);
            if ends {
                break;
            }
        }
        Ok(outcomes)
    }
}
