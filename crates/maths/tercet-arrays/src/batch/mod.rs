//! A batch of members for a traced function: its arguments broadcast, and cut to fit a backend.

mod arg;
mod pieces;
mod slots;
mod split;
mod update;

pub use arg::Kind;
pub use arg::{Arg, Output};
pub use pieces::Destinations;
pub use pieces::too_large;
pub use split::Split;
pub use update::update_within;

use slots::Slot;
use tercet_core::contracts::{Boundary, Feed, Shift};
use tercet_core::tape::{Host, Op};
use tercet_core::{Array, Call, Context, Error, ErrorKind, Layout, Real, Result, Scalar, View};
use tercet_program::{Function, Slots, Table};

/// What each member reads.
pub struct Batch<'a, R: Real> {
    /// The name of the call, for messages.
    pub kernel: &'static str,
    /// The shape that the arguments broadcast to.
    pub shape: Vec<usize>,
    /// Broadcast, with a member's parts on one more axis.
    sources: Vec<View<'a, R>>,
    /// Where each input of the function comes from.
    pub feeds: Vec<Feed<R>>,
    /// What a stencil reads beyond the ends.
    pub boundary: Boundary,
    tables: Vec<Slot>,
    hosts: Vec<&'a dyn Host>,
    /// A constant of the functions that single precision cannot hold.
    extreme_constant: Option<f64>,
}

/// The shape that all of `shapes` broadcast to.
pub fn broadcast<'s>(
    kernel: &str,
    shapes: impl Iterator<Item = &'s [usize]> + Clone,
) -> Result<Vec<usize>> {
    let mut full = vec![1; shapes.clone().map(<[usize]>::len).max().unwrap_or(0)];
    for shape in shapes.clone() {
        for (known, &extent) in full.iter_mut().rev().zip(shape.iter().rev()) {
            if *known != 1 && extent != 1 && *known != extent {
                let shapes: Vec<_> = shapes.filter(|shape| !shape.is_empty()).collect();
                return Err(Error::invalid(format!(
                    "{kernel}: the batch shapes {shapes:?} do not broadcast together."
                )));
            }
            *known = if extent == 1 { *known } else { extent };
        }
    }
    Layout::contiguous(&full).map(|_| full)
}

impl<'a, R: Real> Batch<'a, R> {
    /// The arguments feed the inputs in order. The batch has at least the shape `least`.
    pub fn new(kernel: &'static str, args: &[Arg<'a, R>], least: &[usize]) -> Result<Self> {
        let shape = broadcast(kernel, args.iter().map(Arg::batch_shape).chain([least]))?;
        let (mut sources, mut feeds) = (Vec::new(), Vec::new());
        for arg in args {
            match &arg.kind {
                Kind::Number(parts) => {
                    feeds.extend(parts[..arg.parts()].iter().map(|&part| Feed::Value(part)))
                }
                Kind::Array(_) if arg.parts() == 0 => {}
                Kind::Array(_) if arg.parts() > tercet_program::MAX_OPERATIONS => {
                    return Err(Error::invalid(format!(
                        "{kernel}: a vector of {} numbers is too long for a member.",
                        arg.parts()
                    )));
                }
                Kind::Array(view) => {
                    let source = sources.len();
                    feeds.extend((0..arg.parts()).map(|part| Feed::Source {
                        source,
                        part,
                        shift: Shift::new(),
                    }));
                    sources.push(view.clone().broadcast([&shape[..], &[arg.parts()]].concat())?);
                }
            }
        }
        let (tables, hosts, boundary) = (Vec::new(), Vec::new(), Boundary::default());
        Ok(Self { kernel, shape, sources, feeds, boundary, tables, hosts, extreme_constant: None })
    }

    /// Takes in what a function refers to, and returns where that starts.
    pub fn include(&mut self, function: &'a Function<'_>) -> Slots {
        let slots = Slots { tables: self.tables.len(), hosts: self.hosts.len() };
        self.tables.extend(function.tables().iter().cloned().map(Slot::Table));
        self.hosts.extend(function.hosts().iter().map(|host| &**host as &dyn Host));
        if !R::DTYPE.is_double() {
            let extreme = |op| match op {
                Op::Constant(bits) => Some(f64::from_bits(bits))
                    .filter(|&value| value.is_normal() && !(value as f32).is_normal()),
                _ => None,
            };
            self.extreme_constant =
                self.extreme_constant.or_else(|| function.tape().find(&extreme));
        }
        slots
    }

    /// Returns its slot.
    pub fn add_table(&mut self, table: Table) -> u32 {
        self.tables.push(Slot::Table(table));
        self.tables.len() as u32 - 1
    }

    /// Adds what bounds each of a function's tables, and returns the first slot.
    pub fn add_summaries(&mut self, function: &Function<'_>) -> usize {
        self.tables.extend(function.tables().iter().cloned().map(Slot::Summary));
        self.tables.len() - function.tables().len()
    }

    /// Adds an array whose last axis of `len` belongs to each member, and is too long to be inputs. Returns its slot.
    ///
    /// It becomes a table, and the input at `place` becomes the index at which the member's row starts there.
    pub fn add_rows(&mut self, rows: View<'a, R>, len: usize, place: usize) -> Result<u32> {
        let source = self.sources.len();
        self.sources.push(rows.broadcast([&self.shape[..], &[len]].concat())?);
        self.feeds[place] = Feed::Source { source, part: 0, shift: Shift::new() };
        self.tables.push(Slot::Rows { source });
        Ok(self.tables.len() as u32 - 1)
    }

    /// Lets constants leave the range of the type, for a result that is only a guess.
    pub fn allow_extreme_constants(&mut self) {
        self.extreme_constant = None;
    }

    /// How many members there are.
    pub fn members(&self) -> usize {
        self.shape.iter().product()
    }

    /// Whether an argument lies on a device.
    pub fn is_resident(&self) -> bool {
        self.sources.iter().any(|source| source.buffer().is_some())
    }

    /// Starts the call, unless the backend refuses it.
    pub fn begin<'c>(&self, device: &'c Context) -> Result<Call<'c>> {
        let kernel = self.kernel;
        if !self.hosts.is_empty() && device.backend().memory().is_some() {
            let message = format!(
                "{kernel}: {} cannot call a host function. Write it so that it can be traced, or use the cpu backend.",
                device.name()
            );
            return Err(Error::new(ErrorKind::Refused, message));
        }
        if let Some(value) = self.extreme_constant {
            return Err(Error::invalid(format!(
                "{kernel}: the function holds the constant {value:e}, which is outside the range of float32. Change its units, or use float64."
            )));
        }
        let call = Call::begin(device, kernel, R::DTYPE, self.members())?;
        self.sources.iter().try_for_each(|source| call.check_place(source.buffer()))?;
        Ok(call)
    }

    /// An array for a result, with these axes after the batch's: on the device if an argument is.
    pub fn allocate<T: Scalar>(&self, call: &Call<'_>, member: &[usize]) -> Result<Array<T>> {
        let shape = [&self.shape, member].concat();
        if self.is_resident() { call.allocate(&shape) } else { Array::host_zeros(&shape) }
    }
}

/// Refuses a function that does not take `own` variables and then `args`, or gives too few or too many outputs.
pub fn check_signature<R: Real>(
    kernel: &str,
    function: &Function<'_>,
    own: usize,
    args: &[Arg<'_, R>],
    outputs: usize,
) -> Result<()> {
    let inputs = own + args.iter().map(Arg::parts).sum::<usize>();
    if (function.inputs(), function.outputs()) == (inputs, outputs) {
        return Ok(());
    }
    Err(Error::invalid(format!(
        "{kernel}: the function must take {inputs} real inputs and give {outputs}, but it takes {} and gives {}.",
        function.inputs(),
        function.outputs()
    )))
}
