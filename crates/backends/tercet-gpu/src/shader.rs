//! Puts a kernel's text together, and lays out its parameters.

use std::fmt::Write;

use tercet_core::contracts::{HERMITIAN_ROUNDINGS, HERMITIAN_SHARE};
use tercet_core::{Complex64, DType};

use crate::driver::Source;
use crate::tuning::WIDE_GROUP;

const PRELUDE: &str = include_str!("wgsl/prelude.wgsl");
const LOOPS: &str = include_str!("wgsl/loops.wgsl");
const REAL: &str = include_str!("wgsl/real.wgsl");
const COMPLEX: &str = include_str!("wgsl/complex.wgsl");

/// A kernel for one type, with its constants. It is also the key of the cache of programs.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Shader {
    name: &'static str,
    dtype: DType,
    definitions: String,
    /// A user's text, which comes first so that its line numbers are right.
    users_text: Option<String>,
}

/// The files of each kernel.
fn files(name: &str) -> &'static [&'static str] {
    const COMMON: &str = include_str!("wgsl/eigh_common.wgsl");
    const INPUT: &str = include_str!("wgsl/eigh_input.wgsl");
    const TAPE: &str = include_str!("wgsl/tape.wgsl");
    const ROW: &str = include_str!("wgsl/sparse_row.wgsl");
    const PRODUCT: &str = include_str!("wgsl/gemm_common.wgsl");
    const FFT: &str = include_str!("wgsl/fft_common.wgsl");
    const WORDS: &str = include_str!("wgsl/words.wgsl");
    const PIVOTS: &str = include_str!("wgsl/pivots.wgsl");
    const PHASES: &str = include_str!("wgsl/factorise.wgsl");
    const LOADING: &str = include_str!("wgsl/factorise_input.wgsl");
    const QR: &str = include_str!("wgsl/factorise_qr.wgsl");
    const TEAMS: &str = include_str!("wgsl/decompose.wgsl");
    const SAMPLES: &str = include_str!("wgsl/samples.wgsl");
    match name {
        "determinant" => &[PIVOTS, TEAMS, include_str!("wgsl/determinant.wgsl")],
        "svd" => &[PIVOTS, TEAMS, include_str!("wgsl/svd.wgsl")],
        "eig" => {
            &[PIVOTS, TEAMS, include_str!("wgsl/eig.wgsl"), include_str!("wgsl/eig_schur.wgsl")]
        }
        "combine" => &[WORDS, include_str!("wgsl/combine.wgsl")],
        "fold" => &[WORDS, include_str!("wgsl/fold.wgsl")],
        "sort" => &[WORDS, include_str!("wgsl/sort.wgsl")],
        "moves" => &[include_str!("wgsl/moves.wgsl")],
        "chebyshev" => &[ROW, include_str!("wgsl/chebyshev.wgsl")],
        "sparse" => &[ROW, include_str!("wgsl/sparse.wgsl")],
        "interpolate" => &[SAMPLES, include_str!("wgsl/interpolate.wgsl")],
        "spread" => &[SAMPLES, include_str!("wgsl/spread.wgsl")],
        "resumable" => &[TAPE, include_str!("wgsl/resumable.wgsl")],
        "gather" => &[include_str!("wgsl/gather.wgsl")],
        "map" => &[TAPE, include_str!("wgsl/map.wgsl")],
        "random" => &[include_str!("wgsl/random.wgsl")],
        "reduce" => &[include_str!("wgsl/reduce.wgsl")],
        "bloch" => &[include_str!("wgsl/bloch.wgsl")],
        "copy" => &[include_str!("wgsl/copy.wgsl")],
        "eigh_small" => &[COMMON, INPUT, include_str!("wgsl/eigh_small.wgsl")],
        "eigh_reduce" => &[COMMON, INPUT, include_str!("wgsl/eigh_reduce.wgsl")],
        "eigh_library" => &[COMMON, INPUT, include_str!("wgsl/eigh_library.wgsl")],
        "eigh_iterate" => &[COMMON, include_str!("wgsl/eigh_iterate.wgsl")],
        "eigh_rotate" => &[COMMON, include_str!("wgsl/eigh_rotate.wgsl")],
        "eigh_finish" => &[COMMON, include_str!("wgsl/eigh_finish.wgsl")],
        "factorise" => &[PIVOTS, PHASES, LOADING, QR, include_str!("wgsl/factorise_threads.wgsl")],
        "factorise_group" => {
            &[PIVOTS, PHASES, LOADING, QR, include_str!("wgsl/factorise_group.wgsl")]
        }
        "factorise_update" => {
            &[PIVOTS, PHASES, LOADING, QR, include_str!("wgsl/factorise_update.wgsl")]
        }
        "factorise_reflect" => {
            &[PIVOTS, PHASES, LOADING, QR, include_str!("wgsl/factorise_reflect.wgsl")]
        }
        "lead" => {
            &[PIVOTS, include_str!("wgsl/lead.wgsl"), include_str!("wgsl/lead_matrices.wgsl")]
        }
        "summing" => &[TAPE, include_str!("wgsl/summing.wgsl")],
        "fft_chirp" => &[FFT, include_str!("wgsl/fft_chirp.wgsl")],
        "fft_pass" => &[FFT, include_str!("wgsl/fft_pass.wgsl")],
        "fft_real" => &[FFT, include_str!("wgsl/fft_real.wgsl")],
        "gemm_thin" => &[PRODUCT, include_str!("wgsl/gemm_thin.wgsl")],
        "fill" => &[include_str!("wgsl/fill.wgsl")],
        "gemm" => &[PRODUCT, include_str!("wgsl/gemm.wgsl")],
        "probe_sum" => &[include_str!("wgsl/probe_sum.wgsl")],
        "probe" => &[include_str!("wgsl/probe.wgsl")],
        _ => &[include_str!("wgsl/custom.wgsl")],
    }
}

/// WGSL's name for the parts of a type.
pub fn real_name(dtype: DType) -> &'static str {
    if dtype.is_double() { "f64" } else { "f32" }
}

impl Shader {
    /// The kernel in `wgsl/NAME.wgsl`, for a type as the device stores it.
    pub fn new(name: &'static str, dtype: DType) -> Self {
        Self { name, dtype, definitions: String::new(), users_text: None }
    }

    /// A user's text within `wgsl/custom.wgsl`.
    pub fn custom(text: &str, dtype: DType) -> Self {
        Self { users_text: Some(text.to_owned()), ..Self::new("custom", dtype) }
    }

    pub fn define(mut self, line: impl std::fmt::Display) -> Self {
        let _ = writeln!(self.definitions, "{line}");
        self
    }

    /// Adds `wgsl/bits.wgsl`.
    pub fn with_bits(self) -> Self {
        let (width, digits, suffix) =
            if self.dtype.is_double() { (64, 52, "lu") } else { (32, 23, "u") };
        let (sign, tiny) = (1_u64 << (width - 1), 1 << digits);
        let patterns = [("SIGN", sign), ("SIZE", sign - 1), ("ONE", sign / 2 - tiny)];
        let shader =
            self.define(format_args!("alias Bits = u{width};\n{}", include_str!("wgsl/bits.wgsl")));
        patterns.iter().fold(shader, |shader, (name, bits)| {
            shader.define(format_args!("const {name} = {bits:#x}{suffix};"))
        })
    }

    /// Adds `team_sum` and the entry point, for workgroups of [`WIDE_GROUP`] threads.
    pub fn with_team_sum(self, by_subgroups: bool) -> Self {
        let text = match by_subgroups {
            true => include_str!("wgsl/subgroup_sum.wgsl"),
            false => include_str!("wgsl/team_sum.wgsl"),
        };
        self.constant("GROUP", WIDE_GROUP).define(text)
    }

    /// Defines how far from Hermitian a matrix may be.
    pub fn with_hermitian_tolerance(self) -> Self {
        let share = HERMITIAN_SHARE[usize::from(self.dtype.is_double())];
        self.define(format_args!("const HERMITIAN_SHARE = Real({share:e});"))
            .define(format_args!("const HERMITIAN_ROUNDINGS = Real({HERMITIAN_ROUNDINGS:?});"))
    }

    pub fn constant(self, name: &str, value: usize) -> Self {
        self.define(format_args!("const {name} = {value}u;"))
    }

    pub fn flag(self, name: &str, value: bool) -> Self {
        self.define(format_args!("const {name} = {value};"))
    }

    pub fn source(&self) -> Source {
        let (double, real) = (self.dtype.is_double(), real_name(self.dtype));
        let prelude = if self.users_text.is_some() { "" } else { PRELUDE };
        let scalar = if self.dtype.is_complex() { COMPLEX } else { REAL };
        let own = format!(
            "alias Real = {real};\nconst DOUBLE = {double};\n{prelude}{LOOPS}{scalar}{}{}",
            files(self.name).concat(),
            self.definitions
        );
        let directive =
            if double || self.definitions.contains("f64") { "enable wgpu_f64; " } else { "" };
        Source {
            name: self.name,
            writes: own
                .split("var<storage, read")
                .skip(1)
                .map(|rest| rest.starts_with("_write"))
                .collect(),
            wgsl: format!("{directive}{}\n{own}", self.users_text.as_deref().unwrap_or_default()),
            trusted: self.users_text.is_none(),
        }
    }
}

/// The bytes of a kernel's `Parameters`. Its structs list the wider fields first, and need no padding.
#[derive(Clone)]
pub struct Parameters {
    dtype: DType,
    bytes: Vec<u8>,
}

impl Parameters {
    pub fn new(dtype: DType) -> Self {
        Self { dtype, bytes: Vec::new() }
    }

    pub fn real(mut self, value: f64) -> Self {
        if self.dtype.is_double() {
            self.bytes.extend(value.to_le_bytes());
        } else {
            self.bytes.extend((value as f32).to_le_bytes());
        }
        self
    }

    pub fn scalar(self, value: Complex64) -> Self {
        if self.dtype.is_complex() {
            self.real(value.re).real(value.im)
        } else {
            self.real(value.re)
        }
    }

    /// 32-bit integers. A negative one is given as its wrapped `usize`.
    pub fn words(mut self, values: impl IntoIterator<Item = usize>) -> Self {
        self.bytes.extend(values.into_iter().flat_map(|value| (value as u32).to_le_bytes()));
        self
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }
}
