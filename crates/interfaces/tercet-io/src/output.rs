//! The one way to write a file: beside its place, and then renamed, so that it is replaced whole or not at all.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

/// Linux follows as many.
const MAX_LINKS: usize = 40;

/// What a path names, once its symbolic links are followed.
enum Destination {
    /// A plain file, which need not exist yet.
    File(PathBuf),
    /// One of the process's open descriptors, such as `/dev/stdout`. It may lead to a file that a shell holds open.
    Descriptor,
    /// A pipe, a device or a folder.
    Other,
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."))
}

fn destination(path: &Path) -> io::Result<Destination> {
    let mut place = path.to_owned();
    for _ in 0..MAX_LINKS {
        let folder = folder_of(&place);
        let lists_descriptors = |real: PathBuf| {
            real.ends_with("fd") && (real.starts_with("/proc") || real == Path::new("/dev/fd"))
        };
        if folder.canonicalize().is_ok_and(lists_descriptors) {
            return Ok(Destination::Descriptor);
        }
        match place.read_link() {
            Ok(target) => place = folder.join(target),
            Err(_) if place.exists() && !place.is_file() => return Ok(Destination::Other),
            Err(_) => return Ok(Destination::File(place)),
        }
    }
    Err(io::Error::other("its symbolic links form a loop"))
}

/// A new file beside its place. It is deleted when dropped, unless it has taken that place.
pub struct Draft {
    file: NamedTempFile,
    place: PathBuf,
}

impl Draft {
    /// An empty draft for a plain file, with the owner and the permissions of any that is there.
    /// A symbolic link keeps pointing at the file.
    pub fn new(path: &Path) -> io::Result<Self> {
        let Destination::File(place) = destination(path)? else {
            return Err(io::Error::other("it is not a plain file"));
        };
        // Renaming would replace even a file that is protected from writing.
        let old = place.exists().then(|| File::options().write(true).open(&place)?.metadata());
        let old = old.transpose()?;
        let file = tempfile::Builder::new()
            .prefix(".tercet-")
            .suffix(".partial")
            .make_in(folder_of(&place), |path: &Path| File::create_new(path))
            .map_err(|cause| {
                io::Error::new(cause.kind(), format!("no file can be made in its folder: {cause}"))
            })?;
        if let Some(old) = old {
            #[cfg(unix)]
            {
                use std::os::unix::fs::{MetadataExt, fchown};
                // A member of the group may keep that, but only the superuser can give a file away.
                let _ = fchown(file.as_file(), None, Some(old.gid()));
                let _ = fchown(file.as_file(), Some(old.uid()), None);
            }
            // Some file systems give every file the same permissions, and refuse to set any.
            if file.as_file().metadata()?.permissions() != old.permissions() {
                file.as_file().set_permissions(old.permissions())?;
            }
        }
        Ok(Self { file, place })
    }

    /// Where the content is to be written.
    pub fn path(&self) -> &Path {
        self.file.path()
    }

    /// Gives it the name, once its content is on the disk.
    pub fn commit(self, may_replace: bool) -> io::Result<()> {
        let Self { file, place } = self;
        file.as_file().sync_all()?;
        let placed = if may_replace { file.persist(place) } else { file.persist_noclobber(place) };
        placed.map(drop).map_err(|failure| failure.error)
    }
}

/// Writes a file whole, or leaves it as it was. A pipe, a device or an open descriptor is written as a stream.
pub fn write_whole(
    path: &Path,
    content: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<()> {
    let write = |file: &File| {
        let mut buffered = BufWriter::with_capacity(1 << 16, file);
        content(&mut buffered).and_then(|()| buffered.flush())
    };
    match destination(path)? {
        Destination::Descriptor => write(&File::options().append(true).open(path)?),
        Destination::Other => write(&File::options().write(true).open(path)?),
        Destination::File(place) => {
            let draft = Draft::new(&place)?;
            write(draft.file.as_file())?;
            draft.commit(true)
        }
    }
}
