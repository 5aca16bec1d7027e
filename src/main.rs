fn main() -> std::process::ExitCode {
    memsync::cli::run(std::env::args_os().collect())
}
