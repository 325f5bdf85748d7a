// The first phases of a factorisation: they load the working array, check a matrix that should be
// Hermitian, and scale the columns.
//
// A device may flush subnormal numbers and divide through reciprocals, which loses digits far from 1. So
// each column is multiplied by a power of two, which changes no pivot and no rounding, and the results are
// scaled back. For Cholesky's method the rows are scaled alike.

fn stored(is_b: bool, index: u32) -> Scalar {
    if is_b {
        return b[p.b_start + index];
    }
    return a[p.a_start + index];
}

// The bits of a reading: 1 and 2 give the fill (full, triangular, unit triangular or Hermitian),
// 4 says that the upper half is stored, 8 transposes and 16 conjugates. With 32, the upper half stands in
// for a zero in the lower.
fn entry(is_b: bool, row: u32, column: u32) -> Scalar {
    let reading = p.readings >> select(0u, 8u, is_b);
    let columns = select(p.left, p.width - p.left, is_b);
    let fill = reading & 3u;
    let i = select(row, column, (reading & 8u) != 0u);
    let j = select(column, row, (reading & 8u) != 0u);
    let outside = fill != 0u && select(j > i, i > j, (reading & 4u) != 0u);
    let index = member * p.rows * columns + select(i * columns + j, j * columns + i, outside);
    if outside && fill != 3u {
        return Scalar();
    }
    if i == j && fill == 2u {
        return real(Real(1));
    }
    var value = stored(is_b, index);
    if (reading & 32u) != 0u && size_of(value) == 0.0 {
        value = conj(stored(is_b, member * p.rows * columns + min(i, j) * columns + max(i, j)));
    }
    if i == j && fill == 3u {
        return real(re(value));
    }
    return select(value, conj(value), outside != ((reading & 16u) != 0u));
}

fn ordered(i: u32) -> u32 {
    let is_lower = ((p.readings & 4u) == 0u) == ((p.readings & 8u) == 0u);
    return select(i, p.rows - 1u - i, SUBSTITUTE && is_lower);
}

// An item for each element.
fn load(k: u32, item: u32) {
    let i = item / p.width;
    let j = item % p.width;
    var value: Scalar;
    if j < p.left {
        value = entry(false, ordered(i), ordered(j));
    } else if SOLVE || SUBSTITUTE {
        value = entry(true, ordered(i), j - p.left);
    } else {
        value = real(select(Real(0), Real(1), i + p.left == j));
    }
    if !is_finite(value) {
        fail(NOT_FINITE);
    }
    poke(item, value);
}

fn larger_part(z: Scalar) -> Real {
    return max(abs(re(z)), abs(im(z)));
}

// An item for each row of the input that is read whole. It notes the largest entry before the diagonal,
// that of their mirrors, their largest difference, and the diagonal entry's size and asymmetry.
fn compare_row(k: u32, item: u32) {
    let start = member * p.rows * p.rows;
    var lower = Real(0);
    var upper = Real(0);
    var difference = Real(0);
    for (var j = 0u; j <= item; j++) {
        let given = stored(SUBSTITUTE, start + item * p.rows + j);
        let mirror = conj(stored(SUBSTITUTE, start + j * p.rows + item));
        if !is_finite(given) || !is_finite(mirror) {
            fail(NOT_FINITE);
        }
        if j < item {
            lower = max(lower, larger_part(given));
            upper = max(upper, larger_part(mirror));
            difference = max(difference, larger_part(given - mirror));
        } else {
            write_note(5u * item + 3u, real(larger_part(given)));
            write_note(5u * item + 4u, real(larger_part(given - mirror)));
        }
    }
    write_note(5u * item, real(lower));
    write_note(5u * item + 1u, real(upper));
    write_note(5u * item + 2u, real(difference));
}

fn compare_halves(k: u32, item: u32) {
    var largest: array<Real, 5>;
    for (var index = 0u; index < 5u * p.rows; index++) {
        largest[index % 5u] = max(largest[index % 5u], re(note(index)));
    }
    let coupling = max(largest[0], largest[1]);
    let tolerance = HERMITIAN_SHARE * coupling + HERMITIAN_ROUNDINGS * EPSILON * max(coupling, largest[3]);
    if largest[4] > tolerance || (largest[2] > tolerance && min(largest[0], largest[1]) > 0.0) {
        fail(NOT_HERMITIAN);
    }
}

// Two exponent fields make a whole number that a Real holds exactly.
const FIELD = 2048u;

// An item for each team and each column. It notes the range of the exponents, without those of zeros.
fn gauge(k: u32, item: u32) {
    var high = 0u;
    var low = FIELD - 1u;
    for (var i = item / p.width; i < p.rows; i += p.teams) {
        let exponent = larger_exponent(at(i, item % p.width));
        high = max(high, exponent);
        low = select(low, min(low, exponent), exponent > 0u);
    }
    write_note(item, real(Real(high * FIELD + low)));
}

// An item for each column. Its power is the least that makes its entries straddle 1, so that none underflows.
fn choose_power(k: u32, item: u32) {
    var power = (BIAS - i32(larger_exponent(at(select(0u, item, CHOLESKY), item)))) / 2;
    if !CHOLESKY {
        var high = 0u;
        var low = FIELD - 1u;
        for (var team = 0u; team < p.teams; team++) {
            let fields = u32(re(note(team * p.width + item)));
            high = max(high, fields / FIELD);
            low = min(low, fields % FIELD);
        }
        power = select(max(BIAS - i32(high), min(BIAS - i32(low), 0)), 0, high == 0u);
    }
    write_note(p.powers + item, real(Real(power)));
}

fn power_of(column: u32) -> i32 {
    return i32(re(note(p.powers + column)));
}

// z·2^power, in two steps, since the power may lie beyond the type's range.
fn shifted(z: Scalar, power: i32) -> Scalar {
    let first = ldexp(Real(1), clamp(power / 2, 1 - BIAS, BIAS));
    let second = ldexp(Real(1), clamp(power - power / 2, 1 - BIAS, BIAS));
    return make(rescaled(rescaled(re(z), first), second), rescaled(rescaled(im(z), first), second));
}

// An item for each element.
fn balance(k: u32, item: u32) {
    var power = power_of(item % p.width);
    if CHOLESKY {
        power += power_of(item / p.width);
    }
    poke(item, shifted(peek(item), power));
}
