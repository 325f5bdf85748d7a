//! Recursive Green's functions of a block-tridiagonal device between two leads.

use std::f64::consts::PI;

use tercet_arrays::temporary::Temporary;
use tercet_core::contracts::Wanted;
use tercet_core::{
    Array, Call, Complex64, Context, Real, Result, Scalar, Status, Statuses, View, ViewMut, setters,
};
use tercet_linalg::stack::{
    adjoint, chunk, combined, epsilon, fetch, identity, in_pieces, mapped, numbers, product, sizes,
    solve, transposed,
};
use tercet_program::{ComplexExpr, Function};

use super::doubling::Stack;
use super::lead::Leads;
use super::{Blocks, are_finite, check_eta, invalid, largest};

const KERNEL: &str = "transmission";

/// The local density keeps a self-energy for each block, in up to this many times the memory of one working array.
const STORED_ARRAYS: usize = 256;

/// A semi-infinite lead. On either side of a device, cells count from left to right.
#[derive(Clone, Debug)]
pub struct Lead<'a, T: Scalar> {
    h0: View<'a, T>,
    h1: View<'a, T>,
    coupling: Option<View<'a, T>>,
}

impl<'a, T: Scalar> Lead<'a, T> {
    /// `H[j, j] = h0` and `H[j, j + 1] = h1`, which also joins it to the device.
    pub fn new(h0: View<'a, T>, h1: View<'a, T>) -> Self {
        Self { h0, h1, coupling: None }
    }

    setters! {
        /// The block `H[j, j + 1]` that joins it to the device. Its rows are those of whichever is on the left.
        coupling: View<'a, T>,
    }
}

/// Options of [`transmission`].
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct TransmissionOptions {
    rtol: Option<f64>,
    ldos: bool,
}

impl TransmissionOptions {
    setters! {
        /// The largest residual that is accepted: by default 10⁻⁶, or 10⁻³ in single precision.
        rtol: f64,
    }

    /// Whether to find the local density of states too, which takes about twice as long.
    #[must_use]
    pub fn ldos(self, ldos: bool) -> Self {
        Self { ldos, ..self }
    }
}

/// The result of [`transmission`], on the host.
#[derive(Debug)]
#[non_exhaustive]
pub struct Transmission<R: Real> {
    /// From left to right, `Tr Γ_R G Γ_L Gᴴ`, at each energy.
    pub transmission: Vec<R>,
    /// `−Im G[i, i]/π`, of shape `(energies, sites)`, with the sites of one block after another.
    pub ldos: Option<Array<R>>,
    /// The largest of the leads' Dyson residuals, the rounding in the device's self-energies as a
    /// share of its largest hopping, and the rounding in the trace for each orbital.
    pub residuals: Vec<f64>,
    /// An energy that fails has NaN for its results.
    pub statuses: Statuses,
}

/// The transmission through a device at each `E + iη`. The broadening also absorbs within the device.
///
/// The device has the Hermitian blocks `H[j, j] = onsite[j]`, which may differ in size, and
/// `H[j, j + 1] = hoppings[j]`. `leads` are the left one and the right one.
pub fn transmission<T: Scalar>(
    device: &Context,
    onsite: &[View<'_, T>],
    hoppings: &[View<'_, T>],
    leads: [&Lead<'_, T>; 2],
    energies: &[f64],
    eta: f64,
    options: &TransmissionOptions,
) -> Result<Transmission<T::Real>> {
    check_eta(KERNEL, eta)?;
    let call = Call::begin(device, KERNEL, <T::Real as Real>::Complex::DTYPE, energies.len())?;
    if hoppings.len() + 1 != onsite.len() {
        let (blocks, found) = (onsite.len(), hoppings.len());
        return Err(invalid(
            KERNEL,
            format!(
                "a device needs a block, and one hopping fewer than blocks, but has {blocks} and {found}"
            ),
        ));
    }
    let read = |name: &str, view: &View<'_, T>| match Blocks::new(&call, name, view.clone())? {
        blocks if view.shape().len() == 2 && are_finite(&blocks.values) => Ok(blocks),
        _ => Err(invalid(KERNEL, format!("{name} must be one matrix of finite numbers"))),
    };
    let each = |name: &str, views: &[View<'_, T>]| -> Result<Vec<_>> {
        views.iter().enumerate().map(|(j, view)| read(&format!("{name}[{j}]"), view)).collect()
    };
    let end = |side: &str, lead: &Lead<'_, T>| -> Result<_> {
        let name = |part| format!("the {side} lead's {part}");
        let coupling = read(&name("coupling"), lead.coupling.as_ref().unwrap_or(&lead.h1));
        Ok((read(&name("h0"), &lead.h0)?, read(&name("h1"), &lead.h1)?, coupling?))
    };
    let (left, right) = (end("left", leads[0])?, end("right", leads[1])?);
    let links = [left.2].into_iter().chain(each("hoppings", hoppings)?).chain([right.2]).collect();
    let leads = [
        Leads::new::<T::Real>(&call, [left.0, left.1.adjoint()], eta, options.rtol)?,
        Leads::new::<T::Real>(&call, [right.0, right.1], eta, options.rtol)?,
    ];
    Junction::new::<T::Real>(each("onsite", onsite)?, links, leads, eta)?.run(
        &call,
        energies,
        options.ldos,
    )
}

struct Junction {
    onsite: Vec<Blocks>,
    /// Link `j` is `H[j − 1, j]`, so the first and the last reach the leads.
    links: Vec<Blocks>,
    /// Each counts its cells away from the device.
    leads: [Leads; 2],
    eta: f64,
    /// The size of the largest hopping.
    scale: f64,
}

/// A chunk of energies on its way through the device. It works on `Hᵀ`, whose `G[first, last]` is the
/// transpose of the `G[last, first]` that takes a wave from left to right.
struct Sweep<'a, R: Real> {
    call: &'a Call<'a>,
    junction: &'a Junction,
    z: Stack<R>,
    /// The most by which rounding has been magnified so far.
    growth: Vec<f64>,
}

impl Junction {
    fn new<R: Real>(
        onsite: Vec<Blocks>,
        links: Vec<Blocks>,
        leads: [Leads; 2],
        eta: f64,
    ) -> Result<Self> {
        let orders = onsite.iter().map(|block| block.rows);
        let orders: Vec<_> =
            [leads[0].order()].into_iter().chain(orders).chain([leads[1].order()]).collect();
        if let Some(j) = onsite.iter().position(|block| block.rows != block.columns) {
            return Err(invalid(KERNEL, format!("onsite[{j}] is not square")));
        }
        for (j, (link, fit)) in links.iter().zip(orders.windows(2)).enumerate() {
            let shape = [link.rows, link.columns];
            if shape != fit {
                let name =
                    match j {
                        0 => "the left lead's coupling, which is its h1 unless one is given,"
                            .to_owned(),
                        _ if j < onsite.len() => format!("hoppings[{}]", j - 1),
                        _ => "the right lead's coupling, which is its h1 unless one is given,"
                            .to_owned(),
                    };
                return Err(invalid(
                    KERNEL,
                    format!("{name} must have shape {fit:?}, not {shape:?}"),
                ));
            }
        }
        let scale = links.iter().fold(0.0, |most, block| largest(&block.values).max(most));
        let checked = |(j, block): (usize, Blocks)| {
            block.hermitian::<R>(KERNEL, &format!("onsite[{j}]"), scale)
        };
        let onsite = onsite.into_iter().enumerate().map(checked).collect::<Result<_>>()?;
        Ok(Self { onsite, links, leads, eta, scale })
    }

    fn run<R: Real>(
        &self,
        call: &Call<'_>,
        energies: &[f64],
        ldos: bool,
    ) -> Result<Transmission<R>> {
        let orders = || self.onsite.iter().map(|block| block.rows);
        let widest = orders().chain(self.leads.iter().map(Leads::order)).fold(1, usize::max);
        let stored = if ldos { orders().map(|n| n * n).sum::<usize>() / STORED_ARRAYS } else { 0 };
        let bytes = (widest * widest).max(stored) * size_of::<R::Complex>();
        let step = chunk(call, 2 * widest * widest * size_of::<R::Complex>());
        let (sites, epsilon) = (orders().sum::<usize>(), epsilon::<R>(call)?);
        let mut result = Transmission {
            transmission: Vec::new(),
            ldos: ldos.then(|| Array::host_zeros(&[energies.len(), sites])).transpose()?,
            residuals: Vec::new(),
            statuses: Statuses::default(),
        };
        for (index, energies) in energies.chunks(step).enumerate() {
            let (count, first) = (energies.len(), index * step);
            let (surfaces, ends) = self.surfaces::<R>(call, energies)?;
            let rows =
                result.ldos.as_mut().map(|all| all.view_mut().slice(0, first..first + count, 1));
            let mut rows = rows.transpose()?;
            let outputs = rows.iter_mut().map(ViewMut::view_mut).collect();
            let found = in_pieces(call, (count, bytes), outputs, |part, some, mut rows| {
                let z: Vec<_> =
                    energies[some.clone()].iter().map(|&e| Complex64::new(e, self.eta)).collect();
                let mut sweep = Sweep::<R> {
                    call: part,
                    junction: self,
                    z: numbers(part, &z)?,
                    growth: vec![0.0; z.len()],
                };
                let [left, right] =
                    surfaces.each_ref().map(|all| all.view().slice(0, some.clone(), 1));
                let rows = rows.pop().map(|rows| rows.reshape([z.len(), sites])).transpose()?;
                let found = sweep.run([left?, right?], rows)?;
                call.advance(z.len());
                Ok(found.into_iter().zip(sweep.growth).collect::<Vec<_>>())
            })?;
            let rows = rows.map(ViewMut::into_slice).transpose()?.unwrap_or_default();
            for (at, (value, growth)) in found.concat().into_iter().enumerate() {
                let row = rows.get_mut(at * sites..(at + 1) * sites).unwrap_or_default();
                let rounding = epsilon * growth;
                let residual = ends.iter().fold(rounding, |most, end| end[at].0.max(most));
                let status = match ends.iter().map(|end| end[at].1).find(|&end| end != Status::Ok) {
                    Some(status) => status,
                    None if !row.iter().chain([&value]).all(|x| x.is_finite()) => Status::Singular,
                    None if residual > self.leads[0].rtol => Status::NotConverged,
                    None => Status::Ok,
                };
                let factor = if status == Status::Ok { R::one() } else { R::nan() };
                row.iter_mut().for_each(|entry| *entry *= factor * R::of(-1.0 / PI));
                result.transmission.push(value * factor);
                result.residuals.push(residual);
                result.statuses.push(first + at, status);
            }
        }
        call.finish();
        Ok(result)
    }

    /// The leads' surface functions, and the outcomes of one run or two.
    #[expect(clippy::type_complexity, reason = "it is used once")]
    fn surfaces<R: Real>(
        &self,
        call: &Call<'_>,
        energies: &[f64],
    ) -> Result<([Stack<R>; 2], Vec<Vec<(f64, Status)>>)> {
        let ([left, right], all) = (&self.leads, 0..energies.len());
        let new =
            |lead: &Leads| Stack::<R>::new(call, &[energies.len(), lead.order(), lead.order()]);
        let mut surfaces = [new(left)?, new(right)?];
        let [a, b] = surfaces.each_mut().map(Stack::<R>::view_mut);
        let ends = if left.mirrors(right) {
            vec![left.solve::<R>(call, energies, all, Wanted::BothSurfaces, vec![a, b])?]
        } else {
            vec![
                left.solve::<R>(call, energies, all.clone(), Wanted::Surface, vec![a])?,
                right.solve::<R>(call, energies, all, Wanted::Surface, vec![b])?,
            ]
        };
        Ok((surfaces, ends))
    }
}

impl<R: Real> Sweep<'_, R> {
    fn send(&self, block: &Blocks) -> Result<Stack<R>> {
        let conjugates: Vec<_> = block.values.iter().map(Complex64::conj).collect();
        Stack::<R>::copy_of(
            self.call,
            View::from_slice(&conjugates, [1, block.rows, block.columns])?,
        )
    }

    /// `Vᴴ·gV`, whose size is noted: its rounding acts as an error in the block that it is added to.
    fn self_energy(&mut self, link: &Stack<R>, passed: &Stack<R>) -> Result<Stack<R>> {
        let sigma = product(self.call, adjoint(link.view())?, passed)?;
        for (most, size) in self.growth.iter_mut().zip(sizes(self.call, sigma.view())?) {
            *most = most.max(size / self.junction.scale);
        }
        Ok(sigma)
    }

    /// `(z − H[j, j] − Σ)⁻¹`, times any right-hand side.
    fn resolve(&self, j: usize, sigma: &Stack<R>, side: Option<&Stack<R>>) -> Result<Stack<R>> {
        let (call, block) = (self.call, &self.junction.onsite[j]);
        let (h, one) = (self.send(block)?, identity(call, block.rows)?);
        let args = [self.z.view(), one.view(), h.view(), sigma.view()];
        let k = combined(call, args, |[z, one, h, sigma]| (z * one.re - h) - sigma)?;
        solve(call, k.view(), side.map(Stack::<R>::view))
    }

    fn sum(&self, a: &Stack<R>, b: &Stack<R>) -> Result<Stack<R>> {
        combined(self.call, [a.view(), b.view()], |[a, b]| a + b)
    }

    /// `i(Σ − Σᴴ)`
    fn width(&self, sigma: &Stack<R>) -> Result<Stack<R>> {
        combined(self.call, [sigma.view(), transposed(sigma.view())?], |[own, mirror]| {
            ComplexExpr::new(-own.im - mirror.im, own.re - mirror.re)
        })
    }

    /// The transmissions, from the leads' surface functions. Fills `diagonal` with `Im G[i, i]`.
    ///
    /// Going right, `X = gV` takes a wave on a block to the block before. The product of all, ended by the last
    /// block's own `G`, is `G[first, last]`.
    fn run(
        &mut self,
        [left, right]: [View<'_, R::Complex>; 2],
        diagonal: Option<ViewMut<'_, R>>,
    ) -> Result<Vec<R>> {
        let (call, links, last) = (self.call, &self.junction.links, self.junction.onsite.len() - 1);
        let (entry, exit) = (self.send(&links[0])?, self.send(&links[last + 1].adjoint())?);
        let mut from_left = self.self_energy(&entry, &product(call, transposed(left)?, &entry)?)?;
        let from_right = self.self_energy(&exit, &product(call, transposed(right)?, &exit)?)?;
        let (widths, mut stored) =
            ([self.width(&from_left)?, self.width(&from_right)?], Vec::new());
        let mut across: Option<Stack<R>> = None;
        let mut extend = |by: Stack<R>| -> Result<()> {
            across =
                Some(if let Some(across) = &across { product(call, across, &by)? } else { by });
            Ok(())
        };
        for j in 0..last {
            let link = self.send(&links[j + 1])?;
            let passed = self.resolve(j, &from_left, Some(&link))?;
            let before = std::mem::replace(&mut from_left, self.self_energy(&link, &passed)?);
            stored.extend(diagonal.is_some().then_some(before));
            extend(passed)?;
        }
        extend(self.resolve(last, &self.sum(&from_left, &from_right)?, None)?)?;
        let g = across.expect("the last block has extended it");
        if let Some(diagonal) = diagonal {
            stored.push(from_left);
            self.return_left(stored, from_right, diagonal)?;
        }
        // Beside an end state of the leads, the trace is what is left of terms that grow as 1/η².
        let modulus = Function::new(|[re, im]| re.abs() + im.abs())?;
        let [a, b, c] = [&widths[0], &g, &widths[1]]
            .map(|matrices| mapped::<R>(call, &modulus, &[matrices.view().into()]));
        let orbitals = g.view().shape()[1].max(g.view().shape()[2]) as f64;
        for (most, terms) in self.growth.iter_mut().zip(trace(call, [&a?, &b?, &c?])?) {
            *most = most.max(terms.widen() / orbitals);
        }
        trace(call, [&widths[0], &g, &widths[1]])
    }

    /// Each block's `G` from both its self-energies, which unlike the usual recurrence for `G` cancels nothing large.
    fn return_left(
        &mut self,
        mut from_left: Vec<Stack<R>>,
        mut from_right: Stack<R>,
        mut diagonal: ViewMut<'_, R>,
    ) -> Result<()> {
        let (count, mut end) = (self.growth.len(), diagonal.shape()[1]);
        while let Some(sigma) = from_left.pop() {
            let (j, n) = (from_left.len(), sigma.view().shape()[1]);
            let g = self.resolve(j, &self.sum(&sigma, &from_right)?, None)?;
            let strides = [2 * n * n, 2 * n + 2].map(|stride| stride as isize);
            let imaginary = g.view().into_parts().shifted(1, &[count, n], &strides)?;
            self.call.transfer(imaginary, diagonal.view_mut().slice(1, end - n..end, 1)?)?;
            end -= n;
            if j > 0 {
                let link = self.send(&self.junction.links[j].adjoint())?;
                from_right =
                    self.self_energy(&link, &self.resolve(j, &from_right, Some(&link))?)?;
            }
        }
        Ok(())
    }
}

/// The trace of `(Γ_L G)ᴴ(G Γ_R)`, which is an inner product.
fn trace<T: Scalar>(call: &Call<'_>, [left, g, right]: [&Temporary<T>; 3]) -> Result<Vec<T::Real>> {
    let (a, b, count) = (product(call, left, g)?, product(call, g, right)?, g.view().shape()[0]);
    let shape = [count, g.view().layout().len() / count, 1];
    let trace = product(call, adjoint(a.view().reshape(shape)?)?, b.view().reshape(shape)?)?;
    Ok(fetch::<T>(call, trace.view())?.into_iter().map(Scalar::real).collect())
}
