// One pass of Stockham's transform, which joins term k of `line` transforms of `span` terms. Each of the `lines` such
// joins is itself a transform, and a workgroup does as many as fit its tile. The table holds exp(−2πi k/n).
// Constants: TILE, and ODD where the length has a factor of 3, 5 or 7.
//
// The terms stay in the threads' registers through butterflies of radix up to 8. Between those they change threads
// through workgroup memory, first the real parts and then the imaginary ones, so that 4096 doubles need 32 KiB.

const HELD = 16u;

var<workgroup> tile: array<Real, (TILE + 15u) / 16u * 16u>;
var<private> x: array<Scalar, HELD>;
var<private> lane: u32;
// The workgroup's lines.
var<private> first_line: u32;
var<private> tile_lines: u32;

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

fn radix_two(at: u32) {
    let sum = x[at] + x[at + 1u];
    x[at + 1u] = x[at] - x[at + 1u];
    x[at] = sum;
}

fn radix_four(at: u32) {
    let z = four(x[at], x[at + 1u], x[at + 2u], x[at + 3u]);
    x[at] = z.a;
    x[at + 1u] = z.b;
    x[at + 2u] = z.c;
    x[at + 3u] = z.d;
}

fn radix_eight(at: u32) {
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

fn radix_three(at: u32) {
    let w = table[p.n / 3u];
    let sum = x[at + 1u] + x[at + 2u];
    put_pair(at, 1u, 3u, x[at] + sum * w.x, (x[at + 1u] - x[at + 2u]) * w.y);
    x[at] += sum;
}

fn radix_five(at: u32) {
    let v = table[p.n / 5u];
    let w = table[p.n / 5u * 2u];
    let s = array(x[at + 1u] + x[at + 4u], x[at + 2u] + x[at + 3u]);
    let d = array(x[at + 1u] - x[at + 4u], x[at + 2u] - x[at + 3u]);
    put_pair(at, 1u, 5u, x[at] + s[0] * v.x + s[1] * w.x, d[0] * v.y + d[1] * w.y);
    put_pair(at, 2u, 5u, x[at] + s[0] * w.x + s[1] * v.x, d[0] * w.y - d[1] * v.y);
    x[at] += s[0] + s[1];
}

fn radix_seven(at: u32) {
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

fn butterflies(radix: u32) {
    if radix == 8u {
        for (var b = 0u; b < 2u; b++) { radix_eight(8u * b); }
    } else if radix == 4u {
        for (var b = 0u; b < 4u; b++) { radix_four(4u * b); }
    } else if radix == 2u {
        for (var b = 0u; b < 8u; b++) { radix_two(2u * b); }
    } else if ODD && radix == 7u {
        for (var b = 0u; b < 2u; b++) { radix_seven(7u * b); }
    } else if ODD && radix == 5u {
        for (var b = 0u; b < 3u; b++) { radix_five(5u * b); }
    } else if ODD && radix == 3u {
        for (var b = 0u; b < 5u; b++) { radix_three(3u * b); }
    }
}

// The first radix of a length, or 1 for 1.
fn radix_of(len: u32) -> u32 {
    let even = min(len & (0u - len), 8u);
    if even > 1u || len == 1u {
        return even;
    }
    return select(select(3u, 5u, len % 5u == 0u), 7u, len % 7u == 0u);
}

// a/b for numbers below 2¹⁴, which is far quicker so than by a division of integers.
fn over(a: u32, b: u32) -> u32 {
    return u32((f32(a) + 0.5) * (1.0 / f32(b)));
}

// Whether neighbouring lines lie side by side in memory. Neighbouring threads then take neighbouring lines.
fn are_interleaved() -> bool {
    return p.n * p.inner > p.line;
}

// A thread's slot holds term q of butterfly j of one of the tile's lines.
struct Held {
    line: u32,
    j: u32,
    q: u32,
    is_used: bool,
}

fn held(radix: u32, slot: u32) -> Held {
    let count = over(p.line, radix);
    let turn = over(slot, radix);
    let butterfly = lane + turn * GROUP;
    let across = select(count, tile_lines, are_interleaved());
    let slow = over(butterfly, across);
    let fast = butterfly - slow * across;
    let line = select(slow, fast, are_interleaved());
    let is_used = (turn + 1u) * radix <= HELD && butterfly < count * tile_lines && first_line + line < p.lines;
    return Held(line, select(fast, slow, are_interleaved()), slot - turn * radix, is_used);
}

fn input_term(own: Held, radix: u32) -> u32 {
    return own.j + own.q * over(p.line, radix);
}

// `done` is the length of the transforms that the butterflies join.
fn output_term(own: Held, radix: u32, done: u32) -> u32 {
    let block = over(own.j, done);
    return (block * (radix - 1u) + own.q) * done + own.j;
}

// The exclusive or spreads terms that lie 8 or 16 apart over the banks.
fn in_tile(own: Held, term: u32) -> u32 {
    let at = select(own.line * p.line + term, term * tile_lines + own.line, are_interleaved());
    return at ^ ((at >> 4u) & 15u);
}

// Where a line starts in an array whose terms lie `step` apart.
fn start_of(line: u32, step: u32) -> u32 {
    return line + line / step * step * (p.line - 1u);
}

fn load(radix: u32) {
    let count = p.n / p.line;
    for (var slot = 0u; slot < HELD; slot++) {
        let own = held(radix, slot);
        if own.is_used {
            let line = first_line + own.line;
            let term = input_term(own, radix);
            x[slot] = flip(fetch(start_of(line, count * p.inner) + term * count * p.inner));
            if p.span > 1u && term > 0u {
                x[slot] = mul(x[slot], table[line / p.inner % p.span * term * (count / p.span)]);
            }
        }
    }
}

// Takes the outputs of butterflies of one radix to the inputs of the next, with their twiddles.
fn exchange(radix: u32, done: u32, next: u32) {
    for (var part = 0u; part < 2u; part++) {
        for (var slot = 0u; slot < HELD; slot++) {
            let own = held(radix, slot);
            if own.is_used {
                tile[in_tile(own, output_term(own, radix, done))] = select(x[slot].x, x[slot].y, part == 1u);
            }
        }
        workgroupBarrier();
        for (var slot = 0u; slot < HELD; slot++) {
            let own = held(next, slot);
            if own.is_used {
                let value = tile[in_tile(own, input_term(own, next))];
                x[slot] = select(Scalar(value, x[slot].y), Scalar(x[slot].x, value), part == 1u);
                if part == 1u && own.q > 0u {
                    let joined = done * radix;
                    let k = own.j - over(own.j, joined) * joined;
                    x[slot] = mul(x[slot], table[k * own.q * (p.n / (joined * next))]);
                }
            }
        }
        workgroupBarrier();
    }
}

fn store(radix: u32, done: u32) {
    let step = p.span * p.inner;
    for (var slot = 0u; slot < HELD; slot++) {
        let own = held(radix, slot);
        if own.is_used {
            put(start_of(first_line + own.line, step) + output_term(own, radix, done) * step, flip(x[slot]) * p.scale);
        }
    }
}

fn work(thread: u32) {
    lane = thread % GROUP;
    tile_lines = TILE / p.line;
    first_line = thread / GROUP * tile_lines;
    var radix = radix_of(p.line);
    var done = 1u;
    load(radix);
    loop {
        butterflies(radix);
        if done * radix == p.line {
            break;
        }
        let next = radix_of(p.line / (done * radix));
        exchange(radix, done, next);
        done *= radix;
        radix = next;
    }
    store(radix, done);
}
