//! Start vectors, in blocks of `(sites, lanes)`.
//!
//! The recurrence gives `Q(w) = ⟨w|Tₖ|w⟩` at two moments a step. Moments between two vectors follow
//! from `Q(u + φv) = Q(u) + Q(v) + 2 Re(φ⟨u|Tₖ|v⟩)` at `φ = 1, −1` and, if they are complex, `i`. That
//! takes as many steps as one plain recurrence, or half as many again, and spreads half as far.

use std::ops::Range;

use tercet_arrays::batch::{Arg, Batch, Destinations};
use tercet_arrays::elementwise::update_quietly;
use tercet_core::{Array, Call, Complex64, Real, Result, View, ViewMut};
use tercet_linalg::fused::axpby;
use tercet_program::Function;

use super::value::{Origin, Sample};
use super::{MomentOptions, invalid};
use crate::sparse::Stored;

/// Sites that are brought to a block's layout together, while their lines are in cache.
const SITES_IN_A_TILE: usize = 128;

/// A start on more than this share of the sites is not local.
const LOCAL_SHARE: usize = 8;

/// One side of the moments.
enum Source<'a, R> {
    /// Signs, times a mask of shape `(n, 1)`.
    Random {
        seed: u64,
        first: usize,
        mask: Option<Array<R>>,
    },
    /// `(count, n, parts)` on the host.
    Given(View<'a, R>),
    Sites(Vec<u32>),
    /// The adjoint of this, times the other side.
    Applied(&'a Stored<R>, f64),
}

pub(super) struct Start<'a, R> {
    right: Source<'a, R>,
    left: Option<Source<'a, R>>,
    n: usize,
    pub count: usize,
    /// Lanes that make one vector: 1 or 2.
    pub parts: usize,
    pub sample: Sample,
}

/// Some vectors, each scaled so that no side drowns the other, and no square leaves the range.
pub(super) struct Loaded<R> {
    pub vectors: Range<usize>,
    right: Array<R>,
    left: Option<Array<R>>,
    /// What `left` is still to be multiplied by.
    left_factor: f64,
    /// What each vector's moments are to be multiplied by.
    pub scales: Vec<f64>,
}

fn checked_sites(name: &str, sites: impl Iterator<Item = usize>, n: usize) -> Result<Vec<u32>> {
    let check = |site| {
        if site < n {
            Ok(site as u32)
        } else {
            Err(invalid(format!("{name} has the site {site}, but there are only {n}")))
        }
    };
    sites.map(check).collect()
}

fn checked_vectors<'a, R: Real>(name: &str, view: &View<'a, R>, n: usize) -> Result<Source<'a, R>> {
    match view.shape() {
        &[_, len, _] if len == n => Ok(Source::Given(view.clone())),
        shape => Err(invalid(format!(
            "{name} must have shape (count, {n}), not {:?}",
            &shape[..shape.len() - 1]
        ))),
    }
}

fn mask<R: Real>(call: &Call<'_>, sites: &[usize], n: usize) -> Result<Array<R>> {
    let mut mask = Array::host_zeros(&[n, 1])?;
    let slots = mask.view_mut().into_slice()?;
    for site in checked_sites("the projector", sites.iter().copied(), n)? {
        if std::mem::replace(&mut slots[site as usize], R::of(1.0)) != R::of(0.0) {
            return Err(invalid(format!("the projector has the site {site} twice")));
        }
    }
    call.adopt(mask)
}

/// A power of two near the root of `square`, or 1 for 0.
fn near_root(square: f64) -> f64 {
    if square > 0.0 { (square.log2() / 2.0).round().exp2() } else { 1.0 }
}

/// An operator's typical gain: the root of its mean squared row, of those that are not empty.
fn gain<R: Real>(call: &Call<'_>, operator: &Stored<R>, n: usize) -> Result<f64> {
    let (pattern, values) = (&operator.pattern, operator.host_values(call)?);
    if [pattern.rows(), pattern.columns()] != [n; 2] {
        return Err(invalid(format!(
            "the operator must be {n} by {n}, not {} by {}",
            pattern.rows(),
            pattern.columns()
        )));
    }
    let square: f64 = values.as_slice()?.iter().map(|value| value.widen().powi(2)).sum();
    if !square.is_finite() {
        return Err(invalid("the operator is not finite, or its squared norm overflows"));
    }
    Ok(near_root(square / (0..n).filter(|&row| !pattern.row(row).is_empty()).count().max(1) as f64))
}

impl<'a, R: Real> Start<'a, R> {
    /// Any vectors in the options are on the host.
    pub fn new(
        call: &Call<'_>,
        [n, parts]: [usize; 2],
        options: &MomentOptions<'a, R>,
    ) -> Result<Self> {
        let &MomentOptions { sites, pairs, projector, operator, seed, first_vector: first, .. } =
            options;
        let vectors = options.vectors.as_ref();
        let is_set = [vectors.is_some(), sites.is_some(), pairs.is_some(), projector.is_some()];
        if is_set.into_iter().filter(|&is_set| is_set).count() > 1 {
            return Err(invalid("give only one of vectors, sites, pairs and projector"));
        }
        let side = |pairs: &[[usize; 2]], side: usize| {
            checked_sites("a pair", pairs.iter().map(|pair| pair[side]), n)
        };
        let (right, count, origin) = match (vectors, sites, pairs) {
            (Some(view), ..) => {
                (checked_vectors("the vectors", view, n)?, view.shape()[0], Origin::Vectors)
            }
            (_, Some(sites), _) => (
                Source::Sites(checked_sites("the list of sites", sites.iter().copied(), n)?),
                sites.len(),
                Origin::Sites,
            ),
            (.., Some(pairs)) => (Source::Sites(side(pairs, 1)?), pairs.len(), Origin::Sites),
            _ if first.saturating_add(options.num_vectors) >= 1 << 30 => {
                return Err(invalid("the numbers of the random vectors must stay below 2³⁰"));
            }
            _ => {
                let mask = projector.map(|sites| mask(call, sites, n)).transpose()?;
                (Source::Random { seed, first, mask }, options.num_vectors, Origin::Random)
            }
        };
        if count == 0 {
            return Err(invalid("at least one vector, site or pair is needed"));
        }
        let left = match (&options.left, operator, pairs) {
            (None, None, None) => None,
            (Some(view), None, None) if vectors.is_some() && view.shape()[0] == count => {
                Some(checked_vectors("left", view, n)?)
            }
            (Some(_), None, None) => return Err(invalid("left needs as many vectors beside it")),
            (None, Some(operator), None) => {
                Some(Source::Applied(operator, gain(call, operator, n)?))
            }
            (None, None, Some(pairs)) => Some(Source::Sites(side(pairs, 0)?)),
            _ => return Err(invalid("give only one of left, operator and pairs")),
        };
        let views =
            [vectors, options.left.as_ref()].into_iter().flatten().map(|view| view.shape()[2]);
        let parts = views.chain(operator.map(Stored::parts)).fold(parts, usize::max);
        let sample =
            Sample { origin, sites: projector.map_or(n, <[_]>::len), is_mixed: left.is_some() };
        Ok(Self { right, left, n, count, parts, sample })
    }

    /// Each `φ`, and the weight of its `Q` in the moments.
    pub fn variants(&self) -> Vec<[Complex64; 2]> {
        let (one, i) = (Complex64::ONE, Complex64::I);
        match (&self.left, self.parts) {
            (None, _) => vec![[one, one]],
            (_, 1) => vec![[one, one / 4.0], [-one, -one / 4.0]],
            _ => vec![[one, (i + one) / 4.0], [-one, (i - one) / 4.0], [i, -i / 2.0]],
        }
    }

    /// The ascending sites on which these vectors are not 0, if there are some, but few.
    pub fn support(&self, vectors: Range<usize>) -> Result<Option<Vec<u32>>> {
        let (mut support, most) = (Vec::new(), self.n / LOCAL_SHARE);
        for source in std::iter::once(&self.right).chain(&self.left) {
            match source {
                Source::Sites(sites) => support.extend(&sites[vectors.clone()]),
                Source::Given(view) => {
                    for vector in vectors.clone() {
                        let component = components(view, vector)?;
                        let sites = (0..self.n).filter(|&site| component(site) != Complex64::ZERO);
                        support.extend(sites.map(|site| site as u32).take(most + 1));
                        support.sort();
                        support.dedup();
                        if support.len() > most {
                            return Ok(None);
                        }
                    }
                }
                _ => return Ok(None),
            }
        }
        support.sort();
        support.dedup();
        Ok(Some(support).filter(|support| (1..=most).contains(&support.len())))
    }

    /// The vectors on their support, or on all sites.
    pub fn load(
        &self,
        call: &Call<'_>,
        vectors: Range<usize>,
        lanes: usize,
        support: Option<&[u32]>,
    ) -> Result<Loaded<R>> {
        let shape = [support.map_or(self.n, <[_]>::len), lanes];
        let load = |source: &Source<'_, R>| match source {
            Source::Random { seed, first, mask } => {
                let block =
                    signs(call, *seed, (first + vectors.start) * self.parts, mask.as_ref(), shape)?;
                Ok((block, vec![1.0; vectors.len()]))
            }
            _ => self.pack(call, source, vectors.clone(), shape, support),
        };
        let (right, mut scales) = load(&self.right)?;
        let (left, left_scales, left_factor) = match &self.left {
            None => (None, scales.clone(), 1.0),
            Some(Source::Applied(operator, gain)) => {
                let mut applied = call.allocate(&shape)?;
                operator.multiply(call, true, right.view(), applied.view_mut())?;
                (Some(applied), scales.iter().map(|scale| scale * gain).collect(), 1.0 / gain)
            }
            Some(source) => load(source).map(|(left, scales)| (Some(left), scales, 1.0))?,
        };
        // Complex signs are ±1 ± i.
        let square = if self.sample.origin == Origin::Random { self.parts as f64 } else { 1.0 };
        scales.iter_mut().zip(left_scales).for_each(|(scale, other)| *scale *= other / square);
        Ok(Loaded { vectors, right, left, left_factor, scales })
    }

    /// Given vectors or sites, and what each has been divided by.
    fn pack(
        &self,
        call: &Call<'_>,
        source: &Source<'_, R>,
        vectors: Range<usize>,
        shape @ [rows, lanes]: [usize; 2],
        support: Option<&[u32]>,
    ) -> Result<(Array<R>, Vec<f64>)> {
        let (mut block, mut scales) = (Array::host_zeros(&shape)?, vec![1.0; vectors.len()]);
        let (slots, parts) = (block.view_mut().into_slice()?, self.parts);
        let site_of = |row: usize| support.map_or(row, |support| support[row] as usize);
        if let Source::Sites(sites) = source {
            for (column, &site) in sites[vectors].iter().enumerate() {
                let row = support.map_or(site as usize, |support| {
                    support.partition_point(|&other| other < site)
                });
                slots[row * lanes + column * parts] = R::of(1.0);
            }
        } else if let Source::Given(view) = source {
            let all = vectors
                .clone()
                .map(|vector| components(view, vector))
                .collect::<Result<Vec<_>>>()?;
            for ((scale, component), vector) in scales.iter_mut().zip(&all).zip(vectors) {
                call.poll()?;
                let square: f64 = (0..rows).map(|row| component(site_of(row)).norm_sqr()).sum();
                if !square.is_finite() {
                    return Err(invalid(format!(
                        "vector {vector} is not finite, or its squared norm overflows"
                    )));
                }
                *scale = near_root(square);
            }
            for (tile, slots) in slots.chunks_mut(SITES_IN_A_TILE * lanes).enumerate() {
                for (column, (component, scale)) in all.iter().zip(&scales).enumerate() {
                    let factor = 1.0 / scale;
                    for (row, slots) in slots.chunks_exact_mut(lanes).enumerate() {
                        let value = component(site_of(tile * SITES_IN_A_TILE + row)) * factor;
                        slots[column * parts + parts - 1] = R::of(value.im);
                        slots[column * parts] = R::of(value.re);
                    }
                }
            }
        }
        Ok((call.adopt(block)?, scales))
    }
}

/// One of the host's `(count, n, parts)` vectors, as a function of the site.
fn components<'a, R: Real>(
    view: &View<'a, R>,
    vector: usize,
) -> Result<impl Fn(usize) -> Complex64 + use<'a, R>> {
    let (data, layout, is_complex) = (view.host_memory()?, view.layout(), view.shape()[2] == 2);
    let (first, stride) = (
        layout.offset().wrapping_add_signed(vector as isize * layout.strides()[0]),
        layout.strides()[1],
    );
    Ok(move |site: usize| {
        let at = first.wrapping_add_signed(site as isize * stride);
        Complex64::new(data[at].widen(), if is_complex { data[at + 1].widen() } else { 0.0 })
    })
}

/// Lane `l` of site `i` is the sign of `uniform − ½`, for member `i` and element `first + l`.
pub(super) fn signs<R: Real>(
    call: &Call<'_>,
    seed: u64,
    first: usize,
    mask: Option<&Array<R>>,
    shape: [usize; 2],
) -> Result<Array<R>> {
    let mut signs = call.allocate::<R>(&shape)?;
    call.real_kernels().uniform(call, seed, [0, first as u32], signs.view_mut())?;
    let size = mask.map_or(Arg::number(R::of(1.0)), |mask| mask.view().into());
    let sign = Function::new(|[u, size]| u.lt(0.5).select(-size, size))?;
    update_quietly(call, &sign, &[size], signs.view_mut())?;
    Ok(signs)
}

/// `target` has the arguments' batch axes, and one for the function's results.
fn map<R: Real>(
    call: &Call<'_>,
    function: &Function<'_>,
    arguments: &[Arg<'_, R>],
    target: ViewMut<'_, R>,
) -> Result<()> {
    let members = target.layout().len() / function.outputs();
    let to = Destinations::new(vec![target]);
    Batch::new("kpm", arguments, &[])?.run(&call.quiet(), function.tape(), 0..members, to)
}

impl<R: Real> Loaded<R> {
    /// Hands `place` the block of `u + φv`, or of `v` where there is no `u`.
    pub fn mixed(
        &self,
        call: &Call<'_>,
        phase: Complex64,
        place: impl FnOnce(View<'_, R>) -> Result<()>,
    ) -> Result<()> {
        let Some(left) = &self.left else {
            return place(self.right.view());
        };
        if left.shape()[1] == 1 {
            let mut mixed = call.allocate(left.shape())?;
            axpby(call, self.left_factor.into(), left.view(), Complex64::ZERO, mixed.view_mut())?;
            axpby(call, phase, self.right.view(), Complex64::ONE, mixed.view_mut())?;
            return place(mixed.view());
        }
        let mix = Function::new(|[a, b, x, y, factor, re, im]| {
            [factor * a + (re * x - im * y), factor * b + (re * y + im * x)]
        })?;
        let (mut mixed, pairs) =
            (call.allocate(left.shape())?, [left.view().layout().len() / 2, 2]);
        let mut arguments = vec![
            Arg::vector(left.view().reshape(pairs)?)?,
            Arg::vector(self.right.view().reshape(pairs)?)?,
        ];
        arguments.extend(
            [self.left_factor, phase.re, phase.im].map(|number| Arg::number(R::of(number))),
        );
        map(call, &mix, &arguments, mixed.view_mut().reshape(pairs)?)?;
        place(mixed.view())
    }
}
