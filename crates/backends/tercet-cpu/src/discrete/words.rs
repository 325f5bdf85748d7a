//! Elements as words of 64 bits: an integer is extended, and a real is the bits of an `f64`.

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use tercet_core::{Class, ElementType, Run};

/// Words that are worked on together. Four such blocks fill half of the first cache.
pub const BLOCK: usize = 512;

const INFINITY: i64 = f64::INFINITY.to_bits() as i64;

#[inline(always)]
pub fn real(word: i64) -> f64 {
    f64::from_bits(word as u64)
}

#[inline(always)]
pub fn bits(value: f64) -> i64 {
    value.to_bits() as i64
}

/// Neighbouring positions.
pub fn adjacent(start: usize, len: usize) -> Run {
    Run { start, len, stride: 1 }
}

#[inline(always)]
fn widen<E: Pod>(memory: &[u8], run: Run, words: &mut [i64], word: impl Fn(E) -> i64) {
    let data: &[E] = cast_slice(memory);
    match run.stride {
        0 => words.fill(word(data[run.start])),
        1 => words
            .iter_mut()
            .zip(&data[run.start..][..run.len])
            .for_each(|(slot, &value)| *slot = word(value)),
        _ => words.iter_mut().zip(run.positions()).for_each(|(slot, at)| *slot = word(data[at])),
    }
}

#[inline(always)]
pub fn load(element: ElementType, memory: &[u8], run: Run, words: &mut [i64]) {
    match element {
        ElementType::Bool => widen(memory, run, words, |value: u8| (value != 0).into()),
        ElementType::I8 => widen::<i8>(memory, run, words, i64::from),
        ElementType::I16 => widen::<i16>(memory, run, words, i64::from),
        ElementType::I32 => widen::<i32>(memory, run, words, i64::from),
        ElementType::U8 => widen::<u8>(memory, run, words, i64::from),
        ElementType::U16 => widen::<u16>(memory, run, words, i64::from),
        ElementType::U32 => widen::<u32>(memory, run, words, i64::from),
        ElementType::F32 => widen(memory, run, words, |value: f32| bits(value.into())),
        _ => widen(memory, run, words, |word: i64| word),
    }
}

/// The words of a run: in place if they lie there as such, and else in `room`.
#[inline(always)]
pub fn read<'a>(
    element: ElementType,
    memory: &'a [u8],
    run: Run,
    room: &'a mut [i64],
) -> &'a [i64] {
    if element.size() == 8 && run.stride == 1 {
        return &cast_slice(memory)[run.start..][..run.len];
    }
    load(element, memory, run, &mut room[..run.len]);
    &room[..run.len]
}

#[inline(always)]
fn narrow<E: Pod>(memory: &mut [u8], run: Run, words: &[i64], value: impl Fn(i64) -> E) {
    let data: &mut [E] = cast_slice_mut(memory);
    match run.stride {
        1 => data[run.start..][..run.len]
            .iter_mut()
            .zip(words)
            .for_each(|(slot, &word)| *slot = value(word)),
        _ => run.positions().zip(words).for_each(|(at, &word)| data[at] = value(word)),
    }
}

#[inline(always)]
pub fn store(element: ElementType, memory: &mut [u8], run: Run, words: &[i64]) {
    match element.size() {
        4 if element == ElementType::F32 => narrow(memory, run, words, |word| real(word) as f32),
        1 => narrow(memory, run, words, |word| word as u8),
        2 => narrow(memory, run, words, |word| word as u16),
        4 => narrow(memory, run, words, |word| word as u32),
        _ => narrow(memory, run, words, |word| word),
    }
}

/// The key of every NaN.
pub const LAST: i64 = i64::MAX;

/// A signed number that is ordered as the element is. Both zeros have the key 0.
#[inline(always)]
pub fn key(class: Class, word: i64) -> i64 {
    match class {
        Class::Unsigned => word ^ i64::MIN,
        Class::Real if word & i64::MAX > INFINITY => LAST,
        Class::Real if word < 0 => -(word & i64::MAX),
        _ => word,
    }
}

/// An element that has this key.
#[inline(always)]
pub fn word_of(class: Class, key: i64) -> i64 {
    match class {
        Class::Unsigned => key ^ i64::MIN,
        Class::Real if key < 0 => -key | i64::MIN,
        _ => key,
    }
}
