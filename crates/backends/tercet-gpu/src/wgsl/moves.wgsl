// Moves one word a thread between (outer, len, inner) and (outer, count, inner), by indices of two words each.
// Constants: GROUP, and the modes PICK, PUT, PUT_LAST and NONZERO.

struct Parameters {
    mode: u32,
    len: u32,
    count: u32,
    // This and the starts count words.
    inner: u32,
    source_start: u32,
    indices_start: u32,
    output_start: u32,
    first: u32,
    end: u32,
}

@group(0) @binding(0) var<uniform> p: Parameters;
// For NONZERO it holds the running count of the mask.
@group(0) @binding(1) var<storage, read> source: array<u32>;
@group(0) @binding(2) var<storage, read> indices: array<u32>;
// For PUT_LAST, the places of the indices in their stable order.
@group(0) @binding(3) var<storage, read> order: array<u32>;
@group(0) @binding(4) var<storage, read_write> output: array<u32>;

fn index_at(place: u32) -> u32 {
    return indices[p.indices_start + 2u * place];
}

@compute @workgroup_size(GROUP)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    let thread = p.first + id.x;
    if thread >= p.end {
        return;
    }
    if p.mode == NONZERO {
        var before = 0u;
        if thread > 0u {
            before = source[2u * thread - 2u];
        }
        if source[2u * thread] != before {
            output[p.output_start + 2u * before] = thread;
            output[p.output_start + 2u * before + 1u] = 0u;
        }
        return;
    }
    let slab = thread / p.inner / p.count;
    var place = thread / p.inner % p.count;
    if p.mode == PUT_LAST {
        // Only the last of equal indices writes, so that no two threads race.
        if place + 1u < p.count && index_at(order[2u * place + 2u]) == index_at(order[2u * place]) {
            return;
        }
        place = order[2u * place];
    }
    let listed = (slab * p.count + place) * p.inner + thread % p.inner;
    let indexed = (slab * p.len + index_at(place)) * p.inner + thread % p.inner;
    output[p.output_start + select(indexed, listed, p.mode == PICK)] = source[p.source_start + select(listed, indexed, p.mode == PICK)];
}
