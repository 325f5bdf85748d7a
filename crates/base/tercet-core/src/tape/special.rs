//! The special functions that a tape can name.

/// A special function of real operands. Complex ones are named by parts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Special {
    /// `Γ(x)`
    Gamma,
    /// `ln |Γ(x)|`
    LogGamma,
    /// The derivative of this order of `Γ′/Γ`.
    Polygamma(u8),
    /// Bessel's function of the first kind, of order 0 or 1.
    J(u8),
    /// The same of the second kind.
    Y(u8),
    /// `Jᵥ(x)`, of the order and then `x`.
    Jv,
    /// The modified function of the first kind, of order 0 or 1.
    I(u8),
    /// The same of the second kind.
    K(u8),
    /// `e^(−|x|)·Iₙ(x)`, of order 0 or 1.
    ScaledI(u8),
    /// `eˣ·Kₙ(x)`, of order 0 or 1.
    ScaledK(u8),
    /// `e^(x²)·erfc x`
    Erfcx,
    /// The inverse of `erf`.
    Erfinv,
    /// Dawson's integral.
    Dawson,
    /// The real or the imaginary part of Faddeeva's `w(x + iy)`.
    Faddeeva(u8),
    /// `E₁(x)`
    Exp1,
    /// `Ei(x)`
    Expi,
    /// `K(m)`
    EllipticK,
    /// `E(m)`
    EllipticE,
    /// `Ai`, `Ai′`, `Bi` or `Bi′`.
    Airy(u8),
    /// The real or the imaginary part of Lambert's `W(x + iy)`, on the branch of a third operand.
    LambertW(u8),
}
