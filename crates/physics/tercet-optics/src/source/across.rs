//! The transforms across a beam.

use tercet_arrays::fft::{Normalization, Plan};
use tercet_arrays::temporary::Temporary;
use tercet_core::{Call, Real, Result, Scalar, View, ViewMut};
use tercet_linalg::stack::{set_product, weighed_by};

use super::send;
use crate::Transverse;
use crate::propagation::Profile;

/// A matrix in the backend's memory. A real one takes half the work, and also serves real fields.
pub enum Matrix<R: Real> {
    Real(Temporary<R>),
    Complex(Temporary<R::Complex>),
}

fn is_real(profile: &Profile) -> bool {
    profile.pieces().coefficients.iter().all(|value| value.im == 0.0)
}

impl<R: Real> Matrix<R> {
    /// The value of a profile at `z`.
    pub fn new(call: &Call<'_>, (profile, is_real): (&Profile, bool), z: f64) -> Result<Self> {
        if profile.is_constant() && is_real {
            let values: Vec<_> =
                profile.pieces().coefficients.iter().map(|value| value.re).collect();
            return send(call, &values).map(Self::Real);
        }
        let values = profile.on_device::<R>(call, z)?;
        if !is_real {
            return Ok(Self::Complex(values));
        }
        Temporary::copy_of(call, values.view().into_parts().slice(1, 0..1, 1)?).map(Self::Real)
    }

    /// Sets `y` to the matrix times `x`. Both are contiguous, and `(batch, rows, columns)`.
    pub fn apply<T: Scalar<Real = R>>(
        &self,
        call: &Call<'_>,
        x: View<'_, T>,
        y: ViewMut<'_, T>,
    ) -> Result<()> {
        let ([batch, inner, columns], rows) = ([0, 1, 2].map(|axis| x.shape()[axis]), y.shape()[1]);
        let (x, y, numbers) = (x.into_parts(), y.into_parts(), columns * T::DTYPE.parts());
        match self {
            Self::Real(own) => set_product(
                call,
                y.reshape([batch, rows, numbers])?,
                own.view().reshape([rows, inner])?,
                x.reshape([batch, inner, numbers])?,
            ),
            Self::Complex(own) => {
                set_product(call, y.joined()?, own.view().reshape([rows, inner])?, x.joined()?)
            }
        }
    }
}

pub struct Across<'a, R: Real> {
    transverse: &'a Transverse,
    /// Unitary, along the second of three axes: for the leading axis of the state, and for the next.
    pub plans: [Plan; 2],
    pub is_real: bool,
    /// Those to the nodes and back, unless there are none or they vary.
    constant: Option<[Matrix<R>; 2]>,
}

impl<'a, R: Real> Across<'a, R> {
    pub fn new(call: &Call<'_>, transverse: &'a Transverse) -> Result<Self> {
        let Transverse { rows, matrices, .. } = transverse;
        matrices.iter().try_for_each(|own| own.admit::<R>(call, "the modes"))?;
        let plans = [0, 1]
            .map(|axis| Plan::new([rows[axis]]).axes([1]).normalization(Normalization::Ortho));
        let mut across =
            Self { transverse, plans, is_real: matrices.iter().all(is_real), constant: None };
        if matrices.iter().all(Profile::is_constant) {
            across.constant = across.matrices_at(call, 0.0)?;
        }
        Ok(across)
    }

    fn matrices_at(&self, call: &Call<'_>, z: f64) -> Result<Option<[Matrix<R>; 2]>> {
        let [there, back] = &self.transverse.matrices[..] else { return Ok(None) };
        let [there, back] = [there, back].map(|own| Matrix::new(call, (own, self.is_real), z));
        Ok(Some([there?, back?]))
    }

    /// Shows `see` the matrices at `z`, if the leading axis has any.
    pub fn with_matrices<O>(
        &self,
        call: &Call<'_>,
        z: f64,
        see: impl FnOnce(Option<&[Matrix<R>; 2]>) -> Result<O>,
    ) -> Result<O> {
        match &self.constant {
            Some(matrices) => see(Some(matrices)),
            None => see(self.matrices_at(call, z)?.as_ref()),
        }
    }

    /// From the spectra of fields as a user has them.
    pub fn to_state(
        &self,
        call: &Call<'_>,
        samples: Temporary<R::Complex>,
    ) -> Result<Temporary<R::Complex>> {
        self.convert(call, samples.view(), false)
    }

    pub fn to_samples(
        &self,
        call: &Call<'_>,
        u: View<'_, R::Complex>,
    ) -> Result<Temporary<R::Complex>> {
        self.convert(call, u, true)
    }

    fn convert(
        &self,
        call: &Call<'_>,
        x: View<'_, R::Complex>,
        is_inverse: bool,
    ) -> Result<Temporary<R::Complex>> {
        let (&Transverse { rows: [lead, across, _], cell, is_sampled, .. }, device) =
            (self.transverse, &call.within());
        let (members, mut y) = (x.shape()[0], Temporary::new(call, x.shape())?);
        let rest = x.layout().len() / (members * lead);
        let leading = [members, lead, rest];
        if let Some(matrices) = self.constant.as_ref().filter(|_| is_sampled) {
            matrices[usize::from(!is_inverse)].apply(
                call,
                x.reshape(leading)?,
                y.view_mut().reshape(leading)?,
            )?;
            return Ok(y);
        }
        let (ones, factor) =
            (send::<R>(call, &vec![1.0; rest])?, cell.powf(if is_inverse { -0.5 } else { 0.5 }));
        weighed_by(call, (factor, ones.view()), x, y.view_mut(), false)?;
        let axes = [
            (self.transverse.matrices.is_empty(), leading),
            (across > 1, [members * lead, across, rest / across]),
        ];
        for (plan, (_, shape)) in self.plans.iter().zip(axes).filter(|own| own.1.0) {
            let y = y.view_mut().reshape(shape)?;
            if is_inverse { plan.ifft_in_place(device, y) } else { plan.fft_in_place(device, y) }?;
        }
        Ok(y)
    }
}
