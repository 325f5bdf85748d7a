//! TOML as people type it: any letter case, numbers such as `1D-3` or `.5`, and a title line.

use std::fmt::Display;
use std::path::{Path, PathBuf};

use tercet_core::{Error, ErrorKind, Result};
use toml::{Table, Value};

use crate::text::{Text, begins_as_number, quote, real};

/// A table of a thousand taper sections takes a hundredth of this.
const MAX_BYTES: u64 = 16 << 20;

/// A key is suggested if it is this like the unknown one, from 0 to 1.
const LIKENESS: f64 = 0.75;

/// Other spellings of keys.
const SPELLINGS: [(&str, &str); 6] = [
    ("fiber", "fibre"),
    ("polarizations", "polarisations"),
    ("ionization", "ionisation"),
    ("ionization_energy", "ionisation_energy"),
    ("ionized", "ionised"),
    ("freespace", "free_space"),
];

/// A table whose keys are all known.
pub struct Section {
    path: PathBuf,
    name: String,
    table: Table,
}

/// What a value can be read as.
pub trait Setting: Sized {
    const KIND: &str;

    fn from_value(value: &Value) -> Option<Self>;
}

impl Setting for f64 {
    const KIND: &str = "a finite number, in SI units and without quotes";

    fn from_value(value: &Value) -> Option<Self> {
        value
            .as_float()
            .or(value.as_integer().map(|whole| whole as f64))
            .filter(|own| own.is_finite())
    }
}

impl Setting for usize {
    const KIND: &str = "a whole number that is not negative";

    fn from_value(value: &Value) -> Option<Self> {
        let whole = value.as_float().filter(|own| own.fract() == 0.0 && own.abs() < 1e15);
        value.as_integer().or(whole.map(|own| own as i64))?.try_into().ok()
    }
}

impl Setting for bool {
    const KIND: &str = "true or false";

    fn from_value(value: &Value) -> Option<Self> {
        value.as_bool()
    }
}

impl Setting for String {
    const KIND: &str = "text in quotes";

    fn from_value(value: &Value) -> Option<Self> {
        value.as_str().map(|text| text.trim().to_owned())
    }
}

impl Setting for Vec<f64> {
    const KIND: &str = "a finite number or a list of them, in SI units and without quotes";

    fn from_value(value: &Value) -> Option<Self> {
        value
            .as_array()
            .map_or(std::slice::from_ref(value), Vec::as_slice)
            .iter()
            .map(f64::from_value)
            .collect()
    }
}

impl Setting for Vec<String> {
    const KIND: &str = "a list of texts in quotes";

    fn from_value(value: &Value) -> Option<Self> {
        value.as_array()?.iter().map(String::from_value).collect()
    }
}

impl Setting for Vec<usize> {
    const KIND: &str = "a whole number that is not negative, or a list of them";

    fn from_value(value: &Value) -> Option<Self> {
        let all = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
        all.iter().map(usize::from_value).collect()
    }
}

impl Setting for Vec<Vec<f64>> {
    const KIND: &str = "a list of equally long lists of finite numbers";

    fn from_value(value: &Value) -> Option<Self> {
        let rows =
            value.as_array()?.iter().map(|row| Vec::from_value(row).filter(|_| row.is_array()));
        rows.collect::<Option<Self>>()
            .filter(|rows| rows.iter().all(|row| row.len() == rows[0].len()))
    }
}

/// A word outside quotes, as TOML spells it.
fn respell(word: &str) -> String {
    match real(word).filter(|value| value.is_finite() && begins_as_number(word)) {
        Some(value) => {
            word.parse::<i64>().map_or_else(|_| format!("{value:e}"), |whole| whole.to_string())
        }
        None => word.to_lowercase(),
    }
}

/// A line as TOML spells it. Text in quotes stays as it is.
fn respell_line(line: &str) -> String {
    let (mut spelt, mut rest) = (String::new(), line);
    while let Some(first) = rest.chars().next().filter(|&first| first != '#') {
        let ends_word =
            |c: char| c.is_whitespace() || "=,[]{}#\"'\u{feff}\u{200b}\u{1a}".contains(c);
        let end = match first {
            '"' | '\'' => rest[1..].find(first).map_or(rest.len(), |at| at + 2),
            _ => rest.find(ends_word).unwrap_or(rest.len()).max(first.len_utf8()),
        };
        match first {
            '"' | '\'' => spelt.push_str(&rest[..end]),
            _ if ends_word(first) && !first.is_ascii_graphic() => spelt.push(' '),
            _ => spelt.push_str(&respell(&rest[..end])),
        }
        rest = &rest[end..];
    }
    spelt
}

impl Section {
    pub fn read(path: &Path, known: &[&str]) -> Result<Self> {
        let empty = Self { path: path.to_owned(), name: String::new(), table: Table::new() };
        let text = Text::read_up_to(path, MAX_BYTES)?;
        let mut lines: Vec<_> = text.raw_lines().map(respell_line).collect();
        let first = lines.iter_mut().find(|line| !line.trim().is_empty());
        first.filter(|line| !line.contains(['=', '['])).into_iter().for_each(String::clear);
        let whole = lines.join("\n");
        let table = whole.parse::<Table>().map_err(|error| {
            let before =
                &whole.as_bytes()[..error.span().map_or(0, |span| span.start).min(whole.len())];
            let line = before.iter().filter(|&&byte| byte == b'\n').count();
            let shown = quote(text.raw_lines().nth(line).unwrap_or_default().trim());
            text.error(
                line + 1,
                format!("{shown} is not TOML: {}", error.message().trim_end_matches('.')),
            )
        })?;
        empty.child("", &table, known)
    }

    fn child(&self, key: &str, table: &Table, known: &[&str]) -> Result<Self> {
        let name = [&self.name, key].join(".").trim_matches('.').to_owned();
        let mut child = Self { path: self.path.clone(), name, table: Table::new() };
        for (key, value) in table {
            let key = key.to_lowercase().replace('-', "_");
            let key = SPELLINGS.iter().find(|own| own.0 == key).map_or(&key[..], |own| own.1);
            if !known.contains(&key) {
                let likeness = known.iter().map(|own| (strsim::jaro_winkler(own, key), own));
                let advice = match likeness
                    .max_by(|a, b| a.0.total_cmp(&b.0))
                    .filter(|best| best.0 > LIKENESS)
                {
                    Some((_, best)) => format!("Did you mean {best:?}? "),
                    None => String::new(),
                };
                return Err(child.error(format!(
                    "{} is no key. {advice}The keys are {}",
                    quote(key),
                    known.join(", ")
                )));
            } else if child.table.insert(key.to_owned(), value.clone()).is_some() {
                return Err(child.error(format!("{key} is given twice")));
            }
        }
        Ok(child)
    }

    pub fn error(&self, cause: impl Display) -> Error {
        let place = if self.name.is_empty() { String::new() } else { format!(", [{}]", self.name) };
        let cause = cause.to_string();
        Error::new(
            ErrorKind::InvalidFile,
            format!("{}{place}: {}.", self.path.display(), cause.trim_end_matches('.')),
        )
    }

    /// Blames this section for a bad argument.
    pub fn check<T>(&self, outcome: Result<T>) -> Result<T> {
        outcome.map_err(|error| match error.to_string().split_once(": ") {
            Some((_, cause)) if error.kind() == ErrorKind::InvalidArgument => self.error(cause),
            _ => error,
        })
    }

    pub fn has(&self, key: &str) -> bool {
        self.table.contains_key(key)
    }

    /// Whether a key turns something off.
    pub fn is_false(&self, key: &str) -> bool {
        self.table.get(key).and_then(Value::as_bool) == Some(false)
    }

    pub fn is_list(&self, key: &str) -> bool {
        self.table.get(key).is_some_and(Value::is_array)
    }

    pub fn get<T: Setting>(&self, key: &str) -> Result<Option<T>> {
        let read = |value| {
            T::from_value(value).ok_or_else(|| self.error(format!("{key} should be {}", T::KIND)))
        };
        self.table.get(key).map(read).transpose()
    }

    pub fn need<T: Setting>(&self, key: &str) -> Result<T> {
        self.get(key)?.ok_or_else(|| self.error(format!("{key} is missing")))
    }

    /// Applies a setter, if its key is given.
    pub fn set<V, T: Setting>(
        &self,
        key: &str,
        value: V,
        setter: impl FnOnce(V, T) -> V,
    ) -> Result<V> {
        Ok(match self.get(key)? {
            Some(setting) => setter(value, setting),
            None => value,
        })
    }

    /// The one of `keys` that is given.
    pub fn one_of<'k>(&self, keys: &[&'k str]) -> Result<&'k str> {
        match keys.iter().filter(|key| self.has(key)).collect::<Vec<_>>()[..] {
            [key] => Ok(key),
            _ => Err(self.error(format!("give exactly one of {}", keys.join(", ")))),
        }
    }

    /// A file that is named relative to this one.
    pub fn file(&self, key: &str, files: &mut Vec<PathBuf>) -> Result<PathBuf> {
        files.push(self.path.parent().unwrap_or(Path::new("")).join(self.need::<String>(key)?));
        Ok(files[files.len() - 1].clone())
    }

    /// Each table under a key, which may hold one or a list.
    pub fn tables(&self, key: &str, known: &[&str]) -> Result<Vec<Self>> {
        let all = self
            .table
            .get(key)
            .map(|own| own.as_array().map_or(std::slice::from_ref(own), Vec::as_slice));
        let read = |value: &Value| match value.as_table() {
            Some(table) => self.child(key, table, known),
            None => Err(self.error(format!("{key} should be a section"))),
        };
        all.unwrap_or_default().iter().map(read).collect()
    }

    /// A table, which is empty if it is not there.
    pub fn optional(&self, key: &str, known: &[&str]) -> Result<Self> {
        match <[_; 1]>::try_from(self.tables(key, known)?) {
            Ok([one]) => Ok(one),
            Err(none) if none.is_empty() => self.child(key, &Table::new(), known),
            Err(_) => Err(self.error(format!("there should be only one [{key}]"))),
        }
    }

    pub fn table(&self, key: &str, known: &[&str]) -> Result<Self> {
        if self.has(key) {
            self.optional(key, known)
        } else {
            Err(self.error(format!("[{key}] is missing")))
        }
    }
}
