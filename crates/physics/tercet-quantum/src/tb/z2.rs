//! The Z₂ invariants of an insulator with time-reversal symmetry (Fu and Kane, Phys. Rev. B 74, 195312).
//!
//! On the two lines of a plane that time reversal keeps, the Wannier centres come in pairs, so their sum is fixed up to an
//! even number. The Berry flux through the half plane between them says how far that sum has moved, and the invariant is
//! the parity of the difference. So it needs no form of the symmetry, and never follows a single centre.

use std::f64::consts::TAU;
use std::ops::Range;

use tercet_core::{Call, Context, Error, Real, Result, Scalar, View};
use tercet_linalg::stack::epsilon;

use super::plane::{Count, MAX_SEARCH_MESH, Plane, touching, unsure};
use super::wilson::loops;
use super::{BerryOptions, Model};

const KERNEL: &str = "z2";

/// A Kramers pair may be split by this share of the group's width and gap, as in a Wannier model that was not symmetrised.
const MAX_SPLITTING: f64 = 2e-3;

/// The pairs of centres may together be split by this share of a cell.
const MAX_PAIR_DISTANCE: f64 = 0.05;

/// The search for a point where bands touch starts from this mesh, and follows so many of the lowest gaps so far down.
const FIRST_MESH: usize = 16;
const MAX_FOLLOWED: usize = 2048;
const MAX_HALVINGS: usize = 32;

/// A gap's slope is taken as at most this many times the steepest band's on the first mesh.
const SLOPE_MARGIN: f64 = 3.0;

fn broken(evidence: String) -> Error {
    Error::invalid(format!(
        "{KERNEL}: {evidence}, so the model lacks the time-reversal symmetry of spin ½. Use chern_number."
    ))
}

impl Model {
    /// The Z₂ invariant of a group of bands: one number for two dimensions, and `(ν₀, ν₁, ν₂, ν₃)` for three.
    ///
    /// Each plane's mesh is doubled as that of [`chern_number`](Self::chern_number) is. It fails if the group touches another
    /// band anywhere, or if the model has no Kramers pairs.
    pub fn z2<R: Real>(&self, device: &Context, bands: Range<usize>) -> Result<Vec<u8>> {
        let (d, n) = (self.dimensions(), self.orbitals());
        if !(2..=3).contains(&d) {
            return Err(Error::invalid(format!(
                "{KERNEL}: the model must have two or three dimensions, not {d}. Ask the crystal, and not its ribbon."
            )));
        } else if bands.is_empty() || bands.end > n {
            return Err(Error::invalid(format!(
                "{KERNEL}: the bands must be some of the model's {n}, counted from 0."
            )));
        }
        let call = Call::begin(device, KERNEL, R::Complex::DTYPE, 1)?;
        self.admit::<R>(&call)?;
        check_kramers::<R>(&call, self, &bands)?;
        let on_plane = |normal: usize, height: f64| {
            let mut origin = [0.0; 3];
            origin[normal] = height;
            let options = BerryOptions::default().axes([(normal + 1) % 3, (normal + 2) % 3]);
            let device = call.within();
            let plane = Plane::begin::<R>(
                self,
                &device,
                KERNEL,
                bands.clone(),
                1,
                &options.origin(&origin[..d]),
            )?;
            plane
                .search(MAX_SEARCH_MESH, &mut |mesh| parity::<R>(&plane, mesh))
                .map(|own| own as u8)
        };
        let indices = if d == 2 {
            vec![on_plane(2, 0.0)?]
        } else {
            check_gap::<R>(&call, self, &bands)?;
            let pairs = (0..3).map(|normal| Ok([on_plane(normal, 0.0)?, on_plane(normal, 0.5)?]));
            let pairs = pairs.collect::<Result<Vec<_>>>()?;
            let strong = pairs[0][0] ^ pairs[0][1];
            if pairs.iter().any(|own| own[0] ^ own[1] != strong) {
                return Err(unsure(format!(
                    "{KERNEL}: the planes have the invariants {pairs:?}, which no insulator has. The bands touch between them."
                )));
            }
            [strong].into_iter().chain(pairs.iter().map(|own| own[1])).collect()
        };
        call.finish();
        Ok(indices)
    }
}

fn levels<R: Real>(call: &Call<'_>, model: &Model, k: &[f64]) -> Result<Vec<f64>> {
    let (k, d) = (k.iter().map(|&own| R::of(own)).collect::<Vec<_>>(), model.dimensions());
    let levels = model.bands(&call.within(), View::from_slice(&k, [k.len() / d, d])?)?;
    Ok(levels.as_slice()?.iter().map(|level| level.widen()).collect())
}

/// The bands just above the group's gaps.
fn edges(bands: &Range<usize>, n: usize) -> Vec<usize> {
    [bands.start, bands.end].into_iter().filter(|own| (1..n).contains(own)).collect()
}

fn check_kramers<R: Real>(call: &Call<'_>, model: &Model, bands: &Range<usize>) -> Result<()> {
    let (d, n) = (model.dimensions(), model.orbitals());
    if bands.start % 2 == 1 || bands.end % 2 == 1 {
        return Err(Error::invalid(format!(
            "{KERNEL}: the bands must be whole Kramers pairs, from an even index to an odd one, not from {} to {}. List all the filled bands, of both spins.",
            bands.start,
            bands.end - 1
        )));
    }
    let k: Vec<f64> = (0..d << d).map(|at| ((at / d) >> (at % d) & 1) as f64 / 2.0).collect();
    let (all, edges) = (levels::<R>(call, model, &k)?, edges(bands, n));
    let lowest = |of: &dyn Fn(&[f64]) -> f64| all.chunks(n).map(of).fold(f64::INFINITY, f64::min);
    let width = -lowest(&|own| -own[bands.end - 1]) - lowest(&|own| own[bands.start]);
    let gap = edges.iter().map(|&band| lowest(&|own| own[band] - own[band - 1])).reduce(f64::min);
    let rounding = 64.0 * epsilon::<R>(call)? * model.reach()?;
    let tolerance = MAX_SPLITTING * (width + gap.unwrap_or(0.0)) + rounding;
    for (levels, k) in all.chunks(n).zip(k.chunks(d)) {
        let split =
            levels[bands.clone()].chunks(2).fold(0.0, |most, own| (own[1] - own[0]).max(most));
        if split > tolerance {
            return Err(broken(format!("a pair of bands is split by {split:.3e} at k = {k:?}")));
        }
    }
    Ok(())
}

/// The sum of a line's centres, with each beside its partner.
fn paired_sum(mut centres: Vec<f64>) -> Result<f64> {
    centres.sort_by(f64::total_cmp);
    // The other way to pair neighbours joins the last to the first, and leaves the rest of the cell.
    let apart: f64 = centres.chunks(2).map(|pair| pair[1] - pair[0]).sum();
    if apart.min(1.0 - apart) > MAX_PAIR_DISTANCE {
        return Err(broken(format!("the Wannier centres {centres:.3?} are not in pairs")));
    }
    Ok(centres.iter().sum::<f64>() - apart.round())
}

fn parity<R: Real>(plane: &Plane<'_>, mesh: [usize; 2]) -> Result<Count> {
    let (mut half, mut at, middle) = (0.0, 0, mesh[1] / 2);
    let whole = plane.fluxes::<R>(mesh, None, &mut |flux| {
        half += if at % mesh[1] < middle { flux } else { 0.0 };
        at += 1;
    })?;
    if whole.gap <= plane.sag(mesh)? {
        return Ok(Count { number: -1, ..whole });
    } else if whole.number != 0 {
        return Err(broken(format!("the bands have the Chern number {}", whole.number)));
    }
    let sum = |line: usize| paired_sum(loops::<R>(plane, mesh, line..line + 1, None)?.centres);
    let number = (sum(middle)? - sum(0)? + half / TAU).round() as i64;
    Ok(Count { number: number.rem_euclid(2), ..whole })
}

/// Halves the boxes in which the group's gaps could close, until none is left.
fn check_gap<R: Real>(call: &Call<'_>, model: &Model, bands: &Range<usize>) -> Result<()> {
    let (n, least) = (model.orbitals(), 64.0 * epsilon::<R>(call)? * model.reach()?);
    let edges = edges(bands, n);
    let coordinate = |point: usize, axis: usize| point / FIRST_MESH.pow(axis as u32) % FIRST_MESH;
    let mut k: Vec<f64> = (0..3 * FIRST_MESH.pow(3))
        .map(|at| coordinate(at / 3, at % 3) as f64 / FIRST_MESH as f64)
        .collect();
    let mut found = levels::<R>(call, model, &k)?;
    let step_along = |axis: usize| {
        let stride = FIRST_MESH.pow(axis as u32) * n;
        let starts = (0..found.len()).filter(|at| coordinate(at / n, axis) + 1 < FIRST_MESH);
        starts.fold(0.0, |most, at| (found[at + stride] - found[at]).abs().max(most))
    };
    // The most by which a gap falls from a box's centre to its corner.
    let mut fall = SLOPE_MARGIN * (0..3).map(step_along).sum::<f64>() / 2.0;
    for halvings in 0..=MAX_HALVINGS {
        let gaps = found.chunks(n).zip(k.chunks(3)).flat_map(|(levels, k)| {
            edges
                .iter()
                .map(move |&band| (levels[band] - levels[band - 1], band, [k[0], k[1], k[2]]))
        });
        let mut open: Vec<_> = gaps.filter(|own| own.0 <= fall + least).collect();
        open.sort_by(|a, b| a.0.total_cmp(&b.0));
        open.truncate(MAX_FOLLOWED);
        match open.first() {
            None => break,
            Some((gap, band, k)) if *gap <= least || halvings == MAX_HALVINGS => {
                return Err(touching(KERNEL, *band, k));
            }
            _ => {}
        }
        let quarter = 0.5_f64.powi(halvings as i32 + 2) / FIRST_MESH as f64;
        let part =
            |own: [f64; 3], at: usize| own[at % 3] + [-quarter, quarter][(at / 3) >> (at % 3) & 1];
        k = open.iter().flat_map(|own| (0..24).map(move |at| part(own.2, at))).collect();
        (found, fall) = (levels::<R>(call, model, &k)?, fall / 2.0);
    }
    Ok(())
}
