//! The order of the pivots, by approximate minimum degree, and the places of the factors' entries.

use std::ops::Range;
use std::sync::Arc;

use faer::Side;
use faer::dyn_stack::{MemBuffer, MemStack};
use faer::sparse::linalg::cholesky::supernodal::SymbolicSupernodalCholesky;
use faer::sparse::linalg::cholesky::{
    CholeskySymbolicParams, SymbolicCholesky, SymbolicCholeskyRaw, SymmetricOrdering,
    factorize_symbolic_cholesky,
};
use faer::sparse::linalg::{SupernodalThreshold, SymbolicSupernodalParams};
use faer::sparse::{SparseColMatRef, SymbolicSparseColMatRef};
use tercet_core::contracts::Pattern;
use tercet_core::{Call, Result, host_zeros};

use super::too_large;
use crate::Cpu;
use crate::pack::Element;
use crate::tuning::PANEL_ZEROS;

pub struct Ordering {
    symbolic: SymbolicCholesky<usize>,
    /// The upper triangle of `A + Aᵀ`, column by column.
    offsets: Vec<usize>,
    indices: Vec<usize>,
    /// The most rows in a panel.
    pub tallest: usize,
}

/// Consecutive columns of a factor that have the same rows.
#[derive(Clone)]
pub struct Panel<'a> {
    pub columns: Range<usize>,
    /// The rows below those of its own columns, ascending.
    pub below: &'a [usize],
    /// Its entries in the factor, column by column.
    pub entries: Range<usize>,
}

impl Panel<'_> {
    #[inline(always)]
    pub fn height(&self) -> usize {
        self.columns.len() + self.below.len()
    }
}

impl Ordering {
    /// It is worked out once for a pattern.
    pub fn of(call: &Call<'_>, pattern: &Pattern) -> Result<Arc<Self>> {
        pattern.cache.get((), || {
            let (n, (offsets, indices)) = (pattern.rows(), upper_triangle(pattern)?);
            let parameters = CholeskySymbolicParams {
                // A diagonal matrix takes no arithmetic, and does not pass faer's own threshold of 0.
                supernodal_flop_ratio_threshold: SupernodalThreshold(-1.0),
                supernodal_params: SymbolicSupernodalParams { relax: Some(&PANEL_ZEROS) },
                ..Default::default()
            };
            let places = SymbolicSparseColMatRef::new_checked(n, n, &offsets, None, &indices);
            let symbolic = factorize_symbolic_cholesky(
                places,
                Side::Upper,
                SymmetricOrdering::Amd,
                parameters,
            )
            .map_err(too_large(call))?;
            let made = Self { symbolic, offsets, indices, tallest: 0 };
            let tallest = (0..made.panels()).map(|index| made.panel(index).height()).max();
            Ok(Self { tallest: tallest.unwrap_or(0), ..made })
        })
    }

    #[inline(always)]
    fn supernodes(&self) -> &SymbolicSupernodalCholesky<usize> {
        match self.symbolic.raw() {
            SymbolicCholeskyRaw::Supernodal(supernodes) => supernodes,
            SymbolicCholeskyRaw::Simplicial(_) => unreachable!("panels were asked for"),
        }
    }

    /// The row of each pivot, and the pivot of each row.
    pub fn permutation(&self) -> (&[usize], &[usize]) {
        self.symbolic.perm().expect("an order was asked for").arrays()
    }

    /// The entries of one factor.
    pub fn entries(&self) -> usize {
        self.symbolic.len_val()
    }

    pub fn panels(&self) -> usize {
        self.supernodes().n_supernodes()
    }

    #[inline(always)]
    pub fn panel(&self, index: usize) -> Panel<'_> {
        let all = self.supernodes();
        let columns = all.supernode_begin()[index]..all.supernode_end()[index];
        let (below, first) = (all.supernode(index).pattern(), all.col_ptr_for_val()[index]);
        Panel {
            entries: first..first + columns.len() * (columns.len() + below.len()),
            columns,
            below,
        }
    }

    /// `L` of `LDLᴴ`, with `D` on its diagonal. A pivot of 0 leaves it NaN.
    pub fn hermitian<T: Element>(
        &self,
        cpu: &Cpu,
        call: &Call<'_>,
        pattern: &Pattern,
        values: &[T],
    ) -> Result<Vec<T>> {
        let (n, mut upper) = (pattern.rows(), host_zeros::<T>(self.indices.len())?);
        for row in 0..n {
            let mut slot = self.offsets[row];
            for at in pattern.row(row).take_while(|&at| pattern.indices()[at] as usize <= row) {
                while self.indices[slot] != pattern.indices()[at] as usize {
                    slot += 1;
                }
                upper[slot] = values[at].conjugate();
            }
        }
        let places = SymbolicSparseColMatRef::new_checked(n, n, &self.offsets, None, &self.indices);
        let mut lower = host_zeros::<T>(self.entries()).map_err(too_large(call))?;
        let is_whole = cpu.eliminating((self.tallest as f64).powi(3) / 3.0, |par| {
            let needs = self.symbolic.factorize_numeric_ldlt_scratch::<T>(par, Default::default());
            let mut room = MemBuffer::try_new(needs).map_err(too_large(call))?;
            let outcome = self.symbolic.factorize_numeric_ldlt(
                &mut lower,
                SparseColMatRef::new(places, &upper),
                Side::Upper,
                Default::default(),
                par,
                MemStack::new(&mut room),
                Default::default(),
            );
            Ok::<_, tercet_core::Error>(outcome.is_ok())
        })??;
        if !is_whole {
            lower.fill(T::not_a_number());
        }
        Ok(lower)
    }
}

fn upper_triangle(pattern: &Pattern) -> Result<(Vec<usize>, Vec<usize>)> {
    let pairs = || {
        (0..pattern.rows()).flat_map(|row| {
            let columns = pattern.indices()[pattern.row(row)].iter();
            columns.map(move |&column| (row.min(column as usize), row.max(column as usize)))
        })
    };
    let mut ends = host_zeros::<usize>(pattern.rows() + 1)?;
    pairs().for_each(|(_, column)| ends[column + 1] += 1);
    for column in 1..ends.len() {
        ends[column] += ends[column - 1];
    }
    let mut rows = host_zeros::<usize>(pattern.indices().len())?;
    for (row, column) in pairs() {
        rows[ends[column]] = row;
        ends[column] += 1;
    }
    let (mut offsets, mut indices, mut start) = (vec![0], Vec::new(), 0);
    for &end in &ends[..pattern.rows()] {
        rows[start..end].sort_unstable();
        indices.extend(rows[start..end].chunk_by(|a, b| a == b).map(|same| same[0]));
        offsets.push(indices.len());
        start = end;
    }
    Ok((offsets, indices))
}
