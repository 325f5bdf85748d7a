//! The memory in which a routine runs, and from which it can be resumed.

#![expect(unsafe_code, reason = "a routine reads and writes rows through their addresses")]

use tercet_core::Real;
use tercet_program::wrap;

use crate::instruction::{Request, Value};
use crate::interpret::interpret;
use crate::layout::{CURSOR, END, FUEL, Line};
use crate::listing::Preset;
use crate::routine::Routine;
use crate::tuning::{INSTRUCTIONS_BETWEEN_POLLS, STEPS_BETWEEN_REGROUPINGS};

/// What runs a routine.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Engine {
    /// Its machine code once it has some, and the interpreter until then.
    Best,
    /// The interpreter alone.
    Interpreter,
}

/// One run of a routine over rows of members.
pub struct Frame<'a, R> {
    routine: &'a Routine,
    lines: &'a mut [Line],
    /// Where it goes on: 0 for the start, or the number of a request plus 1.
    entry: usize,
    numbers: std::marker::PhantomData<R>,
}

impl<'a, R: Real> Frame<'a, R> {
    /// A frame in [`Routine::frame_lines`] lines of any content. `uniform` gives the shared input at a place.
    pub fn new(
        routine: &'a Routine,
        lines: &'a mut [Line],
        uniform: impl Fn(usize) -> R,
        tables: &[&'a [R]],
    ) -> Self {
        let layout = &routine.layout;
        assert!(lines.len() >= routine.frame_lines() && size_of::<R>() == layout.number_bytes);
        let mut frame = Self { routine, lines, entry: 0, numbers: std::marker::PhantomData };
        for (slot, table) in (0..).zip(&tables[..layout.tables]) {
            // Up to here every index is exact in both precisions.
            assert!((1..=1 << 24).contains(&table.len()));
            frame.words()[layout.table(slot)] = table.as_ptr().expose_provenance() as u64;
        }
        for &(preset, value) in &routine.listing.presets {
            let number = match preset {
                Preset::Bits(bits) => {
                    bytemuck::pod_read_unaligned(&bits.to_le_bytes()[..size_of::<R>()])
                }
                Preset::Input(place) => uniform(place as usize),
                Preset::LastIndex(slot) => R::of((tables[slot as usize].len() - 1) as f64),
                Preset::Lanes => R::of(layout.lanes() as f64),
                Preset::Members | Preset::Position => continue,
            };
            frame.lanes_mut(value).fill(number);
        }
        frame.words()[FUEL] = INSTRUCTIONS_BETWEEN_POLLS.into();
        frame
    }

    fn words(&mut self) -> &mut [u64] {
        bytemuck::cast_slice_mut(self.lines)
    }

    fn range(&self, value: Value) -> std::ops::Range<usize> {
        let start = self.routine.layout.slot(self.routine.slots[value as usize]) / size_of::<R>();
        start..start + self.routine.lanes()
    }

    /// A value that the last request has named.
    #[inline]
    pub fn lanes(&self, value: Value) -> &[R] {
        &bytemuck::cast_slice(self.lines)[self.range(value)]
    }

    /// The same, to be written.
    #[inline]
    pub fn lanes_mut(&mut self, value: Value) -> &mut [R] {
        let range = self.range(value);
        &mut bytemuck::cast_slice_mut(self.lines)[range]
    }

    /// The lanes in which a mask holds.
    #[inline]
    pub fn chosen(&self, mask: Value) -> impl Iterator<Item = usize> {
        self.lanes(mask)
            .iter()
            .enumerate()
            .filter(|(_, bits)| bits.is_sign_negative())
            .map(|(lane, _)| lane)
    }

    /// Sets one lane of a mask.
    pub fn choose(&mut self, mask: Value, lane: usize, holds: bool) {
        bytemuck::bytes_of_mut(&mut self.lanes_mut(mask)[lane]).fill(if holds {
            u8::MAX
        } else {
            0
        });
    }

    /// The member of the run that the first lane holds.
    pub fn cursor(&self) -> usize {
        self.lines[0].0[CURSOR] as usize / size_of::<R>()
    }

    /// The number of the request at which it stands.
    pub fn request_number(&self) -> usize {
        self.entry - 1
    }

    fn bind(&mut self, rows: &[*mut R], members: usize) {
        let layout = self.routine.layout;
        assert!((1..1 << 23).contains(&members));
        for (row, address) in (0..).zip(&rows[..layout.rows]) {
            self.words()[layout.row(row)] = address.expose_provenance() as u64;
        }
        self.words()[CURSOR] = 0;
        self.words()[END] = (members * size_of::<R>()) as u64;
    }

    /// Prepares a run over from 1 to 2²³ members.
    pub fn start(&mut self, rows: &[*mut R], members: usize) {
        self.bind(rows, members);
        self.entry = 0;
        // These two are the first presets, where there are any.
        for &(preset, value) in self.routine.listing.presets.iter().take(2) {
            match preset {
                Preset::Members => self.lanes_mut(value).fill(R::of(members as f64)),
                Preset::Position => (0..)
                    .zip(self.lanes_mut(value))
                    .for_each(|(lane, own)| *own = R::of(f64::from(lane))),
                _ => {}
            }
        }
    }

    /// Prepares to go on with one block from a [`Request::Regroup`] that this frame has made before. The caller sets
    /// the values that it names.
    pub fn rejoin(&mut self, rows: &[*mut R], request_number: usize) {
        self.bind(rows, 1);
        self.entry = request_number + 1;
        self.rewind(request_number);
    }

    /// Runs on to the next request, or to the end.
    ///
    /// # Safety
    ///
    /// Each row of the run must hold its members and the rest of their last block. Those of the outputs are written,
    /// so nothing else may use them meanwhile.
    pub unsafe fn resume(&mut self, engine: Engine) -> Option<&'a Request> {
        let routine = self.routine;
        loop {
            self.entry = match routine.executable().filter(|_| engine == Engine::Best) {
                // SAFETY: by the caller's word, and the frame is this routine's.
                Some(code) => unsafe { code.run(self.lines, self.entry) },
                None => {
                    // SAFETY: likewise.
                    let (entry, spent) = unsafe { interpret(routine, self.lines, self.entry) };
                    routine.spend(spent);
                    entry
                }
            };
            let number = self.entry.checked_sub(1)?;
            let request = &routine.listing.requests[number];
            match *request {
                Request::Wrap { mask, angles } => {
                    for lane in 0..routine.lanes() {
                        if self.lanes(mask)[lane].is_sign_negative() {
                            let angle = &mut self.lanes_mut(angles)[lane];
                            *angle = R::of(wrap(angle.widen()));
                        }
                    }
                    continue;
                }
                Request::Poll => self.words()[FUEL] = INSTRUCTIONS_BETWEEN_POLLS.into(),
                Request::Regroup { .. } => self.rewind(number),
                Request::Host { .. } | Request::Record { .. } => {}
            }
            return Some(request);
        }
    }

    /// Restarts the count of steps of the loop that makes this request.
    fn rewind(&mut self, request_number: usize) {
        let routine = self.routine;
        if let Some(cycle) =
            routine.listing.cycles.iter().position(|own| own.request as usize == request_number)
        {
            self.words()[routine.layout.counter(cycle as u32)] = STEPS_BETWEEN_REGROUPINGS.into();
        }
    }
}
