//! Large Hermitian eigenproblems by cuSOLVER, through its batched routine.

use std::ffi::c_int;
use std::sync::{Arc, Mutex, PoisonError};

use tercet_core::{DType, Result, host_zeros};
use tercet_gpu::driver::{Library, Routine};

use super::{Loaded, Routines, checked};
use crate::native::Vendor;
use crate::native::card::Card;
use crate::native::loading::{Opaque, Search, Signature, functions};
use crate::native::runtime::{Address, STREAM};

functions! {
    struct Functions {
        version = "cusolverGetVersion" (*mut c_int);
        create = "cusolverDnCreate" (*mut Opaque);
        create_options = "cusolverDnCreateParams" (*mut Opaque);
        set_mode = "cusolverDnSetDeterministicMode" (Opaque, c_int);
        room = "cusolverDnXsyevBatched_bufferSize"
            (Opaque, Opaque, c_int, c_int, i64, c_int, Address, i64, c_int, Address, c_int, *mut usize, *mut usize, i64);
        solve = "cusolverDnXsyevBatched"
            (Opaque, Opaque, c_int, c_int, i64, c_int, Address, i64, c_int, Address, c_int, Address, usize, *mut u128, usize, Address, i64);
    }
}

/// Earlier releases read their working memory before they write it.
const FIRST_SOUND_VERSION: c_int = 11_703;

const DETERMINISTIC: c_int = 1;
const LOWER: c_int = 0;
const SHORT_OF_MEMORY: c_int = 2;

struct Solver {
    call: Functions,
    /// The library's handle, which works on the default stream, and its default options.
    handles: Mutex<Option<[Opaque; 2]>>,
}

pub fn signatures() -> Vec<Signature> {
    Functions::signatures(Vendor::Cuda)
}

pub fn load(card: &Card, search: &Search) -> Loaded {
    let files: [&[_]; 2] = match cfg!(windows) {
        true => [&["cusolver64_11.dll"], &["cusolver64_12.dll"]],
        false => [&["libcusolver.so.11"], &["libcusolver.so.12"]],
    };
    let library = search.open(Vendor::Cuda, &Vendor::Cuda.suiting(card.runtime.version, files))?;
    let (call, mut version) = (Functions::load(library, Vendor::Cuda)?, 0);
    // SAFETY: it writes one integer.
    let _ = unsafe { (call.version)(&mut version) };
    if version < FIRST_SOUND_VERSION {
        return Err("its releases before 11.7.3 can give wrong eigenvectors".to_owned());
    }
    Ok((Box::new(Solver { call, handles: Mutex::default() }), version.to_string()))
}

/// The `cudaDataType`s of a type's parts, and of the type.
fn type_codes(dtype: DType) -> [c_int; 2] {
    let real = c_int::from(dtype.is_double());
    [real, if dtype.is_complex() { real + 4 } else { real }]
}

impl Routines for Solver {
    fn run(&self, card: &Arc<Card>, routine: Routine<'_>) -> Result<()> {
        let Routine::Eigh { dtype, order, batch, with_vectors, matrices, values, failures } =
            routine
        else {
            return Err(card.failure("a routine reached the wrong library"));
        };
        let checked = |status| checked(card, Library::Solver, SHORT_OF_MEMORY, status);
        let mut slot = self.handles.lock().unwrap_or_else(PoisonError::into_inner);
        let [mut handle, mut options] = slot.unwrap_or_default();
        if slot.is_none() {
            // SAFETY: two write a handle, and the other takes one.
            unsafe {
                checked((self.call.create)(&mut handle))?;
                checked((self.call.create_options)(&mut options))?;
                checked((self.call.set_mode)(handle, DETERMINISTIC))?;
            }
            *slot = Some([handle, options]);
        }
        let ([real, scalar], job) = (type_codes(dtype), c_int::from(with_vectors));
        let (a, w, failures) =
            (card.address(&matrices)?, card.address(&values)?, card.address(&failures)?);
        let (n, batch, mut on_card, mut on_host) = (order as i64, batch as i64, 0, 0);
        // SAFETY: it writes two sizes.
        checked(unsafe {
            (self.call.room)(
                handle,
                options,
                job,
                LOWER,
                n,
                scalar,
                a,
                n,
                real,
                w,
                scalar,
                &mut on_card,
                &mut on_host,
                batch,
            )
        })?;
        // Dropping the card's room waits for the routine, so the host's, declared before it, lasts as long.
        let mut host_room = host_zeros::<u128>(on_host.div_ceil(16).max(1))?;
        let room = card.allocate(on_card)?;
        // SAFETY: the room has this many bytes.
        card.checked(unsafe { (card.runtime.call.fill)(room.address, 0, on_card, STREAM) })?;
        // SAFETY: the ranges hold the batch, of under 2³¹ elements as it requires, and both rooms are as asked.
        checked(unsafe {
            (self.call.solve)(
                handle,
                options,
                job,
                LOWER,
                n,
                scalar,
                a,
                n,
                real,
                w,
                scalar,
                room.address,
                on_card,
                host_room.as_mut_ptr(),
                on_host,
                failures,
                batch,
            )
        })
    }
}
