//! Bloch sums on grids of k-points, one axis at a time.
//!
//! A Hermitian operator is a sum of Hermitian matrices, each times a cosine or a sine along every axis. So an axis is one
//! real matrix product, and a point costs only as many terms as the last axis has.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use tercet_arrays::temporary::Temporary;
use tercet_core::{Array, Call, Complex64, Error, Real, Result, View, host_zeros};
use tercet_linalg::stack::product;

use super::terms::{Term, Terms};

/// All axes are summed at once if taking them singly would need this many times more matrices than there are cells.
const MAX_FILL: usize = 8;

/// The partial sums may always take this much memory, and otherwise half as much as the tables.
const LEAST_PARTIAL_BYTES: usize = 2 << 20;

/// A piece on the host has about this many bytes of matrices. It has enough points to fill the eigensolver's lanes, unless
/// they pass the second size.
const PIECE_BYTES: [usize; 2] = [1 << 19, 16 << 20];
const LEAST_POINTS: usize = 32;

/// A device needs room for this many copies of a piece's matrices.
const COPIES_OF_A_PIECE: usize = 8;

/// The pieces whose results wait to be taken.
const PIECES_IN_A_WAVE: usize = 64;

/// Axes that are summed in one step.
struct Group<R> {
    axes: Vec<usize>,
    /// One of each pair `±R`, and then 0, as `(axes, count)`.
    cells: Array<R>,
}

impl<R: Real> Group<R> {
    /// The cosines, and the sines but for that of 0.
    fn functions(&self) -> usize {
        2 * self.cells.shape()[1] - 1
    }

    /// Their values `(grids, points, functions)`.
    fn values(&self, call: &Call<'_>, k: &[f64], grids: usize) -> Result<Temporary<R>> {
        let (points, count) = (k.len() / self.axes.len(), self.cells.shape()[1]);
        let k = Temporary::<R>::copy_of(call, View::from_slice(k, [points, self.axes.len()])?)?;
        let mut phases = Temporary::<R>::new(call, &[points, 2, count])?;
        call.real_kernels().bloch_phases(call, k.view(), self.cells.view(), phases.view_mut())?;
        let all = phases.view().reshape([grids, points / grids, 2 * count])?;
        Temporary::copy_of(call, all.slice(2, 0..self.functions(), 1)?)
    }
}

/// The Hamiltonian and some other operators, in a backend's memory.
pub(super) struct Series<R> {
    groups: Vec<Group<R>>,
    /// `(functions, n, n)`, and for the others `(functions, n, channels, n)`, as reals. A channel is `X + iY` for two
    /// operators, which one change of basis then serves.
    tables: Vec<Array<R>>,
}

/// Grids of one shape. For each group of axes, it has the coordinates `(grids, points, axes)`.
pub(super) struct Grids {
    pub count: usize,
    pub coordinates: Vec<Vec<f64>>,
}

/// The matrices at some points, as `(points, reals)`.
pub(super) struct Piece<R: Real> {
    pub hamiltonians: Temporary<R>,
    pub others: Option<Temporary<R>>,
    pub points: usize,
}

/// The one of `±cell` that stands for both, and the sign that gives it.
fn leader(cell: &[i32], axes: &[usize]) -> (Vec<i32>, i32) {
    let sign = axes.iter().map(|&axis| cell[axis].signum()).find(|&sign| sign != 0).unwrap_or(0);
    (axes.iter().map(|&axis| sign * cell[axis]).collect(), sign)
}

/// Ranges of nearly equal length, and none longer than `most`.
pub(super) fn cut(len: usize, most: usize) -> impl Iterator<Item = Range<usize>> + Clone {
    let step = len.div_ceil(len.div_ceil(most.max(1)));
    (0..len).step_by(step).map(move |first| first..len.min(first + step))
}

impl<R: Real> Series<R> {
    /// It is kept with the model.
    pub fn of(call: &Call<'_>, terms: &Terms<'_>, others: &[Term]) -> Result<Arc<Self>> {
        let key = (call.place(), others.to_vec(), terms.energy.to_bits());
        terms.model.0.tables.get(key, || Self::build(call, terms, others))
    }

    fn build(call: &Call<'_>, terms: &Terms<'_>, others: &[Term]) -> Result<Self> {
        let model = terms.model;
        let cells = model.used_cells(!others.is_empty())?;
        let mut axes: Vec<_> = (0..model.dimensions())
            .filter(|&axis| cells.iter().any(|(_, cell)| cell[axis] != 0))
            .collect();
        axes.extend(axes.is_empty().then_some(0));
        let leaders = |axes: &[usize]| -> Vec<Vec<i32>> {
            let all = cells.iter().map(|(_, cell)| leader(cell, axes).0);
            all.chain([vec![0; axes.len()]]).collect::<BTreeSet<_>>().into_iter().rev().collect()
        };
        let apart: f64 = axes.iter().map(|&axis| (2 * leaders(&[axis]).len() - 1) as f64).product();
        let size = if apart > (MAX_FILL * cells.len()) as f64 { axes.len() } else { 1 };
        let lists: Vec<_> = axes.chunks(size).map(|axes| (axes, leaders(axes))).collect();

        let stacks = [&[Term::Hamiltonian], others].into_iter().filter(|stack| !stack.is_empty());
        let tables = stacks.map(|stack| table(call, terms, stack, &cells, &lists));
        let group = |(axes, leaders): &(&[usize], Vec<Vec<i32>>)| {
            let numbers = (0..axes.len())
                .flat_map(|axis| leaders.iter().map(move |cell| R::of(cell[axis].into())));
            let cells = Array::from_vec(numbers.collect(), [axes.len(), leaders.len()])?;
            Ok(Group { axes: axes.to_vec(), cells: call.adopt(cells)? })
        };
        let groups = lists.iter().map(group).collect::<Result<_>>()?;
        Ok(Self { groups, tables: tables.collect::<Result<_>>()? })
    }

    /// The axes of each group. Nothing varies along the others.
    pub fn groups(&self) -> impl ExactSizeIterator<Item = &[usize]> {
        self.groups.iter().map(|group| &group.axes[..])
    }

    fn point_bytes(&self) -> usize {
        self.tables.iter().map(|table| table.shape()[1] * size_of::<R>()).sum()
    }

    /// How many partial sums may be held once a group's axes have been summed.
    pub fn room_after(&self, call: &Call<'_>, group: usize) -> usize {
        let bytes = |first: usize| {
            self.point_bytes()
                * self.groups[first..].iter().map(Group::functions).product::<usize>()
        };
        let on_device = call.place().map_or(0, |_| call.backend().chunk_members(COPIES_OF_A_PIECE));
        (LEAST_PARTIAL_BYTES.max(bytes(0) / 2).max(on_device) / bytes(group + 1)).max(1)
    }

    /// The points that are best taken at once.
    pub fn points_in_a_piece(&self, call: &Call<'_>) -> usize {
        let [usual, most] = PIECE_BYTES.map(|bytes| bytes / self.point_bytes());
        match call.place() {
            Some(_) => call.backend().chunk_members(COPIES_OF_A_PIECE * self.point_bytes()),
            None => usual.max(LEAST_POINTS).min(most).max(1),
        }
    }

    /// A table, summed along all groups but the last: `(grids, lines, functions, reals)`.
    fn lines(
        &self,
        call: &Call<'_>,
        table: &Array<R>,
        values: &[Temporary<R>],
    ) -> Result<Option<Temporary<R>>> {
        let mut sums: Option<Temporary<R>> = None;
        let mut rest = table.view().layout().len();
        for own in &values[..values.len() - 1] {
            let [grids, points, functions] = [0, 1, 2].map(|axis| own.view().shape()[axis]);
            rest /= functions;
            sums = Some(match &sums {
                None => product(
                    call,
                    own.view().reshape([grids * points, functions])?,
                    table.view().reshape([functions, rest])?,
                ),
                Some(sums) => {
                    let outer = sums.view().layout().len() / (grids * functions * rest);
                    product(
                        call,
                        own.view().reshape([grids, 1, points, functions])?,
                        sums.view().reshape([grids, outer, functions, rest])?,
                    )
                }
            }?);
        }
        Ok(sums)
    }

    /// Runs `work` on pieces of about `size` points, perhaps side by side, and gives `take` its results in the points'
    /// order. A piece holds whole grids if those have no more points.
    pub fn visit<O: Send>(
        &self,
        call: &Call<'_>,
        (grids, size): (&Grids, usize),
        work: &(dyn Fn(&Call<'_>, Piece<R>) -> Result<O> + Sync),
        take: &mut dyn FnMut(O) -> Result<()>,
    ) -> Result<()> {
        let values = self.groups.iter().zip(&grids.coordinates);
        let values = values.map(|(group, k)| group.values(call, k, grids.count));
        let values = values.collect::<Result<Vec<_>>>()?;
        let sums = self.tables.iter().map(|table| self.lines(call, table, &values));
        let sums = sums.collect::<Result<Vec<_>>>()?;
        let (last, before) = values.split_last().expect("there is a group");
        let lines: usize = before.iter().map(|own| own.view().shape()[1]).product();
        let (last, count) = (last.view(), grids.count);
        let (len, functions) = (last.shape()[1], last.shape()[2]);
        let sums = sums.iter().zip(&self.tables).map(|(sums, table)| {
            let shape = [count, lines, functions, table.shape()[1]];
            sums.as_ref().map_or(table.view().broadcast(shape), |sums| sums.view().reshape(shape))
        });
        let sums = sums.collect::<Result<Vec<_>>>()?;
        let last = last.reshape([count, 1, len, functions])?;

        let piece = |call: &Call<'_>, [grids, lines, along]: &[Range<usize>; 3]| {
            let values = last.clone().slice(0, grids.clone(), 1)?.slice(2, along.clone(), 1)?;
            let mut matrices = sums.iter().map(|sums| {
                let sums = sums.clone().slice(0, grids.clone(), 1)?.slice(1, lines.clone(), 1)?;
                product(call, values.clone(), sums)
            });
            let hamiltonians = matrices.next().expect("there is a table")?;
            let points = grids.len() * lines.len() * along.len();
            work(call, Piece { hamiltonians, others: matrices.next().transpose()?, points })
        };
        let mut places = cut(count, size / (lines * len)).flat_map(|grids| {
            cut(lines, size.div_ceil(len)).flat_map(move |lines| {
                let grids = grids.clone();
                cut(len, 2 * size).map(move |along| [grids.clone(), lines.clone(), along])
            })
        });
        loop {
            let mut wave: Vec<_> =
                places.by_ref().take(PIECES_IN_A_WAVE).map(|place| (place, None)).collect();
            if wave.is_empty() {
                return Ok(());
            }
            call.for_each(&mut wave, |call, (place, result)| {
                piece(call, place).map(|found| *result = Some(found))
            })?;
            for (place, result) in wave {
                result.into_iter().try_for_each(&mut *take)?;
                call.advance(place.iter().map(Range::len).product());
            }
        }
    }
}

/// The matrices that weigh each product of cosines and sines.
fn table<R: Real>(
    call: &Call<'_>,
    terms: &Terms<'_>,
    stack: &[Term],
    cells: &[(usize, &[i32])],
    groups: &[(&[usize], Vec<Vec<i32>>)],
) -> Result<Array<R>> {
    let (n, channels) = (terms.model.orbitals(), stack.len().div_ceil(2));
    let functions: usize = groups.iter().map(|(_, leaders)| 2 * leaders.len() - 1).product();
    let size = 2 * n * channels * n;
    let mut table = host_zeros::<R>(functions.saturating_mul(size))?;
    let (mut block, mut both) = (host_zeros(n * n)?, [host_zeros(size)?, host_zeros(size)?]);
    for &(index, cell) in cells {
        call.poll()?;
        // The Hermitian parts of the cell's blocks, and of those times i.
        both.iter_mut().for_each(|own| own.fill(0.0));
        for (place, &term) in stack.iter().enumerate() {
            terms.block(term, index, &mut block)?;
            let unit = [Complex64::ONE, Complex64::I][place % 2];
            for (i, j) in (0..n).flat_map(|i| (0..n).map(move |j| (i, j))) {
                let (own, mirror) = (block[i * n + j] / 2.0, block[j * n + i].conj() / 2.0);
                let at = 2 * ((i * channels + place / 2) * n + j);
                for (all, part) in
                    both.iter_mut().zip([own + mirror, (own - mirror) * Complex64::I])
                {
                    all[at] += (part * unit).re;
                    all[at + 1] += (part * unit).im;
                }
            }
        }
        // Its phase is a product of `cos ± i·sin`, which has terms of a function and a power of i.
        let mut products = vec![(0, 0)];
        for (axes, leaders) in groups {
            let (own, sign) = leader(cell, axes);
            let (place, count) = (leaders.partition_point(|other| *other > own), leaders.len());
            let factors = [(place, 0), (count + place, sign)];
            let longer = products.iter().flat_map(|&(function, power)| {
                let factors = factors[..1 + usize::from(sign != 0)].iter();
                factors.map(move |own| (function * (2 * count - 1) + own.0, power + own.1))
            });
            products = longer.collect();
        }
        for (function, power) in products {
            let power = power.rem_euclid(4) as usize;
            let (sign, slots) = ([1.0, -1.0][power / 2], table[function * size..].iter_mut());
            slots.zip(&both[power % 2]).for_each(|(slot, part)| *slot += R::of(sign * part));
        }
    }
    if !table.iter().all(|weight| weight.is_finite()) {
        return Err(Error::invalid(format!(
            "{}: the model's hoppings are too large for {}.",
            call.kernel(),
            R::DTYPE
        )));
    }
    call.adopt(Array::from_vec(table, [functions, size])?)
}
