//! What every computing call does: choose its device, and find the arrays to write to.

use smallvec::SmallVec;
use tercet::Workload;
use tercet_core::ElementType;

use crate::array::Array;
use crate::error::{Result, refuse};
use crate::session::{Session, Site};
use crate::shape::Shape;

/// The shape and the type of a result.
pub type Spec = (Shape, ElementType);

/// The results of a call.
///
/// Its kernel writes to the `targets`. Those are the destinations that the caller names, unless one has gaps
/// on the host or overlaps another operand. Then a fresh array stands in for it, and [`finish`](Self::finish) copies.
pub struct Outputs {
    /// One for each result.
    pub targets: SmallVec<[Array; 2]>,
    /// Each destination that is stood in for, and its place among the results.
    displaced: Vec<(usize, Array)>,
}

impl Outputs {
    /// The results, once the kernel has run.
    pub fn finish(mut self, session: &Session<'_>) -> Result<SmallVec<[Array; 2]>> {
        for (place, mut destination) in self.displaced {
            session.holder(&destination)?.write("copy", &self.targets[place], &mut destination)?;
            self.targets[place] = destination;
        }
        Ok(self.targets)
    }

    /// The same for a call with one result.
    pub fn finish_one(self, session: &Session<'_>) -> Result<Array> {
        Ok(self.finish(session)?.swap_remove(0))
    }
}

impl Site<'_> {
    /// An array for a result: resident where `model` is, or else the caller's own.
    pub fn empty_beside(
        &self,
        model: Option<&Array>,
        element: ElementType,
        shape: &[usize],
    ) -> Result<Array> {
        match model.and_then(Array::home) {
            Some(home) if !home.is_host() => self.empty(element, shape),
            home => Array::on_host(element, shape, false, home.cloned()),
        }
    }

    /// The outputs of a call on `sources`, with one result for each of `specs`. `out` is empty, or names a
    /// destination for each. Without it the results reside with the first resident source.
    pub fn outputs(
        &self,
        kernel: &str,
        sources: &[&Array],
        specs: &[Spec],
        out: &[Array],
    ) -> Result<Outputs> {
        if !out.is_empty() && out.len() != specs.len() {
            refuse!(Type, "{kernel}: out must be a tuple of {} arrays.", specs.len());
        }
        for (place, (destination, (shape, element))) in out.iter().zip(specs).enumerate() {
            destination.check_destination(kernel, *element, shape)?;
            if out[..place].iter().any(|other| other.shares_elements(destination)) {
                refuse!(Value, "{kernel}: two arrays in out overlap.");
            }
        }
        let resident = sources.iter().copied().find(|source| source.home().is_some());
        let mut outputs = Outputs { targets: SmallVec::new(), displaced: Vec::new() };
        for (place, (shape, element)) in specs.iter().enumerate() {
            let is_direct = |destination: &Array| {
                (destination.buffer().is_some() || destination.layout().is_contiguous())
                    && !sources
                        .iter()
                        .copied()
                        .chain(&out[..place])
                        .any(|other| other.overlaps(destination))
            };
            outputs.targets.push(match out.get(place) {
                Some(destination) if is_direct(destination) => destination.clone(),
                destination => {
                    outputs
                        .displaced
                        .extend(destination.map(|destination| (place, destination.clone())));
                    self.empty_beside(destination.or(resident), *element, shape)?
                }
            });
        }
        Ok(outputs)
    }
}

impl<'a> Session<'a> {
    /// The [site](Self::site) of a call, and its [outputs](Site::outputs) there.
    pub fn prepare(
        &'a self,
        kernel: &str,
        sources: &[&Array],
        specs: &[Spec],
        out: &[Array],
        workload: impl FnOnce() -> Result<Option<Workload>>,
    ) -> Result<(Site<'a>, Outputs)> {
        let site = self.site(kernel, sources.iter().copied().chain(out), workload)?;
        let outputs = site.outputs(kernel, sources, specs, out)?;
        Ok((site, outputs))
    }

    /// Runs operations on `arrays` at their site. If none of them is resident, the results become the caller's own.
    pub fn operate<'r, const N: usize>(
        &'a self,
        kernel: &str,
        arrays: impl IntoIterator<Item = &'r Array> + Clone,
        work: impl FnOnce(&Site<'a>) -> Result<[Array; N]>,
    ) -> Result<[Array; N]> {
        let site = self.site(kernel, arrays.clone(), || Ok(None))?;
        let is_resident = arrays.into_iter().any(|array| array.home().is_some());
        let mut results = work(&site)?;
        for result in &mut results {
            *result = match result.buffer() {
                _ if is_resident => site.local(result)?,
                Some(_) => self.to_host(result)?,
                None => result.clone().at_home(None),
            };
        }
        Ok(results)
    }
}
