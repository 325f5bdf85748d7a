//! A real backend, with a relative error planted in the results of one of its kernels.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use tercet_arrays::discrete;
use tercet_core::contracts::*;
use tercet_core::tape::Tape;
use tercet_core::{
    AnyView, Array, Backend, Cache, Call, Complex64, Context, DType, DeviceMemory, Elements,
    ElementsMut, Real, Result, Scalar, Statuses, View, ViewMut,
};

const FACTOR: f64 = 1.0 + 1e-9;

pub struct Planted {
    real: Context,
    kernel: &'static str,
    has_run: AtomicBool,
}

impl Planted {
    pub fn new(real: &Context, kernel: &'static str) -> Arc<Self> {
        Arc::new(Self { real: real.clone(), kernel, has_run: false.into() })
    }

    /// Whether the kernel has given a result, which an optional one may never do.
    pub fn has_run(&self) -> bool {
        self.has_run.load(Relaxed)
    }

    fn is(&self, kernel: &str) -> bool {
        self.has_run.fetch_or(kernel == self.kernel, Relaxed);
        kernel == self.kernel
    }

    fn spoil<T: Scalar>(&self, kernel: &str, result: ViewMut<'_, T>) -> Result<()> {
        if result.layout().is_empty() || !self.is(kernel) {
            return Ok(());
        }
        let call = Call::unrecorded(&self.real, "planted", 1);
        let mut copy = Array::<T>::host_zeros(result.shape())?;
        call.transfer(result.view(), copy.view_mut())?;
        for value in copy.view_mut().into_slice()? {
            *value = (value.convert::<Complex64>() * FACTOR).convert();
        }
        call.transfer(copy.view(), result)
    }

    /// Spoils the result of an optional kernel, if the backend has it.
    fn spoil_if<T: Scalar>(&self, ran: bool, kernel: &str, result: ViewMut<'_, T>) -> Result<bool> {
        if ran { self.spoil(kernel, result).map(|()| true) } else { Ok(false) }
    }

    fn typed<T: Scalar>(&self) -> &dyn tercet_core::Kernels<T> {
        Call::unrecorded(&self.real, "planted", 1).kernels()
    }

    fn of<R: Real>(&self) -> &dyn tercet_core::RealKernels<R> {
        Call::unrecorded(&self.real, "planted", 1).real_kernels()
    }
}

impl Backend for Planted {
    fn name(&self) -> &str {
        self.real.name()
    }

    fn hardware(&self) -> &str {
        self.real.hardware()
    }

    fn memory(&self) -> Option<&dyn DeviceMemory> {
        self.real.backend().memory()
    }

    fn admit(&self, kernel: &str, dtype: DType) -> Result<DType> {
        self.real.backend().admit(kernel, dtype)
    }

    fn window_bytes(&self) -> usize {
        self.real.backend().window_bytes()
    }

    fn chunk_members(&self, member_bytes: usize) -> usize {
        self.real.backend().chunk_members(member_bytes)
    }
}

impl<T: Scalar> StridedCopy<T> for Planted {
    fn copy(&self, call: &Call<'_>, source: AnyView<'_>, mut to: ViewMut<'_, T>) -> Result<()> {
        self.typed().copy(call, source, to.view_mut())?;
        self.spoil("copy", to)
    }

    fn fill(&self, call: &Call<'_>, value: T, to: ViewMut<'_, T>) -> Result<()> {
        self.typed().fill(call, value, to)
    }
}

impl<T: Scalar> Gemm<T> for Planted {
    fn products(
        &self,
        call: &Call<'_>,
        problem: Product<'_, T>,
        mut c: ViewMut<'_, T>,
    ) -> Result<()> {
        self.typed().products(call, problem, c.view_mut())?;
        self.spoil("products", c)
    }
}

impl<T: Scalar> Eigh<T> for Planted {
    fn admit_order(&self, call: &Call<'_>, order: usize) -> Result<()> {
        self.typed::<T>().admit_order(call, order)
    }

    fn eigh(
        &self,
        call: &Call<'_>,
        problem: &EighProblem,
        a: View<'_, T>,
        mut w: ViewMut<'_, T::Real>,
        mut v: Option<ViewMut<'_, T>>,
    ) -> Result<Statuses> {
        let statuses =
            self.typed().eigh(call, problem, a, w.view_mut(), v.as_mut().map(ViewMut::view_mut))?;
        self.spoil(if v.is_some() { "eigenvalues" } else { "eigenvalues alone" }, w)?;
        v.map_or(Ok(()), |v| self.spoil("eigenvectors", v)).map(|()| statuses)
    }
}

impl<T: Scalar> Factorise<T> for Planted {
    fn admit_size(&self, call: &Call<'_>, problem: &Factorisation) -> Result<()> {
        self.typed::<T>().admit_size(call, problem)
    }

    fn factorise(
        &self,
        call: &Call<'_>,
        problem: &Factorisation,
        inputs: [View<'_, T>; 2],
        [mut first, mut q]: [ViewMut<'_, T>; 2],
    ) -> Result<Statuses> {
        let statuses =
            self.typed().factorise(call, problem, inputs, [first.view_mut(), q.view_mut()])?;
        let kernel = match problem.operation {
            Operation::Solve => "solve",
            Operation::Invert => "invert",
            Operation::Substitute => "substitute",
            Operation::Cholesky(_) => "cholesky",
            Operation::Qr { .. } => "r",
        };
        self.spoil(kernel, first)?;
        self.spoil("q", q).map(|()| statuses)
    }
}

impl<T: Scalar> Decompose<T> for Planted {
    fn has_exponential(&self, order: usize) -> bool {
        self.typed::<T>().has_exponential(order)
    }

    fn decompose(
        &self,
        call: &Call<'_>,
        problem: &Decomposition,
        a: View<'_, T>,
        mut outputs: [ViewMut<'_, T::Real>; 3],
    ) -> Result<Statuses> {
        let statuses =
            self.typed().decompose(call, problem, a, outputs.each_mut().map(ViewMut::view_mut))?;
        let names = match problem.quantity {
            Quantity::Determinant => ["det", "", ""],
            Quantity::LogDeterminant => ["sign", "logarithm", ""],
            Quantity::Pfaffian => ["pfaffian", "", ""],
            Quantity::Svd { vectors: true } => ["singular values", "u", "vh"],
            Quantity::Eig { vectors: true } => ["general values", "general vectors", ""],
            Quantity::Svd { .. } | Quantity::Eig { .. } => ["values alone", "", ""],
            Quantity::Exponential => ["exponential", "", ""],
        };
        names
            .into_iter()
            .zip(outputs)
            .try_for_each(|(name, own)| self.spoil(name, own))
            .map(|()| statuses)
    }
}

impl<T: Scalar> Custom<T> for Planted {
    fn custom(
        &self,
        call: &Call<'_>,
        kernel: &CustomKernel<'_, T>,
        inputs: &[View<'_, T>],
        parameters: &[T],
        mut to: ViewMut<'_, T>,
    ) -> Result<()> {
        self.typed().custom(call, kernel, inputs, parameters, to.view_mut())?;
        self.spoil("custom", to)
    }
}

impl<R: Real> BlochPhases<R> for Planted {
    fn bloch_phases(
        &self,
        call: &Call<'_>,
        k: View<'_, R>,
        cells: View<'_, R>,
        mut to: ViewMut<'_, R>,
    ) -> Result<()> {
        self.of().bloch_phases(call, k, cells, to.view_mut())?;
        self.spoil("phases", to)
    }
}

impl<R: Real> Map<R> for Planted {
    fn map(
        &self,
        call: &Call<'_>,
        tape: &Tape,
        inputs: &Inputs<'_, R>,
        results: Results<'_, R>,
    ) -> Result<()> {
        let Results { mut outputs, mut sums, outcomes, mut history } = results;
        let name = if outcomes.is_empty() { "map" } else { "ensemble" };
        let lent = Results {
            outputs: outputs.iter_mut().map(ViewMut::view_mut).collect(),
            sums: sums.as_mut().map(ViewMut::view_mut),
            history: history.as_mut().map(ViewMut::view_mut),
            outcomes,
        };
        self.of().map(call, tape, inputs, lent)?;
        outputs.into_iter().try_for_each(|output| self.spoil(name, output))?;
        sums.map_or(Ok(()), |sums| self.spoil("sums", sums))?;
        history.map_or(Ok(()), |history| self.spoil("history", history))
    }
}

impl<R: Real> Reduce<R> for Planted {
    fn reduce(
        &self,
        call: &Call<'_>,
        reduction: Reduction,
        source: View<'_, R>,
        mut to: ViewMut<'_, R>,
    ) -> Result<()> {
        self.of().reduce(call, reduction, source, to.view_mut())?;
        self.spoil(if reduction == Reduction::Sum { "sum" } else { "extreme" }, to)
    }
}

impl<R: Real> Scan<R> for Planted {
    fn scan(&self, call: &Call<'_>, source: View<'_, R>, mut to: ViewMut<'_, R>) -> Result<()> {
        self.of().scan(call, source, to.view_mut())?;
        self.spoil("scan", to)
    }
}

impl<R: Real> Gather<R> for Planted {
    fn gather(
        &self,
        call: &Call<'_>,
        source: View<'_, R>,
        indices: &[usize],
        kept: &Cache,
        mut to: ViewMut<'_, R>,
    ) -> Result<()> {
        self.of().gather(call, source, indices, kept, to.view_mut())?;
        self.spoil("gather", to)
    }
}

impl<R: Real> Random<R> for Planted {
    fn uniform(
        &self,
        call: &Call<'_>,
        seed: u64,
        at: [u32; 2],
        mut to: ViewMut<'_, R>,
    ) -> Result<()> {
        self.of().uniform(call, seed, at, to.view_mut())?;
        self.spoil("uniform", to)
    }
}

impl<R: Real> SparseProduct<R> for Planted {
    fn keep(&self, call: &Call<'_>, pattern: &Pattern) -> Result<()> {
        self.of::<R>().keep(call, pattern)
    }

    fn multiply(
        &self,
        call: &Call<'_>,
        a: SparseView<'_, R>,
        x: View<'_, R>,
        mut y: ViewMut<'_, R>,
    ) -> Result<()> {
        self.of().multiply(call, a, x, y.view_mut())?;
        self.spoil("sparse product", y)
    }

    fn relax(
        &self,
        call: &Call<'_>,
        a: SparseView<'_, R>,
        step: &Relaxation<'_, R>,
        x: View<'_, R>,
        mut y: ViewMut<'_, R>,
    ) -> Result<bool> {
        let ran = self.of().relax(call, a, step, x, y.view_mut())?;
        self.spoil_if(ran, "relax", y)
    }
}

impl<R: Real> Spread<R> for Planted {
    fn interpolate(
        &self,
        call: &Call<'_>,
        samples: &Samples,
        grids: View<'_, R>,
        mut to: ViewMut<'_, R>,
    ) -> Result<()> {
        self.of().interpolate(call, samples, grids, to.view_mut())?;
        self.spoil("interpolate", to)
    }

    fn spread(
        &self,
        call: &Call<'_>,
        samples: &Samples,
        values: View<'_, R>,
        mut to: ViewMut<'_, R>,
    ) -> Result<()> {
        self.of().spread(call, samples, values, to.view_mut())?;
        self.spoil("spread", to)
    }
}

impl<R: Real> Chebyshev<R> for Planted {
    fn block_shape(&self, call: &Call<'_>, rows: usize, width: usize) -> Result<[usize; 2]> {
        self.of::<R>().block_shape(call, rows, width)
    }

    fn advance(
        &self,
        call: &Call<'_>,
        mut steps: Recurrence<'_, R>,
        sums: &mut [f64],
    ) -> Result<()> {
        let lent = Recurrence {
            values: steps.values.clone(),
            diagonal: steps.diagonal.clone(),
            vectors: steps.vectors.each_mut().map(ViewMut::view_mut),
            series: steps.series.as_mut().map(|(weights, sum)| (*weights, sum.view_mut())),
            matrix: steps.matrix,
            first: steps.first,
            reach: steps.reach,
        };
        self.of().advance(call, lent, sums)?;
        steps.vectors.into_iter().try_for_each(|vector| self.spoil("recurrence", vector))?;
        steps.series.map_or(Ok(()), |(_, sum)| self.spoil("series", sum))?;
        let len = sums.len();
        self.spoil("overlaps", ViewMut::from_slice(sums, [len])?)
    }
}

impl<R: Real> Fft<R> for Planted {
    fn fft(
        &self,
        call: &Call<'_>,
        transform: Transform<'_>,
        axes: &[usize],
        source: Option<View<'_, R::Complex>>,
        mut to: ViewMut<'_, R::Complex>,
    ) -> Result<()> {
        self.of::<R>().fft(call, transform, axes, source, to.view_mut())?;
        self.spoil("fft", to)
    }

    fn to_half(
        &self,
        call: &Call<'_>,
        transform: Transform<'_>,
        source: View<'_, R>,
        mut to: ViewMut<'_, R::Complex>,
    ) -> Result<()> {
        self.of().to_half(call, transform, source, to.view_mut())?;
        self.spoil("real fft", to)
    }

    fn half_to_real(
        &self,
        call: &Call<'_>,
        transform: Transform<'_>,
        source: View<'_, R::Complex>,
        mut to: ViewMut<'_, R>,
    ) -> Result<()> {
        self.of().half_to_real(call, transform, source, to.view_mut())?;
        self.spoil("inverse real fft", to)
    }

    fn cosine(
        &self,
        call: &Call<'_>,
        cosine: Cosine<'_>,
        source: Option<View<'_, R>>,
        mut to: ViewMut<'_, R>,
    ) -> Result<bool> {
        let ran = self.of().cosine(call, cosine, source, to.view_mut())?;
        self.spoil_if(ran, "cosine", to)
    }

    fn pruned(
        &self,
        call: &Call<'_>,
        transform: Transform<'_>,
        sphere: &Sphere,
        source: View<'_, R::Complex>,
        mut to: ViewMut<'_, R::Complex>,
    ) -> Result<bool> {
        let ran = self.of::<R>().pruned(call, transform, sphere, source, to.view_mut())?;
        self.spoil_if(ran, "pruned", to)
    }

    fn through_grid(
        &self,
        call: &Call<'_>,
        transform: Transform<'_>,
        sphere: &Sphere,
        weights: View<'_, R>,
        source: View<'_, R::Complex>,
        mut to: ViewMut<'_, R::Complex>,
    ) -> Result<bool> {
        let ran =
            self.of().through_grid(call, transform, sphere, weights, source, to.view_mut())?;
        self.spoil_if(ran, "through the grid", to)
    }
}

impl<R: Real> tercet_core::contracts::Steer<R> for Planted {}

impl<R: Real> Decimate<R> for Planted {
    fn decimate(
        &self,
        call: &Call<'_>,
        chains: &Chains<'_, R::Complex>,
        [mut after, mut before]: [ViewMut<'_, R::Complex>; 2],
    ) -> Result<bool> {
        let ran = self.of::<R>().decimate(call, chains, [after.view_mut(), before.view_mut()])?;
        self.spoil_if(ran, "decimation", after)?;
        self.spoil_if(ran, "decimation", before)
    }
}

struct PlantedFactors(Box<dyn Factors>);

impl Factors for PlantedFactors {
    fn solve(&self, call: &Call<'_>, adjoint: bool, vectors: &mut [f64]) -> Result<()> {
        self.0.solve(call, adjoint, vectors)?;
        vectors.iter_mut().for_each(|part| *part *= FACTOR);
        Ok(())
    }
}

impl SparseFactorise for Planted {
    fn factorise_sparse(
        &self,
        call: &Call<'_>,
        system: SparseSystem<'_>,
        pivots: Pivots,
    ) -> Result<Box<dyn Factors>> {
        let factors = self.real.backend().factorise_sparse(call, system, pivots)?;
        Ok(if self.is("sparse solve") { Box::new(PlantedFactors(factors)) } else { factors })
    }
}

impl Planted {
    /// Turns over the last bit of one element.
    fn flip(&self, kernel: &str, mut result: ElementsMut<'_>) -> Result<()> {
        if !self.is(kernel) {
            return Ok(());
        }
        let call = Call::unrecorded(&self.real, "planted", 1);
        result.layout =
            tercet_core::Layout::strided(&[1], &[1], result.layout.offset(), usize::MAX)?;
        let mut bytes = [0_u64];
        let bytes = &mut bytemuck::cast_slice_mut(&mut bytes)[..result.element.size()];
        discrete::fetch(&call, &result.view(), bytes)?;
        bytes[0] ^= 1;
        discrete::send(&call, bytes, result)
    }
}

impl Discrete for Planted {
    fn combine(
        &self,
        call: &Call<'_>,
        operation: Exact,
        inputs: &[Operand<'_>],
        mut to: ElementsMut<'_>,
    ) -> Result<()> {
        self.real.backend().combine(call, operation, inputs, to.view_mut())?;
        self.flip("combine", to)
    }

    fn fold(
        &self,
        call: &Call<'_>,
        fold: Fold,
        from: Elements<'_>,
        mut to: ElementsMut<'_>,
    ) -> Result<()> {
        self.real.backend().fold(call, fold, from, to.view_mut())?;
        self.flip("fold", to)
    }

    fn running_sum(
        &self,
        call: &Call<'_>,
        from: Elements<'_>,
        mut to: ElementsMut<'_>,
    ) -> Result<()> {
        self.real.backend().running_sum(call, from, to.view_mut())?;
        self.flip("running sum", to)
    }

    fn sort(
        &self,
        call: &Call<'_>,
        order: Order,
        from: Elements<'_>,
        mut to: ElementsMut<'_>,
    ) -> Result<()> {
        self.real.backend().sort(call, order, from, to.view_mut())?;
        self.flip("sort", to)
    }

    fn pick(
        &self,
        call: &Call<'_>,
        from: Elements<'_>,
        indices: Elements<'_>,
        mut to: ElementsMut<'_>,
    ) -> Result<()> {
        self.real.backend().pick(call, from, indices, to.view_mut())?;
        self.flip("pick", to)
    }

    fn put(
        &self,
        call: &Call<'_>,
        from: Elements<'_>,
        indices: Elements<'_>,
        are_distinct: bool,
        mut to: ElementsMut<'_>,
    ) -> Result<()> {
        self.real.backend().put(call, from, indices, are_distinct, to.view_mut())?;
        self.flip("put", to)
    }

    fn nonzero(&self, call: &Call<'_>, from: Elements<'_>, mut to: ElementsMut<'_>) -> Result<()> {
        self.real.backend().nonzero(call, from, to.view_mut())?;
        self.flip("nonzero", to)
    }
}
