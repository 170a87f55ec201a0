//! What differs between Unix and other systems.

pub(crate) use self::imp::*;

#[cfg(unix)]
mod imp {
    use std::ffi::OsStr;
    use std::fs::{self, Metadata, Permissions};
    use std::io;
    use std::os::unix::ffi::OsStrExt as _;
    pub(crate) use std::os::unix::fs::symlink;
    use std::os::unix::fs::{MetadataExt as _, PermissionsExt as _};
    use std::path::{Path, PathBuf};

    pub(crate) fn path_of(bytes: &[u8]) -> PathBuf {
        OsStr::from_bytes(bytes).into()
    }

    pub(crate) fn bytes_of(path: &Path) -> Vec<u8> {
        path.as_os_str().as_bytes().to_vec()
    }

    pub(crate) fn permissions(metadata: &Metadata) -> u32 {
        metadata.mode()
    }

    pub(crate) fn set_permissions(path: &Path, bits: u32) -> io::Result<()> {
        fs::set_permissions(path, Permissions::from_mode(bits))
    }

    /// When the file last changed. Unlike the time of modification, no program can set it.
    pub(crate) fn changed_at(metadata: &Metadata) -> i128 {
        i128::from(metadata.ctime()) * 1_000_000_000 + i128::from(metadata.ctime_nsec())
    }

    pub(crate) fn links(metadata: &Metadata) -> u64 {
        metadata.nlink()
    }

    pub(crate) fn owner(metadata: &Metadata) -> (u32, u32) {
        (metadata.uid(), metadata.gid())
    }
}

#[cfg(not(unix))]
mod imp {
    use std::fs::{self, Metadata};
    use std::io;
    use std::path::{Path, PathBuf};

    pub(crate) fn path_of(bytes: &[u8]) -> PathBuf {
        String::from_utf8_lossy(bytes).into_owned().into()
    }

    pub(crate) fn bytes_of(path: &Path) -> Vec<u8> {
        path.to_string_lossy().replace('\\', "/").into_bytes()
    }

    /// Writes a file that holds the link's target, as git does where links are not allowed.
    pub(crate) fn symlink(target: impl AsRef<Path>, path: impl AsRef<Path>) -> io::Result<()> {
        fs::write(path, bytes_of(target.as_ref()))
    }

    pub(crate) fn permissions(_: &Metadata) -> u32 {
        0o644
    }

    pub(crate) fn set_permissions(_: &Path, _: u32) -> io::Result<()> {
        Ok(())
    }

    pub(crate) fn changed_at(metadata: &Metadata) -> i128 {
        let age =
            metadata.modified().ok().and_then(|at| at.duration_since(std::time::UNIX_EPOCH).ok());
        age.map_or(0, |age| age.as_nanos().cast_signed())
    }

    pub(crate) fn links(_: &Metadata) -> u64 {
        1
    }

    pub(crate) fn owner(_: &Metadata) -> (u32, u32) {
        (0, 0)
    }
}
