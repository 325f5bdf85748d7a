// One pass of Stockham's transform, which joins term k of LINE transforms of `span` terms. Each of the `lines` such
// joins is itself a transform, and a workgroup does LINES of them. The table holds exp(−2πi k/n). With INTERLEAVED,
// neighbouring lines lie side by side in memory, and neighbouring threads take them.
//
// A thread holds up to HELD terms in its registers, through butterflies of radix up to 8. Between those the terms change
// threads through workgroup memory, first the real parts and then the imaginary ones, so that 4096 doubles need 32 KiB.
// The host writes `transform`, which gives each step its radices as constants.

var<workgroup> tile: array<Real, (LINE * LINES + 15u) / 16u * 16u>;
var<private> x: array<Scalar, HELD>;
var<private> lane: u32;
var<private> first_line: u32;

struct Four {
    a: Scalar,
    b: Scalar,
    c: Scalar,
    d: Scalar,
}

fn four(a: Scalar, b: Scalar, c: Scalar, d: Scalar) -> Four {
    let turned = quarter(b - d);
    return Four((a + c) + (b + d), (a - c) + turned, (a + c) - (b + d), (a - c) - turned);
}

fn radix_2(at: u32) {
    let sum = x[at] + x[at + 1u];
    x[at + 1u] = x[at] - x[at + 1u];
    x[at] = sum;
}

fn radix_4(at: u32) {
    let z = four(x[at], x[at + 1u], x[at + 2u], x[at + 3u]);
    x[at] = z.a;
    x[at + 1u] = z.b;
    x[at + 2u] = z.c;
    x[at + 3u] = z.d;
}

fn radix_8(at: u32) {
    let e = four(x[at], x[at + 2u], x[at + 4u], x[at + 6u]);
    let o = four(x[at + 1u], x[at + 3u], x[at + 5u], x[at + 7u]);
    let b = (o.b + quarter(o.b)) * Real(0.7071067811865476);
    let c = quarter(o.c);
    let d = (quarter(o.d) - o.d) * Real(0.7071067811865476);
    x[at] = e.a + o.a;
    x[at + 1u] = e.b + b;
    x[at + 2u] = e.c + c;
    x[at + 3u] = e.d + d;
    x[at + 4u] = e.a - o.a;
    x[at + 5u] = e.b - b;
    x[at + 6u] = e.c - c;
    x[at + 7u] = e.d - d;
}

// With an odd radix r, terms j and r − j share a cosine and have opposite sines. This sets outputs k and r − k.
fn put_pair(at: u32, k: u32, radix: u32, cosines: Scalar, sines: Scalar) {
    x[at + k] = cosines - quarter(sines);
    x[at + radix - k] = cosines + quarter(sines);
}

fn radix_3(at: u32) {
    let w = table[p.n / 3u];
    let sum = x[at + 1u] + x[at + 2u];
    put_pair(at, 1u, 3u, x[at] + sum * w.x, (x[at + 1u] - x[at + 2u]) * w.y);
    x[at] += sum;
}

fn radix_5(at: u32) {
    let v = table[p.n / 5u];
    let w = table[p.n / 5u * 2u];
    let s = array(x[at + 1u] + x[at + 4u], x[at + 2u] + x[at + 3u]);
    let d = array(x[at + 1u] - x[at + 4u], x[at + 2u] - x[at + 3u]);
    put_pair(at, 1u, 5u, x[at] + s[0] * v.x + s[1] * w.x, d[0] * v.y + d[1] * w.y);
    put_pair(at, 2u, 5u, x[at] + s[0] * w.x + s[1] * v.x, d[0] * w.y - d[1] * v.y);
    x[at] += s[0] + s[1];
}

fn radix_7(at: u32) {
    let u = table[p.n / 7u];
    let v = table[p.n / 7u * 2u];
    let w = table[p.n / 7u * 3u];
    let s = array(x[at + 1u] + x[at + 6u], x[at + 2u] + x[at + 5u], x[at + 3u] + x[at + 4u]);
    let d = array(x[at + 1u] - x[at + 6u], x[at + 2u] - x[at + 5u], x[at + 3u] - x[at + 4u]);
    put_pair(at, 1u, 7u, x[at] + s[0] * u.x + s[1] * v.x + s[2] * w.x, d[0] * u.y + d[1] * v.y + d[2] * w.y);
    put_pair(at, 2u, 7u, x[at] + s[0] * v.x + s[1] * w.x + s[2] * u.x, d[0] * v.y - d[1] * w.y - d[2] * u.y);
    put_pair(at, 3u, 7u, x[at] + s[0] * w.x + s[1] * u.x + s[2] * v.x, d[0] * w.y - d[1] * u.y + d[2] * v.y);
    x[at] += s[0] + s[1] + s[2];
}

// A thread's slot holds term q of butterfly j of one of the tile's lines.
struct Held {
    line: u32,
    j: u32,
    q: u32,
    is_used: bool,
}

fn held(radix: u32, slot: u32) -> Held {
    let count = LINE / radix;
    let butterfly = lane + slot / radix * GROUP;
    let line = select(butterfly / count, butterfly % LINES, INTERLEAVED);
    let j = select(butterfly % count, butterfly / LINES, INTERLEAVED);
    return Held(line, j, slot % radix, butterfly < count * LINES);
}

// The slots that a thread's butterflies fill.
fn slots(radix: u32) -> u32 {
    return (LINE / radix * LINES + GROUP - 1u) / GROUP * radix;
}

fn input_term(own: Held, radix: u32) -> u32 {
    return own.j + own.q * (LINE / radix);
}

// `done` is the length of the transforms that the butterflies join.
fn output_term(own: Held, radix: u32, done: u32) -> u32 {
    return (own.j / done * (radix - 1u) + own.q) * done + own.j;
}

// The exclusive or spreads terms that lie 8 or 16 apart over the banks.
fn in_tile(own: Held, term: u32) -> u32 {
    let at = select(own.line * LINE + term, term * LINES + own.line, INTERLEAVED);
    return at ^ ((at >> 4u) & 15u);
}

// Where a term of a line lies, in an array whose terms lie `step` apart.
fn place(line: u32, term: u32, step: u32) -> u32 {
    return select(line * LINE + term, line + (line / step * (LINE - 1u) + term) * step, INTERLEAVED);
}

// Slots beyond the last line take that line again, so that no branch holds up the reads.
fn load(radix: u32) {
    let count = p.n / LINE;
    for (var slot = 0u; slot < slots(radix); slot++) {
        let own = held(radix, slot);
        let line = min(first_line + own.line, p.lines - 1u);
        x[slot] = flip(fetch(place(line, min(input_term(own, radix), LINE - 1u), count * p.inner)));
    }
    if INTERLEAVED && p.span > 1u {
        for (var slot = 0u; slot < slots(radix); slot++) {
            let own = held(radix, slot);
            let term = input_term(own, radix);
            if own.is_used && term > 0u {
                x[slot] = mul(x[slot], table[(first_line + own.line) / p.inner % p.span * term * (count / p.span)]);
            }
        }
    }
}

// Takes one part of the outputs of butterflies of one radix to the inputs of the next.
fn pass_on(part: u32, radix: u32, done: u32, next: u32) {
    for (var slot = 0u; slot < slots(radix); slot++) {
        let own = held(radix, slot);
        if own.is_used {
            tile[in_tile(own, output_term(own, radix, done))] = select(x[slot].x, x[slot].y, part == 1u);
        }
    }
    workgroupBarrier();
    for (var slot = 0u; slot < slots(next); slot++) {
        let own = held(next, slot);
        if own.is_used {
            let value = tile[in_tile(own, input_term(own, next))];
            x[slot] = select(Scalar(value, x[slot].y), Scalar(x[slot].x, value), part == 1u);
        }
    }
    workgroupBarrier();
}

fn exchange(radix: u32, done: u32, next: u32) {
    pass_on(0u, radix, done, next);
    pass_on(1u, radix, done, next);
    let joined = done * radix;
    for (var slot = 0u; slot < slots(next); slot++) {
        let own = held(next, slot);
        if own.q > 0u {
            x[slot] = mul(x[slot], table[own.j % joined * own.q * (p.n / (joined * next))]);
        }
    }
}

fn store(radix: u32) {
    for (var slot = 0u; slot < slots(radix); slot++) {
        let own = held(radix, slot);
        let line = first_line + own.line;
        if own.is_used && line < p.lines {
            put(place(line, output_term(own, radix, LINE / radix), p.span * p.inner), flip(x[slot]) * p.scale);
        }
    }
}

fn work(thread: u32) {
    lane = thread % GROUP;
    first_line = thread / GROUP * LINES;
    transform();
}
