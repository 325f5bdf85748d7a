//! The build record.

/// How this copy of Tercet was built, to keep beside results.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct BuildInfo {
    /// The release.
    pub version: &'static str,
    /// The commit, if it was built from a git checkout.
    pub commit: Option<&'static str>,
    /// The compiler's version.
    pub compiler: &'static str,
    /// The target triple.
    pub target: &'static str,
    /// `release` or `debug`.
    pub profile: &'static str,
    /// The Cargo features that are on.
    pub features: Vec<&'static str>,
    /// The instruction set that the CPU backend uses on this machine, if it is built.
    pub simd: Option<String>,
}

/// The build record. It opens no device and starts no thread.
pub fn build_info() -> BuildInfo {
    #[cfg(feature = "cpu")]
    let simd = Some(tercet_cpu::SimdLevel::best().to_string());
    #[cfg(not(feature = "cpu"))]
    let simd = None;
    let features = [
        ("cpu", cfg!(feature = "cpu")),
        ("wgpu", cfg!(all(gpu, feature = "wgpu"))),
        ("cuda", cfg!(all(gpu, feature = "cuda"))),
        ("hip", cfg!(all(gpu, feature = "hip"))),
        ("hdf5", cfg!(feature = "hdf5")),
        ("uom", cfg!(feature = "uom")),
    ];
    BuildInfo {
        version: env!("CARGO_PKG_VERSION"),
        commit: option_env!("TERCET_COMMIT"),
        compiler: env!("TERCET_COMPILER"),
        target: env!("TERCET_TARGET"),
        profile: env!("TERCET_PROFILE"),
        features: features.into_iter().filter_map(|(name, on)| on.then_some(name)).collect(),
        simd,
    }
}
