//! Integers, comparisons, order and indices.
//!
//! Elements of any type are widened to 64 bits, a block at a time and within the first cache. So each
//! operation is one short loop that the compiler vectorises, and not one for each type.

mod combine;
mod fold;
mod moves;
mod sort;
mod words;

use tercet_core::contracts::{Discrete, Exact, Fold, Operand, Order};
use tercet_core::{Call, Elements, ElementsMut, Result};

use crate::Cpu;

impl Discrete for Cpu {
    fn combine(
        &self,
        call: &Call<'_>,
        operation: Exact,
        inputs: &[Operand<'_>],
        target: ElementsMut<'_>,
    ) -> Result<()> {
        combine::run(self, call, operation, inputs, target)
    }

    fn fold(
        &self,
        call: &Call<'_>,
        fold: Fold,
        source: Elements<'_>,
        target: ElementsMut<'_>,
    ) -> Result<()> {
        fold::run(self, call, fold, &source, target)
    }

    fn running_sum(
        &self,
        call: &Call<'_>,
        source: Elements<'_>,
        target: ElementsMut<'_>,
    ) -> Result<()> {
        fold::running_sum(self, call, &source, target)
    }

    fn sort(
        &self,
        call: &Call<'_>,
        order: Order,
        source: Elements<'_>,
        target: ElementsMut<'_>,
    ) -> Result<()> {
        sort::run(self, call, order, &source, target)
    }

    fn pick(
        &self,
        call: &Call<'_>,
        source: Elements<'_>,
        indices: Elements<'_>,
        target: ElementsMut<'_>,
    ) -> Result<()> {
        moves::pick(self, call, &source, bytemuck::cast_slice(indices.bytes()?), target)
    }

    fn put(
        &self,
        call: &Call<'_>,
        source: Elements<'_>,
        indices: Elements<'_>,
        _: bool,
        target: ElementsMut<'_>,
    ) -> Result<()> {
        moves::put(self, call, &source, bytemuck::cast_slice(indices.bytes()?), target)
    }

    fn nonzero(&self, call: &Call<'_>, mask: Elements<'_>, target: ElementsMut<'_>) -> Result<()> {
        moves::nonzero(self, call, mask.bytes()?, bytemuck::cast_slice_mut(target.into_bytes()?))
    }
}
