// One member a thread. Constants: GROUP. The host writes `read_given`, `evaluate` and `write_results`.

@compute @workgroup_size(GROUP)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    let member = p.first + id.x;
    if member < p.end {
        write_results(member, evaluate(member, read_given(member)));
    }
}
