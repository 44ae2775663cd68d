//! `helve serve`.

use std::net::SocketAddr;

use anyhow::Result;
use helve::launch::Launcher;
use helve_serve::Server;

use super::say;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The address and port to listen on
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:7465")]
    listen: SocketAddr,
    /// The address that people use, such as a TLS proxy's
    #[arg(long)]
    url: Option<String>,
    /// Print the link that signs a browser in to the running server
    #[arg(long, conflicts_with_all = ["listen", "url"])]
    link: bool,
}

pub(super) async fn run(args: Args, launcher: &Launcher) -> Result<u8> {
    if args.link {
        say(&helve_serve::sign_in_link(&launcher.places)?)?;
        return Ok(0);
    }
    let config = launcher.config()?;
    let supervisor = launcher.supervisor.clone();
    let server = Server::bind(args.listen, args.url.as_deref(), config, supervisor).await?;
    say(&format!(
        "Serving at {}\n`helve serve --link` prints the link that signs a browser in.",
        server.url()
    ))?;
    server.run().await?;
    Ok(0)
}
