//! The frame of a plot as SVG: its title, axes and ticks.

use std::io::{self, Write};

pub const COLOUR: &str = "#1f5fa8";

const WIDTH: f64 = 720.0;
const HEIGHT: f64 = 500.0;
const LEFT: f64 = 80.0;
const RIGHT: f64 = WIDTH - 24.0;
const TOP: f64 = 44.0;
const BOTTOM: f64 = HEIGHT - 64.0;

/// Maps a range of values onto a range of pixels.
struct Scale {
    values: (f64, f64),
    pixels: (f64, f64),
}

impl Scale {
    /// Covers the values, with a share of their spread as a margin.
    fn covering(values: &[f64], margin: f64, pixels: (f64, f64)) -> Self {
        let (low, high) = values
            .iter()
            .fold((f64::MAX, f64::MIN), |(low, high), &value| (low.min(value), high.max(value)));
        let size = low.abs().max(high.abs());
        let is_flat = high - low <= 1e-9 * size;
        let margin = if is_flat { (size / 10.0).max(0.5) } else { margin * (high - low) };
        Self { values: (low - margin, high + margin), pixels }
    }

    fn pixel(&self, value: f64) -> f64 {
        self.pixels.0
            + (value - self.values.0) / (self.values.1 - self.values.0)
                * (self.pixels.1 - self.pixels.0)
    }

    /// Four to ten labelled multiples of 1, 2 or 5 times a power of ten.
    fn round_ticks(&self) -> Vec<(f64, String)> {
        let (low, high) = self.values;
        let exponent = ((high - low) / 10.0).log10().floor();
        let step = [1.0, 2.0, 5.0, 10.0]
            .map(|factor| factor * 10f64.powf(exponent))
            .into_iter()
            .find(|step| (high - low) / step <= 10.0)
            .unwrap_or(high - low);
        let decimals = (-step.log10() - 1e-9).ceil().max(0.0) as usize;
        let label = |value: f64| {
            if (1e-6..1e6).contains(&step) {
                format!("{value:.decimals$}")
            } else {
                format!("{value:.2e}")
            }
        };
        let values = (0..=10).map(|index| ((low / step).ceil() + f64::from(index)) * step + 0.0);
        values
            .filter(|&value| value <= high)
            .map(|value| (value, label(value).replace('-', "−")))
            .collect()
    }
}

/// Text as XML character data.
fn escape(text: &str) -> String {
    let allowed = |c: char| !c.is_control() && !matches!(c, '\u{fffe}' | '\u{ffff}');
    text.replace(|c| !allowed(c), "\u{fffd}")
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
}

fn text(out: &mut dyn Write, (x, y): (f64, f64), style: &str, content: &str) -> io::Result<()> {
    writeln!(out, r#"<text x="{x:.1}" y="{y:.1}" {style}>{}</text>"#, escape(content))
}

pub struct Frame {
    across: Scale,
    up: Scale,
}

impl Frame {
    pub fn covering(x: &[f64], y: &[f64]) -> Self {
        Self {
            across: Scale::covering(x, 0.0, (LEFT, RIGHT)),
            up: Scale::covering(y, 0.04, (BOTTOM, TOP)),
        }
    }

    /// One without a margin, for an image.
    pub fn filled_by(x: &[f64], y: &[f64]) -> Self {
        Self { up: Scale::covering(y, 0.0, (BOTTOM, TOP)), ..Self::covering(x, y) }
    }

    pub fn pixel(&self, x: f64, y: f64) -> (f64, f64) {
        (self.across.pixel(x), self.up.pixel(y))
    }

    /// Starts the picture. Without `ticks`, the horizontal axis gets round numbers.
    pub fn open(
        &self,
        out: &mut dyn Write,
        title: &str,
        [x_name, y_name]: [&str; 2],
        ticks: &[(f64, String)],
    ) -> io::Result<()> {
        let Self { across, up } = self;
        let (centred, middle) = (r#"text-anchor="middle""#, (LEFT + RIGHT) / 2.0);
        writeln!(
            out,
            r#"<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{HEIGHT}" viewBox="0 0 {WIDTH} {HEIGHT}" font-family="sans-serif" font-size="14">"#
        )?;
        writeln!(out, r#"<rect width="{WIDTH}" height="{HEIGHT}" fill="white"/>"#)?;
        text(out, (middle, TOP - 16.0), r#"text-anchor="middle" font-size="16""#, title)?;

        for (value, label) in up.round_ticks() {
            let y = up.pixel(value);
            writeln!(
                out,
                r##"<path d="M{LEFT} {y:.1}H{RIGHT}" stroke="#eee"/><path d="M{LEFT} {y:.1}h-5" stroke="black"/>"##
            )?;
            text(out, (LEFT - 9.0, y + 5.0), r#"text-anchor="end""#, &label)?;
        }
        text(
            out,
            (-(TOP + BOTTOM) / 2.0, 22.0),
            r#"text-anchor="middle" transform="rotate(-90)""#,
            y_name,
        )?;

        let ticks = if ticks.is_empty() { across.round_ticks() } else { ticks.to_vec() };
        for (value, label) in ticks {
            let x = across.pixel(value);
            writeln!(
                out,
                r##"<path d="M{x:.1} {TOP}V{BOTTOM}" stroke="#bbb"/><path d="M{x:.1} {BOTTOM}v5" stroke="black"/>"##
            )?;
            text(out, (x, BOTTOM + 22.0), centred, &label)?;
        }

        text(out, (middle, BOTTOM + 48.0), centred, x_name)
    }
}

/// One picture of several, each of which `draw` opens and closes.
pub fn side_by_side(
    out: &mut dyn Write,
    count: usize,
    draw: impl Fn(&mut dyn Write, usize) -> io::Result<()>,
) -> io::Result<()> {
    let width = count as f64 * WIDTH;
    writeln!(
        out,
        r#"<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{HEIGHT}" viewBox="0 0 {width} {HEIGHT}">"#
    )?;
    for index in 0..count {
        writeln!(out, r#"<g transform="translate({})">"#, index as f64 * WIDTH)?;
        draw(out, index)?;
        writeln!(out, "</g>")?;
    }
    writeln!(out, "</svg>")
}

/// One line of a key, at the top right.
pub fn legend(out: &mut dyn Write, line: usize, colour: &str, name: &str) -> io::Result<()> {
    let place = (RIGHT - 12.0, TOP + 22.0 + 18.0 * line as f64);
    text(out, place, &format!(r#"text-anchor="end" fill="{colour}""#), name)
}

/// Starts the group of curves.
pub fn begin_lines(out: &mut dyn Write) -> io::Result<()> {
    writeln!(
        out,
        r#"<g fill="none" stroke="{COLOUR}" stroke-width="1.6" stroke-linejoin="round" stroke-linecap="round">"#
    )
}

/// Ends that group, and the picture.
pub fn close(out: &mut dyn Write) -> io::Result<()> {
    writeln!(
        out,
        "</g>\n<path d=\"M{LEFT} {TOP}H{RIGHT}V{BOTTOM}H{LEFT}Z\" fill=\"none\" stroke=\"black\"/>\n</svg>"
    )
}
