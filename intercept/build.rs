fn main() {
    // A loader may unload its layers, while exit handlers and the drivers' callbacks still point here.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
}
