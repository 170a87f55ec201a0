//! The built-in experiment through the library, for `scripts/commands.py`: `study REPOSITORY FOLDER`.

use ctxlab_experiment::{RunOptions, Spec, Study};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let [repo, out] = &args[..] else { return Err("usage: study REPOSITORY FOLDER".into()) };
    Study::new(Spec::built_in()?.with_repo(repo)).out(out).run(&RunOptions::default(), &mut ())?;
    Ok(())
}
