// A workgroup takes some phases of one member, with a barrier after each.

@compute @workgroup_size(GROUP)
fn main(@builtin(workgroup_id) id: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    member = p.first / GROUP + id.x;
    for (var phase = p.first_phase; phase < p.end_phase; phase++) {
        for (var item = thread; item < schedule[3u * phase + 2u]; item += GROUP) {
            run_phase(schedule[3u * phase], schedule[3u * phase + 1u], item);
        }
        storageBarrier();
        workgroupBarrier();
    }
    check_loops();
}
