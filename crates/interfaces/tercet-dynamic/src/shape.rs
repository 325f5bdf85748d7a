//! Shapes and axes, by NumPy's rules.

use std::fmt;

use smallvec::{SmallVec, smallvec};

use crate::error::{Error, Result, refuse};

/// Extents, or axes counted from the first.
pub type Shape = SmallVec<[usize; 5]>;

/// Prints numbers as a tuple: `(2, 3)`, `(2,)` or `()`.
pub struct Tuple<'a, N>(pub &'a [N]);

impl<N: fmt::Display> fmt::Display for Tuple<'_, N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let numbers: Vec<_> = self.0.iter().map(ToString::to_string).collect();
        write!(f, "({}{})", numbers.join(", "), if numbers.len() == 1 { "," } else { "" })
    }
}

/// Several shapes, for a message.
pub fn listed<'a>(shapes: impl IntoIterator<Item = &'a [usize]>) -> String {
    let shapes: Vec<_> = shapes.into_iter().map(|shape| Tuple(shape).to_string()).collect();
    format!("[{}]", shapes.join(", "))
}

/// Some shapes, one after another.
pub fn joined<const N: usize>(parts: [&[usize]; N]) -> Shape {
    let mut shape = Shape::new();
    for part in parts {
        part.iter().for_each(|&extent| shape.push(extent));
    }
    shape
}

/// An axis counted from the first, where a negative one counts from the end.
pub fn axis(axis: isize, axes: usize) -> Result<usize> {
    let counted = if axis < 0 { axes.checked_add_signed(axis) } else { Some(axis as usize) };
    counted.filter(|&counted| counted < axes).ok_or(Error::Axis { axis, axes })
}

/// Distinct axes in the order given, or all of them.
pub fn axes(kernel: &str, given: Option<&[isize]>, count: usize) -> Result<Shape> {
    let Some(given) = given else { return Ok((0..count).collect()) };
    let axes = given.iter().map(|&one| axis(one, count)).collect::<Result<Shape>>()?;
    if (1..axes.len()).any(|place| axes[..place].contains(&axes[place])) {
        refuse!(Value, "{kernel}: an axis is repeated in {}.", Tuple(given));
    }
    Ok(axes)
}

/// The shape that all of `shapes` broadcast to, if there is one.
pub fn broadcast<'a>(shapes: impl IntoIterator<Item = &'a [usize]>) -> Option<Shape> {
    let mut full: Shape = smallvec![];
    for shape in shapes {
        while full.len() < shape.len() {
            full.insert(0, 1);
        }
        for (known, &extent) in full.iter_mut().rev().zip(shape.iter().rev()) {
            if *known == 1 {
                *known = extent;
            } else if extent != 1 && extent != *known {
                return None;
            }
        }
    }
    Some(full)
}

/// The same, or the refusal.
pub fn common<'a>(
    kernel: &str,
    shapes: impl Iterator<Item = &'a [usize]> + Clone,
) -> Result<Shape> {
    match broadcast(shapes.clone()) {
        Some(shape) => Ok(shape),
        None => refuse!(
            Value,
            "{kernel}: the batch shapes {} do not broadcast together.",
            listed(shapes)
        ),
    }
}

/// A shape of `size` elements, in which one extent of −1 stands for the rest.
pub fn complete(given: &[isize], size: usize) -> Result<Shape> {
    let known = || given.iter().filter(|&&extent| extent != -1);
    let product =
        known().try_fold(1_usize, |product, &extent| product.checked_mul(extent.try_into().ok()?));
    let rest = match (product, given.len() - known().count()) {
        (Some(product), 0) if product == size => 0,
        (Some(product @ 1..), 1) if size.is_multiple_of(product) => size / product,
        _ => refuse!(Value, "reshape: {size} elements do not fill the shape {}.", Tuple(given)),
    };
    Ok(given.iter().map(|&extent| extent.try_into().unwrap_or(rest)).collect())
}

/// The elements before a range of axes, along it, and after it.
pub fn around(shape: &[usize], axes: std::ops::Range<usize>) -> [usize; 3] {
    [&shape[..axes.start], &shape[axes.clone()], &shape[axes.end..]]
        .map(|part| part.iter().product())
}

/// The shape that all but the last `member` axes of some shapes broadcast to.
pub fn batch(kernel: &str, shapes: &[&[usize]], member: usize) -> Result<Shape> {
    let Some(batch) =
        broadcast(shapes.iter().map(|shape| &shape[..shape.len().saturating_sub(member)]))
    else {
        let named: Vec<_> = shapes.iter().map(|shape| Tuple(shape).to_string()).collect();
        refuse!(Value, "{kernel}: the leading axes of {} do not broadcast.", named.join(" and "));
    };
    Ok(batch)
}

/// The order of square matrices.
pub fn order(kernel: &str, shape: &[usize]) -> Result<usize> {
    match *shape {
        [.., rows, columns] if rows == columns => Ok(rows),
        _ => refuse!(
            Matrix,
            "{kernel}: expected square matrices, of shape (..., n, n), not {}.",
            Tuple(shape)
        ),
    }
}

/// The shapes in `a @ b`, where a vector counts as a row on the left and as a column on the right.
pub(crate) struct Product {
    pub batch: Shape,
    /// The rows, the terms of each sum, and the columns.
    pub sizes: [usize; 3],
    /// It has no axis for the side of a vector.
    pub result: Shape,
}

impl Product {
    pub fn of(a: &[usize], b: &[usize]) -> Result<Self> {
        let (rows, terms) = a[a.len().saturating_sub(2)..].split_at(usize::from(a.len() > 1));
        let (others, columns) = b[b.len().saturating_sub(2)..].split_at(b.len().min(1));
        if terms.is_empty() || terms != others {
            refuse!(
                Value,
                "matmul: {} and {} are not (..., m, k) and (..., k, n).",
                Tuple(a),
                Tuple(b)
            );
        }
        let batch = batch("matmul", &[a, b], 2)?;
        Ok(Self {
            result: joined([&batch, rows, columns]),
            sizes: [rows, terms, columns].map(|side| side.iter().product()),
            batch,
        })
    }
}
