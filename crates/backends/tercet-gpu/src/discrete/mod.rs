//! Integers, comparisons, order and indices, on words of 32 bits.

mod combine;
mod fold;
mod moves;
mod sort;
mod words;

use tercet_core::contracts::{Discrete, Exact, Fold, Operand, Order};
use tercet_core::{Call, Elements, ElementsMut, Result};

use crate::Gpu;
use words::Words;

impl Discrete for Gpu {
    fn combine(
        &self,
        call: &Call<'_>,
        operation: Exact,
        inputs: &[Operand<'_>],
        target: ElementsMut<'_>,
    ) -> Result<()> {
        Words::new(&self.device, call).combine(operation, inputs, &target.view())
    }

    fn fold(
        &self,
        call: &Call<'_>,
        fold: Fold,
        source: Elements<'_>,
        target: ElementsMut<'_>,
    ) -> Result<()> {
        Words::new(&self.device, call).fold(fold, &source, None, &target.view())
    }

    fn running_sum(
        &self,
        call: &Call<'_>,
        source: Elements<'_>,
        target: ElementsMut<'_>,
    ) -> Result<()> {
        Words::new(&self.device, call).running_sum(&source, &target.view())
    }

    fn sort(
        &self,
        call: &Call<'_>,
        order: Order,
        source: Elements<'_>,
        target: ElementsMut<'_>,
    ) -> Result<()> {
        Words::new(&self.device, call).sort(order, &source, &target.view())
    }

    fn pick(
        &self,
        call: &Call<'_>,
        source: Elements<'_>,
        indices: Elements<'_>,
        target: ElementsMut<'_>,
    ) -> Result<()> {
        Words::new(&self.device, call).pick(&source, &indices, &target.view())
    }

    fn put(
        &self,
        call: &Call<'_>,
        source: Elements<'_>,
        indices: Elements<'_>,
        are_distinct: bool,
        target: ElementsMut<'_>,
    ) -> Result<()> {
        Words::new(&self.device, call).put(&source, &indices, are_distinct, &target.view())
    }

    fn nonzero(&self, call: &Call<'_>, mask: Elements<'_>, target: ElementsMut<'_>) -> Result<()> {
        Words::new(&self.device, call).nonzero(&mask, &target.view())
    }
}
