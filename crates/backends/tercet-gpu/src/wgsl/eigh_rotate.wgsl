// Stage 3: multiplies Z, which starts as I, by the logged rotations. A thread owns a row of one
// member's Z, so none waits for another. Z is held by columns.
// Constants: GROUP, and TILE_ORDER, the longest row that workgroup memory holds for each thread.

@group(0) @binding(2) var<storage, read> rotations: array<vec2<Real>>;
@group(0) @binding(3) var<storage, read_write> z: array<Real>;

const IN_TILE = TILE_ORDER > 0u;

var<workgroup> tile: array<Real, max(TILE_ORDER, 1u) * GROUP>;

var<private> thread: u32;
// Where this thread's row starts in `z`.
var<private> start: u32;

fn entry(column: u32) -> Real {
    if IN_TILE {
        return tile[column * GROUP + thread];
    }
    return z[start + column * p.order];
}

fn set_entry(column: u32, value: Real) {
    if IN_TILE {
        tile[column * GROUP + thread] = value;
    } else {
        z[start + column * p.order] = value;
    }
}

// Rotates the entries before and at `plane` by (c, s), stores the second, and returns the first.
fn turn(plane: u32, by: vec2<Real>, left: Real, right: Real) -> Real {
    set_entry(plane, by.y * left + by.x * right);
    return by.x * left - by.y * right;
}

fn rotate_row(member: u32, row: u32) {
    start = member * p.order * p.order + row;
    for (var column = 0u; column < p.order; column++) {
        if p.first == 0u {
            set_entry(column, select(Real(0), Real(1), column == row));
        } else if IN_TILE {
            set_entry(column, z[start + column * p.order]);
        }
    }
    var at = member * p.log_capacity;
    for (var sweep = 0u; sweep < p.log_capacity; sweep++) {
        let top = u32(rotations[at].x);
        if top >= p.order {
            break;
        }
        var carried = entry(p.order - 1u);
        var plane = p.order - 1u;
        // Four rotations at a time, so that their loads are under way together.
        for (; plane >= top + 4u; plane -= 4u) {
            let turns = array(rotations[at + 1u], rotations[at + 2u], rotations[at + 3u], rotations[at + 4u]);
            let lefts = vec4(entry(plane - 1u), entry(plane - 2u), entry(plane - 3u), entry(plane - 4u));
            carried = turn(plane, turns[0], lefts.x, carried);
            carried = turn(plane - 1u, turns[1], lefts.y, carried);
            carried = turn(plane - 2u, turns[2], lefts.z, carried);
            carried = turn(plane - 3u, turns[3], lefts.w, carried);
            at += 4u;
        }
        for (; plane > top; plane--) {
            at++;
            carried = turn(plane, rotations[at], entry(plane - 1u), carried);
        }
        set_entry(top, carried);
        at++;
    }
    if IN_TILE {
        for (var column = 0u; column < p.order; column++) {
            z[start + column * p.order] = entry(column);
        }
    }
}

@compute @workgroup_size(GROUP)
fn main(@builtin(global_invocation_id) id: vec3<u32>, @builtin(local_invocation_index) local: u32) {
    thread = local;
    if id.x / p.order < p.members {
        rotate_row(id.x / p.order, id.x % p.order);
    }
    leave_mark(local);
}
