//! One running server: a program in a checkout of its own, or a session with a hosted one.

use std::fs::{File, Permissions};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, SystemTime};

use ctxlab_corpus::Corpus;
use ctxlab_io::{Scratch, secrets};
use ctxlab_runner::{Program, ToolError, text, wait};
use rmcp::model::CallToolRequestParams;
use rmcp::service::{ClientInitializeError, RunningService, ServiceError};
use rmcp::transport::DynamicTransportError;
use rmcp::{RoleClient, ServiceExt as _};
use serde_json::{Value, json};

use super::hosted::{Hosted, explained, patiently};
use super::result;
use super::spec::McpSpec;
use super::stdio::Child;

/// JSON-RPC's code for arguments that the caller got wrong.
const INVALID_PARAMS: i32 = -32602;

/// Where a server is.
pub(super) enum Place {
    Local(Program),
    Hosted(Hosted),
}

type Link = RunningService<RoleClient, ()>;
type Listing = Vec<(PathBuf, u64, Option<SystemTime>, Permissions)>;

pub(super) struct Instance {
    peer: rmcp::Peer<RoleClient>,
    /// Taken when the instance is dropped.
    running: Option<(Link, Option<Child>)>,
    timeout_s: f64,
    /// The instance has failed, or may remember what a run wrote, and so must serve no other run.
    is_spent: AtomicBool,
    /// Its folder, and what that held once the server had started.
    checkout: Option<(Scratch, Listing)>,
}

impl Instance {
    pub(super) fn start(spec: &McpSpec, place: &Place, corpus: &Corpus) -> Result<Self, ToolError> {
        let broken = |error: &dyn std::fmt::Display| ToolError::Broken(error.to_string());
        let (link, child, checkout) = match place {
            Place::Hosted(hosted) => {
                let start = patiently(
                    || ().serve(hosted.transport()),
                    |error| match error {
                        ClientInitializeError::TransportError { error, .. } => Some(error),
                        _ => None,
                    },
                );
                let link = within(spec.timeout_s, start)?.map_err(|error| match error {
                    ClientInitializeError::TransportError { error, .. } => explained(&error),
                    error => broken(&error),
                });
                (link?, None, None)
            }
            Place::Local(program) => {
                let checkout =
                    ctxlab_sandbox::Template::corpus(corpus).and_then(|files| files.unpack());
                let checkout = checkout.map_err(|error| broken(&error))?;
                let log = checkout.path().with_file_name("stderr.txt");
                let mut command = program.command(&checkout);
                command.envs(&spec.env);
                command.stderr(File::create(&log).map_or_else(|_| Stdio::null(), Stdio::from));
                let started = within(spec.timeout_s, async move {
                    let (child, pipes) = Child::spawn(command).map_err(|error| broken(&error))?;
                    Ok((().serve(pipes).await.map_err(|error| broken(&error))?, child))
                });
                let (link, child) = started.flatten().map_err(|error| {
                    let said = text::tail(&std::fs::read(&log).unwrap_or_default(), 400);
                    ToolError::Broken(checkout.relative(&format!("{error} {said}")))
                })?;
                let files = listing(checkout.path());
                (link, Some(child), Some((checkout, files)))
            }
        };
        tracing::debug!(server = spec.label(), "started an MCP server");
        let (peer, running) = (link.peer().clone(), Some((link, child)));
        Ok(Self { peer, running, timeout_s: spec.timeout_s, is_spent: false.into(), checkout })
    }

    pub(super) fn folder(&self) -> Option<&Path> {
        self.checkout.as_ref().map(|(checkout, _)| checkout.path())
    }

    pub(super) fn spend(&self) {
        self.is_spent.store(true, Ordering::SeqCst);
    }

    pub(super) fn is_spent(&self) -> bool {
        self.is_spent.load(Ordering::SeqCst) || self.peer.is_transport_closed()
    }

    /// Whether its checkout is as it was when the server had started.
    pub(super) fn is_untouched(&self) -> bool {
        self.checkout.as_ref().is_none_or(|(checkout, before)| listing(checkout.path()) == *before)
    }

    /// `text` with the paths in its checkout made relative.
    pub(super) fn relative(&self, text: &str) -> String {
        self.checkout.as_ref().map_or(text.to_owned(), |(checkout, _)| checkout.relative(text))
    }

    /// `text` as it may be sent to a model.
    fn shown(&self, text: &str) -> String {
        secrets::remove(&self.relative(text)).into_owned()
    }

    /// What it said of itself as it started, and its instructions.
    pub(super) fn about(&self) -> (Value, Option<String>) {
        let Some(info) = self.peer.peer_info() else { return (Value::Null, None) };
        let instructions = info.instructions.as_deref().map(|text| self.relative(text.trim()));
        (json!(info.server_info), instructions.filter(|text| !text.is_empty()))
    }

    pub(super) fn tools(&self) -> Result<Vec<rmcp::model::Tool>, ToolError> {
        let listed = within(self.timeout_s, patiently(|| self.peer.list_all_tools(), unsent))?;
        listed.map_err(|error| ToolError::broken(&error))
    }

    /// Many servers give the same error for a bad argument as for a fault of their own. It is put
    /// down to the arguments if the server `still_works`.
    pub(super) fn call(
        &self,
        tool: &str,
        arguments: &Value,
        still_works: impl FnOnce() -> bool,
    ) -> Result<String, ToolError> {
        let mut request = CallToolRequestParams::new(tool.to_owned());
        request.arguments = arguments.as_object().cloned();
        let replied =
            within(self.timeout_s, patiently(|| self.peer.call_tool(request.clone()), unsent));
        let result = match replied.inspect_err(|_| self.spend())? {
            Ok(result) => result,
            Err(ServiceError::McpError(error)) => {
                let said = self.shown(&error.message);
                let is_misuse = error.code.0 == INVALID_PARAMS || still_works();
                return Err(if is_misuse {
                    ToolError::Usage(said)
                } else {
                    ToolError::Broken(said)
                });
            }
            Err(error) => {
                self.spend();
                return Err(unsent(&error).map_or_else(|| ToolError::broken(&error), explained));
            }
        };
        let said = self.shown(&result::as_text(&json!(result)));
        if result.is_error == Some(true) { Err(ToolError::Usage(said)) } else { Ok(said) }
    }
}

impl Drop for Instance {
    fn drop(&mut self) {
        let Some((link, child)) = self.running.take() else { return };
        let timeout_s = self.timeout_s;
        // The server ends before its folder goes.
        let close = || {
            let _ = within(timeout_s, async move {
                let _ = link.cancel().await;
                if let Some(child) = child {
                    child.end().await;
                }
            });
        };
        // The last holder may be one of the runtime's own tasks, whose thread must not wait idly.
        let flavour = tokio::runtime::Handle::try_current().map(|handle| handle.runtime_flavor());
        if flavour.is_ok_and(|flavour| flavour == tokio::runtime::RuntimeFlavor::MultiThread) {
            tokio::task::block_in_place(close);
        } else {
            close();
        }
    }
}

/// Waits for `work` within the time limit.
fn within<T: Send>(seconds: f64, work: impl Future<Output = T> + Send) -> Result<T, ToolError> {
    let ended = wait(async { tokio::time::timeout(Duration::from_secs_f64(seconds), work).await });
    let late = |_| ToolError::Broken(format!("no reply within {seconds} s"));
    ended.map_err(|error| ToolError::broken(&error))?.map_err(late)
}

fn unsent(error: &ServiceError) -> Option<&DynamicTransportError> {
    if let ServiceError::TransportSend(failed) = error { Some(failed) } else { None }
}

fn listing(root: &Path) -> Listing {
    let entries = walkdir::WalkDir::new(root).sort_by_file_name().into_iter().flatten();
    let describe = |entry: walkdir::DirEntry| {
        let found = entry.metadata().ok()?;
        Some((entry.into_path(), found.len(), found.modified().ok(), found.permissions()))
    };
    entries.filter_map(describe).collect()
}
