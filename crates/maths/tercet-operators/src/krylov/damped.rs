//! Damped least squares, as the plain problem for `A` with `damp·I` below it.

use tercet_arrays::temporary::{Temporary, clear};
use tercet_core::{Call, Complex64, Context, Result, Scalar, View, ViewMut};
use tercet_linalg::fused::{axpby, scale};

use crate::ops::LinearOperator;

pub(super) struct Damped<'a, T> {
    pub operator: &'a dyn LinearOperator<T>,
    pub damp: f64,
}

impl<T: Scalar> Damped<'_, T> {
    /// A vector or columns, with zeros below them.
    pub fn right_hand_side(&self, call: &Call<'_>, b: View<'_, T>) -> Result<Temporary<T>> {
        let (own, all) = (b.shape()[0], self.shape()[0]);
        let mut longer = Temporary::new(call, &[&[all], &b.shape()[1..]].concat())?;
        call.transfer(b, longer.view_mut().slice(0, 0..own, 1)?)?;
        clear(call, longer.view_mut().slice(0, own..all, 1)?).map(|()| longer)
    }
}

impl<T: Scalar> LinearOperator<T> for Damped<'_, T> {
    fn shape(&self) -> [usize; 2] {
        let [rows, columns] = self.operator.shape();
        [rows + columns, columns]
    }

    fn multiply(&self, device: &Context, x: View<'_, T>, mut y: ViewMut<'_, T>) -> Result<()> {
        let call = Call::unrecorded(device, "lsqr", 1);
        let [rows, columns] = self.operator.shape();
        let mut upper = Temporary::new(&call, &[x.shape()[0], rows])?;
        self.operator.multiply(device, x.clone(), upper.view_mut())?;
        call.transfer(upper.view(), y.view_mut().slice(1, 0..rows, 1)?)?;
        let mut lower = Temporary::<T>::copy_of(&call, x)?;
        scale(&call, self.damp.into(), lower.view_mut().into_parts())?;
        call.transfer(lower.view(), y.slice(1, rows..rows + columns, 1)?)
    }

    fn multiply_adjoint(
        &self,
        device: &Context,
        x: View<'_, T>,
        mut y: ViewMut<'_, T>,
    ) -> Result<()> {
        let call = Call::unrecorded(device, "lsqr", 1);
        let [rows, columns] = self.operator.shape();
        let upper = Temporary::<T>::copy_of(&call, x.clone().slice(1, 0..rows, 1)?)?;
        self.operator.multiply_adjoint(device, upper.view(), y.view_mut())?;
        let lower = Temporary::<T>::copy_of(&call, x.slice(1, rows..rows + columns, 1)?)?;
        axpby(&call, self.damp.into(), lower.view().into_parts(), Complex64::ONE, y.into_parts())
    }
}
