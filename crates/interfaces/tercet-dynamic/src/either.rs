//! A value whose precision is known only at run time.

use std::any::Any;

use tercet::{DType, Real};

use crate::error::{Result, refuse};

/// An operator or the like, in either precision.
pub struct Either {
    value: Box<dyn Any + Send + Sync>,
    /// The real type of its precision.
    pub real: DType,
}

impl Either {
    /// Holds a value whose precision is `R`.
    pub fn new<R: Real>(value: impl Any + Send + Sync) -> Self {
        Self { value: Box::new(value), real: R::DTYPE }
    }

    /// The value, unless it has the other precision.
    pub fn get<V: Any>(&self) -> Result<&V> {
        let Some(value) = self.value.downcast_ref() else {
            refuse!(Type, "an operator is in {}, unlike the rest.", self.real);
        };
        Ok(value)
    }
}
