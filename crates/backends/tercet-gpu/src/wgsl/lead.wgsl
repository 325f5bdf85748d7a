// The Green's functions of leads, from the first doubling to the last correction.
//
// Each of `slots` teams works through its members, one after the other. The host writes `advance`, which runs a
// member's scalar steps up to its next operation on matrices. So each operation is compiled once, and a team can stop
// between any two and be resumed by the next launch. Constants: ACROSS × DOWN threads in a team, TEAMS in a
// workgroup, SIDE for the largest order, and the numbers of the matrices.

struct Parameters {
    nan: Real,
    eta: Real,
    settled: Real,
    aim: Real,
    usable: Real,
    rtol: Real,
    doubt: Real,
    n: u32,
    leads: u32,
    energies: u32,
    // The first member among all energies of all leads, and the number of members.
    first: u32,
    end: u32,
    slots: u32,
    doublings: u32,
    corrections: u32,
    sides: u32,
    with_bulk: u32,
    first_start: u32,
    second_start: u32,
    two: u32,
    // The loop iterations that a launch may take, and those of an elimination and of any other operation.
    fuel: u32,
    solving: u32,
    other: u32,
    resume: u32,
}

// All threads of a team hold the same state.
struct State {
    energy: Real,
    hopping: Real,
    entry: Real,
    limit: Real,
    broadening: Real,
    // The sizes of some matrices.
    size: Real,
    whole: Real,
    // The residuals of the latest result, of the side's best, and of the worse side.
    latest: Real,
    best: Real,
    worst: Real,
    // What the last operation found.
    found: Real,
    member: u32,
    step: u32,
    side: u32,
    doublings: u32,
    corrections: u32,
    has_settled: u32,
    is_going: u32,
    is_withheld: u32,
}

struct Report {
    finished: atomic<u32>,
    truncated: atomic<u32>,
    // Each member's residual, and whether its bulk function is withheld.
    results: array<Real>,
}

@group(0) @binding(0) var<uniform> p: Parameters;
// H[j, j] of each lead, and then H[j, j + 1].
@group(0) @binding(1) var<storage, read> blocks: array<Scalar>;
// The four scales of each lead, and then the energies.
@group(0) @binding(2) var<storage, read> numbers: array<Real>;
@group(0) @binding(3) var<storage, read_write> matrices: array<Scalar>;
@group(0) @binding(4) var<storage, read_write> states: array<State>;
@group(0) @binding(5) var<storage, read_write> report: Report;
@group(0) @binding(6) var<storage, read_write> first_output: array<Scalar>;
@group(0) @binding(7) var<storage, read_write> second_output: array<Scalar>;

const TEAM = ACROSS * DOWN;
// It stands for a size or a residual that is not finite, so that no comparison meets a NaN.
const HUGE = Real(select(1e37, 1e300, DOUBLE));

var<private> s: State;
var<private> slot: u32;
var<private> thread: u32;

fn bounded(value: Real) -> Real {
    return select(HUGE, min(value, HUGE), is_finite(real(value)));
}

fn lead() -> u32 {
    return (p.first + s.member) / p.energies;
}

fn begin_member() {
    s.energy = numbers[4u * p.leads + (p.first + s.member) % p.energies];
    s.hopping = numbers[4u * lead()];
    s.entry = numbers[4u * lead() + 1u];
    s.limit = numbers[4u * lead() + 2u];
    s.broadening = numbers[4u * lead() + 3u];
    s.worst = Real(0);
    s.is_withheld = 0u;
}

fn end_member() {
    if thread == 0u {
        report.results[2u * s.member] = select(s.worst, p.nan, s.worst >= HUGE);
        report.results[2u * s.member + 1u] = Real(s.is_withheld);
        atomicAdd(&report.finished, 1u);
    }
    s.member += p.slots;
}

const IDLE = 0xffffffffu;

var<workgroup> earliest: atomic<u32>;
var<workgroup> last_cost: u32;

// How far the team has come.
fn position() -> u32 {
    return select(IDLE, s.member / p.slots * STEPS + s.step, s.member < p.end);
}

fn cost() -> u32 {
    return select(p.other, p.solving, op.kind == SOLVE);
}

fn share_turn() {
    if TEAMS > 1u {
        workgroupBarrier();
    }
}

// Lone threads of one workgroup run side by side only in the same operation. So those that lag go first.
fn whose_turn(place: u32) -> u32 {
    if TEAMS == 1u {
        return position();
    }
    if place == 0u {
        atomicStore(&earliest, IDLE);
    }
    share_turn();
    atomicMin(&earliest, position());
    share_turn();
    return atomicLoad(&earliest);
}

@compute @workgroup_size(TEAM * TEAMS)
fn main(@builtin(workgroup_id) id: vec3<u32>, @builtin(local_invocation_index) place: u32) {
    slot = id.x * TEAMS + place / TEAM;
    thread = place % TEAM;
    s.member = slot;
    if p.resume != 0u {
        s = states[slot];
    }
    meet();
    var spent = 0u;
    loop {
        let turn = whose_turn(place);
        spent += select(cost(), last_cost, TEAMS > 1u && spent > 0u);
        if turn == IDLE || spent > p.fuel + p.solving + p.other {
            break;
        }
        share_turn();
        if turn == position() {
            op = Operation();
            advance();
            operate();
            if TEAMS > 1u {
                last_cost = cost();
            }
        }
    }
    if !tercet_loops_still_run(p.two) {
        atomicAdd(&report.truncated, 1u);
    }
    if thread == 0u {
        states[slot] = s;
    }
}
