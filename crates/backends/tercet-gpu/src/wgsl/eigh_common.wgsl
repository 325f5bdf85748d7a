// What the eigensolver's kernels share: their parameters, their report to the host, and scaling.

struct Parameters {
    nan: Real,
    order: u32,
    members: u32,
    // LOWER, UPPER or BOTH.
    triangle: u32,
    subset_start: u32,
    subset_count: u32,
    matrices_start: u32,
    values_start: u32,
    vectors_start: u32,
    log_capacity: u32,
    two: u32,
    // The steps that this launch takes, where a stage needs several.
    first: u32,
    last: u32,
}

struct Report {
    // Workgroups that ran to their end.
    marks: atomic<u32>,
    truncated: atomic<u32>,
    // Members with any other status than SOLVED.
    failures: atomic<u32>,
    unfinished: atomic<u32>,
    statuses: array<u32>,
}

const SOLVED = 0u;
const NOT_FINITE = 1u;
const OVERFLOW = 2u;
const NOT_CONVERGED = 3u;
const NOT_HERMITIAN = 4u;
// Solved, but the host must have its small eigenvalues found again.
const GRADED = 5u;

fn is_solved(status: u32) -> bool {
    return status == SOLVED || status == GRADED;
}

// A member's status, from what its input showed and from how the iteration ended.
fn outcome(inspected: u32, ended: u32) -> u32 {
    return select(inspected, ended, is_solved(inspected) && ended != SOLVED);
}

@group(0) @binding(0) var<uniform> p: Parameters;
@group(0) @binding(1) var<storage, read_write> report: Report;

// Every thread calls this last.
fn leave_mark(thread: u32) {
    if !tercet_loops_still_run(p.two) {
        atomicStore(&report.truncated, 1u);
    }
    if thread == 0u {
        atomicAdd(&report.marks, 1u);
    }
}

fn conclude(member: u32, status: u32) {
    report.statuses[member] = status;
    if status != SOLVED {
        atomicAdd(&report.failures, 1u);
    }
}

const LARGEST_POWER = i32(NOT_FINITE_EXPONENT / 2u);

// A sum of squares below this has lost bits to underflow, and stands for a negligible length.
const SMALLEST_SQUARE = Real(select(0x1p-103, 0x1p-970, DOUBLE));

// The power of two that brings the largest entry near 2²⁰, where even in f32 the squares of
// products of negligible entries do not underflow.
fn scaling_power(largest_exponent: u32) -> i32 {
    return min(20 + LARGEST_POWER - i32(largest_exponent), LARGEST_POWER - 1);
}

fn power_of_two(power: i32) -> Real {
    return ldexp(Real(1), power);
}

// A scaled eigenvalue of this size or more is too large for the type.
fn overflow_threshold(power: i32) -> Real {
    return power_of_two(min(LARGEST_POWER + 1 + power, LARGEST_POWER - 1));
}

// The larger kernels keep a table with a column for each member. Its first `order` rows are the
// tridiagonal's diagonal, the next `order` its subdiagonal, and these follow.
const POWER = 0u;
const NEGLIGIBLE = 1u;
const FIRST_COUPLED = 2u;
const SWEEPS = 3u;

fn diagonal_at(member: u32, i: u32) -> u32 { return i * p.members + member; }
fn below_at(member: u32, i: u32) -> u32 { return (p.order + i) * p.members + member; }
fn state_at(member: u32, item: u32) -> u32 { return (2u * p.order + item) * p.members + member; }
