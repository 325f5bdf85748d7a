// What a panel does to the rest of the working array, as a matrix product in tiles of 64 × 64. Each element takes
// its terms one by one in the order of the pivots, so it rounds as it would without panels, and equal rows cancel.
// With BACK it is the rows above the panel that change, in the columns of B.

const SIDE = 64u;
const DEPTH = 8u;

var<workgroup> lefts: array<Scalar, SIDE * DEPTH>;
var<workgroup> rights: array<Scalar, SIDE * DEPTH>;

@compute @workgroup_size(GROUP)
fn main(@builtin(workgroup_id) id: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let start = schedule[3u * p.first_phase + 1u];
    let end = panel_end(start);
    let end_row = select(p.rows, start, BACK);
    let first_column = select(end, p.left, BACK);
    let across = (p.width - first_column + SIDE - 1u) / SIDE;
    let place = (p.first / GROUP + id.x) % (p.threads / GROUP);
    member = (p.first / GROUP + id.x) / (p.threads / GROUP);
    let top = select(end, 0u, BACK) + place / across * SIDE;
    let side = first_column + place % across * SIDE;

    var values: array<Scalar, 16>;
    for (var e = 0u; e < 16u; e++) {
        let i = top + thread / 16u + e / 4u * 16u;
        let j = side + thread % 16u + e % 4u * 16u;
        values[e] = at(min(i, end_row - 1u), min(j, p.width - 1u));
    }
    for (var done = 0u; done < end - start; done += DEPTH) {
        let terms = min(DEPTH, end - start - done);
        for (var e = thread; e < SIDE * terms; e += GROUP) {
            let k = select(start + done + e / SIDE, end - 1u - done - e / SIDE, BACK);
            let i = min(top + e % SIDE, end_row - 1u);
            let j = min(side + e % SIDE, p.width - 1u);
            if BACK {
                lefts[e] = at(i, k);
                rights[e] = unknown(k, j);
            } else {
                lefts[e] = multiplier(i, k);
                rights[e] = at(k, j);
            }
        }
        workgroupBarrier();
        for (var l = 0u; l < terms; l++) {
            for (var e = 0u; e < 16u; e++) {
                let left = lefts[l * SIDE + thread / 16u + e / 4u * 16u];
                values[e] = add_product(values[e], -left, rights[l * SIDE + thread % 16u + e % 4u * 16u]);
            }
        }
        workgroupBarrier();
    }
    for (var e = 0u; e < 16u; e++) {
        let i = top + thread / 16u + e / 4u * 16u;
        let j = side + thread % 16u + e % 4u * 16u;
        if i < end_row && j < p.width && (!CHOLESKY || i <= j) {
            put(i, j, values[e]);
        }
    }
}
