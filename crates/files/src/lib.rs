//! Reading a file within a size limit, and replacing one atomically. It depends on no other crate of ours.

use std::fs::{self, File, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::Path;

/// Reads at most one byte past `limit`, so that the caller can refuse a longer input without holding it.
pub fn read_capped(input: impl Read, limit: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(8 << 10);
    input.take(limit as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// [`read_capped`] of a file.
pub fn read_file(path: &Path, limit: usize) -> io::Result<Vec<u8>> {
    read_capped(File::open(path)?, limit)
}

/// Creates or replaces a file, so that a crash leaves the old content or the new. Until `mode` is
/// applied, only the owner can read it.
pub fn write_atomically(path: &Path, content: &[u8], mode: u32) -> io::Result<()> {
    persist(path, content, |file| file.set_permissions(Permissions::from_mode(mode)))
}

/// Like [`write_atomically`], but an existing file keeps its mode and, where allowed, its owner.
/// A symbolic link is followed, not replaced.
pub fn rewrite(path: &Path, content: &[u8]) -> io::Result<()> {
    let path = fs::canonicalize(path)?;
    let metadata = fs::metadata(&path)?;
    if !metadata.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    persist(&path, content, |file| {
        // Only root may change a file's owner. Any other user ends up owning it, as with an editor.
        _ = fchown(file, Some(metadata.uid()), Some(metadata.gid()));
        file.set_permissions(metadata.permissions())
    })
}

fn persist(path: &Path, content: &[u8], set_access: impl Fn(&File) -> io::Result<()>) -> io::Result<()> {
    let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
    file.write_all(content)?;
    set_access(file.as_file())?;
    file.as_file().sync_all()?;
    file.persist(path)?;
    Ok(())
}
