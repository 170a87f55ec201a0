//! The user's settings for package managers, which set-up gets and no other command does.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{env, fs};

use crate::{Checkout, Command, Error, Result};

/// Variables that start with one of these, in either case, are passed on.
const PREFIXES: &[&str] = &[
    "BUN_CONFIG_",
    "CARGO_HTTP_",
    "CARGO_NET_",
    "CARGO_REGISTRIES_",
    "COREPACK_",
    "NPM_CONFIG_",
    "PIP_",
    "POETRY_",
    "UV_",
    "YARN_",
];
const NAMES: &[&str] = &[
    "ALL_PROXY",
    "GIT_SSL_CAINFO",
    "GOFLAGS",
    "GOINSECURE",
    "GONOPROXY",
    "GONOSUMDB",
    "GOPRIVATE",
    "GOPROXY",
    "GOSUMDB",
    "HTTPS_PROXY",
    "HTTP_PROXY",
    "NO_PROXY",
];
/// These variables are not passed on, because they say where to install or how to publish.
const UNWANTED: &[&str] = &[
    "COREPACK_HOME",
    "NPM_CONFIG_PREFIX",
    "PIP_PREFIX",
    "PIP_TARGET",
    "PIP_USER",
    "POETRY_PYPI_TOKEN",
    "UV_PROJECT",
    "UV_PUBLISH",
    "UV_SYSTEM_PYTHON",
];

/// Files in the home folder. Those under `.config` follow `XDG_CONFIG_HOME`.
const FILES: &[&str] = &[
    ".bunfig.toml",
    ".condarc",
    ".config/go/env",
    ".config/pip/pip.conf",
    ".config/pnpm/rc",
    ".config/pypoetry/config.toml",
    ".config/uv/uv.toml",
    ".m2/settings.xml",
    ".npmrc",
    ".pip/pip.conf",
    ".yarnrc",
    ".yarnrc.yml",
    "Library/Application Support/pip/pip.conf",
];
/// Files of the system or of a toolchain, relative to `/` or to that toolchain's folder.
pub(crate) const SHARED_FILES: &[&str] = &[
    ".condarc",
    "etc/npmrc",
    "etc/pip.conf",
    "etc/uv/uv.toml",
    "etc/xdg/pip/pip.conf",
    "pip.conf",
];

/// The variables that name a download cache, and the folder for each that the user has not set.
const CACHES: [(&str, &str); 4] = [
    ("PIP_CACHE_DIR", "pip"),
    ("UV_CACHE_DIR", "uv"),
    ("YARN_CACHE_FOLDER", "yarn"),
    ("NPM_CONFIG_CACHE", "npm"),
];

const CARGO_CONFIG: &str = "cargo/config.toml";

/// What set-up commands get on top of what all commands do.
#[derive(Default)]
pub(crate) struct Settings {
    variables: Vec<(String, OsString)>,
    /// Certificates, folders of wheels and the like, which the settings name.
    named: Vec<PathBuf>,
    caches: Vec<PathBuf>,
    cargo: Option<toml::Table>,
}

impl Settings {
    /// Reads the settings, and copies those that are files to where `checkout` looks for them.
    pub(crate) fn lend_to(checkout: &Checkout) -> Result<Self> {
        let mut settings = Self::default();
        for (name, value) in env::vars_os() {
            let Some(name) = name.into_string().ok().filter(|name| is_setting(name)) else {
                continue;
            };
            settings.find_paths(&value.to_string_lossy());
            settings.variables.push((name, value));
        }
        for (variable, folder) in CACHES {
            let chosen = settings.variables.iter().find(|it| it.0.eq_ignore_ascii_case(variable));
            let chosen = chosen.map(|it| PathBuf::from(&it.1));
            let dir =
                chosen.clone().unwrap_or(checkout.sandbox.cache_for("downloads").join(folder));
            if chosen.is_none() {
                fs::create_dir_all(&dir).map_err(Error::file("create", &dir))?;
                settings.variables.push((variable.into(), dir.clone().into()));
            }
            settings.caches.extend((dir.is_absolute() && dir.is_dir()).then_some(dir));
        }
        let home = env::home_dir().unwrap_or_default();
        let config = env::var_os("XDG_CONFIG_HOME").map_or(home.join(".config"), PathBuf::from);
        for file in FILES {
            let path = file.strip_prefix(".config/").map_or(home.join(file), |it| config.join(it));
            if let Ok(bytes) = fs::read(path) {
                settings.read_file(&String::from_utf8_lossy(&bytes));
                checkout.home().write(file, bytes)?;
            }
        }
        for file in SHARED_FILES {
            settings.read_file(&fs::read_to_string(Path::new("/").join(file)).unwrap_or_default());
        }
        settings.cargo = cargo_sources(&home);
        if let Some(text) = settings.cargo.as_ref().map(ToString::to_string) {
            settings.find_paths(&text);
            checkout.env.write(CARGO_CONFIG, text)?;
        }
        Ok(settings)
    }

    fn read_file(&mut self, text: &str) {
        for line in text.lines().filter(|line| !line.trim_start().starts_with(['#', ';'])) {
            self.find_paths(line);
            // npm and yarn read tokens from variables that their files name as `${NAME}`.
            let names =
                line.split("${").skip(1).filter_map(|rest| rest.split(['}', ':', '-']).next());
            let names = names.filter(|name| !matches!(*name, "" | "HOME" | "PATH"));
            self.variables.extend(names.filter_map(|it| Some((it.to_owned(), env::var_os(it)?))));
        }
    }

    fn find_paths(&mut self, text: &str) {
        let words = text.split(|c: char| c.is_whitespace() || matches!(c, '=' | '"' | '\'' | ','));
        let paths = words.chain([text]).map(|word| Path::new(word.trim_start_matches("file://")));
        self.named.extend(paths.filter(|it| it.is_absolute() && it.exists()).map(Path::to_owned));
    }

    pub(crate) fn apply<'a>(&self, mut command: Command<'a>) -> Command<'a> {
        command.settings = self.variables.iter().map(|it| ((&it.0).into(), it.1.clone())).collect();
        command.access.named.clone_from(&self.named);
        command.access.writable.clone_from(&self.caches);
        command.access.has_settings = true;
        command
    }

    /// Takes credentials out of what stays in the environment. Cargo needs the names of its
    /// mirrors even offline, since it files what it downloaded under them.
    pub(crate) fn take_back(self, checkout: &Checkout) -> Result<()> {
        let Some(mut config) = self.cargo else { return Ok(()) };
        config.retain(|table, _| matches!(table, "source" | "registries"));
        let registries = config.get_mut("registries").and_then(toml::Value::as_table_mut);
        for (_, registry) in registries.into_iter().flatten() {
            registry.as_table_mut().into_iter().for_each(|it| it.retain(|key, _| key == "index"));
        }
        checkout.env.write(CARGO_CONFIG, config.to_string())
    }
}

fn is_setting(name: &str) -> bool {
    let name = name.to_ascii_uppercase();
    let starts_with_any = |prefixes: &[&str]| prefixes.iter().any(|it| name.starts_with(it));
    (NAMES.contains(&name.as_str()) || starts_with_any(PREFIXES)) && !starts_with_any(UNWANTED)
}

/// The tables of the user's cargo settings that say where crates come from.
fn cargo_sources(home: &Path) -> Option<toml::Table> {
    let dir = env::var_os("CARGO_HOME").map_or(home.join(".cargo"), PathBuf::from);
    let text =
        ["config", "config.toml"].iter().find_map(|it| fs::read_to_string(dir.join(it)).ok());
    let mut config: toml::Table = text?.parse().ok()?;
    config.retain(|table, _| matches!(table, "source" | "registries" | "net" | "http"));
    Some(config)
}
