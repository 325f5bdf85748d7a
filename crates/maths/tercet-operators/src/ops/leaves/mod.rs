//! The operators that others are made of, and their constructors.

mod convolution;
mod difference;
mod fourier;
mod indexing;
mod lbfgs;
mod matrices;
mod nufft;
mod wavelet;

pub use convolution::ConvolutionMode;
pub use difference::Difference;
pub use lbfgs::Lbfgs;

use tercet_core::{Real, Result, View, ViewMut};

use super::{Kind, Leaf, Linearity, Node, Operator, Properties, Space, invalid};
use crate::sparse::Stored;
use crate::workbench::Workbench;

/// An expression that goes by a name of its own, and of which more may be known than it shows.
struct Named<R: Real> {
    name: String,
    /// The expression, and its adjoint.
    ways: [Operator<R>; 2],
    isometry: [bool; 2],
    promised: Properties,
}

impl<R: Real> Leaf<R> for Named<R> {
    fn name(&self) -> String {
        self.name.clone()
    }

    fn adjoint_name(&self) -> String {
        if self.name.contains(" @ ") || self.name.contains(") + ") {
            format!("({}).H", self.name)
        } else {
            self.name() + ".H"
        }
    }

    fn apply(
        &self,
        bench: &Workbench<'_, R>,
        adjoint: bool,
        x: View<'_, R>,
        y: ViewMut<'_, R>,
    ) -> Result<()> {
        let way = &self.ways[usize::from(adjoint && !self.promised.hermitian)];
        if way.domain().kind != Kind::Real || way.codomain().kind != Kind::Real {
            return bench.set(way, x, y);
        }
        // A real map takes the parts of a complex vector as two vectors.
        let [from, to] =
            [x.shape(), y.shape()].map(|shape| [shape[0], shape[1], shape[2] * shape[3], 1]);
        bench.set(way, x.reshape(from)?, y.reshape(to)?)
    }

    fn isometry(&self) -> [bool; 2] {
        self.isometry
    }

    fn properties(&self) -> Result<Properties> {
        Ok(self.ways[0].properties()?.combined(self.promised, |a, b| a || b))
    }

    fn matrix(&self) -> Option<&Stored<R>> {
        self.ways[0].matrix()
    }
}

impl<R: Real> Operator<R> {
    /// The identity.
    pub fn identity(shape: &[usize]) -> Result<Self> {
        Self::reshape(shape, shape)
    }

    /// The same elements under another shape. It costs nothing within an expression.
    pub fn reshape(from: &[usize], to: &[usize]) -> Result<Self> {
        let (domain, codomain) = (Space::any(from)?, Space::any(to)?);
        if domain.size() != codomain.size() {
            return Err(invalid(format!("the shape {from:?} cannot become {to:?}")));
        }
        Self::new(Node::Identity, domain, codomain)
    }

    /// The map of everything to zero.
    pub fn zero(from: &[usize], to: &[usize]) -> Result<Self> {
        Self::new(Node::Zero, Space::any(from)?, Space::any(to)?)
    }

    /// The same operator, with your word for what cannot be seen from its parts. Nothing is checked, and
    /// an orthogonal one then cancels against its adjoint.
    pub fn assuming(&self, properties: Properties) -> Result<Self> {
        if self.shape()[0] != self.shape()[1] || self.domain().kind != self.codomain().kind {
            return Err(invalid(format!("{}, so it is not square", self.summary())));
        }
        let is_sum = matches!(self.tree.node, Node::Composite(super::Form::Sum, _));
        self.wrapped(
            if is_sum { format!("({self})") } else { self.to_string() },
            [properties.orthogonal; 2],
            properties,
        )
    }

    /// The same operator between arrays of other shapes with the same sizes.
    #[doc(hidden)]
    pub fn with_shapes(&self, from: &[usize], to: &[usize]) -> Result<Self> {
        let (domain, codomain) =
            (Space::new(from, self.domain().kind)?, Space::new(to, self.codomain().kind)?);
        if [codomain.size(), domain.size()] != self.shape() {
            return Err(invalid(format!("{}, not {from:?} to {to:?}", self.summary())));
        }
        Ok(self.between(&domain, &codomain))
    }

    /// The same operator, held to complex numbers where it left that open.
    #[doc(hidden)]
    #[must_use]
    pub fn on_complex(&self) -> Self {
        let [domain, codomain] =
            [self.domain(), self.codomain()].map(|space| space.of(space.kind.or(Kind::Complex)));
        self.between(&domain, &codomain)
    }

    /// The same linear operator, printed by a name.
    fn named(&self, name: String) -> Result<Self> {
        self.wrapped(name, [false; 2], Properties::default())
    }

    fn wrapped(&self, name: String, isometry: [bool; 2], promised: Properties) -> Result<Self> {
        let leaf = Named { name, ways: [self.clone(), self.adjoint()?], isometry, promised };
        let made = Self::leaf(leaf, self.domain().clone(), self.codomain().clone())?;
        let own = &self.tree;
        Ok(made.changed(|tree| {
            (tree.linearity, tree.home, tree.widest) =
                (own.linearity, own.home.clone(), own.widest);
            (tree.nodes, tree.depth) = (own.nodes, own.depth + 1);
        }))
        .and_then(|made| {
            if made.tree.depth > super::MAX_DEPTH {
                Err(invalid("the expression is nested too deep"))
            } else {
                Ok(made)
            }
        })
    }

    /// A named map between real arrays, now for complex ones too.
    fn for_any_kind(&self) -> Self {
        let made = self.between(&self.domain().of(Kind::Any), &self.codomain().of(Kind::Any));
        made.changed(|tree| tree.linearity = Linearity::Full)
    }

    /// One operator on vectors along each of some axes in turn, given the axis and its extent.
    fn along_each(
        shape: &[usize],
        axes: &[usize],
        make: impl Fn(usize, usize) -> Result<Self>,
    ) -> Result<Self> {
        axes.iter().try_fold(Self::identity(shape)?, |so_far, &axis| {
            let reached = so_far.codomain();
            make(axis, reached.extent(axis)?)?.along(reached.shape(), axis)?.compose(&so_far)
        })
    }
}

/// A member's shape between the `outer` and `inner` of `(outer, n, inner, parts)`, and then the parts.
/// An inner extent of 1 is left out, since kernels are fastest along the last axis.
fn unfolded(flat: &[usize], member: &[usize]) -> smallvec::SmallVec<[usize; 8]> {
    let inner = Some(flat[2]).filter(|&inner| inner > 1);
    [flat[0]].into_iter().chain(member.iter().copied()).chain(inner).chain([flat[3]]).collect()
}
