// What team_sum.wgsl does, for a team that is the whole workgroup, with one number from each subgroup.

var<workgroup> subgroup_terms: array<Real, GROUP>;
// The thread's subgroup, its place there, and the number of subgroups.
var<private> subgroup_place: vec3<u32>;

fn team_sum(value: Real, team: u32) -> Real {
    let part = subgroupAdd(value);
    if subgroup_place.y == 0u {
        subgroup_terms[subgroup_place.x] = part;
    }
    workgroupBarrier();
    var total = subgroup_terms[0];
    for (var other = 1u; other < subgroup_place.z; other++) {
        total += subgroup_terms[other];
    }
    workgroupBarrier();
    return total;
}

@compute @workgroup_size(GROUP)
fn main(
    @builtin(global_invocation_id) id: vec3<u32>,
    @builtin(subgroup_id) subgroup: u32,
    @builtin(subgroup_invocation_id) lane: u32,
    @builtin(num_subgroups) subgroups: u32,
) {
    subgroup_place = vec3(subgroup, lane, subgroups);
    work(id.x);
}
