// One stage of a merge sort of each row, one element a thread. An entry is a key and an index, in three words.
// Constants: GROUP, and the stages ENTER, MERGE, INDICES and VALUES.

struct Parameters {
    kind: Type,
    stage: u32,
    is_descending: u32,
    len: u32,
    // The length of the runs that are already sorted.
    width: u32,
    source_start: u32,
    output_start: u32,
    first: u32,
    end: u32,
}

@group(0) @binding(0) var<uniform> p: Parameters;
@group(0) @binding(1) var<storage, read> source: array<u32>;
@group(0) @binding(2) var<storage, read> entries: array<u32>;
@group(0) @binding(3) var<storage, read_write> output: array<u32>;

fn key_at(entry: u32) -> Word {
    return Word(entries[3u * entry], entries[3u * entry + 1u]);
}

fn enter(entry: u32, key: Word, index: u32) {
    output[3u * entry] = key.x;
    output[3u * entry + 1u] = key.y;
    output[3u * entry + 2u] = index;
}

// An entry's place in the merged run is its place in its own, plus the entries of the other that go before it.
fn merge(row: u32, place: u32) {
    let key = key_at(row + place);
    let is_second = place / p.width % 2u == 1u;
    let pair = place - place % (2u * p.width);
    let other = min(select(pair + p.width, pair, is_second), p.len);
    var low = other;
    var high = min(other + p.width, p.len);
    while low < high {
        let middle = low + (high - low) / 2u;
        let rival = key_at(row + middle);
        if below(rival, key) || (is_second && same(rival, key)) {
            low = middle + 1u;
        } else {
            high = middle;
        }
    }
    enter(row + pair + place % p.width + low - other, key, entries[3u * (row + place) + 2u]);
}

@compute @workgroup_size(GROUP)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    let thread = p.first + id.x;
    if thread >= p.end {
        return;
    }
    let place = thread % p.len;
    let words = words_in(p.kind);
    if p.stage == ENTER {
        let at = (p.source_start + thread) * words;
        let key = key_of(p.kind, extended(p.kind, source[at], source[at + words - 1u]));
        enter(thread, key ^ select(NONE, ALL, p.is_descending != 0u), place);
    } else if p.stage == MERGE {
        merge(thread - place, place);
    } else if p.stage == INDICES {
        output[2u * (p.output_start + thread)] = entries[3u * thread + 2u];
        output[2u * (p.output_start + thread) + 1u] = 0u;
    } else {
        let at = (p.source_start + thread - place + entries[3u * thread + 2u]) * words;
        for (var word = 0u; word < words; word++) {
            output[(p.output_start + thread) * words + word] = source[at + word];
        }
    }
}
