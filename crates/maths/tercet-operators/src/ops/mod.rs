//! Matrix-free operators.
//!
//! An [`Operator`] is a tree that never changes. Its leaves ([`leaves`]) call the contracts, and its other
//! nodes only arrange them. Each combinator ([`calculus`]) checks its operands and shortens the result
//! ([`simplify`]). An adjoint is carried down to the leaves at once, so [`run`] goes one way only.

mod apply;
mod calculus;
mod data;
mod display;
mod jacobian;
mod leaves;
mod linear;
mod pointwise;
mod probes;
mod properties;
mod run;
mod simplify;
mod space;

use std::any::Any;
use std::sync::{Arc, OnceLock};

pub(crate) use data::Data;
use pointwise::Pointwise;
use tercet_arrays::temporary::Workspace;
use tercet_core::{Cache, Complex64, Context, Error, Real, Result, View, ViewMut};

use crate::sparse::Stored;
use crate::workbench::Workbench;

pub use leaves::{ConvolutionMode, Difference, Lbfgs};
pub use linear::by_rows;
pub(crate) use linear::transpose;
pub use linear::{LinearOperator, Structure};
pub use properties::Properties;
pub use space::{Kind, Space};

/// Far beyond any expression that is written out, and safe for a thread's stack.
const MAX_DEPTH: usize = 100;

/// A part that occurs twice counts twice, since it is applied twice.
const MAX_NODES: usize = 1 << 20;

/// A map between arrays of precision `R`, which is applied without forming its matrix.
///
/// It runs on any backend, unless it was made from arrays on a GPU, where it then stays. It is cheap to
/// clone, can be shared between threads, and keeps its working arrays from one call to the next.
#[derive(Clone)]
pub struct Operator<R: Real> {
    tree: Arc<Tree<R>>,
    work: Arc<Workspace<R>>,
    /// Its adjoint, and its forms for complex vectors.
    derived: Arc<OnceLock<Cache>>,
}

/// `factor·node`
#[derive(Clone)]
struct Tree<R: Real> {
    node: Node<R>,
    factor: Complex64,
    domain: Space,
    codomain: Space,
    linearity: Linearity,
    /// The GPU that holds some of its data.
    home: Option<Context>,
    nodes: usize,
    depth: usize,
    /// The most elements that a vector has on its way through.
    widest: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Linearity {
    None,
    /// It commutes with real factors only, as taking the real part does.
    OverReals,
    Full,
}

#[derive(Clone)]
enum Node<R: Real> {
    Zero,
    Identity,
    /// Its entries, and whether their conjugates are meant.
    Diagonal(Data<R>, bool),
    /// And whether its adjoint is meant.
    Leaf(Arc<dyn Leaf<R>>, bool),
    Pointwise(Arc<Pointwise<R>>),
    Composite(Form, Vec<Operator<R>>),
}

/// How the parts of a composite are put together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Form {
    /// The last is applied first.
    Chain,
    Sum,
    Hadamard,
    /// Whether each part has its own share of the domain, and of the codomain.
    Stack([bool; 2]),
    /// One part, along the middle axis of `(outer, n, inner)`.
    Along([usize; 2]),
}

/// A linear operator that is not made of others.
trait Leaf<R: Real>: Any + Send + Sync {
    fn name(&self) -> String;

    fn adjoint_name(&self) -> String {
        self.name() + ".H"
    }

    /// Maps the second axis of `(outer, n, inner, parts)`. Both views are ready for a contract, and not empty.
    fn apply(
        &self,
        bench: &Workbench<'_, R>,
        adjoint: bool,
        x: View<'_, R>,
        y: ViewMut<'_, R>,
    ) -> Result<()>;

    /// Whether `AᴴA`, and `AAᴴ`, is the identity.
    fn isometry(&self) -> [bool; 2] {
        [false; 2]
    }

    /// Any other short form of `AᴴA`.
    fn gram(&self) -> Result<Option<Operator<R>>> {
        Ok(None)
    }

    /// What does not follow from its isometry.
    fn properties(&self) -> Result<Properties> {
        Ok(Properties::default())
    }

    /// Whether another leaf, which was made separately, is the same map.
    fn equals(&self, _other: &dyn Any) -> bool {
        false
    }

    /// As [`LinearOperator::weights`].
    fn weights(&self) -> Option<View<'_, R>> {
        None
    }

    /// The sparse matrix that it is.
    fn matrix(&self) -> Option<&Stored<R>> {
        None
    }
}

fn invalid(problem: impl std::fmt::Display) -> Error {
    Error::invalid(format!("operator: {problem}."))
}

impl<R: Real> Operator<R> {
    fn from_tree(tree: Tree<R>) -> Self {
        Self { tree: Arc::new(tree), work: Arc::default(), derived: Arc::default() }
    }

    fn new(node: Node<R>, domain: Space, codomain: Space) -> Result<Self> {
        let mut tree = Tree {
            widest: domain.size().max(codomain.size()),
            node: Node::Zero,
            factor: Complex64::ONE,
            linearity: Linearity::Full,
            home: None,
            nodes: 1,
            depth: 1,
            domain,
            codomain,
        };
        match &node {
            Node::Diagonal(data, _) => tree.home = data.home.clone(),
            Node::Pointwise(stages) => {
                (tree.linearity, tree.home) = (Linearity::None, stages.home())
            }
            Node::Composite(form, parts) => {
                parts.iter().try_for_each(|part| tree.include(*form, &part.tree))?
            }
            _ => {}
        }
        let is_empty = tree.domain.size() == 0 && tree.linearity != Linearity::None;
        if !(is_empty || tree.codomain.size() == 0) {
            tree.node = node;
        }
        Ok(Self::from_tree(tree))
    }

    fn leaf(leaf: impl Leaf<R>, domain: Space, codomain: Space) -> Result<Self> {
        Self::new(Node::Leaf(Arc::new(leaf), false), domain, codomain)
    }

    /// A changed copy, which shares the working arrays.
    fn changed(&self, change: impl FnOnce(&mut Tree<R>)) -> Self {
        let mut tree = Tree::clone(&self.tree);
        change(&mut tree);
        Self { work: self.work.clone(), ..Self::from_tree(tree) }
    }

    fn between(&self, domain: &Space, codomain: &Space) -> Self {
        self.changed(|tree| (tree.domain, tree.codomain) = (domain.clone(), codomain.clone()))
    }

    /// A multiple, with the spaces left as they are.
    fn times(&self, factor: Complex64) -> Self {
        if factor == Complex64::ONE {
            self.clone()
        } else {
            self.changed(|tree| tree.factor *= factor)
        }
    }

    /// The node alone.
    fn unscaled(&self) -> Self {
        if self.tree.factor == Complex64::ONE {
            self.clone()
        } else {
            self.changed(|tree| tree.factor = Complex64::ONE)
        }
    }

    /// Where its arguments lie.
    pub fn domain(&self) -> &Space {
        &self.tree.domain
    }

    /// Where its results lie.
    pub fn codomain(&self) -> &Space {
        &self.tree.codomain
    }

    /// The numbers of rows and columns of its matrix.
    pub fn shape(&self) -> [usize; 2] {
        [self.codomain().size(), self.domain().size()]
    }

    /// The GPU that it must run on, if it was made from arrays there.
    pub fn device(&self) -> Option<&Context> {
        self.tree.home.as_ref()
    }

    /// Whether it is linear, at least over the real numbers, and so has an adjoint.
    pub fn is_linear(&self) -> bool {
        self.tree.linearity != Linearity::None
    }

    /// The sparse matrix that it is, unchanged.
    pub(crate) fn matrix(&self) -> Option<&Stored<R>> {
        self.bare_leaf()?.matrix()
    }

    /// The leaf that it is, unchanged.
    fn bare_leaf(&self) -> Option<&dyn Leaf<R>> {
        match &self.tree.node {
            Node::Leaf(leaf, false) if self.tree.factor == Complex64::ONE => Some(&**leaf),
            _ => None,
        }
    }
}

impl<R: Real> Tree<R> {
    /// Takes in what a part brings, unless that passes a limit.
    fn include(&mut self, form: Form, part: &Self) -> Result<()> {
        let repeats = if let Form::Along([outer, inner]) = form { outer * inner } else { 1 };
        self.linearity = if form == Form::Hadamard {
            Linearity::None
        } else {
            self.linearity.min(part.linearity)
        };
        self.home = data::common_home(self.home.as_ref(), part.home.as_ref())?;
        self.widest = self.widest.max(part.widest.saturating_mul(repeats));
        (self.nodes, self.depth) = (self.nodes + part.nodes, self.depth.max(part.depth + 1));
        if self.nodes > MAX_NODES || self.depth > MAX_DEPTH {
            return Err(invalid(format!(
                "an expression may have {MAX_NODES} parts, nested {MAX_DEPTH} deep, and this one has more"
            )));
        }
        Ok(())
    }
}
