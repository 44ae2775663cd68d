//! The one process that serves pages and runs routines.

mod guard;
mod index;
mod log;
mod routes;
mod runner;
mod viewer;

use std::fs::File;
use std::io::Write;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, ensure};
use helve_config::{Config, Places};
use helve_process::Supervisor;
use jiff::Timestamp;
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::Notify;
use url::Url;

use crate::api::secret;
use crate::store::{Address, Store};

/// A sleeping machine stops timers but not the calendar, so the clock is read again this often.
const LONGEST_NAP: Duration = Duration::from_secs(30);

pub struct Server {
    listener: TcpListener,
    shared: Arc<Shared>,
    _claim: File,
}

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
        let mut local = listens_on;
        if local.ip().is_unspecified() {
            local.set_ip(if local.is_ipv4() {
                Ipv4Addr::LOCALHOST.into()
            } else {
                Ipv6Addr::LOCALHOST.into()
            });
        }
        let local = format!("http://{local}");
        let public = Url::parse(url.unwrap_or(&local)).context("--url is not an address")?;
        ensure!(
            matches!(public.scheme(), "http" | "https") && public.path() == "/",
            "--url must be http://HOST or https://HOST, with no path"
        );
        let (token, browser_key, form_key) = (
            store.off_thread(Store::token).await?,
            store.off_thread(Store::browser_key).await?,
            secret(),
        );
        store.off_thread(Store::mark_interrupted).await?;
        store.announce(&Address {
            local,
            public: public.origin().ascii_serialization(),
        })?;
        let changed = Notify::new();
        let shared = Shared {
            store,
            config,
            supervisor,
            listens_on,
            public,
            token,
            browser_key,
            form_key,
            changed,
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
        let (mut terminate, mut interrupt) = (
            signal(SignalKind::terminate())?,
            signal(SignalKind::interrupt())?,
        );
        tokio::select! {
            served = axum::serve(self.listener, routes::all(&self.shared)).into_future() => served?,
            () = keep_time(&self.shared) => {}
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
    Ok(format!(
        "{}/sign-in?key={}",
        address.public,
        store.browser_key()?
    ))
}

async fn keep_time(shared: &Arc<Shared>) {
    let mut running = tokio::task::JoinSet::new();
    loop {
        let next = shared
            .store
            .off_thread(|store| store.queue_due(Timestamp::now()))
            .await
            .inspect_err(complain);
        while let Ok(Some(run)) = shared
            .store
            .off_thread(Store::start_next)
            .await
            .inspect_err(complain)
        {
            running.spawn(runner::carry_out(shared.clone(), run));
        }
        let until = |time: Timestamp| {
            Duration::try_from(time.duration_since(Timestamp::now())).unwrap_or_default()
        };
        tokio::select! {
            () = tokio::time::sleep(next.ok().flatten().map_or(LONGEST_NAP, until).min(LONGEST_NAP)) => {}
            () = shared.changed.notified() => {}
            Some(_) = running.join_next() => {}
        }
    }
}

fn complain(error: &impl ToString) {
    let _ = writeln!(
        std::io::stderr(),
        "helve: {}",
        helve_protocol::printable(&error.to_string())
    );
}
