// One member a thread, for a bounded number of steps. Constants: GROUP. The host writes `State`,
// `Given`, `read_given`, `start`, `advance`, `conclude`, and the moves to and from `saved`.

struct Report {
    // One for each workgroup that ran.
    marks: atomic<u32>,
    truncated: atomic<u32>,
    unfinished: atomic<u32>,
    // For each member, its steps times 16 plus its verdict.
    outcomes: array<u32>,
}

@group(0) @binding(1) var<storage, read_write> report: Report;
@group(0) @binding(2) var<storage, read_write> saved: array<Real>;

fn run(member: u32) {
    let given = read_given(member);
    var state: State;
    if p.resume == 0u {
        state = start(given);
    } else {
        state = restore(member);
    }
    for (var taken = 0u; taken < p.steps && state[0] == 0.0; taken++) {
        state = advance(member, state, given);
    }
    if !tercet_loops_still_run(p.two) {
        atomicAdd(&report.truncated, 1u);
    }
    report.outcomes[member] = (u32(state[1]) << 4u) | u32(state[0]);
    if state[0] == 0.0 {
        save(member, state);
        atomicAdd(&report.unfinished, 1u);
    } else {
        conclude(member, state, given);
    }
}

@compute @workgroup_size(GROUP)
fn main(@builtin(global_invocation_id) id: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let member = p.first + id.x;
    if member < p.end && (p.resume == 0u || (report.outcomes[member] & 15u) == 0u) {
        run(member);
    }
    if thread == 0u {
        atomicAdd(&report.marks, 1u);
    }
}
