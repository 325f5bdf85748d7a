// Applies all reflections of one panel to the columns after it, or with BACK to those of Q, the last first. A
// workgroup takes COLUMNS columns, and each thread keeps to the same rows of one.

const COLUMNS = 8u;
const TEAMS = GROUP / COLUMNS;

var<workgroup> overlaps: array<Scalar, GROUP>;

@compute @workgroup_size(GROUP)
fn main(@builtin(workgroup_id) id: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let start = schedule[3u * p.first_phase + 1u];
    let end = min(panel_end(start), p.rows);
    let place = (p.first / GROUP + id.x) % (p.threads / GROUP);
    member = (p.first / GROUP + id.x) / (p.threads / GROUP);
    let j = select(panel_end(start), p.left + start, BACK) + place * COLUMNS + thread % COLUMNS;
    let end_row = select(0u, p.rows, j < select(p.left, p.width, BACK));

    for (var done = 0u; done < end - start; done++) {
        let k = select(start + done, end - 1u - done, BACK);
        let first_row = k + (thread / COLUMNS + TEAMS - k % TEAMS) % TEAMS;
        var sum = Scalar();
        for (var i = first_row; i < end_row; i += TEAMS) {
            sum = add_product(sum, conj(at(i, k)), at(i, j));
        }
        overlaps[thread] = sum;
        workgroupBarrier();
        sum = Scalar();
        for (var team = 0u; team < TEAMS; team++) {
            sum += overlaps[team * COLUMNS + thread % COLUMNS];
        }
        workgroupBarrier();
        let weight = sum * re(note(3u * k));
        for (var i = first_row; i < end_row; i += TEAMS) {
            put(i, j, add_product(at(i, j), -at(i, k), weight));
        }
    }
    check_loops();
}
