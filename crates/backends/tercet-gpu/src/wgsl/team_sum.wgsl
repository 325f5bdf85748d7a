// Sums over teams of neighbouring threads, through workgroup memory. Constants: GROUP. The kernel defines
// `work(thread)`, in which all threads of a workgroup must come to each sum together.

var<workgroup> team_terms: array<Real, GROUP>;
var<private> team_place: u32;

const TEAM_FAN = 16u;

// Every thread gets its team's sum. `team` is a power of two.
fn team_sum(value: Real, team: u32) -> Real {
    let lane = team_place & (team - 1u);
    let first = team_place - lane;
    team_terms[team_place] = value;
    workgroupBarrier();
    if lane < TEAM_FAN {
        var part = value;
        for (var other = lane + TEAM_FAN; other < team; other += TEAM_FAN) {
            part += team_terms[first + other];
        }
        team_terms[team_place] = part;
    }
    workgroupBarrier();
    var total = team_terms[first];
    for (var other = 1u; other < min(team, TEAM_FAN); other++) {
        total += team_terms[first + other];
    }
    workgroupBarrier();
    return total;
}

@compute @workgroup_size(GROUP)
fn main(@builtin(global_invocation_id) id: vec3<u32>, @builtin(local_invocation_index) place: u32) {
    team_place = place;
    work(id.x);
}
