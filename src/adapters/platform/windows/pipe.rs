//! The daemon's door: a named pipe for its owner alone. Its name is random, and is in the file
//! where other systems have the socket.

use std::{fs, io, os::windows::io::AsRawHandle, path::Path, ptr::null_mut};

use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::windows::named_pipe::{ClientOptions, NamedPipeServer, ServerOptions},
};
use windows_sys::Win32::{
    Foundation::{ERROR_PIPE_BUSY, HANDLE, LocalFree},
    Security::{
        Authorization::{
            ConvertSidToStringSidW, ConvertStringSecurityDescriptorToSecurityDescriptorW, GetSecurityInfo,
            SDDL_REVISION_1, SE_KERNEL_OBJECT,
        },
        GetTokenInformation, OWNER_SECURITY_INFORMATION, PSID, SECURITY_ATTRIBUTES, TOKEN_QUERY, TOKEN_USER,
        TokenUser,
    },
    System::{
        Pipes::{GetNamedPipeClientProcessId, WaitNamedPipeW},
        Threading::{GetCurrentProcess, OpenProcessToken},
    },
};

use super::{checked, owned, wide};

const PREFIX: &str = r"\\.\pipe\supervise-";
const BUSY_PATIENCE_MS: u32 = 5000;

pub trait Duplex: AsyncRead + AsyncWrite + Send + Sync + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Sync + Unpin> Duplex for T {}

pub type ReadHalf = tokio::io::ReadHalf<Box<dyn Duplex>>;
pub type WriteHalf = tokio::io::WriteHalf<Box<dyn Duplex>>;

pub struct Listener {
    name: String,
    next: NamedPipeServer,
}

impl Listener {
    pub fn bind(path: &Path) -> io::Result<Self> {
        let name = format!(
            "{PREFIX}{:016x}",
            getrandom::u64().map_err(|error| io::Error::other(error.to_string()))?
        );
        let next = instance(&name, true)?;
        crate::adapters::store::files::replace(path, name.as_bytes())?;
        Ok(Self { name, next })
    }

    pub async fn accept(&mut self) -> io::Result<Stream> {
        let connected = self.next.connect().await;
        let pipe = std::mem::replace(&mut self.next, instance(&self.name, false)?);
        connected?;
        let mut pid = 0;
        // SAFETY: the pointer is to a live local.
        checked(unsafe { GetNamedPipeClientProcessId(pipe.as_raw_handle(), &mut pid) })?;
        Ok(Stream { pipe: Box::new(pipe), client: Some(pid) })
    }
}

fn instance(name: &str, is_first: bool) -> io::Result<NamedPipeServer> {
    let user = user()?;
    let (rules, mut descriptor) = (wide(format!("O:{user}D:P(A;;GA;;;{user})")), null_mut());
    let mut options = ServerOptions::new();
    options.first_pipe_instance(is_first).reject_remote_clients(true);
    // SAFETY: each pointer is to a live local, or to the descriptor, which is freed after its last use.
    unsafe {
        checked(ConvertStringSecurityDescriptorToSecurityDescriptorW(
            rules.as_ptr(),
            SDDL_REVISION_1,
            &mut descriptor,
            null_mut(),
        ))?;
        let mut attributes = SECURITY_ATTRIBUTES {
            nLength: size_of::<SECURITY_ATTRIBUTES>() as u32,
            lpSecurityDescriptor: descriptor,
            bInheritHandle: 0,
        };
        let pipe = options.create_with_security_attributes_raw(name, (&raw mut attributes).cast());
        LocalFree(descriptor);
        pipe
    }
}

pub struct Stream {
    pipe: Box<dyn Duplex>,
    client: Option<u32>,
}

impl Stream {
    pub fn connect(path: &Path) -> io::Result<Self> {
        let name = fs::read_to_string(path)?;
        name.starts_with(PREFIX).then_some(()).ok_or(io::ErrorKind::ConnectionRefused)?;
        let pipe = loop {
            match ClientOptions::new().open(&name) {
                Err(error) if error.raw_os_error() == Some(ERROR_PIPE_BUSY as i32) => {
                    // SAFETY: the name outlives the call.
                    checked(unsafe { WaitNamedPipeW(wide(&name).as_ptr(), BUSY_PATIENCE_MS) })?
                }
                opened => break opened?,
            }
        };
        // Anyone can take the name of a daemon that has died, and a hello holds the environment.
        (owner(pipe.as_raw_handle())? == user()?).then_some(()).ok_or(io::ErrorKind::ConnectionRefused)?;
        Ok(Self { pipe: Box::new(pipe), client: None })
    }

    /// The process of an accepted client.
    pub fn client(&self) -> Option<u32> {
        self.client
    }

    pub fn into_split(self) -> (ReadHalf, WriteHalf) {
        tokio::io::split(self.pipe)
    }
}

fn user() -> io::Result<String> {
    // Aligned for the record, and with room after it for the longest identifier.
    let (mut token, mut record, mut length) = (null_mut(), [0usize; 32], 0);
    let size = size_of_val(&record) as u32;
    // SAFETY: the buffer has the stated size. The identifier lies within it, and the token is ours.
    unsafe {
        checked(OpenProcessToken(GetCurrentProcess(), TOKEN_QUERY, &mut token))?;
        let token = owned(token)?;
        checked(GetTokenInformation(
            token.as_raw_handle(),
            TokenUser,
            record.as_mut_ptr().cast(),
            size,
            &mut length,
        ))?;
        text_of((*record.as_ptr().cast::<TOKEN_USER>()).User.Sid)
    }
}

fn owner(pipe: HANDLE) -> io::Result<String> {
    let (mut owner, mut descriptor) = (null_mut(), null_mut());
    // SAFETY: the owner lies within the descriptor, which is freed after its last use.
    unsafe {
        match GetSecurityInfo(
            pipe,
            SE_KERNEL_OBJECT,
            OWNER_SECURITY_INFORMATION,
            &mut owner,
            null_mut(),
            null_mut(),
            null_mut(),
            &mut descriptor,
        ) {
            0 => {}
            code => return Err(io::Error::from_raw_os_error(code as i32)),
        }
        let text = text_of(owner);
        LocalFree(descriptor);
        text
    }
}

/// # Safety
/// `identifier` points at a security identifier.
unsafe fn text_of(identifier: PSID) -> io::Result<String> {
    let mut start = null_mut();
    // SAFETY: the system gives a string that ends in zero, which is freed after it has been copied.
    unsafe {
        checked(ConvertSidToStringSidW(identifier, &mut start))?;
        let units: Vec<u16> = (0..).map(|index| *start.add(index)).take_while(|&unit| unit != 0).collect();
        LocalFree(start.cast());
        Ok(String::from_utf16_lossy(&units))
    }
}
