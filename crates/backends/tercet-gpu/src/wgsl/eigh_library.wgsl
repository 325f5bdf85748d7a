// The stages around a vendor's eigensolver, whose matrices are column-major.
// Constants: GROUP, WITH_VECTORS, STAGE, SURVEY_WORDS.

@group(0) @binding(4) var<storage, read_write> work: array<Scalar>;
@group(0) @binding(5) var<storage, read> spectra: array<Real>;
@group(0) @binding(6) var<storage, read_write> survey: array<atomic<u32>>;
@group(0) @binding(7) var<storage, read> failures: array<u32>;
@group(0) @binding(8) var<storage, read_write> values: array<Real>;
@group(0) @binding(9) var<storage, read_write> vectors: array<Scalar>;

// A member's words in `survey` are maxima: of the exponent fields, of those off the diagonal, of how far a
// row's lies below the greatest possible, and of each bit of its findings.
const FINDINGS = 3u;
const FINDING_BITS = 4u;

fn surveyed(member: u32, word: u32) -> u32 {
    return atomicLoad(&survey[member * SURVEY_WORDS + word]);
}

// Stage 0, a thread for each column: the matrix's exponents.
fn measure(member: u32, column: u32) {
    var largest = 0u;
    var coupling = 0u;
    for (var row = 0u; row < p.order; row++) {
        let exponent = input_exponent(member, row, column);
        largest = max(largest, exponent);
        coupling = max(coupling, select(exponent, 0u, row == column));
    }
    atomicMax(&survey[member * SURVEY_WORDS], largest);
    atomicMax(&survey[member * SURVEY_WORDS + 1u], coupling);
    atomicMax(&survey[member * SURVEY_WORDS + 2u], select(0u, NOT_FINITE_EXPONENT - largest, largest > 0u));
}

// A number between −1 and 1 that looks random.
fn scrambled(seed: u32) -> Real {
    var x = (seed + 1u) * 0x9e3779b9u;
    x = (x ^ (x >> 15u)) * 0x85ebca6bu;
    x = (x ^ (x >> 13u)) * 0xc2b2ae35u;
    return Real(bitcast<i32>(x ^ (x >> 16u))) * 0x1p-31;
}

// An entry with `row ≥ column`, changed by about its rounding, and by at least ε/n of the matrix's largest.
//
// cuSOLVER squares a column's entries without scaling them. In a graded matrix, or one of low rank, the columns shrink
// until those squares underflow, and its vectors are then not orthogonal. Noise gives every column a least size.
fn jittered(entry: Scalar, row: u32, column: u32, exponent: u32) -> Scalar {
    if exponent == 0u || exponent == NOT_FINITE_EXPONENT {
        return entry;
    }
    let largest = power_of_two(i32(exponent) + scaling_power(exponent) - LARGEST_POWER);
    let size = EPSILON * (larger_part(entry) + largest / Real(p.order));
    return entry + make(size * scrambled(row * p.order + column), Real(0));
}

// Stage 1, a thread for each entry: the whole scaled matrix.
fn spread(member: u32, row: u32, column: u32) {
    let exponents = vec2(surveyed(member, 0u), surveyed(member, 1u));
    let given = input_entry(member, max(row, column), min(row, column), exponents, hermitian_tolerance(exponents));
    let entry = jittered(given, max(row, column), min(row, column), exponents.x);
    work[(member * p.order + column) * p.order + row] = select(entry, conj(entry), row < column);
    for (var bit = 0u; bit < FINDING_BITS; bit++) {
        let own = findings & (1u << bit);
        if own != 0u && surveyed(member, FINDINGS + bit) == 0u {
            atomicMax(&survey[member * SURVEY_WORDS + FINDINGS + bit], own);
        }
    }
}

fn status_of(member: u32, exponent: u32) -> u32 {
    var found = select(0u, SMALL_ROW, is_small_row(NOT_FINITE_EXPONENT - surveyed(member, 2u), exponent));
    for (var bit = 0u; bit < FINDING_BITS; bit++) {
        found |= surveyed(member, FINDINGS + bit);
    }
    let size = max(abs(spectra[member * p.order]), abs(spectra[(member + 1u) * p.order - 1u]));
    let ended = select(OVERFLOW, SOLVED, size < overflow_threshold(scaling_power(exponent)));
    return outcome(verdict(found, exponent), select(ended, NOT_CONVERGED, failures[member] != 0u));
}

// Stage 2, a thread for each entry of the vectors, or else for each value.
fn collect(member: u32, row: u32, column: u32) {
    let exponent = surveyed(member, 0u);
    let status = status_of(member, exponent);
    let which = member * p.order + p.subset_start + column;
    if row == 0u {
        // Values that agree to rounding may come out of order.
        var scaled = spectra[which];
        for (var before = member * p.order; before < which; before++) {
            scaled = max(scaled, spectra[before]);
        }
        let value = scaled * power_of_two(-scaling_power(exponent));
        values[p.values_start + member * p.subset_count + column] = select(p.nan, value, is_solved(status));
        if column == 0u {
            conclude(member, status);
        }
    }
    if WITH_VECTORS {
        let entry = select(make(p.nan, p.nan), work[which * p.order + row], is_solved(status));
        vectors[p.vectors_start + (member * p.order + row) * p.subset_count + column] = entry;
    }
}

@compute @workgroup_size(GROUP)
fn main(@builtin(global_invocation_id) id: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let across = select(p.order, p.subset_count, STAGE == 2u);
    let down = select(1u, p.order, STAGE == 1u || (STAGE == 2u && WITH_VECTORS));
    let member = id.x / (down * across);
    if member < p.members {
        switch STAGE {
            case 0u: { measure(member, id.x % across); }
            case 1u: { spread(member, id.x % across, id.x / across % down); }
            default: { collect(member, id.x / across % down, id.x % across); }
        }
    }
    leave_mark(thread);
}
