// What the kernels of the Fourier transform share. Arrays are (outer, n, inner). Constants: GROUP.

struct Parameters {
    scale: Real,
    // −1 conjugates on the way in and out, which turns a forward transform into the inverse.
    sign: Real,
    n: u32,
    inner: u32,
    // Each kernel says what these are.
    span: u32,
    line: u32,
    lines: u32,
    // Whether the output is the source too.
    in_place: u32,
    source_start: u32,
    output_start: u32,
    first: u32,
    end: u32,
}

@group(0) @binding(0) var<uniform> p: Parameters;
@group(0) @binding(1) var<storage, read> source: array<Scalar>;
@group(0) @binding(2) var<storage, read> table: array<Scalar>;
@group(0) @binding(3) var<storage, read_write> output: array<Scalar>;

fn fetch(index: u32) -> Scalar {
    if p.in_place != 0u {
        return output[p.output_start + index];
    }
    return source[p.source_start + index];
}

fn put(index: u32, value: Scalar) {
    output[p.output_start + index] = value;
}

fn flip(z: Scalar) -> Scalar {
    return Scalar(z.x, z.y * p.sign);
}

// −i·z
fn quarter(z: Scalar) -> Scalar {
    return Scalar(z.y, -z.x);
}

@compute @workgroup_size(GROUP)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    work(p.first + id.x);
}
