//! Products by cuBLAS or rocBLAS. They are column-major, so they are asked for Cᵀ = BᵀAᵀ.

use std::ffi::{c_int, c_void};
use std::sync::{Arc, Mutex, PoisonError};

use tercet_core::{Complex64, DType, Result};
use tercet_gpu::driver::{Factor, Library, Routine};

use super::{Loaded, Routines, checked, int};
use crate::native::Vendor;
use crate::native::card::Card;
use crate::native::loading::{Opaque, Search, Signature, functions, loaded_file, text};
use crate::native::runtime::Address;
use crate::store::path_variable;

type Number = *const c_void;

functions! {
    struct Functions {
        create = "cublasCreate_v2" | "rocblas_create_handle" (*mut Opaque);
        set_atomics = "cublasSetAtomicsMode" | "rocblas_set_atomics_mode" (Opaque, c_int);
        f32 = "cublasSgemmStridedBatched" | "rocblas_sgemm_strided_batched"
            (Opaque, c_int, c_int, c_int, c_int, c_int, Number, Address, c_int, i64, Address, c_int, i64, Number, Address, c_int, i64, c_int);
        f64 = "cublasDgemmStridedBatched" | "rocblas_dgemm_strided_batched"
            (Opaque, c_int, c_int, c_int, c_int, c_int, Number, Address, c_int, i64, Address, c_int, i64, Number, Address, c_int, i64, c_int);
        complex32 = "cublasCgemmStridedBatched" | "rocblas_cgemm_strided_batched"
            (Opaque, c_int, c_int, c_int, c_int, c_int, Number, Address, c_int, i64, Address, c_int, i64, Number, Address, c_int, i64, c_int);
        complex64 = "cublasZgemmStridedBatched" | "rocblas_zgemm_strided_batched"
            (Opaque, c_int, c_int, c_int, c_int, c_int, Number, Address, c_int, i64, Address, c_int, i64, Number, Address, c_int, i64, c_int);
    }
}

functions! {
    struct Nvidia {
        property = "cublasGetProperty" (c_int, *mut c_int);
        set_math = "cublasSetMathMode" (Opaque, c_int);
    }
}

functions! {
    struct Amd {
        version = "rocblas_get_version_string" (*mut u8, usize);
    }
}

/// For each vendor. The codes for the transpose and for the adjoint follow.
const AS_IT_IS: [c_int; 2] = [0, 111];
const SHORT_OF_MEMORY: [c_int; 2] = [3, 5];

const NO_ATOMICS: c_int = 0;

/// Doubles keep their tensor cores, which are exact. For singles only the pedantic mode rules out TF32.
const DEFAULT_MATH: c_int = 0;
const PEDANTIC_MATH: c_int = 2;

/// Older releases put the batch on an axis of the grid that holds no more.
const MAX_BATCH: usize = 65_535;

struct Blas {
    call: Functions,
    nvidia: Option<Nvidia>,
    /// It works on the default stream, and takes its scalars from the host.
    handle: Mutex<Option<Opaque>>,
}

/// A scalar of any of the four types, aligned as the widest is.
#[repr(align(16))]
struct Scalar([u8; 16]);

pub fn signatures(vendor: Vendor) -> Vec<Signature> {
    let own = vendor.pick(&[Nvidia::signatures as fn(_) -> _, Amd::signatures]);
    [Functions::signatures(vendor), own(vendor)].concat()
}

/// rocBLAS ends the process at its first product on a card that it has no kernels for.
fn check_kernels(card: &Card) -> Result<(), String> {
    let beside = || Some(loaded_file("librocblas")?.parent()?.join("rocblas/library"));
    let folder = path_variable("ROCBLAS_TENSILE_LIBPATH").or_else(beside);
    let Some(Ok(files)) = folder.map(std::fs::read_dir) else { return Ok(()) };
    let target = card.architecture.split(':').next().unwrap_or_default();
    let is_there = files.flatten().any(|file| file.file_name().to_string_lossy().contains(target));
    if is_there { Ok(()) } else { Err(format!("it has no kernels for {target}")) }
}

pub fn load(card: &Card, search: &Search) -> Loaded {
    let (runtime, vendor) = (&card.runtime, card.runtime.vendor);
    let files: [&[_]; 2] = match vendor {
        Vendor::Cuda if cfg!(windows) => [&["cublas64_12.dll"], &["cublas64_13.dll"]],
        Vendor::Cuda => [&["libcublas.so.12"], &["libcublas.so.13"]],
        Vendor::Hip => [&["librocblas.so.4"], &["librocblas.so.5"]],
    };
    let library = search.open(vendor, &vendor.suiting(runtime.version, files))?;
    let nvidia = (vendor == Vendor::Cuda).then(|| Nvidia::load(library, vendor)).transpose()?;
    let version = if let Some(nvidia) = &nvidia {
        let parts = [0, 1, 2].map(|part| {
            let mut value = 0;
            // SAFETY: it writes one integer.
            let _ = unsafe { (nvidia.property)(part, &mut value) };
            value.to_string()
        });
        parts.join(".")
    } else {
        check_kernels(card)?;
        let (amd, mut buffer) = (Amd::load(library, vendor)?, [0; 256]);
        // SAFETY: it writes at most as much as it is told.
        let _ = unsafe { (amd.version)(buffer.as_mut_ptr(), buffer.len() - 1) };
        text(&buffer)
    };
    Ok((
        Box::new(Blas {
            call: Functions::load(library, vendor)?,
            nvidia,
            handle: Mutex::default(),
        }),
        version,
    ))
}

fn scalar(value: Complex64, dtype: DType) -> Scalar {
    let singles = [value.re as f32, value.im as f32, 0.0, 0.0];
    Scalar(if dtype.is_double() { bytemuck::cast(value) } else { bytemuck::cast(singles) })
}

impl Routines for Blas {
    fn run(&self, card: &Arc<Card>, routine: Routine<'_>) -> Result<()> {
        let Routine::Gemm { dtype, sizes: [batch, m, k, n], alpha, beta, a, b, c } = routine else {
            return Err(card.failure("a routine reached the wrong library"));
        };
        let vendor = card.runtime.vendor;
        let checked = |status| checked(card, Library::Blas, vendor.pick(&SHORT_OF_MEMORY), status);
        let mut slot = self.handle.lock().unwrap_or_else(PoisonError::into_inner);
        let mut handle = slot.unwrap_or_default();
        // SAFETY: the first writes a handle, which the others take.
        unsafe {
            if slot.is_none() {
                checked((self.call.create)(&mut handle))?;
                checked((self.call.set_atomics)(handle, NO_ATOMICS))?;
                *slot = Some(handle);
            }
            if let Some(nvidia) = &self.nvidia {
                checked((nvidia.set_math)(
                    handle,
                    if dtype.is_double() { DEFAULT_MATH } else { PEDANTIC_MATH },
                ))?;
            }
        }
        let product = match (dtype.is_complex(), dtype.is_double()) {
            (false, false) => self.call.f32,
            (false, true) => self.call.f64,
            (true, false) => self.call.complex32,
            (true, true) => self.call.complex64,
        };
        let form = |factor: &Factor<'_>| vendor.pick(&AS_IT_IS) + factor.form as c_int;
        let (alpha, beta) = (scalar(alpha, dtype), scalar(beta, dtype));
        let starts = [card.address(&a.data)?, card.address(&b.data)?, card.address(&c)?];
        for first in (0..batch).step_by(MAX_BATCH) {
            let steps = [a.step, b.step, m * n];
            let [at_a, at_b, at_c] =
                [0, 1, 2].map(|i| starts[i] + (first * steps[i] * dtype.size()) as Address);
            let [step_a, step_b, step_c] = steps.map(|step| step as i64);
            // SAFETY: the ranges hold these members, and the scalars are read before it returns.
            checked(unsafe {
                product(
                    handle,
                    form(&b),
                    form(&a),
                    int(n),
                    int(m),
                    int(k),
                    alpha.0.as_ptr().cast(),
                    at_b,
                    int(b.leading),
                    step_b,
                    at_a,
                    int(a.leading),
                    step_a,
                    beta.0.as_ptr().cast(),
                    at_c,
                    int(n),
                    step_c,
                    int(MAX_BATCH.min(batch - first)),
                )
            })?;
        }
        Ok(())
    }
}
