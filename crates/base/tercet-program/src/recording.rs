//! The start and the end of a recording.

use std::sync::Arc;

use tercet_core::tape::{Host, Op, Tape};
use tercet_core::{Error, Result};

use crate::graph::{Open, check_recording, stray_value, with_graph};
use crate::guard::apply_guards;
use crate::{Expr, Faults, Table};

/// A finished recording, with what its slots refer to.
pub(crate) struct Recording {
    pub tape: Tape,
    pub tables: Vec<Table>,
    pub hosts: Vec<Arc<dyn Host>>,
    pub faults: Option<Faults>,
}

/// Makes the present recording end with an error, and returns a value to go on with.
pub fn fail(error: Error) -> Expr {
    with_graph(|graph| graph.fault = graph.fault.take().or(Some(error)));
    f64::NAN.into()
}

/// Records a call of a host function.
pub fn call_host(host: Arc<dyn Host>, inputs: &[Expr], outputs: usize) -> Vec<Expr> {
    let slot = with_graph(|graph| {
        graph.hosts.push(host);
        graph.hosts.len() - 1
    });
    call_slot(slot.unwrap_or(0), inputs, outputs)
}

pub(crate) fn call_slot(slot: usize, inputs: &[Expr], outputs: usize) -> Vec<Expr> {
    let call = Expr::node(Op::Host { slot: slot as u32, outputs: outputs as u32 }, inputs);
    (0..outputs as u32).map(|output| Expr::node(Op::Returned(output), &[call])).collect()
}

/// Records what `body` computes from `inputs` values, in at most `limit` nodes.
pub(crate) fn record(
    inputs: usize,
    limit: usize,
    body: impl FnOnce(&[Expr]) -> Result<Vec<Expr>>,
) -> Result<Recording> {
    let _open = Open::new(limit);
    let given: Vec<_> = (0..inputs.min(limit + 1)).map(Expr::input).collect();
    check_recording()?;
    let mut outputs = body(&given)?;
    let guarded = apply_guards(&mut outputs);
    let mut graph = with_graph(std::mem::take).ok_or_else(stray_value)?;
    let outputs = outputs.into_iter().map(|output| graph.index_of(output.0)).collect();
    let faults = guarded.map(|(any, reasons)| (graph.index_of(any.0), reasons));
    if let Some(fault) = graph.fault {
        return Err(fault);
    }
    let faults = faults.map(|(any, reasons)| Faults {
        tape: Tape::pruned(graph.nodes.clone(), vec![any]).shared(),
        reasons,
    });
    let tape = Tape::pruned(graph.nodes, outputs);
    Ok(Recording { tape, tables: graph.tables, hosts: graph.hosts, faults })
}
