//! A product of pivots, which neither overflows nor underflows.

use std::f64::consts::LN_2;

use tercet_core::contracts::Quantity;
use tercet_core::{Complex64, Real, Scalar, Status};

use super::members::Members;
use super::scaling::{exponent, largest, shifted};
use crate::pack::{Element, RealOf};

/// A number, and the power of two that it is multiplied by.
#[derive(Clone, Copy)]
pub struct Product(Complex64, i32);

impl Product {
    /// The pivots that follow a 0 mean nothing, and are not looked at.
    pub fn of<T: Scalar>(is_negated: bool, power: i32, pivots: impl Iterator<Item = T>) -> Self {
        let mut product = Self(if is_negated { -Complex64::ONE } else { Complex64::ONE }, power);
        for pivot in pivots.map(T::convert::<Complex64>) {
            if pivot == Complex64::ZERO {
                return Self(pivot, 0);
            }
            let power = exponent(largest(&[pivot]));
            let number = product.0 * shifted(pivot, -power);
            let carried = exponent(largest(&[number]));
            product = Self(shifted(number, -carried), product.1 + power + carried);
        }
        product
    }

    /// Writes a member's result.
    pub fn store<T: Element>(self, members: &mut Members<'_, T>, member: usize) {
        let Self(number, power) = self;
        let value: T = if members.problem.quantity == Quantity::LogDeterminant {
            let size =
                if T::DTYPE.is_complex() { number.norm_sqr().sqrt() } else { number.re.abs() };
            members.output(1, member)[0] = RealOf::<T>::of(size.ln() + f64::from(power) * LN_2);
            if size == 0.0 { number } else { number / size }.convert()
        } else {
            shifted(number, power).convert()
        };
        bytemuck::cast_slice_mut(members.output(0, member))[0] = value;
        if !value.is_finite_number() {
            members.fail(member, Status::Overflow);
        }
    }
}
