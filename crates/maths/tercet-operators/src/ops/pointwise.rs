//! Element-wise stages that are not linear, with their neighbours, in one tape.

use std::sync::Arc;

use tercet_arrays::batch::Arg;
use tercet_core::tape::Tape;
use tercet_core::{Cache, Call, Complex64, Context, Real, Result, View, ViewMut, by_parts};
use tercet_linalg::fused::{conjugated, map, plus, times};
use tercet_program::{Expr, Function, Passes, Slots, Table};

use super::{Data, Kind, Node, Operator, Space, invalid};

/// With the argument and the result, this many arrays and tables fit every GPU.
const MAX_ARRAYS: usize = 5;

/// Past this cost a second pass over memory no longer counts.
const MAX_COST: usize = 1000;
const MAX_STAGES: usize = 32;

#[derive(Clone)]
pub(super) enum Stage<R> {
    Scale(Complex64),
    /// And whether the conjugates are meant.
    Weigh(Data<R>, bool),
    Shift(Data<R>),
    Function(Function<'static>),
}

pub(super) struct Pointwise<R> {
    /// In the order in which they act.
    pub stages: Vec<Stage<R>>,
    /// Its function, by the parts of the argument.
    traced: Cache,
}

impl<R: Real> Stage<R> {
    fn data(&self) -> Option<&Data<R>> {
        if let Self::Weigh(data, _) | Self::Shift(data) = self { Some(data) } else { None }
    }

    /// The inputs that it adds to the tape.
    fn inputs(&self) -> usize {
        match self {
            Self::Scale(factor) => 1 + usize::from(factor.im != 0.0),
            _ => self.data().map_or(0, Data::parts),
        }
    }

    fn function(&self) -> Option<&Function<'static>> {
        if let Self::Function(function) = self { Some(function) } else { None }
    }
}

impl<R: Real> Pointwise<R> {
    pub fn new(stages: Vec<Stage<R>>) -> Self {
        Self { stages, traced: Cache::default() }
    }

    pub fn home(&self) -> Option<Context> {
        self.stages.iter().find_map(|stage| stage.data()?.home.clone())
    }

    /// `left∘right`, if both work element by element and one kernel can hold them.
    pub fn fused(left: &Operator<R>, right: &Operator<R>) -> Option<Self> {
        let mut stages = Vec::new();
        for side in [right, left] {
            match &side.tree.node {
                Node::Identity => {}
                Node::Diagonal(data, conjugate) => {
                    stages.push(Stage::Weigh(data.clone(), *conjugate))
                }
                Node::Pointwise(own) => stages.extend_from_slice(&own.stages),
                _ => return None,
            }
            stages.extend(
                (side.tree.factor != Complex64::ONE).then_some(Stage::Scale(side.tree.factor)),
            );
        }
        let fused = Self::new(stages);
        let arrays = fused.stages.iter().filter_map(Stage::data).count() + fused.tables().len();
        let cost: usize = fused
            .stages
            .iter()
            .filter_map(Stage::function)
            .map(|function| function.tape().cost())
            .sum();
        (arrays <= MAX_ARRAYS && cost <= MAX_COST && fused.stages.len() <= MAX_STAGES)
            .then_some(fused)
    }

    fn tables(&self) -> Vec<Table> {
        self.stages.iter().filter_map(Stage::function).flat_map(Function::tables).cloned().collect()
    }

    /// The stages as one function of an element with this many parts, and then of their own numbers.
    pub fn function(&self, parts: usize) -> Result<Arc<Function<'static>>> {
        self.traced.get(parts, || {
            let tape = Tape::record(
                parts + self.stages.iter().map(Stage::inputs).sum::<usize>(),
                |inputs| {
                    let (mut value, mut rest, mut tables): (Vec<Expr>, _, _) =
                        (inputs[..parts].to_vec(), &inputs[parts..], 0);
                    for stage in &self.stages {
                        let own = rest.split_off(..stage.inputs()).unwrap_or_default();
                        value = match stage {
                            Stage::Scale(_) => times(own, &value),
                            Stage::Weigh(_, conjugate) => {
                                times(&conjugated(own, *conjugate), &value)
                            }
                            Stage::Shift(_) => plus(&value, own),
                            Stage::Function(function) => {
                                function.tape().inline(&value, Slots { tables, hosts: 0 })
                            }
                        };
                        tables += stage.function().map_or(0, |function| function.tables().len());
                    }
                    value
                },
            )?;
            Ok(Function::from_tape(tape, self.tables()))
        })
    }

    pub fn apply(&self, call: &Call<'_>, x: View<'_, R>, y: ViewMut<'_, R>) -> Result<()> {
        self.evaluate(call, &*self.function(x.shape()[3])?, x, y)
    }

    /// Evaluates a function that takes the inputs of its own.
    pub fn evaluate(
        &self,
        call: &Call<'_>,
        function: &Function<'_>,
        x: View<'_, R>,
        y: ViewMut<'_, R>,
    ) -> Result<()> {
        let arrays =
            self.stages.iter().map(|stage| stage.data().map(|data| data.on(call)).transpose());
        let (arrays, n) = (arrays.collect::<Result<Vec<_>>>()?, x.shape()[1]);
        let mut args = vec![Arg::vector(x)?];
        for (stage, array) in self.stages.iter().zip(&arrays) {
            if let Some(array) = array {
                args.push(Arg::vector(array.view().reshape([n, 1, stage.inputs()])?)?);
            } else if let Stage::Scale(factor) = stage {
                args.extend(
                    [factor.re, factor.im].into_iter().take(stage.inputs()).map(Arg::setting),
                );
            }
        }
        by_parts!(y.shape()[3], R, map(call, function, &args, false, y))
    }
}

impl<R: Real> Operator<R> {
    /// A traced function of each element, which is not taken to be linear. It has one input for real
    /// numbers and two for complex ones, and its outputs likewise.
    pub fn elementwise(shape: &[usize], function: &Function<'static>) -> Result<Self> {
        let parts = [function.inputs(), function.outputs()];
        if parts.iter().any(|parts| !(1..=2).contains(parts)) || function.tape().calls_host() {
            return Err(invalid(format!(
                "an element-wise function must be traced, and take one number and give one, but is {function:?}"
            )));
        }
        let [domain, codomain] = parts.map(|parts| Space::new(shape, Kind::of_numbers(parts)));
        let stages = Pointwise::new(vec![Stage::Function(function.clone())]);
        Self::new(Node::Pointwise(Arc::new(stages)), domain?, codomain?)
    }
}
