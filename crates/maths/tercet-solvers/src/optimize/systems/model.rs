//! The residuals and their Jacobian at one point.

use tercet_core::tape::Op;
use tercet_program::{Condition, Expr, Precision, repeat};

use super::triangle::{Triangle, square};
use crate::callee::Callee;
use crate::solver::{all, part_of_state};

/// A fit takes in up to this many points with each reflection, and fewer if they would pass this many operations.
const POINTS_AT_ONCE: usize = 8;
const OPERATIONS_AT_ONCE: usize = 3000;

/// A search that can get no nearer has a root if each equation is within this many times its rounding.
const NEAR_ROOT: f64 = 100.0;

/// The same for a host function, whose rounding is known only from its slopes.
const NEAR_HOST_ROOT: f64 = 1e4;

/// Equations are first left unweighted if their sizes at the start are within this factor.
const ALIKE: f64 = 1e4;

/// The slots of a fit's data. The inputs that follow the limits are the starts of a member's rows, in this order.
pub struct Columns {
    pub x: Vec<u32>,
    pub y: u32,
    pub sigma: Option<u32>,
}

impl Columns {
    pub fn slots(&self) -> Vec<u32> {
        self.x.iter().copied().chain([self.y]).chain(self.sigma).collect()
    }
}

pub enum Goal {
    Root,
    LeastSquares,
    Fit(Columns),
}

part_of_state! {
    /// Over all residuals.
    pub Totals {
        /// The sum of their squares, and of their sizes.
        cost,
        size,
        /// The square of the norm of their rounding.
        noise,
        points,
    }
}

pub struct Local {
    pub triangle: Triangle,
    pub totals: Totals,
    /// For a system of equations: their values, the weights that they were given, and how near they are to 0.
    pub values: Vec<Expr>,
    pub weights: Vec<Expr>,
    pub is_root: Condition,
    pub is_within_rtol: Condition,
    pub is_near_root: Condition,
}

impl Local {
    fn of_squares(triangle: Triangle, totals: Totals) -> Self {
        let never = Condition::from(false);
        Self {
            triangle,
            totals,
            values: Vec::new(),
            weights: Vec::new(),
            is_root: never,
            is_within_rtol: never,
            is_near_root: never,
        }
    }
}

/// Where a member is, and what else it is given.
pub struct Point<'a> {
    pub x: &'a [Expr],
    /// What each unknown's own size is compared with.
    pub sizes: &'a [Expr],
    /// 0 for an unknown that its bounds fix, and else 1.
    pub freedom: &'a [Expr],
    pub rtol: Expr,
    /// Whether the search has started over, with the other choice of weights.
    pub is_second_try: Condition,
    /// The points of a fit, and where the member's rows start.
    pub points: Expr,
    pub rows: &'a [Expr],
    pub given: &'a [Expr],
}

pub struct Model<'a> {
    pub function: Callee<'a>,
    pub goal: Goal,
    pub precision: Precision,
}

impl Model<'_> {
    /// For each output, its derivative by each unknown and then its value. The function first takes `leading`.
    fn rows(&self, leading: &[Expr], point: &Point<'_>) -> Vec<Vec<Expr>> {
        let own = [leading, point.x].concat();
        let unknowns = leading.len()..own.len();
        let mut columns: Vec<Vec<Expr>> = if self.function.tape.calls_host() {
            unknowns
                .zip(point.sizes)
                .map(|(input, &size)| self.difference(&own, input, size, point.given))
                .collect()
        } else {
            let linear = self.function.linearised(&own, point.given);
            unknowns.map(|input| linear.derivatives(input)).collect()
        };
        for (column, &freedom) in columns.iter_mut().zip(point.freedom) {
            column
                .iter_mut()
                .filter(|entry| !entry.is_zero())
                .for_each(|entry| *entry = Condition::assume(freedom).select(*entry, 0.0));
        }
        columns.push(match self.goal {
            Goal::Root => self.function.signed(&own, point.given, self.precision),
            _ => self.function.call(&own, point.given),
        });
        (0..columns[0].len()).map(|i| columns.iter().map(|column| column[i]).collect()).collect()
    }

    /// The central difference of a host function.
    fn difference(&self, own: &[Expr], input: usize, size: Expr, given: &[Expr]) -> Vec<Expr> {
        let size = own[input].abs().greater(1e-3 * size.eq(0.0).select(1.0, size));
        let reach = self.precision.epsilon().cbrt() * size;
        let places = [own[input] + reach, own[input] - reach];
        let [upper, lower] = places.map(|place| {
            let mut moved = own.to_vec();
            moved[input] = place;
            self.function.call(&moved, given)
        });
        upper
            .iter()
            .zip(lower)
            .map(|(&upper, lower)| (upper - lower) / (places[0] - places[1]))
            .collect()
    }

    /// `Σ |Jᵢⱼ·xⱼ|` for each row.
    fn leverage(rows: &[Vec<Expr>], x: &[Expr]) -> Vec<Expr> {
        rows.iter()
            .map(|row| row.iter().zip(x).map(|(entry, x)| entry.abs().times(x.abs())).sum())
            .collect()
    }

    /// What the rounding of the function and of the unknowns may change each output by.
    fn rounding(&self, rows: &[Vec<Expr>], point: &Point<'_>) -> Vec<Expr> {
        let epsilon = self.precision.epsilon();
        let bounds = match self.function.tape.calls_host() {
            true => Self::leverage(rows, point.x),
            false => {
                let linear = self.function.linearised(point.x, point.given);
                linear.rounding_from(|input| point.x.get(input).map_or(0.0.into(), |x| x.abs()))
            }
        };
        bounds
            .into_iter()
            .map(|bound| bound.lt(f64::INFINITY).select(epsilon * bound, 0.0))
            .collect()
    }

    fn reduced(&self, rows: Vec<Vec<Expr>>, rounding: &[Expr]) -> Local {
        let n = rows[0].len() - 1;
        let residuals: Vec<_> = rows.iter().map(|row| row[n]).collect();
        let totals = Totals {
            cost: square(&residuals),
            size: residuals.iter().map(|residual| residual.abs()).sum(),
            noise: square(rounding),
            points: (rows.len() as f64).into(),
        };
        Local::of_squares(Triangle::empty(n, self.precision).with_rows(rows), totals)
    }

    /// A weight that is NaN is chosen here, so that the equation's terms are of the size 1 whatever its unit.
    fn equations(&self, point: &Point<'_>, weights: &[Expr]) -> Local {
        let (rows, n) = (self.rows(&[], point), point.x.len());
        let values: Vec<_> = rows.iter().map(|row| row[n]).collect();
        let (rounding, leverage) = (self.rounding(&rows, point), Self::leverage(&rows, point.x));
        let weight = |i: usize| {
            let size = values[i].abs() + leverage[i];
            let size =
                size.gt(0.0).select(size, rows[i].iter().map(|entry| entry.abs()).sum::<Expr>());
            weights[i]
                .is_nan()
                .select(size.gt(self.precision.tiny()).select(size.recip(), 1.0), weights[i])
        };
        let weights: Vec<_> = (0..n).map(weight).collect();
        let is_within =
            |bound: &dyn Fn(usize) -> Expr| all((0..n).map(|i| values[i].abs().le(bound(i))));
        let near = if self.function.tape.calls_host() { NEAR_HOST_ROOT } else { NEAR_ROOT };
        // An unknown whose answer is 0 has no rounding of its own to stop at. So a share of its size counts as 0 too, but
        // only for an equation that has all but vanished, since a steep one would pass anywhere.
        let (epsilon, at_full_size) =
            (self.precision.epsilon(), Self::leverage(&rows, point.sizes));
        let allowed = |i: usize, share: f64, slack: f64| {
            let has_vanished = (values[i].abs() * weights[i]).le(slack * epsilon);
            slack * (rounding[i] + has_vanished.select(share * at_full_size[i], 0.0))
        };
        // Equations of like sizes are taken to share a unit. Weights that differ by chance would only bend the path.
        let [least, most] = [Expr::lesser, Expr::greater]
            .map(|pick| weights.iter().copied().reduce(pick).unwrap_or(1.0.into()));
        let is_weighted = most.le(ALIKE * least).agrees(point.is_second_try);
        let factors: Vec<_> =
            weights.iter().map(|&weight| is_weighted.select(weight, least)).collect();
        let weighted = rows
            .iter()
            .zip(&factors)
            .map(|(row, &factor)| row.iter().map(|entry| entry.times(factor)).collect());
        let noise: Vec<_> =
            rounding.iter().zip(&factors).map(|(&own, &factor)| own * factor).collect();
        let local = self.reduced(weighted.collect(), &noise);
        Local {
            is_root: is_within(&|i| allowed(i, epsilon * epsilon, 1.0)),
            is_within_rtol: is_within(&|i| point.rtol * leverage[i]),
            is_near_root: is_within(&|i| allowed(i, epsilon, near)),
            values,
            weights,
            ..local
        }
    }

    /// The row of one point of a fit, its weighted datum, and whether it counts.
    fn data_point(
        &self,
        columns: &Columns,
        point: &Point<'_>,
        index: Expr,
    ) -> (Vec<Expr>, Expr, Condition) {
        let read = |(slot, &start): (u32, &Expr)| Expr::apply(Op::Lookup(slot), &[start + index]);
        let data: Vec<_> = columns.slots().into_iter().zip(point.rows).map(read).collect();
        let (x, rest) = data.split_at(columns.x.len());
        let weight = rest.get(1).map_or(1.0.into(), |sigma| sigma.recip());
        let counts = index.lt(point.points) & !rest[0].is_nan();
        let mut row = self.rows(x, point).swap_remove(0);
        row[point.x.len()] -= rest[0];
        let weighted =
            |value: Expr| if value.is_zero() { value } else { counts.select(value * weight, 0.0) };
        (row.into_iter().map(weighted).collect(), weighted(rest[0]), counts)
    }

    fn fit(&self, columns: &Columns, point: &Point<'_>) -> Local {
        let n = point.x.len();
        let at_once = (OPERATIONS_AT_ONCE / (self.function.tape.cost() * (n + 1)).max(1))
            .clamp(1, POINTS_AT_ONCE);
        let read = |state: &[Expr]| {
            let numbers = &mut state[1..].iter().copied();
            (Totals::read(numbers), Triangle::read(n, self.precision, numbers))
        };
        let first = [vec![0.0.into(); 5], Triangle::empty(n, self.precision).numbers()].concat();
        let (last, _) = repeat(&first, Some(super::MAX_POINTS as u32), |state| {
            let (mut totals, triangle) = read(state);
            let mut rows = Vec::new();
            for offset in 0..at_once {
                let (row, datum, counts) =
                    self.data_point(columns, point, state[0] + offset as f64);
                totals.cost += row[n] * row[n];
                totals.size += row[n].abs();
                totals.noise += datum * datum;
                totals.points += counts;
                rows.push(row);
            }
            let next = [
                vec![state[0] + at_once as f64],
                totals.values(),
                triangle.with_rows(rows).numbers(),
            ];
            (state[0].lt(point.points), next.concat())
        });
        let (totals, triangle) = read(&last);
        let terms =
            triangle.norms().into_iter().zip(point.x).map(|(norm, x)| norm * x.abs()).sum::<Expr>();
        let noise = (2.0 * self.precision.epsilon() * (totals.noise.sqrt() + terms)).powi(2);
        Local::of_squares(triangle, Totals { noise, ..totals })
    }

    pub fn at(&self, point: &Point<'_>, weights: &[Expr]) -> Local {
        match &self.goal {
            Goal::Root => self.equations(point, weights),
            Goal::Fit(columns) => self.fit(columns, point),
            Goal::LeastSquares => {
                let rows = self.rows(&[], point);
                let rounding = self.rounding(&rows, point);
                self.reduced(rows, &rounding)
            }
        }
    }
}
