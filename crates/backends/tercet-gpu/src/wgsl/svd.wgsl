// One-sided Jacobi. Pairs of columns of W are rotated until all are orthogonal, and V takes the same rotations.
// A step is one round of a tournament, in which each column meets one other. The second output gets the sorted
// columns of W, from which the host's QR factorisation then takes U.

const W = 0u;
const V = 1u;

const BEGIN = 0u;
const ROTATE = 1u;
const FINISH = 2u;

fn begin() {
    let largest = inspect();
    if s.outcome != 0u {
        return;
    }
    s.exponent = exponent_of(largest);
    for (var j = thread; j < p.n; j += TEAM) {
        var least = Real(1);
        for (var i = 0u; i < p.n; i++) {
            let value = shifted(entry(i, j), -s.exponent);
            least = select(least, min(least, larger_part(value)), larger_part(value) > 0.0);
            poke(at(W, i, j), value);
            poke(at(V, i, j), real(Real(i == j)));
        }
        set_note(0u, j, 1.0 / max(EPSILON * least, LEAST / EPSILON));
        set_note(1u, j, Real(0));
    }
    // The rounding of a column that should vanish may never become orthogonal, but it shrinks below this.
    s.number = real(1.0 / largest_note(0u));
    s.phase = ROTATE;
}

fn largest_in(j: u32) -> Real {
    var largest = Real(0);
    for (var i = 0u; i < p.n; i++) {
        largest = max(largest, larger_part(peek(at(W, i, j))));
    }
    return largest;
}

// Returns whether the columns had to be rotated.
fn orthogonalise(left: u32, right: u32) -> bool {
    let sizes = vec2(largest_in(left), largest_in(right));
    let scales = vec2(inverse_power(sizes.x), inverse_power(sizes.y));
    var squares = vec2<Real>();
    var overlap = Scalar();
    for (var i = 0u; i < p.n; i++) {
        let x = scaled(peek(at(W, i, left)), scales.x);
        let y = scaled(peek(at(W, i, right)), scales.y);
        squares += vec2(abs_squared(x), abs_squared(y));
        overlap = add_product(overlap, conj(x), y);
    }
    if min(sizes.x, sizes.y) <= re(s.number)
        || abs_squared(overlap) <= Real(p.n) * EPSILON * EPSILON * squares.x * squares.y {
        return false;
    }
    let gap = 0.5 * (squares.y * (scales.x / scales.y) - squares.x * (scales.y / scales.x));
    let scale = inverse_power(max(abs(gap), larger_part(overlap)));
    let near_gap = rescaled(gap, scale);
    let near = scaled(overlap, scale);
    let tangent = near / (near_gap + with_sign(sqrt(near_gap * near_gap + abs_squared(near)), near_gap));
    let cosine = 1.0 / sqrt(1.0 + abs_squared(tangent));
    let sine = tangent * cosine;
    // The rows of V follow those of W.
    for (var i = 0u; i < select(1u, 2u, p.second_size > 0u) * p.n; i++) {
        let x = peek(at(W, i, left));
        let y = peek(at(W, i, right));
        poke(at(W, i, left), add_product(x * cosine, -conj(sine), y));
        poke(at(W, i, right), add_product(y * cosine, sine, x));
    }
    return true;
}

fn rotate() {
    // With an odd order, the column that meets this one sits the round out.
    let last = (p.n - 1u) | 1u;
    for (var pair = thread; 2u * pair < last; pair += TEAM) {
        let one = (s.k + pair) % last;
        let other = select((s.k + last - pair) % last, last, pair == 0u);
        if other < p.n {
            if orthogonalise(min(one, other), max(one, other)) {
                set_note(1u, pair, Real(s.count + 1u));
            }
        }
    }
    s.k = (s.k + 1u) % last;
    if s.k == 0u {
        s.count += 1u;
        if largest_note(1u) < Real(s.count) {
            s.phase = FINISH;
        } else if s.count > MAX_JACOBI_SWEEPS {
            s.outcome = NOT_CONVERGED;
        }
    }
}

fn finish() {
    for (var j = thread; j < p.n; j += TEAM) {
        let scale = inverse_power(largest_in(j));
        var square = Real(0);
        for (var i = 0u; i < p.n; i++) {
            square += abs_squared(scaled(peek(at(W, i, j)), scale));
        }
        set_note(0u, j, sqrt(square) * power_of_two(-exponent_of(scale)));
    }
    s.outcome = select(OVERFLOW, SOLVED, is_finite(shifted(real(largest_note(0u)), s.exponent)));
    for (var j = thread; j < p.n; j += TEAM) {
        let own = note(0u, j);
        var rank = 0u;
        for (var i = 0u; i < p.n; i++) {
            rank += u32(note(0u, i) > own || (note(0u, i) == own && i < j));
        }
        first_output[p.first_start + member * p.n + rank] = re(shifted(real(own), s.exponent));
        for (var i = 0u; i < p.n && p.second_size > 0u; i++) {
            store_second(i * p.n + rank, scaled(peek(at(W, i, j)), inverse_power(own)));
            let first = p.third_start + member * p.third_size + (rank * p.n + i) * PARTS;
            third_output[first + PARTS - 1u] = -im(peek(at(V, i, j)));
            third_output[first] = re(peek(at(V, i, j)));
        }
    }
}

fn advance() {
    if s.phase == BEGIN {
        begin();
    } else if s.phase == ROTATE {
        rotate();
    } else {
        finish();
    }
}
