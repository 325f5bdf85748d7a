//! A model's data, and the checks on it.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use tercet_core::contracts::MAX_DIMENSIONS;
use tercet_core::{Array, Cache, Complex64, Error, Result, View, host_zeros};

use super::{KPath, Lattice};

/// The largest cell index. Every integer up to it is exact in single precision.
const MAX_CELL_INDEX: u32 = 1 << 24;

/// The default tolerance, relative to the largest hopping: far above the rounding of hoppings
/// computed in double precision, and far below a forgotten term.
const HERMITIAN_TOLERANCE: f64 = 1e-9;

/// Options of [`Model::new`].
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ModelOptions {
    lattice: Option<Lattice>,
    positions: Option<Vec<Vec<f64>>>,
    position_matrix: Option<Arc<Array<Complex64>>>,
    unplaced: Option<String>,
    path: Option<KPath>,
    tolerance: Option<f64>,
    is_general: bool,
}

impl ModelOptions {
    /// The primitive vectors, which give distances along a path their unit.
    #[must_use]
    pub fn lattice(self, lattice: Lattice) -> Self {
        Self { lattice: Some(lattice), ..self }
    }

    /// The fractional position of each orbital. They do not enter the phases of `H(k)`.
    #[must_use]
    pub fn positions(self, positions: &[impl AsRef<[f64]>]) -> Self {
        Self {
            positions: Some(positions.iter().map(|position| position.as_ref().to_vec()).collect()),
            ..self
        }
    }

    /// The matrices `r(R)ₘₙ = ⟨m,0|r|n,R⟩` on the host, of shape `(cells, 3, n, n)`: Cartesian, in the lattice's unit.
    ///
    /// With a lattice, the diagonal of `r(0)` gives the positions, unless those are given too.
    pub fn position_matrix(self, matrix: View<'_, Complex64>) -> Result<Self> {
        let given = matrix.host_memory()?;
        let layout = matrix.layout();
        let mut copy: Vec<Complex64> = host_zeros(layout.len())?;
        let places = layout.runs(0..layout.len()).flat_map(|run| run.positions());
        copy.iter_mut().zip(places).for_each(|(slot, at)| *slot = given[at]);
        let position_matrix = Some(Arc::new(Array::from_vec(copy, matrix.shape())?));
        Ok(Self { position_matrix, ..self })
    }

    /// Why the orbitals' positions are not known, though they are not all at the origin.
    #[doc(hidden)]
    #[must_use]
    pub fn unplaced(self, reason: String) -> Self {
        Self { unplaced: Some(reason), ..self }
    }

    /// The path along which the model's bands are usually drawn.
    #[must_use]
    pub fn path(self, path: KPath) -> Self {
        Self { path: Some(path), ..self }
    }

    /// How far an element of `H(−R)` may lie from that of `H(R)ᴴ`; the two are then averaged.
    /// By default, 10⁻⁹ of the largest hopping.
    #[must_use]
    pub fn tolerance(self, tolerance: f64) -> Self {
        Self { tolerance: Some(tolerance), ..self }
    }

    /// With `false`, the hoppings are taken as they are, and the model has [complex bands](Model::complex_bands).
    #[must_use]
    pub fn hermitian(self, hermitian: bool) -> Self {
        Self { is_general: !hermitian, ..self }
    }
}

/// A periodic tight-binding model, `H(k) = Σ_R e^{2πi k·R} H(R)` with `H(R)ₘₙ = ⟨m,0|H|n,R⟩`.
///
/// It is immutable and cheap to clone. The precision of a call is that of its k-points.
#[derive(Clone)]
pub struct Model(pub(super) Arc<Data>);

pub(super) struct Data {
    dimensions: usize,
    orbitals: usize,
    cells: Vec<i32>,
    hoppings: Array<Complex64>,
    options: ModelOptions,
    /// The most by which an element differs from its mirror's conjugate.
    asymmetry: f64,
    pub(super) tables: Cache,
}

impl Model {
    /// A model from `cells`, each `d` integers, and `hoppings` of shape `(cells, n, n)` on the host.
    ///
    /// Both `R` and `−R` must be listed, with `H(−R) = H(R)ᴴ`. Repeated cells are summed.
    pub fn new(
        cells: &[impl AsRef<[i32]>],
        hoppings: View<'_, Complex64>,
        options: &ModelOptions,
    ) -> Result<Self> {
        let orbitals = match *hoppings.shape() {
            [count, rows, columns]
                if count == cells.len() && rows == columns && count * rows > 0 =>
            {
                rows
            }
            ref shape => {
                return Err(Error::invalid(format!(
                    "Model: the hoppings must have shape ({}, n, n), a matrix for each cell, and not be empty; found {shape:?}.",
                    cells.len()
                )));
            }
        };
        let dimensions = check_cells(cells)?;
        check_options(options, [cells.len(), dimensions, orbitals])?;

        let mut places = BTreeMap::new();
        let mut unique = Vec::new();
        for cell in cells.iter().map(AsRef::as_ref) {
            let next = places.len();
            places.entry(cell).or_insert_with(|| {
                unique.extend_from_slice(cell);
                next
            });
        }
        let size = orbitals * orbitals;
        let mut summed: Vec<Complex64> = host_zeros(places.len() * size)?;
        let given = hoppings.host_memory()?;
        for (index, cell) in cells.iter().map(AsRef::as_ref).enumerate() {
            let positions = hoppings
                .layout()
                .runs(index * size..(index + 1) * size)
                .flat_map(|run| run.positions());
            let block = &mut summed[places[cell] * size..][..size];
            block.iter_mut().zip(positions).for_each(|(sum, at)| *sum += given[at]);
            if !block.iter().all(|entry| entry.is_finite()) {
                return Err(Error::invalid(format!(
                    "Model: the hoppings of cell {cell:?} are not finite."
                )));
            }
        }
        let tolerance = if options.is_general { Some(f64::INFINITY) } else { options.tolerance };
        let asymmetry = check_hermitian(&places, &summed, orbitals, tolerance)?;
        let mut options = options.clone();
        if let Some(given) = options.position_matrix.take() {
            let matrix =
                sum_repeats(given, cells.iter().map(|cell| places[cell.as_ref()]), places.len())?;
            if let (Some(lattice), None) = (&options.lattice, &options.positions) {
                let home = places.get(&vec![0; dimensions][..]).copied();
                options.positions = Some(centres(&matrix, home, lattice)?);
            }
            options.position_matrix = Some(matrix);
        }
        Ok(Self(Arc::new(Data {
            dimensions,
            orbitals,
            cells: unique,
            hoppings: Array::from_vec(summed, [places.len(), orbitals, orbitals])?,
            options,
            asymmetry,
            tables: Cache::default(),
        })))
    }

    /// The same cells, lattice, positions, position matrix and path with other hoppings, of the same shape.
    ///
    /// They may be as far from Hermitian as twice its own are, or as the default tolerance allows.
    pub fn with_hoppings(&self, hoppings: View<'_, Complex64>) -> Result<Self> {
        self.with_hoppings_within(hoppings, None)
    }

    #[doc(hidden)]
    pub fn with_hoppings_within(
        &self,
        hoppings: View<'_, Complex64>,
        tolerance: Option<f64>,
    ) -> Result<Self> {
        if hoppings.shape() != self.hoppings().shape() {
            return Err(Error::invalid(format!(
                "with_hoppings: the hoppings must have shape {:?}, not {:?}.",
                self.hoppings().shape(),
                hoppings.shape()
            )));
        }
        let (cells, mut options) = (self.cells().collect::<Vec<_>>(), self.0.options.clone());
        options.tolerance = tolerance;
        Self::new(&cells, hoppings.clone(), &options).or_else(|error| match tolerance {
            Some(_) => Err(error),
            None => Self::new(&cells, hoppings, &options.tolerance(2.0 * self.0.asymmetry)),
        })
    }

    /// A bound on the size of every band energy: the largest sum of moduli in a row.
    pub(super) fn reach(&self) -> Result<f64> {
        self.weighted_reach(|_| 1.0)
    }

    /// The same with a weight on each cell, which bounds a derivative of `H(k)`.
    pub(super) fn weighted_reach(&self, weight: impl Fn(&[i32]) -> f64) -> Result<f64> {
        let (n, mut sums) = (self.orbitals(), vec![0.0; self.orbitals()]);
        let weights: Vec<_> = self.cells().map(weight).collect();
        for (index, row) in self.hoppings().as_slice()?.chunks(n).enumerate() {
            sums[index % n] +=
                weights[index / n] * row.iter().map(|entry| entry.norm()).sum::<f64>();
        }
        Ok(sums.into_iter().fold(0.0, f64::max))
    }

    /// The number of components of a cell or a k-point.
    pub fn dimensions(&self) -> usize {
        self.0.dimensions
    }

    /// The number of orbitals in a cell, and so of bands.
    pub fn orbitals(&self) -> usize {
        self.0.orbitals
    }

    /// The distinct cells, in the order of [`hoppings`](Self::hoppings).
    pub fn cells(&self) -> impl ExactSizeIterator<Item = &[i32]> {
        self.0.cells.chunks(self.dimensions())
    }

    /// `H(R)` for each cell, of shape `(cells, n, n)`.
    pub fn hoppings(&self) -> View<'_, Complex64> {
        self.0.hoppings.view()
    }

    /// The primitive vectors, if known.
    pub fn lattice(&self) -> Option<&Lattice> {
        self.0.options.lattice.as_ref()
    }

    /// The fractional position of each orbital, if known.
    pub fn positions(&self) -> Option<&[Vec<f64>]> {
        self.0.options.positions.as_deref()
    }

    /// `r(R)` for each cell, of shape `(cells, 3, n, n)`, if known.
    pub fn position_matrix(&self) -> Option<View<'_, Complex64>> {
        self.0.options.position_matrix.as_ref().map(|matrix| matrix.view())
    }

    #[doc(hidden)]
    pub fn unplaced(&self) -> Option<&str> {
        self.0.options.unplaced.as_deref()
    }

    /// Whether `H(−R)` is `H(R)ᴴ`.
    pub fn is_hermitian(&self) -> bool {
        !self.0.options.is_general
    }

    /// The cells, with their numbers, that have a hopping, or an element of the position matrix if that counts.
    pub(super) fn used_cells(&self, with_positions: bool) -> Result<Vec<(usize, &[i32])>> {
        let matrices = [Some(self.hoppings()), self.position_matrix().filter(|_| with_positions)];
        let all = matrices.iter().flatten().map(View::as_slice).collect::<Result<Vec<_>>>()?;
        let is_used = |index: usize| {
            let mut blocks =
                all.iter().flat_map(|own| own.chunks(own.len() / self.cells().len()).nth(index));
            blocks.any(|block| block.iter().any(|entry| *entry != Complex64::ZERO))
        };
        Ok(self.cells().enumerate().filter(|own| is_used(own.0)).collect())
    }

    /// Whether any hopping runs along each axis. Along the others, the bands are flat.
    pub fn hopping_axes(&self) -> Vec<bool> {
        let blocks = self.hoppings().as_slice().unwrap_or_default().chunks(self.orbitals().pow(2));
        let mut axes = vec![false; self.dimensions()];
        for (cell, block) in self.cells().zip(blocks) {
            if block.iter().any(|hopping| *hopping != Complex64::ZERO) {
                axes.iter_mut().zip(cell).for_each(|(hops, &index)| *hops |= index != 0);
            }
        }
        axes
    }

    /// The path that came with the model, if any.
    pub fn path(&self) -> Option<&KPath> {
        self.0.options.path.as_ref()
    }
}

impl fmt::Debug for Model {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "Model({} orbitals, {} cells, {} dimensions)",
            self.orbitals(),
            self.cells().len(),
            self.dimensions()
        )
    }
}

/// Returns the number of dimensions.
fn check_cells(cells: &[impl AsRef<[i32]>]) -> Result<usize> {
    let dimensions = cells[0].as_ref().len();
    for cell in cells.iter().map(AsRef::as_ref) {
        if cell.len() != dimensions || !(1..=MAX_DIMENSIONS).contains(&dimensions) {
            return Err(Error::invalid(format!(
                "Model: all cells need the same number of components, from 1 to {MAX_DIMENSIONS}; found {cell:?}."
            )));
        }
        if cell.iter().any(|index| index.unsigned_abs() > MAX_CELL_INDEX) {
            return Err(Error::invalid(format!(
                "Model: the cell {cell:?} lies beyond the limit of ±{MAX_CELL_INDEX}."
            )));
        }
    }
    Ok(dimensions)
}

/// The position matrix on `count` distinct cells, given the place of each of its blocks among them.
fn sum_repeats(
    given: Arc<Array<Complex64>>,
    places: impl Iterator<Item = usize>,
    count: usize,
) -> Result<Arc<Array<Complex64>>> {
    if given.shape()[0] == count {
        return Ok(given);
    }
    let n = given.shape()[2];
    let mut summed = host_zeros::<Complex64>(count * 3 * n * n)?;
    for (block, place) in given.as_slice()?.chunks(3 * n * n).zip(places) {
        summed[place * block.len()..].iter_mut().zip(block).for_each(|(sum, value)| *sum += value);
    }
    Array::from_vec(summed, [count, 3, n, n]).map(Arc::new)
}

/// The diagonal of the position matrix's block `home`, in fractional coordinates.
fn centres(
    matrix: &Array<Complex64>,
    home: Option<usize>,
    lattice: &Lattice,
) -> Result<Vec<Vec<f64>>> {
    let n = matrix.shape()[2];
    let all = matrix.as_slice()?;
    let centre = |orbital: usize| {
        let along = |axis: usize| {
            home.map_or(0.0, |home| all[((3 * home + axis) * n + orbital) * n + orbital].re)
        };
        lattice.fractional(&[0, 1, 2].map(along))
    };
    Ok((0..n).map(centre).collect())
}

fn check_options(options: &ModelOptions, [cells, dimensions, orbitals]: [usize; 3]) -> Result<()> {
    let is_position_matrix = |matrix: &Arc<Array<Complex64>>| {
        matrix.shape() == [cells, 3, orbitals, orbitals]
            && matrix.as_slice().is_ok_and(|all| all.iter().all(|entry| entry.is_finite()))
    };
    let is_position = |position: &Vec<f64>| {
        position.len() == dimensions && position.iter().all(|x| x.is_finite())
    };
    let problem = if options
        .lattice
        .as_ref()
        .is_some_and(|lattice| lattice.vectors().len() != dimensions)
    {
        format!("the lattice needs {dimensions} vectors, one for each component of a cell")
    } else if options
        .positions
        .as_ref()
        .is_some_and(|all| all.len() != orbitals || !all.iter().all(is_position))
    {
        format!("the positions must be finite and have shape ({orbitals}, {dimensions})")
    } else if !options.position_matrix.iter().all(is_position_matrix) {
        format!(
            "the position matrix must be finite and have shape ({cells}, 3, {orbitals}, {orbitals})"
        )
    } else if options.path.as_ref().is_some_and(|path| path.segments()[0].0.k.len() != dimensions) {
        format!("the path's points need {dimensions} coordinates")
    } else if options.tolerance.is_some_and(|tolerance| tolerance.is_nan() || tolerance < 0.0) {
        "the tolerance must be zero or positive".to_owned()
    } else {
        return Ok(());
    };
    Err(Error::invalid(format!("Model: {problem}.")))
}

/// Returns the largest difference that it finds.
fn check_hermitian(
    places: &BTreeMap<&[i32], usize>,
    hoppings: &[Complex64],
    n: usize,
    tolerance: Option<f64>,
) -> Result<f64> {
    let mut asymmetry = 0.0;
    let largest = hoppings.iter().fold(0.0, |largest, z| z.re.abs().max(z.im.abs()).max(largest));
    let tolerance = tolerance.unwrap_or(HERMITIAN_TOLERANCE * largest);
    for (&cell, &place) in places {
        let opposite: Vec<i32> = cell.iter().map(|index| -index).collect();
        let partner = places.get(opposite.as_slice());
        for (index, &entry) in hoppings[place * n * n..][..n * n].iter().enumerate() {
            let (i, j) = (index / n, index % n);
            let mirrored =
                partner.map_or(0.0.into(), |partner| hoppings[(partner * n + j) * n + i]);
            asymmetry = (entry - mirrored.conj()).norm().max(asymmetry);
            if asymmetry > tolerance {
                let found = match partner {
                    Some(_) => format!(
                        "H({opposite:?})[{j}, {i}] is {mirrored}, not its conjugate to within {tolerance:.1e}"
                    ),
                    None => format!("the cell {opposite:?} is missing"),
                };
                return Err(Error::invalid(format!(
                    "Model: not Hermitian: H({cell:?})[{i}, {j}] is {entry}, but {found}. List both R and -R, with H(-R) the conjugate transpose of H(R), or say that the model is not Hermitian."
                )));
            }
        }
    }
    Ok(asymmetry)
}
