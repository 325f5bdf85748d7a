//! Gives the shared library the name under which it is installed.

fn main() {
    let version = concat!(env!("CARGO_PKG_VERSION_MAJOR"), ".", env!("CARGO_PKG_VERSION_MINOR"));
    let flag = match std::env::var("CARGO_CFG_TARGET_OS").as_deref() {
        Ok("macos") => format!("-install_name,@rpath/libtercet.{version}.dylib"),
        Ok("windows") => return,
        _ => format!("-soname,libtercet.so.{version}"),
    };
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-cdylib-link-arg=-Wl,{flag}");
}
