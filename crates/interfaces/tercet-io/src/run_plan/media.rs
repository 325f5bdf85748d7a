//! The one section that describes the medium.

use std::path::PathBuf;

use tercet_core::{Complex64, Result};
use tercet_optics::{Capillary, CrossSection, FreeSpace, Grid, Medium, PlanarGuide, Wall};

use super::section::Section;
use super::{fibre, gas, guide};

pub const NAMES: [&str; 5] = ["fibre", "capillary", "guide", "free_space", "planar_guide"];

/// The axes of a medium's field, as a pulse needs to know them.
pub struct Rows {
    pub shape: Vec<usize>,
    pub polarisations: usize,
    pub section: Option<CrossSection>,
}

fn polarisations(section: &Section) -> Result<usize> {
    Ok(section.get("polarisations")?.unwrap_or(1))
}

/// The key `wall_index`: a number, its real and imaginary parts, `"silica"`, or `false` for no loss.
fn wall(section: &Section) -> Result<Wall> {
    let is_silica = section
        .get::<String>("wall_index")
        .is_ok_and(|own| own.is_none_or(|own| own.eq_ignore_ascii_case("silica")));
    match section.get::<Vec<f64>>("wall_index").ok().flatten().as_deref() {
        _ if is_silica => Ok(Wall::default()),
        _ if section.is_false("wall_index") => Ok(None.into()),
        Some(&[index]) => Ok(Wall::index(index)),
        Some(&[re, im]) => Ok(Wall::index(Complex64::new(re, im))),
        _ => Err(section.error("wall_index should be a finite number, its real and imaginary parts, \"silica\" or false")),
    }
}

fn capillary(root: &Section, files: &mut Vec<PathBuf>) -> Result<(Capillary, Section)> {
    let keys = [
        "radius",
        "length",
        "modes",
        "polarisations",
        "nodes",
        "wall_index",
        "coherent_wall",
        "adiabatic",
        "coupling",
        "coupling_imag",
    ];
    let section = root.table("capillary", &[&keys[..], &gas::FILLING].concat())?;
    let tapers = fibre::tapers(&section, &["radius", "pressure"])?;
    let (radius, filling) =
        (gas::along(&section, "radius", &tapers)?, gas::filling([root, &section], &tapers, files)?);
    let mut own = Capillary::new(radius, section.need("length")?, filling)
        .polarisations(polarisations(&section)?);
    own = if section.is_list("modes") {
        let names = section.need::<Vec<String>>("modes")?;
        own.named_modes(
            &section.check(names.iter().map(|name| name.parse()).collect::<Result<Vec<_>>>())?,
        )
    } else {
        section.set("modes", own, Capillary::modes)?
    };
    own = match section.get::<Vec<usize>>("nodes")?.as_deref() {
        None => own,
        Some(&[rings]) => own.nodes(rings, 1),
        Some(&[rings, angles]) => own.nodes(rings, angles),
        Some(_) => {
            return Err(section.error("nodes should be the rings, or the rings and the angles"));
        }
    };
    own = section.set("adiabatic", own.wall(wall(&section)?), Capillary::adiabatic)?;
    own = section.set("coherent_wall", own, Capillary::coherent_wall)?;
    Ok((guide::coupling(&section)?.into_iter().fold(own, Capillary::coupling), section))
}

/// Radial with a radius. With a width it is a line, or Cartesian if the points are a pair.
fn cross_section(section: &Section) -> Result<CrossSection> {
    let key = section.one_of(&["radius", "width"])?;
    let (points, extents) = (section.need::<Vec<usize>>("points")?, section.need::<Vec<f64>>(key)?);
    section.check(match (key, &points[..], &extents[..]) {
        ("radius", &[points], &[radius]) => CrossSection::radial(points, radius),
        ("width", &[points], &[width]) => CrossSection::line(points, width),
        ("width", &[y, x], &[width]) => CrossSection::cartesian([y, x], [width; 2]),
        ("width", &[y, x], &[height, width]) => CrossSection::cartesian([y, x], [height, width]),
        _ => return Err(section.error("give a number of points with a radius or a width, or points for y and x with one or two widths")),
    })
}

/// Free space or a planar guide.
fn open(
    root: &Section,
    name: &str,
    files: &mut Vec<PathBuf>,
) -> Result<(Box<dyn Medium>, Section, CrossSection)> {
    let own: &[&str] = if name == "free_space" {
        &["radius", "solid"]
    } else {
        &["gap", "modes", "nodes", "wall_index"]
    };
    let section = root.table(
        name,
        &[&["length", "points", "width", "polarisations"], own, &gas::FILLING].concat(),
    )?;
    let filling = gas::filling([root, &section], &fibre::tapers(&section, &["pressure"])?, files)?;
    let (length, across, polarisations) =
        (section.need("length")?, cross_section(&section)?, polarisations(&section)?);
    if name == "free_space" {
        return Ok((
            Box::new(FreeSpace::new(length, across.clone(), filling).polarisations(polarisations)),
            section,
            across,
        ));
    }
    let guide = PlanarGuide::new(section.need("gap")?, length, across.clone(), filling)
        .polarisations(polarisations);
    let guide = section.set(
        "nodes",
        section.set("modes", guide, PlanarGuide::modes)?,
        PlanarGuide::nodes,
    )?;
    Ok((Box::new(guide.wall(wall(&section)?)), section, across))
}

pub fn read(
    root: &Section,
    grid: &Grid,
    files: &mut Vec<PathBuf>,
) -> Result<(Box<dyn Medium>, Rows)> {
    let (medium, section, across): (Box<dyn Medium>, _, _) =
        match root.one_of(&NAMES)? {
            name if name != "free_space" && root.has("solid") => {
                return Err(root.error("only [free_space] takes a [solid]"));
            }
            "fibre" if root.has("gas") => return Err(root.error("a [fibre] takes no [gas]")),
            "fibre" => fibre::fibre(root, grid, files)
                .map(|(own, section)| (Box::new(own) as _, section, None))?,
            "capillary" => {
                capillary(root, files).map(|(own, section)| (Box::new(own) as _, section, None))?
            }
            "guide" => guide::guide(root, files)
                .map(|(own, section)| (Box::new(own) as _, section, None))?,
            name => open(root, name, files)
                .map(|(own, section, across)| (own, section, Some(across)))?,
        };
    let rows = Rows {
        shape: section.check(medium.shape())?,
        polarisations: polarisations(&section)?,
        section: across,
    };
    Ok((medium, rows))
}
