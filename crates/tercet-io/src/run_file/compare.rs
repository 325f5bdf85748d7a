//! Whether a run is resumed with the physics that it began with.

use tercet_algorithms::propagation::Profile;
use tercet_core::{Complex64, Real, Scalar};
use tercet_physics::optics::{Session, Transverse};

/// Arrays that another machine has computed agree to this share of their largest entry.
const ROUNDING: f64 = 1e-10;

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

fn profiles_agree(a: &Profile, b: &Profile, length: f64, floor: Option<f64>) -> bool {
    let pieces = [a, b].into_iter().flat_map(|own| own.pieces().ends.windows(2));
    let mut places = pieces.flat_map(|ends| {
        let (low, high) = (ends[0].max(0.0), ends[1].min(length));
        [0.07, 0.38, 0.81].map(|share| low + share * (high - low))
    });
    places.all(|z| agree(&a.at(z), &b.at(z), ROUNDING, floor))
}

/// The first thing across the beam that differs.
fn transverse_difference(a: &Transverse, b: &Transverse, length: f64) -> Option<&'static str> {
    let near = |a: &[f64], b: &[f64]| agree(a, b, ROUNDING, None);
    let alike = |a: &[Profile], b: &[Profile]| {
        a.len() == b.len() && a.iter().zip(b).all(|(a, b)| profiles_agree(a, b, length, None))
    };
    let mut species = a.plasma.iter().zip(&b.plasma);
    let are_same_species = species.all(|(a, b)| {
        [a.energy, a.ionised] == [b.energy, b.ionised]
            && near(&a.fields, &b.fields)
            && near(&a.rates, &b.rates)
    });
    let named = [
        ("gas or dispersion fit", a.fits == b.fits),
        (
            "cross-section or set of modes",
            a.shape == b.shape && a.rows == b.rows && alike(&a.matrices, &b.matrices),
        ),
        (
            "pressure or radius",
            alike(std::slice::from_ref(&a.scalars), std::slice::from_ref(&b.scalars)),
        ),
        ("coupling", alike(&a.coupling, &b.coupling)),
        ("ionisation", a.plasma.len() == b.plasma.len() && are_same_species),
        ("fill", near(&a.fill, &b.fill)),
        ("absorber", near(&a.absorption, &b.absorption)),
    ];
    named.into_iter().find(|own| !own.1).map(|own| own.0)
}

/// The first thing that differs.
pub fn difference<R: Real>(stored: &Session<R>, given: &Session<R>) -> Option<String> {
    let (a, b, length) = (&stored.problem, &given.problem, stored.problem.length);
    let numbers = [(a, b), (b, a)].into_iter().find_map(|(one, other)| {
        one.description.iter().find(|entry| !other.description.contains(entry))
    });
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
        ("Raman response", agree(&a.filters.concat(), &b.filters.concat(), ROUNDING, None)),
        ("choice of the third harmonic", a.cubic == b.cubic),
        ("absorber", agree(&a.absorption, &b.absorption, ROUNDING, None)),
        (
            "dispersion, loss or absorber",
            profiles_agree(&a.linear, &b.linear, length, Some(PHASE / length)),
        ),
        ("nonlinearity", profiles_agree(&a.prefactor, &b.prefactor, length, None)),
        ("seed of the noise", stored.noise == given.noise),
        (
            "input field",
            stored.input.shape() == given.input.shape() && agree(inputs[0], inputs[1], share, None),
        ),
        ("set of save planes", agree(&stored.result.z, &given.result.z, ROUNDING, None)),
    ];
    named.into_iter().find(|own| !own.1).map(|own| own.0.to_owned())
}
