//! Choosing a backend for a problem.

use std::sync::OnceLock;
use std::time::Instant;

use tercet_core::{Complex64, DType, Real, Result, Scalar, View};

use crate::sparse::Matrix;
use crate::tb::Model;
use crate::trace::Function;
use crate::{ComputeBackend, Device, DeviceBuilder, ThreadCount, linalg};

/// Work that the CPU finishes sooner than this is not worth opening a GPU for.
const SECONDS_WORTH_A_GPU: f64 = 1e-3;

/// The estimates are rough, so a GPU must promise this share of the CPU's time, or less.
const MARGIN: f64 = 0.7;

/// The share of a GPU's probed rate that its kernels reach, by this module's count of operations.
const GPU_EFFICIENCY: f64 = 0.1;

/// The host waits for a GPU about this often in a call.
const WAITS: f64 = 6.0;

/// One dependent step of one GPU thread.
const SECONDS_A_SEQUENTIAL_STEP: f64 = 1e-6;

/// What a solver, or reading and writing, adds to each evaluation.
const OPERATIONS_AROUND_A_FUNCTION: f64 = 20.0;

/// The trips that a function's loop is taken to need.
const ASSUMED_TRIPS: u32 = 20;

/// The size of a problem whose arrays are on the host, for [`select_backend`].
#[derive(Clone, Debug, PartialEq)]
pub struct Workload {
    dtype: DType,
    /// Of the matrices to diagonalise, or 0.
    order: usize,
    members: usize,
    /// For each member.
    flops: f64,
    /// For each member, both ways together.
    bytes: f64,
    needs_host: bool,
}

impl Workload {
    /// `batch` Hermitian matrices of this order, with eigenvectors.
    pub fn eigh<T: Scalar>(order: usize, batch: usize) -> Self {
        Self::solving(T::DTYPE, order, batch, true)
    }

    /// The same without eigenvectors.
    pub fn eigvalsh<T: Scalar>(order: usize, batch: usize) -> Self {
        Self::solving(T::DTYPE, order, batch, false)
    }

    /// A model's `H(k)` at this many k-points.
    pub fn hamiltonian<R: Real>(model: &Model, points: usize) -> Self {
        Self::at_points::<R>(model, Self::eigh::<R::Complex>(0, points), 2 * model.orbitals())
    }

    /// Its bands there.
    pub fn bands<R: Real>(model: &Model, points: usize) -> Self {
        Self::at_points::<R>(model, Self::eigvalsh::<R::Complex>(model.orbitals(), points), 1)
    }

    /// Its bands and states there.
    pub fn states<R: Real>(model: &Model, points: usize) -> Self {
        Self::at_points::<R>(
            model,
            Self::eigh::<R::Complex>(model.orbitals(), points),
            1 + 2 * model.orbitals(),
        )
    }

    /// A function that is evaluated about `evaluations` times for each of `members`.
    pub fn function<R: Real>(function: &Function<'_>, members: usize, evaluations: usize) -> Self {
        let flops = (function.tape().cost_with_trips(ASSUMED_TRIPS) + OPERATIONS_AROUND_A_FUNCTION)
            * evaluations as f64;
        let bytes = ((function.inputs() + function.outputs()) * R::DTYPE.size()) as f64;
        let needs_host = function.tape().calls_host();
        Self { dtype: R::DTYPE, order: 0, members, flops, bytes, needs_host }
    }

    /// Chebyshev moments of a sparse matrix, for this many vectors.
    pub fn moments<T: Scalar>(h: &Matrix<T>, num_moments: usize, num_vectors: usize) -> Self {
        let (entries, parts) = (h.nnz() as f64, T::DTYPE.parts() as f64);
        let flops = (parts * entries + 3.0 * h.shape()[0] as f64) * parts * num_moments as f64;
        let bytes = entries * (4 + T::DTYPE.size()) as f64 / num_vectors.max(1) as f64;
        Self { dtype: T::DTYPE, order: 0, members: num_vectors, flops, bytes, needs_host: false }
    }

    /// Fourier transforms of `batch` arrays with this many points each.
    pub fn fft<T: Scalar>(points: usize, batch: usize) -> Self {
        let flops = 2.5 * (T::DTYPE.parts() * points) as f64 * (points.max(2) as f64).log2();
        Self::streaming::<T>(batch, flops, 2.0 * points as f64)
    }

    /// `batch` products of an `m × k` and a `k × n` matrix.
    pub fn matmul<T: Scalar>([m, k, n]: [usize; 3], batch: usize) -> Self {
        let [rows, k, n] = [m.max(1), k, n].map(|size| size as f64);
        let flops = 2.0 * T::DTYPE.parts().pow(2) as f64 * k * n;
        Self::streaming::<T>(batch.saturating_mul(m), flops, k + n + k * n / rows)
    }

    fn streaming<T: Scalar>(members: usize, flops: f64, elements: f64) -> Self {
        let bytes = elements * T::DTYPE.size() as f64;
        Self { dtype: T::DTYPE, order: 0, members, flops, bytes, needs_host: false }
    }

    /// The Bloch sum and then `solving`, with a result of this many reals for each orbital.
    fn at_points<R: Real>(model: &Model, solving: Self, reals: usize) -> Self {
        let (n, cells) = (model.orbitals() as f64, model.cells().len() as f64);
        let bytes = (n * reals as f64 + model.dimensions() as f64) * R::DTYPE.size() as f64;
        Self { flops: solving.flops + cells * (4.0 * n * n + 30.0), bytes, ..solving }
    }

    fn solving(dtype: DType, order: usize, members: usize, vectors: bool) -> Self {
        let (n, arrays) = (order as f64, if vectors { 2.0 } else { 1.0 });
        let cubic = if dtype.is_complex() { 6.0 } else { 2.0 } * if vectors { 3.0 } else { 1.0 };
        // The square roots and divisions of the iteration count as many operations each.
        Self {
            dtype,
            order,
            members,
            flops: n * n * (250.0 + cubic * n),
            bytes: arrays * n * n * dtype.size() as f64,
            needs_host: false,
        }
    }
}

/// A backend, and why it was chosen.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Choice {
    /// The backend to open.
    pub backend: ComputeBackend,
    /// The reason, in words.
    pub reason: String,
}

/// What the rule knows of the host.
struct Host {
    backend: ComputeBackend,
    threads: usize,
    /// For each thread, in double precision.
    flops: f64,
}

/// What it knows of a GPU.
struct Candidate {
    name: String,
    single_flops: f64,
    double_flops: Option<f64>,
    transfer_bytes: f64,
    latency: f64,
}

/// The backend that should be fastest for a workload, from rates measured on this machine.
///
/// Only large work makes it open the GPU. It never chooses a software device, or narrows a type.
pub fn select_backend(workload: &Workload) -> Choice {
    Device::builder().select(workload)
}

impl DeviceBuilder {
    /// [`select_backend`], for the devices that these settings would open.
    pub fn select(&self, workload: &Workload) -> Choice {
        let backend =
            if cfg!(feature = "cpu") { ComputeBackend::CpuMulti } else { ComputeBackend::Serial };
        let threads = if cfg!(feature = "cpu") { self.threads.resolve().unwrap_or(1) } else { 1 };
        let choice =
            choose(workload, &Host { backend, threads, flops: host_flops(backend) }, || {
                self.candidate(workload)
            });
        tracing::info!("{}", choice.reason);
        choice
    }

    /// Opens the backend that [`select`](Self::select) chooses. Its records carry the reason.
    pub fn open_for(&self, workload: &Workload) -> Result<Device> {
        let choice = self.select(workload);
        Ok(Device(self.open(choice.backend)?.with_reason(&choice.reason)))
    }

    #[cfg(gpu)]
    fn candidate(&self, workload: &Workload) -> Result<Candidate> {
        let device = crate::gpu::find("gpu", self.wanted)?.open()?;
        device.admit_order("auto", workload.dtype, workload.order)?;
        let tercet_gpu::Rates { single_flops, double_flops, transfer_bytes, latency } =
            device.rates();
        Ok(Candidate {
            name: device.description().name.clone(),
            single_flops,
            double_flops,
            transfer_bytes,
            latency,
        })
    }

    #[cfg(not(gpu))]
    fn candidate(&self, _: &Workload) -> Result<Candidate> {
        Err(crate::kind::not_built("gpu"))
    }
}

/// Times a few small matrices on this thread, once.
fn host_flops(backend: ComputeBackend) -> f64 {
    const ORDER: usize = 12;
    const BATCH: usize = 32;
    static RATE: OnceLock<f64> = OnceLock::new();
    let measure = || -> Result<f64> {
        let device = Device::builder().threads(ThreadCount::Fixed(1)).open(backend)?;
        let data: Vec<_> = (0..BATCH * ORDER * ORDER)
            .map(|index| Complex64::cis((index * index) as f64))
            .collect();
        let mut best = f64::INFINITY;
        for _ in 0..4 {
            let start = Instant::now();
            linalg::eigh(
                &device,
                View::from_slice(&data, [BATCH, ORDER, ORDER])?,
                &linalg::EighOptions::default().triangle(linalg::Triangle::Lower),
            )?;
            best = best.min(start.elapsed().as_secs_f64());
        }
        Ok(Workload::eigh::<Complex64>(ORDER, BATCH).flops * BATCH as f64 / best)
    };
    // Measured outside the lock, which a `fork` could otherwise copy while it is held.
    RATE.get().copied().unwrap_or_else(|| {
        let rate = measure().unwrap_or(f64::INFINITY);
        *RATE.get_or_init(|| rate)
    })
}

/// The rule.
fn choose(workload: &Workload, host: &Host, gpu: impl FnOnce() -> Result<Candidate>) -> Choice {
    let Workload { dtype, order, members, .. } = *workload;
    let (flops, bytes) = (workload.flops * members as f64, workload.bytes * members as f64);
    let lanes = if dtype.is_double() { 1.0 } else { 2.0 };
    let on_host = flops / (host.flops * lanes * host.threads.min(members.max(1)) as f64);
    let pick = |backend: ComputeBackend, why: String| Choice {
        backend,
        reason: format!("auto chose {}: {why}", backend.name()),
    };
    if workload.needs_host {
        return pick(host.backend, "only the host can call a host function".to_owned());
    }
    if on_host < SECONDS_WORTH_A_GPU {
        return pick(
            host.backend,
            format!("about {:.2} ms of work would not repay a GPU", 1e3 * on_host),
        );
    }
    let gpu = match gpu() {
        Ok(gpu) => gpu,
        Err(missing) => return pick(host.backend, format!("no GPU can run it ({missing})")),
    };
    let Some(rate) = (if dtype.is_double() { gpu.double_flops } else { Some(gpu.single_flops) })
    else {
        return pick(host.backend, format!("{} has no float64", gpu.name));
    };
    // However idle the device, one matrix's rotations and reflections follow one another.
    let computing =
        (flops / (rate * GPU_EFFICIENCY)).max((order as f64).powi(2) * SECONDS_A_SEQUENTIAL_STEP);
    let moving = WAITS * gpu.latency + bytes / gpu.transfer_bytes;
    let why = format!(
        "about {:.1} ms on the host, and on {} {:.1} ms of work and {:.1} ms of transfers",
        1e3 * on_host,
        gpu.name,
        1e3 * computing,
        1e3 * moving
    );
    pick(
        if computing + moving < MARGIN * on_host { ComputeBackend::Gpu } else { host.backend },
        why,
    )
}

#[cfg(test)]
mod tests {
    use tercet_core::Complex32;

    use super::*;
    use crate::ComputeBackend::{CpuMulti, Gpu};

    /// TFLOP/s in single and double precision, and GB/s to the host.
    type Described = (f64, Option<f64>, f64);

    const DATA_CENTRE: Described = (50.0, Some(25.0), 10.0);
    const CONSUMER: Described = (20.0, Some(0.3), 10.0);
    const INTEGRATED: Described = (1.0, None, 10.0);

    fn on_eight_cores(workload: &Workload, (single, double, link): Described) -> Choice {
        choose(workload, &Host { backend: CpuMulti, threads: 8, flops: 3e10 }, || {
            let double_flops = double.map(|rate| rate * 1e12);
            Ok(Candidate {
                name: "the card".into(),
                single_flops: single * 1e12,
                double_flops,
                transfer_bytes: link * 1e9,
                latency: 1e-4,
            })
        })
    }

    fn silicon_like() -> Model {
        let cells: Vec<[i32; 1]> = (-150..=150).map(|cell| [cell]).collect();
        let hoppings =
            View::from_slice(&[Complex64::ONE], [1]).and_then(|one| one.broadcast([301, 4, 4]));
        Model::new(&cells, hoppings.unwrap(), &Default::default()).unwrap()
    }

    #[test]
    fn a_data_centre_card_takes_work_that_outweighs_its_transfers() {
        let backend = |workload| on_eight_cores(&workload, DATA_CENTRE).backend;
        assert_eq!(backend(Workload::bands::<f64>(&silicon_like(), 1_000_000)), Gpu);
        assert_eq!(backend(Workload::eigh::<Complex64>(128, 10_000)), Gpu);
        assert_eq!(backend(Workload::eigh::<Complex64>(4, 10_000_000)), CpuMulti);
        assert_eq!(backend(Workload::eigh::<Complex64>(1000, 1)), CpuMulti);
    }

    #[test]
    fn a_consumer_card_takes_single_precision_only() {
        let backend = |workload| on_eight_cores(&workload, CONSUMER).backend;
        assert_eq!(backend(Workload::bands::<f32>(&silicon_like(), 1_000_000)), Gpu);
        assert_eq!(backend(Workload::bands::<f64>(&silicon_like(), 1_000_000)), CpuMulti);
    }

    #[test]
    fn an_integrated_gpu_loses_at_every_size_and_is_never_asked_to_narrow() {
        for batch in [1, 1_000, 1_000_000, 1_000_000_000] {
            assert_eq!(
                on_eight_cores(&Workload::eigh::<Complex32>(32, batch), INTEGRATED).backend,
                CpuMulti
            );
        }
        assert!(
            on_eight_cores(&Workload::eigh::<f64>(32, 100_000), INTEGRATED)
                .reason
                .contains("has no float64")
        );
    }

    #[test]
    fn small_work_does_not_open_a_gpu() {
        let host = Host { backend: CpuMulti, threads: 1, flops: 3e10 };
        assert_eq!(
            choose(&Workload::eigh::<f64>(4, 100), &host, || panic!("opened")).backend,
            CpuMulti
        );
    }
}
