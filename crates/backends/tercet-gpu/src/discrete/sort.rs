//! A merge sort, in which every element finds its own place by bisection.

use std::sync::LazyLock;

use tercet_core::contracts::Order;
use tercet_core::{ElementType, Elements, Result};

use super::words::{Words, numbered, shader};
use crate::shader::Shader;

#[derive(Clone, Copy, Debug)]
enum Stage {
    Enter,
    Merge,
    Indices,
    Values,
}

/// A key of two words, and an index.
const WORDS_IN_AN_ENTRY: usize = 3;

static SHADER: LazyLock<Shader> = LazyLock::new(|| {
    numbered(shader("sort"), &[Stage::Enter, Stage::Merge, Stage::Indices, Stage::Values])
});

impl Words<'_> {
    pub fn sort(&self, order: Order, source: &Elements<'_>, target: &Elements<'_>) -> Result<()> {
        let [rows, len] = source.extents();
        let together = (self.device.window_bytes() / (4 * WORDS_IN_AN_ENTRY * len)).max(1);
        for first in (0..rows).step_by(together) {
            let (mut source, mut target) = (source.clone(), target.clone());
            for array in [&mut source, &mut target] {
                array.layout = array.layout.slice(0, first..rows.min(first + together), 1)?;
            }
            self.sort_rows(order, &source, &target)?;
        }
        Ok(())
    }

    fn sort_rows(&self, order: Order, source: &Elements<'_>, target: &Elements<'_>) -> Result<()> {
        let [rows, len] = source.extents();
        let room = || self.allocate(ElementType::U32, &[rows, len, WORDS_IN_AN_ENTRY]);
        let (one, other) = (room()?, room()?);
        let (mut entries, mut spare) = (self.window(&one.view())?, self.window(&other.view())?);
        let (read, written) = (self.window(source)?, self.window(target)?);
        let [class, bits] = self.kind(source.element);
        let run = |stage: Stage, width: usize, from, to| {
            let parameters = [
                class,
                bits,
                stage as usize,
                order.is_descending.into(),
                len,
                width,
                read.shift(),
                written.shift(),
            ];
            self.sweep(
                &SHADER,
                &parameters,
                &[read, from, to],
                rows * len,
                6 + 2 * width.ilog2() as usize,
            )
        };
        run(Stage::Enter, 1, read, entries)?;
        for width in (0..).map(|level| 1 << level).take_while(|&width| width < len) {
            run(Stage::Merge, width, entries, spare)?;
            std::mem::swap(&mut entries, &mut spare);
        }
        run(if order.gives_indices { Stage::Indices } else { Stage::Values }, 1, entries, written)
    }
}
