//! Small results that stay on a device until the host reads them all in one wait.

use std::ops::Range;
use std::sync::{Mutex, MutexGuard, PoisonError};

use tercet_core::{Array, Call, Real, Result, ViewMut};

/// The numbers that a ledger holds on a device. What does not fit is fetched at once.
const CAPACITY: usize = 1 << 17;

/// The place of some numbers among those that [`Ledger::read`] returns.
pub type Ticket = usize;

enum Entry {
    Known(Vec<f64>),
    /// Each number is the sum of this many neighbours in the range.
    Pending(Range<usize>, usize),
}

struct Book<R: Real> {
    numbers: Option<Array<R>>,
    used: usize,
    entries: Vec<Entry>,
}

/// Sums and extremes whose values are not needed yet.
pub struct Ledger<R: Real>(Mutex<Book<R>>);

impl<R: Real> Default for Ledger<R> {
    fn default() -> Self {
        Self(Mutex::new(Book { numbers: None, used: 0, entries: Vec::new() }))
    }
}

impl<R: Real> Ledger<R> {
    fn book(&self) -> MutexGuard<'_, Book<R>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Enters numbers that the host has.
    pub fn enter(&self, values: impl IntoIterator<Item = R>) -> Ticket {
        let book = &mut *self.book();
        book.entries.push(Entry::Known(values.into_iter().map(R::widen).collect()));
        book.entries.len() - 1
    }

    /// Enters `len` numbers, which `fill` writes to a device's memory in this many shares each. On the host, or if
    /// there is no room, it does nothing.
    pub fn enter_with(
        &self,
        call: &Call<'_>,
        [len, shares]: [usize; 2],
        fill: impl FnOnce(ViewMut<'_, R>) -> Result<()>,
    ) -> Result<Option<Ticket>> {
        let book = &mut *self.book();
        let range = book.used..book.used + len * shares;
        if call.place().is_none()
            || range.end > CAPACITY.min(call.backend().window_bytes() / size_of::<R>())
        {
            return Ok(None);
        }
        let numbers = match &mut book.numbers {
            Some(numbers) => numbers,
            none => none.insert(call.allocate(&[CAPACITY])?),
        };
        fill(numbers.view_mut().flat(range.clone())?)?;
        book.used = range.end;
        book.entries.push(Entry::Pending(range, shares));
        Ok(Some(book.entries.len() - 1))
    }

    /// Waits, and returns the numbers of each ticket. The ledger is then empty.
    pub fn read(&self, call: &Call<'_>) -> Result<Vec<Vec<f64>>> {
        let book = &mut *self.book();
        let (entries, used) = (std::mem::take(&mut book.entries), std::mem::take(&mut book.used));
        let mut fetched = vec![R::zero(); used];
        if let Some(numbers) = &book.numbers {
            call.transfer(
                numbers.view().flat(0..used)?,
                ViewMut::from_slice(&mut fetched, [used])?,
            )?;
        }
        let total = |shares: &[R]| shares.iter().map(|share| share.widen()).sum();
        let values = |entry| match entry {
            Entry::Known(values) => values,
            Entry::Pending(range, shares) => fetched[range].chunks(shares).map(total).collect(),
        };
        Ok(entries.into_iter().map(values).collect())
    }
}
