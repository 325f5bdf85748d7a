//! Sums, multiples and products of matrices. They are formed on the host.

use std::sync::Arc;

use tercet_core::{Call, Context, Error, Result, Scalar, View, host_zeros};

use super::build::{self, invalid};
use super::{Accumulator, Host, MAX_EXTENT, Matrix, Rows, by_rows};

fn too_many() -> Error {
    invalid(format!("the result has more than the limit of {MAX_EXTENT} entries"))
}

/// A linear combination of two matrices of one shape.
pub fn combination<T: Scalar>(call: &Call<'_>, terms: [(T, Rows<'_, T>); 2]) -> Result<Host<T>> {
    let pattern = terms[0].1.pattern;
    let made = by_rows(
        call,
        [pattern.rows(), pattern.columns()],
        MAX_EXTENT,
        || Ok(()),
        |(), row, entries| {
            let [mut a, mut b] = terms.map(|(factor, rows)| {
                rows.row(row).map(move |(column, value)| (column, times(factor, value))).peekable()
            });
            while let Some(column) =
                [a.peek(), b.peek()].into_iter().flatten().map(|entry| entry.0).min()
            {
                let own = [&mut a, &mut b].map(|term| term.next_if(|entry| entry.0 == column));
                entries.push(
                    column,
                    own.into_iter().flatten().fold(T::zero(), |sum, entry| sum + entry.1),
                );
            }
        },
    );
    made?.ok_or_else(too_many)
}

/// A real factor leaves an infinite part from making the other NaN.
fn times<T: Scalar>(factor: T, value: T) -> T {
    if T::from_real(factor.real()) == factor { value.times(factor.real()) } else { factor * value }
}

impl<T: Scalar> Matrix<T> {
    fn from_host(made: Host<T>) -> Self {
        Self {
            stored: made.stored,
            assembly: None,
            faces: None,
            staging: Arc::default(),
            scalar: std::marker::PhantomData,
        }
    }

    /// The square matrix with these values on its diagonal.
    pub fn from_diagonal(values: View<'_, T>) -> Result<Self> {
        let n = values.layout().len();
        build::check_sizes([n; 2], n)?;
        let mut places = host_zeros::<u32>(n + 1)?;
        places.iter_mut().zip(0..).for_each(|(slot, place)| *slot = place);
        Self::from_csr([n; 2], &places, &places[..n], values)
    }

    /// A host copy of the diagonal, which has 0 where there is no entry.
    pub fn diagonal(&self, device: &Context) -> Result<Vec<T>> {
        let host = Host::<T>::of(&Call::unrecorded(device, "sparse diagonal", 1), &self.stored)?;
        let (rows, mut diagonal) = (host.rows(), host_zeros(self.shape()[0].min(self.shape()[1]))?);
        for (row, slot) in diagonal.iter_mut().enumerate() {
            let entries = rows.pattern.row(row);
            if let Ok(place) = self.indices()[entries.clone()].binary_search(&(row as u32)) {
                *slot = rows.values[entries.start + place];
            }
        }
        Ok(diagonal)
    }

    /// A multiple, which shares the pattern.
    pub fn scaled(&self, device: &Context, factor: T) -> Result<Self> {
        let mut values = self.values(device)?;
        values.iter_mut().for_each(|value| *value = times(factor, *value));
        let values = super::stored::assemble_on_host(
            None,
            View::from_slice(&values, [self.nnz()])?.into_parts(),
        )?;
        let stored = super::Stored::new(self.stored.pattern.clone(), values, None);
        Ok(Self { stored, ..self.clone().in_own_order() })
    }

    /// `self + factor·other`. It has an entry wherever either has, even where the two cancel.
    pub fn plus(&self, device: &Context, factor: T, other: &Self) -> Result<Self> {
        if self.shape() != other.shape() {
            return Err(invalid(format!(
                "the shapes {:?} and {:?} cannot be added",
                self.shape(),
                other.shape()
            )));
        }
        let call = Call::unrecorded(device, "sparse sum", 1);
        let (a, b) = (Host::of(&call, &self.stored)?, Host::of(&call, &other.stored)?);
        combination(&call, [(T::one(), a.rows()), (factor, b.rows())]).map(Self::from_host)
    }

    /// The matrix product. It has an entry wherever two entries meet.
    pub fn times(&self, device: &Context, other: &Self) -> Result<Self> {
        if self.shape()[1] != other.shape()[0] {
            return Err(invalid(format!(
                "the shapes {:?} and {:?} cannot be multiplied",
                self.shape(),
                other.shape()
            )));
        }
        let call = Call::unrecorded(device, "sparse matrix product", 1);
        let (a, b) = (Host::<T>::of(&call, &self.stored)?, Host::of(&call, &other.stored)?);
        let (a, b) = (a.rows(), b.rows());
        // A row has at least the entries of its longest term, so a dense row and column are refused at once.
        let longest = |row: usize| a.row(row).map(|entry| b.pattern.row(entry.0).len()).max();
        let least = (0..a.len()).filter_map(longest).sum::<usize>();
        if least > MAX_EXTENT {
            return Err(too_many());
        }
        host_zeros::<[T; 3]>(least)?;
        let shape = [a.len(), b.pattern.columns()];
        let made = by_rows(
            &call,
            shape,
            MAX_EXTENT,
            || Accumulator::new(shape[1]),
            |sums, row, entries| {
                a.row(row).for_each(|(inner, factor)| sums.add(factor, b.row(inner)));
                sums.sort();
                sums.drain(|column, value| entries.push(column, value));
            },
        );
        made?.map(Self::from_host).ok_or_else(too_many)
    }
}
