//! The Fourier transform at any frequencies: an FFT on a grid twice as fine, interpolated with the kernel
//! `exp(β(√(1 − z²) − 1))` of Barnett, Magland and af Klinteberg (SIAM J. Sci. Comput. 41, C479).

use std::f64::consts::TAU;

use tercet_core::contracts::is_smooth;
use tercet_core::{Real, Result};

use crate::ops::space::extents;
use crate::ops::{Data, Operator, Space, invalid};

/// `β` for each grid point that the kernel covers.
const SHARPNESS: f64 = 2.3;

/// Midpoints for each of those, in the integral for the kernel's own transform.
const NODES: usize = 4;

impl<R: Real> Operator<R> {
    /// `y[j] = Σₖ x[k]·exp(−2πi f[j]·(k − ⌊n/2⌋))/√size`, for arrays of one to three axes.
    ///
    /// `frequencies` has a row for each `j`, in cycles a sample, from −1 to 1. The error's 2-norm is within `rtol`,
    /// which is from 10⁻¹⁴ to 0.1, of that of a typical result. It stores `(2 − log₁₀ rtol)ᵈ` weights
    /// for each frequency.
    pub fn nufft(shape: &[usize], frequencies: &[f64], rtol: f64) -> Result<Self> {
        let (d, size) = (shape.len(), Space::any(shape)?.size());
        if !(1..=3).contains(&d)
            || size == 0
            || size > 1 << 29
            || !frequencies.len().is_multiple_of(d)
        {
            return Err(invalid(format!(
                "a non-uniform transform needs one to three axes, up to 2²⁹ elements, and a frequency along each axis; found {shape:?} and {} numbers",
                frequencies.len()
            )));
        } else if !(1e-14..=0.1).contains(&rtol) {
            return Err(invalid(format!("rtol must be from 1e-14 to 0.1, not {rtol:e}")));
        } else if let Some(at) = frequencies.iter().position(|frequency| !frequency.is_finite()) {
            return Err(invalid(format!("frequency {} is not finite", at / d)));
        } else if let Some(at) = frequencies.iter().position(|frequency| frequency.abs() > 1.0) {
            return Err(invalid(format!(
                "frequency {} is {:?}, which is beyond one cycle a sample. Divide radians by 2π, and multiply cycles a unit of length by the spacing; if the aliasing is meant, take off the whole cycles",
                at / d,
                frequencies[at]
            )));
        }
        let width = (2.0 - rtol.log10() - 1e-9).ceil() as usize;
        let half = width as f64 / 2.0;
        let kernel = |t: f64| {
            (SHARPNESS * width as f64 * ((1.0 - (t / half).powi(2)).max(0.0).sqrt() - 1.0)).exp()
        };
        let grid: Vec<_> =
            shape.iter().filter_map(|&n| (2 * n.max(width)..).find(|&n| is_smooth(n))).collect();
        let (points, mut weights) = (grid.iter().product::<usize>(), vec![(0, 0.0); width]);

        let interpolation =
            Self::by_rows([frequencies.len() / d, points], width.pow(d as u32), |row, entries| {
                let mut filled = 1;
                entries[0] = (0, 1.0);
                for (frequency, &n) in frequencies[row * d..].iter().zip(&grid) {
                    let centre = (frequency - frequency.round()) * n as f64;
                    for (slot, point) in weights.iter_mut().zip((centre - half).ceil() as isize..) {
                        *slot =
                            (point.rem_euclid(n as isize) as usize, kernel(centre - point as f64));
                    }
                    for index in (0..filled * width).rev() {
                        let (so_far, along) = (entries[index / width], weights[index % width]);
                        entries[index] = (so_far.0 * n + along.0, so_far.1 * along.1);
                    }
                    filled *= width;
                }
            })?;

        let nodes: Vec<_> = (0..NODES * width)
            .map(|node| (node as f64 + 0.5) / NODES as f64 - half)
            .map(|t| (t, kernel(t)))
            .collect();
        let modes =
            |axis: usize| (0..shape[axis]).map(move |k| k as isize - (shape[axis] / 2) as isize);
        let mut places = vec![(0, (points as f64 / size as f64).sqrt())];
        for axis in 0..d {
            let response = |k| {
                nodes
                    .iter()
                    .map(|(t, value)| value * (TAU * k as f64 * t / grid[axis] as f64).cos())
                    .sum::<f64>()
            };
            let along: Vec<_> = modes(axis)
                .map(|k| (k.rem_euclid(grid[axis] as isize) as usize, NODES as f64 / response(k)))
                .collect();
            places = places
                .iter()
                .flat_map(|a| along.iter().map(|b| (a.0 * grid[axis] + b.0, a.1 * b.1)))
                .collect();
        }
        let correction =
            Self::from_entries(shape, Data::from_fn(size, 1, |index| places[index].1.into())?)?;
        let placing =
            Self::restriction(points, &places.iter().map(|place| place.0).collect::<Vec<_>>())?
                .adjoint()?;
        let fine = Self::fft(&grid, &[0, 1, 2][..d])?.compose(&placing)?.compose(&correction)?;
        interpolation.compose(&fine)?.named(format!(
            "NUFFT({} at {} points)",
            extents(shape),
            frequencies.len() / d
        ))
    }
}
