//! Cases for integers, comparisons, order and indices, in which every bit must be the oracle's.
//!
//! The single-precision run takes the types of up to 32 bits, and the double-precision run those of 64.

use tercet_arrays::discrete::{ElementArray, combine};
use tercet_core::contracts::{Exact, Fold, Operand, Order};
use tercet_core::{Call, Class, Context, ElementType, ElementsMut, Real, Result};

use crate::Trial;

/// Elements on the host.
struct Sample {
    element: ElementType,
    shape: Vec<usize>,
    bytes: Vec<u8>,
}

fn types<R: Real>() -> impl Iterator<Item = ElementType> {
    let belongs = |element: &ElementType| {
        !element.is_complex() && (element.size() == 8) == R::DTYPE.is_double()
    };
    ElementType::ALL.into_iter().filter(belongs)
}

impl Sample {
    /// Integers are cut to the type's width, and reals are rounded.
    fn new(
        element: ElementType,
        shape: &[usize],
        mut value: impl FnMut(usize) -> (u64, f64),
    ) -> Self {
        let mut bytes = Vec::new();
        for index in 0..shape.iter().product() {
            let (whole, real) = value(index);
            match (element, element.size()) {
                (ElementType::Bool, _) => bytes.push(whole as u8 & 1),
                (ElementType::F32, _) => bytes.extend((real as f32).to_ne_bytes()),
                (ElementType::F64, _) => bytes.extend(real.to_ne_bytes()),
                (_, 1) => bytes.push(whole as u8),
                (_, 2) => bytes.extend((whole as u16).to_ne_bytes()),
                (_, 4) => bytes.extend((whole as u32).to_ne_bytes()),
                _ => bytes.extend(whole.to_ne_bytes()),
            }
        }
        Self { element, shape: shape.to_vec(), bytes }
    }

    fn indices(values: &[usize]) -> Self {
        Self::new(ElementType::I64, &[values.len()], |place| (values[place] as u64, 0.0))
    }
}

impl Trial<'_> {
    fn bits(&mut self) -> u64 {
        (self.random.below(1 << 32) as u64) << 32 | self.random.below(1 << 32) as u64
    }

    /// Values of every size, with many ties, both zeros, the ends of the type, and now and then a NaN.
    fn sample(&mut self, element: ElementType, shape: &[usize], has_nan: bool) -> Sample {
        let top = 1_u64 << (8 * element.size() - 1);
        Sample::new(element, shape, |_| {
            let (bits, choice) = (self.bits(), self.bits());
            let sign = if choice & 1 == 0 { 1.0 } else { -1.0 };
            let shortened = bits >> (choice >> 1 & 63);
            match choice >> 8 & 15 {
                0 => (
                    top,
                    if has_nan && choice >> 12 & 7 == 0 { f64::NAN } else { sign * f64::INFINITY },
                ),
                1 => (top - 1, sign * 1e-40),
                2..8 => ((bits % 9).wrapping_sub(4), sign * (bits % 3) as f64),
                _ => (
                    if sign < 0.0 { shortened.wrapping_neg() } else { shortened },
                    sign * shortened as f64 / 1024.0,
                ),
            }
        })
    }

    /// Runs a kernel on the samples, on the device and on the oracle. Its target starts as `result`.
    fn agrees(
        &mut self,
        what: impl Fn() -> String,
        samples: &[&Sample],
        result: &Sample,
        kernel: impl Fn(&Call<'_>, &[ElementArray], ElementsMut<'_>) -> Result<()>,
    ) -> Result<()> {
        let run = |device: &Context| {
            let call = Call::unrecorded(device, "check", 1);
            let sent = |sample: &Sample| {
                ElementArray::from_bytes(&call, sample.element, &sample.shape, &sample.bytes)
            };
            let mut target = sent(result)?;
            kernel(
                &call,
                &samples.iter().map(|sample| sent(sample)).collect::<Result<Vec<_>>>()?,
                target.view_mut(),
            )?;
            target.to_vec::<u8>(&call)
        };
        let is_same = run(self.device)? == run(self.oracle)?;
        self.tally.require(is_same, || format!("{} differs from the oracle's", what()));
        Ok(())
    }
}

fn blank(element: ElementType, shape: &[usize]) -> Sample {
    Sample::new(element, shape, |_| (0, 0.0))
}

/// The first input is transposed, the second is broadcast, and the target is written from its end.
fn combined(
    trial: &mut Trial<'_>,
    operation: Exact,
    samples: &[&Sample],
    to: ElementType,
) -> Result<()> {
    let what = || format!("{operation:?} of {} to {to}", samples[0].element);
    trial.agrees(what, samples, &blank(to, &[37, 41]), |call, arrays, mut target| {
        let mut inputs: Vec<_> = arrays.iter().map(ElementArray::view).collect();
        inputs[0].layout = inputs[0].layout.swap_axes(0, 1)?;
        target.layout = target.layout.slice(0, 0..37, -1)?;
        combine(
            call,
            operation,
            &mut inputs.into_iter().map(Operand::Array).collect::<Vec<_>>(),
            target,
        )
    })
}

pub fn operations<R: Real>(trial: &mut Trial<'_>) -> Result<()> {
    use Exact::*;
    for element in types::<R>() {
        let (a, b) = (trial.sample(element, &[41, 37], true), trial.sample(element, &[41], true));
        for operation in [Less, LessEqual, Equal, NotEqual] {
            combined(trial, operation, &[&a, &b], ElementType::Bool)?;
        }
        let mask = trial.sample(ElementType::Bool, &[41, 37], false);
        let other = trial.sample(element, &[37, 1], true);
        combined(trial, Select, &[&mask, &b, &other], element)?;
        let own: &[Exact] = match element.class() {
            Class::Bool => &[And, Or, Xor],
            Class::Real => &[],
            _ => &[
                Add,
                Subtract,
                Multiply,
                FloorDivide,
                Remainder,
                And,
                Or,
                Xor,
                ShiftLeft,
                ShiftRight,
                Minimum,
                Maximum,
            ],
        };
        own.iter().try_for_each(|&operation| combined(trial, operation, &[&a, &b], element))?;
        if element.is_integer() {
            combined(
                trial,
                Power,
                &[&a, &Sample::new(element, &[41], |index| (3 * index as u64, 0.0))],
                element,
            )?;
        } else if element.class() == Class::Real {
            let (a, b) =
                (trial.sample(element, &[41, 37], false), trial.sample(element, &[41], false));
            combined(trial, NextAfter, &[&a, &b], element)?;
        }
        // A real must be in the range of the integers that it becomes.
        let in_range = Sample::new(element, &[41, 37], |index| (0, index as f64 / 12.0));
        for to in ElementType::ALL.into_iter().filter(|to| {
            !to.is_complex() && (to.size() <= 4 || to.is_integer() || R::DTYPE.is_double())
        }) {
            match (element.class(), to.class()) {
                (Class::Real, Class::Real) => {}
                (Class::Real, Class::Signed | Class::Unsigned) => {
                    combined(trial, Convert, &[&in_range], to)?
                }
                _ => combined(trial, Convert, &[&a], to)?,
            }
        }
    }
    Ok(())
}

pub fn folds<R: Real>(trial: &mut Trial<'_>) -> Result<()> {
    for (element, shape @ [outer, _, inner]) in types::<R>().flat_map(|element| {
        [[1, 1, 1], [2, 4099, 1], [70, 5, 1], [2, 70, 3], [1, 3, 601]].map(|shape| (element, shape))
    }) {
        let sample = trial.sample(element, &shape, outer == 70);
        let wide =
            if element.class() == Class::Unsigned { ElementType::U64 } else { ElementType::I64 };
        let all = [
            (Fold::ArgMin, ElementType::I64),
            (Fold::ArgMax, ElementType::I64),
            (Fold::Min, element),
            (Fold::Max, element),
            (Fold::Sum, wide),
        ];
        for &(fold, to) in &all[..if element.class() == Class::Real { 2 } else { 5 }] {
            let what = || format!("{fold:?} of {element} {shape:?}");
            trial.agrees(
                what,
                &[&sample],
                &blank(to, &[outer, inner]),
                |call, arrays, target| call.backend().fold(call, fold, arrays[0].view(), target),
            )?;
        }
        if element == wide {
            let what = || format!("the running sum of {element} {shape:?}");
            trial.agrees(what, &[&sample], &blank(element, &shape), |call, arrays, target| {
                call.backend().running_sum(call, arrays[0].view(), target)
            })?;
        }
    }
    Ok(())
}

pub fn orders<R: Real>(trial: &mut Trial<'_>) -> Result<()> {
    for (element, shape) in types::<R>()
        .flat_map(|element| [[3, 1], [50, 7], [2, 1031]].map(|shape| (element, shape)))
        .chain([(R::DTYPE.into(), [1, 17_001])])
    {
        let sample = trial.sample(element, &shape, true);
        for (is_descending, gives_indices) in
            [(false, false), (false, true), (true, false), (true, true)]
        {
            let order = Order { is_descending, gives_indices };
            let result = blank(if gives_indices { ElementType::I64 } else { element }, &shape);
            let what = || format!("{order:?} of {element} {shape:?}");
            trial.agrees(what, &[&sample], &result, |call, arrays, target| {
                call.backend().sort(call, order, arrays[0].view(), target)
            })?;
        }
    }
    Ok(())
}

pub fn moves<R: Real>(trial: &mut Trial<'_>) -> Result<()> {
    for (element, shape @ [outer, len, inner]) in types::<R>()
        .flat_map(|element| [[1, 900, 1], [7, 30, 2], [2, 9, 67]].map(|shape| (element, shape)))
    {
        let indices =
            Sample::indices(&(0..2 * len).map(|index| index * index % len).collect::<Vec<_>>());
        let listed = [outer, 2 * len, inner];
        let (whole, some) =
            (trial.sample(element, &shape, true), trial.sample(element, &listed, true));
        trial.agrees(
            || format!("a pick from {element} {shape:?}"),
            &[&whole, &indices],
            &some,
            |call, arrays, target| {
                call.backend().pick(call, arrays[0].view(), arrays[1].view(), target)
            },
        )?;
        trial.agrees(
            || format!("a put with repeats into {element} {shape:?}"),
            &[&some, &indices],
            &whole,
            |call, arrays, target| {
                call.backend().put(call, arrays[0].view(), arrays[1].view(), false, target)
            },
        )?;
    }
    let mask = trial.sample(ElementType::Bool, &[120_001], false);
    let result = blank(ElementType::I64, &[mask.bytes.iter().filter(|&&holds| holds != 0).count()]);
    trial.agrees(
        || "the list of a mask".to_owned(),
        &[&mask],
        &result,
        |call, arrays, target| call.backend().nonzero(call, arrays[0].view(), target),
    )
}
