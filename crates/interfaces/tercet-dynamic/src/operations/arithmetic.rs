//! NumPy's element-wise functions, by name.

use std::rc::Rc;

use smallvec::SmallVec;
use tercet_core::contracts::Exact;
use tercet_core::{Class, ElementType};

use super::floating::{Formula, formula};
use super::integer::{Recipe, recipe};
use crate::array::Array;
use crate::error::{Result, refuse};
use crate::number::{Number, Operand, limits};
use crate::primitives::arg;
use crate::promotion::{common_type, computed, floating};
use crate::session::{Session, Site};
use crate::shape::{self, Shape, Tuple};
use crate::with_scalar;

type Operands = SmallVec<[Operand; 3]>;

enum Method {
    Exact(Exact, ElementType),
    Select,
    Traced(Rc<Formula>),
}

/// A function with its operands promoted.
struct Plan {
    method: Method,
    operands: Operands,
    /// The type that it computes in.
    working: ElementType,
    result: ElementType,
    shape: Shape,
}

const COMPARISONS: [&str; 6] =
    ["less", "less_equal", "greater", "greater_equal", "equal", "not_equal"];

/// The infinity on the side of an integer that lies outside the range of a type of integers.
fn beyond(operand: &Operand, element: ElementType) -> Option<f64> {
    let [least, greatest] = limits(element);
    match *operand {
        Operand::Number(Number::Integer(whole)) if whole < least => Some(f64::NEG_INFINITY),
        Operand::Number(Number::Integer(whole)) if whole > greatest => Some(f64::INFINITY),
        _ => None,
    }
}

impl Site<'_> {
    /// An operand in a type. The caller's own integers must keep all their digits.
    fn promoted(&self, operand: &Operand, element: ElementType) -> Result<Operand> {
        let Operand::Array(array) = operand else { return Ok(operand.clone()) };
        if array.home().is_none() && element.class() >= Class::Real {
            self.check_digits("an operand", array)?;
        }
        self.cast(array, element).map(Operand::Array)
    }

    /// Refuses a divisor of zero and a negative exponent, for which integers have no result.
    fn check_integers(&self, name: &str, recipe: &Recipe) -> Result<()> {
        let range = |operand: &Operand| match operand {
            Operand::Array(array) => self.range("elementwise", array),
            Operand::Number(number) => Ok(Some([number.value().re as i128; 2])),
        };
        let second = &recipe.operands[1];
        match recipe.operation {
            Exact::Power if range(second)?.is_some_and(|[least, _]| least < 0) => {
                refuse!(
                    Value,
                    "{name}: an integer has no negative powers. Convert it with astype."
                );
            }
            Exact::FloorDivide | Exact::Remainder
                if range(&self.promoted(second, ElementType::Bool)?)?
                    .is_some_and(|[least, greatest]| least <= 0 && greatest >= 0) =>
            {
                refuse!(ZeroDivision, "{name}: an integer is divided by zero.");
            }
            _ => Ok(()),
        }
    }

    fn plan(&self, name: &str, given: &[Operand]) -> Result<Option<Plan>> {
        let shape = shape::common(name, given.iter().filter_map(Operand::array).map(Array::shape))?;
        if let ("where", [condition, choices @ ..]) = (name, given) {
            let element = common_type(name, choices)?;
            let types = [ElementType::Bool, element, element];
            let operands = [condition]
                .into_iter()
                .chain(choices)
                .zip(types)
                .map(|(operand, to)| self.promoted(operand, to));
            let operands = operands.collect::<Result<_>>()?;
            return Ok(Some(Plan {
                method: Method::Select,
                operands,
                working: element,
                result: element,
                shape,
            }));
        }
        let element = if name.starts_with("logical_") {
            ElementType::Bool
        } else {
            common_type(name, given)?
        };
        let mut given = Operands::from(given);
        match (name, element.class()) {
            ("absolute", Class::Signed) => given.push(self.apply("negative", &given)?.into()),
            ("sign", Class::Signed) => given.push(
                self.apply("maximum", &[given[0].clone(), Operand::Number(Number::Integer(-1))])?
                    .into(),
            ),
            ("fmod", Class::Bool | Class::Signed | Class::Unsigned) => return Ok(None),
            (_, Class::Signed | Class::Unsigned) if COMPARISONS.contains(&name) => {
                // Every element compares with an integer beyond its type as it does with an infinity.
                let beyond = |place| Some((place, beyond(&given[place], element)?));
                if let Some((place, infinity)) = (0..given.len()).find_map(beyond) {
                    given[place] = infinity.into();
                    return self.plan(name, &given);
                }
            }
            _ => {}
        }
        if let Some(recipe) = recipe(name, &given, element)? {
            self.check_integers(name, &recipe)?;
            let operands = recipe
                .operands
                .iter()
                .map(|operand| self.promoted(operand, recipe.element))
                .collect::<Result<_>>()?;
            let method = Method::Exact(recipe.operation, recipe.element);
            return Ok(Some(Plan {
                method,
                operands,
                working: recipe.result(),
                result: recipe.result(),
                shape,
            }));
        }
        let Some(formula) = formula(name, &given)? else { return Ok(None) };
        let is_double = computed(element).is_double();
        let operand = |operand: &Operand| {
            self.promoted(operand, floating(operand.element().is_complex(), is_double).into())
        };
        let operands = given[..formula.operands].iter().map(operand).collect::<Result<_>>()?;
        let working = floating(formula.is_complex, is_double).into();
        let result = if formula.is_truth { ElementType::Bool } else { working };
        Ok(Some(Plan { method: Method::Traced(formula), operands, working, result, shape }))
    }

    fn planned(&self, name: &str, operands: &[Operand]) -> Result<Plan> {
        match self.plan(name, operands)? {
            Some(plan) => Ok(plan),
            None => refuse!(Type, "{name} is not defined for {}.", common_type(name, operands)?),
        }
    }

    /// The target has the plan's shape and result, and overlaps no operand.
    fn execute(&self, plan: &Plan, target: &mut Array) -> Result<()> {
        let is_in_reach = matches!(plan.method, Method::Traced(_))
            || target.buffer().is_some()
            || self.place.is_host();
        if plan.working != target.element() || !is_in_reach {
            let mut working = self.empty(plan.working, &plan.shape)?;
            self.execute(plan, &mut working)?;
            return self.write("astype", &working, target);
        }
        match &plan.method {
            Method::Exact(operation, element) => {
                self.exact("elementwise", *operation, &plan.operands, *element, target)
            }
            Method::Select => self.select([0, 1, 2].map(|place| &plan.operands[place]), target),
            Method::Traced(formula) => self.map(&formula.function, &plan.operands, target),
        }
    }

    /// NumPy's element-wise function of this name, or `where`. The caller has counted the operands.
    pub fn apply(&self, name: &str, operands: &[Operand]) -> Result<Array> {
        let plan = self.planned(name, operands)?;
        let mut result = self.empty(plan.result, &plan.shape)?;
        self.execute(&plan, &mut result).map(|()| result)
    }

    /// The same for two operands.
    pub(crate) fn binary(
        &self,
        name: &str,
        a: impl Into<Operand>,
        b: impl Into<Operand>,
    ) -> Result<Array> {
        self.apply(name, &[a.into(), b.into()])
    }

    /// `yes` where the condition holds, and else `no`.
    pub(crate) fn either(
        &self,
        condition: &Array,
        yes: impl Into<Operand>,
        no: impl Into<Operand>,
    ) -> Result<Array> {
        self.apply("where", &[condition.into(), yes.into(), no.into()])
    }

    /// Does `target += other` or its kin. For reals it takes no temporary array, unless the two overlap.
    pub fn update(&self, name: &str, target: &mut Array, other: &Operand) -> Result<()> {
        let other = match other {
            Operand::Array(array) if array.overlaps(target) => {
                self.session.copy(array, array.element())?.into()
            }
            _ => other.clone(),
        };
        let plan = self.planned(name, &[(&*target).into(), other])?;
        if plan.result != target.element() {
            refuse!(
                Type,
                "{name}: the result is {}, and would be narrowed to {}. Use astype.",
                plan.result,
                target.element()
            );
        } else if *plan.shape != *target.shape() {
            refuse!(
                Value,
                "{name}: the result has shape {}, not {}.",
                Tuple(&plan.shape),
                Tuple(target.shape())
            );
        }
        if let Method::Traced(formula) = &plan.method {
            return with_scalar!(target.dtype()?, T => {
                let args = plan.operands[1..].iter().map(arg).collect::<Result<Vec<_>>>()?;
                Ok(tercet::elementwise::update(&self.context, &formula.function, target.view_mut::<T>()?, &args)?)
            });
        }
        let mut result = self.empty(plan.result, &plan.shape)?;
        self.execute(&plan, &mut result)?;
        self.write("copy", &result, target)
    }

    /// Each element, or the nearer of the limits if it lies outside them. It keeps its type, if they allow that.
    pub fn clip(
        &self,
        array: &Array,
        least: Option<&Operand>,
        greatest: Option<&Operand>,
    ) -> Result<Array> {
        let mut result = None;
        let sides = [("maximum", least, f64::NEG_INFINITY), ("minimum", greatest, f64::INFINITY)];
        for (name, limit, side) in sides {
            let is_idle = |limit: &Operand| {
                array.element().is_integer() && beyond(limit, array.element()) == Some(side)
            };
            if let Some(limit) = limit.filter(|limit| !is_idle(limit)) {
                result =
                    Some(self.binary(name, result.as_ref().unwrap_or(array), limit.clone())?);
            }
        }
        result.map_or_else(|| self.duplicate(array, array.element()), Ok)
    }

    /// Each element rounded to this many decimal places, and a half to the even neighbour.
    pub fn round(&self, array: &Array, decimals: i32) -> Result<Array> {
        let is_whole = array.element().dtype().is_none();
        if decimals == 0 || (is_whole && decimals > 0) {
            return self.apply("rint", &[array.into()]);
        }
        let scale = 10_f64.powi(decimals.saturating_abs());
        let [there, back] =
            if decimals > 0 { ["multiply", "divide"] } else { ["divide", "multiply"] };
        let scaled = self.apply("rint", &[self.binary(there, array, scale)?.into()])?;
        let rounded = self.binary(back, &scaled, scale)?;
        if is_whole {
            self.check_digits("x", array)?;
            return self.session.astype(&rounded, array.element());
        }
        // A number that overflows when it is scaled has no such decimals.
        self.either(&self.apply("isfinite", &[scaled.into()])?, rounded, array)
    }
}

impl<'a> Session<'a> {
    /// [`Site::apply`] where the operands are, into `out` if that holds a destination. It is `None` if there is no such function.
    pub fn apply(
        &'a self,
        name: &str,
        operands: &[Operand],
        out: &[Array],
    ) -> Result<Option<Array>> {
        let sources: SmallVec<[_; 3]> = operands.iter().filter_map(Operand::array).collect();
        let site = self.site(name, sources.iter().copied().chain(out), || Ok(None))?;
        let Some(plan) = site.plan(name, operands)? else { return Ok(None) };
        let mut outputs =
            site.outputs(name, &sources, &[(plan.shape.clone(), plan.result)], out)?;
        site.execute(&plan, &mut outputs.targets[0])?;
        outputs.finish_one(self).map(Some)
    }
}
