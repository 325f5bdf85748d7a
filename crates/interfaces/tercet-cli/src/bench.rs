//! `tercet bench`.

use std::time::Instant;

use serde_json::{Value, json};
use tercet::linalg::{self, EighOptions};
use tercet::sparse::Matrix;
use tercet::tb::Model;
use tercet::trace::Function;
use tercet::{Arg, Array, Complex64, Context, ErrorKind, Real, Result, Scalar, View, kpm};
use tercet::{elementwise, fft, integrate, optimize};
use tercet_conformance::Random;

use crate::common::{Common, Outcome, Precision, print_json, progress_bar, write_to};

/// Sizes grow fourfold until a call takes this long, or its largest array has this many elements.
const LONG_ENOUGH: f64 = 0.03;
const MAX_ELEMENTS: usize = 1 << 23;

#[derive(clap::Args)]
pub struct Arguments {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy)]
enum Kernel {
    /// With vectors, at this order.
    Eigh(usize),
    /// Of a model with 4 orbitals and 343 cells.
    Bands,
    /// Rows times a square matrix of this order.
    Gemm(usize),
    /// Complex systems of this order, with one right-hand side.
    Solve(usize),
    /// Complex lines of this length.
    Fft(usize),
    /// A traced exponential times a cosine.
    Elementwise,
    /// Kepler's equation.
    Roots,
    /// The Lorenz system over one unit of time.
    Trajectories,
    /// A matrix with five entries in each row, times a vector.
    Sparse,
    /// 64 moments of 16 vectors, on such a matrix.
    Moments,
}

const KERNELS: [Kernel; 12] = [
    Kernel::Eigh(4),
    Kernel::Eigh(16),
    Kernel::Eigh(64),
    Kernel::Bands,
    Kernel::Gemm(256),
    Kernel::Solve(8),
    Kernel::Fft(256),
    Kernel::Elementwise,
    Kernel::Roots,
    Kernel::Trajectories,
    Kernel::Sparse,
    Kernel::Moments,
];

/// One kernel on one backend, with its arrays on the host or resident.
struct Series {
    backend: String,
    resident: bool,
    software: bool,
    /// The seconds of a call on 1, 4, 16, … members, or the backend's refusal.
    seconds: Result<Vec<f64>>,
}

impl Kernel {
    fn label(self) -> String {
        match self {
            Self::Eigh(order) => format!("eigh, order {order}"),
            Self::Bands => "bands, 4 orbitals".to_owned(),
            Self::Gemm(order) => format!("gemm, rows of {order}"),
            Self::Solve(order) => format!("solve, order {order}"),
            Self::Fft(length) => format!("fft, lines of {length}"),
            Self::Elementwise => "elementwise, exp cos".to_owned(),
            Self::Roots => "find_root, Kepler".to_owned(),
            Self::Trajectories => "solve_ivp, Lorenz".to_owned(),
            Self::Sparse => "sparse, rows of 5".to_owned(),
            Self::Moments => "kpm, sites".to_owned(),
        }
    }

    /// The elements of the largest array, for each member.
    fn elements(self) -> usize {
        match self {
            Self::Eigh(order) | Self::Solve(order) => order * order,
            Self::Bands | Self::Roots | Self::Trajectories => 4,
            Self::Elementwise => 1,
            Self::Sparse => 5,
            Self::Moments => 16,
            Self::Gemm(order) | Self::Fft(order) => order,
        }
    }

    fn time<R: Real>(self, device: &Context, members: usize, resident: bool) -> Result<f64> {
        let arrays = Arrays { device, resident };
        match self {
            Self::Eigh(n) => {
                let (a, mut w, mut v) = (
                    arrays.random::<R::Complex>(&[members, n, n])?,
                    arrays.random(&[members, n])?,
                    arrays.random(&[members, n, n])?,
                );
                best_time(device, || {
                    linalg::eigh_into(
                        device,
                        a.view(),
                        w.view_mut(),
                        v.view_mut(),
                        &EighOptions::default().triangle(linalg::Triangle::Lower),
                    )
                    .map(drop)
                })
            }
            Self::Bands => {
                let (model, k, mut energies) =
                    (model()?, arrays.random::<R>(&[members, 3])?, arrays.random(&[members, 4])?);
                best_time(device, || model.bands_into(device, k.view(), energies.view_mut()))
            }
            Self::Elementwise => {
                let (x, mut y) = (arrays.random::<R>(&[members])?, arrays.random::<R>(&[members])?);
                let function = Function::new(|[x]| (-x * x).exp() * x.cos())?;
                best_time(device, || {
                    elementwise::apply_into(
                        device,
                        &function,
                        &[(&x).into()],
                        [(&mut y).into()],
                        &Default::default(),
                    )
                })
            }
            Self::Roots => {
                let (m, function) = (
                    arrays.random::<R>(&[members])?,
                    Function::new(|[x, m]| x - 0.5 * x.sin() - m)?,
                );
                let bracket = [-2.0, 2.0].map(|end| Arg::number(R::of(end)));
                best_time(device, || {
                    optimize::find_root(
                        device,
                        &function,
                        (bracket[0].clone(), bracket[1].clone()),
                        &[(&m).into()],
                        &Default::default(),
                    )
                    .map(drop)
                })
            }
            Self::Trajectories => {
                let (y0, span) = (
                    arrays.random::<R>(&[members, 3])?,
                    (Arg::number(R::zero()), Arg::number(R::one())),
                );
                let function = Function::new(|[_, x, y, z]| {
                    [10.0 * (y - x), x * (21.0 - z) - y, x * y - 8.0 / 3.0 * z]
                })?;
                best_time(device, || {
                    integrate::solve_ivp(
                        device,
                        &function,
                        span.clone(),
                        y0.view(),
                        &[],
                        &Default::default(),
                    )
                    .map(drop)
                })
            }
            Self::Sparse => {
                let (a, x, mut y) = (
                    square_lattice::<R>(members)?,
                    arrays.random::<R>(&[members])?,
                    arrays.random(&[members])?,
                );
                best_time(device, || a.apply_into(device, x.view(), y.view_mut()))
            }
            Self::Moments => {
                let h = square_lattice::<R>(members)?;
                // A matrix that is not resident is checked, renumbered and sent in each call.
                let fresh = || if resident { Ok(h.clone()) } else { h.astype::<R>(device) };
                best_time(device, || {
                    kpm::moments(device, &fresh()?, 64, &Default::default()).map(drop)
                })
            }
            Self::Gemm(n) => {
                let (a, b, mut c) = (
                    arrays.random::<R::Complex>(&[members, n])?,
                    arrays.random(&[n, n])?,
                    arrays.random(&[members, n])?,
                );
                best_time(device, || linalg::matmul_into(device, a.view(), b.view(), c.view_mut()))
            }
            Self::Solve(n) => {
                let (a, b, mut x) = (
                    arrays.random::<R::Complex>(&[members, n, n])?,
                    arrays.random(&[members, n, 1])?,
                    arrays.random(&[members, n, 1])?,
                );
                let options = linalg::SolveOptions::default().on_error(tercet::OnError::Nan);
                best_time(device, || {
                    linalg::solve_into(device, a.view(), b.view(), x.view_mut(), &options).map(drop)
                })
            }
            Self::Fft(n) => {
                let (x, mut y) =
                    (arrays.random::<R::Complex>(&[members, n])?, arrays.random(&[members, n])?);
                let plan = fft::Plan::new([n]);
                best_time(device, || plan.fft_into(device, x.view(), y.view_mut()))
            }
        }
    }

    fn series(self, device: &Context, resident: bool, precision: Option<Precision>) -> Series {
        let measure = || {
            let (mut seconds, mut members) = (Vec::new(), 1);
            while seconds.last().is_none_or(|&last| last < LONG_ENOUGH)
                && members * self.elements() <= MAX_ELEMENTS
            {
                let time = if precision == Some(Precision::Single) {
                    Self::time::<f32>
                } else {
                    Self::time::<f64>
                };
                seconds.push(time(self, device, members, resident)?);
                members *= 4;
            }
            Ok(seconds)
        };
        Series {
            backend: device.backend().address().to_owned(),
            resident,
            software: device.backend().is_software(),
            seconds: measure(),
        }
    }
}

struct Arrays<'a> {
    device: &'a Context,
    resident: bool,
}

impl Arrays<'_> {
    fn random<T: Scalar>(&self, shape: &[usize]) -> Result<Array<T>> {
        let host = Array::from_vec(Random::new(1).scalars(shape.iter().product()), shape)?;
        if self.resident { self.device.asarray(host.view()) } else { Ok(host) }
    }
}

/// The Laplacian of a square lattice that is wound on a torus, as a spiral.
fn square_lattice<R: Real>(sites: usize) -> Result<Matrix<R>> {
    let shifts = [0, 1, sites.isqrt(), sites - 1, sites - sites.isqrt()];
    let (rows, columns): (Vec<_>, Vec<_>) =
        (0..sites).flat_map(|site| shifts.map(|shift| (site, (site + shift) % sites))).unzip();
    let values = [4.0, -1.0, -1.0, -1.0, -1.0].map(R::of).repeat(sites);
    Matrix::from_coo([sites; 2], &rows, &columns, View::from_slice(&values, [values.len()])?)
}

fn model() -> Result<Model> {
    let cells: Vec<[i32; 3]> =
        (0..343).map(|cell| [cell / 49 - 3, cell / 7 % 7 - 3, cell % 7 - 3]).collect();
    let noise = Random::new(2).scalars::<Complex64>(343 * 16);
    let hoppings: Vec<_> = (0..noise.len())
        .map(|at| noise[at] + noise[(342 - at / 16) * 16 + at % 4 * 4 + at / 4 % 4].conj())
        .collect();
    Model::new(&cells, View::from_slice(&hoppings, [343, 4, 4])?, &Default::default())
}

/// The best of four calls, of which the first also compiles and allocates.
fn best_time(device: &Context, mut work: impl FnMut() -> Result<()>) -> Result<f64> {
    (0..4).try_fold(f64::INFINITY, |best, _| {
        let start = Instant::now();
        work().and_then(|()| device.synchronize()).map(|()| start.elapsed().as_secs_f64().min(best))
    })
}

fn members(step: usize) -> usize {
    1 << (2 * step)
}

impl Series {
    /// Seconds for each member, in the largest call.
    fn rate(&self) -> Option<f64> {
        let seconds = self.seconds.as_ref().ok()?;
        Some(seconds.last()? / members(seconds.len() - 1) as f64)
    }

    /// The size from which it beats `cpu`, whose longer calls are extrapolated.
    fn crossover(&self, cpu: &Self) -> Option<usize> {
        let (own, other, rate) =
            (self.seconds.as_ref().ok()?, cpu.seconds.as_ref().ok()?, cpu.rate()?);
        let wins = |&step: &usize| {
            own[step] < other.get(step).copied().unwrap_or(rate * members(step) as f64)
        };
        (0..own.len()).rev().take_while(wins).last().map(members)
    }

    fn is_gpu(&self) -> bool {
        self.backend.contains(':')
    }

    fn summary(&self, cpu: &Self) -> String {
        let name = format!(
            "{}{}",
            self.backend,
            if self.resident && self.is_gpu() { ", resident" } else { "" }
        );
        let remark = match self.crossover(cpu) {
            _ if self.software => "a software device, so no GPU figure".to_owned(),
            _ if !self.is_gpu() => String::new(),
            Some(size) => format!("beats cpu from {size} members"),
            None => "never beats cpu".to_owned(),
        };
        match (&self.seconds, self.rate()) {
            (Ok(seconds), Some(rate)) => {
                format!("{name:<20}{:>12.1}{:>14.4}  {remark}", 1e6 * seconds[0], 1e6 * rate)
            }
            (seconds, _) => format!(
                "{name:<20}{}",
                seconds.as_ref().err().map(ToString::to_string).unwrap_or_default()
            ),
        }
    }

    fn to_json(&self, kernel: Kernel, cpu: &Self) -> Value {
        let timings = self
            .seconds
            .iter()
            .flatten()
            .enumerate()
            .map(|(step, seconds)| json!({"members": members(step), "seconds": seconds}));
        json!({
            "kernel": kernel.label(), "backend": self.backend, "resident": self.resident, "software": self.software,
            "timings": timings.collect::<Vec<_>>(), "refused": self.seconds.as_ref().err().map(ToString::to_string),
            "crossover": self.crossover(cpu).filter(|_| self.is_gpu() && !self.software),
        })
    }
}

pub fn run(arguments: &Arguments, common: &Common) -> Outcome {
    let builder = common.builder()?;
    let names = common.named_or_all()?.into_iter().filter(|name| name != "cpu");
    let devices = ["cpu".to_owned()]
        .into_iter()
        .chain(names)
        .map(|name| builder.open_named(&name))
        .collect::<Result<Vec<_>>>()?;
    let dtype =
        if common.precision == Some(Precision::Single) { "complex64" } else { "complex128" };
    let bar = progress_bar().with_message("timing");
    bar.set_length((KERNELS.len() * devices.len()) as u64);
    let (mut rows, mut text) =
        (Vec::new(), format!("{:<22}{:>12}{:>14}\n", dtype, "µs for one", "µs a member"));
    for kernel in KERNELS {
        let mut all = Vec::new();
        for device in &devices {
            // GEMM is no public call, so nothing stages host arrays for it.
            let staged = device.backend().memory().is_some() && !matches!(kernel, Kernel::Gemm(_));
            all.extend(
                [false, true]
                    .into_iter()
                    .skip(usize::from(!staged))
                    .map(|resident| kernel.series(device, resident, common.precision)),
            );
            bar.inc(1);
        }
        text += &format!("{}\n", kernel.label());
        for series in &all {
            if let Some(error) =
                series.seconds.as_ref().err().filter(|error| error.kind() != ErrorKind::Refused)
            {
                return Err(error.clone().into());
            }
            text += &format!("  {}\n", series.summary(&all[0]).trim_end());
            rows.push(series.to_json(kernel, &all[0]));
        }
    }
    drop(bar);
    if arguments.json {
        let devices: Vec<_> = devices.iter().map(|device| json!({"backend": device.backend().address(), "device": device.hardware()})).collect();
        return print_json(
            &json!({"dtype": dtype, "fast_mode": common.fast_mode, "devices": devices, "results": rows}),
        );
    }
    write_to(None, |out| {
        devices.iter().try_for_each(|device| {
            writeln!(out, "{:<10}{}", device.backend().address(), device.hardware())
        })?;
        write!(out, "\n{text}")
    })
}
