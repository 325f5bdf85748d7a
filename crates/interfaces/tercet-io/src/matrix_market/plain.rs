//! Entries as programs write them, read at a twentieth of the cost of those that people type.

use tercet_core::{Complex64, Result, host_zeros};

use super::banner::Banner;

/// Less text than this does not repay a thread.
const BYTES_FOR_A_THREAD: usize = 1 << 20;

/// The shortest line of an entry, as in `1 1` and its end.
const LEAST_LINE_BYTES: usize = 4;

/// The entries in the order of the file.
pub struct Listed {
    pub rows: Vec<u32>,
    pub columns: Vec<u32>,
    pub numbers: Vec<f64>,
}

fn after_blanks(bytes: &[u8], mut at: usize) -> usize {
    while matches!(bytes.get(at), Some(b' ' | b'\t')) {
        at += 1;
    }
    at
}

/// The first place from `at` of a space or a control character. It looks at eight bytes at a time.
fn end_of_word(bytes: &[u8], mut at: usize) -> usize {
    const EACH: u64 = u64::MAX / 255;
    while let Some(&eight) = bytes[at..].first_chunk() {
        let eight = u64::from_le_bytes(eight);
        let low = eight.wrapping_sub(0x21 * EACH) & !eight & (0x80 * EACH);
        if low != 0 {
            return at + low.trailing_zeros() as usize / 8;
        }
        at += 8;
    }
    at + bytes[at..].iter().take_while(|&&byte| byte > b' ').count()
}

impl Banner {
    /// The entry on the first line of a text, if that holds nothing but plain numbers, and where the next line starts.
    #[inline(always)]
    pub fn plain_entry(
        &self,
        text: &str,
        shape: [usize; 2],
    ) -> Option<(([usize; 2], Complex64), usize)> {
        let (bytes, [indices, numbers]) = (text.as_bytes(), self.widths());
        let (mut place, mut value, mut at) = ([0; 2], [1.0, 0.0], 0);
        for axis in 0..indices {
            at = after_blanks(bytes, at);
            let (start, mut index) = (at, 0_u64);
            while let Some(digit @ 0..10) = bytes.get(at).map(|byte| byte.wrapping_sub(b'0')) {
                (index, at) = (index.wrapping_mul(10).wrapping_add(digit.into()), at + 1);
            }
            let is_whole = at - start < 19 && bytes.get(at).is_none_or(|&byte| byte <= b' ');
            place[axis] =
                index.checked_sub(1).filter(|&own| is_whole && own < shape[axis] as u64)? as usize;
        }
        for part in &mut value[..numbers] {
            let start = after_blanks(bytes, at);
            at = end_of_word(bytes, start);
            *part = text
                .get(start..at)?
                .parse()
                .ok()
                .filter(|&part: &f64| part.is_finite() && self.holds(part))?;
        }
        at = after_blanks(bytes, at);
        let ending = match bytes[at..] {
            [] => 0,
            [b'\n', ..] => 1,
            [b'\r', b'\n', ..] => 2,
            _ => return None,
        };
        Some(((place, Complex64::new(value[0], value[1])), at + ending))
    }
}

/// Cuts a text into at most `count` pieces of whole lines.
fn pieces(mut text: &str, count: usize) -> Vec<&str> {
    let cut = |left: usize| {
        let middle = text.len() / left;
        let end = text.as_bytes()[middle..].iter().position(|&byte| byte == b'\n');
        let piece;
        (piece, text) = text.split_at(end.map_or(text.len(), |end| middle + end + 1));
        piece
    };
    (1..=count).rev().map(cut).filter(|piece| !piece.is_empty()).collect()
}

fn count_lines(text: &str) -> usize {
    let ends =
        |some: &[u8]| usize::from(some.iter().map(|&byte| u8::from(byte == b'\n')).sum::<u8>());
    text.as_bytes().chunks(192).map(ends).sum::<usize>() + usize::from(!text.ends_with('\n'))
}

/// The entries of a coordinate file from the lines after its size, unless there are not as many lines as `promised`, or
/// any is not plain.
pub fn read_plain(
    banner: &Banner,
    body: &str,
    (shape, promised): ([usize; 2], usize),
    threads: usize,
) -> Result<Option<Listed>> {
    let pieces = pieces(body.trim_ascii_end(), threads.min(body.len() / BYTES_FOR_A_THREAD).max(1));
    let counts: Vec<_> = pieces.iter().map(|piece| count_lines(piece)).collect();
    if counts.iter().sum::<usize>() != promised || promised > body.len().div_ceil(LEAST_LINE_BYTES)
    {
        return Ok(None);
    }
    let parts = banner.widths()[1].max(1);
    let mut listed = Listed {
        rows: host_zeros(promised)?,
        columns: host_zeros(promised)?,
        numbers: host_zeros(promised * parts)?,
    };
    let (mut rows, mut columns, mut numbers) =
        (&mut listed.rows[..], &mut listed.columns[..], &mut listed.numbers[..]);
    let mut tasks = pieces.into_iter().zip(counts).filter_map(|(mut text, count)| {
        let places = rows.split_off_mut(..count)?.iter_mut().zip(columns.split_off_mut(..count)?);
        let slots = places.zip(numbers.split_off_mut(..count * parts)?.chunks_exact_mut(parts));
        Some(move || {
            for ((row, column), number) in slots {
                let ((place, value), next) = banner.plain_entry(text, shape)?;
                (*row, *column, number[parts - 1]) = (place[0] as u32, place[1] as u32, value.im);
                (number[0], text) = (value.re, &text[next..]);
            }
            Some(())
        })
    });
    let is_plain = std::thread::scope(|scope| {
        let own = tasks.next();
        let others: Vec<_> =
            tasks.map(|task| std::thread::Builder::new().spawn_scoped(scope, task)).collect();
        own.and_then(|task| task()).is_some()
            && others
                .into_iter()
                .all(|other| other.is_ok_and(|other| matches!(other.join(), Ok(Some(())))))
    });
    Ok(is_plain.then_some(listed))
}
