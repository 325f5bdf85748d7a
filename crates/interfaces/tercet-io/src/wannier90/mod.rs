//! Wannier90's tight-binding models: `_hr.dat` or `_tb.dat`, and the files that lie beside it.

mod centres;
mod files;
mod hr;
mod rmn;
mod shifts;
mod table;
mod tb;
mod win;
mod wsvec;

use std::path::Path;

use files::Files;
use tercet_core::{Complex64, Error, ErrorKind, Result, View};
use tercet_quantum::tb::{Model, ModelOptions};
use win::Settings;

use crate::text::{Line, Text};

pub use files::{wannier90_files, wannier90_name};

/// Wannier90's own columns hold five characters; this leaves room and keeps `R + T` within range.
const MAX_CELL_INDEX: i32 = 1_000_000;

type Cell = [i32; 3];

/// `H(R)` for each cell, row by row, divided by the cell's degeneracy.
struct Hoppings {
    orbitals: usize,
    cells: Vec<Cell>,
    degeneracies: Vec<f64>,
    elements: Vec<Complex64>,
    /// `r(R)` in the same way, as `(cells, 3, n, n)`.
    position_matrix: Option<Vec<Complex64>>,
    /// How far the file's rounding can have moved an element from its Hermitian partner.
    rounding: f64,
}

/// Reads a Wannier90 model from `NAME_hr.dat` or `NAME_tb.dat`; `NAME` alone will do.
///
/// Each `H(R)` is divided by its degeneracy. `NAME.win` gives the lattice, in ångströms, and the path.
/// The positions and the position matrix come from the `_tb.dat`, else from `NAME_r.dat`, else from
/// `NAME_centres.xyz`. Each element is split evenly over the cells that `NAME_wsvec.dat` lists. If that
/// file is missing and the `.win` file says that the run used such shifts, they are found from the centres.
/// A file that is cut off, garbled or not Hermitian is an error that names the line.
pub fn read_wannier90(path: impl AsRef<Path>) -> Result<Model> {
    let files = Files::beside(path.as_ref());
    let text = Text::read(&files.model)?;
    let (mut hoppings, lattice) = if files.is_named_tb() || tb::starts_with_lattice(&text) {
        tb::read(&text).map(|(hoppings, lattice)| (hoppings, Some(lattice)))?
    } else {
        (hr::read(&text)?, None)
    };
    drop(text);
    let settings =
        files.win.as_deref().map(|win| win::read(&Text::read(win)?, files.wsvec.is_some()));
    let mut settings = settings.transpose()?.unwrap_or_default();
    settings.lattice = lattice.or(settings.lattice);

    let mut options = ModelOptions::default();
    match (&hoppings.position_matrix, &files.rmn, &files.centres) {
        (None, Some(file), _) => {
            tracing::info!("taking the position matrix from {}", file.display());
            hoppings.position_matrix = Some(rmn::read(&Text::read(file)?, &hoppings)?);
        }
        (None, None, Some(file)) if settings.translates_centres => {
            options = options.unplaced(format!(
                "translate_home_cell has moved the centres in {} to other cells than those of the hoppings. Have Wannier90 write _r.dat or _tb.dat",
                file.display()
            ));
        }
        (None, None, Some(file)) => {
            tracing::info!("taking the positions from {}", file.display());
            let centres = centres::read(&Text::read(file)?, hoppings.orbitals)?;
            hoppings.set_centres(&centres)?;
        }
        _ => {}
    }
    let Hoppings { orbitals: n, cells, elements, position_matrix, rounding, .. } =
        shifted(hoppings, &files, &settings)?;
    options = options.tolerance(rounding);
    if let Some(lattice) = settings.lattice {
        options = options.lattice(lattice);
    }
    if let Some(path) = settings.path {
        options = options.path(path);
    }
    if let Some(matrix) = position_matrix {
        options = options.position_matrix(View::from_slice(&matrix, [cells.len(), 3, n, n])?)?;
    }
    Model::new(&cells, View::from_slice(&elements, [cells.len(), n, n])?, &options)
}

/// The model with the Wigner–Seitz shifts that Wannier90's own bands have.
fn shifted(hoppings: Hoppings, files: &Files, settings: &Settings) -> Result<Hoppings> {
    if let Some(wsvec) = &files.wsvec {
        tracing::info!("applying the shifts in {}", wsvec.display());
        return wsvec::apply(&Text::read(wsvec)?, hoppings);
    }
    // The shifts are on by default, but a `.win` file that did not make this model says nothing about it.
    let is_its_mesh = settings.mesh.is_some_and(|mesh| hoppings.fills(mesh));
    let Some(win) = files.win.as_ref().filter(|_| settings.has_shifts.unwrap_or(is_its_mesh))
    else {
        return Ok(hoppings);
    };
    let refusal = |problem: &str| {
        let message = format!(
            "{}: use_ws_distance is on, but no _wsvec.dat lies beside it, and {problem}. Copy the run's _wsvec.dat here, or set use_ws_distance = false if the model has no shifts.",
            win.display()
        );
        Error::new(ErrorKind::InvalidFile, message)
    };
    let (Some(lattice), Some(mesh)) = (&settings.lattice, settings.mesh) else {
        return Err(refusal("finding the shifts takes both unit_cell_cart and mp_grid"));
    };
    let centres = hoppings.centres().ok_or_else(|| {
        refusal("finding the shifts takes the centres from _r.dat, _tb.dat, or a _centres.xyz written without translate_home_cell")
    })?;
    tracing::info!("finding the shifts from the centres, on a mesh of {mesh:?}");
    let found = shifts::nearest(&hoppings, &centres, lattice, mesh, settings.tie)
        .ok_or_else(|| refusal("the centres lie too far apart to find the shifts"))?;
    if !is_its_mesh && found.move_any(&hoppings) {
        return Err(refusal("mp_grid is not the mesh that the model was made on"));
    }
    found.apply(&hoppings, |_, problem| refusal(&problem))
}

impl Hoppings {
    /// Whether the cells are those of the Wigner–Seitz supercell of a k-mesh.
    fn fills(&self, mesh: Cell) -> bool {
        let weight: f64 = self.degeneracies.iter().map(|degeneracy| degeneracy.recip()).sum();
        (weight - mesh.map(f64::from).iter().product::<f64>()).abs() < 1e-3
    }

    fn home(&self) -> Option<usize> {
        self.cells.iter().position(|cell| *cell == [0; 3])
    }

    /// Where the position matrix of a cell has a component of an orbital's centre.
    fn diagonal(&self, block: usize, axis: usize, orbital: usize) -> usize {
        ((3 * block + axis) * self.orbitals + orbital) * self.orbitals + orbital
    }

    /// Cartesian. A lone orbital's does not matter.
    fn centres(&self) -> Option<Vec<[f64; 3]>> {
        let Some((matrix, home)) = self.position_matrix.as_ref().zip(self.home()) else {
            return (self.orbitals == 1).then(|| vec![[0.0; 3]]);
        };
        let centre = |orbital| [0, 1, 2].map(|axis| matrix[self.diagonal(home, axis, orbital)].re);
        Some((0..self.orbitals).map(centre).collect())
    }

    /// Makes the position matrix diagonal.
    fn set_centres(&mut self, centres: &[[f64; 3]]) -> Result<()> {
        let size = self.orbitals.pow(2);
        let home = self.home().unwrap_or_else(|| {
            self.cells.push([0; 3]);
            self.degeneracies.push(1.0);
            self.elements.resize(self.cells.len() * size, Complex64::ZERO);
            self.cells.len() - 1
        });
        let mut matrix: Vec<Complex64> = tercet_core::host_zeros(3 * self.elements.len())?;
        for (orbital, centre) in centres.iter().enumerate() {
            (0..3).for_each(|axis| matrix[self.diagonal(home, axis, orbital)].re = centre[axis]);
        }
        self.position_matrix = Some(matrix);
        Ok(())
    }
}

fn cell(line: &Line<'_>, fields: &[&str], names: [&str; 3]) -> Result<Cell> {
    let index =
        |axis: usize| line.integer(fields[axis], names[axis], -MAX_CELL_INDEX, MAX_CELL_INDEX);
    Ok([index(0)?, index(1)?, index(2)?])
}

/// The place within `H(R)` that the fields `m n` name.
fn place(line: &Line<'_>, fields: &[&str], orbitals: usize) -> Result<usize> {
    let orbital = |field, name| {
        line.integer(field, name, 1, orbitals as i32).map(|orbital| orbital as usize - 1)
    };
    Ok(orbital(fields[0], "the orbital m")? * orbitals + orbital(fields[1], "the orbital n")?)
}

/// The cell and the place within `H(R)` that the fields `R1 R2 R3 m n` name.
fn element(line: &Line<'_>, fields: &[&str], orbitals: usize) -> Result<(Cell, usize)> {
    Ok((cell(line, fields, ["R1", "R2", "R3"])?, place(line, &fields[3..], orbitals)?))
}

/// The number whose parts are the first two fields.
fn complex(line: &Line<'_>, fields: &[impl AsRef<str>]) -> Result<Complex64> {
    Ok(Complex64::new(
        line.real(fields[0].as_ref(), "the real part")?,
        line.real(fields[1].as_ref(), "the imaginary part")?,
    ))
}

/// The fields of a row in Wannier90's columns, 5I5 and then F12.6, which numbers may fill and so run together.
fn row<'a, const N: usize>(line: &Line<'a>, names: &str) -> Result<[&'a str; N]> {
    let edge = |column: usize| 5 * column.min(5) + 12 * column.saturating_sub(5);
    line.columns(names).or_else(|error| {
        let text = line.text.trim_end();
        let fields = (text.is_ascii() && text.len() == edge(N))
            .then(|| std::array::from_fn(|at| text[edge(at)..edge(at + 1)].trim_start()));
        let is_whole = |field: &&str| !field.is_empty() && !field.contains(' ');
        fields.filter(|fields: &[&str; N]| fields.iter().all(is_whole)).ok_or(error)
    })
}

/// An element as the files name it.
fn describe(cell: Cell, place: usize, orbitals: usize) -> String {
    format!(
        "R = ({}, {}, {}), m = {}, n = {}",
        cell[0],
        cell[1],
        cell[2],
        place / orbitals + 1,
        place % orbitals + 1
    )
}

/// The element that Hermiticity pairs with this one.
fn partner(cell: Cell, place: usize, orbitals: usize) -> (Cell, usize) {
    (cell.map(|index| -index), place % orbitals * orbitals + place / orbitals)
}
