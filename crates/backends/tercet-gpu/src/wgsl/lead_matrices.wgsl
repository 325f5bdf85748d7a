// The operations on a team's matrices. These lie in global memory, and the one that is eliminated or multiplied from
// the left is copied to workgroup memory.

const COMBINE = 1u;
const PRODUCT = 2u;
const SOLVE = 3u;
const MEASURE = 4u;
const LOAD = 5u;
const STORE = 6u;
// In place of a matrix.
const NONE = 0xffu;

struct Operation {
    // The factors on the terms, and on the identity.
    first: Scalar,
    second: Scalar,
    unit: Scalar,
    kind: u32,
    to: u32,
    a: u32,
    b: u32,
    is_adjoint: bool,
}

var<private> op: Operation;
var<workgroup> tiles: array<Scalar, SIDE * SIDE * TEAMS>;
var<workgroup> parts: array<Real, TEAM>;

fn meet() {
    if TEAM > 1u {
        storageBarrier();
        workgroupBarrier();
    }
}

// The teams of a workgroup interleave their elements.
fn address(matrix: u32, e: u32) -> u32 {
    return ((slot / TEAMS * MATRICES + matrix) * p.n * p.n + e) * TEAMS + slot % TEAMS;
}

fn peek(matrix: u32, e: u32) -> Scalar { return matrices[address(matrix, e)]; }
fn poke(matrix: u32, e: u32, value: Scalar) { matrices[address(matrix, e)] = value; }
fn tile(e: u32) -> Scalar { return tiles[e * TEAMS + slot % TEAMS]; }
fn set_tile(e: u32, value: Scalar) { tiles[e * TEAMS + slot % TEAMS] = value; }
fn mirrored(e: u32) -> u32 { return e % p.n * p.n + e / p.n; }
fn on_diagonal(e: u32, value: Scalar) -> Scalar { return select(Scalar(), value, e % (p.n + 1u) == 0u); }

// An element of the matrix `a`, or of its adjoint.
fn of_a(e: u32) -> Scalar {
    let value = peek(op.a, select(e, mirrored(e), op.is_adjoint));
    return select(value, conj(value), op.is_adjoint);
}

// to = first·a + second·b + unit
fn combine() {
    for (var e = thread; e < p.n * p.n; e += TEAM) {
        var sum = on_diagonal(e, op.unit);
        if op.a != NONE {
            sum = add_product(sum, op.first, of_a(e));
        }
        if op.b != NONE {
            sum = add_product(sum, op.second, peek(op.b, e));
        }
        poke(op.to, e, sum);
    }
}

// to = first·ab + second·to + unit, for real factors. `to` may be `a`, but not `b`.
fn multiply() {
    let n = p.n;
    for (var j = thread % ACROSS; j < n; j += ACROSS) {
        for (var top = thread / ACROSS * 4u; top < n; top += 4u * DOWN) {
            let rows = min(top + vec4(0u, 1u, 2u, 3u), vec4(n - 1u)) * n;
            var sums = array<Scalar, 4>();
            for (var k = 0u; k < n; k++) {
                let right = peek(op.b, k * n + j);
                sums[0] = add_product(sums[0], tile(rows.x + k), right);
                sums[1] = add_product(sums[1], tile(rows.y + k), right);
                sums[2] = add_product(sums[2], tile(rows.z + k), right);
                sums[3] = add_product(sums[3], tile(rows.w + k), right);
            }
            for (var i = 0u; i < 4u; i++) {
                let e = (top + i) * n + j;
                if top + i < n {
                    let old = select(Scalar(), peek(op.to, e), op.second.x != 0.0);
                    poke(op.to, e, sums[i] * op.first.x + old + on_diagonal(e, op.unit));
                }
            }
        }
    }
}

// Elimination with partial pivoting: to = a⁻¹b, or a⁻¹ without a `b`, or NaN at a pivot of 0. Without a `to` it
// takes the pivots as they come, and finds whether a Hermitian `a` is positive definite.
fn solve() {
    let n = p.n;
    let solves = op.to != NONE;
    for (var e = thread; e < n * n && solves; e += TEAM) {
        poke(op.to, e, select(peek(min(op.b, MATRICES - 1u), e), on_diagonal(e, real(Real(1))), op.b == NONE));
    }
    meet();
    var is_sound = true;
    for (var k = 0u; k < n; k++) {
        var best = k;
        var pivot = tile(k * n + k);
        for (var i = k + 1u; i < n && solves; i++) {
            let other = tile(i * n + k);
            if size_of(other) > size_of(pivot) {
                best = i;
                pivot = other;
            }
        }
        is_sound &= is_finite(pivot) && select(pivot.x, size_of(pivot), solves) > 0.0;
        meet();
        for (var j = thread; j < n && best != k; j += TEAM) {
            let upper = array(tile(k * n + j), peek(op.to, k * n + j));
            set_tile(k * n + j, tile(best * n + j));
            set_tile(best * n + j, upper[0]);
            poke(op.to, k * n + j, peek(op.to, best * n + j));
            poke(op.to, best * n + j, upper[1]);
        }
        meet();
        let inverse = reciprocal(pivot);
        for (var i = k + 1u + thread / ACROSS; i < n; i += DOWN) {
            let factor = -mul(tile(i * n + k), inverse);
            for (var j = thread % ACROSS; j < n; j += ACROSS) {
                if j > k {
                    set_tile(i * n + j, add_product(tile(i * n + j), factor, tile(k * n + j)));
                }
                if solves {
                    poke(op.to, i * n + j, add_product(peek(op.to, i * n + j), factor, peek(op.to, k * n + j)));
                }
            }
        }
        meet();
    }
    s.found = select(Real(0), Real(1), is_sound);
    for (var k = n - 1u; k > 0u && solves; k--) {
        let inverse = reciprocal(tile(k * n + k));
        for (var j = thread % ACROSS; j < n; j += ACROSS) {
            let known = mul(peek(op.to, k * n + j), inverse);
            for (var i = thread / ACROSS; i < k; i += DOWN) {
                poke(op.to, i * n + j, add_product(peek(op.to, i * n + j), -tile(i * n + k), known));
            }
        }
        meet();
    }
    for (var e = thread; e < n * n && solves; e += TEAM) {
        let value = mul(peek(op.to, e), reciprocal(tile(e / n * (n + 1u))));
        poke(op.to, e, select(make(p.nan, p.nan), value, is_sound));
    }
}

// The sum or the largest of the team's values.
fn gathered(value: Real, is_sum: bool) -> Real {
    if TEAM == 1u {
        return value;
    }
    parts[thread] = value;
    for (var half = TEAM / 2u; half > 0u; half /= 2u) {
        meet();
        if thread < half {
            parts[thread] = select(max(parts[thread], parts[thread + half]), parts[thread] + parts[thread + half], is_sum);
        }
    }
    meet();
    let total = parts[0];
    meet();
    return total;
}

// The Frobenius norm, with no overflow or underflow on the way.
fn measure() {
    var largest = Real(0);
    for (var e = thread; e < p.n * p.n; e += TEAM) {
        largest = max(largest, bounded(size_of(peek(op.a, e))));
    }
    largest = gathered(largest, false);
    let scale = inverse_power(largest);
    var square = Real(0);
    for (var e = thread; e < p.n * p.n; e += TEAM) {
        let z = peek(op.a, e);
        square += abs_squared(make(rescaled(z.x, scale), rescaled(z.y, scale)));
    }
    s.found = select(bounded(sqrt(gathered(square, true)) / scale), HUGE, largest >= HUGE);
}

// The lead's z − H[j, j] and its two hoppings.
fn load() {
    let start = lead() * p.n * p.n;
    let hopping = start + p.leads * p.n * p.n;
    for (var e = thread; e < p.n * p.n; e += TEAM) {
        poke(CELL, e, on_diagonal(e, make(s.energy, p.eta)) - blocks[start + e]);
        poke(HOPPINGS, e, blocks[hopping + e]);
        poke(HOPPINGS + 1u, e, conj(blocks[hopping + mirrored(e)]));
    }
}

fn store() {
    let nan = make(p.nan, p.nan);
    let has_failed = s.worst > p.rtol;
    for (var e = thread; e < p.n * p.n; e += TEAM) {
        let at = s.member * p.n * p.n + e;
        first_output[p.first_start + at] = select(peek(SURFACES, e), nan, has_failed);
        if p.sides > 1u {
            second_output[p.second_start + at] = select(peek(SURFACES + 1u, e), nan, has_failed || s.is_withheld != 0u);
        }
    }
}

fn operate() {
    if op.kind == PRODUCT || op.kind == SOLVE {
        for (var e = thread; e < p.n * p.n; e += TEAM) {
            set_tile(e, of_a(e));
        }
        meet();
    }
    if op.kind == COMBINE {
        combine();
    } else if op.kind == PRODUCT {
        multiply();
    } else if op.kind == SOLVE {
        solve();
    } else if op.kind == MEASURE {
        measure();
    } else if op.kind == LOAD {
        load();
    } else if op.kind == STORE {
        store();
    }
    meet();
}
