//! The enclosure of each node of a tape, from those of its operands.

use smallvec::SmallVec;
use tercet_core::tape::{Elementary, Loop, Node, Op, Tape};

use super::enclosure::{Enclosure, Motion};
use super::interval::{Interval, choice, product};
use super::ranges::{has_equal_operands, meets_cut, partial_range, range, wraps};
use super::resolution::{Sampling, has_poles, leaves_domain};
use crate::looping::repeat;
use crate::replay::walk;
use crate::{Carried, Condition, Expr, Slots, Table};

/// A table's cubic is nowhere steeper than this many times its range over its cell.
const STEEPEST_CUBIC: f64 = 3.0;

/// Samples resolve a table's features that are longer than a block of this many of their gaps keeps as detail.
const GAPS_IN_A_BLOCK: f64 = 13.0;

/// Adds the bounds of a function to the present recording.
#[derive(Clone, Copy)]
pub struct Survey<'a> {
    /// The function's own.
    pub tables: &'a [Table],
    /// Where those and its host functions lie.
    pub slots: Slots,
    /// The slot of the first table's [`summary`](Table::summary). Those of the others follow it.
    pub summaries: usize,
    /// How the stretch is sampled.
    pub sampling: Sampling,
}

/// A feature of an operation itself, which its operands do not have.
#[derive(Clone, Copy)]
struct Feature {
    is_there: Condition,
    height: Expr,
}

fn any(x: &[Enclosure], holds: impl Fn(&Enclosure) -> Condition) -> Condition {
    x.iter().fold(false.into(), |any: Condition, operand| any | holds(operand))
}

fn ranges(x: &[Enclosure]) -> SmallVec<[Interval; 4]> {
    x.iter().map(|operand| operand.range).collect()
}

/// A result with its values at the ends and the probes, and with what its operands pass on unchanged.
fn inheriting(op: Op, x: &[Enclosure], range: Interval) -> Enclosure {
    let at = |of: &dyn Fn(&Enclosure) -> Expr| {
        Expr::apply(op, &x.iter().map(of).collect::<SmallVec<[_; 4]>>())
    };
    let ends = [0, 1].map(|which| at(&|operand| operand.ends[which]));
    Enclosure {
        range,
        ends,
        vanishes: Interval::between(ends).holds(0.0),
        probes: [0, 1].map(|which| at(&|operand| operand.probes[which])),
        may_jump: any(x, |operand| operand.may_jump),
        is_rough: any(x, |operand| operand.is_rough),
        is_incomplete: any(x, |operand| operand.is_incomplete),
        motion: x.iter().map(|operand| operand.motion).max().unwrap_or(Motion::Fixed),
        ..Enclosure::fixed(0.0.into())
    }
}

/// A value that is constant but for its jumps, with nothing left of what its operands hide unless it jumps.
fn stepped(op: Op, x: &[Enclosure], range: Interval) -> Enclosure {
    let jumps = range.low.lt(range.high);
    let own = inheriting(op, x, range);
    let is_rough = jumps & Condition::from(own.motion == Motion::Watched);
    Enclosure {
        slope: Interval::point(0.0).unless(jumps),
        may_jump: jumps,
        is_rough,
        hidden: choice(is_rough, range.width(), 0.0.into()),
        is_incomplete: false.into(),
        ..own
    }
}

impl Survey<'_> {
    /// The enclosure of each output.
    pub fn outputs(&self, tape: &Tape, inputs: &[Enclosure]) -> Vec<Enclosure> {
        let of_node = |_, node: &Node, x: &[Enclosure]| self.node(node, x);
        let of_loop = |_, own: &Loop, x: &[Enclosure]| self.through_loop(own, x);
        tape.pick(&walk(tape, &|input| inputs[input], of_node, of_loop))
    }

    fn node(&self, node: &Node, x: &[Enclosure]) -> Enclosure {
        if x.iter().all(Enclosure::is_fixed) {
            let values: SmallVec<[_; 4]> = x.iter().map(|operand| operand.ends[0]).collect();
            return Enclosure::fixed(Expr::apply(self.slots.moved(node.op), &values));
        }
        let is_linear = matches!(node.op, Op::Add | Op::Sub | Op::Neg | Op::Hold)
            || (node.op == Op::Mul && x.iter().any(Enclosure::is_fixed));
        let is_known = is_linear || !x.iter().any(Enclosure::is_opaque);
        match node.op {
            _ if !is_known => Enclosure::opaque(),
            Op::Host { .. } | Op::Returned(_) => Enclosure::opaque(),
            Op::Equal if has_equal_operands(node) => Enclosure::fixed(1.0.into()),
            Op::Mul if has_equal_operands(node) => self.smooth(Op::Mul, x, x[0].range.square()),
            Op::Lookup(slot) => self.element(slot, x),
            Op::Interpolated(slot) => self.interpolated(slot, x),
            op => self.operation(op, x),
        }
    }

    fn operation(&self, op: Op, x: &[Enclosure]) -> Enclosure {
        let unary = |op: Op, operand: Enclosure| self.operation(op, &[operand]);
        let times = |a: Enclosure, b: Enclosure| self.operation(Op::Mul, &[a, b]);
        let one = Enclosure::fixed(1.0.into());
        match op {
            Op::Hold | Op::HighPart | Op::Wrap | Op::Record | Op::Guard(_) => x[0],
            // A function asks for an exponent only to rescale by a power of two that cancels.
            Op::Exponent => Enclosure::fixed(0.0.into()),
            Op::Scale => times(x[0], Enclosure::fixed(Expr::from(1.0).scale(x[1].ends[0]))),
            Op::Div if x[1].is_fixed() => times(x[0], Enclosure::fixed(x[1].ends[0].recip())),
            Op::Div => times(x[0], self.smooth(op, &[one, x[1]], x[1].range.recip())),
            Op::Elementary(Elementary::Pow) if !x[1].is_fixed() => {
                let log = match x[0].is_fixed() {
                    true => Enclosure::fixed(x[0].ends[0].abs().ln()),
                    false => unary(Op::Elementary(Elementary::Log), x[0]),
                };
                unary(Op::Elementary(Elementary::Exp), times(x[1], log))
            }
            Op::CopySign => {
                let signs = stepped(op, &[one, x[1]], range(op, &[one.range, x[1].range]));
                let size = match x[0].is_fixed() {
                    true => Enclosure::fixed(x[0].ends[0].abs()),
                    false => unary(Op::Abs, x[0]),
                };
                times(size, signs)
            }
            Op::Less | Op::LessEqual | Op::Equal => self.comparison(op, x),
            Op::And | Op::Or | Op::Not | Op::Floor | Op::Round => {
                stepped(op, x, range(op, &ranges(x)))
            }
            Op::Select => self.selection(x),
            Op::Add | Op::Sub if !x.iter().any(Enclosure::is_fixed) => {
                self.smooth(op, x, range(op, &ranges(x))).tightened()
            }
            _ => self.smooth(op, x, range(op, &ranges(x))),
        }
    }

    fn difference(&self, a: Enclosure, b: Enclosure) -> Enclosure {
        self.operation(Op::Sub, &[a, b])
    }

    /// A monotonic difference is 0 at one point at most. That does not count for an equality, nor at an end.
    fn comparison(&self, op: Op, x: &[Enclosure]) -> Enclosure {
        let difference = self.difference(x[0], x[1]);
        let is_monotonic = difference.slope.has_one_sign();
        let plain = range(op, &[difference.range, Interval::point(0.0)]);
        let decided = if op == Op::Equal {
            Interval::chosen(is_monotonic, Interval::point(0.0), plain)
        } else {
            let [first, last] = self.sampling.touches_zero(&difference, x);
            let inside = first.select(difference.ends[1], difference.ends[0]).lt(0.0);
            Interval::chosen(is_monotonic & (first | last), Interval::point(inside), plain)
        };
        stepped(op, x, decided)
    }

    fn selection(&self, x: &[Enclosure]) -> Enclosure {
        let &[condition, yes, no] = x else { return Enclosure::opaque() };
        // A fault is the samples' to find.
        if yes.range.is_nan() || no.range.is_nan() {
            return if yes.range.is_nan() { no } else { yes };
        }
        let [always, sometimes] = condition.range.ends().map(Condition::assume);
        let decided = Enclosure::chosen(always, yes, no);
        if condition.is_fixed() {
            return decided;
        }
        let jump = Feature {
            is_there: condition.is_rough,
            height: self.difference(yes, no).range.largest(),
        };
        let joined = Enclosure {
            slope: Interval::entire(),
            may_jump: true.into(),
            hidden: yes.hidden + no.hidden,
            ..inheriting(Op::Select, x, yes.range.hull(no.range))
        };
        // A side may have no bound beyond the place where it is taken.
        let joined = self.with_feature(joined, x, jump, !joined.range.is_finite());
        let chosen = Enclosure::chosen(sometimes & !always, joined, decided);
        Enclosure { ends: joined.ends, probes: joined.probes, ..chosen }
    }

    /// The ranges of the derivatives by each operand that varies, and the operation's own feature.
    fn shape(&self, op: Op, x: &[Enclosure], values: Interval) -> (Vec<Interval>, Feature) {
        let kink = |across: Interval, height: f64| Feature {
            is_there: across.has_both_signs(),
            height: height * (-across.low).lesser(across.high),
        };
        if let Op::Lesser | Op::Greater = op {
            let lead = self.difference(x[0], x[1]).range;
            let lead = if op == Op::Greater { lead } else { -lead };
            let first = Interval::new(lead.low.ge(0.0), lead.high.gt(0.0) | lead.low.ge(0.0));
            return (vec![first, Interval::point(1.0) - first], kink(lead, 1.0));
        }
        let partial = |arg: usize| match op {
            _ if x[arg].is_fixed() => Interval::point(0.0),
            Op::Add => Interval::point(1.0),
            Op::Sub => Interval::point(if arg == 0 { 1.0 } else { -1.0 }),
            Op::Mul => x[1 - arg].range,
            Op::Div => -values.square(),
            _ => partial_range(op, &ranges(x), values, arg),
        };
        let feature = match op {
            Op::Abs => kink(x[0].range, 2.0),
            _ => Feature { is_there: self.sampling.misses(op, x), height: values.width() },
        };
        ((0..x.len()).map(partial).collect(), feature)
    }

    /// An operation that has a derivative, but for kinks, poles and cuts. It takes these values.
    fn smooth(&self, op: Op, x: &[Enclosure], values: Interval) -> Enclosure {
        let (partials, mut feature) = self.shape(op, x, values);
        let jumps = match op {
            Op::Elementary(Elementary::Atan2) => meets_cut(x[0].range, x[1].range),
            Op::Elementary(Elementary::Fmod) => wraps(x[0].range, x[1].range),
            _ => false.into(),
        };
        let has_pole = Condition::from(has_poles(op)) & !values.is_finite();
        let mut own = inheriting(op, x, values);
        feature.is_there = feature.is_there | jumps | leaves_domain(op, &own);
        for (operand, &partial) in x.iter().zip(&partials) {
            own.slope = own.slope + partial * operand.slope;
            own.hidden += product(partial.largest(), operand.hidden);
        }
        own.slope = own.slope.unless(jumps | has_pole);
        own.may_jump = own.may_jump | jumps;
        own.vanishes = self.sampling.result_vanishes(op, &own, x);
        let own = self.with_feature(own, x, feature, has_pole);
        let is_bilinear = matches!(op, Op::Add | Op::Sub | Op::Mul | Op::Neg);
        if is_bilinear || own.hidden.is_zero() {
            return own;
        }
        Enclosure { hidden: own.hidden.lesser(values.width()), ..own }
    }

    /// Adds an operation's own feature. Beside a pole no bound ever tightens, so it counts only while the method is wary.
    fn with_feature(
        &self,
        own: Enclosure,
        x: &[Enclosure],
        feature: Feature,
        has_pole: Condition,
    ) -> Enclosure {
        let is_there = feature.is_there & Condition::from(own.motion == Motion::Watched);
        let is_blind = has_pole | any(x, |operand| operand.is_singular);
        let passes_over = is_blind & !self.sampling.is_wary;
        let hidden = own.hidden + choice(is_there & !passes_over, feature.height, 0.0.into());
        let is_dropped = passes_over & !hidden.lt(f64::INFINITY);
        Enclosure {
            is_rough: own.is_rough | is_there,
            hidden: choice(is_dropped, 0.0.into(), hidden),
            is_singular: is_blind & !own.range.is_finite(),
            // As atan(1/x) does.
            may_jump: own.may_jump | (is_blind & own.range.is_finite()),
            is_incomplete: own.is_incomplete | is_dropped | (is_there & passes_over),
            ..own
        }
    }

    /// An element of a shared array.
    fn element(&self, slot: u32, x: &[Enclosure]) -> Enclosure {
        let (op, table) = (self.slots.moved(Op::Lookup(slot)), &self.tables[slot as usize]);
        // The entries of a table with axes reach an output only by way of `Op::Interpolated`.
        if !table.shared.axes.is_empty() {
            return inheriting(op, x, Interval::entire());
        }
        let cells =
            x[0].range.clamped(0.0, (table.shared.entries.len() - 1) as f64).rising(Expr::floor);
        let block = table.pyramid(0).over(self.summaries as u32 + slot, cells, 1.0.into());
        let one = Interval::point(Expr::apply(op, &[cells.low]));
        stepped(
            op,
            x,
            Interval::chosen(cells.low.lt(cells.high), Interval::new(block.low, block.high), one),
        )
    }

    /// A table's value, which is the first operand, at the other operands.
    fn interpolated(&self, slot: u32, x: &[Enclosure]) -> Enclosure {
        let (table, summary) = (&self.tables[slot as usize], self.summaries as u32 + slot);
        let mut own = Enclosure {
            ends: x[0].ends,
            probes: x[0].probes,
            vanishes: Interval::between(x[0].ends).holds(0.0),
            ..inheriting(Op::Hold, &x[1..], Interval::entire())
        };
        let mut detail = Expr::from(0.0);
        for (index, (axis, along)) in table.shared.axes.iter().zip(&x[1..]).enumerate() {
            let cells =
                along.range.rising(|end| table.cell(axis, slot + self.slots.tables as u32, end));
            let block = table.pyramid(index).over(summary, cells, 1.0.into());
            let values = Interval::new(block.low, block.high);
            let steepest = STEEPEST_CUBIC * values.width() * block.fineness;
            own.range = own.range.within(values);
            own.slope = own.slope + Interval::around(steepest) * along.slope;
            own.hidden += product(steepest, along.hidden);
            if along.motion == Motion::Watched {
                let gap = self.sampling.gap * along.range.width() * block.fineness;
                detail += table.pyramid(index).over(summary, cells, GAPS_IN_A_BLOCK * gap).detail;
            }
        }
        // Beyond its ends, a table may go on without bounds.
        own.range = own.range.hull(Interval::between(own.ends));
        let own = own.tightened();
        let feature = Feature { is_there: detail.gt(0.0), height: detail };
        let own = self.with_feature(own, &x[1..], feature, false.into());
        Enclosure { hidden: own.hidden.lesser(own.range.width()), ..own }
    }

    /// The results of a loop, from one that carries the enclosures of the parts that vary.
    fn through_loop(&self, own: &Loop, x: &[Enclosure]) -> Vec<Enclosure> {
        let (first, captured) = x.split_at(own.states());
        let mut motions: Vec<_> = first.iter().map(|part| part.motion).collect();
        loop {
            let assumed = motions.clone();
            let pack = |parts: &[Enclosure]| -> Vec<Expr> {
                let numbers = |(part, &motion): (&Enclosure, &Motion)| match motion {
                    Motion::Fixed => vec![part.ends[0]],
                    _ => part.numbers(),
                };
                parts.iter().zip(&assumed).flat_map(numbers).collect()
            };
            let unpack = |numbers: &[Expr]| -> Vec<Enclosure> {
                let mut numbers = numbers.iter().copied();
                let mut next = || numbers.next().unwrap_or(0.0.into());
                let part = |&motion: &Motion| {
                    if motion == Motion::Fixed {
                        return Enclosure::fixed(next());
                    }
                    let mut part = Enclosure { motion, ..Enclosure::opaque() };
                    part.each(&mut |number| *number = next());
                    part
                };
                assumed.iter().map(part).collect()
            };
            let mut has_fixed_trips = true;
            let (last, is_capped) = repeat(&pack(first), own.cap, |state| {
                let outputs = self.outputs(&own.body, &[&unpack(state), captured].concat());
                has_fixed_trips = outputs[0].is_fixed();
                motions
                    .iter_mut()
                    .zip(&outputs[1..])
                    .for_each(|(motion, next)| *motion = next.motion.max(*motion));
                (Condition::assume(outputs[0].ends[0]), pack(&outputs[1..]))
            });
            if !has_fixed_trips {
                return vec![Enclosure::opaque(); first.len() + 1];
            }
            if motions == assumed {
                return [unpack(&last), vec![Enclosure::fixed(is_capped.into())]].concat();
            }
        }
    }
}
