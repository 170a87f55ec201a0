//! What a task's test command says about the files that it names.

use std::collections::BTreeSet;

use ctxlab_corpus::file_name;

use crate::Suite;
use crate::runner::{LAUNCHERS, TestRunner, after_steps, commands, is_python};
use crate::tree::{Tree, join};

/// Programs that read their instructions from a file of the repository, and that file's names.
const DRIVERS: &[(&str, &[&str])] = &[
    ("make", &["GNUmakefile", "makefile", "Makefile"]),
    ("just", &["justfile", "Justfile", ".justfile"]),
    ("rake", &["Rakefile"]),
    ("mvn", &["pom.xml"]),
    ("gradle", &["build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts"]),
    ("rspec", &[".rspec"]),
    ("phpunit", &["phpunit.xml", "phpunit.xml.dist"]),
];
const SHELLS: &[&str] = &["bash", "dash", "sh", "zsh"];
const INTERPRETERS: &[&str] = &["node", "perl", "php", "ruby", "tsx"];
/// Flags with which an interpreter does not run the file that follows.
const NOT_A_SCRIPT: &[&str] = &["--check", "-c", "-e", "-l", "-m"];

#[derive(Default)]
pub(crate) struct Named {
    /// The files that the command runs.
    pub(crate) scripts: BTreeSet<String>,
    /// The files that it reads, which may be the test's data or the very thing under test.
    pub(crate) operands: BTreeSet<String>,
    pub(crate) uses_package_scripts: bool,
}

impl Named {
    pub(crate) fn by(suite: Suite<'_>, tree: &Tree<'_>) -> Self {
        let (dir, mut named, mut inner) = (suite.dir, Self::default(), Self::default());
        named.add(dir, after_steps(suite.test));
        // Build steps are read like a script's lines.
        inner.add(dir, suite.test);
        let package = tree.json(&join(dir, "package.json"));
        let scripts = package["scripts"].as_object().into_iter().flatten();
        let scripts = scripts.filter_map(|(_, script)| script.as_str().map(String::from));
        let files = named.scripts.iter().map(|path| tree.text(path));
        for text in files.chain(scripts.filter(|_| named.uses_package_scripts)) {
            for command in
                text.lines().flat_map(|line| commands(line.trim_start_matches(['\t', '@'])))
            {
                inner.add(dir, &command);
            }
        }
        // A script may as well start the program under test, so here the name has to tell.
        let is_check =
            |path: &String| ["check", "test", "verif"].iter().any(|word| path.contains(word));
        named.scripts.extend(inner.scripts.into_iter().filter(is_check));
        named.uses_package_scripts |= inner.uses_package_scripts;
        named
    }

    fn add(&mut self, dir: &str, argv: &[String]) {
        let path = |word: &str| {
            join(dir, word.trim_start_matches("./").split("::").next().unwrap_or(word))
        };
        let only_launches = |word: &String| {
            LAUNCHERS.contains(&word.as_str())
                || word == "timeout"
                || word.contains('=')
                || word.parse::<u32>().is_ok()
        };
        let start = argv.iter().position(|word| !only_launches(word)).unwrap_or(0);
        self.uses_package_scripts |= argv
            .iter()
            .take(start + 1)
            .any(|word| ["bun", "npm", "pnpm", "yarn"].contains(&file_name(word)));
        let Some((program, arguments)) = argv[start..].split_first() else { return };
        let name = file_name(program);
        let is_shell = SHELLS.contains(&name);
        let after =
            |is_flag: fn(&str) -> bool| arguments.iter().skip_while(|word| !is_flag(word)).nth(1);
        if let Some(line) =
            after(|word| word.starts_with('-') && word.ends_with('c')).filter(|_| is_shell)
        {
            return commands(line).iter().for_each(|command| self.add(dir, command));
        }
        self.scripts.insert(path(program));
        let drivers = DRIVERS.iter().filter(|(driver, _)| name.trim_end_matches('w') == *driver);
        self.scripts.extend(drivers.flat_map(|(_, files)| files.iter().map(|file| path(file))));
        if is_python(name) {
            self.scripts.extend(
                after(|word| word == "-m").map(|module| path(&(module.replace('.', "/") + ".py"))),
            );
        }
        let ends_options = |word: &&String| {
            if is_shell {
                *word == "-n" || !word.starts_with('-')
            } else {
                NOT_A_SCRIPT.contains(&word.as_str())
                    || !word.starts_with('-') && word.contains(['.', '/'])
            }
        };
        if is_shell || is_python(name) || INTERPRETERS.contains(&name) {
            self.scripts.extend(arguments.iter().find(ends_options).map(|word| path(word)));
        }
        let are_tests = TestRunner::of(argv).is_some()
            && !arguments.iter().any(|word| word.contains("doctest"));
        let named = if are_tests { &mut self.scripts } else { &mut self.operands };
        named.extend(arguments.iter().map(|word| path(word)));
    }
}

#[cfg(test)]
mod tests {
    use ctxlab_sandbox::Template;

    use super::*;

    #[test]
    fn a_file_that_is_run_is_told_from_one_that_is_read() {
        let files = [
            ("a.py", ""),
            ("a.js", ""),
            ("check.py", ""),
            ("all", "python3 a.py\npython3 check.py\n"),
        ];
        let files = files
            .iter()
            .fold(Template::default(), |tree, (path, text)| tree.with_file(path, text).unwrap());
        let tree = Tree::new(&files);
        for (line, scripts) in [
            ("timeout 5 uv run python -W error ./a.py", "a.py"),
            ("bash -euc 'cd . && python3 -m a'", "a.py"),
            ("pytest a.py::test_a", "a.py"),
            ("sh -e all", "all check.py"),
            ("python3 -m doctest a.py", ""),
            ("pytest --doctest-modules a.py", ""),
            ("node --check a.js", ""),
            ("grep -q 2 a.py", ""),
        ] {
            let named = Named::by(Suite { test: &commands(line)[0], ..Suite::default() }, &tree);
            let found: Vec<_> = named.scripts.into_iter().filter(|path| tree.has(path)).collect();
            assert_eq!(found.join(" "), scripts, "{line}");
        }
    }
}
