//! Fermi–Dirac occupations: the level at a filling, and the density matrix.

use std::{fmt, ops};

use tercet_arrays::batch::Arg;
use tercet_arrays::temporary::Temporary;
use tercet_core::contracts::Reduction;
use tercet_core::{Array, Call, Context, Error, Real, Result, Scalar, View, ViewMut};
use tercet_linalg::matmul::{Form, GemmOptions, gemm};
use tercet_linalg::stack::{epsilon, in_pieces, mapped, planes, reduced};
use tercet_program::{Expr, Function};

/// The rounding of a level, in units of ε times the largest.
const LEVEL_ROUNDING: f64 = 16.0;

/// Beyond this many temperatures from μ an occupation is exactly 0 or 1, in any precision.
const FROZEN: f64 = 1024.0;

/// Single precision counts this many levels exactly.
const MAX_COUNTED: usize = 1 << 22;

/// Every few probes halve the bracket or its levels, and it starts at no more than 2⁶⁰ roundings.
const MAX_PROBES: usize = 256;

/// A chemical potential, which dereferences to μ. Any `f64` converts into one, at which a level is half filled.
///
/// At zero temperature the energy alone does not fix a filling, since it may be that of many equal levels.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct FermiLevel {
    /// μ.
    pub energy: f64,
    /// The occupation, at zero temperature, of each level that lies at μ.
    pub share: f64,
    /// Levels this near to μ were counted as lying at it.
    pub width: f64,
}

impl From<f64> for FermiLevel {
    fn from(energy: f64) -> Self {
        Self { energy, share: 0.5, width: 0.0 }
    }
}

impl ops::Deref for FermiLevel {
    type Target = f64;

    fn deref(&self) -> &f64 {
        &self.energy
    }
}

impl fmt::Display for FermiLevel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.energy.fmt(f)
    }
}

/// A level's height above μ.
impl ops::Sub<FermiLevel> for f64 {
    type Output = f64;

    fn sub(self, mu: FermiLevel) -> f64 {
        self - mu.energy
    }
}

/// A temperature, as the precision can tell it.
#[derive(Clone, Copy)]
pub(super) struct Heat {
    /// Never 0. Where it is cold, it only sets the levels off μ far enough apart.
    pub temperature: f64,
    /// Where it is cold, levels this near to μ count as on it. Otherwise 0.
    pub blur: f64,
    /// The occupation of a level on μ.
    pub share: f64,
}

impl Heat {
    /// A temperature below the rounding of levels up to `reach` is cold: it counts as 0.
    pub fn new(temperature: f64, mu: FermiLevel, reach: f64, epsilon: f64) -> Self {
        // Levels that are all 0 have no scale of their own.
        let scale = [reach, mu.energy.abs(), temperature].into_iter().find(|&size| size > 0.0);
        let rounding = (LEVEL_ROUNDING * epsilon * scale.unwrap_or(1.0)).max(mu.width);
        if temperature > rounding {
            Self { temperature, blur: 0.0, share: 0.5 }
        } else {
            Self { temperature: rounding / FROZEN, blur: rounding, share: mu.share }
        }
    }

    pub fn is_cold(self) -> bool {
        self.blur > 0.0
    }
}

pub(super) fn check_state(kernel: &str, mu: FermiLevel, temperature: f64) -> Result<()> {
    let problem = if !(temperature >= 0.0 && temperature.is_finite()) {
        format!("the temperature must be finite and not negative, not {temperature}")
    } else if !mu.energy.is_finite() {
        format!("mu must be finite, not {mu}")
    } else if !((0.0..=1.0).contains(&mu.share) && (0.0..f64::INFINITY).contains(&mu.width)) {
        format!("mu needs a share from 0 to 1 and a finite width, but is {mu:?}")
    } else {
        return Ok(());
    };
    Err(Error::invalid(format!("{kernel}: {problem}.")))
}

pub(super) fn number<R: Real>(value: f64) -> Arg<'static, R> {
    Arg::number(R::of(value))
}

/// A level's height above μ, or 0 within the blur.
pub(super) fn height(energy: Expr, mu: Expr, blur: Expr) -> Expr {
    (energy - mu).abs().le(blur).select(0.0, energy - mu)
}

/// `1/(1 + eˣ)`, with no overflow.
pub(super) fn fermi(x: Expr) -> Expr {
    let small = (-x.abs().min(FROZEN)).exp();
    x.gt(0.0).select(small, 1.0) / (1.0 + small)
}

/// The occupation at a [`height`], where `share` is that at 0.
pub(super) fn occupation(height: Expr, temperature: Expr, share: Expr) -> Expr {
    height.eq(0.0).select(share, fermi(height / temperature))
}

/// An array that is contiguous in the backend's memory: the caller's own, if that is so.
struct Resident<'a, T: Scalar> {
    call: &'a Call<'a>,
    given: View<'a, T>,
    copy: Option<Temporary<T>>,
}

impl<'a, T: Scalar> Resident<'a, T> {
    fn new(call: &'a Call<'a>, given: View<'a, T>) -> Result<Self> {
        call.check_place(given.buffer())?;
        let is_ready =
            given.layout().is_contiguous() && given.buffer().is_some() == call.place().is_some();
        let copy = (!is_ready).then(|| Temporary::copy_of(call, given.clone())).transpose()?;
        Ok(Self { call, given, copy })
    }

    fn view(&self) -> View<'_, T> {
        self.copy.as_ref().map_or(self.given.clone(), Temporary::view)
    }
}

/// Energy levels.
impl<R: Real> Resident<'_, R> {
    /// Reduces each output of a function of a level and of `numbers`. Only the results leave the device.
    fn probe<const N: usize>(
        &self,
        function: &Function<'_>,
        numbers: &[f64],
        reductions: [Reduction; N],
    ) -> Result<[f64; N]> {
        let (levels, none) = (self.view(), Vec::<ViewMut<'_, R>>::new());
        let parts = in_pieces(
            self.call,
            (levels.layout().len(), size_of::<R>()),
            none,
            |call, some, _| {
                let mut parts = Vec::new();
                for first in some.clone().step_by(MAX_COUNTED) {
                    let count = MAX_COUNTED.min(some.end - first);
                    let mut args = vec![levels.clone().flat(first..first + count)?.into()];
                    args.extend(numbers.iter().map(|&value| number(value)));
                    for (plane, reduction) in planes(call, function, &args)?.iter().zip(reductions)
                    {
                        parts.extend(reduced(call, reduction, plane.view(), [1, count, 1])?);
                    }
                }
                Ok(parts)
            },
        )?
        .concat();
        let total = |output: usize| {
            parts[output..].iter().step_by(N).copied().reduce(|total, part| {
                match reductions[output] {
                    Reduction::Sum => total + part,
                    _ if part < total || part.is_nan() => part,
                    _ => total,
                }
            })
        };
        Ok(std::array::from_fn(|output| total(output).unwrap_or(f64::NAN)))
    }

    /// The lowest and the highest.
    fn ends(&self) -> Result<[f64; 2]> {
        let [low, high] = self.probe(&Function::new(|[e]| [e, -e])?, &[], [Reduction::Min; 2])?;
        if low.is_finite() && high.is_finite() {
            return Ok([low, -high]);
        }
        Err(Error::invalid(format!("{}: the energies must be finite.", self.call.kernel())))
    }

    /// At zero temperature: the level that is partly filled, or the middle between the last that is full and the first
    /// that is empty. Each probe moves an end of the bracket onto a level.
    fn step(&self, electrons: f64, [lowest, highest]: [f64; 2]) -> Result<f64> {
        let function = Function::new(|[e, mu, lowest, highest]| {
            [e.le(mu).into(), -e.le(mu).select(e, lowest), e.le(mu).select(highest, e)]
        })?;
        // Each end, and the count of levels that lie outside or on it from below.
        let (mut low, mut high) = ((lowest, 0.0), (highest, self.given.layout().len() as f64));
        // The last two probes give a secant. Every third only halves the bracket, unless the secants have.
        let (mut recent, mut width) = ([low, high], high.1);
        for probe in 1..=MAX_PROBES {
            if low.0 >= high.0 {
                break;
            }
            let ([(a, at_a), (b, at_b)], bracket) = (recent, low.0..high.0);
            let secant = b + (b - a) * (electrons - at_b) / (at_b - at_a);
            let is_slow = probe % 3 == 0
                && std::mem::replace(&mut width, high.1 - low.1) < 4.0 * (high.1 - low.1);
            let mu =
                if is_slow || !bracket.contains(&secant) { low.0.midpoint(high.0) } else { secant };
            let mu = Some(R::of(mu).widen()).filter(|mu| bracket.contains(mu)).unwrap_or(low.0);
            let reductions = [Reduction::Sum, Reduction::Min, Reduction::Min];
            let [count, below, above] =
                self.probe(&function, &[mu, lowest, highest], reductions)?;
            recent = [recent[1], (mu, count)];
            if count == electrons {
                return Ok(above.midpoint(-below));
            } else if count < electrons {
                low = (above, count);
            } else {
                high = (-below, count);
            }
        }
        Ok(high.0)
    }

    /// At zero temperature, the levels within `blur` of μ share the electrons that those below leave.
    fn shared(&self, electrons: f64, mu: f64, blur: f64) -> Result<FermiLevel> {
        let function = Function::new(|[e, mu, blur]| -> [Expr; 2] {
            let height = height(e, mu, blur);
            [height.lt(0.0).into(), height.eq(0.0).into()]
        })?;
        let [below, on] = self.probe(&function, &[mu, blur], [Reduction::Sum; 2])?;
        if on == 0.0 {
            return Ok(mu.into());
        }
        let share = ((electrons - below) / on).clamp(0.0, 1.0);
        Ok(FermiLevel { energy: R::of(mu).widen(), share, width: blur })
    }

    /// Newton's method in a bracket. The electrons above μ and the holes below it are summed apart, so that a gap does
    /// not lose them in the rounding of the full levels.
    fn balance(
        &self,
        electrons: f64,
        ends: [f64; 2],
        temperature: f64,
        epsilon: f64,
    ) -> Result<f64> {
        let function = Function::new(|[e, mu, temperature]| {
            let (is_below, minority) = (e.le(mu), fermi((e - mu).abs() / temperature));
            let (holes, excited) = (is_below.select(minority, 0.0), is_below.select(0.0, minority));
            [is_below.into(), holes, excited, minority * (1.0 - minority)]
        })?;
        // The root for levels that were all at one end.
        let share = electrons / self.given.layout().len() as f64;
        let [mut low, mut high] = ends.map(|end| end + temperature * (share / (1.0 - share)).ln());
        let (mut mu, mut last) = (low * (1.0 - share) + high * share, f64::INFINITY);
        for _ in 0..MAX_PROBES {
            mu = R::of(mu).widen();
            let [count, holes, excited, slope] =
                self.probe(&function, &[mu, temperature], [Reduction::Sum; 4])?;
            if count == electrons && holes + excited < R::min_positive_value().widen() / epsilon {
                return self.step(electrons, ends);
            }
            let excess = (count - electrons) + (excited - holes);
            *if excess < 0.0 { &mut low } else { &mut high } = mu;
            let newton = if count == electrons {
                (holes / excited).ln() * temperature * (holes + excited) / (2.0 * slope)
            } else {
                -excess * temperature / slope
            };
            let rounding = 4.0 * epsilon * (mu.abs() + temperature);
            if newton.abs() <= rounding {
                return Ok(mu + newton);
            } else if high - low <= rounding {
                break;
            }
            let is_sound = (low..=high).contains(&(mu + newton)) && 2.0 * newton.abs() <= last;
            let next = if is_sound { mu + newton } else { low.midpoint(high) };
            (mu, last) = (next, (next - mu).abs());
        }
        Ok(mu)
    }
}

/// The μ at which the levels `(…, n)` hold `filling` electrons for each k-point, between 0 and `n`.
///
/// At zero temperature, or where the occupations in a gap underflow, it is the middle of the gap.
/// Equal levels at μ share the electrons that are left, and the result carries their occupation.
/// Of resident levels, only scalars leave the device.
pub fn fermi_level<R: Real>(
    device: &Context,
    energies: View<'_, R>,
    filling: f64,
    temperature: f64,
) -> Result<FermiLevel> {
    check_state("fermi_level", 0.0.into(), temperature)?;
    let (len, bands) = (energies.layout().len(), energies.shape().last().copied().unwrap_or(0));
    if !(len > 0 && filling > 0.0 && filling < bands as f64) {
        return Err(Error::invalid(format!(
            "fermi_level: the energies need shape (..., n), and a filling above 0 and below n; found {:?} and {filling}.",
            energies.shape()
        )));
    }
    let call = Call::begin(device, "fermi_level", R::DTYPE, 1)?;
    let (levels, epsilon) = (Resident::new(&call, energies)?, epsilon::<R>(&call)?);
    let (ends, electrons) = (levels.ends()?, filling * (len / bands) as f64);
    let is_whole = (electrons - electrons.round()).abs() <= 4.0 * f64::EPSILON * electrons;
    let electrons =
        if is_whole && electrons.round() < len as f64 { electrons.round() } else { electrons };
    let heat = Heat::new(temperature, 0.0.into(), ends[1].max(-ends[0]), epsilon);
    if heat.is_cold() {
        // Levels that are all 0 are equal without any blur, and must not bring a scale to later calls.
        let blur = if ends == [0.0; 2] { 0.0 } else { heat.blur };
        levels.shared(electrons, levels.step(electrons, ends)?, blur)
    } else {
        levels.balance(electrons, ends, temperature, epsilon).map(FermiLevel::from)
    }
}

/// `Σ f(e)·v·vᴴ`, of shape `(…, n, n)`, from levels `(…, m)` and their states as the columns of `(…, n, m)`.
///
/// At zero temperature a level at μ has its [`share`](FermiLevel::share). The result is on the device if the states are.
pub fn density_matrix<T: Scalar>(
    device: &Context,
    energies: View<'_, T::Real>,
    states: View<'_, T>,
    mu: impl Into<FermiLevel>,
    temperature: f64,
) -> Result<Array<T>> {
    let call = Call::unrecorded(device, "density_matrix", 1);
    let mut density = call.allocate_beside(&states, &density_shape(&energies, &states)?)?;
    density_matrix_into(device, energies, states, mu, temperature, density.view_mut())?;
    Ok(density)
}

fn density_shape<T: Scalar>(
    energies: &View<'_, T::Real>,
    states: &View<'_, T>,
) -> Result<Vec<usize>> {
    match (energies.shape(), states.shape()) {
        ([batch @ .., levels], [same @ .., n, columns])
            if batch == same && levels == columns && *levels > 0 =>
        {
            Ok([batch, &[*n, *n]].concat())
        }
        (levels, states) => Err(Error::invalid(format!(
            "density_matrix: the energies need shape (..., m) and the states (..., n, m), with m > 0; found {levels:?} and {states:?}."
        ))),
    }
}

/// [`density_matrix`], into the caller's contiguous output.
pub fn density_matrix_into<T: Scalar>(
    device: &Context,
    energies: View<'_, T::Real>,
    states: View<'_, T>,
    mu: impl Into<FermiLevel>,
    temperature: f64,
    density: ViewMut<'_, T>,
) -> Result<()> {
    let mu = mu.into();
    check_state("density_matrix", mu, temperature)?;
    let shape = density_shape(&energies, &states)?;
    let (n, m) = (shape[shape.len() - 1], states.shape()[shape.len() - 1]);
    let points = energies.layout().len() / m;
    let call = Call::begin(device, "density_matrix", T::DTYPE, points)?;
    call.check_shape("density matrices", density.shape(), &shape, &[])?;
    call.check_place(density.buffer())?;
    if density.layout().is_empty() {
        return Ok(());
    }
    let levels = Resident::new(&call, energies)?;
    let [low, high] = levels.ends()?;
    let heat = Heat::new(temperature, mu, high.max(-low), epsilon::<T::Real>(&call)?);
    // A cold temperature is so far below the levels that single precision may not hold it, so it is not used.
    let filled = Function::new(|[e, mu, blur, t, share]| {
        let height = height(e, mu, blur);
        let step = height.eq(0.0).select(share, Expr::from(height.lt(0.0)));
        if heat.is_cold() { step } else { fermi(height / t) }
    })?;
    let weigh = Function::with_inputs(1 + T::DTYPE.parts(), |inputs| {
        inputs[1..].iter().map(|&part| inputs[0] * part).collect::<Vec<_>>()
    })?;
    let (levels, states) = (levels.view(), Resident::new(&call, states)?);
    let (states, options) = (states.view(), GemmOptions::default().b(Form::Adjoint));
    in_pieces(
        &call,
        (points, n * n.max(m) * size_of::<T>()),
        vec![density],
        |part, some, mut targets| {
            let (count, first, end) = (some.len(), some.start, some.end);
            let own = levels.clone().flat(first * m..end * m)?.reshape([count, 1, m])?;
            let mut args = vec![own.into()];
            args.extend([mu.energy, heat.blur, heat.temperature, heat.share].map(number));
            let occupied = mapped::<T::Real>(part, &filled, &args)?;
            let states = states.clone().flat(first * n * m..end * n * m)?.reshape([count, n, m])?;
            let weighted =
                mapped::<T>(part, &weigh, &[occupied.view().into(), states.clone().into()])?;
            let target = targets.remove(0).reshape([count, n, n])?;
            gemm(&part.within(), T::one(), weighted.view(), states, T::zero(), target, &options)?;
            call.advance(count);
            Ok(())
        },
    )?;
    call.finish();
    Ok(())
}
