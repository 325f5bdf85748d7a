//! The Lindhard susceptibility as products over pairs of states, and the RPA on top.

mod operators;
mod pairs;
mod sum;

use operators::Operators;
use pairs::Pairs;
use sum::Sum;
use tercet_arrays::temporary::Temporary;
use tercet_core::{
    Array, Call, Context, DType, Error, OnError, Reader, Real, Result, Scalar, View, ViewMut,
};
use tercet_linalg::factorise::{SolveOptions, solve_into};
use tercet_linalg::stack::{add_product, chunk, epsilon, fetch, identity, mapped};
use tercet_program::Function;

use super::Model;
use super::bands::States;
use super::bloch::BlochSum;
use super::occupation::{FermiLevel, Heat, check_state};

const KERNEL: &str = "susceptibility";

/// This many wave vectors share one pass over the k-points, which bounds the memory of their sums.
const WAVE_VECTORS: usize = 4096;

/// The state in which [`Model::susceptibility`] is taken.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct SusceptibilityOptions {
    temperature: f64,
    eta: f64,
    mu: FermiLevel,
    phases: Option<bool>,
}

impl SusceptibilityOptions {
    /// A temperature and a broadening in units of energy. Each may be 0.
    pub fn new(temperature: f64, eta: f64) -> Self {
        Self { temperature, eta, mu: 0.0.into(), phases: None }
    }

    /// The chemical potential: by default 0.
    #[must_use]
    pub fn mu(self, mu: impl Into<FermiLevel>) -> Self {
        Self { mu: mu.into(), ..self }
    }

    /// Whether `Aₘₙ` gains the factor `e^{−iπq·(τₘ + τₙ)}` from the orbitals' positions, and `B` its conjugate.
    ///
    /// By default it does if the model has positions. An operator that is not Hermitian may already hold such
    /// factors, so it is then refused until this is set.
    #[must_use]
    pub fn phases(self, phases: bool) -> Self {
        Self { phases: Some(phases), ..self }
    }
}

/// The numbers of a call, in units of a power of two near the bands' size, so that no square leaves the type's range.
struct Setting {
    unit: f64,
    mu: f64,
    eta: f64,
    heat: Heat,
    energies: Vec<f64>,
    /// The ε of the levels.
    epsilon: f64,
    phases: Option<bool>,
}

impl Model {
    /// The retarded `χᵢⱼ(q, ω) = meanₖ Σ (fₐ − f_b)⟨a|Aᵢ|b⟩⟨b|Bⱼ|a⟩/(ω + eₐ − e_b + iη)`, with `a` at `k` and `b` at `k + q`.
    ///
    /// `q` and `k` are fractional, of shape `(…, d)`, and `operators` are the stacks `A` and `B`, each `(count, n, n)`.
    /// The result has `q`'s leading axes and then `(energies, A, B)`, and lies where `k` does. At `ω = η = 0`
    /// equal energies take the slope of `f`. Memory does not grow with `k`.
    pub fn susceptibility<R: Real>(
        &self,
        device: &Context,
        q: View<'_, R>,
        energies: &[f64],
        operators: [View<'_, R::Complex>; 2],
        k: View<'_, R>,
        options: &SusceptibilityOptions,
    ) -> Result<Array<R::Complex>> {
        let shape = self.response_shape(&q, energies, &operators, &k)?;
        let mut chi = Call::unrecorded(device, KERNEL, 1).allocate_beside(&k, &shape)?;
        self.susceptibility_into(device, q, energies, operators, k, chi.view_mut(), options)?;
        Ok(chi)
    }

    /// [`susceptibility`](Self::susceptibility), into the caller's contiguous output.
    #[expect(clippy::too_many_arguments, reason = "they are those of the formula")]
    pub fn susceptibility_into<R: Real>(
        &self,
        device: &Context,
        q: View<'_, R>,
        energies: &[f64],
        operators: [View<'_, R::Complex>; 2],
        k: View<'_, R>,
        chi: ViewMut<'_, R::Complex>,
        options: &SusceptibilityOptions,
    ) -> Result<()> {
        let shape = self.response_shape(&q, energies, &operators, &k)?;
        let SusceptibilityOptions { temperature, eta, mu, phases } = *options;
        check_state(KERNEL, mu, temperature)?;
        if !(eta >= 0.0 && eta.is_finite() && energies.iter().all(|energy| energy.is_finite())) {
            return Err(Error::invalid(format!(
                "{KERNEL}: the energies and eta must be finite, and eta, which is {eta}, not negative."
            )));
        }
        let members =
            (k.layout().len() / self.dimensions()) * (q.layout().len() / self.dimensions());
        let call = Call::begin(device, KERNEL, R::Complex::DTYPE, members)?;
        self.admit::<R>(&call)?;
        call.check_shape("susceptibility", chi.shape(), &shape, &[])?;
        call.check_place(chi.buffer())?;
        if chi.layout().is_empty() {
            return Ok(());
        }
        let (reach, epsilon) = (self.reach()?, epsilon::<R>(&call)?);
        let scale =
            [reach, mu.energy.abs(), temperature, eta].into_iter().find(|own| own.is_normal());
        let unit = scale.map_or(1.0, |scale| scale.log2().round().exp2());
        let mu = FermiLevel { energy: mu.energy / unit, width: mu.width / unit, ..mu };
        let setting = Setting {
            unit,
            mu: mu.energy,
            eta: eta / unit,
            heat: Heat::new(temperature / unit, mu, reach / unit, epsilon),
            energies: energies.iter().map(|energy| energy / unit).collect(),
            epsilon,
            phases,
        };
        if call.backend().admit(KERNEL, DType::F64).is_ok_and(DType::is_double) {
            self.respond::<R, f64>(&call, &setting, q, operators, k, chi)
        } else {
            self.respond::<R, R>(&call, &setting, q, operators, k, chi)
        }
    }

    fn response_shape<R: Real>(
        &self,
        q: &View<'_, R>,
        energies: &[f64],
        [a, b]: &[View<'_, R::Complex>; 2],
        k: &View<'_, R>,
    ) -> Result<Vec<usize>> {
        let (d, n) = (self.dimensions(), self.orbitals());
        let problem = match (q.shape(), k.shape(), a.shape(), b.shape()) {
            (q, k, ..) if q.last() != Some(&d) || k.last() != Some(&d) || k.contains(&0) => {
                format!("q and k need shape (..., {d}), and k a point; found {q:?} and {k:?}")
            }
            ([batch @ .., _], _, [rows, a @ ..], [columns, b @ ..]) if a == [n, n] && b == a => {
                return Ok([batch, &[energies.len(), *rows, *columns]].concat());
            }
            (.., a, b) => {
                format!("the operators need shape (count, {n}, {n}); found {a:?} and {b:?}")
            }
        };
        Err(Error::invalid(format!("{KERNEL}: {problem}.")))
    }

    /// `W` is the type of the denominators.
    fn respond<R: Real, W: Real>(
        &self,
        call: &Call<'_>,
        setting: &Setting,
        q: View<'_, R>,
        operators: [View<'_, R::Complex>; 2],
        k: View<'_, R>,
        mut chi: ViewMut<'_, R::Complex>,
    ) -> Result<()> {
        let (d, n, counts) =
            (self.dimensions(), self.orbitals(), operators.each_ref().map(|a| a.shape()[0]));
        let (q, points) = (fetch::<R>(call, q)?, k.layout().len() / d);
        let operators = Operators::<R>::new(call, self, operators, setting.phases)?;
        let mut bloch = BlochSum::<R>::new(self, call, points)?;
        let bytes = (counts[0].max(counts[1]) + 3) * n * n * size_of::<R::Complex>();
        let (step, shift) = (chunk(call, bytes), Function::new(|[k, q]| k + q)?);
        let mut k = Reader::new(call, k)?;
        let shape = [q.len() / d, setting.energies.len(), counts[0], counts[1]];
        for (q, start) in q.chunks(WAVE_VECTORS * d).zip((0..).step_by(WAVE_VECTORS)) {
            let sums =
                q.chunks(d).map(|_| Sum::<R>::new(call, setting, counts, operators.are_adjoint()));
            let mut sums = sums.collect::<Result<Vec<_>>>()?;
            for first in (0..points).step_by(step) {
                let count = step.min(points - first);
                let k = k.read(first * d..(first + count) * d)?.reshape([count, d])?;
                let own = States::new(call, self, &mut bloch, k.clone())?;
                for (q, sum) in q.chunks(d).zip(&mut sums) {
                    let moved = || {
                        let args = [k.clone().into(), q.into()];
                        States::new(
                            call,
                            self,
                            &mut bloch,
                            mapped::<R>(call, &shift, &args)?.view(),
                        )
                    };
                    let other = q.iter().any(|part| !part.is_zero()).then(moved).transpose()?;
                    let states = [&own, other.as_ref().unwrap_or(&own)];
                    let phased = operators.phased(call, q)?;
                    let stacks = phased.as_ref().unwrap_or(&operators.stacks);
                    if let Some(pairs) = Pairs::<R, W>::new(call, setting, states, stacks)? {
                        sum.add(call, setting, &pairs)?;
                    }
                    call.advance(count);
                }
            }
            for (sum, index) in sums.into_iter().zip(start..) {
                let target = chi.view_mut().reshape(shape)?.slice(0, index..index + 1, 1)?;
                call.transfer(
                    sum.finish(call, (points as f64 * setting.unit).recip())?.view(),
                    target,
                )?;
            }
        }
        call.finish();
        Ok(())
    }
}

/// `χ(1 − Vχ)⁻¹`, for `χ` of shape `(…, a, b)` and an interaction `(…, b, a)` whose leading axes broadcast to it.
///
/// The result lies where `χ` does. It fails at an instability, where `1 − Vχ` is singular.
pub fn rpa<T: Scalar>(
    device: &Context,
    chi: View<'_, T>,
    interaction: View<'_, T>,
) -> Result<Array<T>> {
    let mut dressed = Call::unrecorded(device, "rpa", 1).allocate_beside(&chi, chi.shape())?;
    rpa_into(device, chi, interaction, dressed.view_mut()).map(|()| dressed)
}

/// [`rpa`], into the caller's output.
pub fn rpa_into<T: Scalar>(
    device: &Context,
    chi: View<'_, T>,
    interaction: View<'_, T>,
    dressed: ViewMut<'_, T>,
) -> Result<()> {
    let fitting = chi.shape().split_last_chunk::<2>().and_then(|(batch, &[a, b])| {
        let spread = interaction.clone().broadcast([batch, &[b, a]].concat()).ok();
        spread.filter(|_| interaction.shape().ends_with(&[b, a])).map(|_| (batch, a))
    });
    let Some((batch, a)) = fitting else {
        return Err(Error::invalid(format!(
            "rpa: chi needs shape (..., a, b), and the interaction (b, a) after axes that broadcast to those; found {:?} and {:?}.",
            chi.shape(),
            interaction.shape()
        )));
    };
    let call = Call::begin(device, "rpa", T::DTYPE, 1)?;
    call.check_shape("result", dressed.shape(), chi.shape(), &[])?;
    if chi.layout().is_empty() {
        return Ok(());
    }
    let one = identity::<T>(&call, a)?;
    let mut screening =
        Temporary::copy_of(&call, one.view().broadcast([batch, &[a, a]].concat())?)?;
    add_product(&call, screening.view_mut(), -1.0, chi.clone(), interaction)?;
    let options = SolveOptions::default().on_error(OnError::Nan);
    solve_into(&call.within(), screening.view(), chi.clone(), dressed, &options)?.raise(
        "rpa",
        "screening matrix",
        batch,
    )
}
