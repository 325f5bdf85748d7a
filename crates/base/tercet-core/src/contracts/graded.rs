//! The small eigenvalues of graded matrices, for every eigensolver that is accurate to `ε‖A‖` only.
//!
//! Such a solver may leave no digit of a small eigenvalue, but it finds the space `V` of all the small ones
//! to within `ε`. In a graded matrix `VᴴAV` is then formed to the rounding of its own entries, and of `ε²‖A‖`.
//! So that matrix is solved in turn, and again if it is graded itself. The solves and the products are the
//! backend's; between them the matrices pass through the host.

use std::collections::BTreeMap;
use std::ops::Range;

use super::triangle::largest_part;
use super::{EighProblem, Product, Triangle};
use crate::{Array, Call, Real, Result, Scalar, Status, Statuses, View, ViewMut, host_zeros};

/// A matrix is graded if a row that is not zero lies this many powers of two below the largest entry,
/// in single and in double precision.
pub const GRADED_POWERS: [i32; 2] = [12, 16];

/// An eigenvalue is small if it lies this many powers of two below the largest.
const SMALL_POWERS: [i32; 2] = [8, 12];

/// Each level reaches that much further down, and adds its rounding to the vectors.
const MAX_LEVELS: usize = 12;

/// The largest entry is brought to this power of two, which leaves room for products with small ones.
const TARGET_POWER: f64 = 60.0;

/// The arrays of a matrix's size that a level holds at once.
const WORKING_ARRAYS: usize = 6;

/// What a solver reports of a batch.
#[derive(Default)]
pub struct Solved {
    /// The members that failed.
    pub statuses: Statuses,
    /// The members that are graded, in ascending order.
    pub graded: Vec<usize>,
}

/// A solver that keeps the contract of [`Eigh`](super::Eigh), but for graded matrices, which it only reports.
pub type Normwise<'s, T> = &'s dyn Fn(
    &Call<'_>,
    &EighProblem,
    View<'_, T>,
    ViewMut<'_, <T as Scalar>::Real>,
    Option<ViewMut<'_, T>>,
) -> Result<Solved>;

/// Whether the Hermitian matrix that a resolved half stands for is graded.
pub fn is_graded<T: Scalar>(half: Triangle, matrix: &[T], order: usize) -> bool {
    let size = |i: usize, j: usize| largest_part(half.entry(matrix, order, i, j));
    let largest = (0..order).flat_map(|i| (0..=i).map(move |j| size(i, j))).fold(0.0, f64::max);
    let limit = largest * 2.0_f64.powi(-GRADED_POWERS[usize::from(T::DTYPE.is_double())]);
    (0..order).any(|i| {
        size(i, i) < limit
            && (0..order).all(|j| size(i, j) < limit)
            && (0..order).any(|j| size(i, j) > 0.0)
    })
}

/// Keeps the whole contract of [`Eigh`](super::Eigh), by solving graded members again.
pub fn with_small_eigenvalues<T: Scalar>(
    call: &Call<'_>,
    problem: &EighProblem,
    matrices: View<'_, T>,
    mut values: ViewMut<'_, T::Real>,
    mut vectors: Option<ViewMut<'_, T>>,
    solve: Normwise<'_, T>,
) -> Result<Statuses> {
    let targets = vectors.as_mut().map(ViewMut::view_mut);
    let Solved { statuses, mut graded } =
        solve(call, problem, matrices.clone(), values.view_mut(), targets)?;
    graded.retain(|&member| statuses.get(member) == Status::Ok);
    if graded.is_empty() {
        return Ok(statuses);
    }
    let (n, subset) = (problem.order, &problem.subset);
    let refiner = Refiner { call: &call.quiet(), solve };
    let step = call.backend().chunk_members(WORKING_ARRAYS * n * n * size_of::<T>());
    for members in graded.chunks(step) {
        let mut whole = gather(refiner.call, matrices.clone(), members, n * n)?;
        let factors: Vec<_> =
            whole.chunks_mut(n * n).map(|matrix| complete(problem.triangle, matrix, n)).collect();
        let found = refiner.eigenpairs(&whole, n, MAX_LEVELS)?;
        let solved = (0..members.len()).filter(|&at| found.statuses.get(at) == Status::Ok);
        let solved: Vec<_> = solved.collect();
        let places: Vec<_> = solved.iter().map(|&at| members[at]).collect();
        let chosen = solved.iter().flat_map(|&at| {
            let factor = factors[at];
            let own = &found.values[at * n..][subset.clone()];
            own.iter().map(move |value| T::Real::of(value.widen() / factor))
        });
        scatter(refiner.call, &chosen.collect::<Vec<_>>(), &places, values.view_mut())?;
        if let Some(vectors) = &mut vectors {
            let chosen = columns(&found.vectors, n, &solved, subset);
            scatter(refiner.call, &chosen, &places, vectors.view_mut())?;
        }
    }
    Ok(statuses)
}

/// All eigenpairs of some matrices, on the host.
struct Eigenpairs<T: Scalar> {
    values: Vec<T::Real>,
    vectors: Vec<T>,
    statuses: Statuses,
}

struct Refiner<'a, T: Scalar> {
    call: &'a Call<'a>,
    solve: Normwise<'a, T>,
}

impl<T: Scalar> Refiner<'_, T> {
    /// Solves whole matrices of order `n`, and the small part of the graded ones up to `levels` times more.
    fn eigenpairs(&self, matrices: &[T], n: usize, levels: usize) -> Result<Eigenpairs<T>> {
        let (call, batch) = (self.call, matrices.len() / (n * n));
        let problem = EighProblem { batch, order: n, triangle: Triangle::Lower, subset: 0..n };
        let given = self.send(matrices.to_vec(), n, n)?;
        let mut values = call.allocate(&[batch * n])?;
        let mut vectors = call.allocate(&[batch * n * n])?;
        let Solved { statuses, graded } = (self.solve)(
            call,
            &problem,
            given.view(),
            values.view_mut(),
            Some(vectors.view_mut()),
        )?;
        let mut found =
            Eigenpairs { values: fetch(call, values)?, vectors: fetch(call, vectors)?, statuses };
        let mut groups = BTreeMap::<_, Vec<usize>>::new();
        for member in graded {
            let small = small_values(&found.values[member * n..][..n]);
            if levels > 0 && !small.is_empty() && found.statuses.get(member) == Status::Ok {
                groups.entry((small.start, small.end)).or_default().push(member);
            }
        }
        for ((start, end), members) in groups {
            self.refine(matrices, n, (&members, start..end), levels - 1, &mut found)?;
        }
        Ok(found)
    }

    /// Replaces the `small` eigenpairs of some members by those of `VᴴAV`.
    fn refine(
        &self,
        matrices: &[T],
        n: usize,
        (members, small): (&[usize], Range<usize>),
        levels: usize,
        found: &mut Eigenpairs<T>,
    ) -> Result<()> {
        let m = small.len();
        let a = self.send(columns(matrices, n, members, &(0..n)), n, n)?;
        let basis = self.send(columns(&found.vectors, n, members, &small), n, m)?;
        let images = self.product(a.view(), false, basis.view())?;
        let projected = self.product(basis.view().swap_axes(1, 2)?, true, images.view())?;
        let inner = self.eigenpairs(&fetch(self.call, projected)?, m, levels)?;
        let turns = self.send(inner.vectors, m, m)?;
        let turned = fetch(self.call, self.product(basis.view(), false, turns.view())?)?;
        for (at, &member) in members.iter().enumerate() {
            if inner.statuses.get(at) != Status::Ok {
                continue;
            }
            // A value at the edge of the range must not pass its neighbour outside.
            let values = &mut found.values[member * n..][..n];
            let floor = values[..small.start].last().map_or(f64::MIN, |value| value.widen());
            let ceiling = values.get(small.end).map_or(f64::MAX, |value| value.widen());
            for (value, better) in values[small.clone()].iter_mut().zip(&inner.values[at * m..]) {
                *value = T::Real::of(better.widen().max(floor).min(ceiling));
            }
            let rows = found.vectors[member * n * n..][..n * n].chunks_mut(n);
            for (row, better) in rows.zip(turned[at * n * m..].chunks(m)) {
                row[small.clone()].copy_from_slice(better);
            }
        }
        Ok(())
    }

    fn send(&self, matrices: Vec<T>, rows: usize, columns: usize) -> Result<Array<T>> {
        let shape = [matrices.len() / (rows * columns), rows, columns];
        self.call.adopt(Array::from_vec(matrices, shape)?)
    }

    /// `a·b` for each member, with the conjugates of `a` if asked.
    fn product(&self, a: View<'_, T>, conjugate: bool, b: View<'_, T>) -> Result<Array<T>> {
        let mut c = self.call.allocate(&[a.shape()[0], a.shape()[1], b.shape()[2]])?;
        let product = Product {
            alpha: T::one(),
            a,
            b,
            conjugate: [conjugate, false],
            beta: T::zero(),
            row_by_row: false,
        };
        self.call.kernels().products(self.call, product, c.view_mut()).map(|()| c)
    }
}

/// The places of the small ones among ascending eigenvalues.
fn small_values<R: Real>(values: &[R]) -> Range<usize> {
    let largest = values[0].widen().abs().max(values[values.len() - 1].widen().abs());
    let limit = largest * 2.0_f64.powi(-SMALL_POWERS[usize::from(R::DTYPE.is_double())]);
    values.partition_point(|value| value.widen() <= -limit)
        ..values.partition_point(|value| value.widen() < limit)
}

/// Fills in both halves of a matrix, multiplied by the power of two that it returns.
fn complete<T: Scalar>(triangle: Triangle, matrix: &mut [T], n: usize) -> f64 {
    let half = triangle.resolve(matrix, n).unwrap_or(Triangle::Lower);
    let mut largest = 0.0_f64;
    for i in 0..n {
        for j in 0..=i {
            let entry = half.entry(matrix, n, i, j);
            (matrix[j * n + i], matrix[i * n + j]) = (entry.conjugate(), entry);
            largest = largest.max(largest_part(entry));
        }
    }
    let exponent = f64::from((largest.to_bits() >> 52) as i32 - 1023);
    let factor = (TARGET_POWER - exponent).min(1000.0).exp2();
    for entry in matrix {
        let [re, im] = [entry.real(), entry.imag()].map(|part| T::Real::of(part.widen() * factor));
        *entry = T::from_parts(re, im);
    }
    factor
}

/// Some columns of some square matrices.
fn columns<T: Scalar>(all: &[T], n: usize, members: &[usize], which: &Range<usize>) -> Vec<T> {
    let rows = members.iter().flat_map(|member| all[member * n * n..][..n * n].chunks(n));
    rows.flat_map(|row| &row[which.clone()]).copied().collect()
}

/// For each run of consecutive members, its elements among those members and in the whole batch.
fn runs(members: &[usize], size: usize) -> impl Iterator<Item = [Range<usize>; 2]> {
    members.chunk_by(|a, b| a + 1 == *b).scan(0, move |done, run| {
        let starts = [*done, run[0]];
        *done += run.len();
        Some(starts.map(|start| start * size..(start + run.len()) * size))
    })
}

fn gather<T: Scalar>(
    call: &Call<'_>,
    all: View<'_, T>,
    members: &[usize],
    size: usize,
) -> Result<Vec<T>> {
    let mut some = call.allocate::<T>(&[members.len() * size])?;
    for [own, theirs] in runs(members, size) {
        call.transfer(all.clone().flat(theirs)?, some.view_mut().flat(own)?)?;
    }
    fetch(call, some)
}

fn scatter<T: Scalar>(
    call: &Call<'_>,
    some: &[T],
    members: &[usize],
    mut all: ViewMut<'_, T>,
) -> Result<()> {
    for [own, theirs] in runs(members, some.len() / members.len().max(1)) {
        let source = View::from_slice(some, [some.len()])?.flat(own)?;
        call.transfer(source, all.view_mut().flat(theirs)?)?;
    }
    Ok(())
}

fn fetch<T: Scalar>(call: &Call<'_>, array: Array<T>) -> Result<Vec<T>> {
    if call.place().is_none() {
        return array.into_vec();
    }
    let mut host = host_zeros::<T>(array.view().layout().len())?;
    call.transfer(array.view(), ViewMut::from_slice(&mut host, array.shape())?)?;
    Ok(host)
}
