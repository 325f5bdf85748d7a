// The smallest matrices, one a thread, by the cyclic Jacobi method. Its indices do not depend on
// the data, so the loops unroll and the whole problem stays in registers.
// Constants: GROUP, N, WITH_VECTORS.

@group(0) @binding(4) var<storage, read_write> values: array<Real>;
@group(0) @binding(5) var<storage, read_write> vectors: array<Scalar>;

const MAX_SWEEPS = 30u;

var<private> diagonal: array<Real, N>;
// Row by row. Only the part of `a` below the diagonal is used.
var<private> a: array<Scalar, N * N>;
var<private> v: array<Scalar, N * N>;

fn entry(row: u32, column: u32) -> Scalar {
    if row > column {
        return a[row * N + column];
    }
    return conj(a[column * N + row]);
}

fn set_entry(row: u32, column: u32, value: Scalar) {
    if row > column {
        a[row * N + column] = value;
    } else {
        a[column * N + row] = conj(value);
    }
}

// Replaces A by JᴴAJ and V by VJ, where J = [[c, s], [−s̄, c]] in the plane (i, j) zeroes A[i, j].
fn rotate(i: u32, j: u32) {
    let coupling = entry(i, j);
    let square = abs_squared(coupling);
    let gap = 0.5 * (diagonal[j] - diagonal[i]);
    let ratio = 1.0 / (gap + with_sign(sqrt(gap * gap + square), gap));
    let tangent = coupling * ratio;
    let c = 1.0 / sqrt(1.0 + abs_squared(tangent));
    let s = tangent * c;
    diagonal[i] -= square * ratio;
    diagonal[j] += square * ratio;
    set_entry(i, j, Scalar());
    for (var row = 0u; row < N; row++) {
        if row != i && row != j {
            let x = entry(row, i);
            let y = entry(row, j);
            set_entry(row, i, add_product(x * c, -conj(s), y));
            set_entry(row, j, add_product(y * c, s, x));
        }
        if WITH_VECTORS {
            let x = v[row * N + i];
            let y = v[row * N + j];
            v[row * N + i] = add_product(x * c, -conj(s), y);
            v[row * N + j] = add_product(y * c, s, x);
        }
    }
}

// Returns the largest exponent field.
fn load(member: u32) -> u32 {
    var largest = 0u;
    var coupling = 0u;
    var rows: array<u32, N>;
    for (var at = 0u; at < N * N; at++) {
        if at / N >= at % N {
            let exponent = input_exponent(member, at / N, at % N);
            largest = max(largest, exponent);
            coupling = max(coupling, select(exponent, 0u, at / N == at % N));
            rows[at / N] = max(rows[at / N], exponent);
            rows[at % N] = max(rows[at % N], exponent);
        }
    }
    let exponents = vec2(largest, coupling);
    let tolerance = hermitian_tolerance(exponents);
    for (var at = 0u; at < N * N; at++) {
        v[at] = make(select(Real(0), Real(1), at / N == at % N), Real(0));
        if at / N > at % N {
            a[at] = input_entry(member, at / N, at % N, exponents, tolerance);
        } else if at / N == at % N {
            diagonal[at / N] = re(input_entry(member, at / N, at % N, exponents, tolerance));
            findings |= select(0u, SMALL_ROW, is_small_row(rows[at / N], largest));
        }
    }
    return largest;
}

// Sweeps until no coupling exceeds ε/2 times the largest entry. False if that never happens.
fn diagonalise() -> bool {
    var largest = Real(0);
    for (var at = 0u; at < N * N; at++) {
        largest = max(largest, max(abs_squared(a[at]), diagonal[at / N] * diagonal[at / N]));
    }
    let negligible = largest * (0.25 * EPSILON * EPSILON);
    for (var sweep = 0u; sweep < MAX_SWEEPS; sweep++) {
        var rotated = false;
        for (var at = 0u; at < N * N; at++) {
            if at / N < at % N && abs_squared(entry(at / N, at % N)) > negligible {
                rotate(at / N, at % N);
                rotated = true;
            }
        }
        if !rotated {
            return true;
        }
    }
    return false;
}

// The column of the output that eigenvalue j belongs in. It may lie outside the subset.
fn column_of(j: u32) -> u32 {
    var rank = 0u;
    for (var i = 0u; i < N; i++) {
        rank += u32(diagonal[i] < diagonal[j] || (i < j && diagonal[i] == diagonal[j]));
    }
    return rank - p.subset_start;
}

fn solve(member: u32) {
    let largest = load(member);
    let power = scaling_power(largest);
    var status = select(NOT_CONVERGED, SOLVED, diagonalise());
    for (var j = 0u; j < N; j++) {
        if column_of(j) < p.subset_count && abs(diagonal[j]) >= overflow_threshold(power) {
            status = OVERFLOW;
        }
    }
    status = outcome(verdict(findings, largest), status);
    conclude(member, status);
    for (var j = 0u; j < N; j++) {
        let column = column_of(j);
        if column < p.subset_count {
            let value = diagonal[j] * power_of_two(-power);
            values[p.values_start + member * p.subset_count + column] = select(p.nan, value, is_solved(status));
            for (var row = 0u; row < select(0u, N, WITH_VECTORS); row++) {
                let at = p.vectors_start + (member * N + row) * p.subset_count + column;
                vectors[at] = select(make(p.nan, p.nan), v[row * N + j], is_solved(status));
            }
        }
    }
}

@compute @workgroup_size(GROUP)
fn main(@builtin(global_invocation_id) id: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    if id.x < p.members {
        solve(id.x);
    }
    leave_mark(thread);
}
