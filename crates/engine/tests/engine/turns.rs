//! The loop and the gate.

use std::time::Duration;

use helve_protocol::{
    Answer, Command, Delivery, Dequeued, Event, Prompt, Refusal, Response, TurnEnd,
};
use tokio::time::Instant;

use crate::probe::Deed;
use crate::rig::{Rig, call, call_start, prompt, question, say, to_the_end, turn_end, until};

#[tokio::test(start_paused = true)]
async fn reads_run_side_by_side_and_changes_in_order() {
    let deeds = [
        (Deed::Read, "a"),
        (Deed::Read, "b"),
        (Deed::Change, "c"),
        (Deed::Change, "d"),
        (Deed::Read, "e"),
    ];
    let rig = Rig::new([deeds.map(|(deed, name)| call(deed, name)).concat()]);
    let mut client = rig.start();
    let started = Instant::now();
    client.handle.send(prompt("Go."));
    assert_eq!(turn_end(&mut client).await.answer, "Done.");
    assert_eq!(started.elapsed().as_secs(), 40);
    assert_eq!(rig.probe.runs(), ["a", "b", "c", "d", "e"]);
}

#[tokio::test(start_paused = true)]
async fn each_request_starts_with_the_last() {
    let rig = Rig::new([
        call(Deed::ShortTask, "job"),
        call(Deed::Change, "a"),
        say("So."),
    ]);
    let mut client = rig.start();
    client.handle.send(prompt("First."));
    client.handle.send(prompt("Second."));
    client.handle.send(Command::Finish);
    to_the_end(&mut client).await;
    let mut resumed = rig.start();
    resumed.handle.send(prompt("Third."));
    turn_end(&mut resumed).await;

    let requests = rig.model.requests();
    assert_eq!(requests.len(), 5);
    for pair in requests.windows(2) {
        assert!(pair[1].starts_with(&pair[0]), "{pair:#?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_declined_call_does_not_run_whoever_makes_it() {
    let rig = Rig::new([
        call(Deed::Ask, "main"),
        call(Deed::Delegate, "helper"),
        call(Deed::Ask, "sub"),
    ]);
    let mut client = rig.start();
    client.handle.send(prompt("Go."));
    for is_subagents in [false, true] {
        let asked = question(&mut client).await;
        assert_eq!(asked.agent.is_some(), is_subagents);
        client.handle.send(Command::Answer {
            question: asked.id,
            answer: Answer::deny("No-thanks."),
        });
    }
    assert_eq!(turn_end(&mut client).await.denials.len(), 1);
    assert_eq!(rig.probe.runs(), ["helper"]);
    assert!(rig.model.last_heard().contains("No-thanks."));
}

#[tokio::test(start_paused = true)]
async fn a_call_that_ignores_an_interrupt_is_dropped() {
    let rig = Rig::new([[call(Deed::Hang, "stuck"), call(Deed::Change, "next")].concat()]);
    let mut client = rig.start();
    client.handle.send(prompt("Go."));
    call_start(&mut client, "stuck").await;
    let interrupted = Instant::now();
    client.handle.send(Command::Interrupt);
    assert_eq!(turn_end(&mut client).await.end, TurnEnd::Interrupted);
    assert_eq!(interrupted.elapsed(), Duration::from_secs(3));
    assert_eq!(rig.probe.runs(), ["stuck"]);
}

#[tokio::test(start_paused = true)]
async fn a_tasks_report_wakes_an_idle_session() {
    let rig = Rig::new([call(Deed::ShortTask, "job"), say("Started.")]);
    let mut client = rig.start();
    client.handle.send(prompt("Go."));
    assert_eq!(turn_end(&mut client).await.answer, "Started.");
    assert_eq!(turn_end(&mut client).await.prompt_id, None);
    assert!(rig.model.last_heard().contains("report of job"));
}

#[tokio::test(start_paused = true)]
async fn queued_prompts_join_wait_or_are_taken_back() {
    let rig = Rig::new([call(Deed::Change, "a")]);
    let mut client = rig.start();
    client.handle.send(prompt("Go."));
    call_start(&mut client, "a").await;
    let unwanted = Prompt::new(say("Unwanted."));
    let withdraw = Command::Withdraw(unwanted.id);
    client.handle.send(Command::Prompt(unwanted));
    client.handle.send(prompt("Later."));
    client.handle.send(Command::Prompt(Prompt {
        delivery: Delivery::Soonest,
        ..Prompt::new(say("Sooner."))
    }));
    assert_eq!(
        client.handle.request(withdraw.clone()).await,
        Ok(Response::Done)
    );
    assert_eq!(
        client.handle.request(withdraw).await,
        Err(Refusal::NotQueued)
    );
    let is_withdrawal = |event| {
        matches!(
            event,
            Event::Dequeued {
                why: Dequeued::Withdrawn,
                ..
            }
        )
        .then_some(())
    };
    until(&mut client, is_withdrawal).await;
    assert_eq!(client.view.queue.len(), 2);

    turn_end(&mut client).await;
    let heard = rig.model.requests()[1]
        .iter()
        .map(|it| format!("{it:?}"))
        .collect::<String>();
    assert!(heard.contains("Sooner.") && !heard.contains("Later."));
    turn_end(&mut client).await;
    let heard = rig.model.last_heard();
    assert!(heard.contains("Later.") && !heard.contains("Unwanted."));
    assert_eq!(client.view.queue, []);
}

#[tokio::test(start_paused = true)]
async fn the_queue_has_an_end() {
    let rig = Rig::new([call(Deed::Hang, "stuck")]);
    let mut client = rig.start();
    client.handle.send(prompt("Go."));
    call_start(&mut client, "stuck").await;
    for _ in 0..10_000 {
        client.handle.request(prompt("More.")).await.unwrap();
    }
    assert_eq!(
        client.handle.request(prompt("More.")).await,
        Err(Refusal::Busy)
    );
}

#[tokio::test(start_paused = true)]
async fn an_interrupt_stops_the_input_before_it_and_no_other() {
    let rig = Rig::new([call(Deed::Change, "a")]);
    let mut client = rig.start();
    client.handle.send(prompt("First."));
    call_start(&mut client, "a").await;
    client.handle.send(Command::Interrupt);
    client.handle.send(prompt("Second."));
    client.handle.send(Command::Interrupt);
    for _ in 0..2 {
        assert_eq!(turn_end(&mut client).await.end, TurnEnd::Interrupted);
    }

    let withdrawn = prompt("Third.");
    client.handle.send(withdrawn.clone());
    client.handle.send(Command::Interrupt);
    client
        .handle
        .send(Command::Withdraw(withdrawn.input_id().unwrap()));
    client.handle.send(prompt("Fourth."));
    assert_eq!(turn_end(&mut client).await.end, TurnEnd::Completed);
}
