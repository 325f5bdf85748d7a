//! Copies between the host and a card, through two pinned buffers each way. The host fills or drains
//! one while the card works on the other, and the caller's own memory is never left in a queue.

use tercet_core::Result;
use tercet_gpu::driver::ALIGNMENT;

use super::card::Card;
use super::loading::Opaque;
use super::runtime::{Address, EVENT_WITHOUT_TIMING, STREAM};

const PIECE_BYTES: usize = 8 << 20;

/// Pinned memory, which is kept for good, and the event that follows the card's last use of it.
struct Piece {
    memory: *mut u8,
    done: Opaque,
}

// SAFETY: pinned memory belongs to no thread.
unsafe impl Send for Piece {}

/// Its methods need the card to be current.
pub struct Staging {
    uploads: [Piece; 2],
    /// The bytes of the first upload buffer that are taken. Small uploads share it, and do not wait.
    taken: usize,
    downloads: [Piece; 2],
}

impl Piece {
    fn new(card: &Card) -> Result<Self> {
        let (call, mut piece) =
            (&card.runtime.call, Self { memory: std::ptr::null_mut(), done: Opaque::default() });
        card.checked((call.allocate_pinned)(&mut piece.memory, PIECE_BYTES, 0))?;
        card.checked((call.new_event)(&mut piece.done, EVENT_WITHOUT_TIMING))?;
        Ok(piece)
    }

    fn mark(&self, card: &Card) -> Result<()> {
        // SAFETY: the event is this card's.
        card.checked(unsafe { (card.runtime.call.record_event)(self.done, STREAM) })
    }

    /// It returns at once if there is no mark yet.
    fn wait(&self, card: &Card) -> Result<()> {
        // SAFETY: the event is this card's.
        card.checked(unsafe { (card.runtime.call.wait_for_event)(self.done) })
    }
}

impl Staging {
    pub fn new(card: &Card) -> Result<Self> {
        let pair = || Ok::<_, tercet_core::Error>([Piece::new(card)?, Piece::new(card)?]);
        Ok(Self { uploads: pair()?, taken: 0, downloads: pair()? })
    }

    pub fn upload(&mut self, card: &Card, source: &[u8], target: Address) -> Result<()> {
        for (part, target) in source.chunks(PIECE_BYTES).zip((target..).step_by(PIECE_BYTES)) {
            if self.taken + part.len() > PIECE_BYTES {
                self.uploads[0].mark(card)?;
                self.uploads[1].wait(card)?;
                self.uploads.swap(0, 1);
                self.taken = 0;
            }
            // SAFETY: the part fits behind what is taken, where the card has finished reading.
            card.checked(unsafe {
                let room = self.uploads[0].memory.add(self.taken);
                room.copy_from_nonoverlapping(part.as_ptr(), part.len());
                (card.runtime.call.upload)(target, room, part.len(), STREAM)
            })?;
            self.taken += part.len().next_multiple_of(ALIGNMENT);
        }
        Ok(())
    }

    pub fn download(&mut self, card: &Card, source: Address, target: &mut [u8]) -> Result<()> {
        let bytes = target.len();
        let request = |index: usize| {
            let (piece, start) = (&self.downloads[index % 2], index * PIECE_BYTES);
            if start >= bytes {
                return Ok(());
            }
            let (from, len) = (source + start as Address, PIECE_BYTES.min(bytes - start));
            // SAFETY: the piece holds that much, and the host has finished reading it.
            card.checked(unsafe { (card.runtime.call.download)(piece.memory, from, len, STREAM) })?;
            piece.mark(card)
        };
        request(0)?;
        for (index, part) in target.chunks_mut(PIECE_BYTES).enumerate() {
            request(index + 1)?;
            let piece = &self.downloads[index % 2];
            piece.wait(card)?;
            // SAFETY: the card has written this much there, and has finished.
            part.copy_from_slice(unsafe { std::slice::from_raw_parts(piece.memory, part.len()) });
        }
        Ok(())
    }
}
