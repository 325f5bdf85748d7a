//! Paths as people type them.

use tercet_core::{Error, Result};
use tercet_quantum::tb::{KPath, PathPoint};

use crate::text::{quote, real};

/// Whether a label is one of the usual spellings of Γ.
pub fn is_gamma(label: &str) -> bool {
    ["g", "gamma", "γ"].contains(&label.trim_matches(['$', '\\']).to_lowercase().as_str())
}

/// Reads a path such as `G 0 0 0, M 1/2 0 0, K 1/3 1/3 0, G | M K`.
///
/// A bar is a jump. A label without coordinates is an earlier point, a point of `known`, or Γ.
pub fn parse_path(text: &str, dimensions: usize, known: Option<&KPath>) -> Result<KPath> {
    let known = known
        .map_or(&[][..], KPath::segments)
        .iter()
        .flat_map(|(start, end)| [start.clone(), end.clone()]);
    let mut named: Vec<PathPoint> = known.collect();
    let mut segments = Vec::new();
    for branch in text.split('|') {
        let words = branch.split(|c: char| c.is_whitespace() || ",;:=()[]→>".contains(c));
        let mut words = words.flat_map(split_dashes).filter(|word| !word.is_empty()).peekable();
        let mut points = Vec::new();
        while let Some(label) = words.next() {
            if real(label).is_some() {
                return Err(Error::invalid(format!(
                    "path: expected a label before {label}, as in \"G 0 0 0, X 1/2 0 1/2\"."
                )));
            }
            let k: Vec<f64> =
                std::iter::from_fn(|| words.next_if(|word| real(word).is_some()).and_then(real))
                    .collect();
            let k = match k.len() {
                0 => look_up(label, &named, dimensions)?,
                found if found == dimensions => k,
                found => {
                    return Err(Error::invalid(format!(
                        "path: {} needs {dimensions} coordinates, but has {found}.",
                        quote(label)
                    )));
                }
            };
            points.push(PathPoint::new(label, k));
            named.extend(points.last().cloned());
        }
        segments.extend_from_slice(KPath::through(&points)?.segments());
    }
    KPath::new(segments)
}

/// Splits `G-X-L`, and leaves numbers whole.
fn split_dashes(word: &str) -> impl Iterator<Item = &str> {
    let is_number = real(word).is_some();
    word.split(move |c| c == '-' && !is_number)
}

fn look_up(label: &str, named: &[PathPoint], dimensions: usize) -> Result<Vec<f64>> {
    let exact = named.iter().rfind(|point| point.label == label);
    if let Some(point) =
        exact.or_else(|| named.iter().rfind(|point| point.label.eq_ignore_ascii_case(label)))
    {
        return Ok(point.k.clone());
    }
    if is_gamma(label) {
        return Ok(vec![0.0; dimensions]);
    }
    Err(Error::invalid(format!(
        "path: the point {} is not known. Put its {dimensions} fractional coordinates after it.",
        quote(label)
    )))
}
