//! `tercet check`.

use std::panic::resume_unwind;
use std::thread::ScopedJoinHandle;

use clap::builder::PossibleValuesParser;
use serde_json::{Value, json};
use tercet::routes::Route;
use tercet::{Context, DType, Error, ErrorKind};
use tercet_conformance::{Depth, Outcome as CaseOutcome, Suite, Verdict};
use tercet_cpu::SimdLevel;

use crate::common::{Common, Failure, Outcome, Precision, print_json, progress_bar, write_to};

/// A driver's compiler may need as deep a stack as a main thread has.
const STACK_BYTES: usize = 16 << 20;

#[derive(clap::Args)]
pub struct Arguments {
    /// Run every order up to 70, and the largest batches
    #[arg(long)]
    full: bool,
    /// Run only the cases of these kernels, such as fft,gemm
    #[arg(long, value_name = "KERNELS", value_delimiter = ',', hide_possible_values = true)]
    #[arg(value_parser = PossibleValuesParser::new(Suite::kernels()))]
    only: Vec<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

/// The named backend, or all that are there. The CPU counts once for each of its SIMD levels,
/// and a GPU once more for each of its vendor's libraries.
fn routes(common: &Common) -> Outcome<Vec<Route>> {
    let (builder, threads) = (common.builder()?, common.threads()?);
    let mut devices = Vec::new();
    for name in common.named_or_all()? {
        if name == "cpu" {
            devices
                .extend(SimdLevel::all().into_iter().map(|level| tercet_cpu::open(threads, level)));
        } else {
            devices.push(Context::clone(&*builder.open_named(&name)?));
        }
    }
    let routes: tercet::Result<Vec<_>> = devices.iter().map(Route::all).collect();
    Ok(routes?.into_iter().flatten().collect())
}

/// Keeps a failure, or a pass of the whole suite, and says what follows from it.
fn conclude(route: &mut Route, outcomes: &[CaseOutcome], is_whole: bool) -> Option<String> {
    let (passed, library) = (count(outcomes)[1] == 0, route.library.map(|(name, _)| name));
    route.subject.as_ref()?;
    if passed && !is_whole {
        return Some("Only a check without --precision and --only counts as a pass.".to_owned());
    }
    Some(match (route.conclude(passed), library) {
        (Err(cause), _) => {
            // An earlier pass may stand.
            route.is_used_anyway = true;
            format!(
                "The outcome cannot be kept ({cause}). Set TERCET_CACHE_DIR to a folder that you can write to."
            )
        }
        (_, None) if passed => "It is qualified on this machine.".to_owned(),
        (_, None) => "It is unqualified, and \"gpu\" and \"auto\" leave it out.".to_owned(),
        (_, Some(name)) if passed => format!("{name} is on from now, on this machine."),
        (_, Some(name)) if route.is_used_anyway => {
            format!("Take {name} out of TERCET_VENDOR_LIBRARIES.")
        }
        (_, Some(name)) => format!("{name} is off, and Tercet's own kernel is used."),
    })
}

/// The outcomes of all types, in order. Each has a thread of its own if they go `together`.
fn in_each_type(
    suites: &mut [(DType, Suite)],
    together: bool,
    check: impl Fn(&mut Suite, DType) -> tercet::Result<Vec<CaseOutcome>> + Sync,
) -> tercet::Result<Vec<CaseOutcome>> {
    let check = &|(dtype, suite): &mut (DType, Suite)| check(suite, *dtype);
    let outcomes: tercet::Result<Vec<_>> = if together {
        std::thread::scope(|scope| {
            let start = |own| {
                let builder = std::thread::Builder::new().stack_size(STACK_BYTES);
                builder.spawn_scoped(scope, move || check(own))
            };
            let threads: Vec<_> = suites.iter_mut().map(start).collect();
            let end = |thread: std::io::Result<ScopedJoinHandle<'_, _>>| match thread {
                Ok(thread) => thread.join().unwrap_or_else(|panic| resume_unwind(panic)),
                Err(cause) => {
                    Err(Error::new(ErrorKind::OutOfMemory, format!("check: no thread ({cause}).")))
                }
            };
            threads.into_iter().map(end).collect()
        })
    } else {
        suites.iter_mut().map(check).collect()
    };
    Ok(outcomes?.concat())
}

pub fn run(arguments: &Arguments, common: &Common) -> Outcome {
    if common.fast_mode {
        return Err(Failure::Usage("check: fast mode computes in single precision, and cannot meet the bounds. Leave out --fast-mode.".to_owned()));
    }
    let wanted = |dtype: &DType| {
        common
            .precision
            .is_none_or(|precision| (precision == Precision::Double) == dtype.is_double())
    };
    let depth = if arguments.full { Depth::Full } else { Depth::Quick };
    let suite = || arguments.only.iter().fold(Suite::new(depth), |suite, name| suite.only(name));
    let mut suites: Vec<_> =
        Suite::DTYPES.into_iter().filter(wanted).map(|dtype| (dtype, suite())).collect();
    let is_whole = common.precision.is_none() && arguments.only.is_empty();
    let (mut reports, mut all) = (Vec::new(), Vec::new());
    for mut route in routes(common)? {
        let (device, (library, kernels)) = (&route.device.clone(), route.library.unzip());
        let title = format!(
            "{device:?}{}",
            library.map(|name| format!(", with {name}")).unwrap_or_default()
        );
        let cases: usize = suites.iter().map(|(dtype, suite)| suite.len(*dtype, kernels)).sum();
        if cases == 0 {
            continue;
        }
        let bar = progress_bar().with_message(title.clone());
        bar.set_length(cases as u64);
        // On a card the time goes to compiling. The long check needs too much memory to run four times at once.
        let is_card = route.subject.is_some() && !device.backend().is_software();
        let outcomes = in_each_type(&mut suites, is_card && !arguments.full, |suite, dtype| {
            suite.run_with(device, dtype, kernels, |_| bar.inc(1))
        })?;
        drop(bar);
        let conclusion = conclude(&mut route, &outcomes, is_whole);
        if !arguments.json {
            print_summary(&title, &outcomes, conclusion.as_deref())?;
        }
        reports.push(json!({
            "backend": device.name(), "device": device.hardware(), "library": library,
            "software": device.backend().is_software(), "conclusion": conclusion,
            "cases": outcomes.iter().map(to_json).collect::<Vec<_>>(),
        }));
        // A library that fails stays off, and then harms no result.
        if route.is_used_anyway || count(&outcomes)[1] == 0 {
            all.extend(outcomes);
        }
    }
    let [passed, failed, skipped] = count(&all);
    if arguments.json {
        print_json(&json!({
            "success": failed == 0 && passed > 0, "passed": passed, "failed": failed, "skipped": skipped, "backends": reports,
        }))?;
    } else {
        write_to(None, |out| writeln!(out, "{passed} passed, {failed} failed, {skipped} skipped"))?;
    }
    match (passed, failed) {
        (_, 1..) => Err(Failure::Run(format!(
            "{failed} cases failed. Do not trust those backends on this machine."
        ))),
        (0, _) => Err(Failure::Run("the backend refused every case.".to_owned())),
        _ => Ok(()),
    }
}

/// The numbers that passed, failed and were skipped.
fn count(outcomes: &[CaseOutcome]) -> [usize; 3] {
    let mut counts = [0; 3];
    for outcome in outcomes {
        match outcome.verdict {
            Verdict::Passed(_) => counts[0] += 1,
            Verdict::Failed(_) => counts[1] += 1,
            Verdict::Skipped(_) => counts[2] += 1,
        }
    }
    counts
}

fn to_json(outcome: &CaseOutcome) -> Value {
    let (result, share, reason) = match &outcome.verdict {
        Verdict::Passed(share) => ("passed", Some(share), None),
        Verdict::Failed(reason) => ("failed", None, Some(reason)),
        Verdict::Skipped(reason) => ("skipped", None, Some(reason)),
    };
    json!({
        "kernel": outcome.kernel, "case": outcome.case, "dtype": outcome.dtype.to_string(),
        "result": result, "share_of_bound": share, "reason": reason,
    })
}

fn print_summary(title: &str, outcomes: &[CaseOutcome], conclusion: Option<&str>) -> Outcome {
    write_to(None, |out| {
        writeln!(out, "{title}")?;
        for group in outcomes.chunk_by(|a, b| a.dtype == b.dtype) {
            let (dtype, mut worst) = (group[0].dtype, 0.0f64);
            if let Verdict::Skipped(reason) = &group[0].verdict {
                writeln!(out, "  {dtype:<10}  skipped: {reason}")?;
                continue;
            }
            for CaseOutcome { kernel, case, verdict, .. } in group {
                match verdict {
                    Verdict::Passed(share) => worst = worst.max(*share),
                    Verdict::Failed(reason) | Verdict::Skipped(reason) => {
                        writeln!(out, "  {dtype:<10}  FAILED {kernel}, {case}: {reason}")?
                    }
                }
            }
            writeln!(
                out,
                "  {dtype:<10}  {} of {} passed, with errors up to {:.0}% of their bounds",
                count(group)[0],
                group.len(),
                100.0 * worst
            )?;
        }
        conclusion.map_or(Ok(()), |conclusion| writeln!(out, "  {conclusion}"))
    })
}
