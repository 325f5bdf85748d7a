// Between half the spectrum of n real numbers and a complex transform: that of x[2j] + i·x[2j + 1]
// if n is even, and that of x if it is odd. A line has `line` terms in the source and `span` in the
// output. The table holds exp(−2πi k/n). Constants: TO_HALF.

fn work(thread: u32) {
    if thread >= p.end {
        return;
    }
    let k = thread / p.inner % p.span;
    let start = thread / p.inner / p.span * p.line * p.inner + thread % p.inner;
    var value: Scalar;
    if p.n % 2u == 1u {
        value = fetch(start + min(k, p.n - k) * p.inner);
        value.y = select(select(value.y, -value.y, 2u * k > p.n), Real(0), k == 0u);
    } else {
        let half = p.n / 2u;
        var a = fetch(start + k % p.line * p.inner);
        var b = conj(fetch(start + (half - k) % p.line * p.inner));
        if TO_HALF {
            value = ((a + b) + mul(a - b, quarter(table[k]))) * 0.5;
            value.y = select(value.y, Real(0), k % half == 0u);
        } else {
            if k == 0u {
                a.y = Real(0);
                b.y = Real(0);
            }
            value = (a + b) + mul(a - b, conj(quarter(table[k])));
        }
    }
    put(thread, value);
}
