//! A model as a semi-infinite stack of layers, and the spectrum at its surface.

use std::f64::consts::{PI, TAU};

use tercet_core::{Array, Call, Complex64, Context, Error, Real, Result, Scalar, View, host_zeros};
use tercet_linalg::stack::fetch;

use super::Model;
use super::series::cut;
use crate::green::{SurfaceOptions, surface};

/// The most orbitals in a layer.
const MAX_ORDER: usize = 1 << 13;

/// The elements of the Green's functions that are held at once.
const ELEMENTS_AT_ONCE: usize = 1 << 21;

/// The cell on which [`Model::surface_spectrum`] looks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Side {
    /// The first of a crystal that runs on along the axis.
    #[default]
    Low,
    /// The last of one that runs against it.
    High,
    /// One deep inside.
    Bulk,
}

struct Stack<'a> {
    model: &'a Model,
    axis: usize,
    cells: Vec<(usize, &'a [i32])>,
    /// The cells in a layer, so that hoppings join only neighbouring layers.
    depth: usize,
    k: Vec<f64>,
    batch: Vec<usize>,
}

impl<'a> Stack<'a> {
    fn new(kernel: &str, model: &'a Model, axis: usize, k: View<'_, f64>) -> Result<Self> {
        model.check_hermitian(kernel)?;
        let (d, cells, given) = (model.dimensions(), model.used_cells(false)?, k.host_memory()?);
        let places = k.layout().runs(0..k.layout().len()).flat_map(|run| run.positions());
        let points: Vec<f64> = places.map(|at| given[at] - given[at].round()).collect();
        let problem = match k.shape() {
            _ if axis >= d => format!("the axis must be one of the model's {d}, not {axis}"),
            [batch @ .., last] if *last == d - 1 && points.iter().all(|own| own.is_finite()) => {
                let hops = cells.iter().map(|own| own.1[axis].unsigned_abs() as usize);
                let depth = hops.fold(1, usize::max);
                if depth * model.orbitals() <= MAX_ORDER {
                    return Ok(Self {
                        model,
                        axis,
                        cells,
                        depth,
                        k: points,
                        batch: batch.to_vec(),
                    });
                }
                format!("a layer of {depth} cells would pass the limit of {MAX_ORDER} orbitals")
            }
            shape => format!(
                "k must be finite, with a component for each other axis: (..., {}), not {shape:?}",
                d - 1
            ),
        };
        Err(Error::invalid(format!("{kernel}: {problem}.")))
    }

    fn order(&self) -> usize {
        self.depth * self.model.orbitals()
    }

    /// The blocks within a layer and to the next, at some of its k-points.
    fn blocks(&self, points: std::ops::Range<usize>) -> Result<[Vec<Complex64>; 2]> {
        let (n, depth, order) = (self.model.orbitals(), self.depth, self.order());
        let (size, across) =
            (points.len().saturating_mul(order * order), self.model.dimensions() - 1);
        let mut both = [host_zeros(size)?, host_zeros(size)?];
        let (hoppings, mut sums) =
            (self.model.hoppings().as_slice()?, host_zeros((2 * depth + 1) * n * n)?);
        for (member, point) in points.enumerate() {
            sums.fill(Complex64::ZERO);
            for &(index, cell) in &self.cells {
                let others = cell[..self.axis].iter().chain(&cell[self.axis + 1..]);
                let turns: f64 =
                    others.zip(&self.k[point * across..]).map(|(&r, k)| f64::from(r) * k).sum();
                let (phase, row) = (
                    Complex64::cis(TAU * turns),
                    depth.wrapping_add_signed(cell[self.axis] as isize),
                );
                let terms = sums[row * n * n..].iter_mut().zip(&hoppings[index * n * n..][..n * n]);
                terms.for_each(|(sum, entry)| *sum += entry * phase);
            }
            for (layer, blocks) in both.iter_mut().enumerate() {
                for (at, slot) in
                    blocks[member * order * order..][..order * order].iter_mut().enumerate()
                {
                    let (i, j) = (at / order, at % order);
                    let row = depth + layer * depth + j / n - i / n;
                    if row <= 2 * depth {
                        let mirror = sums[((2 * depth - row) * n + j % n) * n + i % n];
                        *slot = sums[(row * n + i % n) * n + j % n] / 2.0 + mirror.conj() / 2.0;
                    }
                }
            }
        }
        Ok(both)
    }
}

impl Model {
    /// The blocks `h0` and `h1` of a lead along an axis, for [`green`](crate::green). Both are `(…, l·n, l·n)`, on the host.
    ///
    /// `k` is `(…, d − 1)` on the host, and has the components along the other axes. A layer has the `l` cells that the longest
    /// hopping spans, numbered as in a [`slab`](Self::slab).
    pub fn lead(&self, axis: usize, k: View<'_, f64>) -> Result<[Array<Complex64>; 2]> {
        let stack = Stack::new("lead", self, axis, k)?;
        let shape = [&stack.batch[..], &[stack.order(); 2]].concat();
        let [h0, h1] = stack.blocks(0..stack.batch.iter().product())?;
        Ok([Array::from_vec(h0, &shape)?, Array::from_vec(h1, &shape)?])
    }

    /// The spectral function `−Im Tr G/π` of one cell of a semi-infinite crystal, as `(…, energies)` on the host.
    ///
    /// `axis` and `k` are those of [`lead`](Self::lead). Its working memory does not grow with `k` or the energies.
    pub fn surface_spectrum<R: Real>(
        &self,
        device: &Context,
        (axis, side): (usize, Side),
        k: View<'_, f64>,
        energies: &[f64],
        eta: f64,
    ) -> Result<Array<R>> {
        let (kernel, count) = ("surface_spectrum", energies.len());
        crate::green::check_eta(kernel, eta)?;
        let stack = Stack::new(kernel, self, axis, k)?;
        let (n, order, points) =
            (self.orbitals(), stack.order(), stack.batch.iter().product::<usize>());
        let mut spectrum = Array::<R>::host_zeros(&[&stack.batch[..], &[count]].concat())?;
        let slots = spectrum.view_mut().into_slice()?;
        let call = Call::begin(device, kernel, R::Complex::DTYPE, slots.len())?;
        let (at_once, first) =
            (ELEMENTS_AT_ONCE / (order * order), usize::from(side == Side::High) * (order - n));
        for some in cut(points.max(1), at_once / count.max(1)).filter(|_| points * count > 0) {
            let [h0, h1] = stack.blocks(some.clone())?;
            let shape = [some.len(), order, order];
            let h0: Vec<R::Complex> = h0.iter().map(|own| own.convert()).collect();
            let h1: Vec<R::Complex> = match side {
                Side::High => h1.iter().map(|own| own.conj().convert()).collect(),
                _ => h1.iter().map(|own| own.convert()).collect(),
            };
            let (h0, h1) = (View::from_slice(&h0, shape)?, View::from_slice(&h1, shape)?);
            let h1 = if side == Side::High { h1.swap_axes(1, 2)? } else { h1 };
            for line in cut(count, at_once) {
                let options = SurfaceOptions::default();
                let found = surface(
                    &call.within(),
                    h0.clone(),
                    h1.clone(),
                    &energies[line.clone()],
                    eta,
                    &options,
                )?;
                let green = if side == Side::Bulk { found.bulk } else { found.surface };
                for (member, matrix) in
                    fetch::<R::Complex>(&call, green.view())?.chunks(order * order).enumerate()
                {
                    let trace: f64 =
                        (first..first + n).map(|i| matrix[i * (order + 1)].imag().widen()).sum();
                    let (point, energy) =
                        (some.start + member / line.len(), line.start + member % line.len());
                    if trace.is_nan() {
                        return Err(unresolved(point, energies[energy]));
                    }
                    slots[point * count + energy] = R::of(-trace / PI);
                }
                call.advance(some.len() * line.len());
            }
        }
        call.finish();
        Ok(spectrum)
    }
}

fn unresolved(index: usize, energy: f64) -> Error {
    let status = tercet_core::Status::NotConverged;
    let message = format!(
        "surface_spectrum: no Green's function was found at k-point {index} and the energy {energy}. Raise eta, or use double precision."
    );
    Error::new(tercet_core::ErrorKind::Member { index, status }, message)
}
