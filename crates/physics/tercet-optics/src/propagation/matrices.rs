//! The generator of coupled modes, a small matrix for each bin, and its exponentials.
//!
//! As with a diagonal operator they are formed in double precision: on the device if it can, and else on the host.

use tercet_arrays::batch::{Arg, too_large};
use tercet_arrays::temporary::Temporary;
use tercet_core::{Call, Complex64, Real, Result, View};
use tercet_linalg::stack::{combine_views, identity, mapped, product};
use tercet_program::{ComplexExpr, Function};

use super::Profile;
use super::fit::largest;
use super::flow::{Field, has_doubles};
use super::profile::Weights;

/// Up to this norm the thirteenth term of the exponential's series is below ε.
const SERIES_RADIUS: f64 = 0.33;

/// The series is summed in groups of this many terms, after Paterson and Stockmeyer.
const GROUP: usize = 3;

const GROUPS: usize = 4;

/// A sum of the generator's values: each z, and its factor.
pub(super) type Mixture = Vec<[f64; 2]>;

pub(super) struct Generator {
    pub order: usize,
    pub bins: usize,
    /// The diagonal `(order, bins)`, and then the dense terms. Each comes with a bound on the norm of its table's rows.
    terms: Vec<(Profile, Vec<f64>)>,
    assemble: Function<'static>,
}

/// Matrices `(bins, order, order)`, wherever they are worked on.
trait Algebra {
    type Matrices;

    fn generator(&self, mixture: &[[f64; 2]]) -> Result<Self::Matrices>;
    fn identity(&self) -> Result<Self::Matrices>;
    fn times(&self, a: &Self::Matrices, b: &Self::Matrices) -> Result<Self::Matrices>;
    fn sum(&self, terms: &[(f64, &Self::Matrices)]) -> Result<Self::Matrices>;
}

fn weights(profile: &Profile, mixture: &[[f64; 2]]) -> Weights {
    let start = profile.point(mixture[0][0]).times(mixture[0][1]);
    mixture[1..].iter().fold(start, |sum, &[z, factor]| sum.plus(factor, &profile.point(z)))
}

impl Generator {
    pub fn new(call: &Call<'_>, linear: &Profile, coupling: &[(usize, Profile)]) -> Result<Self> {
        let order = coupling[0].0;
        let bytes = linear.len() * order * size_of::<Complex64>();
        if bytes > call.backend().window_bytes() {
            return Err(too_large(call, "the generator of the coupled modes", bytes));
        }
        for (_, term) in coupling.iter().filter(|_| has_doubles(call)) {
            term.admit::<f64>(call, "the coupling")?;
        }
        let all = [(1, linear)].into_iter().chain(coupling.iter().map(|term| (order, &term.1)));
        let terms = all.map(|(count, term)| {
            let rows = term.table().chunks(term.len());
            (term.clone(), rows.map(|row| count as f64 * largest(row)).collect())
        });
        let assemble = Function::with_inputs(4 + 2 * coupling.len(), |parts| {
            let mut values = parts.chunks(2).map(|own| ComplexExpr::new(own[0], own[1]));
            let diagonal = values.next().unwrap_or(0.0.into()) * parts[2];
            values.skip(1).fold(diagonal, |sum, term| sum + term)
        })?;
        Ok(Self { order, bins: linear.len() / order, terms: terms.collect(), assemble })
    }

    pub fn is_constant(&self) -> bool {
        self.terms.iter().all(|term| term.0.is_constant())
    }

    pub fn max_step(&self, z: f64) -> f64 {
        self.terms.iter().map(|term| term.0.max_step(z)).fold(f64::INFINITY, f64::min)
    }

    fn shape(&self) -> [usize; 3] {
        [self.bins, self.order, self.order]
    }

    /// A mixture itself.
    pub fn value<R: Real>(&self, call: &Call<'_>, mixture: &[[f64; 2]]) -> Result<Field<R>> {
        if has_doubles(call) {
            return OnDevice(self, call).generator(mixture)?.converted(call);
        }
        let values = OnHost(self, call).generator(mixture)?;
        Field::<R>::copy_of(call, View::from_slice(&values, self.shape())?)
    }

    /// The product of the exponentials of one or more mixtures, of which the first acts first.
    pub fn propagator<R: Real>(&self, call: &Call<'_>, mixtures: &[Mixture]) -> Result<Field<R>> {
        if has_doubles(call) {
            return self.in_turn(&OnDevice(self, call), mixtures)?.converted(call);
        }
        let values = self.in_turn(&OnHost(self, call), mixtures)?;
        Field::<R>::copy_of(call, View::from_slice(&values, self.shape())?)
    }

    fn in_turn<A: Algebra>(&self, algebra: &A, mixtures: &[Mixture]) -> Result<A::Matrices> {
        let one = algebra.identity()?;
        let first = self.exponential(algebra, &one, &mixtures[0])?;
        mixtures[1..].iter().try_fold(first, |before, mixture| {
            algebra.times(&self.exponential(algebra, &one, mixture)?, &before)
        })
    }

    /// By scaling and squaring. The norm is bounded from the tables, so nothing waits for the device.
    fn exponential<A: Algebra>(
        &self,
        algebra: &A,
        one: &A::Matrices,
        mixture: &[[f64; 2]],
    ) -> Result<A::Matrices> {
        let bounds = self.terms.iter().map(|(term, sizes)| {
            let Weights(first, own) = term.of_table(&weights(term, mixture));
            own.iter().zip(&sizes[first..]).map(|(weight, size)| weight.abs() * size).sum::<f64>()
        });
        let squarings = (bounds.sum::<f64>() / SERIES_RADIUS).log2().ceil().clamp(0.0, 1000.0);
        let scaled: Mixture = mixture.iter().map(|&[z, own]| [z, own / squarings.exp2()]).collect();
        let x = algebra.generator(&scaled)?;
        let square = algebra.times(&x, &x)?;
        let cube = algebra.times(&square, &x)?;
        let term = |power: usize| (1..=power).fold(1.0, |own, k| own / k as f64);
        let group = |index: usize, rest: (f64, &A::Matrices)| {
            let [a, b, c] = [0, 1, 2].map(|power| term(GROUP * index + power));
            algebra.sum(&[(a, one), (b, &x), (c, &square), rest])
        };
        let last = group(GROUPS - 1, (term(GROUP * GROUPS), &cube))?;
        let series = (0..GROUPS - 1)
            .rev()
            .try_fold(last, |sum, index| group(index, (1.0, &algebra.times(&cube, &sum)?)))?;
        (0..squarings as usize).try_fold(series, |power, _| algebra.times(&power, &power))
    }
}

struct OnDevice<'a>(&'a Generator, &'a Call<'a>);

impl Algebra for OnDevice<'_> {
    type Matrices = Temporary<Complex64>;

    fn generator(&self, mixture: &[[f64; 2]]) -> Result<Self::Matrices> {
        let Self(Generator { order, bins, terms, assemble }, call) = *self;
        let sums =
            terms.iter().map(|(own, _)| own.sum::<f64>(call, &weights(own, mixture), 0..own.len()));
        let (sums, one) = (sums.collect::<Result<Vec<_>>>()?, identity::<Complex64>(call, *order)?);
        let diagonal = sums[0].view().reshape([*order, *bins, 1])?.swap_axes(0, 1)?;
        let mut args = vec![Arg::from(diagonal), one.view().into()];
        for sum in &sums[1..] {
            let count = sum.view().layout().len() / (order * order);
            args.push(sum.view().reshape([count, *order, *order])?.into());
        }
        mapped(call, assemble, &args)
    }

    fn identity(&self) -> Result<Self::Matrices> {
        let one = identity::<Complex64>(self.1, self.0.order)?;
        Temporary::copy_of(self.1, one.view().broadcast(self.0.shape())?)
    }

    fn times(&self, a: &Self::Matrices, b: &Self::Matrices) -> Result<Self::Matrices> {
        product(self.1, a, b)
    }

    fn sum(&self, terms: &[(f64, &Self::Matrices)]) -> Result<Self::Matrices> {
        let mut sum = Temporary::new(self.1, &self.0.shape())?;
        combine_views(
            self.1,
            terms.iter().map(|(factor, array)| (*factor, array.view())),
            sum.view_mut(),
        )
        .map(|()| sum)
    }
}

struct OnHost<'a>(&'a Generator, &'a Call<'a>);

impl OnHost<'_> {
    fn filled(&self, entry: impl Fn([usize; 3], usize) -> Complex64) -> Result<Vec<Complex64>> {
        let n = self.0.order;
        let all = (0..self.0.bins * n * n).map(|at| entry([at / n / n, at / n % n, at % n], at));
        self.1.poll().map(|()| all.collect())
    }
}

impl Algebra for OnHost<'_> {
    type Matrices = Vec<Complex64>;

    fn generator(&self, mixture: &[[f64; 2]]) -> Result<Self::Matrices> {
        let sums = self
            .0
            .terms
            .iter()
            .map(|(own, _)| own.sum_on_host(&weights(own, mixture), 0..own.len()));
        let sums: Vec<_> = sums.collect();
        self.filled(|[bin, row, column], at| {
            let diagonal = sums[0][row * self.0.bins + bin] * f64::from(row == column);
            sums[1..].iter().fold(diagonal, |sum, term| sum + term[at % term.len()])
        })
    }

    fn identity(&self) -> Result<Self::Matrices> {
        self.filled(|[_, row, column], _| f64::from(row == column).into())
    }

    fn times(&self, a: &Self::Matrices, b: &Self::Matrices) -> Result<Self::Matrices> {
        let n = self.0.order;
        self.filled(|[bin, row, column], _| {
            (0..n).map(|k| a[(bin * n + row) * n + k] * b[(bin * n + k) * n + column]).sum()
        })
    }

    fn sum(&self, terms: &[(f64, &Self::Matrices)]) -> Result<Self::Matrices> {
        self.filled(|_, at| terms.iter().map(|(factor, term)| factor * term[at]).sum())
    }
}
