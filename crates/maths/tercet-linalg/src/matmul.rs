//! The matrix product, over broadcast batches.

use tercet_arrays::batch::broadcast;
use tercet_arrays::temporary::{Temporary, is_local};
use tercet_core::contracts::Product;
use tercet_core::{Array, Call, Context, Error, Layout, Result, Scalar, View, ViewMut, Writer};

/// A shared operand with this many elements is worth multiplying by all the others at once.
const MIN_SHARED_ELEMENTS: usize = 128;

/// A longer batch goes in pieces of about this many terms, so that it reports its progress.
const TERMS_IN_A_PIECE: f64 = 1e10;

/// How a stored matrix enters a product or a triangular system.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Form {
    /// As it is.
    #[default]
    Plain,
    /// `Aᵀ`
    Transpose,
    /// `Aᴴ`, the conjugate of the transpose.
    Adjoint,
    /// The conjugate of each element.
    Conjugate,
}

impl Form {
    pub(crate) fn is_transposed(self) -> bool {
        matches!(self, Self::Transpose | Self::Adjoint)
    }

    pub(crate) fn is_conjugated(self) -> bool {
        matches!(self, Self::Adjoint | Self::Conjugate)
    }
}

/// Options of [`gemm`].
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct GemmOptions {
    forms: [Form; 2],
}

impl GemmOptions {
    /// How each matrix of `a` is taken.
    #[must_use]
    pub fn a(self, form: Form) -> Self {
        Self { forms: [form, self.forms[1]] }
    }

    /// How each matrix of `b` is taken.
    #[must_use]
    pub fn b(self, form: Form) -> Self {
        Self { forms: [self.forms[0], form] }
    }
}

/// `a·b` for `(…, m, k)` and `(…, k, n)`, whose leading axes broadcast. It is on the device if either is.
pub fn matmul<T: Scalar>(device: &Context, a: View<'_, T>, b: View<'_, T>) -> Result<Array<T>> {
    let shape = product_shape("matmul", a.shape(), b.shape())?;
    let call = begin::<T>(device, "matmul", &shape)?;
    let mut c = call.allocate_beside::<T, T>(if a.buffer().is_some() { &a } else { &b }, &shape)?;
    multiply(&call, plain(a, b), c.view_mut()).map(|()| c)
}

/// [`matmul`], into the caller's output.
pub fn matmul_into<T: Scalar>(
    device: &Context,
    a: View<'_, T>,
    b: View<'_, T>,
    c: ViewMut<'_, T>,
) -> Result<()> {
    let shape = product_shape("matmul", a.shape(), b.shape())?;
    let call = begin::<T>(device, "matmul", &shape)?;
    call.check_shape("product", c.shape(), &shape, &[])?;
    multiply(&call, plain(a, b), c)
}

/// Sets `c = alpha·a·b + beta·c`, where the leading axes of `a` and `b` broadcast to those of `c`.
///
/// Where `beta` is 0, `c` is not read. A transposed view is used in place, like a transposed form.
pub fn gemm<T: Scalar>(
    device: &Context,
    alpha: T,
    a: View<'_, T>,
    b: View<'_, T>,
    beta: T,
    c: ViewMut<'_, T>,
    options: &GemmOptions,
) -> Result<()> {
    let [a, b] = [(a, options.forms[0]), (b, options.forms[1])].map(|(view, form)| {
        match view.shape().len() {
            axes @ 2.. if form.is_transposed() => view.swap_axes(axes - 2, axes - 1),
            _ => Ok(view),
        }
    });
    let (a, b, conjugate) = (a?, b?, options.forms.map(Form::is_conjugated));
    let shape = product_shape("gemm", a.shape(), b.shape())?;
    let call = begin::<T>(device, "gemm", c.shape())?;
    if !c.shape().ends_with(&shape[shape.len() - 2..])
        || Layout::contiguous(&shape)?.broadcast(c.shape()).is_err()
    {
        call.check_shape("product", c.shape(), &shape, &[])?;
    }
    multiply(&call, Product { alpha, beta, conjugate, ..plain(a, b) }, c)
}

/// The product `a·b`, with no weights and no conjugates.
pub fn plain<'a, T: Scalar>(a: View<'a, T>, b: View<'a, T>) -> Product<'a, T> {
    Product { alpha: T::one(), a, b, conjugate: [false; 2], beta: T::zero(), row_by_row: false }
}

fn product_shape(kernel: &str, a: &[usize], b: &[usize]) -> Result<Vec<usize>> {
    match (a, b) {
        ([left @ .., m, k], [right @ .., rows, n]) if k == rows => {
            let mut shape = broadcast(kernel, [left, right].into_iter())?;
            shape.extend([m, n]);
            Ok(shape)
        }
        _ => Err(Error::invalid(format!(
            "{kernel}: the shapes {a:?} and {b:?} are not (…, m, k) and (…, k, n)."
        ))),
    }
}

fn begin<'a, T: Scalar>(
    device: &'a Context,
    kernel: &'static str,
    shape: &[usize],
) -> Result<Call<'a>> {
    Call::begin(device, kernel, T::DTYPE, shape.iter().rev().skip(2).product())
}

/// A checked product with any batch axes, as a part of a call.
pub fn multiply<T: Scalar>(
    call: &Call<'_>,
    product: Product<'_, T>,
    c: ViewMut<'_, T>,
) -> Result<()> {
    [product.a.buffer(), product.b.buffer(), c.buffer()]
        .into_iter()
        .try_for_each(|buffer| call.check_place(buffer))?;
    if !c.layout().is_empty() {
        let batch = &c.shape()[..c.shape().len() - 2];
        let [a, b] = [&product.a, &product.b].map(|view| {
            let member = &view.shape()[view.shape().len() - 2..];
            view.clone().broadcast(
                batch.iter().chain(member).copied().collect::<smallvec::SmallVec<[_; 5]>>(),
            )
        });
        in_pieces(call, Product { a: a?, b: b?, ..product }, c)?;
    }
    call.finish();
    Ok(())
}

/// A view without the members that only repeat.
fn distinct<'a, T: Scalar>(view: &View<'a, T>) -> Result<View<'a, T>> {
    let mut repeated =
        (0..view.shape().len() - 2).filter(|&axis| view.layout().strides()[axis] == 0);
    repeated.try_fold(view.clone(), |view, axis| view.slice(axis, 0..1, 1))
}

/// Whether the contract can take the matrices as they lie.
fn is_ready<T: Scalar>(call: &Call<'_>, view: &View<'_, T>) -> bool {
    let axes = || view.shape().iter().zip(view.layout().strides());
    let mut long = axes().rev().take(2).filter(|axis| *axis.0 > 1).peekable();
    let has_runs = long.peek().is_none() || long.any(|axis| *axis.1 == 1);
    is_local(call, view)
        && (view.layout().is_empty() || has_runs && axes().all(|axis| *axis.0 == 1 || *axis.1 >= 0))
}

/// Halves the batch until what must be copied is small, and multiplies each piece.
fn in_pieces<T: Scalar>(
    call: &Call<'_>,
    product: Product<'_, T>,
    mut c: ViewMut<'_, T>,
) -> Result<()> {
    let (operands, layout) = ([&product.a, &product.b], c.layout().clone());
    let copied = operands.map(|view| (!is_ready(call, view)).then(|| distinct(view)).transpose());
    let [a, b] = copied;
    let (copied, axes) = ([a?, b?], layout.shape().len() - 2);
    if let Some(axis) = (0..axes).find(|&axis| layout.shape()[axis] > 1) {
        let is_direct = layout.is_contiguous() && is_local(call, &c.view());
        let shrinking = copied
            .iter()
            .flatten()
            .filter(|view| view.shape()[..axes].iter().any(|&extent| extent > 1));
        let elements = shrinking.map(|view| view.layout().len()).sum::<usize>()
            + if is_direct { 0 } else { layout.len() };
        let terms = layout.len() as f64 * product.a.shape()[axes + 1] as f64;
        if elements > call.backend().chunk_members(size_of::<T>()) || terms > TERMS_IN_A_PIECE {
            let extent = layout.shape()[axis];
            return [0..extent / 2, extent / 2..extent].into_iter().try_for_each(|half| {
                let [a, b] = operands.map(|view| view.clone().slice(axis, half.clone(), 1));
                in_pieces(
                    call,
                    Product { a: a?, b: b?, ..product },
                    c.view_mut().slice(axis, half, 1)?,
                )
            });
        }
    }
    let [a, b] =
        copied.map(|view| view.map(|view| Temporary::<T>::copy_of(call, view)).transpose());
    let copies = [a?, b?];
    let [a, b] = [0, 1].map(|operand| match &copies[operand] {
        Some(copy) => copy.view().broadcast(operands[operand].shape()),
        None => Ok(operands[operand].clone()),
    });
    let mut writer = Writer::new(call, c.view_mut())?;
    let target = if product.beta.is_zero() {
        writer.window(0..layout.len())?
    } else {
        writer.preloaded()?
    };
    in_runs(call, Product { a: a?, b: b?, ..product }, target)?;
    writer.commit(0..layout.len())
}

/// Gives the contract each run of members that are evenly spaced in both operands.
fn in_runs<T: Scalar>(
    call: &Call<'_>,
    product: Product<'_, T>,
    mut c: ViewMut<'_, T>,
) -> Result<()> {
    let (operands, axes) = ([&product.a, &product.b], product.a.shape().len() - 2);
    let [m, k, n] =
        [product.a.shape()[axes], product.a.shape()[axes + 1], product.b.shape()[axes + 1]];
    let [in_a, in_b] = operands.map(|view| {
        let strides: smallvec::SmallVec<[_; 5]> = view.layout().strides()[..axes]
            .iter()
            .map(|&stride| if k == 0 { 0 } else { stride })
            .collect();
        Layout::strided(&view.shape()[..axes], &strides, 0, usize::MAX)
    });
    let [in_a, in_b] = Layout::merge_axes(&in_a?, &in_b?);
    let mut first = 0;
    for runs in in_a.runs(0..in_a.len()).zip(in_b.runs(0..in_a.len())) {
        let count = runs.0.len;
        let [a, b] = [(operands[0], runs.0), (operands[1], runs.1)].map(|(view, run)| {
            let (shape, strides) = (&view.shape()[axes..], &view.layout().strides()[axes..]);
            let own = |axis: usize| if shape[axis] == 1 { 0 } else { strides[axis] };
            view.clone().shifted(
                run.start,
                &[count, shape[0], shape[1]],
                &[run.stride, own(0), own(1)],
            )
        });
        let target = c.view_mut().flat(first * m * n..(first + count) * m * n)?;
        let alpha = if k == 0 { T::one() } else { product.alpha };
        let folded = fold(Product { alpha, a: a?, b: b?, ..product })?;
        let [members, rows, _, columns] = folded.sizes();
        call.kernels().products(call, folded, target.reshape([members, rows, columns])?)?;
        call.advance(count);
        first += count;
    }
    Ok(())
}

/// One tall product in place of a batch that shares an operand, where the layout allows it.
fn fold<T: Scalar>(product: Product<'_, T>) -> Result<Product<'_, T>> {
    let [batch, m, k, n] = product.sizes();
    let [a, b] =
        [&product.a, &product.b].map(|view| [0, 1, 2].map(|axis| view.layout().strides()[axis]));
    let row = if m == 1 { a[0] } else { a[1] };
    if batch > 1
        && k * n >= MIN_SHARED_ELEMENTS
        && b[0] == 0
        && a[2] == 1
        && a[0] == m as isize * row
    {
        let a = product.a.rearranged(&[1, batch * m, k], &[0, row, 1])?;
        return Ok(Product { a, b: product.b.slice(0, 0..1, 1)?, ..product });
    }
    if batch > 1 && m * k >= MIN_SHARED_ELEMENTS && a[0] == 0 && n == 1 && b[1] == 1 {
        let (a, b) = (
            product.b.rearranged(&[1, batch, k], &[0, b[0], 1])?,
            product.a.slice(0, 0..1, 1)?.swap_axes(1, 2)?,
        );
        return Ok(Product {
            a,
            b,
            conjugate: [product.conjugate[1], product.conjugate[0]],
            ..product
        });
    }
    Ok(product)
}
