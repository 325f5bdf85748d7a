//! Airy's functions: fits near 0, and beyond it fits to what their asymptotic forms in `ζ = ⅔|x|^(3/2)` leave.

use super::fits::{AIRY, AIRY_DECAYING, AIRY_GROWING, AIRY_WAVING};
use super::series::{pieces, times_exp};
use crate::{ComplexExpr, Expr, Precision};

impl Precision {
    /// `Ai`, `Ai′`, `Bi` or `Bi′`, by its place in that list.
    pub(super) fn airy(self, which: usize, x: Expr) -> Expr {
        let (is_bi, slope) = (which >= 2, which % 2);
        let root = x.abs().sqrt();
        let zeta = (x.abs() * root * (2.0 / 3.0)).hold();
        let size = if slope == 1 { root.sqrt() } else { root.sqrt().recip() };
        let w = 4.0 / (zeta + 2.0);

        let [re, im] = [0, 1].map(|part| self.fit(&AIRY_WAVING[2 * slope + part], w));
        let wave = ComplexExpr::new(re, im) * ComplexExpr::cis(zeta);
        let left = size * if is_bi { -wave.im } else { wave.re };
        let right = if is_bi {
            let [a, b, last] =
                [0, 1, 2].map(|piece| self.fit(&AIRY_GROWING[3 * slope + piece], zeta.recip()));
            times_exp(size * pieces(zeta, [(6.0, a), (18.0, b)], last), zeta)
        } else {
            (size.min(1e30) * self.fit(&AIRY_DECAYING[slope], w)).hold() * (-zeta).exp()
        };
        pieces(x, [(-2.0, left), (2.0, self.fit(&AIRY[which], x))], right)
    }
}
