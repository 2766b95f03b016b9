fn main() -> std::process::ExitCode {
    ucmtrace::cli::main()
}
