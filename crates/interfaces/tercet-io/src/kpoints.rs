//! Lists of k-points.

use std::path::Path;

use tercet_core::{Array, Error, Result};

use crate::text::{Line, Text, begins_as_number, counts_rows, quote, real};

/// Words by which other codes announce something other than a list of fractional points.
const OTHER_CONVENTIONS: [&str; 6] =
    ["cartesian", "tpiba", "line-mode", "crystal_b", "crystal_c", "automatic"];

/// The same, as VASP lets them be shortened on the line after the count.
const SHORTENED: [&str; 5] = ["c", "k", "cart", "l", "line"];

/// Units that show `kx ky kz` to be Cartesian.
const INVERSE_LENGTHS: [&str; 9] =
    ["1/ang", "1/a", "1/å", "1/nm", "1/bohr", "pi/a", "π/a", "^-1", "⁻¹"];

/// How postw90's geninterp announces fractional points, and Cartesian ones, on the line above the count.
const GENINTERP_FRACTIONAL: [&str; 3] = ["crystal", "frac", "rel"];
const GENINTERP_CARTESIAN: [&str; 2] = ["cart", "abs"];

/// Names of a column that weighs the points.
const WEIGHT_NAMES: [&str; 4] = ["weight", "weights", "w", "wk"];

/// Reads fractional k-points, one on each line, into an array of shape `(points, 3)`.
///
/// Titles and a count may come first, as in Wannier90's `_band.kpt`. A label before the
/// coordinates, and anything after them, such as a weight, is ignored. A header that names the columns
/// `k1 k2 k3` or `kx ky kz` says which they are. A first column of indices is passed over where the
/// header or geninterp's format says that it is one, and is otherwise refused.
pub fn read_kpoints(path: impl AsRef<Path>) -> Result<Array<f64>> {
    let text = Text::read(path.as_ref())?;
    let mut lines = text
        .lines()
        .filter(|line| !line.text.trim_start().to_lowercase().starts_with("end"))
        .peekable();
    if let Some(header) = lines.next_if(|line| has_default_names(line) && !has_index_name(line)) {
        let is_of_floats = |row: &Line<'_>| {
            row.fields().count() == header.fields().count() && !row.fields().any(is_integer)
        };
        if !lines.peek().is_some_and(is_of_floats) {
            return Err(header.error("this may be a k-point, or the numbers of the columns, as pandas writes them. Remove a header, or write a point with decimals"));
        }
    }
    let mut announced = None;
    let mut above: Option<Line<'_>> = None;
    let mut is_geninterp = false;
    while let Some(line) = lines.next_if(|line| !is_point(line) || has_default_names(line)) {
        let before = above.replace(line);
        if announced.is_some() && SHORTENED.contains(&line.text.trim().to_lowercase().as_str()) {
            return Err(unsupported(&line, line.text.trim()));
        }
        if let Ok([field]) = line.columns("the count")
            && real(field).is_some()
        {
            announced =
                Some((line.integer(field, "the number of k-points", 1, i32::MAX)? as usize, line));
            if let Some(keyword) = before {
                let word = keyword.fields().next().unwrap_or_default().to_lowercase();
                let is_among = |words: &[&str]| words.iter().any(|known| word.starts_with(known));
                if keyword.fields().count() == 1 && is_among(&GENINTERP_CARTESIAN) {
                    return Err(unsupported(&keyword, &word));
                }
                is_geninterp = is_among(&GENINTERP_FRACTIONAL) && keyword.fields().count() == 1;
            }
        }
    }
    let Some(&first) = lines.peek() else {
        return Err(text.ended("before any k-point, a line of three fractional coordinates"));
    };
    let mut named = None;
    let mut has_index = false;
    for line in text.lines_with_comments().take_while(|line| line.number < first.number) {
        let lower = line.text.to_lowercase();
        if let Some(word) = OTHER_CONVENTIONS.iter().find(|word| lower.contains(**word)) {
            return Err(unsupported(&line, word));
        }
        let is_cartesian =
            line.named_columns([&["kx"]]).is_some() && line.named_columns([&["k1"]]).is_none();
        if let Some(unit) =
            INVERSE_LENGTHS.iter().find(|unit| is_cartesian && lower.contains(**unit))
        {
            return Err(unsupported(&line, unit));
        }
        let columns = coordinate_columns(&line, &first);
        named = columns.or(named);
        has_index |= columns.is_none() && heads_an_index(&line, &first);
        has_index |= line.named_columns([&[""], &["k1", "kx"]]).is_some();
    }
    let is_indexed =
        |line: Line<'_>| line.fields().next().is_some_and(is_integer) && line.fields().count() == 4;
    if named.is_none() && is_geninterp && lines.clone().all(is_indexed) {
        named = Some(([1, 2, 3], 4));
    }
    let is_row = |line: &Line<'_>| {
        line.is_garbled(&first) || (named.is_some() && line.fields().filter_map(real).count() > 1)
    };
    if let Some(line) = above.filter(|line| is_row(line) && !has_default_names(line)) {
        return Err(line.error("this looks like a k-point, but not all its coordinates are numbers. If it is a title, start it with #"));
    }
    let width = numbers(&first).count();
    let starts_with_integers = lines
        .clone()
        .all(|line| line.fields().nth(usize::from(has_label(&line))).is_some_and(is_integer));
    let mut k = Vec::new();
    for line in lines {
        if has_gap(&line) {
            return Err(
                line.error("a cell is empty, so it is unclear which numbers are k1, k2 and k3")
            );
        }
        let is_sum = |label: &str| ["total", "sum"].contains(&label.to_lowercase().as_str());
        if line.fields().next().is_some_and(is_sum) {
            return Err(line.error("a row of sums is no k-point. Remove it"));
        }
        // A row may lack its label, or have a weight that the header does not name.
        let is_in_order = |[a, b, c]: [usize; 3]| a + 1 == b && b + 1 == c;
        let places = match named {
            Some((places, columns)) if columns == line.fields().count() => places,
            _ if has_index || named.is_some_and(|own| !is_in_order(own.0)) => {
                return Err(line.error("this row does not fit a header with k1, k2 and k3, so it is unclear which numbers they are"));
            }
            _ => [0, 1, 2].map(|place| place + usize::from(has_label(&line))),
        };
        for (place, name) in places.into_iter().zip(["k1", "k2", "k3"]) {
            let field = line.fields().nth(place).ok_or_else(|| {
                line.error(format!("expected 3 coordinates, but {name} is missing"))
            })?;
            k.push(line.real(field, name)?);
        }
        let found = numbers(&line).count();
        if found != width {
            return Err(
                line.error(format!("found {found} numbers, but line {} has {width}", first.number))
            );
        }
    }
    let points = k.len() / 3;
    if let Some((count, line)) = announced.filter(|&(count, _)| count != points) {
        return Err(line
            .error(format!("this line announces {count} k-points, but the file lists {points}")));
    }
    let is_named = named.is_some_and(|(_, columns)| columns == first.fields().count());
    if !is_named && may_be_indexed(&k, &first, starts_with_integers) {
        return Err(first.error("the first column counts the rows, or could, so it is unclear which three are k1, k2 and k3. Name every column in a header, such as \"index k1 k2 k3\" or \"k1 k2 k3 weight\""));
    }
    Array::from_vec(k, [points, 3])
}

fn is_integer(field: &str) -> bool {
    field.parse::<i64>().is_ok()
}

/// Whether this is the header that pandas writes for columns without names.
fn has_default_names(line: &Line<'_>) -> bool {
    let names = line.fields().map(str::parse::<usize>);
    line.number == 1
        && names.clone().count() >= 3
        && names.zip(0..).all(|(name, place)| name == Ok(place))
}

/// Whether a header starts with the empty name that pandas gives an index.
fn has_index_name(header: &Line<'_>) -> bool {
    header.text.starts_with('\t') || header.named_columns([&[""]]).is_some()
}

/// Whether a header has a name for each column but the first.
fn heads_an_index(header: &Line<'_>, first: &Line<'_>) -> bool {
    has_index_name(header)
        && !first.text.starts_with('\t')
        && header.fields().count() + 1 == first.fields().count()
}

/// The three columns after an index that hold numbers, and are no weight.
fn beside_index(header: &Line<'_>, first: &Line<'_>) -> Option<[usize; 3]> {
    let cells = header.fields().zip(first.fields().skip(1)).zip(1..);
    let mut columns: Vec<_> = cells
        .filter(|((_, cell), _)| real(cell).is_some())
        .map(|((name, _), place)| (name.to_lowercase(), place))
        .collect();
    if has_default_names(header) {
        columns.truncate(3);
    } else if columns.len() > 3 {
        let weight = WEIGHT_NAMES.iter().find(|name| columns.iter().any(|own| own.0 == **name))?;
        columns.retain(|own| own.0 != *weight);
    }
    columns.iter().map(|own| own.1).collect::<Vec<usize>>().try_into().ok()
}

/// The places of the coordinates and the number of columns, if this line is a header that gives them.
fn coordinate_columns(header: &Line<'_>, first: &Line<'_>) -> Option<([usize; 3], usize)> {
    let named = header
        .named_columns([&["k1", "kx"], &["k2", "ky"], &["k3", "kz"]])
        .or_else(|| header.named_columns([&["x"], &["y"], &["z"]]));
    if heads_an_index(header, first) {
        // Between tabs, the index has an empty name that leaves no field.
        let shift = usize::from(header.text.starts_with('\t'));
        let places = named
            .map(|own| own.0.map(|place| place + shift))
            .or_else(|| beside_index(header, first));
        return places.map(|places| (places, first.fields().count()));
    }
    let has_unnamed_last = header.text.trim_end_matches(['"', ' ']).ends_with([',', ';'])
        && named.is_some_and(|own| own.1 + 1 == first.fields().count());
    let named = named.map(|(places, columns)| (places, columns + usize::from(has_unnamed_last)));
    // Names of one length, such as `a b c`, are no words of a title.
    let lengths = header.fields().skip(1).map(|name| name.chars().count());
    let are_alike = lengths.clone().min() == lengths.max();
    named.or_else(|| match (header.named_columns([&[""]]), header.named_columns([&WEIGHT_NAMES])) {
        (Some(([0], 4)), _) => Some(([1, 2, 3], 4)),
        (None, Some(([3], 4))) => Some(([0, 1, 2], 4)),
        (None, Some(([0], 4))) if are_alike => Some(([1, 2, 3], 4)),
        _ => None,
    })
}

/// Whether what was read as k1 could be an index: one that counts the rows, or integers with any gaps and in any order.
fn may_be_indexed(k: &[f64], first: &Line<'_>, are_integers: bool) -> bool {
    let mut column = k.iter().step_by(3).copied();
    // NumPy's savetxt writes even a count of the rows with decimals.
    if counts_rows(column.clone()) && (are_integers || numbers(first).count() > 3) {
        return true;
    }
    let Some(fourth) = numbers(first).nth(3).filter(|_| are_integers) else { return false };
    if k.len() > 3 {
        return column.any(|own| own != k[0]);
    }
    // A lone row that starts with 0 is clear if its fourth number is too large for k3, or if it is Γ either way.
    k[0] != 0.0 || (fourth < 1.0 && numbers(first).any(|x| x.fract() != 0.0))
}

fn unsupported(line: &Line<'_>, word: &str) -> Error {
    line.error(format!(
        "{} is not supported: list every k-point, in fractional coordinates",
        quote(word)
    ))
}

/// Whether an empty cell stands between two of the first numbers of a CSV row.
fn has_gap(line: &Line<'_>) -> bool {
    let cells = line.text.split(if line.text.contains(';') { ';' } else { ',' }).map(str::trim);
    cells.skip_while(|cell| real(cell).is_none()).take(3).any(str::is_empty)
}

/// Whether the first field is a name such as `X` or `K1`, and not a mistyped number.
fn has_label(line: &Line<'_>) -> bool {
    let is_name = |field: &str| {
        field.starts_with(|c: char| c.is_alphabetic() || c == '\\' || c == '$')
            && !field.contains('.')
            && real(field).is_none()
    };
    line.fields().next().is_some_and(is_name)
}

fn numbers<'a>(line: &Line<'a>) -> impl Iterator<Item = f64> + use<'a> {
    line.fields().skip(usize::from(has_label(line))).map_while(real)
}

/// Whether a line is meant as a point: two of its first three fields are numbers, if garbled.
fn is_point(line: &Line<'_>) -> bool {
    let is_numeric = |field: &&str| {
        real(field).is_some()
            || field.contains("***")
            || (field.contains('.') && begins_as_number(field))
    };
    line.fields().take(3).filter(is_numeric).count() >= 2
}
