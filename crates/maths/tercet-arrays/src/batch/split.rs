//! One batch on two devices at once.

use std::ops::Range;
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use tercet_core::tape::Tape;
use tercet_core::{Call, Context, Error, ErrorKind, Real, Result, ViewMut};

use super::{Batch, Destinations};

/// A measured split gives this share of the batch to each of two trials. The first compiles.
const TRIAL_SHARE: f64 = 1.0 / 32.0;

const POLL_WHILE_WAITING: Duration = Duration::from_millis(20);

/// A second device, which computes part of a batch while the first computes the rest.
///
/// Both work in the precision of the call. The arrays must be on the host, and results contiguous.
#[derive(Clone, Debug)]
pub struct Split {
    device: Context,
    share: Option<f64>,
}

impl Split {
    /// Gives `device` the last `share` of the members, from 0 to 1.
    pub fn fixed(device: &Context, share: f64) -> Self {
        Self { device: device.clone(), share: Some(share) }
    }

    /// Times both devices on the first members, and shares the rest by their rates. Which device
    /// computes a member, and so its last digits, can then differ between runs.
    pub fn measured(device: &Context) -> Self {
        Self { device: device.clone(), share: None }
    }
}

/// The destinations of the members that are not yet handed out.
struct Remaining<'a, R> {
    first: usize,
    outputs: Vec<(&'a mut [R], usize)>,
    outcomes: &'a mut [tercet_core::contracts::Outcome],
}

impl<'a, R: Real> Remaining<'a, R> {
    fn take(&mut self, count: usize) -> Result<(Range<usize>, Destinations<'a, R>)> {
        let outputs = self.outputs.iter_mut().map(|(rest, width)| {
            ViewMut::from_slice(
                rest.split_off_mut(..count * *width).unwrap_or_default(),
                [count * *width],
            )
        });
        let outputs = outputs.collect::<Result<_>>()?;
        let outcomes = self.outcomes.split_off_mut(..count).unwrap_or_default();
        self.first += count;
        Ok((self.first - count..self.first, Destinations { outputs, history: None, outcomes }))
    }
}

impl<R: Real> Batch<'_, R> {
    /// Runs a program for all members, with the help of any second device.
    pub fn run_all(
        &self,
        call: &Call<'_>,
        tape: &Tape,
        split: Option<&Split>,
        to: Destinations<'_, R>,
    ) -> Result<()> {
        let (kernel, members) = (self.kernel, self.members());
        let Some(Split { device, share }) = split else {
            return self.run(call, tape, 0..members, to).map(|()| call.finish());
        };
        if let Some(share) = share.filter(|share| !(0.0..=1.0).contains(share)) {
            return Err(Error::invalid(format!(
                "{kernel}: a device's share must be from 0 to 1, not {share}."
            )));
        }
        let is_plain =
            |view: &ViewMut<'_, R>| view.buffer().is_none() && view.layout().is_contiguous();
        if self.is_resident() || !to.outputs.iter().all(is_plain) {
            return Err(Error::invalid(format!(
                "{kernel}: a split batch needs its arrays on the host, and contiguous results."
            )));
        }
        if self.hosts.iter().any(|host| host.is_vectorised()) {
            let message = format!(
                "{kernel}: a host function in Python runs on one thread, so its batch cannot be split."
            );
            return Err(Error::new(ErrorKind::Refused, message));
        }
        let context = call.beside(device);
        let helper = self.begin(&context)?;
        let widths: Vec<_> =
            to.outputs.iter().map(|view| view.layout().len() / members.max(1)).collect();
        let slices = to.outputs.into_iter().map(ViewMut::into_slice).collect::<Result<Vec<_>>>()?;
        let mut rest = Remaining {
            first: 0,
            outputs: slices.into_iter().zip(widths).collect(),
            outcomes: to.outcomes,
        };

        let (trial, mut share) = ((members as f64 * TRIAL_SHARE / 2.0) as usize, *share);
        if share.is_none() && trial > 0 {
            self.run_both([call, &helper], tape, &mut rest, [trial; 2])?;
            let [own, other] = self.run_both([call, &helper], tape, &mut rest, [trial; 2])?;
            share = Some(own / (own + other));
        }
        let left = members - rest.first;
        let given = (share.unwrap_or(0.0) * left as f64).round() as usize;
        self.run_both([call, &helper], tape, &mut rest, [left - given, given])?;
        call.finish();
        Ok(())
    }

    /// Runs the next members on each of two calls at once, and returns the seconds that each took.
    fn run_both(
        &self,
        calls: [&Call<'_>; 2],
        tape: &Tape,
        rest: &mut Remaining<'_, R>,
        counts: [usize; 2],
    ) -> Result<[f64; 2]> {
        let (own, other) = (rest.take(counts[0])?, rest.take(counts[1])?);
        let timed = |call: &Call<'_>, (members, to)| {
            let start = Instant::now();
            self.run(call, tape, members, to).map(|()| start.elapsed().as_secs_f64())
        };
        let (sender, receiver) = mpsc::channel();

        thread::scope(|scope| {
            thread::Builder::new()
                .spawn_scoped(scope, move || sender.send(timed(calls[1], other)))
                .map_err(|cause| {
                    Error::new(
                        ErrorKind::Threads,
                        format!(
                            "{}: could not start a thread for the split ({cause}).",
                            self.kernel
                        ),
                    )
                })?;
            let seconds = timed(calls[0], own)?;
            loop {
                match receiver.recv_timeout(POLL_WHILE_WAITING) {
                    Ok(other) => {
                        calls[0].advance(counts[1]);
                        return Ok([seconds, other?]);
                    }
                    Err(mpsc::RecvTimeoutError::Timeout) => calls[0].poll()?,
                    // The helper has panicked, and the scope passes that on.
                    Err(_) => return Ok([seconds; 2]),
                }
            }
        })
    }
}
