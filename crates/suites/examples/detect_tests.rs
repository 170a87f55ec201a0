//! Prints how some test files of a repository's `HEAD` would be installed and run. It runs nothing.
//!
//! `cargo run --example detect_tests -- REPOSITORY TEST_FILE…`
#![allow(clippy::print_stdout)]

use ctxlab_sandbox::Template;
use ctxlab_suites::{Tree, recipes, runnable};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let (repo, files) = args.split_first().ok_or("usage: detect_tests REPOSITORY TEST_FILE…")?;
    let template = Template::commit(repo, "HEAD")?;
    let tree = Tree::new(&template);
    let recipes = recipes(&tree, &runnable(&tree, files));
    let recipe = recipes.first().ok_or("no known runner takes these files; name a test file")?;
    let installation = recipe.installation(&tree);
    let first_setup = installation.iter().flat_map(|it| it.levels.iter().flatten()).next();
    for command in first_setup.into_iter().flatten() {
        println!("set-up: {command:?}");
    }
    println!("test, in ./{}: {:?}", recipe.dir, recipe.test);
    Ok(())
}
