//! Plans of Fourier transforms.

use std::cmp::Reverse;
use std::mem::MaybeUninit;

use smallvec::SmallVec;
use tercet::fft::{Normalization, Plan};
use tercet_dynamic::kernels::{Family, Transform};
use tercet_dynamic::shape::{self, Shape, Tuple};
use tercet_dynamic::{Array, Result, Session};

use crate::array::{Description, TERCET_MAX_AXES};
use crate::device::{Device, call};
use crate::pointers::{choice, create, free, required, slice};
use crate::status::{Status, refuse};

/// From complex numbers to complex numbers.
pub const TERCET_FFT_COMPLEX: i32 = 0;
/// From real numbers to their spectrum, of which the last transformed axis keeps n/2 + 1 terms.
pub const TERCET_FFT_REAL: i32 = 1;

/// The backward transform is divided by the number of points, so that it undoes the forward one.
pub const TERCET_SCALE_BACKWARD: i32 = 0;
/// Both are divided by the square root of that.
pub const TERCET_SCALE_ORTHO: i32 = 1;
/// The forward transform is divided by it.
pub const TERCET_SCALE_FORWARD: i32 = 2;
/// Neither is scaled, as in FFTW.
pub const TERCET_SCALE_NONE: i32 = 3;

type Numbers = SmallVec<[isize; 5]>;

/// Transforms of given lengths, for any batch, precision and device. It keeps its tables.
pub struct FftPlan {
    family: Family,
    lengths: Numbers,
    axes: Numbers,
    /// The forward one and the backward one.
    directions: [(Normalization, Plan); 2],
}

impl FftPlan {
    fn new(family: Family, lengths: &[i64], axes: Numbers, scaling: i32) -> Result<Self> {
        use Normalization::*;
        let known = [
            (TERCET_SCALE_BACKWARD, [Backward; 2]),
            (TERCET_SCALE_ORTHO, [Ortho; 2]),
            (TERCET_SCALE_FORWARD, [Forward; 2]),
            (TERCET_SCALE_NONE, [Backward, Forward]),
        ];
        if lengths.iter().any(|&length| length < 1) {
            refuse!("the lengths must be positive, but are {}.", Tuple(lengths));
        }
        let plan = Plan::new(lengths.iter().map(|&length| length as usize).collect::<Shape>());
        let directions =
            choice("scaling", scaling, &known)?.map(|own| (own, plan.clone().normalization(own)));
        Ok(Self {
            family,
            lengths: lengths.iter().map(|&length| length as isize).collect(),
            axes,
            directions,
        })
    }

    /// Refuses arrays that do not have the plan's lengths, and returns the axes counted from the first.
    fn axes_of(&self, name: &str, [signal, spectrum]: [&Array; 2]) -> Result<Shape> {
        let axes = shape::axes(name, Some(&self.axes), signal.ndim())?;
        let mut wanted = Shape::from(signal.shape());
        axes.iter().zip(&self.lengths).for_each(|(&axis, &length)| wanted[axis] = length as usize);
        let mut halved = wanted.clone();
        if let (Family::Real, Some(&last)) = (self.family, axes.last()) {
            halved[last] = wanted[last] / 2 + 1;
        }
        if [signal.shape(), spectrum.shape()] != [&wanted[..], &halved[..]] {
            refuse!(
                "the plan is for a signal {} and a spectrum {}, not {} and {}.",
                Tuple(&wanted),
                Tuple(&halved),
                Tuple(signal.shape()),
                Tuple(spectrum.shape())
            );
        }
        Ok(axes)
    }

    /// The arrays are transformed as they lie, with the axis of the output's longest stride first.
    fn run<'a>(
        &self,
        session: &'a Session<'a>,
        is_inverse: bool,
        x: &Array,
        y: &Array,
    ) -> Result<()> {
        let name = if self.family == Family::Real { ["rfft", "irfft"] } else { ["fft", "ifft"] }
            [usize::from(is_inverse)];
        let given = self.axes_of(name, if is_inverse { [y, x] } else { [x, y] })?;
        let mut order: Numbers = (0..y.ndim() as isize).collect();
        order.sort_by_key(|&axis| Reverse(y.layout().strides()[axis as usize].unsigned_abs()));
        let place =
            |&axis: &usize| order.iter().take_while(|&&own| own != axis as isize).count() as isize;
        let axes: Numbers = given.iter().map(place).collect();
        let (normalization, plan) = &self.directions[usize::from(is_inverse)];
        let how = Transform {
            name,
            family: self.family,
            is_inverse,
            is_single: false,
            lengths: Some(&self.lengths),
            axes: Some(&axes),
            normalization: *normalization,
            plan: Some(plan),
        };
        if order.is_sorted() {
            return session.transform(x, &how, std::slice::from_ref(y)).map(drop);
        }
        session.transform(&x.permuted(Some(&order))?, &how, &[y.permuted(Some(&order))?]).map(drop)
    }
}

/// Plans transforms over `rank` axes. `kind` is `TERCET_FFT_COMPLEX` or `TERCET_FFT_REAL`, and `scaling` one of
/// `TERCET_SCALE_BACKWARD` and its like. The lengths are those of the signal. `axes` are counted from 0, or if
/// negative from the end, and NULL means the last ones. All other axes of the arrays are a batch.
///
/// # Safety
/// `lengths`, and `axes` unless it is NULL, must hold `rank` numbers.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tercet_fft_plan_create(
    kind: i32,
    rank: i32,
    lengths: *const i64,
    axes: *const i32,
    scaling: i32,
    plan: Option<&mut MaybeUninit<*mut FftPlan>>,
) -> Status {
    create("tercet_fft_plan_create", plan, || {
        let family = choice(
            "kind",
            kind,
            &[(TERCET_FFT_COMPLEX, Family::Complex), (TERCET_FFT_REAL, Family::Real)],
        )?;
        if !(1..=TERCET_MAX_AXES as i32).contains(&rank) {
            refuse!("rank is {rank}, but must be from 1 to {TERCET_MAX_AXES}.");
        }
        let [all, named] = [rank, if axes.is_null() { 0 } else { rank }].map(|len| len as usize);
        // SAFETY: by the caller's word.
        let (lengths, axes) =
            unsafe { (slice("lengths", lengths, all)?, slice("axes", axes, named)?) };
        let axes = (0..rank)
            .map(|place| axes.get(place as usize).map_or(place - rank, |&own| own) as isize);
        FftPlan::new(family, lengths, axes.collect(), scaling)
    })
}

/// Frees a plan.
#[unsafe(no_mangle)]
pub extern "C" fn tercet_fft_plan_free(plan: Option<Box<FftPlan>>) {
    free("tercet_fft_plan_free", plan);
}

/// Transforms with exp(-2 pi i j k / n). If the two arrays are the same, a complex transform runs in place.
#[unsafe(no_mangle)]
pub extern "C" fn tercet_fft_forward(
    device: Option<&Device>,
    plan: Option<&FftPlan>,
    signal: Option<&Description>,
    spectrum: Option<&Description>,
) -> Status {
    call("tercet_fft_forward", device, |device, session| {
        let (x, y) = (device.array("signal", signal)?, device.array("spectrum", spectrum)?);
        required("plan", plan)?.run(session, false, &x, &y)
    })
}

/// Transforms with exp(+2 pi i j k / n). It leaves `spectrum` as it is, unless that is `signal` too.
#[unsafe(no_mangle)]
pub extern "C" fn tercet_fft_backward(
    device: Option<&Device>,
    plan: Option<&FftPlan>,
    spectrum: Option<&Description>,
    signal: Option<&Description>,
) -> Status {
    call("tercet_fft_backward", device, |device, session| {
        let (x, y) = (device.array("spectrum", spectrum)?, device.array("signal", signal)?);
        required("plan", plan)?.run(session, true, &x, &y)
    })
}
