// An exact operation on up to three strided inputs, one element a thread. The operation and the types are
// parameters, since the kernel waits for memory anyway, and so it is compiled once.
// Constants: GROUP, MAX_AXES, and a number for each operation.

struct Parameters {
    // The strides of the inputs and of the output, from the last axis to the first.
    strides: array<vec4<i32>, MAX_AXES>,
    extents: array<vec4<u32>, MAX_AXES>,
    starts: vec4<i32>,
    // For each input its type, and a constant. One that is no array is that constant plus its position.
    inputs: array<vec4<u32>, 3>,
    are_arrays: vec4<u32>,
    output_type: Type,
    operation: u32,
    axis_count: u32,
    first: u32,
    end: u32,
}

@group(0) @binding(0) var<uniform> p: Parameters;
@group(0) @binding(1) var<storage, read> input0: array<u32>;
@group(0) @binding(2) var<storage, read> input1: array<u32>;
@group(0) @binding(3) var<storage, read> input2: array<u32>;
@group(0) @binding(4) var<storage, read_write> output: array<u32>;

fn times(a: Word, b: Word) -> Word {
    let a_halves = vec2(a.x & 0xffffu, a.x >> 16u);
    let b_halves = vec2(b.x & 0xffffu, b.x >> 16u);
    let one = a_halves.y * b_halves.x + ((a_halves.x * b_halves.x) >> 16u);
    let other = a_halves.x * b_halves.y + (one & 0xffffu);
    let carried = a_halves.y * b_halves.y + (one >> 16u) + (other >> 16u);
    return Word(a.x * b.x, carried + a.x * b.y + a.y * b.x);
}

// The quotient and the remainder of unsigned numbers, by long division.
fn divided(a: Word, b: Word) -> vec4<u32> {
    if a.y == 0u && b.y == 0u {
        return vec4(a.x / b.x, 0u, a.x % b.x, 0u);
    }
    var quotient = a;
    var rest = NONE;
    for (var i = 0u; i < 64u; i++) {
        let overflows = rest.y >= 0x80000000u;
        rest = shifted_left(rest, 1u) | Word(quotient.y >> 31u, 0u);
        quotient = shifted_left(quotient, 1u);
        if overflows || !below(rest, b) {
            rest = plus(rest, negated(b));
            quotient |= UNIT;
        }
    }
    return vec4(quotient.x, quotient.y, rest.x, rest.y);
}

fn floored(kind: Type, a: Word, b: Word, gives_rest: bool) -> Word {
    if same(b, NONE) {
        return NONE;
    }
    let a_is_negative = is_negative(kind, a);
    let b_is_negative = is_negative(kind, b);
    let both = divided(select(a, negated(a), a_is_negative), select(b, negated(b), b_is_negative));
    var quotient = both.xy;
    var rest = select(both.zw, negated(both.zw), a_is_negative);
    if a_is_negative != b_is_negative {
        quotient = negated(quotient);
        if !same(rest, NONE) {
            quotient = plus(quotient, ALL);
            rest = plus(rest, b);
        }
    }
    return select(quotient, rest, gives_rest);
}

fn raised(a: Word, b: Word) -> Word {
    var result = UNIT;
    var base = a;
    for (var left = b; !same(left, NONE); left = shifted_right(left, 1u)) {
        result = times(result, select(UNIT, base, (left.x & 1u) == 1u));
        base = times(base, base);
    }
    return result;
}

// The bits of the fraction of a real type, and the bias of its exponent.
fn format_of(kind: Type) -> vec2<u32> {
    return select(vec2(23u, 127u), vec2(52u, 1023u), kind.y == 64u);
}

// The nearest real to an integer, and the even one of two.
fn to_real(kind: Type, a: Word, real: Type) -> Word {
    let is_below_zero = is_negative(kind, a);
    var size = select(a, negated(a), is_below_zero);
    if same(size, NONE) {
        return NONE;
    }
    var exponent = 63u;
    for (var by = 32u; by > 0u; by >>= 1u) {
        if same(shifted_right(size, 64u - by), NONE) {
            size = shifted_left(size, by);
            exponent -= by;
        }
    }
    let form = format_of(real);
    let digits = shifted_right(size, 63u - form.x);
    let lost = shifted_left(size, form.x + 1u);
    let rounds_up = below(TOP, lost) || (same(lost, TOP) && (digits.x & 1u) == 1u);
    // The leading digit adds 1 to the exponent, and so does a carry.
    let bits = plus(shifted_left(Word(exponent + form.y - 1u, 0u), form.x), plus(digits, select(NONE, UNIT, rounds_up)));
    return bits | select(NONE, sign_bit(real), is_below_zero);
}

fn whole_part(kind: Type, a: Word) -> Word {
    let form = format_of(kind);
    let biased = shifted_right(size_of_real(kind, a), form.x).x;
    if biased < form.y {
        return NONE;
    }
    let size = shifted_right(shifted_left(a, 63u - form.x) | TOP, 63u - min(biased - form.y, 63u));
    return select(size, negated(size), is_negative(kind, a));
}

fn converted(kind: Type, a: Word) -> Word {
    if p.output_type.x == BOOL {
        return select(UNIT, NONE, same(select(a, size_of_real(kind, a), kind.x == REAL), NONE));
    }
    if (kind.x == REAL) == (p.output_type.x == REAL) {
        return a;
    }
    if kind.x == REAL {
        return whole_part(kind, a);
    }
    return to_real(kind, a, p.output_type);
}

fn next_after(kind: Type, a: Word, b: Word) -> Word {
    if is_not_a_number(kind, a) {
        return a;
    }
    if is_not_a_number(kind, b) || same(key_of(kind, a), key_of(kind, b)) {
        return b;
    }
    if same(size_of_real(kind, a), NONE) {
        return UNIT | (b & sign_bit(kind));
    }
    return plus(a, select(ALL, UNIT, below(key_of(kind, a), key_of(kind, b)) != is_negative(kind, a)));
}

fn applied(kind: Type, a: Word, b: Word, c: Word) -> Word {
    let is_ordered = !is_not_a_number(kind, a) && !is_not_a_number(kind, b);
    let is_less = is_ordered && below(key_of(kind, a), key_of(kind, b));
    let is_equal = is_ordered && same(key_of(kind, a), key_of(kind, b));
    let shift = select(64u, min(b.x, 64u), b.y == 0u);
    let sign = select(NONE, ALL, is_negative(kind, a));
    switch p.operation {
        case CONVERT: { return converted(kind, a); }
        case ADD: { return plus(a, b); }
        case SUBTRACT: { return plus(a, negated(b)); }
        case MULTIPLY: { return times(a, b); }
        case FLOORDIVIDE, REMAINDER: { return floored(kind, a, b, p.operation == REMAINDER); }
        case POWER: { return raised(a, b); }
        case AND: { return a & b; }
        case OR: { return a | b; }
        case XOR: { return a ^ b; }
        case SHIFTLEFT: { return shifted_left(a, shift); }
        case SHIFTRIGHT: { return shifted_right(a ^ sign, shift) ^ sign; }
        case MINIMUM: { return select(b, a, is_less); }
        case MAXIMUM: { return select(a, b, is_less); }
        case LESS: { return select(NONE, UNIT, is_less); }
        case LESSEQUAL: { return select(NONE, UNIT, is_less || is_equal); }
        case EQUAL: { return select(NONE, UNIT, is_equal); }
        case NOTEQUAL: { return select(UNIT, NONE, is_equal); }
        case SELECT: { return select(c, b, a.x != 0u); }
        default: { return next_after(kind, a, b); }
    }
}

@compute @workgroup_size(GROUP)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    var rest = p.first + id.x;
    if rest >= p.end {
        return;
    }
    var position = p.starts;
    for (var axis = 0u; axis < p.axis_count; axis++) {
        position += i32(rest % p.extents[axis].x) * p.strides[axis];
        rest /= p.extents[axis].x;
    }
    let words = vec4(words_in(p.inputs[0].xy), words_in(p.inputs[1].xy), words_in(p.inputs[2].xy), words_in(p.output_type));
    let index = vec4<u32>(position);
    let low = index * words;
    let high = low + words - vec4(1u);
    var a = plus(p.inputs[0].zw, Word(index.x, 0u));
    var b = plus(p.inputs[1].zw, Word(index.y, 0u));
    var c = plus(p.inputs[2].zw, Word(index.z, 0u));
    if p.are_arrays.x != 0u {
        a = extended(p.inputs[0].xy, input0[low.x], input0[high.x]);
    }
    if p.are_arrays.y != 0u {
        b = extended(p.inputs[1].xy, input1[low.y], input1[high.y]);
    }
    if p.are_arrays.z != 0u {
        c = extended(p.inputs[2].xy, input2[low.z], input2[high.z]);
    }
    let result = applied(p.inputs[0].xy, a, b, c);
    // A short integer wraps round, and is extended to its word again.
    let spare = 32u - min(p.output_type.y, 32u);
    let raised_word = result.x << spare;
    output[high.w] = result.y;
    output[low.w] = select(raised_word >> spare, bitcast<u32>(bitcast<i32>(raised_word) >> spare), p.output_type.x == SIGNED);
}
