//! Each function that is loaded by name, against the vendor's own header.

use std::fmt::Write;
use std::fs;
use std::process::Command;

use tercet_drivers::native::Vendor;

use super::emulator::installed;

const COMPARISON: &str = "
#include <type_traits>
template <unsigned long... Sizes, class Status, class... Arguments> constexpr bool takes(Status (*)(Arguments...)) {
    return sizeof(Status) == 4 && ((sizeof(Arguments) == Sizes && !std::is_floating_point_v<Arguments>) && ...);
}
";

#[test]
fn nvidias_functions_take_the_arguments_that_they_are_given() {
    let Some(wheels) = installed("TERCET_TEST_NVIDIA") else { return };
    let folders: Vec<_> =
        fs::read_dir(wheels).unwrap().map(|wheel| wheel.unwrap().path().join("include")).collect();
    let (scratch, mut compared) = (tempfile::tempdir().unwrap(), 0);
    for (header, signatures) in Vendor::Cuda.signatures() {
        if !folders.iter().any(|folder| folder.join(header).exists()) {
            eprintln!("skipped: {header} is not installed");
            continue;
        }
        let mut text = format!("#include <{header}>{COMPARISON}");
        for (name, sizes) in signatures {
            let sizes = format!("{sizes:?}").replace(['[', ']'], "");
            writeln!(text, "static_assert(takes<{sizes}>({name}), \"{name}\");").unwrap();
        }
        let file = scratch.path().join("signatures.cpp");
        fs::write(&file, text).unwrap();
        let includes = folders.iter().map(|folder| format!("-I{}", folder.display()));
        let output = Command::new("c++")
            .args(["-std=c++17", "-fsyntax-only"])
            .args(includes)
            .arg(file)
            .output()
            .unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        compared += 1;
    }
    assert!(compared >= 2);
}
