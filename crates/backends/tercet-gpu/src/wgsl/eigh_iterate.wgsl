// Stage 2: the implicit QL iteration, one tridiagonal a thread. Every sweep starts at the last row,
// so neighbours stay in step, and crosses a negligible coupling with the identity.
//
// A launch stops when the log is full, and the host then launches again. Each sweep's entries are
// its top plane, then (c, s) from the last plane up; a top plane of `order` ends the log.
// Constants: GROUP, WITH_VECTORS, MAX_SWEEPS_PER_VALUE.

@group(0) @binding(2) var<storage, read_write> table: array<Real>;
@group(0) @binding(3) var<storage, read_write> rotations: array<vec2<Real>>;

var<private> member: u32;
var<private> logged: u32;

fn diagonal(i: u32) -> Real { return table[diagonal_at(member, i)]; }
fn below(i: u32) -> Real { return table[below_at(member, i)]; }

fn log_pair(x: Real, y: Real) {
    if WITH_VECTORS {
        rotations[member * p.log_capacity + logged] = vec2(x, y);
    }
    logged++;
}

// A coupling up to ε‖T‖∞ counts as zero.
fn begin() {
    var norm = Real(0);
    var above = Real(0);
    for (var i = 0u; i < p.order; i++) {
        norm = max(norm, above + abs(diagonal(i)) + abs(below(i)));
        above = abs(below(i));
    }
    table[state_at(member, NEGLIGIBLE)] = norm * EPSILON;
    table[state_at(member, FIRST_COUPLED)] = Real(0);
    table[state_at(member, SWEEPS)] = Real(0);
}

// Chases the bulge from the last row up to `top`, with Wilkinson's shift from there.
fn sweep(top: u32, negligible: Real) {
    let gap = 0.5 * (diagonal(top + 1u) - diagonal(top));
    let square = below(top) * below(top);
    let shift = diagonal(top) - square / (gap + with_sign(sqrt(gap * gap + square), gap));
    var c = Real(1);
    var s = Real(0);
    var g = Real(0);
    var running = false;
    var lower = diagonal(p.order - 1u);
    var next = vec2(diagonal(p.order - 2u), below(p.order - 2u));
    for (var plane = p.order - 1u; plane > top; plane--) {
        let upper = next.x;
        let coupling = next.y;
        // The next row is asked for now, so that it arrives during the square root.
        next = vec2(diagonal(max(plane, 2u) - 2u), below(max(plane, 2u) - 2u));
        let coupled = abs(coupling) > negligible;
        let f = select(coupling, s * coupling, running);
        let b = c * coupling;
        let toward = select(lower - shift, g, running);
        let length_squared = toward * toward + f * f;
        let turns = coupled && length_squared > SMALLEST_SQUARE;
        let size = sqrt(length_squared);
        let inverse = 1.0 / select(Real(1), size, turns);
        c = select(Real(1), toward * inverse, turns);
        s = select(Real(0), f * inverse, turns);
        if running {
            table[below_at(member, plane)] = select(g, size, coupled);
        }
        let r = (upper - lower) * s + 2.0 * c * b;
        table[diagonal_at(member, plane)] = lower + s * r;
        lower = upper - s * r;
        g = c * r - b;
        running = coupled;
        log_pair(c, s);
    }
    table[diagonal_at(member, top)] = lower;
    table[below_at(member, top)] = g;
}

// Whether an eigenvalue within the subset is too large for the type.
fn overflows() -> bool {
    let threshold = overflow_threshold(i32(table[state_at(member, POWER)]));
    var too_low = 0u;
    var too_high = 0u;
    for (var i = 0u; i < p.order; i++) {
        too_low += u32(diagonal(i) <= -threshold);
        too_high += u32(diagonal(i) >= threshold);
    }
    return too_low > p.subset_start || p.order - too_high < p.subset_start + p.subset_count;
}

// Returns the first coupled row, or the order once the member is concluded.
fn iterate(first: u32) -> u32 {
    let negligible = table[state_at(member, NEGLIGIBLE)];
    var sweeps = u32(table[state_at(member, SWEEPS)]);
    var top = first;
    while top + 1u < p.order && sweeps < MAX_SWEEPS_PER_VALUE * p.order {
        while top + 1u < p.order && abs(below(top)) <= negligible {
            top++;
        }
        if logged + p.order - top >= p.log_capacity {
            table[state_at(member, SWEEPS)] = Real(sweeps);
            atomicAdd(&report.unfinished, 1u);
            return top;
        }
        if top + 1u < p.order {
            log_pair(Real(top), Real(0));
            sweep(top, negligible);
            sweeps++;
        }
    }
    let ended = select(select(SOLVED, OVERFLOW, overflows()), NOT_CONVERGED, top + 1u < p.order);
    conclude(member, outcome(report.statuses[member], ended));
    return p.order;
}

@compute @workgroup_size(GROUP)
fn main(@builtin(global_invocation_id) id: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    member = id.x;
    if member < p.members {
        if p.first == 0u {
            begin();
        }
        let first = u32(table[state_at(member, FIRST_COUPLED)]);
        if first < p.order {
            table[state_at(member, FIRST_COUPLED)] = Real(iterate(first));
        }
        log_pair(Real(p.order), Real(0));
    }
    leave_mark(thread);
}
