// The frame around a user's `element`. The host adds an accessor for each input.
// Constants: GROUP, MAX_INPUTS, MAX_PARAMETERS.

struct TercetParameters {
    // One in the first lanes of each, since a uniform array's elements take 16 bytes or more.
    values: array<vec4<Real>, MAX_PARAMETERS>,
    // The start and the length of each input.
    inputs: array<vec4<u32>, MAX_INPUTS>,
    first: u32,
    count: u32,
    output_start: u32,
    two: u32,
}

@group(0) @binding(0) var<uniform> tercet: TercetParameters;
@group(0) @binding(1) var<storage, read_write> tercet_output: array<Scalar>;
@group(0) @binding(2) var<storage, read_write> tercet_truncated: atomic<u32>;

fn parameter(index: u32) -> Scalar {
    return make(tercet.values[index].x, tercet.values[index].y);
}

@compute @workgroup_size(GROUP)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    if id.x < tercet.count {
        let at = tercet.output_start + id.x;
        tercet_output[at] = element(tercet.first + id.x, tercet_output[at]);
        if !tercet_loops_still_run(tercet.two) {
            atomicStore(&tercet_truncated, 1u);
        }
    }
}
