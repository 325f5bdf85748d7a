//! Strided copies and fills.

use tercet_core::contracts::StridedCopy;
use tercet_core::{AnyView, Call, Layout, Result, Scalar, ViewMut, with_view};

use crate::Gpu;
use crate::device::{Device, Launch};
use crate::memory::Window;
use crate::shader::{Parameters, Shader, real_name};
use crate::tuning::WIDE_GROUP;

/// The axes that the kernel handles. The host loops over any more.
const MAX_AXES: usize = 8;

/// One side of a copy: a layout, and the window over its span.
#[derive(Clone)]
struct Side<'a> {
    layout: Layout,
    window: Window<'a>,
}

impl<T: Scalar> StridedCopy<T> for Gpu {
    fn copy(&self, call: &Call<'_>, source: AnyView<'_>, target: ViewMut<'_, T>) -> Result<()> {
        let memory = &self.device.memory;
        let (from, window, layout) = with_view!(&source, view => (memory.stored(view.dtype()), memory.window(view)?, view.layout()));
        let shader = Shader::new("copy", memory.stored(T::DTYPE))
            .constant("GROUP", WIDE_GROUP)
            .constant("MAX_AXES", MAX_AXES)
            .constant("SOURCE_PARTS", 1 + usize::from(from.is_complex()))
            .define(format_args!("alias SourceReal = {};", real_name(from)));
        let [reading, writing] = Layout::merge_axes(layout, target.layout());
        let sides = [
            Side { layout: reading, window },
            Side { layout: writing, window: memory.window(&target.view())? },
        ];
        copy_pieces(&self.device, call, &shader, &sides)
    }

    fn fill(&self, call: &Call<'_>, value: T, target: ViewMut<'_, T>) -> Result<()> {
        let (device, target) = (&*self.device, target.view());
        let (dtype, whole) = (device.memory.stored(T::DTYPE), device.memory.window(&target)?);
        let shader = &Shader::new("fill", dtype).constant("GROUP", WIDE_GROUP);
        let step = (device.window_bytes() / dtype.size()).min(device.max_threads(WIDE_GROUP));
        (0..whole.len()).step_by(step).try_for_each(|first| {
            let window = whole.part(first..whole.len().min(first + step));
            let parameters = Parameters::new(dtype)
                .scalar(value.convert())
                .words([window.shift(), window.len()]);
            let seconds = device.seconds_to_move(window.len());
            device.launch(
                call,
                &Launch {
                    shader,
                    parameters,
                    windows: &[window],
                    groups: window.len().div_ceil(WIDE_GROUP),
                    seconds,
                },
            )
        })
    }
}

impl<'a> Side<'a> {
    fn half(&self, axis: usize, second: bool) -> Result<Self> {
        let extent = self.layout.shape()[axis];
        let layout =
            self.layout.slice(axis, if second { extent / 2..extent } else { 0..extent / 2 }, 1)?;
        let (origin, span) = (self.layout.span().start, layout.span());
        Ok(Self { window: self.window.part(span.start - origin..span.end - origin), layout })
    }

    /// The index of element `(0, 0, …)` within the binding.
    fn start(&self) -> usize {
        self.window.shift() + self.layout.offset() - self.layout.span().start
    }
}

/// Halves the copy until it fits one launch.
fn copy_pieces(
    device: &Device,
    call: &Call<'_>,
    shader: &Shader,
    sides @ [source, target]: &[Side<'_>; 2],
) -> Result<()> {
    let (shape, count) = (target.layout.shape(), target.layout.len());
    let long_axes = || (0..shape.len()).rev().filter(|&axis| shape[axis] > 1);
    let too_wide =
        sides.iter().find(|side| side.window.len() * side.window.size() > device.window_bytes());
    let split = match too_wide {
        Some(side) => long_axes()
            .max_by_key(|&axis| (shape[axis] - 1) * side.layout.strides()[axis].unsigned_abs()),
        None if count > device.max_threads(WIDE_GROUP) || long_axes().count() > MAX_AXES => {
            long_axes().next_back()
        }
        None => None,
    };
    if let Some(axis) = split {
        return [false, true].into_iter().try_for_each(|second| {
            copy_pieces(
                device,
                call,
                shader,
                &[source.half(axis, second)?, target.half(axis, second)?],
            )
        });
    }
    let describe = |axis: usize| {
        [
            shape[axis],
            source.layout.strides()[axis] as usize,
            target.layout.strides()[axis] as usize,
            0,
        ]
    };
    let axes = long_axes().flat_map(describe).chain(std::iter::repeat(0)).take(4 * MAX_AXES);
    let parameters = Parameters::new(tercet_core::DType::F32).words(axes).words([
        long_axes().count(),
        count,
        source.start(),
        target.start(),
    ]);
    let seconds = device.seconds_to_move(count);
    device.launch(
        call,
        &Launch {
            shader,
            parameters,
            windows: &[source.window, target.window],
            groups: count.div_ceil(WIDE_GROUP),
            seconds,
        },
    )
}
