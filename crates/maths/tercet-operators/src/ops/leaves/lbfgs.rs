//! The limited-memory BFGS estimate of an inverse Hessian (Nocedal, Math. Comp. 35, 773).

use std::fmt;

use tercet_core::{Call, Complex64, Context, Real, Result, Scalar, View, ViewMut};
use tercet_linalg::fused::{Dots, Each, ONE, Step, Term, axpby, lengths, pass, scale};

use crate::ops::data::common_home;
use crate::ops::{Data, Kind, Leaf, Linearity, Operator, Properties, Space, invalid};
use crate::workbench::Workbench;

/// The last few steps of a minimisation, and the changes of the gradient along them.
#[derive(Clone)]
pub struct Lbfgs<R: Real> {
    space: Space,
    memory: usize,
    /// The oldest first.
    pairs: Vec<Pair<R>>,
}

/// A step `s`, and the change `y`.
#[derive(Clone)]
struct Pair<R> {
    vectors: [Data<R>; 2],
    /// `Re⟨y, s⟩`, and that over `⟨y, y⟩`.
    curvature: f64,
    scale: f64,
}

impl<R: Real> fmt::Debug for Lbfgs<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Lbfgs({} of {} pairs)", self.pairs.len(), self.memory)
    }
}

impl<R: Real> Lbfgs<R> {
    /// The identity on arrays of this shape, which keeps up to `memory` pairs.
    pub fn new(shape: &[usize], memory: usize) -> Result<Self> {
        if memory == 0 {
            return Err(invalid("L-BFGS needs a memory of one pair or more"));
        }
        Ok(Self { space: Space::any(shape)?, memory, pairs: Vec::new() })
    }

    /// Keeps copies of a step and of the gradient's change. It skips them, and returns false, unless the
    /// curvature along the step is positive.
    pub fn update<T: Scalar<Real = R>>(
        &mut self,
        device: &Context,
        step: View<'_, T>,
        change: View<'_, T>,
    ) -> Result<bool> {
        let (n, parts) = (self.space.size(), T::DTYPE.parts());
        for view in [&step, &change] {
            if !Space::any(view.shape())?.fits(&self.space)
                || self.pairs.iter().any(|pair| pair.vectors[0].parts() != parts)
            {
                return Err(invalid(format!(
                    "L-BFGS is on {}, not on {} {:?}",
                    self.space,
                    T::DTYPE,
                    view.shape()
                )));
            }
        }
        let call = Call::begin(device, "lbfgs", T::DTYPE, 1)?;
        let vectors = [Data::copy_of(device, step)?, Data::copy_of(device, change)?];
        let held = [vectors[0].on(&call)?, vectors[1].on(&call)?];
        let rows = [held[0].view().reshape([1, n, parts])?, held[1].view().reshape([1, n, parts])?];
        let curvature = pass(&call, &mut [], &rows, &[], &[[0, 1]])?[0].re;
        let (s, y) = (lengths(&call, rows[0].clone())?[0], lengths(&call, rows[1].clone())?[0]);
        if !(curvature > R::epsilon().widen() * s * y && R::of(curvature).is_normal()) {
            return Ok(false);
        }
        self.pairs.drain(..(self.pairs.len() + 1).saturating_sub(self.memory));
        self.pairs.push(Pair { vectors, curvature, scale: curvature / y / y });
        self.space.kind = Kind::of_entries(parts);
        Ok(true)
    }

    /// The estimate as it stands. On complex vectors it is linear over the real numbers only.
    pub fn operator(&self) -> Result<Operator<R>> {
        if self.pairs.is_empty() {
            return Operator::identity(self.space.shape());
        }
        let mut homes = self.pairs.iter().flat_map(|pair| &pair.vectors);
        let home =
            homes.try_fold(None, |home, data| common_home(home.as_ref(), data.home.as_ref()))?;
        let linearity =
            if self.space.kind == Kind::Complex { Linearity::OverReals } else { Linearity::Full };
        let made = Operator::leaf(self.clone(), self.space.clone(), self.space.clone())?;
        Ok(made.changed(|tree| (tree.home, tree.linearity) = (home, linearity)))
    }

    /// The two loops, over one vector `q`. Each update shares its pass with the next inner product.
    fn recur(&self, call: &Call<'_>, mut q: ViewMut<'_, R>) -> Result<()> {
        let (shape, count) = ([1, q.shape()[1], q.shape()[2]], self.pairs.len());
        let mut advance = |factor: f64, added: Option<&Data<R>>, met: &Data<R>| -> Result<Dots> {
            let held = [added.unwrap_or(met).on(call)?, met.on(call)?];
            let read = [held[0].view().reshape(shape)?, held[1].view().reshape(shape)?];
            let terms = [Term(0, ONE), Term(1, &[factor.into()])];
            pass(
                call,
                &mut [q.view_mut()],
                &read,
                &[Step(0, &terms)][..usize::from(added.is_some())],
                &[[2, 0]],
            )
        };
        let (mut alphas, mut pending) = (Each::new(), (0.0, None));
        for pair in self.pairs.iter().rev() {
            alphas.push(advance(pending.0, pending.1, &pair.vectors[0])?[0].re / pair.curvature);
            pending = (-alphas[alphas.len() - 1], Some(&pair.vectors[1]));
        }
        // The scale is left for the end, so what is added before then is divided by it.
        let gamma = self.pairs[count - 1].scale;
        for (pair, alpha) in self.pairs.iter().zip(alphas.iter().rev()) {
            let beta = advance(pending.0, pending.1, &pair.vectors[1])?[0].re / pair.curvature;
            pending = (alpha / gamma - beta, Some(&pair.vectors[0]));
        }
        let last = self.pairs[count - 1].vectors[0].on(call)?;
        axpby(call, pending.0.into(), last.view(), Complex64::ONE, q.view_mut())?;
        scale(call, gamma.into(), q)
    }
}

impl<R: Real> Leaf<R> for Lbfgs<R> {
    fn name(&self) -> String {
        format!(
            "LBFGS({}, {} pairs)",
            crate::ops::space::extents(self.space.shape()),
            self.pairs.len()
        )
    }

    fn apply(
        &self,
        bench: &Workbench<'_, R>,
        _: bool,
        x: View<'_, R>,
        y: ViewMut<'_, R>,
    ) -> Result<()> {
        bench.as_rows(self.pairs[0].vectors[0].parts(), x, y, |x, mut y| {
            bench.call.transfer(x, y.view_mut())?;
            (0..y.shape()[0])
                .try_for_each(|row| self.recur(bench.call, y.view_mut().slice(0, row..row + 1, 1)?))
        })
    }

    fn properties(&self) -> Result<Properties> {
        Ok(Properties::default().positive(true))
    }
}
