// What elimination needs of single numbers. It takes bits.wgsl, and a parameter `end` below 2³¹.

fn real(value: Real) -> Scalar { return make(value, Real(0)); }
fn size_of(z: Scalar) -> Real { return abs(re(z)) + abs(im(z)); }

fn larger_exponent(z: Scalar) -> u32 { return max(exponent_bits(re(z)), exponent_bits(im(z))); }

// In one comparison: with one for each part, NVIDIA's Vulkan driver 580 lets an infinite complex128 pass.
fn is_finite(z: Scalar) -> bool {
    return larger_exponent(z) < NOT_FINITE_EXPONENT;
}

// A power of two that brings `size` into [1, 2), or as near as a normal number can.
fn inverse_power(size: Real) -> Real {
    return bitcast<Real>(Bits(2u * u32(BIAS) - clamp(exponent_bits(size), 1u, 2u * u32(BIAS) - 1u)) << DIGITS);
}

// 1/z with no square that could overflow, and 0 for 0.
fn reciprocal(z: Scalar) -> Scalar {
    if size_of(z) == 0.0 {
        return Scalar();
    }
    if PARTS == 1u {
        return real(1.0 / re(z));
    }
    let scale = inverse_power(size_of(z));
    let near_one = make(rescaled(re(z), scale), rescaled(im(z), scale));
    return conj(near_one) * (scale / abs_squared(near_one));
}

// value·power, through its bits, so that no compiler moves the factor out of a later square.
fn rescaled(value: Real, power: Real) -> Real {
    return bitcast<Real>(bitcast<Bits>(value * power) | Bits(p.end >> 31u));
}
