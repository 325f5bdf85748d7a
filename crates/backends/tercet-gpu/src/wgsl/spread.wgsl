// One point of one grid a thread, which collects from the samples in the cells behind it. So it needs no atomics, and
// repeats its bits.

// The first sample of each cell, and then the number of samples.
@group(0) @binding(6) var<storage, read> starts: array<u32>;

@compute @workgroup_size(GROUP)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    let thread = p.first + id.x;
    if thread >= p.end {
        return;
    }
    let values = p.source_start + thread / p.points * p.samples;
    let point = thread % p.points;
    let planes = p.points / (p.rows * p.len);
    let column = point % p.len;
    var sum = make(Real(0), Real(0));
    // Short sums feed longer ones, so that the rounding of a crowd of samples does not add up.
    var middle = sum;
    var total = sum;
    var seen = 0u;
    // The cells behind it in a row are two runs, of which the second is empty unless they wrap.
    for (var run = 0u; run < 2u * PLANES * ROWS; run++) {
        let i = run / (2u * ROWS);
        let j = run / 2u % ROWS;
        let plane = wrapped(point / (p.rows * p.len) + planes - i, planes);
        let row = (plane * p.rows + wrapped(point / p.len % p.rows + p.rows - j, p.rows)) * p.len;
        let reach = column + 1u + run % 2u * p.len;
        let low = starts[row + min(max(reach, WIDTH) - WIDTH, p.len)];
        let count = starts[row + min(reach, p.len)] - low;
        let begin = low + min(max(p.skipped, seen) - seen, count);
        let end = low + min(max(p.skipped + p.taken, seen) - seen, count);
        for (var sample = begin; sample < end; sample++) {
            let k = row + reach - 1u - labels[2u * sample];
            let weight = tap(sample, 0u, i) * tap(sample, 1u, j) * tap(sample, 2u, k);
            sum += source[values + labels[2u * sample + 1u]] * weight;
            if sample % 32u == 31u {
                middle += sum;
                sum = make(Real(0), Real(0));
            }
            if sample % 1024u == 1023u {
                total += middle;
                middle = sum;
            }
        }
        seen += count;
    }
    output[p.output_start + thread] += total + (middle + sum);
}
