//! Vulkan, Metal and DX12, through wgpu.

mod connection;
mod driver;
mod transfer;

use std::sync::OnceLock;

use tercet_core::{Error, ErrorKind, Result};
use tercet_gpu::Driver;
use tercet_gpu::driver::{Description, Kind, Limits};

use crate::Adapter;

struct WgpuAdapter {
    adapter: wgpu::Adapter,
    info: wgpu::AdapterInfo,
}

/// Every device that wgpu finds.
pub fn adapters() -> Vec<Box<dyn Adapter>> {
    // Dropping an instance unloads drivers whose threads may still run, so there is one, for good.
    static INSTANCE: OnceLock<wgpu::Instance> = OnceLock::new();
    let backends = wgpu::Backends::VULKAN | wgpu::Backends::METAL | wgpu::Backends::DX12;
    if !wgpu::Instance::enabled_backend_features().intersects(backends) {
        return Vec::new();
    }
    let instance = INSTANCE.get_or_init(|| {
        let defaults = wgpu::InstanceDescriptor::new_without_display_handle();
        wgpu::Instance::new(wgpu::InstanceDescriptor {
            backends,
            flags: wgpu::InstanceFlags::empty(),
            ..defaults
        })
    });
    let found = pollster::block_on(instance.enumerate_adapters(backends));
    found
        .into_iter()
        .map(|adapter| Box::new(WgpuAdapter { info: adapter.get_info(), adapter }) as _)
        .collect()
}

impl Adapter for WgpuAdapter {
    fn api(&self) -> &'static str {
        match self.info.backend {
            wgpu::Backend::Metal => "metal",
            wgpu::Backend::Dx12 => "dx12",
            _ => "vulkan",
        }
    }

    fn name(&self) -> &str {
        &self.info.name
    }

    fn kind(&self) -> Kind {
        match self.info.device_type {
            wgpu::DeviceType::DiscreteGpu => Kind::Discrete,
            wgpu::DeviceType::Cpu => Kind::Software,
            _ => Kind::Integrated,
        }
    }

    fn identity(&self) -> String {
        format!("{}, {} {}", self.info.name, self.info.driver, self.info.driver_info)
    }

    fn makers_api(&self) -> Option<&'static str> {
        // The makers' numbers on the PCI bus.
        match self.info.vendor {
            0x10de => Some("cuda"),
            0x1002 => Some("hip"),
            _ => None,
        }
    }

    fn model(&self) -> Option<[u32; 2]> {
        Some([self.info.vendor, self.info.device])
    }

    fn open(&self, index: usize, with_f64: bool) -> Result<Box<dyn Driver>> {
        let doubles = wgpu::Features::SHADER_F64 | wgpu::Features::SHADER_INT64;
        let features = if with_f64 && self.adapter.features().contains(doubles) {
            doubles
        } else {
            wgpu::Features::empty()
        };
        let subgroups = self.adapter.features() & wgpu::Features::SUBGROUP;
        let limits = self.adapter.limits();
        let request = wgpu::DeviceDescriptor {
            required_features: features | subgroups,
            required_limits: limits.clone(),
            ..Default::default()
        };
        let (device, queue) =
            pollster::block_on(self.adapter.request_device(&request)).map_err(|cause| {
                Error::new(
                    ErrorKind::Unavailable,
                    format!(
                        "{}: {} would not open ({cause}). Use the cpu backend.",
                        self.api(),
                        self.name()
                    ),
                )
            })?;
        let size = |bytes: u64| usize::try_from(bytes).unwrap_or(usize::MAX);
        let description = Description {
            api: self.api(),
            index,
            name: self.name().to_owned(),
            kind: self.kind(),
            has_f64: !features.is_empty(),
            has_functions: false,
            has_subgroups: !subgroups.is_empty(),
            limits: Limits {
                buffer_bytes: size(limits.max_buffer_size),
                binding_bytes: size(limits.max_storage_buffer_binding_size),
                workgroup_bytes: size(limits.max_compute_workgroup_storage_size.into()),
                threads: size(
                    limits
                        .max_compute_invocations_per_workgroup
                        .min(limits.max_compute_workgroup_size_x)
                        .into(),
                ),
                bindings: size(limits.max_storage_buffers_per_shader_stage.into()),
                groups: size(limits.max_compute_workgroups_per_dimension.into()),
            },
        };
        Ok(Box::new(driver::WgpuDriver::new(device, queue, description)?))
    }
}
