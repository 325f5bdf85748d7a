//! Macros that the crates above share.

/// Chaining setters for fields that are `Option`s.
#[macro_export]
macro_rules! setters {
    ($($(#[$doc:meta])* $name:ident: $type:ty,)*) => {$(
        $(#[$doc])*
        #[must_use]
        pub fn $name(mut self, $name: $type) -> Self {
            self.$name = Some($name.into());
            self
        }
    )*};
}

/// Calls a function that is generic over the scalar, as the real or the complex type of `$real`.
#[macro_export]
macro_rules! by_parts {
    ($parts:expr, $real:ty, $function:ident($($argument:expr),* $(,)?)) => {
        if $parts == 2 {
            $function::<<$real as $crate::Real>::Complex>($($argument),*)
        } else {
            $function::<$real>($($argument),*)
        }
    };
}
