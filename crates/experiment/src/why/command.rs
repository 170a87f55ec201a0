//! One shell command of a run: what it is called, and whether it worked.

use ctxlab_runner::Step;
use ctxlab_runner::text::{excerpt, file_name};
use ctxlab_suites::Cause;

use crate::shell::simple_commands;

/// Programs that look around or move files. Their failures say nothing of the project.
const BYSTANDERS: &str = "[ awk cat cd command cp diff echo file find git grep head ls mkdir mv nl \
    printf pwd rg rm sed set sleep sort tail tee test touch tree true type wc which";
/// Programs whose first argument is the script that does the work.
const INTERPRETERS: [&str; 7] = [".", "bash", "node", "python", "python3", "sh", "source"];

/// A command that has ended.
pub(super) struct Command<'a> {
    /// Its programs and their subcommands, without files and options.
    pub(super) name: String,
    /// The edits that the run had made by its end.
    pub(super) edits: usize,
    words: Vec<&'a str>,
    /// `None` if the status is that of something else, as in `pytest | tail`.
    exit: Option<i32>,
    output: &'a str,
    /// What its output says kept it from doing its work.
    cause: Cause,
}

impl<'a> Command<'a> {
    /// `None` for any other step, and for a command of bystanders alone.
    pub(super) fn read(step: &'a Step, edits: usize) -> Option<Self> {
        let (line, mut exit) = (step.command()?, Some(step.exit?));
        let (mut names, mut words) = (Vec::new(), Vec::new());
        for (joint, part) in simple_commands(line) {
            let name = name_of(&part).filter(|_| joint != "|");
            exit = exit.filter(|_| names.is_empty() || joint == "&&");
            if let Some(name) = name {
                names.push(name);
                words.extend(part);
            }
        }
        names.dedup();
        let (name, output) = (excerpt(&names.join(" && "), 120), &*step.output);
        let cause = if exit == Some(0) { Cause::Unknown } else { Cause::of(output).0 };
        (!name.is_empty()).then_some(Self { name, edits, words, exit, output, cause })
    }

    /// Without a status of its own, it has worked unless its output says that it could not.
    pub(super) fn has_worked(&self) -> bool {
        self.exit.map_or(self.cause == Cause::Unknown, |exit| exit == 0)
    }

    /// If it failed, the line that best says why.
    pub(super) fn complaint(&self) -> Option<String> {
        let lines = || self.output.lines().filter(|line| !line.trim().is_empty());
        let is_telling = |line: &&str| match self.cause {
            Cause::Unknown => line.to_lowercase().contains("error"),
            cause => Cause::of(line).0 == cause,
        };
        let line = || lines().find(is_telling).or(lines().next_back()).unwrap_or("");
        (!self.has_worked()).then(|| excerpt(line(), 120).replace(char::is_control, " "))
    }

    /// Whether it failed in another way than tests and linters do when they find a fault.
    fn could_not_start(&self) -> bool {
        self.cause != Cause::Unknown || self.exit != Some(1)
    }

    /// Whether it is another way to do what `failed` was to do, as `uv run pytest` is for `pytest`.
    pub(super) fn stands_for(&self, failed: &Self) -> bool {
        let [own, other] = [self, failed].map(|it| it.name.rsplit([' ', '/']).next().unwrap_or(""));
        let both_test = [self, failed].iter().all(|it| it.name.contains("test"));
        own.contains(other) || both_test && failed.could_not_start()
    }

    /// Its name with the options that it adds to `failed`, if they are all that differs.
    pub(super) fn amends(&self, failed: &Self) -> Option<String> {
        let (kept, added): (Vec<&str>, Vec<&str>) =
            self.words.iter().partition(|word| failed.words.contains(word));
        let are_options = !added.is_empty() && added.iter().all(|word| word.starts_with('-'));
        (kept == failed.words && are_options && failed.could_not_start())
            .then(|| format!("{} {}", self.name, excerpt(&added.join(" "), 60)))
    }
}

/// The variables, program and subcommands of one simple command; `None` for a bystander.
fn name_of(words: &[&str]) -> Option<String> {
    let is_prefix = |word: &&&str| {
        matches!(**word, "env" | "time" | "timeout") || word.starts_with(char::is_numeric)
    };
    let words: Vec<&str> = words.iter().skip_while(is_prefix).copied().collect();
    let at = words.iter().position(|word| !word.contains('='))?;
    let program = file_name(words[at]);
    let is_kept = |&(position, word): &(usize, &&str)| {
        let is_subcommand = word.starts_with(|c: char| c.is_ascii_lowercase())
            && word.chars().all(|c| c.is_ascii_alphanumeric() || "-:".contains(c));
        let is_script = position == at + 1 && INTERPRETERS.contains(&program);
        position <= at
            || is_subcommand
            || words[position - 1] == "-m"
            || INTERPRETERS.contains(&file_name(words[position - 1]))
                && matches!(*word, "-m" | "-c")
            || is_script && word.starts_with(|c: char| c.is_alphabetic() || c == '.')
    };
    let kept = words.iter().enumerate().take_while(is_kept).map(|(_, word)| *word);
    BYSTANDERS.split(' ').all(|it| it != program).then(|| kept.collect::<Vec<_>>().join(" "))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_is_named_without_its_files_options_and_bystanders() {
        for (line, name, has_status) in [
            ("cd . && timeout 60 python -m pytest -q tests/a.py", "python -m pytest", true),
            ("PYTHONPATH=src pytest -m slow 2>&1 | tail -20", "PYTHONPATH=src pytest", false),
            ("npm run test:unit -- -t 'a; b' || true", "npm run test:unit", false),
            ("source .venv/bin/activate &&\n  mypy .", "source .venv/bin/activate && mypy", true),
            ("# it's a test\npython manage.py \\\n  test\n", "python manage.py test", true),
            ("uv run python -m unittest a.B && echo ok", "uv run python -m unittest", true),
            ("cat > a.py <<'END'\nit's(1)\nEND\npython3 /tmp/a.py", "python3", true),
            ("python - <<END\nimport os; os.x\nEND", "python", true),
            ("echo y | ./configure; (grep a b)", "", false),
            ("", "", false),
        ] {
            let step = Step { exit: Some(0), ..Step::shell(line) };
            let read = Command::read(&step, 0).map(|it| (it.name, it.exit.is_some()));
            assert_eq!(read.unwrap_or_default(), (name.to_owned(), has_status), "{line}");
        }
    }
}
