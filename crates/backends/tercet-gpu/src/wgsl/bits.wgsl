// Real numbers seen as bits. The host defines `Bits`, the unsigned type of their width, and the
// bits of SIGN, SIZE (all the others) and ONE.

const DIGITS = select(23u, 52u, DOUBLE);
const BIAS = select(127i, 1023i, DOUBLE);

// The digits in a number's top word.
const TOP_DIGITS = select(23u, 20u, DOUBLE);

// The top word of |x|.
fn top_word(x: Real) -> u32 {
    return u32(bitcast<Bits>(x) >> (DIGITS - TOP_DIGITS)) & 0x7fffffffu;
}

fn exponent_bits(x: Real) -> u32 {
    return top_word(x) >> TOP_DIGITS;
}

fn is_nan(x: Real) -> bool {
    let rest = select(0u, min(u32(bitcast<Bits>(x)), 1u), DOUBLE);
    return (top_word(x) | rest) > (NOT_FINITE_EXPONENT << TOP_DIGITS);
}

// A single is `low` alone.
fn join(low: u32, high: u32) -> Bits {
    return Bits(low) | ((Bits(high) << 16u) << 16u);
}
