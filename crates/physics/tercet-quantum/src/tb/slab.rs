//! Models whose cell is several of another's: a slab, and a magnetic cell.

use std::collections::BTreeMap;

use tercet_core::{Complex64, Error, Result, View, host_zeros};

use super::flux::Field;
use super::terms::Terms;
use super::{Lattice, Model, ModelOptions};

/// The most elements of all hopping matrices together.
const MAX_ELEMENTS: usize = 1 << 28;

impl Model {
    /// A film of `layers` cells along an axis, which has one dimension fewer. Orbital `m` of layer `l` is number `l·n + m`.
    ///
    /// The hoppings are cut at both faces, and nothing relaxes. It keeps the other lattice vectors and the orbitals' places.
    pub fn slab(&self, axis: usize, layers: usize) -> Result<Self> {
        let d = self.dimensions();
        if d < 2 || axis >= d || layers == 0 {
            return Err(Error::invalid(format!(
                "slab: it needs a layer, and one of two or more axes, not {layers} along axis {axis} of {d}. For a finite chain, use supercell."
            )));
        }
        let shape = (0..d).map(|own| if own == axis { layers } else { 1 }).collect();
        Repeat { model: self, kernel: "slab", shape, cut: Some(axis), field: None }.finish()
    }

    /// The same crystal with a cell of `shape` cells, whose orbitals are numbered as the sites of a supercell are.
    ///
    /// `flux` is empty, or as in [`SupercellOptions::flux`](super::SupercellOptions::flux). The new cell must hold a whole
    /// number of quanta. In a field, the orbitals count as points.
    pub fn enlarged(&self, shape: &[usize], flux: &[f64]) -> Result<Self> {
        let (kernel, d) = ("enlarged", self.dimensions());
        if shape.len() != d || shape.contains(&0) {
            return Err(Error::invalid(format!(
                "{kernel}: the shape needs {d} positive counts, not {shape:?}."
            )));
        }
        let field = Field::new(kernel, self, flux, (shape, &vec![true; d]))?;
        Repeat { model: self, kernel, shape: shape.to_vec(), cut: None, field }.finish()
    }
}

struct Repeat<'a> {
    model: &'a Model,
    kernel: &'static str,
    shape: Vec<usize>,
    /// The axis that ends.
    cut: Option<usize>,
    field: Option<Field>,
}

/// An old cell's block, as it joins two parts of new cells.
struct Link {
    index: usize,
    shift: Vec<i64>,
    parts: [usize; 2],
}

impl Repeat<'_> {
    fn part(&self, mut number: usize) -> Vec<usize> {
        let mut cell = vec![0; self.shape.len()];
        for (slot, count) in cell.iter_mut().zip(&self.shape).rev() {
            (*slot, number) = (number % count, number / count);
        }
        cell
    }

    fn kept_axes(&self) -> impl Iterator<Item = usize> {
        (0..self.shape.len()).filter(|&axis| Some(axis) != self.cut)
    }

    /// By new cell.
    fn links(&self, parts: usize) -> Result<BTreeMap<Vec<i32>, Vec<Link>>> {
        let mut links = BTreeMap::from([(vec![0; self.kept_axes().count()], Vec::new())]);
        let (cells, size) = (self.model.used_cells(true)?, (parts * self.model.orbitals()).pow(2));
        for (number, part) in (0..parts).map(|number| (number, self.part(number))) {
            for &(index, cell) in &cells {
                let shift: Vec<i64> = cell.iter().map(|&own| own.into()).collect();
                let ends = (0..part.len())
                    .map(|axis| (part[axis] as i64 + shift[axis], self.shape[axis] as i64));
                let outer: Vec<_> =
                    ends.clone().map(|(end, count)| end.div_euclid(count) as i32).collect();
                if self.cut.is_none_or(|axis| outer[axis] == 0) {
                    let other =
                        ends.fold(0, |other, (end, count)| other * count + end.rem_euclid(count));
                    let link = Link { index, shift, parts: [number, other as usize] };
                    links
                        .entry(self.kept_axes().map(|axis| outer[axis]).collect())
                        .or_default()
                        .push(link);
                }
            }
            if links.len() * size > MAX_ELEMENTS {
                return Err(self.too_large());
            }
        }
        Ok(links)
    }

    fn too_large(&self) -> Error {
        Error::invalid(format!(
            "{}: {:?} cells pass the limit of 2^28 elements in all hopping matrices. Use supercell for a sparse matrix, or surface_spectrum for a surface.",
            self.kernel, self.shape
        ))
    }

    /// Copies `(cells, count, n, n)` to the new cells.
    fn spread(
        &self,
        links: &BTreeMap<Vec<i32>, Vec<Link>>,
        [count, order]: [usize; 2],
        old: &[Complex64],
    ) -> Result<Vec<Complex64>> {
        let n = self.model.orbitals();
        let mut new = host_zeros::<Complex64>(links.len() * count * order * order)?;
        for (blocks, links) in new.chunks_mut(count * order * order).zip(links.values()) {
            for Link { index, shift, parts: [own, other] } in
                links.iter().filter(|_| !old.is_empty())
            {
                let part = self.part(*own);
                for (at, &entry) in old[index * count * n * n..][..count * n * n].iter().enumerate()
                {
                    let (i, j) = (at / n % n, at % n);
                    let phase = self.field.as_ref().map(|field| field.phase(&part, shift, [i, j]));
                    blocks[(at / (n * n) * order + own * n + i) * order + other * n + j] =
                        phase.map_or(entry, |phase| entry * phase);
                }
            }
        }
        Ok(new)
    }

    fn finish(&self) -> Result<Model> {
        let (model, n) = (self.model, self.model.orbitals());
        let parts = self.shape.iter().fold(1_usize, |all, &count| all.saturating_mul(count));
        let order = parts.saturating_mul(n);
        if order.saturating_mul(order) > MAX_ELEMENTS {
            return Err(self.too_large());
        }
        let links = self.links(parts)?;
        let hoppings = self.spread(&links, [1, order], model.hoppings().as_slice()?)?;
        let mut options =
            ModelOptions::default().tolerance(f64::INFINITY).hermitian(model.is_hermitian());
        if let Some(lattice) = model.lattice() {
            let longer = |axis: usize| -> Vec<f64> {
                lattice.vectors()[axis].iter().map(|x| x * self.shape[axis] as f64).collect()
            };
            options =
                options.lattice(Lattice::new(&self.kept_axes().map(longer).collect::<Vec<_>>())?);
        }
        let cells: Vec<_> = links.keys().collect();
        let hoppings = View::from_slice(&hoppings, [cells.len(), order, order])?;
        Model::new(&cells, hoppings, &self.placed(options, &links, order)?)
    }

    /// Adds where the orbitals are, if that is known.
    fn placed(
        &self,
        options: ModelOptions,
        links: &BTreeMap<Vec<i32>, Vec<Link>>,
        order: usize,
    ) -> Result<ModelOptions> {
        let (model, n) = (self.model, self.model.orbitals());
        let Ok(positions) = model.needed_positions(self.kernel) else {
            return Ok(model
                .why_unplaced()
                .into_iter()
                .fold(options, |own, why| own.unplaced(why.into())));
        };
        // Only a position matrix can hold a height above a sheet.
        let is_cartesian = self.cut.is_some() || model.position_matrix().is_some();
        let Some(terms) = Terms::new(model, self.kernel).ok().filter(|_| is_cartesian) else {
            let place = |orbital: usize| -> Vec<f64> {
                let (part, own) = (self.part(orbital / n), &positions[orbital % n]);
                self.kept_axes()
                    .map(|axis| (part[axis] as f64 + own[axis]) / self.shape[axis] as f64)
                    .collect()
            };
            return Ok(options.positions(&(0..order).map(place).collect::<Vec<_>>()));
        };
        let old = model.position_matrix().filter(|_| self.field.is_none());
        let mut matrix =
            self.spread(links, [3, order], old.map_or(Ok(&[][..]), |old| old.as_slice())?)?;
        let home = links.keys().take_while(|cell| cell.iter().any(|&index| index != 0)).count();
        for orbital in 0..order {
            let corner = terms.cartesian(self.part(orbital / n).into_iter().map(|own| own as f64));
            for axis in 0..3 {
                matrix[((3 * home + axis) * order + orbital) * order + orbital] =
                    (corner[axis] + terms.centres[orbital % n][axis]).into();
            }
        }
        options.position_matrix(View::from_slice(&matrix, [links.len(), 3, order, order])?)
    }
}
