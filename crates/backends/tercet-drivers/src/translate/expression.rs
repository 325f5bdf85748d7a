//! Values and places. An operation on vectors is written out for each component.

use naga::proc::TypeResolution;
use naga::valid::FunctionInfo;
use naga::{
    AddressSpace, ArraySize, Expression, GlobalVariable, Handle, MathFunction, RelationalFunction,
    Scalar, TypeInner,
};
use tercet_core::Result;

use super::types::literal;
use super::{Shader, constness, list, operation, outside, variant};

pub type Id = Handle<Expression>;

/// The expressions of one function, or those of the module's constants.
pub struct Scope<'a> {
    pub shader: &'a Shader,
    pub expressions: &'a naga::Arena<Expression>,
    info: Option<&'a FunctionInfo>,
    /// Whether each has been computed into a variable of its own.
    pub computed: Vec<bool>,
}

impl<'a> Scope<'a> {
    pub fn global(shader: &'a Shader) -> Self {
        Self {
            shader,
            expressions: &shader.module.global_expressions,
            info: None,
            computed: vec![],
        }
    }

    pub fn of(shader: &'a Shader, function: &'a naga::Function, info: &'a FunctionInfo) -> Self {
        let expressions = &function.expressions;
        Self { shader, expressions, info: Some(info), computed: vec![false; expressions.len()] }
    }

    fn resolution(&self, id: Id) -> &'a TypeResolution {
        self.info.map_or_else(|| &self.shader.info[id], |info| &info[id].ty)
    }

    pub fn ty(&self, id: Id) -> &'a TypeInner {
        self.resolution(id).inner_with(&self.shader.module.types)
    }

    pub fn type_name(&self, id: Id) -> Result<String> {
        match self.resolution(id) {
            TypeResolution::Handle(ty) => self.shader.named(*ty),
            TypeResolution::Value(inner) => self.shader.spelled(inner),
        }
    }

    fn scalar(&self, id: Id) -> Result<Scalar> {
        match *self.ty(id) {
            TypeInner::Scalar(scalar) | TypeInner::Vector { scalar, .. } => Ok(scalar),
            ref other => Err(outside(format_args!("the type {}", variant(other)))),
        }
    }

    /// The components of a vector, or 1.
    fn width(&self, id: Id) -> usize {
        if let TypeInner::Vector { size, .. } = *self.ty(id) { size as usize } else { 1 }
    }

    /// One component of a vector, or a scalar itself.
    fn lane(&self, id: Id, lane: usize) -> Result<String> {
        let value = self.value(id)?;
        Ok(if self.width(id) > 1 { format!("{value}.c[{lane}]") } else { value })
    }

    fn lanes(&self, id: Id) -> Result<Vec<String>> {
        (0..self.width(id)).map(|lane| self.lane(id, lane)).collect()
    }

    /// A value of the type of `id`, from each of its components.
    fn by_lanes(&self, id: Id, each: impl Fn(usize) -> Result<String>) -> Result<String> {
        match self.width(id) {
            1 => Ok(format!("({})", each(0)?)),
            width => self.composed(id, (0..width).map(each).collect::<Result<_>>()?),
        }
    }

    fn composed(&self, id: Id, parts: Vec<String>) -> Result<String> {
        let (name, parts) = (self.type_name(id)?, list(parts));
        Ok(match self.ty(id) {
            TypeInner::Struct { .. } => format!("{name}{{{parts}}}"),
            _ => format!("{name}{{{{{parts}}}}}"),
        })
    }

    /// A text that can stand as any operand. For a pointer it is the place itself.
    pub fn value(&self, id: Id) -> Result<String> {
        if self.computed.get(id.index()) == Some(&true) {
            return Ok(format!("e{}", id.index()));
        }
        let shader = self.shader;
        match self.expressions[id] {
            Expression::Literal(value) => literal(value),
            Expression::Constant(handle) => match &shader.module.constants[handle] {
                table if self.info.is_some() && shader.is_array(table.ty) => {
                    Ok(format!("k{}", handle.index()))
                }
                constant => Scope::global(shader).value(constant.init),
            },
            Expression::ZeroValue(ty) => Ok(format!("{}{{}}", shader.named(ty)?)),
            Expression::Compose { ref components, .. } if self.width(id) > 1 => {
                let parts: Result<Vec<_>> =
                    components.iter().map(|&part| self.lanes(part)).collect();
                self.composed(id, parts?.concat())
            }
            Expression::Compose { ref components, .. } => {
                let parts: Result<_> = components.iter().map(|&part| self.value(part)).collect();
                self.composed(id, parts?)
            }
            Expression::Splat { value, .. } => self.by_lanes(id, |_| self.value(value)),
            Expression::Swizzle { vector, pattern, .. } => {
                self.by_lanes(id, |lane| self.lane(vector, pattern[lane] as usize))
            }
            Expression::Access { base, index } => self.element(base, &self.value(index)?),
            Expression::AccessIndex { base, index } => match self.pointee(base) {
                Some(TypeInner::Struct { .. }) => Ok(format!("{}.m{index}", self.value(base)?)),
                Some(TypeInner::Array { size: ArraySize::Dynamic, .. }) => {
                    self.element(base, &index.to_string())
                }
                _ => Ok(format!("{}.c[{index}]", self.value(base)?)),
            },
            Expression::FunctionArgument(index) => Ok(format!("a{index}")),
            Expression::LocalVariable(handle) => Ok(format!("v{}", handle.index())),
            Expression::GlobalVariable(handle) => match &shader.module.global_variables[handle] {
                global @ GlobalVariable { space: AddressSpace::Storage { .. }, .. } => {
                    let ty = shader.named(global.ty)?;
                    Ok(format!("(*({}{ty}*)g{})", constness(global), handle.index()))
                }
                _ => Ok(format!("g{}", handle.index())),
            },
            Expression::Load { pointer } => self.place(pointer),
            Expression::ArrayLength(array) => {
                Ok(format!("(last{} + 1u)", self.buffer(array)?.index()))
            }
            _ => self.operation(id),
        }
    }

    /// What a pointer points to. An atomic is read and written afresh each time.
    pub fn place(&self, pointer: Id) -> Result<String> {
        let place = self.value(pointer)?;
        match self.pointee(pointer) {
            Some(atomic @ TypeInner::Atomic(_)) => {
                Ok(format!("(*(volatile {}*)&{place})", self.shader.spelled(atomic)?))
            }
            _ => Ok(place),
        }
    }

    /// The type of a value, or of what a pointer points to, unless that is only a part of a vector.
    fn pointee(&self, id: Id) -> Option<&'a TypeInner> {
        match self.ty(id) {
            TypeInner::Pointer { base, .. } => Some(self.shader.inner(*base)),
            TypeInner::ValuePointer { .. } => None,
            value => Some(value),
        }
    }

    /// The buffer that an array without a size is, or ends.
    fn buffer(&self, array: Id) -> Result<Handle<GlobalVariable>> {
        match self.expressions[array] {
            Expression::GlobalVariable(handle) => Ok(handle),
            Expression::AccessIndex { base, .. } => self.buffer(base),
            _ => Err(outside("a pointer into a buffer as an argument")),
        }
    }

    fn element(&self, base: Id, index: &str) -> Result<String> {
        let len = match self.pointee(base) {
            Some(&TypeInner::Array { base: element, size: ArraySize::Dynamic, .. }) => {
                let handle = self.buffer(base)?;
                let (global, slot) = (&self.shader.module.global_variables[handle], handle.index());
                let (offset, _) = self.shader.tail(global.ty).unwrap_or_default();
                let ty = format!("{}{}", constness(global), self.shader.named(element)?);
                return Ok(format!("(({ty}*)(g{slot} + {offset}))[within({index}, last{slot})]"));
            }
            Some(&TypeInner::Array { size: ArraySize::Constant(len), .. }) => len.get(),
            Some(&TypeInner::Vector { size, .. }) => size.into(),
            other => {
                let name = variant(other.unwrap_or(self.ty(base)));
                return Err(outside(format_args!("an index into the type {name}")));
            }
        };
        Ok(format!("{}.c[within({index}, {})]", self.value(base)?, len - 1))
    }

    fn operation(&self, id: Id) -> Result<String> {
        match self.expressions[id] {
            Expression::Unary { op, expr } => self
                .by_lanes(id, |i| operation::unary(op, self.scalar(expr)?, &self.lane(expr, i)?)),
            Expression::Binary { op, left, right } => self.by_lanes(id, |i| {
                operation::binary(
                    op,
                    self.scalar(left)?,
                    &self.lane(left, i)?,
                    &self.lane(right, i)?,
                )
            }),
            Expression::Select { condition, accept, reject } => self.by_lanes(id, |i| {
                let [condition, accept, reject] =
                    [condition, accept, reject].map(|id| self.lane(id, i));
                Ok(format!("{} ? {} : {}", condition?, accept?, reject?))
            }),
            Expression::As { expr, target } => self.by_lanes(id, |i| {
                operation::convert(self.scalar(expr)?, target, &self.lane(expr, i)?)
            }),
            Expression::Bitcast { expr, .. } if self.width(expr) != self.width(id) => {
                Err(outside("a bitcast that changes the number of components"))
            }
            Expression::Bitcast { expr, .. } => self.by_lanes(id, |i| {
                operation::bit_cast(self.scalar(expr)?, self.scalar(id)?, &self.lane(expr, i)?)
            }),
            Expression::Relational { fun: RelationalFunction::All, argument } => {
                Ok(format!("({})", self.lanes(argument)?.join(" && ")))
            }
            Expression::Relational { fun: RelationalFunction::Any, argument } => {
                Ok(format!("({})", self.lanes(argument)?.join(" || ")))
            }
            Expression::Math { fun, arg, arg1, arg2, arg3 } => {
                let operands: Vec<_> =
                    [Some(arg), arg1, arg2, arg3].into_iter().flatten().collect();
                self.math(id, fun, &operands)
            }
            ref other => Err(outside(format_args!("the expression {}", variant(other)))),
        }
    }

    fn math(&self, id: Id, function: MathFunction, operands: &[Id]) -> Result<String> {
        let scalar = self.scalar(operands[0])?;
        let length = |lanes: &[String]| match lanes {
            [only] => operation::math(MathFunction::Abs, scalar, std::slice::from_ref(only)),
            _ => operation::math(
                MathFunction::Sqrt,
                scalar,
                &[operation::dot(scalar, lanes, lanes)?],
            ),
        };
        match function {
            MathFunction::Dot => {
                operation::dot(scalar, &self.lanes(operands[0])?, &self.lanes(operands[1])?)
            }
            MathFunction::Length => length(&self.lanes(operands[0])?),
            MathFunction::Distance => {
                let pairs = self.lanes(operands[0])?.into_iter().zip(self.lanes(operands[1])?);
                length(&pairs.map(|(a, b)| format!("({a} - {b})")).collect::<Vec<_>>())
            }
            _ => self.by_lanes(id, |i| {
                let lanes: Result<Vec<_>> = operands.iter().map(|&id| self.lane(id, i)).collect();
                operation::math(function, scalar, &lanes?)
            }),
        }
    }
}
