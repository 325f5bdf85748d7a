// Each thread folds up to DEPTH neighbouring rows of one column of an (outer, len, inner) array.
// Constants: GROUP, DEPTH, a number for each fold, and RUNNING, which writes each sum on the way.

struct Parameters {
    kind: Type,
    fold: u32,
    // The rows of the source, and of this level. For an index a later level reads its rows from `carried`.
    source_len: u32,
    len: u32,
    inner: u32,
    blocks: u32,
    source_start: u32,
    output_start: u32,
    output_words: u32,
    first: u32,
    end: u32,
}

@group(0) @binding(0) var<uniform> p: Parameters;
@group(0) @binding(1) var<storage, read> source: array<u32>;
// The level before's best indices, or the running sums of whole blocks.
@group(0) @binding(2) var<storage, read> carried: array<u32>;
@group(0) @binding(3) var<storage, read_write> output: array<u32>;

fn write(index: u32, value: Word) {
    let at = (p.output_start + index) * p.output_words;
    output[at + p.output_words - 1u] = value.y;
    output[at] = value.x;
}

@compute @workgroup_size(GROUP)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    let thread = p.first + id.x;
    if thread >= p.end {
        return;
    }
    let column = thread % p.inner;
    let block = thread / p.inner % p.blocks;
    let slab = thread / p.inner / p.blocks;
    let words = words_in(p.kind);
    var result = NONE;
    var best = NONE;
    if p.fold == RUNNING && block > 0u {
        result = Word(carried[2u * (thread - p.inner)], carried[2u * (thread - p.inner) + 1u]);
    }
    for (var row = block * DEPTH; row < min(p.len, (block + 1u) * DEPTH); row++) {
        let own = (slab * p.len + row) * p.inner + column;
        var index = row;
        if p.len != p.source_len {
            index = carried[2u * own];
        }
        let at = (p.source_start + (slab * p.source_len + index) * p.inner + column) * words;
        let value = extended(p.kind, source[at], source[at + words - 1u]);
        let is_turned = (p.fold == MIN || p.fold == ARGMIN) && !is_not_a_number(p.kind, value);
        let key = key_of(p.kind, value) ^ select(NONE, ALL, is_turned);
        if p.fold == SUM || p.fold == RUNNING {
            result = plus(result, value);
        } else if row == block * DEPTH || below(best, key) {
            best = key;
            result = select(value, Word(index, 0u), p.fold == ARGMIN || p.fold == ARGMAX);
        }
        if p.fold == RUNNING {
            write(own, result);
        }
    }
    if p.fold != RUNNING {
        write(thread, result);
    }
}
