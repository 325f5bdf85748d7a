//! A function's body. Every value gets a variable, declared at the top, so that `continue` can be a jump.

use std::fmt::Write;

use naga::{
    AtomicFunction, Barrier, BinaryOperator, Block, Expression, Literal, Statement, SwitchValue,
    TypeInner,
};
use tercet_core::Result;

use super::expression::{Id, Scope};
use super::{list, outside, variant};

/// Tercet's kernels keep small arrays in registers, which needs the loops over them unrolled.
const MAX_UNROLLED: u32 = 16;

struct Body<'a> {
    scope: Scope<'a>,
    declarations: String,
    text: String,
    /// The loops so far, and the number of the innermost open one.
    loops: usize,
    open_loop: usize,
}

impl Scope<'_> {
    pub fn body(self, function: &naga::Function) -> Result<String> {
        let mut declarations = String::new();
        for (handle, local) in function.local_variables.iter() {
            let value = local.init.map(|init| self.value(init)).transpose()?;
            let (ty, value) = (self.shader.named(local.ty)?, value.unwrap_or("{}".to_owned()));
            let _ = writeln!(declarations, "{ty} v{} = {value};", handle.index());
        }
        let mut body =
            Body { scope: self, declarations, text: String::new(), loops: 0, open_loop: 0 };
        body.block(&function.body)?;
        Ok(body.declarations + &body.text)
    }
}

impl Body<'_> {
    fn line(&mut self, line: impl std::fmt::Display) {
        let _ = writeln!(self.text, "{line}");
    }

    /// Evaluates `value`, and keeps it if it has a name.
    fn compute(&mut self, id: Option<Id>, value: &str) -> Result<()> {
        let Some(id) = id else {
            self.line(format_args!("{value};"));
            return Ok(());
        };
        let _ = writeln!(self.declarations, "{} e{};", self.scope.type_name(id)?, id.index());
        self.line(format_args!("e{} = {value};", id.index()));
        self.scope.computed[id.index()] = true;
        Ok(())
    }

    fn block(&mut self, block: &Block) -> Result<()> {
        block.iter().try_for_each(|statement| self.statement(statement))
    }

    fn statement(&mut self, statement: &Statement) -> Result<()> {
        match statement {
            Statement::Emit(range) => {
                for id in range.clone() {
                    // A place is written out where it is used. Its indices are values, and do not change.
                    if !matches!(
                        self.scope.ty(id),
                        TypeInner::Pointer { .. } | TypeInner::ValuePointer { .. }
                    ) {
                        self.compute(Some(id), &self.scope.value(id)?)?;
                    }
                }
            }
            Statement::Block(block) => self.block(block)?,
            Statement::If { condition, accept, reject } => {
                self.line(format!("if ({}) {{", self.scope.value(*condition)?));
                self.block(accept)?;
                if !reject.is_empty() {
                    self.line("} else {");
                    self.block(reject)?;
                }
                self.line("}");
            }
            Statement::Switch { selector, cases } => self.switch(*selector, cases)?,
            Statement::Loop { body, continuing, break_if } => {
                self.repeat(body, continuing, *break_if)?
            }
            Statement::Break => self.line("break;"),
            Statement::Continue => self.line(format!("goto next{};", self.open_loop)),
            Statement::Return { value: None } => self.line("return;"),
            Statement::Return { value: Some(value) } => {
                self.line(format!("return {};", self.scope.value(*value)?));
            }
            // It orders a workgroup's accesses to both kinds of memory.
            Statement::ControlBarrier(barrier)
                if (Barrier::STORAGE | Barrier::WORK_GROUP).contains(*barrier) =>
            {
                self.line("__syncthreads();");
            }
            Statement::WorkGroupUniformLoad { pointer, result } => {
                self.line("__syncthreads();");
                self.compute(Some(*result), &self.scope.place(*pointer)?)?;
                self.line("__syncthreads();");
            }
            Statement::Store { pointer, value } => {
                self.line(format!(
                    "{} = {};",
                    self.scope.place(*pointer)?,
                    self.scope.value(*value)?
                ));
            }
            Statement::Atomic { pointer, fun, value, result } => {
                let (place, value) = (self.scope.value(*pointer)?, self.scope.value(*value)?);
                self.compute(*result, &format!("{}(&{place}, {value})", atomic(fun)?))?;
            }
            Statement::Call { function, arguments, result } => {
                let (scope, shader) = (&self.scope, self.scope.shader);
                let given: Result<Vec<_>> = arguments.iter().map(|&id| scope.value(id)).collect();
                let all =
                    given?.into_iter().chain(shader.global_arguments(&shader.info[*function]));
                self.compute(*result, &format!("function{}({})", function.index(), list(all)))?;
            }
            // Tercet's own kernels come to it with all threads of whole subgroups.
            Statement::SubgroupCollectiveOperation {
                op: naga::SubgroupOperation::Add,
                collective_op: naga::CollectiveOperation::Reduce,
                argument,
                result,
            } if self.scope.shader.trusted => {
                self.compute(
                    Some(*result),
                    &format!("subgroup_sum({})", self.scope.value(*argument)?),
                )?;
            }
            Statement::ControlBarrier(_) => return Err(outside("a subgroup or texture barrier")),
            other => return Err(outside(format_args!("the statement {}", variant(other)))),
        }
        Ok(())
    }

    fn switch(&mut self, selector: Id, cases: &[naga::SwitchCase]) -> Result<()> {
        self.line(format!("switch ({}) {{", self.scope.value(selector)?));
        for case in cases {
            match case.value {
                SwitchValue::I32(value) => self.line(format_args!("case {value}:")),
                SwitchValue::U32(value) => self.line(format_args!("case {value}u:")),
                SwitchValue::Default => self.line("default:"),
            }
            self.block(&case.body)?;
            self.line(if case.fall_through { ";" } else { "break;" });
        }
        self.line("}");
        Ok(())
    }

    /// The constant that a `for` loop counts up to, if it is one.
    fn bound(&self, body: &Block) -> Option<u32> {
        let (scope, module) = (&self.scope, &self.scope.shader.module);
        let first = body.iter().find(|statement| !matches!(statement, Statement::Emit(_)))?;
        let Statement::If { condition, .. } = *first else { return None };
        let Expression::Binary { op: BinaryOperator::Less, right, .. } =
            scope.expressions[condition]
        else {
            return None;
        };
        let bound = match scope.expressions[right] {
            Expression::Constant(named) => &module.global_expressions[module.constants[named].init],
            ref other => other,
        };
        if let Expression::Literal(Literal::U32(bound)) = *bound { Some(bound) } else { None }
    }

    fn repeat(&mut self, body: &Block, continuing: &Block, break_if: Option<Id>) -> Result<()> {
        self.loops += 1;
        let (outer, own) = (self.open_loop, self.loops);
        self.open_loop = own;
        if self.scope.shader.trusted && self.bound(body).is_some_and(|bound| bound <= MAX_UNROLLED)
        {
            self.line("#pragma unroll");
        }
        self.line("for (;;) {");
        self.block(body)?;
        self.line(format_args!("next{own}:;"));
        self.block(continuing)?;
        if let Some(condition) = break_if {
            self.line(format!("if ({}) break;", self.scope.value(condition)?));
        }
        self.line("}");
        self.open_loop = outer;
        Ok(())
    }
}

fn atomic(function: &AtomicFunction) -> Result<&'static str> {
    Ok(match function {
        AtomicFunction::Add => "atomicAdd",
        AtomicFunction::Subtract => "atomicSub",
        AtomicFunction::And => "atomicAnd",
        AtomicFunction::ExclusiveOr => "atomicXor",
        AtomicFunction::InclusiveOr => "atomicOr",
        AtomicFunction::Min => "atomicMin",
        AtomicFunction::Max => "atomicMax",
        AtomicFunction::Exchange { compare: None } => "atomicExch",
        AtomicFunction::Exchange { .. } => return Err(outside("atomicCompareExchangeWeak")),
    })
}
