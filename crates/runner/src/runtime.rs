//! The one tokio runtime behind the crate's blocking interface.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock, Mutex, Weak};

use ctxlab_io::lock;
use tokio::runtime::{Builder, Runtime};

use crate::Error;

pub(crate) fn runtime() -> Result<&'static Runtime, Error> {
    static RUNTIME: LazyLock<std::io::Result<Runtime>> = LazyLock::new(|| {
        // Above the most runs in flight, each of which may hold a second thread in a tool.
        Builder::new_multi_thread().max_blocking_threads(2048).enable_all().build()
    });
    RUNTIME.as_ref().map_err(|error| Error::Runtime(error.to_string()))
}

/// Waits for `future` on the runner's runtime. It is safe inside a caller's own runtime too.
pub fn wait<T: Send>(future: impl Future<Output = T> + Send) -> Result<T, Error> {
    let runtime = runtime()?;
    on_own_thread(|| runtime.block_on(future))
}

pub(crate) fn on_own_thread<T: Send>(work: impl FnOnce() -> T + Send) -> Result<T, Error> {
    std::thread::scope(|scope| scope.spawn(work).join()).map_err(|_| panicked())
}

pub(crate) fn panicked() -> Error {
    Error::Runtime("one of its tasks panicked".into())
}

/// Takes over Ctrl-C, `SIGTERM` and `SIGHUP` (but not under `nohup`) for this process, and returns a flag for
/// [`Driver::stop`](crate::Driver::stop). A signal kills external agents and sets the flag. If
/// the flag was set already, or has been dropped, the process exits at once with status 130.
pub fn on_interrupt() -> Result<Arc<AtomicBool>, Error> {
    /// `None` until the handler is installed.
    static FLAG: Mutex<Option<Weak<AtomicBool>>> = Mutex::new(None);
    let mut current = lock(&FLAG);
    if current.is_none() {
        let runtime = runtime()?;
        let _inside = runtime.enter();
        let mut signals = signals().map_err(|error| Error::Runtime(error.to_string()))?;
        runtime.spawn(async move {
            loop {
                let received = signals.iter_mut().map(|signal| Box::pin(signal.recv()));
                futures_util::future::select_all(received).await;
                let flag = lock(&FLAG).as_ref().and_then(Weak::upgrade);
                let is_unheeded = flag.is_none_or(|flag| flag.swap(true, Ordering::SeqCst));
                ctxlab_io::Process::kill_all();
                if is_unheeded {
                    std::process::exit(130);
                }
            }
        });
    }
    let flag = current.as_ref().and_then(Weak::upgrade).unwrap_or_default();
    *current = Some(Arc::downgrade(&flag));
    Ok(flag)
}

#[cfg(unix)]
fn signals() -> std::io::Result<Vec<tokio::signal::unix::Signal>> {
    use tokio::signal::unix::{SignalKind, signal};
    let hangup = (!ignores_hangup()).then(SignalKind::hangup);
    [SignalKind::interrupt(), SignalKind::terminate()]
        .into_iter()
        .chain(hangup)
        .map(signal)
        .collect()
}

/// Whether the process is meant to outlive its terminal. Linux lists the ignored signals, with
/// `SIGHUP` as the lowest bit. Elsewhere the sign is that `nohup` takes stderr off the terminal.
#[cfg(unix)]
fn ignores_hangup() -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    match mask.and_then(|mask| u64::from_str_radix(mask.trim(), 16).ok()) {
        Some(ignored) => ignored & 1 == 1,
        None => !std::io::IsTerminal::is_terminal(&std::io::stderr()),
    }
}

#[cfg(windows)]
fn signals() -> std::io::Result<Vec<tokio::signal::windows::CtrlC>> {
    Ok(vec![tokio::signal::windows::ctrl_c()?])
}
