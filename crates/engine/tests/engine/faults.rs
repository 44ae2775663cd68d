//! A panic costs only the work that it happens in.

use helve_protocol::{EndReason, Event, TaskStatus, TurnEnd};

use crate::probe::Deed;
use crate::rig::{Rig, call, prompt, say, turn_end, until};

#[tokio::test(start_paused = true)]
async fn a_panic_in_a_tool_fails_that_call() {
    let calls = [
        call(Deed::Panic, "a"),
        call(Deed::PanicInPlan, "b"),
        call(Deed::Read, "c"),
    ];
    let rig = Rig::new([calls.concat()]);
    let mut client = rig.start();
    client.handle.send(prompt("Go."));
    assert_eq!(turn_end(&mut client).await.end, TurnEnd::Completed);
    assert_eq!(rig.probe.runs(), ["a", "c"]);
    let heard = rig.model.last_heard();
    assert!(
        heard.contains("the probe broke") && heard.contains("no plan"),
        "{heard}"
    );
}

#[tokio::test(start_paused = true)]
async fn a_panic_in_a_task_fails_that_task_and_the_session_can_end() {
    let rig = Rig::new([call(Deed::PanickingTask, "job"), say("Started.")]);
    let mut client = rig.start();
    client.handle.send(prompt("Go."));
    let status = until(&mut client, |event| match event {
        Event::TaskEnded { status, .. } => Some(status),
        _ => None,
    })
    .await;
    assert_eq!(status, TaskStatus::Failed);
    turn_end(&mut client).await;
    assert!(rig.model.last_heard().contains("the task broke"));
    assert_eq!(client.view.tasks, []);
    client.handle.quit(EndReason::Other).await;
}
