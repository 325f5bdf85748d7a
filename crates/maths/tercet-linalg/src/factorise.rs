//! Linear systems and factorisations, for batches of matrices.

use tercet_arrays::batch::broadcast;
use tercet_arrays::temporary::{Temporary, clear};
use tercet_core::contracts::{Factorisation, Fill, Operation, Reading, Triangle};
use tercet_core::{
    Array, Call, Context, Error, OnError, Reader, Result, Scalar, Status, Statuses, View, ViewMut,
    Writer, setters,
};

use crate::matmul::Form;
use crate::options::options;
use crate::square::{square, with_remedy};

/// From this order, one matrix against a batch of right-hand sides is factorised only once.
const MIN_SHARED_ORDER: usize = 12;

options! {
    /// Options of [`solve`] and [`inv`].
    SolveOptions {}

    /// Options of [`solve_triangular`].
    TriangularOptions {
        /// How the triangular matrix is taken: by default as it is.
        form: Form,
        /// Whether ones stand in for its diagonal, which is then not read.
        unit_diagonal: bool,
    }

    /// Options of [`qr`].
    QrOptions {
        /// Whether `Q` is square. By default it has as many columns as the smaller extent of `A`.
        complete: bool,
    }
}

/// Options of [`cholesky`].
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct CholeskyOptions {
    triangle: Option<Triangle>,
    upper: Option<bool>,
    on_error: Option<OnError>,
}

impl CholeskyOptions {
    setters! {
        /// Reads only this half of each matrix. By default [`Triangle::Both`] are read, and checked.
        triangle: Triangle,
        /// Whether the factor is `U`. By default it is `L`, unless only the upper half is read.
        upper: bool,
        /// What to do about a member that fails: by default, return an error.
        on_error: OnError,
    }
}

/// One matrix for each member of a batch.
#[derive(Debug)]
#[non_exhaustive]
pub struct Matrices<T: Scalar> {
    /// The results. They are on the device if an input is.
    pub values: Array<T>,
    /// The outcome for each member.
    pub statuses: Statuses,
}

/// The result of [`qr`].
#[derive(Debug)]
#[non_exhaustive]
pub struct Qr<T: Scalar> {
    /// Orthonormal columns.
    pub q: Array<T>,
    /// Upper triangular, with a diagonal that is real and not negative.
    pub r: Array<T>,
    /// The outcome for each matrix.
    pub statuses: Statuses,
}

/// The `X` of `AX = B`, for `(…, n, n)` and `(…, n, k)` whose leading axes broadcast.
///
/// It pivots by rows. A matrix is singular if a pivot is no larger than its own rounding error.
pub fn solve<T: Scalar>(
    device: &Context,
    a: View<'_, T>,
    b: View<'_, T>,
    options: &SolveOptions,
) -> Result<Matrices<T>> {
    Systems::general(device, a, Some(b), options)?.allocating()
}

/// [`solve`], into the caller's output.
pub fn solve_into<T: Scalar>(
    device: &Context,
    a: View<'_, T>,
    b: View<'_, T>,
    x: ViewMut<'_, T>,
    options: &SolveOptions,
) -> Result<Statuses> {
    Systems::general(device, a, Some(b), options)?.run(x, None)
}

/// The inverse of each matrix in `(…, n, n)`, under the terms of [`solve`].
pub fn inv<T: Scalar>(
    device: &Context,
    a: View<'_, T>,
    options: &SolveOptions,
) -> Result<Matrices<T>> {
    Systems::general(device, a, None, options)?.allocating()
}

/// [`inv`], into the caller's output.
pub fn inv_into<T: Scalar>(
    device: &Context,
    a: View<'_, T>,
    inverse: ViewMut<'_, T>,
    options: &SolveOptions,
) -> Result<Statuses> {
    Systems::general(device, a, None, options)?.run(inverse, None)
}

/// [`solve`] for matrices of which only one triangle is read.
pub fn solve_triangular<T: Scalar>(
    device: &Context,
    a: View<'_, T>,
    triangle: Triangle,
    b: View<'_, T>,
    options: &TriangularOptions,
) -> Result<Matrices<T>> {
    Systems::triangular(device, a, triangle, b, options)?.allocating()
}

/// [`solve_triangular`], into the caller's output.
pub fn solve_triangular_into<T: Scalar>(
    device: &Context,
    a: View<'_, T>,
    triangle: Triangle,
    b: View<'_, T>,
    x: ViewMut<'_, T>,
    options: &TriangularOptions,
) -> Result<Statuses> {
    Systems::triangular(device, a, triangle, b, options)?.run(x, None)
}

/// The `L` of `A = LLᴴ`, or the `U` of `A = UᴴU`, for each positive definite matrix in `(…, n, n)`.
pub fn cholesky<T: Scalar>(
    device: &Context,
    a: View<'_, T>,
    options: &CholeskyOptions,
) -> Result<Matrices<T>> {
    Systems::cholesky(device, a, options)?.allocating()
}

/// [`cholesky`], into the caller's output.
pub fn cholesky_into<T: Scalar>(
    device: &Context,
    a: View<'_, T>,
    factor: ViewMut<'_, T>,
    options: &CholeskyOptions,
) -> Result<Statuses> {
    Systems::cholesky(device, a, options)?.run(factor, None)
}

/// `A = QR` for each matrix in `(…, m, n)`, of any rank.
pub fn qr<T: Scalar>(device: &Context, a: View<'_, T>, options: &QrOptions) -> Result<Qr<T>> {
    let systems = Systems::qr(device, a, true, options)?;
    let (mut r, mut q) = (systems.allocate(0)?, systems.allocate(1)?);
    let statuses = systems.run(r.view_mut(), Some(q.view_mut()))?;
    Ok(Qr { q, r, statuses })
}

/// [`qr`], into the caller's outputs. Without `q` it takes half the time.
pub fn qr_into<T: Scalar>(
    device: &Context,
    a: View<'_, T>,
    q: Option<ViewMut<'_, T>>,
    r: ViewMut<'_, T>,
    options: &QrOptions,
) -> Result<Statuses> {
    Systems::qr(device, a, q.is_some(), options)?.run(r, q)
}

/// A call whose input has been checked.
struct Systems<'a, T> {
    call: Call<'a>,
    a: View<'a, T>,
    b: Option<View<'a, T>>,
    batch_shape: Vec<usize>,
    problem: Factorisation,
    on_error: OnError,
}

pub(crate) fn nothing<'a, T: Scalar>() -> Result<(View<'a, T>, ViewMut<'a, T>)> {
    Ok((View::from_slice(&[], [0])?, ViewMut::from_slice(&mut [], [0])?))
}

/// Square matrices that are stored by columns, as their transposes and `true`, so that they need no copy.
fn as_stored<T: Scalar>(a: View<'_, T>) -> (View<'_, T>, bool) {
    let turned = match *a.shape() {
        [ref batch @ .., rows, columns] if rows == columns && !a.layout().is_contiguous() => {
            a.clone().swap_axes(batch.len(), batch.len() + 1).ok()
        }
        _ => None,
    };
    turned.filter(|own| own.layout().is_contiguous()).map_or((a, false), |own| (own, true))
}

impl<'a, T: Scalar> Systems<'a, T> {
    fn general(
        device: &'a Context,
        a: View<'a, T>,
        b: Option<View<'a, T>>,
        options: &SolveOptions,
    ) -> Result<Self> {
        let (kernel, operation) =
            if b.is_some() { ("solve", Operation::Solve) } else { ("inv", Operation::Invert) };
        let (a, transposed) = as_stored(a);
        let reading = Reading { transposed, ..Reading::default() };
        Self::begin(device, kernel, (operation, reading), a, b, options.on_error)
    }

    fn triangular(
        device: &'a Context,
        a: View<'a, T>,
        half: Triangle,
        b: View<'a, T>,
        options: &TriangularOptions,
    ) -> Result<Self> {
        if half == Triangle::Both {
            return Err(Error::invalid(
                "solve_triangular: name the lower or the upper triangle. For a whole matrix, use solve.",
            ));
        }
        let fill =
            if options.unit_diagonal { Fill::UnitTriangular(half) } else { Fill::Triangular(half) };
        let reading = Reading {
            fill,
            transposed: options.form.is_transposed(),
            conjugated: options.form.is_conjugated(),
        };
        Self::begin(
            device,
            "solve_triangular",
            (Operation::Substitute, reading),
            a,
            Some(b),
            options.on_error,
        )
    }

    fn cholesky(device: &'a Context, a: View<'a, T>, options: &CholeskyOptions) -> Result<Self> {
        let read = options.triangle.unwrap_or(Triangle::Both);
        let is_upper = options.upper.unwrap_or(read == Triangle::Upper);
        let operation =
            Operation::Cholesky(if is_upper { Triangle::Upper } else { Triangle::Lower });
        let reading = Reading { fill: Fill::Hermitian(read), ..Reading::default() };
        let on_error = options.on_error.unwrap_or_default();
        Self::begin(device, "cholesky", (operation, reading), a, None, on_error)
    }

    fn qr(device: &'a Context, a: View<'a, T>, with_q: bool, options: &QrOptions) -> Result<Self> {
        let &[.., m, n] = a.shape() else {
            return Err(Error::invalid(format!(
                "qr: expected matrices, of shape (..., m, n), but the shape is {:?}.",
                a.shape()
            )));
        };
        let operation = Operation::Qr { kept: if options.complete { m } else { m.min(n) }, with_q };
        Self::begin(device, "qr", (operation, Reading::default()), a, None, options.on_error)
    }

    fn begin(
        device: &'a Context,
        kernel: &'static str,
        (operation, reading): (Operation, Reading),
        a: View<'a, T>,
        b: Option<View<'a, T>>,
        on_error: OnError,
    ) -> Result<Self> {
        let (own, rows, columns) = match a.shape() {
            [batch @ .., rows, columns] if matches!(operation, Operation::Qr { .. }) => {
                (batch, *rows, *columns)
            }
            shape => square(kernel, shape).map(|(batch, n)| (batch, n, n))?,
        };
        let (other, columns) = match b.as_ref().map(View::shape) {
            None => (own, columns),
            Some([batch @ .., n, columns]) if *n == rows => (batch, *columns),
            Some(shape) => {
                return Err(Error::invalid(format!(
                    "{kernel}: b must have shape (..., {rows}, k), not {shape:?}."
                )));
            }
        };
        let batch_shape = broadcast(kernel, [own, other].into_iter())?;
        let (batch, readings) = (batch_shape.iter().product(), [reading, Reading::default()]);
        let problem = Factorisation { operation, batch, rows, columns, readings };
        let call = Call::begin(device, kernel, T::DTYPE, batch)?;
        [Some(&a), b.as_ref()]
            .into_iter()
            .flatten()
            .try_for_each(|view| call.check_place(view.buffer()))?;
        call.kernels::<T>().admit_size(&call, &problem)?;
        Ok(Self { call, a, b, batch_shape, problem, on_error })
    }

    /// The shape of one member of an output.
    fn member(&self, output: usize) -> [usize; 2] {
        match self.problem.operation {
            Operation::Qr { kept, .. } if output == 0 => [kept, self.problem.columns],
            Operation::Qr { kept, .. } => [self.problem.rows, kept],
            _ => [self.problem.rows, self.problem.columns],
        }
    }

    fn allocate(&self, output: usize) -> Result<Array<T>> {
        let model = self.b.as_ref().filter(|b| b.buffer().is_some()).unwrap_or(&self.a);
        self.call.allocate_beside(model, &[&self.batch_shape, &self.member(output)[..]].concat())
    }

    fn allocating(&self) -> Result<Matrices<T>> {
        let mut values = self.allocate(0)?;
        self.run(values.view_mut(), None).map(|statuses| Matrices { values, statuses })
    }

    fn run(&self, mut x: ViewMut<'_, T>, mut q: Option<ViewMut<'_, T>>) -> Result<Statuses> {
        let (call, batch) = (&self.call, &self.batch_shape[..]);
        call.check_shape("result", x.shape(), batch, &self.member(0))?;
        call.check_place(x.buffer())?;
        if let Some(q) = &mut q {
            call.check_shape("orthonormal factor", q.shape(), batch, &self.member(1))?;
            call.check_place(q.buffer())?;
            if self.problem.columns == 0 && !q.layout().is_empty() {
                identities(call, q.view_mut())?;
            }
        }
        if x.layout().is_empty() {
            return Ok(Statuses::default());
        }
        let statuses = match self.with_one_matrix(x.view_mut())? {
            Some(statuses) => statuses,
            None => self.in_chunks(x, q)?,
        };
        call.finish();
        Ok(statuses)
    }

    /// Solves for all right-hand sides together, if they share a matrix and none of them fails alone.
    fn with_one_matrix(&self, x: ViewMut<'_, T>) -> Result<Option<Statuses>> {
        let (call, Factorisation { batch, rows, columns, .. }) = (&self.call, self.problem);
        let problem = Factorisation { batch: 1, columns: batch * columns, ..self.problem };
        let is_shared =
            batch > 1 && rows >= MIN_SHARED_ORDER && self.a.layout().len() == rows * rows;
        let Some(b) = self
            .b
            .clone()
            .filter(|_| is_shared && call.kernels::<T>().admit_size(call, &problem).is_ok())
        else {
            return Ok(None);
        };
        let row = x.shape().len() - 2;
        let b = Temporary::<T>::copy_of(call, b.broadcast(x.shape())?.swap_axes(0, row)?)?;
        let (mut a, mut solved) =
            (Reader::new(call, self.a.clone())?, Temporary::<T>::new(call, b.view().shape())?);
        let all = 0..rows * problem.columns;
        let (inputs, target) =
            ([a.read(0..rows * rows)?, b.view().flat(all.clone())?], solved.view_mut().flat(all)?);
        let status =
            call.kernels().factorise(call, &problem, inputs, [target, nothing()?.1])?.get(0);
        if !matches!(status, Status::Ok | Status::Singular) {
            return Ok(None);
        }
        let mut statuses = Statuses::default();
        (0..batch).for_each(|member| statuses.push(member, status));
        self.check(&statuses)?;
        call.transfer(solved.view().swap_axes(0, row)?, x).map(|()| Some(statuses))
    }

    fn check(&self, statuses: &Statuses) -> Result<()> {
        let noun = match statuses.failures().first() {
            Some((_, Status::NotFinite | Status::Overflow)) if self.b.is_some() => "system",
            _ => "matrix",
        };
        match self.on_error {
            OnError::Raise => {
                statuses.raise(self.call.kernel(), noun, &self.batch_shape).map_err(with_remedy)
            }
            _ => Ok(()),
        }
    }

    fn in_chunks(&self, mut x: ViewMut<'_, T>, mut q: Option<ViewMut<'_, T>>) -> Result<Statuses> {
        let (call, batch) = (&self.call, self.problem.batch);
        let (read, written) = (self.problem.input_sizes(), self.problem.output_sizes());
        let reader = |view: &View<'a, T>| {
            let shape = [&self.batch_shape, &view.shape()[view.shape().len() - 2..]].concat();
            Reader::new(call, view.clone().broadcast(shape)?)
        };
        let (mut a, mut b) = (reader(&self.a)?, self.b.as_ref().map(reader).transpose()?);
        let mut x = Writer::new(call, x.view_mut())?;
        let mut q = q.as_mut().map(|q| Writer::new(call, q.view_mut())).transpose()?;
        let direct = a.is_direct()
            && x.is_direct()
            && b.as_ref().is_none_or(Reader::is_direct)
            && q.as_ref().is_none_or(Writer::is_direct);
        let bytes = read.iter().chain(&written).sum::<usize>() * size_of::<T>();
        let (chunk, mut statuses) =
            (if direct { batch } else { call.backend().chunk_members(bytes) }, Statuses::default());
        for first in (0..batch).step_by(chunk) {
            let problem = Factorisation { batch: chunk.min(batch - first), ..self.problem };
            let (elements, empty) =
                (|size: usize| first * size..(first + problem.batch) * size, nothing()?);
            let inputs = [
                a.read(elements(read[0]))?,
                b.as_mut().map_or(Ok(empty.0), |b| b.read(elements(read[1])))?,
            ];
            let outputs = [
                x.window(elements(written[0]))?,
                q.as_mut().map_or(Ok(empty.1), |q| q.window(elements(written[1])))?,
            ];
            statuses.append(first, &call.kernels().factorise(call, &problem, inputs, outputs)?);
            x.commit(elements(written[0]))?;
            q.iter_mut().try_for_each(|q| q.commit(elements(written[1])))?;
            self.check(&statuses)?;
        }
        Ok(statuses)
    }
}

/// Sets each square matrix to the identity.
pub(crate) fn identities<T: Scalar>(call: &Call<'_>, mut matrices: ViewMut<'_, T>) -> Result<()> {
    clear(call, matrices.view_mut())?;
    let (layout, axis) = (matrices.layout().clone(), matrices.shape().len() - 2);
    let strides =
        [&layout.strides()[..axis], &[layout.strides()[axis] + layout.strides()[axis + 1]]]
            .concat();
    call.transfer(
        View::from_slice(&[T::one()], [])?,
        matrices.rearranged(&layout.shape()[..=axis], &strides)?,
    )
}
