// Stage 4: a thread ranks one eigenvalue, and turns its column of Z into an eigenvector by the
// reflections, from the last to the first.
// Constants: GROUP, WITH_VECTORS, and TILE_ORDER, the longest column that workgroup memory holds
// for each thread. If that is 0 the column stays in the output, and a launch may take only some steps.

@group(0) @binding(2) var<storage, read> table: array<Real>;
@group(0) @binding(3) var<storage, read> reflections: array<Scalar>;
@group(0) @binding(4) var<storage, read> z: array<Real>;
@group(0) @binding(5) var<storage, read_write> values: array<Real>;
@group(0) @binding(6) var<storage, read_write> vectors: array<Scalar>;

const IN_TILE = TILE_ORDER > 0u;

var<workgroup> tile: array<Scalar, max(TILE_ORDER, 1u) * GROUP>;

var<private> thread: u32;
// Where this thread's column starts in `vectors`.
var<private> start: u32;

fn entry(row: u32) -> Scalar {
    if IN_TILE {
        return tile[row * GROUP + thread];
    }
    return vectors[start + row * p.subset_count];
}

fn set_entry(row: u32, value: Scalar) {
    if IN_TILE {
        tile[row * GROUP + thread] = value;
    } else {
        vectors[start + row * p.subset_count] = value;
    }
}

fn rank_of(member: u32, j: u32) -> u32 {
    let own = table[diagonal_at(member, j)];
    var rank = 0u;
    for (var i = 0u; i < p.order; i++) {
        let other = table[diagonal_at(member, i)];
        rank += u32(other < own || (i < j && other == own));
    }
    return rank;
}

// x −= τu(uᴴx)
fn reflect_back(member: u32, k: u32) {
    let column = (member * p.order + k) * p.order;
    var overlap = Scalar();
    for (var row = k + 1u; row < p.order; row++) {
        overlap = add_product(overlap, conj(reflections[column + row]), entry(row));
    }
    let weight = -mul(reflections[column + k], overlap);
    for (var row = k + 1u; row < p.order; row++) {
        set_entry(row, add_product(entry(row), reflections[column + row], weight));
    }
}

fn form_vector(member: u32, j: u32, solved: bool) {
    let n = p.order;
    if p.first == 0u {
        for (var row = 0u; row < n; row++) {
            set_entry(row, select(make(p.nan, p.nan), make(z[(member * n + j) * n + row], Real(0)), solved));
        }
    }
    if solved {
        for (var turn = p.first; turn < p.last; turn++) {
            reflect_back(member, n - 2u - turn);
        }
    }
    if IN_TILE {
        for (var row = 0u; row < n; row++) {
            vectors[start + row * p.subset_count] = entry(row);
        }
    }
}

fn finish(member: u32, j: u32) {
    let solved = is_solved(report.statuses[member]);
    let column = select(j, rank_of(member, j), solved) - p.subset_start;
    if column >= p.subset_count {
        return;
    }
    let value = table[diagonal_at(member, j)] * power_of_two(-i32(table[state_at(member, POWER)]));
    values[p.values_start + member * p.subset_count + column] = select(p.nan, value, solved);
    if WITH_VECTORS {
        start = p.vectors_start + member * p.order * p.subset_count + column;
        form_vector(member, j, solved);
    }
}

@compute @workgroup_size(GROUP)
fn main(@builtin(global_invocation_id) id: vec3<u32>, @builtin(local_invocation_index) local: u32) {
    thread = local;
    if id.x / p.order < p.members {
        finish(id.x / p.order, id.x % p.order);
    }
    leave_mark(local);
}
