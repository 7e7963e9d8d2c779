//! The `isolane` command.

fn main() -> std::process::ExitCode {
    isolane_cli::main()
}
