//! Users' own kernels: WGSL for a GPU, paired with a closure for the host.

use std::fmt;

use tercet_core::contracts::{CustomKernel, MAX_CUSTOM_INPUTS, MAX_CUSTOM_PARAMETERS};
use tercet_core::{Call, Context, Error, Reader, Result, Scalar, View, ViewMut, Writer};

/// Far more than a kernel needs, and little enough to compile in a moment.
const MAX_WGSL_BYTES: usize = 1 << 20;

type Block<'a, T> = dyn Fn(usize, &[&[T]], &[T], &mut [T]) + Send + Sync + 'a;

/// A function that gives each element of an output, in two forms that you keep equal.
///
/// The WGSL defines `fn element(i: u32, value: Scalar) -> Scalar`, where `i` counts in row-major
/// order and `value` is what the output held. It can call:
///
/// | Function | Meaning |
/// |---|---|
/// | `input0(j)`, `input1(j)`, … | Element `j` of an input. `j` must be below its length. |
/// | `length0()`, `length1()`, … | The number of its elements |
/// | `parameter(j)` | A scalar parameter. A new value does not recompile. |
/// | `make(x, y)`, `re`, `im`, `conj`, `mul`, `add_product(sum, a, b)`, `abs_squared` | Arithmetic that serves real and complex types |
///
/// `Real` is `f32` or `f64`, and `Scalar` is `Real` or `vec2<Real>`. In `f64` a device may lack `sin`,
/// `exp` and `log`. Also reserved are `main`, upper-case names, and those that start with
/// `tercet` or `Tercet`.
pub struct Kernel<'a, T> {
    name: &'static str,
    wgsl: String,
    host: Box<Block<'a, T>>,
}

/// The arguments of a launch, as the closure of a [`Kernel`] sees them.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Arguments<'a, T> {
    /// Each input's elements, in row-major order.
    pub inputs: &'a [&'a [T]],
    /// The scalar parameters.
    pub parameters: &'a [T],
}

impl<'a, T: Scalar> Kernel<'a, T> {
    /// Pairs `wgsl` with `element`, which takes `i`, `value` and the arguments. `name` is for records.
    pub fn new(
        name: &'static str,
        wgsl: impl Into<String>,
        element: impl Fn(usize, T, Arguments<'_, T>) -> T + Send + Sync + 'a,
    ) -> Self {
        let host = move |first: usize, inputs: &[&[T]], parameters: &[T], block: &mut [T]| {
            for (offset, value) in block.iter_mut().enumerate() {
                *value = element(first + offset, *value, Arguments { inputs, parameters });
            }
        };
        Self { name, wgsl: wgsl.into(), host: Box::new(host) }
    }

    /// Computes every element of `output`, from up to 6 inputs of any shapes and 16 parameters.
    ///
    /// On resident arrays it moves no data, and waits only on a device that may cut loops short.
    /// Host arrays are sent and fetched.
    pub fn launch(
        &self,
        device: &Context,
        inputs: &[View<'_, T>],
        parameters: &[T],
        mut output: ViewMut<'_, T>,
    ) -> Result<()> {
        let len = output.layout().len();
        let sizes = [
            ("inputs", inputs.len(), MAX_CUSTOM_INPUTS),
            ("parameters", parameters.len(), MAX_CUSTOM_PARAMETERS),
            ("elements", len, u32::MAX as usize),
            ("bytes of WGSL", self.wgsl.len(), MAX_WGSL_BYTES),
        ];
        if let Some((what, found, limit)) =
            sizes.into_iter().find(|(_, found, limit)| found > limit)
        {
            return Err(Error::invalid(format!(
                "{}: {found} {what} are more than the limit of {limit}.",
                self.name
            )));
        }
        let call = Call::begin(device, self.name, T::DTYPE, len)?;
        let mut readers = inputs
            .iter()
            .map(|input| Reader::new(&call, input.clone()))
            .collect::<Result<Vec<_>>>()?;
        let mut writer = Writer::new(&call, output.view_mut())?;
        if len > 0 {
            let staged = readers
                .iter_mut()
                .zip(inputs)
                .map(|(reader, input)| reader.read(0..input.layout().len()))
                .collect::<Result<Vec<_>>>()?;
            let kernel = CustomKernel { wgsl: &self.wgsl, host: &*self.host };
            call.kernels().custom(&call, &kernel, &staged, parameters, writer.preloaded()?)?;
            writer.commit(0..len)?;
        }
        call.finish();
        Ok(())
    }
}

impl<T> fmt::Debug for Kernel<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Kernel({})", self.name)
    }
}
