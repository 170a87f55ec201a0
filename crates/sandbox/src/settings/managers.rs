//! Where each package manager keeps the user's settings.

use ctxlab_corpus::file_name;

use crate::Template;

pub(crate) struct Manager {
    /// The programs that read these settings. The first is the manager's name.
    programs: &'static [&'static str],
    /// The files that show that a project uses it.
    manifests: &'static [&'static str],
    /// Variables that start with one of these, in either case, are its settings.
    pub(super) variables: &'static [&'static str],
    /// Files in the home folder. Those under `.config` follow `XDG_CONFIG_HOME`.
    pub(super) files: &'static [&'static str],
    /// Files of the system or of a toolchain, relative to `/` or to that toolchain's folder.
    pub(crate) shared_files: &'static [&'static str],
    /// The variable that names its cache of downloads.
    pub(super) cache: Option<&'static str>,
}

const NONE: Manager = Manager {
    programs: &[],
    manifests: &[],
    variables: &[],
    files: &[],
    shared_files: &[],
    cache: None,
};

pub(crate) static MANAGERS: &[Manager] = &[
    Manager {
        programs: &["pip", "pip3", "hatch", "nox", "pipenv", "tox", "venv"],
        manifests: &["Pipfile", "pyproject.toml", "requirements.txt", "setup.cfg", "setup.py"],
        variables: &["PIP_"],
        files: &[
            ".config/pip/pip.conf",
            ".pip/pip.conf",
            "Library/Application Support/pip/pip.conf",
        ],
        shared_files: &["etc/pip.conf", "etc/xdg/pip/pip.conf", "pip.conf"],
        cache: Some("PIP_CACHE_DIR"),
    },
    Manager {
        programs: &["uv", "uvx"],
        manifests: &["pyproject.toml", "requirements.txt"],
        variables: &["UV_"],
        files: &[".config/uv/uv.toml"],
        shared_files: &["etc/uv/uv.toml"],
        cache: Some("UV_CACHE_DIR"),
    },
    Manager {
        programs: &["poetry"],
        manifests: &["poetry.lock"],
        variables: &["POETRY_"],
        files: &[".config/pypoetry/config.toml"],
        ..NONE
    },
    Manager {
        programs: &["pdm"],
        manifests: &["pdm.lock"],
        variables: &["PDM_"],
        files: &[".config/pdm/config.toml"],
        ..NONE
    },
    Manager {
        programs: &["conda", "mamba", "micromamba"],
        manifests: &["environment.yaml", "environment.yml"],
        files: &[".condarc"],
        shared_files: &[".condarc"],
        ..NONE
    },
    Manager {
        programs: &["npm", "npx", "bun", "bunx", "corepack", "pnpm", "yarn"],
        manifests: &["package.json"],
        variables: &["COREPACK_", "NPM_CONFIG_"],
        files: &[".npmrc"],
        shared_files: &["etc/npmrc"],
        cache: Some("NPM_CONFIG_CACHE"),
    },
    Manager {
        programs: &["pnpm"],
        manifests: &["pnpm-lock.yaml"],
        files: &[".config/pnpm/rc"],
        ..NONE
    },
    Manager {
        programs: &["yarn"],
        manifests: &["yarn.lock"],
        variables: &["YARN_"],
        files: &[".yarnrc", ".yarnrc.yml"],
        cache: Some("YARN_CACHE_FOLDER"),
        ..NONE
    },
    Manager {
        programs: &["bun", "bunx"],
        manifests: &["bun.lock", "bun.lockb"],
        variables: &["BUN_CONFIG_"],
        files: &[".bunfig.toml"],
        ..NONE
    },
    Manager {
        programs: &["cargo"],
        manifests: &["Cargo.toml"],
        variables: &["CARGO_HTTP_", "CARGO_NET_", "CARGO_REGISTRIES_"],
        ..NONE
    },
    Manager {
        programs: &["go"],
        manifests: &["go.mod"],
        variables: &[
            "GOFLAGS",
            "GOINSECURE",
            "GONOPROXY",
            "GONOSUMDB",
            "GOPRIVATE",
            "GOPROXY",
            "GOSUMDB",
        ],
        files: &[".config/go/env"],
        ..NONE
    },
    Manager {
        programs: &["mvn", "mvnw"],
        manifests: &["pom.xml"],
        files: &[".m2/settings.xml"],
        ..NONE
    },
];

impl Manager {
    pub(super) fn name(&self) -> &'static str {
        self.programs[0]
    }

    /// The managers that `argv` names. One that names none, such as `make deps`, may start any
    /// whose manifest the project has.
    pub(super) fn run_by(argv: &[String], project: &Template) -> Vec<&'static Self> {
        let ends_word = |c: char| c.is_whitespace() || "\"'();&|".contains(c);
        let words: Vec<_> = argv.iter().flat_map(|it| it.split(ends_word)).map(file_name).collect();
        let is_named = |it: &&Self| it.programs.iter().any(|name| words.contains(name));
        let is_used =
            |it: &&Self| project.paths().any(|path| it.manifests.contains(&file_name(&path)));
        let named: Vec<_> = MANAGERS.iter().filter(is_named).collect();
        if named.is_empty() { MANAGERS.iter().filter(is_used).collect() } else { named }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_gets_the_settings_of_what_it_runs() {
        let project = Template::default().with_file("web/package.json", "{}").unwrap();
        for (line, expected) in [
            ("{env}/venv/bin/pip install six", "pip"),
            ("cd a&&pnpm install", "npm pnpm"),
            ("uv sync", "uv"),
            ("make deps", "npm"),
        ] {
            let managers = Manager::run_by(&["sh".into(), "-c".into(), line.into()], &project);
            assert_eq!(managers.iter().map(|it| it.name()).collect::<Vec<_>>().join(" "), expected);
        }
    }
}
