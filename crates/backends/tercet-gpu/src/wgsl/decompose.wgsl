// What the kernels for general matrices share. A team of TEAM threads takes each member, and a workgroup holds TEAMS.
// The kernel defines `advance`, which takes one step from `s.phase`. All threads of a team hold the same state, and
// find each decision for themselves.

struct Parameters {
    nan: Real,
    minus_infinity: Real,
    tolerance: Real,
    n: u32,
    // The members, and the elements of the working array of each.
    end: u32,
    size: u32,
    input_parts: u32,
    input_start: u32,
    first_start: u32,
    second_start: u32,
    third_start: u32,
    // The real numbers of a member in each output.
    first_size: u32,
    second_size: u32,
    third_size: u32,
    is_pfaffian: u32,
    two: u32,
    // The most steps in this launch.
    trips: u32,
    resume: u32,
}

struct State {
    number: Scalar,
    exponent: i32,
    phase: u32,
    // 0 until the member has ended.
    outcome: u32,
    k: u32,
    count: u32,
    tries: u32,
    has_changed: u32,
}

@group(0) @binding(0) var<uniform> p: Parameters;
// Some matrices, and then three vectors and three numbers, for each member.
@group(0) @binding(1) var<storage, read_write> work: array<Scalar>;
@group(0) @binding(2) var<storage, read_write> states: array<State>;
// One more than each member's outcome.
@group(0) @binding(3) var<storage, read_write> marks: array<u32>;
@group(0) @binding(4) var<storage, read> given: array<Real>;
@group(0) @binding(5) var<storage, read_write> first_output: array<Real>;
@group(0) @binding(6) var<storage, read_write> second_output: array<Real>;
@group(0) @binding(7) var<storage, read_write> third_output: array<Real>;

const SOLVED = 1u;
const NOT_FINITE = 2u;
const NOT_ANTISYMMETRIC = 3u;
const NOT_CONVERGED = 4u;
const OVERFLOW = 5u;
const TRUNCATED = 6u;

// Smaller numbers count as zero, beside entries of about 1.
const LEAST = Real(select(0x1p-103, 0x1p-970, DOUBLE));

var<private> s: State;
var<private> member: u32;
var<private> thread: u32;

fn meet() {
    if TEAM > 1u {
        storageBarrier();
        workgroupBarrier();
    }
}

// The members of a workgroup interleave their elements.
fn peek(e: u32) -> Scalar { return work[(member / TEAMS * p.size + e) * TEAMS + member % TEAMS]; }
fn poke(e: u32, value: Scalar) { work[(member / TEAMS * p.size + e) * TEAMS + member % TEAMS] = value; }
fn at(matrix: u32, i: u32, j: u32) -> u32 { return (matrix * p.n + i) * p.n + j; }
fn in_vector(vector: u32, i: u32) -> u32 { return p.size - 3u - (3u - vector) * p.n + i; }
fn note(vector: u32, i: u32) -> Real { return re(peek(in_vector(vector, i))); }
fn set_note(vector: u32, i: u32, value: Real) { poke(in_vector(vector, i), real(value)); }

fn entry(i: u32, j: u32) -> Scalar {
    let first = p.input_start + ((member * p.n + i) * p.n + j) * p.input_parts;
    return make(given[first], select(Real(0), given[first + p.input_parts - 1u], p.input_parts == 2u));
}

fn store_first(e: u32, z: Scalar) {
    let first = p.first_start + member * p.first_size + e * PARTS;
    first_output[first + PARTS - 1u] = im(z);
    first_output[first] = re(z);
}

fn store_second(e: u32, z: Scalar) {
    let first = p.second_start + member * p.second_size + e * PARTS;
    second_output[first + PARTS - 1u] = im(z);
    second_output[first] = re(z);
}

fn larger_part(z: Scalar) -> Real { return max(abs(re(z)), abs(im(z))); }
fn exponent_of(size: Real) -> i32 { return i32(exponent_bits(size)) - BIAS; }
fn power_of_two(power: i32) -> Real { return bitcast<Real>(Bits(u32(power + BIAS)) << DIGITS); }
fn scaled(z: Scalar, power: Real) -> Scalar { return make(rescaled(re(z), power), rescaled(im(z), power)); }

// z·2^power, for a power of any size.
fn shifted(z: Scalar, wanted: i32) -> Scalar {
    let power = clamp(wanted, 9 - 3 * BIAS, 3 * BIAS - 9);
    let third = power / 3;
    return scaled(scaled(scaled(z, power_of_two(third)), power_of_two(third)), power_of_two(power - 2 * third));
}

// The larger of a size and a number's parts, where −1 stands for one that is not finite.
fn widened(size: Real, z: Scalar) -> Real {
    return select(Real(-1), max(size, larger_part(z)), size >= 0.0 && is_finite(z));
}

// The same over one of the vectors, once all threads have written it.
fn largest_note(vector: u32) -> Real {
    meet();
    var largest = Real(0);
    for (var i = 0u; i < p.n; i++) {
        let own = note(vector, i);
        largest = select(Real(-1), max(largest, own), min(largest, own) >= 0.0);
    }
    meet();
    return largest;
}

// Notes the largest part of each row of the input in vector 0, and returns that of all.
fn inspect() -> Real {
    for (var i = thread; i < p.n; i += TEAM) {
        var size = Real(0);
        for (var j = 0u; j < p.n; j++) {
            size = widened(size, entry(i, j));
        }
        set_note(0u, i, size);
    }
    let largest = largest_note(0u);
    if largest < 0.0 {
        s.outcome = NOT_FINITE;
    }
    return largest;
}

fn withhold() {
    for (var e = thread; e < max(p.first_size, p.second_size); e += TEAM) {
        if e < p.first_size {
            first_output[p.first_start + member * p.first_size + e] = p.nan;
        }
        if e < p.second_size {
            second_output[p.second_start + member * p.second_size + e] = p.nan;
        }
        if e < p.third_size {
            third_output[p.third_start + member * p.third_size + e] = p.nan;
        }
    }
}

@compute @workgroup_size(TEAM * TEAMS)
fn main(@builtin(workgroup_id) id: vec3<u32>, @builtin(local_invocation_index) place: u32) {
    member = id.x * TEAMS + place / TEAM;
    thread = place % TEAM;
    if member >= p.end {
        return;
    }
    if p.resume != 0u {
        s = states[member];
    }
    meet();
    for (var trip = 0u; trip < p.trips && s.outcome == 0u; trip++) {
        advance();
        meet();
        if s.outcome > SOLVED {
            withhold();
        }
    }
    if !tercet_loops_still_run(p.two) {
        s.outcome = TRUNCATED;
    }
    if thread == 0u {
        states[member] = s;
        marks[member] = s.outcome + 1u;
    }
}
