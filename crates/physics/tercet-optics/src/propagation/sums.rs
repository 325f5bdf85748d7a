//! The sums of the two methods. They wait for the last-level cache, so each is one program that reads each array once.

use tercet_arrays::fusion::{Fusion, Given, Key};
use tercet_arrays::ledger::Ticket;
use tercet_core::{Call, Real, Result, View, ViewMut};
use tercet_program::{ComplexExpr, Expr};

use super::survey::{Survey, scaled_square};

fn complex(given: &mut Given<'_>) -> ComplexExpr {
    let parts = given.take(2);
    ComplexExpr::new(parts[0], parts[1])
}

/// `sum + a·b`, as four fused products.
fn plus_product(sum: ComplexExpr, a: ComplexExpr, b: ComplexExpr) -> ComplexExpr {
    ComplexExpr::new(sum.re + a.re * b.re - a.im * b.im, sum.im + a.re * b.im + a.im * b.re)
}

fn parts<const N: usize>(numbers: [ComplexExpr; N]) -> Vec<Expr> {
    numbers.into_iter().flat_map(|z| [z.re, z.im]).collect()
}

/// A weight `w`, an array `x`, and its share `c`.
pub type Term<'a, C> = ([View<'a, C>; 2], f64);

/// The predictor of a multistep method, which sets `Σ w·x` and `Σ c·x`. Only the arrays' lengths agree.
pub fn predict<R: Real>(
    call: &Call<'_>,
    terms: &[Term<'_, R::Complex>],
    mut sums: [ViewMut<'_, R::Complex>; 2],
) -> Result<()> {
    for (index, terms) in terms.chunks((call.backend().max_arrays() - 2) / 2).enumerate() {
        let mut fusion = Fusion::new(1, sums[0].layout().len());
        for sum in sums.iter_mut().map(|sum| sum.view_mut().into_parts()) {
            if index > 0 { fusion.update(sum) } else { fusion.write(sum) }?;
        }
        for (arrays, share) in terms {
            arrays.iter().try_for_each(|array| fusion.read(array.clone().into_parts()))?;
            fusion.number(*share);
        }
        fusion.run(
            call,
            "predictor",
            Key::from_slice(&[terms.len() as u8, (index > 0).into()]),
            |mut given| {
                let first =
                    [(); 2].map(|()| if index > 0 { complex(&mut given) } else { 0.0.into() });
                parts(terms.iter().fold(first, |[weighted, plain], _| {
                    let [weight, x] = [(); 2].map(|()| complex(&mut given));
                    [plus_product(weighted, weight, x), plain + x * given.take(1)[0]]
                }))
            },
        )?;
    }
    Ok(())
}

/// Its corrector. From `[v, w, a, b]` it adds `v·(a + b)` to `u`, and returns the sums of the squared moduli of
/// `w·(a + b)` and of the new `u`, which may have left the type's range.
pub fn correct<R: Real>(
    call: &Call<'_>,
    read: &[View<'_, R::Complex>; 4],
    u: ViewMut<'_, R::Complex>,
) -> Result<[f64; 2]> {
    let squares = corrector::<R>(read, u)?.run(call, "corrector", Key::new(), |mut given| {
        let [u, error] = corrected(&mut given);
        vec![u.re, u.im, error.norm_sqr(), u.norm_sqr()]
    })?;
    Ok([0, 1].map(|which| squares[which].widen()))
}

fn corrector<'a, R: Real>(
    read: &[View<'a, R::Complex>; 4],
    u: ViewMut<'a, R::Complex>,
) -> Result<Fusion<'a, R>> {
    let mut fusion = Fusion::new(1, u.layout().len());
    fusion.update(u.into_parts())?;
    read.iter().try_for_each(|array| fusion.read(array.clone().into_parts())).map(|()| fusion)
}

/// The new field, and its error.
fn corrected(given: &mut Given<'_>) -> [ComplexExpr; 2] {
    let [u, gain, doubt, a, b] = [(); 5].map(|()| complex(given));
    [plus_product(u, gain, a + b), doubt * (a + b)]
}

/// [`correct`], whose sums are scaled and left in a survey's ledger.
pub(super) fn correct_later<R: Real>(
    call: &Call<'_>,
    survey: &Survey<R>,
    read: &[View<'_, R::Complex>; 4],
    mut u: ViewMut<'_, R::Complex>,
) -> Result<Ticket> {
    let mut fusion = corrector(read, u.view_mut())?;
    fusion.number(survey.scale);
    fusion.run_later(call, &survey.ledger, ("scaled corrector", Key::new()), |mut given| {
        let ([u, error], scale) = (corrected(&mut given), given.take(1)[0]);
        vec![u.re, u.im, scaled_square(&parts([error]), scale), scaled_square(&parts([u]), scale)]
    })
}

/// The scaled sum of the squared moduli of `w·(a + b)`.
pub(super) fn surprise_later<R: Real>(
    call: &Call<'_>,
    survey: &Survey<R>,
    read: [View<'_, R::Complex>; 3],
) -> Result<Ticket> {
    let mut fusion = Fusion::new(1, read[0].layout().len());
    read.into_iter().try_for_each(|array| fusion.read(array.into_parts()))?;
    fusion.number(survey.scale);
    fusion.run_later(call, &survey.ledger, ("surprise", Key::new()), |mut given| {
        let [weight, a, b] = [(); 3].map(|()| complex(&mut given));
        vec![scaled_square(&parts([weight * (a + b)]), given.take(1)[0])]
    })
}

/// The scaled sums of the squared moduli along each row of two arrays `(rows, len)`.
pub(super) fn squares_later<R: Real>(
    call: &Call<'_>,
    survey: &Survey<R>,
    both: [View<'_, R::Complex>; 2],
) -> Result<Ticket> {
    let mut fusion = Fusion::new(both[0].shape()[0], both[0].shape()[1]);
    both.into_iter().try_for_each(|array| fusion.read(array.into_parts()))?;
    fusion.number(survey.scale);
    fusion.run_later(call, &survey.ledger, ("squares", Key::new()), |mut given| {
        let (both, scale) = ([given.take(2), given.take(2)], given.take(1)[0]);
        both.map(|own| scaled_square(own, scale)).to_vec()
    })
}

/// One link of a nested sum, which turns `sum` into `(sum + factor·array)·turn`.
pub(super) struct Link<'a, C> {
    /// Where it is 0 the array is not read.
    pub factor: f64,
    /// `(rows, len)`
    pub array: View<'a, C>,
    /// One row for all, or one for each.
    pub turn: Option<View<'a, C>>,
}

/// A stage of a Runge–Kutta method: sets `(rows, len)` to what the links make of 0.
pub(super) fn nest<R: Real>(
    call: &Call<'_>,
    links: &[Link<'_, R::Complex>],
    sum: ViewMut<'_, R::Complex>,
) -> Result<()> {
    let mut fusion = Fusion::new(sum.shape()[0], sum.shape()[1]);
    fusion.write(sum.into_parts())?;
    for Link { factor, array, turn } in links {
        if *factor != 0.0 {
            fusion.number(*factor);
            fusion.read(array.clone().into_parts())?;
        }
        turn.iter().try_for_each(|turn| fusion.read(turn.clone().into_parts()))?;
    }
    let key = links
        .iter()
        .map(|link| 2 * u8::from(link.factor != 0.0) + u8::from(link.turn.is_some()))
        .collect();
    let record = |mut given: Given<'_>| {
        let mut sum = ComplexExpr::from(0.0);
        for link in links {
            if link.factor != 0.0 {
                sum = sum + given.take(1)[0] * complex(&mut given);
            }
            if link.turn.is_some() {
                sum = sum * complex(&mut given);
            }
        }
        parts([sum])
    };
    fusion.run(call, "stage", key, record).map(drop)
}
