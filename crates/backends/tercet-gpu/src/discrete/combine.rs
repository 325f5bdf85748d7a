//! Element-wise operations, in as many pieces as the device needs.

use std::sync::LazyLock;

use tercet_core::contracts::{Exact, Operand};
use tercet_core::{Class, Elements, Layout, Result};

use super::words::{Words, numbered, shader};
use crate::shader::Shader;

/// The axes that the kernel handles. The host loops over any more.
const MAX_AXES: usize = 8;

/// The threads of a piece, and so the positions within it, fit an `i32`.
const MAX_THREADS: usize = 1 << 30;

/// In the order of their declaration.
const OPERATIONS: [Exact; 20] = {
    use Exact::*;
    [
        Convert,
        Add,
        Subtract,
        Multiply,
        FloorDivide,
        Remainder,
        Power,
        And,
        Or,
        Xor,
        ShiftLeft,
        ShiftRight,
        Minimum,
        Maximum,
        Less,
        LessEqual,
        Equal,
        NotEqual,
        Select,
        NextAfter,
    ]
};

static SHADER: LazyLock<Shader> =
    LazyLock::new(|| numbered(shader("combine").constant("MAX_AXES", MAX_AXES), &OPERATIONS));

fn layout_of<'a>(operand: &'a Operand<'_>) -> Option<&'a Layout> {
    match operand {
        Operand::Array(array) => Some(&array.layout),
        Operand::Positions(layout) => Some(layout),
        Operand::Constant(..) => None,
    }
}

impl Words<'_> {
    /// The axis to halve, if the work does not fit one sweep.
    fn axis_to_cut(&self, inputs: &[Operand<'_>], target: &Elements<'_>) -> Result<Option<usize>> {
        let shape = target.layout.shape();
        let long_axes = || (0..shape.len()).filter(|&axis| shape[axis] > 1);
        let arrays = inputs
            .iter()
            .filter_map(|input| if let Operand::Array(array) = input { Some(array) } else { None });
        for array in arrays.chain([target]) {
            if !self.is_in_reach(&self.span(array)?) {
                return Ok(long_axes().max_by_key(|&axis| {
                    (shape[axis] - 1) * array.layout.strides()[axis].unsigned_abs()
                }));
            }
        }
        Ok(long_axes()
            .next()
            .filter(|_| target.layout.len() > MAX_THREADS || long_axes().count() > MAX_AXES))
    }

    pub fn combine(
        &self,
        operation: Exact,
        inputs: &[Operand<'_>],
        target: &Elements<'_>,
    ) -> Result<()> {
        let Some(axis) = self.axis_to_cut(inputs, target)? else {
            return self.combine_whole(operation, inputs, target);
        };
        let extent = target.layout.shape()[axis];
        for half in [0..extent / 2, extent / 2..extent] {
            let (mut inputs, mut target) = (inputs.to_vec(), target.clone());
            target.layout = target.layout.slice(axis, half.clone(), 1)?;
            for input in &mut inputs {
                if let Operand::Array(Elements { layout, .. }) | Operand::Positions(layout) = input
                {
                    *layout = layout.slice(axis, half.clone(), 1)?;
                }
            }
            self.combine(operation, &inputs, &target)?;
        }
        Ok(())
    }

    fn combine_whole(
        &self,
        operation: Exact,
        inputs: &[Operand<'_>],
        target: &Elements<'_>,
    ) -> Result<()> {
        // A buffer cannot be bound for reading and for writing, and the spare one is never written.
        let mut windows = [self.device.memory.spare(); 4];
        let (mut starts, mut described, mut are_arrays) = ([0; 4], [[0; 4]; 3], [0; 4]);
        let output = Operand::Array(target.clone());
        for (place, operand) in inputs.iter().enumerate().chain([(3, &output)]) {
            let [class, bits] = self.kind(operand.element());
            let constant = match *operand {
                Operand::Array(ref array) => {
                    windows[place] = self.span(array)?;
                    starts[place] =
                        windows[place].shift() + array.layout.offset() - array.layout.span().start;
                    are_arrays[place] = 1;
                    0
                }
                Operand::Constant(element, word)
                    if element.class() == Class::Real && bits == 32 =>
                {
                    (f64::from_bits(word) as f32).to_bits().into()
                }
                Operand::Constant(_, word) => word,
                Operand::Positions(ref layout) => layout.offset() as u64,
            };
            if let Some(entry) = described.get_mut(place) {
                *entry = [class, bits, constant as u32 as usize, (constant >> 32) as usize];
            }
        }
        let shape = target.layout.shape();
        let axes: Vec<_> = (0..shape.len()).rev().filter(|&axis| shape[axis] > 1).collect();
        let (mut strides, mut extents) = ([[0; 4]; MAX_AXES], [[0; 4]; MAX_AXES]);
        for (slot, &axis) in axes.iter().enumerate() {
            extents[slot][0] = shape[axis];
            for (place, operand) in inputs.iter().enumerate().chain([(3, &output)]) {
                strides[slot][place] =
                    layout_of(operand).map_or(0, |layout| layout.strides()[axis] as usize);
            }
        }
        let parameters = [
            strides.as_flattened(),
            extents.as_flattened(),
            &starts,
            described.as_flattened(),
            &are_arrays,
            &self.kind(target.element),
            &[operation as usize, axes.len()],
        ];
        let is_long = matches!(operation, Exact::FloorDivide | Exact::Remainder | Exact::Power);
        self.sweep(
            &SHADER,
            &parameters.concat(),
            &windows,
            target.layout.len(),
            if is_long { 64 } else { 4 },
        )
    }
}
