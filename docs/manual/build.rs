fn main() {
    foundry_build::Config::new().scan_tests().generate();
}
