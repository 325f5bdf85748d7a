//! Finds a vendor's libraries, and the functions in them.

use std::ffi::{CStr, c_int};
use std::path::{Path, PathBuf};
use std::{env, fs};

use libloading::Library;

use super::Vendor;
use crate::store::path_variable;

/// What every function returns. 0 is success.
#[derive(Clone, Copy, PartialEq, Eq)]
#[must_use]
#[repr(transparent)]
pub struct Status(pub c_int);

/// A context, a module, an event or a library's handle. Those may pass between threads.
#[derive(Clone, Copy, Default)]
#[repr(transparent)]
pub struct Opaque(usize);

/// A function's name, and the bytes in each argument, for a test against the vendor's headers.
pub type Signature = (&'static str, &'static [usize]);

/// Declares a table of functions, each under NVIDIA's name and then AMD's, or under its only name.
///
/// Those in the `safe` block take only numbers and references, and answer any wrong number with a status.
macro_rules! functions {
    (
        $visibility:vis struct $table:ident { $($field:ident = $($name:literal)|+ ($($argument:ty),*);)* }
        $(safe { $($safe_field:ident = $($safe_name:literal)|+ ($($safe_argument:ty),*);)* })?
    ) => {
        $visibility struct $table {
            $($visibility $field: unsafe extern "C" fn($($argument),*) -> $crate::native::loading::Status,)*
            $($(pub $safe_field: extern "C" fn($($safe_argument),*) -> $crate::native::loading::Status,)*)?
        }

        impl $table {
            $visibility fn load(library: &'static libloading::Library, vendor: $crate::native::Vendor) -> Result<Self, String> {
                use $crate::native::loading::function;
                // SAFETY: each is declared as its vendor declares it, and the library is never closed.
                unsafe {
                    Ok(Self {
                        $($field: function(library, vendor.pick(&[$($name),+]))?,)*
                        $($($safe_field: function(library, vendor.pick(&[$($safe_name),+]))?,)*)?
                    })
                }
            }

            $visibility fn signatures(vendor: $crate::native::Vendor) -> Vec<$crate::native::loading::Signature> {
                vec![
                    $((vendor.pick(&[$($name),+]), const { &[$(size_of::<$argument>()),*] }),)*
                    $($((vendor.pick(&[$($safe_name),+]), const { &[$(size_of::<$safe_argument>()),*] }),)*)?
                ]
            }
        }
    };
}
pub(super) use functions;

/// # Safety
/// `F` must be the function's type.
pub unsafe fn function<F: Copy>(library: &'static Library, name: &str) -> Result<F, String> {
    // SAFETY: by the caller's word.
    let found = unsafe { library.get::<F>(name.as_bytes()) };
    found.map(|function| *function).map_err(|_| format!("it is too old to have {name}"))
}

/// The text that a function has left in a buffer.
pub fn text(buffer: &[u8]) -> String {
    CStr::from_bytes_until_nul(buffer).unwrap_or_default().to_string_lossy().trim().to_owned()
}

const HIP_RUNTIME: &str = "libamdhip64";

const AMD_RUNTIME_WHEEL: &str = "_rocm_sdk_core";
const AMD_LIBRARY_WHEELS: &str = "_rocm_sdk_libraries";

/// Where in a toolkit its libraries lie.
const PARTS: [&str; 6] = ["lib", "lib64", "bin", "bin/x64", "bin/x86_64", ""];

/// NVIDIA's libraries, each with the others that it needs, in the order of loading.
const NEEDS: [(&str, &[&str]); 4] = [
    ("nvrtc", &["nvrtc-builtins"]),
    ("cublas", &["cublasLt"]),
    ("cufft", &["nvJitLink"]),
    ("cusolver", &["nvJitLink", "cublasLt", "cublas", "cusparse"]),
];

/// Where to look for a vendor's libraries.
#[derive(Clone, Debug, Default)]
pub struct Search {
    /// Folders that the user names. The toolkit then comes from these alone, and never half from another.
    named: Vec<PathBuf>,
    /// Those of Python packages and of toolkits that the environment names, which precede the system's.
    likely: Vec<PathBuf>,
}

impl Search {
    /// These folders, and the system's for the card's driver.
    pub fn only(folders: impl IntoIterator<Item = PathBuf>) -> Self {
        let inside = |folder: PathBuf| PARTS.map(|part| folder.join(part));
        Self { named: folders.into_iter().flat_map(inside).collect(), likely: Vec::new() }
    }

    /// `packages` are folders of Python packages.
    pub fn from_environment(vendor: Vendor, packages: &[PathBuf]) -> Self {
        let wheels = packages.iter().flat_map(|folder| match vendor {
            Vendor::Cuda => folders_in(&folder.join("nvidia"), ""),
            Vendor::Hip => folders_in(folder, AMD_RUNTIME_WHEEL),
        });
        let roots: &[_] = vendor.pick(&[&["CUDA_HOME", "CUDA_PATH"], &["ROCM_PATH", "HIP_PATH"]]);
        let roots = roots.iter().chain(&["CONDA_PREFIX"]).filter_map(|name| path_variable(name));
        let named = path_variable(vendor.path_variable()).unwrap_or_default();
        let named = env::split_paths(&named).filter(|folder| !folder.as_os_str().is_empty());
        Self { likely: Self::only(wheels.chain(roots)).named, ..Self::only(named) }
    }

    /// The first of these files that loads, from whichever folder.
    pub(super) fn open(&self, vendor: Vendor, names: &[&str]) -> Result<&'static Library, String> {
        let is_driver = names.iter().any(|name| ["libcuda.so.1", "nvcuda.dll"].contains(name));
        let usual = PathBuf::from(vendor.pick(&["/usr/local/cuda/lib64", "/opt/rocm/lib"]));
        let (mut folders, mut names) = (self.named.clone(), names.to_vec());
        let mut cause = format!("{} was not found", names[0]);
        if is_driver {
            // The empty folder leaves the search to the system.
            folders.push(PathBuf::new());
        } else if !folders.is_empty() {
            cause = format!("{cause} in {}", vendor.path_variable());
        } else if let Some(runtime) = loaded_file(HIP_RUNTIME).filter(|_| vendor == Vendor::Hip) {
            // A second runtime would have a default stream of its own, in no order with the first.
            if names[0].starts_with(HIP_RUNTIME) {
                return load(&runtime).map_err(|error| error.to_string());
            }
            // PyTorch's copies have no number in their names.
            names.push(names[0].trim_end_matches(|c: char| c == '.' || c.is_ascii_digit()));
            folders.extend(beside_runtime(&runtime));
            cause = format!("{cause} beside {}", runtime.display());
        } else {
            folders = [&self.likely[..], &[PathBuf::new(), usual]].concat();
        }
        for (name, folder) in names.iter().flat_map(|name| folders.iter().map(move |f| (name, f))) {
            let path = folder.join(name);
            let is_there = !folder.as_os_str().is_empty() && path.exists();
            if is_there {
                self.needs(name, folder).iter().for_each(|need| drop(load(need)));
            }
            if is_there || folder.as_os_str().is_empty() {
                match load(&path) {
                    Ok(library) => return Ok(library),
                    Err(error) if is_there => cause = format!("{name} does not load ({error})"),
                    Err(_) => {}
                }
            }
        }
        Err(cause)
    }

    /// The files that one of NVIDIA's libraries loads by name, from its own folder or the wheels beside
    /// it. Left to the system, they are missed, or come from another toolkit.
    fn needs(&self, name: &str, folder: &Path) -> Vec<PathBuf> {
        let wheel_of = |folder: &Path| Some(folder.parent()?.to_path_buf());
        let is_beside = |other: &&PathBuf| {
            let (own, other) = (wheel_of(folder), wheel_of(other));
            own.zip(other).is_some_and(|(own, other)| {
                let is_wheel = own.parent().is_some_and(|all| all.ends_with("nvidia"));
                is_wheel && own.parent() == other.parent() && !other.ends_with("cu13")
            })
        };
        let beside = self.likely.iter().chain(&self.named).filter(is_beside).map(PathBuf::as_path);
        let files: Vec<_> =
            [folder].into_iter().chain(beside).flat_map(fs::read_dir).flatten().flatten().collect();
        let find = |stem: &&str| {
            files.iter().find(|file| is_named(&file.file_name().to_string_lossy(), stem))
        };
        let stems = NEEDS.iter().find(|(stem, _)| is_named(name, stem)).map(|entry| entry.1);
        stems.unwrap_or_default().iter().filter_map(find).map(fs::DirEntry::path).collect()
    }
}

/// The entries of a folder whose names start so, in the order of their names.
fn folders_in(folder: &Path, start: &str) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut found: Vec<_> = entries
        .filter(|entry| entry.file_name().to_string_lossy().starts_with(start))
        .map(|entry| entry.path())
        .collect();
    found.sort();
    found
}

/// Where the libraries lie that go with a HIP runtime. AMD's wheels keep them in packages of their own.
fn beside_runtime(runtime: &Path) -> Vec<PathBuf> {
    let is_wheel = |folder: &&Path| {
        folder.file_name().is_some_and(|name| name.to_string_lossy().starts_with(AMD_RUNTIME_WHEEL))
    };
    let packages = runtime.ancestors().find(is_wheel).and_then(Path::parent);
    let wheels = packages.into_iter().flat_map(|folder| folders_in(folder, AMD_LIBRARY_WHEELS));
    runtime
        .parent()
        .map(Path::to_path_buf)
        .into_iter()
        .chain(wheels.map(|wheel| wheel.join("lib")))
        .collect()
}

/// Whether a file is a numbered release of a library.
fn is_named(file: &str, stem: &str) -> bool {
    let rest = file.strip_prefix("lib").unwrap_or(file).strip_prefix(stem).unwrap_or_default();
    rest.starts_with(".so.") || (rest.ends_with(".dll") && rest.starts_with(['6', '_']))
}

/// It stays loaded, since its threads may still run at exit.
fn load(path: &Path) -> Result<&'static Library, libloading::Error> {
    // SAFETY: loading a vendor's library runs its set-up code, which is meant for this.
    Ok(Box::leak(Box::new(unsafe { Library::new(path) }?)))
}

/// The library with this start to its name that the process has loaded. Only Linux tells.
pub fn loaded_file(start: &str) -> Option<PathBuf> {
    let maps = fs::read_to_string("/proc/self/maps").ok()?;
    let mut paths = maps.lines().filter_map(|line| Some(Path::new(&line[line.find('/')?..])));
    paths
        .find(|path| path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(start)))
        .map(Path::to_path_buf)
}

#[test]
fn a_library_brings_its_needs_from_wheels_of_its_own_release() {
    let packages = tempfile::tempdir().unwrap();
    let files = [
        "cu13/lib/libcublas.so.13",
        "cublas/lib/libcublas.so.12",
        "cublas/lib/libcublasLt.so.12",
        "cusolver/lib/libcusolver.so.11",
    ]
    .map(|file| packages.path().join("nvidia").join(file));
    for file in &files {
        fs::create_dir_all(file.parent().unwrap()).and_then(|()| fs::write(file, "")).unwrap();
    }
    let search = Search::from_environment(Vendor::Cuda, &[packages.path().to_path_buf()]);
    let needs = search.needs("libcusolver.so.11", files[3].parent().unwrap());
    assert_eq!(needs, [files[2].clone(), files[1].clone()]);
}

#[test]
fn amds_wheels_and_those_of_cuda_13_for_windows_are_searched() {
    let packages = tempfile::tempdir().unwrap();
    let [core, libraries, windows] =
        ["_rocm_sdk_core/lib", "_rocm_sdk_libraries_gfx110X_all/lib", "nvidia/cu13/bin/x86_64"]
            .map(|folder| packages.path().join(folder));
    [&core, &libraries, &windows]
        .into_iter()
        .for_each(|folder| fs::create_dir_all(folder).unwrap());
    let likely = |vendor| Search::from_environment(vendor, &[packages.path().to_path_buf()]).likely;
    assert!(likely(Vendor::Hip).contains(&core) && likely(Vendor::Cuda).contains(&windows));
    assert_eq!(beside_runtime(&core.join("libamdhip64.so.7")), [core, libraries]);
}
