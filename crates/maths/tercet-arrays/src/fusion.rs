//! A fixed program over whole vectors, in one pass over memory: the inner loops of Krylov methods and propagation.
//!
//! Its arrays are contiguous and not empty. On the host, a run allocates nothing once its program is known.

use std::cell::RefCell;
use std::collections::HashMap;
use std::hash::BuildHasherDefault;
use std::ops::Range;
use std::rc::Rc;

use smallvec::{SmallVec, smallvec};
use tercet_core::contracts::{
    Boundary, Feed, Inputs, Outputs, Pass, Recording, Results, Shift, SparseView, Steering,
};
use tercet_core::tape::{Mixer, Tape};
use tercet_core::{Array, Call, Real, Result, View, ViewMut};
use tercet_program::{Expr, Passes};

use crate::ledger::{Ledger, Ticket};
use crate::temporary::Temporary;

/// A thread remembers this many programs, and then forgets all.
const REMEMBERED: usize = 512;

/// Small numbers that, with a name, settle what a program is.
pub type Key = SmallVec<[u8; 64]>;

/// The sums of a run, as `(rows, count)`.
pub type Sums<R> = SmallVec<[R; 32]>;

/// The inputs of a program that is being recorded, to be taken in the order in which they were bound.
pub struct Given<'a>(&'a [Expr]);

impl<'a> Given<'a> {
    /// The next number, of one part or two.
    pub fn take(&mut self, parts: usize) -> &'a [Expr] {
        self.0.split_off(..parts).expect("a program takes what was bound")
    }
}

/// What a program reads and writes, for `rows` vectors of `len` elements.
pub struct Fusion<'a, R: Real> {
    shape: [usize; 2],
    /// Each is `(rows, len, parts)`, where one of the first two may be 1.
    sources: SmallVec<[View<'a, R>; 24]>,
    feeds: SmallVec<[Feed<R>; 64]>,
    outputs: Outputs<'a, R>,
}

impl<'a, R: Real> Fusion<'a, R> {
    /// With nothing bound yet.
    #[inline]
    pub fn new(rows: usize, len: usize) -> Self {
        Self {
            shape: [rows, len],
            sources: SmallVec::new(),
            feeds: SmallVec::new(),
            outputs: Outputs::new(),
        }
    }

    /// Binds a number that all elements share.
    #[inline]
    pub fn number(&mut self, value: f64) {
        self.feeds.push(Feed::Value(R::of(value)));
    }

    /// Binds the vectors, or one for all rows. The last axis holds an element's parts.
    pub fn read(&mut self, view: View<'a, R>) -> Result<()> {
        let parts = view.shape()[view.shape().len() - 1];
        let rows = view.layout().len() / (self.shape[1] * parts);
        let shape = [rows, self.shape[1], parts];
        self.source(if view.shape() == shape { view } else { view.reshape(shape)? });
        Ok(())
    }

    /// Binds the same count of numbers for each row, from the host.
    pub fn for_each_row(&mut self, numbers: &'a [R]) -> Result<()> {
        self.source(View::from_slice(numbers, [self.shape[0], 1, numbers.len() / self.shape[0]])?);
        Ok(())
    }

    fn source(&mut self, view: View<'a, R>) {
        let source = self.sources.len();
        for part in 0..view.shape()[2] {
            self.feeds.push(Feed::Source { source, part, shift: Shift::new() });
        }
        self.sources.push(view);
    }

    /// Adds vectors that take the next outputs.
    pub fn write(&mut self, view: ViewMut<'a, R>) -> Result<()> {
        let members = self.shape[0] * self.shape[1];
        let parts = view.layout().len() / members;
        self.outputs.push(view.reshape([members, parts])?);
        Ok(())
    }

    /// The same, and binds what they hold now.
    pub fn update(&mut self, view: ViewMut<'a, R>) -> Result<()> {
        self.write(view)?;
        let output = self.outputs.len() - 1;
        for part in 0..self.outputs[output].shape()[1] {
            self.feeds.push(Feed::Previous { output, part });
        }
        Ok(())
    }

    /// Runs the program, which `record` gives the first time. Its outputs beyond those of the vectors are summed
    /// along each row, and it waits for those.
    pub fn run(
        &mut self,
        call: &Call<'_>,
        name: &'static str,
        key: Key,
        record: impl FnOnce(Given<'_>) -> Vec<Expr>,
    ) -> Result<Sums<R>> {
        let tape = remembered((name, key), || {
            Tape::record(self.feeds.len(), |inputs| record(Given(inputs)))
        })?;
        self.run_tape(call, &tape)
    }

    /// The same without the wait. The sums go to a ledger, as `(rows, count)`.
    pub fn run_later(
        &mut self,
        call: &Call<'_>,
        ledger: &Ledger<R>,
        (name, key): (&'static str, Key),
        record: impl FnOnce(Given<'_>) -> Vec<Expr>,
    ) -> Result<Ticket> {
        let tape = remembered((name, key), || {
            Tape::record(self.feeds.len(), |inputs| record(Given(inputs)))
        })?;
        let ([rows, len], count, kernels) =
            (self.shape, self.sums_of(&tape), call.real_kernels::<R>());
        if let Some(shares) = kernels.shares(len).filter(|_| self.can_be_recorded(call)) {
            let fill = |notes: ViewMut<'_, R>| {
                kernels.replay(
                    call,
                    &self.record(
                        call,
                        &tape,
                        None,
                        None,
                        notes.reshape([rows, count * shares])?,
                    )?,
                )
            };
            if let Some(ticket) = ledger.enter_with(call, [rows * count, shares], fill)? {
                return Ok(ticket);
            }
        }
        Ok(ledger.enter(self.run_tape(call, &tape)?))
    }

    /// Whether one kernel of a device can see all its arrays, and its notes.
    fn can_be_recorded(&self, call: &Call<'_>) -> bool {
        let views = self.sources.iter().cloned().chain(self.outputs.iter().map(ViewMut::view));
        let fits = |view: View<'_, R>| {
            view.buffer().is_some()
                && view.layout().len() * size_of::<R>() <= call.backend().window_bytes()
        };
        self.sources.len() + self.outputs.len() < call.backend().max_arrays()
            && views.into_iter().all(fits)
    }

    /// Prepares a program as a [`Pass`] of a device, which holds all its arrays.
    pub fn record(
        &mut self,
        call: &Call<'_>,
        tape: &Tape,
        product: Option<(SparseView<'_, R>, View<'_, R>)>,
        steering: Option<Steering<'_, R>>,
        mut notes: ViewMut<'_, R>,
    ) -> Result<Recording> {
        let [rows, len] = self.shape;
        let whole = |source: &View<'a, R>| source.clone().broadcast([rows, len, source.shape()[2]]);
        let sources = self.sources.iter().map(whole).collect::<Result<Vec<_>>>()?;
        let inputs = &inputs(&self.shape, &sources, &self.feeds);
        let outputs = self.outputs.iter_mut().map(ViewMut::view_mut).collect();
        call.real_kernels().record(
            call,
            Pass { tape, inputs, outputs, product, steering, notes: notes.view_mut() },
        )
    }

    fn sums_of(&self, tape: &Tape) -> usize {
        tape.outputs().len() - self.outputs.iter().map(|output| output.shape()[1]).sum::<usize>()
    }

    /// [`run`](Self::run), for a program that the caller keeps.
    pub fn run_tape(&mut self, call: &Call<'_>, tape: &Tape) -> Result<Sums<R>> {
        let count = self.sums_of(tape);
        let [rows, len] = self.shape;
        let mut sums: Sums<R> = smallvec![R::zero(); rows * count];
        let call = &call.quiet();
        if call.backend().memory().is_some() {
            return self.run_in_pieces(call, tape, &mut sums).map(|()| sums);
        }
        for source in self.sources.iter_mut().filter(|source| source.shape()[..2] != self.shape) {
            *source = source.clone().broadcast([rows, len, source.shape()[2]])?;
        }
        let target =
            (count > 0).then(|| ViewMut::from_slice(&mut sums, [rows, count])).transpose()?;
        let outputs = self.outputs.iter_mut().map(ViewMut::view_mut).collect();
        let inputs = inputs(&self.shape, &self.sources, &self.feeds);
        call.real_kernels().map(
            call,
            tape,
            &inputs,
            Results { sums: target, ..Results::new(outputs) },
        )?;
        Ok(sums)
    }

    /// On a device, in as many whole rows, or parts of one, as a kernel can see at once.
    fn run_in_pieces(&mut self, call: &Call<'_>, tape: &Tape, sums: &mut [R]) -> Result<()> {
        let [rows, len] = self.shape;
        let count = sums.len() / rows;
        let limit = call.backend().window_bytes() / (size_of::<R>() * count.max(2));
        let sent = |source: &View<'_, R>| {
            source
                .buffer()
                .is_none()
                .then(|| Temporary::<R>::copy_of(call, source.clone()))
                .transpose()
        };
        let copies = self.sources.iter().map(sent).collect::<Result<Vec<_>>>()?;
        for (rows, columns) in cut(rows, (limit / len).max(1))
            .flat_map(|rows| cut(len, limit).map(move |own| (rows.clone(), own)))
        {
            let shape = [rows.len(), columns.len()];
            let sources = self.sources.iter().zip(&copies).map(|(source, copy)| {
                let whole = copy.as_ref().map_or(source.clone(), Temporary::view);
                let whole = whole.broadcast([self.shape[0], len, source.shape()[2]])?;
                whole.slice(0, rows.clone(), 1)?.slice(1, columns.clone(), 1)
            });
            let sources = sources.collect::<Result<Vec<_>>>()?;
            let first = rows.start * len + columns.start;
            let outputs = self
                .outputs
                .iter_mut()
                .map(|output| output.view_mut().slice(0, first..first + shape[0] * shape[1], 1));
            let mut own =
                (count > 0).then(|| call.allocate::<R>(&[rows.len(), count])).transpose()?;
            let results = Results {
                sums: own.as_mut().map(Array::view_mut),
                ..Results::new(outputs.collect::<Result<_>>()?)
            };
            call.real_kernels().map(call, tape, &inputs(&shape, &sources, &self.feeds), results)?;
            if let Some(own) = own {
                let mut found = Array::<R>::host_zeros(own.shape())?;
                call.transfer(own.view(), found.view_mut())?;
                sums[rows.start * count..]
                    .iter_mut()
                    .zip(found.as_slice()?)
                    .for_each(|(sum, &part)| *sum += part);
            }
        }
        Ok(())
    }
}

fn cut(len: usize, most: usize) -> impl Iterator<Item = Range<usize>> {
    (0..len).step_by(most).map(move |start| start..len.min(start + most))
}

fn inputs<'a, R>(
    shape: &'a [usize],
    sources: &'a [View<'a, R>],
    feeds: &'a [Feed<R>],
) -> Inputs<'a, R> {
    Inputs {
        shape,
        sources,
        feeds,
        boundary: Boundary::default(),
        tables: &[],
        hosts: &[],
        first: 0,
    }
}

fn remembered(key: (&'static str, Key), record: impl FnOnce() -> Result<Tape>) -> Result<Rc<Tape>> {
    type Programs = HashMap<(&'static str, Key), Rc<Tape>, BuildHasherDefault<Mixer>>;
    thread_local! {
        static KNOWN: RefCell<Programs> = RefCell::default();
    }
    if let Some(known) = KNOWN.with_borrow(|known| known.get(&key).cloned()) {
        return Ok(known);
    }
    let tape = Rc::new(record()?);
    KNOWN.with_borrow_mut(|known| {
        if known.len() >= REMEMBERED {
            known.clear();
        }
        known.insert(key, tape.clone());
    });
    Ok(tape)
}
