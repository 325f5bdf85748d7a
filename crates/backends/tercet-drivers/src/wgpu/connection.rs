//! A wgpu device and its queue, with errors caught.

use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use tercet_core::{Error, ErrorKind, Result};
use tercet_gpu::driver::Poll;
use wgpu::BufferUsages;

/// Launches take a tenth of a second. A device that is silent for this long will not answer.
const PATIENCE: Duration = Duration::from_secs(120);

/// A wait looks out for a cancellation this often.
const GLANCE: Duration = Duration::from_millis(50);

/// A device, and the handling of its errors.
pub(super) struct Connection {
    pub device: wgpu::Device,
    pub queue: wgpu::Queue,
    pub place: String,
    /// Why the device can no longer be trusted.
    pub lost: Arc<OnceLock<String>>,
    /// The last submission.
    pub latest: Mutex<Option<wgpu::SubmissionIndex>>,
}

pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Connection {
    pub fn failure(&self, cause: impl std::fmt::Display) -> Error {
        // If a loss is the cause, wgpu may only say so when it is polled.
        let _ = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
            self.device.poll(wgpu::PollType::Poll)
        }));
        match self.lost.get() {
            Some(reason) => Error::new(
                ErrorKind::Device,
                format!(
                    "{} was lost ({reason}), and its arrays with it. Start again, or use the cpu backend.",
                    self.place
                ),
            ),
            None => Error::new(ErrorKind::Device, format!("{} failed: {cause}", self.place)),
        }
    }

    /// Runs wgpu calls, whose errors would otherwise be panics. The scopes belong to this thread.
    pub fn guarded<O>(&self, work: impl FnOnce() -> O) -> Result<O> {
        let filters = [
            wgpu::ErrorFilter::Internal,
            wgpu::ErrorFilter::Validation,
            wgpu::ErrorFilter::OutOfMemory,
        ];
        let scopes = filters.map(|filter| self.device.push_error_scope(filter));
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(work));
        let errors: Vec<_> =
            scopes.into_iter().rev().filter_map(|scope| pollster::block_on(scope.pop())).collect();
        match (errors.first(), outcome) {
            (Some(wgpu::Error::OutOfMemory { .. }), _) if self.lost.get().is_none() => {
                Err(Error::new(
                    ErrorKind::OutOfMemory,
                    format!(
                        "{} is out of memory. Free some arrays, or keep them on the host.",
                        self.place
                    ),
                ))
            }
            (Some(error), _) => Err(self.failure(error)),
            (None, Ok(output)) if self.lost.get().is_none() => Ok(output),
            (None, _) => Err(self.failure("wgpu met a fatal error.")),
        }
    }

    pub fn buffer(&self, bytes: usize, usage: BufferUsages) -> Result<wgpu::Buffer> {
        let request = wgpu::BufferDescriptor {
            label: None,
            size: bytes as u64,
            usage,
            mapped_at_creation: false,
        };
        self.guarded(|| self.device.create_buffer(&request))
    }

    /// Records commands, and submits them.
    pub fn submit(
        &self,
        record: impl FnOnce(&mut wgpu::CommandEncoder),
    ) -> Result<wgpu::SubmissionIndex> {
        self.guarded(|| {
            let mut encoder =
                self.device.create_command_encoder(&wgpu::CommandEncoderDescriptor::default());
            record(&mut encoder);
            let (commands, mut latest) = (encoder.finish(), lock(&self.latest));
            *latest = self.queue.submit([commands]);
            latest.clone()
        })?
        .ok_or_else(|| self.failure("it refused a submission."))
    }

    /// Waits for one submission, or for all.
    pub fn wait(&self, index: Option<wgpu::SubmissionIndex>, poll: Option<Poll<'_>>) -> Result<()> {
        let (start, timeout) =
            (Instant::now(), Some(if poll.is_some() { GLANCE } else { PATIENCE }));
        loop {
            let request = wgpu::PollType::Wait { submission_index: index.clone(), timeout };
            match (self.guarded(|| self.device.poll(request))?, poll) {
                (Err(wgpu::PollError::Timeout), Some(poll)) if start.elapsed() < PATIENCE => {
                    poll()?
                }
                (status, _) => return status.map(drop).map_err(|cause| self.failure(cause)),
            }
        }
    }
}
