// One member a thread, for a bounded number of trips through its loops. Constants: GROUP. The host writes
// `read_given`, `evaluate`, `outcome` and `write_results`.
//
// A member that has used its trips saves the states of its loops. The next launch evaluates it from the start
// again, and each loop that it had entered goes on from there.

struct Report {
    // One for each workgroup that ran.
    marks: atomic<u32>,
    truncated: atomic<u32>,
    unfinished: atomic<u32>,
    // For each member, 0 until it has ended. For a solver's, then its steps times 16 plus its verdict.
    outcomes: array<u32>,
}

@group(0) @binding(1) var<storage, read_write> report: Report;
@group(0) @binding(2) var<storage, read_write> saved: array<Real>;

var<private> is_suspended: bool;

fn run(member: u32) {
    is_suspended = false;
    let results = evaluate(member, read_given(member));
    if !tercet_loops_still_run(p.two) {
        atomicAdd(&report.truncated, 1u);
    }
    if is_suspended {
        report.outcomes[member] = 0u;
        atomicAdd(&report.unfinished, 1u);
    } else {
        report.outcomes[member] = outcome(results);
        write_results(member, results);
    }
}

@compute @workgroup_size(GROUP)
fn main(@builtin(global_invocation_id) id: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let member = p.first + id.x;
    if member < p.end && (p.resume == 0u || report.outcomes[member] == 0u) {
        run(member);
    }
    if thread == 0u {
        atomicAdd(&report.marks, 1u);
    }
}
