//! Passes Tercet's log messages to a function.

use std::fmt::Debug;

use tracing::field::Field;
use tracing::{Event, Level, Metadata, Subscriber, span};

/// A subscriber that calls its function with the level and the text of each of Tercet's events.
pub struct Forward<F>(pub F);

impl<F: Fn(Level, &str) + 'static> Subscriber for Forward<F> {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.is_event() && metadata.target().starts_with("tercet")
    }

    fn event(&self, event: &Event<'_>) {
        event.record(&mut |_: &Field, message: &dyn Debug| {
            self.0(*event.metadata().level(), &format!("{message:?}"))
        });
    }

    // Spans are never enabled, so none of these is called.
    fn new_span(&self, _: &span::Attributes<'_>) -> span::Id {
        span::Id::from_u64(1)
    }
    fn record(&self, _: &span::Id, _: &span::Record<'_>) {}
    fn record_follows_from(&self, _: &span::Id, _: &span::Id) {}
    fn enter(&self, _: &span::Id) {}
    fn exit(&self, _: &span::Id) {}
}
