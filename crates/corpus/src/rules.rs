//! Which files match, and which of those count as text.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

use crate::file::{Content, Refusal, Scanned};
use crate::folder::inode;
use crate::{CorpusBuilder, Globs, Reason, Result, secrets};

/// How much of an oversized file is read to tell text from binary.
const SNIFF: u64 = 8192;

/// The options of a corpus, ready to be applied to its files.
#[derive(Debug, Default)]
pub(crate) struct Rules {
    pub(crate) options: CorpusBuilder,
    include: Globs,
    pub(crate) exclude: Globs,
    /// The caller's own files and folders that exist, with links resolved.
    outputs: Vec<PathBuf>,
    /// These show the caller's own files where their paths do not, as after a redirection.
    pub(crate) output_inodes: Vec<(u64, u64)>,
    /// Bytes of text that may still be kept in memory.
    memory: AtomicU64,
}

impl Rules {
    pub(crate) fn new(options: &CorpusBuilder) -> Result<Self> {
        let outputs = || options.outputs.iter();
        Ok(Self {
            options: options.clone(),
            include: Globs::lists(&options.include)?,
            exclude: Globs::lists(&options.exclude)?,
            outputs: outputs().filter_map(|path| path.canonicalize().ok()).collect(),
            output_inodes: outputs().filter_map(|path| inode(&path.metadata().ok()?)).collect(),
            memory: options.memory.into(),
        })
    }

    pub(crate) fn matches(&self, path: &str, repo_path: &str) -> bool {
        (self.include.is_empty() || self.include.matches(path, repo_path))
            && !self.exclude.matches(path, repo_path)
    }

    /// The caller's own files and folders inside `root`, relative to it. One that holds all of
    /// `root` would leave nothing, and does not count.
    pub(crate) fn outputs_under(&self, root: &Path) -> Vec<&Path> {
        let inside = self.outputs.iter().filter_map(|output| output.strip_prefix(root).ok());
        inside.filter(|output| !output.as_os_str().is_empty()).collect()
    }

    /// Refuses a file on its name alone.
    pub(crate) fn check_name(&self, repo_path: &str, outputs: &[&Path]) -> Result<(), Refusal> {
        if !stays_inside(repo_path) {
            Err(Reason::BadName.into())
        } else if outputs.iter().any(|output| Path::new(repo_path).starts_with(output)) {
            Err(Reason::OwnOutput.into())
        } else if !self.options.keep_secrets && secrets::is_secret_name(repo_path) {
            Err(Reason::Secret.into())
        } else {
            Ok(())
        }
    }

    /// How many bytes of a file of `size` [`Self::scan`] needs.
    pub(crate) fn wanted(&self, size: u64) -> u64 {
        if size > self.options.max_file_size { SNIFF.min(size) } else { size }
    }

    /// Judges a file of `size` by its first [`Self::wanted`] bytes.
    pub(crate) fn scan(&self, bytes: &[u8], size: u64) -> Scanned {
        let decoded = ctxlab_io::decode(bytes)
            .filter(|decoded| !(self.options.is_by_content && decoded.text.contains('\0')))
            .ok_or(Reason::Binary)?;
        self.admit(bytes, size, &decoded.text, decoded.encoding)
    }

    /// As [`Self::scan`], for a file that is marked as text. UTF-8 may then hold a NUL anywhere.
    pub(crate) fn scan_marked(&self, bytes: &[u8], size: u64) -> Scanned {
        match (self.scan(bytes, size), std::str::from_utf8(bytes)) {
            (Err(Refusal(Reason::Binary, _)), Ok(text)) => {
                // The text stays in memory, since decoding its bytes again would refuse them.
                let content = self.admit(bytes, size, text, "UTF-8")?;
                Ok(Content { text: Some(text.into()), ..content })
            }
            (scanned, _) => scanned,
        }
    }

    fn admit(&self, bytes: &[u8], size: u64, text: &str, encoding: &'static str) -> Scanned {
        if size > self.options.max_file_size {
            let detail = format!("{size} bytes, over the limit of {}", self.options.max_file_size);
            return Err(Refusal(Reason::TooLarge, Some(detail)));
        }
        if !self.options.keep_secrets && secrets::is_secret_text(text) {
            return Err(Reason::Secret.into());
        }
        let keep = self
            .memory
            .fetch_update(Ordering::Relaxed, Ordering::Relaxed, |left| left.checked_sub(size))
            .is_ok();
        let text = keep.then(|| text.into());
        Ok(Content { id: blake3::hash(bytes).into(), size, encoding, text })
    }
}

/// Whether `path`, joined to a folder, names something under it and outside git's own files.
pub(crate) fn stays_inside(path: &str) -> bool {
    let windows_trap = cfg!(windows) && path.contains(['\\', ':']);
    !windows_trap
        && path
            .split('/')
            .all(|part| !matches!(part, "" | "." | "..") && !part.eq_ignore_ascii_case(".git"))
}
