//! Notices a prompt that does not fit the window, or that the server cut without saying so.

use ctxlab_runner::{End, Error, Evidence, Failure, ModelSpec, Usage};

use crate::server::{Finish, Reply, Server};

/// In prompts smaller than this, a chat template's own tokens make counts too uncertain to compare.
const SMALL: u64 = 250;
/// No server cuts prompts to fewer tokens than this.
const LEAST_WINDOW: u64 = 2000;

/// The size of a growing prompt: the server's last count, plus our count of what came since.
#[derive(Clone, Copy)]
pub(crate) struct Gauge {
    reported: u64,
    added: u64,
    check_counts: bool,
    has_replied: bool,
}

impl Gauge {
    pub(crate) fn new(tokens: u64, spec: &ModelSpec) -> Self {
        Self {
            reported: 0,
            added: tokens,
            check_counts: spec.check_token_counts,
            has_replied: false,
        }
    }

    /// Notes that the model has replied. From here on, the run fills its own window.
    pub(crate) fn note_reply(&mut self) {
        self.has_replied = true;
    }

    pub(crate) fn size(self) -> u64 {
        self.reported.saturating_add(self.added)
    }

    pub(crate) fn add(&mut self, tokens: u64) {
        self.added += tokens;
    }

    /// Adopts the server's count of the prompt that was just sent.
    pub(crate) fn calibrate(&mut self, reported: u64) {
        if reported >= SMALL {
            (self.reported, self.added) = (reported, 0);
        }
    }

    /// Takes `tokens` of tool definitions or thinking out of the prompt, with room for the
    /// server's own wording of them.
    pub(crate) fn remove(&mut self, tokens: u64) {
        let left = self.size().saturating_sub(tokens * 2 + 200);
        (self.reported, self.added) = (0, left);
    }

    /// Refuses a prompt that is known not to fit, before anything is spent on it.
    pub(crate) fn before(self, window: Option<u64>) -> Result<(), Error> {
        match window {
            Some(window) if self.size() >= window => {
                Err(self.fault(End::WindowFull, &format!("the window holds only {window}"), None))
            }
            _ => Ok(()),
        }
    }

    /// Compares the server's count with the window and with our own. A count that leaves the
    /// cached tokens out is completed from ours.
    pub(crate) async fn after(self, reply: &mut Reply, server: &Server) -> Result<(), Error> {
        let (Some(usage), Some(read)) = (reply.usage, reply.read()) else { return Ok(()) };
        if let Some(window) = server.window() {
            // Servers differ by a few tokens in what they keep.
            let is_full = read.saturating_add(8) >= window;
            if is_full || (reply.finish == Finish::Cut && usage.total() >= window) {
                let gauge = Self { has_replied: self.has_replied || !is_full, ..self };
                return Err(gauge.fault(
                    End::WindowFull,
                    &format!("it filled the window of {window}"),
                    Some(window),
                ));
            }
        }
        // Tokenizers differ by well under 40% on one text, so a lower count means a cut. Older
        // servers drop whole messages, which makes the count tiny. Some gateways report one fixed
        // count for every prompt, and a sample tells those apart.
        let least = self.reported + self.added * 6 / 10;
        let is_telling = read != self.reported && (self.reported > 0 || self.added >= 2 * SMALL);
        let is_short = self.check_counts && is_telling && read.saturating_add(32) < least;
        let sample = if is_short { server.sample().await } else { None };
        if server.omits_cached() {
            let (input, cached) = (self.size().max(read), self.size().saturating_sub(read));
            reply.usage = Some(Usage { input, cached, estimated: true, ..usage });
            return Ok(());
        }
        let is_placeholder =
            read < SMALL && self.reported == 0 && sample.is_some_and(|sample| sample.first == read);
        // A count that is only a little low may be another tokenizer's, so the server is tested.
        let is_low = self.check_counts && is_telling && read < self.reported + self.added * 9 / 10;
        let is_suspect = is_low && !is_short && read >= LEAST_WINDOW && server.window().is_none();
        let is_cut = is_suspect
            && server.cuts_at(read).await
            && server.sample().await.is_none_or(|sample| sample.first != read);
        if is_cut || is_short && !is_placeholder {
            let finding = format!(
                "the server read only {read} (if it miscounts, set `check_token_counts = false`)"
            );
            return Err(self.fault(End::PromptCut, &finding, None));
        }
        Ok(())
    }

    /// A failure that names the window which the prompt needs. Where the server found the
    /// window `too_small`, our own count may be far too low.
    pub(crate) fn fault(self, end: End, finding: &str, too_small: Option<u64>) -> Error {
        let (size, needed) = (self.size(), window_for(self.size().max(too_small.unwrap_or(0))));
        let message = format!("the prompt has about {size} tokens, but {finding}");
        let failure = Failure::from(Evidence::new(end, message).after_work(self.has_replied));
        Error::Completion(
            failure.with_hint(format!("use a window of at least {needed}, or a smaller packet")),
        )
    }
}

/// A window with room for a wordier tokenizer and a reply.
fn window_for(prompt: u64) -> u64 {
    (prompt.saturating_add(prompt / 4).saturating_add(512)).div_ceil(1024).saturating_mul(1024)
}
