//! Linear combinations of whole vectors, and then inner products, as one program.
//!
//! Vectors are `(rows, len, parts)`, and ready for a contract. A row's bits do not depend on the other rows.

use smallvec::{SmallVec, smallvec};
use tercet_arrays::fusion::{Fusion, Given, Key};
use tercet_core::{Call, Complex64, Real, Result, View, ViewMut};
use tercet_program::Expr;

/// The most vectors in a pass.
pub const MAX_VECTORS: usize = 32;

/// A vector, and its coefficient: one for each row, or one for all. Against real vectors it is real.
/// Where it is 0 the vector does not count, so a NaN in it does not survive.
#[derive(Clone, Copy)]
pub struct Term<'a>(pub usize, pub &'a [Complex64]);

/// Sets a vector to a sum of terms, among which it may be itself.
#[derive(Clone, Copy)]
pub struct Step<'a>(pub usize, pub &'a [Term<'a>]);

/// The inner products of a pass, as `(dots, rows)`.
pub type Dots = SmallVec<[Complex64; 24]>;

impl Term<'_> {
    /// The parts of its coefficients that the program needs: none if all are 0.
    fn parts(&self, of_the_vectors: usize) -> usize {
        if self.1.iter().all(|&factor| factor == Complex64::ZERO) {
            return 0;
        }
        of_the_vectors.min(1 + usize::from(self.1.iter().any(|factor| factor.im != 0.0)))
    }

    fn is_shared(&self) -> bool {
        self.1.len() == 1
    }
}

/// Some steps in order, and then some inner products `Σ conj(a)·b`, of vectors with this many parts.
#[derive(Clone, Copy)]
struct Pass<'a> {
    steps: &'a [Step<'a>],
    dots: &'a [[usize; 2]],
    parts: usize,
}

impl<'a> Pass<'a> {
    /// The terms of a step that count, each with the parts of its coefficient.
    fn terms(&self, step: &Step<'a>) -> impl Iterator<Item = (&'a Term<'a>, usize)> + use<'a> {
        let parts = self.parts;
        step.1.iter().map(move |term| (term, term.parts(parts))).filter(|&(_, own)| own > 0)
    }

    fn all_terms(&self) -> impl Iterator<Item = (&'a Term<'a>, usize)> {
        self.steps.iter().flat_map(|step| self.terms(step))
    }

    /// The vectors that it sets, and all that it touches, as sets of bits.
    fn vectors(&self) -> [u32; 2] {
        let set = self.steps.iter().fold(0, |set, step| set | 1 << step.0);
        let read = self.all_terms().map(|(term, _)| &term.0).chain(self.dots.as_flattened());
        [set, read.fold(set, |touched, vector| touched | 1 << vector)]
    }

    /// The parts of an inner product.
    fn parts_of(&self, [a, b]: [usize; 2]) -> usize {
        if a == b { 1 } else { self.parts }
    }

    fn key(&self) -> Key {
        let mut key: Key = smallvec![self.parts as u8, self.steps.len() as u8];
        for step in self.steps {
            key.extend([step.0 as u8, self.terms(step).count() as u8]);
            key.extend(self.terms(step).map(|(term, parts)| {
                (4 * term.0 + 2 * (parts - 1) + usize::from(term.is_shared())) as u8
            }));
        }
        key.extend(self.dots.as_flattened().iter().map(|&vector| vector as u8));
        key
    }

    /// Its inputs are the vectors that it touches, a 0, the shared coefficients, and those of each row.
    fn record(&self, mut given: Given<'_>) -> Vec<Expr> {
        let [set, touched] = self.vectors();
        let take =
            |vector: usize| given.take(self.parts * (touched >> vector & 1) as usize).to_vec();
        let mut vectors: Vec<_> = (0..MAX_VECTORS).map(take).collect();
        // A sum that starts from a 0 that is not a constant takes each term by one fused product, whichever are left out.
        let zero = given.take(1)[0];
        let mut factors = [true, false].map(|is_shared| {
            let terms = self.all_terms().filter(|(term, _)| term.is_shared() == is_shared);
            terms.map(|(_, parts)| given.take(parts)).collect::<Vec<_>>().into_iter()
        });
        for step in self.steps {
            let mut sum = vec![zero; self.parts];
            for (term, _) in self.terms(step) {
                let factor = factors[usize::from(!term.is_shared())].next().unwrap_or_default();
                let is_left_out =
                    factor.iter().fold((!term.is_shared()).into(), |all, part| part.eq(0.0) & all);
                let x: Vec<_> =
                    vectors[term.0].iter().map(|&part| is_left_out.select(0.0, part)).collect();
                sum.iter_mut().zip(&x).for_each(|(sum, &x)| *sum += factor[0] * x);
                if let [_, im] = *factor {
                    sum = vec![sum[0] - im * x[1], sum[1] + im * x[0]];
                }
            }
            vectors[step.0] = sum;
        }
        let mut outputs: Vec<_> = (0..MAX_VECTORS)
            .filter(|vector| set >> vector & 1 == 1)
            .flat_map(|own| vectors[own].clone())
            .collect();
        for &pair in self.dots {
            let [a, b] = pair.map(|vector| &vectors[vector]);
            outputs.push(a.iter().zip(b).map(|(&a, &b)| a * b).sum());
            if self.parts_of(pair) == 2 {
                outputs.push(a[0] * b[1] - a[1] * b[0]);
            }
        }
        outputs
    }

    fn run<R: Real>(
        &self,
        call: &Call<'_>,
        written: &mut [ViewMut<'_, R>],
        read: &[View<'_, R>],
        [rows, len]: [usize; 2],
    ) -> Result<Dots> {
        let parts_of =
            |factor: Complex64, parts: usize| [factor.re, factor.im].into_iter().take(parts);
        let of_row = |row: usize| {
            let terms = self.all_terms().filter(|(term, _)| !term.is_shared());
            terms.flat_map(move |(term, parts)| parts_of(term.1[row], parts))
        };
        let mut for_each_row = SmallVec::<[R; 64]>::new();
        if rows > 1 {
            for_each_row.extend((0..rows).flat_map(of_row).map(R::of));
        }
        let [set, touched] = self.vectors();
        let first_read = written.len();
        let mut fusion = Fusion::new(rows, len);
        for (vector, view) in
            written.iter_mut().enumerate().filter(|(vector, _)| touched >> vector & 1 == 1)
        {
            if set >> vector & 1 == 1 {
                fusion.update(view.view_mut())
            } else {
                fusion.read(view.view())
            }?;
        }
        for (_, view) in (first_read..).zip(read).filter(|(vector, _)| touched >> vector & 1 == 1) {
            fusion.read(view.clone())?;
        }
        fusion.number(0.0);
        for (term, parts) in self.all_terms().filter(|(term, _)| term.is_shared()) {
            parts_of(term.1[0], parts).for_each(|part| fusion.number(part));
        }
        if !for_each_row.is_empty() {
            fusion.for_each_row(&for_each_row)?;
        }
        let sums = fusion.run(call, "combination", self.key(), |given| self.record(given))?;

        let mut dots = Dots::new();
        let mut first = 0;
        for &pair in self.dots {
            let is_complex = self.parts_of(pair) == 2;
            let of_row = |sums: &[R]| {
                Complex64::new(
                    sums[first].widen(),
                    if is_complex { sums[first + 1].widen() } else { 0.0 },
                )
            };
            dots.extend(sums.chunks(sums.len() / rows).map(of_row));
            first += self.parts_of(pair);
        }
        Ok(dots)
    }
}

/// Takes the steps, and returns the inner products `Σ conj(a)·b`, for which it waits. The vectors are numbered
/// through `written` and then `read`.
pub fn pass<R: Real>(
    call: &Call<'_>,
    written: &mut [ViewMut<'_, R>],
    read: &[View<'_, R>],
    steps: &[Step<'_>],
    dots: &[[usize; 2]],
) -> Result<Dots> {
    let shape = written.first().map_or_else(|| read[0].shape(), ViewMut::shape);
    let [rows, len, parts] = [0, 1, 2].map(|axis| shape[axis]);
    if rows * len == 0 || steps.len() + dots.len() == 0 {
        return Ok(smallvec![Complex64::ZERO; dots.len() * rows]);
    }
    let whole = Pass { steps, dots, parts };
    // Besides the vectors there are the rows' coefficients and the terms of the sums.
    if whole.vectors()[1].count_ones() as usize + 2 <= call.backend().max_arrays() {
        return whole.run(call, written, read, [rows, len]);
    }
    for step in steps.chunks(1) {
        Pass { steps: step, dots: &[], parts }.run(call, written, read, [rows, len])?;
    }
    let each = dots
        .chunks(1)
        .map(|dots| Pass { steps: &[], dots, parts }.run(call, written, read, [rows, len]));
    Ok(each.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
}
