// Every team adds up the sums of the pass before, and finds its line's next state by itself. So no workgroup waits
// for another. Constants: STATE, TOTALS, DECISIONS. The host writes `read_note` and `steering`.

// Whether the line takes part, and the coefficients.
var<private> decisions: array<Real, DECISIONS>;

fn takes_part(line: u32, lane: u32, is_scribe: bool) -> bool {
    var x: array<Real, STATE + TOTALS>;
    for (var k = 0u; k < STATE; k++) {
        x[k] = read_note(line, k);
    }
    for (var k = 0u; k < TOTALS; k++) {
        var part = Real(0);
        for (var share = lane; share < shares(); share += team()) {
            part += read_note(line, STATE + k * shares() + share);
        }
        x[STATE + k] = team_sum(part, team());
    }
    var y = steering(line, x);
    for (var k = 0u; k < STATE; k++) {
        if is_scribe {
            write_note(line, k, y[k]);
        }
    }
    for (var k = 0u; k < DECISIONS; k++) {
        decisions[k] = y[STATE + k];
    }
    return decisions[0] != 0.0;
}
