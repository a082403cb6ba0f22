//! One measured process: the generator as a build script runs it, or the baseline.

fn main() {
    if std::env::args().any(|argument| argument == "baseline") {
        for entry in walkdir::WalkDir::new("src").into_iter().map(Result::unwrap) {
            if entry.file_type().is_file() {
                let text = std::fs::read_to_string(entry.path()).unwrap();
                std::hint::black_box(syn::parse_file(&text).unwrap());
            }
        }
    } else {
        foundry_build::generate();
    }
    // The figure that `wait4` gives would count the memory of the process that forked this one.
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    println!("{}", status.lines().find(|line| line.starts_with("VmHWM")).unwrap());
}
