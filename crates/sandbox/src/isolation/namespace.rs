//! Namespaces that are made before a sandbox and that it then starts in. They hold the two things
//! that not every version of bubblewrap can make: a listening socket, and overlay mounts.
//!
//! A process with threads cannot join a user namespace, so the calls here are made in a child,
//! between `fork` and `exec`. Code there may make system calls but must not allocate or lock.

#![allow(unsafe_code, reason = "the standard library has no safe way to run code before `exec`")]

use std::env;
use std::ffi::CString;
use std::fs::{self, File};
use std::io::{self, BufRead as _, BufReader, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::net::{Ipv4Addr, TcpListener};
use std::os::fd::{AsFd as _, AsRawFd as _, BorrowedFd};
use std::os::unix::net::UnixDatagram;
use std::os::unix::process::CommandExt as _;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use rustix::io::{FdFlags, fcntl_setfd};
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, recvmsg, sendmsg,
};
use rustix::thread::{LinkNameSpaceType, UnshareFlags, move_into_link_name_space, unshare_unsafe};

use super::bubblewrap;
use crate::environment::Overlay;
use crate::error::last_lines;
use crate::temporary::Temporary;
use crate::{Error, Folder, Result, os};

/// The room that a control message needs for one descriptor.
const ONE_DESCRIPTOR: usize = rustix::cmsg_space!(ScmRights(1));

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
        let [user, network] = [&self.user, &self.network].map(File::try_clone);
        let (user, network) = (user.map_err(not_started)?, network.map_err(not_started)?);
        let mut helper = Command::new("/bin/sh");
        helper.args(["-c", ":"]).stdin(Stdio::null());
        // SAFETY: the closure only makes system calls, on descriptors that it owns.
        unsafe {
            helper.pre_exec(move || {
                join(&user, LinkNameSpaceType::User)?;
                join(&network, LinkNameSpaceType::Network)?;
                // A socket stays in the namespace where it was made, whoever holds it.
                send(&theirs, &TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?)
            });
        }
        helper.status().and_then(|_| receive(&ours)).map_err(not_started)
    }

    /// Makes `command` start in the user namespace, with `overlays` in a mount namespace of its own.
    pub(super) fn enter(self, command: &mut Command, with_network: bool, overlays: Vec<Mount>) {
        // SAFETY: the closure only makes system calls, with descriptors and strings that it owns.
        unsafe {
            command.pre_exec(move || {
                join(&self.user, LinkNameSpaceType::User)?;
                if with_network {
                    join(&self.network, LinkNameSpaceType::Network)?;
                }
                // Mounts do not propagate out of a less privileged namespace.
                unshare_unsafe(UnshareFlags::NEWNS)?;
                for Mount { target, options } in &overlays {
                    let kind = c"overlay".as_ptr();
                    if libc::mount(kind, target.as_ptr(), kind, 0, options.as_ptr().cast()) != 0 {
                        return Err(io::Error::last_os_error());
                    }
                }
                Ok(())
            });
        }
    }
}

/// Lets `command` inherit `file`, which must stay open until it has started.
pub(super) fn pass_on(command: &mut Command, file: &File) {
    let descriptor = file.as_raw_fd();
    // SAFETY: the closure only makes a system call, on a descriptor that is still open.
    unsafe {
        command.pre_exec(move || {
            Ok(fcntl_setfd(BorrowedFd::borrow_raw(descriptor), FdFlags::empty())?)
        });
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
    let mut known = ctxlab_io::lock(&KNOWN);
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

fn join(namespace: &File, kind: LinkNameSpaceType) -> io::Result<()> {
    Ok(move_into_link_name_space(namespace.as_fd(), Some(kind))?)
}

fn send(channel: &UnixDatagram, listener: &TcpListener) -> io::Result<()> {
    let (descriptors, mut space) = ([listener.as_fd()], [MaybeUninit::uninit(); ONE_DESCRIPTOR]);
    let mut control = SendAncillaryBuffer::new(&mut space);
    control.push(SendAncillaryMessage::ScmRights(&descriptors));
    sendmsg(channel, &[IoSlice::new(&[0])], &mut control, SendFlags::empty())?;
    Ok(())
}

fn receive(channel: &UnixDatagram) -> io::Result<TcpListener> {
    let mut space = [MaybeUninit::uninit(); ONE_DESCRIPTOR];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    let flags = RecvFlags::CMSG_CLOEXEC | RecvFlags::DONTWAIT;
    recvmsg(channel, &mut [IoSliceMut::new(&mut [0])], &mut control, flags)?;
    let descriptor = control.drain().find_map(|message| match message {
        RecvAncillaryMessage::ScmRights(mut descriptors) => descriptors.next(),
        _ => None,
    });
    descriptor.map(Into::into).ok_or_else(|| io::Error::other("no socket was sent"))
}
