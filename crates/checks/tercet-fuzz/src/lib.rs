//! Gives any bytes to one of the readers, which may refuse them but must not panic, hang or run out of memory.

use std::path::Path;
use std::sync::LazyLock;
use std::{env, fs};

use tercet_core::{Complex32, Result};
use tercet_io::matrix_market::read_matrix_market;

/// It parts the input of a reader that takes several files. An empty part after the first is a missing file.
const NEXT_FILE: u8 = 0x1c;

/// Writes the input into `folder`, and reads it back.
fn read(reader: &str, input: &[u8], folder: &Path) -> Result<()> {
    let write = |names: &[&str]| {
        let mut parts = input.splitn(names.len(), |&byte| byte == NEXT_FILE);
        for path in names.iter().map(|name| folder.join(name)) {
            match parts.next().filter(|part| !part.is_empty() || path.ends_with(names[0])) {
                Some(part) => fs::write(path, part).expect("the folder can be written"),
                None => drop(fs::remove_file(path)),
            }
        }
        folder.join(names[0])
    };
    match reader {
        "wannier90" | "tb" => {
            let own = if reader == "tb" { "a_tb.dat" } else { "a_hr.dat" };
            let names = [own, "a.win", "a_wsvec.dat", "a_centres.xyz", "a_r.dat"];
            let model = tercet_io::read_wannier90(write(&names))?;
            model.path().map_or(Ok(()), |path| path.sample(20, model.lattice()).map(drop))
        }
        "kpoints" => tercet_io::read_kpoints(write(&["k"])).map(drop),
        "path" => {
            let path = tercet_io::parse_path(&String::from_utf8_lossy(input), 3, None)?;
            path.sample(20, None).map(drop)
        }
        "matrix" => read_matrix_market::<Complex32>(write(&["a.mtx"])).map(drop),
        "toml" => {
            tercet_io::run_plan::read_run_plan(&write(&["run.toml", "left.txt", "right.txt"]))
                .map(drop)
        }
        "spectrum" => {
            tercet_io::read_spectrum(&write(&["a.txt"]), 800e-9, &Default::default()).map(drop)
        }
        "hdf5" => tercet_io::run_file::check::<f64>(&write(&["run.h5"])),
        _ => panic!("there is no reader {reader:?}"),
    }
}

/// libFuzzer's entry point. `TERCET_FUZZ` names the reader.
///
/// # Safety
///
/// `data` points at `len` bytes.
#[expect(unsafe_code, reason = "libFuzzer calls it from C++")]
#[unsafe(export_name = "LLVMFuzzerTestOneInput")]
pub unsafe extern "C" fn test_one_input(data: *const u8, len: usize) -> i32 {
    static SETTING: LazyLock<(String, tempfile::TempDir)> = LazyLock::new(|| {
        let reader = env::var("TERCET_FUZZ").expect("TERCET_FUZZ names a reader");
        (reader, tempfile::tempdir().expect("there is a temporary folder"))
    });
    // SAFETY: by this function's terms.
    let input = unsafe { std::slice::from_raw_parts(data, len) };
    drop(read(&SETTING.0, input, SETTING.1.path()));
    0
}
