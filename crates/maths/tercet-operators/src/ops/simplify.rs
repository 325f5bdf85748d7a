//! Shorter forms of products and sums. The operands have been checked.

use std::sync::Arc;

use tercet_core::{Call, Complex64, Real, Result};
use tercet_linalg::fused::Weighing;
use tercet_linalg::fused::weigh;

use super::data::common_home;
use super::pointwise::Pointwise;
use super::{Data, Form, Linearity, Node, Operator, Space};
use crate::workbench::Workbench;

/// The spaces of `left∘right`.
fn ends<R: Real>(left: &Operator<R>, right: &Operator<R>) -> [Space; 2] {
    let middle = right.codomain().kind.or(left.domain().kind);
    [right.domain(), left.codomain()].map(|space| space.of(space.kind.or(middle)))
}

/// Whether a factor on the argument can be moved to the result.
fn passes(linearity: Linearity, factor: Complex64) -> bool {
    match linearity {
        Linearity::None => factor == Complex64::ONE,
        Linearity::OverReals => factor.im == 0.0,
        Linearity::Full => true,
    }
}

/// The stages of a chain, with its factor on the first, or the operator alone.
fn stages<R: Real>(a: &Operator<R>) -> Vec<Operator<R>> {
    match &a.tree.node {
        Node::Composite(Form::Chain, stages) => {
            [&[stages[0].times(a.tree.factor)], &stages[1..]].concat()
        }
        _ => vec![a.clone()],
    }
}

/// `left∘right`
pub(super) fn chain<R: Real>(left: &Operator<R>, right: &Operator<R>) -> Result<Operator<R>> {
    common_home(left.device(), right.device())?;
    let ([domain, codomain], mut done, mut waiting) =
        (ends(left, right), stages(left), stages(right));
    waiting.reverse();
    while let Some(next) = waiting.pop() {
        match done.last().map(|last| merge(last, &next)).transpose()?.flatten() {
            Some(merged) => {
                let [domain, codomain] = ends(&done.remove(done.len() - 1), &next);
                waiting.extend(stages(&merged.between(&domain, &codomain)).into_iter().rev());
            }
            None => done.push(next),
        }
    }
    if let [only] = &done[..] {
        return Ok(only.between(&domain, &codomain));
    }
    let (mut factor, mut linearity) = (Complex64::ONE, Linearity::Full);
    for stage in &mut done {
        if passes(linearity, stage.tree.factor) && is_in_range::<R>(factor * stage.tree.factor) {
            (factor, *stage) = (factor * stage.tree.factor, stage.unscaled());
        }
        linearity = linearity.min(stage.tree.linearity);
    }
    Ok(Operator::new(Node::Composite(Form::Chain, done), domain, codomain)?.times(factor))
}

/// Factors that each suit the precision may not do so together.
fn is_in_range<R: Real>(factor: Complex64) -> bool {
    R::of(factor.l1_norm()).is_normal()
}

/// One stage in place of two neighbours, if there is one. The caller sets its spaces.
fn merge<R: Real>(left: &Operator<R>, right: &Operator<R>) -> Result<Option<Operator<R>>> {
    let ([domain, codomain], [first, second]) =
        (ends(left, right), [left.tree.factor, right.tree.factor]);
    let plain = |node| Operator::new(node, domain.clone(), codomain.clone());
    let merged = match (&left.tree.node, &right.tree.node) {
        (Node::Zero, _) => return plain(Node::Zero).map(Some),
        (_, Node::Zero) if left.is_linear() => return plain(Node::Zero).map(Some),
        _ if !is_in_range::<R>(first * second) => None,
        (Node::Identity, _) => Some(right.unscaled()),
        (_, Node::Identity) if passes(left.tree.linearity, second) => Some(left.unscaled()),
        (Node::Pointwise(_), _) | (_, Node::Pointwise(_)) => {
            let fused = Pointwise::fused(&left.unscaled(), right)
                .map(|stages| plain(Node::Pointwise(Arc::new(stages))));
            return Ok(fused.transpose()?.map(|fused| fused.times(first)));
        }
        _ if !passes(left.tree.linearity, second) => None,
        (Node::Diagonal(a, a_bar), Node::Diagonal(b, b_bar)) => {
            Some(plain(Node::Diagonal(product((a, *a_bar), (b, *b_bar))?, false))?)
        }
        (Node::Leaf(a, turned), Node::Leaf(b, other)) if turned != other && same_leaf(a, b) => {
            match a.isometry()[usize::from(*other)] {
                true => Some(plain(Node::Identity)?),
                false if *turned => a.gram()?,
                false => None,
            }
        }
        (Node::Composite(Form::Along(own), a), Node::Composite(Form::Along(others), b))
            if own == others =>
        {
            Some(along(&chain(&a[0], &b[0])?, *own, domain, codomain)?)
        }
        (
            Node::Composite(Form::Stack([true, below]), a),
            Node::Composite(Form::Stack([beside, true]), b),
        ) if a.iter().map(|part| part.shape()[1]).eq(b.iter().map(|part| part.shape()[0])) => {
            let parts = a.iter().zip(b).map(|(a, b)| chain(a, b)).collect::<Result<Vec<_>>>()?;
            Some(match [*beside, *below] {
                [false, false] => sum(&parts, domain, codomain)?,
                splits => plain(Node::Composite(Form::Stack(splits), parts))?,
            })
        }
        _ => None,
    };
    Ok(merged.map(|merged| merged.times(first * second)))
}

fn same_leaf<R: Real>(a: &Arc<dyn super::Leaf<R>>, b: &Arc<dyn super::Leaf<R>>) -> bool {
    Arc::ptr_eq(a, b) || a.equals(&**b)
}

/// Whether two operators are known to be one map, but for their factors.
pub(super) fn same_node<R: Real>(a: &Operator<R>, b: &Operator<R>) -> bool {
    let same =
        |(a, b): (&Operator<R>, &Operator<R>)| a.tree.factor == b.tree.factor && same_node(a, b);
    a.shape() == b.shape()
        && match (&a.tree.node, &b.tree.node) {
            (Node::Zero, Node::Zero) | (Node::Identity, Node::Identity) => true,
            (Node::Diagonal(a, own), Node::Diagonal(b, others)) => a.is(b) && own == others,
            (Node::Leaf(a, own), Node::Leaf(b, others)) => own == others && same_leaf(a, b),
            (Node::Pointwise(a), Node::Pointwise(b)) => Arc::ptr_eq(a, b),
            (Node::Composite(own, a), Node::Composite(others, b)) => {
                own == others && a.len() == b.len() && a.iter().zip(b).all(same)
            }
            _ => false,
        }
}

/// The sum of terms that have the kinds of these spaces.
pub(super) fn sum<R: Real>(
    terms: &[Operator<R>],
    domain: Space,
    codomain: Space,
) -> Result<Operator<R>> {
    let spread = |term: &Operator<R>| match &term.tree.node {
        Node::Composite(Form::Sum, terms) => {
            terms.iter().map(|inner| inner.times(term.tree.factor)).collect()
        }
        Node::Zero => Vec::new(),
        _ => vec![term.clone()],
    };
    terms.iter().try_fold(None, |home, term| common_home(home.as_ref(), term.device()))?;
    let mut done: Vec<Operator<R>> = spread(&terms[0]);
    let is_diagonal =
        |term: &Operator<R>| matches!(term.tree.node, Node::Identity | Node::Diagonal(..));
    for term in terms[1..].iter().flat_map(spread) {
        if let Some(place) = done.iter().position(|known| same_node(known, &term)) {
            let factor = done[place].tree.factor + term.tree.factor;
            match factor == Complex64::ZERO {
                true => drop(done.remove(place)),
                false => done[place] = term.unscaled().times(factor),
            }
        } else if let Some(known) =
            done.iter_mut().find(|known| is_diagonal(known) && is_diagonal(&term))
        {
            *known = Operator::new(
                Node::Diagonal(total([known, &term])?, false),
                domain.clone(),
                codomain.clone(),
            )?;
        } else {
            done.push(term);
        }
    }
    // A diagonal adds itself in one pass, so it comes last.
    done.sort_by_key(is_diagonal);
    match &done[..] {
        [] => Operator::new(Node::Zero, domain, codomain),
        [only] => Ok(only.between(&domain, &codomain)),
        _ => Operator::new(Node::Composite(Form::Sum, done), domain, codomain),
    }
}

/// `a` along the middle axis of `(outer, n, inner)`.
pub(super) fn along<R: Real>(
    a: &Operator<R>,
    repeats: [usize; 2],
    domain: Space,
    codomain: Space,
) -> Result<Operator<R>> {
    let node = match &a.tree.node {
        _ if repeats == [1, 1] => return Ok(a.between(&domain, &codomain)),
        node @ (Node::Zero | Node::Identity) => node.clone(),
        Node::Composite(Form::Along(own), part) => {
            Node::Composite(Form::Along([0, 1].map(|side| own[side] * repeats[side])), part.clone())
        }
        _ => Node::Composite(Form::Along(repeats), vec![a.unscaled()]),
    };
    Ok(Operator::new(node, domain, codomain)?.times(a.tree.factor))
}

/// The entries of a diagonal or of the identity, on the host, without its factor.
fn entries<R: Real>(
    diagonal: Option<(&Data<R>, bool)>,
) -> Result<impl Fn(usize) -> Complex64 + use<R>> {
    let (read, conjugate) =
        (diagonal.map(|(data, _)| data.reader()).transpose()?, diagonal.is_some_and(|own| own.1));
    Ok(move |index| {
        read.as_ref()
            .map_or(Complex64::ONE, |read| if conjugate { read(index).conj() } else { read(index) })
    })
}

fn product<R: Real>(a: (&Data<R>, bool), b: (&Data<R>, bool)) -> Result<Data<R>> {
    let is_square = a.0.is(b.0) && a.1 != b.1;
    let (len, parts) = (a.0.len(), a.0.parts().max(b.0.parts()));
    let Some(home) = common_home(a.0.home.as_ref(), b.0.home.as_ref())? else {
        let (a, b) = (entries(Some(a))?, entries(Some(b))?);
        return Data::from_fn(len, if is_square { 1 } else { parts }, |index| a(index) * b(index));
    };
    let call = Call::unrecorded(&home, "operator", 1);
    let (mut current, mut next) = (ones(&call, len, parts)?, call.allocate(&[1, len, 1, parts])?);
    for (data, conjugate) in [a, b] {
        let weights = data.on(&call)?;
        let weighing =
            Weighing { weights: weights.view(), conjugate, factor: Complex64::ONE, add: false };
        weigh(&call, weighing, current.view(), next.view_mut())?;
        std::mem::swap(&mut current, &mut next);
    }
    match is_square {
        true => Data::copy_of(&home, current.view().slice(3, 0..1, 1)?),
        false => Data::new(current, Some(&home)),
    }
}

fn ones<R: Real>(call: &Call<'_>, len: usize, parts: usize) -> Result<tercet_core::Array<R>> {
    let (mut ones, one) = (call.allocate(&[1, len, 1, parts])?, [R::one(), R::zero()]);
    call.transfer(tercet_core::View::from_slice(&one[..parts], [parts])?, ones.view_mut())
        .map(|()| ones)
}

/// The entries of the sum of two diagonals, of which one may be a multiple of the identity.
fn total<R: Real>(terms: [&Operator<R>; 2]) -> Result<Data<R>> {
    let data = terms.map(|term| {
        if let Node::Diagonal(data, conjugate) = &term.tree.node {
            Some((data, *conjugate))
        } else {
            None
        }
    });
    let (factors, len) = (terms.map(|term| term.tree.factor), terms[0].shape()[0]);
    let is_complex = factors.iter().any(|factor| factor.im != 0.0)
        || data.iter().flatten().any(|own| own.0.parts() == 2);
    let parts = 1 + usize::from(is_complex);
    let Some(home) = common_home(terms[0].device(), terms[1].device())? else {
        let (a, b) = (entries(data[0])?, entries(data[1])?);
        return Data::from_fn(len, parts, |index| factors[0] * a(index) + factors[1] * b(index));
    };
    let (call, space) = (Call::unrecorded(&home, "operator", 1), Space::any(&[len])?);
    let both = Operator::new(
        Node::Composite(Form::Sum, terms.map(Operator::clone).into()),
        space.clone(),
        space,
    )?;
    let mut values = call.allocate(&[1, len, 1, parts])?;
    Workbench::new(&call, &both.work).set(
        &both,
        ones(&call, len, parts)?.view(),
        values.view_mut(),
    )?;
    Data::new(values, Some(&home))
}
