//! Every task in the state directory. Each is known by its summary, and its record is read when it is wanted.

use std::{
    collections::BTreeMap,
    io,
    sync::{Arc, OnceLock},
};

use super::{StateDir, records, summaries};
use crate::{
    adapters::platform::{Directory, Kind, RealPath},
    domain::{
        changes::tree::Stamp,
        error::{Doing, Result},
        select::{Filter, Listing, Selector},
        summary::Summary,
        task::{Task, TaskId},
    },
};

pub struct Catalog {
    state: StateDir,
    entries: BTreeMap<TaskId, Entry>,
    /// One line for each record that could not be read. Those files are left as they are.
    pub unreadable: Vec<String>,
    pub highest_counter: u64,
    highest_order: u64,
    is_cache_current: bool,
}

struct Entry {
    summary: Summary,
    /// Of the file that the summary was made from, if it may be cached.
    stamp: Option<Stamp>,
    /// A task with processes always has it.
    record: OnceLock<Arc<Task>>,
}

impl Entry {
    fn holding(task: Arc<Task>) -> Self {
        Self { summary: Summary::of(&task), stamp: None, record: task.into() }
    }
}

impl Catalog {
    pub fn empty(state: &StateDir) -> Self {
        let (entries, unreadable, highest_counter, highest_order) = Default::default();
        Self {
            state: state.clone(),
            entries,
            unreadable,
            highest_counter,
            highest_order,
            is_cache_current: true,
        }
    }

    /// Reads only the records that have changed since the summaries were cached.
    pub fn load(state: &StateDir) -> Result<Self> {
        let mut catalog = Self::empty(state);
        let files = match record_files(state) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(catalog),
            files => files.doing("read", &state.tasks())?,
        };
        let mut cached = summaries::load(state).into_iter().peekable();
        for (id, stamp) in files {
            catalog.highest_counter = id.counter;
            while cached.next_if(|(summary, _)| summary.task_id < id).is_some() {}
            let found = cached.next_if(|(summary, old)| summary.task_id == id && Some(*old) == stamp);
            let summary = match found.ok_or_else(|| records::read(state, id)) {
                Ok((summary, _)) => summary,
                Err(Ok(task)) if task.has_processes() => {
                    catalog.insert(task.into());
                    continue;
                }
                Err(Ok(task)) => {
                    catalog.is_cache_current = false;
                    Summary::of(&task)
                }
                Err(Err(error)) => {
                    catalog.unreadable.push(error.message);
                    continue;
                }
            };
            catalog.entries.insert(id, Entry { summary, stamp, record: OnceLock::new() });
        }
        catalog.highest_order = catalog.summaries().map(|task| task.last_order).max().unwrap_or(0);
        Ok(catalog)
    }

    pub fn next_order(&mut self) -> u64 {
        self.highest_order = self.highest_order.saturating_add(1);
        self.highest_order
    }

    /// For the records' one writer, so that none changes meanwhile.
    pub fn refresh_cache(state: &StateDir) -> Result<()> {
        let catalog = Self::load(state)?;
        if catalog.is_cache_current {
            return Ok(());
        }
        let stamped = catalog.entries.values().filter_map(|entry| Some((&entry.summary, entry.stamp?)));
        summaries::save(state, &stamped.collect::<Vec<_>>()).doing("write", &state.summaries())
    }

    /// Oldest first.
    pub fn summaries(&self) -> impl DoubleEndedIterator<Item = &Summary> + Clone {
        self.entries.values().map(|entry| &entry.summary)
    }

    pub fn with_processes(&self) -> Vec<Arc<Task>> {
        let entries = self.entries.values().filter(|entry| entry.summary.has_processes);
        entries.filter_map(|entry| entry.record.get().cloned()).collect()
    }

    pub fn find(&self, selector: &Selector) -> Result<Arc<Task>> {
        let id = match selector {
            Selector::Id(id) if self.entries.contains_key(id) => *id,
            _ => selector.pick(self.summaries())?.task_id,
        };
        self.record(&self.entries[&id])
    }

    pub fn list(&self, filter: &Filter) -> Listing {
        let (chosen, matching) = filter.apply(self.summaries());
        let mut listing = Listing { matching, warnings: self.unreadable.clone(), ..Listing::default() };
        for id in chosen {
            match self.record(&self.entries[&id]) {
                Ok(task) => listing.tasks.push(task),
                Err(error) => listing.warnings.push(error.message),
            }
        }
        listing
    }

    pub fn insert(&mut self, task: Arc<Task>) {
        self.entries.insert(task.task_id, Entry::holding(task));
    }

    pub fn remove(&mut self, id: TaskId) {
        self.entries.remove(&id);
    }

    /// Once read it is kept, since watchers tell that a record is unchanged by its address.
    fn record(&self, entry: &Entry) -> Result<Arc<Task>> {
        if let Some(task) = entry.record.get() {
            return Ok(task.clone());
        }
        let task = records::read(&self.state, entry.summary.task_id)?;
        Ok(entry.record.get_or_init(|| task.into()).clone())
    }
}

/// In the order of their ids. Only a plain file has a stamp that vouches for its contents.
fn record_files(state: &StateDir) -> io::Result<Vec<(TaskId, Option<Stamp>)>> {
    let (directory, mut files) = (Directory::open(&state.tasks().real()?)?, Vec::new());
    directory.list(|name, _| {
        if let Some(id) = name.to_str().and_then(|name| name.strip_suffix(".json")?.parse().ok()) {
            let stat = directory.stat(name).ok().filter(|stat| stat.kind == Kind::File);
            files.push((id, stat.map(|stat| stat.stamp)));
        }
        true
    })?;
    files.sort_unstable_by_key(|&(id, _)| id);
    Ok(files)
}
