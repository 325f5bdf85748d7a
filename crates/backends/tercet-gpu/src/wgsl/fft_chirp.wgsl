// Bluestein's transform, as a convolution of `span` terms, for the lines from `line`.
// STEP 0 multiplies them by the chirp exp(−πi j²/n) and pads them, 1 multiplies their spectra by the
// table, and 2 takes them back through the chirp.

fn place(line: u32, term: u32) -> u32 {
    return ((p.line + line) / p.inner * p.n + term) * p.inner + (p.line + line) % p.inner;
}

fn work(thread: u32) {
    if thread >= p.end {
        return;
    }
    if STEP == 0u {
        let term = thread % p.span;
        var value = Scalar();
        if term < p.n {
            value = mul(flip(fetch(place(thread / p.span, term))), table[term]);
        }
        put(thread, value);
    } else if STEP == 1u {
        put(thread, mul(fetch(thread), table[thread % p.span]));
    } else {
        let term = thread % p.n;
        let value = mul(fetch(thread / p.n * p.span + term), table[term]);
        put(place(thread / p.n, term), flip(value) * p.scale);
    }
}
