//! The horizontal axis of a band plot.

use tercet::tb::Model;

/// In a list of k-points, a step this many times longer than both of its neighbours is a jump.
const JUMP_RATIO: f64 = 4.0;

/// Wannier90 writes k-points with six decimals.
const SAME_POINT: f64 = 2e-6;

pub struct Axis {
    /// The distance of each k-point along the axis.
    pub distances: Vec<f64>,
    /// The labelled points.
    pub ticks: Vec<(f64, String)>,
    /// Whether the distances are in inverse ångströms, and not fractional.
    pub has_unit: bool,
}

impl Axis {
    /// The axis for a plain list of points. Those that the model's path names get their labels.
    pub fn through_points(k: &[f64], model: &Model) -> Self {
        let length = |(from, to): (&[f64], &[f64])| {
            let step: Vec<f64> = to.iter().zip(from).map(|(to, from)| to - from).collect();
            model.lattice().map_or_else(
                || step[0].hypot(step[1]).hypot(step[2]),
                |lattice| lattice.reciprocal_length(&step),
            )
        };
        let steps: Vec<f64> = k.chunks(3).zip(k.chunks(3).skip(1)).map(length).collect();
        let mut distances = vec![0.0];
        for (index, &step) in steps.iter().enumerate() {
            let neighbours = steps.get(index.wrapping_sub(1)).zip(steps.get(index + 1));
            let jumps = neighbours.is_some_and(|(&before, &after)| {
                before.min(after) > 0.0 && step > JUMP_RATIO * before.max(after)
            });
            distances.push(distances[index] + if jumps { 0.0 } else { step });
        }
        let named = || {
            model
                .path()
                .into_iter()
                .flat_map(|path| path.segments())
                .flat_map(|(start, end)| [start, end])
        };
        let mut ticks: Vec<(f64, String)> = Vec::new();
        for (k, &distance) in k.chunks(3).zip(&distances) {
            let Some(point) = named()
                .find(|point| point.k.iter().zip(k).all(|(a, b)| (a - b).abs() < SAME_POINT))
            else {
                continue;
            };
            match ticks.last_mut() {
                Some((last, label)) if *last == distance && !label.ends_with(&point.label) => {
                    *label += &format!("|{}", point.label)
                }
                Some((last, _)) if *last == distance => {}
                _ => ticks.push((distance, point.label.clone())),
            }
        }
        // One label, often a Γ that was passed by chance, gives the axis no scale.
        if ticks.len() < 2 {
            ticks.clear();
        }
        Self { distances, ticks, has_unit: model.lattice().is_some() }
    }
}
