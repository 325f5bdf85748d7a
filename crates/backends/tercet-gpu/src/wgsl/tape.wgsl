// What the text of a tape calls. Constants: WORDS, in fours; VALUES, in `Values` of 16 bytes; LARGE_ANGLE.
//
// A compiler may assume that no number is NaN, and reorder sums. It cannot see through an
// exclusive or with `p.zero`, so that is put wherever either would change a result.

struct Parameters {
    // 1/2π in base 2³².
    turns: array<vec4<u32>, 9>,
    // Extents and strides, which the kernel's own text picks out.
    words: array<vec4<u32>, WORDS>,
    // Scalars. NVIDIA's Vulkan driver 580 misreads a double that is joined from two of the words.
    values: array<Values, VALUES>,
    zero: u32,
    two: u32,
    // For a program with long loops: the most trips in this launch, and whether states are to be read back.
    steps: u32,
    resume: u32,
    // The members of this launch.
    first: u32,
    end: u32,
}

@group(0) @binding(0) var<uniform> p: Parameters;

fn hold(x: Real) -> Real {
    return bitcast<Real>(bitcast<Bits>(x) ^ Bits(p.zero));
}

// This must not read `p.zero`. A compiler that can decide the condition would learn its value within a branch on
// the result, and would see through every `hold` there.
fn sure(condition: bool) -> bool {
    return select(1u, 3u, condition) > p.two;
}

fn number(low: u32, high: u32) -> Real {
    return bitcast<Real>(join(low ^ p.zero, high));
}

fn copy_sign(size: Real, like: Real) -> Real {
    return bitcast<Real>((bitcast<Bits>(size) & SIZE) | (bitcast<Bits>(like) & SIGN));
}

fn power_of_two(n: i32) -> Real {
    return bitcast<Real>(Bits(n + BIAS) << DIGITS);
}

// To the nearest whole number, ties to even. Without AVX-512, llvmpipe's own `round` leaves doubles
// above 2²⁴ as they are.
fn round_even(x: Real) -> Real {
    if !DOUBLE {
        return round(x);
    }
    let whole = power_of_two(i32(DIGITS));
    let rounded = copy_sign(hold(hold(abs(x)) + whole) - whole, x);
    return select(x, rounded, exponent_bits(x) < u32(BIAS) + DIGITS);
}

fn scale(x: Real, power: Real) -> Real {
    let n = i32(power);
    return hold(hold(hold(x) * power_of_two(n >> 1u)) * power_of_two(n - (n >> 1u)));
}

fn exponent(x: Real) -> Real {
    let carry = ONE - bitcast<Bits>(hold(181.0 / 256.0));
    return Real(i32((bitcast<Bits>(x) + carry) >> DIGITS) - BIAS);
}

fn high_part(x: Real) -> Real {
    let dropped = DIGITS / 2u + 1u;
    return bitcast<Real>((bitcast<Bits>(x) >> dropped) << dropped);
}

fn table_index(x: Real, last: u32) -> u32 {
    return select(min(u32(max(x, Real(0))), last), 0u, is_nan(x));
}

fn high_product(a: u32, b: u32) -> u32 {
    let low = (a & 0xffffu) * (b & 0xffffu);
    let middle = (a >> 16u) * (b & 0xffffu) + (low >> 16u);
    let other = (a & 0xffffu) * (b >> 16u) + (middle & 0xffffu);
    return (a >> 16u) * (b >> 16u) + (middle >> 16u) + (other >> 16u);
}

// 32 digits of 1/2π, from this one on.
fn turn_digits(first: u32) -> u32 {
    let word = first / 32u;
    let next = word + 1u;
    return (p.turns[word / 4u][word % 4u] << (first % 32u)) | ((p.turns[next / 4u][next % 4u] >> 1u) >> (31u - first % 32u));
}

// Payne and Hanek's method, as in `tercet_program::wrap`, with products of 32-bit words.
fn wrap(angle: Real) -> Real {
    if top_word(angle) < top_word(hold(LARGE_ANGLE)) {
        return angle;
    }
    if exponent_bits(angle) == NOT_FINITE_EXPONENT {
        return bitcast<Real>(bitcast<Bits>(angle) | SIZE);
    }
    let leading = Bits(1) << DIGITS;
    let whole = (bitcast<Bits>(angle) & (leading - 1)) | leading;
    let m = vec2(u32(whole), u32((whole >> 16u) >> 16u));
    let first = u32(i32(exponent_bits(angle)) - BIAS - i32(DIGITS) + 32);
    let w = vec4(turn_digits(first + 96u), turn_digits(first + 64u), turn_digits(first + 32u), turn_digits(first));
    let terms = vec4(m.x * w.z, m.y * w.y, high_product(m.x, w.y), high_product(m.y, w.x));
    let sums = vec3(terms.x + terms.y, terms.x + terms.y + terms.z, terms.x + terms.y + terms.z + terms.w);
    let carry = u32(sums.x < terms.y) + u32(sums.y < terms.z) + u32(sums.z < terms.w);
    let top = m.x * w.w + m.y * w.z + high_product(m.x, w.z) + high_product(m.y, w.y) + carry;
    let turns = hold(Real(bitcast<i32>(top)) + Real(sums.z) * 0x1p-32);
    return turns * copy_sign(Real(6.283185307179586 * 0x1p-32), angle);
}

// Where an index beyond an axis of extent n leads.

fn periodic(index: i32, n: i32) -> i32 {
    if index >= 0 {
        return select(i32(u32(index) % u32(n)), index, index < n);
    }
    return n - 1 - i32(u32(-1 - index) % u32(n));
}

fn nearest(index: i32, n: i32) -> i32 {
    return clamp(index, 0, n - 1);
}

fn reflected(index: i32, n: i32) -> i32 {
    let phase = u32(max(index, -1 - index)) % (2u * u32(n));
    return i32(min(phase, 2u * u32(n) - 1u - phase));
}

fn mirrored(index: i32, n: i32) -> i32 {
    let period = max(2u * u32(n) - 2u, 1u);
    let phase = u32(abs(index)) % period;
    return i32(min(phase, period - phase));
}
