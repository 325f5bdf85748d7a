// Some devices end all loops, silently, once an invocation has spent a budget of iterations.
// `two` is 2, given at run time so that this loop cannot be compiled away.
fn tercet_loops_still_run(two: u32) -> bool {
    var state = 0u;
    for (var i = 0u; i < two; i++) {
        state = state * state + 3u;
    }
    return state == 12u;
}
