// Householder's QR. For a column x with the phase φ at its head, v = x + φ‖x‖e₁ takes it to −φ‖x‖e₁.
// v is scaled by a power of two, and replaces x. Steps from `left` on apply reflection
// `step − left` to Q, and earlier ones to A.
//
// The notes are: τ, −φ and ‖x‖ for each column of A; the scale; and a row of sums for each team.

fn scale_note() -> u32 { return 3u * p.left; }
fn sum_note(team: u32, j: u32) -> u32 { return scale_note() + 1u + team * p.width + j; }

// The first column that a step changes, and how many it does.
fn reach(step: u32) -> vec2<u32> {
    return select(vec2(step + 1u, panel_end(step) - step - 1u), vec2(step, p.width - step), step >= p.left);
}

// An item for each team.
fn measure(k: u32, item: u32) {
    var largest = Real(0);
    for (var i = k + item; i < p.rows; i += p.teams) {
        largest = max(largest, size_of(at(i, k)));
    }
    write_note(sum_note(item, 0u), real(largest));
}

fn choose_scale(k: u32, item: u32) {
    var largest = Real(0);
    for (var team = 0u; team < p.teams; team++) {
        largest = max(largest, re(note(sum_note(team, 0u))));
    }
    write_note(scale_note(), real(inverse_power(largest)));
}

// An item for each team.
fn rescale(k: u32, item: u32) {
    let scale = re(note(scale_note()));
    var square = Real(0);
    for (var i = k + item; i < p.rows; i += p.teams) {
        let value = make(rescaled(re(at(i, k)), scale), rescaled(im(at(i, k)), scale));
        put(i, k, value);
        square += abs_squared(value);
    }
    write_note(sum_note(item, 0u), real(square));
}

fn form_reflection(k: u32, item: u32) {
    var square = Real(0);
    for (var team = 0u; team < p.teams; team++) {
        square += re(note(sum_note(team, 0u)));
    }
    let norm = sqrt(square);
    let head = at(k, k);
    let power = inverse_power(size_of(head));
    let near_one = make(rescaled(re(head), power), rescaled(im(head), power));
    var phase = real(Real(1));
    if size_of(near_one) > 0.0 {
        phase = near_one / sqrt(abs_squared(near_one));
    }
    var tau = Real(0);
    if square > 0.0 {
        tau = 1.0 / (square + norm * re(mul(conj(phase), head)));
    }
    put(k, k, head + phase * norm);
    write_note(3u * k, real(tau));
    write_note(3u * k + 1u, -phase);
    write_note(3u * k + 2u, real(norm / re(note(scale_note()))));
}

// An item for each team and each column that the step changes.
fn overlap(step: u32, item: u32) {
    let k = step % p.left;
    let team = item / reach(step).y;
    let j = reach(step).x + item % reach(step).y;
    var sum = Scalar();
    for (var i = k + team; i < p.rows; i += p.teams) {
        sum = add_product(sum, conj(at(i, k)), at(i, j));
    }
    write_note(sum_note(team, j), sum);
}

// An item for each such column.
fn weigh(step: u32, item: u32) {
    let j = reach(step).x + item;
    var sum = Scalar();
    for (var team = 0u; team < p.teams; team++) {
        sum += note(sum_note(team, j));
    }
    write_note(sum_note(0u, j), sum * re(note(3u * (step % p.left))));
}

// An item for each element that the step changes.
fn apply_reflection(step: u32, item: u32) {
    let k = step % p.left;
    let i = k + item / reach(step).y;
    let j = reach(step).x + item % reach(step).y;
    put(i, j, add_product(at(i, j), -at(i, k), note(sum_note(0u, j))));
}

fn qr_result(item: u32) -> Scalar {
    if item < p.first_output {
        let i = item / p.left;
        let j = item % p.left;
        if i >= j {
            return select(Scalar(), shifted(note(3u * j + 2u), -power_of(j)), i == j);
        }
        return shifted(mul(at(i, j), conj(note(3u * i + 1u))), -power_of(j));
    }
    let kept = max(p.width - p.left, 1u);
    let j = (item - p.first_output) % kept;
    let value = at((item - p.first_output) / kept, p.left + j);
    if j < p.left {
        return mul(value, note(3u * j + 1u));
    }
    return value;
}
