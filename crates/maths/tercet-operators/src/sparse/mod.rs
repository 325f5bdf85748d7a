//! Sparse matrices.

mod algebra;
mod build;
mod product;
mod rows;
mod stored;

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use build::{Built, invalid};
use tercet_arrays::temporary::{Lease, Workspace, is_ready};
use tercet_core::contracts::Pattern;
use tercet_core::{Call, Context, Real, Result, Scalar, View, host_zeros};

pub(crate) use algebra::combination;
pub use build::{Index, MAX_EXTENT};
pub(crate) use rows::{Accumulator, Host, Rows, by_rows};
pub(crate) use stored::Stored;

/// A sparse matrix. It is cheap to clone, and stays on each device that it has been used on.
///
/// The constructors take host arrays. Entries may come in any order, and repeated ones are summed.
/// It is kept row by row, with ascending and distinct columns; zeros that were given stay entries.
#[derive(Clone)]
pub struct Matrix<T: Scalar> {
    pub(crate) stored: Stored<T::Real>,
    assembly: Option<Arc<Pattern>>,
    /// The number of faces, if it was given in LDU form.
    faces: Option<usize>,
    /// Where new values are gathered.
    staging: Arc<Workspace<T::Real>>,
    scalar: PhantomData<T>,
}

/// Rows and columns, values, and any number of faces.
type Given<T> = ([Vec<u32>; 2], Vec<T>, Option<usize>);

fn check_len<T: Scalar>(name: &str, values: &View<'_, T>, len: usize) -> Result<()> {
    if values.shape() != [len] {
        return Err(invalid(format!("{name} must have shape [{len}], not {:?}", values.shape())));
    }
    Ok(())
}

impl<T: Scalar> Matrix<T> {
    /// Row `i` has `values[k]` in column `indices[k]`, for `k` in `offsets[i]..offsets[i + 1]`.
    pub fn from_csr(
        shape: [usize; 2],
        offsets: &[impl Index],
        indices: &[impl Index],
        values: View<'_, T>,
    ) -> Result<Self> {
        build::check_sizes(shape, indices.len())?;
        let offsets = build::offsets(offsets, shape[0], indices.len())?;
        let columns = build::narrow("the column index", indices, shape[1])?;
        Self::assembled(build::from_rows(shape[1], offsets, columns)?, values)
    }

    /// Column `j` has `values[k]` in row `indices[k]`, for `k` in `offsets[j]..offsets[j + 1]`.
    pub fn from_csc(
        shape: [usize; 2],
        offsets: &[impl Index],
        indices: &[impl Index],
        values: View<'_, T>,
    ) -> Result<Self> {
        build::check_sizes(shape, indices.len())?;
        let columns = build::expand(&build::offsets(offsets, shape[1], indices.len())?)?;
        let rows = build::narrow("the row index", indices, shape[0])?;
        Self::assembled(build::from_pairs(shape, &rows, &columns)?, values)
    }

    /// `values[k]` stands in row `rows[k]` and column `columns[k]`.
    pub fn from_coo(
        shape: [usize; 2],
        rows: &[impl Index],
        columns: &[impl Index],
        values: View<'_, T>,
    ) -> Result<Self> {
        build::check_sizes(shape, rows.len())?;
        if rows.len() != columns.len() {
            return Err(invalid(format!(
                "{} rows do not pair with {} columns",
                rows.len(),
                columns.len()
            )));
        }
        let rows = build::narrow("the row index", rows, shape[0])?;
        let columns = build::narrow("the column index", columns, shape[1])?;
        let built = match rows.is_sorted() {
            true => build::from_rows(shape[1], build::offsets_of(shape[0], &rows)?, columns),
            false => build::from_pairs(shape, &rows, &columns),
        };
        Self::assembled(built?, values)
    }

    /// The form of finite-volume codes: face `f` puts `upper[f]` at `(owner[f], neighbour[f])`, and
    /// `lower[f]` at `(neighbour[f], owner[f])`.
    pub fn from_ldu(
        owner: &[impl Index],
        neighbour: &[impl Index],
        lower: View<'_, T>,
        diagonal: View<'_, T>,
        upper: View<'_, T>,
    ) -> Result<Self> {
        let (cells, faces) = (diagonal.layout().len(), neighbour.len());
        if owner.len() != faces {
            return Err(invalid(format!(
                "there are {} owners but {faces} neighbours. Give the internal faces alone",
                owner.len()
            )));
        }
        build::check_sizes([cells; 2], cells.saturating_add(2 * faces))?;
        let owner = build::narrow("the owner", owner, cells)?;
        let neighbour = build::narrow("the neighbour", neighbour, cells)?;
        let mut values = Vec::new();
        for view in Self::checked_ldu(cells, faces, [lower, diagonal, upper])? {
            let plain = stored::assemble_on_host(None, view.into_parts())?;
            values.extend_from_slice(bytemuck::cast_slice(plain.as_slice()?));
        }
        let own: Vec<u32> = (0..cells as u32).collect();
        let (rows, columns) =
            ([&neighbour[..], &own, &owner].concat(), [owner, own, neighbour].concat());
        let built = build::from_pairs([cells; 2], &rows, &columns)?;
        Ok(Self {
            faces: Some(faces),
            ..Self::assembled(built, View::from_slice(&values, [values.len()])?)?
        })
    }

    fn checked_ldu(
        cells: usize,
        faces: usize,
        views: [View<'_, T>; 3],
    ) -> Result<[View<'_, T>; 3]> {
        check_len("lower, with a value for each face,", &views[0], faces)?;
        check_len("the diagonal, with a value for each cell,", &views[1], cells)?;
        check_len("upper, with a value for each face,", &views[2], faces)?;
        Ok(views)
    }

    fn assembled(Built { pattern, assembly }: Built, values: View<'_, T>) -> Result<Self> {
        check_len(
            "the values",
            &values,
            assembly.as_ref().map_or(pattern.indices().len(), Pattern::columns),
        )?;
        let values = stored::assemble_on_host(assembly.as_ref(), values.into_parts())?;
        let stored = Stored::new(Arc::new(pattern), values, None);
        Ok(Self {
            stored,
            assembly: assembly.map(Arc::new),
            faces: None,
            staging: Arc::default(),
            scalar: PhantomData,
        })
    }

    /// Forgets the order in which the entries were given, so that new values come in its own.
    #[doc(hidden)]
    #[must_use]
    pub fn in_own_order(self) -> Self {
        Self { assembly: None, faces: None, ..self }
    }

    /// Itself with the other's pattern, if the two are equal. What is kept with that then serves both.
    #[doc(hidden)]
    #[must_use]
    pub fn on_pattern_of(&self, other: &Self) -> Self {
        let mut same = self.clone();
        if !Arc::ptr_eq(&self.stored.pattern, &other.stored.pattern)
            && (self.shape(), self.offsets(), self.indices())
                == (other.shape(), other.offsets(), other.indices())
        {
            same.stored.pattern = other.stored.pattern.clone();
        }
        same
    }

    /// The numbers of rows and columns.
    pub fn shape(&self) -> [usize; 2] {
        [self.stored.pattern.rows(), self.stored.pattern.columns()]
    }

    /// The first entry of each row, and then the number of entries.
    pub fn offsets(&self) -> &[u32] {
        self.stored.pattern.offsets()
    }

    /// The column of each entry.
    pub fn indices(&self) -> &[u32] {
        self.stored.pattern.indices()
    }

    /// The number of entries.
    pub fn nnz(&self) -> usize {
        self.indices().len()
    }

    /// A host copy of each entry's value. It waits for a device that holds newer ones.
    pub fn values(&self, device: &Context) -> Result<Vec<T>> {
        let call = Call::unrecorded(device, "sparse values", 1);
        let mut values = host_zeros(self.nnz())?;
        bytemuck::cast_slice_mut(&mut values)
            .copy_from_slice(self.stored.host_values(&call)?.as_slice()?);
        Ok(values)
    }

    /// Sends it to the device now, and not at its first product there.
    pub fn upload(&self, device: &Context) -> Result<()> {
        let call = Call::begin(device, "sparse upload", T::DTYPE, 1)?;
        self.stored.values(&call)?;
        call.real_kernels::<T::Real>().keep(&call, &self.stored.pattern)
    }

    /// Replaces the values, given in the order and number that the constructor took, on the host or
    /// on the device. They then lie on the device. The pattern is neither rebuilt nor sent again.
    ///
    /// For a matrix from the LDU form, a file or a model, the order is that of [`values`](Self::values).
    pub fn set_values(&mut self, device: &Context, values: View<'_, T>) -> Result<()> {
        if self.faces.is_some() {
            return self.set_own_values(device, values);
        }
        check_len(
            "the values",
            &values,
            self.assembly.as_ref().map_or(self.nnz(), |all| all.columns()),
        )?;
        self.replace(device, &[values])
    }

    /// [`set_values`](Self::set_values), for a matrix made by [`from_ldu`](Self::from_ldu).
    pub fn set_ldu(
        &mut self,
        device: &Context,
        lower: View<'_, T>,
        diagonal: View<'_, T>,
        upper: View<'_, T>,
    ) -> Result<()> {
        let faces = self.faces.ok_or_else(|| invalid("set_ldu needs a matrix made by from_ldu"))?;
        self.replace(device, &Self::checked_ldu(self.shape()[0], faces, [lower, diagonal, upper])?)
    }

    /// The old values stay until the new ones are whole.
    fn replace(&mut self, device: &Context, pieces: &[View<'_, T>]) -> Result<()> {
        let call = Call::begin(device, "sparse values", T::DTYPE, 1)?;
        let (count, parts) = (pieces.iter().map(|piece| piece.shape()[0]).sum(), T::DTYPE.parts());
        pieces.iter().try_for_each(|piece| call.check_place(piece.buffer()))?;
        let mut joined = None;
        if !matches!(pieces, [whole] if is_ready(&call, whole)) {
            let (joined, mut first) =
                (joined.insert(self.staging.lease(&call, &[count, parts])?), 0);
            for piece in pieces {
                let end = first + piece.shape()[0];
                call.transfer(
                    piece.clone().into_parts(),
                    joined.view_mut().slice(0, first..end, 1)?,
                )?;
                first = end;
            }
        }
        let given = joined.as_ref().map_or_else(|| pieces[0].clone().into_parts(), Lease::view);
        let (assembly, shape) = (self.assembly.as_deref(), [self.nnz(), parts]);
        if let Some(values) = self.stored.reusable(&call) {
            let device = call.uninterrupted();
            return stored::assemble(
                &Call::unrecorded(&device, call.kernel(), 1),
                assembly,
                given,
                values,
            );
        }
        let mut values = call.allocate(&shape)?;
        stored::assemble(&call, assembly, given, values.view_mut())?;
        self.stored = Stored::new(self.stored.pattern.clone(), values, Some(device));
        Ok(())
    }

    /// Rows, columns and values in the constructor's order, from which it would make this matrix,
    /// and the number of faces if that was [`from_ldu`](Self::from_ldu).
    #[doc(hidden)]
    pub fn as_given(&self, device: &Context) -> Result<Given<T>> {
        let (rows, values) = (build::expand(self.offsets())?, self.values(device)?);
        let Some(assembly) = &self.assembly else {
            return Ok(([rows, self.indices().to_vec()], values, self.faces));
        };
        let count = assembly.columns();
        let (mut places, mut given) =
            ([host_zeros(count)?, host_zeros(count)?], host_zeros(count)?);
        for (entry, value) in values.into_iter().enumerate() {
            let sources = &assembly.indices()[assembly.row(entry)];
            given[sources[0] as usize] = value;
            for &source in sources {
                (places[0][source as usize], places[1][source as usize]) =
                    (rows[entry], self.indices()[entry]);
            }
        }
        Ok((places, given, self.faces))
    }

    /// A copy of the conjugate transpose.
    pub fn adjoint(&self, device: &Context) -> Result<Self> {
        let transposed = self.values(device)?.into_iter().map(T::conjugate).collect::<Vec<_>>();
        let ([rows, columns], values) =
            (self.shape(), View::from_slice(&transposed, [self.nnz()])?);
        Ok(Self::from_csc([columns, rows], self.offsets(), self.indices(), values)?.in_own_order())
    }

    /// A copy in another type, which shares the pattern. Complex to real is refused.
    pub fn astype<U: Scalar>(&self, device: &Context) -> Result<Matrix<U>> {
        if T::DTYPE.parts() > U::DTYPE.parts() {
            return Err(invalid(format!(
                "{} to {} would drop the imaginary part",
                T::DTYPE,
                U::DTYPE
            )));
        }
        let call = Call::unrecorded(device, "sparse values", 1);
        let stored = self.stored.converted(&call, U::DTYPE.parts())?;
        Ok(Matrix {
            stored,
            assembly: self.assembly.clone(),
            faces: self.faces,
            staging: Arc::default(),
            scalar: PhantomData,
        })
    }

    /// Replaces the values with some in its own order, whatever order the constructor took.
    #[doc(hidden)]
    pub fn set_own_values(&mut self, device: &Context, values: View<'_, T>) -> Result<()> {
        let mut own = self.clone().in_own_order();
        own.set_values(device, values)?;
        self.stored = own.stored;
        Ok(())
    }
}

impl<T: Scalar> fmt::Debug for Matrix<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Matrix({:?}, {} entries of {})", self.shape(), self.nnz(), T::DTYPE)
    }
}

/// The value of an entry, from its `parts` real numbers.
#[inline]
pub(crate) fn entry<R: Real>(values: &[R], parts: usize, at: usize) -> tercet_core::Complex64 {
    let imaginary = if parts == 2 { values[2 * at + 1].widen() } else { 0.0 };
    tercet_core::Complex64::new(values[parts * at].widen(), imaginary)
}
