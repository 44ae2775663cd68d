//! The list of pages, files, routines and runs.

use std::sync::Arc;

use axum::extract::State;
use axum::response::Html;
use helve_tool_api::clip;
use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::Shared;
use crate::api::Result;
use crate::html::{document, escape};
use crate::store::{Item, Routine, Run};

const MAX_RUNS: usize = 100;
const MAX_VERSION_LINKS: usize = 5;

pub(super) async fn show(State(shared): State<Arc<Shared>>) -> Result<Html<String>> {
    let (items, routines, runs) = shared
        .store
        .off_thread(|store| Ok((store.items(), store.routines(), store.runs())))
        .await?;
    let items = |pages| {
        items
            .iter()
            .filter(move |item| item.kind.is_page() == pages)
    };
    let body = [
        "<h1>helve</h1>".to_owned(),
        section(
            "Pages",
            items(true).map(|item| item_row(item, &shared.form_key)),
        ),
        section(
            "Files",
            items(false).map(|item| item_row(item, &shared.form_key)),
        ),
        section("Routines", routines.iter().map(routine_row)),
        section("Runs", runs.iter().take(MAX_RUNS).map(run_row)),
    ];
    Ok(Html(document("helve", &body.concat())))
}

fn section(title: &str, rows: impl Iterator<Item = String>) -> String {
    match rows
        .map(|row| format!("<li>{row}</li>\n"))
        .collect::<String>()
    {
        rows if rows.is_empty() => format!("<h2>{title}</h2><p class=none>None yet.</p>"),
        rows => format!("<h2>{title}</h2><ul class=rows>{rows}</ul>"),
    }
}

fn item_row(item: &Item, form_key: &str) -> String {
    let id = &item.id;
    let mut facts = vec![when(item.updated)];
    facts.extend(
        (1..item.version)
            .rev()
            .take(MAX_VERSION_LINKS)
            .map(|v| format!("<a href=\"/p/{id}?v={v}\">v{v}</a>")),
    );
    facts.push(item.shared_path().map_or("private".to_owned(), |path| {
        format!("<a href=\"/{path}\">shared link</a>")
    }));
    let (shared, verb) = if item.share.is_some() {
        (false, "Revoke")
    } else {
        (true, "Share")
    };
    format!(
        "<div><a href=\"/p/{id}\">{}</a><small>{}</small><small>{}</small></div>\
         <form method=post action=\"/share/{id}?key={form_key}&amp;shared={shared}\"><button>{verb}</button></form>",
        escape(&item.title),
        escape(&item.description),
        facts.join(" · ")
    )
}

fn routine_row(routine: &Routine) -> String {
    let next = match routine.next_run {
        Some(time) => format!("Next: {}", when(time)),
        None if routine.enabled => "Not scheduled".to_owned(),
        None => "Paused".to_owned(),
    };
    let (name, repository) = (escape(&routine.name), escape(&routine.repository));
    format!("<div><b>{name}</b><small>{repository}</small><small>{next}</small></div>")
}

fn run_row(run: &Run) -> String {
    let status = format!("{:?}", run.status).to_lowercase();
    let facts: Vec<_> = [when(run.created), run.trigger.clone()]
        .into_iter()
        .chain(run.branch.clone())
        .collect();
    format!(
        "<div><a href=\"/runs/{}\">{}</a><small>{}</small><small>{}</small></div><span class={status}>{status}</span>",
        run.id,
        escape(&run.name),
        escape(clip(&run.summary, 200)),
        escape(&facts.join(" · "))
    )
}

fn when(time: Timestamp) -> String {
    time.to_zoned_datetime(TimeZone::system())
        .strftime("%-d %b %Y, %H:%M %Z")
        .to_string()
}
