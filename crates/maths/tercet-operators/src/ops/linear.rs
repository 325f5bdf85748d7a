//! What a solver needs of an operator.

use tercet_core::{Call, Context, Error, Real, Result, Scalar, View, ViewMut, by_parts};

use super::run::sizes;
use super::{Kind, Leaf, Linearity, Operator, Space, invalid};
use crate::sparse::{Matrix, Stored};
use crate::workbench::Workbench;

/// A linear map on vectors of `T`. Implement it for your own, and pass that to a solver, or to
/// [`Operator::custom`] to combine it with others.
///
/// A sparse `Matrix`, an [`Operator`] and a `Preconditioner` implement it for the real and the complex
/// type of their precision.
pub trait LinearOperator<T: Scalar>: Sync {
    /// The numbers of rows and columns of its matrix.
    fn shape(&self) -> [usize; 2];

    /// Sets each row of `y`, which is `(count, rows)`, to the map of that row of `x`, `(count, columns)`.
    /// Tercet passes contiguous views in the device's own memory.
    fn multiply(&self, device: &Context, x: View<'_, T>, y: ViewMut<'_, T>) -> Result<()>;

    /// The same with the conjugate transpose, which only some uses need.
    fn multiply_adjoint(
        &self,
        _device: &Context,
        _x: View<'_, T>,
        _y: ViewMut<'_, T>,
    ) -> Result<()> {
        Err(invalid("this needs the adjoint, and the operator has none"))
    }

    #[doc(hidden)]
    fn structure(&self) -> Result<Structure<'_, T::Real>> {
        Ok(Structure::Opaque)
    }

    /// Its diagonal as `(len, parts)`, if it has no other entries and keeps them so.
    #[doc(hidden)]
    fn weights(&self) -> Option<View<'_, T::Real>> {
        None
    }
}

/// What more a solver may know. An operator that does not suit the type gives an error in its place.
pub enum Structure<'a, R> {
    /// Nothing.
    Opaque,
    /// It is this matrix.
    Matrix(&'a Stored<R>),
    /// It acts on complex vectors, but is linear over the real numbers only.
    OverReals,
}

impl<R> Structure<'_, R> {
    /// That of an operator which is made from a matrix whose entries have this many parts.
    pub(crate) fn of_entries<V: Scalar>(name: &str, parts: usize) -> Result<Self> {
        if parts > V::DTYPE.parts() {
            return Err(Error::invalid(format!(
                "{name}: a complex matrix needs complex vectors, not {}.",
                V::DTYPE
            )));
        }
        Ok(Self::Opaque)
    }

    /// Refuses an operator that a method with complex coefficients would get wrong.
    pub fn check_linear(&self, kernel: &str) -> Result<()> {
        match self {
            Self::OverReals => Err(Error::invalid(format!(
                "{kernel}: the operator takes a real part, so on complex vectors it is not linear. Use real vectors, or lsqr."
            ))),
            _ => Ok(()),
        }
    }
}

/// An operator, or its adjoint, as a function of `(count, n, parts)`.
pub fn by_rows<'a, T: Scalar>(
    a: &'a dyn LinearOperator<T>,
    device: &'a Context,
    adjoint: bool,
) -> impl Fn(View<'_, T::Real>, ViewMut<'_, T::Real>) -> Result<()> + 'a {
    move |x, y| {
        if adjoint {
            a.multiply_adjoint(device, x.joined()?, y.joined()?)
        } else {
            a.multiply(device, x.joined()?, y.joined()?)
        }
    }
}

impl<T: Scalar, V: Scalar<Real = T::Real>> LinearOperator<V> for Matrix<T> {
    fn shape(&self) -> [usize; 2] {
        Matrix::shape(self)
    }

    fn multiply(&self, device: &Context, x: View<'_, V>, y: ViewMut<'_, V>) -> Result<()> {
        self.apply_into(device, x.swap_axes(0, 1)?, y.swap_axes(0, 1)?)
    }

    fn multiply_adjoint(&self, device: &Context, x: View<'_, V>, y: ViewMut<'_, V>) -> Result<()> {
        self.apply_adjoint_into(device, x.swap_axes(0, 1)?, y.swap_axes(0, 1)?)
    }

    fn structure(&self) -> Result<Structure<'_, T::Real>> {
        if T::DTYPE.parts() > V::DTYPE.parts() {
            return Err(invalid(format!(
                "a {} matrix needs complex vectors, not {}",
                T::DTYPE,
                V::DTYPE
            )));
        }
        Ok(Structure::Matrix(&self.stored))
    }
}

/// Between complex vectors, a real domain is their real part.
impl<T: Scalar> LinearOperator<T> for Operator<T::Real> {
    fn shape(&self) -> [usize; 2] {
        Operator::shape(self)
    }

    fn multiply(&self, device: &Context, x: View<'_, T>, y: ViewMut<'_, T>) -> Result<()> {
        self.on_vectors_of::<T>()?.apply_into(device, x.swap_axes(0, 1)?, y.swap_axes(0, 1)?)
    }

    fn multiply_adjoint(&self, device: &Context, x: View<'_, T>, y: ViewMut<'_, T>) -> Result<()> {
        self.adjoint()?.multiply(device, x, y)
    }

    fn weights(&self) -> Option<View<'_, T::Real>> {
        self.bare_leaf()?.weights()
    }

    fn structure(&self) -> Result<Structure<'_, T::Real>> {
        let kinds = [self.domain().kind, self.codomain().kind];
        if !self.is_linear() {
            Err(invalid(format!("{self} is not linear. Take its Jacobian")))
        } else if !T::DTYPE.is_complex() && kinds.contains(&Kind::Complex) {
            Err(invalid(format!(
                "{}, so it needs complex vectors, not {}",
                self.summary(),
                T::DTYPE
            )))
        } else if T::DTYPE.is_complex()
            && kinds[0] != Kind::Any
            && (kinds.contains(&Kind::Real) || self.tree.linearity != Linearity::Full)
        {
            Ok(Structure::OverReals)
        } else {
            Ok(self.matrix().map_or(Structure::Opaque, Structure::Matrix))
        }
    }
}

impl<R: Real> Operator<R> {
    /// Whether it is linear, also under complex factors: it takes no real part, and no conjugate.
    pub fn is_complex_linear(&self) -> bool {
        matches!(
            LinearOperator::<R::Complex>::structure(self),
            Ok(Structure::Opaque | Structure::Matrix(_))
        )
    }

    /// Refuses it unless it is linear on vectors of these parts.
    pub(crate) fn check_linear_for(&self, kernel: &str, parts: usize) -> Result<()> {
        match parts {
            1 => LinearOperator::<R>::structure(self)?.check_linear(kernel),
            _ => LinearOperator::<R::Complex>::structure(self)?.check_linear(kernel),
        }
    }

    fn on_vectors_of<T: Scalar>(&self) -> Result<Self> {
        if !T::DTYPE.is_complex()
            || ![self.domain().kind, self.codomain().kind].contains(&Kind::Real)
        {
            return Ok(self.clone());
        }
        let made = self.derived.get_or_init(Default::default).get(Kind::Complex, || {
            let giving = if self.codomain().kind == Kind::Real {
                self.giving_complex()?
            } else {
                self.clone()
            };
            match self.domain().kind {
                Kind::Real => giving.compose(&Self::real_part(self.domain().shape())?),
                _ => Ok(giving),
            }
        })?;
        Ok(Self::clone(&made))
    }

    /// The same, held to the device of another operator, which it uses unseen.
    #[doc(hidden)]
    pub fn beside(&self, other: &Self) -> Result<Self> {
        let home = super::data::common_home(self.device(), other.device())?;
        Ok(self.changed(|tree| tree.home = home))
    }

    /// Your own operator, to be combined with others. A real one takes complex vectors too, a part at a time.
    pub fn custom<T: Scalar<Real = R>>(
        name: &str,
        operator: impl LinearOperator<T> + Send + 'static,
    ) -> Result<Self> {
        let (shape, kind) = (operator.shape(), Kind::of_entries(T::DTYPE.parts()));
        let linearity = if let Structure::OverReals = operator.structure()? {
            Linearity::OverReals
        } else {
            Linearity::Full
        };
        let leaf = Custom::<T> {
            name: format!("{name}({}×{})", shape[0], shape[1]),
            operator: Box::new(operator),
        };
        let made =
            Self::leaf(leaf, Space::new(&shape[1..], kind)?, Space::new(&shape[..1], kind)?)?;
        Ok(made.changed(|tree| tree.linearity = linearity))
    }
}

struct Custom<T> {
    name: String,
    operator: Box<dyn LinearOperator<T> + Send>,
}

impl<T: Scalar> Leaf<T::Real> for Custom<T> {
    fn name(&self) -> String {
        self.name.clone()
    }

    fn weights(&self) -> Option<View<'_, T::Real>> {
        self.operator.weights()
    }

    fn apply(
        &self,
        bench: &Workbench<'_, T::Real>,
        adjoint: bool,
        x: View<'_, T::Real>,
        y: ViewMut<'_, T::Real>,
    ) -> Result<()> {
        bench.as_rows(T::DTYPE.parts(), x, y, by_rows(&*self.operator, &bench.device, adjoint))
    }
}

impl<R: Real> Workbench<'_, R> {
    /// Runs `work` on `(count, n, parts)`, in which each vector of `(outer, n, inner, _)` is a row. With
    /// one part, the two of a complex vector are rows of their own.
    pub(crate) fn as_rows(
        &self,
        parts: usize,
        x: View<'_, R>,
        y: ViewMut<'_, R>,
        work: impl FnOnce(View<'_, R>, ViewMut<'_, R>) -> Result<()>,
    ) -> Result<()> {
        let ([outer, columns, inner, own], rows) = (sizes(x.shape()), y.shape()[1]);
        let (inner, count) = (inner * own / parts, outer * inner * own / parts);
        if inner == 1 {
            return work(x.reshape([count, columns, parts])?, y.reshape([count, rows, parts])?);
        }
        let (mut from, mut to) =
            (self.lease(&[count, columns, parts])?, self.lease(&[count, rows, parts])?);
        by_parts!(parts, R, transpose(self.call, [outer, columns, inner], x, from.view_mut()))?;
        work(from.view(), to.view_mut())?;
        by_parts!(parts, R, transpose(self.call, [outer, inner, rows], to.view(), y))
    }
}

/// From the contiguous `(a, b, c)` to `(a, c, b)`.
pub(crate) fn transpose<T: Scalar>(
    call: &Call<'_>,
    [a, b, c]: [usize; 3],
    source: View<'_, T::Real>,
    target: ViewMut<'_, T::Real>,
) -> Result<()> {
    let parts = T::DTYPE.parts();
    call.transfer(
        source.reshape([a, b, c, parts])?.joined::<T>()?.swap_axes(1, 2)?,
        target.reshape([a, c, b, parts])?.joined::<T>()?,
    )
}
