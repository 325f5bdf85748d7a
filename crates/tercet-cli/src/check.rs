//! `tercet check`.

use serde_json::{Value, json};
use tercet::Context;
use tercet_conformance::{Depth, Outcome as CaseOutcome, Suite, Verdict};
use tercet_cpu::SimdLevel;

use crate::common::{Common, Failure, Outcome, Precision, print_json, progress_bar, write_to};

#[derive(clap::Args)]
pub struct Arguments {
    /// Run every order up to 70, and the largest batches
    #[arg(long)]
    full: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

/// The named backend, or all that are there. The CPU counts once for each of its SIMD levels.
fn devices(common: &Common) -> Outcome<Vec<Context>> {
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
    Ok(devices)
}

pub fn run(arguments: &Arguments, common: &Common) -> Outcome {
    if common.fast_mode {
        return Err(Failure::Usage("check: fast mode computes in single precision, and cannot meet the bounds. Leave out --fast-mode.".to_owned()));
    }
    let wanted = |dtype: &tercet::DType| {
        common
            .precision
            .is_none_or(|precision| (precision == Precision::Double) == dtype.is_double())
    };
    let mut suite = Suite::new(if arguments.full { Depth::Full } else { Depth::Quick });
    let (mut reports, mut all) = (Vec::new(), Vec::new());
    for device in devices(common)? {
        let mut outcomes = Vec::new();
        let bar = progress_bar().with_message(format!("{device:?}"));
        bar.set_length(
            Suite::DTYPES.into_iter().filter(wanted).map(Suite::len).sum::<usize>() as u64
        );
        for dtype in Suite::DTYPES.into_iter().filter(wanted) {
            outcomes.extend(suite.run(&device, dtype, |_| bar.inc(1))?);
        }
        drop(bar);
        if !arguments.json {
            print_summary(&device, &outcomes)?;
        }
        reports.push(json!({
            "backend": device.name(), "device": device.hardware(),
            "software": device.backend().is_software(), "cases": outcomes.iter().map(to_json).collect::<Vec<_>>(),
        }));
        all.extend(outcomes);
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

fn print_summary(device: &Context, outcomes: &[CaseOutcome]) -> Outcome {
    write_to(None, |out| {
        writeln!(out, "{device:?}")?;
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
        Ok(())
    })
}
