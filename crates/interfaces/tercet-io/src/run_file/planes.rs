//! The saved planes, which go to the file and come back from it one at a time.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use bytemuck::cast_slice;
use rust_hdf5::{H5Dataset, H5File};
use tercet_core::{Array, Complex32, Complex64, DType, Error, Real, Result, Scalar, host_zeros};
use tercet_optics::Session;

use super::arrays::{Reader, count, fetch, malformed, patch, reserve};
use super::{Attempt, DAMAGED};

/// A number whose bytes show where the library has put an array.
const MARK: Complex32 = Complex32::new(-7.364_158e29, 5.913_027e-31);

/// The first array of a new file starts within this many bytes.
const HEAD_BYTES: u64 = 1 << 16;

/// The dataset with all rows of a member.
fn whole_name<R: Real>(session: &Session<R>) -> &'static str {
    if session.problem.chosen_modes() > 1 { "modes" } else { "field" }
}

/// The start and the extents of a row, which counts through the planes and then the members of `axes` leading axes.
pub fn place(shape: &[usize], axes: usize, row: usize) -> [Vec<usize>; 2] {
    let index = |axis: usize| row / shape[axis + 1..axes].iter().product::<usize>() % shape[axis];
    let each =
        (0..shape.len()).map(|axis| if axis < axes { (index(axis), 1) } else { (0, shape[axis]) });
    let (starts, counts) = each.unzip();
    [starts, counts]
}

/// Sets aside the datasets of the field in a file that is still empty. Returns each, with the one of all rows
/// first, and where the elements of that one start.
pub fn create<R: Real>(
    (file, path): (&H5File, &Path),
    session: &Session<R>,
    is_single: bool,
) -> Attempt<(Vec<H5Dataset>, Option<u64>)> {
    let reserve = if is_single { reserve::<Complex32> } else { reserve::<R::Complex> };
    let (root, shape) = (file.root_group(), session.field_shape());
    let whole = reserve(&root, whole_name(session), &shape)?;
    let (mut offset, mut head) = (None, Vec::new());
    if !shape.contains(&0) {
        let mark: R::Complex = MARK.convert();
        write(&whole, [&vec![0; shape.len()], &vec![1; shape.len()]], &[mark])?;
        file.flush()?;
        File::open(path)?.take(HEAD_BYTES).read_to_end(&mut head)?;
        let bytes = if is_single { bytemuck::bytes_of(&MARK) } else { bytemuck::bytes_of(&mark) };
        offset = head.windows(bytes.len()).position(|own| own == bytes).map(|at| at as u64);
    }
    let first = session.first_mode_shape(&shape).map(|shape| reserve(&root, "field", &shape));
    Ok(([whole].into_iter().chain(first.transpose()?).collect(), offset))
}

/// Writes a box in the dataset's own precision.
fn write<C: Scalar>(
    dataset: &H5Dataset,
    [starts, counts]: [&[usize]; 2],
    values: &[C],
) -> Attempt<()> {
    let patch = if dataset.element_size() == size_of::<Complex32>() {
        patch::<C, Complex32>
    } else {
        patch::<C, Complex64>
    };
    patch(dataset, starts, counts, values)
}

/// Writes one member's field at one plane.
pub fn write_row<R: Real>(
    file: &H5File,
    session: &Session<R>,
    row: usize,
    values: &[R::Complex],
) -> Attempt<()> {
    let (shape, axes) = (session.field_shape(), session.result.batch.len() + 1);
    let first = session.first_mode_shape(&shape).map(|shape| ("field", shape));
    for (name, shape) in [(whole_name(session), shape)].into_iter().chain(first) {
        let [starts, counts] = place(&shape, axes, row);
        write(&file.dataset_writer(name)?, [&starts, &counts], &values[..counts.iter().product()])?;
    }
    Ok(())
}

/// The planes of a run in its file, which are read on demand. It keeps the file open.
pub struct Planes {
    pub(super) reader: Reader,
    path: PathBuf,
    name: &'static str,
    shape: Vec<usize>,
    /// Those of the batch and of the planes.
    axes: usize,
    dtype: DType,
}

impl Planes {
    pub(super) fn new<R: Real>(reader: Reader, path: &Path, session: &Session<R>) -> Attempt<Self> {
        let (name, shape) = (whole_name(session), session.field_shape());
        let dataset = reader.file.dataset(name)?;
        let dtype = if dataset.element_size() == size_of::<Complex32>() {
            DType::Complex32
        } else {
            DType::Complex64
        };
        if reader.shape(name, dataset.element_size())? != shape
            || ![8, size_of::<R::Complex>()].contains(&dataset.element_size())
        {
            return malformed(name);
        }
        Ok(Self {
            reader,
            path: path.to_owned(),
            name,
            shape,
            axes: session.result.batch.len() + 1,
            dtype,
        })
    }

    /// The batch, the planes, the medium's shape and the times. Any modes that a capillary has chosen are all there.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The type in which they are stored.
    pub fn dtype(&self) -> DType {
        self.dtype
    }

    fn row_len(&self) -> usize {
        self.shape[self.axes..].iter().product()
    }

    pub(super) fn read_row<C: Scalar>(&self, row: usize, values: &mut [C]) -> Attempt<()> {
        let fetch =
            if self.dtype.is_double() { fetch::<C, Complex64> } else { fetch::<C, Complex32> };
        let [starts, counts] = place(&self.shape, self.axes, row);
        fetch(&self.reader.file.dataset(self.name)?, &starts, &counts, values)
    }

    fn read_rows<C: Scalar>(&self, first: usize, shape: &[usize]) -> Result<Array<C>> {
        let mut values = host_zeros(shape.iter().product())?;
        for (row, own) in values.chunks_mut(self.row_len()).enumerate() {
            self.read_row(first + row, own).map_err(|fault| fault.error(&self.path, DAMAGED))?;
        }
        Array::from_vec(values, shape)
    }

    /// The field of one member of the flattened batch at one plane.
    pub fn read<C: Scalar>(&self, member: usize, plane: usize) -> Result<Array<C>> {
        let (members, planes) =
            (self.shape[..self.axes - 1].iter().product::<usize>(), self.shape[self.axes - 1]);
        if member >= members || plane >= planes {
            return Err(Error::invalid(format!(
                "{}: it has {members} members at {planes} planes, and so no member {member} at plane {plane}.",
                self.path.display()
            )));
        }
        self.read_rows(member * planes + plane, &self.shape[self.axes..])
    }

    /// All of them.
    pub fn read_all<C: Scalar>(&self) -> Result<Array<C>> {
        self.read_rows(0, &self.shape)
    }

    /// The file and the place in it from which they lie in row-major order, unless they have been moved.
    #[doc(hidden)]
    pub fn mapping(&self) -> Option<(&Path, u64)> {
        let offset = count(&self.reader.group("progress").ok()?, "offset").ok()? as u64;
        let check = if self.dtype.is_double() {
            Self::lies_at::<Complex64>
        } else {
            Self::lies_at::<Complex32>
        };
        check(self, offset).unwrap_or(false).then_some((&self.path, offset))
    }

    /// Whether the first plane does.
    fn lies_at<C: Scalar>(&self, offset: u64) -> Attempt<bool> {
        let (mut row, mut file) = (host_zeros::<C>(self.row_len())?, File::open(&self.path)?);
        self.read_row(0, &mut row)?;
        let mut raw = host_zeros::<u8>(size_of_val(&row[..]))?;
        file.seek(SeekFrom::Start(offset))?;
        file.read_exact(&mut raw)?;
        let end =
            offset.saturating_add((self.shape.iter().product::<usize>() * size_of::<C>()) as u64);
        Ok(raw == cast_slice::<C, u8>(&row) && end <= file.metadata()?.len())
    }
}
