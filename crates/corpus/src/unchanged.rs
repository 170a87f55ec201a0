//! What is known of a file without reading it, because it has not changed since it was last read.
//!
//! A file counts as unchanged while its inode, size and times are the same, as in git's index.
//! Whoever reads its text later still checks that against its hash.

use std::fs::Metadata;
use std::path::Path;
use std::time::{Duration, SystemTime};

use ctxlab_io::Memo;

use crate::file::{Content, Refusal, Scanned};
use crate::rules::Rules;
use crate::{CorpusBuilder, Reason};

/// Some file systems keep times no more finely than this. A file that changed so recently could
/// change again and keep its times, so it is not remembered.
const SETTLING: Duration = Duration::from_secs(2);
/// Stands in the place of a hash for a binary file.
const BINARY: [u8; 32] = [0; 32];
const UTF_8: &str = "UTF-8";

pub(crate) struct Unchanged {
    hashes: Memo<32>,
    /// The options that decide how a file's content is judged.
    options: String,
    settled_before: SystemTime,
}

impl Unchanged {
    pub(crate) fn open(cache: &Path, root: &Path, rules: &Rules) -> Self {
        let name = blake3::hash(root.as_os_str().as_encoded_bytes()).to_hex();
        let CorpusBuilder { max_file_size, keep_secrets, is_by_content, .. } = rules.options;
        Self {
            hashes: Memo::open(cache.join(&name[..32])),
            options: format!("{:?}", (max_file_size, keep_secrets, is_by_content)),
            settled_before: SystemTime::now() - SETTLING,
        }
    }

    /// What `scan` gave for this file before, or else what it gives now.
    pub(crate) fn or_scan(&self, metadata: &Metadata, scan: impl FnOnce() -> Scanned) -> Scanned {
        let Some((stamp, changed)) = stamp(metadata) else { return scan() };
        let inputs = [self.options.as_bytes(), stamp.as_flattened()];
        match self.hashes.get(&inputs) {
            Some(BINARY) => return Err(Reason::Binary.into()),
            Some(id) => {
                return Ok(Content { id, size: metadata.len(), encoding: UTF_8, text: None });
            }
            None => {}
        }
        let scanned = scan();
        match &scanned {
            _ if changed >= self.settled_before => {}
            Ok(content) if content.encoding == UTF_8 => self.hashes.insert(&inputs, content.id),
            Err(Refusal(Reason::Binary, None)) => self.hashes.insert(&inputs, BINARY),
            _ => {}
        }
        scanned
    }
}

/// What tells this state of a file from any other, and when it began. Unlike the time of
/// modification, that time cannot be set by a program.
#[cfg(unix)]
fn stamp(metadata: &Metadata) -> Option<([[u8; 8]; 7], SystemTime)> {
    use std::os::unix::fs::MetadataExt as _;
    let [device, inode, size] =
        [metadata.dev(), metadata.ino(), metadata.len()].map(u64::to_le_bytes);
    let times = [metadata.mtime(), metadata.mtime_nsec(), metadata.ctime(), metadata.ctime_nsec()];
    let [modified, modified_ns, changed, changed_ns] = times.map(i64::to_le_bytes);
    let since = Duration::new(metadata.ctime().try_into().ok()?, metadata.ctime_nsec() as u32);
    let stamp = [device, inode, size, modified, modified_ns, changed, changed_ns];
    Some((stamp, SystemTime::UNIX_EPOCH.checked_add(since)?))
}

#[cfg(not(unix))]
fn stamp(_: &Metadata) -> Option<([[u8; 8]; 7], SystemTime)> {
    None
}

#[cfg(all(test, unix))]
mod tests {
    use std::fs::{self, File};

    use super::*;

    #[test]
    fn a_settled_file_is_read_again_only_after_a_change_of_any_kind() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("a.txt");
        // Gives the file's hash, and whether it had to be read.
        let look = |is_settled: bool, keep_secrets: bool| {
            let rules = Rules::new(&CorpusBuilder::default().keep_secrets(keep_secrets)).unwrap();
            let mut unchanged = Unchanged::open(folder.path(), folder.path(), &rules);
            unchanged.settled_before += if is_settled { 2 * SETTLING } else { Duration::ZERO };
            let (metadata, mut was_read) = (path.metadata().unwrap(), false);
            let scanned = unchanged.or_scan(&metadata, || {
                was_read = true;
                rules.scan(&fs::read(&path).unwrap(), metadata.len())
            });
            (scanned.ok().map(|content| content.id), was_read)
        };
        let id = |text: &str| Some(<[u8; 32]>::from(blake3::hash(text.as_bytes())));
        fs::write(&path, "one").unwrap();
        assert_eq!([look(false, false), look(true, false)], [(id("one"), true); 2]);
        assert_eq!(look(true, false), (id("one"), false));
        assert_eq!(look(true, true), (id("one"), true));

        // The size and the time of modification stay, as after `rsync --inplace --times`.
        let before = path.metadata().unwrap();
        while stamp(&path.metadata().unwrap()) == stamp(&before) {
            fs::write(&path, "two").unwrap();
            File::open(&path).unwrap().set_modified(before.modified().unwrap()).unwrap();
        }
        assert_eq!(look(true, false), (id("two"), true));

        fs::write(&path, "\0\0\0\0\0").unwrap();
        assert_eq!([look(true, false), look(true, false)], [(None, true), (None, false)]);
    }
}
