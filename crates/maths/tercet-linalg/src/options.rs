//! Options that are plain values, beside what to do about a member that fails.

macro_rules! options {
    ($($(#[$doc:meta])* $name:ident { $($(#[$field_doc:meta])* $field:ident: $type:ty,)* })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Debug, Default)]
        #[non_exhaustive]
        pub struct $name {
            $($field: $type,)*
            on_error: tercet_core::OnError,
        }

        impl $name {
            $(
                $(#[$field_doc])*
                #[must_use]
                pub fn $field(mut self, $field: $type) -> Self {
                    self.$field = $field;
                    self
                }
            )*

            /// What to do about a member that fails: by default, return an error.
            #[must_use]
            pub fn on_error(mut self, on_error: tercet_core::OnError) -> Self {
                self.on_error = on_error;
                self
            }
        }
    )*};
}

pub(crate) use options;
