//! The log is the whole truth.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use helve_protocol::{Command, EndReason, Input, Refusal, text_of};
use helve_transcript::Entry;

use crate::probe::Deed;
use crate::rig::{Rig, allow, call, call_start, prompt, question, to_the_end, tool_use, turn_end};

/// A session that has had some of everything.
async fn eventful_session() -> Rig {
    let rig = Rig::new([
        [
            call(Deed::ShortTask, "short"),
            call(Deed::EndlessTask, "endless"),
        ]
        .concat(),
        [call(Deed::Read, "read"), call(Deed::Change, "change")].concat(),
        call(Deed::Ask, "asked"),
    ]);
    let mut client = rig.start();
    client.handle.send(prompt("Prompt-one."));
    call_start(&mut client, "change").await;
    client.handle.send(prompt("Prompt-two."));
    client
        .handle
        .send(Command::call(tool_use(Deed::Change, "own"), true));
    let asked = question(&mut client).await;
    client.handle.send(allow(&asked));
    for _ in 0..3 {
        turn_end(&mut client).await;
    }
    client.handle.quit(EndReason::Other).await;
    assert_eq!(
        rig.probe.runs(),
        ["short", "endless", "read", "change", "asked", "own"]
    );
    rig
}

async fn resume_and_finish(before: &Rig, entries: &[Entry]) -> Rig {
    let rig = before.cut_to(entries);
    let mut client = rig.start();
    client.handle.send(prompt("Where were we?"));
    client.handle.send(Command::Finish);
    to_the_end(&mut client).await;
    rig
}

/// Checks a resumed session against the entries that it was given.
#[track_caller]
fn check(entries: &[Entry], resumed: &Rig) {
    let heard = resumed.model.last_heard();
    let context = format!("after {:?}, the model heard {heard}", entries.last());
    let mut waiting = HashMap::new();
    let mut started = HashSet::new();
    for entry in entries {
        match entry {
            Entry::Queued {
                input: Input::Prompt(prompt),
            } if prompt.typed.starts_with("Prompt") => {
                assert_eq!(
                    heard.matches(&text_of(&prompt.content)).count(),
                    1,
                    "{context}"
                );
            }
            Entry::TaskStarted { task } => {
                let reports = heard.matches(&format!("report of {}", task.id)).count();
                let deaths = heard
                    .matches(&format!("task {} (a job) was cut off", task.id))
                    .count();
                assert_eq!(reports + deaths, 1, "{context}");
            }
            Entry::TaskEnded { summary, .. } => assert!(heard.contains(summary), "{context}"),
            Entry::Asked { question, .. } => {
                waiting.insert(question.id, question.call.id.clone());
            }
            Entry::Settled { question } => {
                waiting.remove(question);
            }
            Entry::CallStarted { id, .. } => {
                started.insert(id.clone());
            }
            _ => {}
        }
    }
    let waiting: HashSet<_> = waiting.into_values().collect();
    let owed: Vec<_> = waiting.difference(&started).cloned().collect();
    assert_eq!(resumed.probe.runs(), owed, "{context}");
}

#[tokio::test(start_paused = true)]
async fn a_log_cut_after_any_entry_loses_nothing_and_repeats_nothing() {
    let rig = eventful_session().await;
    let entries = rig.log.entries();
    assert!(entries.len() > 30, "{entries:#?}");
    for length in 1..=entries.len() {
        let cut = &entries[..length];
        check(cut, &resume_and_finish(&rig, cut).await);
    }
}

#[tokio::test(start_paused = true)]
async fn nor_does_a_second_kill_in_the_midst_of_recovery() {
    let rig = eventful_session().await;
    let entries = rig.log.entries();
    let asked = entries
        .iter()
        .position(|entry| matches!(entry, Entry::Asked { .. }))
        .unwrap();
    let recovered = resume_and_finish(&rig, &entries[..=asked])
        .await
        .log
        .entries();
    for length in asked + 1..=recovered.len() {
        let cut = &recovered[..length];
        check(cut, &resume_and_finish(&rig, cut).await);
    }
}

#[tokio::test(start_paused = true)]
async fn a_waiting_question_is_asked_again_and_an_old_answer_approves_nothing() {
    let before = Rig::new([call(Deed::Ask, "a")]);
    let mut killed = before.start();
    killed.handle.send(prompt("Go."));
    let old = question(&mut killed).await;

    let rig = before.cut_to(&before.log.entries());
    let mut client = rig.start();
    client.handle.send(prompt("Go on."));
    let new = question(&mut client).await;
    assert_eq!(new.call, old.call);
    assert_eq!(
        client.handle.request(allow(&old)).await,
        Err(Refusal::NoSuchQuestion)
    );
    assert_eq!(rig.probe.runs(), [""; 0]);
    client.handle.send(allow(&new));
    turn_end(&mut client).await;
    assert_eq!(rig.probe.runs(), ["a"]);
}

#[tokio::test(start_paused = true)]
async fn a_restored_prompt_waits_in_sight_until_the_user_is_heard_from() {
    let before = Rig::new([call(Deed::Change, "a")]);
    let mut killed = before.start();
    killed.handle.send(prompt("Go."));
    call_start(&mut killed, "a").await;
    killed.handle.request(prompt("Queued.")).await.unwrap();

    let rig = before.cut_to(&before.log.entries());
    let mut client = rig.start();
    assert_eq!(client.view.queue.len(), 1);
    assert_eq!(client.view.history, killed.view.history);
    tokio::time::sleep(Duration::from_secs(3600)).await;
    assert_eq!(rig.model.requests().len(), 0);

    let next = prompt("Next.");
    client.handle.send(next.clone());
    assert_eq!(turn_end(&mut client).await.prompt_id, next.input_id());
    assert_eq!(rig.model.requests().len(), 1);
    let heard = rig.model.last_heard();
    assert!(heard.find("Queued.").unwrap() < heard.find("Next.").unwrap());
}

#[tokio::test(start_paused = true)]
async fn a_prompt_that_is_sent_twice_runs_once_and_its_cost_is_remembered() {
    let rig = Rig::new([]);
    let twice = prompt("Once.");
    let mut client = rig.start();
    client.handle.send(twice.clone());
    assert_eq!(
        client.handle.request(twice.clone()).await,
        Err(Refusal::Duplicate)
    );
    turn_end(&mut client).await;
    client.handle.quit(EndReason::Other).await;

    let mut resumed = rig.start();
    assert_eq!(resumed.handle.request(twice).await, Err(Refusal::Duplicate));
    resumed.handle.send(prompt("Again."));
    assert_eq!(turn_end(&mut resumed).await.earlier_cost_usd, 0.25);
    assert_eq!(rig.model.last_heard().matches("Once.").count(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_session_that_has_been_taken_over_changes_nothing_more() {
    let rig = Rig::new([call(Deed::Ask, "a")]);
    let mut client = rig.start();
    client.handle.send(prompt("Go."));
    let asked = question(&mut client).await;
    rig.log.take_over();
    client.handle.send(allow(&asked));
    to_the_end(&mut client).await;
    assert_eq!(rig.probe.runs(), [""; 0]);
}
