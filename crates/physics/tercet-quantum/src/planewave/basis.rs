//! A set of plane waves, and the grid that they are sampled on.

use std::fmt;
use std::sync::Arc;

use tercet_arrays::batch::Arg;
use tercet_arrays::elementwise::update_quietly;
use tercet_arrays::fft::Pruned;
use tercet_arrays::temporary::{Temporary, clear};
use tercet_core::contracts::is_smooth;
use tercet_core::{
    Array, Call, ComplexScalar, Context, Error, Reader, Real, Result, View, ViewMut, Writer,
};
use tercet_program::Function;

/// The most points along one axis of a grid.
const MAX_EXTENT: usize = 1 << 16;

/// The bands that one pass adds to a density.
const BANDS_IN_A_PASS: usize = 4;

/// Plane waves `exp(iG·r)`, given by their Miller indices, and a grid over the unit cell.
///
/// Point `[i, j, k]` of the grid has the fractional coordinates `(i/n₀, j/n₁, k/n₂)`. Transforms skip
/// the columns and planes that hold no wave. Leading axes are batch axes, and a result lies where
/// its input does. Clones share their tables.
#[derive(Clone)]
pub struct Basis {
    pub(super) pruned: Arc<Pruned>,
    len: usize,
}

/// The largest index along each axis, less the smallest.
fn spans(miller: &[[i32; 3]]) -> [usize; 3] {
    [0, 1, 2].map(|axis| {
        let indices = || miller.iter().map(|wave| wave[axis]);
        indices().max().zip(indices().min()).map_or(0, |(high, low)| high.abs_diff(low) as usize)
    })
}

/// The smallest quick extent that holds the differences of indices with this span.
pub(super) fn unaliased(span: usize) -> usize {
    (2 * span + 1..=MAX_EXTENT).find(|&n| is_smooth(n)).unwrap_or(2 * span + 1)
}

impl Basis {
    /// Distinct waves, on a grid that has room for the range of their indices.
    pub fn new(miller: &[[i32; 3]], shape: [usize; 3]) -> Result<Self> {
        let complain = |complaint: String| Err(Error::invalid(format!("Basis: {complaint}.")));
        let needed = spans(miller).map(|span| span + 1);
        if miller.is_empty() {
            return complain("there are no plane waves".to_owned());
        } else if shape.iter().any(|&extent| extent > MAX_EXTENT) {
            return complain(format!(
                "the grid {shape:?} has more than {MAX_EXTENT} points along an axis"
            ));
        } else if (0..3).any(|axis| shape[axis] < needed[axis]) {
            return complain(format!(
                "the Miller indices need a grid of at least {needed:?}, not {shape:?}"
            ));
        }
        let mut order: Vec<_> = (0..miller.len()).collect();
        order.sort_by_key(|&wave| miller[wave]);
        if let Some(pair) = order.windows(2).find(|pair| miller[pair[0]] == miller[pair[1]]) {
            return complain(format!(
                "waves {} and {} both have the indices {:?}",
                pair[0], pair[1], miller[pair[0]]
            ));
        }
        let wrap = |wave: &[i32; 3]| {
            [0, 1, 2].map(|axis| wave[axis].rem_euclid(shape[axis] as i32) as usize)
        };
        Ok(Self {
            pruned: Arc::new(Pruned::new(shape, miller.iter().map(wrap).collect())),
            len: miller.len(),
        })
    }

    /// The smallest quick grid on which a product of two of these waves is not aliased.
    pub fn shape_for(miller: &[[i32; 3]]) -> [usize; 3] {
        spans(miller).map(unaliased)
    }

    /// The number of plane waves.
    pub fn num_waves(&self) -> usize {
        self.len
    }

    /// The grid's extents.
    pub fn shape(&self) -> [usize; 3] {
        self.pruned.grid()
    }

    /// `ψ(r) = Σ_G ψ_G exp(iG·r)`, from `(…, waves)` to `(…, n₀, n₁, n₂)`.
    pub fn to_grid<C: ComplexScalar>(
        &self,
        device: &Context,
        coefficients: View<'_, C>,
    ) -> Result<Array<C>> {
        self.allocating(device, true, coefficients)
    }

    /// [`to_grid`](Self::to_grid), into the caller's output.
    pub fn to_grid_into<C: ComplexScalar>(
        &self,
        device: &Context,
        coefficients: View<'_, C>,
        values: ViewMut<'_, C>,
    ) -> Result<()> {
        self.transform(&self.begin(device, "to_grid", &coefficients)?, true, coefficients, values)
    }

    /// The mean of `ψ(r) exp(−iG·r)` over the grid, which undoes [`to_grid`](Self::to_grid).
    pub fn from_grid<C: ComplexScalar>(
        &self,
        device: &Context,
        values: View<'_, C>,
    ) -> Result<Array<C>> {
        self.allocating(device, false, values)
    }

    /// [`from_grid`](Self::from_grid), into the caller's output.
    pub fn from_grid_into<C: ComplexScalar>(
        &self,
        device: &Context,
        values: View<'_, C>,
        coefficients: ViewMut<'_, C>,
    ) -> Result<()> {
        self.transform(&self.begin(device, "from_grid", &values)?, false, values, coefficients)
    }

    /// `Σ weights[b]·|ψ_b(r)|²` over all bands, of which a few at a time are on the grid.
    ///
    /// Its mean is `Σ weights[b]·Σ_G |ψ_G|²`. The weights follow the bands in row-major order.
    pub fn density<C: ComplexScalar>(
        &self,
        device: &Context,
        coefficients: View<'_, C>,
        weights: &[f64],
    ) -> Result<Array<C::Real>> {
        let call = self.begin(device, "density", &coefficients)?;
        let mut density = call.allocate_beside(&coefficients, &self.shape())?;
        self.accumulate(&call, coefficients, weights, density.view_mut()).map(|()| density)
    }

    /// [`density`](Self::density), into the caller's output.
    pub fn density_into<C: ComplexScalar>(
        &self,
        device: &Context,
        coefficients: View<'_, C>,
        weights: &[f64],
        density: ViewMut<'_, C::Real>,
    ) -> Result<()> {
        self.accumulate(
            &self.begin(device, "density", &coefficients)?,
            coefficients,
            weights,
            density,
        )
    }

    /// The shape of one band on the grid, or of its coefficients.
    fn member(&self, on_grid: bool) -> Vec<usize> {
        if on_grid { self.shape().to_vec() } else { vec![self.len] }
    }

    fn begin<'a, C: ComplexScalar>(
        &self,
        device: &'a Context,
        kernel: &'static str,
        source: &View<'_, C>,
    ) -> Result<Call<'a>> {
        let (member, shape) = (self.member(kernel == "from_grid"), source.shape());
        let Some(batch) = shape.strip_suffix(&member[..]) else {
            return Err(Error::invalid(format!(
                "{kernel}: the shape must end in {member:?}, but is {shape:?}."
            )));
        };
        let call = Call::begin(device, kernel, C::DTYPE, batch.iter().product())?;
        self.pruned.chunk::<C::Real>(&call).map(|_| call)
    }

    fn output_shape(&self, to_grid: bool, source: &[usize]) -> Vec<usize> {
        [&source[..source.len() - self.member(!to_grid).len()], &self.member(to_grid)].concat()
    }

    fn allocating<C: ComplexScalar>(
        &self,
        device: &Context,
        to_grid: bool,
        source: View<'_, C>,
    ) -> Result<Array<C>> {
        let call = self.begin(device, if to_grid { "to_grid" } else { "from_grid" }, &source)?;
        let mut target =
            call.allocate_beside(&source, &self.output_shape(to_grid, source.shape()))?;
        self.transform(&call, to_grid, source, target.view_mut()).map(|()| target)
    }

    fn transform<C: ComplexScalar>(
        &self,
        call: &Call<'_>,
        to_grid: bool,
        source: View<'_, C>,
        mut target: ViewMut<'_, C>,
    ) -> Result<()> {
        call.check_shape(
            "transform",
            target.shape(),
            &self.output_shape(to_grid, source.shape()),
            &[],
        )?;
        let [read, written] =
            [!to_grid, to_grid].map(|on_grid| self.member(on_grid).iter().product::<usize>());
        let (bands, chunk) = (source.layout().len() / read, self.pruned.chunk::<C::Real>(call)?);
        let scale = if to_grid { 1.0 } else { 1.0 / read as f64 };
        let (mut reader, mut writer) =
            (Reader::new(call, source.clone())?, Writer::new(call, target.view_mut())?);
        for first in (0..bands).step_by(chunk) {
            let end = bands.min(first + chunk);
            let (source, target) = (
                reader.read(first * read..end * read)?,
                writer.window(first * written..end * written)?,
            );
            self.pruned.apply::<C::Real>(
                call,
                (to_grid, scale),
                source.into_pairs(),
                target.into_pairs(),
            )?;
            writer.commit(first * written..end * written)?;
            call.advance(end - first);
        }
        call.finish();
        Ok(())
    }

    fn accumulate<C: ComplexScalar>(
        &self,
        call: &Call<'_>,
        coefficients: View<'_, C>,
        weights: &[f64],
        mut density: ViewMut<'_, C::Real>,
    ) -> Result<()> {
        call.check_shape("density", density.shape(), &self.shape(), &[])?;
        let (bands, points) = (coefficients.layout().len() / self.len, density.layout().len());
        if weights.len() != bands {
            return Err(Error::invalid(format!(
                "density: there are {bands} bands, but {} weights.",
                weights.len()
            )));
        }
        // A small chunk is still in the cache when it is squared.
        let few = call.backend().chunk_members(8 * points * size_of::<C>());
        let chunk = self.pruned.chunk::<C::Real>(call)?.min(few).min(bands.max(1));
        let (mut reader, mut writer) =
            (Reader::new(call, coefficients.clone())?, Writer::new(call, density.view_mut())?);
        let (mut sum, mut grids) =
            (writer.window(0..points)?, Temporary::new(call, &[chunk * points])?);
        clear(call, sum.view_mut())?;
        for (first, weights) in (0..).step_by(chunk).zip(weights.chunks(chunk)) {
            let source = reader.read(first * self.len..(first + weights.len()) * self.len)?;
            self.pruned.apply::<C::Real>(
                call,
                (true, 1.0),
                source.into_pairs(),
                grids.view_mut().flat(0..weights.len() * points)?,
            )?;
            for (first, weights) in
                (0..).step_by(BANDS_IN_A_PASS).zip(weights.chunks(BANDS_IN_A_PASS))
            {
                let mut args = Vec::new();
                for (band, &weight) in (first..).zip(weights) {
                    args.extend([
                        Arg::number(C::Real::of(weight)),
                        grids.view().flat(band * points..(band + 1) * points)?.into(),
                    ]);
                }
                let add = Function::with_inputs(1 + 3 * weights.len(), |inputs| {
                    inputs[1..].chunks(3).fold(inputs[0], |sum, band| {
                        sum + band[0] * (band[1] * band[1] + band[2] * band[2])
                    })
                })?;
                update_quietly(call, &add, &args, sum.view_mut())?;
            }
            call.advance(weights.len());
        }
        writer.commit(0..points)?;
        call.finish();
        Ok(())
    }
}

impl fmt::Debug for Basis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Basis({} waves on {:?})", self.len, self.shape())
    }
}
