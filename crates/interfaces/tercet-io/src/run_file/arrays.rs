//! Arrays and attributes of the four scalar types.

use std::ops::Range;
use std::path::Path;

use bytemuck::{Pod, cast_slice};
use rust_hdf5::{H5Dataset, H5File, H5Group, H5Type, VarLenUnicode};
use tercet_core::{Complex32, Complex64, DType, Scalar};

use super::{Attempt, Fault};

pub fn extents(shape: &[usize]) -> Vec<u64> {
    shape.iter().map(|&extent| extent as u64).collect()
}

pub fn malformed<T>(name: &str) -> Attempt<T> {
    Err(Fault::Content(format!("its {name} has the wrong shape, type or value")))
}

/// Runs `$body` with `$H` as the library's type for a scalar, and `$make` as the conversion to it.
macro_rules! stored_as {
    ($T:ty, $H:ident, $make:ident => $body:expr) => {{
        let parts = |value: &$T| [value.real(), value.imag()].map(tercet_core::Real::widen);
        match <$T>::DTYPE {
            DType::F32 => stored_as!(@ $H = f32, $make = |x| parts(x)[0] as f32, $body),
            DType::F64 => stored_as!(@ $H = f64, $make = |x| parts(x)[0], $body),
            DType::Complex32 => stored_as!(@ $H = rust_hdf5::Complex32,
                $make = |x| $H { re: parts(x)[0] as f32, im: parts(x)[1] as f32 }, $body),
            _ => stored_as!(@ $H = rust_hdf5::Complex64,
                $make = |x| $H { re: parts(x)[0], im: parts(x)[1] }, $body),
        }
    }};
    (@ $H:ident = $type:ty, $make:ident = $closure:expr, $body:expr) => {{
        type $H = $type;
        let $make = $closure;
        $body
    }};
}

/// An array of zeros, whose room is set aside at once.
pub fn reserve<T: Scalar>(group: &H5Group, name: &str, shape: &[usize]) -> Attempt<H5Dataset> {
    let shape = extents(shape);
    Ok(
        stored_as!(T, H, _make => group.new_dataset::<H>().shape(&shape).early_allocation().create(name))?,
    )
}

pub fn put<T: Scalar>(
    group: &H5Group,
    name: &str,
    shape: &[usize],
    values: &[T],
) -> Attempt<H5Dataset> {
    let dataset = reserve::<T>(group, name, shape)?;
    if values.len() > PART {
        patch::<T, T>(&dataset, &vec![0; shape.len()], shape, values)?;
    } else if !values.is_empty() {
        dataset.write_raw_bytes(cast_slice(values))?;
    }
    Ok(dataset)
}

pub fn put_list<T: H5Type>(
    group: &H5Group,
    name: &str,
    shape: &[usize],
    values: &[T],
) -> Attempt<H5Dataset> {
    let dataset = group.new_dataset::<T>().shape(extents(shape)).create(name)?;
    if !values.is_empty() {
        dataset.write_raw(values)?;
    }
    Ok(dataset)
}

/// A box is copied for the library in parts of at most this many elements.
const PART: usize = 1 << 17;

/// It is shown the start and the extents of such a part, and where its elements lie.
type See<'a> = dyn FnMut(&[u64], &[u64], Range<usize>) -> Attempt<()> + 'a;

/// Shows `see` each part, in row-major order.
fn in_parts(starts: &[usize], counts: &[usize], first: usize, see: &mut See<'_>) -> Attempt<()> {
    let len = counts.iter().product::<usize>();
    let Some(axis) = counts.iter().position(|&count| count > 1).filter(|_| len > PART) else {
        return see(&extents(starts), &extents(counts), first..first + len);
    };
    let (inner, mut own) = (len / counts[axis], [starts.to_vec(), counts.to_vec()]);
    let step = (PART / inner).max(1);
    (0..counts[axis]).step_by(step).try_for_each(|at| {
        (own[0][axis], own[1][axis]) = (starts[axis] + at, step.min(counts[axis] - at));
        in_parts(&own[0], &own[1], first + at * inner, see)
    })
}

/// Writes a box of an array that is there, and whose elements have the type `S`.
pub fn patch<T: Scalar, S: Scalar>(
    dataset: &H5Dataset,
    starts: &[usize],
    counts: &[usize],
    values: &[T],
) -> Attempt<()> {
    in_parts(starts, counts, 0, &mut |starts, counts, range| {
        let own: Vec<S> = values[range].iter().map(|value| value.convert()).collect();
        Ok(
            stored_as!(S, H, make => dataset.write_slice(starts, counts, &own.iter().map(make).collect::<Vec<H>>()))?,
        )
    })
}

/// Reads a box of a complex array whose elements have the type `S`.
pub fn fetch<T: Scalar, S: Scalar>(
    dataset: &H5Dataset,
    starts: &[usize],
    counts: &[usize],
    values: &mut [T],
) -> Attempt<()> {
    in_parts(starts, counts, 0, &mut |starts, counts, range| {
        let places = values[range].iter_mut();
        if S::DTYPE.is_double() {
            let found = dataset.read_slice::<rust_hdf5::Complex64>(starts, counts)?;
            places.zip(found).for_each(|(to, own)| *to = Complex64::new(own.re, own.im).convert());
        } else {
            let found = dataset.read_slice::<rust_hdf5::Complex32>(starts, counts)?;
            places.zip(found).for_each(|(to, own)| *to = Complex32::new(own.re, own.im).convert());
        }
        Ok(())
    })
}

pub fn label(dataset: &H5Dataset, units: &str) -> Attempt<()> {
    Ok(dataset.new_attr::<VarLenUnicode>().shape(()).create("units")?.write_string(units)?)
}

pub fn checksum<'a>(parts: impl IntoIterator<Item = &'a [u8]>) -> u64 {
    let mut sum = flate2::Crc::new();
    parts.into_iter().for_each(|bytes| sum.update(bytes));
    sum.sum().into()
}

/// A file that is being read.
pub struct Reader {
    pub file: H5File,
    pub bytes: u64,
}

impl Reader {
    pub fn open(path: &Path) -> Attempt<Self> {
        let bytes = std::fs::File::open(path)?.metadata()?.len();
        Ok(Self { file: H5File::options().no_locking().open(path)?, bytes })
    }

    /// That of an array with elements of this size. One that claims more than the file holds is refused.
    pub fn shape(&self, name: &str, size: usize) -> Attempt<Vec<usize>> {
        let dataset = self.file.dataset(name)?;
        let shape = dataset.shape()?;
        let bytes = shape.iter().try_fold(size as u64, |bytes, &extent| bytes.checked_mul(extent));
        if bytes.is_none_or(|bytes| bytes > self.bytes) || dataset.element_size() != size {
            return malformed(name);
        }
        Ok(shape.iter().map(|&extent| extent as usize).collect())
    }

    /// An array and its shape.
    pub fn array<T: Pod>(&self, name: &str) -> Attempt<(Vec<T>, Vec<usize>)> {
        let (dataset, shape) = (self.file.dataset(name)?, self.shape(name, size_of::<T>())?);
        let bytes = shape.iter().product::<usize>() * size_of::<T>();
        let raw = if bytes == 0 { Vec::new() } else { dataset.read_raw_bytes()? };
        if raw.len() != bytes {
            return malformed(name);
        }
        Ok((bytemuck::pod_collect_to_vec(&raw), shape))
    }

    pub fn list<T: Pod>(&self, name: &str) -> Attempt<Vec<T>> {
        Ok(self.array(name)?.0)
    }

    pub fn counts(&self, name: &str) -> Attempt<Vec<usize>> {
        Ok(self.list::<u64>(name)?.into_iter().map(|count| count as usize).collect())
    }

    /// Whether a group has another of this name.
    pub fn has_group(&self, parent: &str, name: &str) -> Attempt<bool> {
        Ok(self
            .group(parent)?
            .group_names()?
            .iter()
            .any(|own| own.rsplit('/').next() == Some(name)))
    }

    pub fn group(&self, name: &str) -> Attempt<H5Group> {
        Ok(name.split('/').try_fold(self.file.root_group(), |group, part| group.group(part))?)
    }
}

pub fn numbers(group: &H5Group, name: &str) -> Attempt<Vec<f64>> {
    Ok(group.attr(name)?.read_numeric_as()?)
}

pub fn number(group: &H5Group, name: &str) -> Attempt<f64> {
    numbers(group, name)?.first().copied().map_or_else(|| malformed(name), Ok)
}

pub fn count(group: &H5Group, name: &str) -> Attempt<usize> {
    Ok(group.attr(name)?.read_numeric::<u64>()? as usize)
}
