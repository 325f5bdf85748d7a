//! A short recurrence as a list of stages, each of which is two programs.
//!
//! The first steers one right-hand side: from its scalars and the sums of the stage before, it finds the coefficients,
//! and whether to go on. The second is a pass over the vectors. So a device can take many steps by itself.

use tercet_core::tape::Tape;
use tercet_core::{Result, Status};
use tercet_program::{Condition, Expr, Passes};

use super::number::Number;

/// The places in a row's state. A method's own scalars follow.
pub(super) mod place {
    pub const IS_ACTIVE: usize = 0;
    /// 0, or its place among [`SETBACKS`](super::SETBACKS) counted from 1.
    pub const SETBACK: usize = 1;
    pub const ITERATIONS: usize = 2;
    /// The method's latest estimate of the scaled residual, and the one at which it stops.
    pub const RESIDUAL: usize = 3;
    pub const TARGET: usize = 4;
    pub const ALLOWED: usize = 5;
    pub const UNIT: usize = 6;
    pub const OWN: usize = 7;
}

pub(super) const SETBACKS: [Status; 3] =
    [Status::NotFinite, Status::Breakdown, Status::NotConverged];

/// The solution and the residual, which are the first two vectors of every method.
pub(super) const X: usize = 0;
pub(super) const R: usize = 1;

/// All that the programs of a method depend on.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Setting {
    pub parts: usize,
    pub epsilon: f64,
    pub preconditioning: Preconditioning,
    /// Whether the passes form the operator's products themselves.
    pub holds_product: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Preconditioning {
    None,
    /// By weights of this many parts, which a pass applies itself.
    Weights(usize),
    /// By a product between two passes.
    Operator,
}

/// The scalars of one row, while its steering is recorded.
pub(super) struct Scalars<'a> {
    state: Vec<Expr>,
    pub is_active: Condition,
    /// Whether it takes part in the pass, if that is not whether it is active.
    pub takes_part: Option<Condition>,
    /// The real numbers that the stage before has summed.
    pub sums: &'a [Expr],
    pub epsilon: f64,
}

impl std::ops::Index<usize> for Scalars<'_> {
    type Output = Expr;
    fn index(&self, place: usize) -> &Expr {
        &self.state[place]
    }
}

impl std::ops::IndexMut<usize> for Scalars<'_> {
    fn index_mut(&mut self, place: usize) -> &mut Expr {
        &mut self.state[place]
    }
}

impl Scalars<'_> {
    fn stop(&mut self, when: Condition, status: Status) {
        let code = SETBACKS.iter().position(|&known| known == status).map_or(0, |at| at + 1);
        self[place::SETBACK] = (self.is_active & when).select(code as f64, self[place::SETBACK]);
        self.is_active = self.is_active & !when;
    }

    /// Leaves the cycle if `divisor` is of no use.
    pub fn check(&mut self, divisor: Expr, least: impl Into<Expr>) {
        self.stop(!divisor.is_finite(), Status::NotFinite);
        self.stop(divisor.le(least), Status::Breakdown);
    }

    /// The same for a square that may be 0.
    pub fn check_square(&mut self, square: Expr) {
        self.stop(!square.is_finite(), Status::NotFinite);
        self.stop(square.lt(0.0), Status::Breakdown);
    }

    /// Leaves the cycle if the method's own residual, in scaled units, says that it may.
    pub fn estimate(&mut self, residual: Expr) {
        self.stop(!residual.is_finite(), Status::NotFinite);
        self.stop(residual.gt(self.epsilon.recip()), Status::NotConverged);
        self[place::RESIDUAL] = residual;
        self.is_active = self.is_active & residual.gt(self[place::TARGET]);
    }

    /// Counts an iteration, if it may take one.
    pub fn count(&mut self) {
        self.is_active = self.is_active & self[place::ITERATIONS].lt(self[place::ALLOWED]);
        self.state[place::ITERATIONS] += self.is_active.select(1.0, 0.0);
    }

    /// A number with these parts, at a place that has room for two.
    pub fn number(&self, place: usize, parts: usize) -> Number {
        Number::of(&self.state[place..place + parts])
    }

    pub fn set(&mut self, place: usize, number: Number) {
        (place..).zip(number.parts()).for_each(|(place, part)| self[place] = part);
    }
}

/// One element of each vector, while a pass is recorded.
pub(super) struct Vectors {
    values: Vec<Number>,
    weight: Option<Number>,
    takes_part: Condition,
    /// As sets of bits: the vectors whose old values it needs, and those that it sets. The weights count as one more.
    read: u32,
    written: u32,
    sums: Vec<Expr>,
}

impl Vectors {
    pub fn get(&mut self, vector: usize) -> Number {
        self.read |= !self.written & 1 << vector;
        self.values[vector]
    }

    /// A row that takes no part keeps what it has read, so no coefficient of it need be finite.
    pub fn set(&mut self, vector: usize, value: Number) {
        let is_known = (self.read | self.written) >> vector & 1 == 1;
        let old = self.values[vector].map(|part| if is_known { part } else { 0.0.into() });
        let parts =
            value.parts().zip(old.parts()).map(|(new, old)| self.takes_part.select(new, old));
        self.values[vector] = Number::of(&parts.collect::<Vec<_>>());
        self.written |= 1 << vector;
    }

    /// Adds a multiple of an element to a vector, and returns the sum.
    pub fn add(&mut self, vector: usize, factor: impl Into<Number>, element: Number) -> Number {
        let sum = self.get(vector) + element * factor;
        self.set(vector, sum);
        self.values[vector]
    }

    /// An element times any weight.
    pub fn weighed(&mut self, element: Number) -> Number {
        self.read |= u32::from(self.weight.is_some()) << self.values.len();
        self.weight.map_or(element, |weight| weight * element)
    }

    /// Sums the real part of `conj(a)·b`.
    pub fn sum_real(&mut self, a: Number, b: Number) {
        self.sums.push(a.parts().zip(b.parts()).map(|(a, b)| a * b).sum());
    }

    /// Sums all its parts.
    pub fn sum(&mut self, a: Number, b: Number) {
        self.sum_real(a, b);
        self.sums.extend(a.im.zip(b.im).map(|(a_im, b_im)| a.re * b_im - a_im * b.re));
    }
}

/// A product that comes between a stage's steering and its pass, from one vector into another.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Product {
    Operator([usize; 2]),
    /// The same where only that pass needs the result.
    Passing([usize; 2]),
    Preconditioner([usize; 2]),
}

pub(super) struct Stage {
    /// From the state and the sums, to the next state, whether the row takes part, and the coefficients.
    pub steering: Tape,
    pub products: Vec<Product>,
    /// The vector whose product the pass forms itself.
    pub multiplied: Option<usize>,
    /// From the vectors that it reads, in their order, and then as a device's pass takes its inputs.
    pub pass: Tape,
    pub read: u32,
    pub written: u32,
    pub sums: usize,
}

/// A method.
pub(super) struct Scheme {
    pub setting: Setting,
    /// The numbers of vectors and of scalars, those that all methods have included.
    pub vectors: usize,
    pub scalars: usize,
    pub stages: Vec<Stage>,
    /// The stages before this one start a cycle, and the others make a step.
    pub first_of_a_step: usize,
    /// The vectors that must start at 0, and those that change places after each step.
    pub zeros: Vec<usize>,
    pub swaps: Vec<[usize; 2]>,
}

impl Scheme {
    pub fn new(setting: Setting, vectors: usize, scalars: usize) -> Self {
        Self {
            setting,
            vectors,
            scalars,
            stages: Vec::new(),
            first_of_a_step: 0,
            zeros: Vec::new(),
            swaps: Vec::new(),
        }
    }

    /// The stages from here on make a step. The last must leave the same sums as the one before this.
    pub fn begin_step(&mut self) {
        self.first_of_a_step = self.stages.len();
    }

    /// Adds a stage. `steer` returns the coefficients that `pass` takes.
    pub fn stage(
        &mut self,
        steer: impl FnOnce(&mut Scalars<'_>) -> Vec<Expr>,
        products: &[Product],
        pass: impl Fn(&mut Vectors, &[Expr]),
    ) -> Result<()> {
        let (setting, earlier) = (self.setting, self.stages.last().map_or(0, |stage| stage.sums));
        let steering = Tape::record(self.scalars + earlier, |inputs| {
            let (state, sums) = inputs.split_at(self.scalars);
            let is_active = state[place::IS_ACTIVE].ne(0.0);
            let mut row = Scalars {
                state: state.to_vec(),
                is_active,
                takes_part: None,
                sums,
                epsilon: setting.epsilon,
            };
            let coefficients = steer(&mut row);
            row[place::IS_ACTIVE] = row.is_active.into();
            [row.state, vec![row.takes_part.unwrap_or(row.is_active).into()], coefficients].concat()
        })?;

        let is_needed = |product: &Product| {
            !matches!(product, Product::Preconditioner(_))
                || setting.preconditioning == Preconditioning::Operator
        };
        let mut products: Vec<_> = products.iter().copied().filter(is_needed).collect();
        let held = products
            .pop_if(|last| setting.holds_product && !matches!(last, Product::Preconditioner(_)));
        let decisions = steering.outputs().len() - self.scalars;
        // The first recording shows which vectors it reads, and so which inputs the second has.
        let (_, [read, ..]) = self.record(&pass, u32::MAX, held, decisions)?;
        let (pass, [_, written, sums]) = self.record(&pass, read, held, decisions)?;
        let multiplied = held.map(
            |(Product::Operator(own) | Product::Passing(own) | Product::Preconditioner(own))| {
                own[0]
            },
        );
        self.stages.push(Stage {
            steering,
            products,
            multiplied,
            pass,
            read,
            written,
            sums: sums as usize,
        });
        Ok(())
    }

    /// A pass whose inputs are the `given` vectors. It also returns those that it reads and writes, and its sums.
    fn record(
        &self,
        pass: &impl Fn(&mut Vectors, &[Expr]),
        given: u32,
        held: Option<Product>,
        decisions: usize,
    ) -> Result<(Tape, [u32; 3])> {
        let parts = self.setting.parts;
        let weights = if let Preconditioning::Weights(parts) = self.setting.preconditioning {
            parts
        } else {
            0
        };
        let sizes = (0..=self.vectors)
            .map(|at| (given >> at & 1) as usize * if at < self.vectors { parts } else { weights });
        let mut found = [0; 3];
        let inputs =
            sizes.clone().sum::<usize>() + 2 * parts * usize::from(held.is_some()) + decisions;
        let tape = Tape::record(inputs, |mut inputs| {
            let mut take = |size: usize| {
                inputs.split_off(..size).filter(|own| !own.is_empty()).map(Number::of)
            };
            let mut values: Vec<_> = sizes.map(&mut take).collect();
            let (weight, zero) = (values.pop().flatten(), Number::of(&vec![0.0.into(); parts]));
            let mut values: Vec<_> =
                values.into_iter().map(|value| value.unwrap_or(zero)).collect();
            let (mut formed, mut written) = (0, 0);
            if let Some(Product::Operator([from, to]) | Product::Passing([from, to])) = held {
                [values[from], values[to]] = [(); 2].map(|()| take(parts).unwrap_or(zero));
                formed = 1 << from | 1 << to;
                written = u32::from(matches!(held, Some(Product::Operator(_)))) << to;
            }
            let mut vectors = Vectors {
                values,
                weight,
                takes_part: inputs[0].ne(0.0),
                read: 0,
                written,
                sums: Vec::new(),
            };
            pass(&mut vectors, &inputs[1..]);
            found = [vectors.read & !formed, vectors.written, vectors.sums.len() as u32];
            let set = (0..self.vectors).filter(|at| vectors.written >> at & 1 == 1);
            let outputs: Vec<_> = set
                .flat_map(|at| vectors.values[at].parts())
                .chain(vectors.sums.iter().copied())
                .collect();
            // A stage that only steers still needs a result.
            if outputs.is_empty() { vec![0.0.into()] } else { outputs }
        })?;
        Ok((tape, found))
    }
}
