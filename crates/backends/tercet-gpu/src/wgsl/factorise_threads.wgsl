// Either one thread takes all phases of a small member, or a launch is one phase, with a thread for each item.

@compute @workgroup_size(GROUP)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    let thread = p.first + id.x;
    if thread < p.end {
        member = thread / p.threads;
        for (var phase = p.first_phase; phase < p.end_phase; phase++) {
            for (var item = thread % p.threads; item < schedule[3u * phase + 2u]; item += p.threads) {
                run_phase(schedule[3u * phase], schedule[3u * phase + 1u], item);
            }
        }
        check_loops();
    }
}
