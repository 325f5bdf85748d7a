// One pass of Stockham's transform: a thread joins term k of RADIX transforms of `span` terms.
// The table holds exp(−2πi k/n).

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

alias Terms = array<Scalar, 8>;

fn butterfly(terms: Terms) -> Terms {
    var x = terms;
    var y = terms;
    if RADIX == 2u {
        y[0] = x[0] + x[1];
        y[1] = x[0] - x[1];
    } else if RADIX == 4u {
        let z = four(x[0], x[1], x[2], x[3]);
        y = Terms(z.a, z.b, z.c, z.d, z.a, z.a, z.a, z.a);
    } else if RADIX == 8u {
        let e = four(x[0], x[2], x[4], x[6]);
        let o = four(x[1], x[3], x[5], x[7]);
        let b = (o.b + quarter(o.b)) * Real(0.7071067811865476);
        let c = quarter(o.c);
        let d = (quarter(o.d) - o.d) * Real(0.7071067811865476);
        y = Terms(e.a + o.a, e.b + b, e.c + c, e.d + d, e.a - o.a, e.b - b, e.c - c, e.d - d);
    } else {
        // An odd radix: terms j and RADIX − j share a cosine, and have opposite sines.
        for (var k = 1u; 2u * k < RADIX; k++) {
            var cosines = x[0];
            var sines = Scalar();
            for (var j = 1u; 2u * j < RADIX; j++) {
                let root = table[j * k % RADIX * (p.n / RADIX)];
                cosines += (x[j] + x[RADIX - j]) * root.x;
                sines -= (x[j] - x[RADIX - j]) * root.y;
            }
            y[0] += x[k] + x[RADIX - k];
            y[k] = cosines + quarter(sines);
            y[RADIX - k] = cosines - quarter(sines);
        }
    }
    return y;
}

fn work(thread: u32) {
    let count = p.n / RADIX;
    let j = thread / p.inner % count;
    let k = j % p.span;
    let start = thread / p.inner / count * p.n * p.inner + thread % p.inner;
    var x = Terms();
    for (var q = 0u; q < RADIX; q++) {
        x[q] = flip(fetch(start + (j + q * count) * p.inner));
        if q > 0u && p.span > 1u {
            x[q] = mul(x[q], table[k * q * (count / p.span)]);
        }
    }
    x = butterfly(x);
    for (var q = 0u; q < RADIX; q++) {
        put(start + ((j - k) * RADIX + k + q * p.span) * p.inner, flip(x[q]) * p.scale);
    }
}
