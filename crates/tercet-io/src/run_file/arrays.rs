//! Arrays and attributes of the four scalar types.

use bytemuck::{Pod, cast_slice};
use rust_hdf5::{H5Dataset, H5File, H5Group, H5Type, VarLenUnicode};
use tercet_core::{DType, Scalar};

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
    if !values.is_empty() {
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

/// Writes a box of an array that is there.
pub fn patch<T: Scalar>(
    dataset: &H5Dataset,
    starts: &[usize],
    counts: &[usize],
    values: &[T],
) -> Attempt<()> {
    let (starts, counts) = (extents(starts), extents(counts));
    Ok(
        stored_as!(T, H, make => dataset.write_slice(&starts, &counts, &values.iter().map(make).collect::<Vec<H>>()))?,
    )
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
    /// An array and its shape. One that claims more than the file holds is refused before it is read.
    pub fn array<T: Pod>(&self, name: &str) -> Attempt<(Vec<T>, Vec<usize>)> {
        let dataset = self.file.dataset(name)?;
        let (shape, size) = (dataset.shape()?, size_of::<T>());
        let bytes = shape.iter().try_fold(size as u64, |bytes, &extent| bytes.checked_mul(extent));
        let Some(bytes) =
            bytes.filter(|&bytes| bytes <= self.bytes && dataset.element_size() == size)
        else {
            return malformed(name);
        };
        let raw = if bytes == 0 { Vec::new() } else { dataset.read_raw_bytes()? };
        if raw.len() as u64 != bytes {
            return malformed(name);
        }
        Ok((
            bytemuck::pod_collect_to_vec(&raw),
            shape.iter().map(|&extent| extent as usize).collect(),
        ))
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
