//! What the property tests share.

use tercet::Device;

pub fn devices() -> Vec<Device> {
    let gpu =
        "vulkan".parse::<Device>().and_then(|device| device.zeros::<f64>([1]).map(|_| device));
    if let Err(reason) = &gpu {
        assert!(!cfg!(feature = "wgpu") || std::env::var_os("CI").is_none(), "{reason}");
        eprintln!("skipped on the GPU: {reason}");
    }
    ["serial", "cpu"].map(|name| name.parse().unwrap()).into_iter().chain(gpu).collect()
}
