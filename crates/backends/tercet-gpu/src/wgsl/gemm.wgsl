// A workgroup owns a tile of c, and passes DEPTH columns of a and rows of b at a time through
// workgroup memory. A thread keeps 4 × 4 sums in registers, and adds each one's terms in order, so a
// row's bits depend on no other row.
// Constants: DOWN and ACROSS (threads along a tile's sides), DEPTH, A_BY_ROWS, B_BY_ROWS.
//
// With PARTIAL, `parts` workgroups share a tile. Each sums every `parts`-th run of DEPTH terms, into c as
// (members, parts, rows, columns).

const SIDE = 4u;
const GROUP = DOWN * ACROSS;
const TILE_ROWS = DOWN * SIDE;
const TILE_COLUMNS = ACROSS * SIDE;

// The odd stride spreads a column over the memory banks.
var<workgroup> a_tile: array<Scalar, TILE_ROWS * (DEPTH + 1u)>;
var<workgroup> b_tile: array<Scalar, DEPTH * TILE_COLUMNS>;

// Neighbouring threads read neighbouring elements. What lies outside the matrices is zero.
fn load_tiles(member: u32, thread: u32, top: u32, left: u32, depth: u32) {
    for (var turn = 0u; turn < (TILE_ROWS * DEPTH + GROUP - 1u) / GROUP; turn++) {
        let index = turn * GROUP + thread;
        let row = select(index % TILE_ROWS, index / DEPTH, A_BY_ROWS);
        let l = select(index / TILE_ROWS, index % DEPTH, A_BY_ROWS);
        var value = Scalar();
        if top + row < p.rows && depth + l < p.inner {
            value = left_entry(member, top + row, depth + l);
        }
        if index < TILE_ROWS * DEPTH {
            a_tile[row * (DEPTH + 1u) + l] = value;
        }
    }
    for (var turn = 0u; turn < (DEPTH * TILE_COLUMNS + GROUP - 1u) / GROUP; turn++) {
        let index = turn * GROUP + thread;
        let l = select(index % DEPTH, index / TILE_COLUMNS, B_BY_ROWS);
        let column = select(index / DEPTH, index % TILE_COLUMNS, B_BY_ROWS);
        var value = Scalar();
        if depth + l < p.inner && left + column < p.columns {
            value = right_entry(member, depth + l, left + column);
        }
        if index < DEPTH * TILE_COLUMNS {
            b_tile[l * TILE_COLUMNS + column] = value;
        }
    }
}

// Four elements of a row. Named fields stay in registers, whatever a compiler makes of loops.
struct Quad {
    x: Scalar,
    y: Scalar,
    z: Scalar,
    w: Scalar,
}

fn accumulate(sums: Quad, factor: Scalar, terms: Quad) -> Quad {
    return Quad(
        add_product(sums.x, factor, terms.x),
        add_product(sums.y, factor, terms.y),
        add_product(sums.z, factor, terms.z),
        add_product(sums.w, factor, terms.w),
    );
}

fn put(matrix: u32, row: u32, column: u32, sum: Scalar) {
    if !PARTIAL {
        store(matrix, row, column, sum);
    } else if row < p.rows && column < p.columns {
        c[(matrix * p.rows + row) * p.columns + column] = sum;
    }
}

fn store_row(matrix: u32, row: u32, column: u32, sums: Quad) {
    put(matrix, row, column, sums.x);
    put(matrix, row, column + ACROSS, sums.y);
    put(matrix, row, column + 2u * ACROSS, sums.z);
    put(matrix, row, column + 3u * ACROSS, sums.w);
}

@compute @workgroup_size(GROUP)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let tiles_across = (p.columns + TILE_COLUMNS - 1u) / TILE_COLUMNS;
    let tiles_down = (p.rows + TILE_ROWS - 1u) / TILE_ROWS;
    let matrix = group.x / tiles_across / tiles_down;
    let parts = select(1u, p.parts, PARTIAL);
    let top = group.x / tiles_across % tiles_down * TILE_ROWS;
    let left = group.x % tiles_across * TILE_COLUMNS;
    let y = thread / ACROSS;
    let x = thread % ACROSS;
    var sums = array<Quad, SIDE>();
    for (var depth = matrix % parts * DEPTH; depth < p.inner; depth += parts * DEPTH) {
        load_tiles(matrix / parts, thread, top, left, depth);
        workgroupBarrier();
        for (var l = 0u; l < DEPTH; l++) {
            let along = l * TILE_COLUMNS + x;
            let terms = Quad(b_tile[along], b_tile[along + ACROSS], b_tile[along + 2u * ACROSS], b_tile[along + 3u * ACROSS]);
            let down = y * (DEPTH + 1u) + l;
            let step = DOWN * (DEPTH + 1u);
            sums[0] = accumulate(sums[0], a_tile[down], terms);
            sums[1] = accumulate(sums[1], a_tile[down + step], terms);
            sums[2] = accumulate(sums[2], a_tile[down + 2u * step], terms);
            sums[3] = accumulate(sums[3], a_tile[down + 3u * step], terms);
        }
        workgroupBarrier();
    }
    store_row(matrix, top + y, left + x, sums[0]);
    store_row(matrix, top + y + DOWN, left + x, sums[1]);
    store_row(matrix, top + y + 2u * DOWN, left + x, sums[2]);
    store_row(matrix, top + y + 3u * DOWN, left + x, sums[3]);
}
