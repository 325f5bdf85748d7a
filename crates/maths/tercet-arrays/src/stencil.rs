//! A traced function that sees each element's neighbours.

use std::cell::RefCell;

use tercet_core::contracts::{Boundary, Feed, Shift};
use tercet_core::{Array, Context, Error, Real, Result, Scalar};
use tercet_program::{Expr, Function, IntoOutputs};

use crate::batch::{Arg, Batch, Output};
use crate::elementwise::{evaluate, evaluate_into};

const KERNEL: &str = "stencil";

/// Far beyond any stencil, and small enough for a device's index arithmetic.
const MAX_REACH: usize = 1 << 24;

/// One input of the traced function: a field, and the steps along the last axes.
type Tap = (usize, Vec<isize>);

/// One real input of a [`Stencil`], which can be read at any offset.
#[derive(Clone, Copy, Debug)]
pub struct Field<'t> {
    index: usize,
    taps: &'t RefCell<Vec<Tap>>,
}

impl Field<'_> {
    /// The neighbour at these steps along the last axes.
    pub fn at(self, offset: impl AsRef<[isize]>) -> Expr {
        let (tap, mut taps) = ((self.index, offset.as_ref().to_vec()), self.taps.borrow_mut());
        let known = taps.iter().position(|known| *known == tap);
        if known.is_none() && tercet_program::check_recording().is_ok() {
            taps.push(tap);
        }
        Expr::input(known.unwrap_or(taps.len().saturating_sub(1)))
    }

    /// The element itself, or the value of a scalar argument.
    pub fn here(self) -> Expr {
        self.at([])
    }
}

/// A traced function of each element and its neighbours.
#[derive(Clone, Debug)]
pub struct Stencil {
    function: Function<'static>,
    fields: usize,
    taps: Vec<Tap>,
    boundary: Boundary,
}

impl Stencil {
    /// Traces a closure with one [`Field`] for each real input, as [`Function::new`] does.
    pub fn new<const N: usize, O: IntoOutputs>(
        boundary: Boundary,
        body: impl FnOnce([Field<'_>; N]) -> O,
    ) -> Result<Self> {
        let taps = RefCell::default();
        let function =
            Function::new(|[]| body(std::array::from_fn(|index| Field { index, taps: &taps })))?;
        Ok(Self::from_taps(function, N, taps.into_inner(), boundary))
    }

    #[doc(hidden)]
    pub fn from_taps(
        function: Function<'static>,
        fields: usize,
        taps: Vec<Tap>,
        boundary: Boundary,
    ) -> Self {
        Self { function, fields, taps, boundary }
    }

    /// Its value at each element of the broadcast `args`, on the device if any of them is.
    pub fn apply<T: Scalar>(
        &self,
        device: &Context,
        args: &[Arg<'_, T::Real>],
    ) -> Result<Array<T>> {
        if self.function.outputs() != T::DTYPE.parts() {
            let outputs = self.function.outputs();
            return Err(Error::invalid(format!(
                "{KERNEL}: {outputs} real outputs do not make one {}.",
                T::DTYPE
            )));
        }
        evaluate(device, &self.function, self.batch(args)?, &Default::default())
    }

    /// The same into the caller's arrays. On resident arrays it moves no data and does not wait.
    pub fn apply_into<'o, R: Real>(
        &self,
        device: &Context,
        args: &[Arg<'_, R>],
        outputs: impl IntoIterator<Item = Output<'o, R>>,
    ) -> Result<()> {
        evaluate_into(
            device,
            &self.function,
            self.batch(args)?,
            outputs.into_iter().collect(),
            &Default::default(),
        )
    }

    fn batch<'a, R: Real>(&self, args: &[Arg<'a, R>]) -> Result<Batch<'a, R>> {
        let mut batch = Batch::new(KERNEL, args, &[])?;
        let (fields, axes) = (std::mem::take(&mut batch.feeds), batch.shape.len());
        if fields.len() != self.fields || self.taps.len() != self.function.inputs() {
            return Err(Error::invalid(format!(
                "{KERNEL}: it takes {} real inputs, but the arguments hold {}.",
                self.fields,
                fields.len()
            )));
        }
        for (field, offset) in &self.taps {
            if offset.len() > axes || offset.iter().any(|step| step.unsigned_abs() > MAX_REACH) {
                return Err(Error::invalid(format!(
                    "{KERNEL}: the offset {offset:?} does not fit arrays with {axes} axes, or passes the limit of {MAX_REACH}."
                )));
            }
            let mut feed = fields[*field].clone();
            if let Feed::Source { shift, .. } = &mut feed
                && offset.iter().any(|&step| step != 0)
            {
                *shift = Shift::from_elem(0, axes);
                shift[axes - offset.len()..].copy_from_slice(offset);
            }
            batch.feeds.push(feed);
        }
        batch.boundary = self.boundary;
        Ok(batch)
    }
}
