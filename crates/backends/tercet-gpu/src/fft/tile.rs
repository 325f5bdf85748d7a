//! How a workgroup takes its share of a pass, and the kernel for that.
//!
//! Each length has a kernel of its own. With sizes that are known only at run time, the indices cost more than the butterflies.

use std::fmt::Write;

use tercet_core::DType;

use crate::shader::Shader;
use crate::tuning::{FFT_TERMS_A_THREAD, NARROW_GROUP, SMALL_FFT_TILE};

/// Lines that lie side by side are read this many at once, which fills a memory request.
const INTERLEAVED_LINES: usize = 8;

/// A larger workgroup would leave each thread too few registers.
const MAX_THREADS: usize = 512;

/// What a workgroup has.
#[derive(Clone, Copy)]
pub struct Room {
    /// The most terms that its memory exchanges.
    pub terms: usize,
    pub threads: usize,
}

/// The lines of one workgroup.
pub struct Tile {
    len: usize,
    is_interleaved: bool,
    pub lines: usize,
    pub threads: usize,
}

/// The butterflies that make up a smooth length, in order.
fn radices(len: usize) -> Vec<usize> {
    let (mut radices, mut rest) = (Vec::new(), len);
    for radix in [8, 4, 2, 7, 5, 3] {
        while rest.is_multiple_of(radix) {
            rest /= radix;
            radices.push(radix);
        }
    }
    if radices.is_empty() { vec![1] } else { radices }
}

impl Room {
    /// The most terms in a tile of lines of this length. Of 16 slots, radix 7 fills 14.
    pub fn largest_tile(self, len: usize) -> usize {
        let held = if len.is_power_of_two() { 16 } else { 14 };
        self.terms.min(self.threads / NARROW_GROUP * NARROW_GROUP * held)
    }

    pub fn tile(self, len: usize, is_interleaved: bool) -> Tile {
        let wanted = SMALL_FFT_TILE.max(len * if is_interleaved { INTERLEAVED_LINES } else { 1 });
        let lines = 1 << (wanted.min(self.largest_tile(len)) / len).ilog2();
        let threads = |held: usize| {
            let needed = |radix: usize| (len / radix * lines).div_ceil(held / radix);
            radices(len).into_iter().map(needed).fold(1, usize::max).next_multiple_of(NARROW_GROUP)
        };
        // More threads with fewer registers each hide the latency better.
        let [few, many] = FFT_TERMS_A_THREAD.map(threads);
        let threads = if few <= self.threads.min(MAX_THREADS) { few } else { many };
        Tile { len, is_interleaved, lines, threads }
    }
}

impl Tile {
    pub fn shader(&self, dtype: DType) -> Shader {
        let radices = radices(self.len);
        let turns = |radix: usize| (self.len / radix * self.lines).div_ceil(self.threads);
        let (mut body, mut done) = (format!("load({}u);\n", radices[0]), 1);
        for (index, &radix) in radices.iter().enumerate() {
            for turn in (0..turns(radix)).filter(|_| radix > 1) {
                let _ = writeln!(body, "radix_{radix}({}u);", turn * radix);
            }
            let _ = match radices.get(index + 1) {
                Some(next) => writeln!(body, "exchange({radix}u, {done}u, {next}u);"),
                None => writeln!(body, "store({radix}u);"),
            };
            done *= radix;
        }
        // Every butterfly is compiled, and the widest has 8 terms.
        let held = radices.iter().map(|&radix| turns(radix) * radix).fold(8, usize::max);
        Shader::new("fft_pass", dtype)
            .constant("LINE", self.len)
            .constant("LINES", self.lines)
            .constant("HELD", held)
            .flag("INTERLEAVED", self.is_interleaved)
            .define(format_args!("fn transform() {{\n{body}}}"))
    }
}
