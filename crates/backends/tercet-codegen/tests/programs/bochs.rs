//! Runs an image on an emulated Skylake server, from a ROM that needs no operating system.

use std::process::{Command, Stdio};

use crate::image::Image;

/// Where the image is copied to.
pub const BASE: u64 = 0x10_0000;

/// The ROM ends at 4 GiB. It holds the image, and then in its last 64 KiB the code and two page tables.
const ROM_BYTES: usize = 2 << 20;
const CODE: usize = ROM_BYTES - 0x1_0000;
const TABLES: usize = CODE + 0x1000;
const ROM: u64 = (1 << 32) - ROM_BYTES as u64;

/// What the machine prints before its outputs.
const MARK: &[u8] = b"outputs:";

#[cfg(all(target_arch = "x86_64", target_os = "linux"))]
std::arch::global_asm!(
    ".pushsection .rodata",
    ".globl tercet_boot",
    "tercet_boot:",
    // From real mode straight to long mode, with every register of AVX-512 on.
    ".code16",
    "movl $0x40620, %eax; movl %eax, %cr4",
    "movl ${tables}, %eax; movl %eax, %cr3",
    "movl $0xc0000080, %ecx; rdmsr; orl $0x100, %eax; wrmsr",
    "lgdtl %cs:(4f - tercet_boot)",
    "movl $0x80000023, %eax; movl %eax, %cr0",
    "ljmpl $8, $({code} + 2f - tercet_boot)",
    ".code64",
    "2: xorl %ecx, %ecx; xorl %edx, %edx; movl $0xe7, %eax; xsetbv",
    "movl $0x90000, %esp",
    "movl ${rom}, %esi; movl ${base}, %edi; movl ${words}, %ecx; rep movsq",
    "movl ${base}, %ebx; movq (%rbx), %rbp",
    "6: addq $24, %rbx; xorl %eax, %eax",
    "7: movq 16(%rbx), %rdx; movl (%rdx,%rax,4), %eax; addq 8(%rbx), %rax; movq (%rbx), %rdi; call *%rax",
    "testl %eax, %eax; jnz 7b",
    "decq %rbp; jnz 6b",
    // Port 0xe9 is the console, and a word to port 0x8900 ends the emulator.
    "movl $0xe9, %edx; leaq 5f(%rip), %rsi; movl $8, %ecx; rep outsb",
    "movl ${base}, %ebx; movq 8(%rbx), %rsi; movq 16(%rbx), %rcx; rep outsb",
    "movl $0x8900, %edx; leaq 5f + 8(%rip), %rsi; movl $8, %ecx; rep outsb",
    "3: .quad 0, 0x00209b0000000000",
    "4: .word 15; .long {code} + 3b - tercet_boot",
    "5: .ascii \"outputs:Shutdown\"",
    ".org tercet_boot + 512",
    ".popsection",
    tables = const ROM + TABLES as u64,
    code = const ROM + CODE as u64,
    rom = const ROM,
    base = const BASE,
    words = const CODE / 8,
    options(att_syntax)
);

fn boot_code() -> Option<&'static [u8; 512]> {
    #[cfg(all(target_arch = "x86_64", target_os = "linux"))]
    {
        unsafe extern "C" {
            safe static tercet_boot: [u8; 512];
        }
        Some(&tercet_boot)
    }
    #[cfg(not(all(target_arch = "x86_64", target_os = "linux")))]
    None
}

pub fn run(image: &Image) -> Option<Vec<u8>> {
    assert!(image.bytes.len() <= CODE);
    let mut rom = image.bytes.clone();
    rom.resize(ROM_BYTES, 0);
    let mut put = |at: usize, bytes: &[u8]| rom[at..][..bytes.len()].copy_from_slice(bytes);
    put(CODE, boot_code()?);
    // Four pages of a gigabyte map each address to itself. The processor starts 16 bytes before the end.
    put(TABLES, &(ROM + TABLES as u64 + 0x1023).to_le_bytes());
    put(TABLES + 0x1000, bytemuck::cast_slice(&[0_u64, 1, 2, 3].map(|page| page << 30 | 0xe3)));
    put(ROM_BYTES - 16, &[0xe9, 13, 0]);
    let folder = tempfile::tempdir().unwrap();
    let settings = "romimage: file=rom\ncpu: model=corei7_skylake_x, reset_on_triple_fault=0\n\
        panic: action=fatal\nmegs: 32\ndisplay_library: term\nport_e9_hack: enabled=1\nspeaker: enabled=0\nsound: driver=dummy\n";
    for (name, content) in
        [("rom", &rom[..]), ("settings", settings.as_bytes()), ("commands", b"continue\n")]
    {
        std::fs::write(folder.path().join(name), content).unwrap();
    }
    let mut command = Command::new("timeout");
    command
        .args(["-s", "KILL", "60", "bochs", "-q", "-f", "settings", "-rc", "commands"])
        .current_dir(&folder)
        .env("TERM", "xterm")
        .stdin(Stdio::null());
    // That is the status of a command that is not found.
    let output = command.output().ok().filter(|output| output.status.code() != Some(127))?;
    let start = output.stdout.windows(MARK.len()).position(|bytes| bytes == MARK);
    let start = start.unwrap_or_else(|| panic!("{}", String::from_utf8_lossy(&output.stderr)));
    Some(output.stdout[start + MARK.len()..][..image.output_bytes].to_vec())
}
