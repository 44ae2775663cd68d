//! The first process in a jail. It bridges a loopback port to helve's proxy, and runs the command.

use std::collections::BTreeMap;
use std::error::Error;
use std::io::{self, Write};
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream};
use std::os::unix::net::UnixStream;
use std::process::{Command, ExitCode};
use std::thread;

use nix::libc;
use nix::sys::wait::{WaitStatus, wait};
use seccompiler::{BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp};
use seccompiler::{SeccompCondition, SeccompFilter, SeccompRule};

use super::{ALLOW_SOCKETS, PROXY_SOCKET};

pub(crate) const ROLE: &str = super::INIT;

pub(crate) fn run() -> ExitCode {
    supervise().map(ExitCode::from).unwrap_or_else(|error| {
        let _ = writeln!(
            io::stderr(),
            "helve's sandbox could not start the command: {error}"
        );
        ExitCode::from(126)
    })
}

fn supervise() -> Result<u8, Box<dyn Error>> {
    let mut args = std::env::args_os().skip(1);
    let (sockets, program) = args.next().zip(args.next()).ok_or("no command was given")?;
    // The bridge's threads have no filter, so the command must not be able to trace them.
    nix::sys::prctl::set_dumpable(false)?;
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let address = listener.local_addr()?;
    thread::Builder::new().spawn(move || {
        for client in listener.incoming().flatten() {
            let _ = thread::Builder::new().spawn(move || bridge(&client));
        }
    })?;
    if sockets != ALLOW_SOCKETS {
        forbid_local_sockets()?;
    }

    let mut command = Command::new(program);
    for (name, scheme) in [
        ("HTTP_PROXY", "http"),
        ("HTTPS_PROXY", "http"),
        ("ALL_PROXY", "socks5h"),
    ] {
        let proxy = format!("{scheme}://{address}");
        command.env(name, &proxy).env(name.to_lowercase(), proxy);
    }
    let id = command.args(args).spawn()?.id().cast_signed();
    loop {
        match wait()? {
            WaitStatus::Exited(pid, code) if pid.as_raw() == id => return Ok(code as u8),
            WaitStatus::Signaled(pid, signal, _) if pid.as_raw() == id => {
                return Ok(128 + signal as u8);
            }
            _ => {}
        }
    }
}

fn bridge(mut client: &TcpStream) -> io::Result<()> {
    let proxy = &UnixStream::connect(PROXY_SOCKET)?;
    client.set_nodelay(true)?;
    thread::scope(|scope| {
        thread::Builder::new().spawn_scoped(scope, move || {
            let _ = io::copy(&mut { client }, &mut { proxy });
            proxy.shutdown(Shutdown::Write)
        })?;
        let _ = io::copy(&mut { proxy }, &mut client);
        client.shutdown(Shutdown::Write)
    })
}

/// A read-only mount does not stop a connection to a socket on it, such as Docker's or systemd's. The
/// filter holds for this thread and for what it starts.
fn forbid_local_sockets() -> Result<(), Box<dyn Error>> {
    /// x86-64 answers to each call under a second number too.
    const X32: i64 = 0x4000_0000;
    let family = |family: i32| {
        SeccompRule::new(vec![SeccompCondition::new(
            0,
            SeccompCmpArgLen::Dword,
            SeccompCmpOp::Eq,
            family as u64,
        )?])
    };
    let kind = |kind: i32| {
        let without_flags = SeccompCmpOp::MaskedEq(0xf);
        SeccompRule::new(vec![SeccompCondition::new(
            1,
            SeccompCmpArgLen::Dword,
            without_flags,
            kind as u64,
        )?])
    };
    let mut rules = BTreeMap::new();
    for offset in [0, X32] {
        rules.insert(
            libc::SYS_socket + offset,
            vec![family(libc::AF_UNIX)?, family(libc::AF_VSOCK)?],
        );
        // One of a pair of these can still send to any address.
        rules.insert(
            libc::SYS_socketpair + offset,
            vec![kind(libc::SOCK_DGRAM)?, kind(libc::SOCK_RAW)?],
        );
        // It can make sockets with no system call.
        rules.insert(libc::SYS_io_uring_setup + offset, Vec::new());
    }
    let refusal = SeccompAction::Errno(libc::EPERM as u32);
    let filter = SeccompFilter::new(
        rules,
        SeccompAction::Allow,
        refusal,
        std::env::consts::ARCH.try_into()?,
    )?;
    Ok(seccompiler::apply_filter(&BpfProgram::try_from(filter)?)?)
}
