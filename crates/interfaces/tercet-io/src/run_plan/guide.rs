//! The section `[guide]`, with the files of its modes.

use std::path::PathBuf;

use tercet_core::{Complex64, Result};
use tercet_optics::{Coupling, Curve, Guide, ModeFields};

use super::section::Section;
use super::{columns, fibre, gas};

const COLUMNS: &str = "the area, Ex, Ey, Ez, Hx, Hy and Hz, as 7 real numbers, or as 13 with each imaginary part after its real one";

/// The keys `coupling` and `coupling_imag` of a medium.
pub fn coupling(section: &Section) -> Result<Option<Coupling>> {
    let [real, imaginary] =
        ["coupling", "coupling_imag"].map(|key| section.get::<Vec<Vec<f64>>>(key));
    let parts = [real?, imaginary?];
    let order = parts.iter().flatten().map(Vec::len).max().unwrap_or(0);
    if parts
        .iter()
        .flatten()
        .any(|rows| rows.len() != order || rows.iter().any(|row| row.len() != order))
    {
        return Err(section.error("coupling and coupling_imag should be square, and of one size"));
    }
    let part = |which: usize, at: usize| {
        parts[which].as_ref().map_or(0.0, |rows| rows[at / order][at % order])
    };
    let entries: Vec<_> =
        (0..order * order).map(|at| Complex64::new(part(0, at), part(1, at))).collect();
    Ok((order > 0).then(|| Coupling::matrix(&entries)))
}

fn fields(section: &Section, modes: &[Section], files: &mut Vec<PathBuf>) -> Result<ModeFields> {
    let (mut areas, mut both) = (Vec::new(), [Vec::new(), Vec::new()]);
    for mode in modes {
        let rows = columns::read_rows(&mode.file("fields", files)?, &[7, 13], COLUMNS)?;
        let own: Vec<_> = rows.iter().map(|row| row[0]).collect();
        if !areas.is_empty() && own != areas {
            return Err(mode
                .error("the files of all modes should have the same nodes, with the same areas"));
        }
        for part in 0..6 {
            let value = |row: &Vec<f64>| {
                if row.len() == 7 {
                    row[1 + part].into()
                } else {
                    Complex64::new(row[1 + 2 * part], row[2 + 2 * part])
                }
            };
            both[part / 3].extend(rows.iter().map(value));
        }
        areas = own;
    }
    section.check(ModeFields::new(&both[0], &both[1], &areas))
}

pub fn guide(root: &Section, files: &mut Vec<PathBuf>) -> Result<(Guide, Section)> {
    let keys = ["length", "mode", "chi3", "raman", "fill", "coupling", "coupling_imag"];
    let section = root.table("guide", &[&keys[..], &gas::FILLING].concat())?;
    let modes = section.tables("mode", &["fields", "betas", "index", "loss"])?;
    if modes.is_empty() {
        return Err(section.error("it needs a [[guide.mode]] for each mode"));
    }
    let betas =
        modes.iter().map(|mode| fibre::dispersion(mode, 0, files)).collect::<Result<Vec<_>>>()?;
    let losses = modes
        .iter()
        .map(|mode| Ok(mode.get("loss")?.unwrap_or(0.0).into()))
        .collect::<Result<Vec<Curve>>>()?;
    let mut guide = Guide::new(section.need("length")?, &betas, fields(&section, &modes, files)?)
        .losses(&losses);
    guide = guide.filling(gas::filling(
        [root, &section],
        &fibre::tapers(&section, &["pressure"])?,
        files,
    )?);
    if section.has("chi3") || section.has("raman") {
        if root.has("gas") || section.has("gas") {
            return Err(section.error("give either a gas, or chi3 for a solid"));
        }
        guide = guide.solid(section.need("chi3")?, fibre::raman(&section, files)?);
    }
    if section.has("fill") {
        guide = guide.fill(
            &columns::read_rows(&section.file("fill", files)?, &[1], "one factor for each node")?
                .concat(),
        );
    }
    Ok((coupling(&section)?.into_iter().fold(guide, Guide::coupling), section))
}
