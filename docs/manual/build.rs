fn main() {
    foundry_build::generate();
}
