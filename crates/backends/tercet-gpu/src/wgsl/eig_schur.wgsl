// The Schur form: Householder's reduction, and then Francis's double-shift QR iteration, which works upwards from
// row s.k − 1. A real matrix stays real until a block of order 2 is split.

// The similarity by the reflection on `len` rows from `first` that takes a vector to a multiple of (1, 0, …).
// The vector is column first − 1 there, or else the three spare numbers. Rows from `end` on are zero in those columns.
fn reflect_by(first: u32, len: u32, is_spare: bool, end: u32) {
    let source = select(at(H, first, first - 1u), p.size - 3u, is_spare);
    let stride = select(p.n, 1u, is_spare);
    var rest = Real(0);
    for (var i = 1u; i < len; i++) {
        rest = max(rest, larger_part(peek(source + i * stride)));
    }
    let scale = inverse_power(max(rest, larger_part(peek(source))));
    let head = scaled(peek(source), scale);
    var square = abs_squared(head);
    for (var i = 1u; i < len; i++) {
        square += abs_squared(scaled(peek(source + i * stride), scale));
    }
    let size = with_sign(sqrt(square), head.x);
    let tau = conj(head + real(size)) / size;
    let inverse = reciprocal(head + real(size));
    let is_needed = rest > 0.0;
    meet();
    for (var i = 1u + thread; i < len && is_needed; i += TEAM) {
        poke(source + i * stride, mul(scaled(peek(source + i * stride), scale), inverse));
    }
    meet();
    for (var j = first + thread; j < p.n && is_needed; j += TEAM) {
        apply(tau, vec2(source, stride), vec2(at(H, first, j), p.n), len, false);
    }
    meet();
    for (var i = thread; i < end + select(0u, p.n, has_vectors()) && is_needed; i += TEAM) {
        let start = select(at(Z, i - end, first), at(H, i, first), i < end);
        apply(conj(tau), vec2(source, stride), vec2(start, 1u), len, true);
    }
    meet();
    for (var i = thread; i < len && is_needed; i += TEAM) {
        poke(source + i * stride, real(select(Real(0), -size * power_of_two(-exponent_of(scale)), i == 0u)));
    }
    meet();
}

// Multiplies x by I − τvvᴴ, where v starts with 1. Each is a place and a stride.
fn apply(tau: Scalar, v: vec2<u32>, x: vec2<u32>, len: u32, is_conjugate: bool) {
    let sign = make(Real(1), select(Real(1), Real(-1), is_conjugate));
    var sum = peek(x.x);
    for (var i = 1u; i < len; i++) {
        sum = add_product(sum, conj(peek(v.x + i * v.y) * sign), peek(x.x + i * x.y));
    }
    sum = -mul(tau, sum);
    poke(x.x, peek(x.x) + sum);
    for (var i = 1u; i < len; i++) {
        poke(x.x + i * x.y, add_product(peek(x.x + i * x.y), peek(v.x + i * v.y) * sign, sum));
    }
}

fn element(i: u32, j: u32) -> Scalar { return peek(at(H, i, j)); }

// Whether H[k, k − 1] can be dropped, by the test of Ahues and Tisseur, or beside 1 if the iteration is stuck.
fn is_negligible(k: u32) -> bool {
    let below = size_of(element(k, k - 1u));
    let above = size_of(element(k - 1u, k));
    let own = size_of(element(k, k));
    let gap = size_of(element(k, k) - element(k - 1u, k - 1u));
    let scale = inverse_power(max(max(below, above), max(own, gap)));
    return below <= select(LEAST, EPSILON, s.tries >= 30u)
        || (below <= EPSILON * (own + size_of(element(k - 1u, k - 1u)))
            && below * rescaled(above, scale) <= max(LEAST, EPSILON * gap * rescaled(own, scale)));
}

fn square_root(z: Scalar) -> Scalar {
    let scale = inverse_power(larger_part(z));
    let modulus = sqrt(abs_squared(scaled(z, scale))) * power_of_two(-exponent_of(scale));
    let larger = sqrt(0.5 * (modulus + abs(z.x)));
    let smaller = select(Real(0), 0.5 * z.y / larger, larger > 0.0);
    return select(make(larger, smaller), make(smaller, larger), z.x < 0.0);
}

// The eigenvalues of a block of order 2, and an eigenvector of the first.
struct Block {
    first: Scalar,
    second: Scalar,
    head: Scalar,
    tail: Scalar,
}

fn solve_block(k: u32) -> Block {
    let upper = max(larger_part(element(k, k)), larger_part(element(k, k + 1u)));
    let scale = inverse_power(max(upper, max(larger_part(element(k + 1u, k)), larger_part(element(k + 1u, k + 1u)))));
    let back = power_of_two(-exponent_of(scale));
    let a = scaled(element(k, k), scale);
    let c = scaled(element(k + 1u, k), scale);
    let d = scaled(element(k + 1u, k + 1u), scale);
    let cross = mul(scaled(element(k, k + 1u), scale), c);
    let half = (a - d) * 0.5;
    let root = square_root(add_product(cross, half, half));
    if is_real() && root.y != 0.0 {
        let value = make(0.5 * (a.x + d.x), root.y) * back;
        return Block(value, conj(value), half + root, c);
    }
    let head = half + select(root, -root, dot(half, root) < 0.0);
    let change = mul(cross, reciprocal(head));
    return Block((a + change) * back, (d - change) * back, head, c);
}

// Puts the first column of (H − μ₁)(H − μ₂) in the spare numbers, for the rows from `low` to `high`.
fn start_sweep(low: u32, high: u32, block: Block) {
    var shifts = array(block.first, block.second);
    if s.tries % 10u == 0u {
        let size = size_of(element(high, high - 1u)) + size_of(element(high - 1u, high - 2u));
        shifts[0] = element(high, high) + make(Real(0.75), Real(0.66)) * size;
        shifts[1] = element(high, high) + make(Real(0.75), Real(-0.66)) * size;
    } else if select(s.tries > 4u, shifts[1].y == 0.0, is_real()) {
        shifts[0] = shifts[1];
    }
    let first = element(low, low) - shifts[0];
    let second = element(low, low) - shifts[1];
    let scale = inverse_power(size_of(second) + size_of(element(low + 1u, low)));
    let below = scaled(element(low + 1u, low), scale);
    let kept = make(Real(1), Real(!is_real()));
    poke(p.size - 3u, (mul(first, scaled(second, scale)) + mul(element(low, low + 1u), below)) * kept);
    poke(p.size - 2u, mul(below, first + element(low + 1u, low + 1u) - shifts[1]) * kept);
    poke(p.size - 1u, mul(below, element(low + 2u, low + 1u)));
}

// Clears one column; or takes one sweep; or splits off one or two eigenvalues.
fn triangularise() {
    let is_reducing = s.phase == REDUCE;
    var low = s.k + 1u;
    var end = p.n;
    var block = Block();
    if !is_reducing {
        end = s.k;
        low = end - 1u;
        while low > 0u && !is_negligible(max(low, 1u)) {
            low -= 1u;
        }
        s.tries += 1u;
        if end - low > 1u {
            block = solve_block(end - 2u);
        }
        meet();
        if thread == 0u {
            if low > 0u {
                poke(at(H, low, low - 1u), Scalar());
            }
            poke(p.size - 3u, block.head);
            poke(p.size - 2u, block.tail);
            if end - low > 2u {
                start_sweep(low, end - 1u, block);
            }
        }
        meet();
    }
    let is_sweep = !is_reducing && end - low > 2u;
    for (var k = low; k + 1u < end && (is_sweep || k == low); k++) {
        let len = select(min(end - k, 3u), end - k, is_reducing);
        reflect_by(k, len, !is_reducing && k == low, min(end, k + len + 1u));
    }

    if is_reducing {
        s.k += 1u;
        if s.k + 2u >= p.n {
            s.k = p.n;
            s.phase = ITERATE;
        }
    } else if is_sweep {
        s.count += 1u;
        if s.count > MAX_SWEEPS_PER_ROW * (p.n + SPARE_ROWS) {
            s.outcome = NOT_CONVERGED;
        }
    } else {
        if end - low == 2u && thread == 0u {
            poke(at(H, low, low), block.first);
            poke(at(H, low + 1u, low), Scalar());
            poke(at(H, low + 1u, low + 1u), block.second);
        }
        s.tries = 0u;
        s.k = low;
        if low == 0u {
            s.k = p.n;
            s.phase = select(FINISH, SUBSTITUTE, has_vectors());
        }
    }
}
