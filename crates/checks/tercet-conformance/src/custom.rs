//! A case for users' own kernels.

use tercet_arrays::custom::Kernel;
use tercet_core::{Complex64, Result, Scalar, View};

use crate::matrices::widen;
use crate::{Trial, bounds};

const WGSL: &str = "
fn element(i: u32, value: Scalar) -> Scalar {
    return value + mul(parameter(1u), conj(input0(length0() - 1u - i))) + input1(i % length1());
}";

pub fn gather<T: Scalar>(trial: &mut Trial<'_>) -> Result<()> {
    let kernel = Kernel::new("gather", WGSL, |i, value: T, arguments| {
        let (x, short) = (arguments.inputs[0], arguments.inputs[1]);
        value + arguments.parameters[1] * x[x.len() - 1 - i].conjugate() + short[i % short.len()]
    });
    let [x, short, start, parameters] =
        [1001, 7, 1001, 2].map(|len| trial.random.scalars::<T>(len));
    let mut output = trial.device.asarray(View::from_slice(&start, [7, 143])?)?;
    let inputs = [View::from_slice(&x, [1001])?, View::from_slice(&short, [7])?];
    kernel.launch(trial.device, &inputs, &parameters, output.view_mut())?;
    let [x, short, start, parameters] = [x, short, start, parameters].map(|data| widen(&data));
    for (i, found) in
        widen(trial.device.to_host(output.view())?.as_slice()?).into_iter().enumerate()
    {
        let terms: [Complex64; 3] = [start[i], parameters[1] * x[1000 - i].conj(), short[i % 7]];
        let bound = bounds::gemm::<T>(3) * terms.iter().map(|term| term.norm()).sum::<f64>();
        trial.tally.within((found - terms.iter().sum::<Complex64>()).norm(), bound, || {
            format!("element {i}")
        });
    }
    Ok(())
}
