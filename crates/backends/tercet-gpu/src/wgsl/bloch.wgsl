// cos 2πk·R and sin 2πk·R, one pair a thread, with neighbours on neighbouring cells.
// Constants: GROUP; SERIES, the Taylor coefficients of both by power; and TERMS for each.

struct Parameters {
    nan: Real,
    points: u32,
    dimensions: u32,
    count: u32,
    k_start: u32,
    cells_start: u32,
    phases_start: u32,
}

@group(0) @binding(0) var<uniform> p: Parameters;
@group(0) @binding(1) var<storage, read> k: array<Real>;
@group(0) @binding(2) var<storage, read> k_words: array<u32>;
@group(0) @binding(3) var<storage, read> cells: array<Real>;
@group(0) @binding(4) var<storage, read_write> phases: array<Real>;

// Subtracting this from x is exact, and no reordering can undo it.
fn nearest_integer(x: Real) -> Real {
    return floor(x + 0.5);
}

// (sin πx, cos πx): a series within an eighth of a turn, turned by whole quarters. WGSL's own
// functions may be off by 5e-4 in f32, and do not exist in f64. CUDA and HIP put their own in
// place of the f64 one, by its name.
fn sincospi(x: Real) -> vec2<Real> {
    let turns = 0.5 * x - nearest_integer(0.5 * x);
    let quarters = nearest_integer(4.0 * turns);
    let rest = turns - 0.25 * quarters;
    var pair = vec2<Real>();
    for (var i = 1u; i <= TERMS; i++) {
        let power = 2u * (TERMS - i);
        pair = pair * (rest * rest) + vec2(SERIES[power + 1u], SERIES[power]);
    }
    pair.x *= rest;
    let quadrant = i32(quarters) & 3;
    if (quadrant & 1) == 1 {
        pair = vec2(pair.y, -pair.x);
    }
    return select(pair, -pair, quadrant >= 2);
}

@compute @workgroup_size(GROUP)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    let point = id.x / p.count;
    let cell = id.x % p.count;
    if point >= p.points {
        return;
    }
    var turns = Real(0);
    var exponent = 0u;
    for (var axis = 0u; axis < p.dimensions; axis++) {
        let at = p.k_start + point * p.dimensions + axis;
        exponent = max(exponent, exponent_field(k_words[high_word(at)]));
        // From 1/ε on, every number is whole.
        let fraction = select(Real(0), k[at] - nearest_integer(k[at]), abs(k[at]) < 1.0 / EPSILON);
        turns += fraction * cells[p.cells_start + axis * p.count + cell];
    }
    let pair = select(sincospi(2.0 * turns), vec2(p.nan), exponent == NOT_FINITE_EXPONENT);
    let row = p.phases_start + 2u * point * p.count;
    phases[row + cell] = pair.y;
    phases[row + p.count + cell] = pair.x;
}
