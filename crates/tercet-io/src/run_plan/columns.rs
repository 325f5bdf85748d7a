//! Columns of numbers, perhaps after titles.

use std::path::Path;

use tercet_core::Result;

use crate::text::{Line, Text, real};

/// A million rows take a quarter of this.
const MAX_BYTES: u64 = 256 << 20;

fn is_title(line: &Line<'_>) -> bool {
    line.fields().take(2).any(|field| real(field).is_none() && !field.contains(char::is_numeric))
        || !line.starts_with_number()
}

/// Rows in the file's order, all of one of some `widths`, which `meaning` explains.
pub fn read_rows(path: &Path, widths: &[usize], meaning: &str) -> Result<Vec<Vec<f64>>> {
    let (text, mut rows) = (Text::read_up_to(path, MAX_BYTES)?, Vec::<Vec<f64>>::new());
    for line in text.lines().skip_while(is_title) {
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

/// A measured curve: both columns, sorted by the first.
pub fn read(path: &Path, names: [&str; 2]) -> Result<(Vec<f64>, Vec<f64>)> {
    let (text, mut rows) = (Text::read_up_to(path, MAX_BYTES)?, Vec::new());
    for line in text.lines().skip_while(is_title) {
        let [x, y] = line.columns(&names.join(", "))?;
        rows.push((line.real(x, names[0])?, line.real(y, names[1])?, line));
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
