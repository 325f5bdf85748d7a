// A workgroup takes some phases of one member, with a barrier after each. Constants: the numbers of the phases
// ELIMINATION and SUBSTITUTION.
//
// Those two hold most of the work. In a tile they go by rows and columns, which spares each item its index and its factor.

const LANES = 16u;

fn eliminate_rows(k: u32, thread: u32) {
    for (var i = k + 1u + thread / LANES; i < p.rows; i += GROUP / LANES) {
        let factor = -multiplier(i, k);
        for (var j = select(k + 1u, i, CHOLESKY) + thread % LANES; j < p.width; j += LANES) {
            put(i, j, add_product(at(i, j), factor, at(k, j)));
        }
    }
}

fn substitute_columns(k: u32, thread: u32) {
    let lanes = select(LANES, 1u, p.width - p.left < 4u);
    for (var j = p.left + thread % lanes; j < p.width; j += lanes) {
        let known = unknown(k, j);
        for (var i = thread / lanes; i < k; i += GROUP / lanes) {
            put(i, j, add_product(at(i, j), -at(i, k), known));
        }
    }
}

@compute @workgroup_size(GROUP)
fn main(@builtin(workgroup_id) id: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    member = p.first / GROUP + id.x;
    if thread == 0u {
        tile_failure = 0u;
    }
    workgroupBarrier();
    let is_one_tile = TILE > 1u && !QR && p.panel == p.width;
    for (var index = p.first_phase; index < p.end_phase; index++) {
        let phase = schedule[3u * index];
        let step = schedule[3u * index + 1u];
        let items = schedule[3u * index + 2u];
        if is_one_tile && phase == ELIMINATION {
            eliminate_rows(step, thread);
        } else if is_one_tile && phase == SUBSTITUTION {
            substitute_columns(step, thread);
        } else {
            for (var item = thread; item < items; item += GROUP) {
                run_phase(phase, step, item);
            }
        }
        if TILE == 1u {
            storageBarrier();
        }
        workgroupBarrier();
    }
    storageBarrier();
    check_loops();
}
