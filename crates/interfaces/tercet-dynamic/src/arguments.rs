//! The arguments of a traced function, brought to one precision and one batch.

use smallvec::SmallVec;
use tercet::elementwise::{ApplyOptions, Stencil, apply_into};
use tercet::trace::Function;
use tercet::{Arg, DType, Real, Workload};
use tercet_core::ElementType;
use tercet_program::MAX_OPERATIONS;

use crate::array::Array;
use crate::error::{Result, refuse};
use crate::number::{Number, Operand};
use crate::outputs::Spec;
use crate::primitives::{arg, output};
use crate::promotion::{computed, floating};
use crate::session::{Session, Site};
use crate::shape::{self, Shape, joined};
use crate::with_real;

/// One argument.
#[derive(Clone, Debug)]
pub struct Argument {
    /// A number for all members, or an array with one for each.
    pub value: Operand,
    /// Whether the array's last axis belongs to each member.
    pub is_vector: bool,
}

/// The arguments of one call.
#[derive(Clone, Debug)]
pub struct Arguments {
    /// The call, for messages.
    pub kernel: String,
    /// Each array has the precision of the call, and each number is real or complex.
    pub values: SmallVec<[Argument; 4]>,
    /// The batch that they broadcast to.
    pub shape: Shape,
    is_double: bool,
}

impl Argument {
    fn batch(&self) -> &[usize] {
        let shape = self.value.shape();
        &shape[..shape.len() - usize::from(self.is_vector)]
    }

    fn converted(&self, session: &Session<'_>, name: &str, dtype: DType) -> Result<Operand> {
        let as_number = |value: tercet::Complex64| {
            if dtype.is_complex() { Number::Complex(value) } else { Number::Real(value.re) }
        };
        let array = match &self.value {
            Operand::Number(number) => {
                return Ok(Operand::Number(as_number(number.exactly("an argument")?)));
            }
            Operand::Array(array) => array,
        };
        if array.ndim() == 0 && array.home().is_none() {
            return Ok(Operand::Number(as_number(
                session.holder(array)?.item(array)?.exactly(name)?,
            )));
        }
        // The parts of a complex vector are read as one run.
        let has_gaps = self.is_vector && dtype.is_complex() && !array.layout().is_contiguous();
        if array.element() == dtype.into() && !has_gaps {
            return Ok(array.into());
        }
        session.holder(array)?.check_digits(name, array)?;
        session.copy(array, dtype.into()).map(Operand::Array)
    }
}

impl Arguments {
    /// The precision is single if all arrays of numbers are. Truth values and the language's own numbers have no say.
    ///
    /// The first values have these `names` in messages.
    pub fn new(
        session: &Session<'_>,
        kernel: &str,
        names: &[&str],
        mut values: SmallVec<[Argument; 4]>,
    ) -> Result<Self> {
        let arrays = values.iter().filter_map(|argument| argument.value.array());
        let mut precisions =
            arrays.map(Array::element).filter(|&element| element != ElementType::Bool).peekable();
        let is_double =
            precisions.peek().is_none() || precisions.any(|element| computed(element).is_double());
        for (place, argument) in values.iter_mut().enumerate() {
            let name = names.get(place).unwrap_or(&"an argument");
            if argument.is_vector && argument.value.shape().is_empty() {
                refuse!(Value, "{kernel}: {name} must be a vector, such as [1.0].");
            }
            argument.value = argument.converted(
                session,
                name,
                floating(argument.value.element().is_complex(), is_double),
            )?;
        }
        let batches =
            values.iter().filter(|argument| argument.value.array().is_some()).map(Argument::batch);
        Ok(Self {
            kernel: kernel.to_owned(),
            shape: shape::common(kernel, batches)?,
            values,
            is_double,
        })
    }

    /// The same with one of them made complex.
    pub fn with_complex(&self, session: &Session<'_>, place: usize) -> Result<Self> {
        let mut changed = self.clone();
        changed.values[place].value =
            self.values[place].converted(session, "an argument", self.dtype(true))?;
        Ok(changed)
    }

    /// The length of a member's vector, each element of which is to be an input.
    pub fn length(&self, place: usize, name: &str) -> Result<usize> {
        let len = self.values[place].value.shape().last().copied().unwrap_or(1);
        if len > MAX_OPERATIONS {
            refuse!(
                Value,
                "{}: the last axis of {name} is one member's, and {len} is too long for that.",
                self.kernel
            );
        }
        Ok(len)
    }

    /// The real or the complex type of the call.
    pub fn dtype(&self, is_complex: bool) -> DType {
        floating(is_complex, self.is_double)
    }

    /// Those that are arrays.
    pub fn arrays(&self) -> impl Iterator<Item = &Array> {
        self.values.iter().filter_map(|argument| argument.value.array())
    }

    /// As a typed call takes them.
    pub fn typed<R: Real>(&self) -> Result<Vec<Arg<'_, R>>> {
        self.values
            .iter()
            .map(|argument| match argument.value.array().filter(|_| argument.is_vector) {
                Some(vector) if vector.element().is_complex() => {
                    Ok(Arg::vector(vector.view::<R::Complex>()?)?)
                }
                Some(vector) => Ok(Arg::vector(vector.view::<R>()?)?),
                None => arg(&argument.value),
            })
            .collect()
    }

    fn workload(&self, function: &Function<'_>, evaluations: usize) -> Result<Option<Workload>> {
        let members =
            self.shape.iter().fold(1_usize, |count, &extent| count.saturating_mul(extent));
        Ok(Some(
            with_real!(self.dtype(false), R => Workload::function::<R>(function, members, evaluations)),
        ))
    }

    /// Where a solver runs that evaluates its function about this often for each member.
    pub fn site<'a>(
        &self,
        session: &'a Session<'a>,
        function: Option<(&Function<'_>, usize)>,
    ) -> Result<Site<'a>> {
        session.site(&self.kernel, self.arrays(), || {
            function
                .map_or(Ok(None), |(function, evaluations)| self.workload(function, evaluations))
        })
    }

    /// The function's results for each member, or with a `stencil` for each element among its neighbours.
    ///
    /// Each result has a shape for one member, and is complex or not.
    pub fn evaluate(
        &self,
        session: &Session<'_>,
        function: &Function<'_>,
        stencil: Option<&Stencil>,
        results: &[(Shape, bool)],
        out: &[Array],
        options: &ApplyOptions,
    ) -> Result<SmallVec<[Array; 2]>> {
        if results.is_empty() {
            refuse!(Value, "{}: the function returned nothing.", self.kernel);
        }
        let spec = |(member, is_complex): &(Shape, bool)| {
            (joined([&self.shape, member]), self.dtype(*is_complex).into())
        };
        let specs: SmallVec<[Spec; 2]> = results.iter().map(spec).collect();
        let sources: SmallVec<[_; 4]> = self.arrays().collect();
        let (site, mut outputs) =
            session.prepare(&self.kernel, &sources, &specs, out, || self.workload(function, 1))?;
        with_real!(self.dtype(false), R => {
            let args = self.typed::<R>()?;
            let targets = outputs.targets.iter_mut().map(output).collect::<Result<Vec<_>>>()?;
            match stencil {
                Some(stencil) => stencil.apply_into(&site.context, &args, targets)?,
                None => apply_into(&site.context, function, &args, targets, options)?,
            }
        });
        outputs.finish(session)
    }
}
