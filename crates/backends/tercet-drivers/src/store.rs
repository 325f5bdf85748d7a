//! What is kept on disk: compiled kernels, and the outcomes of this machine's checks.
//!
//! An entry holds its whole key and a checksum. One that is damaged, or of another format, counts as
//! missing, and nothing here is needed for a right answer.

use std::hash::{DefaultHasher, Hasher};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Once;
use std::{env, fs};

/// The start of every entry.
const FORMAT: &[u8] = b"tercet cache 1\n";

/// A process that finds more than this in compiled kernels removes the oldest.
const MAX_KERNEL_BYTES: u64 = 1 << 30;

const PASSED: &[u8] = b"passed";

const KERNELS: &str = "kernels";
const CHECKS: &str = "checks";

/// A folder of entries, or nowhere.
#[derive(Clone, Debug, Default)]
pub struct Store(Option<PathBuf>);

fn hash(bytes: &[u8]) -> u64 {
    let mut hasher = DefaultHasher::new();
    hasher.write(bytes);
    hasher.finish()
}

/// A variable's value, unless it is empty.
pub(crate) fn path_variable(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

/// Nodes of a cluster share a home folder, and a check speaks for one of them and one release.
fn on_this_machine(subject: &str) -> String {
    let host =
        fs::read_to_string("/proc/sys/kernel/hostname").or_else(|_| env::var("COMPUTERNAME"));
    format!("{}, {}, {subject}", host.unwrap_or_default().trim(), env!("CARGO_PKG_VERSION"))
}

impl Store {
    /// The store in a folder, which is made when it is first written to.
    pub fn at(folder: impl Into<PathBuf>) -> Self {
        Self(Some(folder.into()))
    }

    /// In `TERCET_CACHE_DIR`, else among the user's caches.
    pub fn from_environment() -> Self {
        let caches = || {
            let named = path_variable("XDG_CACHE_HOME").or_else(|| path_variable("LOCALAPPDATA"));
            Some(named.or_else(|| Some(env::home_dir()?.join(".cache")))?.join("tercet"))
        };
        Self(path_variable("TERCET_CACHE_DIR").or_else(caches))
    }

    /// Whether the last `tercet check` here with this device or library passed, if there was one.
    pub fn outcome(&self, subject: &str) -> Option<bool> {
        self.read(CHECKS, &on_this_machine(subject)).map(|content| content == PASSED)
    }

    /// Keeps the outcome of a check.
    pub fn set_passed(&self, subject: &str, passed: bool) -> io::Result<()> {
        let key = on_this_machine(subject);
        write(&self.path(CHECKS, &key)?, &key, if passed { PASSED } else { b"failed" })
    }

    /// The compiled kernel for a key, which holds its text and all else that decides its code.
    pub fn kernel(&self, key: &str) -> Option<Vec<u8>> {
        self.read(KERNELS, key)
    }

    /// Keeps a compiled kernel if it can, and warns once if it cannot.
    pub fn keep_kernel(&self, key: &str, code: &[u8]) {
        static PRUNED: Once = Once::new();
        static WARNED: Once = Once::new();
        if let Some(folder) = &self.0 {
            PRUNED.call_once(|| prune(&folder.join(KERNELS), MAX_KERNEL_BYTES));
        }
        if let Err(cause) = self.path(KERNELS, key).and_then(|path| write(&path, key, code))
            && !WARNED.is_completed()
        {
            WARNED.call_once(|| {});
            tracing::warn!(
                "compiled kernels cannot be kept on disk, so each process compiles its own ({cause}). Set TERCET_CACHE_DIR to a folder that you can write to."
            );
        }
    }

    fn path(&self, shelf: &str, key: &str) -> io::Result<PathBuf> {
        let folder = self.0.as_ref().ok_or_else(|| io::Error::other("there is no home folder"))?;
        Ok(folder.join(shelf).join(format!("{:016x}", hash(key.as_bytes()))))
    }

    fn read(&self, shelf: &str, key: &str) -> Option<Vec<u8>> {
        let entry = fs::read(self.path(shelf, key).ok()?).ok()?;
        let rest = entry.strip_prefix(FORMAT)?.strip_prefix(key.as_bytes())?.strip_prefix(b"\0")?;
        let (checksum, content) = rest.split_first_chunk()?;
        (u64::from_le_bytes(*checksum) == hash(content)).then(|| content.to_vec())
    }
}

/// Other processes see the entry whole or not at all.
fn write(path: &Path, key: &str, content: &[u8]) -> io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    fs::create_dir_all(folder)?;
    let mut draft = tempfile::NamedTempFile::new_in(folder)?;
    let checksum = hash(content).to_le_bytes();
    draft.write_all(&[FORMAT, key.as_bytes(), b"\0", &checksum, content].concat())?;
    Ok(draft.persist(path).map(drop)?)
}

/// Removes the oldest entries beyond a size. Files with other names are not ours.
fn prune(folder: &Path, limit: u64) {
    let entry = |entry: io::Result<fs::DirEntry>| {
        let entry = entry.ok()?;
        let (name, facts) = (entry.file_name().into_string().ok()?, entry.metadata().ok()?);
        u64::from_str_radix(&name, 16).ok().filter(|_| name.len() == 16)?;
        Some((facts.modified().ok()?, facts.len(), entry.path()))
    };
    let mut entries: Vec<_> =
        fs::read_dir(folder).into_iter().flatten().filter_map(entry).collect();
    entries.sort();
    let mut total = 0;
    for (_, bytes, path) in entries.iter().rev() {
        total += bytes;
        if total > limit {
            let _ = fs::remove_file(path);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::{Duration, SystemTime};

    use super::*;

    #[test]
    fn an_entry_that_is_cut_or_changed_anywhere_counts_as_missing() -> io::Result<()> {
        let folder = tempfile::tempdir()?;
        let store = Store::at(folder.path());
        store.keep_kernel("text", b"code");
        assert_eq!((store.kernel("text"), store.kernel("tex")), (Some(b"code".to_vec()), None));
        let path = store.path(KERNELS, "text")?;
        let whole = fs::read(&path)?;
        for place in 0..whole.len() {
            let mut changed = whole.clone();
            changed[place] ^= 1;
            for damaged in [&changed, &whole[..place]] {
                fs::write(&path, damaged)?;
                assert_eq!(store.kernel("text"), None);
            }
        }
        Ok(())
    }

    #[test]
    fn the_oldest_kernels_go_first_and_other_files_stay() -> io::Result<()> {
        let folder = tempfile::tempdir()?;
        let names = ["notes.txt", "000000000000000b", "000000000000000a"];
        for (name, age) in names.iter().zip(0..) {
            let mut file = fs::File::create(folder.path().join(name))?;
            file.write_all(&[0; 60])?;
            file.set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(age))?;
        }
        prune(folder.path(), 100);
        assert_eq!(names.map(|name| folder.path().join(name).exists()), [true, false, true]);
        Ok(())
    }

    #[test]
    fn a_failed_check_takes_back_a_pass() -> io::Result<()> {
        let folder = tempfile::tempdir()?;
        let store = Store::at(folder.path());
        store.set_passed("card", true)?;
        assert_eq!([store.outcome("card"), store.outcome("another card")], [Some(true), None]);
        store.set_passed("card", false)?;
        assert_eq!(store.outcome("card"), Some(false));
        Ok(())
    }
}
