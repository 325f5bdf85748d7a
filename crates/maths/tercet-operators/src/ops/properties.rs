//! What is known about an operator from the way it is made.

use tercet_core::{Complex64, Real, Result};

use super::simplify::same_node;
use super::{Form, Node, Operator};

/// What is known of an operator. A property that is false may still hold.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Properties {
    /// It only multiplies each element by a number.
    pub diagonal: bool,
    /// Its adjoint is its inverse.
    pub orthogonal: bool,
    /// It is its own adjoint.
    pub hermitian: bool,
    /// It is Hermitian, with no negative eigenvalue.
    pub positive: bool,
}

impl Properties {
    const ALL: Self = Self { diagonal: true, orthogonal: true, hermitian: true, positive: true };

    /// Sets [`orthogonal`](field@Self::orthogonal).
    #[must_use]
    pub fn orthogonal(self, orthogonal: bool) -> Self {
        Self { orthogonal, ..self }
    }

    /// Sets [`hermitian`](field@Self::hermitian).
    #[must_use]
    pub fn hermitian(self, hermitian: bool) -> Self {
        Self { hermitian, ..self }
    }

    /// Sets [`positive`](field@Self::positive), which makes it Hermitian too.
    #[must_use]
    pub fn positive(self, positive: bool) -> Self {
        Self { positive, hermitian: self.hermitian || positive, ..self }
    }

    /// Of a multiple of the identity.
    fn of_number<R: Real>(number: Complex64) -> Self {
        let orthogonal = (number.norm_sqr() - 1.0).abs() <= 4.0 * R::epsilon().widen();
        Self {
            diagonal: true,
            orthogonal,
            hermitian: number.im == 0.0,
            positive: number.im == 0.0 && number.re >= 0.0,
        }
    }

    pub(super) fn combined(self, other: Self, by: fn(bool, bool) -> bool) -> Self {
        Self {
            diagonal: by(self.diagonal, other.diagonal),
            orthogonal: by(self.orthogonal, other.orthogonal),
            hermitian: by(self.hermitian, other.hermitian),
            positive: by(self.positive, other.positive),
        }
    }

    fn and(self, other: Self) -> Self {
        self.combined(other, |a, b| a && b)
    }
}

impl<R: Real> Operator<R> {
    /// What follows from its parts. It reads the entries of diagonals and matrices, and so may wait for a GPU.
    pub fn properties(&self) -> Result<Properties> {
        let (none, [rows, columns]) = (Properties::default(), self.shape());
        if !self.is_linear() || rows != columns || self.domain().kind != self.codomain().kind {
            return Ok(none);
        }
        let all = |parts: &[Self]| {
            parts.iter().try_fold(Properties::ALL, |known, part| Ok(known.and(part.properties()?)))
        };
        let own = match &self.tree.node {
            Node::Zero => return Ok(Properties::of_number::<R>(Complex64::ZERO)),
            Node::Identity => Properties::ALL,
            Node::Diagonal(data, _) => {
                let entries = (0..rows).map(data.reader()?);
                entries.map(Properties::of_number::<R>).fold(Properties::ALL, Properties::and)
            }
            Node::Leaf(leaf, _) => leaf.properties()?.orthogonal(leaf.isometry() == [true; 2]),
            Node::Composite(Form::Along(_) | Form::Stack([true, true]), parts) => all(parts)?,
            Node::Composite(Form::Sum, terms) => {
                let known = all(terms)?.orthogonal(false);
                let is_matched = |term: &Self| -> Result<bool> {
                    Ok(term.properties()?.hermitian
                        || terms.iter().try_fold(false, |found, other| {
                            Ok(found || is_adjoint(term, other)?)
                        })?)
                };
                known.hermitian(
                    known.hermitian
                        || terms
                            .iter()
                            .try_fold(true, |so_far, term| Ok(so_far && is_matched(term)?))?,
                )
            }
            // BᴴAB is Hermitian, or positive, if A is.
            Node::Composite(Form::Chain, stages) => {
                let (mut middle, known) = (&stages[..], all(stages)?);
                while let [first, inside @ .., last] = middle
                    && is_adjoint(first, last)?
                {
                    middle = inside;
                }
                let centre = if middle.len() <= 1 { all(middle)? } else { none };
                Properties { hermitian: centre.hermitian, positive: centre.positive, ..known }
            }
            _ => none,
        };
        Ok(own.and(Properties::of_number::<R>(self.tree.factor)))
    }
}

fn is_adjoint<R: Real>(a: &Operator<R>, b: &Operator<R>) -> Result<bool> {
    let turned = a.adjoint()?;
    Ok(turned.tree.factor == b.tree.factor && same_node(&turned, b))
}
