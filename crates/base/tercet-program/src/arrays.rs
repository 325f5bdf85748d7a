//! Arrays that a traced integer may index.

use tercet_core::tape::Op;
use tercet_core::{Error, Result};

use crate::{Carried, Expr, Int, Reason, Table, graph, guarded};

fn within(len: usize, index: Int, value: Expr) -> Expr {
    let index = index.0;
    let is_inside = index.ge(0.0) & index.lt(len as f64) & index.floor().eq(index);
    let reason =
        format!("indexes an array of {len} elements with a number that is not one of its indices.");
    guarded(value, !is_inside, Reason::of_a_member(reason))
}

/// An index from `-len` up to `len` as one that counts from the start. Any other fails its member.
pub fn position(index: Expr, len: usize) -> Expr {
    let position = index.lt(0.0).select(index + len as f64, index);
    within(len, Int(position), position)
}

/// Numbers that all members share and that a traced function reads, such as a data set.
///
/// It is sent to a device when it is first used there, and stays. Clones share that copy.
#[derive(Clone, Debug)]
pub struct SharedArray(Table);

impl SharedArray {
    /// A copy of 1 to 2²⁴ numbers.
    pub fn new(values: &[f64]) -> Result<Self> {
        if values.is_empty() {
            return Err(Error::invalid(
                "trace: an array that a traced integer indexes must not be empty.",
            ));
        }
        Table::list("trace", values.to_vec()).map(Self)
    }

    /// An element. An index out of range reads nothing beyond the array, and fails its member.
    pub fn get(&self, index: impl Into<Int>) -> Expr {
        let index = index.into();
        let element = Expr::apply(Op::Lookup(graph::table_slot(&self.0)), &[index.0]);
        within(self.0.shared.entries.len(), index, element)
    }
}

/// A small array of each member's own. An index out of range fails its member.
///
/// Its elements are values like any others, so an access by an index that is not constant takes an
/// operation or two for each element.
#[derive(Clone, Debug)]
pub struct LocalArray(Vec<Expr>);

impl LocalArray {
    /// An array of these elements.
    pub fn new(elements: impl IntoIterator<Item = impl Into<Expr>>) -> Self {
        Self(elements.into_iter().map(Into::into).collect())
    }

    /// Its elements.
    pub fn elements(&self) -> &[Expr] {
        &self.0
    }

    /// An element.
    pub fn get(&self, index: impl Into<Int>) -> Expr {
        fn search(elements: &[Expr], first: usize, index: Expr) -> Expr {
            match elements.split_at(elements.len() / 2) {
                ([], only) => only.first().copied().unwrap_or(f64::NAN.into()),
                (low, high) => {
                    let middle = first + low.len();
                    index
                        .lt(middle as f64)
                        .select(search(low, first, index), search(high, middle, index))
                }
            }
        }
        let index = index.into();
        within(self.0.len(), index, search(&self.0, 0, index.0))
    }

    /// Replaces an element.
    pub fn set(&mut self, index: impl Into<Int>, value: impl Into<Expr>) {
        let [index, value] = [index.into().0, value.into()];
        let index = within(self.0.len(), Int(index), index);
        for (place, element) in self.0.iter_mut().enumerate() {
            *element = index.eq(place as f64).select(value, *element);
        }
    }
}

impl Carried for LocalArray {
    fn each(&mut self, visit: &mut dyn FnMut(&mut Expr)) {
        self.0.each(visit);
    }
}
