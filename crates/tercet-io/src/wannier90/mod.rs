//! Wannier90's tight-binding models: `_hr.dat`, with `_wsvec.dat` and `.win` where they lie beside it.

mod hr;
mod win;
mod wsvec;

use std::path::{Path, PathBuf};

use tercet_core::{Complex64, Result, View};
use tercet_physics::tb::{Model, ModelOptions};

use crate::text::{Line, Text};

/// Wannier90's own columns hold five characters; this leaves room and keeps `R + T` within range.
const MAX_CELL_INDEX: i32 = 1_000_000;

const HR_SUFFIX: &str = "_hr.dat";

type Cell = [i32; 3];

/// `H(R)` for each cell, row by row.
struct Hoppings {
    orbitals: usize,
    cells: Vec<Cell>,
    elements: Vec<Complex64>,
    /// How far the file's rounding can have moved an element from its Hermitian partner.
    rounding: f64,
}

/// Reads a Wannier90 model from `NAME_hr.dat`; `NAME` alone will do.
///
/// Each `H(R)` is divided by its degeneracy. If `NAME_wsvec.dat` lies beside the file, each element
/// is split evenly over the cells listed there. If `NAME.win` does, it gives the lattice, in
/// ångströms, and the path. A file that is cut off, garbled or not Hermitian is an error that
/// names the line.
pub fn read_wannier90(path: impl AsRef<Path>) -> Result<Model> {
    let path = hr_file(path.as_ref());
    let mut hoppings = hr::read(&Text::read(&path)?)?;
    let [wsvec, win] = companions(&path);
    let settings =
        win.as_deref().map(|win| win::read(&Text::read(win)?)).transpose()?.unwrap_or_default();
    if let Some(wsvec) = wsvec {
        tracing::info!("applying the shifts in {}", wsvec.display());
        hoppings = wsvec::apply(&Text::read(&wsvec)?, hoppings)?;
    } else if let Some(win) = win.filter(|_| settings.needs_shifts) {
        tracing::warn!(
            "{} leaves use_ws_distance on, but no _wsvec.dat lies beside it, so the bands may differ from Wannier90's",
            win.display()
        );
    }
    let Hoppings { orbitals, cells, elements, rounding } = hoppings;
    let mut options = ModelOptions::default().tolerance(rounding);
    if let Some(lattice) = settings.lattice {
        options = options.lattice(lattice);
    }
    if let Some(path) = settings.path {
        options = options.path(path);
    }
    Model::new(&cells, View::from_slice(&elements, [cells.len(), orbitals, orbitals])?, &options)
}

fn hr_file(path: &Path) -> PathBuf {
    let mut completed = path.as_os_str().to_owned();
    completed.push(HR_SUFFIX);
    let names_a_file = path.exists() && !path.is_dir();
    if !names_a_file && Path::new(&completed).is_file() {
        completed.into()
    } else {
        path.to_owned()
    }
}

/// The files that [`read_wannier90`] would read.
pub fn wannier90_files(path: &Path) -> [Option<PathBuf>; 3] {
    let path = hr_file(path);
    let [wsvec, win] = companions(&path);
    [Some(path), wsvec, win]
}

/// The `_wsvec.dat` and the `.win` that lie beside an `_hr.dat`, in any letter case.
fn companions(path: &Path) -> [Option<PathBuf>; 2] {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let Some(seed) = name.to_ascii_lowercase().rfind(HR_SUFFIX).map(|end| &name[..end]) else {
        return [None, None];
    };
    ["_wsvec.dat", ".win"].map(|suffix| {
        let name = format!("{seed}{suffix}");
        let exact = path.with_file_name(&name);
        if exact.is_file() {
            return Some(exact);
        }
        let folder =
            path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let entries = folder.read_dir().ok()?.flatten();
        entries
            .filter(|entry| entry.file_name().eq_ignore_ascii_case(&name))
            .map(|entry| entry.path())
            .min()
    })
}

fn cell(line: &Line<'_>, fields: &[&str], names: [&str; 3]) -> Result<Cell> {
    let index =
        |axis: usize| line.integer(fields[axis], names[axis], -MAX_CELL_INDEX, MAX_CELL_INDEX);
    Ok([index(0)?, index(1)?, index(2)?])
}

/// The cell and the place within `H(R)` that the fields `R1 R2 R3 m n` name.
fn element(line: &Line<'_>, fields: &[&str], orbitals: usize) -> Result<(Cell, usize)> {
    let orbital = |field, name| {
        line.integer(field, name, 1, orbitals as i32).map(|orbital| orbital as usize - 1)
    };
    Ok((
        cell(line, fields, ["R1", "R2", "R3"])?,
        orbital(fields[3], "the orbital m")? * orbitals + orbital(fields[4], "the orbital n")?,
    ))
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
