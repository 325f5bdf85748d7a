//! The V-cycle. It takes only sparse products, and never waits for a device.

use tercet_arrays::fusion::{Fusion, Key};
use tercet_core::contracts::{Relaxation, SparseView};
use tercet_core::{Array, Call, Real, Result, View, ViewMut};
use tercet_linalg::fused::{Weighing, weigh};

use super::smoother::Smoother;
use crate::ops::Data;
use crate::sparse::Stored;
use crate::workbench::Workbench;

pub struct Level<R> {
    a: Stored<R>,
    weights: Data<R>,
    factors: Vec<f64>,
    /// To the next level and back, unless the smoother is enough.
    transfers: Option<[Stored<R>; 2]>,
}

pub struct Levels<R> {
    pub levels: Vec<Level<R>>,
    /// Of the level after those.
    pub inverse: Option<Stored<R>>,
}

impl Level<f64> {
    pub fn new(
        a: Stored<f64>,
        smoother: Smoother,
        depth: usize,
        transfers: Option<[Stored<f64>; 2]>,
    ) -> Result<Self> {
        let (factors, n) = (Smoother::factors(depth), a.pattern.rows());
        let weights = Data::new(Array::from_vec(smoother.weights, [n, 1])?, None)?;
        Ok(Self { a, weights, factors, transfers })
    }
}

impl Levels<f64> {
    /// The same with the given matrix itself as the first level.
    pub fn in_precision_of<R: Real>(self, call: &Call<'_>, given: &Stored<R>) -> Result<Levels<R>> {
        let rounded = |matrix: &Stored<f64>| matrix.converted::<R>(call, matrix.parts());
        let level = |(depth, level): (usize, Level<f64>)| {
            let weights = match (&level.weights as &dyn std::any::Any).downcast_ref::<Data<R>>() {
                Some(same) => same.clone(),
                None => {
                    let read = level.weights.reader()?;
                    Data::from_fn(level.weights.len(), 1, read)?
                }
            };
            let transfers = level
                .transfers
                .map(|[down, up]| Ok::<_, tercet_core::Error>([rounded(&down)?, rounded(&up)?]));
            let a = if depth == 0 { given.clone() } else { rounded(&level.a)? };
            Ok(Level { a, weights, factors: level.factors, transfers: transfers.transpose()? })
        };
        let levels = self.levels.into_iter().enumerate().map(level).collect::<Result<_>>()?;
        Ok(Levels { levels, inverse: self.inverse.as_ref().map(rounded).transpose()? })
    }
}

impl<R: Real> Levels<R> {
    pub fn sizes(&self) -> Vec<[usize; 2]> {
        let matrices = self.levels.iter().map(|level| &level.a).chain(&self.inverse);
        matrices.map(|matrix| [matrix.pattern.rows(), matrix.pattern.indices().len()]).collect()
    }

    /// Sets `x` to the approximate solutions on a level, for `(count, n, parts)`.
    pub fn cycle(
        &self,
        bench: &Workbench<'_, R>,
        depth: usize,
        adjoint: bool,
        b: View<'_, R>,
        mut x: ViewMut<'_, R>,
    ) -> Result<()> {
        let call = bench.call;
        let Some(Level { a, weights, factors, transfers }) = self.levels.get(depth) else {
            return self
                .inverse
                .iter()
                .try_for_each(|inverse| inverse.multiply(call, adjoint, b.clone(), x.view_mut()));
        };
        let (weights, mut spare) = (weights.on(call)?, bench.lease(b.shape())?);
        // Each step writes to the other array, and the last must write to `x`.
        let (mut now, mut next) = (x.view_mut(), spare.view_mut());
        if transfers.is_none() {
            std::mem::swap(&mut now, &mut next);
        }
        let smooth = |factor: f64, now: View<'_, R>, next: ViewMut<'_, R>| {
            let (start, sides, weights) =
                (Some(now.clone()), Some(b.clone()), Some(weights.view()));
            relax(call, (a, adjoint), &Relaxation { start, sides, weights, factor }, now, next)
        };

        let [count, n, parts] = [0, 1, 2].map(|axis| b.shape()[axis]);
        let weighing = Weighing {
            weights: weights.view(),
            conjugate: false,
            factor: factors[0].into(),
            add: false,
        };
        weigh(
            call,
            weighing,
            b.clone().reshape([count, n, 1, parts])?,
            now.view_mut().reshape([count, n, 1, parts])?,
        )?;
        for &factor in &factors[1..] {
            smooth(factor, now.view(), next.view_mut())?;
            std::mem::swap(&mut now, &mut next);
        }
        if let Some([down, up]) = transfers {
            let residual =
                Relaxation { start: None, sides: Some(b.clone()), weights: None, factor: 1.0 };
            relax(call, (a, adjoint), &residual, now.view(), next.view_mut())?;
            let shape = [count, down.pattern.rows(), parts];
            let (mut sides, mut errors) = (bench.lease(&shape)?, bench.lease(&shape)?);
            down.multiply(call, false, next.view(), sides.view_mut())?;
            self.cycle(bench, depth + 1, adjoint, sides.view(), errors.view_mut())?;
            let correction =
                Relaxation { start: Some(now.view()), sides: None, weights: None, factor: -1.0 };
            relax(call, (up, false), &correction, errors.view(), next.view_mut())?;
            std::mem::swap(&mut now, &mut next);
        }
        for &factor in factors.iter().rev() {
            smooth(factor, now.view(), next.view_mut())?;
            std::mem::swap(&mut now, &mut next);
        }
        Ok(())
    }
}

/// A relaxation with a matrix or its adjoint: in one pass where the backend can, and else in two.
fn relax<R: Real>(
    call: &Call<'_>,
    (matrix, adjoint): (&Stored<R>, bool),
    relaxation: &Relaxation<'_, R>,
    x: View<'_, R>,
    mut y: ViewMut<'_, R>,
) -> Result<()> {
    let values = matrix.values(call)?;
    let a = SparseView { pattern: &matrix.pattern, values: Some(values.view()), conjugate: false };
    if !adjoint && call.real_kernels().relax(call, a, relaxation, x.clone(), y.view_mut())? {
        return Ok(());
    }
    matrix.multiply(call, adjoint, x, y.view_mut())?;
    let Relaxation { start, sides, weights, factor } = relaxation;
    let (parts, mut fusion) = (y.shape()[2], Fusion::new(y.shape()[0], y.shape()[1]));
    fusion.update(y)?;
    [start, sides].into_iter().flatten().try_for_each(|vector| fusion.read(vector.clone()))?;
    weights.iter().try_for_each(|weights| {
        fusion.read(weights.clone().reshape([weights.layout().len(), 1])?)
    })?;
    fusion.number(*factor);
    let sizes = [
        parts,
        parts * usize::from(start.is_some()),
        parts * usize::from(sides.is_some()),
        weights.is_some().into(),
        1,
    ];
    let key: Key = sizes.into_iter().map(|size| size as u8).collect();
    let found = fusion.run(call, "relaxation", key, |mut given| {
        let [product, start, sides, weight, factor] = sizes.map(|size| given.take(size));
        let result = |part: usize| {
            let residual = sides.get(part).map_or(-product[part], |&side| side - product[part]);
            let step = weight.iter().fold(residual * factor[0], |step, &weight| step * weight);
            start.get(part).map_or(step, |&start| start + step)
        };
        (0..parts).map(result).collect()
    });
    found.map(drop)
}
