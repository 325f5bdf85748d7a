//! Columns of numbers, perhaps after titles.

use std::path::Path;

use tercet_core::Result;

use crate::text::{Line, Text, counts_rows, real};

/// A million rows take a quarter of this.
const MAX_BYTES: u64 = 256 << 20;

fn is_title(line: &Line<'_>) -> bool {
    line.fields().take(2).any(|field| real(field).is_none() && !field.contains(char::is_numeric))
        || !line.starts_with_number()
}

/// The lines after any titles.
fn rows_of(text: &Text) -> Result<impl Iterator<Item = Line<'_>> + Clone> {
    let (above, rows) =
        (text.lines().take_while(is_title).last(), text.lines().skip_while(is_title));
    match above.zip(rows.clone().next()) {
        Some((above, first)) if above.is_garbled(&first) => Err(above
            .error("this looks like a row, but not all its cells are numbers. If it is a title, start it with #")),
        _ => Ok(rows),
    }
}

/// Rows in the file's order, all of one of some `widths`, which `meaning` explains.
pub fn read_rows(path: &Path, widths: &[usize], meaning: &str) -> Result<Vec<Vec<f64>>> {
    let (text, mut rows) = (Text::read_up_to(path, MAX_BYTES)?, Vec::<Vec<f64>>::new());
    for line in rows_of(&text)? {
        let count = line.fields().count();
        if !rows.first().map_or(widths.contains(&count), |first| first.len() == count) {
            return Err(line.error(format!(
                "expected the same columns in each row ({meaning}), found {count}"
            )));
        }
        rows.push(
            line.fields().map(|field| line.real(field, "each entry")).collect::<Result<_>>()?,
        );
    }
    if rows.is_empty() {
        return Err(text.ended(format!("before any row of numbers ({meaning})")));
    }
    Ok(rows)
}

/// A measured curve: two columns, sorted by the first. A header with one of each's `headings` says which they are.
pub fn read(path: &Path, names: [&str; 2], headings: [&[&str]; 2]) -> Result<(Vec<f64>, Vec<f64>)> {
    let (text, mut rows) = (Text::read_up_to(path, MAX_BYTES)?, Vec::new());
    let lines = rows_of(&text)?;
    let first = lines.clone().next().map_or(0, |line| line.number);
    let titles = text.lines_with_comments().take_while(|line| line.number < first);
    let named = titles.filter_map(|line| line.named_columns(headings)).last();
    for line in lines {
        let [x, y] = match named {
            Some((places, count)) if count == line.fields().count() => {
                places.map(|place| line.fields().nth(place).unwrap_or_default())
            }
            _ => line.columns(&names.join(", "))?,
        };
        rows.push((line.real(x, names[0])?, line.real(y, names[1])?, line));
    }
    if named.is_some_and(|(_, count)| count > 2) && counts_rows(rows.iter().map(|row| row.1)) {
        return Err(
            text.error(first, format!("the column for {} counts the rows. Remove it", names[1]))
        );
    }
    rows.sort_by(|a, b| a.0.total_cmp(&b.0));
    if let Some([first, second]) = rows.array_windows().find(|[a, b]| a.0 == b.0) {
        return Err(second
            .2
            .error(format!("{} is that of line {} again", names[0], first.2.number)));
    } else if rows.is_empty() {
        return Err(text.ended(format!("before any row of two numbers ({})", names.join(", "))));
    }
    Ok(rows.into_iter().map(|row| (row.0, row.1)).unzip())
}
