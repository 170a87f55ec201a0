//! The variables with which Claude Code reaches a cloud provider, whose requests are signed or have a
//! format of their own. A name that ends in `_` stands for all that begin with it.

use ctxlab_io::secrets;
use ctxlab_models::Variables;

pub(crate) struct Cloud {
    /// The end of the variable that chooses it, after `CLAUDE_CODE_USE_`.
    pub(crate) name: &'static str,
    settings: &'static str,
    /// Its ways to sign in. The first one that is set up is taken.
    logins: &'static [&'static str],
}

const CLOUDS: [Cloud; 3] = [
    Cloud {
        name: "BEDROCK",
        settings: "ANTHROPIC_BEDROCK_ AWS_CA_BUNDLE AWS_DEFAULT_REGION AWS_ENDPOINT_URL \
            AWS_ENDPOINT_URL_BEDROCK_RUNTIME AWS_REGION AWS_USE_ CLAUDE_CODE_USE_MANTLE",
        logins: &[
            "AWS_BEARER_TOKEN_BEDROCK",
            "AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY AWS_SESSION_TOKEN",
            "AWS_CONFIG_FILE AWS_CONTAINER_ AWS_PROFILE AWS_ROLE_ AWS_SHARED_CREDENTIALS_FILE \
             AWS_WEB_IDENTITY_TOKEN_FILE",
        ],
    },
    Cloud { name: "FOUNDRY", settings: "ANTHROPIC_FOUNDRY_", logins: &[] },
    Cloud {
        name: "VERTEX",
        settings: "ANTHROPIC_VERTEX_ CLOUD_ML_REGION GCLOUD_PROJECT GOOGLE_CLOUD_PROJECT \
            GOOGLE_CLOUD_QUOTA_PROJECT VERTEX_REGION_",
        logins: &["GOOGLE_APPLICATION_CREDENTIALS"],
    },
];

/// The variables that choose models and their features, on any provider.
pub(crate) const MODELS: &str = "ANTHROPIC_BETAS ANTHROPIC_DEFAULT_ ANTHROPIC_MODEL \
    ANTHROPIC_SMALL_FAST_MODEL ANTHROPIC_SMALL_FAST_MODEL_AWS_REGION \
    CLAUDE_CODE_SUBAGENT_MODEL ENABLE_TOOL_SEARCH";

impl Cloud {
    pub(crate) fn chosen_by(env: &Variables) -> Option<Self> {
        CLOUDS.into_iter().find(|cloud| is_on(env, &format!("CLAUDE_CODE_USE_{}", cloud.name)))
    }

    /// The part of `env` that it needs. The credentials in the files that it names are registered.
    pub(crate) fn variables(&self, env: &Variables) -> Variables {
        let (name, settings) = (self.name, self.settings);
        let skip = format!("CLAUDE_CODE_SKIP_{name}_AUTH");
        // A gateway that signs the requests itself takes a token of its own.
        let logins = if is_on(env, &skip) { &["ANTHROPIC_AUTH_TOKEN"] } else { self.logins };
        let login = logins.iter().map(|names| pick(env, names)).find(|login| !login.is_empty());
        let mut needed = login.unwrap_or_default();
        for (name, path) in &needed {
            register_file(name, path);
        }
        let rest =
            format!("CLAUDE_CODE_USE_{name} {skip} ANTHROPIC_CUSTOM_HEADERS {settings} {MODELS}");
        needed.extend(pick(env, &rest));
        needed
    }
}

/// The variables that `names` lists.
pub(crate) fn pick(env: &Variables, names: &str) -> Variables {
    let is_listed = |name: &str| {
        names.split(' ').any(|it| it == name || it.ends_with('_') && name.starts_with(it))
    };
    env.clone().into_iter().filter(|(name, _)| is_listed(name)).collect()
}

fn is_on(env: &Variables, name: &str) -> bool {
    env.get(name).is_some_and(|value| !["0", "false"].contains(&value.as_str()))
}

/// Such a file is a token, a document of JSON or lines of `name = value`.
fn register_file(variable: &str, path: &str) {
    let Ok(text) = ctxlab_io::read_text(path.as_ref(), 1 << 20) else { return };
    let lines = text.lines().filter_map(|line| line.split_once('='));
    let token = variable.ends_with("_TOKEN_FILE").then_some(("token", &*text));
    for (name, value) in lines.chain(token) {
        secrets::register_settings(&serde_json::json!({ name.trim(): value.trim() }));
    }
    secrets::register_settings(&serde_json::from_str(&text).unwrap_or_default());
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cloud_gets_its_own_settings_and_one_login() {
        let passed = |more: &str| {
            let names = "ANTHROPIC_API_KEY ANTHROPIC_AUTH_TOKEN AWS_ACCESS_KEY_ID AWS_REGION \
                AWS_DEPLOY_KEY GOOGLE_API_KEY GOOGLE_APPLICATION_CREDENTIALS";
            let names = names.split(' ').chain(more.split(' '));
            let env = names.map(|name| (name.into(), "1".into())).collect();
            let passed = Cloud::chosen_by(&env).unwrap().variables(&env).into_keys();
            passed.filter(|name| !name.starts_with("CLAUDE_")).collect::<Vec<_>>().join(" ")
        };
        assert_eq!(passed("CLAUDE_CODE_USE_BEDROCK"), "AWS_ACCESS_KEY_ID AWS_REGION");
        let bearer = passed("CLAUDE_CODE_USE_BEDROCK AWS_BEARER_TOKEN_BEDROCK");
        assert_eq!(bearer, "AWS_BEARER_TOKEN_BEDROCK AWS_REGION");
        assert_eq!(passed("CLAUDE_CODE_USE_VERTEX"), "GOOGLE_APPLICATION_CREDENTIALS");
        let gateway = passed("CLAUDE_CODE_USE_VERTEX CLAUDE_CODE_SKIP_VERTEX_AUTH");
        assert_eq!(gateway, "ANTHROPIC_AUTH_TOKEN");
    }

    #[test]
    fn the_credentials_in_a_file_are_secrets() {
        let folder = ctxlab_io::Scratch::new().unwrap();
        let path = folder.path().join("login");
        for (variable, text, left) in [
            (
                "AWS_SHARED_CREDENTIALS_FILE",
                "[a]\naws_secret_access_key = secret-0001",
                "[a]\naws_secret_access_key = [key]",
            ),
            (
                "GOOGLE_APPLICATION_CREDENTIALS",
                r#"{"private_key": "secret-0002"}"#,
                r#"{"private_key": "[key]"}"#,
            ),
            ("AWS_WEB_IDENTITY_TOKEN_FILE", "secret-0003", "[key]"),
        ] {
            std::fs::write(&path, text).unwrap();
            register_file(variable, path.to_str().unwrap());
            assert_eq!(secrets::remove(text), left);
        }
    }
}
