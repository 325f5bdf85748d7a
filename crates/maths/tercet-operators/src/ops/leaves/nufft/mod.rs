//! The Fourier transform at any frequencies: an FFT on a finer grid, interpolated with a narrow [`kernel`].
//!
//! The weights are worked out as they are needed, from samples that are sorted once.

mod kernel;

use std::ops::Range;

use kernel::Kernel;
use tercet_arrays::fft::{Normalization, Plan};
use tercet_arrays::temporary::clear;
use tercet_core::contracts::Samples;
use tercet_core::{Array, Complex64, Real, Result, View, ViewMut, host_zeros};
use tercet_linalg::fused::{Weighing, weigh};

use crate::ops::space::extents;
use crate::ops::{Data, Kind, Leaf, Operator, Space, invalid};
use crate::workbench::Workbench;

/// Small grids are taken together up to this size, and a larger one alone.
const BATCH_BYTES: usize = 1 << 20;

struct Nufft<R: Real> {
    shape: Vec<usize>,
    samples: Samples,
    /// The reciprocal of the kernel's transform for each element, with the factor `1/√size`.
    corrections: Data<R>,
    /// Over all axes; over the first; over the others. None of them scales, either way.
    plans: [[Plan; 3]; 2],
}

impl<R: Real> Nufft<R> {
    /// The two runs of an axis, as ranges of the array and of the grid. The negative modes lie at the grid's end.
    fn runs(&self, axis: usize) -> [[Range<usize>; 2]; 2] {
        let (modes, points) = (self.shape[axis], self.samples.grid()[axis]);
        [[0..modes / 2, points - modes / 2..points], [modes / 2..modes, 0..modes - modes / 2]]
    }

    /// Copies each corner of the grids from the arrays, or back to them.
    fn copy_corners(
        &self,
        bench: &Workbench<'_, R>,
        to_grids: bool,
        source: View<'_, R::Complex>,
        mut target: ViewMut<'_, R::Complex>,
    ) -> Result<()> {
        for corner in 0..1 << self.shape.len() {
            let (mut from, mut to) = (source.clone(), target.view_mut());
            for axis in 0..self.shape.len() {
                let run = &self.runs(axis)[corner >> axis & 1];
                from = from.slice(axis + 1, run[usize::from(!to_grids)].clone(), 1)?;
                to = to.slice(axis + 1, run[usize::from(to_grids)].clone(), 1)?;
            }
            if !to.layout().is_empty() {
                bench.call.transfer(from, to)?;
            }
        }
        Ok(())
    }

    /// Transforms the grids in place. A lone one leaves out the slabs of its first axis that hold no mode.
    fn transform(
        &self,
        bench: &Workbench<'_, R>,
        adjoint: bool,
        mut grids: ViewMut<'_, R::Complex>,
    ) -> Result<()> {
        let [whole, first, others] = &self.plans[usize::from(adjoint)];
        let run = |plan: &Plan, view: ViewMut<'_, R::Complex>| match adjoint {
            _ if view.layout().is_empty() => Ok(()),
            true => plan.ifft_in_place(&bench.device, view),
            false => plan.fft_in_place(&bench.device, view),
        };
        if grids.shape()[0] > 1 || self.shape.len() == 1 {
            return run(whole, grids);
        } else if adjoint {
            run(first, grids.view_mut())?;
        }
        for [_, slabs] in self.runs(0) {
            run(others, grids.view_mut().slice(1, slabs, 1)?)?;
        }
        if adjoint { Ok(()) } else { run(first, grids) }
    }

    /// Maps `(count, n, 2)`.
    fn on_rows(
        &self,
        bench: &Workbench<'_, R>,
        adjoint: bool,
        x: View<'_, R>,
        y: ViewMut<'_, R>,
    ) -> Result<()> {
        let (call, count, corrections) =
            (bench.call, x.shape()[0], self.corrections.on(bench.call)?);
        let [arrays, grids] =
            [&self.shape[..], self.samples.grid()].map(|own| [&[count], own, &[2]].concat());
        let (flat, points) = (
            [count, self.corrections.len(), 1, 2],
            [count, self.samples.grid().iter().product(), 2],
        );
        let (mut modes, mut grids) = (bench.lease(&arrays)?, bench.lease(&grids)?);
        let weighing = Weighing {
            weights: corrections.view(),
            conjugate: false,
            factor: Complex64::ONE,
            add: false,
        };
        clear(call, grids.view_mut())?;
        if adjoint {
            call.real_kernels().spread(
                call,
                &self.samples,
                x,
                grids.view_mut().reshape(points)?,
            )?;
            self.transform(bench, true, grids.view_mut().joined()?)?;
            self.copy_corners(bench, false, grids.view().joined()?, modes.view_mut().joined()?)?;
            return weigh(call, weighing, modes.view().reshape(flat)?, y.reshape(flat)?);
        }
        weigh(call, weighing, x.reshape(flat)?, modes.view_mut().reshape(flat)?)?;
        self.copy_corners(bench, true, modes.view().joined()?, grids.view_mut().joined()?)?;
        self.transform(bench, false, grids.view_mut().joined()?)?;
        call.real_kernels().interpolate(call, &self.samples, grids.view().reshape(points)?, y)
    }
}

impl<R: Real> Leaf<R> for Nufft<R> {
    fn name(&self) -> String {
        format!("NUFFT({} at {} points)", extents(&self.shape), self.samples.order().len())
    }

    fn apply(
        &self,
        bench: &Workbench<'_, R>,
        adjoint: bool,
        x: View<'_, R>,
        y: ViewMut<'_, R>,
    ) -> Result<()> {
        let bytes = self.samples.grid().iter().product::<usize>() * size_of::<R::Complex>();
        bench.as_rows(2, x, y, |x, mut y| {
            let (count, step) = (x.shape()[0], (BATCH_BYTES / bytes).max(1));
            (0..count).step_by(step).map(|first| first..count.min(first + step)).try_for_each(
                |some| {
                    self.on_rows(
                        bench,
                        adjoint,
                        x.clone().slice(0, some.clone(), 1)?,
                        y.view_mut().slice(0, some, 1)?,
                    )
                },
            )
        })
    }
}

impl<R: Real> Operator<R> {
    /// `y[j] = Σₖ x[k]·exp(−2πi f[j]·(k − ⌊n/2⌋))/√size`, for arrays of one to three axes.
    ///
    /// `frequencies` has a row for each `j`, in cycles a sample, from −1 to 1. Each term of the sum is within `rtol`, which
    /// is from 10⁻¹⁴ to 0.1, of its size, apart from rounding. It keeps 8 bytes for each frequency and axis, and 4 more.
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
        } else if let Some(at) = frequencies.iter().position(|own| !(-1.0..=1.0).contains(own)) {
            return Err(invalid(match frequencies[at] {
                frequency if frequency.is_finite() => format!(
                    "frequency {} is {frequency:?}, which is beyond one cycle a sample. Divide radians by 2π, and multiply cycles a unit of length by the spacing; if the aliasing is meant, take off the whole cycles",
                    at / d
                ),
                _ => format!("frequency {} is not finite", at / d),
            }));
        }
        let count = frequencies.len() / d;
        let kernel = Kernel::choose(shape, count, rtol, R::epsilon().widen());
        let is_exact = 64.0 * f64::EPSILON * shape.iter().sum::<usize>() as f64 > rtol;
        let samples = Samples::new(&kernel.grid, kernel.taps(), frequencies, is_exact)?;

        let (mut corrections, last) =
            (host_zeros::<R>(size)?, kernel.corrections(d - 1, shape[d - 1]));
        let mut rows = vec![(size as f64).sqrt().recip()];
        for axis in 0..d - 1 {
            let along = kernel.corrections(axis, shape[axis]);
            rows = rows.iter().flat_map(|row| along.iter().map(move |own| row * own)).collect();
        }
        for (slots, row) in corrections.chunks_mut(last.len()).zip(rows) {
            slots.iter_mut().zip(&last).for_each(|(slot, own)| *slot = R::of(row * own));
        }
        let corrections = Data::new(Array::from_vec(corrections, [size, 1])?, None)?;
        let plans = [0..d, 0..1, 1..d]
            .map(|axes| Plan::new(&kernel.grid[axes.clone()]).axes(&[1, 2, 3][axes]));
        let plans = [Normalization::Backward, Normalization::Forward]
            .map(|way| plans.clone().map(|plan| plan.normalization(way)));
        let leaf = Nufft { shape: shape.to_vec(), samples, corrections, plans };
        Self::leaf(leaf, Space::new(shape, Kind::Complex)?, Space::new(&[count], Kind::Complex)?)
    }
}
