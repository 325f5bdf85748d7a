// What interpolation and spreading share. The grid has three axes, of which only the last AXES are longer than 1.
// Constants: GROUP, AXES, WIDTH. The host also defines `polynomial(point, s)`, the taps' polynomials written out.

struct Parameters {
    rows: u32,
    len: u32,
    points: u32,
    samples: u32,
    source_start: u32,
    output_start: u32,
    // A point takes this many of the samples that touch it, after leaving some out.
    skipped: u32,
    taken: u32,
    first: u32,
    end: u32,
}

@group(0) @binding(0) var<uniform> p: Parameters;
// The samples are sorted by cell. Each has its cell and its given position, and then its place within the cell on each axis.
@group(0) @binding(1) var<storage, read> labels: array<u32>;
@group(0) @binding(2) var<storage, read> places: array<Real>;
@group(0) @binding(3) var<storage, read> coefficients: array<Real>;
@group(0) @binding(4) var<storage, read> source: array<Scalar>;
@group(0) @binding(5) var<storage, read_write> output: array<Scalar>;

// The planes, and the rows in each, that a sample touches.
const PLANES = select(1u, WIDTH, AXES == 3u);
const ROWS = select(1u, WIDTH, AXES >= 2u);

// The weight of a point on one of the three axes.
fn tap(sample: u32, axis: u32, point: u32) -> Real {
    if axis + AXES < 3u {
        return Real(1);
    }
    return polynomial(point, places[sample * AXES + axis + AXES - 3u]);
}

fn wrapped(index: u32, extent: u32) -> u32 {
    return select(index, index - extent, index >= extent);
}
