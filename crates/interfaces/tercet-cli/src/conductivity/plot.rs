//! Three entries of a conductivity as SVG.

use std::io::{self, Write};

use super::Table;
use crate::svg::{self, Frame};

const COLOURS: [&str; 3] = [svg::COLOUR, "#d9730d", "#2e8b57"];

pub fn draw(out: &mut dyn Write, title: &str, table: &Table, is_hall: bool) -> io::Result<()> {
    let (axis, curves) = match is_hall {
        true => ("Fermi level (eV)", [(1, "σ_yz"), (2, "σ_zx"), (3, "σ_xy")]),
        false => ("Photon energy (eV)", [(1, "Re σ_xx"), (9, "Re σ_yy"), (17, "Re σ_zz")]),
    };
    let column = |index: usize| -> Vec<f64> { table.rows.iter().map(|row| row[index]).collect() };
    let (x, all) = (column(0), curves.map(|own| column(own.0)));
    let frame = Frame::covering(&x, &[all.concat(), vec![0.0]].concat());
    frame.open(out, title, [axis, "Conductivity (S/m)"], &[])?;
    for (place, (curve, colour)) in curves.iter().zip(COLOURS).enumerate() {
        svg::legend(out, place, colour, curve.1)?;
    }
    svg::begin_lines(out)?;
    for (y, colour) in all.iter().zip(COLOURS) {
        let pixels = x.iter().zip(y).map(|(&x, &y)| frame.pixel(x, y));
        let points: Vec<_> = pixels.map(|(x, y)| format!("{x:.2},{y:.2}")).collect();
        writeln!(out, r#"<polyline stroke="{colour}" points="{}"/>"#, points.join(" "))?;
    }
    svg::close(out)
}
