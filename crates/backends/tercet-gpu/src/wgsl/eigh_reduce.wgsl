// Stage 1: Householder reduction to a real tridiagonal, by a team of threads for each matrix.
// A thread owns rows, and the matrix is held by columns, so neighbours touch neighbours.
//
// Step k leaves τ at (k, k), and below it the vector u of the reflection I − τuuᴴ.
// Constants: GROUP, TEAM, WITH_VECTORS, and TILE_ORDER, the largest order that workgroup memory
// holds. If that is 0 the matrix stays in `reflections`, and a launch may take only some steps.

@group(0) @binding(4) var<storage, read_write> table: array<Real>;
@group(0) @binding(5) var<storage, read_write> reflections: array<Scalar>;

const IN_TILE = TILE_ORDER > 0u;
// The odd stride spreads a row over the memory banks.
const TILE_STRIDE = TILE_ORDER + 1u;
const TILE_SIZE = max(TILE_ORDER, 1u) * TILE_STRIDE;

var<workgroup> tile: array<Scalar, GROUP / TEAM * TILE_SIZE>;
var<workgroup> partial: array<Real, GROUP>;

var<private> member: u32;
var<private> thread: u32;
// A team past the last member must still reach the barriers, and writes nothing to global memory.
var<private> is_spare: bool;

fn stored_at(row: u32, column: u32) -> u32 {
    return (member * p.order + column) * p.order + row;
}

fn entry(row: u32, column: u32) -> Scalar {
    if IN_TILE {
        return tile[thread / TEAM * TILE_SIZE + column * TILE_STRIDE + row];
    }
    return reflections[stored_at(row, column)];
}

fn set_entry(row: u32, column: u32, value: Scalar) {
    if IN_TILE {
        tile[thread / TEAM * TILE_SIZE + column * TILE_STRIDE + row] = value;
    } else if !is_spare {
        reflections[stored_at(row, column)] = value;
    }
}

fn synchronise() {
    if !IN_TILE {
        storageBarrier();
    }
    workgroupBarrier();
}

// The sum over a team, by a tree. The next use must follow a barrier.
fn over_team(own: Real) -> Real {
    partial[thread] = own;
    synchronise();
    for (var reach = TEAM / 2u; reach > 0u; reach /= 2u) {
        if thread % TEAM < reach {
            partial[thread] += partial[thread + reach];
        }
        workgroupBarrier();
    }
    return partial[thread / TEAM * TEAM];
}

// Two exponent fields make a whole number that a Real holds exactly.
const FIELD = 2048u;

// Likewise the maximum of each of two such fields, or else the union of some bits.
fn fields_over_team(own: u32, is_union: bool) -> u32 {
    partial[thread] = Real(own);
    synchronise();
    for (var reach = TEAM / 2u; reach > 0u; reach /= 2u) {
        if thread % TEAM < reach {
            let x = u32(partial[thread]);
            let y = u32(partial[thread + reach]);
            let maxima = max(x / FIELD, y / FIELD) * FIELD + max(x % FIELD, y % FIELD);
            partial[thread] = Real(select(maxima, x | y, is_union));
        }
        workgroupBarrier();
    }
    let all = u32(partial[thread / TEAM * TEAM]);
    workgroupBarrier();
    return all;
}

// Fills both triangles, and notes the member's scale and what its entries show.
fn load() {
    let n = p.order;
    var largest = 0u;
    var coupling = 0u;
    var least_row = NOT_FINITE_EXPONENT;
    for (var column = thread % TEAM; column < n; column += TEAM) {
        var own = 0u;
        for (var row = 0u; row < n; row++) {
            let exponent = input_exponent(member, row, column);
            own = max(own, exponent);
            coupling = max(coupling, select(exponent, 0u, row == column));
        }
        largest = max(largest, own);
        least_row = select(least_row, min(least_row, own), own > 0u);
    }
    let fields = fields_over_team(largest * FIELD + coupling, false);
    let exponents = vec2(fields / FIELD, fields % FIELD);
    let tolerance = hermitian_tolerance(exponents);
    findings = select(0u, SMALL_ROW, is_small_row(least_row, exponents.x));
    for (var column = thread % TEAM; column < n; column += TEAM) {
        for (var row = column; row < n; row++) {
            let value = input_entry(member, row, column, exponents, tolerance);
            set_entry(column, row, conj(value));
            set_entry(row, column, value);
        }
    }
    let found = fields_over_team(findings, true);
    if thread % TEAM == 0u && !is_spare {
        table[state_at(member, POWER)] = Real(scaling_power(exponents.x));
        report.statuses[member] = verdict(found, exponents.x);
    }
}

// Replaces column k by its reflection, and returns τ. A negligible column gives the identity.
fn reflect_column(k: u32) -> Scalar {
    let head = entry(k + 1u, k);
    var own = Real(0);
    for (var row = k + 1u + thread % TEAM; row < p.order; row += TEAM) {
        own += abs_squared(entry(row, k));
    }
    let square = over_team(own);
    var beta = Real(0);
    var tau = Scalar();
    var scale = Scalar();
    if square > SMALLEST_SQUARE {
        beta = -with_sign(sqrt(square), re(head));
        let pivot = head - make(beta, Real(0));
        tau = pivot * (-1.0 / beta);
        scale = conj(pivot) * (1.0 / abs_squared(pivot));
    }
    for (var row = k + 1u + thread % TEAM; row < p.order; row += TEAM) {
        set_entry(row, k, select(mul(entry(row, k), scale), make(Real(1), Real(0)), row == k + 1u));
    }
    if thread % TEAM == 0u && !is_spare {
        table[diagonal_at(member, k)] = re(entry(k, k));
        table[below_at(member, k)] = beta;
        set_entry(k, k, tau);
    }
    synchronise();
    return tau;
}

// A −= uwᴴ + wuᴴ, with w = τAu − |τ|²(uᴴAu)u/2. Row k is finished, and holds w.
fn update_rest(k: u32, tau: Scalar) {
    var own = Real(0);
    for (var row = k + 1u + thread % TEAM; row < p.order; row += TEAM) {
        var y = Scalar();
        for (var column = k + 1u; column < p.order; column++) {
            y = add_product(y, entry(row, column), entry(column, k));
        }
        own += re(mul(conj(y), entry(row, k)));
        set_entry(k, row, mul(tau, y));
    }
    let alpha = -0.5 * abs_squared(tau) * over_team(own);
    for (var row = k + 1u + thread % TEAM; row < p.order; row += TEAM) {
        set_entry(k, row, entry(k, row) + entry(row, k) * alpha);
    }
    synchronise();
    for (var row = k + 1u + thread % TEAM; row < p.order; row += TEAM) {
        let u = entry(row, k);
        let w = entry(k, row);
        for (var column = k + 1u; column < p.order; column++) {
            let once = add_product(entry(row, column), -u, conj(entry(k, column)));
            set_entry(row, column, add_product(once, -w, conj(entry(column, k))));
        }
    }
    synchronise();
}

fn finish() {
    let n = p.order;
    if thread % TEAM == 0u && !is_spare {
        table[diagonal_at(member, n - 1u)] = re(entry(n - 1u, n - 1u));
        table[below_at(member, n - 1u)] = Real(0);
    }
    if IN_TILE && WITH_VECTORS && !is_spare {
        for (var column = 0u; column < n; column++) {
            for (var row = column + thread % TEAM; row < n; row += TEAM) {
                reflections[stored_at(row, column)] = entry(row, column);
            }
        }
    }
}

@compute @workgroup_size(GROUP)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) local: u32) {
    thread = local;
    is_spare = (group.x * GROUP + local) / TEAM >= p.members;
    member = min((group.x * GROUP + local) / TEAM, p.members - 1u);
    if p.first == 0u {
        load();
    }
    for (var k = p.first; k < p.last; k++) {
        update_rest(k, reflect_column(k));
    }
    if p.last + 1u == p.order {
        finish();
    }
    leave_mark(local);
}
