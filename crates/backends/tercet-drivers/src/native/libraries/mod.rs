//! The vendors' libraries of routines, and which of them are on. Each loads when it is first asked for.

mod blas;
mod fft;
mod solver;

use std::sync::{Arc, OnceLock};

use tercet_core::{Error, Result};
use tercet_gpu::driver::{Library, LibraryState, Routine, Standing};

use super::card::Card;
use super::loading::{Signature, Status};
use super::{Settings, Vendor};

pub const VARIABLE: &str = "TERCET_VENDOR_LIBRARIES";

/// By vendor, and in the order of [`Library::ALL`].
const NAMES: [&[&str]; 2] = [&["cuBLAS", "cuFFT", "cuSOLVER"], &["rocBLAS", "hipFFT"]];

/// A loaded library. The card is current when it runs a routine.
trait Routines: Send + Sync {
    fn run(&self, card: &Arc<Card>, routine: Routine<'_>) -> Result<()>;
}

/// A library and its version, or why it is missing.
type Loaded = Result<(Box<dyn Routines>, String), String>;

/// What the user asks for.
#[derive(Debug, PartialEq)]
enum Wish {
    /// Those that have passed `tercet check`.
    Checked,
    All,
    /// These, in lower case, and no others.
    Named(Vec<String>),
}

type Slot = OnceLock<(LibraryState, Option<Box<dyn Routines>>)>;

pub struct Libraries {
    card: Arc<Card>,
    settings: Settings,
    wish: Wish,
    /// The card, as the outcomes of its checks name it.
    subject: String,
    slots: [Slot; 3],
}

pub fn signatures(vendor: Vendor) -> Vec<(&'static str, Vec<Signature>)> {
    let mut all = vec![
        (vendor.pick(&["cublas_v2.h", "rocblas/rocblas.h"]), blas::signatures(vendor)),
        (vendor.pick(&["cufft.h", "hipfft/hipfft.h"]), fft::signatures(vendor)),
    ];
    all.extend((vendor == Vendor::Cuda).then(|| ("cusolverDn.h", solver::signatures())));
    all
}

/// `short_of_memory` is the library's own status for that.
fn checked(card: &Card, library: Library, short_of_memory: i32, status: Status) -> Result<()> {
    if status.0 != 0 {
        card.runtime.forget_error();
    }
    match status.0 {
        0 => Ok(()),
        code if code == short_of_memory => Err(card.out_of_memory()),
        code => {
            let name = card.runtime.vendor.pick(&NAMES)[library as usize];
            Err(card.failure(format!(
                "{name} returned status {code}. Set {VARIABLE}=none to do without it"
            )))
        }
    }
}

/// A size as the libraries take it. No array of a routine has 2³¹ elements.
fn int(size: usize) -> i32 {
    size.try_into().unwrap_or(-1)
}

impl Wish {
    fn parse(text: &str) -> Result<Self> {
        let lower = text.to_ascii_lowercase().replace("rocfft", "hipfft");
        let words: Vec<_> =
            lower.split([',', ';', ':', ' ']).filter(|word| !word.is_empty()).collect();
        let is_known =
            |word: &&str| NAMES.concat().iter().any(|name| name.eq_ignore_ascii_case(word));
        match words[..] {
            [] | ["checked"] => Ok(Self::Checked),
            ["all" | "1" | "on"] => Ok(Self::All),
            ["none" | "0" | "off"] => Ok(Self::Named(Vec::new())),
            _ if words.iter().all(is_known) => {
                Ok(Self::Named(words.into_iter().map(str::to_owned).collect()))
            }
            _ => Err(Error::invalid(format!(
                "{VARIABLE} is {text:?}, but it must be checked, all, none, or some of {}.",
                NAMES.concat().join(", ")
            ))),
        }
    }
}

impl Libraries {
    pub fn new(card: &Arc<Card>, settings: &Settings, subject: String) -> Result<Self> {
        let wish = Wish::parse(&settings.libraries)?;
        Ok(Self {
            card: card.clone(),
            settings: settings.clone(),
            wish,
            subject,
            slots: Default::default(),
        })
    }

    fn slot(&self, library: Library) -> Option<&(LibraryState, Option<Box<dyn Routines>>)> {
        let name = *self.card.runtime.vendor.pick(&NAMES).get(library as usize)?;
        Some(self.slots[library as usize].get_or_init(|| self.load(library, name)))
    }

    fn load(
        &self,
        library: Library,
        name: &'static str,
    ) -> (LibraryState, Option<Box<dyn Routines>>) {
        let load = [blas::load, fft::load, solver::load][library as usize];
        let is_named =
            matches!(&self.wish, Wish::Named(names) if names.contains(&name.to_ascii_lowercase()));
        if matches!(self.wish, Wish::Named(_)) && !is_named {
            let standing = Standing::TurnedOff;
            return (LibraryState { name, subject: String::new(), standing }, None);
        }
        let (routines, version) = match load(&self.card, &self.settings.search) {
            Ok(loaded) => loaded,
            Err(cause) => {
                let reason = format!("{cause}. {}", self.card.runtime.vendor.toolkit_advice());
                let standing = Standing::Missing { reason, is_named };
                return (LibraryState { name, subject: String::new(), standing }, None);
            }
        };
        let subject = format!("{}, {name} {version}", self.subject);
        let standing = match self.wish {
            Wish::Checked if self.settings.store.outcome(&subject) == Some(true) => {
                Standing::Passed
            }
            Wish::Checked => Standing::Unchecked,
            _ => Standing::TurnedOn,
        };
        (LibraryState { name, subject, standing }, Some(routines))
    }

    pub fn state(&self, library: Library) -> Option<&LibraryState> {
        self.slot(library).map(|(state, _)| state)
    }

    pub fn run(&self, routine: Routine<'_>) -> Result<()> {
        match self.slot(routine.library()) {
            Some((_, Some(routines))) => routines.run(&self.card, routine),
            _ => Err(self.card.failure("a missing library was called")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_wish_is_read_as_people_type_it() {
        let both = Wish::Named(vec!["cublas".to_owned(), "hipfft".to_owned()]);
        assert_eq!(Wish::parse(" cuBLAS, rocFFT "), Ok(both));
        assert_eq!(Wish::parse("ALL"), Ok(Wish::All));
        assert_eq!(Wish::parse(""), Ok(Wish::Checked));
        assert!(Wish::parse("cublass").unwrap_err().to_string().contains("cuBLAS, cuFFT"));
    }
}
