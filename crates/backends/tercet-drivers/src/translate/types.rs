//! Types and literals.

use std::fmt::Write;

use naga::{AddressSpace, ArraySize, Handle, Literal, Scalar, ScalarKind, Type, TypeInner};
use tercet_core::Result;

use super::{Shader, outside, variant};

pub fn scalar_name(scalar: Scalar) -> Result<String> {
    let letter = match scalar.kind {
        ScalarKind::Bool => return Ok("bool".to_owned()),
        ScalarKind::Sint | ScalarKind::AbstractInt => 'i',
        ScalarKind::Uint => 'u',
        ScalarKind::Float | ScalarKind::AbstractFloat => 'f',
    };
    let name = format!("{letter}{}", 8 * scalar.width);
    if scalar.width < 4 { Err(outside(name)) } else { Ok(name) }
}

/// The shortest decimal that Rust prints reads back as the same number.
pub fn literal(literal: Literal) -> Result<String> {
    Ok(match literal {
        Literal::F64(value) => format!("({value:e})"),
        Literal::F32(value) => format!("({value:e}f)"),
        Literal::U32(value) => format!("{value}u"),
        Literal::U64(value) => format!("{value}ull"),
        Literal::I32(value) => format!("i32({}u)", value.cast_unsigned()),
        Literal::I64(value) => format!("i64({}ull)", value.cast_unsigned()),
        Literal::Bool(value) => value.to_string(),
        other => return Err(outside(variant(&other).to_lowercase())),
    })
}

impl Shader {
    pub fn inner(&self, ty: Handle<Type>) -> &TypeInner {
        &self.module.types[ty].inner
    }

    pub fn is_array(&self, ty: Handle<Type>) -> bool {
        matches!(self.inner(ty), TypeInner::Array { .. })
    }

    pub fn named(&self, ty: Handle<Type>) -> Result<String> {
        match self.inner(ty) {
            TypeInner::Struct { .. } => Ok(format!("S{}", ty.index())),
            inner => self.spelled(inner),
        }
    }

    /// The name of any type but a struct. A pointer becomes a reference.
    pub fn spelled(&self, inner: &TypeInner) -> Result<String> {
        Ok(match *inner {
            TypeInner::Scalar(scalar) | TypeInner::Atomic(scalar @ (Scalar::U32 | Scalar::I32)) => {
                scalar_name(scalar)?
            }
            TypeInner::Atomic(scalar) => {
                return Err(outside(format_args!("atomic<{}>", scalar_name(scalar)?)));
            }
            TypeInner::Vector { size, scalar } => {
                format!("Vector<{}, {}>", scalar_name(scalar)?, size as u8)
            }
            TypeInner::Array { base, size: ArraySize::Constant(len), .. } => {
                format!("Array<{}, {len}>", self.named(base)?)
            }
            TypeInner::Array { .. } => return Err(outside("an array whose size is an override")),
            TypeInner::Pointer { base, space: AddressSpace::Function | AddressSpace::Private } => {
                format!("{}&", self.named(base)?)
            }
            TypeInner::Pointer { .. } => {
                return Err(outside("a pointer into a buffer as an argument"));
            }
            _ => return Err(outside(format_args!("the type {}", variant(inner)))),
        })
    }

    /// The offset and the stride of the array without a size that ends a buffer, if there is one.
    pub fn tail(&self, ty: Handle<Type>) -> Option<(u32, u32)> {
        match self.inner(ty) {
            TypeInner::Array { size: ArraySize::Dynamic, stride, .. } => Some((0, *stride)),
            TypeInner::Struct { members, .. } => {
                let last = members.last()?;
                self.tail(last.ty).map(|(_, stride)| (last.offset, stride))
            }
            _ => None,
        }
    }

    /// A struct is declared without its tail, which is reached by its offset.
    pub fn declare_structs(&self, text: &mut String) -> Result<()> {
        for (handle, ty) in self.module.types.iter() {
            if let TypeInner::Struct { members, .. } = &ty.inner {
                let _ = write!(text, "struct S{} {{", handle.index());
                for (index, member) in members.iter().enumerate() {
                    if self.tail(member.ty).is_none() {
                        let _ = write!(text, " {} m{index};", self.named(member.ty)?);
                    }
                }
                text.push_str(" };\n");
            }
        }
        Ok(())
    }

    /// The size of a buffer's type, unless C++ would lay it out otherwise than WGSL does.
    pub fn shared_bytes(&self, ty: Handle<Type>) -> Result<usize> {
        let (size, _) = self.layout(ty)?;
        Ok(size as usize)
    }

    /// The size and the alignment in C++. A tail counts as one element.
    fn layout(&self, ty: Handle<Type>) -> Result<(u32, u32)> {
        let moved = || outside("@align or @size in a buffer");
        match self.inner(ty) {
            TypeInner::Scalar(scalar) | TypeInner::Atomic(scalar) => {
                Ok((scalar.width.into(), scalar.width.into()))
            }
            TypeInner::Vector { size: naga::VectorSize::Tri, .. } => {
                Err(outside("vec3 in a buffer"))
            }
            TypeInner::Vector { size, scalar } => {
                let bytes = u32::from(*size) * u32::from(scalar.width);
                Ok((bytes, bytes))
            }
            TypeInner::Array { base, size, .. } => {
                let len = if let ArraySize::Constant(len) = size { len.get() } else { 1 };
                self.layout(*base).map(|(bytes, alignment)| (len * bytes, alignment))
            }
            TypeInner::Struct { members, span } => {
                let (mut end, mut widest) = (0u32, 1);
                for member in members {
                    let (bytes, alignment) = self.layout(member.ty)?;
                    if end.next_multiple_of(alignment) != member.offset {
                        return Err(moved());
                    }
                    (end, widest) = (member.offset + bytes, widest.max(alignment));
                }
                if end.next_multiple_of(widest) == *span {
                    Ok((*span, widest))
                } else {
                    Err(moved())
                }
            }
            other => Err(outside(format_args!("the type {}", variant(other)))),
        }
    }
}
