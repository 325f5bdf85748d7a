//! The working array of a factorisation, and the schedule of the phases in `factorise.wgsl`.

use tercet_core::contracts::{Factorisation, Fill, Operation, Reading, Triangle};

use crate::tuning::{MIN_BLOCKED_ORDER, WIDE_GROUP};

/// The columns in a panel.
const PANEL: usize = 32;

/// The side of a tile in `factorise_update.wgsl`, and the columns of a workgroup in `factorise_reflect.wgsl`.
const TILE_SIDE: usize = 64;
const REFLECTED_COLUMNS: usize = 8;

/// Beyond this many rows, one workgroup would take too long to apply a panel's reflections.
const MAX_REFLECTED_ROWS: usize = 8192;

/// The name of a function or a kernel, its step, and its items.
#[derive(Clone, Copy)]
pub struct Phase(pub &'static str, pub usize, pub usize);

/// The sizes in `factorise.wgsl`.
pub struct Plan<'a> {
    problem: &'a Factorisation,
    left: usize,
    width: usize,
    teams: usize,
    powers: usize,
    is_blocked: bool,
    /// The elements of a working array.
    pub total: usize,
}

fn code(reading: Reading) -> usize {
    let (fill, half) = match reading.fill {
        Fill::Full => (0, Triangle::Lower),
        Fill::Triangular(half) => (1, half),
        Fill::UnitTriangular(half) => (2, half),
        Fill::Hermitian(half) => (3, half),
    };
    let flags =
        [half == Triangle::Upper, reading.transposed, reading.conjugated, half == Triangle::Both]
            .map(usize::from);
    fill + 4 * flags[0] + 8 * flags[1] + 16 * flags[2] + 32 * flags[3]
}

/// Whether an input must be checked to be Hermitian.
fn is_checked(problem: &Factorisation) -> bool {
    problem.readings.iter().any(|reading| reading.fill == Fill::Hermitian(Triangle::Both))
}

impl<'a> Plan<'a> {
    pub fn new(problem: &'a Factorisation) -> Self {
        let (rows, [left, right]) = (problem.rows, problem.widths());
        let teams = if rows <= 8 { 1 } else { rows.isqrt() };
        let (width, notes, is_blocked) = match problem.operation {
            Operation::Invert => (2 * left, teams, true),
            Operation::Qr { kept, with_q } => {
                let width = left + usize::from(with_q) * kept;
                (width, 3 * left + 1 + teams * width, rows <= MAX_REFLECTED_ROWS)
            }
            _ => (left + right, teams, true),
        };
        let is_blocked = is_blocked && rows.min(left) >= MIN_BLOCKED_ORDER;
        let checks = if is_checked(problem) { 5 * rows } else { 0 };
        let powers = notes.max(teams.saturating_mul(width)).max(checks);
        let inverses = if matches!(problem.operation, Operation::Qr { .. }) { 0 } else { rows };
        let notes = [width, inverses, usize::from(is_blocked) * PANEL]
            .into_iter()
            .fold(powers, usize::saturating_add);
        Self {
            problem,
            powers,
            left,
            width,
            teams,
            is_blocked,
            total: rows.saturating_mul(width).saturating_add(notes),
        }
    }

    /// The parameters from `rows` to `reach`.
    pub fn sizes(&self) -> [usize; 11] {
        let (&Self { problem, left, width, teams, .. }, [x, y]) =
            (self, self.problem.output_sizes());
        let readings = code(problem.readings[0]) + (code(problem.readings[1]) << 8);
        [
            problem.rows,
            left,
            width,
            teams,
            self.powers,
            x,
            y,
            readings,
            self.total,
            self.panel(),
            self.reach(),
        ]
    }

    fn panel(&self) -> usize {
        if self.is_blocked { PANEL } else { self.width }
    }

    fn reach(&self) -> usize {
        if self.is_blocked || matches!(self.problem.operation, Operation::Qr { .. }) {
            self.left
        } else {
            self.width
        }
    }

    /// The first column and the end of each panel that holds a pivot.
    fn panels(&self) -> impl DoubleEndedIterator<Item = [usize; 2]> {
        let starts = (0..self.problem.rows.min(self.left)).step_by(self.panel());
        starts.map(|start| [start, self.reach().min(start + self.panel())])
    }

    fn reflections(&self, with_q: bool, phases: &mut Vec<Phase>) {
        let (&Self { left, width, teams, .. }, rows) = (self, self.problem.rows);
        let reflect = |k: usize, step: usize, columns: usize| {
            [("overlap", teams), ("weigh", 1), ("apply_reflection", rows - k)]
                .map(|(name, items)| Phase(name, step, items * columns))
        };
        let threads = |columns: usize| columns.div_ceil(REFLECTED_COLUMNS) * WIDE_GROUP;
        for [start, end] in self.panels() {
            for k in start..end.min(rows) {
                let own = [
                    ("measure", teams),
                    ("choose_scale", 1),
                    ("rescale", teams),
                    ("form_reflection", 1),
                ];
                phases.extend(own.map(|(name, items)| Phase(name, k, items)));
                phases.extend(reflect(k, k, end - k - 1));
            }
            phases.push(Phase("reflect", start, threads(left - end)));
        }
        for [start, end] in self.panels().rev().filter(|_| with_q) {
            if self.is_blocked {
                phases.push(Phase("reflect_back", start, threads(width - left - start)));
            } else {
                phases.extend(
                    (start..end.min(rows))
                        .rev()
                        .flat_map(|k| reflect(k, left + k, width - left - k)),
                );
            }
        }
    }

    fn eliminations(&self, phases: &mut Vec<Phase>) {
        let (&Self { problem, left, width, teams, .. }, rows) = (self, self.problem.rows);
        let is_cholesky = matches!(problem.operation, Operation::Cholesky(_));
        let threads = |rows: usize, columns: usize| {
            rows.div_ceil(TILE_SIDE) * columns.div_ceil(TILE_SIDE) * WIDE_GROUP
        };
        for [start, end] in self.panels().filter(|_| problem.operation != Operation::Substitute) {
            for k in start..end.min(rows - 1) {
                if !is_cholesky {
                    let own = [
                        ("search", teams),
                        ("choose", usize::from(teams > 1)),
                        ("exchange", end - start),
                    ];
                    phases.extend(own.map(|(name, items)| Phase(name, k, items)));
                }
                let below = if is_cholesky { end } else { rows };
                phases.push(Phase("eliminate", k, (below - k - 1) * (end - k - 1)));
            }
            phases.push(Phase("carry", start, width - (end - start)));
            phases.push(Phase("update", start, threads(rows.saturating_sub(end), width - end)));
        }
        phases.push(Phase("judge", 0, rows));
        if !self.is_blocked {
            return phases
                .extend((0..rows).rev().map(|k| Phase("substitute", k, k * (width - left))));
        }
        for [start, _] in self.panels().rev() {
            phases.push(Phase("carry_back", start, width - left));
            phases.push(Phase("update_back", start, threads(start, width - left)));
        }
    }

    pub fn schedule(&self) -> Vec<Phase> {
        let (&Self { problem, width, teams, .. }, rows) = (self, self.problem.rows);
        let mut phases = vec![Phase("load", 0, rows * width)];
        if is_checked(problem) {
            phases.extend([Phase("compare_row", 0, rows), Phase("compare_halves", 0, 1)]);
        }
        if !matches!(problem.operation, Operation::Cholesky(_)) {
            phases.push(Phase("gauge", 0, teams * width));
        }
        phases.extend([Phase("choose_power", 0, width), Phase("balance", 0, rows * width)]);
        match problem.operation {
            Operation::Qr { with_q, .. } => self.reflections(with_q, &mut phases),
            _ => self.eliminations(&mut phases),
        }
        let results = problem.output_sizes().iter().sum();
        phases.extend([
            Phase("inspect", 0, results),
            Phase("store", 0, results),
            Phase("finish", 0, 1),
        ]);
        phases.retain(|phase| phase.2 > 0);
        phases
    }

    /// The loop iterations of one item of a phase.
    pub fn depth(&self, name: &str) -> usize {
        let rows = self.problem.rows;
        1 + match name {
            "judge" | "compare_row" => rows,
            "compare_halves" => 5 * rows,
            "search" | "gauge" | "measure" | "rescale" | "overlap" => rows.div_ceil(self.teams),
            "choose" | "choose_power" | "choose_scale" | "form_reflection" | "weigh" => self.teams,
            "carry" | "carry_back" => PANEL * (PANEL + 4) / 2,
            "update" | "update_back" => PANEL * 4,
            "reflect" | "reflect_back" => 2 * rows,
            _ => 0,
        }
    }
}
