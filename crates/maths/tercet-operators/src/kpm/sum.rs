//! Sums series over the moments, by one GEMM for each chunk of points, and averages the rows.

use tercet_core::{Array, Call, Context, Result, Scalar, View, host_zeros};
use tercet_linalg::fused::Each;

use super::bias::{Remainder, sets_in_late};
use super::value::{Moments, Origin};

/// Coefficients that are held at once.
const COEFFICIENTS_IN_A_CHUNK: usize = 1 << 18;

/// What is to be summed.
pub(super) struct Sums {
    pub points: usize,
    /// The series at each point. The first gives the value, and any others its bias.
    pub series: usize,
    pub terms: usize,
    pub average: Option<bool>,
}

/// A result from moments, on the host.
#[derive(Debug)]
#[non_exhaustive]
pub struct Estimate<T: Scalar> {
    /// The result.
    pub value: Array<T>,
    /// The standard error of a mean over rows, or over seeds if that is larger, which for a single random
    /// vector is NaN. For a Green's function or a density matrix it also holds all that the kernel, the end
    /// of the series and rounding do to the value. A density is that of broadened levels, and has no such part.
    pub error: Array<f64>,
}

impl Moments {
    /// `coefficients` fills in the `(series, terms)` of one point.
    pub(super) fn sum<T: Scalar<Real = f64>>(
        &self,
        device: &Context,
        Sums { points, series, terms, average }: Sums,
        coefficients: impl Fn(&Call<'_>, usize, &mut [T]) -> Result<Remainder>,
    ) -> Result<Estimate<T>> {
        let (count, len) = (self.mu.shape()[0], self.mu.shape()[1]);
        let call = Call::begin(device, "kpm series", T::DTYPE, points)?;
        let (mu, mut by_order) = (self.mu.as_slice()?, host_zeros::<T>(terms * count)?);
        for (at, slot) in by_order.iter_mut().enumerate() {
            *slot = mu[at % count * len + at / count].convert();
        }
        let by_order = call.adopt(Array::from_vec(by_order, [terms, count])?)?;
        let chunk = (COEFFICIENTS_IN_A_CHUNK / (series * terms.max(count))).clamp(1, points.max(1));
        let lines = chunk * series;
        let (mut table, mut found) =
            (host_zeros::<T>(lines * terms)?, Array::host_zeros(&[lines, count])?);
        let (mut sent, mut product) =
            (call.allocate(&[lines, terms])?, call.allocate::<T>(&[lines, count])?);

        let average = average.unwrap_or(self.sample.origin != Origin::Sites);
        let shape = if average { vec![points] } else { vec![count, points] };
        let mut estimate =
            Estimate { value: Array::host_zeros(&shape)?, error: Array::host_zeros(&shape)? };
        let (values, errors) =
            (estimate.value.view_mut().into_slice()?, estimate.error.view_mut().into_slice()?);
        let are_late = mu.chunks(len).map(|row| sets_in_late(&row[..terms])).collect();
        let rows = Rows::of(self, are_late);
        for first in (0..points).step_by(chunk) {
            let own = first..points.min(first + chunk);
            let mut remainders = Vec::new();
            for (point, lines) in own.clone().zip(table.chunks_mut(series * terms)) {
                call.poll()?;
                remainders.push(coefficients(&call, point, lines)?);
            }
            call.transfer(View::from_slice(&table, [lines, terms])?, sent.view_mut())?;
            let (a, b) = (sent.view(), by_order.view());
            call.kernels().gemm(&call, T::one(), a, b, T::zero(), product.view_mut())?;
            call.transfer(product.view(), found.view_mut())?;
            let sums = found.as_slice()?.chunks(series * count).zip(&remainders);
            for (point, (sums, remainder)) in own.clone().zip(sums) {
                if average {
                    (values[point], errors[point]) = rows.mean(sums, remainder);
                }
                for row in (0..count).filter(|_| !average) {
                    let at = row * points + point;
                    (values[at], errors[at]) = rows.single(row, sums, remainder);
                }
            }
            call.advance(own.len());
        }
        call.finish();
        Ok(estimate)
    }
}

/// Turns the `(series, rows)` sums of one point into values and errors.
struct Rows<'a> {
    ceilings: &'a [f64],
    epsilon: f64,
    are_late: Vec<bool>,
    /// The scatter of a single row, which for a random vector is unknown.
    unsampled: f64,
    /// The sizes of independent groups: single rows, and the rows of each seed. Those may share a sample
    /// of disorder, and then scatter less than the samples do.
    groupings: [Vec<usize>; 2],
}

impl<'a> Rows<'a> {
    fn of(moments: &'a Moments, are_late: Vec<bool>) -> Self {
        let (epsilon, ceilings) = moments.precision();
        let by_seed = moments.parts().2.chunk_by(|a, b| a[0] == b[0]).map(<[_]>::len);
        Self {
            ceilings,
            epsilon,
            are_late,
            unsampled: if moments.sample.origin == Origin::Random { f64::NAN } else { 0.0 },
            groupings: [vec![1; ceilings.len()], by_seed.collect()],
        }
    }

    fn single<T: Scalar<Real = f64>>(
        &self,
        row: usize,
        sums: &[T],
        remainder: &Remainder,
    ) -> (T, f64) {
        let own: Each<T> = sums[row..].iter().step_by(self.ceilings.len()).copied().collect();
        let remainder = remainder.for_row(self.are_late[row]);
        (own[0], self.unsampled + remainder.bias(&own, self.ceilings[row], self.epsilon))
    }

    fn mean<T: Scalar<Real = f64>>(&self, sums: &[T], remainder: &Remainder) -> (T, f64) {
        let count = self.ceilings.len();
        let mean = |each: &[T]| {
            each.iter().fold(T::zero(), |sum, &own| sum + own).times(1.0 / count as f64)
        };
        let means: Each<T> = sums.chunks(count).map(mean).collect();
        let scatter = match count {
            1 => self.unsampled,
            _ => self
                .groupings
                .iter()
                .map(|groups| standard_error(&sums[..count], means[0], groups))
                .fold(0.0, f64::max),
        };
        let ceiling = self.ceilings.iter().sum::<f64>() / count as f64;
        let remainder = remainder.for_row(self.are_late.contains(&true));
        (means[0], scatter + remainder.bias(&means, ceiling, self.epsilon))
    }
}

/// That of the mean of `values`, where consecutive groups of these sizes are independent.
fn standard_error<T: Scalar<Real = f64>>(mut values: &[T], mean: T, groups: &[usize]) -> f64 {
    let (count, mut squares) = (values.len() as f64, 0.0);
    for &size in groups {
        let group = values.split_off(..size).unwrap_or_default();
        squares += group.iter().fold(T::zero(), |sum, &value| sum + (value - mean)).abs_squared();
    }
    if groups.len() < 2 {
        0.0
    } else {
        (squares * groups.len() as f64 / (groups.len() - 1) as f64).sqrt() / count
    }
}
