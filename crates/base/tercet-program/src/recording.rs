//! The start and the end of a recording.

use std::sync::Arc;

use tercet_core::tape::{Host, Op, Tape};
use tercet_core::{Error, Result};

use crate::graph::{Open, Reason, check_recording, place_of, stray_value, with_graph};
use crate::{Expr, Table};

/// A solver repeats the user's function for each stage, and lowering multiplies that again.
pub(crate) const MAX_NODES: usize = 4_000_000;

/// A finished recording, with what its slots refer to.
pub(crate) struct Recording {
    pub tape: Tape,
    pub tables: Vec<Table>,
    pub hosts: Vec<Arc<dyn Host>>,
    /// That of each `Op::Guard`.
    pub reasons: Vec<Reason>,
}

/// Makes the present recording end with an error, and returns a value to go on with.
pub fn fail(error: Error) -> Expr {
    with_graph(|graph| graph.fault = graph.fault.take().or(Some(error)));
    f64::NAN.into()
}

/// Records a call of a host function.
pub fn call_host(host: Arc<dyn Host>, inputs: &[Expr], outputs: usize) -> Vec<Expr> {
    let slot = with_graph(|graph| place_of(&mut graph.hosts, host, Arc::ptr_eq));
    call_slot(slot.unwrap_or(0) as usize, inputs, outputs)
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
    let outputs = body(&given)?;
    let mut graph = with_graph(std::mem::take).ok_or_else(stray_value)?;
    let outputs = outputs.into_iter().map(|output| graph.index_of(output.0)).collect();
    if let Some(fault) = graph.fault {
        return Err(fault);
    }
    let inputs = graph.nodes.iter().filter(|node| matches!(node.op, Op::Input(_))).count();
    let tape = Tape::pruned(inputs, graph.nodes, outputs, &graph.loops);
    Ok(Recording { tape, tables: graph.tables, hosts: graph.hosts, reasons: graph.reasons })
}
