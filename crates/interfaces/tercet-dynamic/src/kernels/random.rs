//! Random numbers.

use tercet::DType;
use tercet::random::{self, Stream};

use crate::array::Array;
use crate::error::{Result, refuse};
use crate::session::Site;
use crate::{with_real, with_scalar};

impl Site<'_> {
    /// Normal numbers, or real ones that are uniform between 0 and 1.
    pub fn draw(
        &self,
        is_normal: bool,
        dtype: DType,
        shape: &[usize],
        stream: Stream,
    ) -> Result<Array> {
        match (is_normal, dtype.is_complex()) {
            (true, _) => {
                with_scalar!(dtype, T => self.adopt(random::normal::<T>(&self.context, shape, stream)?))
            }
            (false, false) => {
                with_real!(dtype, R => self.adopt(random::uniform::<R>(&self.context, shape, stream)?))
            }
            (false, true) => refuse!(Value, "uniform: dtype must be float32 or float64."),
        }
    }
}
