//! A user's function: a tape, and the tables and host functions that it refers to.

use std::fmt;
use std::sync::Arc;

use smallvec::{SmallVec, smallvec};
use tercet_core::tape::{Host, Tape};
use tercet_core::{Error, Result};

use crate::guard::resolve_guards;
use crate::recording::{self, Recording};
use crate::{ComplexExpr, Expr, Faults, Int, Table};

/// The most operations in a traced function. Its inputs and constants count too.
pub const MAX_OPERATIONS: usize = 50_000;

struct Closure<F>(F);

impl<F: Fn(usize, &[f64], &mut [f64]) + Send + Sync> Host for Closure<F> {
    fn call(&self, members: &[usize], inputs: &[f64], outputs: &mut [f64]) -> Result<()> {
        let count = members.len();
        let mut x: SmallVec<[f64; 16]> = smallvec![0.0; inputs.len() / count];
        let mut y: SmallVec<[f64; 16]> = smallvec![0.0; outputs.len() / count];
        for (place, &member) in members.iter().enumerate() {
            x.iter_mut().enumerate().for_each(|(i, x)| *x = inputs[i * count + place]);
            y.fill(f64::NAN);
            self.0(member, &x, &mut y);
            y.iter().enumerate().for_each(|(i, y)| outputs[i * count + place] = *y);
        }
        Ok(())
    }
}

/// What a traced closure may return: an [`Expr`], an [`Int`], a [`ComplexExpr`], or an array or `Vec` of those.
pub trait IntoOutputs {
    #[doc(hidden)]
    fn into_outputs(self) -> Vec<Expr>;
}

impl IntoOutputs for Expr {
    fn into_outputs(self) -> Vec<Expr> {
        vec![self]
    }
}

impl IntoOutputs for Int {
    fn into_outputs(self) -> Vec<Expr> {
        vec![self.into()]
    }
}

impl IntoOutputs for ComplexExpr {
    fn into_outputs(self) -> Vec<Expr> {
        vec![self.re, self.im]
    }
}

impl<V: IntoOutputs, const N: usize> IntoOutputs for [V; N] {
    fn into_outputs(self) -> Vec<Expr> {
        self.into_iter().flat_map(V::into_outputs).collect()
    }
}

impl<V: IntoOutputs> IntoOutputs for Vec<V> {
    fn into_outputs(self) -> Vec<Expr> {
        self.into_iter().flat_map(V::into_outputs).collect()
    }
}

/// Your function of real numbers, written for one member of a batch, in either precision.
///
/// A solver's own variables are the first inputs, and its `args` follow.
#[derive(Clone)]
pub struct Function<'a> {
    tape: Arc<Tape>,
    tables: Vec<Table>,
    hosts: Vec<Arc<dyn Host + 'a>>,
    faults: Option<Arc<Faults>>,
    names: Arc<[String]>,
}

impl Function<'static> {
    /// Traces a closure, which then runs on any backend.
    ///
    /// The closure is called once, here, so what it captures is read now. Pass values that change
    /// as arguments. More than 50,000 operations are refused.
    pub fn new<const N: usize, O: IntoOutputs>(body: impl FnOnce([Expr; N]) -> O) -> Result<Self> {
        Self::with_inputs(N, |inputs| body(std::array::from_fn(|index| inputs[index])))
    }

    /// The same for a number of inputs that is known only at run time.
    pub fn with_inputs<O: IntoOutputs>(
        inputs: usize,
        body: impl FnOnce(&[Expr]) -> O,
    ) -> Result<Self> {
        let Recording { tape, tables, hosts, reasons } =
            recording::record(inputs, MAX_OPERATIONS, |inputs| Ok(body(inputs).into_outputs()))?;
        let (tape, faults) = resolve_guards(tape.shared(), reasons)?;
        Ok(Self { tape, tables, hosts, faults: faults.map(Arc::new), names: Arc::default() })
    }

    /// [`new`](Self::new) with a name for each input, so that [`arrange`](Self::arrange) can put arguments in order.
    pub fn with_names<const N: usize, O: IntoOutputs>(
        names: [&str; N],
        body: impl FnOnce([Expr; N]) -> O,
    ) -> Result<Self> {
        if let Some(twice) = (0..N).find(|&place| names[..place].contains(&names[place])) {
            return Err(Error::invalid(format!("trace: two inputs are named {:?}.", names[twice])));
        }
        Ok(Self { names: names.map(str::to_owned).into(), ..Self::new(body)? })
    }
}

impl Function<'static> {
    /// A tape that calls no host function, with the table in each of its slots.
    #[doc(hidden)]
    pub fn from_tape(tape: Tape, tables: Vec<Table>) -> Self {
        Self { tape: tape.shared(), tables, hosts: Vec::new(), faults: None, names: Arc::default() }
    }
}

impl<'a> Function<'a> {
    /// Wraps a closure that cannot be traced. The CPU calls it from its threads; a GPU refuses it.
    ///
    /// `body` gets the member's index in the flattened batch and the inputs, and sets the outputs.
    /// It works in `f64` whatever the precision of the call. Derivatives are finite differences.
    pub fn host(
        inputs: usize,
        outputs: usize,
        body: impl Fn(usize, &[f64], &mut [f64]) + Send + Sync + 'a,
    ) -> Result<Self> {
        let outputs = outputs.min(MAX_OPERATIONS);
        let traced =
            Function::with_inputs(inputs, |inputs| recording::call_slot(0, inputs, outputs))?;
        Ok(Self { hosts: vec![Arc::new(Closure(body))], ..traced })
    }

    /// Named arguments, in the order of the inputs that [`with_names`](Function::with_names) has named.
    ///
    /// They must be its last inputs, since a solver supplies the first ones itself.
    pub fn arrange<'n, A>(&self, named: impl IntoIterator<Item = (&'n str, A)>) -> Result<Vec<A>> {
        let mut named: Vec<_> = named.into_iter().collect();
        let place = |name: &str| self.names.iter().position(|known| known == name);
        named.sort_by_key(|(name, _)| place(name));
        let given: Vec<_> = named.iter().map(|(name, _)| *name).collect();
        if given != self.names[self.names.len().saturating_sub(given.len())..] {
            return Err(Error::invalid(format!(
                "trace: the arguments {given:?} are not the last of the function's inputs {:?}.",
                self.names
            )));
        }
        Ok(named.into_iter().map(|(_, argument)| argument).collect())
    }

    /// The number of its real inputs.
    pub fn inputs(&self) -> usize {
        self.tape.inputs()
    }

    /// The number of its real outputs.
    pub fn outputs(&self) -> usize {
        self.tape.outputs().len()
    }

    #[doc(hidden)]
    pub fn tape(&self) -> &Arc<Tape> {
        &self.tape
    }

    #[doc(hidden)]
    pub fn tables(&self) -> &[Table] {
        &self.tables
    }

    #[doc(hidden)]
    pub fn hosts(&self) -> &[Arc<dyn Host + 'a>] {
        &self.hosts
    }

    #[doc(hidden)]
    pub fn faults(&self) -> Option<&Faults> {
        self.faults.as_deref()
    }
}

impl fmt::Debug for Function<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (inputs, outputs, nodes) = (self.inputs(), self.outputs(), self.tape.size());
        write!(f, "Function({inputs} inputs, {outputs} outputs, {nodes} operations)")
    }
}
