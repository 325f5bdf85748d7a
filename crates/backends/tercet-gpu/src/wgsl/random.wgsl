// Threefry, one number a thread. Constants: GROUP, PARITY, and the ROTATIONS in two fours.

struct Parameters {
    key: vec2<u32>,
    counter: vec2<u32>,
    elements: u32,
    output_start: u32,
    first: u32,
    end: u32,
}

@group(0) @binding(0) var<uniform> p: Parameters;
@group(0) @binding(1) var<storage, read_write> output: array<Real>;

fn one_round(x: vec2<u32>, rotation: u32) -> vec2<u32> {
    return vec2(x.x + x.y, ((x.y << rotation) | (x.y >> (32u - rotation))) ^ (x.x + x.y));
}

fn four_rounds(x: vec2<u32>, by: vec4<u32>) -> vec2<u32> {
    return one_round(one_round(one_round(one_round(x, by.x), by.y), by.z), by.w);
}

@compute @workgroup_size(GROUP)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    let thread = p.first + id.x;
    if thread >= p.end {
        return;
    }
    let k = vec3(p.key, p.key.x ^ p.key.y ^ PARITY);
    var x = p.counter + vec2(thread / p.elements, thread % p.elements) + k.xy;
    x = four_rounds(x, ROTATIONS[0]) + k.yz + vec2(0u, 1u);
    x = four_rounds(x, ROTATIONS[1]) + k.zx + vec2(0u, 2u);
    x = four_rounds(x, ROTATIONS[0]) + k.xy + vec2(0u, 3u);
    x = four_rounds(x, ROTATIONS[1]) + k.yz + vec2(0u, 4u);
    x = four_rounds(x, ROTATIONS[0]) + k.zx + vec2(0u, 5u);
    // The digits follow a leading 1, which is then taken away.
    let digits = select(Bits(x.x >> 9u), join(x.y, x.x) >> 12u, DOUBLE);
    output[p.output_start + thread] = bitcast<Real>(ONE | digits) - (1.0 - 0.5 * EPSILON);
}
