//! A program's output, collected as it comes.

use std::{
    io::Read,
    sync::{Arc, Condvar, Mutex},
};

use super::{DEADLINE, excerpt};

#[derive(Clone, Default)]
pub struct Stream(Arc<(Mutex<Received>, Condvar)>);

#[derive(Default)]
struct Received {
    bytes: Vec<u8>,
    has_ended: bool,
}

impl Stream {
    pub fn collect(mut source: impl Read + Send + 'static) -> Self {
        let stream = Self::default();
        let shared = stream.0.clone();
        std::thread::spawn(move || {
            let mut chunk = vec![0; 64 << 10];
            loop {
                // A terminal reports its end as an error.
                let count = source.read(&mut chunk).unwrap_or(0);
                let mut received = shared.0.lock().unwrap();
                received.bytes.extend_from_slice(&chunk[..count]);
                received.has_ended = count == 0;
                shared.1.notify_all();
                if count == 0 {
                    return;
                }
            }
        });
        stream
    }

    pub fn so_far(&self) -> String {
        String::from_utf8_lossy(&self.0.0.lock().unwrap().bytes).into()
    }

    #[track_caller]
    pub fn wait_for(&self, wanted: &str) {
        self.wait(&format!("{wanted:?}"), |received| {
            memchr::memmem::find(&received.bytes, wanted.as_bytes())
        });
    }

    /// Everything, once every writer has gone.
    #[track_caller]
    pub fn all(&self) -> String {
        self.wait("the end of the output", |received| received.has_ended.then_some(()));
        self.so_far()
    }

    /// The line that starts at `cursor`, which moves past it.
    #[track_caller]
    pub fn next_line(&self, cursor: &mut usize) -> String {
        let line = self.wait("another line", |received| {
            let rest = &received.bytes[*cursor..];
            Some(rest[..memchr::memchr(b'\n', rest)?].to_vec())
        });
        *cursor += line.len() + 1;
        String::from_utf8(line).unwrap()
    }

    /// Waits until that is known.
    #[track_caller]
    pub fn has_line(&self, cursor: usize) -> bool {
        self.wait("another line, or the end", |received| {
            let has_line = received.bytes[cursor..].contains(&b'\n');
            (has_line || received.has_ended).then_some(has_line)
        })
    }

    #[track_caller]
    fn wait<T>(&self, what: &str, find: impl Fn(&Received) -> Option<T>) -> T {
        let (received, changed) = &*self.0;
        let is_pending = |received: &mut Received| !received.has_ended && find(received).is_none();
        let found =
            find(&changed.wait_timeout_while(received.lock().unwrap(), DEADLINE, is_pending).unwrap().0);
        let Some(found) = found else { panic!("{what} never came, only:\n{}", excerpt(&self.so_far())) };
        found
    }
}
