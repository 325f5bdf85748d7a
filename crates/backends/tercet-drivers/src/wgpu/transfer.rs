//! Copies between the host and a device, through two staging buffers each way. The host fills or
//! drains one while the device works on the other.

use std::sync::mpsc::{self, Receiver};

use tercet_core::Result;
use wgpu::{Buffer, BufferUsages, MapMode};

use super::connection::Connection;

const PIECE_BYTES: usize = 8 << 20;

/// Each piece of a download is followed by a serial number. Without it the copy never ran.
const MARK_BYTES: usize = 8;

pub(super) struct Staging {
    /// They are always mapped, or on their way to it.
    uploads: [(Buffer, Option<Mapping>); 2],
    downloads: [Buffer; 2],
    mark: Buffer,
    serial: u64,
}

/// A request to map a buffer, which is granted once a submission is done.
struct Mapping {
    after: wgpu::SubmissionIndex,
    answer: Receiver<Result<(), wgpu::BufferAsyncError>>,
}

impl Mapping {
    fn request(
        gpu: &Connection,
        buffer: &Buffer,
        mode: MapMode,
        bytes: usize,
        after: wgpu::SubmissionIndex,
    ) -> Result<Self> {
        let (sender, answer) = mpsc::channel();
        gpu.guarded(|| {
            buffer.map_async(mode, ..bytes as u64, move |result| drop(sender.send(result)))
        })?;
        Ok(Self { after, answer })
    }

    fn wait(self, gpu: &Connection) -> Result<()> {
        gpu.wait(Some(self.after), None)?;
        // Another thread that polled the device may be about to deliver the answer.
        let answer = self.answer.recv_timeout(std::time::Duration::from_secs(10));
        answer.map_err(|cause| gpu.failure(cause))?.map_err(|cause| gpu.failure(cause))
    }
}

impl Staging {
    pub fn new(gpu: &Connection) -> Result<Self> {
        let upload = || {
            gpu.buffer(PIECE_BYTES, BufferUsages::MAP_WRITE | BufferUsages::COPY_SRC)
                .map(|buffer| (buffer, None))
        };
        let download = || {
            gpu.buffer(PIECE_BYTES + MARK_BYTES, BufferUsages::MAP_READ | BufferUsages::COPY_DST)
        };
        let mark = gpu.buffer(MARK_BYTES, BufferUsages::COPY_SRC | BufferUsages::COPY_DST)?;
        Ok(Self {
            uploads: [upload()?, upload()?],
            downloads: [download()?, download()?],
            mark,
            serial: 0,
        })
    }

    pub fn upload(
        &mut self,
        gpu: &Connection,
        source: &[u8],
        target: &Buffer,
        offset: usize,
    ) -> Result<()> {
        for (index, piece) in source.chunks(PIECE_BYTES).enumerate() {
            self.uploads.swap(0, 1);
            let (buffer, pending) = &mut self.uploads[0];
            match pending.take() {
                Some(mapping) => mapping.wait(gpu)?,
                None => {
                    Mapping::request(gpu, buffer, MapMode::Write, PIECE_BYTES, gpu.submit(|_| {})?)?
                        .wait(gpu)?
                }
            }
            let filled = buffer
                .get_mapped_range_mut(..PIECE_BYTES as u64)
                .map(|mut view| view.slice(..piece.len()).copy_from_slice(piece));
            gpu.guarded(|| buffer.unmap())?;
            filled.map_err(|cause| gpu.failure(cause))?;
            let at = (offset + index * PIECE_BYTES) as u64;
            let copied = gpu.submit(|encoder| {
                encoder.copy_buffer_to_buffer(buffer, 0, target, at, piece.len() as u64)
            })?;
            *pending = Some(Mapping::request(gpu, buffer, MapMode::Write, PIECE_BYTES, copied)?);
        }
        Ok(())
    }

    pub fn download(
        &mut self,
        gpu: &Connection,
        source: &Buffer,
        offset: usize,
        target: &mut [u8],
    ) -> Result<()> {
        self.serial += 1;
        let mark = self.serial.to_le_bytes();
        let mut pieces = target.chunks_mut(PIECE_BYTES).enumerate();
        let mut under_way = None;
        loop {
            let next = pieces.next().map(|(index, piece)| {
                self.request(gpu, source, offset, index, piece.len())
                    .map(|mapping| (index, piece, mapping))
            });
            if let Some((index, piece, mapping)) =
                std::mem::replace(&mut under_way, next.transpose()?)
            {
                mapping.wait(gpu)?;
                let buffer = &self.downloads[index % 2];
                let whole = buffer.get_mapped_range(..padded(piece.len()) as u64).map(|view| {
                    piece.copy_from_slice(&view[MARK_BYTES..][..piece.len()]);
                    view[..MARK_BYTES] == mark
                });
                gpu.guarded(|| buffer.unmap())?;
                if !whole.map_err(|cause| gpu.failure(cause))? {
                    return Err(gpu.failure("it dropped a copy to the host."));
                }
            }
            if under_way.is_none() {
                return Ok(());
            }
        }
    }

    /// Starts piece `index` of a download on its way.
    fn request(
        &self,
        gpu: &Connection,
        source: &Buffer,
        offset: usize,
        index: usize,
        len: usize,
    ) -> Result<Mapping> {
        let buffer = &self.downloads[index % 2];
        let copied = gpu.submit(|encoder| {
            gpu.queue.write_buffer(&self.mark, 0, &self.serial.to_le_bytes());
            encoder.copy_buffer_to_buffer(
                source,
                (offset + index * PIECE_BYTES) as u64,
                buffer,
                MARK_BYTES as u64,
                len as u64,
            );
            encoder.copy_buffer_to_buffer(&self.mark, 0, buffer, 0, MARK_BYTES as u64);
        })?;
        Mapping::request(gpu, buffer, MapMode::Read, padded(len), copied)
    }
}

fn padded(len: usize) -> usize {
    (MARK_BYTES + len).next_multiple_of(8)
}
