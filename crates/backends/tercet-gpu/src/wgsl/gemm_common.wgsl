// c = alpha·a·b + beta·c, for a batch. Each operand has a start and a stride for each axis.

struct Parameters {
    alpha: Scalar,
    beta: Scalar,
    reads_c: u32,
    conjugate_a: u32,
    conjugate_b: u32,
    rows: u32,
    inner: u32,
    columns: u32,
    a_start: u32,
    a_member: u32,
    a_down: u32,
    a_across: u32,
    b_start: u32,
    b_member: u32,
    b_down: u32,
    b_across: u32,
    c_start: u32,
    c_member: u32,
    c_down: u32,
    c_across: u32,
    // The threads that share a sum.
    parts: u32,
    // For the thin kernel, the threads of this launch.
    first: u32,
    end: u32,
}

@group(0) @binding(0) var<uniform> p: Parameters;
@group(0) @binding(1) var<storage, read> a: array<Scalar>;
@group(0) @binding(2) var<storage, read> b: array<Scalar>;
@group(0) @binding(3) var<storage, read_write> c: array<Scalar>;

fn left_entry(member: u32, row: u32, l: u32) -> Scalar {
    let value = a[p.a_start + member * p.a_member + row * p.a_down + l * p.a_across];
    return select(value, conj(value), p.conjugate_a == 1u);
}

fn right_entry(member: u32, l: u32, column: u32) -> Scalar {
    let value = b[p.b_start + member * p.b_member + l * p.b_down + column * p.b_across];
    return select(value, conj(value), p.conjugate_b == 1u);
}

fn store(member: u32, row: u32, column: u32, sum: Scalar) {
    if row < p.rows && column < p.columns {
        let place = p.c_start + member * p.c_member + row * p.c_down + column * p.c_across;
        var result = select(mul(p.alpha, sum), sum * re(p.alpha), im(p.alpha) == 0.0);
        if p.reads_c == 1u {
            result = add_product(result, p.beta, c[place]);
        }
        c[place] = result;
    }
}
