//! Decimation, its residual, and its corrections, for one member. "Leads" in `docs/architecture.md` explains them.

use super::script::{NONE, ONE, Script, ZERO, adjoint};

/// The matrices of a member, each with the number of its kind.
pub const MATRICES: [(&str, usize); 14] = [
    (CELL, 1),
    ("HOPPINGS", 2),
    ("SELF_ENERGIES", 2),
    ("SURFACES", 2),
    (K, 1),
    (T, 1),
    (U, 1),
    (W, 1),
    (E, 1),
    (F, 1),
    (G, 1),
    (H, 1),
    (X, 1),
    (NEXT, 1),
];

/// `z − H[j, j]`
const CELL: &str = "CELL";
/// The hoppings away from the cell and back, `αgβ` and `g`, of the side that is being judged.
const ALPHA: &str = "HOPPINGS + s.side";
const BETA: &str = "HOPPINGS + 1u - s.side";
const SIGMA: &str = "SELF_ENERGIES + s.side";
const SURFACE: &str = "SURFACES + s.side";
const SIGMAS: [&str; 2] = ["SELF_ENERGIES", "SELF_ENERGIES + 1u"];
/// For passing results.
const K: &str = "K";
const T: &str = "T";
const U: &str = "U";
const W: &str = "W";
/// The error of a guess for `X = (g⁻¹ + iγ)⁻¹` obeys `δ = H + Eδ(1 − Gδ)⁻¹F`.
const E: &str = "E";
const F: &str = "F";
const G: &str = "G";
const H: &str = "H";
const X: &str = "X";
/// The `g` of a corrected `X`.
const NEXT: &str = "NEXT";

/// `iγ`
const ABSORBER: &str = "0, s.hopping";

/// Takes steps until the sizes of `E` and `F` add up to no more than `limit`, and notes whether they have.
fn settle(script: &mut Script, limit: &str, step: impl FnOnce(&mut Script)) {
    script.run("s.doublings = 0u;");
    let doubling = |script: &mut Script| {
        step(script);
        script.measure(E);
        script.run("s.size = s.found;");
        script.measure(F);
        script.run(format_args!(
            "s.size += s.found; s.doublings += 1u; s.has_settled = u32(s.size <= {limit});"
        ));
    };
    script.repeat(doubling, "s.has_settled == 0u && s.size < HUGE && s.doublings < p.doublings");
}

/// `to = (z − H[j, j] − Σ − Σ′)⁻¹`
fn between_both(script: &mut Script, to: &str) {
    script.combine(K, SIGMAS[0], SIGMAS[1], [ONE, ONE, ZERO]);
    script.subtract(K, CELL, K);
    script.invert(to, K);
}

fn decimate(script: &mut Script) {
    script.copy(E, "HOPPINGS");
    script.copy(F, "HOPPINGS + 1u");
    SIGMAS.into_iter().for_each(|sigma| script.combine(sigma, NONE, NONE, [ZERO; 3]));
    settle(script, "s.limit", |script| {
        between_both(script, G);
        script.product(T, G, E);
        script.product(U, G, F);
        script.add_product(SIGMAS[0], E, U);
        script.add_product(SIGMAS[1], F, T);
        script.product(E, E, T);
        script.product(F, F, U);
    });
    script.when("s.has_settled == 0u", |script| {
        SIGMAS
            .into_iter()
            .for_each(|sigma| script.combine(sigma, NONE, NONE, [ZERO, ZERO, "p.nan, p.nan"]));
    });
}

fn self_energy(script: &mut Script) {
    script.product(T, ALPHA, SURFACE);
    script.product(SIGMA, T, BETA);
}

/// The residual `‖1 − (D − αgβ)g‖`, if `i(g − gᴴ)` has no level below `−rtol·min(‖g‖, 1/γ)`.
fn judge(script: &mut Script) {
    script.subtract(K, CELL, SIGMA);
    script.invert(SURFACE, K);
    self_energy(script);
    script.subtract(K, CELL, SIGMA);
    script.less_product(T, ONE, K, SURFACE);
    script.measure(T);
    script.run("s.best = s.found;");
    script.measure(SURFACE);
    script.run("s.size = p.rtol * min(s.found, bounded(1.0 / s.hopping));");
    script.combine(T, adjoint(SURFACE), SURFACE, ["0, -1", "0, 1", "s.size, 0"]);
    script.test_definite(T);
    script.run("s.best = select(HUGE, s.best, s.found != 0.0);");
}

/// `to = (m⁻¹ + absorber)⁻¹`, which takes `g` to `X`, or back.
fn absorbing(script: &mut Script, to: &str, m: &str, absorber: &str) {
    script.combine(K, m, NONE, [absorber, ZERO, ONE]);
    script.solve(to, K, m);
}

/// `W = (1 − Gm)⁻¹`
fn resum(script: &mut Script, m: &str) {
    script.less_product(K, ONE, G, m);
    script.invert(W, K);
}

/// Sets `E`, `F`, `G` and `H` for the guess `X`, with `shift` added to the cell.
fn expand(script: &mut Script, shift: &str) {
    script.combine(K, CELL, NONE, [ONE, ZERO, shift]);
    script.combine(K, K, NONE, [ONE, ZERO, ABSORBER]);
    script.invert(H, K);
    script.product(E, H, ALPHA);
    script.product(T, BETA, H);
    script.operate("PRODUCT", G, T.into(), ALPHA, [ONE, ZERO, ABSORBER]);
    resum(script, X);
    script.product(F, W, T);
    script.product(W, W, G);
    script.copy(G, W);
    script.product(T, E, X);
    script.subtract(H, H, X);
    script.add_product(H, T, F);
    script.add_product(E, T, G);
}

/// Adds its error to `X`, from chains that end on it.
fn correct(script: &mut Script) {
    expand(script, "0, s.broadening");
    settle(script, "p.settled", |script| {
        resum(script, H);
        script.product(T, W, F);
        script.product(K, G, E);
        script.product(U, W, K);
        script.product(W, E, H);
        script.add_product(H, W, T);
        script.add_product(G, F, U);
        script.product(F, F, T);
        script.copy(K, E);
        script.product(E, E, K);
        script.add_product(E, W, U);
    });
    script.combine(X, X, H, [ONE, ONE, ZERO]);
}

/// The relative defect of `X` times the growth from `X` to `g`, if the reflection `1 − 2iγX` amplifies no wave.
fn judge_correction(script: &mut Script) {
    absorbing(script, NEXT, X, "0, -s.hopping");
    expand(script, ZERO);
    script.measure(NEXT);
    script.run("s.whole = s.found;");
    script.measure(X);
    script.run("s.size = s.found;");
    script.measure(H);
    script.run(
        "s.latest = bounded(s.found / s.size * (1.0 + s.hopping * s.whole) + EPSILON * (s.entry * s.whole)); \
         if s.has_settled == 0u || max(s.found, max(s.size, s.whole)) >= HUGE { s.latest = HUGE; }",
    );
    script.combine(T, X, NONE, ["0, -2.0 * s.hopping", ZERO, ONE]);
    script.less_product(U, "1.0 + p.rtol, 0", adjoint(T), T);
    script.test_definite(U);
    script.run("s.latest = select(HUGE, s.latest, s.found != 0.0);");
}

/// Corrects while that helps, and keeps the best result.
fn mend(script: &mut Script) {
    script.combine(X, NONE, NONE, [ZERO, ZERO, "0, -0.5 / s.hopping"]);
    script.when("s.best < p.usable", |script| absorbing(script, X, SURFACE, ABSORBER));
    script.run("s.corrections = 0u;");
    let attempt = |script: &mut Script| {
        correct(script);
        judge_correction(script);
        script.run("s.corrections += 1u; s.is_going = u32(s.latest > p.aim && s.best >= min(p.usable, 2.0 * s.latest));");
        script.when("s.latest < s.best", |script| {
            script.run("s.best = s.latest;");
            script.copy(SURFACE, NEXT);
            self_energy(script);
        });
    };
    script.repeat(
        attempt,
        "s.is_going != 0u && s.has_settled != 0u && s.corrections < p.corrections",
    );
}

/// The bulk function takes the place of the second surface. It is withheld where the rounding of `H` decides it.
fn bulk(script: &mut Script) {
    between_both(script, "SURFACES + 1u");
    script.measure("SURFACES");
    script.run("s.size = s.found;");
    script.measure("SURFACES + 1u");
    script.run(
        "s.whole = EPSILON * min(s.entry, abs(s.energy) + 2.0 * s.hopping) \
             * min(bounded(s.found * (s.found / s.size)), bounded(1.0 / p.eta)); \
         if s.found >= HUGE { s.worst = HUGE; } else { s.is_withheld = u32(s.whole > p.doubt); }",
    );
}

pub fn solve(script: &mut Script) {
    script.operate("LOAD", NONE, NONE.into(), NONE, [ZERO; 3]);
    decimate(script);
    script.run("s.side = 0u;");
    let side = |script: &mut Script| {
        judge(script);
        script.when("s.best > p.aim", mend);
        script.run("s.worst = max(s.worst, s.best); s.side += 1u;");
    };
    script.repeat(side, "s.side < p.sides");
    script.when("p.with_bulk != 0u", bulk);
    script.operate("STORE", NONE, NONE.into(), NONE, [ZERO; 3]);
}
