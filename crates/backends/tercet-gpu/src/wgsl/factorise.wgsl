// Factorisations, as a sequence of phases on a working array. Within a phase the items are independent. The entry
// point is in one of the files beside this.
//
// The host defines `run_phase`, and the flags SOLVE, SUBSTITUTE, CHOLESKY, UPPER (the half of its factor) and QR. The
// working array is the thread's own if OWN is above 1, the workgroup's if TILE is, and else in `arrays`.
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
    // The elements of a working array.
    total: u32,
    // The columns in a panel, and where the last panel ends.
    panel: u32,
    reach: u32,
    two: u32,
    marks_start: u32,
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

var<private> own: array<Scalar, OWN>;
var<workgroup> tile: array<Scalar, TILE>;
// A tile's member keeps its first failure here, so that its phases need not wait for global memory.
var<workgroup> tile_failure: u32;

// Marks a member whose loops the device has cut short.
fn check_loops() {
    if !tercet_loops_still_run(p.two) {
        marks[p.marks_start + member] = 2u * DONE;
    }
}

fn failure() -> u32 {
    if TILE > 1u {
        return tile_failure;
    }
    return marks[p.marks_start + member];
}

// All items of one phase that fail write the same word.
fn fail(cause: u32) {
    if failure() != 0u {
        return;
    }
    if TILE > 1u {
        tile_failure = cause;
    } else {
        marks[p.marks_start + member] = cause;
    }
}

fn peek(index: u32) -> Scalar {
    if OWN > 1u {
        return own[index];
    } else if TILE > 1u {
        return tile[index];
    }
    return arrays[member * p.total + index];
}

fn poke(index: u32, value: Scalar) {
    if OWN > 1u {
        own[index] = value;
    } else if TILE > 1u {
        tile[index] = value;
    } else {
        arrays[member * p.total + index] = value;
    }
}

fn at(i: u32, j: u32) -> Scalar { return peek(i * p.width + j); }
fn put(i: u32, j: u32, value: Scalar) { poke(i * p.width + j, value); }
fn note(index: u32) -> Scalar { return peek(p.rows * p.width + index); }
fn write_note(index: u32, value: Scalar) { poke(p.rows * p.width + index, value); }

// The columns of the panel that holds column k. Without panels they are all that a step changes.
fn panel_start(k: u32) -> u32 { return k / p.panel * p.panel; }
fn panel_end(k: u32) -> u32 { return min(panel_start(k) + p.panel, p.reach); }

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

fn swap_rows(i: u32, other: u32, j: u32) {
    let value = at(i, j);
    put(i, j, at(other, j));
    put(other, j, value);
}

// Where the row that pivot k came from is noted, for the columns outside its panel.
fn pivot_note(k: u32) -> u32 { return p.powers + p.width + p.rows + k % p.panel; }

// Each pivot's reciprocal is noted when the pivot is chosen, or else when it is judged.
fn note_inverse(k: u32) { write_note(p.powers + p.width + k, reciprocal(at(k, k))); }
fn inverse_pivot(k: u32) -> Scalar { return note(p.powers + p.width + k); }

// An item for each column of the panel.
fn exchange(k: u32, item: u32) {
    swap_rows(k, u32(re(note(0u))), panel_start(k) + item);
    if item == 0u && p.panel < p.width {
        write_note(pivot_note(k), note(0u));
    }
    if panel_start(k) + item == k {
        note_inverse(k);
    }
}

// The multiple of row k that is taken off row i.
fn multiplier(i: u32, k: u32) -> Scalar {
    if CHOLESKY {
        return select(Scalar(), conj(at(k, i)) / re(at(k, k)), re(at(k, k)) > 0.0);
    }
    // Equal rows must cancel exactly, which a product with the inverse does not ensure.
    let is_equal = size_of(at(i, k) - at(k, k)) == 0.0;
    return select(mul(at(i, k), inverse_pivot(k)), real(Real(1)), is_equal);
}

// An item for each element of the panel below and to the right of pivot k. The column under it stays unscaled.
fn eliminate(k: u32, item: u32) {
    let across = panel_end(k) - k - 1u;
    let i = k + 1u + item / across;
    let j = k + 1u + item % across;
    if !CHOLESKY || i <= j {
        put(i, j, add_product(at(i, j), -multiplier(i, k), at(k, j)));
    }
}

// An item for each column outside the panel. It takes the panel's exchanges, and its eliminations in its own rows.
fn carry(start: u32, item: u32) {
    let end = panel_end(start);
    let j = select(item, item + end - start, item >= start);
    for (var k = start; k < min(end, p.rows - 1u) && !CHOLESKY; k++) {
        swap_rows(k, u32(re(note(pivot_note(k)))), j);
    }
    for (var i = start + 1u; i < end && j >= end; i++) {
        var value = at(i, j);
        for (var k = start; k < i; k++) {
            value = add_product(value, -multiplier(i, k), at(k, j));
        }
        put(i, j, value);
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
            taken += size_of(mul(at(item, j), inverse_pivot(j))) * size_of(above);
        }
    }
    if SUBSTITUTE || (!CHOLESKY && item + 1u == p.rows) {
        note_inverse(item);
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
    put(i, j, add_product(at(i, j), -at(i, k), unknown(k, j)));
}

fn unknown(k: u32, j: u32) -> Scalar {
    return mul(at(k, j), inverse_pivot(k));
}

// An item for each column of B. It substitutes within the rows of one panel.
fn carry_back(start: u32, item: u32) {
    let j = p.left + item;
    for (var k = panel_end(start) - 1u; k > start; k--) {
        let known = unknown(k, j);
        for (var i = start; i < k; i++) {
            put(i, j, add_product(at(i, j), -at(i, k), known));
        }
    }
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
    return shifted(mul(at(i, j), inverse_pivot(i)), power_of(i) - power_of(j));
}

// An item for each element of the outputs, as in the next phase.
fn inspect(k: u32, item: u32) {
    let diagonal = select(item % p.rows, 0u, QR);
    if !is_finite(result(item)) || !is_finite(at(diagonal, diagonal)) {
        fail(OVERFLOW);
    }
}

fn store(k: u32, item: u32) {
    let value = select(make(p.nan, p.nan), result(item), failure() == 0u);
    if item < p.first_output {
        x[p.x_start + member * p.first_output + item] = value;
    } else {
        y[p.y_start + member * p.second_output + item - p.first_output] = value;
    }
}

fn finish(k: u32, item: u32) {
    marks[p.marks_start + member] |= failure() | DONE;
}
