//! The slopes of a cubic spline with the not-a-knot condition (de Boor, A Practical Guide to Splines, ch. IV).

/// The slope along one axis at each of `values`, in units of that axis's mean spacing.
///
/// Neighbours along the axis lie `stride` apart.
pub(crate) fn slopes(points: &[f64], values: &[f64], stride: usize) -> Vec<f64> {
    let len = points.len();
    let mean = (points[len - 1] - points[0]) / (len - 1) as f64;
    let widths: Vec<_> = points.windows(2).map(|pair| (pair[1] - pair[0]) / mean).collect();
    let mut slopes = vec![0.0; values.len()];
    for line in 0..values.len() / len {
        let place = |point: usize| (line / stride * len + point) * stride + line % stride;
        let secant = |i: usize| (values[place(i + 1)] - values[place(i)]) / widths[i];
        let secants: Vec<_> = (0..len - 1).map(secant).collect();
        for (point, slope) in along_a_line(&widths, &secants).into_iter().enumerate() {
            slopes[place(point)] = slope;
        }
    }
    slopes
}

/// From the widths `h` and the secants `m` of the intervals.
fn along_a_line(h: &[f64], m: &[f64]) -> Vec<f64> {
    let last = h.len();
    if last == 1 {
        return vec![m[0]; 2];
    }
    // The slope at an end and that at its neighbour, in a sum with these weights, and its value.
    let end = |near: usize, far: usize| {
        let both = h[near] + h[far];
        match last {
            2 => [1.0, 1.0, 2.0 * m[near]],
            _ => [
                h[far],
                both,
                ((h[near] + 2.0 * both) * h[far] * m[near] + h[near].powi(2) * m[far]) / both,
            ],
        }
    };
    // Elimination leaves `slope[i] + above[i]·slope[i + 1] = slopes[i]`.
    let [own, next, value] = end(0, 1);
    let mut above = vec![next / own];
    let mut slopes = vec![value / own];
    for i in 1..=last {
        let [below, own, next, value] = if i < last {
            [h[i], 2.0 * (h[i - 1] + h[i]), h[i - 1], 3.0 * (h[i] * m[i - 1] + h[i - 1] * m[i])]
        } else {
            let [own, below, value] = end(last - 1, last - 2);
            [below, own, 0.0, value]
        };
        let pivot = own - below * above[i - 1];
        above.push(next / pivot);
        slopes.push((value - below * slopes[i - 1]) / pivot);
    }
    for i in (0..last).rev() {
        slopes[i] -= above[i] * slopes[i + 1];
    }
    slopes
}
