//! Idle buffers, kept so that a hot loop allocates nothing.

/// Buffers that wait to be used again. Past its limits it drops those that have waited longest.
///
/// A thread has one for host memory, a GPU has one, and so has an operator that is applied often.
pub struct Pool<B> {
    /// Each buffer with its bytes, the oldest first.
    idle: Vec<(B, usize)>,
    bytes: usize,
    max_bytes: usize,
    max_buffers: usize,
}

impl<B> Pool<B> {
    /// An empty pool with these limits.
    pub const fn new(max_bytes: usize, max_buffers: usize) -> Self {
        Self { idle: Vec::new(), bytes: 0, max_bytes, max_buffers }
    }

    /// The newest buffer that suits, given its bytes. It is the likeliest to be in a cache.
    pub fn take(&mut self, suits: impl Fn(&B, usize) -> bool) -> Option<B> {
        let place = self.idle.iter().rposition(|(buffer, bytes)| suits(buffer, *bytes))?;
        Some(self.remove(place))
    }

    /// The smallest buffer that suits, and the newest of several.
    pub fn take_smallest(&mut self, suits: impl Fn(&B, usize) -> bool) -> Option<B> {
        let places = (0..self.idle.len()).rev();
        let suitable = places.filter(|&place| suits(&self.idle[place].0, self.idle[place].1));
        let place = suitable.min_by_key(|&place| self.idle[place].1)?;
        Some(self.remove(place))
    }

    /// Keeps a buffer, unless it alone is past the limit.
    pub fn keep(&mut self, buffer: B, bytes: usize) {
        if bytes > self.max_bytes {
            return;
        }
        self.idle.push((buffer, bytes));
        self.bytes += bytes;
        while self.idle.len() > self.max_buffers || self.bytes > self.max_bytes {
            self.remove(0);
        }
    }

    /// Drops all buffers.
    pub fn clear(&mut self) {
        self.idle.clear();
        self.bytes = 0;
    }

    fn remove(&mut self, place: usize) -> B {
        let (buffer, bytes) = self.idle.remove(place);
        self.bytes -= bytes;
        buffer
    }
}

#[test]
fn a_pool_drops_its_oldest_buffers_and_never_holds_more_than_its_limits() {
    let mut pool = Pool::new(100, 3);
    for (name, bytes) in [('a', 10), ('b', 30), ('c', 20), ('d', 101), ('e', 40)] {
        pool.keep(name, bytes);
    }
    assert_eq!(pool.take_smallest(|_, _| true), Some('c'));
    pool.keep('f', 50);
    let left: Vec<_> = std::iter::from_fn(|| pool.take(|_, _| true)).collect();
    assert_eq!(left, ['f', 'e']);
}
