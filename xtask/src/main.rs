//! The `ctxlab` command: what did the user type, and what do they see?

mod commands;
mod error;
mod forecast;
mod output;
mod page;
mod preset;
mod progress;
mod scores;
mod source;
mod summary;
mod verdict;

use std::process::ExitCode;

use clap::Parser;

use crate::output::Output;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Does this context help a model on your code, by enough to pay for it?
#[derive(Debug, Parser)]
#[command(name = "ctxlab", bin_name = "ctxlab", version)]
#[command(
    after_help = "Exit status: 0 done, 1 a check that was asked for failed, 2 bad input or usage."
)]
struct Cli {
    /// Print one JSON document on stdout; messages stay on stderr
    #[arg(long, global = true)]
    json: bool,
    /// Log what is being done on stderr; twice for more
    #[arg(short, long, global = true, action = clap::ArgAction::Count)]
    verbose: u8,
    #[command(subcommand)]
    command: commands::Command,
}

fn main() -> ExitCode {
    let cli = Cli::try_parse().unwrap_or_else(|error| {
        if error.use_stderr() && std::env::args_os().any(|argument| argument == "--json") {
            let document = serde_json::json!({ "error": error.to_string(), "hint": "see --help" });
            let _ = Output::new(true).result(&document, String::new);
        }
        error.exit()
    });
    progress::log(cli.verbose);
    let output = Output::new(cli.json);
    cli.command.run(output).unwrap_or_else(|error| output.fail(&error)).into()
}
