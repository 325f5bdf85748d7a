// A thread for each element of c. Constants: GROUP, and at most one of these two:
// PARTIAL: a thread sums every `parts`-th term, into c as (members, parts, rows, columns).
// FINISH: a holds the finished sums, as (members, rows, columns).

@compute @workgroup_size(GROUP)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    let thread = p.first + id.x;
    if thread >= p.end {
        return;
    }
    let column = thread % p.columns;
    let row = thread / p.columns % p.rows;
    let matrix = thread / p.columns / p.rows;
    if FINISH {
        store(matrix, row, column, a[thread]);
        return;
    }
    let member = matrix / p.parts;
    var sum = Scalar();
    for (var l = matrix % p.parts; l < p.inner; l += p.parts) {
        sum = add_product(sum, left_entry(member, row, l), right_entry(member, l, column));
    }
    if PARTIAL {
        c[thread] = sum;
    } else {
        store(member, row, column, sum);
    }
}
