//! Telling a file that was moved from one that was deleted and another that was added.

use std::collections::{HashMap, VecDeque};

use super::tree::{Change, Name, Node};

/// For each added file that has the contents of a deleted one, that deletion. Each is used once.
pub fn sources(changes: &[Change]) -> HashMap<&Name, &Change> {
    // Empty files are alike by chance, and an ignored file's contents are not to be told.
    let contents = |change: &Change, present: &Option<Node>, absent: &Option<Node>| {
        present.as_ref()?.blob().filter(|blob| blob.size > 0 && absent.is_none() && !change.is_ignored)
    };
    let (mut sources, mut unclaimed) = (HashMap::new(), Vec::from_iter(changes));
    // Among copies, those that kept their own name are paired first.
    for keeps_name in [true, false] {
        let mut deleted = HashMap::<_, VecDeque<_>>::new();
        for change in unclaimed {
            if let Some(blob) = contents(change, &change.from, &change.to) {
                deleted.entry((blob, keeps_name.then(|| change.name.last()))).or_default().push_back(change);
            }
        }
        for change in changes {
            let key = contents(change, &change.to, &change.from)
                .map(|blob| (blob, keeps_name.then(|| change.name.last())));
            if !sources.contains_key(&change.name)
                && let Some(source) = key.and_then(|key| deleted.get_mut(&key)?.pop_front())
            {
                sources.insert(&change.name, source);
            }
        }
        unclaimed = deleted.into_values().flatten().collect();
        unclaimed.sort_by_key(|change| &change.name);
    }
    sources
}
