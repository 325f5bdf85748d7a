//! The files of one run, which share a name up to their suffixes.

use std::path::{Path, PathBuf};

const HR: &str = "_hr.dat";
const TB: &str = "_tb.dat";

pub(super) struct Files {
    pub model: PathBuf,
    pub win: Option<PathBuf>,
    pub wsvec: Option<PathBuf>,
    pub rmn: Option<PathBuf>,
    pub centres: Option<PathBuf>,
}

impl Files {
    /// `path` is the model's file, or the run's name.
    pub fn beside(path: &Path) -> Self {
        let names_a_file = path.exists() && !path.is_dir();
        let completed = || [HR, TB].iter().find_map(|end| find(path, &(file_name(path) + end)));
        let model = (!names_a_file).then(completed).flatten().unwrap_or_else(|| path.to_owned());
        let name = file_name(&model);
        let [win, wsvec, rmn, centres] = [".win", "_wsvec.dat", "_r.dat", "_centres.xyz"]
            .map(|suffix| find(&model, &format!("{}{suffix}", seed(&name)?)));
        Self { model, win, wsvec, rmn, centres }
    }

    pub fn is_named_tb(&self) -> bool {
        let name = file_name(&self.model).to_ascii_lowercase();
        seed(&name).is_some_and(|seed| name[seed.len()..].starts_with(TB))
    }
}

fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

fn seed(name: &str) -> Option<&str> {
    let lower = name.to_ascii_lowercase();
    lower.rfind(HR).max(lower.rfind(TB)).map(|end| &name[..end])
}

/// The file of this name beside `path`, in any letter case, and perhaps compressed.
fn find(path: &Path, name: &str) -> Option<PathBuf> {
    [name.to_owned(), format!("{name}.gz")].iter().find_map(|name| {
        let exact = path.with_file_name(name);
        if exact.is_file() {
            return Some(exact);
        }
        let folder =
            path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let entries = folder.read_dir().ok()?.flatten();
        entries
            .filter(|entry| entry.file_name().eq_ignore_ascii_case(name))
            .map(|entry| entry.path())
            .min()
    })
}

/// The files that [`read_wannier90`](super::read_wannier90) may read.
pub fn wannier90_files(path: &Path) -> Vec<PathBuf> {
    let Files { model, win, wsvec, rmn, centres } = Files::beside(path);
    [Some(model), win, wsvec, rmn, centres].into_iter().flatten().collect()
}

/// The name of a file without the suffix of a model.
pub fn wannier90_name(path: &Path) -> String {
    let name = file_name(path);
    seed(&name).unwrap_or(&name).to_owned()
}
