//! Hearing of writes to files, where there is no inotify.

use std::{io, path::Path, sync::mpsc};

use notify::{Event, RecommendedWatcher, RecursiveMode, Watcher};

/// `hear` gets `None` if events may have been lost.
fn watch(directory: &Path, hear: impl Fn(Option<Event>) + Send + 'static) -> io::Result<RecommendedWatcher> {
    let handler = move |event: notify::Result<Event>| hear(event.ok().filter(|event| !event.need_rescan()));
    let mut watcher = notify::recommended_watcher(handler).map_err(io::Error::other)?;
    watcher.watch(directory, RecursiveMode::NonRecursive).map_err(io::Error::other)?;
    Ok(watcher)
}

/// Hears when anything in a directory is written.
pub struct Writes {
    heard: mpsc::Receiver<()>,
    _watcher: RecommendedWatcher,
}

impl Writes {
    pub fn watch(directory: &Path) -> io::Result<Self> {
        let (sender, heard) = mpsc::sync_channel(1);
        Ok(Self { heard, _watcher: watch(directory, move |_| sender.try_send(()).unwrap_or(()))? })
    }

    pub fn wait(&mut self) -> io::Result<()> {
        self.heard.recv().map_err(io::Error::other)
    }
}

/// Hears that something may have happened to a file.
pub struct Notices {
    heard: tokio::sync::mpsc::Receiver<()>,
    _watcher: RecommendedWatcher,
}

impl Notices {
    /// That it has been written and closed.
    pub fn of_closing(file: &Path) -> io::Result<Self> {
        let name = file.file_name().map(ToOwned::to_owned);
        Self::of(file.parent().unwrap_or(file), move |event| {
            event.paths.iter().any(|path| path.file_name() == name.as_deref())
        })
    }

    /// That the directory, or an entry of it, has been deleted or moved.
    pub fn of_removals(directory: &Path) -> io::Result<Self> {
        Self::of(directory, |event| !event.kind.is_access())
    }

    fn of(directory: &Path, counts: impl Fn(Event) -> bool + Send + 'static) -> io::Result<Self> {
        let (sender, heard) = tokio::sync::mpsc::channel(1);
        let hear = move |event: Option<Event>| {
            if event.is_none_or(&counts) {
                let _ = sender.try_send(());
            }
        };
        Ok(Self { heard, _watcher: watch(directory, hear)? })
    }

    pub async fn next(&mut self) -> io::Result<()> {
        self.heard.recv().await.ok_or(io::ErrorKind::BrokenPipe.into())
    }
}
