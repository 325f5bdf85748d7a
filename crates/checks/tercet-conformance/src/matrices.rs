//! Hermitian matrices that have broken eigensolvers, and the measures of a solution.

use tercet_core::{Complex64, Scalar};

use crate::Random;

/// The kinds of matrix in a [`batch`], in order.
pub const FAMILIES: [&str; 13] = [
    "random",
    "graded to underflow",
    "zero",
    "all-ones",
    "diagonal",
    "block-diagonal",
    "graded down",
    "graded up",
    "degenerate",
    "Wilkinson",
    "near-identity",
    "star",
    "zero-diagonal chain",
];

/// One whole matrix of each of the first `count` families, which repeat.
pub fn batch<T: Scalar>(n: usize, count: usize, random: &mut Random) -> Vec<T> {
    (0..count)
        .flat_map(|member| family::<T>(FAMILIES[member % FAMILIES.len()], n, random))
        .collect()
}

fn family<T: Scalar>(name: &str, n: usize, random: &mut Random) -> Vec<T> {
    let noise = widen(&random.scalars::<T>(n * n));
    let epsilon = crate::bounds::epsilon::<T>();
    let grade = |i: usize, j: usize| epsilon.powf(1.5 * (i + j) as f64 / n as f64);
    let when = |condition: bool| f64::from(condition);
    // diag(±1) between two copies of the reflection I − 2uuᴴ.
    let length = noise[..n].iter().map(Complex64::norm_sqr).sum::<f64>().sqrt();
    let (u, sign) =
        (|i: usize| noise[i] / length, |i: usize| if i.is_multiple_of(3) { -1.0 } else { 1.0 });
    let mean: f64 = (0..n).map(|i| sign(i) * u(i).norm_sqr()).sum();
    let lower = |i: usize, j: usize| match name {
        "zero" => Complex64::ZERO,
        "all-ones" => Complex64::ONE,
        "diagonal" => noise[i * n + j] * when(i == j),
        "block-diagonal" => noise[i * n + j] * when(i / 3 == j / 3),
        "graded to underflow" => noise[i * n + j] * grade(i, j).powi(10),
        "graded down" => noise[i * n + j] * grade(i, j),
        "graded up" => noise[i * n + j] * grade(n - 1 - i, n - 1 - j),
        "degenerate" => {
            u(i) * u(j).conj() * (4.0 * mean - 2.0 * (sign(i) + sign(j))) + sign(i) * when(i == j)
        }
        "Wilkinson" => {
            ((i as f64 - (n - 1) as f64 / 2.0).abs() * when(i == j) + when(i == j + 1)).into()
        }
        "near-identity" => noise[i * n + j] * (4.0 * epsilon) + when(i == j),
        "star" => when(j == 0 && i > 0).into(),
        "zero-diagonal chain" => noise[i * n + j] / noise[i * n + j].norm() * when(i == j + 1),
        _ => noise[i * n + j],
    };
    let entry = |i: usize, j: usize| match i.cmp(&j) {
        std::cmp::Ordering::Less => lower(j, i).conj(),
        std::cmp::Ordering::Equal => lower(i, i).re.into(),
        std::cmp::Ordering::Greater => lower(i, j),
    };
    (0..n * n).map(|index| entry(index / n, index % n).convert()).collect()
}

/// The numbers in double precision.
pub fn widen<T: Scalar>(numbers: &[T]) -> Vec<Complex64> {
    numbers.iter().map(|number| number.convert()).collect()
}

/// The larger of two errors, or NaN if either is.
pub fn worse(a: f64, b: f64) -> f64 {
    if a.is_nan() || a > b { a } else { b }
}

/// The largest `‖Av − λv‖₂` and the largest entry of `|VᴴV − I|`, for the columns of `vectors`.
pub fn defects(matrix: &[Complex64], values: &[f64], vectors: &[Complex64]) -> (f64, f64) {
    let (count, n) = (values.len(), vectors.len() / values.len());
    let columns: Vec<Vec<Complex64>> =
        (0..count).map(|j| vectors[j..].iter().step_by(count).copied().collect()).collect();
    let (mut residual, mut orthogonality) = (0.0, 0.0);
    for (j, v) in columns.iter().enumerate() {
        let defect = |(row, own): (&[Complex64], &Complex64)| {
            (row.iter().zip(v).map(|(a, v)| a * v).sum::<Complex64>() - own * values[j]).norm_sqr()
        };
        residual = worse(residual, matrix.chunks(n).zip(v).map(defect).sum::<f64>().sqrt());
        for (i, other) in columns[..=j].iter().enumerate() {
            let overlap: Complex64 = other.iter().zip(v).map(|(u, v)| u.conj() * v).sum();
            orthogonality = worse(orthogonality, (overlap - f64::from(i == j)).norm());
        }
    }
    (residual, orthogonality)
}
