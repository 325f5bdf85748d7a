//! Fourier and cosine transforms: their axes, lengths, types and plans.

use std::sync::{Arc, LazyLock};

use arc_swap::ArcSwap;
use tercet::fft::{DctType, Normalization, Plan};
use tercet::{Real, Workload};

use crate::array::Array;
use crate::error::{Result, refuse};
use crate::promotion::floating;
use crate::session::Session;
use crate::shape::{self, Shape};
use crate::{with_real, with_scalar};

const MAX_LENGTH: usize = 1 << 30;

/// How many plans are kept up to each length. Tables take up to 80 bytes a term, so few long ones are.
const KEPT_PLANS: [(usize, usize); 3] = [(1 << 12, 64), (1 << 16, 16), (MAX_LENGTH, 2)];

/// The kind of a transform.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    /// From complex numbers to complex numbers.
    Complex,
    /// From real numbers to half of their spectrum, or back.
    Real,
    /// A cosine transform.
    Cosine(DctType),
}

/// A transform, as NumPy and SciPy describe it.
#[derive(Clone, Debug)]
pub struct Transform<'a> {
    /// The function's name, for messages.
    pub name: &'a str,
    /// Its kind.
    pub family: Family,
    /// Whether it is the inverse.
    pub is_inverse: bool,
    /// Whether it is the form for one axis, in which a length of −1 does not stand for the axis's own.
    pub is_single: bool,
    /// The length on each axis, to which the array is cut or padded.
    pub lengths: Option<&'a [isize]>,
    /// Without them it takes the last axes: one for each length, or all.
    pub axes: Option<&'a [isize]>,
    /// Which direction is scaled.
    pub normalization: Normalization,
    /// A plan of these lengths and this scaling that the caller keeps. Without it, the latest few are kept here.
    pub plan: Option<&'a Plan>,
}

impl Transform<'_> {
    /// The axes, counted from the first, and the length on each.
    fn extents(&self, shape: &[usize]) -> Result<(Shape, Shape)> {
        let name = self.name;
        let mut axes = shape::axes(name, self.axes, shape.len())?;
        if let (None, Some(lengths)) = (self.axes, self.lengths) {
            axes.drain(..shape.len().saturating_sub(lengths.len()));
        }
        let mut lengths: smallvec::SmallVec<[isize; 5]> =
            axes.iter().map(|&axis| shape[axis] as isize).collect();
        match (self.lengths, lengths.last_mut()) {
            (_, None) if self.family == Family::Real => {
                refuse!(Value, "{name}: a real transform needs an axis.")
            }
            (None, Some(last)) if self.family == Family::Real && self.is_inverse => {
                *last = if *last == 1 { (!self.is_single).into() } else { 2 * (*last - 1) };
            }
            (None, _) => {}
            (Some(given), _) if given.len() != axes.len() => {
                refuse!(Value, "{name}: there are {} lengths for {} axes.", given.len(), axes.len())
            }
            (Some(given), _) => lengths
                .iter_mut()
                .zip(given)
                .filter(|(_, given)| self.is_single || **given != -1)
                .for_each(|(own, given)| *own = *given),
        }
        if let Some(length) =
            lengths.iter().find(|length| !(1..=MAX_LENGTH as isize).contains(length))
        {
            refuse!(Value, "{name}: the length must be from 1 to 2³⁰, but is {length}.");
        }
        Ok((axes, lengths.iter().map(|&length| length as usize).collect()))
    }

    fn kernel(&self) -> &'static str {
        let names = match self.family {
            Family::Complex => ["fft", "ifft"],
            Family::Real => ["rfft", "irfft"],
            Family::Cosine(_) => ["dct", "idct"],
        };
        names[usize::from(self.is_inverse)]
    }
}

/// A plan that was used lately, with its tables, or else a new one.
fn plan(axes: &Shape, lengths: &Shape, normalization: Normalization) -> Arc<Plan> {
    type Entry = ((Shape, Shape, Normalization), Arc<Plan>);
    static KEPT: LazyLock<[ArcSwap<Vec<Entry>>; 3]> = LazyLock::new(Default::default);
    let key = (axes.clone(), lengths.clone(), normalization);
    let class = KEPT_PLANS
        .iter()
        .position(|(longest, _)| lengths.iter().all(|length| length <= longest))
        .unwrap_or(2);
    let kept = KEPT[class].load();
    let found = kept.iter().position(|entry| entry.0 == key);
    let plan = found.map_or_else(
        || Arc::new(Plan::new(lengths).axes(axes).normalization(normalization).resize(true)),
        |place| kept[place].1.clone(),
    );
    // The newest is first. One near the front is in no danger of being dropped, and stays where it is.
    if found.is_none_or(|place| 2 * place >= KEPT_PLANS[class].1) {
        let others = kept.iter().filter(|entry| entry.0 != key).cloned();
        KEPT[class].store(Arc::new(
            [(key.clone(), plan.clone())]
                .into_iter()
                .chain(others)
                .take(KEPT_PLANS[class].1)
                .collect(),
        ));
    }
    plan
}

impl<'a> Session<'a> {
    /// The transform of `x`. With `x` as the destination a complex one runs in place.
    pub fn transform(&'a self, x: &Array, how: &Transform<'_>, out: &[Array]) -> Result<Array> {
        let x = self.floating("x", x)?;
        if how.family == Family::Real && !how.is_inverse && x.element().is_complex() {
            refuse!(
                Type,
                "{}: x must be real, but is {}. Use {}.",
                how.name,
                x.element(),
                &how.name[1..]
            );
        }
        let (axes, lengths) = how.extents(x.shape())?;
        if axes.is_empty() {
            let (site, mut outputs) =
                self.prepare(how.kernel(), &[&x], &[(x.shape().into(), x.element())], out, || {
                    Ok(None)
                })?;
            site.write("copy", &x, &mut outputs.targets[0])?;
            return outputs.finish_one(self);
        }
        // An array in Fortran's order is transformed as it lies.
        if out.is_empty()
            && x.home().is_none()
            && !x.layout().is_contiguous()
            && x.permuted(None)?.layout().is_contiguous()
        {
            let mirrored = axes.iter().map(|axis| x.ndim() - 1 - axis).collect();
            return self
                .transform_along(&x.permuted(None)?, how, &mirrored, &lengths, out)?
                .permuted(None);
        }
        self.transform_along(&x, how, &axes, &lengths, out)
    }

    fn transform_along(
        &'a self,
        x: &Array,
        how: &Transform<'_>,
        axes: &Shape,
        lengths: &Shape,
        out: &[Array],
    ) -> Result<Array> {
        let given = x.dtype()?;
        let [real, complex] =
            [false, true].map(|is_complex| floating(is_complex, given.is_double()));
        let [from, to] = match (how.family, how.is_inverse) {
            (Family::Complex, _) => [complex; 2],
            (Family::Real, false) => [real, complex],
            (Family::Real, true) => [complex, real],
            (Family::Cosine(_), _) => [given; 2],
        };
        let mut shape = Shape::from(x.shape());
        axes.iter().zip(lengths).for_each(|(&axis, &length)| shape[axis] = length);
        if how.family == Family::Real && !how.is_inverse {
            shape[axes[axes.len() - 1]] = lengths[lengths.len() - 1] / 2 + 1;
        }
        let workload = || {
            let count = |extents: &[usize]| {
                extents.iter().fold(1_usize, |count, &extent| count.saturating_mul(extent))
            };
            Ok(Some(
                with_scalar!(to, T => Workload::fft::<T>(count(lengths), count(&shape) / count(lengths) + 1)),
            ))
        };
        let x = self.widened("x", x, from)?;
        let is_in_place =
            how.family == Family::Complex && matches!(out, [out] if out.is_same_view(&x));
        let sources = [&x];
        let (site, mut outputs) = self.prepare(
            how.kernel(),
            &sources[usize::from(is_in_place)..],
            &[(shape.clone(), to.into())],
            out,
            workload,
        )?;
        let plan = match how.plan {
            Some(own) => Arc::new(own.clone().axes(axes)),
            None => plan(axes, lengths, how.normalization),
        };
        let device = &site.context;
        let y = &mut outputs.targets[0];
        match (how.family, how.is_inverse) {
            (Family::Cosine(kind), false) => {
                with_scalar!(to, T => plan.dct_into(device, kind, x.view::<T>()?, y.view_mut()?))
            }
            (Family::Cosine(kind), true) => {
                with_scalar!(to, T => plan.idct_into(device, kind, x.view::<T>()?, y.view_mut()?))
            }
            (family, is_inverse) => with_real!(to, R => {
                type C = <R as Real>::Complex;
                match (family, is_inverse) {
                    (Family::Real, false) => plan.rfft_into(device, x.view::<R>()?, y.view_mut()?),
                    (Family::Real, true) => plan.irfft_into(device, x.view::<C>()?, y.view_mut()?),
                    (_, false) if y.is_same_view(&x) => plan.fft_in_place(device, y.view_mut::<C>()?),
                    (_, true) if y.is_same_view(&x) => plan.ifft_in_place(device, y.view_mut::<C>()?),
                    (_, false) => plan.fft_into(device, x.view::<C>()?, y.view_mut()?),
                    (_, true) => plan.ifft_into(device, x.view::<C>()?, y.view_mut()?),
                }
            }),
        }?;
        outputs.finish_one(self)
    }
}
