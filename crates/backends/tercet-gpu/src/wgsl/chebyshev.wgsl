// One step of the recurrence on a (rows, width) block, with its inner products.
//
// A thread takes DEPTH elements of one column, and its workgroup leaves one sum for each column.
// The width is a power of two up to GROUP. With GIVEN, `values` holds the finished product of the
// entries off the diagonal. With SERIES, `series` gains a term. Constants: GROUP, DEPTH, GIVEN, SERIES.

struct Parameters {
    coefficient: vec2<Real>,
    factor: Real,
    width: u32,
    first_entry: u32,
    offsets_start: u32,
    indices_start: u32,
    values_start: u32,
    vectors_start: u32,
    diagonal_start: u32,
    other_start: u32,
    series_start: u32,
    sums_start: u32,
    // This launch's rows of the block.
    first_row: u32,
    rows: u32,
}

@group(0) @binding(5) var<storage, read> diagonal: array<Real>;
@group(0) @binding(6) var<storage, read_write> other: array<Scalar>;
@group(0) @binding(7) var<storage, read_write> series: array<Scalar>;
@group(0) @binding(8) var<storage, read_write> sums: array<Scalar>;

var<workgroup> squares: array<Scalar, GROUP>;
var<workgroup> products: array<Scalar, GROUP>;

@compute @workgroup_size(GROUP)
fn main(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    var square = make(Real(0), Real(0));
    var product = square;
    for (var i = 0u; i < DEPTH; i++) {
        let element = (group.x * DEPTH + i) * GROUP + thread;
        let row = element / p.width;
        if row < p.rows {
            let at = p.first_row * p.width + element;
            let own = vectors[p.vectors_start + at];
            var applied = own * diagonal[p.diagonal_start + p.first_row + row];
            if GIVEN {
                let given = p.values_start + at * PARTS;
                applied += make(values[given], values[given + PARTS - 1u]);
            } else {
                applied += row_product(row, element % p.width);
            }
            let next = applied * p.factor - other[p.other_start + at];
            other[p.other_start + at] = next;
            // These products go part by part, and the host adds the two parts of a complex one.
            square += own * own;
            product += next * own;
            if SERIES {
                let c = make(p.coefficient.x, p.coefficient.y);
                series[p.series_start + at] = add_product(series[p.series_start + at], c, own);
            }
        }
    }
    squares[thread] = square;
    products[thread] = product;
    for (var half = GROUP / 2u; half >= p.width; half /= 2u) {
        workgroupBarrier();
        if thread < half {
            squares[thread] += squares[thread + half];
            products[thread] += products[thread + half];
        }
    }
    if thread < p.width {
        let at = p.sums_start + 2u * group.x * p.width + thread;
        sums[at] = squares[thread];
        sums[at + p.width] = products[thread];
    }
}
