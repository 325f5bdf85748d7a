//! An open wgpu device.

use std::num::NonZero;
use std::sync::{Arc, Mutex, OnceLock};

use tercet_core::{Error, Result};
use tercet_gpu::Driver;
use tercet_gpu::driver::{
    ALIGNMENT, Command, Description, Handle, Held, MAX_PARAMETER_BYTES, MAX_SUBMISSION_BYTES, Poll,
    Source,
};
use wgpu::BufferUsages;

use super::connection::{Connection, lock};
use super::transfer::Staging;

pub struct WgpuDriver {
    pub(super) gpu: Connection,
    description: Description,
    /// What the commands of a submission carry. The lock keeps each write next to its submission in the queue.
    payloads: Mutex<wgpu::Buffer>,
    /// Empty after a failed transfer, which may have left its buffers mapped.
    staging: Mutex<Option<Staging>>,
}

struct Program {
    layout: wgpu::BindGroupLayout,
    pipeline: wgpu::ComputePipeline,
}

/// A command in wgpu's terms.
enum Encoded<'a> {
    Launch(&'a wgpu::ComputePipeline, wgpu::BindGroup, u32),
    /// From this place among the payloads.
    Copy(u64, wgpu::BufferBinding<'a>),
}

/// Launches that follow each other share a pass.
fn encode(encoder: &mut wgpu::CommandEncoder, payloads: &wgpu::Buffer, commands: &[Encoded<'_>]) {
    for run in
        commands.chunk_by(|a, b| matches!((a, b), (Encoded::Launch(..), Encoded::Launch(..))))
    {
        if let [Encoded::Copy(start, target)] = run {
            encoder.copy_buffer_to_buffer(
                payloads,
                *start,
                target.buffer,
                target.offset,
                target.size.map(u64::from),
            );
            continue;
        }
        let mut pass = encoder.begin_compute_pass(&wgpu::ComputePassDescriptor::default());
        for command in run {
            if let Encoded::Launch(pipeline, group, groups) = command {
                pass.set_pipeline(pipeline);
                pass.set_bind_group(0, group, &[]);
                pass.dispatch_workgroups(*groups, 1, 1);
            }
        }
    }
}

impl WgpuDriver {
    pub fn new(device: wgpu::Device, queue: wgpu::Queue, description: Description) -> Result<Self> {
        let lost = Arc::new(OnceLock::new());
        let (on_loss, on_error) = (lost.clone(), lost.clone());
        device.set_device_lost_callback(move |reason, message| {
            drop(on_loss.set(format!("{reason:?} {message}").trim().to_owned()))
        });
        device.on_uncaptured_error(Arc::new(move |error: wgpu::Error| {
            drop(on_error.set(error.to_string()))
        }));
        let gpu = Connection {
            device,
            queue,
            place: format!("{} ({})", description.api, description.name),
            lost,
            latest: Mutex::default(),
        };
        Ok(Self {
            payloads: Mutex::new(gpu.buffer(
                MAX_SUBMISSION_BYTES + MAX_PARAMETER_BYTES,
                BufferUsages::UNIFORM | BufferUsages::COPY_SRC | BufferUsages::COPY_DST,
            )?),
            staging: Mutex::default(),
            gpu,
            description,
        })
    }

    fn own<'a, H: 'static>(&self, handle: &'a Handle) -> Result<&'a H> {
        handle
            .downcast_ref()
            .ok_or_else(|| self.gpu.failure("it was given another driver's buffer or program."))
    }

    fn range<'a>(&self, held: &'a Held) -> Result<wgpu::BufferBinding<'a>> {
        let range = held.binding();
        let (offset, size) = (range.offset as u64, NonZero::new(range.len as u64));
        Ok(wgpu::BufferBinding { buffer: self.own(range.buffer)?, offset, size })
    }

    /// `start` is where its payload lies.
    fn encoded<'a>(
        &self,
        command: &'a Command,
        payloads: &wgpu::Buffer,
        start: u64,
    ) -> Result<Encoded<'a>> {
        let (program, bindings, groups) = match command {
            Command::Write { target, .. } => return Ok(Encoded::Copy(start, self.range(target)?)),
            Command::Launch { program, bindings, groups, .. } => (program, bindings, *groups),
        };
        let Program { layout, pipeline } = self.own(program)?;
        let size = NonZero::new(MAX_PARAMETER_BYTES as u64);
        let uniform = wgpu::BufferBinding { buffer: payloads, offset: start, size };
        let ranges = [Ok(uniform)].into_iter().chain(bindings.iter().map(|held| self.range(held)));
        let entry = |(range, binding): (Result<_>, u32)| {
            Ok(wgpu::BindGroupEntry { binding, resource: wgpu::BindingResource::Buffer(range?) })
        };
        let entries = &ranges.zip(0..).map(entry).collect::<Result<Vec<_>>>()?;
        let group = self.gpu.device.create_bind_group(&wgpu::BindGroupDescriptor {
            label: None,
            layout,
            entries,
        });
        Ok(Encoded::Launch(pipeline, group, groups as u32))
    }

    fn transfer(&self, work: impl FnOnce(&mut Staging) -> Result<()>) -> Result<()> {
        let mut slot = lock(&self.staging);
        let mut staging = slot.take().map_or_else(|| Staging::new(&self.gpu), Ok)?;
        work(&mut staging)?;
        *slot = Some(staging);
        Ok(())
    }

    /// The module, or the compiler's complaints about its text.
    fn checked_module(&self, source: &Source) -> Result<wgpu::ShaderModule> {
        let mut complaints = Vec::new();
        let module = self.gpu.guarded(|| {
            let module = self.module(source);
            complaints = pollster::block_on(module.get_compilation_info()).messages;
            module
        });
        module.map_err(|error| match complaints.first() {
            Some(complaint) => {
                Error::invalid(format!("the WGSL does not compile: {}", complaint.message.trim()))
            }
            None => error,
        })
    }

    fn module(&self, source: &Source) -> wgpu::ShaderModule {
        let request = wgpu::ShaderModuleDescriptor {
            label: Some(source.name),
            source: wgpu::ShaderSource::Wgsl(source.wgsl.as_str().into()),
        };
        // The counter that wgpu adds to every loop keeps compilers from unrolling it.
        let checks = wgpu::ShaderRuntimeChecks {
            force_loop_bounding: !source.trusted,
            ..wgpu::ShaderRuntimeChecks::checked()
        };
        #[expect(unsafe_code, reason = "wgpu cannot know that a loop ends")]
        // SAFETY: every loop of a trusted source has a cap, and all other checks stay on.
        unsafe {
            self.gpu.device.create_shader_module_trusted(request, checks)
        }
    }
}

impl Driver for WgpuDriver {
    fn description(&self) -> &Description {
        &self.description
    }

    fn allocate(&self, bytes: usize) -> Result<Handle> {
        Ok(Arc::new(self.gpu.buffer(
            bytes,
            BufferUsages::STORAGE | BufferUsages::COPY_SRC | BufferUsages::COPY_DST,
        )?))
    }

    fn upload(&self, source: &[u8], target: &Handle, offset: usize) -> Result<()> {
        self.transfer(|staging| staging.upload(&self.gpu, source, self.own(target)?, offset))
    }

    fn download(&self, source: &Handle, offset: usize, target: &mut [u8]) -> Result<()> {
        self.transfer(|staging| staging.download(&self.gpu, self.own(source)?, offset, target))
    }

    fn compile(&self, source: &Source) -> Result<Handle> {
        let device = &self.gpu.device;
        let storage = source
            .writes
            .iter()
            .map(|&writes| wgpu::BufferBindingType::Storage { read_only: !writes });
        let entry = |(ty, binding)| wgpu::BindGroupLayoutEntry {
            binding,
            visibility: wgpu::ShaderStages::COMPUTE,
            ty: wgpu::BindingType::Buffer { ty, has_dynamic_offset: false, min_binding_size: None },
            count: None,
        };
        let entries: Vec<_> = [wgpu::BufferBindingType::Uniform]
            .into_iter()
            .chain(storage)
            .zip(0..)
            .map(entry)
            .collect();
        let module = self.checked_module(source)?;
        self.gpu.guarded(|| {
            let layout = device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor {
                label: None,
                entries: &entries,
            });
            let layouts = wgpu::PipelineLayoutDescriptor {
                label: None,
                bind_group_layouts: &[Some(&layout)],
                immediate_size: 0,
            };
            let pipeline = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
                label: Some(source.name),
                layout: Some(&device.create_pipeline_layout(&layouts)),
                module: &module,
                entry_point: Some("main"),
                compilation_options: wgpu::PipelineCompilationOptions {
                    constants: &[],
                    zero_initialize_workgroup_memory: !source.trusted,
                },
                cache: None,
            });
            Arc::new(Program { layout, pipeline }) as Handle
        })
    }

    fn submit(&self, commands: &[Arc<Command>], _recurring: std::ops::Range<usize>) -> Result<()> {
        let (payloads, mut bytes) = (lock(&self.payloads), Vec::new());
        let prepare = |command| {
            let start = bytes.len();
            bytes.extend_from_slice(Command::payload(command));
            bytes.resize(bytes.len().next_multiple_of(ALIGNMENT), 0);
            self.encoded(command, &payloads, start as u64)
        };
        let encoded = self.gpu.guarded(|| {
            commands.iter().map(|own| &**own).map(prepare).collect::<Result<Vec<_>>>()
        })??;
        let submitted = self.gpu.submit(|encoder| {
            self.gpu.queue.write_buffer(&payloads, 0, &bytes);
            encode(encoder, &payloads, &encoded);
        });
        submitted.map(drop)
    }

    fn health(&self) -> Result<()> {
        self.gpu.lost.get().map_or(Ok(()), |reason| Err(self.gpu.failure(reason)))
    }

    fn wait(&self, poll: Option<Poll<'_>>) -> Result<()> {
        let latest = lock(&self.gpu.latest).clone();
        self.gpu.wait(latest, poll)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lost_device_is_a_typed_error_and_never_zeros() -> Result<()> {
        let Some(adapter) = crate::wgpu::adapters().pop() else {
            assert!(std::env::var_os("CI").is_none(), "CI needs a Vulkan device");
            eprintln!("skipped: there is no Vulkan, Metal or DX12 device");
            return Ok(());
        };
        let driver: Box<dyn std::any::Any> = adapter.open(0, true)?;
        let driver = driver.downcast::<WgpuDriver>().unwrap();
        let buffer = driver.allocate(256)?;
        driver.upload(&[7; 256], &buffer, 0)?;
        driver.gpu.device.destroy();
        let error = driver.download(&buffer, 0, &mut [0; 256]).unwrap_err();
        assert_eq!(error.kind(), tercet_core::ErrorKind::Device);
        assert!(error.to_string().contains(adapter.name()));
        // A destroyed device counts as lost once its queue has drained.
        let _ = driver.gpu.wait(None, None);
        assert!(
            driver.wait(None).is_err() && driver.health().is_err() && driver.allocate(256).is_err()
        );
        Ok(())
    }
}
