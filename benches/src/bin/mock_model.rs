//! An instant model server for `scripts/runner.py`. Prints its address, and serves until its
//! standard input closes. Offered tools, it reads a file three times before it answers.

#[path = "../../../crates/models/tests/suite/mock.rs"]
mod mock;

use std::io::{self, Write as _};

use mock::{Mock, Reply};

fn main() -> io::Result<()> {
    let server = Mock::start(|request| {
        if request.has_tools() && request.turn() < 3 {
            Reply::call("read", &serde_json::json!({ "path": "a.py" }))
        } else {
            Reply::say(format!("{} It is a.py.", request.question()))
        }
    });
    writeln!(io::stdout(), "{}", server.url())?;
    io::copy(&mut io::stdin(), &mut io::sink()).map(|_| ())
}
