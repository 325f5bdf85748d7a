//! Transforms by cuFFT, or by rocFFT through its front hipFFT. A plan repeats its bits.

use std::ffi::c_int;
use std::sync::{Arc, Mutex, PoisonError};

use tercet_core::{ErrorKind, Result};
use tercet_gpu::driver::{Library, Lines, Routine};

use super::{Loaded, Routines, checked, int};
use crate::native::Vendor;
use crate::native::card::Card;
use crate::native::loading::{Opaque, Search, Signature, Status, functions};
use crate::native::runtime::{Address, STREAM};

const SINGLE: c_int = 0x29;
const DOUBLE: c_int = 0x69;
const FORWARD: c_int = -1;
const INVERSE: c_int = 1;
const SHORT_OF_MEMORY: c_int = 2;

/// Each plan may hold working memory as large as its array.
const MAX_PLANS: usize = 8;

/// The two differ only in their names, and in the type of a plan.
macro_rules! library {
    ($module:ident, $plan:ty, $version:literal, $make:literal, $destroy:literal, $single:literal, $double:literal) => {
        mod $module {
            use super::*;

            functions! {
                pub struct Functions {
                    version = $version (*mut c_int);
                    make = $make (*mut $plan, c_int, *mut c_int, *mut c_int, c_int, c_int, *mut c_int, c_int, c_int, c_int, c_int);
                    destroy = $destroy ($plan);
                    single = $single ($plan, Address, Address, c_int);
                    double = $double ($plan, Address, Address, c_int);
                }
            }

            pub fn load(library: &'static libloading::Library, vendor: Vendor) -> Loaded {
                let (Functions { version, make, destroy, single, double }, mut number) = (Functions::load(library, vendor)?, 0);
                // SAFETY: it writes one integer.
                let _ = unsafe { version(&mut number) };
                Ok((Box::new(Fft { make, destroy, execute: [single, double], plans: Mutex::default() }), number.to_string()))
            }
        }
    };
}

library!(
    nvidia,
    c_int,
    "cufftGetVersion",
    "cufftPlanMany",
    "cufftDestroy",
    "cufftExecC2C",
    "cufftExecZ2Z"
);
library!(
    amd,
    Opaque,
    "hipfftGetVersion",
    "hipfftPlanMany",
    "hipfftDestroy",
    "hipfftExecC2C",
    "hipfftExecZ2Z"
);

/// The rank and the extents; the input's and then the output's extents, stride and distance; the type and the count.
type Make<P> = unsafe extern "C" fn(
    *mut P,
    c_int,
    *mut c_int,
    *mut c_int,
    c_int,
    c_int,
    *mut c_int,
    c_int,
    c_int,
    c_int,
    c_int,
) -> Status;

struct Fft<P> {
    make: Make<P>,
    destroy: unsafe extern "C" fn(P) -> Status,
    execute: [unsafe extern "C" fn(P, Address, Address, c_int) -> Status; 2],
    /// With their lines and type. The one that was used last comes last.
    plans: Mutex<Vec<(Lines, c_int, P)>>,
}

pub fn signatures(vendor: Vendor) -> Vec<Signature> {
    vendor.pick(&[nvidia::Functions::signatures as fn(_) -> _, amd::Functions::signatures])(vendor)
}

pub fn load(card: &Card, search: &Search) -> Loaded {
    let (runtime, vendor) = (&card.runtime, card.runtime.vendor);
    let files: [&[_]; 2] = match vendor {
        Vendor::Cuda if cfg!(windows) => [&["cufft64_11.dll"], &["cufft64_12.dll"]],
        Vendor::Cuda => [&["libcufft.so.11"], &["libcufft.so.12"]],
        Vendor::Hip => [&["libhipfft.so.0"]; 2],
    };
    let library = search.open(vendor, &vendor.suiting(runtime.version, files))?;
    vendor.pick(&[nvidia::load as fn(_, _) -> _, amd::load])(library, vendor)
}

impl<P: Copy + Default> Fft<P> {
    fn plan(&self, card: &Card, lines: Lines, kind: c_int) -> Result<P> {
        let mut extents: Vec<_> = lines.extents.into_iter().filter(|&n| n > 1).map(int).collect();
        let distance = if lines.stride == 1 { extents.iter().product() } else { 1 };
        let (rank, stride, mut plan) = (int(extents.len()), int(lines.stride), P::default());
        let n = extents.as_mut_ptr();
        // SAFETY: it reads `rank` extents three times, and writes one plan.
        let status = unsafe {
            (self.make)(
                &mut plan,
                rank,
                n,
                n,
                stride,
                distance,
                n,
                stride,
                distance,
                kind,
                int(lines.count),
            )
        };
        checked(card, Library::Fft, SHORT_OF_MEMORY, status).map(|()| plan)
    }

    fn forget(&self, card: &Card, (_, _, plan): (Lines, c_int, P)) {
        card.release(|_| {
            // SAFETY: no transform that uses it is left.
            let _ = unsafe { (self.destroy)(plan) };
            Status(0)
        });
    }
}

impl<P: Copy + Default + Send> Routines for Fft<P> {
    fn run(&self, card: &Arc<Card>, routine: Routine<'_>) -> Result<()> {
        let Routine::Fft { dtype, lines, inverse, source, target } = routine else {
            return Err(card.failure("a routine reached the wrong library"));
        };
        let kind = if dtype.is_double() { DOUBLE } else { SINGLE };
        let mut plans = self.plans.lock().unwrap_or_else(PoisonError::into_inner);
        let plan = match plans.iter().position(|known| (known.0, known.1) == (lines, kind)) {
            Some(place) => plans.remove(place).2,
            None => match self.plan(card, lines, kind) {
                Err(error) if error.kind() == ErrorKind::OutOfMemory => {
                    plans.drain(..).for_each(|old| self.forget(card, old));
                    self.plan(card, lines, kind)?
                }
                outcome => outcome?,
            },
        };
        plans.push((lines, kind, plan));
        if plans.len() > MAX_PLANS {
            self.forget(card, plans.remove(0));
        }
        let (mut from, to) = (card.address(&source)?, card.address(&target)?);
        // rocFFT may overwrite the input of any transform, and cuFFT only that of a real one.
        if card.runtime.vendor == Vendor::Hip && from != to {
            // SAFETY: both ranges have this length, and do not overlap.
            card.checked(unsafe { (card.runtime.call.copy)(to, from, target.len, STREAM) })?;
            from = to;
        }
        let execute = self.execute[usize::from(dtype.is_double())];
        // SAFETY: both ranges hold the plan's lines.
        let status = unsafe { execute(plan, from, to, if inverse { INVERSE } else { FORWARD }) };
        checked(card, Library::Fft, SHORT_OF_MEMORY, status)
    }
}
