//! A band structure as SVG.

use std::io::{self, Write};

use super::Axis;
use crate::svg::{self, Frame};

/// A tick's label, with the usual spellings of Γ as the letter.
fn with_gamma(label: &str) -> String {
    let names = label.split('|').map(|name| if tercet_io::is_gamma(name) { "Γ" } else { name });
    names.collect::<Vec<_>>().join("|")
}

/// Draws `energies`, which holds all bands of the first k-point, then of the second, and so on.
pub fn draw(out: &mut dyn Write, title: &str, axis: &Axis, energies: &[f64]) -> io::Result<()> {
    let frame = Frame::covering(&axis.distances, energies);
    let ticks: Vec<_> =
        axis.ticks.iter().map(|(distance, label)| (*distance, with_gamma(label))).collect();
    let unit = if axis.has_unit { "1/Å" } else { "fractional coordinates" };
    let length = axis.distances.last().unwrap_or(&0.0);
    let name = format!("Wave vector, 0 to {length:.2} along the path ({unit})");
    frame.open(out, title, [&name, "Energy (eV)"], &ticks)?;
    let bands = energies.len() / axis.distances.len();
    svg::begin_lines(out)?;
    for band in 0..bands {
        write!(out, r#"<path d=""#)?;
        for (point, &distance) in axis.distances.iter().enumerate() {
            let (x, y) = frame.pixel(distance, energies[point * bands + band]);
            // The line restarts after a jump, with a dot in case no point follows.
            if point == 0 || distance == axis.distances[point - 1] {
                write!(out, "M{x:.2} {y:.2}h0")?;
            } else {
                write!(out, "L{x:.2} {y:.2}")?;
            }
        }
        writeln!(out, r#""/>"#)?;
    }
    svg::close(out)
}
