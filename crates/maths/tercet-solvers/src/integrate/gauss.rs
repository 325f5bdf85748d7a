//! Gauss–Legendre quadrature of a fixed order.

use std::f64::consts::PI;

use tercet_arrays::batch::{Arg, Batch, Split, check_signature};
use tercet_core::tape::Op;
use tercet_core::{Context, Error, Result, Scalar, Status, setters};
use tercet_program::{Condition, Expr, Function, Table};

use super::{Integral, integrate};
use crate::callee::Callee;
use crate::solver::{Solver, all, first, verdict};

const KERNEL: &str = "fixed_quad";

/// Finding the nodes takes the square of their number.
const MAX_NODES: usize = 4096;

/// A rule is written out if that takes no more operations than this. Else each step takes one node.
const MAX_WRITTEN_OUT: usize = 4000;

/// Options for [`fixed_quad`].
#[derive(Clone, Debug, Default)]
pub struct FixedQuadOptions {
    split: Option<Split>,
}

impl FixedQuadOptions {
    setters! {
        /// Shares the batch with a second device.
        split: Split,
    }
}

/// The integral between finite limits by the Gauss–Legendre rule of `nodes` points, up to 4096.
///
/// `function` takes `x` and then `args`, and gives one `T`. The error is the size of the last two
/// Legendre terms that the nodes resolve. For a smooth function the true error is far smaller.
pub fn fixed_quad<'a, T: Scalar>(
    device: &Context,
    function: &Function<'_>,
    limits: (impl Into<Arg<'a, T::Real>>, impl Into<Arg<'a, T::Real>>),
    nodes: usize,
    args: &[Arg<'a, T::Real>],
    options: &FixedQuadOptions,
) -> Result<Integral<T>> {
    check_signature(KERNEL, function, 1, args, T::DTYPE.parts())?;
    if !(1..=MAX_NODES).contains(&nodes) {
        return Err(Error::invalid(format!(
            "{KERNEL}: it takes from 1 to {MAX_NODES} nodes, not {nodes}."
        )));
    }
    let limits =
        [limits.0.into().real(KERNEL, "a limit")?, limits.1.into().real(KERNEL, "a limit")?];
    let mut batch = Batch::new(KERNEL, &[&limits[..], args].concat(), &[])?;
    let mut solver = Gauss { function: Callee::new(&mut batch, function), nodes, table: None };
    if nodes * (function.tape().cost() + 8) > MAX_WRITTEN_OUT {
        solver.table = Some(batch.add_table(Table::list(
            KERNEL,
            (0..nodes).flat_map(|index| node(nodes, index)).collect(),
        )?));
    }
    integrate(device, &batch, &solver, options.split.as_ref())
}

/// `[Pₙ(x), Pₙ₋₁(x), Pₙ₋₂(x)]`.
fn legendre(n: usize, x: f64) -> [f64; 3] {
    (1..=n).map(|k| k as f64).fold([1.0, 0.0, 0.0], |[last, before, _], k| {
        [((2.0 * k - 1.0) * x * last - (k - 1.0) * before) / k, last, before]
    })
}

/// A node in `[−1, 1]`, its weight, and its weights in the last two Legendre coefficients.
pub fn node(n: usize, index: usize) -> [f64; 4] {
    let order = n as f64;
    let slope =
        |x: f64, [value, below, _]: [f64; 3]| order * (below - x * value) / ((1.0 - x) * (1.0 + x));
    let start = -(PI * (index as f64 + 0.75) / (order + 0.5)).cos();
    let x = (0..5).fold(start, |x, _| {
        let values = legendre(n, x);
        x - values[0] / slope(x, values)
    });
    let values = legendre(n, x);
    let weight = 2.0 / ((1.0 - x) * (1.0 + x) * slope(x, values).powi(2));
    [x, weight, (2.0 * order - 1.0) * weight * values[1], (2.0 * order - 3.0) * weight * values[2]]
}

/// Its state is three sums for each part of the function.
struct Gauss<'a> {
    function: Callee<'a>,
    nodes: usize,
    /// The slot of the nodes, unless they are written out.
    table: Option<u32>,
}

impl Gauss<'_> {
    fn add(&self, sums: &[Expr], [x, weights @ ..]: [Expr; 4], given: &[Expr]) -> Vec<Expr> {
        let [a, b] = first(given);
        let values = self.function.call(&[(0.5 * a + 0.5 * b) + (0.5 * b - 0.5 * a) * x], given);
        sums.iter()
            .enumerate()
            .map(|(index, &sum)| sum + weights[index % 3] * values[index / 3])
            .collect()
    }

    fn state(&self, steps: Expr, sums: Vec<Expr>, given: &[Expr]) -> Vec<Expr> {
        let is_finite = all(sums.iter().chain(&given[..2]).map(|value| value.is_finite()));
        [
            vec![
                verdict([
                    (!is_finite, Status::NotFinite),
                    (steps.ge(self.nodes as f64), Status::Ok),
                ]),
                steps,
            ],
            sums,
        ]
        .concat()
    }
}

impl Solver for Gauss<'_> {
    fn only_sampled(&self, _: &[Expr], _: &[Expr]) -> Condition {
        true.into()
    }

    fn key(&self) -> Vec<u64> {
        [&self.function.key()[..], &[self.nodes as u64]].concat()
    }

    fn evaluations(&self) -> [usize; 2] {
        [0, 1]
    }

    fn start(&self, given: &[Expr]) -> Vec<Expr> {
        let (count, none) = (
            if self.table.is_some() { 0 } else { self.nodes },
            vec![0.0.into(); 3 * self.function.tape.outputs().len()],
        );
        let sums = (0..count).fold(none, |sums, index| {
            self.add(&sums, node(self.nodes, index).map(Expr::from), given)
        });
        self.state((count as f64).into(), sums, given)
    }

    fn step(&self, state: &[Expr], given: &[Expr]) -> Vec<Expr> {
        let Some(slot) = self.table else { return state.to_vec() };
        let node = [0.0, 1.0, 2.0, 3.0]
            .map(|column| Expr::apply(Op::Lookup(slot), &[4.0 * state[1] + column]));
        self.state(state[1] + 1.0, self.add(&state[2..], node, given), given)
    }

    fn finish(&self, state: &[Expr], given: &[Expr]) -> Vec<Expr> {
        let half = state[0]
            .eq(crate::solver::code(Status::Ok))
            .select(0.5 * given[1] - 0.5 * given[0], f64::NAN);
        let error: Expr = state[2..].chunks(3).map(|sums| sums[1].abs() + sums[2].abs()).sum();
        state[2..].chunks(3).map(|sums| half * sums[0]).chain([half.abs() * error]).collect()
    }
}
