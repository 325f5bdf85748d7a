//! Applying an operator to a vector, a block of vectors or an array of its domain's shape.

use smallvec::{SmallVec, smallvec};
use tercet::ops::{Kind, Operator, Space};
use tercet::{Context, DType};

use crate::array::Array;
use crate::either::Either;
use crate::error::{Result, refuse};
use crate::promotion::floating;
use crate::session::Session;
use crate::shape::{Shape, Tuple};
use crate::{with_parts, with_real};

/// The domain and the codomain of an operator.
pub fn spaces(operator: &Either) -> Result<[&Space; 2]> {
    with_real!(operator.real, R => operator.get::<Operator<R>>().map(|a| [a.domain(), a.codomain()]))
}

/// An operator as a formula, for messages.
pub(super) fn expression(operator: &Either) -> Result<String> {
    with_real!(operator.real, R => operator.get::<Operator<R>>().map(ToString::to_string))
}

/// The type of a solver's vectors. It has the precision of `a`, and is complex if an operator or an array is.
pub fn vector_type(a: &Either, others: &[Option<&Either>], arrays: &[&Array]) -> Result<DType> {
    let mut is_complex = arrays.iter().any(|array| array.element().is_complex());
    for operator in others.iter().copied().flatten().chain([a]) {
        is_complex |= spaces(operator)?.iter().any(|space| space.kind() == Kind::Complex);
    }
    Ok(floating(is_complex, a.real.is_double()))
}

/// Whether it is a block of the caller's own whose columns are contiguous, and whose rows are not.
fn is_column_major(array: &Array) -> bool {
    array.ndim() == 2
        && array.home().is_none()
        && !array.layout().is_contiguous()
        && array.transposed().is_ok_and(|rows| rows.layout().is_contiguous())
}

/// The types and the shape of a product `y = Ax`.
pub(super) struct Product<'a> {
    pub kernel: &'a str,
    pub x_type: DType,
    pub y_type: DType,
    pub y_shape: Shape,
    /// Whether `x` has a vector in each column.
    pub is_block: bool,
}

impl<'a> Session<'a> {
    /// An operand of an operator that computes in `dtype`. Nothing is narrowed.
    pub(super) fn operand(&'a self, name: &str, array: &Array, dtype: DType) -> Result<Array> {
        let array = self.floating(name, array)?;
        if array.dtype()?.is_double() && !dtype.is_double() {
            refuse!(Type, "{name} is {}, and would be narrowed to {dtype}.", array.element());
        }
        self.widened(name, &array, dtype)
    }

    /// Has `multiply` fill `y` from `x`. A column-major block gives a column-major result, so that neither is copied.
    pub(super) fn multiply(
        &'a self,
        product: Product<'_>,
        x: &Array,
        out: &[Array],
        multiply: impl FnOnce(&Context, &Array, &mut Array) -> Result<()>,
    ) -> Result<Array> {
        let Product { kernel, x_type, y_type, mut y_shape, is_block } = product;
        let by_columns = is_block
            && is_column_major(x)
            && out.iter().all(|y| is_column_major(y) && *y.shape() == *y_shape);
        let turned =
            |array: &Array| if by_columns { array.transposed() } else { Ok(array.clone()) };
        if by_columns {
            y_shape.reverse();
        }
        let x = self.operand("x", &turned(x)?, x_type)?;
        let out = out.iter().map(turned).collect::<Result<SmallVec<[_; 1]>>>()?;
        let (site, outputs) =
            self.prepare(kernel, &[&x], &[(y_shape, y_type.into())], &out, || Ok(None))?;
        multiply(&site.context, &turned(&x)?, &mut turned(&outputs.targets[0])?)?;
        turned(&outputs.finish_one(self)?)
    }

    /// The operator's value for a vector `(n)`, for each column of `(n, k)`, or for an array of its domain's shape.
    ///
    /// Where `x` could be either, `is_shaped` takes it for the last.
    pub fn apply_operator(
        &'a self,
        operator: &Either,
        x: &Array,
        is_shaped: bool,
        out: &[Array],
    ) -> Result<Array> {
        let [domain, codomain] = spaces(operator)?;
        let columns = domain.size();
        let is_block = x.ndim() == 2 && x.shape()[0] == columns && !is_shaped;
        if !(is_block || x.shape() == [columns] || x.shape() == domain.shape()) {
            refuse!(
                Value,
                "operator: {} takes a vector ({columns},), a block ({columns}, k) or an array {}, not {}.",
                expression(operator)?,
                Tuple(domain.shape()),
                Tuple(x.shape())
            );
        }
        let takes_complex = x.element().is_complex();
        if takes_complex && domain.kind() == Kind::Real {
            refuse!(
                Type,
                "operator: {} takes real arrays, not {}.",
                expression(operator)?,
                x.element()
            );
        }
        let gives_complex =
            codomain.kind() == Kind::Complex || (codomain.kind() != Kind::Real && takes_complex);
        let product = Product {
            kernel: "operator",
            x_type: floating(takes_complex, operator.real.is_double()),
            y_type: floating(gives_complex, operator.real.is_double()),
            y_shape: match *x.shape() {
                [_, count] if is_block => smallvec![codomain.size(), count],
                [_] if !is_shaped => smallvec![codomain.size()],
                _ => codomain.shape().into(),
            },
            is_block,
        };
        self.multiply(product, x, out, |device, x, y| {
            with_real!(operator.real, R => with_parts!(takes_complex, R, T => with_parts!(gives_complex, R, U => {
                Ok(operator.get::<Operator<R>>()?.apply_into(device, x.view::<T>()?, y.view_mut::<U>()?)?)
            })))
        })
    }
}
