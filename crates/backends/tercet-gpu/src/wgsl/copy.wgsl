// A copy between strided layouts, one element a thread, with neighbours along the last axis.
// Constants: GROUP, MAX_AXES, SOURCE_PARTS; and the type SourceReal.

struct Parameters {
    // The extent, the source's stride and the output's stride, from the last axis to the first.
    axes: array<vec4<i32>, MAX_AXES>,
    axis_count: u32,
    count: u32,
    source_start: i32,
    output_start: i32,
}

@group(0) @binding(0) var<uniform> p: Parameters;
@group(0) @binding(1) var<storage, read> source: array<SourceReal>;
@group(0) @binding(2) var<storage, read_write> output: array<Scalar>;

@compute @workgroup_size(GROUP)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    if id.x >= p.count {
        return;
    }
    var rest = id.x;
    var read_at = p.source_start;
    var write_at = p.output_start;
    for (var a = 0u; a < p.axis_count; a++) {
        let axis = p.axes[a];
        let along = i32(rest % u32(axis.x));
        rest /= u32(axis.x);
        read_at += along * axis.y;
        write_at += along * axis.z;
    }
    let first = u32(read_at) * SOURCE_PARTS;
    var imaginary = Real(0);
    if SOURCE_PARTS == 2u {
        imaginary = Real(source[first + 1u]);
    }
    output[write_at] = make(Real(source[first]), imaginary);
}
