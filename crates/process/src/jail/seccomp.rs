//! The system calls that a confined command may not make.

use std::collections::BTreeMap;

use nix::libc;
use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition,
    SeccompFilter, SeccompRule,
};

/// x86-64 answers to each call under a second number too.
const X32_OFFSET: i64 = 0x4000_0000;
/// The rest of a socket's type is flags.
const SOCKET_TYPE_MASK: u64 = 0xf;

/// A read-only mount does not stop a connection to a socket on it, such as Docker's or systemd's.
/// The filter holds for this thread and for what it starts.
pub(super) fn forbid_local_sockets() -> Result<(), seccompiler::Error> {
    let mut forbidden = BTreeMap::new();
    for offset in [0, X32_OFFSET] {
        let local = vec![family_is(libc::AF_UNIX)?, family_is(libc::AF_VSOCK)?];
        forbidden.insert(libc::SYS_socket + offset, local);
        // One of a pair of these can still send to any address.
        let connectionless = vec![type_is(libc::SOCK_DGRAM)?, type_is(libc::SOCK_RAW)?];
        forbidden.insert(libc::SYS_socketpair + offset, connectionless);
        // io_uring can make sockets with no system call. With no rule, every call matches.
        forbidden.insert(libc::SYS_io_uring_setup + offset, Vec::new());
    }
    let refusal = SeccompAction::Errno(libc::EPERM as u32);
    let architecture = std::env::consts::ARCH.try_into()?;
    let filter = SeccompFilter::new(forbidden, SeccompAction::Allow, refusal, architecture)?;
    seccompiler::apply_filter(&BpfProgram::try_from(filter)?)
}

fn family_is(family: i32) -> Result<SeccompRule, BackendError> {
    argument_rule(0, SeccompCmpOp::Eq, family)
}

fn type_is(socket_type: i32) -> Result<SeccompRule, BackendError> {
    argument_rule(1, SeccompCmpOp::MaskedEq(SOCKET_TYPE_MASK), socket_type)
}

fn argument_rule(index: u8, test: SeccompCmpOp, value: i32) -> Result<SeccompRule, BackendError> {
    let condition = SeccompCondition::new(index, SeccompCmpArgLen::Dword, test, value as u64)?;
    SeccompRule::new(vec![condition])
}
