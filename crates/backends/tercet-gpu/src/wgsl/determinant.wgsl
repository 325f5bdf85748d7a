// Determinants by Gaussian elimination, and Pfaffians by Parlett and Reid's. The product of the pivots is
// s.number·2^s.exponent. Rows and columns are first scaled by the powers in vectors 1 and 2.

const BEGIN = 0u;
const ELIMINATE = 1u;
const FINISH = 2u;
const REFINE = 3u;
const COPY = 4u;

const LN_2 = Real(0.693147180559945309417);

fn choose_powers() {
    for (var j = thread; j < p.n; j += TEAM) {
        var own = exponent_of(note(0u, j));
        var top = -4 * BIAS;
        for (var i = 0u; i < p.n; i++) {
            let size = larger_part(entry(i, j));
            top = select(top, max(top, exponent_of(size) - exponent_of(note(0u, i))), size > 0.0);
        }
        if p.is_pfaffian != 0u {
            own /= 2;
            top = own;
        }
        set_note(1u, j, Real(own));
        set_note(2u, j, Real(top));
    }
    meet();
}

fn balanced(i: u32, j: u32) -> Scalar { return shifted(entry(i, j), -i32(note(1u, i) + note(2u, j))); }

fn begin() {
    s.number = real(inspect());
    if s.outcome == 0u {
        choose_powers();
        s.phase = select(COPY, REFINE, p.is_pfaffian != 0u);
    }
}

// A Pfaffian has one power for a row and its column, so a pass only halves the exponent that is left.
fn refine() {
    for (var j = thread; j < p.n; j += TEAM) {
        var top = -8 * BIAS;
        for (var i = 0u; i < p.n; i++) {
            let size = larger_part(entry(i, j));
            top = select(top, max(top, exponent_of(size) - i32(note(1u, i) + note(1u, j))), size > 0.0);
        }
        let change = Real(select(top / 2, 0, top == -8 * BIAS));
        set_note(0u, j, abs(change));
        set_note(2u, j, note(1u, j) + change);
    }
    let moved = largest_note(0u);
    for (var j = thread; j < p.n; j += TEAM) {
        set_note(1u, j, note(2u, j));
    }
    s.count++;
    if moved == 0.0 || s.count == EQUILIBRATING_PASSES {
        s.phase = COPY;
    }
}

fn copy_scaled() {
    let largest = re(s.number);
    let is_pfaffian = p.is_pfaffian != 0u;
    for (var j = thread; j < p.n; j += TEAM) {
        var defect = Real(0);
        for (var i = 0u; i < p.n; i++) {
            var value = balanced(i, j);
            if is_pfaffian {
                defect = widened(defect, entry(i, j) + entry(j, i));
                value = (value - balanced(j, i)) * 0.5;
            }
            poke(at(0u, i, j), value);
        }
        set_note(0u, j, defect);
    }
    let defect = largest_note(0u);
    if defect < 0.0 || defect > p.tolerance * largest {
        s.outcome = NOT_ANTISYMMETRIC;
    }
    for (var i = 0u; i < p.n; i++) {
        s.exponent += i32(note(1u, i) + select(note(2u, i), Real(0), is_pfaffian));
    }
    let vanishes = is_pfaffian && p.n % 2u == 1u;
    s.number = real(select(Real(1), Real(0), vanishes));
    s.phase = select(ELIMINATE, FINISH, vanishes);
}

fn exchange(a: u32, b: u32) {
    let first = peek(a);
    poke(a, peek(b));
    poke(b, first);
}

fn multiply(factor: Scalar) {
    let power = exponent_of(larger_part(factor));
    let product = mul(s.number, shifted(factor, -power));
    let carried = exponent_of(larger_part(product));
    s.number = shifted(product, -carried);
    s.exponent += power + carried;
}

// Clears column k below the pivot, which for a Pfaffian stands in row k + 1.
fn eliminate() {
    let k = s.k;
    let row = k + p.is_pfaffian;
    var best = row;
    var pivot = peek(at(0u, row, k));
    for (var i = row + 1u; i < p.n; i++) {
        let other = peek(at(0u, i, k));
        if size_of(other) > size_of(pivot) {
            best = i;
            pivot = other;
        }
    }
    meet();
    for (var j = k + thread; j < p.n && best != row; j += TEAM) {
        exchange(at(0u, row, j), at(0u, best, j));
    }
    meet();
    for (var i = k + thread; i < p.n && best != row && row != k; i += TEAM) {
        exchange(at(0u, i, row), at(0u, i, best));
    }
    meet();
    let inverse = reciprocal(pivot);
    for (var i = row + 1u + thread; i < p.n; i += TEAM) {
        let own = peek(at(0u, i, k));
        // Equal rows must cancel exactly, which a product with the inverse does not ensure.
        poke(at(0u, i, k), select(mul(own, inverse), real(Real(1)), size_of(own - pivot) == 0.0));
    }
    meet();
    for (var j = row + 1u + thread; j < p.n; j += TEAM) {
        let above = peek(at(0u, row, j));
        let factor = peek(at(0u, j, k));
        for (var i = row + 1u; i < p.n; i++) {
            var value = peek(at(0u, i, j)) - mul(peek(at(0u, i, k)), above);
            if row != k {
                value += mul(peek(at(0u, row, i)), factor);
            }
            poke(at(0u, i, j), value);
        }
    }
    if !is_finite(pivot) {
        s.outcome = OVERFLOW;
    }
    // A Pfaffian's factor is the entry above the diagonal.
    multiply(select(pivot, -pivot, (best != row) != (row != k)));
    s.k = row + 1u;
    if s.k == p.n || size_of(pivot) == 0.0 {
        s.phase = FINISH;
    }
}

// ln(size·2^exponent) for a size from 1 to 3, by the series of 2·atanh.
fn logarithm(size: Real, exponent: i32) -> Real {
    let is_large = size > 1.45;
    let near_one = select(size, 0.5 * size, is_large);
    let z = (near_one - 1.0) / (near_one + 1.0);
    var sum = Real(0);
    for (var k = 25; k > 0; k -= 2) {
        sum = sum * z * z + 2.0 / Real(k);
    }
    return sum * z + Real(exponent + i32(is_large)) * LN_2;
}

fn finish() {
    var value = shifted(s.number, s.exponent);
    if p.second_size > 0u {
        let size = select(sqrt(abs_squared(s.number)), abs(re(s.number)), im(s.number) == 0.0);
        let sign = real(with_sign(Real(1), re(s.number)));
        value = select(Scalar(), select(s.number / size, sign, im(s.number) == 0.0), size > 0.0);
        if thread == 0u {
            second_output[p.second_start + member] = select(p.minus_infinity, logarithm(size, s.exponent), size > 0.0);
        }
    }
    if thread == 0u {
        store_first(0u, value);
    }
    s.outcome = select(OVERFLOW, SOLVED, is_finite(value));
}

fn advance() {
    if s.phase == BEGIN {
        begin();
    } else if s.phase == REFINE {
        refine();
    } else if s.phase == COPY {
        copy_scaled();
    } else if s.phase == ELIMINATE {
        eliminate();
    } else {
        finish();
    }
}
