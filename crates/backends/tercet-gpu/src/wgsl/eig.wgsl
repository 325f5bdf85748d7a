// General eigenproblems, in complex numbers whatever the input: balancing before the Schur form of eig_schur.wgsl, and
// the eigenvectors after it.

const H = 0u;
const Z = 1u;
const X = 2u;

// The vectors beside 0. Sorted by KEYS, the rows whose eigenvalues are plain lie at the ends, and the others have the
// key 0. Its imaginary part gets each row's place. POWERS goes by places, and its imaginary part is 1 for those others.
const KEYS = 1u;
const POWERS = 2u;

const BEGIN = 0u;
const ISOLATE = 1u;
const PERMUTE = 2u;
const BALANCE = 3u;
const NORMALISE = 4u;
const REDUCE = 5u;
const ITERATE = 6u;
const SUBSTITUTE = 7u;
const MULTIPLY = 8u;
const FINISH = 9u;

// The most by which balancing shifts the exponent of a row.
const WIDEST = BIAS - 33;

fn is_real() -> bool { return p.input_parts == 1u; }
fn has_vectors() -> bool { return p.second_size > 0u; }
fn place_of(row: u32) -> u32 { return u32(peek(in_vector(KEYS, row)).y); }

fn begin() {
    let largest = inspect();
    for (var i = thread; i < p.n; i += TEAM) {
        set_note(KEYS, i, Real(0));
    }
    s.phase = select(ISOLATE, PERMUTE, largest == 0.0);
}

// Finds the rows and columns that have nothing off the diagonal among those that are left.
fn isolate() {
    for (var i = thread; i < p.n; i += TEAM) {
        var sizes = vec2<Real>();
        for (var j = 0u; j < p.n; j++) {
            if j != i && note(KEYS, j) == 0.0 {
                sizes = max(sizes, vec2(larger_part(entry(i, j)), larger_part(entry(j, i))));
            }
        }
        let found = select(select(Real(0), Real(1), sizes.y == 0.0), Real(2), sizes.x == 0.0);
        set_note(0u, i, select(Real(0), found, note(KEYS, i) == 0.0));
    }
    // Rows go first, which leaves a triangular matrix in its order.
    let kind = largest_note(0u);
    for (var i = thread; i < p.n && kind > 0.0; i += TEAM) {
        if note(0u, i) == kind {
            set_note(KEYS, i, Real(p.n - s.k) * (2.0 * kind - 3.0));
        }
    }
    s.k += 1u;
    if kind == 0.0 {
        s.phase = PERMUTE;
    }
}

fn permute() {
    for (var i = thread; i < p.n; i += TEAM) {
        var place = 0u;
        for (var j = 0u; j < p.n; j++) {
            place += u32(note(KEYS, j) < note(KEYS, i) || (note(KEYS, j) == note(KEYS, i) && j < i));
        }
        set_note(0u, i, Real(place));
    }
    meet();
    for (var j = thread; j < p.n; j += TEAM) {
        let place = u32(note(0u, j));
        for (var i = 0u; i < p.n; i++) {
            poke(at(H, u32(note(0u, i)), place), entry(i, j));
            poke(at(Z, i, j), real(Real(i == j)));
        }
        poke(in_vector(POWERS, place), make(Real(0), Real(note(KEYS, j) == 0.0)));
        poke(in_vector(KEYS, j), make(note(KEYS, j), Real(place)));
    }
    s.k = 0u;
    s.phase = BALANCE;
}

// Evens out the norms of row k and column k.
fn balance() {
    let k = s.k;
    var sums = vec2<Real>();
    for (var j = 0u; j < p.n; j++) {
        if peek(in_vector(POWERS, j)).y != 0.0 {
            sums += vec2(size_of(peek(at(H, j, k))), size_of(peek(at(H, k, j))));
        }
    }
    let own = peek(in_vector(POWERS, k));
    let power = clamp((exponent_of(sums.y) - exponent_of(sums.x)) / 2, -WIDEST - i32(own.x), WIDEST - i32(own.x));
    let factors = vec2(power_of_two(power), power_of_two(-power));
    let is_better = own.y != 0.0 && is_finite(real(sums.x + sums.y)) && dot(sums, factors) < 0.95 * (sums.x + sums.y);
    meet();
    for (var j = thread; j < p.n && is_better; j += TEAM) {
        if j == k {
            poke(in_vector(POWERS, k), own + real(Real(power)));
        } else {
            poke(at(H, j, k), peek(at(H, j, k)) * factors.x);
            poke(at(H, k, j), peek(at(H, k, j)) * factors.y);
        }
    }
    s.has_changed |= u32(is_better);
    s.k = (k + 1u) % p.n;
    if s.k == 0u {
        s.count += 1u;
        s.phase = select(NORMALISE, BALANCE, s.has_changed != 0u && s.count < 1000u);
        s.has_changed = 0u;
    }
}

fn normalise() {
    for (var j = thread; j < p.n; j += TEAM) {
        var size = Real(0);
        for (var i = 0u; i < p.n; i++) {
            size = widened(size, peek(at(H, i, j)));
        }
        set_note(0u, j, size);
    }
    let largest = largest_note(0u);
    if largest < 0.0 {
        s.outcome = OVERFLOW;
    }
    s.exponent = exponent_of(largest);
    for (var e = thread; e < p.n * p.n; e += TEAM) {
        poke(e, shifted(peek(e), -s.exponent));
    }
    s.count = 0u;
    s.phase = REDUCE;
}

// Finds row i of the triangle's eigenvectors, each of which is a column of X.
fn substitute() {
    let i = s.k - 1u;
    for (var k = i + thread; k < p.n; k += TEAM) {
        let value = peek(at(H, k, k));
        let least = max(EPSILON * size_of(value), Real(p.n) * LEAST);
        let gap = value - peek(at(H, i, i));
        var sum = Scalar();
        for (var j = i + 1u; j <= k; j++) {
            sum = add_product(sum, peek(at(H, i, j)), peek(at(X, j, k)));
        }
        let own = select(mul(sum, reciprocal(select(gap, real(least), size_of(gap) < least))), real(Real(1)), k == i);
        poke(at(X, i, k), own);
        for (var j = i; j <= k && size_of(own) > 16.0; j++) {
            poke(at(X, j, k), peek(at(X, j, k)) * inverse_power(size_of(own)));
        }
    }
    s.k = i;
    if i == 0u {
        s.phase = MULTIPLY;
    }
}

// Replaces row i of Z by that of ZX, and undoes its balancing.
fn multiply() {
    let i = s.k;
    for (var k = thread; k < p.n; k += TEAM) {
        var sum = Scalar();
        for (var j = 0u; j <= k; j++) {
            sum = add_product(sum, peek(at(Z, i, j)), peek(at(X, j, k)));
        }
        poke(in_vector(0u, k), sum * power_of_two(i32(note(POWERS, i))));
    }
    meet();
    for (var k = thread; k < p.n; k += TEAM) {
        poke(at(Z, i, k), peek(in_vector(0u, k)));
    }
    s.k += 1u;
    if s.k == p.n {
        s.phase = FINISH;
    }
}

fn store_vector(k: u32) {
    let imaginary = select(Real(1), peek(at(H, k, k)).y, is_real());
    let column = k - u32(imaginary < 0.0);
    var largest = Real(0);
    for (var i = 0u; i < p.n; i++) {
        largest = max(largest, larger_part(peek(at(Z, i, column))));
    }
    let scale = inverse_power(largest);
    var peak = Scalar();
    var top = 0u;
    for (var i = 0u; i < p.n; i++) {
        let own = scaled(peek(at(Z, i, column)), scale);
        if abs_squared(own) > abs_squared(peak) {
            peak = own;
            top = i;
        }
    }
    let kept = make(Real(1), select(with_sign(Real(1), imaginary), Real(0), imaginary == 0.0));
    var square = Real(0);
    for (var i = 0u; i < p.n; i++) {
        square += abs_squared(mul(scaled(peek(at(Z, i, column)), scale), conj(peak)) * kept);
    }
    for (var row = 0u; row < p.n; row++) {
        let i = place_of(row);
        let own = mul(scaled(peek(at(Z, i, column)), scale), conj(peak)) * kept / sqrt(square);
        store_second(row * p.n + k, select(own, real(own.x), i == top));
    }
}

fn finish() {
    for (var k = thread; k < p.n; k += TEAM) {
        let value = shifted(peek(at(H, k, k)), s.exponent);
        store_first(k, value);
        set_note(0u, k, widened(Real(0), value));
        if has_vectors() {
            store_vector(k);
        }
    }
    s.outcome = select(SOLVED, OVERFLOW, largest_note(0u) < 0.0);
}

fn advance() {
    let phase = s.phase;
    if phase == REDUCE || phase == ITERATE {
        triangularise();
    } else if phase < REDUCE {
        if phase == BEGIN {
            begin();
        } else if phase == ISOLATE {
            isolate();
        } else if phase == PERMUTE {
            permute();
        } else if phase == BALANCE {
            balance();
        } else {
            normalise();
        }
    } else if phase == SUBSTITUTE {
        substitute();
    } else if phase == MULTIPLY {
        multiply();
    } else {
        finish();
    }
}
