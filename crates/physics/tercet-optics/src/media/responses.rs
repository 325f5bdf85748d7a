//! The responses of a filling, as a problem holds them.

use tercet_core::{Complex64, Result};

use super::bins::Bins;
use super::filling::{Part, middles};
use super::{Filling, Tables};
use crate::propagation::Profile;
use crate::{Absorber, FIELD_UNIT, Grid, LIGHT, Problem, Raman, Transverse};

/// The cubic responses at the density 1, as shares of one χ³.
struct Cubic {
    chi3: f64,
    /// The length of the filters' window.
    padded: usize,
    /// For each part, the weight of the instantaneous response.
    kerr: Vec<f64>,
    /// For each part, the sums of its gases' Raman filters, one after the other. All have equally many.
    filters: Vec<Vec<Complex64>>,
}

impl Filling {
    fn cubic(
        &self,
        (tables, grid): (&Tables<'_>, &Grid),
        (components, wraps): (usize, bool),
        warnings: &mut Vec<String>,
    ) -> Result<Cubic> {
        let density = middles(&self.ranges(tables)?).iter().sum();
        let delayed = |part: &Part| -> Result<Vec<(Raman, f64)>> {
            let mut all = Vec::new();
            for (gas, share) in part.shares() {
                let own = gas.delayed(self.temperature, density)?;
                all.extend(own.into_iter().map(|(raman, chi3)| (raman, share * chi3)));
            }
            Ok(all)
        };
        let delayed = self.parts.iter().map(delayed).collect::<Result<Vec<_>>>()?;
        let padded =
            delayed.iter().flatten().map(|own| own.0.padded(grid, wraps)).max().unwrap_or(0);
        let chi3 = self.gases().map(|(gas, share)| share * gas.chi3.abs()).sum::<f64>();
        let greatest =
            delayed.iter().flatten().map(|own| own.1.abs()).fold(f64::MIN_POSITIVE, f64::max);
        let chi3 = if chi3 > 0.0 { chi3 } else { greatest };
        let mut filters = vec![Vec::new(); self.parts.len()];
        for (sums, responses) in filters.iter_mut().zip(&delayed) {
            for (raman, own) in responses {
                let terms =
                    raman.filters(tables.call, (grid, padded), components, warnings)?.concat();
                sums.resize(sums.len().max(terms.len()), Complex64::ZERO);
                sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += own / chi3 * term);
            }
        }
        warnings.dedup();
        let longest = filters.iter().map(Vec::len).max().unwrap_or(0);
        filters.iter_mut().for_each(|sums| sums.resize(longest, Complex64::ZERO));
        let kerr =
            |part: &Part| part.shares().map(|(gas, share)| share * gas.instant_chi3() / chi3).sum();
        Ok(Cubic { chi3, padded, kerr: self.parts.iter().map(kerr).collect(), filters })
    }

    /// The tables along z of a mixture whose proportions change. `counts` are the species of each part.
    fn mixture_along(
        &self,
        tables: &Tables<'_>,
        cubic: &Cubic,
        counts: &[usize],
    ) -> Result<Vec<Profile>> {
        if self.parts.len() == 1 {
            return Ok(Vec::new());
        }
        let densities = tables.of_reals(self.varies(), |z| self.densities(z, tables.length))?;
        let whole = cubic.kerr.iter().map(|own| own.abs()).sum::<f64>().max(f64::MIN_POSITIVE);
        let factors = densities.map_rows(|row, _, entries| {
            entries.push(
                row.iter().zip(&cubic.kerr).map(|(density, own)| density * own / whole).sum(),
            );
            entries
                .extend(row.iter().zip(counts).flat_map(|(&density, &count)| vec![density; count]));
        })?;
        let filters = Some(cubic.filters.concat()).filter(|all| !all.is_empty());
        [Ok(factors)].into_iter().chain(filters.map(|all| densities.times_basis(all))).collect()
    }

    fn describe(&self, has_fits: bool) -> Vec<(&'static str, Vec<f64>)> {
        let pressures = self.parts.iter().flat_map(|part| part.pressure.numbers());
        let state = [
            ("pressure", pressures.copied().collect()),
            ("temperature", vec![self.temperature]),
            ("shares", self.gases().map(|own| own.1).collect()),
        ];
        let state = state.into_iter().filter(|_| has_fits && !self.is_solid);
        state.chain([("chi3", self.gases().map(|own| own.0.chi3).collect())]).collect()
    }

    /// Adds its responses to a geometry, whose field has some components at each node.
    pub(super) fn problem(
        &self,
        (tables, bins, absorber): (&Tables<'_>, &Bins<'_>, &Absorber),
        (linear, components): (Profile, usize),
        transverse: Transverse,
        mut description: Vec<(&str, Vec<f64>)>,
    ) -> Result<Problem> {
        let (grid, mut warnings) = (bins.grid, Vec::new());
        let cubic = self.cubic((tables, grid), (components, absorber.wraps), &mut warnings)?;
        let factor = 0.75 * cubic.chi3 * FIELD_UNIT.powi(2) / (2.0 * LIGHT * grid.points() as f64);
        let prefactor: Vec<_> = bins.row(|at| Complex64::I * factor * bins.omega[at]).collect();
        let species = |part: &Part| {
            part.shares().flat_map(|(gas, share)| gas.species(grid, components, share)).collect()
        };
        let species: Vec<Vec<_>> = self.parts.iter().map(species).collect();
        let counts: Vec<_> = species.iter().map(Vec::len).collect();
        let kerr = if let [own] = cubic.kerr[..] {
            own
        } else {
            cubic.kerr.iter().map(|own| own.abs()).sum()
        };
        let is_added = self.third_harmonic && !grid.is_carrier_resolved();
        let fits = self.gases().filter(|own| !own.0.fit.is_empty());
        let fits: Vec<_> = fits.map(|(gas, _)| format!("{}: {}", gas.name, gas.fit)).collect();
        description.extend(self.describe(!fits.is_empty()));
        let named = description.into_iter().filter(|own| !own.1.is_empty());
        Ok(Problem {
            grid: grid.clone(),
            polarisations: components,
            linear,
            prefactor: Profile::constant(&prefactor)?,
            open: bins.mask(),
            cubic: [kerr, if is_added { kerr / 3.0 } else { 0.0 }],
            padded: cubic.padded,
            filters: cubic.filters[0].chunks(cubic.padded / 2 + 1).map(Vec::from).collect(),
            absorption: absorber.in_time(grid, tables.length),
            length: tables.length,
            transverse: Some(Transverse {
                mixture: self.mixture_along(tables, &cubic, &counts)?,
                plasma: species.concat(),
                trusted: self.gases().fold(0.0, |most, own| own.0.trusted.max(most)),
                fits,
                ..transverse
            }),
            description: named.map(|(name, own)| (name.into(), own)).collect(),
            warnings,
        })
    }
}
