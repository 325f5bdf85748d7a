// One element of the (batch, rows, width) product a thread. Constants: GROUP.

struct Parameters {
    width: u32,
    first_entry: u32,
    offsets_start: u32,
    indices_start: u32,
    values_start: u32,
    vectors_start: u32,
    output_start: u32,
    rows: u32,
    // From one member of `vectors` to the next.
    member_step: u32,
    first: u32,
    end: u32,
}

@group(0) @binding(5) var<storage, read_write> output: array<Scalar>;

@compute @workgroup_size(GROUP)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    let thread = p.first + id.x;
    if thread < p.end {
        let line = thread / p.width;
        let column = line / p.rows * p.member_step + thread % p.width;
        output[p.output_start + thread] = row_product(line % p.rows, column);
    }
}
