//! `_centres.xyz`: a count, a title, a line `X x y z` for each orbital, and then the atoms, all in ångströms.

use tercet_core::Result;

use crate::text::{Line, Text, real};

pub(super) fn read(text: &Text, orbitals: usize) -> Result<Vec<[f64; 3]>> {
    let is_centre = |line: &Line<'_>| {
        let mut fields = line.fields();
        fields.next().is_some_and(|symbol| symbol.eq_ignore_ascii_case("x"))
            && fields.any(|field| real(field).is_some())
    };
    let mut centres = Vec::new();
    for line in text.lines().filter(is_centre) {
        if centres.len() == orbitals {
            return Err(line.error(format!(
                "this is one centre more than the model's {orbitals} orbitals, so the two files come from different runs"
            )));
        }
        let [_, x, y, z] = line.columns("X x y z")?;
        centres.push([line.real(x, "x")?, line.real(y, "y")?, line.real(z, "z")?]);
    }
    if centres.len() < orbitals {
        return Err(text.ended(format!(
            "with {} lines \"X x y z\", but the model has {orbitals} orbitals. It is cut off, or comes from another run",
            centres.len()
        )));
    }
    Ok(centres)
}
