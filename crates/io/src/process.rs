//! Other people's programs, bounded in time and output.

mod orphans;

use std::io::{self, Read, Write};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use self::orphans::{Mark, kill_group};
use crate::{Error, Result, forget_repository};

/// How long to wait for pipes that a process outside the group still holds open.
const PIPE_GRACE: Duration = Duration::from_secs(2);

static RUNNING: Mutex<Vec<u32>> = Mutex::new(Vec::new());
static INTERRUPTED: AtomicBool = AtomicBool::new(false);

/// Runs a command in a process group of its own. On Unix the whole group is killed when the
/// command ends, when its time is up, and when this program dies, even of `SIGKILL`. On Linux so
/// are the processes that left the group, unless they also dropped the variable `CTXLAB_PROCESS`.
///
/// `GIT_DIR` and its kin are not inherited; set them on the command to pass them on.
#[must_use = "nothing starts until `run`"]
pub struct Process {
    command: Command,
    stdin: Option<Vec<u8>>,
    timeout: Option<Duration>,
    max_output: usize,
    stop: Option<Box<Condition>>,
    holds_stdin: bool,
}

type Condition = dyn FnMut(&[u8]) -> bool + Send + Sync;

/// Why the wait for a command is over.
#[derive(Clone, Copy, PartialEq)]
enum End {
    Exited(Option<i32>),
    TimedOut,
    Cancelled,
}

/// What a [`Process`] did.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Finished {
    /// The exit code; `None` if it timed out or a signal ended it.
    pub code: Option<i32>,
    /// Whether it was killed for running too long.
    pub timed_out: bool,
    /// Whether it was killed because of [`Process::stop_when`].
    pub cancelled: bool,
    /// Its standard output, up to the limit.
    pub stdout: Vec<u8>,
    /// Its standard error, up to the limit.
    pub stderr: Vec<u8>,
    /// Whether `stdout` was cut at the limit.
    pub truncated: bool,
    /// How long it ran.
    pub elapsed: Duration,
}

impl Finished {
    /// Whether it exited with 0.
    pub fn success(&self) -> bool {
        self.code == Some(0)
    }
}

impl Process {
    /// Wraps `command`, with empty input, no time limit and 64 MiB of each output.
    pub fn new(command: Command) -> Self {
        let max_output = 64 << 20;
        Self { command, stdin: None, timeout: None, max_output, stop: None, holds_stdin: false }
    }

    /// Feeds these bytes to the command, which need not read them.
    pub fn stdin(mut self, bytes: impl Into<Vec<u8>>) -> Self {
        self.stdin = Some(bytes.into());
        self
    }

    /// Gives the command an input that has no data and ends only when the run does. A program
    /// that cannot be killed from here, such as one in a container, can watch for that end.
    pub fn hold_stdin(mut self) -> Self {
        self.holds_stdin = true;
        self
    }

    /// Kills the command once `condition` holds. The condition gets the standard output so far, and
    /// is asked at least every 20 ms.
    pub fn stop_when(
        mut self,
        condition: impl FnMut(&[u8]) -> bool + Send + Sync + 'static,
    ) -> Self {
        self.stop = Some(Box::new(condition));
        self
    }

    /// Kills the command after this long.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = Some(timeout);
        self
    }

    /// Keeps the first `bytes` of each output. The rest is read and dropped.
    pub fn max_output(mut self, bytes: usize) -> Self {
        self.max_output = bytes;
        self
    }

    /// Runs the command to its end. A failing command is a [`Finished`], not an error.
    pub fn run(mut self) -> Result<Finished> {
        let program = self.command.get_program().to_string_lossy().into_owned();
        let failed = |cause| Error::Spawn { program: program.clone(), cause };
        forget_repository(&mut self.command);
        let mark = Mark::put_on(&mut self.command);
        let has_input = self.stdin.is_some() || self.holds_stdin;
        let input = if has_input { Stdio::piped() } else { Stdio::null() };
        self.command.stdin(input).stdout(Stdio::piped()).stderr(Stdio::piped());
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut self.command, 0);

        let started = Instant::now();
        let mut child = {
            // Held across the spawn, so that `kill_all` cannot miss a child.
            let mut running = lock(&RUNNING);
            if INTERRUPTED.load(Ordering::SeqCst) {
                return Err(Error::Interrupted);
            }
            let child = self.command.spawn().map_err(failed)?;
            running.push(child.id());
            orphans::watch(child.id());
            child
        };
        if let Some(bytes) = self.stdin
            && let Some(mut pipe) = child.stdin.take()
        {
            thread::spawn(move || pipe.write_all(&bytes));
        }
        let (open, closed) = mpsc::channel::<()>();
        let stdout = capture(child.stdout.take(), self.max_output, open.clone());
        let stderr = capture(child.stderr.take(), self.max_output, open);

        let is_cancelled = || self.stop.as_mut().is_some_and(|stop| stop(&lock(&stdout).bytes));
        let end = wait(&mut child, started, self.timeout, is_cancelled);
        kill_group(child.id());
        orphans::forget(child.id());
        lock(&RUNNING).retain(|&id| id != child.id());
        let _ = child.kill();
        let _ = child.wait();
        let elapsed = started.elapsed();
        mark.kill_bearers();
        if INTERRUPTED.load(Ordering::SeqCst) {
            return Err(Error::Interrupted);
        }
        let end = end.map_err(failed)?;
        let _ = closed.recv_timeout(PIPE_GRACE);
        let (stdout, stderr) =
            (std::mem::take(&mut *lock(&stdout)), std::mem::take(&mut *lock(&stderr)));
        Ok(Finished {
            code: if let End::Exited(code) = end { code } else { None },
            timed_out: end == End::TimedOut,
            cancelled: end == End::Cancelled,
            stdout: stdout.bytes,
            stderr: stderr.bytes,
            truncated: stdout.truncated,
            elapsed,
        })
    }

    /// Kills every running command, for a program that is about to exit: a terminal's Ctrl-C does
    /// not reach other process groups. Those runs, and all later ones, give [`Error::Interrupted`].
    pub fn kill_all() {
        let running = lock(&RUNNING);
        INTERRUPTED.store(true, Ordering::SeqCst);
        running.iter().copied().for_each(kill_group);
    }
}

fn wait(
    child: &mut Child,
    started: Instant,
    timeout: Option<Duration>,
    mut is_cancelled: impl FnMut() -> bool,
) -> io::Result<End> {
    loop {
        let elapsed = started.elapsed();
        if let Some(status) = child.try_wait()? {
            return Ok(End::Exited(status.code()));
        } else if timeout.is_some_and(|timeout| elapsed >= timeout) {
            return Ok(End::TimedOut);
        } else if INTERRUPTED.load(Ordering::SeqCst) || is_cancelled() {
            return Ok(End::Cancelled);
        }
        thread::sleep((elapsed / 16).clamp(Duration::from_micros(200), Duration::from_millis(20)));
    }
}

#[derive(Default)]
struct Captured {
    bytes: Vec<u8>,
    truncated: bool,
}

/// Drains `pipe` on a thread, which drops `open` at the pipe's end.
fn capture(
    pipe: Option<impl Read + Send + 'static>,
    limit: usize,
    open: mpsc::Sender<()>,
) -> Arc<Mutex<Captured>> {
    let shared = Arc::new(Mutex::new(Captured::default()));
    let Some(mut pipe) = pipe else { return shared };
    let sink = Arc::clone(&shared);
    thread::spawn(move || {
        let mut block = vec![0; 1 << 16];
        // Stops early once `run` has returned and nobody is left to read.
        while Arc::strong_count(&sink) > 1 {
            match pipe.read(&mut block) {
                Err(cause) if cause.kind() == io::ErrorKind::Interrupted => {}
                Ok(0) | Err(_) => break,
                Ok(read) => {
                    let mut captured = lock(&sink);
                    let kept = read.min(limit - captured.bytes.len());
                    captured.bytes.extend_from_slice(&block[..kept]);
                    captured.truncated |= kept < read;
                }
            }
        }
        drop(open);
    });
    shared
}

/// Locks `mutex`, even if a thread panicked while it held the lock.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
