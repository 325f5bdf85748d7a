// Each thread combines up to DEPTH rows of one column of an (outer, len, inner) array.
// Constants: GROUP, DEPTH, and one of SUM, MIN, MAX. With RUNNING it writes each sum on the way.

struct Parameters {
    len: u32,
    inner: u32,
    // Each column is shared among this many threads. Thread b takes the rows b·jump + i·stride.
    blocks: u32,
    jump: u32,
    stride: u32,
    source_start: u32,
    output_start: u32,
    first: u32,
    end: u32,
}

@group(0) @binding(0) var<uniform> p: Parameters;
@group(0) @binding(1) var<storage, read> source: array<Real>;
// The running sums of whole blocks.
@group(0) @binding(2) var<storage, read> carried: array<Real>;
@group(0) @binding(3) var<storage, read_write> output: array<Real>;

fn combine(a: Real, b: Real) -> Real {
    if SUM {
        return a + b;
    }
    return select(select(a, b, is_nan(b) || (MIN && b < a) || (MAX && b > a)), a, is_nan(a));
}

@compute @workgroup_size(GROUP)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    let thread = p.first + id.x;
    if thread >= p.end {
        return;
    }
    let block = thread / p.inner % p.blocks;
    let column = thread / p.inner / p.blocks * p.len * p.inner + thread % p.inner;
    var before = Real(0);
    if RUNNING && block > 0u {
        before = carried[thread - p.inner];
    }
    var total = Real(0);
    var row = block * p.jump;
    for (var i = 0u; i < DEPTH && row < p.len; i++) {
        let value = source[p.source_start + column + row * p.inner];
        total = select(combine(total, value), value, i == 0u);
        if RUNNING {
            output[p.output_start + column + row * p.inner] = before + total;
        }
        row += p.stride;
    }
    if !RUNNING {
        output[p.output_start + thread] = total;
    }
}
