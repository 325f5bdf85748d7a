// Factorisations, as a sequence of phases on a working array. Within a phase the items are
// independent. One thread takes all phases of a small member, and neighbouring members interleave
// their arrays. For a larger one each phase is a launch, with a thread for each item.
//
// The host defines `run_phase`, and the flags SOLVE, SUBSTITUTE, CHOLESKY, UPPER (the half of its
// factor) and QR.
//
// The working array holds A, with B or Q to its right, by rows. Notes follow it. A lower triangular
// system is reversed, so that it becomes an upper one.

struct Parameters {
    nan: Real,
    tolerance: Real,
    rows: u32,
    // The columns of A, and those of the whole array.
    left: u32,
    width: u32,
    // A long column is searched or summed by this many items.
    teams: u32,
    // Where, among the notes, each column's power of two is.
    powers: u32,
    // The elements of a member in each output.
    first_output: u32,
    second_output: u32,
    // How A and B are read, in a byte each. See `entry`.
    readings: u32,
    // In the working arrays: from one member to the next, and from one element to the next.
    member_stride: u32,
    stride: u32,
    a_start: u32,
    b_start: u32,
    x_start: u32,
    y_start: u32,
    // The part of the schedule for this launch, and the threads that share a member.
    first_phase: u32,
    end_phase: u32,
    threads: u32,
    first: u32,
    end: u32,
}

@group(0) @binding(0) var<uniform> p: Parameters;
@group(0) @binding(1) var<storage, read> a: array<Scalar>;
@group(0) @binding(2) var<storage, read> b: array<Scalar>;
@group(0) @binding(3) var<storage, read_write> x: array<Scalar>;
@group(0) @binding(4) var<storage, read_write> y: array<Scalar>;
@group(0) @binding(5) var<storage, read_write> arrays: array<Scalar>;
// Each member's first failure, and at last the mark DONE.
@group(0) @binding(6) var<storage, read_write> marks: array<u32>;
// Three words for each phase: its number, its step and its items.
@group(0) @binding(7) var<storage, read> schedule: array<u32>;

const NOT_FINITE = 1u;
const DEFICIENT = 2u;
const OVERFLOW = 3u;
const NOT_HERMITIAN = 4u;
const DONE = 8u;

var<private> member: u32;

@compute @workgroup_size(GROUP)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    let thread = p.first + id.x;
    if thread < p.end {
        member = thread / p.threads;
        for (var phase = p.first_phase; phase < p.end_phase; phase++) {
            for (var item = thread % p.threads; item < schedule[3u * phase + 2u]; item += p.threads) {
                run_phase(schedule[3u * phase], schedule[3u * phase + 1u], item);
            }
        }
    }
}

// All items of one phase that fail write the same word.
fn fail(cause: u32) {
    if marks[member] == 0u {
        marks[member] = cause;
    }
}

fn peek(index: u32) -> Scalar { return arrays[member * p.member_stride + index * p.stride]; }
fn poke(index: u32, value: Scalar) { arrays[member * p.member_stride + index * p.stride] = value; }
fn at(i: u32, j: u32) -> Scalar { return peek(i * p.width + j); }
fn put(i: u32, j: u32, value: Scalar) { poke(i * p.width + j, value); }
fn note(index: u32) -> Scalar { return peek(p.rows * p.width + index); }
fn write_note(index: u32, value: Scalar) { poke(p.rows * p.width + index, value); }
fn real(value: Real) -> Scalar { return make(value, Real(0)); }
fn size_of(z: Scalar) -> Real { return abs(re(z)) + abs(im(z)); }

fn is_finite(z: Scalar) -> bool {
    return (bitcast<Bits>(re(z)) & SIZE) < INFINITY && (bitcast<Bits>(im(z)) & SIZE) < INFINITY;
}

// A power of two that brings `size` into [1, 2), or as near as a normal number can.
fn inverse_power(size: Real) -> Real {
    return bitcast<Real>(ONE + ONE - clamp(bitcast<Bits>(size) & INFINITY, TINY, ONE + ONE - TINY));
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

// An item for each team, which notes its best row for pivot k.
fn search(k: u32, item: u32) {
    var best = k;
    for (var i = k + item; i < p.rows; i += p.teams) {
        best = select(best, i, size_of(at(i, k)) > size_of(at(best, k)));
    }
    write_note(item, real(Real(best)));
}

fn choose(k: u32, item: u32) {
    var best = k;
    for (var team = 0u; team < p.teams; team++) {
        let i = u32(re(note(team)));
        best = select(best, i, size_of(at(i, k)) > size_of(at(best, k)));
    }
    write_note(0u, real(Real(best)));
}

// An item for each column.
fn exchange(k: u32, item: u32) {
    let other = u32(re(note(0u)));
    let own = at(k, item);
    put(k, item, at(other, item));
    put(other, item, own);
}

// An item for each element below and to the right of pivot k. The column under it stays unscaled.
fn eliminate(k: u32, item: u32) {
    let across = p.width - k - 1u;
    let i = k + 1u + item / across;
    let j = k + 1u + item % across;
    if !CHOLESKY {
        // Equal rows must cancel exactly, which a product with the inverse does not ensure.
        let is_equal = size_of(at(i, k) - at(k, k)) == 0.0;
        let factor = select(mul(at(i, k), reciprocal(at(k, k))), real(Real(1)), is_equal);
        put(i, j, add_product(at(i, j), -factor, at(k, j)));
    } else if i <= j && re(at(k, k)) > 0.0 {
        put(i, j, add_product(at(i, j), -conj(at(k, i)) / re(at(k, k)), at(k, j)));
    }
}

// An item for each pivot.
fn judge(k: u32, item: u32) {
    var taken = Real(0);
    for (var j = 0u; j < item && !SUBSTITUTE; j++) {
        let above = at(j, item);
        if CHOLESKY {
            taken += re(mul(conj(above) / re(at(j, j)), above));
        } else {
            taken += size_of(mul(at(item, j), reciprocal(at(j, j)))) * size_of(above);
        }
    }
    let pivot = at(item, item);
    if is_finite(pivot) && is_finite(real(taken)) {
        if select(size_of(pivot), re(pivot), CHOLESKY) <= p.tolerance * taken {
            fail(DEFICIENT);
        }
    } else if CHOLESKY {
        fail(DEFICIENT);
    }
}

// An item for each element of B above row k. A row is divided by its pivot only on the way out.
fn substitute(k: u32, item: u32) {
    let across = p.width - p.left;
    let i = item / across;
    let j = p.left + item % across;
    put(i, j, add_product(at(i, j), -at(i, k), mul(at(k, j), reciprocal(at(k, k)))));
}

// An element of the first output, or after those of the second.
fn result(item: u32) -> Scalar {
    if QR {
        return qr_result(item);
    }
    if CHOLESKY {
        let i = select(item % p.rows, item / p.rows, UPPER);
        let j = select(item / p.rows, item % p.rows, UPPER);
        let root = sqrt(re(at(i, i)));
        let value = shifted(select(at(i, j) / root, real(root), i == j), -power_of(j));
        return select(select(conj(value), value, UPPER), Scalar(), i > j);
    }
    let i = ordered(item / (p.width - p.left));
    let j = p.left + item % (p.width - p.left);
    return shifted(mul(at(i, j), reciprocal(at(i, i))), power_of(i) - power_of(j));
}

// An item for each element of the outputs, as in the next phase.
fn inspect(k: u32, item: u32) {
    let diagonal = select(item % p.rows, 0u, QR);
    if !is_finite(result(item)) || !is_finite(at(diagonal, diagonal)) {
        fail(OVERFLOW);
    }
}

fn store(k: u32, item: u32) {
    let value = select(make(p.nan, p.nan), result(item), marks[member] == 0u);
    if item < p.first_output {
        x[p.x_start + member * p.first_output + item] = value;
    } else {
        y[p.y_start + member * p.second_output + item - p.first_output] = value;
    }
}

fn finish(k: u32, item: u32) {
    marks[member] |= DONE;
}
