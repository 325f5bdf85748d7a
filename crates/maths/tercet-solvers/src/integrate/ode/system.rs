//! The equations as they are integrated, with any mass matrix and sensitivities, and the matrix of an implicit step.

use tercet_program::Expr;

use super::lu::Lu;
use super::mass::Mass;
use super::sensitivity::Parameter;
use crate::callee::Callee;

pub struct System<'a> {
    /// The right-hand side for the whole state.
    pub function: Callee<'a>,
    /// The same without the sensitivities.
    pub plain: Callee<'a>,
    /// The reduced mass matrix, if that is singular.
    pub mass: Option<&'a Mass>,
    pub parameters: &'a [Parameter],
}

impl System<'_> {
    /// The real numbers in the user's state, and in each block of sensitivities.
    pub fn block(&self) -> usize {
        self.plain.tape.outputs().len()
    }

    /// Those in the whole state.
    pub fn equations(&self) -> usize {
        self.function.tape.outputs().len()
    }

    pub fn is_algebraic(&self, i: usize) -> bool {
        self.mass.is_some_and(|mass| mass.is_algebraic(i % self.block()))
    }

    /// The mass matrix times each block.
    pub fn weighed(&self, vector: &[Expr]) -> Vec<Expr> {
        let Some(mass) = self.mass else { return vector.to_vec() };
        vector.chunks(self.block()).flat_map(|block| mass.times(block)).collect()
    }

    /// The values of the differential equations, and 0 for the others.
    pub fn differential(&self, values: &[Expr]) -> Vec<Expr> {
        (0..values.len())
            .map(|i| if self.is_algebraic(i) { 0.0.into() } else { values[i] })
            .collect()
    }

    pub fn key(&self) -> Vec<u64> {
        let parameters = self.parameters.iter().map(|parameter| parameter.key());
        let mass = self.mass.map(Mass::key).unwrap_or_default();
        self.plain
            .key()
            .into_iter()
            .chain([self.parameters.len() as u64])
            .chain(parameters)
            .chain(mass)
            .collect()
    }
}

/// `M − τ·J`, factorised. An algebraic row is divided by `τ`, so it stays regular for the shortest step.
///
/// Each block of sensitivities has the same matrix as the state, on which it also depends.
pub struct Iteration {
    pub lu: Lu,
    /// `τ·J` by rows, for the rows of the sensitivities and the columns of the state.
    couplings: Vec<Vec<Expr>>,
    /// What each row of the right-hand side is multiplied by: `τ`, or 1.
    pub weights: Vec<Expr>,
    is_algebraic: Vec<bool>,
}

impl Iteration {
    /// `columns` are the derivatives by each component of the state.
    pub fn new(system: &System<'_>, columns: &[Vec<Expr>], tau: Expr) -> Self {
        let n = system.block();
        let is_algebraic: Vec<_> =
            (0..system.equations()).map(|i| system.is_algebraic(i)).collect();
        let weights: Vec<_> =
            is_algebraic.iter().map(|&is_so| if is_so { 1.0.into() } else { tau }).collect();
        let row =
            |i: usize| columns.iter().map(|column| weights[i].times(column[i])).collect::<Vec<_>>();
        let mass =
            |i: usize, j: usize| system.mass.map_or(f64::from(i == j), |mass| mass.entry(i, j));
        let matrix =
            (0..n).map(|i| row(i).iter().enumerate().map(|(j, &own)| mass(i, j) - own).collect());
        Self {
            lu: Lu::new(matrix.collect(), system.mass),
            couplings: (n..system.equations()).map(row).collect(),
            weights,
            is_algebraic,
        }
    }

    /// It takes the state alone too.
    pub fn solve(&self, side: &[Expr]) -> Vec<Expr> {
        let n = self.weights.len() - self.couplings.len();
        let state = self.lu.solve(side[..n].to_vec());
        let coupled = |(&own, row): (&Expr, &Vec<Expr>)| {
            row.iter().zip(&state).fold(own, |sum, (entry, &change)| sum + entry.times(change))
        };
        let sides: Vec<_> = side[n..].iter().zip(&self.couplings).map(coupled).collect();
        let blocks = sides.chunks(n).flat_map(|block| self.lu.solve(block.to_vec()));
        state.iter().copied().chain(blocks).collect()
    }

    /// About how far each component moves if the algebraic equations are off by these sizes, with two choices of signs.
    pub fn response(&self, sizes: &[Expr]) -> Vec<Expr> {
        let [first, second] = [1.0, -0.7].map(|ratio: f64| {
            let mut sign = 1.0;
            let mut own = |(&size, &is_algebraic): (&Expr, &bool)| {
                sign = if is_algebraic { ratio * f64::signum(sign) } else { sign };
                size.times((sign * f64::from(is_algebraic)).into())
            };
            self.solve(&sizes.iter().zip(&self.is_algebraic).map(&mut own).collect::<Vec<_>>())
        });
        first.iter().zip(second).map(|(first, second)| first.abs().greater(second.abs())).collect()
    }
}
