//! Prints the headings of a file: `cargo run --example list_headings -- README.md`.

use std::io::{self, Write as _};

use ctxlab_markdown::{Block, Markdown};

fn main() -> io::Result<()> {
    let path = std::env::args().nth(1).ok_or_else(|| io::Error::other("give a Markdown file"))?;
    for (_, block) in Markdown::parse(&std::fs::read_to_string(path)?).lines() {
        if let Block::Heading { level, title } = block {
            writeln!(io::stdout(), "{}{title}", "  ".repeat(level - 1))?;
        }
    }
    Ok(())
}
