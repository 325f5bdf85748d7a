//! Labelled paths through the Brillouin zone.

use tercet_core::{Array, Error, Result, host_zeros};

use super::Lattice;

/// Far more points than a plot can show; it keeps a mistyped count from exhausting memory.
const MAX_POINTS: usize = 10_000_000;

/// A labelled k-point, in fractional coordinates.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct PathPoint {
    /// Its name, such as `X`.
    pub label: String,
    /// Its coordinates.
    pub k: Vec<f64>,
}

impl PathPoint {
    /// A point called `label` at `k`.
    pub fn new(label: impl Into<String>, k: impl Into<Vec<f64>>) -> Self {
        Self { label: label.into(), k: k.into() }
    }
}

/// Straight segments between labelled points. One that starts away from the last end is a jump.
#[derive(Clone, Debug, PartialEq)]
pub struct KPath {
    segments: Vec<(PathPoint, PathPoint)>,
}

/// The k-points of a [`KPath`], and the axis to plot them on.
#[derive(Debug)]
#[non_exhaustive]
pub struct SampledPath {
    /// Fractional coordinates, of shape `(points, d)`.
    pub k: Array<f64>,
    /// The distance of each point along the path. The two sides of a jump have the same.
    pub distances: Vec<f64>,
    /// The distance and label of each corner. A jump from `U` to `K` is labelled `U|K`.
    pub ticks: Vec<(f64, String)>,
}

impl KPath {
    /// A path of `(start, end)` segments.
    pub fn new(segments: Vec<(PathPoint, PathPoint)>) -> Result<Self> {
        let Some((first, _)) = segments.first() else {
            return Err(Error::invalid("a path needs at least two points."));
        };
        for (start, end) in &segments {
            for PathPoint { label, k } in [start, end] {
                if k.len() != first.k.len() || !k.iter().all(|x| x.is_finite()) {
                    return Err(Error::invalid(format!(
                        "the path's point {label} needs {} finite coordinates, but has {k:?}.",
                        first.k.len()
                    )));
                }
            }
            if start.k == end.k {
                return Err(Error::invalid(format!(
                    "the path's segment from {} to {} has no length.",
                    start.label, end.label
                )));
            }
        }
        Ok(Self { segments })
    }

    /// A path that visits the points in turn, without jumps.
    pub fn through(points: &[PathPoint]) -> Result<Self> {
        Self::new(points.windows(2).map(|pair| (pair[0].clone(), pair[1].clone())).collect())
    }

    /// Its `(start, end)` segments.
    pub fn segments(&self) -> &[(PathPoint, PathPoint)] {
        &self.segments
    }

    /// About `points` evenly spaced k-points that include every corner.
    ///
    /// Distances are in the inverse of the lattice's unit, with the factor 2π. Without a lattice
    /// they are between fractional coordinates.
    pub fn sample(&self, points: usize, lattice: Option<&Lattice>) -> Result<SampledPath> {
        let dimensions = self.segments[0].0.k.len();
        if !(2..=MAX_POINTS).contains(&points) {
            return Err(Error::invalid(format!(
                "a path takes from 2 to {MAX_POINTS} points, not {points}."
            )));
        }
        if lattice.is_some_and(|lattice| lattice.vectors().len() != dimensions) {
            return Err(Error::invalid(format!(
                "the path has {dimensions} dimensions, but the lattice does not."
            )));
        }
        let length = |(start, end): &(PathPoint, PathPoint)| {
            let step: Vec<f64> = end.k.iter().zip(&start.k).map(|(b, a)| b - a).collect();
            lattice.map_or_else(
                || step.iter().map(|x| x * x).sum::<f64>().sqrt(),
                |lattice| lattice.reciprocal_length(&step),
            )
        };
        let total: f64 = self.segments.iter().map(length).sum();
        if !total.is_normal() {
            return Err(Error::invalid(format!("the path's length, {total}, is out of range.")));
        }
        // Rounding its steps, and its start after a jump, give each segment at most two points more.
        let most = points + 2 * self.segments.len();
        let mut k: Vec<f64> = host_zeros(most * dimensions)?;
        let mut distances: Vec<f64> = host_zeros(most)?;
        k.clear();
        distances.clear();
        let mut ticks = Vec::<(f64, String)>::new();
        let mut previous: Option<&PathPoint> = None;
        let mut travelled = 0.0;
        for segment in &self.segments {
            let (start, end) = segment;
            match ticks.last_mut() {
                None => ticks.push((0.0, start.label.clone())),
                Some((_, label)) if *label != start.label => *label += &format!("|{}", start.label),
                Some(_) => {}
            }
            let length = length(segment);
            let steps = ((length / total * (points - 1) as f64).round() as usize).max(1);
            let joined = previous.is_some_and(|previous| previous.k == start.k);
            for step in usize::from(joined)..=steps {
                let t = step as f64 / steps as f64;
                k.extend(
                    start
                        .k
                        .iter()
                        .zip(&end.k)
                        .map(|(a, b)| if step == steps { *b } else { a + (b - a) * t }),
                );
                distances.push(travelled + length * t);
            }
            travelled += length;
            ticks.push((travelled, end.label.clone()));
            previous = Some(end);
        }
        Ok(SampledPath { k: Array::from_vec(k, [distances.len(), dimensions])?, distances, ticks })
    }
}
