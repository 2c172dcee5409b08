fn main() -> std::process::ExitCode {
    clreplay::main()
}
