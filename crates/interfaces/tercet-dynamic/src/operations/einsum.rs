//! Einstein's summation convention, as a sequence of matrix products.

use std::collections::BTreeMap;

use super::reductions::Reduction;
use crate::array::Array;
use crate::error::{Result, refuse};
use crate::promotion::result_type;
use crate::session::Site;
use crate::shape::{Shape, Tuple};

/// As many as NumPy takes. The search for the next pair grows as their cube.
const MAX_OPERANDS: usize = 64;

/// A letter's code, or a negative number for an axis under the ellipsis, counted from its end.
type Label = i32;

/// An array with a label on each axis.
struct Term {
    array: Array,
    labels: Vec<Label>,
}

/// The labels of one operand or of the result, where `...` stands for `spare` axes.
fn labels(text: &str, spare: usize) -> Result<Vec<Label>> {
    let (before, after) =
        text.split_once("...").map_or((text, None), |(before, after)| (before, Some(after)));
    if let Some(odd) = before
        .chars()
        .chain(after.unwrap_or("").chars())
        .find(|letter| !letter.is_ascii_alphabetic())
    {
        refuse!(Value, "einsum: subscripts are letters and one \"...\", but {text:?} has {odd:?}.");
    }
    let dots = after.map_or(0..0, |_| -(spare as Label)..0);
    Ok(before
        .bytes()
        .map(Label::from)
        .chain(dots)
        .chain(after.unwrap_or("").bytes().map(Label::from))
        .collect())
}

/// The operands with their labels, and the labels of the result.
fn parse(subscripts: &str, operands: &[Array]) -> Result<(Vec<Term>, Vec<Label>)> {
    let text: String = subscripts.split_whitespace().collect();
    let (inputs, output) =
        text.split_once("->").map_or((&*text, None), |(inputs, output)| (inputs, Some(output)));
    if inputs.split(',').count() != operands.len() || operands.len() > MAX_OPERANDS {
        refuse!(
            Value,
            "einsum: {subscripts:?} names {} operands, and {} are given. It takes up to {MAX_OPERANDS}.",
            inputs.split(',').count(),
            operands.len()
        );
    }
    let mut terms = Vec::new();
    let mut counts = BTreeMap::<Label, usize>::new();
    for (own, array) in inputs.split(',').zip(operands) {
        let labels = labels(own, array.ndim().saturating_sub(own.len().saturating_sub(3)))?;
        if labels.len() != array.ndim() {
            refuse!(
                Value,
                "einsum: the subscripts {own:?} do not fit the shape {}.",
                Tuple(array.shape())
            );
        }
        labels.iter().for_each(|&label| *counts.entry(label).or_default() += 1);
        terms.push(Term { array: array.clone(), labels });
    }
    let Some(output) = output else {
        return Ok((
            terms,
            counts
                .into_iter()
                .filter(|&(label, count)| label < 0 || count == 1)
                .map(|entry| entry.0)
                .collect(),
        ));
    };
    let spare = counts.range(..0).count();
    let result = labels(output, spare)?;
    if result
        .iter()
        .enumerate()
        .any(|(place, label)| !counts.contains_key(label) || result[..place].contains(label))
    {
        refuse!(
            Value,
            "einsum: each subscript of the result {output:?} must be an operand's, and stand once."
        );
    } else if spare > 0 && !output.contains("...") {
        refuse!(
            Value,
            "einsum: the result {output:?} needs \"...\" for the axes that have no letter."
        );
    }
    Ok((terms, result))
}

impl Term {
    fn axes(&self, labels: &[Label]) -> Shape {
        labels.iter().filter_map(|label| self.labels.iter().position(|own| own == label)).collect()
    }

    /// With one axis for each label, and without those of extent 1 that broadcast against longer ones.
    fn simplified(mut self, extents: &BTreeMap<Label, usize>) -> Result<Self> {
        while let Some(second) =
            (0..self.labels.len()).find(|&axis| self.labels[..axis].contains(&self.labels[axis]))
        {
            let label = self.labels.remove(second);
            let first = self.axes(&[label])[0];
            if self.array.shape()[first] != self.array.shape()[second] {
                refuse!(
                    Value,
                    "einsum: a repeated subscript stands for unequal axes of the shape {}.",
                    Tuple(self.array.shape())
                );
            }
            self.array = self.array.diagonal(0, [first as isize, second as isize])?;
            self.labels.remove(first);
            self.labels.push(label);
        }
        let kept = (0..self.labels.len())
            .filter(|&axis| self.array.shape()[axis] == extents[&self.labels[axis]]);
        Ok(Self {
            array: self.array.arranged(kept.clone())?,
            labels: kept.map(|axis| self.labels[axis]).collect(),
        })
    }
}

impl Site<'_> {
    /// A term summed over the labels that are not needed any more.
    fn summed(&self, term: Term, is_needed: impl Fn(Label) -> bool) -> Result<Term> {
        let (labels, gone): (Vec<_>, Vec<_>) =
            term.labels.iter().partition(|&&label| is_needed(label));
        if gone.is_empty() {
            return Ok(term);
        }
        let axes: Vec<_> = term.axes(&gone).iter().map(|&axis| axis as isize).collect();
        Ok(Term {
            array: self.cast(
                &self.reduce(Reduction::Sum, &term.array, Some(&axes), false)?,
                term.array.element(),
            )?,
            labels,
        })
    }

    fn paired(&self, a: &Term, b: &Term, is_needed: impl Fn(Label) -> bool) -> Result<Term> {
        let (both, left): (Vec<_>, Vec<_>) =
            a.labels.iter().partition(|label| b.labels.contains(label));
        let (shared, summed): (Vec<_>, Vec<_>) = both.iter().partition(|&&label| is_needed(label));
        let array = self.contract(
            [&a.array, &b.array],
            [&a.axes(&shared), &b.axes(&shared)],
            [&a.axes(&summed), &b.axes(&summed)],
        )?;
        let right = b.labels.iter().copied().filter(|label| !both.contains(label));
        Ok(Term { array, labels: shared.into_iter().chain(left).chain(right).collect() })
    }

    /// NumPy's `einsum`, which is a view if it only rearranges one operand. Of the operands that are left, the two whose product is smallest go next.
    pub fn einsum(&self, subscripts: &str, operands: &[Array]) -> Result<Array> {
        let (given, result) = parse(subscripts, operands)?;
        let mut extents = BTreeMap::new();
        for (&label, &extent) in
            given.iter().flat_map(|term| term.labels.iter().zip(term.array.shape()))
        {
            let known = extents.entry(label).or_insert(extent);
            if *known != extent && *known != 1 && extent != 1 {
                let name = u8::try_from(label)
                    .map_or("...".to_owned(), |letter| char::from(letter).to_string());
                refuse!(
                    Value,
                    "einsum: the subscript {name} stands for axes of {known} and of {extent} elements."
                );
            }
            *known = if extent == 1 { *known } else { extent };
        }
        let element = result_type("einsum", operands.iter().map(Array::element), [])?;
        let promoted = |term: Term| {
            Term { array: self.cast(&self.local(&term.array)?, element)?, ..term }
                .simplified(&extents)
        };
        let mut terms = given.into_iter().map(promoted).collect::<Result<Vec<_>>>()?;
        let is_needed = |others: &[Term], label: Label| {
            result.contains(&label) || others.iter().any(|term| term.labels.contains(&label))
        };
        for _ in 0..terms.len() {
            let term = terms.remove(0);
            let summed = self.summed(term, |label| is_needed(&terms, label))?;
            terms.push(summed);
        }
        while terms.len() > 1 {
            let growth = |&(first, second): &(usize, usize)| {
                let is_elsewhere = |label| {
                    result.contains(label)
                        || (0..terms.len()).any(|other| {
                            other != first && other != second && terms[other].labels.contains(label)
                        })
                };
                let kept = extents.iter().filter(|(label, _)| {
                    [first, second].iter().any(|&own| terms[own].labels.contains(label))
                        && is_elsewhere(label)
                });
                kept.map(|(_, &extent)| extent as f64).product::<f64>()
                    - (terms[first].array.size() + terms[second].array.size()) as f64
            };
            let pairs =
                (0..terms.len()).flat_map(|second| (0..second).map(move |first| (first, second)));
            let (_, (first, second)) = pairs
                .map(|pair| (growth(&pair), pair))
                .min_by(|a, b| a.0.total_cmp(&b.0))
                .expect("there are two");
            let b = terms.remove(second);
            let a = terms.remove(first);
            terms.push(self.paired(&a, &b, |label| is_needed(&terms, label))?);
        }
        terms[0].array.arranged(terms[0].axes(&result))
    }
}
