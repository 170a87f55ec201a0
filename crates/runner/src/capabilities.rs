//! What a back end can do. The engine asks this, and never a back end's name.

/// What a [`Backend`](crate::Backend) can do.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[allow(clippy::struct_excessive_bools, reason = "the capabilities are independent")]
pub struct Capabilities {
    /// Its runs can report their cost, so that a limit on cost needs no prices.
    pub reports_cost: bool,
    /// It calls the job's [tools](crate::Request::tools) and has none of its own. Its outcome is
    /// logged as it is, and its edits become the run's patch.
    pub uses_job_tools: bool,
    /// It is a deterministic searcher, and no model at all.
    pub is_searcher: bool,
    /// It runs a program in a checkout.
    pub runs_program: bool,
    /// It loads instruction files itself, so notes go into its checkout and not into its prompt.
    pub loads_notes: bool,
    /// ctxlab writes its configuration: it gets MCP servers, skills and a sandbox, and the delivery
    /// of its context is checked.
    pub is_managed: bool,
    /// The runs in flight, unless the spec says. Default: 1.
    pub concurrency: Option<usize>,
    /// The context window in tokens, where it knows better than the spec.
    pub window: Option<u64>,
}
