//! Integers, comparisons, order and indices, an element at a time and in 128 bits.

use std::cmp::Ordering;

use tercet_core::contracts::{Discrete, Exact, Fold, Operand, Order};
use tercet_core::{Call, Class, ElementType, Elements, ElementsMut, Result};

use crate::Serial;

const ELEMENTS_BETWEEN_POLLS: usize = 1 << 14;

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Value {
    Whole(i128),
    Real(f64),
}

use Value::{Real, Whole};

impl Value {
    fn whole(self) -> i128 {
        match self {
            Whole(value) => value,
            Real(value) => value as i128,
        }
    }

    fn is_nan(self) -> bool {
        matches!(self, Real(value) if value.is_nan())
    }

    fn order(self, other: Self) -> Ordering {
        self.partial_cmp(&other).unwrap_or(self.is_nan().cmp(&other.is_nan()))
    }
}

fn read(element: ElementType, memory: &[u8], position: usize) -> Value {
    use bytemuck::pod_read_unaligned as from;
    let bytes = &memory[position * element.size()..][..element.size()];
    match element {
        ElementType::Bool => Whole((bytes[0] != 0).into()),
        ElementType::I8 => Whole(from::<i8>(bytes).into()),
        ElementType::I16 => Whole(from::<i16>(bytes).into()),
        ElementType::I32 => Whole(from::<i32>(bytes).into()),
        ElementType::I64 => Whole(from::<i64>(bytes).into()),
        ElementType::U8 => Whole(bytes[0].into()),
        ElementType::U16 => Whole(from::<u16>(bytes).into()),
        ElementType::U32 => Whole(from::<u32>(bytes).into()),
        ElementType::U64 => Whole(from::<u64>(bytes).into()),
        ElementType::F32 => Real(from::<f32>(bytes).into()),
        _ => Real(from(bytes)),
    }
}

fn write(element: ElementType, memory: &mut [u8], position: usize, value: Value) {
    let mut set =
        |bytes: &[u8]| memory[position * bytes.len()..][..bytes.len()].copy_from_slice(bytes);
    match (element, value) {
        (ElementType::Bool, _) => set(&[u8::from(value != Whole(0) && value != Real(0.0))]),
        (ElementType::F32, Whole(value)) => set(&(value as f32).to_ne_bytes()),
        (ElementType::F32, Real(value)) => set(&(value as f32).to_ne_bytes()),
        (ElementType::F64, Whole(value)) => set(&(value as f64).to_ne_bytes()),
        (ElementType::F64, Real(value)) => set(&value.to_ne_bytes()),
        _ => match element.size() {
            1 => set(&[value.whole() as u8]),
            2 => set(&(value.whole() as u16).to_ne_bytes()),
            4 => set(&(value.whole() as u32).to_ne_bytes()),
            _ => set(&(value.whole() as u64).to_ne_bytes()),
        },
    }
}

fn value_at(input: &Operand<'_>, index: usize) -> Result<Value> {
    Ok(match *input {
        Operand::Array(ref array) => {
            read(array.element, array.clone().into_memory()?, array.layout.position(index))
        }
        Operand::Constant(element, bits) => match element.class() {
            Class::Real => Real(f64::from_bits(bits)),
            Class::Signed => Whole(bits.cast_signed().into()),
            _ => Whole(bits.into()),
        },
        Operand::Positions(ref layout) => Whole(layout.position(index) as i128),
    })
}

fn floor_divide(a: i128, b: i128) -> i128 {
    if b < 0 { (-a).div_euclid(-b) } else { a.div_euclid(b) }
}

fn power(base: i128, exponent: i128) -> i128 {
    if exponent <= 0 {
        return 1;
    }
    let root = power(base, exponent / 2);
    root.wrapping_mul(root).wrapping_mul(if exponent % 2 == 1 { base } else { 1 })
}

fn apply(operation: Exact, element: ElementType, [x, y, z]: [Value; 3]) -> Value {
    let (a, b) = (x.whole(), y.whole());
    let shift = if (0..64).contains(&b) { b } else { 64 };
    Whole(match operation {
        Exact::Convert => return x,
        Exact::Select => return if a != 0 { y } else { z },
        Exact::NextAfter => {
            return match (x, y) {
                (Real(x), Real(y)) if element == ElementType::F32 => {
                    Real(libm::nextafterf(x as f32, y as f32).into())
                }
                (Real(x), Real(y)) => Real(libm::nextafter(x, y)),
                _ => x,
            };
        }
        Exact::Add => a + b,
        Exact::Subtract => a - b,
        Exact::Multiply => a.wrapping_mul(b),
        Exact::FloorDivide | Exact::Remainder if b == 0 => 0,
        Exact::FloorDivide => floor_divide(a, b),
        Exact::Remainder => a - b * floor_divide(a, b),
        Exact::Power => power(a, b),
        Exact::And => a & b,
        Exact::Or => a | b,
        Exact::Xor => a ^ b,
        Exact::ShiftLeft => a << shift,
        Exact::ShiftRight => a >> shift,
        Exact::Minimum => a.min(b),
        Exact::Maximum => a.max(b),
        Exact::Less => (x < y).into(),
        Exact::LessEqual => (x <= y).into(),
        Exact::Equal => (x == y).into(),
        Exact::NotEqual => (x != y).into(),
    })
}

fn for_each(
    call: &Call<'_>,
    count: usize,
    mut visit: impl FnMut(usize) -> Result<()>,
) -> Result<()> {
    (0..count).try_for_each(|index| {
        if index.is_multiple_of(ELEMENTS_BETWEEN_POLLS) {
            call.poll()?;
        }
        visit(index)
    })
}

fn index_at(indices: &[u8], place: usize) -> usize {
    read(ElementType::I64, indices, place).whole() as usize
}

impl Discrete for Serial {
    fn combine(
        &self,
        call: &Call<'_>,
        operation: Exact,
        inputs: &[Operand<'_>],
        target: ElementsMut<'_>,
    ) -> Result<()> {
        let (element, layout) = (target.element, target.layout.clone());
        let memory = target.into_memory()?;
        for_each(call, layout.len(), |index| {
            let mut values = [Whole(0); 3];
            for (value, input) in values.iter_mut().zip(inputs) {
                *value = value_at(input, index)?;
            }
            write(element, memory, layout.position(index), apply(operation, element, values));
            Ok(())
        })
    }

    fn fold(
        &self,
        call: &Call<'_>,
        fold: Fold,
        source: Elements<'_>,
        target: ElementsMut<'_>,
    ) -> Result<()> {
        let [outer, len, inner] = source.extents();
        let element = target.element;
        let (from, to) = (source.bytes()?, target.into_bytes()?);
        for_each(call, outer * inner, |column| {
            let at = |j: usize| {
                read(source.element, from, (column / inner * len + j) * inner + column % inner)
            };
            let better = if matches!(fold, Fold::Min | Fold::ArgMin) {
                Ordering::Less
            } else {
                Ordering::Greater
            };
            let (mut sum, mut best) = (0_i128, 0);
            for_each(call, len, |j| {
                sum = sum.wrapping_add(at(j).whole());
                if !at(best).is_nan() && (at(j).is_nan() || at(j).order(at(best)) == better) {
                    best = j;
                }
                Ok(())
            })?;
            let result = match fold {
                Fold::Sum => Whole(sum),
                Fold::Min | Fold::Max => at(best),
                Fold::ArgMin | Fold::ArgMax => Whole(best as i128),
            };
            write(element, to, column, result);
            Ok(())
        })
    }

    fn running_sum(
        &self,
        call: &Call<'_>,
        source: Elements<'_>,
        target: ElementsMut<'_>,
    ) -> Result<()> {
        let [_, len, inner] = source.extents();
        let (from, to) = (source.bytes()?, target.into_bytes()?);
        for_each(call, source.layout.len(), |index| {
            let is_first = (index / inner).is_multiple_of(len);
            let before = if is_first { 0 } else { read(source.element, to, index - inner).whole() };
            write(
                source.element,
                to,
                index,
                Whole(before + read(source.element, from, index).whole()),
            );
            Ok(())
        })
    }

    fn sort(
        &self,
        call: &Call<'_>,
        order: Order,
        source: Elements<'_>,
        target: ElementsMut<'_>,
    ) -> Result<()> {
        let [rows, len] = source.extents();
        let element = target.element;
        let (from, to) = (source.bytes()?, target.into_bytes()?);
        for row in 0..rows {
            call.poll()?;
            let at = |j: usize| read(source.element, from, row * len + j);
            let mut indices: Vec<_> = (0..len).collect();
            indices.sort_by(|&i, &j| {
                if order.is_descending { at(j).order(at(i)) } else { at(i).order(at(j)) }
            });
            for (place, j) in indices.into_iter().enumerate() {
                write(
                    element,
                    to,
                    row * len + place,
                    if order.gives_indices { Whole(j as i128) } else { at(j) },
                );
            }
        }
        Ok(())
    }

    fn pick(
        &self,
        call: &Call<'_>,
        source: Elements<'_>,
        indices: Elements<'_>,
        target: ElementsMut<'_>,
    ) -> Result<()> {
        let ([outer, len, inner], count) = (source.extents(), indices.layout.len());
        let width = inner * source.element.size();
        let (from, indices, to) = (source.bytes()?, indices.bytes()?, target.into_bytes()?);
        for_each(call, outer * count, |row| {
            let picked = row / count * len + index_at(indices, row % count);
            to[row * width..][..width].copy_from_slice(&from[picked * width..][..width]);
            Ok(())
        })
    }

    fn put(
        &self,
        call: &Call<'_>,
        source: Elements<'_>,
        indices: Elements<'_>,
        _: bool,
        target: ElementsMut<'_>,
    ) -> Result<()> {
        let ([outer, len, inner], count) = (target.extents(), indices.layout.len());
        let width = inner * source.element.size();
        let (from, indices, to) = (source.bytes()?, indices.bytes()?, target.into_bytes()?);
        for_each(call, outer * count, |row| {
            let replaced = row / count * len + index_at(indices, row % count);
            to[replaced * width..][..width].copy_from_slice(&from[row * width..][..width]);
            Ok(())
        })
    }

    fn nonzero(&self, call: &Call<'_>, mask: Elements<'_>, target: ElementsMut<'_>) -> Result<()> {
        let (mask, to) = (mask.bytes()?, target.into_bytes()?);
        let mut places = 0..to.len() / size_of::<i64>();
        for_each(call, mask.len(), |index| {
            if let Some(place) = (mask[index] != 0).then(|| places.next()).flatten() {
                write(ElementType::I64, to, place, Whole(index as i128));
            }
            Ok(())
        })
    }
}
