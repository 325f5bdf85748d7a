//! The geometry of a crystal.

use std::f64::consts::TAU;

use tercet_core::{Error, Result};

/// A vector this close to the span of the others, relative to its length, depends on them.
const DEPENDENT: f64 = 1e-10;

/// Primitive lattice vectors, in any unit of length.
#[derive(Clone, Debug, PartialEq)]
pub struct Lattice {
    vectors: Vec<Vec<f64>>,
    /// Row `i` holds the components of vector `i` along an orthonormal basis of vectors `0..=i`.
    triangular: Vec<Vec<f64>>,
    /// That basis.
    basis: Vec<Vec<f64>>,
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

impl Lattice {
    /// A lattice from independent Cartesian vectors. A sheet may have two with three components.
    pub fn new(vectors: &[impl AsRef<[f64]>]) -> Result<Self> {
        let vectors: Vec<Vec<f64>> =
            vectors.iter().map(|vector| vector.as_ref().to_vec()).collect();
        if vectors.is_empty() || vectors.iter().any(|vector| vector.len() != vectors[0].len()) {
            return Err(Error::invalid(
                "the lattice needs one or more vectors with equally many components.",
            ));
        }
        let (mut basis, mut triangular): (Vec<Vec<f64>>, _) = (Vec::new(), Vec::new());
        for vector in &vectors {
            let mut rest = vector.clone();
            let mut row = Vec::new();
            for unit in &basis {
                let along = dot(&rest, unit);
                rest.iter_mut().zip(unit).for_each(|(x, u)| *x -= along * u);
                row.push(along);
            }
            let length = dot(&rest, &rest).sqrt();
            if !length.is_finite() || length <= DEPENDENT * dot(vector, vector).sqrt() {
                return Err(Error::invalid(
                    "the lattice vectors must be finite and linearly independent.",
                ));
            }
            row.push(length);
            basis.push(rest.iter().map(|x| x / length).collect());
            triangular.push(row);
        }
        Ok(Self { vectors, triangular, basis })
    }

    /// The primitive vectors.
    pub fn vectors(&self) -> &[Vec<f64>] {
        &self.vectors
    }

    /// The volume of a cell, or its area or length.
    pub fn volume(&self) -> f64 {
        self.triangular.iter().enumerate().map(|(axis, row)| row[axis]).product()
    }

    /// The fractional coordinates of a Cartesian vector, or of its projection on a sheet or a wire.
    pub fn fractional(&self, cartesian: &[f64]) -> Vec<f64> {
        let mut along: Vec<f64> = self.basis.iter().map(|unit| dot(unit, cartesian)).collect();
        for (axis, row) in self.triangular.iter().enumerate().rev() {
            along[axis] /= row[axis];
            (0..axis).for_each(|lower| along[lower] -= along[axis] * row[lower]);
        }
        along
    }

    /// The length of the wave vector `q` with `q·aᵢ = 2π k[i]`.
    #[doc(hidden)]
    pub fn reciprocal_length(&self, k: &[f64]) -> f64 {
        let mut q: Vec<f64> = Vec::new();
        for (row, k) in self.triangular.iter().zip(k) {
            q.push((TAU * k - dot(row, &q)) / row[q.len()]);
        }
        dot(&q, &q).sqrt()
    }
}
