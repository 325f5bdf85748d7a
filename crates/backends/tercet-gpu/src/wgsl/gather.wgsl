// One number of the (outer, count, inner) output a thread. Constants: GROUP.

struct Parameters {
    len: u32,
    count: u32,
    inner: u32,
    source_start: u32,
    output_start: u32,
    first: u32,
    end: u32,
}

@group(0) @binding(0) var<uniform> p: Parameters;
@group(0) @binding(1) var<storage, read> source: array<Real>;
@group(0) @binding(2) var<storage, read> indices: array<u32>;
@group(0) @binding(3) var<storage, read_write> output: array<Real>;

@compute @workgroup_size(GROUP)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    let thread = p.first + id.x;
    if thread < p.end {
        let row = thread / p.inner;
        let index = indices[row % p.count];
        var value = Real(0);
        if index < p.len {
            value = source[p.source_start + (row / p.count * p.len + index) * p.inner + thread % p.inner];
        }
        output[p.output_start + thread] = value;
    }
}
