//! A solution as a function of time.

use tercet_core::{Array, Error, Real, Result, Scalar, View};

use super::interpolant::evaluate;

/// The interpolants of all steps of each member. They are kept on the host.
#[derive(Debug)]
pub struct DenseOutput<T: Scalar> {
    /// As `(…, n + 1, steps, terms)`, padded with NaN. The last row has each step's start, its length, and its end.
    #[doc(hidden)]
    pub coefficients: Array<T>,
}

impl<T: Scalar> DenseOutput<T> {
    /// The states at some times, in any order, as `(…, n, times)`. They are NaN where a member has not been.
    pub fn at(&self, times: &[f64]) -> Result<Array<T>> {
        Self::evaluate(self.coefficients.view(), times)
    }

    /// The same from contiguous coefficients.
    #[doc(hidden)]
    pub fn evaluate(coefficients: View<'_, T>, times: &[f64]) -> Result<Array<T>> {
        let parts = coefficients.shape().split_last_chunk();
        let Some((batch, &[rows, steps, terms])) =
            parts.filter(|(_, own)| own[0] >= 2 && own[2] >= 3)
        else {
            return Err(Error::invalid("sol: these are not the coefficients of a solution."));
        };
        let shape = [batch, &[rows - 1, times.len()]].concat();
        let mut states = Array::<T>::host_zeros(&shape)?.into_vec()?;
        states.fill(T::from_parts(T::Real::of(f64::NAN), T::Real::of(f64::NAN)));
        let members = coefficients.as_slice()?.chunks((rows * steps * terms).max(1));
        for (member, states) in members.zip(states.chunks_mut(((rows - 1) * times.len()).max(1))) {
            let clock = &member[(rows - 1) * steps * terms..];
            for (place, &time) in times.iter().enumerate() {
                let Some((step, share)) = locate(clock, terms, T::Real::of(time).widen()) else {
                    continue;
                };
                let shares = [share, 1.0 - share]
                    .map(|share| T::from_parts(T::Real::of(share), T::Real::of(0.0)));
                for (row, states) in states.chunks_mut(times.len()).enumerate() {
                    let own = &member[(row * steps + step) * terms..];
                    states[place] = evaluate(terms, |k| own[k], shares);
                }
            }
        }
        Array::from_vec(states, shape)
    }
}

/// The first step that reaches a time, and the share of it there.
fn locate<T: Scalar>(clock: &[T], terms: usize, time: f64) -> Option<(usize, f64)> {
    let of = |step: usize| {
        [0, 1, 2].map(|k| clock.get(step * terms + k).map_or(f64::NAN, |own| own.real().widen()))
    };
    let direction = of(0)[1].signum();
    let (mut step, mut beyond) = (0, clock.len() / terms);
    while step < beyond {
        let middle = step.midpoint(beyond);
        if of(middle)[2] * direction < time * direction {
            step = middle + 1
        } else {
            beyond = middle
        }
    }
    let [start, length, _] = of(step);
    (start * direction <= time * direction)
        .then(|| (step, if time == start { 0.0 } else { (time - start) / length }))
}
