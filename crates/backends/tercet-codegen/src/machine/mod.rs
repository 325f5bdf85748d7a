//! Machine code: one register allocator, and a small assembler for each instruction set.

mod assembler;
mod executable;
mod neon;
mod registers;
mod writer;
mod x86;

use asmkit::{Arch, CodeBuffer, Environment};
use tercet_core::{Error, ErrorKind, Result};

pub use self::executable::Executable;
use self::neon::Neon;
use self::writer::write;
use self::x86::X86;
use crate::layout::Layout;
use crate::listing::Listing;

/// An instruction set that code can be generated for. Each has fused products.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InstructionSet {
    /// With its F and DQ parts.
    Avx512,
    /// With FMA.
    Avx2,
    /// That of AArch64.
    Neon,
}

impl InstructionSet {
    /// The bytes in a register.
    pub fn vector_bytes(self) -> usize {
        match self {
            Self::Avx512 => 64,
            Self::Avx2 => 32,
            Self::Neon => 16,
        }
    }

    /// Whether this processor has it.
    pub fn is_available(self) -> bool {
        #[cfg(target_arch = "x86_64")]
        return match self {
            Self::Avx512 => {
                is_x86_feature_detected!("avx512f")
                    && is_x86_feature_detected!("avx512dq")
                    && is_x86_feature_detected!("avx512vl")
            }
            Self::Avx2 => is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma"),
            Self::Neon => false,
        };
        #[cfg(not(target_arch = "x86_64"))]
        return cfg!(target_arch = "aarch64") && self == Self::Neon;
    }
}

/// Code that can lie at any address.
///
/// Each entry is a function of the frame's address, in the System V convention or Arm's, which returns the number of
/// the entry to go on from, or 0 at the end.
pub struct MachineCode {
    /// The instructions.
    pub bytes: Vec<u8>,
    /// The offset of each entry. The first starts a run.
    pub entries: Vec<u32>,
}

/// What code is written for.
#[derive(Clone, Copy)]
pub struct Target<'a> {
    pub set: InstructionSet,
    pub listing: &'a Listing,
    pub slots: &'a [u32],
    pub layout: Layout,
}

pub fn assemble(target: Target<'_>) -> Result<MachineCode> {
    let Target { set, listing, .. } = target;
    let mut buffer = CodeBuffer::new(Environment::new(if set == InstructionSet::Neon {
        Arch::AArch64
    } else {
        Arch::X64
    }));
    let entries = match set {
        InstructionSet::Neon => write(Neon::new(&mut buffer, listing.precision), target),
        _ => write(X86::new(&mut buffer, set, listing.precision), target),
    };
    let code = buffer
        .finish()
        .map_err(|cause| Error::new(ErrorKind::Refused, format!("no machine code: {cause}")))?;
    Ok(MachineCode {
        bytes: code.data().to_vec(),
        entries: entries.into_iter().map(|entry| code.label_offset(entry)).collect(),
    })
}
