//! Cases for Fourier and cosine transforms, and plane waves.

use tercet_arrays::fft::{DctType, Normalization, Plan};
use tercet_core::{Array, Complex64, Context, Real, Result, Scalar, View};
use tercet_quantum::planewave::Basis;

use crate::matrices::widen;
use crate::{Depth, Trial, bounds};

/// Each radix alone and after another, both sides of each change of method, and primes.
const LENGTHS: [usize; 24] =
    [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 12, 16, 17, 22, 49, 60, 96, 100, 127, 128, 210, 256, 270, 1009];

impl Trial<'_> {
    fn lengths(&self) -> Vec<usize> {
        if self.depth == Depth::Full { (1..=512).chain([1009]).collect() } else { LENGTHS.to_vec() }
    }

    fn compare_norms(
        &mut self,
        found: &[Complex64],
        expected: &[Complex64],
        bound: f64,
        what: impl FnOnce() -> String,
    ) {
        let error: f64 =
            found.iter().zip(expected).map(|(found, expected)| (found - expected).norm_sqr()).sum();
        let size: f64 = expected.iter().map(Complex64::norm_sqr).sum();
        self.tally.require(found.len() == expected.len(), || "the sizes differ".to_owned());
        self.tally.within(error.sqrt(), bound * size.sqrt(), what);
    }

    /// Compares a transform of resident random numbers with the oracle's.
    fn compare_transform<S: Scalar, T: Scalar>(
        &mut self,
        name: &str,
        shape: &[usize],
        bound: f64,
        transform: impl Fn(&Context, View<'_, S>) -> Result<Array<T>>,
    ) -> Result<()> {
        let x = self.array::<S>(shape)?;
        let on = |device: &Context| {
            let y = transform(device, device.asarray(x.view())?.view())?;
            device.to_host(y.view())?.as_slice().map(widen)
        };
        let (found, expected) = (on(self.device)?, on(self.oracle)?);
        self.compare_norms(&found, &expected, bound, || format!("{name} of {shape:?}"));
        Ok(())
    }
}

pub fn lengths<R: Real>(trial: &mut Trial<'_>) -> Result<()> {
    for n in trial.lengths() {
        let (plan, bound) = (Plan::new([n]).axes([1]), bounds::fft::<R>(&[n]));
        let many = if n > 128 { 3 } else { 19 };
        trial.compare_transform::<R::Complex, _>("fft", &[many, n], bound, |device, x| {
            plan.fft(device, x)
        })?;
        trial.compare_transform::<R::Complex, _>("ifft", &[1, n, many], bound, |device, x| {
            plan.ifft(device, x)
        })?;
    }
    Ok(())
}

pub fn shapes<R: Real>(trial: &mut Trial<'_>) -> Result<()> {
    let cases: [(&[usize], &[usize]); 12] = [
        (&[3, 1, 5], &[0, 1, 2]),
        (&[15, 15, 15], &[0, 1, 2]),
        (&[4, 11, 3, 6], &[3, 1]),
        (&[2, 13, 41], &[1, 2]),
        (&[48, 45, 36], &[0, 1, 2]),
        (&[11, 6500], &[0]),
        // The longest lines that a workgroup holds, and longer ones.
        (&[2, 4096], &[1]),
        (&[4050, 2], &[0]),
        (&[8192], &[0]),
        // Lines whose factors leave ragged packs, on one thread and on several.
        (&[3, 1575], &[1]),
        (&[33_075], &[0]),
        (&[2, 4200, 3], &[1]),
    ];
    for (shape, axes) in cases {
        let lengths: Vec<_> = axes.iter().map(|&axis| shape[axis]).collect();
        let (plan, bound) = (
            Plan::new(&lengths).axes(axes).normalization(Normalization::Ortho),
            bounds::fft::<R>(&lengths),
        );
        trial.compare_transform::<R::Complex, _>("fft", shape, bound, |device, x| {
            plan.fft(device, x)
        })?;
        trial.compare_transform::<R::Complex, _>("ifft in place", shape, bound, |device, x| {
            let mut y = device.asarray(x)?;
            plan.ifft_in_place(device, y.view_mut()).map(|()| y)
        })?;
    }
    let (plan, bound) = (Plan::new([8, 5]).resize(true), bounds::fft::<R>(&[8, 5]));
    trial.compare_transform::<R::Complex, _>("a resized fft", &[2, 5, 7], bound, |device, x| {
        plan.fft(device, x)
    })
}

pub fn real<R: Real>(trial: &mut Trial<'_>) -> Result<()> {
    let lines = trial.lengths().into_iter().flat_map(|n| {
        let many = if n > 128 { 3 } else { 19 };
        [(vec![many, n], vec![1]), (vec![2, n, many], vec![1])]
    });
    for (turn, (shape, axes)) in
        lines.chain([(vec![6, 5, 8], vec![2, 1, 0]), (vec![30, 27, 50], vec![0, 1, 2])]).enumerate()
    {
        let lengths: Vec<_> = axes.iter().map(|&axis| shape[axis]).collect();
        // The halves and the reordering count as a transform of length 4 on each axis.
        let bound = bounds::fft::<R>(&lengths) + bounds::fft::<R>(&[4]) * axes.len() as f64;
        let (plan, mut half) = (Plan::new(&lengths).axes(&axes), shape.clone());
        half[axes[axes.len() - 1]] = lengths[axes.len() - 1] / 2 + 1;
        trial.compare_transform::<R, _>("rfft", &shape, bound, |device, x| plan.rfft(device, x))?;
        trial.compare_transform::<R::Complex, _>("irfft", &half, bound, |device, x| {
            plan.irfft(device, x)
        })?;
        let kind = if turn / 2 % 2 == 0 { DctType::II } else { DctType::III };
        trial.compare_transform::<R, _>("dct", &shape, 2.0 * bound, |device, x| {
            plan.dct(device, kind, x)
        })?;
    }
    Ok(())
}

pub fn lines_alone<R: Real>(trial: &mut Trial<'_>) -> Result<()> {
    for n in [12, 17, 400] {
        let (plan, mut x) = (Plan::new([n]), trial.random.scalars::<R::Complex>(21 * n));
        x[3 * n + 1] = Scalar::not_a_number();
        let together = plan.fft(trial.device, View::from_slice(&x, [21, n])?)?.into_vec()?;
        for line in [2, 4, 20] {
            let alone = plan.fft(trial.device, View::from_slice(&x[line * n..][..n], [n])?)?;
            let (alone, within) = (alone.as_slice()?, &together[line * n..][..n]);
            let is_finite = within.iter().all(|term| term.is_finite_number());
            trial.tally.require(if trial.by_library { is_finite } else { alone == within }, || {
                format!("line {line} of {n} depends on its batch")
            });
        }
        trial
            .tally
            .require(!together[3 * n..4 * n].iter().any(|term| term.is_finite_number()), || {
                "a NaN is lost".to_owned()
            });
    }
    Ok(())
}

pub fn plane_waves<R: Real>(trial: &mut Trial<'_>) -> Result<()> {
    let device = trial.device;
    for (shape @ [a, b, c], radius, bands) in
        [([1, 1, 1], 0, 2), ([9, 10, 7], 2, 5), ([11, 5, 13], 2, 3), ([24, 40, 35], 10, 1)]
    {
        let cube = (-radius..=radius).flat_map(|i| {
            (-radius..=radius).flat_map(move |j| (-radius..=radius).map(move |k| [j, k, i]))
        });
        let miller: Vec<_> = cube
            .filter(|wave| wave.iter().map(|i| i * i).sum::<i32>() <= radius * radius + wave[0])
            .collect();
        let (basis, points, bound) =
            (Basis::new(&miller, shape)?, a * b * c, bounds::fft::<R>(&shape));
        if points * size_of::<R::Complex>() > device.backend().window_bytes() {
            continue;
        }
        let place = |wave: &[i32; 3]| {
            (0..3).fold(0, |at, axis| {
                at * shape[axis] + wave[axis].rem_euclid(shape[axis] as i32) as usize
            })
        };
        let places: Vec<_> = (0..bands)
            .flat_map(|band| miller.iter().map(move |wave| band * points + place(wave)))
            .collect();
        let plan = Plan::new(shape).normalization(Normalization::Forward);

        let (coefficients, mut spectrum) = (
            trial.array::<R::Complex>(&[bands, miller.len()])?,
            vec![Complex64::ZERO; bands * points],
        );
        places
            .iter()
            .zip(coefficients.as_slice()?)
            .for_each(|(&at, term)| spectrum[at] = term.convert());
        let expected =
            plan.ifft(trial.oracle, View::from_slice(&spectrum, [bands, a, b, c])?)?.into_vec()?;
        let found = widen(basis.to_grid(device, coefficients.view())?.as_slice()?);
        trial.compare_norms(&found, &expected, bound, || format!("to_grid on {shape:?}"));

        let weights: Vec<_> = (0..bands).map(|band| 2.0 - 0.25 * band as f64).collect();
        let sum = |point: usize| {
            (0..bands)
                .map(|band| weights[band] * expected[band * points + point].norm_sqr())
                .sum::<f64>()
        };
        let density = basis.density(device, coefficients.view(), &weights)?.into_vec()?;
        let error: f64 = (0..points).map(|point| (density[point].widen() - sum(point)).abs()).sum();
        let share = 2.0 * bound + bounds::gemm::<R>(bands);
        trial.tally.within(error, share * (0..points).map(sum).sum::<f64>(), || {
            format!("the density on {shape:?}")
        });

        let values = trial.array::<R::Complex>(&[bands, a, b, c])?;
        let expected = widen(plan.fft(trial.oracle, values.view())?.as_slice()?);
        let (found, mut spliced) =
            (widen(basis.from_grid(device, values.view())?.as_slice()?), expected.clone());
        places.iter().zip(found).for_each(|(&at, term)| spliced[at] = term);
        trial.compare_norms(&spliced, &expected, bound, || format!("from_grid on {shape:?}"));
    }
    Ok(())
}
