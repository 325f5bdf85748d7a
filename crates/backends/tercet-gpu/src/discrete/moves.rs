//! Picking and putting by indices on the device, and the indices of a mask.

use std::sync::LazyLock;

use tercet_core::contracts::Order;
use tercet_core::{DType, ElementType, Elements, Result};

use super::words::Words;
use crate::memory::Window;
use crate::shader::Shader;
use crate::tuning::WIDE_GROUP;

#[derive(Clone, Copy)]
enum Mode {
    Pick,
    Put,
    PutLast,
    Nonzero,
}

static SHADER: LazyLock<Shader> = LazyLock::new(|| {
    let modes = [
        ("PICK", Mode::Pick),
        ("PUT", Mode::Put),
        ("PUT_LAST", Mode::PutLast),
        ("NONZERO", Mode::Nonzero),
    ];
    let shader = Shader::new("moves", DType::F32).constant("GROUP", WIDE_GROUP);
    modes.into_iter().fold(shader, |shader, (name, mode)| shader.constant(name, mode as usize))
});

fn first_word(window: &Window<'_>) -> usize {
    window.shift() * window.size() / 4
}

impl Words<'_> {
    /// The arrays are the source, the indices, their order and the target. `indexed` is the shape that the indices refer to.
    fn carry(&self, mode: Mode, indexed: [usize; 3], arrays: [&Elements<'_>; 4]) -> Result<()> {
        let [source, indices, order, target] = arrays.map(|array| self.window(array));
        let windows @ [source, indices, _, target] = [source?, indices?, order?, target?];
        let [outer, len, inner] = indexed;
        let inner = inner * source.size() / 4;
        let parameters = [
            mode as usize,
            len,
            indices.len(),
            inner,
            first_word(&source),
            first_word(&indices),
            first_word(&target),
        ];
        let threads =
            if matches!(mode, Mode::Nonzero) { len } else { outer * indices.len() * inner };
        self.sweep(&SHADER, &parameters, &windows, threads, 3)
    }

    pub fn pick(
        &self,
        source: &Elements<'_>,
        indices: &Elements<'_>,
        target: &Elements<'_>,
    ) -> Result<()> {
        self.carry(Mode::Pick, source.extents(), [source, indices, indices, target])
    }

    pub fn put(
        &self,
        source: &Elements<'_>,
        indices: &Elements<'_>,
        are_distinct: bool,
        target: &Elements<'_>,
    ) -> Result<()> {
        if are_distinct {
            return self.carry(Mode::Put, target.extents(), [source, indices, indices, target]);
        }
        let row = [1, indices.layout.len()];
        let order = self.allocate(ElementType::I64, &row)?;
        self.sort(
            Order { gives_indices: true, ..Order::default() },
            &indices.clone().reshape(row)?,
            &order.view(),
        )?;
        self.carry(Mode::PutLast, target.extents(), [source, indices, &order.view(), target])
    }

    pub fn nonzero(&self, mask: &Elements<'_>, target: &Elements<'_>) -> Result<()> {
        let column = [1, mask.layout.len(), 1];
        let counts = self.allocate(ElementType::I64, &column)?;
        let counts = counts.view();
        self.running_sum(&mask.clone().reshape(column)?, &counts)?;
        self.carry(Mode::Nonzero, column, [&counts, &counts, &counts, target])
    }
}
