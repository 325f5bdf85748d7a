//! Arguments and destinations of calls on traced functions.

use tercet_core::{Array, Complex32, Complex64, Error, Real, Result, Scalar, View, ViewMut};

/// An argument of a traced function: one number for all members, or an array with one for each.
///
/// Make it with `into()` from a number, a slice, a `Vec`, a [`View`] or an [`Array`]. The arrays of
/// a call broadcast to its batch. A complex argument feeds two inputs of the function.
#[derive(Clone, Debug)]
pub struct Arg<'a, R: Real> {
    #[doc(hidden)]
    pub kind: Kind<'a, R>,
    #[doc(hidden)]
    pub is_complex: bool,
}

/// What an argument holds.
#[derive(Clone, Debug)]
pub enum Kind<'a, R: Real> {
    /// The same real and imaginary part for every member.
    Number([R; 2]),
    /// With a member's parts on the last axis.
    Array(View<'a, R>),
}

impl<'a, R: Real> Arg<'a, R> {
    /// An array whose last axis belongs to each member, and feeds one input after another.
    ///
    /// If it is complex, that axis must have no gaps.
    pub fn vector<T: Scalar<Real = R>>(view: View<'a, T>) -> Result<Self> {
        let (parts, axes) = (T::DTYPE.parts(), view.shape().len());
        let view = view.into_parts();
        let (mut shape, mut strides) =
            (view.shape()[..axes].to_vec(), view.layout().strides()[..axes].to_vec());
        let (Some(len), Some(stride)) = (shape.last_mut(), strides.last_mut()) else {
            return Err(Error::invalid("a vector needs an axis, but the array has none."));
        };
        if parts == 2 {
            if *len > 1 && *stride != 2 && !view.layout().is_empty() {
                return Err(Error::invalid(
                    "a complex vector must have no gaps along its last axis. Copy it.",
                ));
            }
            (*len, *stride) = (2 * *len, 1);
        }
        Ok(Self { kind: Kind::Array(view.rearranged(&shape, &strides)?), is_complex: parts == 2 })
    }

    /// A setting, as an input that recompiles nothing.
    #[doc(hidden)]
    pub fn setting(value: f64) -> Self {
        Self::number(R::of(value))
    }

    /// A number of any of the four types.
    #[doc(hidden)]
    pub fn number<T: Scalar<Real = R>>(value: T) -> Self {
        Self { kind: Kind::Number([value.real(), value.imag()]), is_complex: T::DTYPE.is_complex() }
    }

    /// How many inputs it feeds.
    pub fn parts(&self) -> usize {
        match &self.kind {
            Kind::Number(_) => 1 + usize::from(self.is_complex),
            Kind::Array(view) => view.shape()[view.shape().len() - 1],
        }
    }

    /// Its axes that belong to the batch.
    pub fn batch_shape(&self) -> &[usize] {
        match &self.kind {
            Kind::Number(_) => &[],
            Kind::Array(view) => &view.shape()[..view.shape().len() - 1],
        }
    }

    /// The argument, if it is one real number for each member.
    pub fn real(self, kernel: &str, name: &str) -> Result<Self> {
        if self.parts() == 1 {
            Ok(self)
        } else {
            Err(Error::invalid(format!(
                "{kernel}: {name} must be one real number for each member."
            )))
        }
    }

    /// Whether it may hold an infinity. An array on a device is not looked at.
    pub fn may_be_infinite(&self) -> bool {
        match &self.kind {
            Kind::Number([value, _]) => value.is_infinite(),
            Kind::Array(view) => view.host_memory().map_or(true, |data| {
                data[view.layout().span()].iter().any(|value| value.is_infinite())
            }),
        }
    }
}

macro_rules! numbers {
    ($($type:ty: $real:ty),*) => {$(
        impl From<$type> for Arg<'_, $real> {
            fn from(value: $type) -> Self {
                Self::number(value)
            }
        }
    )*};
}

numbers!(f32: f32, f64: f64, Complex32: f32, Complex64: f64);

impl<'a, T: Scalar> From<View<'a, T>> for Arg<'a, T::Real> {
    fn from(view: View<'a, T>) -> Self {
        Self { kind: Kind::Array(view.into_parts()), is_complex: T::DTYPE.is_complex() }
    }
}

impl<'a, T: Scalar> From<&'a Array<T>> for Arg<'a, T::Real> {
    fn from(array: &'a Array<T>) -> Self {
        array.view().into()
    }
}

impl<'a, T: Scalar> From<&'a [T]> for Arg<'a, T::Real> {
    fn from(values: &'a [T]) -> Self {
        View::from_slice(values, [values.len()]).expect("a slice fills its own length").into()
    }
}

impl<'a, T: Scalar> From<&'a Vec<T>> for Arg<'a, T::Real> {
    fn from(values: &'a Vec<T>) -> Self {
        values.as_slice().into()
    }
}

impl<'a, T: Scalar, const N: usize> From<&'a [T; N]> for Arg<'a, T::Real> {
    fn from(values: &'a [T; N]) -> Self {
        values.as_slice().into()
    }
}

/// A destination for a traced function's results. Make it with `into()` from a [`ViewMut`].
///
/// Its leading axes are the batch. It takes one output of the function for each real number that
/// it holds for a member.
#[derive(Debug)]
pub struct Output<'a, R: Real>(pub(crate) ViewMut<'a, R>);

impl<'a, T: Scalar> From<ViewMut<'a, T>> for Output<'a, T::Real> {
    fn from(view: ViewMut<'a, T>) -> Self {
        Self(view.into_parts())
    }
}

impl<'a, T: Scalar> From<&'a mut Array<T>> for Output<'a, T::Real> {
    fn from(array: &'a mut Array<T>) -> Self {
        array.view_mut().into()
    }
}
