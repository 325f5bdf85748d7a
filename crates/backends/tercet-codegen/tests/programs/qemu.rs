//! Runs an image as a Linux program for AArch64.

use std::process::Command;
use std::vec::Vec;

use asmkit::aarch64::*;
use asmkit::{Arch, CodeBuffer, Environment};

use crate::image::Image;

/// Where the file is loaded, and where the image starts in it.
const FILE: u64 = 0x40_0000;
const OFFSET: usize = 0x1000;
pub const BASE: u64 = FILE + OFFSET as u64;

/// The two headers of an ELF file.
const HEADER_BYTES: u64 = 64 + 56;

fn start() -> Vec<u8> {
    let mut buffer = CodeBuffer::new(Environment::new(Arch::AArch64));
    let mut code = Assembler::new(&mut buffer);
    let [next_case, resume] = [(); 2].map(|()| code.get_label());
    let (image, case, left) = (x19, x20, x21);
    code.mov(image, imm(BASE as i64));
    code.mov(case, image);
    code.ldr(left, ptr(image, 0));
    code.bind_label(next_case);
    code.add(case, case, imm(24));
    code.mov(x0, imm(0));
    code.bind_label(resume);
    code.ldr(x1, ptr(case, 16));
    code.ldr(w1, ptr_shift(x1, x0, lsl(2)));
    code.ldr(x2, ptr(case, 8));
    code.add(x1, x1, x2);
    code.ldr(x0, ptr(case, 0));
    code.blr(x1);
    code.cbnz(x0, resume);
    code.sub(left, left, imm(1));
    code.cbnz(left, next_case);
    // write(1, outputs, size), and exit(0).
    code.ldr(x1, ptr(image, 8));
    code.ldr(x2, ptr(image, 16));
    for (argument, call) in [(1, 64), (0, 93)] {
        code.mov(x0, imm(argument));
        code.mov(x8, imm(call));
        code.svc(imm(0));
    }
    buffer.finish().unwrap().data().to_vec()
}

pub fn run(image: &Image) -> Option<Vec<u8>> {
    let size = (OFFSET + image.bytes.len()) as u64;
    // An executable for AArch64, with one segment that holds all of it.
    let file_header = [
        0x0001_0102_464c_457f,
        0,
        0x0000_0001_00b7_0002,
        FILE + HEADER_BYTES,
        64,
        0,
        0x0038_0040_0000_0000,
        1,
    ];
    let segment = [0x0000_0007_0000_0001, 0, FILE, FILE, size, size, OFFSET as u64];
    let mut bytes =
        [bytemuck::cast_slice(&file_header), bytemuck::cast_slice(&segment), &start()[..]].concat();
    bytes.resize(OFFSET, 0);
    bytes.extend(&image.bytes);
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("cases");
    std::fs::write(&path, bytes).unwrap();
    Command::new("chmod").arg("+x").arg(&path).status().ok()?;
    let output = Command::new("qemu-aarch64").arg(&path).output().ok()?;
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Some(output.stdout)
}
