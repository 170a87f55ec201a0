//! MCP's stdio transport. Lone surrogates in the server's lines are replaced before parsing. When
//! the server ends, so do the processes that it started.

use std::process::{Command, Stdio};
use std::time::Duration;

use tokio::io::{
    AsyncBufReadExt as _, AsyncReadExt as _, AsyncWriteExt as _, BufReader, DuplexStream,
};
use tokio::process::{ChildStdin, ChildStdout};

/// How long a server has to exit once its input is closed.
const GRACE: Duration = Duration::from_secs(3);
const PIECE_BYTES: u64 = 64 << 20;

/// A server's process group, which is killed when this is dropped.
pub(super) struct Child {
    process: tokio::process::Child,
    group: Option<u32>,
}

impl Child {
    /// Starts `command`, and returns the two ends that its client holds. It needs the runtime.
    pub(super) fn spawn(command: Command) -> std::io::Result<(Self, (DuplexStream, ChildStdin))> {
        let mut command = tokio::process::Command::from(command);
        #[cfg(unix)]
        command.process_group(0);
        let mut process =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true).spawn()?;
        let pipes = process.stdout.take().zip(process.stdin.take());
        let (stdout, stdin) = pipes.ok_or(std::io::ErrorKind::BrokenPipe)?;
        let (mended, sink) = tokio::io::duplex(1 << 16);
        tokio::spawn(mend(stdout, sink));
        Ok((Self { group: process.id(), process }, (mended, stdin)))
    }

    pub(super) async fn end(mut self) {
        let _ = tokio::time::timeout(GRACE, self.process.wait()).await;
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        #[cfg(unix)]
        if let Some(group) =
            self.group.and_then(|id| rustix::process::Pid::from_raw(id.cast_signed()))
        {
            let _ = rustix::process::kill_process_group(group, rustix::process::Signal::KILL);
        }
    }
}

async fn mend(stdout: ChildStdout, mut sink: DuplexStream) -> std::io::Result<()> {
    let (mut stdout, mut line) = (BufReader::new(stdout), Vec::new());
    while (&mut stdout).take(PIECE_BYTES).read_until(b'\n', &mut line).await? > 0 {
        let text = String::from_utf8_lossy(&line);
        sink.write_all(ctxlab_io::without_lone_surrogates(&text).as_bytes()).await?;
        line.clear();
    }
    Ok(())
}
