//! The user's settings for package managers. A set-up command gets those of the managers that it
//! runs, and no other command gets any.

mod credentials;
mod managers;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{env, fs};

#[cfg(target_os = "linux")]
pub(crate) use self::managers::MANAGERS;
use self::managers::Manager;
use crate::cache::Lease;
use crate::toolchains::TOOLCHAINS;
use crate::{Checkout, Command, Isolation, Result};

/// Every set-up command gets the variables that start with one of these.
const NETWORK: &[&str] = &["ALL_PROXY", "GIT_SSL_CAINFO", "HTTPS_PROXY", "HTTP_PROXY", "NO_PROXY"];
/// These variables are not passed on, because they say where to install or how to publish.
const UNWANTED: &[&str] = &[
    "COREPACK_HOME",
    "NPM_CONFIG_PREFIX",
    "PDM_PUBLISH",
    "PIP_PREFIX",
    "PIP_TARGET",
    "PIP_USER",
    "POETRY_PYPI_TOKEN",
    "UV_PROJECT",
    "UV_PUBLISH",
    "UV_SYSTEM_PYTHON",
];
/// The settings of pip that say where packages come from, and uv's variable for each.
const PIP_SOURCES: [(&str, &str); 4] = [
    ("index-url", "UV_INDEX_URL"),
    ("extra-index-url", "UV_EXTRA_INDEX_URL"),
    ("find-links", "UV_FIND_LINKS"),
    ("no-index", "UV_OFFLINE"),
];

const CARGO_CONFIG: &str = "cargo/config.toml";

/// What one set-up command gets on top of what all commands do.
#[derive(Default)]
pub(crate) struct Settings {
    managers: Vec<&'static Manager>,
    variables: BTreeMap<String, OsString>,
    /// The text of each file, by its name.
    files: Vec<(&'static str, String)>,
    /// Certificates, folders of wheels and the like, which the settings name.
    named: Vec<PathBuf>,
    caches: Vec<PathBuf>,
    leases: Vec<Lease>,
    cargo: Option<toml::Table>,
    pub(crate) has_credentials: bool,
}

impl Settings {
    /// Reads the settings for `argv`, and copies those that are files to where it looks for them.
    pub(crate) fn lend(checkout: &Checkout, argv: &[String]) -> Result<Self> {
        let managers = Manager::run_by(argv, &checkout.template);
        let mut settings = Self { managers: managers.clone(), ..Self::default() };
        settings.has_credentials = credentials::register(&argv.join(" "));
        settings.read_variables(NETWORK);
        let home = env::home_dir().unwrap_or_default();
        let config = env::var_os("XDG_CONFIG_HOME").map_or(home.join(".config"), PathBuf::from);
        for manager in managers {
            settings.read_variables(manager.variables);
            for file in manager.files {
                let path =
                    file.strip_prefix(".config/").map_or(home.join(file), |it| config.join(it));
                if let Some(bytes) = settings.read_file(file, &path) {
                    checkout.home().write(file, bytes)?;
                }
            }
            for file in manager.shared_files {
                settings.read_file(file, &Path::new("/").join(file));
            }
        }
        settings.cargo = settings.runs("cargo").then(|| cargo_sources(&home)).flatten();
        if let Some(text) = settings.cargo.as_ref().map(ToString::to_string) {
            text.lines().for_each(|line| settings.inspect(line));
            checkout.env.write(CARGO_CONFIG, text)?;
        }
        if settings.runs("uv") && settings.runs("pip") {
            settings.give_uv_the_sources_of_pip();
        }
        if settings.runs("uv") && !matches!(checkout.sandbox.isolation(), Isolation::Wrapper(_)) {
            settings.variables.insert("PATH".into(), TOOLCHAINS.path_with_every_python());
        }
        settings.choose_caches(checkout)?;
        Ok(settings)
    }

    fn runs(&self, name: &str) -> bool {
        self.managers.iter().any(|manager| manager.name() == name)
    }

    fn read_variables(&mut self, prefixes: &[&str]) {
        for (name, value) in env::vars_os() {
            let name = name.to_string_lossy();
            let is_among = |all: &[&str]| all.iter().any(|it| name.to_uppercase().starts_with(it));
            if is_among(prefixes) && !is_among(UNWANTED) {
                self.inspect(&format!("{name}={}", value.display()));
                self.variables.insert(name.into_owned(), value);
            }
        }
    }

    fn read_file(&mut self, name: &'static str, path: &Path) -> Option<Vec<u8>> {
        let bytes = fs::read(path).ok()?;
        let text = String::from_utf8_lossy(&bytes).into_owned();
        for line in text.lines().filter(|line| !line.trim_start().starts_with(['#', ';'])) {
            // npm and Yarn read tokens from variables that their files name as `${NAME}`.
            let mut filled = line.to_owned();
            for (inner, _) in line.split("${").skip(1).filter_map(|rest| rest.split_once('}')) {
                let name = inner.split([':', '-', '?']).next().unwrap_or(inner);
                if let Some(value) = env::var_os(name).filter(|_| !matches!(name, "HOME" | "PATH"))
                {
                    filled = filled.replace(&format!("${{{inner}}}"), &value.to_string_lossy());
                    self.variables.insert(name.to_owned(), value);
                }
            }
            self.inspect(&filled);
        }
        self.files.push((name, text));
        Some(bytes)
    }

    /// Notes the credentials and the paths in one setting.
    fn inspect(&mut self, line: &str) {
        self.has_credentials |= credentials::register(line);
        let words = line.split(|c: char| c.is_whitespace() || matches!(c, '=' | '"' | '\'' | ','));
        let words = words.chain(line.split_once('=').map(|(_, value)| value.trim()));
        let paths = words.map(|word| Path::new(word.trim_start_matches("file://")));
        self.named.extend(paths.filter(|it| it.is_absolute() && it.exists()).map(Path::to_owned));
    }

    /// uv reads none of pip's settings. In place of pip it would therefore look a private name up
    /// in the public index, unless the user has given it sources of its own.
    fn give_uv_the_sources_of_pip(&mut self) {
        let is_source = |name: &String| name.starts_with("UV_") && name.contains("INDEX");
        if self.variables.keys().any(is_source)
            || self
                .files
                .iter()
                .any(|(name, text)| name.ends_with("uv.toml") && text.contains("index"))
        {
            return;
        }
        for (key, variable) in PIP_SOURCES {
            let own = self.variables.get(&format!("PIP_{}", key.to_uppercase().replace('-', "_")));
            let files = self.files.iter().filter(|(name, _)| name.ends_with("pip.conf"));
            let value = (own.map(|value| value.to_string_lossy().into_owned()))
                .or_else(|| files.into_iter().find_map(|(_, text)| pip_setting(text, key)));
            if let Some(value) = value {
                let separator = if key == "find-links" { "," } else { " " };
                let list = value.split_whitespace().collect::<Vec<_>>().join(separator);
                self.variables.entry(variable.into()).or_insert(list.into());
            }
        }
    }

    /// A cache of downloads records addresses and replies, some of them compressed. So a command
    /// that has credentials gets none of ctxlab's, and downloads into its home, which is not kept.
    fn choose_caches(&mut self, checkout: &Checkout) -> Result<()> {
        for manager in &self.managers {
            let Some(variable) = manager.cache else { continue };
            let own = self.variables.iter().find(|it| it.0.eq_ignore_ascii_case(variable));
            if let Some(dir) = own.map(|it| PathBuf::from(it.1)) {
                self.caches.extend((dir.is_absolute() && dir.is_dir()).then_some(dir));
            } else if !self.has_credentials {
                let lease =
                    Lease::take(checkout.sandbox.cache_for("downloads").join(manager.name()))?;
                self.variables.insert(variable.into(), lease.dir().into());
                self.caches.push(lease.dir().to_owned());
                self.leases.push(lease);
            }
        }
        Ok(())
    }

    pub(crate) fn apply<'a>(&self, mut command: Command<'a>) -> Command<'a> {
        command.settings = self.variables.iter().map(|it| (it.0.into(), it.1.clone())).collect();
        command.access.named.clone_from(&self.named);
        command.access.writable.clone_from(&self.caches);
        command.access.shared_settings =
            self.managers.iter().flat_map(|manager| manager.shared_files).copied().collect();
        command
    }

    /// Removes the files that were lent. Cargo keeps the names of its mirrors, since it files what
    /// it downloaded under them.
    pub(crate) fn take_back(self, checkout: &Checkout) -> Result<()> {
        self.files.iter().try_for_each(|(name, _)| checkout.home().remove(name))?;
        let Some(mut config) = self.cargo else { return Ok(()) };
        config.retain(|table, _| matches!(table, "source" | "registries"));
        let registries = config.get_mut("registries").and_then(toml::Value::as_table_mut);
        for (_, registry) in registries.into_iter().flatten() {
            registry.as_table_mut().into_iter().for_each(|it| it.retain(|key, _| key == "index"));
        }
        checkout.env.write(CARGO_CONFIG, config.to_string())
    }
}

/// The value of `key` in a `pip.conf`, with the indented lines that continue it.
fn pip_setting(text: &str, key: &str) -> Option<String> {
    let mut lines = text.lines();
    let first = lines.find_map(|line| {
        let (name, value) = line.split_once(['=', ':'])?;
        (name.trim().replace('_', "-") == key).then_some(value)
    })?;
    let rest = lines.take_while(|line| line.starts_with([' ', '\t']) && !line.contains(" = "));
    Some(std::iter::once(first).chain(rest).collect::<Vec<_>>().join(" "))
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
