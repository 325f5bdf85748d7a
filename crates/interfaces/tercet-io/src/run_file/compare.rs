//! Whether a run is resumed with the physics that it began with.

use tercet_core::{Complex64, Real, Scalar};
use tercet_optics::propagation::Profile;
use tercet_optics::{Problem, Session, Transverse};

/// Arrays that another machine has computed agree to this share of their largest entry.
const ROUNDING: f64 = 1e-10;

/// Version 1 took the middle of a range of pressures from other samples, which moves the scales by less than this.
const OLD_SCALES: f64 = 1e-6;

/// Linear operators agree if they turn no phase apart by more than this over the whole medium.
const PHASE: f64 = 1e-4;

/// Whether no two entries differ by more than `share` of their own size plus the `floor`.
fn agree<T: Scalar>(a: &[T], b: &[T], share: f64, floor: Option<f64>) -> bool {
    let size = |value: &T| value.convert::<Complex64>().l1_norm();
    let floor = floor.unwrap_or_else(|| share * a.iter().map(size).fold(0.0, f64::max));
    let is_near = |(a, b): (&T, &T)| {
        size(&(*a - *b)) <= share * size(a) + floor
            || !(a.is_finite_number() || b.is_finite_number())
    };
    a.len() == b.len() && a.iter().zip(b).all(is_near)
}

/// Some places in each piece of two tables.
fn places(tables: [&Profile; 2], length: f64) -> impl Iterator<Item = f64> {
    tables.into_iter().flat_map(|own| own.pieces().ends.windows(2)).flat_map(move |ends| {
        let (low, high) = (ends[0].max(0.0), ends[1].min(length));
        [0.07, 0.38, 0.81].map(|share| low + share * (high - low))
    })
}

fn profiles_agree(a: &Profile, b: &Profile, length: f64, share: f64) -> bool {
    places([a, b], length).all(|z| agree(&a.at(z), &b.at(z), share, None))
}

fn operators_agree(a: &Problem, b: &Problem) -> bool {
    let row = |problem: &Problem, row: usize| {
        let (class, bins) =
            (problem.classes().get(row).copied().unwrap_or(row), problem.grid.bins());
        class * bins..(class + 1) * bins
    };
    let agree_at = |z: f64| {
        let [first, second] = [a, b].map(|own| own.linear.at(z));
        (0..a.areas().len()).all(|at| {
            agree(&first[row(a, at)], &second[row(b, at)], ROUNDING, Some(PHASE / a.length))
        })
    };
    a.grid == b.grid
        && a.entries() == b.entries()
        && places([&a.linear, &b.linear], a.length).all(agree_at)
}

/// Whether it has a gas or a wall, and was begun when those had other defaults. It goes on with its own, so what a
/// new default changes does not count as a difference.
pub fn is_outdated(problem: &Problem) -> bool {
    let has_defaults = |own: &Transverse| !own.fits.is_empty() || has_old_wall(problem);
    problem.transverse.as_ref().is_some_and(|own| own.version == 1 && has_defaults(own))
}

fn has_old_wall(problem: &Problem) -> bool {
    problem.description.iter().any(|(name, values)| name == "wall_index" && values[..] == [1.4533])
}

/// Whether only helium's default fit sets a stored gas apart from a given one.
fn has_old_fit(stored: &Transverse, given: &Transverse) -> bool {
    let renewed = stored.fits.iter().map(|own| own.replace("He: borzsonyi", "He: mansfield"));
    stored.version == 1 && stored.fits != given.fits && renewed.eq(given.fits.iter().cloned())
}

/// The first thing across the beam that differs.
fn transverse_difference(a: &Transverse, b: &Transverse, length: f64) -> Option<&'static str> {
    let near = |a: &[f64], b: &[f64]| agree(a, b, ROUNDING, None);
    let share = if a.version == 1 { OLD_SCALES } else { ROUNDING };
    let alike = |a: &[Profile], b: &[Profile]| {
        a.len() == b.len() && a.iter().zip(b).all(|(a, b)| profiles_agree(a, b, length, share))
    };
    let (is_old, has_old_fit) = (a.version == 1, has_old_fit(a, b));
    let are_same_species = a.plasma.iter().zip(&b.plasma).all(|(a, b)| {
        [a.energy, a.ionised, a.mass, a.collisions] == [b.energy, b.ionised, b.mass, b.collisions]
            && near(&[a.atoms], &[b.atoms])
            && near(&a.fields, &b.fields)
            && (near(&a.rates, &b.rates) || (is_old && !b.rates.is_empty()))
    });
    let density =
        |own: &Transverse| own.scalars.map_rows(|row, _, entries| entries.push(row[2])).ok();
    let scalars =
        [a, b].map(|own| if has_old_fit { density(own) } else { Some(own.scalars.clone()) });
    let walls = [a, b].map(|own| own.bore.as_ref().map(|bore| bore.is_coherent));
    let named = [
        ("gas or dispersion fit", a.fits == b.fits || has_old_fit),
        (
            "cross-section or set of modes",
            a.shape == b.shape
                && a.rows == b.rows
                && alike(&a.matrices, &b.matrices)
                && (is_old || a.bore.is_some() == b.bore.is_some()),
        ),
        (
            "pressure or radius",
            alike(scalars[0].as_slice(), scalars[1].as_slice()) && alike(&a.mixture, &b.mixture),
        ),
        ("coupling", alike(&a.coupling, &b.coupling) && (is_old || walls[0] == walls[1])),
        ("ionisation", a.plasma.len() == b.plasma.len() && are_same_species),
        ("fill", near(&a.fill, &b.fill)),
        ("absorber", near(&a.absorption, &b.absorption)),
    ];
    named.into_iter().find(|own| !own.1).map(|own| own.0)
}

/// The first thing that differs.
pub fn difference<R: Real>(stored: &Session<R>, given: &Session<R>) -> Option<String> {
    let (a, b, length) = (&stored.problem, &given.problem, stored.problem.length);
    let has_new_wall =
        is_outdated(a) && has_old_wall(a) && b.description.iter().all(|own| own.0 != "wall_index");
    let has_new_fit = a.transverse.iter().zip(&b.transverse).any(|(a, b)| has_old_fit(a, b));
    let numbers = [(a, b), (b, a)].into_iter().find_map(|(one, other)| {
        let mut counted =
            one.description.iter().filter(|entry| !(has_new_wall && entry.0 == "wall_index"));
        counted.find(|entry| !other.description.contains(entry))
    });
    // A continuous wave in version 1 goes on with the response that it had, which starts at the window's edge.
    let wraps_now = b.padded == b.grid.points() && a.padded > b.padded;
    let inputs = [stored, given].map(|own| own.input.as_slice().unwrap_or_default());
    let share = ROUNDING.max(16.0 * R::epsilon().widen());
    let across = a
        .transverse
        .as_ref()
        .zip(b.transverse.as_ref())
        .and_then(|(a, b)| transverse_difference(a, b, length));
    let named = [
        ("grid", a.grid == b.grid),
        ("kind of medium", a.transverse.is_some() == b.transverse.is_some()),
        ("length", length == b.length),
        (numbers.map_or("", |entry| &entry.0), numbers.is_none()),
        (across.unwrap_or_default(), across.is_none()),
        ("number of polarisations", a.polarisations == b.polarisations),
        (
            "Raman response",
            wraps_now || agree(&a.filters.concat(), &b.filters.concat(), ROUNDING, None),
        ),
        ("choice of the third harmonic", a.cubic == b.cubic),
        ("absorber", agree(&a.absorption, &b.absorption, ROUNDING, None)),
        ("dispersion, loss or absorber", has_new_wall || has_new_fit || operators_agree(a, b)),
        ("nonlinearity", profiles_agree(&a.prefactor, &b.prefactor, length, ROUNDING)),
        ("seed of the noise", stored.noise == given.noise),
        (
            "input field",
            stored.input.shape() == given.input.shape() && agree(inputs[0], inputs[1], share, None),
        ),
        ("set of save planes", agree(&stored.result.z, &given.result.z, ROUNDING, None)),
    ];
    named.into_iter().find(|own| !own.1).map(|own| own.0.to_owned())
}
