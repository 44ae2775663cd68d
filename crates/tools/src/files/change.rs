//! What Edit and Write share: what the model knows of a file, and saving a new version of it.

use helve_policy::{Call, Verdict};
use helve_protocol::{AbsPath, Access, Change, ChangeKind, Detail};
use helve_tool_api::{Context, Output, Plan, ToolError, blocking, hunks};
use serde_json::Value;
use xxhash_rust::xxh3::xxh3_64;

use super::{load, real, seen_with};

/// A file as it is now.
pub(super) struct Existing {
    pub(super) bytes: Vec<u8>,
    pub(super) knowledge: Knowledge,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Knowledge {
    Unread,
    Partial,
    /// It has changed since the model read it.
    Outdated,
    Current,
}

impl Existing {
    pub(super) fn load(path: &AbsPath, context: &Context) -> Result<Option<Self>, ToolError> {
        let Some(bytes) = load(path).map_err(|error| refusal(path, error))? else {
            return Ok(None);
        };
        let knowledge = match context.host.seen(&real(path)) {
            None => Knowledge::Unread,
            Some(seen) if seen.partial => Knowledge::Partial,
            Some(seen) if seen.digest == xxh3_64(&bytes) => Knowledge::Current,
            Some(_) => Knowledge::Outdated,
        };
        Ok(Some(Self { bytes, knowledge }))
    }
}

impl Knowledge {
    pub(super) fn read_first(self, path: &AbsPath) -> ToolError {
        refusal(
            path,
            match self {
                Self::Partial => {
                    "you have seen only its first page. Read the part that you need with `offset` and `limit` first"
                }
                Self::Outdated => "it has changed since you read it. Read it again first",
                Self::Unread | Self::Current => {
                    "you have not read it in this conversation. Read it first"
                }
            },
        )
    }
}

/// A new version of a file, not yet saved.
pub(super) struct Proposal {
    pub(super) bytes: Vec<u8>,
    pub(super) change: Change,
    pub(super) message: String,
    /// Whether the model can be taken to know all of the new version.
    pub(super) is_known: bool,
}

pub(super) fn plan(path: &AbsPath, context: &Context) -> Plan {
    Plan::new(context.show(path), [Access::Write(path.clone())])
}

pub(super) async fn preview(
    path: &AbsPath,
    context: &Context,
    propose: impl FnOnce(&Context) -> Result<Proposal, ToolError> + Send + 'static,
) -> Result<Detail, ToolError> {
    let owned = context.clone();
    match blocking(move || propose(&owned)).await {
        Ok(proposal) => Ok(Detail::Change(proposal.change)),
        Err(error) if reads_freely(path, context) => Err(error),
        // The error would tell the model about a file that it may not read.
        Err(_) => Ok(Detail::None),
    }
}

pub(super) async fn save(
    context: &Context,
    propose: impl FnOnce(&Context) -> Result<Proposal, ToolError> + Send + 'static,
) -> Result<Output, ToolError> {
    let context = context.clone();
    blocking(move || {
        let Proposal {
            bytes,
            change,
            message,
            is_known,
        } = propose(&context)?;
        let path = change.file_path.clone();
        helve_process::replace_file(&path, &bytes, &context.workspace().places.recovery_dir())
            .map_err(|error| refusal(&path, error))?;
        let seen = is_known.then(|| seen_with(&path, &bytes));
        Ok(Output {
            seen,
            touched: Some(path),
            ..Output::text(message).with_detail(Detail::Change(change))
        })
    })
    .await
}

/// Whether Read is on offer and would show this file without asking.
pub(super) fn reads_freely(path: &AbsPath, context: &Context) -> bool {
    let call = Call {
        tool: "Read",
        input: &Value::Null,
        accesses: &[Access::Read(path.clone())],
        hook_allows: false,
    };
    context.host.offers("Read") && context.host.policy().decide(&call).verdict == Verdict::Allow
}

pub(super) fn may_skip_reading(path: &AbsPath, context: &Context) -> bool {
    context.host.edits_unread_files() && reads_freely(path, context)
}

pub(super) fn refusal(path: &AbsPath, cause: impl std::fmt::Display) -> ToolError {
    format!("{path} was not changed: {cause}.").into()
}

/// `old` is `None` for a new file.
pub(super) fn describe(path: &AbsPath, old: Option<&str>, new: &str) -> Change {
    let kind = if old.is_some() {
        ChangeKind::Update
    } else {
        ChangeKind::Create
    };
    Change {
        r#type: kind,
        file_path: path.clone(),
        structured_patch: hunks(old.unwrap_or_default(), new),
    }
}
