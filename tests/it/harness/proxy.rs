//! A TCP proxy that breaks the link on request.

use std::io;
use std::path::PathBuf;

use tokio::io::{AsyncRead, AsyncWrite, copy_bidirectional};
use tokio::net::{TcpListener, TcpStream, UnixStream};
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

#[derive(Clone, Copy, Default)]
struct Link {
    is_cut: bool,
    is_frozen: bool,
    /// Connections from an earlier generation are closed.
    generation: u64,
}

pub struct Proxy {
    port: u16,
    link: watch::Sender<Link>,
    _accepting: AbortOnDropHandle<()>,
}

impl Proxy {
    pub async fn to_socket(path: PathBuf) -> Self {
        Self::start(move || UnixStream::connect(path.clone())).await
    }

    pub async fn to_port(port: u16) -> Self {
        Self::start(move || async move {
            let stream = TcpStream::connect(("127.0.0.1", port)).await?;
            stream.set_nodelay(true).map(|()| stream)
        })
        .await
    }

    async fn start<S, F>(connect: impl Fn() -> F + Send + 'static) -> Self
    where
        S: AsyncRead + AsyncWrite + Unpin + Send + 'static,
        F: Future<Output = io::Result<S>> + Send + 'static,
    {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let port = listener.local_addr().unwrap().port();
        let (link, watcher) = watch::channel(Link::default());
        let accepting = tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(relay(client, connect(), watcher.clone()));
            }
        });
        Self { port, link, _accepting: AbortOnDropHandle::new(accepting) }
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    /// Closes the open connections, and lets new ones through.
    pub fn disconnect(&self) {
        self.link.send_modify(|link| link.generation += 1);
    }

    /// Closes the open connections, and new ones until [`Self::restore`].
    pub fn cut(&self) {
        self.link.send_modify(|link| *link = Link { is_cut: true, generation: link.generation + 1, ..*link });
    }

    /// Keeps connections open and passes nothing on until [`Self::restore`].
    pub fn freeze(&self) {
        self.link.send_modify(|link| link.is_frozen = true);
    }

    pub fn restore(&self) {
        self.link.send_modify(|link| *link = Link { generation: link.generation, ..Link::default() });
    }
}

async fn relay<S: AsyncRead + AsyncWrite + Unpin>(
    mut client: TcpStream,
    server: impl Future<Output = io::Result<S>>,
    mut link: watch::Receiver<Link>,
) {
    let generation = link.borrow().generation;
    let mut copying = std::pin::pin!(async {
        client.set_nodelay(true)?;
        copy_bidirectional(&mut client, &mut server.await?).await
    });
    loop {
        let now = *link.borrow_and_update();
        if now.is_cut || now.generation != generation {
            return;
        }
        tokio::select! {
            biased;
            changed = link.changed() => if changed.is_err() { return },
            _ = &mut copying, if !now.is_frozen => return,
        }
    }
}
