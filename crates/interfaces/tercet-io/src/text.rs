//! Numbered lines of numbers, as Fortran programs, spreadsheets and people write them.

use std::fmt::Display;
use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use flate2::bufread::MultiGzDecoder;
use tercet_core::{Error, ErrorKind, Result, host_zeros};

/// The largest Wannier90 files in use have about 2 GiB, and a matrix of 10⁸ entries has 4.
const MAX_FILE_BYTES: u64 = 8 << 30;

const GZIP_MARK: [u8; 2] = [0x1f, 0x8b];

/// A message quotes at most this many characters of a file.
const MAX_QUOTED: usize = 40;

/// A row that starts with one of these is not a comment, and must not be dropped as one.
const SPREADSHEET_ERRORS: [&str; 6] = ["#DIV/0!", "#N/A", "#NAME?", "#NUM!", "#REF!", "#VALUE!"];

/// Words that stand in a cell for a missing number.
const MISSING: [&str; 6] = ["na", "null", "none", "missing", "error", "nil"];

/// A file's text.
pub struct Text {
    path: PathBuf,
    content: String,
}

/// A line that holds more than separators and a comment.
#[derive(Clone, Copy)]
pub struct Line<'a> {
    source: &'a Text,
    pub number: usize,
    /// Without its comment.
    pub text: &'a str,
}

pub fn is_separator(c: char) -> bool {
    c.is_whitespace()
        || matches!(c, ',' | ';' | '|' | '"' | '\'' | '\u{1a}' | '\u{200b}' | '\u{feff}')
}

/// An empty vector that can take this many bytes, in the large pages that fill fastest.
fn room(len: usize) -> Result<Vec<u8>> {
    let mut bytes = host_zeros(len + 1)?;
    bytes.clear();
    Ok(bytes)
}

fn first_bytes(path: &Path, limit: u64) -> Result<Vec<u8>> {
    let failed = |cause: std::io::Error| {
        Error::new(ErrorKind::Io(cause.kind()), format!("{}: {cause}.", path.display()))
    };
    let mut file = BufReader::new(File::open(path).map_err(failed)?);
    let mut bytes = room(path.metadata().map_or(0, |about| about.len().min(limit)) as usize)?;
    if !file.fill_buf().map_err(failed)?.starts_with(&GZIP_MARK) {
        file.take(limit).read_to_end(&mut bytes).map_err(failed)?;
    } else if let Err(cause) = MultiGzDecoder::new(file).take(limit).read_to_end(&mut bytes) {
        let message = format!("{}: its gzip data is cut off or damaged ({cause}).", path.display());
        let is_the_machine =
            cause.raw_os_error().is_some() || cause.kind() == std::io::ErrorKind::OutOfMemory;
        return Err(if is_the_machine {
            failed(cause)
        } else {
            Error::new(ErrorKind::InvalidFile, message)
        });
    }
    Ok(bytes)
}

impl Text {
    /// The text of a file, which may be compressed by gzip.
    pub fn read(path: &Path) -> Result<Self> {
        Self::read_up_to(path, MAX_FILE_BYTES)
    }

    /// The same, of at most `most` bytes.
    pub fn read_up_to(path: &Path, most: u64) -> Result<Self> {
        let too_large = || {
            let (limit, unit) =
                if most >> 30 > 0 { (most >> 30, "GiB") } else { (most >> 20, "MiB") };
            Error::new(
                ErrorKind::InvalidFile,
                format!("{}: larger than the limit of {limit} {unit}.", path.display()),
            )
        };
        if path.metadata().is_ok_and(|about| about.len() > most) {
            return Err(too_large());
        }
        let bytes = first_bytes(path, most + 1)?;
        if bytes.len() as u64 > most {
            return Err(too_large());
        }
        Self::decode(path, &bytes)
    }

    /// Enough of a file to tell its format.
    pub fn start_of(path: &Path) -> Result<Self> {
        Self::decode(path, &first_bytes(path, 1 << 16)?)
    }

    fn decode(path: &Path, bytes: &[u8]) -> Result<Self> {
        let text = encoding_rs::UTF_8.decode(bytes).0;
        let content = String::from_utf8(room(text.len())?).unwrap_or_default() + &text;
        Ok(Self { path: path.to_owned(), content })
    }

    /// Every line, whole, under any of the three kinds of line end.
    pub fn raw_lines(&self) -> impl Iterator<Item = &str> + Clone {
        self.content.lines().flat_map(|line| line.trim_end_matches('\r').split('\r'))
    }

    /// All from the start of one of its raw lines on.
    pub fn rest(&self, line: &str) -> &str {
        &self.content[line.as_ptr().addr() - self.content.as_ptr().addr()..]
    }

    pub fn lines(&self) -> impl Iterator<Item = Line<'_>> + Clone {
        self.raw_lines()
            .zip(1..)
            .filter_map(|(text, number)| self.line(text, number, text.find(['#', '!'])))
    }

    /// A raw line up to where its comment starts, unless that leaves nothing.
    pub fn line<'a>(
        &'a self,
        text: &'a str,
        number: usize,
        comment: Option<usize>,
    ) -> Option<Line<'a>> {
        let is_failed_cell =
            SPREADSHEET_ERRORS.iter().any(|error| text.trim_start().starts_with(error));
        let text = if is_failed_cell { text } else { &text[..comment.unwrap_or(text.len())] };
        (!text.chars().all(is_separator)).then_some(Line { source: self, number, text })
    }

    /// Every line whole, but for a comment sign at its start: headers are often written as comments.
    pub fn lines_with_comments(&self) -> impl Iterator<Item = Line<'_>> {
        self.raw_lines().zip(1..).map(|(text, number)| Line {
            source: self,
            number,
            text: match text.trim_start().strip_prefix(['#', '!']) {
                Some(comment) => comment.trim_start_matches(['#', '!']).trim_start(),
                None => text,
            },
        })
    }

    pub fn error(&self, line: usize, cause: impl Display) -> Error {
        Error::new(
            ErrorKind::InvalidFile,
            format!("{}, line {line}: {cause}.", self.path.display()),
        )
    }

    /// An error at the last line, for something that should have followed it.
    pub fn ended(&self, cause: impl Display) -> Error {
        self.error(self.raw_lines().count().max(1), format!("the file ends {cause}"))
    }
}

impl<'a> Line<'a> {
    pub fn error(&self, cause: impl Display) -> Error {
        self.source.error(self.number, cause)
    }

    /// The fields between spaces, commas, semicolons or bars.
    ///
    /// On a line that has no decimal point, and other separators between its numbers, a comma
    /// between two digits is a decimal comma.
    pub fn fields(&self) -> impl Iterator<Item = &'a str> + Clone + use<'a> {
        let other = |c: char| c != ',' && is_separator(c);
        let words = self
            .text
            .split(other)
            .map(|word| word.trim_matches(','))
            .filter(|word| !word.is_empty());
        let decimal_commas = self.text.contains(',')
            && !self.text.contains('.')
            && words.clone().nth(1).is_some()
            && words.clone().all(|word| word.matches(',').count() <= 1);
        words
            .flat_map(move |word| word.split(move |c| c == ',' && !decimal_commas))
            .filter(|field| !field.is_empty())
    }

    /// Whether the first field begins as a number does.
    pub fn starts_with_number(&self) -> bool {
        self.fields().next().is_some_and(begins_as_number)
    }

    /// Whether this line, which stands right above the `first` row, is a row with one bad cell and no title.
    pub fn is_garbled(&self, first: &Line<'_>) -> bool {
        let cells = || self.fields().zip(first.fields()).filter(|pair| real(pair.1).is_some());
        let (numbers, others): (Vec<_>, Vec<_>) =
            cells().map(|pair| pair.0).partition(|own| real(own).is_some());
        // One number beside a word is a title, such as "Run 2".
        let is_word = |own: &&str| {
            own.trim_end_matches([':', '=']).chars().all(char::is_alphabetic)
                && !MISSING.contains(&own.to_lowercase().as_str())
        };
        self.fields().count() == first.fields().count()
            && others.len() <= 1
            && (numbers.len() > 1 || (numbers.len() == 1 && !others.iter().any(is_word)))
    }

    /// In a header, the place of the column with the earliest of each list's names, and the number of columns.
    /// Letter case, underscores and units in brackets do not count. pandas leaves the first name empty.
    pub fn named_columns<const N: usize>(
        &self,
        names: [&[&str]; N],
    ) -> Option<([usize; N], usize)> {
        let named = self.fields().filter_map(|field| field.split(['(', '[']).next());
        let named = named.filter(|own| !own.is_empty() && !own.ends_with([')', ']']));
        let unnamed =
            self.text.trim_start().trim_start_matches('"').starts_with([',', ';']).then_some("");
        let columns: Vec<_> = unnamed
            .into_iter()
            .chain(named)
            .map(|own| own.to_lowercase().replace('_', ""))
            .collect();
        let places = names
            .map(|names| names.iter().find_map(|name| columns.iter().position(|own| own == name)));
        places
            .iter()
            .all(Option::is_some)
            .then(|| (places.map(Option::unwrap_or_default), columns.len()))
    }

    /// Exactly `N` fields. `names` says what they are.
    pub fn columns<const N: usize>(&self, names: &str) -> Result<[&'a str; N]> {
        let (mut columns, mut found) = ([""; N], 0);
        for field in self.fields() {
            if let Some(column) = columns.get_mut(found) {
                *column = field;
            }
            found += 1;
        }
        if found != N {
            let plural = if N == 1 { "" } else { "s" };
            return Err(self.error(format!("expected {N} column{plural} ({names}), found {found}")));
        }
        Ok(columns)
    }

    pub fn real(&self, field: &str, name: &str) -> Result<f64> {
        match real(field) {
            Some(value) if value.is_finite() => Ok(value),
            None if field.contains("***") => Err(self.error(format!(
                "{name} is stars, which Fortran writes for a number too wide for its column"
            ))),
            _ => {
                Err(self
                    .error(format!("{name} should be a finite number, but is {}", quote(field))))
            }
        }
    }

    /// A whole number from `low` to `high`. `3.0` is one.
    pub fn integer(&self, field: &str, name: &str, low: i32, high: i32) -> Result<i32> {
        match real(field) {
            Some(value)
                if value.fract() == 0.0 && (f64::from(low)..=f64::from(high)).contains(&value) =>
            {
                Ok(value as i32)
            }
            _ => Err(self.error(format!(
                "{name} should be a whole number from {low} to {high}, but is {}",
                quote(field)
            ))),
        }
    }
}

/// Whether some numbers are 0, 1, 2, … or 1, 2, 3, …
pub fn counts_rows(column: impl ExactSizeIterator<Item = f64> + Clone) -> bool {
    let starts_at = |start: usize| column.clone().zip(start..).all(|(own, row)| own == row as f64);
    column.len() > 2 && (starts_at(0) || starts_at(1))
}

pub fn begins_as_number(field: &str) -> bool {
    field.trim_start_matches(['+', '-', '−', '.']).starts_with(|c: char| c.is_ascii_digit())
}

/// A number: `0.5`, `.5`, `0,5`, `5D-1` or `1/2`.
pub fn real(field: &str) -> Option<f64> {
    let plain = |text: &str| {
        text.parse::<f64>()
            .or_else(|_| text.replace(['d', 'D'], "e").replace(',', ".").replace('−', "-").parse())
            .ok()
    };
    match field.split_once('/') {
        Some((numerator, denominator)) => Some(plain(numerator)? / plain(denominator)?),
        None => plain(field),
    }
}

/// Text from a file, made short and safe for a message.
pub fn quote(text: &str) -> String {
    let shown: String = text.chars().take(MAX_QUOTED).collect();
    format!("{shown:?}{}", if shown.len() < text.len() { "..." } else { "" })
}
