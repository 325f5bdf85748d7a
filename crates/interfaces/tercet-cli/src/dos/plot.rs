//! A density of states as SVG.

use std::io::{self, Write};

use super::Table;
use crate::svg::{self, Frame};

/// Draws the density in a band of one standard error. A model's has units, and a matrix's has none.
pub fn draw(out: &mut dyn Write, title: &str, table: &Table, is_model: bool) -> io::Result<()> {
    let edge = |sign: f64| -> Vec<f64> {
        let spread = |error: &f64| if error.is_nan() { 0.0 } else { sign * error };
        table
            .density
            .iter()
            .zip(&table.error)
            .map(|(density, error)| density + spread(error))
            .collect()
    };
    let (upper, lower) = (edge(1.0), edge(-1.0));
    let frame = Frame::covering(&table.energies, &[&upper[..], &lower, &[0.0]].concat());
    let names = if is_model {
        ["Energy (eV)", "States for each eV and cell"]
    } else {
        ["Energy", "Density of states"]
    };
    frame.open(out, title, names, &[])?;
    let points = |values: &[f64]| -> Vec<String> {
        let pixels =
            table.energies.iter().zip(values).map(|(&energy, &value)| frame.pixel(energy, value));
        pixels.map(|(x, y)| format!("{x:.2},{y:.2}")).collect()
    };
    if upper != lower {
        let outline: Vec<_> =
            points(&upper).into_iter().chain(points(&lower).into_iter().rev()).collect();
        writeln!(
            out,
            r#"<polygon points="{}" fill="{}" fill-opacity="0.25"/>"#,
            outline.join(" "),
            svg::COLOUR
        )?;
    }
    svg::begin_lines(out)?;
    writeln!(out, r#"<polyline points="{}"/>"#, points(&table.density).join(" "))?;
    svg::close(out)
}
