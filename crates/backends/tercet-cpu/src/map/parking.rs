//! Members of a solver that need far more steps than those beside them. They wait here until they fill a block.

use tercet_codegen::{Frame, Value};

use crate::pack::Lane;

/// The loop that members were taken from.
#[derive(Clone, Copy)]
pub struct Site<'a> {
    pub request_number: usize,
    pub running: Value,
    pub state: &'a [Value],
}

#[derive(Default)]
pub struct Parking<'a, R> {
    site: Option<Site<'a>>,
    members: Vec<usize>,
    /// The state of each.
    numbers: Vec<R>,
}

impl<'a, R: Lane> Parking<'a, R> {
    pub fn len(&self) -> usize {
        self.members.len()
    }

    /// Takes the members that still run out of a frame, if they fill half its lanes or fewer.
    pub fn offer(
        &mut self,
        frame: &mut Frame<'_, R>,
        site: Site<'a>,
        member_of: impl Fn(usize) -> usize,
    ) {
        let lanes = frame.lanes(site.running).len();
        if 2 * frame.chosen(site.running).count() > lanes {
            return;
        }
        for lane in frame.chosen(site.running) {
            self.members.push(member_of(lane));
            self.numbers.extend(site.state.iter().map(|&value| frame.lanes(value)[lane]));
        }
        (0..lanes).for_each(|lane| frame.choose(site.running, lane, false));
        self.site = Some(site);
    }

    /// Fills a frame with up to a block of members, and returns them.
    pub fn release(&mut self, frame: &mut Frame<'_, R>, rows: &[*mut R]) -> Vec<usize> {
        let Some(Site { request_number, running, state }) = self.site else { return Vec::new() };
        let lanes = frame.lanes(running).len();
        let first = self.members.len().saturating_sub(lanes);
        let members = self.members.split_off(first);
        frame.rejoin(rows, request_number);
        for lane in 0..lanes {
            // A spare lane gets a copy, which is harmless to compute with.
            let numbers = &self.numbers[(first + lane % members.len()) * state.len()..];
            state
                .iter()
                .zip(numbers)
                .for_each(|(&value, &number)| frame.lanes_mut(value)[lane] = number);
            frame.choose(running, lane, lane < members.len());
        }
        self.numbers.truncate(first * state.len());
        members
    }
}
