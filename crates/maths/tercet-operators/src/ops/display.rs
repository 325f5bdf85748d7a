//! An operator as the expression that it is applied as.

use std::fmt::{self, Display, Formatter, Write};

use tercet_core::{Complex64, Real};

use super::pointwise::Stage;
use super::space::extents;
use super::{Form, Node, Operator};

/// A longer list of parts is cut short, and so is a longer text.
const MAX_LISTED: usize = 6;
const MAX_CHARACTERS: usize = 600;

fn number(value: Complex64) -> String {
    let short = |part: f64| match format!("{part:.5e}").parse::<f64>().unwrap_or(part) {
        rounded if (1e-4..1e6).contains(&rounded.abs()) => rounded.to_string(),
        rounded => format!("{rounded:e}"),
    };
    match (value.re, value.im) {
        (re, 0.0) => short(re),
        (0.0, im) => format!("{}j", short(im)),
        (re, im) => {
            format!("({}{}{}j)", short(re), if im < 0.0 { "-" } else { "+" }, short(im.abs()))
        }
    }
}

impl<R: Real> Operator<R> {
    /// Its expression and its spaces, for a message.
    pub(super) fn summary(&self) -> String {
        format!("{self} maps {} to {}", self.domain(), self.codomain())
    }

    /// `is_operand` says that a sum needs brackets here.
    fn write(&self, text: &mut String, is_operand: bool) -> fmt::Result {
        let (factor, shape) = (self.tree.factor, extents(self.domain().shape()));
        if text.len() > MAX_CHARACTERS {
            return Ok(());
        } else if factor == -Complex64::ONE {
            text.push('-');
        } else if factor != Complex64::ONE && !matches!(self.tree.node, Node::Zero) {
            write!(text, "{} * ", number(factor))?;
        }
        let (form, parts) = match &self.tree.node {
            Node::Zero => return write!(text, "Zero({}×{})", self.shape()[0], self.shape()[1]),
            Node::Identity if self.domain().shape == self.codomain().shape => {
                return write!(text, "Identity({shape})");
            }
            Node::Identity => {
                return write!(text, "Reshape({shape} to {})", extents(self.codomain().shape()));
            }
            Node::Diagonal(_, conjugate) => {
                return write!(text, "Diagonal({shape}){}", if *conjugate { ".H" } else { "" });
            }
            Node::Leaf(leaf, adjoint) => {
                return text.write_str(&if *adjoint { leaf.adjoint_name() } else { leaf.name() });
            }
            Node::Pointwise(own) => {
                let formula = own.stages.iter().fold("x".to_owned(), |inner, stage| {
                    let tight =
                        if inner.ends_with("+ b") { format!("({inner})") } else { inner.clone() };
                    match stage {
                        Stage::Scale(factor) => format!("{} * {tight}", number(*factor)),
                        Stage::Weigh(..) => format!("d * {tight}"),
                        Stage::Shift(_) => format!("{inner} + b"),
                        Stage::Function(_) => format!("f({inner})"),
                    }
                });
                return write!(text, "Elementwise({formula})");
            }
            Node::Composite(form, parts) => (*form, parts),
        };
        let [opening, between, closing] = match form {
            Form::Chain => ["", " @ ", ""],
            Form::Sum if is_operand || factor != Complex64::ONE => ["(", " + ", ")"],
            Form::Sum => ["", " + ", ""],
            Form::Hadamard => ["hadamard(", ", ", ")"],
            Form::Stack([false, _]) => ["vstack(", ", ", ")"],
            Form::Stack([_, false]) => ["hstack(", ", ", ")"],
            Form::Stack(_) => ["block_diag(", ", ", ")"],
            Form::Along(_) => ["kron(", "", ")"],
        };
        let [outer, inner] = if let Form::Along(repeats) = form { repeats } else { [1, 1] };
        text.push_str(opening);
        if outer > 1 {
            write!(text, "Identity({outer}), ")?;
        }
        let listed = if parts.len() > MAX_LISTED && form != Form::Chain { 2 } else { parts.len() };
        for (index, part) in parts[..listed].iter().enumerate() {
            let is_subtracted = form == Form::Sum
                && index > 0
                && part.tree.factor.im == 0.0
                && part.tree.factor.re < 0.0;
            text.push_str(if index == 0 {
                ""
            } else if is_subtracted {
                " - "
            } else {
                between
            });
            part.times(if is_subtracted { -1.0 } else { 1.0 }.into())
                .write(text, form == Form::Chain)?;
        }
        if listed < parts.len() {
            write!(text, "{between}… {} more", parts.len() - listed)?;
        }
        if inner > 1 {
            write!(text, ", Identity({inner})")?;
        }
        text.write_str(closing)
    }
}

impl<R: Real> Display for Operator<R> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let mut text = String::new();
        self.write(&mut text, false)?;
        match text.char_indices().nth(MAX_CHARACTERS * 3 / 4) {
            Some((end, _)) if text.len() > MAX_CHARACTERS => write!(f, "{}…", &text[..end]),
            _ => f.write_str(&text),
        }
    }
}

impl<R: Real> fmt::Debug for Operator<R> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(&self.summary())
    }
}
