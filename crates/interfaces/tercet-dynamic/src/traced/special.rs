//! The special functions, under the names of SciPy's ufuncs.

use tercet::trace::{Expr, Int, special};

use super::Traced::{self, Complex, Real};

/// The function of this name, if there is one for these operands.
pub fn operate(name: &str, operands: &[Traced]) -> Option<Traced> {
    let real = |place: usize| match *operands.get(place)? {
        Complex(_) => None,
        other => Some(other.complex().re),
    };
    let z = operands.first()?.complex();
    let of_one: fn(Expr) -> Expr = match name {
        "wofz" => return Some(Complex(special::wofz(z))),
        "_lambertw" => return Some(Complex(special::lambertw(z, Int::assume(real(1)?)))),
        "jv" => return Some(Real(special::jv(real(0)?, real(1)?))),
        "xlogy" => return Some(Real(special::xlogy(real(0)?, real(1)?))),
        "voigt_profile" => return Some(Real(special::voigt_profile(real(0)?, real(1)?, real(2)?))),
        "airy_ai" => |x| special::airy(x)[0],
        "airy_aip" => |x| special::airy(x)[1],
        "airy_bi" => |x| special::airy(x)[2],
        "airy_bip" => |x| special::airy(x)[3],
        "gamma" => special::gamma,
        "gammaln" => special::gammaln,
        "psi" | "digamma" => special::digamma,
        "j0" => special::j0,
        "j1" => special::j1,
        "y0" => special::y0,
        "y1" => special::y1,
        "i0" => special::i0,
        "i1" => special::i1,
        "k0" => special::k0,
        "k1" => special::k1,
        "i0e" => special::i0e,
        "i1e" => special::i1e,
        "k0e" => special::k0e,
        "k1e" => special::k1e,
        "erfcx" => special::erfcx,
        "erfinv" => special::erfinv,
        "dawsn" => special::dawsn,
        "exp1" => special::exp1,
        "expi" => special::expi,
        "ellipk" => special::ellipk,
        "ellipe" => special::ellipe,
        _ => return None,
    };
    Some(Real(of_one(real(0)?)))
}
