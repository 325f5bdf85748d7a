//! The prolongation `P` from the next level, and that level's matrix `PᴴAP`. Each gives up at a limit on its entries.

use tercet_core::{Call, Result, Scalar};

use super::aggregates::NONE;
use super::connection::Connections;
use super::modulus;
use super::smoother::Smoother;
use super::tentative::Tentative;
use crate::sparse::{Accumulator, Host, Rows, by_rows};

/// The step `ω`. The usual 4/3 is over the top of the spectrum of `WA`, which on most levels is well below 1.
const DAMPING: f64 = 1.6;

impl<T: Scalar> Tentative<T> {
    #[inline(always)]
    fn row(&self, row: usize) -> impl Iterator<Item = (usize, T)> {
        let places = row * self.count..(row + 1) * self.count;
        let entries = self.targets[places.clone()].iter().zip(&self.values[places]);
        entries.filter(|entry| *entry.0 != NONE).map(|(&column, &value)| (column as usize, value))
    }

    fn shape(&self) -> [usize; 2] {
        [self.targets.len() / self.count, self.columns]
    }
}

/// The tentative transfer as it is.
pub fn plain<T: Scalar>(
    call: &Call<'_>,
    tentative: &Tentative<T>,
    limit: usize,
) -> Result<Option<Host<T>>> {
    by_rows(
        call,
        tentative.shape(),
        limit,
        || Ok(()),
        |(), row, entries| {
            tentative.row(row).for_each(|(column, value)| entries.push(column, value));
        },
    )
}

/// `(1 − ωWA)T`. With one near-null vector, the weak connections of `A` are moved to its diagonal in a way that keeps its
/// product with that vector. Then `P` does not spread across a weak direction.
pub fn smoothed<T: Scalar<Real = f64>>(
    call: &Call<'_>,
    a: Rows<'_, T>,
    (smoother, connections): (&Smoother, &Connections<'_>),
    tentative: &Tentative<T>,
    limit: usize,
) -> Result<Option<Host<T>>> {
    let Tentative { targets, values, whole, .. } = tentative;
    let start = || Accumulator::<T>::new(tentative.columns);
    by_rows(call, tentative.shape(), limit, start, |sums, row, entries| {
        let step = -DAMPING * smoother.weights[row];
        if tentative.row(row).next().is_none() {
            return;
        } else if tentative.count > 1 {
            sums.add(T::one(), tentative.row(row));
            a.row(row)
                .for_each(|(column, value)| sums.add(value.times(step), tentative.row(column)));
            return sums.drain(|column, value| entries.push(column, value));
        }
        let (mut own, mut weak) = (T::one(), T::zero());
        let links = a.row(row).zip(&connections.marks[a.pattern.row(row)]);
        let strong = links.filter_map(|((column, value), &mark)| {
            let value = value.times(step);
            match targets[column] {
                NONE => {}
                target if mark > 0 => return Some((target as usize, value * values[column])),
                _ if column == row => own += value,
                _ if tentative.unrelated => {
                    weak += whole[row].times(modulus(value * whole[column]) / modulus(whole[row]))
                }
                _ => weak += value * whole[column],
            }
            None
        });
        sums.add(T::one(), strong);
        if !weak.is_zero() && whole[row].abs_squared().is_normal() {
            own += weak / whole[row];
        }
        sums.add(own, [(targets[row] as usize, values[row])]);
        sums.drain(|column, value| entries.push(column, value));
    })
}

/// `[P, Pᴴ, PᴴAP]`. A row of `PᴴA` is used as soon as it is formed, so that matrix is never stored.
pub fn coarsen<T: Scalar>(
    call: &Call<'_>,
    a: Rows<'_, T>,
    up: Host<T>,
    limit: usize,
) -> Result<Option<[Host<T>; 3]>> {
    let down = up.rows().adjoint(call)?;
    let (p, r) = (up.rows(), down.rows());
    let start = || Ok((Accumulator::<T>::new(a.len())?, Accumulator::<T>::new(r.len())?));
    let coarse = by_rows(call, [r.len(); 2], limit, start, |(fine, sums), row, entries| {
        r.row(row).for_each(|(inner, factor)| fine.add(factor, a.row(inner)));
        fine.drain(|inner, factor| sums.add(factor, p.row(inner)));
        sums.drain(|column, value| entries.push(column, value));
    })?;
    Ok(coarse.map(|coarse| [up, down, coarse]))
}
