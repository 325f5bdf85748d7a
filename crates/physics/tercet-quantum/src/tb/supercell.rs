//! A finite sample of a model, as a sparse matrix.

use std::collections::BTreeMap;

use tercet_arrays::random::{Stream, uniform};
use tercet_core::{Call, Complex64, Context, Error, Real, Result, Scalar, View, host_zeros};
use tercet_operators::kpm::Geometry;
use tercet_operators::sparse::{MAX_EXTENT, Matrix};

use super::Model;
use super::flux::Field;

/// The member of a seed's stream that disorder is drawn from. No random vector uses it, so one seed
/// can serve both.
const DISORDER_MEMBER: usize = u32::MAX as usize - 1;

/// Options of [`Model::supercell`].
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct SupercellOptions<'a> {
    periodic: Option<Vec<bool>>,
    disorder: f64,
    seed: u64,
    onsite: Option<&'a [f64]>,
    flux: Vec<f64>,
}

impl<'a> SupercellOptions<'a> {
    /// Whether each axis wraps round, or is open. By default all wrap.
    #[must_use]
    pub fn periodic(self, periodic: impl Into<Vec<bool>>) -> Self {
        Self { periodic: Some(periodic.into()), ..self }
    }

    /// Anderson's `W`: each site gains an energy drawn evenly from `(−W/2, W/2)`.
    #[must_use]
    pub fn disorder(self, disorder: f64) -> Self {
        Self { disorder, ..self }
    }

    /// The disorder depends only on the seed and the site.
    #[must_use]
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// An energy to add to each site.
    #[must_use]
    pub fn onsite(self, onsite: &'a [f64]) -> Self {
        Self { onsite: Some(onsite), ..self }
    }

    /// A magnetic field, as the flux quanta `h/e` through a cell's face: that of the first two axes, or for three axes
    /// the face opposite each. The carriers are electrons, and a positive flux passes the face as `a₁ × a₂` does. In three
    /// dimensions one number leaves the other faces without flux, so its field is parallel to `a₃`.
    ///
    /// A face of the sample that wraps both ways must hold a whole number of quanta. It needs the orbitals' positions.
    #[must_use]
    pub fn flux(self, flux: &[f64]) -> Self {
        Self { flux: flux.to_vec(), ..self }
    }
}

/// A hopping from some orbital, to `orbital` in the cell that is `shift` away.
struct Hop {
    shift: Vec<i64>,
    orbital: usize,
    value: Complex64,
}

fn invalid(problem: impl std::fmt::Display) -> Error {
    Error::invalid(format!("supercell: {problem}."))
}

impl Model {
    /// Whether no hopping has an imaginary part, so that a supercell can be real.
    pub fn is_real(&self) -> bool {
        self.hoppings().as_slice().is_ok_and(|all| all.iter().all(|hopping| hopping.im == 0.0))
    }

    /// The Hamiltonian of `shape` cells. Orbital `m` of the cell that is `c`-th in row-major order
    /// is site `c·n + m`. The device only draws the disorder.
    pub fn supercell<T: Scalar>(
        &self,
        device: &Context,
        shape: &[usize],
        options: &SupercellOptions<'_>,
    ) -> Result<Matrix<T>> {
        let (n, dimensions) = (self.orbitals(), self.dimensions());
        let periodic = self.wrapping(shape, options)?;
        let field = Field::new("supercell", self, &options.flux, (shape, &periodic))?;
        if !(T::DTYPE.is_complex() || (self.is_real() && field.is_none())) {
            return Err(invalid(format!(
                "the hoppings are complex, and {} would drop their imaginary parts",
                T::DTYPE
            )));
        }
        let has_energies = options.disorder != 0.0 || options.onsite.is_some();
        let hops = self.hops((shape, &periodic), has_energies, field.is_none())?;
        let cells = shape.iter().fold(1_usize, |cells, &count| cells.saturating_mul(count));
        let most = cells.saturating_mul(hops.iter().map(Vec::len).sum());
        if most.max(cells.saturating_mul(n)) > MAX_EXTENT {
            return Err(invalid(format!(
                "the shape {shape:?} passes the limit of {MAX_EXTENT} sites or hoppings"
            )));
        }
        let energies = energies::<T::Real>(device, cells * n, options)?;

        let call = Call::unrecorded(device, "supercell", cells);
        let (mut offsets, mut indices, mut values) =
            (host_zeros::<u32>(cells * n + 1)?, host_zeros::<u32>(most)?, host_zeros::<T>(most)?);
        let (mut cell, mut row, mut kept) = (vec![0; dimensions], Vec::new(), 0);
        for site in 0..cells * n {
            row.clear();
            for hop in &hops[site % n] {
                let column = neighbour(&cell, &hop.shift, shape, &periodic)
                    .map(|cell| cell * n + hop.orbital);
                let value = field.as_ref().map_or(hop.value, |field| {
                    hop.value * field.phase(&cell, &hop.shift, [site % n, hop.orbital])
                });
                row.extend(column.map(|column| (column, value)));
            }
            row.sort_unstable_by_key(|entry| entry.0);
            for same in row.chunk_by(|a, b| a.0 == b.0) {
                let (column, value) = (same[0].0, same.iter().map(|own| own.1).sum::<Complex64>());
                let energy = if column == site && has_energies { energies[site] } else { 0.0 };
                (indices[kept], values[kept]) = (column as u32, (value + energy).convert());
                kept += 1;
            }
            offsets[site + 1] = kept as u32;
            if (site + 1) % n == 0 {
                count_on(&mut cell, shape);
            }
            if site.is_multiple_of(1 << 12) {
                call.poll()?;
            }
        }
        Matrix::from_csr(
            [cells * n; 2],
            &offsets,
            &indices[..kept],
            View::from_slice(&values[..kept], [kept])?,
        )
    }

    /// Where the sites of a [`supercell`](Self::supercell) lie, for [`conductivity`](tercet_operators::kpm::conductivity).
    ///
    /// It needs the lattice and the orbitals' positions. Along an axis that wraps, the sample must be over twice as long as any hop.
    pub fn geometry(&self, shape: &[usize], options: &SupercellOptions<'_>) -> Result<Geometry> {
        let (kernel, n, d) = ("conductivity", self.orbitals(), self.dimensions());
        let (lattice, positions) = (self.needed_lattice(kernel)?, self.needed_positions(kernel)?);
        let wraps = self.wrapping(shape, options)?.into_iter().zip(self.hopping_axes());
        let periodic: Vec<bool> = wraps.map(|(wraps, hops)| wraps && hops).collect();
        for (cell, block) in self.cells().zip(self.hoppings().as_slice()?.chunks(n * n)) {
            for at in (0..n * n).filter(|&at| block[at] != Complex64::ZERO) {
                let hop = |axis: usize| {
                    f64::from(cell[axis]) + positions[at % n][axis] - positions[at / n][axis]
                };
                if let Some(axis) = (0..d).find(|&axis| {
                    periodic[axis] && 2.0 * hop(axis).abs() + 1e-6 > shape[axis] as f64
                }) {
                    return Err(Error::invalid(format!(
                        "{kernel}: a hop spans half of the sample's {} cells along axis {axis}, or more. Use a larger one.",
                        shape[axis]
                    )));
                }
            }
        }
        let sites = shape.iter().fold(n, |sites, &count| sites.saturating_mul(count));
        let (mut places, mut cell) = (host_zeros::<f64>(sites.saturating_mul(d))?, vec![0; d]);
        for places in places.chunks_mut(n * d) {
            for (at, place) in places.iter_mut().enumerate() {
                *place = (cell[at % d] as f64 + positions[at / d][at % d]) / shape[at % d] as f64;
            }
            count_on(&mut cell, shape);
        }
        let edges = lattice.vectors().iter().zip(shape);
        let edges: Vec<Vec<f64>> =
            edges.map(|(own, &count)| own.iter().map(|x| x * count as f64).collect()).collect();
        Geometry::new(&edges, &periodic, places)
    }

    /// Checks a shape, and returns whether each axis wraps.
    fn wrapping(&self, shape: &[usize], options: &SupercellOptions<'_>) -> Result<Vec<bool>> {
        let dimensions = self.dimensions();
        let periodic = options.periodic.clone().unwrap_or_else(|| vec![true; dimensions]);
        if shape.len() != dimensions || shape.contains(&0) {
            return Err(invalid(format!(
                "the shape needs {dimensions} positive counts, not {shape:?}"
            )));
        } else if periodic.len() != dimensions {
            return Err(invalid(format!(
                "periodic needs {dimensions} flags, not {}",
                periodic.len()
            )));
        }
        Ok(periodic)
    }

    /// Each orbital's hoppings, averaged with their mirrors. If `folded`, those that wrap onto one site are summed.
    fn hops(
        &self,
        (shape, periodic): (&[usize], &[bool]),
        with_diagonal: bool,
        folded: bool,
    ) -> Result<Vec<Vec<Hop>>> {
        let (n, all) = (self.orbitals(), self.hoppings().as_slice()?);
        let wrapped = |cell: Vec<i64>| -> Vec<i64> {
            let axes = cell.into_iter().zip(shape).zip(periodic);
            axes.map(|((shift, &count), &wraps)| {
                if wraps && folded { shift.rem_euclid(count.min(1 << 40) as i64) } else { shift }
            })
            .collect()
        };
        let opposite = |shift: &[i64]| wrapped(shift.iter().map(|shift| -shift).collect());
        let empty = || vec![Complex64::ZERO; n * n];
        let mut blocks = BTreeMap::from([(vec![0; shape.len()], empty())]);
        for (cell, block) in self.cells().zip(all.chunks(n * n)) {
            let shift = wrapped(cell.iter().map(|&shift| shift.into()).collect());
            blocks.entry(opposite(&shift)).or_insert_with(empty);
            let sum = blocks.entry(shift).or_insert_with(empty);
            sum.iter_mut().zip(block).for_each(|(sum, value)| *sum += value);
        }
        let mut hops: Vec<Vec<Hop>> = (0..n).map(|_| Vec::new()).collect();
        for (shift, block) in &blocks {
            let fits = (0..shape.len())
                .all(|axis| periodic[axis] || (shift[axis].unsigned_abs() as usize) < shape[axis]);
            let mirror = &blocks[&opposite(shift)];
            for at in (0..n * n).filter(|_| fits) {
                // The average comes last, so that the matrix is Hermitian to the last bit.
                let mean = block[at] / 2.0 + mirror[at % n * n + at / n].conj() / 2.0;
                let value = if self.is_hermitian() { mean } else { block[at] };
                let is_diagonal = at / n == at % n && shift.iter().all(|&shift| shift == 0);
                if value != Complex64::ZERO || (is_diagonal && with_diagonal) {
                    hops[at / n].push(Hop { shift: shift.clone(), orbital: at % n, value });
                }
            }
        }
        Ok(hops)
    }
}

/// What each site gains, or nothing if none does.
fn energies<R: Real>(
    device: &Context,
    sites: usize,
    options: &SupercellOptions<'_>,
) -> Result<Vec<f64>> {
    let &SupercellOptions { disorder, seed, onsite, .. } = options;
    if !(disorder >= 0.0 && disorder.is_finite()) {
        return Err(invalid(format!("the disorder must be finite and at least 0, not {disorder}")));
    }
    if onsite
        .is_some_and(|given| given.len() != sites || !given.iter().all(|energy| energy.is_finite()))
    {
        return Err(invalid(format!("onsite needs a finite energy for each of the {sites} sites")));
    }
    let mut energies = host_zeros(if disorder > 0.0 || onsite.is_some() { sites } else { 0 })?;
    if let Some(given) = onsite {
        energies.copy_from_slice(given);
    }
    if disorder > 0.0 {
        let drawn = uniform::<R>(device, [sites], Stream::new(seed).first_member(DISORDER_MEMBER))?;
        for (energy, number) in energies.iter_mut().zip(device.to_host(drawn.view())?.as_slice()?) {
            *energy += disorder * (number.widen() - 0.5);
        }
    }
    Ok(energies)
}

/// The number of the cell at `cell + shift`, unless that lies past an open end.
fn neighbour(cell: &[usize], shift: &[i64], shape: &[usize], periodic: &[bool]) -> Option<usize> {
    (0..cell.len()).try_fold(0, |number, axis| {
        let (at, count) = (cell[axis] as i64 + shift[axis], shape[axis] as i64);
        let at = if (0..count).contains(&at) {
            at
        } else {
            periodic[axis].then(|| at.rem_euclid(count))?
        } as usize;
        Some(number * shape[axis] + at)
    })
}

/// The next cell in row-major order.
fn count_on(cell: &mut [usize], shape: &[usize]) {
    for (index, &count) in cell.iter_mut().zip(shape).rev() {
        *index += 1;
        if *index < count {
            return;
        }
        *index = 0;
    }
}
