//! The user's streams and keyboard, lent to a command on another machine.

use std::io::{self, IsTerminal};

use tokio::{
    io::{AsyncReadExt, AsyncWrite, AsyncWriteExt},
    sync::{mpsc, watch},
};
use tokio_util::task::AbortOnDropHandle;

use crate::{
    adapters::{
        platform::{self, Keyboard},
        remote::{
            messages::{Note, Order, Progress, Report, Request, Stream, Terminal},
            ssh::Link,
        },
        screen,
    },
    cli::{output, piped},
    client::Client,
    domain::screen::Size,
};

/// All of the environment that is sent.
const VARIABLES: [&str; 3] = ["TERM", "COLORTERM", "NO_COLOR"];
/// Ctrl-D
const END_OF_INPUT: u8 = 4;
const ALTERNATE_SCREEN: [&str; 2] = ["\x1b[?1049h", "\x1b[?1049l"];

pub struct Console {
    variables: Vec<(String, String)>,
    is_on_alternate_screen: bool,
}

impl Console {
    pub fn new(client: &Client) -> Self {
        let variable =
            |name: &str| Some((name.into(), client.caller.environment.get(name)?.to_str()?.into()));
        Self {
            variables: VARIABLES.into_iter().filter_map(variable).collect(),
            is_on_alternate_screen: false,
        }
    }

    pub fn is_attended() -> bool {
        Keyboard::open().is_some()
    }

    pub fn describe(&mut self, request: &mut Request) {
        // The host's daemon takes a terminal there for a person, so it gets one only by the same test.
        let is_person = platform::is_at_terminal(std::process::id()) == Some(true);
        let (stdin, stdout, stderr) = (
            is_person && io::stdin().is_terminal(),
            io::stdout().is_terminal(),
            is_person && io::stderr().is_terminal(),
        );
        request.terminal =
            (stdin || stdout || stderr).then(|| Terminal { stdin, stdout, stderr, size: size() });
        request.variables.append(&mut self.variables);
    }

    /// The exit status, or `None` if the connection is lost first.
    pub async fn serve(&mut self, mut link: Link, progress: &mut Progress) -> Option<u8> {
        let (orders, (listens, is_listening)) = (link.orders.clone(), watch::channel(false));
        let show = async {
            let (mut keyboard, mut _input, mut _raw) = (None, None, None);
            loop {
                let note = match link.next().await? {
                    Report::Exit(status) => return Some(status),
                    Report::Output(stream, bytes, note) => {
                        self.write(stream, &bytes).await;
                        note
                    }
                };
                match note {
                    Some(Note::Reads { even_if_silent }) => {
                        _input = Some(AbortOnDropHandle::new(tokio::spawn(send_input(
                            orders.clone(),
                            even_if_silent,
                        ))));
                    }
                    Some(Note::Listens(is_on)) => {
                        drop(_raw.take());
                        keyboard = keyboard.or_else(Keyboard::open);
                        _raw = keyboard
                            .as_ref()
                            .filter(|_| is_on)
                            .and_then(|keyboard| keyboard.pass_every_key().ok());
                        listens.send_replace(is_on);
                    }
                    Some(Note::DiscardsTyped) => Keyboard::open().iter().for_each(Keyboard::discard_typed),
                    Some(Note::Follows(task)) => progress.task = Some(task),
                    Some(Note::FollowsRace(race)) => progress.race = Some(race),
                    Some(Note::Shown(lines)) => progress.lines.get_or_insert_default().extend(lines),
                    Some(Note::Answered) => progress.has_answered = true,
                    Some(Note::Begins) | None => {}
                }
            }
        };
        let status = tokio::select! {
            biased;
            status = show => status,
            () = send_keys(&orders, is_listening) => None,
            () = send_sizes(&orders) => None,
        };
        if status.is_none() {
            self.tidy().await;
        }
        status
    }

    async fn write(&mut self, stream: Stream, bytes: &[u8]) {
        if stream == Stream::Stderr {
            return drop(write(tokio::io::stderr(), bytes).await);
        }
        let [on, off] = ALTERNATE_SCREEN.map(|sequence| memchr::memmem::rfind(bytes, sequence.as_bytes()));
        if on != off {
            self.is_on_alternate_screen = on > off && io::stdout().is_terminal();
        }
        output::leave_if_unread(write(tokio::io::stdout(), bytes).await);
    }

    /// Undoes what the command had drawn when it was cut off.
    async fn tidy(&mut self) {
        if self.is_on_alternate_screen {
            self.write(Stream::Stdout, [screen::RESTORE, ALTERNATE_SCREEN[1]].concat().as_bytes()).await;
        }
        if io::stderr().is_terminal() {
            self.write(Stream::Stderr, b"\r\x1b[K").await;
        }
    }
}

/// Off the runtime's thread, so that the pulse goes on while a pager waits.
async fn write(mut sink: impl AsyncWrite + Unpin, bytes: &[u8]) -> io::Result<()> {
    sink.write_all(bytes).await?;
    sink.flush().await
}

fn size() -> Size {
    terminal_size::terminal_size()
        .map_or(Size { cols: 80, rows: 24 }, |(cols, rows)| Size { cols: cols.0, rows: rows.0 })
}

async fn send_input(orders: mpsc::Sender<Order>, even_if_silent: bool) -> Option<()> {
    if even_if_silent || tokio::task::spawn_blocking(piped::is_offered).await.ok()?.unwrap_or(false) {
        let (mut stdin, mut chunk) = (tokio::io::stdin(), vec![0; 64 << 10]);
        while let Ok(count @ 1..) = stdin.read(&mut chunk).await {
            orders.send(Order::Input(chunk[..count].into())).await.ok()?;
        }
    }
    orders.send(Order::EndOfInput).await.ok()
}

/// Keys are taken only while the command waits for them. The rest are a pager's, or the shell's.
async fn send_keys(orders: &mpsc::Sender<Order>, mut is_listening: watch::Receiver<bool>) {
    while is_listening.wait_for(|&is_on| is_on).await.is_ok() {
        let send = async {
            let mut keyboard = Keyboard::open();
            while let Some(keyboard) = &mut keyboard
                && let Some(keys) = keyboard.read_some().await
            {
                let _ = orders.send(Order::Keys(keys)).await;
            }
            let _ = orders.send(Order::Keys(vec![END_OF_INPUT])).await;
            std::future::pending::<()>().await
        };
        tokio::select! { biased; _ = is_listening.changed() => {}, () = send => {} }
    }
}

async fn send_sizes(orders: &mpsc::Sender<Order>) {
    if let Ok(mut resizes) = platform::catch(platform::Signal::WINCH) {
        while resizes.recv().await.is_some() {
            let _ = orders.send(Order::Resize(size())).await;
        }
    }
    std::future::pending().await
}
