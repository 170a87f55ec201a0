//! The one table of faults that every back end and every importer is tested against.

use ctxlab_runner::Cause;

/// What goes wrong with a run that has had a reply and called a tool.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Fault {
    /// The provider keeps giving this status and message.
    Refused(u16, &'static str),
    BrokenStream,
    /// A reply begins, and nothing follows until the time is up.
    StalledStream,
    /// Its program is killed, as by a machine that is out of memory.
    Killed,
    /// Its own command outlasts the time.
    TimeOut,
}

pub(crate) const FAULTS: [(Fault, Cause); 8] = [
    (Fault::Refused(502, "Provider returned error"), Cause::Unknown),
    (Fault::Refused(429, "Over the limit of 30,000 input tokens per minute"), Cause::Unknown),
    (Fault::Refused(503, "The model is loading"), Cause::Outage),
    (Fault::Refused(402, "Your credit balance is too low"), Cause::Outage),
    (Fault::BrokenStream, Cause::Unknown),
    (Fault::StalledStream, Cause::Unknown),
    (Fault::Killed, Cause::Unknown),
    (Fault::TimeOut, Cause::Arm),
];
