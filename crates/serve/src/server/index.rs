//! The list of pages, files, routines and runs.

use std::sync::Arc;

use axum::extract::State;
use axum::response::Html;
use helve_tool_api::clip;
use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::Shared;
use crate::error::Result;
use crate::html::{document, escape};
use crate::store::{Item, Routine, Run, Store};

const MAX_RUNS: usize = 100;
const MAX_VERSION_LINKS: usize = 5;
const MAX_SUMMARY_CHARS: usize = 200;

pub(super) async fn show(State(shared): State<Arc<Shared>>) -> Result<Html<String>> {
    let form_key = shared.form_key.clone();
    let body = shared
        .store
        .off_thread(move |store| Ok(body(store, &form_key)));
    Ok(Html(document("helve", &body.await?)))
}

fn body(store: &Store, form_key: &str) -> String {
    let items = store.items();
    let (pages, files): (Vec<_>, Vec<_>) = items.iter().partition(|item| item.kind.is_page());
    let row = |item| item_row(item, form_key);
    [
        "<h1>helve</h1>".to_owned(),
        section("Pages", pages.into_iter().map(row)),
        section("Files", files.into_iter().map(row)),
        section("Routines", store.routines().iter().map(routine_row)),
        section("Runs", store.runs().iter().take(MAX_RUNS).map(run_row)),
    ]
    .concat()
}

fn section(title: &str, rows: impl Iterator<Item = String>) -> String {
    let rows: String = rows.map(|row| format!("<li>{row}</li>\n")).collect();
    if rows.is_empty() {
        format!("<h2>{title}</h2><p class=none>None yet.</p>")
    } else {
        format!("<h2>{title}</h2><ul class=rows>{rows}</ul>")
    }
}

fn item_row(item: &Item, form_key: &str) -> String {
    let id = &item.id;
    let title = escape(&item.title);
    let description = escape(&item.description);
    let mut facts = vec![when(item.updated)];
    for version in (1..item.version).rev().take(MAX_VERSION_LINKS) {
        facts.push(format!("<a href=\"/p/{id}?v={version}\">v{version}</a>"));
    }
    facts.push(match item.shared_path() {
        Some(path) => format!("<a href=\"/{path}\">shared link</a>"),
        None => "private".to_owned(),
    });
    let facts = facts.join(" · ");
    let will_share = item.share.is_none();
    let verb = if will_share { "Share" } else { "Revoke" };
    format!(
        "<div><a href=\"/p/{id}\">{title}</a>\
         <small>{description}</small><small>{facts}</small></div>\
         <form method=post action=\"/share/{id}?key={form_key}&amp;shared={will_share}\">\
         <button>{verb}</button></form>"
    )
}

fn routine_row(routine: &Routine) -> String {
    let name = escape(&routine.name);
    let repository = escape(&routine.repository);
    let next = match routine.next_run {
        Some(time) => format!("Next: {}", when(time)),
        None if routine.enabled => "Not scheduled".to_owned(),
        None => "Paused".to_owned(),
    };
    format!("<div><b>{name}</b><small>{repository}</small><small>{next}</small></div>")
}

fn run_row(run: &Run) -> String {
    let id = &run.id;
    let name = escape(&run.name);
    let summary = escape(clip(&run.summary, MAX_SUMMARY_CHARS));
    let status = format!("{:?}", run.status).to_lowercase();
    let mut facts = vec![when(run.created), run.trigger.clone()];
    facts.extend(run.branch.clone());
    let facts = escape(&facts.join(" · "));
    format!(
        "<div><a href=\"/runs/{id}\">{name}</a><small>{summary}</small><small>{facts}</small></div>\
         <span class={status}>{status}</span>"
    )
}

fn when(time: Timestamp) -> String {
    time.to_zoned_datetime(TimeZone::system())
        .strftime("%-d %b %Y, %H:%M %Z")
        .to_string()
}
