// A program along lines, whose last outputs are summed. A line is dealt out to `shares()` teams of `team()` threads,
// and each team leaves its own share of each sum. Constants: SUMS, FIRST_TERM.
//
// The host writes those two functions, `line_count`, `line_len`, `write_note`, and those of map.wgsl. It also writes
// `takes_part`, which steers a line, and `prepare`, which forms any product.

fn work(thread: u32) {
    let is_needed = p.first + thread < p.end;
    let lane = (p.first + thread) & (team() - 1u);
    let slot = (p.first + thread) / team();
    let line = min(slot / shares(), line_count() - 1u);
    let share = slot % shares();
    let is_active = takes_part(line, lane, is_needed && lane == 0u && share == 0u);

    var sums: array<Real, max(SUMS, 1u)>;
    if is_needed && is_active {
        for (var at = share * team() + lane; at < line_len(); at += shares() * team()) {
            let member = line * line_len() + at;
            prepare(line, at);
            var y = evaluate(member, read_given(member));
            write_results(member, y);
            for (var k = 0u; k < SUMS; k++) {
                sums[k] += y[FIRST_TERM + k];
            }
        }
    }
    for (var k = 0u; k < SUMS; k++) {
        let total = team_sum(sums[k], team());
        if is_needed && lane == 0u {
            write_note(line, STATE + k * shares() + share, total);
        }
    }
}
