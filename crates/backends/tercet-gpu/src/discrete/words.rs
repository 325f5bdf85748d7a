//! What the kernels on words share: their types, their windows and their launches.

use std::fmt::Debug;

use tercet_core::{Call, Class, DType, ElementType, Elements, Layout, Result};

use crate::device::{Device, Sweep};
use crate::memory::{Buffer, Window};
use crate::shader::{Parameters, Shader};
use crate::tuning::WIDE_GROUP;

/// One call's way to those kernels.
pub struct Words<'a> {
    pub device: &'a Device,
    pub call: &'a Call<'a>,
}

/// A contiguous array for a later stage to read.
pub struct Intermediate {
    element: ElementType,
    layout: Layout,
    buffer: Buffer,
}

impl Intermediate {
    pub fn view(&self) -> Elements<'_> {
        Elements::on_device(self.element, self.layout.clone(), &self.buffer)
    }
}

/// Defines each variant's name, in capitals, as its place in the list.
pub fn numbered(shader: Shader, variants: &[impl Debug]) -> Shader {
    let define = |shader: Shader, (number, variant)| {
        shader.constant(&format!("{variant:?}").to_uppercase(), number)
    };
    variants.iter().enumerate().fold(shader, define)
}

/// The kernel of this name, with `wgsl/words.wgsl`.
pub fn shader(name: &'static str) -> Shader {
    let classes = [Class::Bool, Class::Unsigned, Class::Signed, Class::Real];
    numbered(Shader::new(name, DType::F32).constant("GROUP", WIDE_GROUP), &classes)
}

impl<'a> Words<'a> {
    pub fn new(device: &'a Device, call: &'a Call<'a>) -> Self {
        Self { device, call }
    }

    /// The class and the bits of a type as the device stores it.
    pub fn kind(&self, element: ElementType) -> [usize; 2] {
        let size =
            element.dtype().map_or(element.size(), |dtype| self.device.memory.stored(dtype).size());
        [element.class() as usize, 8 * size]
    }

    /// The elements that an array spans, whether or not a kernel can see them all.
    pub fn span<'v>(&self, array: &Elements<'v>) -> Result<Window<'v>> {
        self.device.memory.span(array.buffer(), array.layout.span(), array.element.carrier())
    }

    pub fn is_in_reach(&self, window: &Window<'_>) -> bool {
        window.len() * window.size() <= self.device.window_bytes()
    }

    /// The same for an array that cannot be cut into pieces.
    pub fn window<'v>(&self, array: &Elements<'v>) -> Result<Window<'v>> {
        let window = self.span(array)?;
        if !self.is_in_reach(&window) {
            return Err(self.device.too_large(
                self.call.kernel(),
                "an array",
                window.len() * window.size(),
            ));
        }
        Ok(window)
    }

    pub fn allocate(&self, element: ElementType, shape: &[usize]) -> Result<Intermediate> {
        let layout = Layout::contiguous(shape)?;
        let buffer = self
            .device
            .memory
            .take(self.call, layout.len().saturating_mul(element.carrier().size()))?;
        Ok(Intermediate { element, layout, buffer })
    }

    /// Runs independent threads, each of which moves about `moves` elements.
    pub fn sweep(
        &self,
        shader: &Shader,
        parameters: &[usize],
        windows: &[Window<'_>],
        threads: usize,
        moves: usize,
    ) -> Result<()> {
        let sweep = Sweep {
            shader,
            parameters: Parameters::new(DType::F32).words(parameters.iter().copied()),
            windows,
            threads,
            group: WIDE_GROUP,
            seconds: self.device.seconds_to_move(threads.saturating_mul(moves)),
        };
        self.device.sweep(self.call, &sweep).map(drop)
    }
}
