//! The vectors that the smoother cannot damp, and that the next level must therefore hold.

use tercet_core::{Array, Complex64, Error, Result, Scalar, host_zeros};

use super::KERNEL;
use crate::sparse::Rows;

pub struct NearNull<T> {
    pub count: usize,
    /// `(rows, count)`
    pub values: Vec<T>,
    /// With several vectors, the first row of each node, and then the number of rows.
    pub nodes: Option<Vec<u32>>,
    /// Whether only the moduli are known, and the phases are to follow the matrix.
    pub has_free_phases: bool,
}

impl<T: Scalar<Real = f64>> NearNull<T> {
    pub fn new(a: Rows<'_, T>, given: Option<&Array<Complex64>>) -> Result<Self> {
        let Some(given) = given else {
            let (values, has_free_phases) = (vec![T::one(); a.len()], T::DTYPE.is_complex());
            return Ok(Self { count: 1, values, nodes: None, has_free_phases });
        };
        let (count, given) = (given.shape()[1], given.as_slice()?);
        let mut values = host_zeros::<T>(given.len())?;
        for vector in 0..count {
            let own = given.iter().skip(vector).step_by(count);
            let largest = own.clone().fold(0.0, |most: f64, value| most.max(value.l1_norm()));
            if a.len() > 0 && (largest == 0.0 || !own.clone().all(|value| value.is_finite())) {
                return Err(Error::invalid(format!(
                    "{KERNEL}: near-null vector {vector} is 0 or not finite."
                )));
            }
            let slots = values.iter_mut().skip(vector).step_by(count);
            slots.zip(own).for_each(|(slot, value)| *slot = (value / largest).convert());
        }
        Ok(Self {
            count,
            values,
            nodes: (count > 1).then(|| alike_rows(a, count)),
            has_free_phases: false,
        })
    }

    /// The node of each row, where there are nodes.
    pub fn owners(&self) -> Vec<u32> {
        let nodes = self.nodes.iter().flat_map(|nodes| nodes.windows(2).zip(0..));
        nodes.flat_map(|(ends, node)| (ends[0]..ends[1]).map(move |_| node)).collect()
    }
}

/// Nodes of up to `most` consecutive rows with the same columns, as the components of a displacement have.
fn alike_rows<T: Scalar>(a: Rows<'_, T>, most: usize) -> Vec<u32> {
    let columns = |row: usize| &a.pattern.indices()[a.pattern.row(row)];
    let mut nodes = vec![0];
    for row in 1..=a.len() {
        let first = nodes[nodes.len() - 1] as usize;
        if row == a.len() || row - first == most || columns(row) != columns(first) {
            nodes.push(row as u32);
        }
    }
    nodes
}
