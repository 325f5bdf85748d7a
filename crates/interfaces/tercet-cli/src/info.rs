//! `tercet info`.

use serde_json::json;
use tercet::BackendInfo;

use crate::common::{Common, Outcome, print_json, write_to};

#[derive(clap::Args)]
pub struct Arguments {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

fn precisions(backend: &BackendInfo) -> Vec<String> {
    backend.precisions.iter().map(ToString::to_string).collect()
}

pub fn run(arguments: &Arguments, common: &Common) -> Outcome {
    if let Some(name) = common.named_backend().filter(|name| name != "auto")
        && let Err(error) = common.builder()?.open_named(&name)
        && error.kind() == tercet::ErrorKind::InvalidArgument
    {
        return Err(error.into());
    }
    let (build, threads, backends) =
        (tercet::build_info(), common.threads()?, common.builder()?.backends());
    if arguments.json {
        let backends = backends.iter().map(|backend| {
            let libraries = backend.libraries.iter().map(|library| {
                json!({"name": library.name, "active": library.active, "reason": library.reason})
            });
            json!({
                "name": backend.name, "available": backend.available, "reason": backend.reason,
                "device": backend.device, "software": backend.software, "precisions": precisions(backend),
                "qualified": backend.qualified, "libraries": libraries.collect::<Vec<_>>(),
            })
        });
        return print_json(&json!({
            "version": build.version, "commit": build.commit, "compiler": build.compiler,
            "target": build.target, "profile": build.profile, "features": build.features,
            "simd": build.simd, "threads": threads, "backends": backends.collect::<Vec<_>>(),
        }));
    }
    write_to(None, |out| {
        let commit =
            build.commit.map(|commit| format!(", commit {commit:.12}")).unwrap_or_default();
        writeln!(out, "tercet {} ({} build{commit})", build.version, build.profile)?;
        writeln!(out, "compiler  {}\ntarget    {}", build.compiler, build.target)?;
        writeln!(out, "features  {}", build.features.join(", "))?;
        writeln!(
            out,
            "threads   {threads}\nSIMD      {}\n",
            build.simd.as_deref().unwrap_or("none")
        )?;
        for backend in &backends {
            let name = &backend.name;
            match (&backend.device, &backend.reason) {
                (Some(device), _) => {
                    let software = if backend.software { "; a software device" } else { "" };
                    writeln!(
                        out,
                        "{name:<9} {device}; {}{software}",
                        precisions(backend).join(", ")
                    )?;
                    if !backend.qualified {
                        writeln!(
                            out,
                            "{:9} unqualified: it has not passed on this machine. Run `tercet check`.",
                            ""
                        )?;
                    }
                    for library in &backend.libraries {
                        let state = if library.active { "on" } else { "off" };
                        writeln!(out, "{:9} {} is {state}: {}.", "", library.name, library.reason)?;
                    }
                }
                (_, reason) => writeln!(
                    out,
                    "{name:<9} unavailable: {}",
                    reason.as_deref().unwrap_or_default().trim_start_matches(&format!("{name}: "))
                )?,
            }
        }
        Ok(())
    })
}
