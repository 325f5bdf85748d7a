//! Cases for reductions, running sums, picks and random numbers.

use tercet_arrays::arrays::{cumulative_sum, max, min, sum, take};
use tercet_arrays::random::{Stream, normal, uniform};
use tercet_core::{Array, Context, Real, Result, View};

use crate::{Trial, bounds};

const SHAPES: [[usize; 3]; 8] = [
    [1, 1, 1],
    [1, 70_001, 1],
    [3, 9001, 2],
    [700, 5, 1],
    [2, 300, 67],
    [1, 3, 5003],
    [5, 33, 7],
    [1, 130, 1],
];

fn fetch<R: Real>(device: &Context, array: Result<Array<R>>) -> Result<Vec<f64>> {
    Ok(device.to_host(array?.view())?.as_slice()?.iter().map(|value| value.widen()).collect())
}

pub fn sums<R: Real>(trial: &mut Trial<'_>) -> Result<()> {
    for shape in SHAPES {
        let data = trial.random.scalars::<R>(shape.iter().product());
        let sizes: Vec<_> = data.iter().map(|value| value.abs()).collect();
        for name in ["sum", "cumulative_sum"] {
            let add = |device: &Context, data: &[R]| {
                let array = device.asarray(View::from_slice(data, shape)?)?;
                fetch(
                    device,
                    if name == "sum" {
                        sum(device, array.view(), 1..2)
                    } else {
                        cumulative_sum(device, array.view(), 1)
                    },
                )
            };
            let (found, expected, sizes) =
                (add(trial.device, &data)?, add(trial.oracle, &data)?, add(trial.oracle, &sizes)?);
            for ((found, expected), size) in found.iter().zip(expected).zip(sizes) {
                trial.tally.within(
                    (found - expected).abs(),
                    bounds::sum::<R>(shape[1]) * size,
                    || format!("{name} of {shape:?}"),
                );
            }
        }
    }
    Ok(())
}

pub fn extremes<R: Real>(trial: &mut Trial<'_>) -> Result<()> {
    for (round, shape) in SHAPES.into_iter().chain(SHAPES).enumerate() {
        let mut data = trial.random.scalars::<R>(shape.iter().product());
        let spoiled = data.len() * 2 / 3;
        data[spoiled] = if round < SHAPES.len() { R::nan() } else { R::infinity() };
        let view = View::from_slice(&data, shape)?;
        for extreme in [min::<R>, max::<R>] {
            let [found, expected] = [trial.device, trial.oracle]
                .map(|device| fetch(device, extreme(device, view.clone(), 1..2)));
            let agrees =
                found?.iter().zip(expected?).all(|(&a, b)| a == b || (a.is_nan() && b.is_nan()));
            trial
                .tally
                .require(agrees, || format!("an extreme of {shape:?} differs from the oracle's"));
        }
    }
    Ok(())
}

pub fn picks<R: Real>(trial: &mut Trial<'_>) -> Result<()> {
    for shape @ [_, len, inner] in [[1, 900, 1], [7, 30, 2], [2, 9, 301]] {
        let data: Vec<_> = (0..shape.iter().product()).map(|index| R::of(index as f64)).collect();
        let indices: Vec<_> = (0..5 * len).map(|index| index * index % len).collect();
        let found =
            fetch(trial.device, take(trial.device, View::from_slice(&data, shape)?, &indices, 1))?;
        let source = |index: usize| {
            (index / inner / indices.len() * len + indices[index / inner % indices.len()]) * inner
                + index % inner
        };
        let agrees = found.iter().enumerate().all(|(index, &value)| value == source(index) as f64);
        trial.tally.require(agrees, || format!("the picks from {shape:?} are wrong"));
    }
    Ok(())
}

pub fn streams<R: Real>(trial: &mut Trial<'_>) -> Result<()> {
    let stream = Stream::new(0xfeed_5eed_0123_4567).first_member(4_000_000_000);
    for shape in [[1, 1], [3, 20_011], [1001, 3]] {
        let [found, expected] = [trial.device, trial.oracle]
            .map(|device| fetch(device, uniform::<R>(device, shape, stream)));
        trial.tally.require(found? == expected?, || {
            format!("the uniform numbers of {shape:?} differ from the oracle's")
        });
        let [found, expected] = [trial.device, trial.oracle]
            .map(|device| fetch(device, normal::<R>(device, shape, stream)));
        for (found, expected) in found?.into_iter().zip(expected?) {
            trial.tally.within(
                (found - expected).abs(),
                24.0 * bounds::epsilon::<R>() * expected.abs(),
                || "a normal number".to_owned(),
            );
        }
    }
    Ok(())
}
