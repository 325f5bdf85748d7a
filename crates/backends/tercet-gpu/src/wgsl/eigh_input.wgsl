// Reading and inspecting the matrices, for the kernels that do.
// Constants: GRADED_POWER, HERMITIAN_SHARE, HERMITIAN_ROUNDINGS.

@group(0) @binding(2) var<storage, read> matrices: array<Scalar>;
@group(0) @binding(3) var<storage, read> matrix_words: array<u32>;

const LOWER = 0u;
const UPPER = 1u;
const BOTH = 2u;

// What the entries of a matrix have shown, as bits.
const HAS_LOWER = 1u;
const HAS_UPPER = 2u;
const HALVES_DIFFER = 4u;
const COMPLEX_DIAGONAL = 8u;
const SMALL_ROW = 16u;

fn input_at(member: u32, row: u32, column: u32) -> u32 {
    return p.matrices_start + (member * p.order + row) * p.order + column;
}

// The larger exponent field of the first `parts` parts of a stored entry.
fn stored_exponent(at: u32, parts: u32) -> u32 {
    let first = at * PARTS;
    let last = first + parts - 1u;
    return max(exponent_field(matrix_words[high_word(first)]), exponent_field(matrix_words[high_word(last)]));
}

// The largest exponent field among what is read of an entry and its mirror.
fn input_exponent(member: u32, i: u32, j: u32) -> u32 {
    let parts = select(PARTS, 1u, i == j && p.triangle != BOTH);
    var largest = 0u;
    if p.triangle != UPPER {
        largest = stored_exponent(input_at(member, max(i, j), min(i, j)), parts);
    }
    if p.triangle != LOWER {
        largest = max(largest, stored_exponent(input_at(member, min(i, j), max(i, j)), parts));
    }
    return largest;
}

// Whether a row with this largest exponent field makes its matrix graded.
fn is_small_row(own: u32, largest: u32) -> bool {
    return own > 0u && own + GRADED_POWER < largest;
}

// Throughout, `exponents` holds a matrix's largest exponent field, and its largest off the diagonal.
// This is how far two scaled entries that should be equal may differ.
fn hermitian_tolerance(exponents: vec2<u32>) -> Real {
    let above = scaling_power(exponents.x) - LARGEST_POWER + 1;
    let largest = power_of_two(max(i32(exponents.x) + above, -60));
    let coupling = power_of_two(max(i32(exponents.y) + above, -60));
    return HERMITIAN_SHARE * coupling + HERMITIAN_ROUNDINGS * EPSILON * largest;
}

// What the last calls of `input_entry` have shown.
var<private> findings: u32;

fn larger_part(z: Scalar) -> Real {
    return max(abs(re(z)), abs(im(z)));
}

// An entry with `row ≥ column`, scaled. A matrix that is not finite reads as zero.
// Where both halves are read, the upper stands in for a zero in the lower.
fn input_entry(member: u32, row: u32, column: u32, exponents: vec2<u32>, tolerance: Real) -> Scalar {
    if exponents.x == NOT_FINITE_EXPONENT {
        return Scalar();
    }
    let scale = power_of_two(scaling_power(exponents.x));
    var value = Scalar();
    if p.triangle != UPPER {
        value = matrices[input_at(member, row, column)] * scale;
    }
    if p.triangle != LOWER {
        let mirror = conj(matrices[input_at(member, column, row)]) * scale;
        let has_lower = p.triangle == BOTH && larger_part(value) > 0.0;
        if p.triangle == BOTH {
            let differs = larger_part(value - mirror) > tolerance;
            let halves = select(0u, HAS_LOWER, has_lower) | select(0u, HAS_UPPER, larger_part(mirror) > 0.0);
            findings |= select(halves | select(0u, HALVES_DIFFER, differs), select(0u, COMPLEX_DIAGONAL, differs), row == column);
        }
        value = select(mirror, value, has_lower);
    }
    return make(re(value), select(im(value), Real(0), row == column));
}

// The status of a matrix before it is solved, from all its findings.
fn verdict(found: u32, largest_exponent: u32) -> u32 {
    let mismatch = HAS_LOWER | HAS_UPPER | HALVES_DIFFER;
    if largest_exponent == NOT_FINITE_EXPONENT {
        return NOT_FINITE;
    }
    if (found & mismatch) == mismatch || (found & COMPLEX_DIAGONAL) != 0u {
        return NOT_HERMITIAN;
    }
    return select(SOLVED, GRADED, (found & SMALL_ROW) != 0u);
}
