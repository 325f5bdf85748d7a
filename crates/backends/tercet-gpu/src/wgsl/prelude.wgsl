// What Tercet's kernels share. Before this file the host defines `Real` (f32 or f64), `DOUBLE` and the
// kernel's own constants; after it comes real.wgsl or complex.wgsl, which defines `Scalar`.
//
// Devices differ in how they treat NaN, in whether they fuse or reorder arithmetic, and in which
// f64 functions they have. So kernels test finiteness on the bits, take NaN as a parameter, sum in
// trees or in sequence without compensation, and call only sqrt, floor, round, abs, max and ldexp.

const EPSILON = Real(select(0x1p-23, 0x1p-52, DOUBLE));
const WORDS_IN_REAL = select(1u, 2u, DOUBLE);

// The exponent field is this for an infinity or a NaN, and half of it, rounded down, for 1.
const NOT_FINITE_EXPONENT = select(0xffu, 0x7ffu, DOUBLE);

// Where, in an array of Real seen as 32-bit words, an element keeps its exponent.
fn high_word(index: u32) -> u32 {
    return (index + 1u) * WORDS_IN_REAL - 1u;
}

fn exponent_field(word: u32) -> u32 {
    return (word >> select(23u, 20u, DOUBLE)) & NOT_FINITE_EXPONENT;
}

// `size` with the sign of `like`, where 0 counts as positive.
fn with_sign(size: Real, like: Real) -> Real {
    return select(size, -size, like < 0.0);
}
