//! End-to-end tests: the real binary, in a temporary folder.

mod arms;
#[cfg(unix)]
mod checks;
mod docs;
mod experiment;
mod facts;
mod fixtures;
mod globs;
mod grade;
mod mock;
#[cfg(unix)]
mod notes;
mod pack;
#[cfg(unix)]
mod presets;
mod providers;
mod rank;
#[cfg(unix)]
mod repairs;
mod report;
mod runner;
mod scores;
mod secrets;
mod serve;
#[cfg(target_os = "linux")]
mod snapshots;
mod stored;
mod study;
mod support;
mod tasks;
mod verdict;
mod verify;
