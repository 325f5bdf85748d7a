//! The self-energies of semi-infinite leads, each accepted on its residual and its causality.

use std::ops::Range;

use tercet_arrays::temporary::Temporary;
use tercet_core::contracts::{Chains, Surfaces, Wanted};
use tercet_core::{Call, Complex64, Real, Result, Scalar, Status, ViewMut, Writer};
use tercet_linalg::stack::{chunk, combined, epsilon, in_pieces, pick, pick_into, sizes, solve};

use super::doubling::{Stack, decimate, max_steps, settled};
use super::side::{CORRECTIONS, Equations, Limits, USABLE, shifted};
use super::{Blocks, are_finite, invalid, largest, tolerance};

/// The largest residual that is accepted by default, in single and double precision.
const RTOL: [f64; 2] = [1e-3, 1e-6];

/// A residual above this is corrected, though it may be accepted if that fails.
const AIM: [f64; 2] = [1e-4, 1e-10];

/// Decimation's rounding grows as the square of the order, and so does the aim beyond this one.
const AIMED_ORDER: f64 = 3.0;

/// Members that need correcting are few and slow, so their pieces are this many times smaller.
const CORRECTED_SHARE: usize = 4;

/// Up to this order a GPU has a kernel for the whole method.
const SMALL_ORDER: usize = 32;

/// A batch of leads at one broadening. Cell `j` reaches cell `j + 1` through `hoppings[0]`.
pub(super) struct Leads {
    onsite: Blocks,
    hoppings: [Blocks; 2],
    /// The sizes of each lead's largest hopping and largest entry. NaN if one is not finite.
    scales: Vec<[f64; 2]>,
    eta: f64,
    epsilon: f64,
    pub rtol: f64,
}

fn warn_of_bulk(energy: f64) {
    tracing::warn!(
        "surface: the bulk function at E = {energy} is NaN, since rounding decides it this near a band's edge. Raise eta."
    );
}

impl Leads {
    /// `h0` and `h1` hold equally many matrices.
    pub fn new<R: Real>(
        call: &Call<'_>,
        [h0, h1]: [Blocks; 2],
        eta: f64,
        rtol: Option<f64>,
    ) -> Result<Self> {
        let (kernel, epsilon, n) = (call.kernel(), epsilon::<R>(call)?, h0.rows);
        if [h0.columns, h1.rows, h1.columns] != [n; 3] {
            let [a, b] = [h0, h1].map(|blocks| [blocks.rows, blocks.columns]);
            return Err(invalid(
                kernel,
                format!("a lead's h0 and h1 must be square and of one size, not {a:?} and {b:?}"),
            ));
        }
        let scale = |(h0, h1)| match (are_finite(h0) && are_finite(h1), largest(h1)) {
            (true, hopping) => [hopping, hopping.max(largest(h0))],
            (false, _) => [f64::NAN; 2],
        };
        let scales: Vec<_> = h0.members().zip(h1.members()).map(scale).collect();
        let hopping = scales.iter().fold(0.0, |most, scale| scale[0].max(most));
        let back = h1.adjoint();
        Ok(Self {
            onsite: h0.hermitian::<R>(kernel, "a lead's h0", hopping)?,
            hoppings: [h1, back],
            scales,
            eta,
            epsilon,
            rtol: tolerance(kernel, rtol, epsilon, RTOL)?,
        })
    }

    pub fn order(&self) -> usize {
        self.onsite.rows
    }

    /// Whether the other is the same chain, walked backwards.
    pub fn mirrors(&self, other: &Self) -> bool {
        self.onsite == other.onsite && self.hoppings[0] == other.hoppings[1]
    }

    fn aim(&self) -> f64 {
        let growth = (self.order() as f64 / AIMED_ORDER).max(1.0).powi(2);
        self.rtol.min(growth * AIM[usize::from(self.epsilon == f64::EPSILON)])
    }

    fn limits(&self) -> Limits {
        Limits { eta: self.eta, epsilon: self.epsilon, aim: self.aim(), rtol: self.rtol }
    }

    /// Decimation ends at hoppings of this size. A further step would add at most their product over η.
    fn last_hoppings(&self, hopping: f64) -> f64 {
        ((self.epsilon * hopping).sqrt() * self.eta.max(self.epsilon * hopping).sqrt()).max(0.0)
    }

    /// The most that rounding may change a bulk function by. A tighter tolerance on the residual is no reason to
    /// withhold more.
    fn doubt(&self) -> f64 {
        self.rtol.max(RTOL[usize::from(self.epsilon == f64::EPSILON)])
    }

    /// The relative change that the rounding of `H` makes in a bulk function of this size. At a distance `d`
    /// from a band's edge it is `ε‖H‖/d`, where `d` is about `1/γ‖G‖²`, and at least `η`.
    ///
    /// There the surface function is about `1/γ`. At a pole it grows as the bulk function does, and `d` is `1/‖G‖`.
    /// Only levels within reach of the energy count towards `‖H‖`.
    fn bulk_rounding(&self, [bulk, surface]: [f64; 2], energy: f64, scales: [f64; 2]) -> f64 {
        let [hopping, entry] = scales;
        let entry = entry.min(energy.abs() + 2.0 * hopping);
        self.epsilon * entry * (bulk * (bulk / surface)).min(self.eta.recip())
    }

    /// Fills a contiguous output for each wanted function, and returns each member's residual and status. A member is a lead
    /// at an energy: they count through the energies, and then through the leads. One that fails gets NaN.
    pub fn solve<R: Real>(
        &self,
        call: &Call<'_>,
        energies: &[f64],
        members: Range<usize>,
        wanted: Wanted,
        mut outputs: Vec<ViewMut<'_, R::Complex>>,
    ) -> Result<Vec<(f64, Status)>> {
        let residuals = match self.solve_on_device::<R>(
            call,
            energies,
            members.clone(),
            wanted,
            &mut outputs,
        )? {
            Some(residuals) => residuals,
            None => {
                let (size, step, mut all) =
                    (self.order().pow(2), self.chunk::<R>(call, false), Vec::new());
                for first in (0..members.len()).step_by(step) {
                    let end = members.len().min(first + step);
                    let shares =
                        outputs.iter_mut().map(|own| own.view_mut().flat(first * size..end * size));
                    let some = members.start + first..members.start + end;
                    all.extend(self.solve_by_stacks::<R>(
                        call,
                        energies,
                        some,
                        wanted,
                        shares.collect::<Result<_>>()?,
                    )?);
                }
                all
            }
        };
        let ended = |(member, residual)| (residual, self.status(energies, member, residual));
        Ok(members.zip(residuals).map(ended).collect())
    }

    /// How many members to take at once. A device's own kernel needs no working arrays for them, if their results stay there.
    pub fn chunk<R: Real>(&self, call: &Call<'_>, is_resident: bool) -> usize {
        let bytes = 2 * self.order().pow(2) * size_of::<R::Complex>();
        match is_resident && self.order() <= SMALL_ORDER {
            true => (call.backend().window_bytes() / bytes).max(1),
            false => chunk(call, bytes),
        }
    }

    fn status(&self, energies: &[f64], member: usize, residual: f64) -> Status {
        if !energies[member % energies.len()].is_finite()
            || self.scales[member / energies.len()][0].is_nan()
        {
            Status::NotFinite
        } else if residual <= self.rtol {
            Status::Ok
        } else {
            Status::NotConverged
        }
    }

    /// By a device's own kernel for the whole method, if it has one.
    fn solve_on_device<R: Real>(
        &self,
        call: &Call<'_>,
        energies: &[f64],
        members: Range<usize>,
        wanted: Wanted,
        outputs: &mut [ViewMut<'_, R::Complex>],
    ) -> Result<Option<Vec<f64>>> {
        if call.place().is_none() || members.is_empty() {
            return Ok(None);
        }
        let leads = members.start / energies.len()..(members.end - 1) / energies.len() + 1;
        let (limits, before) = (self.limits(), leads.start * energies.len());
        let scales = |&[hopping, entry]: &[f64; 2]| {
            [hopping, entry, self.last_hoppings(hopping), limits.broadening(entry)]
        };
        let [onsite, hopping] =
            [&self.onsite, &self.hoppings[0]].map(|all| all.view()?.slice(0, leads.clone(), 1));
        let surfaces = Surfaces {
            blocks: [onsite?, hopping?],
            scales: &self.scales[leads].iter().map(scales).collect::<Vec<_>>(),
            energies,
            eta: self.eta,
            members: members.start - before..members.end - before,
            wanted,
            steps: [max_steps(self.epsilon), CORRECTIONS],
            settled: settled(self.epsilon),
            aim: limits.aim,
            usable: USABLE,
            rtol: self.rtol,
            doubt: self.doubt(),
        };
        let all = 0..members.len() * self.order().pow(2);
        let writers = outputs.iter_mut().map(|output| Writer::new(call, output.view_mut()));
        let mut writers = writers.collect::<Result<Vec<_>>>()?;
        let windows = writers
            .iter_mut()
            .map(|writer| writer.window(all.clone()))
            .collect::<Result<Vec<_>>>()?;
        let Some(outcomes) = call.real_kernels::<R>().surfaces(call, &surfaces, &windows)? else {
            return Ok(None);
        };
        drop(windows);
        writers.iter_mut().try_for_each(|writer| writer.commit(all.clone()))?;
        for (member, _) in members.zip(&outcomes).filter(|own| own.1.is_withheld) {
            warn_of_bulk(energies[member % energies.len()]);
        }
        Ok(Some(outcomes.iter().map(|outcome| outcome.residual).collect()))
    }

    /// By products and inverses of whole stacks. The few that decimation leaves short are gathered and solved again,
    /// into rows after all the others.
    fn solve_by_stacks<R: Real>(
        &self,
        call: &Call<'_>,
        energies: &[f64],
        members: Range<usize>,
        wanted: Wanted,
        outputs: Vec<ViewMut<'_, R::Complex>>,
    ) -> Result<Vec<f64>> {
        let (n, count, all) = (self.order(), members.len(), members.collect::<Vec<_>>());
        let found = outputs.iter().map(|_| Stack::<R>::new(call, &[2 * count + 1, n, n]));
        let mut found = found.collect::<Result<Vec<_>>>()?;
        let mut run = |members: &[usize], first: usize| -> Result<Vec<f64>> {
            let rows = found
                .iter_mut()
                .map(|all| all.view_mut().slice(0, first..first + members.len(), 1));
            let bytes =
                n * n * size_of::<R::Complex>() * if first > 0 { CORRECTED_SHARE } else { 1 };
            let residuals = in_pieces(
                call,
                (members.len(), bytes),
                rows.collect::<Result<_>>()?,
                |call, some, rows| {
                    self.solve_piece::<R>(call, energies, &members[some], (wanted, first > 0), rows)
                },
            );
            Ok(residuals?.concat())
        };
        let is_finite = |member: usize| self.status(energies, member, 0.0) == Status::Ok;
        let (mut residuals, mut rows) = (run(&all, 0)?, (0..count).collect::<Vec<_>>());
        let short: Vec<_> =
            (0..count).filter(|&at| residuals[at] > self.aim() && is_finite(all[at])).collect();
        let mended = run(&short.iter().map(|&at| all[at]).collect::<Vec<_>>(), count)?;
        for (row, (&at, residual)) in (count..).zip(short.iter().zip(mended)) {
            (rows[at], residuals[at]) = (row, residual);
        }
        let status = |at: usize| self.status(energies, all[at], residuals[at]);
        (0..count).filter(|&at| status(at) != Status::Ok).for_each(|at| rows[at] = 2 * count);
        for (all, output) in found.iter_mut().zip(outputs) {
            call.kernels().fill(
                call,
                R::Complex::not_a_number(),
                all.view_mut().slice(0, 2 * count..2 * count + 1, 1)?,
            )?;
            let mut writer = Writer::new(call, output)?;
            pick_into(call, all.view(), &rows, writer.window(0..count * n * n)?)?;
            writer.commit(0..count * n * n)?;
        }
        Ok(residuals)
    }

    /// Returns the larger of the sides' residuals. The members ascend.
    fn solve_piece<R: Real>(
        &self,
        call: &Call<'_>,
        energies: &[f64],
        members: &[usize],
        (wanted, corrects): (Wanted, bool),
        outputs: Vec<ViewMut<'_, R::Complex>>,
    ) -> Result<Vec<f64>> {
        let leads = members[0] / energies.len()..members[members.len() - 1] / energies.len() + 1;
        let owners: Vec<_> = members.iter().map(|at| at / energies.len() - leads.start).collect();
        let scales: Vec<_> = owners.iter().map(|owner| self.scales[leads.start + owner]).collect();
        let z: Vec<_> = members
            .iter()
            .map(|at| Complex64::new(energies[at % energies.len()], self.eta))
            .collect();
        let spread = |blocks: &Blocks| {
            let own = Stack::<R>::copy_of(call, blocks.view()?.slice(0, leads.clone(), 1)?)?;
            pick(call, own.view(), &owners)
        };
        let diagonal = shifted(call, &z, spread(&self.onsite)?.view(), -1.0)?;
        let hoppings = [spread(&self.hoppings[0])?, spread(&self.hoppings[1])?];
        let chains = Chains {
            diagonal: diagonal.view(),
            hoppings: hoppings.each_ref().map(Temporary::view),
            limits: &scales.iter().map(|scale| self.last_hoppings(scale[0])).collect::<Vec<_>>(),
            steps: max_steps(self.epsilon),
        };
        let limits = self.limits();
        let (mut sides, count) = (Vec::new(), if wanted == Wanted::Surface { 1 } else { 2 });
        for (side, self_energy) in decimate::<R>(call, &chains)?.into_iter().enumerate().take(count)
        {
            let blocks = [diagonal.view(), hoppings[side].view(), hoppings[1 - side].view()];
            let equations = Equations::<R> { call, blocks, scales: &scales, limits };
            let mut side = equations.judge(&self_energy)?;
            if corrects {
                equations.mend(&mut side)?;
            }
            sides.push(side);
        }
        let worst = |at: usize| sides.iter().fold(0.0, |most, side| side.residuals[at].max(most));
        let mut residuals: Vec<_> = (0..z.len()).map(worst).collect();
        if wanted == Wanted::SurfaceAndBulk {
            let [after, before] = [0, 1].map(|side| sides[side].self_energy.view());
            let k = combined(call, [diagonal.view(), after, before], |[d, a, b]| d - (a + b))?;
            sides[1].surface = solve(call, k.view(), None)?;
            let ends = sizes(call, sides[0].surface.view())?;
            let sizes = sizes(call, sides[1].surface.view())?;
            for (at, &size) in sizes.iter().enumerate() {
                if !size.is_finite() {
                    residuals[at] = f64::INFINITY;
                } else if self.bulk_rounding([size, ends[at]], z[at].re, scales[at]) > self.doubt()
                {
                    warn_of_bulk(z[at].re);
                    let bulk = sides[1].surface.view_mut().slice(0, at..at + 1, 1)?;
                    call.kernels().fill(call, R::Complex::not_a_number(), bulk)?;
                }
            }
        }
        for (side, output) in sides.iter().zip(outputs) {
            call.transfer(side.surface.view(), output.reshape(diagonal.view().shape())?)?;
        }
        Ok(residuals)
    }
}
