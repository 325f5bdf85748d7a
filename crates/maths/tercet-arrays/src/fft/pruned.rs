//! The transform between some points of a three-dimensional spectrum and the whole grid.

use tercet_core::contracts::{NOTHING, Sphere, Transform};
use tercet_core::{Cache, Call, Real, Result, View, ViewMut, host_zeros};

use crate::arrays::Picks;
use crate::batch::too_large;
use crate::temporary::Temporary;

/// A set of points, and the tables of its transforms.
pub struct Pruned {
    sphere: Sphere,
    tables: Cache,
}

/// Between the entries that occur and a larger array, which is then transformed along one axis.
struct Step {
    /// How many times a band repeats it, and the elements that each entry stands for.
    outer: usize,
    inner: usize,
    /// The entries before and after.
    counts: [usize; 2],
    /// The larger array of a band, as `(outer, n, inner)`.
    lines: [usize; 3],
    spread: Picks,
    collect: Picks,
}

impl Step {
    fn new([outer, len, inner]: [usize; 3], lines: [usize; 3], places: Vec<usize>) -> Result<Self> {
        let mut sources = host_zeros(len)?;
        sources.fill(NOTHING);
        places.iter().enumerate().for_each(|(entry, &place)| sources[place] = entry);
        let counts = [places.len(), len];
        Ok(Self {
            outer,
            inner,
            counts,
            lines,
            spread: Picks::new(sources),
            collect: Picks::new(places),
        })
    }
}

fn distinct<K: Ord>(keys: impl Iterator<Item = K>) -> Vec<K> {
    let mut keys: Vec<_> = keys.collect();
    keys.sort_unstable();
    keys.dedup();
    keys
}

impl Pruned {
    /// The points are distinct, inside the grid, and at least one.
    pub fn new(grid: [usize; 3], points: Vec<[usize; 3]>) -> Self {
        Self { sphere: Sphere { grid, points, tables: Cache::default() }, tables: Cache::default() }
    }

    /// The grid's extents.
    pub fn grid(&self) -> [usize; 3] {
        self.sphere.grid
    }

    /// How many bands to give [`apply`](Self::apply) at once, unless the backend cannot take one.
    pub fn chunk<R: Real>(&self, call: &Call<'_>) -> Result<usize> {
        let bytes = self.grid().iter().product::<usize>().saturating_mul(size_of::<R::Complex>());
        match call.backend().window_bytes() / bytes {
            0 => Err(too_large(call, "the grid", bytes)),
            fitting => Ok(fitting.min(call.backend().chunk_members(bytes.saturating_mul(2)))),
        }
    }

    /// The columns that meet a point, then the rows that meet a column, then the planes.
    fn steps(&self) -> Result<[Step; 3]> {
        let Sphere { grid: [a, b, c], ref points, .. } = self.sphere;
        let columns = distinct(points.iter().map(|point| [point[1], point[2]]));
        let rows = distinct(columns.iter().map(|column| column[0]));
        let in_columns = points
            .iter()
            .map(|&[i, j, k]| i * columns.len() + columns.partition_point(|&other| other < [j, k]));
        let in_rows =
            columns.iter().map(|&[j, k]| rows.partition_point(|&other| other < j) * c + k);
        Ok([
            Step::new([1, a * columns.len(), 1], [1, a, columns.len()], in_columns.collect())?,
            Step::new([a, rows.len() * c, 1], [a * rows.len(), c, 1], in_rows.collect())?,
            Step::new([a, b, c], [a, b, c], rows)?,
        ])
    }

    /// Multiplies bands by real weights on the grid without storing it, and says whether the backend could.
    /// The views are as for [`apply`](Self::apply).
    pub fn through_grid<R: Real>(
        &self,
        call: &Call<'_>,
        weights: View<'_, R>,
        source: View<'_, R::Complex>,
        target: ViewMut<'_, R::Complex>,
    ) -> Result<bool> {
        let scale = 1.0 / weights.layout().len() as f64;
        let transform = Transform { inverse: false, scale, tables: &self.tables };
        call.real_kernels::<R>().through_grid(
            call,
            transform,
            &self.sphere,
            weights,
            source,
            target,
        )
    }

    /// From coefficients to grids if `inverse`, and else back, times `scale`. Both views hold the
    /// same number of whole bands, and are ready for a contract.
    pub fn apply<R: Real>(
        &self,
        call: &Call<'_>,
        (inverse, scale): (bool, f64),
        source: View<'_, R::Complex>,
        mut target: ViewMut<'_, R::Complex>,
    ) -> Result<()> {
        let (kernels, transform) =
            (call.real_kernels::<R>(), Transform { inverse, scale, tables: &self.tables });
        if kernels.pruned(call, transform, &self.sphere, source.clone(), target.view_mut())? {
            return Ok(());
        }
        let steps = self.tables.get((), || self.steps())?;
        let bands = if inverse { source.layout().len() } else { target.layout().len() }
            / self.sphere.points.len();
        let mut held: Option<Temporary<R::Complex>> = None;
        for turn in 0..3 {
            let (step, is_last) = (&steps[if inverse { turn } else { 2 - turn }], turn == 2);
            let transform = Transform { scale: if is_last { scale } else { 1.0 }, ..transform };
            let (lines, sizes) = (
                [bands * step.lines[0], step.lines[1], step.lines[2]],
                step.counts.map(|count| [bands * step.outer, count, step.inner]),
            );
            let mut next = (!is_last)
                .then(|| Temporary::new(call, &sizes[usize::from(inverse)]))
                .transpose()?;
            let from = held.as_ref().map_or(source.clone(), Temporary::view);
            let to = next.as_mut().map_or(target.view_mut(), Temporary::view_mut);
            let mut work = Temporary::new(call, &lines)?;
            if inverse {
                step.spread.apply(call, sizes[0], from, work.view_mut())?;
                kernels.fft(call, transform, &[1], Some(work.view()), to.reshape(lines)?)?;
            } else {
                kernels.fft(call, transform, &[1], Some(from.reshape(lines)?), work.view_mut())?;
                step.collect.apply(call, sizes[1], work.view(), to)?;
            }
            held = next;
        }
        Ok(())
    }
}
