//! The tool loop: one conversation, from the question to an answer or a failure.

use std::sync::Arc;

use ctxlab_runner::{
    End, Error, Evidence, FailureKind, Message, Outcome, Role, Step, ToolCall, ToolDefinition,
    ToolError, ToolOutput, Workspace,
    action::{self, Action},
};
use serde_json::Value;

use crate::baseline::Baseline;
use crate::protocol;
use crate::server::{Finish, Reply, Request, Server, sendable};
use crate::window::Gauge;

const REPAIR: &str = "That was not a valid tool call. Send it again as valid JSON, or answer.";
const LAST_CALL: &str = "You cannot use tools now. Give your final answer in words.";
const NO_ROOM: &str = "your window has no room for this result";

/// More calls than this in one reply are a model in a loop.
const MAX_CALLS_PER_TURN: usize = 16;
const MAX_REPAIRS: u32 = 2;

/// Who takes the assistant's turns.
pub(crate) enum Speaker<'a> {
    Baseline(Box<Baseline>),
    /// A server, and the endpoint that this conversation stays on to keep its cache warm.
    Server(&'a Server, usize),
}

pub(crate) struct Session<'a> {
    job: &'a ctxlab_runner::Request<'a>,
    speaker: Speaker<'a>,
    outcome: &'a mut Outcome,
    /// The job's tools, in its order, under the names that the model is given.
    tools: Vec<ToolDefinition>,
    /// The schema of an action, for a model without native tool calls.
    actions: Option<Value>,
    messages: Vec<Message>,
    gauge: Gauge,
    /// The tokens of the tool definitions that travel beside the messages.
    tool_tokens: u64,
    /// The tokens of thinking since the user last spoke, which templates then leave out.
    thought_tokens: u64,
    /// A tool's result did not fit the window, so it is time to answer.
    is_full: bool,
    workspace: Workspace,
}

impl<'a> Session<'a> {
    pub(crate) fn new(
        job: &'a ctxlab_runner::Request<'a>,
        speaker: Speaker<'a>,
        outcome: &'a mut Outcome,
    ) -> Self {
        let tools: Vec<_> = job.tools().iter().map(|tool| tool.definition()).collect();
        let native = match speaker {
            Speaker::Server(server, _) => server.has_native_tools(),
            Speaker::Baseline(_) => true,
        };
        let actions = (!native && !tools.is_empty()).then(|| protocol::schema(&tools));
        let tool_tokens = if native { job.count(&protocol::catalogue(&tools)) } else { 0 };
        let mut tools: Vec<_> = tools.into_iter().cloned().collect();
        if native && matches!(speaker, Speaker::Server(..)) {
            tools = protocol::portable(&tools);
        }
        Self {
            job,
            speaker,
            outcome,
            tools,
            actions,
            messages: Vec::new(),
            gauge: Gauge::new(tool_tokens, job.spec()),
            tool_tokens,
            thought_tokens: 0,
            is_full: false,
            workspace: Workspace::new(job.corpus().clone()),
        }
    }

    /// Fills the outcome in. Its tokens and transcript are kept even when it fails.
    pub(crate) async fn converse(mut self) -> Result<(), Error> {
        let manual = self.manual();
        self.push(Message::new(Role::System, self.job.preamble(self.job.packet()) + &manual));
        self.push(Message::new(Role::User, self.job.question()));
        let meter = self.job.meter();
        let result = tokio::select! {
            biased;
            result = self.turns() => result,
            () = meter.signalled() => Err(Error::Completion(Evidence::interrupted().into())),
        };
        self.messages[0].content = self.job.preamble("[packet]") + &manual;
        self.messages.iter_mut().for_each(|message| message.as_received = Value::Null);
        self.outcome.transcript = self.messages;
        self.outcome.edits = self.workspace.edits();
        result.map(|answer| self.outcome.answer = answer)
    }

    /// What the system prompt says of the tools.
    fn manual(&self) -> String {
        let mut texts: Vec<_> = self.job.tools().iter().filter_map(|t| t.instructions()).collect();
        texts.dedup();
        let tools: Vec<_> = self.tools.iter().collect();
        let actions = self.actions.as_ref().map(|_| protocol::manual(&tools));
        texts.into_iter().flat_map(|text| ["\n\n", text]).chain(actions.as_deref()).collect()
    }

    async fn turns(&mut self) -> Result<String, Error> {
        let turns = if self.tools.is_empty() { 1 } else { self.job.spec().turns() };
        let mut repairs = 0;
        for turn in 1..=turns {
            match self.speak(false).await? {
                Action::Answer(answer) => return Ok(answer),
                Action::Calls(calls) => {
                    for (position, call) in calls.into_iter().enumerate() {
                        self.call(call, position).await?;
                    }
                }
                Action::Garbled if turn < turns && repairs < MAX_REPAIRS => {
                    repairs += 1;
                    self.push(Message::new(Role::User, REPAIR));
                }
                Action::Garbled | Action::Silence => break,
            }
            if self.is_full {
                break;
            }
        }
        // A small model goes on calling tools for as long as the schema lets it.
        self.actions = self.actions.take().map(|_| protocol::schema(&[]));
        self.outcome.forced = true;
        if self.tool_tokens > 0 {
            self.gauge.remove(self.tool_tokens);
        }
        self.push(Message::new(Role::User, LAST_CALL));
        let given = match self.speak(true).await? {
            Action::Answer(answer) => return Ok(answer),
            Action::Silence if self.outcome.cut => "nothing within `max_output_tokens`",
            Action::Silence => "nothing",
            Action::Calls(_) | Action::Garbled => "a tool call",
        };
        let message = format!("asked once more without tools, the model gave {given}");
        Err(Error::Completion(Evidence::new(End::NoAnswer, message).into()))
    }

    /// Gets the next reply, and works out what it asks for.
    async fn speak(&mut self, last: bool) -> Result<Action, Error> {
        if self.outcome.calls > 0 && self.job.meter().should_stop() {
            return Err(Error::Completion(Evidence::interrupted().into()));
        }
        let tools: Vec<_> = self.tools.iter().collect();
        let mut reply = match &mut self.speaker {
            Speaker::Baseline(baseline) => Reply::of(baseline.reply(&self.messages, last)),
            Speaker::Server(server, lane) => {
                self.gauge.before(server.window())?;
                let seed = sendable(self.job.seed());
                self.outcome.seed = Some(seed);
                let request = Request {
                    messages: &self.messages,
                    tools: if self.actions.is_some() { &[] } else { &tools },
                    is_last: last,
                    schema: self.actions.as_ref(),
                    seed,
                    lane: *lane,
                };
                server.chat(&request).await.map_err(|fault| match fault {
                    Error::Completion(refusal) if refusal.kind == FailureKind::PromptTruncated => {
                        self.gauge.fault(End::WindowFull, &refusal.message, server.window())
                    }
                    other => other,
                })?
            }
        };
        let checked = match &self.speaker {
            Speaker::Server(server, _) => {
                self.outcome.dropped = std::mem::take(&mut reply.dropped).into_iter().collect();
                self.outcome.seed =
                    self.outcome.seed.filter(|_| server.sends_seed(&self.outcome.dropped));
                self.gauge.after(&mut reply, server).await.and(reply.unfiltered())
            }
            Speaker::Baseline(_) => Ok(()),
        };
        let output = self.size_of(&reply.message);
        let thinking = self.job.count(&reply.message.thinking);
        let usage = reply.usage_or(self.gauge.size(), output + thinking);
        *self.outcome.usage.get_or_insert_default() += usage;
        self.job.meter().add("", usage);
        self.job.meter().discount(reply.waited);
        self.outcome.calls += 1;
        self.outcome.retried.append(&mut reply.retried);
        self.outcome.cut = reply.finish == Finish::Cut;
        self.gauge.calibrate(reply.read().unwrap_or(0));
        if !reply.message.calls.is_empty() {
            self.thought_tokens += thinking.max(usage.reasoning);
        }
        self.gauge.add(output);
        self.gauge.note_reply();

        let mut message = reply.message;
        for (position, call) in message.calls.iter_mut().enumerate() {
            if call.id.is_empty() {
                // Nine letters and digits: the one form that every chat template accepts.
                call.id = format!("c{:04}n{position:03}", self.outcome.calls);
            }
        }
        let action = match &self.speaker {
            _ if reply.finish == Finish::Garbled => Action::Garbled,
            _ if !message.calls.is_empty() => Action::Calls(message.calls.clone()),
            Speaker::Baseline(_) => Action::Answer(message.content.clone()),
            Speaker::Server(..) if self.outcome.cut => {
                action::read(&action::mend(&message.content), &tools)
            }
            Speaker::Server(..) => action::read(&message.content, &tools),
        };
        self.messages.push(message);
        checked.map(|()| action)
    }

    async fn call(&mut self, call: ToolCall, position: usize) -> Result<(), Error> {
        let result = if position < MAX_CALLS_PER_TURN {
            self.invoke(&call).await.and_then(|output| self.admit(output.bounded()))
        } else {
            Err(ToolError::Usage(format!("at most {MAX_CALLS_PER_TURN} calls in one reply")))
        };
        let error = result.is_err();
        let (output, broken) = match result {
            Ok(output) => (output, None),
            Err(ToolError::Usage(problem)) => (ToolOutput::new(format!("error: {problem}")), None),
            Err(ToolError::Broken(problem)) => (ToolOutput::default(), Some(problem)),
        };
        let ToolOutput { text, offered, opened, edited, listed } = output.bounded();
        let own_name = self.position(&call.name).map(|at| &self.job.tools()[at].definition().name);
        let (tool, tokens) = (
            own_name.unwrap_or(&call.name).clone(),
            self.outcome.usage.unwrap_or_default().total(),
        );
        let arguments = call.arguments.clone();
        self.outcome.steps.push(Step {
            tool,
            arguments,
            offered,
            opened,
            edited,
            listed,
            tokens,
            error,
            turn: Some(self.outcome.calls),
            ..Step::default()
        });
        if let Some(problem) = broken {
            let message = format!("`{}` failed: {problem}", call.name);
            return Err(Error::Completion(Evidence::new(End::ToolBroken, message).into()));
        }
        self.push(Message { calls: vec![call], ..Message::new(Role::Tool, text) });
        Ok(())
    }

    /// Withholds a result that would leave no room for an answer. Failing the run instead would
    /// count against the arms whose packets are long.
    fn admit(&mut self, output: ToolOutput) -> Result<ToolOutput, ToolError> {
        let Speaker::Server(server, _) = &self.speaker else { return Ok(output) };
        let Some(window) = server.window() else { return Ok(output) };
        let reply = u64::from(self.job.spec().max_output_tokens).min(window / 4);
        // The model's tokenizer may be wordier than ours, and the last call needs room too.
        let needed = self.job.count(&output.text) * 3 / 2 + reply + 64;
        // An edit has been made by now, and its result is a few words.
        if self.gauge.size().saturating_add(needed) < window || !output.edited.is_empty() {
            return Ok(output);
        }
        self.is_full = true;
        Err(ToolError::Usage(NO_ROOM.into()))
    }

    /// Which tool `name` means. A server's instructions may use a name that the model was not given.
    fn position(&self, name: &str) -> Option<usize> {
        let given = self.tools.iter().position(|tool| tool.name == name);
        given.or_else(|| self.job.tools().iter().position(|own| own.definition().name == name))
    }

    async fn invoke(&mut self, call: &ToolCall) -> Result<ToolOutput, ToolError> {
        let Some(at) = self.position(&call.name) else {
            let names = self.tools.iter().map(|tool| &*tool.name).collect::<Vec<_>>().join(", ");
            return Err(ToolError::Usage(format!("no tool `{}`; the tools: {names}", call.name)));
        };
        if !call.arguments.is_object() {
            return Err(ToolError::Usage("the arguments must be a JSON object".into()));
        }
        let (tool, arguments) = (Arc::clone(&self.job.tools()[at]), call.arguments.clone());
        let mut workspace = self.workspace.clone();
        let work = move || (tool.call(&arguments, &mut workspace), workspace);
        let ended = tokio::task::spawn_blocking(work).await;
        let result;
        (result, self.workspace) = ended.map_err(|error| ToolError::broken(&error))?;
        result
    }

    fn push(&mut self, message: Message) {
        let is_users = message.calls.first().is_none_or(|call| call.id.is_empty());
        if is_users && self.thought_tokens > 0 {
            self.gauge.remove(std::mem::take(&mut self.thought_tokens));
        }
        self.gauge.add(self.job.count(&message.content));
        self.messages.push(message);
    }

    fn size_of(&self, message: &Message) -> u64 {
        let call = |call: &ToolCall| self.job.count(&format!("{} {}", call.name, call.arguments));
        self.job.count(&message.content) + message.calls.iter().map(call).sum::<u64>()
    }
}
