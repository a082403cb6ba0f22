//! Gives each target of a package its own registry behind the one `foundry.rs`.

use crate::expand::error;
use crate::scan::{Scan, Target, is_compiler};
use proc_macro2::{Span, TokenStream};
use quote::quote;

pub(crate) fn include() -> TokenStream {
    let scan = Scan::load();
    let target = if is_compiler() {
        scan.current()
    } else {
        guess(&scan)
    };
    match target.filter(|target| !target.registry.is_empty()) {
        Some(target) => {
            let file = format!("/{}", target.registry);
            quote!(::core::include!(::core::concat!(::core::env!("OUT_DIR"), #file));)
        }
        None => refusal(&scan),
    }
}

pub(crate) fn check_target() -> TokenStream {
    let scan = Scan::load();
    crate::unmarked::show(&scan);
    let is_foreign = scan
        .current()
        .is_none_or(|target| target.registry.is_empty());
    if is_compiler() && !scan.targets.is_empty() && is_foreign {
        refusal(&scan)
    } else {
        TokenStream::new()
    }
}

/// An editor only tells the variables that Cargo would set.
fn guess(scan: &Scan) -> Option<&Target> {
    let name = std::env::var("CARGO_CRATE_NAME").ok()?;
    let is_executable = std::env::var_os("CARGO_BIN_NAME").is_some();
    let named = scan
        .targets
        .iter()
        .filter(|target| !target.registry.is_empty() && target.name.replace('-', "_") == name);
    named.min_by_key(|target| matches!(&*target.kind, "bin" | "example") != is_executable)
}

fn refusal(scan: &Scan) -> TokenStream {
    let message = match scan.current() {
        Some(_) => {
            "FDRYRS004: the scan cannot see where this target includes `foundry.rs`\n\
             help: write the `include!` out in one of its modules"
        }
        None => {
            "FDRYRS004: this target includes `foundry.rs`, but was not scanned\n\
             help: in build.rs, call `scan_tests()`, `scan_examples()` or `scan_benches()` on `foundry_build::Config`"
        }
    };
    error(Span::call_site(), message)
}
