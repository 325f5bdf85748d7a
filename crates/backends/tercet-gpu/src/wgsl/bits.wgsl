// Real numbers seen as bits. The host defines `Bits`, the unsigned type of their width, and the
// bits of SIGN, SIZE (all the others), INFINITY, ONE and TINY (the least normal number).

const DIGITS = select(23u, 52u, DOUBLE);
const BIAS = select(127i, 1023i, DOUBLE);


fn is_nan(x: Real) -> bool {
    return (bitcast<Bits>(x) & SIZE) > INFINITY;
}

// A single is `low` alone.
fn join(low: u32, high: u32) -> Bits {
    return Bits(low) | ((Bits(high) << 16u) << 16u);
}
