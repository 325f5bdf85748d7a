//! Brings a caller's vectors, of any layout and wherever they lie, to an operator.

use tercet_arrays::temporary::{Lease, is_ready};
use tercet_core::{Array, Call, Context, Real, Result, Scalar, View, ViewMut};

use super::{Kind, Operator, Space, invalid};
use crate::workbench::Workbench;

/// The number of columns in a block of a space's vectors, or `None` for one array of its shape.
fn columns(space: &Space, shape: &[usize]) -> Option<Option<usize>> {
    match *shape {
        [len, count] if len == space.size() => Some(Some(count)),
        _ => (shape == space.shape() || shape == [space.size()]).then_some(None),
    }
}

/// Converts `source` into a contiguous target whose last axis holds the parts.
pub(super) fn convert<T: Scalar>(
    call: &Call<'_>,
    source: View<'_, T>,
    target: ViewMut<'_, T::Real>,
) -> Result<()> {
    match target.shape().last() {
        Some(2) => call.transfer(
            source.clone(),
            target.joined::<<T::Real as Real>::Complex>()?.reshape(source.shape())?,
        ),
        _ => call.transfer(source.clone(), target.reshape(source.shape())?),
    }
}

impl<R: Real> Operator<R> {
    /// Its value for a vector `(n)`, for each column of `(n, k)`, or for an array of its domain's shape.
    /// The result has the matching form, and lies where `x` does.
    ///
    /// `U` is the type of the result. Where the codomain leaves that open, it is complex if `x` is.
    pub fn apply<U: Scalar<Real = R>>(
        &self,
        device: &Context,
        x: View<'_, impl Scalar<Real = R>>,
    ) -> Result<Array<U>> {
        let (call, count) = self.begin::<U>(device, &x)?;
        let shape = match count {
            Some(count) => vec![self.codomain().size(), count],
            None if x.shape().len() == 1 => vec![self.codomain().size()],
            None => self.codomain().shape.clone(),
        };
        let mut y = call.allocate_beside(&x, &shape)?;
        self.fill(&call, count, x, y.view_mut()).map(|()| y)
    }

    /// [`apply`](Self::apply), into the caller's output. Two row-major or two column-major blocks need
    /// no copy. After the first time it allocates no array.
    pub fn apply_into<U: Scalar<Real = R>>(
        &self,
        device: &Context,
        x: View<'_, impl Scalar<Real = R>>,
        y: ViewMut<'_, U>,
    ) -> Result<()> {
        let (call, count) = self.begin::<U>(device, &x)?;
        if count.is_some()
            || !(y.shape() == self.codomain().shape() || y.shape() == [self.codomain().size()])
        {
            call.check_shape("result", y.shape(), &[self.codomain().size()], count.as_slice())?;
        }
        call.check_place(y.buffer())?;
        self.fill(&call, count, x, y)
    }

    /// What it needs to run as a part of a call.
    pub(crate) fn bench<'a>(&'a self, call: &'a Call<'a>) -> Result<Workbench<'a, R>> {
        self.check_device(call).map(|()| Workbench::new(call, &self.work))
    }

    /// The most vectors that fit the backend's window all the way through.
    fn vectors_fitting(&self, call: &Call<'_>) -> usize {
        call.backend().window_bytes() / self.widest_bytes()
    }

    fn widest_bytes(&self) -> usize {
        self.tree.widest.max(1).saturating_mul(size_of::<R::Complex>())
    }

    /// How many to give it at once: at least one.
    pub(crate) fn vectors_at_once(&self, call: &Call<'_>) -> usize {
        self.vectors_fitting(call).min(call.backend().chunk_members(self.widest_bytes())).max(1)
    }

    fn check_device(&self, call: &Call<'_>) -> Result<()> {
        match self.device() {
            Some(home) if home.backend().memory().map(|memory| memory.id()) != call.place() => {
                Err(invalid(format!(
                    "{self} is on {}, but the call runs on {}. Make it from host arrays, and it runs anywhere",
                    home.backend().address(),
                    call.backend().address()
                )))
            }
            _ => Ok(()),
        }
    }

    fn begin<'a, U: Scalar>(
        &self,
        device: &'a Context,
        x: &View<'_, impl Scalar>,
    ) -> Result<(Call<'a>, Option<usize>)> {
        let (domain, codomain, parts) = (self.domain(), self.codomain(), U::DTYPE.parts());
        let count = columns(domain, x.shape()).ok_or_else(|| {
            let n = domain.size();
            invalid(format!(
                "{self} takes {domain}, a vector [{n}] or a block [{n}, k], not {:?}",
                x.shape()
            ))
        })?;
        if domain.kind == Kind::Real && x.dtype().is_complex() {
            return Err(invalid(format!("{self} takes {domain}, not {}", x.dtype())));
        }
        if codomain.kind.parts(parts.max(x.dtype().parts())) != parts {
            let kind = if parts == 1 { "complex" } else { "real" };
            return Err(invalid(format!(
                "the result of {self} is {kind} here, and not {}",
                U::DTYPE
            )));
        }
        let call = Call::begin(device, "operator", U::DTYPE, count.unwrap_or(1))?;
        call.check_place(x.buffer()).map(|()| (call, count))
    }

    fn fill<T: Scalar<Real = R>, U: Scalar<Real = R>>(
        &self,
        call: &Call<'_>,
        count: Option<usize>,
        x: View<'_, T>,
        y: ViewMut<'_, U>,
    ) -> Result<()> {
        let (bench, fitting) = (self.bench(call)?, self.vectors_fitting(call));
        match count {
            None => self.stage(&bench, [1, 1], x, y)?,
            Some(count)
                if count <= fitting && x.layout().is_contiguous() && y.layout().is_contiguous() =>
            {
                self.stage(&bench, [1, count], x, y)?;
            }
            Some(count) => {
                let (x, mut y) = (x.swap_axes(0, 1)?, y.swap_axes(0, 1)?);
                let step = self.vectors_at_once(call);
                for some in (0..count).step_by(step).map(|first| first..count.min(first + step)) {
                    let (x, y) = (
                        x.clone().slice(0, some.clone(), 1)?,
                        y.view_mut().slice(0, some.clone(), 1)?,
                    );
                    self.stage(&bench, [some.len(), 1], x, y)?;
                    call.advance(some.len());
                }
            }
        }
        call.finish();
        Ok(())
    }

    /// Applies it to views whose elements, in row-major order, are `(outer, n, inner)`.
    fn stage<T: Scalar<Real = R>, U: Scalar<Real = R>>(
        &self,
        bench: &Workbench<'_, R>,
        [outer, inner]: [usize; 2],
        x: View<'_, T>,
        y: ViewMut<'_, U>,
    ) -> Result<()> {
        let (call, [rows, columns], parts) =
            (bench.call, self.shape(), self.domain().kind.parts(U::DTYPE.parts()));
        let (from, to) = ([outer, columns, inner, parts], [outer, rows, inner, U::DTYPE.parts()]);
        let mut staged: Option<Lease<'_, R>> = None;
        if !is_ready(call, &x) || parts != T::DTYPE.parts() {
            convert(call, x.clone(), staged.insert(bench.lease(&from)?).view_mut())?;
        }
        let x = staged
            .as_ref()
            .map_or_else(|| x.clone().into_parts().reshape(from), |staged| Ok(staged.view()))?;
        if is_ready(call, &y.view()) {
            return bench.set(self, x, y.into_parts().reshape(to)?);
        }
        let image = bench.image(self, x)?;
        call.transfer(image.view().joined::<U>()?.reshape(y.shape())?, y)
    }
}
