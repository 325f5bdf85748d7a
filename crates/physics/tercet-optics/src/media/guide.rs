//! A guide that is given by its modes.

use std::fmt;
use std::sync::Arc;

use tercet_core::{Call, Complex64, Result};

use super::{Coupling, Curve, Filling, Tables, dispersion};
use crate::propagation::FitOptions;
use crate::{
    Absorber, Grid, LIGHT, Medium, PERMITTIVITY, Problem, Raman, Transverse, check_finite,
    check_positive, invalid,
};

const SUBJECT: &str = "Guide";

const MAX_MODES: usize = 1024;

/// Two modes may carry this share of their power jointly. Leaky ones are not exactly orthogonal.
const CROSS_POWER: f64 = 1e-2;

/// A mode's overlap with itself across a kink may differ from 1 by this much.
const JUMP: f64 = 1e-3;

/// The electric and magnetic fields of some modes on the nodes of a quadrature rule, each scaled to carry 1 W.
#[derive(Clone, Debug, PartialEq)]
pub struct ModeFields {
    /// `(modes, 3, nodes)`, times `√(ε₀c/2)`.
    electric: Vec<Complex64>,
    /// Each mode's flow of power at each node.
    flux: Vec<f64>,
    areas: Vec<f64>,
}

impl ModeFields {
    /// `e` and `h` are `(modes, 3, nodes)`, for x, y and z, in V/m and A/m. A mode may have any power.
    /// `areas` are the nodes' weights, in m².
    pub fn new(e: &[Complex64], h: &[Complex64], areas: &[f64]) -> Result<Self> {
        let nodes = areas.len();
        if e.len() != h.len()
            || e.is_empty()
            || !e.len().is_multiple_of(3 * nodes)
            || e.len() > 3 * nodes * MAX_MODES
        {
            let problem = format!(
                "e and h must both be (modes, 3, {nodes}) for as many areas, with 1 to {MAX_MODES} modes"
            );
            return Err(invalid(SUBJECT, problem));
        } else if !e.iter().chain(h).all(|value| value.is_finite()) {
            return Err(invalid(SUBJECT, "the fields of the modes must be finite"));
        } else if !areas.iter().all(|&area| area >= 0.0 && area.is_finite()) {
            return Err(invalid(SUBJECT, "the areas must be finite and not negative"));
        }
        let modes = e.len() / (3 * nodes);
        let flux = |m: usize, n: usize, at: usize| {
            let (e, h) = (&e[3 * m * nodes + at..], &h[3 * n * nodes + at..]);
            (e[0] * h[nodes].conj() - e[nodes] * h[0].conj()) / 2.0
        };
        let power = |m, n| {
            areas.iter().enumerate().map(|(at, area)| area * flux(m, n, at)).sum::<Complex64>()
        };
        let own: Vec<_> = (0..modes).map(|m| power(m, m).re).collect();
        if let Some(m) = own.iter().position(|&power| !(power > 0.0 && power.is_finite())) {
            return Err(invalid(
                SUBJECT,
                format!("mode {m} carries {:e} W along z, and must carry a positive power", own[m]),
            ));
        }
        for (m, n) in (0..modes).flat_map(|m| (0..m).map(move |n| (m, n))) {
            let share =
                (power(m, n) + power(n, m).conj()).norm() / (2.0 * (own[m] * own[n]).sqrt());
            if share > CROSS_POWER {
                let cause =
                    "There are too few nodes for the modes, or they are not modes of one guide";
                return Err(invalid(
                    SUBJECT,
                    format!(
                        "the modes {n} and {m} share {share:.2} of their power, and must be orthogonal. {cause}"
                    ),
                ));
            }
        }
        let scale = |(at, value): (usize, &Complex64)| {
            value * (PERMITTIVITY * LIGHT / (2.0 * own[at / (3 * nodes)])).sqrt()
        };
        Ok(Self {
            electric: e.iter().enumerate().map(scale).collect(),
            flux: (0..nodes).map(|at| flux(0, 0, at).re / own[0]).collect(),
            areas: areas.to_vec(),
        })
    }

    fn modes(&self) -> usize {
        self.electric.len() / (3 * self.areas.len())
    }

    /// The first mode whose field is not that in `other`.
    fn first_jump(&self, other: &Self) -> Option<usize> {
        let size = 3 * self.areas.len();
        let dot = |a: &[Complex64], b: &[Complex64]| -> Complex64 {
            a.iter().zip(b).zip(self.areas.iter().cycle()).map(|((a, b), w)| a.conj() * b * w).sum()
        };
        self.electric.chunks(size).zip(other.electric.chunks(size)).position(|(a, b)| {
            (dot(a, b) / (dot(a, a).re * dot(b, b).re).sqrt() - 1.0).norm() > JUMP
        })
    }

    /// Component `part` of a mode at a node.
    fn at(&self, mode: usize, part: usize, node: usize) -> Complex64 {
        self.electric[(3 * mode + part) * self.areas.len() + node]
    }
}

type Fields = dyn Fn(f64) -> Result<ModeFields> + Send + Sync;

/// A guide whose modes have their own vector fields. With `E = Σ aₘeₘ`, each obeys
/// `∂ãₘ/∂z = (iβₘ − αₘ/2)ãₘ + (iω/4)∫eₘ*·P̃ dA`. A field has an axis for them, and is in √W.
#[derive(Clone)]
pub struct Guide {
    length: f64,
    betas: Vec<Curve>,
    losses: Vec<Curve>,
    fields: Arc<Fields>,
    varies: bool,
    filling: Result<Filling, (f64, Option<Raman>)>,
    fill: Vec<f64>,
    coupling: Option<Coupling>,
    tables: FitOptions,
}

impl Guide {
    /// With each mode's whole β, which includes that of any gas. The frame moves with the first.
    pub fn new(length: f64, betas: &[Curve], fields: ModeFields) -> Self {
        Self { varies: false, ..Self::varying(length, betas, move |_| Ok(fields.clone())) }
    }

    /// The same with fields that are a smooth function of z, in sign and phase too. That alone couples no modes.
    pub fn varying(
        length: f64,
        betas: &[Curve],
        fields: impl Fn(f64) -> Result<ModeFields> + Send + Sync + 'static,
    ) -> Self {
        Self {
            length,
            betas: betas.to_vec(),
            losses: vec![0.0.into()],
            fields: Arc::new(fields),
            varies: true,
            filling: Ok(Filling::default()),
            fill: Vec::new(),
            coupling: None,
            tables: FitOptions::default(),
        }
    }

    /// The loss of power in 1/m, for all modes or for each.
    #[must_use]
    pub fn losses(self, losses: &[Curve]) -> Self {
        Self { losses: losses.to_vec(), ..self }
    }

    /// A gas that responds. By default nothing does.
    #[must_use]
    pub fn filling(self, filling: Filling) -> Self {
        Self { filling: Ok(filling), ..self }
    }

    /// In place of a gas, a solid with this χ³ in m²/V², and any delayed share of it.
    #[must_use]
    pub fn solid(self, chi3: f64, raman: Option<Raman>) -> Self {
        Self { filling: Err((chi3, raman)), ..self }
    }

    /// A factor on the responses at each node, such as 0 where the matter is not.
    #[must_use]
    pub fn fill(self, fill: &[f64]) -> Self {
        Self { fill: fill.to_vec(), ..self }
    }

    /// A linear coupling of the modes.
    #[must_use]
    pub fn coupling(self, coupling: Coupling) -> Self {
        Self { coupling: Some(coupling), ..self }
    }

    /// The tolerance and the kinks with which functions of z are tabulated.
    #[must_use]
    pub fn tables(self, tables: FitOptions) -> Self {
        Self { tables, ..self }
    }

    fn matter(&self) -> Result<Filling> {
        self.filling.clone().or_else(|(chi3, raman)| Filling::solid(chi3, raman))
    }

    /// Mode solvers pick signs and orders afresh at each z, and the light would not follow such a change.
    fn check_jumps(&self, kinks: &[f64]) -> Result<()> {
        for &z in kinks {
            let [before, after] = [-1e-9, 1e-9]
                .map(|side| (self.fields)((z + side * self.length).clamp(0.0, self.length)));
            if let Some(mode) = before?.first_jump(&after?) {
                let problem = format!(
                    "the field of mode {mode} is not smooth at z = {z:.6e} m. Each mode must keep its sign, its phase and its place in the list along z"
                );
                return Err(invalid(SUBJECT, problem));
            }
        }
        Ok(())
    }

    /// The matrices to the nodes and back, without the components that no mode has; and the number of the others.
    fn geometry(&self, tables: &Tables<'_>, conjugate: bool) -> Result<(Transverse, usize)> {
        let first = (self.fields)(0.0)?;
        let (modes, nodes, width) =
            (first.modes(), first.areas.len(), first.areas.iter().sum::<f64>().sqrt());
        let axis = (0..nodes).max_by(|&a, &b| first.flux[a].total_cmp(&first.flux[b])).unwrap_or(0);
        // Both matrices are brought to the same size, since a table has one tolerance.
        let both = tables.of(self.varies, |z| {
            let own = (self.fields)(z)?;
            let entries = (0..3 * own.areas.len() * own.modes())
                .map(|at| (at / own.modes() / 3, at / own.modes() % 3, at % own.modes()));
            let pairs = entries.flat_map(|(node, part, mode)| {
                let value = own.at(mode, part, node);
                let value = if conjugate { value.conj() } else { value };
                [value * width, value.conj() * own.areas[node] * nodes as f64 / width]
            });
            Ok(pairs.collect())
        })?;
        self.check_jumps(&both.pieces().kinks)?;
        let is_used = |part: &usize| {
            let mut rows = both.pieces().coefficients.chunks(2 * modes).skip(*part).step_by(3);
            rows.any(|row| row.iter().any(|&value| value != Complex64::ZERO))
        };
        let parts: Vec<_> = (0..3).filter(is_used).collect();
        let start = |node: usize| parts.iter().map(move |part| 2 * (3 * node + part) * modes);
        let there = |nodes: std::ops::Range<usize>| {
            both.map_rows(|row, _, entries| {
                for at in nodes.clone().flat_map(start) {
                    entries.extend((0..modes).map(|mode| row[at + 2 * mode] / width));
                }
            })
        };
        let back = both.map_rows(|row, _, entries| {
            for mode in 0..modes {
                entries.extend(
                    (0..nodes)
                        .flat_map(start)
                        .map(|at| row[at + 2 * mode + 1] * width / nodes as f64),
                );
            }
        })?;
        let matrices = vec![there(0..nodes)?, back];
        let geometry = Transverse {
            matrices,
            fill: self.fill.clone(),
            ..Transverse::plain(vec![modes], there(axis..axis + 1)?)?
        };
        let filling = self.matter()?;
        let scalars = tables.of_reals(self.varies || filling.varies(), |z| {
            let own = if self.varies { &(self.fields)(z)? } else { &first };
            let square = (0..3).map(|part| own.at(0, part, axis).norm_sqr()).sum::<f64>();
            Ok([
                1.0,
                1.0,
                Filling::scale(&filling.densities(z, self.length)?),
                own.flux[axis] / square,
            ])
        })?;
        Ok((Transverse { scalars, ..geometry }, parts.len()))
    }
}

impl Medium for Guide {
    fn shape(&self) -> Result<Vec<usize>> {
        check_positive(SUBJECT, "the length", self.length)?;
        check_finite(SUBJECT, "the fill", &self.fill)?;
        self.matter()?.check()?;
        let fields = (self.fields)(0.0)?;
        let (modes, nodes) = (fields.modes(), fields.areas.len());
        let problem = if self.betas.len() != modes {
            format!("there are fields of {modes} modes, but betas of {}", self.betas.len())
        } else if ![1, modes].contains(&self.losses.len()) {
            format!(
                "it needs one loss, or one for each of {modes} modes, not {}",
                self.losses.len()
            )
        } else if ![0, nodes].contains(&self.fill.len()) {
            format!("the fill needs a value at each of {nodes} nodes, not {}", self.fill.len())
        } else {
            return Ok(vec![modes]);
        };
        Err(invalid(SUBJECT, problem))
    }

    fn has_modes(&self) -> bool {
        true
    }

    fn translate(&self, call: &Call<'_>, grid: &Grid, absorber: &Absorber) -> Result<Problem> {
        let (modes, filling) = (self.shape()?[0], self.matter()?);
        let bins = filling.bins(grid, (absorber, self.length))?;
        let mut tables = filling.tables(call, self.length, &self.tables)?;
        for (name, curves) in [("beta", &self.betas), ("the loss", &self.losses)] {
            tables = curves
                .iter()
                .try_fold(tables, |all, own| all.with_curve([SUBJECT, name], own, &bins))?;
        }
        let tables =
            self.coupling.iter().try_fold(tables, |all, own| own.scout(all, &bins, modes))?;
        let curves = self
            .betas
            .iter()
            .zip(self.losses.iter().cycle())
            .map(|(beta, loss)| [beta.clone(), loss.clone()]);
        let linear = dispersion::linear(
            (SUBJECT, &tables),
            &bins,
            &curves.collect::<Vec<_>>(),
            &[vec![0.0; bins.omega.len()]],
        )?;
        let (mut transverse, components) = self.geometry(&tables, grid.is_carrier_resolved())?;
        transverse.weights = bins.mask().repeat(modes);
        for coupling in self.coupling.iter() {
            transverse.coupling.push(coupling.term((SUBJECT, &tables), &bins, modes)?);
        }
        filling.problem((&tables, &bins, absorber), (linear, components), transverse, Vec::new())
    }
}

impl fmt::Debug for Guide {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Guide({} m, {} modes)", self.length, self.betas.len())
    }
}
