//! The scaled matrix, with its sites renumbered by a breadth-first search.
//!
//! A site's neighbours then lie in its own level or the two beside it, however it was numbered
//! before. A search from the sites of a local start also stops where the recurrence will.

use std::sync::Arc;

use tercet_core::contracts::{Levelled, Pattern};
use tercet_core::{Array, Call, Real, Result, host_zeros, prefetch};

use super::bounds::Bounds;
use super::hermitian::{Hermitian, LOOKUPS_AHEAD, ROWS_BETWEEN_POLLS};
use crate::sparse::Stored;

/// Narrower levels, as of a chain, are joined, so that each is worth a visit.
const MIN_LEVEL_ROWS: usize = 256;

/// `(H − centre)/radius`, in the backend's memory.
pub(super) struct Ordered<R> {
    pub matrix: Levelled,
    pub values: Array<R>,
    pub diagonal: Array<R>,
    /// The product with it brings a start to this order: from all sites, or from a local start's.
    pub placing: Pattern,
    /// For a local start, the number of rows within each distance of it.
    within: Vec<usize>,
}

/// A search in progress.
pub(super) struct Search<'a, R> {
    h: &'a Hermitian<R>,
    /// One more than each site's row, or 0 if it has not been reached.
    rows: Vec<u32>,
    sites: Vec<u32>,
    /// Where each level ends.
    ends: Vec<usize>,
    /// How many sites have had their neighbours added.
    expanded: usize,
}

impl<R: Real> Ordered<R> {
    /// All sites. The last one made for a matrix is kept with it.
    pub fn whole(call: &Call<'_>, matrix: &Stored<R>, bounds: Bounds) -> Result<Arc<Self>> {
        matrix.derived.get((call.place(), bounds), || {
            matrix.derived.forget::<Self>();
            let h = Hermitian::of(call, matrix)?;
            let (n, mut search) = (h.diagonal.len(), Search::new(&h)?);
            // A site with few neighbours tends to lie at a corner, from where levels are narrow.
            let corner = (0..n).min_by_key(|&site| h.pattern.row(site).len().wrapping_sub(1));
            for seed in corner.into_iter().chain(0..n) {
                search.add(seed as u32);
                while search.expanded < search.sites.len() {
                    search.expand(call)?;
                }
            }
            let placing = Pattern::new(n, (0..=n as u32).collect(), search.sites.clone())?;
            search.finish(call, bounds, placing, Vec::new())
        })
    }

    pub fn rows(&self) -> usize {
        self.matrix.pattern().rows()
    }

    /// The pattern that undoes the ordering of all sites.
    pub fn returning(&self) -> Result<Arc<Pattern>> {
        let placing = &self.placing;
        placing.cache.get((), || {
            let mut rows = host_zeros(placing.rows())?;
            for (row, &site) in placing.indices().iter().enumerate() {
                rows[site as usize] = row as u32;
            }
            Pattern::new(placing.rows(), placing.offsets().to_vec(), rows)
        })
    }

    /// The rows that `vₖ` may have reached.
    pub fn reach(&self, k: usize) -> usize {
        self.within.get(k).copied().unwrap_or(self.rows())
    }
}

impl<'a, R: Real> Search<'a, R> {
    pub fn new(h: &'a Hermitian<R>) -> Result<Self> {
        Ok(Self {
            h,
            rows: host_zeros(h.diagonal.len())?,
            sites: Vec::new(),
            ends: Vec::new(),
            expanded: 0,
        })
    }

    #[inline]
    fn add(&mut self, site: u32) {
        if self.rows[site as usize] == 0 {
            self.sites.push(site);
            self.rows[site as usize] = self.sites.len() as u32;
        }
    }

    /// Asks for what later rows will need: a site's offset, then its entries, then their rows.
    #[inline(always)]
    fn look_ahead(&self, row: usize, with_values: bool) {
        let (h, site) =
            (self.h, |stage: usize| self.sites[row + stage * LOOKUPS_AHEAD / 2] as usize);
        if row + 2 * LOOKUPS_AHEAD >= self.sites.len() {
            return;
        }
        let first = h.pattern.offsets()[site(2)] as usize;
        prefetch::<true>(&h.pattern.offsets()[site(4)], 1);
        prefetch::<true>(h.pattern.indices().as_ptr().wrapping_add(first), 1);
        if with_values {
            prefetch::<true>(&h.diagonal[site(2)], 1);
            prefetch::<true>(h.values.as_ptr().wrapping_add(h.parts * first), 1);
        }
        for &column in &h.pattern.indices()[h.pattern.row(site(1))] {
            prefetch::<true>(self.rows.as_ptr().wrapping_add(column as usize), 1);
        }
    }

    /// Closes the last level, and adds its neighbours as the next.
    fn expand(&mut self, call: &Call<'_>) -> Result<()> {
        let (pattern, end) = (&self.h.pattern, self.sites.len());
        for row in self.expanded..end {
            if row.is_multiple_of(ROWS_BETWEEN_POLLS) {
                call.poll()?;
            }
            self.look_ahead(row, false);
            pattern.indices()[pattern.row(self.sites[row] as usize)]
                .iter()
                .for_each(|&site| self.add(site));
        }
        self.ends.push(end);
        self.expanded = end;
        Ok(())
    }

    /// The sites within `steps` of the distinct `support`, unless leaving out the rest would not
    /// even halve the work.
    pub fn around(
        &mut self,
        call: &Call<'_>,
        support: &[u32],
        steps: usize,
        bounds: Bounds,
    ) -> Result<Option<Ordered<R>>> {
        self.sites.drain(..).for_each(|site| self.rows[site as usize] = 0);
        (self.ends, self.expanded) = (Vec::new(), 0);
        support.iter().for_each(|&site| self.add(site));
        let mut allowed = self.rows.len() as f64 * steps as f64 / 2.0;
        for step in 0..steps {
            if self.sites.len() as f64 * (steps - step) as f64 > allowed {
                return Ok(None);
            }
            if self.expanded == self.sites.len() {
                break;
            }
            self.expand(call)?;
            allowed -= self.sites.len() as f64;
        }
        let (within, count) = (self.ends.clone(), support.len() as u32);
        let offsets = (0..=self.sites.len() as u32).map(|row| row.min(count)).collect();
        let placing = Pattern::new(support.len(), offsets, (0..count).collect())?;
        self.finish(call, bounds, placing, within).map(Some)
    }

    /// The matrix on the sites that have been reached.
    fn finish(
        &self,
        call: &Call<'_>,
        bounds: Bounds,
        placing: Pattern,
        within: Vec<usize>,
    ) -> Result<Ordered<R>> {
        let (h, n, parts) = (self.h, self.sites.len(), self.h.parts);
        let (centre, scale) = (bounds.centre(), 1.0 / bounds.radius());
        let is_whole = n == h.diagonal.len();
        let count =
            |sites: &[u32]| sites.iter().map(|&site| h.pattern.row(site as usize).len()).sum();
        let most = if is_whole { h.pattern.indices().len() } else { count(&self.sites) };
        let (mut offsets, mut indices) = (host_zeros::<u32>(n + 1)?, host_zeros::<u32>(most)?);
        let (mut values, mut diagonal, mut kept) = (host_zeros(most * parts)?, host_zeros(n)?, 0);
        for (row, &site) in self.sites.iter().enumerate() {
            if row.is_multiple_of(ROWS_BETWEEN_POLLS) {
                call.poll()?;
            }
            self.look_ahead(row, true);
            diagonal[row] = R::of((h.diagonal[site as usize].widen() - centre) * scale);
            for at in h.pattern.row(site as usize) {
                if let Some(column) = self.rows[h.pattern.indices()[at] as usize].checked_sub(1) {
                    indices[kept] = column;
                    for part in 0..parts {
                        values[parts * kept + part] =
                            R::of(h.values[parts * at + part].widen() * scale);
                    }
                    kept += 1;
                }
            }
            offsets[row + 1] = kept as u32;
        }
        indices.truncate(kept);
        values.truncate(parts * kept);
        let mut levels = vec![0];
        for &end in self.ends.iter().filter(|&&end| end < n) {
            if end >= levels[levels.len() - 1] + MIN_LEVEL_ROWS {
                levels.push(end);
            }
        }
        levels.push(n);
        Ok(Ordered {
            matrix: Levelled::new(Pattern::new(n, offsets, indices)?, levels)?,
            values: call.adopt(Array::from_vec(values, [kept, parts])?)?,
            diagonal: call.adopt(Array::from_vec(diagonal, [n])?)?,
            placing,
            within,
        })
    }
}
