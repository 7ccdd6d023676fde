fn main() -> std::process::ExitCode {
    gatewright_reconciler::program::main()
}
