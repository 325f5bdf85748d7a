//! Daubechies's orthogonal wavelets (Comm. Pure Appl. Math. 41, 909), on periodic arrays.

use tercet_arrays::temporary::Lease;
use tercet_core::{Complex64, Real, Result, View, ViewMut};

use super::indexing::Window;
use crate::ops::run::sizes;
use crate::ops::space::extents;
use crate::ops::{Leaf, Operator, Space, invalid};
use crate::workbench::Workbench;

/// Beyond this order the roots lose the digits that keep the filters orthogonal.
const MAX_ORDER: usize = 12;

/// Far more than the roots need.
const ROOT_SWEEPS: usize = 200;

/// Each level transforms the smooth corner that the one before has left.
struct Pyramid<R: Real> {
    name: String,
    /// Its step and the adjoint of that, and where the corner lies that the next level takes.
    levels: Vec<([Operator<R>; 2], Window)>,
}

impl<R: Real> Pyramid<R> {
    fn descend(
        &self,
        bench: &Workbench<'_, R>,
        level: usize,
        adjoint: bool,
        x: View<'_, R>,
        mut y: ViewMut<'_, R>,
    ) -> Result<()> {
        let (([step, back], corner), [outer, _, inner, parts]) =
            (&self.levels[level], sizes(x.shape()));
        if level + 1 == self.levels.len() {
            return bench.set(if adjoint { back } else { step }, x, y);
        }
        let mut copy = adjoint.then(|| bench.work.copy_of(bench.call, x.clone())).transpose()?;
        if !adjoint {
            bench.set(step, x, y.view_mut())?;
        }
        let shape = [outer, corner.inside.iter().product(), inner, parts];
        let (whole, mut from, mut to) = (
            copy.as_mut().map_or(y.view_mut(), Lease::view_mut),
            bench.lease(&shape)?,
            bench.lease(&shape)?,
        );
        corner.copy(bench, false, whole.view(), from.view_mut())?;
        self.descend(bench, level + 1, adjoint, from.view(), to.view_mut())?;
        corner.copy(bench, true, to.view(), whole)?;
        copy.map_or(Ok(()), |copy| bench.set(back, copy.view(), y))
    }
}

impl<R: Real> Leaf<R> for Pyramid<R> {
    fn name(&self) -> String {
        self.name.clone()
    }

    fn apply(
        &self,
        bench: &Workbench<'_, R>,
        adjoint: bool,
        x: View<'_, R>,
        y: ViewMut<'_, R>,
    ) -> Result<()> {
        self.descend(bench, 0, adjoint, x, y)
    }

    fn isometry(&self) -> [bool; 2] {
        [true; 2]
    }

    fn equals(&self, other: &dyn std::any::Any) -> bool {
        other.downcast_ref::<Self>().is_some_and(|other| other.name == self.name)
    }
}

/// The smoothing filter of least phase: `(1 + z)ᴺ`, times a factor `1 − ζz` with `|ζ| < 1` for each root
/// `y = (2 − ζ − 1/ζ)/4` of `Σ C(N − 1 + k, k)·yᵏ`.
fn smoothing_filter(order: usize) -> Vec<f64> {
    let mut binomials = vec![1.0];
    (1..order).for_each(|k| binomials.push(binomials[k - 1] * (order - 1 + k) as f64 / k as f64));
    // Weierstrass's iteration moves all roots at once.
    let mut roots: Vec<_> =
        (1..order).map(|k| Complex64::new(0.4, 0.9).powi(k as i32) / 3.0).collect();
    for index in (0..ROOT_SWEEPS).flat_map(|_| 0..order - 1) {
        let y = roots[index];
        let value = binomials.iter().rev().fold(Complex64::ZERO, |sum, &term| sum * y + term);
        let others: Complex64 =
            (0..order - 1).filter(|&other| other != index).map(|other| y - roots[other]).product();
        roots[index] -= value / (binomials[order - 1] * others);
    }
    let inside = roots.iter().map(|y| {
        let (middle, root) = (1.0 - 2.0 * y, 2.0 * (y * (y - 1.0)).sqrt());
        (if (middle + root).norm() > 1.0 { middle + root } else { middle - root }).inv()
    });
    let mut filter = vec![Complex64::ONE];
    for zero in inside.flat_map(|zero| [zero, -Complex64::ONE]).chain([-Complex64::ONE]) {
        filter.push(Complex64::ZERO);
        (1..filter.len()).rev().for_each(|k| filter[k] = filter[k] - zero * filter[k - 1]);
    }
    let length = filter.iter().map(|term| term.re * term.re).sum::<f64>().sqrt();
    filter.iter().map(|term| term.re / length).collect()
}

impl<R: Real> Operator<R> {
    /// Some levels of the wavelet transform with `order` vanishing moments, from Haar's 1 up to 12.
    ///
    /// It is orthogonal, and keeps the shape: along each of the axes a level puts the smooth half first, and
    /// the next level takes the corner that is smooth along all. So `2^levels` must divide their extents.
    pub fn wavelet(shape: &[usize], axes: &[usize], order: usize, levels: usize) -> Result<Self> {
        let space = Space::any(shape)?;
        space.check_axes(axes)?;
        if !(1..=MAX_ORDER).contains(&order) {
            return Err(invalid(format!(
                "a wavelet's order must be from 1 to {MAX_ORDER}, not {order}"
            )));
        } else if levels == 0
            || axes
                .iter()
                .any(|&axis| shape[axis] == 0 || (shape[axis].trailing_zeros() as usize) < levels)
        {
            return Err(invalid(format!(
                "a wavelet needs one level or more, and each halves its axes, but {shape:?} is to be halved {levels} times. Pad it, or take fewer"
            )));
        }
        let (filter, taps) = (smoothing_filter(order), 2 * order);
        let halve = |_, n: usize| {
            Self::by_rows([n, n], taps, |row, entries| {
                for (k, entry) in entries.iter_mut().enumerate() {
                    let weight = if row < n / 2 {
                        filter[k]
                    } else {
                        filter[taps - 1 - k] * if k % 2 == 0 { 1.0 } else { -1.0 }
                    };
                    *entry = ((2 * (row % (n / 2)) + k + 1 + (n - 1) * order) % n, weight);
                }
            })
        };
        let name =
            format!("Wavelet({}, axes {axes:?}, order {order}, {levels} levels)", extents(shape));
        let (mut pyramid, mut reached) = (Pyramid { name, levels: Vec::new() }, shape.to_vec());
        for _ in 0..levels {
            let smooth =
                |(axis, &n): (usize, &usize)| (0..if axes.contains(&axis) { n / 2 } else { n }, 1);
            let corner =
                Window::new(&reached, &reached.iter().enumerate().map(smooth).collect::<Vec<_>>())?;
            let step = Self::along_each(&reached, axes, halve)?;
            reached.clone_from(&corner.inside);
            pyramid.levels.push(([step.clone(), step.adjoint()?], corner));
        }
        Self::leaf(pyramid, space.clone(), space)
    }
}
