//! What users have added to an output: datasets, groups, links and attributes that Tercet does not write.

use std::collections::BTreeSet;
use std::path::Path;

use rust_hdf5::{H5File, H5Group, LinkClass};

use super::{Attempt, Fault};

/// Hard links can make a group its own descendant, so a listing needs an end.
const MAX_DEPTH: usize = 32;
const MAX_NAMES: usize = 1 << 20;

/// The path of each link, and `PATH@NAME` for each attribute.
fn names_in(path: &Path) -> Attempt<BTreeSet<String>> {
    let file = H5File::options().no_locking().open(path)?;
    let mut names = file.attr_names()?.iter().map(|name| format!("/@{name}")).collect();
    list(&file, &file.root_group(), "", &mut names)?;
    Ok(names)
}

fn list(file: &H5File, group: &H5Group, path: &str, names: &mut BTreeSet<String>) -> Attempt<()> {
    if path.matches('/').count() > MAX_DEPTH || names.len() > MAX_NAMES {
        return Err(Fault::Content(format!(
            "its groups pass the limit of {MAX_DEPTH} levels or {MAX_NAMES} names"
        )));
    }
    let groups: BTreeSet<_> = group.group_names()?.into_iter().collect();
    for name in group.link_names()? {
        let own = format!("{path}/{name}");
        let attributes = match group.link_class(&name)? {
            LinkClass::Hard if groups.contains(&name) => {
                let inner = group.group(&name)?;
                list(file, &inner, &own, names)?;
                inner.attr_names()?
            }
            // The library can open each of Tercet's own datasets.
            LinkClass::Hard => file.dataset(&own).map_or(Ok(Vec::new()), |own| own.attr_names())?,
            _ => Vec::new(),
        };
        names.extend(attributes.iter().map(|attribute| format!("{own}@{attribute}")));
        names.insert(own);
    }
    Ok(())
}

/// The names in the file `old` that `new` lacks.
pub fn lacking(old: &Path, new: &Path) -> Attempt<Vec<String>> {
    Ok(names_in(old)?.difference(&names_in(new)?).cloned().collect())
}

/// Refuses to go on if any of these names would be lost.
pub fn refuse_loss<'a>(names: impl IntoIterator<Item = &'a String>) -> Attempt<()> {
    names.into_iter().next().map_or(Ok(()), |name| {
        Err(Fault::Content(format!(
            "{name} was added to it, and cannot be kept there. Move that to a group of your own, or to another file"
        )))
    })
}

/// Whether a name lies in the group that a finished run drops.
pub fn is_in_snapshots(name: &str) -> bool {
    name.split(['/', '@']).nth(1) == Some("snapshots")
}
