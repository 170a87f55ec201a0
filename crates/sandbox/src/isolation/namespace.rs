//! Namespaces that are made before a sandbox and that it then starts in. They hold the two things
//! that not every version of bubblewrap can make: a listening socket, and overlay mounts.
//!
//! A process with threads cannot join a user namespace, so the calls here are made in a child,
//! between `fork` and `exec`. Code there may make system calls but must not allocate or lock.

#![allow(unsafe_code, reason = "the standard library has no safe way to run code before `exec`")]

use std::ffi::CString;
use std::fs::{self, File};
use std::io::{self, BufRead as _, BufReader};
use std::net::{Ipv4Addr, TcpListener};
use std::os::fd::{AsRawFd as _, FromRawFd as _, RawFd};
use std::os::unix::net::UnixDatagram;
use std::os::unix::process::CommandExt as _;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, PoisonError};
use std::{env, mem, ptr};

use super::bubblewrap;
use crate::environment::Overlay;
use crate::error::last_lines;
use crate::temporary::Temporary;
use crate::{Error, Folder, Result, os};

/// A user namespace, and a network namespace in it that has only a loopback.
#[derive(Debug)]
pub(super) struct Namespaces {
    user: File,
    network: File,
}

/// The arguments of `mount` for one overlay.
pub(super) struct Mount {
    target: CString,
    options: CString,
}

impl Namespaces {
    /// Asks bubblewrap to make the namespaces, because some systems allow no other program to make
    /// them.
    pub(super) fn new() -> Result<Self> {
        let mut command = bubblewrap::command()?;
        command.args([
            "--unshare-net",
            "--ro-bind",
            "/",
            "/",
            "/bin/sh",
            "-c",
            "echo $$; read -r _",
        ]);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut holder = command.spawn().map_err(not_started)?;
        let mut pid = String::new();
        let read = BufReader::new(holder.stdout.take().expect("it is piped")).read_line(&mut pid);
        let open = |kind| File::open(format!("/proc/{}/ns/{kind}", pid.trim()));
        let opened = read.and_then(|_| Ok(Self { user: open("user")?, network: open("net")? }));
        // This closes the holder's input. The open files keep the namespaces alive.
        let output = holder.wait_with_output().map_err(not_started)?;
        opened.map_err(|cause| not_started(format!("{cause} {}", last_lines(&output.stderr))))
    }

    /// A listener on a free port of the namespace's loopback.
    pub(super) fn listen(&self) -> Result<TcpListener> {
        let (ours, theirs) = UnixDatagram::pair().map_err(not_started)?;
        let (user, network) = (self.user.as_raw_fd(), self.network.as_raw_fd());
        let channel = theirs.as_raw_fd();
        let mut helper = Command::new("/bin/sh");
        helper.args(["-c", ":"]).stdin(Stdio::null());
        // SAFETY: the closure only makes system calls, on descriptors that outlive the child.
        unsafe {
            helper.pre_exec(move || {
                check(libc::setns(user, libc::CLONE_NEWUSER))?;
                check(libc::setns(network, libc::CLONE_NEWNET))?;
                // A socket stays in the namespace where it was made, whoever holds it.
                send_descriptor(channel, TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.as_raw_fd())
            });
        }
        let received = helper.status().and_then(|_| receive_descriptor(ours.as_raw_fd()));
        // SAFETY: the kernel has just made this descriptor, so nothing else owns it.
        Ok(unsafe { TcpListener::from_raw_fd(received.map_err(not_started)?) })
    }

    /// Makes `command` start in the user namespace, with `overlays` in a mount namespace of its own.
    pub(super) fn enter(self, command: &mut Command, with_network: bool, overlays: Vec<Mount>) {
        // SAFETY: the closure only makes system calls, with descriptors and strings that it owns.
        unsafe {
            command.pre_exec(move || {
                check(libc::setns(self.user.as_raw_fd(), libc::CLONE_NEWUSER))?;
                if with_network {
                    check(libc::setns(self.network.as_raw_fd(), libc::CLONE_NEWNET))?;
                }
                // Mounts do not propagate out of a less privileged namespace.
                check(libc::unshare(libc::CLONE_NEWNS))?;
                for Mount { target, options } in &overlays {
                    let kind = c"overlay".as_ptr();
                    check(libc::mount(kind, target.as_ptr(), kind, 0, options.as_ptr().cast()))?;
                }
                Ok(())
            });
        }
    }
}

/// Lets `command` inherit `file`, which must stay open until it has started.
pub(super) fn pass_on(command: &mut Command, file: &File) {
    let descriptor = file.as_raw_fd();
    // SAFETY: the closure only makes a system call.
    unsafe {
        command.pre_exec(move || check(libc::fcntl(descriptor, libc::F_SETFD, 0)));
    }
}

/// Makes the folders that `overlays` need in a checkout's `root`, for one command.
pub(super) fn overlays(root: &Path, overlays: &[Overlay]) -> io::Result<Vec<Mount>> {
    static MOUNTS: AtomicU64 = AtomicU64::new(0);
    let (root, mut mounts) = (Folder::at(root), Vec::new());
    for Overlay { lower, upper, name } in overlays {
        // An earlier command may have moved the mount point, or put a link above it.
        if !root.metadata(name).is_ok_and(|found| found.is_some_and(|it| it.is_dir())) {
            continue;
        }

        // `volatile` saves a sync of the whole disk at the end, but the overlay's work folder
        // cannot be used a second time.
        let work = upper.with_extension(format!("work-{}", MOUNTS.fetch_add(1, Ordering::Relaxed)));
        fs::create_dir(&work)?;
        let mut options = b"userxattr,index=off,volatile".to_vec();
        for (option, path) in [(",lowerdir=", lower), (",upperdir=", upper), (",workdir=", &work)] {
            options.extend(option.bytes());
            for byte in os::bytes_of(path) {
                options.extend(b",:\\".contains(&byte).then_some(b'\\').into_iter().chain([byte]));
            }
        }
        let target = CString::new(os::bytes_of(&root.join(name)))?;
        mounts.push(Mount { target, options: CString::new(options)? });
    }
    Ok(mounts)
}

/// Whether the environment in `dir` can be mounted as an overlay. That takes Linux 5.11, a
/// temporary folder with extended attributes, and bubblewrap that is not setuid.
pub(crate) fn has_overlays(dir: &Path) -> bool {
    static KNOWN: Mutex<Vec<(std::path::PathBuf, bool)>> = Mutex::new(Vec::new());
    let cache = dir.parent().unwrap_or(dir);
    let mut known = KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some((_, works)) = known.iter().find(|(other, _)| other == cache) {
        return *works;
    }
    let outcome = try_overlay(cache);
    tracing::debug!(?outcome, "tried an overlay");
    known.push((cache.to_owned(), matches!(outcome, Ok(true))));
    matches!(outcome, Ok(true))
}

fn try_overlay(cache: &Path) -> Result<bool> {
    let (lower, root) = (Temporary::new(cache)?, Temporary::new(&env::temp_dir())?);
    Folder::at(lower.path()).write("folder/file", "")?;
    let (target, upper) = (root.path().join("target"), root.path().join("upper"));
    fs::create_dir(&target).and_then(|()| fs::create_dir(&upper)).map_err(not_started)?;
    let overlay = Overlay { lower: lower.path().to_owned(), upper, name: b"target".into() };
    let mounts = overlays(root.path(), &[overlay]);
    let script = "echo > folder/file && rm -r folder && mkdir folder && ! test -e folder/file";
    let mut command = bubblewrap::command()?;
    command.args(["--bind", "/", "/", "--chdir"]).arg(target).args(["/bin/sh", "-c", script]);
    Namespaces::new()?.enter(&mut command, false, mounts.map_err(not_started)?);
    Ok(command.output().map_err(not_started)?.status.success())
}

#[allow(clippy::needless_pass_by_value, reason = "it is given to `map_err`")]
fn not_started(cause: impl ToString) -> Error {
    Error::NotStarted { output: cause.to_string() }
}

fn check(result: impl TryInto<usize>) -> io::Result<()> {
    result.try_into().map(drop).map_err(|_| io::Error::last_os_error())
}

/// A control message that carries one descriptor, laid out as cmsg(3) describes.
#[repr(C)]
struct Rights {
    header: libc::cmsghdr,
    descriptor: RawFd,
}

/// Calls `transfer` with a message of one byte that carries `descriptor`, and returns the
/// descriptor that the message carries afterwards.
fn with_message(
    descriptor: RawFd,
    transfer: impl FnOnce(*mut libc::msghdr) -> isize,
) -> io::Result<RawFd> {
    let mut byte = 0_u8;
    let mut data = libc::iovec { iov_base: ptr::from_mut(&mut byte).cast(), iov_len: 1 };
    // SAFETY: both are C structures of numbers and pointers, for which zero is valid.
    let (mut rights, mut message): (Rights, libc::msghdr) = unsafe { mem::zeroed() };
    rights.header.cmsg_len = (mem::offset_of!(Rights, descriptor) + size_of::<RawFd>()) as _;
    (rights.header.cmsg_level, rights.header.cmsg_type) = (libc::SOL_SOCKET, libc::SCM_RIGHTS);
    rights.descriptor = descriptor;
    (message.msg_iov, message.msg_iovlen) = (&raw mut data, 1);
    (message.msg_control, message.msg_controllen) =
        ((&raw mut rights).cast(), size_of::<Rights>() as _);
    check(transfer(&raw mut message))?;
    check(rights.descriptor).map(|()| rights.descriptor)
}

fn send_descriptor(channel: RawFd, descriptor: RawFd) -> io::Result<()> {
    // SAFETY: the message and all that it points to live until the call returns.
    with_message(descriptor, |message| unsafe { libc::sendmsg(channel, message, 0) }).map(drop)
}

fn receive_descriptor(channel: RawFd) -> io::Result<RawFd> {
    let flags = libc::MSG_CMSG_CLOEXEC | libc::MSG_DONTWAIT;
    // SAFETY: the message and all that it points to live until the call returns.
    with_message(-1, |message| unsafe { libc::recvmsg(channel, message, flags) })
}
