// A workgroup's sum of 1, 2, 3 and so on, twice over.

struct Parameters {
    one: Real,
    team: u32,
}

@group(0) @binding(0) var<uniform> p: Parameters;
@group(0) @binding(1) var<storage, read_write> answers: array<Real>;

fn work(thread: u32) {
    let first = team_sum(p.one * Real(thread), p.team);
    let total = first + team_sum(p.one, p.team);
    if thread == GROUP - 1u {
        answers[0] = total;
    }
}
