//! Powers of two that keep the work on one matrix within the range of its type.

use num_traits::Float;
use tercet_core::contracts::EQUILIBRATING_PASSES;
use tercet_core::{Complex64, Real, Scalar};

/// `⌊log₂ size⌋` of a normal number, and −1023 for a smaller one.
#[inline(always)]
pub fn exponent(size: f64) -> i32 {
    (size.to_bits() >> 52) as i32 - 1023
}

/// Of a normal number.
#[inline(always)]
pub fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}

/// The largest exponent whose power and its inverse are both normal.
#[inline(always)]
pub fn widest<R: Real>() -> i32 {
    -exponent(<R as Float>::min_positive_value().widen())
}

/// `z·2ᵖ`, for a power of any size.
#[inline(always)]
pub fn shifted<T: Scalar>(z: T, power: i32) -> T {
    let power = power.clamp(-3000, 3000);
    let third = power_of_two(power / 3);
    (z.convert::<Complex64>() * third * third * power_of_two(power - power / 3 * 2)).convert()
}

/// The largest real or imaginary part, which is not finite if any is not.
#[inline(always)]
pub fn largest<T: Scalar>(numbers: &[T]) -> f64 {
    let parts: &[T::Real] = bytemuck::cast_slice(numbers);
    f64::from_bits(parts.iter().fold(0, |most, part| most.max(part.widen().abs().to_bits())))
}

/// Brings the largest part near 1, and returns the factor that undoes that. Numbers that are not all finite become zeros.
#[inline(always)]
pub fn normalise<T: Scalar>(numbers: &mut [T]) -> Option<T::Real> {
    let size = largest(numbers);
    if !size.is_finite() {
        numbers.fill(T::zero());
        return None;
    }
    let power = exponent(size).clamp(-widest::<T::Real>(), widest::<T::Real>());
    let factor = T::Real::of(power_of_two(-power));
    numbers.iter_mut().for_each(|number| *number = number.times(factor));
    Some(T::Real::of(power_of_two(power)))
}

/// Elimination neither overflows nor underflows on entries that are 0 or lie between this and its inverse.
#[inline(always)]
pub fn moderate<R: Real>() -> f64 {
    power_of_two(widest::<R>() / 4)
}

#[inline(always)]
pub fn is_moderate<T: Scalar>(numbers: &[T]) -> bool {
    let most = T::Real::of(moderate::<T::Real>());
    numbers.iter().fold(true, |all, number| {
        let size = number.abs_sum();
        all & (size <= most) & ((size * most >= T::Real::of(1.0)) | (size == T::Real::of(0.0)))
    })
}

/// Scales each row and each column of a finite matrix to a size near 1, and returns the power of two that this takes out of its
/// determinant.
pub fn equilibrate<T: Scalar>(a: &mut [T], n: usize) -> i32 {
    let rows: Vec<_> = a.chunks(n).map(|row| exponent(largest(row))).collect();
    let mut columns = vec![-4000; n];
    for (row, own) in a.chunks(n).zip(&rows) {
        for (entry, column) in row.iter().zip(&mut columns).filter(|pair| !pair.0.is_zero()) {
            *column = (*column).max(exponent(largest(&[*entry])) - own);
        }
    }
    for (row, own) in a.chunks_mut(n).zip(&rows) {
        row.iter_mut()
            .zip(&columns)
            .for_each(|(entry, column)| *entry = shifted(*entry, -own - column));
    }
    rows.iter().chain(&columns).sum()
}

/// The same with one factor for each row and its column, and for the Pfaffian. Each pass halves what is left to do.
pub fn equilibrate_alike<T: Scalar>(a: &mut [T], n: usize) -> i32 {
    let mut halves = vec![0; n];
    for _ in 0..EQUILIBRATING_PASSES {
        let further = |(row, own): (&[T], &i32)| {
            let entries = row.iter().zip(&halves).filter(|pair| !pair.0.is_zero());
            let sizes = entries.map(|(entry, other)| exponent(largest(&[*entry])) - own - other);
            own + sizes.max().unwrap_or(0) / 2
        };
        halves = a.chunks(n).zip(&halves).map(further).collect();
    }
    for (row, own) in a.chunks_mut(n).zip(&halves) {
        row.iter_mut()
            .zip(&halves)
            .for_each(|(entry, column)| *entry = shifted(*entry, -own - column));
    }
    halves.iter().sum()
}
