use std::ops::Range;

use crate::{Cache, Call, Error, Real, Result, View, ViewMut, host_zeros};

/// The most points of the grid that a sample touches along an axis.
pub const MAX_WIDTH: usize = 16;

/// A tile has 2 to these powers of cells on each axis, for one, two and three axes. It then stays in cache with the
/// points beyond it that its samples touch.
const TILE_POWERS: [u32; 3] = [9, 5, 4];

/// The weights with which a sample touches consecutive points along an axis.
pub struct Taps {
    /// The number of points, up to [`MAX_WIDTH`].
    pub width: usize,
    /// `(terms, width)`, from the highest power down. A sample at `φ` within its cell gives point `t` from that
    /// cell's own the value of polynomial `t` at `2φ − 1`.
    pub coefficients: Vec<f64>,
}

impl Taps {
    /// The weight of a point.
    pub fn weight(&self, point: usize, within: f64) -> f64 {
        let own = self.coefficients[point..].iter().step_by(self.width);
        own.fold(0.0, |sum, term| sum * (2.0 * within - 1.0) + term)
    }
}

/// Places on a periodic grid of one to three axes, sorted by tile. They lie on the host and never change.
pub struct Samples {
    grid: Vec<usize>,
    taps: Taps,
    /// The first sample of each tile in row-major order, and then the number of samples.
    starts: Vec<u32>,
    /// For each sample and axis, its distance in cells from its tile's corner.
    places: Vec<f64>,
    order: Vec<u32>,
    /// For a backend's own forms of it.
    pub cache: Cache,
}

impl Samples {
    /// Sorts samples that are given in periods of the grid, from −1 to 1. No axis is shorter than the taps.
    ///
    /// With `is_exact`, the product with the grid's extent is not rounded, which takes longer.
    pub fn new(grid: &[usize], taps: Taps, turns: &[f64], is_exact: bool) -> Result<Self> {
        let is_sound = (1..=3).contains(&grid.len())
            && (1..=MAX_WIDTH).contains(&taps.width)
            && grid.iter().all(|&n| (taps.width..1 << 31).contains(&n))
            && turns.len() / grid.len() < u32::MAX as usize;
        if !is_sound {
            return Err(Error::invalid("there are too many samples, or their grid is too large."));
        }
        let (starts, places, order) = match *grid {
            [a] => sort([a], taps.width, turns, is_exact),
            [a, b] => sort([a, b], taps.width, turns, is_exact),
            _ => sort([grid[0], grid[1], grid[2]], taps.width, turns, is_exact),
        }?;
        Ok(Self { grid: grid.to_vec(), taps, starts, places, order, cache: Cache::default() })
    }

    /// The extents of the grid.
    pub fn grid(&self) -> &[usize] {
        &self.grid
    }

    /// The weights along each axis.
    pub fn taps(&self) -> &Taps {
        &self.taps
    }

    /// The cells of a tile on each axis, which are at least [`MAX_WIDTH`].
    pub fn side(&self) -> usize {
        1 << TILE_POWERS[self.grid.len() - 1]
    }

    /// The number of tiles.
    pub fn tiles(&self) -> usize {
        self.starts.len() - 1
    }

    /// The samples of some tiles.
    pub fn in_tiles(&self, tiles: Range<usize>) -> Range<usize> {
        self.starts[tiles.start] as usize..self.starts[tiles.end] as usize
    }

    /// A tile's first cell on each axis, and zeros beyond those.
    pub fn corner(&self, mut tile: usize) -> [usize; 3] {
        let mut corner = [0; 3];
        for (axis, n) in self.grid.iter().enumerate().rev() {
            let count = n.div_ceil(self.side());
            (corner[axis], tile) = (tile % count * self.side(), tile / count);
        }
        corner
    }

    /// For each sample and axis, its distance from its tile's corner. Rounding may take it just outside the tile.
    pub fn places(&self) -> &[f64] {
        &self.places
    }

    /// The position that each sample was given at. Unsafe code relies on its being a permutation.
    pub fn order(&self) -> &[u32] {
        &self.order
    }

    /// Each sample's given position, and on each axis its cell and its place within that.
    pub fn located(&self) -> impl Iterator<Item = (usize, [(usize, f64); 3])> {
        (0..self.tiles()).flat_map(move |tile| {
            let (corner, axes) = (self.corner(tile), self.grid.len());
            self.in_tiles(tile..tile + 1).map(move |sample| {
                let mut cells = [(0, 0.0); 3];
                for (axis, &place) in self.places[sample * axes..][..axes].iter().enumerate() {
                    let cell = (place as usize).min(self.side() - 1);
                    cells[axis] = ((corner[axis] + cell) % self.grid[axis], place - cell as f64);
                }
                (self.order[sample] as usize, cells)
            })
        })
    }
}

/// A counting sort. A sample's cell is the first point that it touches.
fn sort<const D: usize>(
    grid: [usize; D],
    width: usize,
    turns: &[f64],
    is_exact: bool,
) -> Result<(Vec<u32>, Vec<f64>, Vec<u32>)> {
    let (power, turns) = (TILE_POWERS[D - 1], turns.as_chunks::<D>().0);
    let (counts, lead) = (grid.map(|n| n.div_ceil(1 << power)), 1.0 - width as f64 / 2.0);
    // The tile, and on each axis its corner in the sample's own period, less the lead.
    let locate = |turns: &[f64; D]| {
        let (mut tile, mut corners) = (0, [0.0; D]);
        for axis in 0..D {
            let n = grid[axis] as i64;
            let first = (turns[axis] * n as f64 + (lead + (2 * n) as f64)) as i64;
            let periods = i64::from(first >= n) + i64::from(first >= 2 * n);
            let cell = (first - periods * n).clamp(0, n - 1);
            tile = tile * counts[axis] + (cell >> power) as usize;
            corners[axis] = ((cell >> power << power) + (periods - 2) * n) as f64 - lead;
        }
        (tile, corners)
    };
    let mut starts = host_zeros::<u32>(counts.iter().product::<usize>() + 2)?;
    turns.iter().for_each(|own| starts[locate(own).0 + 2] += 1);
    for tile in 2..starts.len() {
        starts[tile] += starts[tile - 1];
    }
    let (mut places, mut order) = (host_zeros(D * turns.len())?, host_zeros(turns.len())?);
    for (given, own) in (0..).zip(turns) {
        let (tile, corners) = locate(own);
        let at = starts[tile + 1] as usize;
        starts[tile + 1] += 1;
        order[at] = given;
        for (axis, place) in places[D * at..][..D].iter_mut().enumerate() {
            let (turn, n) = (own[axis], grid[axis] as f64);
            *place =
                if is_exact { turn.mul_add(n, -corners[axis]) } else { turn * n - corners[axis] };
        }
    }
    starts.pop();
    Ok((starts, places, order))
}

/// The two products with the matrix whose row for a sample holds the products of its taps along the axes.
///
/// Grids are `(count, points, 2)`, and values `(count, samples, 2)` in the order that the samples were given in. Both are
/// contiguous and not empty.
pub trait Spread<R: Real> {
    /// Sets each value to the weighted sum of the points that its sample touches.
    fn interpolate(
        &self,
        call: &Call<'_>,
        samples: &Samples,
        grids: View<'_, R>,
        values: ViewMut<'_, R>,
    ) -> Result<()>;

    /// Adds each value, times the weights, to the points that its sample touches.
    fn spread(
        &self,
        call: &Call<'_>,
        samples: &Samples,
        values: View<'_, R>,
        grids: ViewMut<'_, R>,
    ) -> Result<()>;
}
