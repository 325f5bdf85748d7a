// Reading the matrices, for the two kernels that do. `row ≥ column` throughout.

@group(0) @binding(2) var<storage, read> matrices: array<Scalar>;
@group(0) @binding(3) var<storage, read> matrix_words: array<u32>;

fn input_at(member: u32, row: u32, column: u32) -> u32 {
    let within = select(row * p.order + column, column * p.order + row, p.upper == 1u);
    return p.matrices_start + member * p.order * p.order + within;
}

// The larger exponent field of an entry's parts.
fn input_exponent(member: u32, row: u32, column: u32) -> u32 {
    let first = input_at(member, row, column) * PARTS;
    let last = select(first + PARTS - 1u, first, row == column);
    return max(exponent_field(matrix_words[high_word(first)]), exponent_field(matrix_words[high_word(last)]));
}

// An entry, scaled. A matrix that is not finite reads as zero.
fn input_entry(member: u32, row: u32, column: u32, largest_exponent: u32) -> Scalar {
    if largest_exponent == NOT_FINITE_EXPONENT {
        return Scalar();
    }
    let given = matrices[input_at(member, row, column)];
    let imaginary = select(select(im(given), -im(given), p.upper == 1u), Real(0), row == column);
    return make(re(given), imaginary) * power_of_two(scaling_power(largest_exponent));
}
