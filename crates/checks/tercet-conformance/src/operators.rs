//! Cases for operators. Each expression is built beside its matrix, from plain formulas.

use std::f64::consts::{PI, TAU};

use tercet_core::contracts::Boundary;
use tercet_core::{Complex64, Real, Result, Scalar, View};
use tercet_operators::ops::{ConvolutionMode, Difference, Operator};
use tercet_operators::sparse::Matrix;
use tercet_quantum::planewave::{Basis, Hamiltonian};

use crate::matrices::widen;
use crate::{Depth, Trial, bounds};

/// An operator, its row-major matrix, and what its bound needs.
#[derive(Clone)]
struct Known<R: Real> {
    operator: Operator<R>,
    matrix: Vec<Complex64>,
    size: f64,
    parts: usize,
}

impl<R: Real> Known<R> {
    fn new<C: Into<Complex64>>(operator: Operator<R>, entry: impl Fn(usize, usize) -> C) -> Self {
        let [m, n] = operator.shape();
        let matrix: Vec<Complex64> = (0..m * n).map(|at| entry(at / n, at % n).into()).collect();
        Self { operator, size: length(&matrix), matrix, parts: 1 }
    }

    fn at(&self, i: usize, j: usize) -> Complex64 {
        self.matrix[i * self.operator.shape()[1] + j]
    }

    fn sized(self, size: f64, parts: usize) -> Self {
        Self { size, parts, ..self }
    }

    fn adjoint(&self) -> Result<Self> {
        Ok(Self::new(self.operator.adjoint()?, |i, j| self.at(j, i).conj())
            .sized(self.size, self.parts))
    }

    fn compose(&self, right: &Self) -> Result<Self> {
        let entry = |i, j| {
            (0..self.operator.shape()[1]).map(|k| self.at(i, k) * right.at(k, j)).sum::<Complex64>()
        };
        Ok(Self::new(self.operator.compose(&right.operator)?, entry)
            .sized(self.size * right.size, self.parts + right.parts))
    }

    fn flat(self) -> Result<Self> {
        let [m, n] = self.operator.shape();
        Ok(Self { operator: self.operator.with_shapes(&[n], &[m])?, ..self })
    }
}

fn length(vector: &[Complex64]) -> f64 {
    vector.iter().map(Complex64::norm_sqr).sum::<f64>().sqrt()
}

impl Trial<'_> {
    fn leaf<T: Scalar>(&mut self, m: usize, n: usize) -> Result<Known<T::Real>> {
        let (device, values) = (self.device, self.random.scalars::<T>(m * n));
        let (wide, choice) = (widen(&values), self.random.below(if m == n { 12 } else { 5 }));
        let one = f64::from;
        Ok(match choice {
            0 => Known::new(
                Operator::dense(
                    device,
                    device.asarray(View::from_slice(&values, [m, n])?)?.view(),
                )?,
                |i, j| wide[i * n + j],
            ),
            1 => {
                let (rows, columns): (Vec<_>, Vec<_>) =
                    (0..m * n).step_by(3).map(|at| (at / n, at % n)).unzip();
                let matrix = Matrix::from_coo(
                    [m, n],
                    &rows,
                    &columns,
                    View::from_slice(&values, [m * n])?.slice(0, 0..m * n, 3)?,
                )?;
                Known::new(Operator::sparse(&matrix), |i, j| {
                    wide[i * n + j] * one((i * n + j).is_multiple_of(3))
                })
            }
            2 => {
                let indices: Vec<_> = (0..m).map(|_| self.random.below(n)).collect();
                Known::new(Operator::restriction(n, &indices)?, |i, j| one(indices[i] == j))
            }
            3 if m <= n => {
                Known::new(Operator::slice(&[n], &[(n - m..n, -1)])?, |i, j| one(i + j + 1 == n))
            }
            3 => Known::new(Operator::pad(&[n], &[[m - n, 0]])?, |i, j| one(i + n == j + m)),
            4 if m >= n => {
                let kernel = View::from_slice(&values[..m + 1 - n], [m + 1 - n])?;
                let entry = |i: usize, j| {
                    i.checked_sub(j).filter(|k| k + n <= m).map_or(Complex64::ZERO, |k| wide[k])
                };
                Known::new(
                    Operator::convolution(device, &[n], kernel, ConvolutionMode::Full)?,
                    entry,
                )
            }
            4 => Known::new(Operator::zero(&[n], &[m])?, |_, _| 0.0),
            5 | 6 => {
                let entries = View::from_slice(&values[..n], [n])?;
                let operator = if choice == 5 {
                    Operator::diagonal(device, entries)?
                } else {
                    Operator::diagonal(device, device.asarray(entries)?.view())?
                };
                Known::new(operator, |i, j| wide[i] * one(i == j))
            }
            7 if T::DTYPE.is_complex() => Known::new(Operator::fft(&[n], &[0])?, |i, j| {
                Complex64::cis(-TAU * (i * j % n) as f64 / n as f64) / (n as f64).sqrt()
            }),
            7 | 8 => Known::new(Operator::dct(&[n], &[0])?, |i, j| {
                (PI * (i * (2 * j + 1)) as f64 / (2 * n) as f64).cos()
                    * (if i == 0 { 1.0 } else { 2.0 } / n as f64).sqrt()
            }),
            9 => Known::new(Operator::roll(&[n], &[-2])?, |i, j| one((i + 2) % n == j)),
            10 => Known::new(
                Operator::difference(&[n], 0, Difference::Forward, 0.5, Boundary::Periodic)?,
                |i, j| 2.0 * (one((i + 1) % n == j) - one(i == j)),
            ),
            _ => Known::new(Operator::identity(&[n])?, |i, j| one(i == j)),
        })
    }

    fn expression<T: Scalar>(
        &mut self,
        m: usize,
        n: usize,
        depth: usize,
    ) -> Result<Known<T::Real>> {
        let Some(depth) = depth.checked_sub(1) else { return self.leaf::<T>(m, n) };
        let (choice, inner) =
            (self.random.below(9), [m, n, 1 + self.random.below(12)][self.random.below(3)]);
        let (rows, columns, factor) =
            (self.random.below(m), self.random.below(n), widen(&self.random.scalars::<T>(1))[0]);
        let mut part = |m, n| self.expression::<T>(m, n, depth)?.flat();
        let both = |a: &Known<_>, b: &Known<_>, known: Known<_>| {
            known.sized(a.size + b.size, a.parts + b.parts + 1)
        };
        let pair =
            |a: &Known<T::Real>, b: &Known<T::Real>| [a.operator.clone(), b.operator.clone()];
        Ok(match choice {
            0 => part(m, inner)?.compose(&part(inner, n)?)?,
            1 => {
                let (a, b) = (part(m, n)?, part(m, n)?);
                both(
                    &a,
                    &b,
                    Known::new(a.operator.minus(&b.operator)?, |i, j| a.at(i, j) - b.at(i, j)),
                )
            }
            2 => {
                let a = part(n, m)?.adjoint()?;
                Known::new(a.operator.scaled(factor)?, |i, j| factor * a.at(i, j))
                    .sized(a.size * factor.norm(), a.parts + 1)
            }
            3 if rows > 0 => {
                let (a, b) = (part(rows, n)?, part(m - rows, n)?);
                both(
                    &a,
                    &b,
                    Known::new(Operator::vstack(&pair(&a, &b))?, |i, j| {
                        if i < rows { a.at(i, j) } else { b.at(i - rows, j) }
                    }),
                )
            }
            4 if columns > 0 => {
                let (a, b) = (part(m, columns)?, part(m, n - columns)?);
                both(
                    &a,
                    &b,
                    Known::new(Operator::hstack(&pair(&a, &b))?, |i, j| {
                        if j < columns { a.at(i, j) } else { b.at(i, j - columns) }
                    }),
                )
            }
            5 if rows * columns > 0 => {
                let (a, b) = (part(rows, columns)?, part(m - rows, n - columns)?);
                let entry = |i: usize, j: usize| match (i.checked_sub(rows), j.checked_sub(columns))
                {
                    (None, None) => a.at(i, j),
                    (Some(i), Some(j)) => b.at(i, j),
                    _ => Complex64::ZERO,
                };
                both(&a, &b, Known::new(Operator::block_diag(&pair(&a, &b))?, entry))
            }
            6 => {
                let [p, q] = [m, n]
                    .map(|len| (2..=len).find(|&factor| len.is_multiple_of(factor)).unwrap_or(1));
                let (a, b) = (part(m / p, n / q)?, part(p, q)?);
                Known::new(a.operator.kron(&b.operator)?, |i, j| {
                    a.at(i / p, j / q) * b.at(i % p, j % q)
                })
                .sized(a.size * b.size, a.parts + b.parts)
            }
            // The same part on both sides is what the simplifications look for.
            _ => {
                let a = part(inner, n)?;
                self.leaf::<T>(m, n)?.compose(&a.adjoint()?.compose(&a)?)?
            }
        })
    }

    /// Applies it to a block by rows, and to one by columns.
    fn compare_operator<T: Scalar>(&mut self, known: &Known<T::Real>) -> Result<()> {
        let (device, [m, n]) = (self.device, known.operator.shape());
        let bound = bounds::operator::<T>(known.parts, m.max(n).max(12)) * known.size;
        for (count, by_columns) in [(1, false), (3, false), (2, true)] {
            let x = self.random.scalars::<T>(n * count);
            let (given, mut y) = (
                device.asarray(View::from_slice(&x, [n * count])?)?,
                device.zeros::<T>([m * count])?,
            );
            let (given, mut target) = match by_columns {
                true => (
                    given.view().reshape([count, n])?.swap_axes(0, 1)?,
                    y.view_mut().reshape([count, m])?.swap_axes(0, 1)?,
                ),
                false => (given.view().reshape([n, count])?, y.view_mut().reshape([m, count])?),
            };
            known.operator.apply_into(device, given.clone(), target.view_mut())?;
            let (x, found) = (
                widen(device.to_host(given)?.as_slice()?),
                widen(device.to_host(target.view())?.as_slice()?),
            );
            let miss = |at: usize| {
                found[at]
                    - (0..n)
                        .map(|j| known.at(at / count, j) * x[j * count + at % count])
                        .sum::<Complex64>()
            };
            self.tally.within(
                length(&(0..m * count).map(miss).collect::<Vec<_>>()),
                bound * length(&x),
                || known.operator.to_string(),
            );
        }
        Ok(())
    }
}

pub fn expressions<T: Scalar>(trial: &mut Trial<'_>) -> Result<()> {
    for index in 0..if trial.depth == Depth::Full { 400 } else { 24 } {
        let (m, n) = (1 + trial.random.below(12), 1 + trial.random.below(12));
        let known = trial.expression::<T>(m, if index % 2 == 0 { m } else { n }, index % 4)?;
        trial.compare_operator::<T>(&known)?;
        trial.compare_operator::<T>(&known.adjoint()?)?;
        // Where terms cancel, the result is all rounding, and the test has nothing to compare.
        let excess = known.size / length(&known.matrix) * (m * n) as f64;
        if excess.is_finite() {
            let error = known.operator.dottest(trial.device, index as u64)?;
            trial.tally.within(error, bounds::operator::<T>(known.parts, 12) * excess, || {
                format!("the dot test of {}", known.operator)
            });
        }
    }
    Ok(())
}

pub fn hamiltonian<R: Real>(trial: &mut Trial<'_>) -> Result<()> {
    let (device, shape @ [a, b, c]) = (trial.device, [5, 6, 7]);
    let miller: Vec<_> =
        (0..27).map(|wave| [wave / 9 - 1, wave / 3 % 3 - 1, wave % 3 - 2]).collect();
    let (n, points) = (miller.len(), a * b * c);
    let (kinetic, potential) = (trial.array::<R>(&[n])?, trial.array::<R>(&shape)?);
    let (projectors, couplings) = (trial.array::<R::Complex>(&[2, n])?, trial.array::<R>(&[2, 2])?);
    let mut h = Hamiltonian::new(
        device,
        &Basis::new(&miller, shape)?,
        kinetic.view(),
        device.zeros::<R>(shape)?.view(),
    )?;
    h = h.with_projectors(device, projectors.view(), couplings.view())?;
    h.set_potential(device, device.asarray(potential.view())?.view())?;
    let (t, v, beta, d) = (
        widen(kinetic.as_slice()?),
        widen(potential.as_slice()?),
        widen(projectors.as_slice()?),
        widen(couplings.as_slice()?),
    );
    let entry = |i: usize, j: usize| {
        let turns = |at: usize| {
            [at / (b * c), at / c % b, at % c]
                .into_iter()
                .enumerate()
                .map(move |(axis, place)| (axis, place as f64 / shape[axis] as f64))
        };
        let phase = |at| {
            turns(at)
                .map(|(axis, share)| f64::from(miller[j][axis] - miller[i][axis]) * share)
                .sum::<f64>()
        };
        let local =
            (0..points).map(|at| v[at] * Complex64::cis(TAU * phase(at))).sum::<Complex64>()
                / points as f64;
        local
            + t[i] * f64::from(i == j)
            + (0..4)
                .map(|at| beta[at / 2 * n + i] * d[at] * beta[at % 2 * n + j].conj())
                .sum::<Complex64>()
    };
    let known = Known::new(h.operator().clone(), entry);
    trial.compare_operator::<R::Complex>(&known)?;
    trial.compare_operator::<R::Complex>(&known.adjoint()?)
}
