// Questions with known answers, and a loop of multiply-adds to time. Constants: GROUP.

struct Parameters {
    // 1, given at run time so that the device does the arithmetic and not its compiler.
    one: Real,
    rounds: u32,
}

@group(0) @binding(0) var<uniform> p: Parameters;
@group(0) @binding(1) var<storage, read_write> answers: array<Real>;

var<workgroup> exchanged: array<Real, GROUP>;

@compute @workgroup_size(GROUP)
fn main(@builtin(global_invocation_id) id: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let one = p.one;
    exchanged[thread] = one * Real(thread);
    workgroupBarrier();
    let from_last = exchanged[GROUP - 1u - thread];

    // 16 operations a round, in eight independent chains that tend to 2.
    var low = vec4<Real>(0, 1, 2, 3) + from_last;
    var high = low + 4.0;
    var rounds = 0u;
    let half = 0.5 * one;
    for (var i = 0u; i < p.rounds; i++) {
        low = low * half + one;
        high = high * half + one;
        rounds = max(rounds, i + 1u);
    }
    let chains = low + high;
    let total = chains.x + chains.y + chains.z + chains.w;

    // The other threads' sums are never negative, but the compiler cannot know that.
    if id.x == 0u || total < 0.0 {
        answers[0] = one + EPSILON;
        answers[1] = one / (one + 2.0);
        answers[2] = sqrt(one + one);
        answers[3] = floor(-2.5 * one);
        answers[4] = ldexp(one, -100 * i32(one));
        answers[5] = from_last;
        answers[6] = total;
        answers[7] = Real(rounds);
    }
}
