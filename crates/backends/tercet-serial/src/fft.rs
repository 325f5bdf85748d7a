//! Fourier transforms in double precision: the defining sum, split by the factors of the length.

use tercet_core::contracts::{Fft, Transform, around, root_of_unity};
use tercet_core::{Call, Complex64, Real, Result, Scalar, View, ViewMut, host_zeros};

use crate::Serial;

/// The plain sum for a larger prime factor would take too long, and a convolution stands in.
const MAX_PRIME: usize = 2048;

/// Sums of more terms than this are halved.
const LONG_SUM: usize = 16;

/// Above this length the call is polled within a line.
const LONG_LINE: usize = 4096;

/// The sum of `term` over `first..end`, in a tree.
fn sum(first: usize, end: usize, term: &impl Fn(usize) -> Complex64) -> Complex64 {
    if end - first <= LONG_SUM {
        return (first..end).map(term).sum();
    }
    let middle = first.midpoint(end);
    sum(first, middle, term) + sum(middle, end, term)
}

/// `y[k] = Σⱼ x[j·step]·w^(jk)`, where `w = roots[step]`.
///
/// With `n = pm`, term `k` is `Σ_q w^(qk)·Y_q[k mod m]`, where `Y_q` transforms every `p`-th from `q`.
fn split(
    call: &Call<'_>,
    roots: &[Complex64],
    x: &[Complex64],
    step: usize,
    y: &mut [Complex64],
    parts: &mut [Complex64],
) -> Result<()> {
    let n = y.len();
    if n == 1 {
        y[0] = x[0];
        return Ok(());
    }
    let p = (2..=n.isqrt()).find(|&p| n.is_multiple_of(p)).unwrap_or(n);
    let m = n / p;
    for (q, (part, room)) in parts.chunks_mut(m).zip(y.chunks_mut(m)).enumerate() {
        split(call, roots, &x[q * step..], p * step, part, room)?;
    }
    for k in 0..n {
        if n > LONG_LINE && k.is_multiple_of(LONG_SUM) {
            call.poll()?;
        }
        y[k] = sum(0, p, &|q| match q * k % n {
            0 => parts[q * m + k % m],
            power => parts[q * m + k % m] * roots[power * step],
        });
    }
    Ok(())
}

/// The forward transform of one length.
struct Line {
    roots: Vec<Complex64>,
    parts: Vec<Complex64>,
}

impl Line {
    fn new(n: usize) -> Result<Self> {
        Ok(Self { roots: table(n, |k| root_of_unity(k, n))?, parts: host_zeros(n)? })
    }

    fn transform(&mut self, call: &Call<'_>, x: &[Complex64]) -> Result<Vec<Complex64>> {
        let mut y = host_zeros(x.len())?;
        split(call, &self.roots, x, 1, &mut y, &mut self.parts).map(|()| y)
    }

    /// The transform of a shorter `x` by Bluestein's identity, `2jk = j² + k² − (k − j)²`.
    fn convolve(&mut self, call: &Call<'_>, x: &[Complex64]) -> Result<Vec<Complex64>> {
        let (n, m) = (x.len(), self.roots.len());
        let chirp = table(n, |k| root_of_unity(k * k % (2 * n), 2 * n))?;
        let signal = table(m, |j| if j < n { x[j] * chirp[j] } else { Complex64::ZERO })?;
        let filter =
            table(m, |j| chirp.get(j.min(m - j)).map_or(Complex64::ZERO, Complex64::conj))?;
        let (signal, filter) = (self.transform(call, &signal)?, self.transform(call, &filter)?);
        let sums = self.transform(call, &table(m, |k| (signal[k] * filter[k]).conj())?)?;
        table(n, |k| sums[k].conj() * chirp[k] / m as f64)
    }
}

fn table(len: usize, entry: impl Fn(usize) -> Complex64) -> Result<Vec<Complex64>> {
    let mut table = host_zeros(len)?;
    table.iter_mut().enumerate().for_each(|(index, slot)| *slot = entry(index));
    Ok(table)
}

/// Transforms each line of `(outer, n, inner)`. `read` and `write` take a line and a term's index.
fn lines<D: ?Sized>(
    call: &Call<'_>,
    transform: Transform<'_>,
    [outer, n, inner]: [usize; 3],
    data: &mut D,
    read: impl Fn(&D, [usize; 3]) -> Complex64,
    write: impl Fn(&mut D, [usize; 3], Complex64),
) -> Result<()> {
    let mut rest = n;
    for p in 2..=MAX_PRIME.min(n) {
        while rest.is_multiple_of(p) {
            rest /= p;
        }
    }
    let is_split = rest == 1;
    let mut line = Line::new(if is_split { n } else { (2 * n).next_power_of_two() })?;
    for (o, i) in (0..outer).flat_map(|o| (0..inner).map(move |i| (o, i))) {
        call.poll()?;
        let x = table(n, |j| read(data, [o, j, i]))?;
        let y = if is_split { line.transform(call, &x)? } else { line.convolve(call, &x)? };
        let term = |k: usize| y[if transform.inverse { (n - k) % n } else { k }];
        (0..n).for_each(|k| write(data, [o, k, i], term(k) * transform.scale));
    }
    Ok(())
}

fn place(n: usize, inner: usize, [o, j, i]: [usize; 3]) -> usize {
    (o * n + j) * inner + i
}

impl<R: Real> Fft<R> for Serial {
    fn fft(
        &self,
        call: &Call<'_>,
        mut transform: Transform<'_>,
        axes: &[usize],
        source: Option<View<'_, R::Complex>>,
        target: ViewMut<'_, R::Complex>,
    ) -> Result<()> {
        let (layout, data) = (target.layout().clone(), target.into_slice()?);
        if let Some(source) = source {
            data.copy_from_slice(source.as_slice()?);
        }
        for &axis in axes {
            let sizes @ [_, n, inner] = around(layout.shape(), axis);
            let read = |data: &[R::Complex], at| data[place(n, inner, at)].convert();
            lines(call, transform, sizes, data, read, |data, at, value| {
                data[place(n, inner, at)] = value.convert();
            })?;
            transform.scale = 1.0;
        }
        Ok(())
    }

    fn to_half(
        &self,
        call: &Call<'_>,
        transform: Transform<'_>,
        source: View<'_, R>,
        target: ViewMut<'_, R::Complex>,
    ) -> Result<()> {
        let (sizes @ [_, n, inner], x) = (around(source.shape(), 1), source.as_slice()?);
        let read = |_: &[R::Complex], at| x[place(n, inner, at)].convert();
        lines(call, transform, sizes, target.into_slice()?, read, |y, at, value| {
            if at[1] <= n / 2 {
                let is_real = (2 * at[1]).is_multiple_of(n);
                y[place(n / 2 + 1, inner, at)] =
                    if is_real { value.re.convert() } else { value.convert() };
            }
        })
    }

    fn half_to_real(
        &self,
        call: &Call<'_>,
        transform: Transform<'_>,
        source: View<'_, R::Complex>,
        target: ViewMut<'_, R>,
    ) -> Result<()> {
        let (sizes @ [_, n, inner], x) = (around(target.shape(), 1), source.as_slice()?);
        let read = |_: &[R], [o, k, i]: [usize; 3]| {
            let term: Complex64 = x[place(n / 2 + 1, inner, [o, k.min(n - k), i])].convert();
            match 2 * k {
                twice if twice.is_multiple_of(n) => term.re.into(),
                twice if twice > n => term.conj(),
                _ => term,
            }
        };
        lines(call, transform, sizes, target.into_slice()?, read, |y, at, value| {
            y[place(n, inner, at)] = value.convert();
        })
    }
}
