//! Keeping an address that a model chose away from this machine and its networks.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use helve_protocol::Env;
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use reqwest::{ClientBuilder, Url};

use crate::{ClientError, client_builder, proxy_for};

#[derive(Debug, thiserror::Error)]
#[error(
    "{host} is not on the public internet (it leads to {address}); the user can open it with the \
     allow rule WebFetch(domain:{host})"
)]
pub struct PrivateAddress {
    pub host: String,
    pub address: IpAddr,
}

/// False for loopback, private, link-local, shared, multicast and reserved addresses, which is
/// where clouds keep their metadata services, and for IPv6 addresses that carry one of those.
pub fn is_public(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(address) => is_public_v4(address),
        IpAddr::V6(address) => is_public_v6(address),
    }
}

fn is_public_v4(address: Ipv4Addr) -> bool {
    let is_special = match address.octets() {
        // "This network", multicast and reserved.
        [0 | 224.., ..] => true,
        // Shared address space, protocol assignments and benchmarking.
        [100, 64..=127, ..] | [192, 0, 0, _] | [198, 18 | 19, ..] => true,
        // Azure's platform address, which lies in a public block.
        octets => octets == [168, 63, 129, 16],
    };
    !(is_special
        || address.is_loopback()
        || address.is_private()
        || address.is_link_local()
        || address.is_documentation())
}

fn is_public_v6(address: Ipv6Addr) -> bool {
    match address.segments() {
        // NAT64 and 6to4.
        [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => {
            is_public_v4((u32::from(high) << 16 | u32::from(low)).into())
        }
        // Teredo and other protocols' blocks, and documentation.
        [0x2001, ..0x200 | 0xdb8, ..] => false,
        // Global unicast.
        [first, ..] => (0x2000..0x4000).contains(&first),
    }
}

/// The address that `host` spells out, if it is no name.
pub fn literal_address(host: &str) -> Option<IpAddr> {
    host.trim_matches(['[', ']']).parse().ok()
}

pub async fn resolve(host: &str, port: u16) -> io::Result<Vec<SocketAddr>> {
    let name = host.trim_matches(['[', ']']);
    Ok(tokio::net::lookup_host((name, port)).await?.collect())
}

/// One private address among a name's is enough to refuse it.
pub fn require_public(
    host: &str,
    addresses: impl IntoIterator<Item = IpAddr>,
) -> Result<(), PrivateAddress> {
    match addresses.into_iter().find(|&address| !is_public(address)) {
        Some(address) => Err(PrivateAddress {
            host: host.to_owned(),
            address,
        }),
        None => Ok(()),
    }
}

/// As [`client_builder`], but the client connects to `url`'s host only at public addresses. They
/// are checked as it connects, so a name that changes its answer gains nothing.
pub async fn public_client_builder(url: &Url, env: &Env) -> Result<ClientBuilder, ClientError> {
    let host = url.host_str().unwrap_or_default();
    require_public(host, literal_address(host))?;
    if proxy_for(url, env).is_some() {
        // The proxy resolves the name itself, and may know names that this machine does not.
        match resolve(host, 0).await {
            Ok(addresses) => require_public(host, addresses.iter().map(SocketAddr::ip))?,
            Err(error) => tracing::debug!(host, %error, "the name is left to the proxy"),
        }
    }
    Ok(client_builder(url, env)?.dns_resolver(PublicOnly(host.to_owned())))
}

/// Guards one host. Any other name that the client looks up is its proxy's, which may well be
/// private.
struct PublicOnly(String);

impl Resolve for PublicOnly {
    fn resolve(&self, name: Name) -> Resolving {
        let is_guarded = name.as_str().eq_ignore_ascii_case(&self.0);
        Box::pin(async move {
            let addresses = resolve(name.as_str(), 0).await?;
            if is_guarded {
                require_public(name.as_str(), addresses.iter().map(SocketAddr::ip))?;
            }
            Ok(Box::new(addresses.into_iter()) as Addrs)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_public_internet_is_public() {
        let private = "0.0.0.0 0.1.2.3 10.0.0.1 100.64.0.1 100.100.100.200 127.0.0.1 127.255.0.9 \
            168.63.129.16 169.254.169.254 172.16.0.1 172.31.255.255 192.0.0.192 192.168.1.1 \
            198.18.0.1 203.0.113.5 224.0.0.1 255.255.255.255 :: ::1 ::10.0.0.1 ::ffff:127.0.0.1 \
            ::ffff:169.254.169.254 64:ff9b::a00:1 64:ff9b:1::1 2002:c0a8:101:: 2001::1 2001:db8::1 \
            fc00::1 fd00:ec2::254 fe80::1 fec0::1 ff02::1";
        let public = "1.1.1.1 100.63.255.255 100.128.0.0 172.15.255.255 172.32.0.0 223.255.255.255 \
            ::ffff:1.1.1.1 64:ff9b::101:101 2002:101:101:: 2001:4860::1 2606:4700::1";
        for (list, expected) in [(private, false), (public, true)] {
            for address in list.split_whitespace() {
                assert_eq!(is_public(address.parse().unwrap()), expected, "{address}");
            }
        }
    }

    #[test]
    fn every_spelling_of_an_address_is_seen_through() {
        for host in [
            "2130706433",
            "0x7f.1",
            "0177.0.0.1",
            "127.1",
            "127.0.0.1.",
            "[::ffff:7f00:1]",
        ] {
            let url = Url::parse(&format!("ws://{host}/")).unwrap();
            assert!(
                require_public(host, literal_address(url.host_str().unwrap())).is_err(),
                "{host}"
            );
        }
    }
}
