//! Where events go: stdout, the log and the desktop.

use std::{
    io::{self, Write},
    path::Path,
    sync::Arc,
};

use jiff::{Timestamp, tz::TimeZone};
use serde::Serialize;
use tokio::{sync::mpsc, task::JoinHandle};

use super::{config::Watched, files::Files};
use crate::{
    adapters::{
        notification,
        platform::{self, Inheritance},
    },
    domain::{
        environment::Environment,
        error::{Doing, Result},
        text,
        watch::{
            config::ChannelType,
            event::{Event, Kind},
        },
    },
};

pub struct Channels {
    watched: Arc<Watched>,
    desktop: Option<(mpsc::UnboundedSender<Event>, JoinHandle<()>)>,
}

impl Channels {
    pub fn open(watched: Arc<Watched>, environment: &Environment, inheritance: Inheritance) -> Self {
        let desktop = has(&watched, ChannelType::Desktop).then(|| {
            let (sender, events) = mpsc::unbounded_channel();
            (sender, tokio::spawn(show(events, watched.clone(), environment.clone(), inheritance)))
        });
        Self { watched, desktop }
    }

    /// A channel that fails does not keep the event from the others.
    pub fn deliver(&self, event: &Event) -> Result<()> {
        #[derive(Serialize)]
        struct Line<'a> {
            #[serde(flatten)]
            event: &'a Event,
            repo: &'a str,
        }
        let watched = &*self.watched;
        let log = || Files::of(&watched.repo).log(&Line { event, repo: &watched.id }, &watched.config.limits);
        let logged = if has(watched, ChannelType::Jsonl) { log() } else { Ok(()) };
        if let Some((desktop, _)) = &self.desktop {
            let _ = desktop.send(event.clone());
        }
        let printed = if has(watched, ChannelType::Stdout) { print(watched, event) } else { Ok(()) };
        logged.and(printed.doing("write to", Path::new("stdout")))
    }

    /// Returns when the desktop has had every event.
    pub async fn close(&mut self) {
        if let Some((sender, showing)) = self.desktop.take() {
            drop(sender);
            let _ = showing.await;
        }
    }
}

fn has(watched: &Watched, kind: ChannelType) -> bool {
    watched.config.notifications.channels.iter().any(|channel| channel.kind == kind)
}

fn print(watched: &Watched, event: &Event) -> io::Result<()> {
    let time = event.ts.to_zoned_datetime(TimeZone::system());
    writeln!(io::stdout(), "{} [{}] {}", time.strftime("%F %T"), watched.id, event.text())
}

async fn show(
    mut events: mpsc::UnboundedReceiver<Event>,
    watched: Arc<Watched>,
    environment: Environment,
    inheritance: Inheritance,
) {
    let prefix =
        watched.config.notifications.channels.iter().find_map(|channel| channel.title_prefix.as_deref());
    let title = text::headline(&format!("{} {}", prefix.unwrap_or_default(), watched.id), 200);
    let mut has_desktop = true;
    while let Some(event) = events.recv().await {
        if has_desktop
            && let Err(reason) =
                notification::send(&platform::own_program(), &title, &event.text(), &environment, inheritance)
                    .await
        {
            has_desktop = false;
            let note = format!("desktop notifications go to stdout instead: {reason}");
            let _ = print(&watched, &Event::new(Kind::Status, &note, Timestamp::now()));
        }
        if !has_desktop && !has(&watched, ChannelType::Stdout) {
            let _ = print(&watched, &event);
        }
    }
}
