// One row of a sparse matrix times a line. Constants: VALUE_PARTS, VECTOR_PARTS, CONJUGATE. The host writes
// `row_start`, `column_of`, `value_part` and `vector_part`.

var<private> own_element: vec2<Real>;
var<private> own_product: vec2<Real>;

fn element_of(line: u32, at: u32) -> vec2<Real> {
    let first = (line * line_len() + at) * VECTOR_PARTS;
    return vec2(vector_part(first), vector_part(first + VECTOR_PARTS - 1u));
}

fn prepare(line: u32, row: u32) {
    var sum = vec2<Real>();
    let end = row_start(row + 1u);
    for (var k = row_start(row); k < end; k++) {
        let x = element_of(line, column_of(k));
        sum += x * value_part(k * VALUE_PARTS);
        if VALUE_PARTS == 2u {
            let imaginary = value_part(2u * k + 1u);
            sum += vec2(-x.y, x.x) * select(imaginary, -imaginary, CONJUGATE);
        }
    }
    own_element = element_of(line, row);
    own_product = sum;
}
