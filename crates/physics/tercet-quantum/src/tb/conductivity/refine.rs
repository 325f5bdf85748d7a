//! The Hall sum to a tolerance, by Gauss's rule on boxes that are halved along every axis.
//!
//! What a split changes is the estimate of its parts' error. A narrow gap between the nodes would change nothing, since its
//! curvature falls off as 1/k³. But the quantum metric, which bounds the curvature, falls off as 1/k² whatever the gap is.
//! So where the states turn much within a box, the metric's whole integral counts as error.

use tercet_core::{
    Array, Call, Context, Error, ErrorKind, Real, Result, Scalar, Status, host_zeros, setters,
};

use super::hall::{Hall, KERNEL, Sums};
use crate::tb::Model;
use crate::tb::series::Grids;

/// Gauss's four nodes on (0, 1), and their weights.
const NODES: [f64; 4] = [
    0.069_431_844_202_973_71,
    0.330_009_478_207_571_9,
    0.669_990_521_792_428_1,
    0.930_568_155_797_026_3,
];
const WEIGHTS: [f64; 4] = [
    0.173_927_422_568_726_93,
    0.326_072_577_431_273_05,
    0.326_072_577_431_273_05,
    0.173_927_422_568_726_93,
];

/// The states turn too much once the mean metric times the square of a box's edge passes this. A box with a Dirac point
/// at its corner has over twice as much.
const MAX_TURN: f64 = 0.25;

/// The rule errs by about this share of a step that cuts a box, even if a split happens to change nothing.
const ERROR_OF_A_CUT: f64 = 0.03;

/// The boxes' errors add as squares, and this many times the root counts.
const DEVIATIONS: f64 = 3.0;

/// A round splits the boxes that hold this share of each kind of error.
const SHARE_OF_A_ROUND: f64 = 0.75;

const LEAST_BOXES: usize = 4;
const MAX_DEPTH: u8 = 44;
const MAX_POINTS: usize = 30_000_000;

/// The three components and the metric.
const PARTS: usize = 4;

/// Options of [`Model::hall_conductivity_within`].
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct RefineOptions {
    temperature: Option<f64>,
    max_points: Option<usize>,
}

impl RefineOptions {
    setters! {
        /// In units of energy: by default 0.
        temperature: f64,
        /// It fails rather than take more k-points than this: by default 3·10⁷.
        max_points: usize,
    }
}

/// The result of [`Model::hall_conductivity_within`].
#[derive(Debug)]
#[non_exhaustive]
pub struct HallEstimate<R: Real> {
    /// `(mu.len(), 3)`, on the host.
    pub value: Array<R>,
    /// An estimate of the largest error of any entry.
    pub error: f64,
    /// The k-points that it took.
    pub points: usize,
}

#[derive(Clone, Copy, Default)]
struct Cell {
    corner: [f64; 3],
    depth: u8,
    /// The square of its error, and what it may hide.
    errors: [f64; 2],
}

struct Zone<'a, R> {
    call: &'a Call<'a>,
    hall: Hall<'a, R>,
    /// Those along which anything varies, and the edges of the first boxes along them.
    axes: Vec<usize>,
    edges: Vec<f64>,
    /// The longest of those as a wave vector.
    longest: f64,
    rule: Vec<f64>,
    /// The mean curvature so far, as `(mu, 3)`.
    total: Vec<f64>,
    seen: Vec<[f64; 2]>,
}

impl Model {
    /// [`hall_conductivity`](Self::hall_conductivity) on k-points that it chooses, more densely where the curvature is sharp.
    ///
    /// The error is at most `rtol` times the largest entry, or times `e²/h` for each layer if that is more. It fails if that
    /// takes too many points, and refuses single precision.
    pub fn hall_conductivity_within<R: Real>(
        &self,
        device: &Context,
        mu: &[f64],
        rtol: f64,
        options: &RefineOptions,
    ) -> Result<HallEstimate<R>> {
        let call = Call::begin(device, KERNEL, R::Complex::DTYPE, 1)?;
        let least = 64.0 * f64::EPSILON;
        if tercet_linalg::stack::epsilon::<R>(&call)? > f64::EPSILON {
            return Err(Error::invalid(format!(
                "{KERNEL}: rtol needs double precision, since single takes a narrow gap for none."
            )));
        } else if !(least..1.0).contains(&rtol) {
            return Err(Error::invalid(format!(
                "{KERNEL}: rtol must be from {least:.1e} to below 1, not {rtol}."
            )));
        }
        let hall = Hall::<R>::new(&call, self, (mu, options.temperature.unwrap_or(0.0)), PARTS)?;
        let quiet = call.quiet();
        let mut zone = Zone::new(&quiet, hall, mu.len())?;
        let (unit, most) = (zone.hall.setting.unit, options.max_points.unwrap_or(MAX_POINTS));
        let (mut chosen, mut cells) = (zone.first_cells(most)?, Vec::new());
        let (mut points, mut error) = (0, f64::INFINITY);
        loop {
            points += chosen.len() * zone.points_in_a_split();
            if points > most || chosen.iter().any(|cell| cell.depth >= MAX_DEPTH) {
                let message = format!(
                    "{KERNEL}: the error is still {:.1e} where it would pass {most} k-points, or the rounding of k. Raise rtol or max_points, or give a temperature, which smooths a Fermi surface.",
                    error * unit
                );
                let kind = ErrorKind::Member { index: 0, status: Status::NotConverged };
                return Err(Error::new(kind, message));
            }
            let change = zone.split(&chosen, &mut cells)?;
            let [squares, hidden] =
                [0, 1].map(|kind| cells.iter().map(|own| own.errors[kind]).sum::<f64>());
            error = (DEVIATIONS * squares.sqrt()).max(change) + hidden;
            let goal = rtol * largest(zone.total.iter().copied()).max(zone.hall.quantum());
            if error <= goal {
                call.finish();
                let value = zone.hall.conductivity(&zone.total, 1.0)?;
                return Ok(HallEstimate { value, error: error * unit, points });
            }
            chosen.clear();
            for (kind, is_large) in
                [error - hidden, hidden].map(|own| own > goal / 2.0).into_iter().enumerate()
            {
                chosen.extend(is_large.then(|| worst(&mut cells, kind)).into_iter().flatten());
            }
        }
    }
}

fn largest(numbers: impl Iterator<Item = f64>) -> f64 {
    numbers.fold(0.0, |most, own| own.abs().max(most))
}

/// Takes out the boxes that hold most of one kind of error, and at least one.
fn worst(cells: &mut Vec<Cell>, kind: usize) -> Vec<Cell> {
    cells.sort_by(|a, b| a.errors[kind].total_cmp(&b.errors[kind]));
    let mut left = (1.0 - SHARE_OF_A_ROUND) * cells.iter().map(|own| own.errors[kind]).sum::<f64>();
    let kept = cells.iter().take_while(|own| {
        left -= own.errors[kind];
        left >= 0.0
    });
    let kept = kept.count().min(cells.len().saturating_sub(1));
    cells.split_off(kept)
}

impl<'a, R: Real> Zone<'a, R> {
    fn new(call: &'a Call<'a>, hall: Hall<'a, R>, levels: usize) -> Result<Self> {
        let terms = &hall.setting.terms;
        let (lattice, cells) = (terms.model.needed_lattice(KERNEL)?, terms.model.used_cells(true)?);
        let axes: Vec<usize> = hall.setting.series.groups().flatten().copied().collect();
        let reach = |axis: usize| cells.iter().map(|own| own.1[axis].unsigned_abs() as usize).max();
        let edges: Vec<f64> = axes
            .iter()
            .map(|&axis| 1.0 / reach(axis).unwrap_or(0).max(LEAST_BOXES) as f64)
            .collect();
        let longest = largest(axes.iter().zip(&edges).map(|(&axis, &edge)| {
            let mut k = vec![0.0; terms.model.dimensions()];
            k[axis] = edge;
            lattice.reciprocal_length(&k) * terms.length
        }));
        let rule = axes.iter().fold(vec![1.0], |rule, _| {
            rule.iter().flat_map(|weight| WEIGHTS.map(|own| own * weight)).collect()
        });
        let (total, seen) = (host_zeros(3 * levels)?, hall.nothing_seen());
        Ok(Self { call, hall, axes, edges, longest, rule, total, seen })
    }

    fn points_in_a_split(&self) -> usize {
        (1 + (1 << self.axes.len())) * self.rule.len()
    }

    /// Or enough of them to pass the limit.
    fn first_cells(&self, most: usize) -> Result<Vec<Cell>> {
        let counts: Vec<usize> =
            self.edges.iter().map(|edge| edge.recip().round() as usize).collect();
        let count = counts.iter().fold(1_usize, |all, &own| all.saturating_mul(own));
        let cell = |mut index: usize| {
            let mut corner = [0.0; 3];
            for (slot, &count) in corner.iter_mut().zip(&counts) {
                (*slot, index) = ((index % count) as f64 / count as f64 - 0.5, index / count);
            }
            Cell { corner, ..Cell::default() }
        };
        Ok((0..count.min(most / self.points_in_a_split() + 1)).map(cell).collect())
    }

    /// A box, and then its parts.
    fn family(&self, parent: Cell) -> impl Iterator<Item = Cell> {
        let half = 0.5_f64.powi(i32::from(parent.depth) + 1);
        let part = move |index: usize| {
            let mut corner = parent.corner;
            for (side, edge) in self.edges.iter().enumerate() {
                corner[side] += (index >> side & 1) as f64 * half * edge;
            }
            Cell { corner, depth: parent.depth + 1, ..parent }
        };
        [parent].into_iter().chain((0..1 << self.axes.len()).map(part))
    }

    fn nodes(&self, cells: &[Cell]) -> Grids {
        let (mut coordinates, mut first) = (Vec::new(), 0);
        for count in self.hall.setting.series.groups().map(<[usize]>::len) {
            let mut k = Vec::new();
            for cell in cells {
                let size = 0.5_f64.powi(cell.depth.into());
                for node in 0..NODES.len().pow(count as u32) {
                    k.extend((0..count).map(|own| {
                        let place = NODES[node / NODES.len().pow(own as u32) % NODES.len()];
                        cell.corner[first + own] + place * size * self.edges[first + own]
                    }));
                }
            }
            coordinates.push(k);
            first += count;
        }
        Grids { count: cells.len(), coordinates }
    }

    /// Adds the parts of some boxes to `cells`, and returns by how much that changed the total.
    fn split(&mut self, parents: &[Cell], cells: &mut Vec<Cell>) -> Result<f64> {
        let (hall, call) = (&self.hall, self.call);
        let (series, members) = (&hall.setting.series, 1 + (1 << self.axes.len()));
        let size = series.points_in_a_piece(call).max(self.rule.len());
        let mut lines = 1;
        let room =
            series.groups().enumerate().take(series.groups().len() - 1).map(|(group, axes)| {
                lines *= NODES.len().pow(axes.len() as u32);
                series.room_after(call, group) / lines
            });
        let width = self.total.len() / 3 * PARTS;
        let fitting = room.fold(tercet_linalg::stack::chunk(call, 8 * width + 256), usize::min);
        let mut change = host_zeros::<f64>(self.total.len())?;
        for some in parents.chunks((fitting / members).max(1)) {
            let all: Vec<Cell> = some.iter().flat_map(|&parent| self.family(parent)).collect();
            let (grids, mut means, mut are_cut) = (self.nodes(&all), Vec::new(), Vec::new());
            let work = |call: &Call<'_>, piece| hall.sums(call, piece, Some(&self.rule));
            series.visit(call, (&grids, size), &work, &mut |part: Sums| {
                means.extend(part.values);
                are_cut.extend(part.are_cut);
                hall.check_gaps(&mut self.seen, &part.ranges)
            })?;
            for (index, family) in all.chunks(members).enumerate() {
                let mean =
                    |member: usize, at: usize| means[(index * members + member) * width + at];
                let (size, count) = (0.5_f64.powi(family[1].depth.into()), (members - 1) as f64);
                let volume: f64 = self.edges.iter().map(|edge| edge * size).product();
                let (mut error, mut height) = (0.0_f64, 0.0_f64);
                for (at, (total, change)) in self.total.iter_mut().zip(&mut change).enumerate() {
                    let at = at / 3 * PARTS + at % 3;
                    let new = volume * (1..members).map(|member| mean(member, at)).sum::<f64>();
                    height = height.max(largest((1..members).map(|member| mean(member, at))));
                    let step = new - volume * count * mean(0, at);
                    *total += if family[0].depth == 0 { new } else { step };
                    (*change, error) = (*change + step, error.max(step.abs()));
                }
                cells.extend((1..members).map(|member| {
                    let metric =
                        largest((PARTS - 1..width).step_by(PARTS).map(|at| mean(member, at)));
                    let is_hiding = metric * (self.longest * size).powi(2) > MAX_TURN;
                    let cut = f64::from(are_cut[index * members + member])
                        * ERROR_OF_A_CUT
                        * height
                        * volume;
                    let errors = [
                        (error * error / count).max(cut * cut),
                        f64::from(is_hiding) * metric * volume,
                    ];
                    Cell { errors, ..family[member] }
                }));
            }
        }
        Ok(largest(change.into_iter()))
    }
}
