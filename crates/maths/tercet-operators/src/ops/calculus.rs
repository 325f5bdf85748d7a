//! Operators from other operators.

use std::sync::Arc;

use tercet_core::{Complex64, Context, Real, Result, Scalar, View};

use super::pointwise::{Pointwise, Stage};
use super::{Data, Form, Kind, Linearity, Node, Operator, Space, invalid, simplify};

/// The kinds that operators share when they take the same numbers, and give the same.
fn common_kinds<R: Real>(parts: &[Operator<R>]) -> [Kind; 2] {
    let has =
        |side: fn(&Operator<R>) -> &Space, kind| parts.iter().any(|part| side(part).kind == kind);
    let domain = [Kind::Real, Kind::Complex].into_iter().find(|&kind| has(Operator::domain, kind));
    let is_complex = has(Operator::codomain, Kind::Complex)
        || (domain == Some(Kind::Complex) && has(Operator::codomain, Kind::Any));
    domain.map_or([Kind::Any; 2], |domain| {
        [domain, if is_complex { Kind::Complex } else { Kind::Real }]
    })
}

impl<R: Real> Operator<R> {
    /// `x ↦ self(right(x))`
    ///
    /// Two shapes match if they are equal, or if one merges neighbouring axes of the other, as a flat
    /// vector does. Real numbers may go where complex ones are taken.
    pub fn compose(&self, right: &Self) -> Result<Self> {
        let (taken, given) = (self.domain(), right.codomain());
        if !taken.fits(given) || (taken.kind, given.kind) == (Kind::Real, Kind::Complex) {
            return Err(invalid(format!("{self} takes {taken}, but {right} gives {given}")));
        }
        if (taken.kind, given.kind) == (Kind::Complex, Kind::Real) {
            return simplify::chain(self, &right.giving_complex()?);
        }
        simplify::chain(self, right)
    }

    /// The same with results that are real taken as complex.
    pub(super) fn giving_complex(&self) -> Result<Self> {
        simplify::chain(&Self::real_part(self.codomain().shape())?.adjoint()?, self)
    }

    /// The parts with the same kinds, which it also returns.
    fn alike(parts: &[Self]) -> Result<(Vec<Self>, [Kind; 2])> {
        let kinds @ [domain, codomain] = common_kinds(parts);
        let conform = |part: &Self| {
            let mut part = part.clone();
            if (part.domain().kind, domain) == (Kind::Complex, Kind::Real) {
                part = part.compose(&Self::real_part(part.domain().shape())?.adjoint()?)?;
            }
            if (part.codomain().kind.or(domain), codomain) == (Kind::Real, Kind::Complex) {
                part = part.giving_complex()?;
            }
            Ok(part.between(&part.domain().of(domain), &part.codomain().of(codomain)))
        };
        Ok((parts.iter().map(conform).collect::<Result<_>>()?, kinds))
    }

    /// Two operators that must have the same spaces, and those.
    fn pair(&self, other: &Self, verb: &str) -> Result<(Vec<Self>, [Space; 2])> {
        let (both, kinds) = Self::alike(&[self.clone(), other.clone()])?;
        let finer = |side: fn(&Self) -> &Space, kind| {
            let (own, others) = (side(self), side(other));
            own.fits(others)
                .then(|| if others.shape.len() > own.shape.len() { others } else { own }.of(kind))
        };
        match finer(Self::domain, kinds[0]).zip(finer(Self::codomain, kinds[1])) {
            Some(spaces) => Ok((both, spaces.into())),
            None => Err(invalid(format!(
                "{}, and {}, so they cannot be {verb}",
                self.summary(),
                other.summary()
            ))),
        }
    }

    /// `x ↦ self(x) + other(x)`
    pub fn plus(&self, other: &Self) -> Result<Self> {
        let (terms, [domain, codomain]) = self.pair(other, "added")?;
        simplify::sum(&terms, domain, codomain)
    }

    /// `x ↦ self(x) − other(x)`
    pub fn minus(&self, other: &Self) -> Result<Self> {
        self.plus(&other.times(-Complex64::ONE))
    }

    /// `x ↦ self(x)·other(x)`, element by element. It is not linear.
    pub fn hadamard(&self, other: &Self) -> Result<Self> {
        let (sides, [domain, codomain]) = self.pair(other, "multiplied")?;
        Self::new(Node::Composite(Form::Hadamard, sides), domain, codomain)
    }

    /// `x ↦ factor·self(x)`. It is complex if the factor has an imaginary part.
    pub fn scaled(&self, factor: impl Into<Complex64>) -> Result<Self> {
        let factor = factor.into();
        let size = R::of(factor.l1_norm());
        if !(size.is_normal() || factor == Complex64::ZERO) {
            return Err(invalid(format!(
                "the factor {factor:e} is not finite, or is outside the range of {}",
                R::DTYPE
            )));
        }
        let space = self.codomain().of(if factor.im == 0.0 { Kind::Any } else { Kind::Complex });
        let node = if factor == Complex64::ZERO { Node::Zero } else { Node::Identity };
        Self::new(node, space.clone(), space)?.times(factor).compose(self)
    }

    /// `x ↦ self(x) + offset`, which is affine. The offset is copied, and has the codomain's shape.
    pub fn shifted<T: Scalar<Real = R>>(
        &self,
        device: &Context,
        offset: View<'_, T>,
    ) -> Result<Self> {
        let space = Space::new(offset.shape(), Kind::of_entries(T::DTYPE.parts()))?;
        if !space.fits(self.codomain()) {
            return Err(invalid(format!(
                "{self} gives {}, but the offset has the shape {:?}",
                self.codomain(),
                offset.shape()
            )));
        }
        let (space, stage) =
            (self.codomain().of(space.kind), Stage::Shift(Data::copy_of(device, offset)?));
        Self::new(Node::Pointwise(Arc::new(Pointwise::new(vec![stage]))), space.clone(), space)?
            .compose(self)
    }

    /// The conjugate transpose. Where one side is real and the other complex, it is the adjoint under
    /// the real part of the inner product.
    pub fn adjoint(&self) -> Result<Self> {
        let made = self.derived.get_or_init(Default::default).get((), || self.turned())?;
        Ok(Self::clone(&made))
    }

    fn turned(&self) -> Result<Self> {
        let (factor, domain, codomain) = (self.tree.factor, self.domain(), self.codomain());
        if !self.is_linear() {
            return Err(invalid(format!(
                "{self} is not linear, so it has no adjoint. Take its Jacobian"
            )));
        }
        let node = match &self.tree.node {
            Node::Diagonal(data, conjugate) => {
                Node::Diagonal(data.clone(), !conjugate && data.parts() == 2)
            }
            Node::Leaf(leaf, adjoint) => Node::Leaf(leaf.clone(), !adjoint),
            Node::Composite(form, parts) => {
                let mut parts = parts.iter().map(Self::adjoint).collect::<Result<Vec<_>>>()?;
                if *form == Form::Chain {
                    parts.reverse();
                }
                Node::Composite(
                    if let Form::Stack([a, b]) = *form { Form::Stack([b, a]) } else { *form },
                    parts,
                )
            }
            other => other.clone(),
        };
        let turned = self.unscaled().between(codomain, domain).changed(|tree| tree.node = node);
        if factor.im == 0.0 || self.tree.linearity == Linearity::Full {
            return Ok(turned.times(factor.conj()));
        }
        let scalar = Self::new(Node::Identity, codomain.clone(), codomain.clone())?;
        simplify::chain(&turned, &scalar.times(factor.conj()))
    }

    /// The parts one above the other: `x ↦ (a(x), b(x), …)`. Equal codomains get a new first axis, and
    /// others are joined flat.
    pub fn vstack(parts: &[Self]) -> Result<Self> {
        Self::stack(parts, [false, true])
    }

    /// The parts side by side: `(x, y, …) ↦ a(x) + b(y) + …`
    pub fn hstack(parts: &[Self]) -> Result<Self> {
        Self::stack(parts, [true, false])
    }

    /// The parts along the diagonal: `(x, y, …) ↦ (a(x), b(y), …)`
    pub fn block_diag(parts: &[Self]) -> Result<Self> {
        Self::stack(parts, [true, true])
    }

    pub(super) fn stack(parts: &[Self], splits: [bool; 2]) -> Result<Self> {
        let first = parts.first().ok_or_else(|| invalid("a stack needs one operator or more"))?;
        let (alike, kinds) = Self::alike(parts)?;
        let joined = |side: fn(&Self) -> &Space, index: usize| {
            let own = side(first);
            let shape = match parts.iter().find(|part| !side(part).fits(own)) {
                Some(part) if !splits[index] => {
                    return Err(invalid(format!(
                        "{}, and {}, so they cannot be stacked so",
                        first.summary(),
                        part.summary()
                    )));
                }
                _ if !splits[index] => own.shape.clone(),
                _ if parts.iter().all(|part| side(part).shape == own.shape) => {
                    [&[parts.len()], own.shape()].concat()
                }
                _ => {
                    vec![parts.iter().map(|part| side(part).size()).fold(0, usize::saturating_add)]
                }
            };
            Space::new(&shape, kinds[index])
        };
        let (domain, codomain) = (joined(Self::domain, 0)?, joined(Self::codomain, 1)?);
        match &alike[..] {
            [only] => Ok(only.between(&domain, &codomain)),
            _ => Self::new(Node::Composite(Form::Stack(splits), alike), domain, codomain),
        }
    }

    /// The same on each member of a batch, whose axes stand before and after its own.
    pub fn batched(&self, before: &[usize], after: &[usize]) -> Result<Self> {
        let wider =
            |space: &Space| Space::new(&[before, space.shape(), after].concat(), space.kind);
        let (domain, codomain) = (wider(self.domain())?, wider(self.codomain())?);
        let repeats = [Space::any(before)?.size(), Space::any(after)?.size()];
        simplify::along(self, repeats, domain, codomain)
    }

    /// The same along one axis of arrays of this shape. It takes vectors of that axis's extent.
    pub fn along(&self, shape: &[usize], axis: usize) -> Result<Self> {
        if Space::any(shape)?.extent(axis)? != self.domain().size() {
            return Err(invalid(format!(
                "{self} takes {}, which axis {axis} of {shape:?} does not hold",
                self.domain()
            )));
        }
        let flat = |space: &Space| Space::new(&[space.size()], space.kind);
        self.between(&flat(self.domain())?, &flat(self.codomain())?)
            .batched(&shape[..axis], &shape[axis + 1..])
    }

    /// The Kronecker product: itself on the leading axes, and `other` on the trailing ones.
    pub fn kron(&self, other: &Self) -> Result<Self> {
        if let Some(side) = [self, other].into_iter().find(|side| !side.is_linear()) {
            return Err(invalid(format!("{side} is not linear, so it has no Kronecker product")));
        }
        self.batched(&[], other.codomain().shape())?
            .compose(&other.batched(self.domain().shape(), &[])?)
    }
}
