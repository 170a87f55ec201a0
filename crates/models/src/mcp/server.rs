//! A server's tools on one corpus, and the instances that serve the runs.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use ctxlab_corpus::Corpus;
use ctxlab_io::lock;
use ctxlab_runner::{Opened, Tool, ToolDefinition, ToolError, ToolOutput, Workspace, text};
use serde_json::{Value, json};

use super::instance::{Instance, Place};
use super::spec::{McpProbe, McpSpec};

/// What a tool says of its effects.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Effect {
    Reads,
    /// By the protocol's default, such a tool may write.
    Unstated,
    Destroys,
    Writes,
}

/// What a server offers on one corpus.
#[derive(Clone)]
pub(super) struct Offer {
    tools: Vec<(ToolDefinition, Effect)>,
    instructions: Option<String>,
}

pub(super) struct Server {
    spec: McpSpec,
    place: Place,
    corpus: Corpus,
    offer: Offer,
    /// The one instance that all runs share, or else those that no run holds.
    instances: Mutex<Vec<Arc<Instance>>>,
    has_started: AtomicBool,
}

/// An instance that one run has to itself, until this is dropped.
struct Lease {
    instance: Arc<Instance>,
    server: Arc<Server>,
}

impl Drop for Lease {
    fn drop(&mut self) {
        if !self.server.is_shared() {
            lock(&self.server.instances).push(Arc::clone(&self.instance));
        }
    }
}

impl Offer {
    fn of(instance: &Instance, spec: &McpSpec, place: &Place) -> Result<Self, String> {
        let (about, instructions) = instance.about();
        let version = match place {
            Place::Local(program) => {
                format!("{about} {} {}", program.digest, json!([&spec.command, &spec.env]))
            }
            Place::Hosted(hosted) => {
                format!("{about} {}", json!([hosted.url, spec.headers, instructions]))
            }
        };
        let describe = |tool: rmcp::model::Tool| {
            let hints = tool.annotations.as_ref().map(|a| (a.read_only_hint, a.destructive_hint));
            let effect = match hints.unwrap_or_default() {
                (Some(true), _) => Effect::Reads,
                (Some(false), _) => Effect::Writes,
                (None, Some(true)) => Effect::Destroys,
                (None, _) => Effect::Unstated,
            };
            let about = instance.relative(tool.description.as_deref().unwrap_or(""));
            let definition = ToolDefinition::new(tool.name, about, json!(tool.input_schema));
            (definition.with_version(&version), effect)
        };
        let listed = instance.tools().map_err(|error| format!("did not start: {error}"))?;
        let mut tools: Vec<_> = listed.into_iter().map(describe).collect();
        let names: Vec<&str> = tools.iter().map(|(tool, _)| tool.name.as_str()).collect();
        if let Some(missing) = spec.tools.iter().find(|name| !names.contains(&name.as_str())) {
            return Err(format!("has no tool `{missing}`, only: {}", names.join(", ")));
        }
        // What a hosted server's tool destroys is not ours to restore.
        let most = if instance.folder().is_some() { Effect::Destroys } else { Effect::Unstated };
        tools.retain(|(tool, effect)| {
            if spec.tools.is_empty() { *effect <= most } else { spec.tools.contains(&tool.name) }
        });
        if tools.is_empty() {
            Err("offers no tool".into())
        } else {
            Ok(Self { tools, instructions })
        }
    }
}

impl Server {
    /// Starts the server, lists its tools and probes it. The error says what it did.
    pub(super) fn start(
        spec: &McpSpec,
        place: Place,
        corpus: &Corpus,
    ) -> Result<Arc<Self>, String> {
        let first = Instance::start(spec, &place, corpus);
        let first = first.map_err(|error| format!("did not start: {error}"))?;
        let offer = Offer::of(&first, spec, &place)?;
        let server = Self::known(spec, place, corpus, offer);
        lock(&server.instances).push(Arc::new(first));
        server.probe().map_err(|error| format!("failed its probe: {error}"))?;
        Ok(server)
    }

    /// A server that has been started on `corpus` before. It starts again only when it is needed.
    pub(super) fn known(spec: &McpSpec, place: Place, corpus: &Corpus, offer: Offer) -> Arc<Self> {
        let (spec, corpus) = (spec.clone(), corpus.clone());
        Arc::new(Self {
            spec,
            place,
            corpus,
            offer,
            instances: Mutex::default(),
            has_started: false.into(),
        })
    }

    pub(super) fn offer(&self) -> &Offer {
        &self.offer
    }

    pub(super) fn tools(self: &Arc<Self>) -> Vec<Arc<dyn Tool>> {
        let tool = |at| Arc::new(McpTool { server: Arc::clone(self), at }) as Arc<dyn Tool>;
        (0..self.offer.tools.len()).map(tool).collect()
    }

    /// Runs may share an instance only if every tool says that it changes nothing.
    fn is_shared(&self) -> bool {
        self.offer.tools.iter().all(|(_, effect)| *effect == Effect::Reads)
    }

    /// An instance that no earlier run has changed.
    fn lease(self: &Arc<Self>) -> Result<Lease, ToolError> {
        let start = || Instance::start(&self.spec, &self.place, &self.corpus).map(Arc::new);
        let instance = if self.is_shared() {
            let mut shared = lock(&self.instances);
            shared.retain(|instance| !instance.is_spent());
            if shared.is_empty() {
                shared.push(start()?);
            }
            Arc::clone(&shared[0])
        } else {
            let mut idle = std::iter::from_fn(|| lock(&self.instances).pop());
            idle.find(|idle| !idle.is_spent() && idle.is_untouched()).map_or_else(start, Ok)?
        };
        self.has_started.store(true, Ordering::SeqCst);
        Ok(Lease { instance, server: Arc::clone(self) })
    }

    /// Makes the spec's probe. Without one, asks each tool whose arguments are a query or a path
    /// about a real file: one of them must show something of the corpus. Tools that write are asked
    /// last, and never on a hosted server.
    fn probe(self: &Arc<Self>) -> Result<(), ToolError> {
        if let Some(McpProbe { tool, arguments, expect }) = &self.spec.probe {
            let said = self.lease()?.instance.call(tool, &json!(arguments), || false)?;
            let missed =
                format!("`{tool}` gave {:?}, without {expect:?}", text::excerpt(&said, 200));
            let is_hit = said.contains(expect) && !said.is_empty();
            return if is_hit { Ok(()) } else { Err(ToolError::Broken(missed)) };
        }
        let (path, word) = crate::tools::known_hit(&self.corpus)?;
        let is_local = matches!(self.place, Place::Local(_));
        let mut tools: Vec<_> = self.offer.tools.iter().collect();
        tools.retain(|(_, effect)| is_local || *effect <= Effect::Unstated);
        tools.sort_by_key(|(_, effect)| *effect);
        for (tool, effect) in tools {
            let Lease { instance, .. } = &self.lease()?;
            let required = tool.parameters["required"].as_array().into_iter().flatten();
            let guess = |name: &Value| {
                let value = match name.as_str()? {
                    "query" | "pattern" | "q" | "question" => json!(word),
                    "path" | "file" | "file_path" => json!(path),
                    "repo" | "root" | "directory" => json!(instance.folder()?.to_str()),
                    _ => return None,
                };
                Some((name.as_str()?.to_owned(), value))
            };
            let Some(arguments) = required.map(guess).collect::<Option<serde_json::Map<_, _>>>()
            else {
                continue;
            };
            if *effect > Effect::Unstated {
                instance.spend();
            }
            let asked_for_word = arguments.values().any(|value| *value == *word);
            match instance.call(&tool.name, &arguments.into(), || false) {
                // An echo of the query, as in "nothing found for x", is no hit.
                Ok(said) if !asked_for_word && said.contains(&word) => return Ok(()),
                Ok(said) if !text::files_named(&said, &self.corpus).is_empty() => return Ok(()),
                Err(broken @ ToolError::Broken(_)) => return Err(broken),
                _ => {}
            }
        }
        Err(ToolError::Broken(format!(
            "no tool found `{word}` or `{path}`; if the server works, give it a `probe` of your own"
        )))
    }
}

struct McpTool {
    server: Arc<Server>,
    /// Its place in the server's offer.
    at: usize,
}

impl Tool for McpTool {
    fn definition(&self) -> &ToolDefinition {
        &self.server.offer.tools[self.at].0
    }

    fn call(&self, arguments: &Value, workspace: &mut Workspace) -> Result<ToolOutput, ToolError> {
        let mut leases = workspace.held.iter().filter_map(|held| held.clone().downcast().ok());
        let held = leases.find(|lease: &Arc<Lease>| Arc::ptr_eq(&lease.server, &self.server));
        let lease = if let Some(lease) = held {
            lease
        } else {
            let lease = Arc::new(self.server.lease()?);
            if !self.server.is_shared() {
                workspace.held.push(lease.clone());
            }
            lease
        };
        let (definition, effect) = &self.server.offer.tools[self.at];
        if *effect > Effect::Unstated {
            lease.instance.spend();
        }
        let said =
            lease.instance.call(&definition.name, arguments, || self.server.probe().is_ok())?;
        let corpus = workspace.corpus();
        let mut output = ToolOutput::new(&said).offering(text::files_named(&said, corpus));
        // A file was opened if the call names it and the result holds one of its longer lines.
        for path in text::files_named(&arguments.to_string(), corpus) {
            if workspace.read(&path)?.lines().any(|line| line.len() > 12 && said.contains(line)) {
                output.opened.push(Opened::new(path, None));
            }
        }
        Ok(output)
    }

    /// The server was probed when it first started, on the corpus that it serves.
    fn probe(&self, _: &Corpus) -> Result<(), ToolError> {
        // A server that is in use has started, and a lease would start another.
        if self.server.has_started.load(Ordering::SeqCst) {
            Ok(())
        } else {
            self.server.lease().map(drop)
        }
    }

    fn instructions(&self) -> Option<&str> {
        self.server.offer.instructions.as_deref()
    }
}
