// A row of a sparse matrix times a column of a block. Constants: VALUE_PARTS, CONJUGATE.
// The kernel's parameters give the starts of the four arrays, `width` and `first_entry`.

@group(0) @binding(0) var<uniform> p: Parameters;
@group(0) @binding(1) var<storage, read> offsets: array<u32>;
@group(0) @binding(2) var<storage, read> indices: array<u32>;
@group(0) @binding(3) var<storage, read> values: array<Real>;
@group(0) @binding(4) var<storage, read> vectors: array<Scalar>;

fn row_product(row: u32, column: u32) -> Scalar {
    var sum = make(Real(0), Real(0));
    let end = offsets[p.offsets_start + row + 1u] - p.first_entry;
    for (var k = offsets[p.offsets_start + row] - p.first_entry; k < end; k++) {
        let x = vectors[p.vectors_start + indices[p.indices_start + k] * p.width + column];
        let at = p.values_start + k * VALUE_PARTS;
        if VALUE_PARTS == 0u {
            sum += x;
        } else if VALUE_PARTS == 1u {
            sum += x * values[at];
        } else {
            let imaginary = values[at + 1u];
            sum = add_product(sum, make(values[at], select(imaginary, -imaginary, CONJUGATE)), x);
        }
    }
    return sum;
}
