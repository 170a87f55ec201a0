//! How many requests may be in flight at a server that has asked for fewer.

use std::time::{Duration, Instant};

use tokio::sync::watch;

/// After this many replies in a row, one more request may be in flight.
const RECOVERY: u32 = 10;

/// Halves the requests in flight at each rate limit, and then lets them grow one at a time.
/// Its clones share one limit.
#[derive(Clone, Default)]
pub struct Throttle(watch::Sender<State>);

#[derive(Default)]
struct State {
    in_flight: usize,
    /// `None` until the first rate limit.
    allowed: Option<usize>,
    replies: u32,
    limited_since: Option<Instant>,
}

/// One request in flight.
pub struct Slot(Throttle);

impl Throttle {
    /// Waits until one more request may be in flight.
    pub async fn enter(&self) -> Slot {
        let mut changes = self.0.subscribe();
        let take = |state: &mut State| {
            let is_free = state.allowed.is_none_or(|allowed| state.in_flight < allowed);
            state.in_flight += usize::from(is_free);
            is_free
        };
        while !self.0.send_if_modified(take) {
            let _ = changes.changed().await;
        }
        Slot(self.clone())
    }

    /// How long the server has given nothing but rate limits.
    pub fn limited_for(&self) -> Duration {
        self.0.borrow().limited_since.map_or(Duration::ZERO, |since| since.elapsed())
    }
}

impl Slot {
    /// Notes that the server asked for fewer requests.
    pub fn note_limit(&self) {
        self.0.0.send_modify(|state| {
            let allowed = (state.allowed.unwrap_or(usize::MAX).min(state.in_flight) / 2).max(1);
            tracing::debug!(allowed, "the server asks for fewer requests");
            (state.allowed, state.replies) = (Some(allowed), 0);
            state.limited_since.get_or_insert_with(Instant::now);
        });
    }

    /// Notes that the server took the request.
    pub fn note_reply(&self) {
        self.0.0.send_modify(|state| {
            (state.replies, state.limited_since) = ((state.replies + 1) % RECOVERY, None);
            state.allowed = state.allowed.map(|allowed| allowed + usize::from(state.replies == 0));
        });
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        self.0.0.send_modify(|state| state.in_flight -= 1);
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt as _;

    use super::*;

    #[test]
    fn a_limit_halves_the_requests_in_flight_and_replies_restore_them() {
        let throttle = Throttle::default();
        let fill = || (0..8).map_while(|_| throttle.enter().now_or_never()).collect::<Vec<_>>();
        fill()[0].note_limit();
        assert_eq!(fill().len(), 4);
        (0..RECOVERY).for_each(|_| fill()[0].note_reply());
        assert_eq!(fill().len(), 5);
    }
}
