// output[i] = value. Constants: GROUP.

struct Parameters {
    value: Scalar,
    start: u32,
    count: u32,
}

@group(0) @binding(0) var<uniform> p: Parameters;
@group(0) @binding(1) var<storage, read_write> output: array<Scalar>;

@compute @workgroup_size(GROUP)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    if id.x < p.count {
        output[p.start + id.x] = p.value;
    }
}
