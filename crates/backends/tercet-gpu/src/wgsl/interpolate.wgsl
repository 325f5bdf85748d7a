// One sample of one grid a thread. Neighbouring threads have neighbouring samples.

@compute @workgroup_size(GROUP)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    let thread = p.first + id.x;
    if thread >= p.end {
        return;
    }
    let member = thread / p.samples;
    let sample = thread % p.samples;
    var across: array<Real, WIDTH>;
    var along: array<Real, WIDTH>;
    for (var point = 0u; point < WIDTH; point++) {
        across[point] = tap(sample, 1u, point);
        along[point] = tap(sample, 2u, point);
    }
    let cell = labels[2u * sample];
    let planes = p.points / (p.rows * p.len);
    var sum = make(Real(0), Real(0));
    for (var i = 0u; i < PLANES; i++) {
        let plane = wrapped(cell / (p.rows * p.len) + i, planes);
        var in_plane = make(Real(0), Real(0));
        for (var j = 0u; j < ROWS; j++) {
            let row = plane * p.rows + wrapped(cell / p.len % p.rows + j, p.rows);
            let start = p.source_start + member * p.points + row * p.len;
            var in_row = make(Real(0), Real(0));
            for (var k = 0u; k < WIDTH; k++) {
                in_row += source[start + wrapped(cell % p.len + k, p.len)] * along[k];
            }
            in_plane += in_row * across[j];
        }
        sum += in_plane * tap(sample, 0u, i);
    }
    output[p.output_start + member * p.samples + labels[2u * sample + 1u]] = sum;
}
