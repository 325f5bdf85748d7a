//! The arrays that an operator takes or gives.

use std::fmt;

use tercet_core::{Layout, Result};

use super::invalid;

/// As in NumPy.
const MAX_AXES: usize = 32;

/// The numbers in a [`Space`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Kind {
    /// Real or complex, and the same on both sides of the operator.
    Any,
    /// Real.
    Real,
    /// Complex. A real argument is taken as complex.
    Complex,
}

impl Kind {
    /// Of an operator whose entries have this many parts.
    pub(super) fn of_entries(parts: usize) -> Self {
        if parts == 2 { Self::Complex } else { Self::Any }
    }

    /// Of numbers with this many parts.
    pub(super) fn of_numbers(parts: usize) -> Self {
        if parts == 2 { Self::Complex } else { Self::Real }
    }

    /// The parts of its numbers, where those on the other side have `other`.
    pub(crate) fn parts(self, other: usize) -> usize {
        match self {
            Self::Any => other,
            Self::Real => 1,
            Self::Complex => 2,
        }
    }

    /// Itself, unless it leaves the choice open.
    pub(super) fn or(self, other: Self) -> Self {
        if self == Self::Any { other } else { self }
    }
}

/// The domain or the codomain of an operator.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Space {
    pub(super) shape: Vec<usize>,
    pub(super) kind: Kind,
}

impl Space {
    pub(super) fn new(shape: &[usize], kind: Kind) -> Result<Self> {
        if shape.len() > MAX_AXES {
            return Err(invalid(format!("a shape may have {MAX_AXES} axes, not {}", shape.len())));
        }
        Layout::contiguous(shape).map(|_| Self { shape: shape.to_vec(), kind })
    }

    pub(super) fn any(shape: &[usize]) -> Result<Self> {
        Self::new(shape, Kind::Any)
    }

    pub(super) fn of(&self, kind: Kind) -> Self {
        Self { kind, ..self.clone() }
    }

    /// The shape of its arrays. As vectors they are flattened in row-major order.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The number of elements in one.
    pub fn size(&self) -> usize {
        self.shape.iter().product()
    }

    /// Whether they are real or complex.
    pub fn kind(&self) -> Kind {
        self.kind
    }

    /// Whether one shape is the other, or the other with neighbouring axes merged.
    pub(super) fn fits(&self, other: &Self) -> bool {
        let cuts = |space: &Self| -> Vec<usize> {
            (0..=space.shape.len()).map(|end| space.shape[..end].iter().product()).collect()
        };
        let is_within = |a: &[usize], b: &[usize]| a.iter().all(|cut| b.contains(cut));
        let (own, others) = (cuts(self), cuts(other));
        self.size() == other.size() && (is_within(&own, &others) || is_within(&others, &own))
    }

    /// The extent of an axis, or the complaint that there is none.
    pub(super) fn extent(&self, axis: usize) -> Result<usize> {
        self.shape
            .get(axis)
            .copied()
            .ok_or_else(|| invalid(format!("the shape {:?} has no axis {axis}", self.shape)))
    }

    /// Checks that these are some of its axes, each once.
    pub(super) fn check_axes(&self, axes: &[usize]) -> Result<()> {
        axes.iter().try_for_each(|&axis| self.extent(axis).map(drop))?;
        if axes.is_empty() || (1..axes.len()).any(|later| axes[..later].contains(&axes[later])) {
            return Err(invalid(format!(
                "the axes must be one or more, and distinct, but are {axes:?}"
            )));
        }
        Ok(())
    }
}

/// A shape as `4×8`.
pub(super) fn extents(shape: &[usize]) -> String {
    if shape.is_empty() {
        "1".to_owned()
    } else {
        shape.iter().map(usize::to_string).collect::<Vec<_>>().join("×")
    }
}

impl fmt::Display for Space {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = match self.kind {
            Kind::Any => "",
            Kind::Real => "real ",
            Kind::Complex => "complex ",
        };
        write!(f, "{kind}arrays of shape {:?}", self.shape)
    }
}
