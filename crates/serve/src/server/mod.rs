//! The one process that serves pages and runs routines.

mod guard;
mod index;
mod log;
mod routes;
mod runner;
mod scheduler;
mod viewer;

use std::fs::File;
use std::io::Write;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;

use anyhow::{Context as _, ensure};
use helve_config::{Config, Places};
use helve_process::Supervisor;
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::Notify;
use url::Url;

use crate::secret;
use crate::store::{Address, Store};

pub struct Server {
    listener: TcpListener,
    shared: Arc<Shared>,
    _claim: File,
}

/// What every request and run can see.
struct Shared {
    store: Store,
    config: Arc<Config>,
    supervisor: Supervisor,
    listens_on: SocketAddr,
    public: Url,
    token: String,
    browser_key: String,
    /// Only the index holds it, so no other page can post the index's forms.
    form_key: String,
    /// Wakes the scheduler.
    changed: Notify,
}

impl Server {
    /// `url` is the address that people use, if that is a proxy's.
    pub async fn bind(
        listen: SocketAddr,
        url: Option<&str>,
        config: Arc<Config>,
        supervisor: Supervisor,
    ) -> anyhow::Result<Self> {
        let store = Store::new(config.places());
        let claim = store
            .off_thread(Store::claim)
            .await?
            .with_context(|| format!("a server is using {} already", store.root))?;
        let listener = TcpListener::bind(listen)
            .await
            .with_context(|| format!("cannot listen on {listen}"))?;
        let listens_on = listener.local_addr()?;
        let local = format!("http://{}", reachable(listens_on));
        let public = Url::parse(url.unwrap_or(&local)).context("--url is not an address")?;
        ensure!(
            matches!(public.scheme(), "http" | "https") && public.path() == "/",
            "--url must be http://HOST or https://HOST, with no path"
        );
        let token = store.off_thread(Store::token).await?;
        let browser_key = store.off_thread(Store::browser_key).await?;
        store.off_thread(Store::mark_interrupted).await?;
        store.announce(&Address {
            local,
            public: public.origin().ascii_serialization(),
        })?;

        let shared = Shared {
            store,
            config,
            supervisor,
            listens_on,
            public,
            token,
            browser_key,
            form_key: secret::generate(),
            changed: Notify::new(),
        };
        Ok(Self {
            listener,
            shared: Arc::new(shared),
            _claim: claim,
        })
    }

    pub fn url(&self) -> String {
        self.shared.public.origin().ascii_serialization()
    }

    /// Serves until SIGINT or SIGTERM.
    pub async fn run(self) -> anyhow::Result<()> {
        let mut terminate = signal(SignalKind::terminate())?;
        let mut interrupt = signal(SignalKind::interrupt())?;
        let serving = axum::serve(self.listener, routes::all(&self.shared));
        tokio::select! {
            served = serving.into_future() => served?,
            () = scheduler::run(&self.shared) => {}
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
        Ok(self
            .shared
            .store
            .off_thread(Store::mark_interrupted)
            .await?)
    }
}

/// The address that signs a browser in to the running server.
pub fn sign_in_link(places: &Places) -> anyhow::Result<String> {
    let store = Store::new(places);
    let address = store
        .running_server()
        .context("no server is running; `helve serve` starts one")?;
    let key = store.browser_key()?;
    Ok(format!("{}/sign-in?key={key}", address.public))
}

/// A server that listens on every address is called at the loopback one.
fn reachable(mut address: SocketAddr) -> SocketAddr {
    match address.ip() {
        IpAddr::V4(Ipv4Addr::UNSPECIFIED) => address.set_ip(Ipv4Addr::LOCALHOST.into()),
        IpAddr::V6(Ipv6Addr::UNSPECIFIED) => address.set_ip(Ipv6Addr::LOCALHOST.into()),
        _ => {}
    }
    address
}

/// Tells whoever runs the server of a failure that no request is waiting to hear of.
fn report(error: &impl ToString) {
    let message = error.to_string();
    let message = helve_protocol::printable(&message);
    // With standard error closed, there is nobody to tell.
    let _ = writeln!(std::io::stderr(), "helve: {message}");
}
