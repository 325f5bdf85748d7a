//! A call on the CPU works on the caller's memory, by rows and by columns.

#![expect(unsafe_code, reason = "it counts allocations, and calls as C does")]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::mem::MaybeUninit;
use std::ptr::null;

use tercet_c::array::*;
use tercet_c::dense::*;
use tercet_c::device::{Device, tercet_device_open};
use tercet_c::fft::*;
use tercet_c::status::{Status, TERCET_OK};

thread_local!(static LARGEST: Cell<usize> = const { Cell::new(0) });

struct Counting;

// SAFETY: the system's allocator does the work.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        LARGEST.set(LARGEST.get().max(layout.size()));
        // SAFETY: by the caller's word.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, start: *mut u8, layout: Layout) {
        // SAFETY: by the caller's word.
        unsafe { System.dealloc(start, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

const ORDER: i64 = 4;
const BATCH: i64 = 4096;
const BYTES: usize = 16 * (BATCH * ORDER * ORDER) as usize;

/// Its memory is never freed.
fn describe(values: Vec<f64>, dtype: i32, shape: &[i64], order: i32) -> Description {
    // SAFETY: the shape is a slice, and the values last.
    unsafe {
        tercet_host_array(
            values.leak().as_mut_ptr().cast(),
            dtype,
            shape.len() as i32,
            shape.as_ptr(),
            order,
        )
    }
}

/// The largest allocation of a call on positive definite matrices, two outputs like them, real vectors, and two of columns.
///
/// It runs on a new thread, which has kept no working memory from earlier calls.
fn largest(
    order: i32,
    call: impl Fn(Option<&Device>, [Option<&Description>; 6]) -> Status + Sync,
) -> usize {
    let measure = || {
        let mut device = MaybeUninit::uninit();
        // SAFETY: the name is a constant, and the handle is read only once it is known to be made.
        let device = unsafe {
            assert_eq!(tercet_device_open(c"cpu".as_ptr(), None, Some(&mut device)), TERCET_OK);
            Box::from_raw(device.assume_init())
        };
        let entry = |at: usize| {
            if at % 2 == 1 {
                0.0
            } else if (at / 2 % 16).is_multiple_of(5) {
                2.0
            } else {
                0.25
            }
        };
        let [a, b, c] = [(); 3].map(|()| {
            describe(
                (0..BYTES / 8).map(entry).collect(),
                TERCET_COMPLEX128,
                &[BATCH, ORDER, ORDER],
                order,
            )
        });
        let values =
            describe(vec![0.0; BYTES / 8], TERCET_FLOAT64, &[BATCH, ORDER], TERCET_ROW_MAJOR);
        let [x, y] = [(); 2]
            .map(|()| describe(vec![1.0; BYTES / 8], TERCET_COMPLEX128, &[BATCH, ORDER, 1], order));
        LARGEST.set(0);
        assert_eq!(call(Some(&device), [&a, &b, &c, &values, &x, &y].map(Some)), TERCET_OK);
        LARGEST.get()
    };
    std::thread::scope(|scope| scope.spawn(measure).join().unwrap())
}

fn transform(device: Option<&Device>, x: Option<&Description>, y: Option<&Description>) -> Status {
    let mut plan = MaybeUninit::uninit();
    // SAFETY: there are two lengths, and the handle is read only once it is known to be made.
    let plan = unsafe {
        assert_eq!(
            tercet_fft_plan_create(
                TERCET_FFT_COMPLEX,
                2,
                [ORDER; 2].as_ptr(),
                null(),
                0,
                Some(&mut plan)
            ),
            TERCET_OK
        );
        Box::from_raw(plan.assume_init())
    };
    tercet_fft_forward(device, Some(&plan), x, y)
}

#[test]
fn no_call_allocates_a_copy_in_either_order() {
    for order in [TERCET_ROW_MAJOR, TERCET_COLUMN_MAJOR_BATCH] {
        let found = [
            (
                "gemm",
                largest(order, |device, [a, b, c, ..]| {
                    tercet_gemm(device, 0, 2, 1.0, a, b, 0.5, c)
                }),
            ),
            (
                "eigh",
                largest(order, |device, [a, v, _, w, ..]| tercet_eigh(device, a, None, None, w, v)),
            ),
            ("solve", largest(order, |device, [a, .., b, x]| tercet_solve(device, a, b, x))),
            ("inv", largest(order, |device, [a, b, ..]| tercet_inv(device, a, b))),
            ("cholesky", largest(order, |device, [a, l, ..]| tercet_cholesky(device, 0, a, l))),
            ("svd", largest(order, |device, [a, u, vh, s, ..]| tercet_svd(device, a, u, s, vh))),
            ("expm", largest(order, |device, [a, b, ..]| tercet_expm(device, a, b))),
            ("fft", largest(order, |device, [x, y, ..]| transform(device, x, y))),
            ("fft in place", largest(order, |device, [x, ..]| transform(device, x, x))),
        ];
        assert!(found.iter().all(|call| call.1 < BYTES / 8), "in order {order}: {found:?}");
    }
}

#[test]
fn an_output_that_is_also_an_input_is_stood_in_for() {
    assert!(largest(TERCET_ROW_MAJOR, |device, [a, ..]| tercet_inv(device, a, a)) >= BYTES);
}
