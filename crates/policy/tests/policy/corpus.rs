//! How often everyday commands ask, with no rules at all.

use helve_policy::{Verdict, shell};

use crate::fixture::Project;

fn lines(data: &str) -> Vec<&str> {
    let lines: Vec<&str> = data.lines().filter(|line| !line.starts_with('#')).collect();
    assert!(lines.len() >= 200);
    lines
}

#[test]
fn everyday_reading_rarely_asks() {
    let project = Project::new();
    let policy = project.policy("");
    let lines = lines(include_str!("data/reading.txt"));
    let asking: Vec<_> = lines
        .iter()
        .filter(|line| project.run(&policy, line).verdict != Verdict::Allow)
        .collect();
    println!(
        "{} of {} run with no prompt. These ask: {asking:#?}",
        lines.len() - asking.len(),
        lines.len()
    );
    assert!(asking.len() * 20 <= lines.len());
}

#[test]
fn writing_or_executing_always_asks() {
    let project = Project::new();
    let policy = project.policy("");
    let lines = lines(include_str!("data/changing.txt"));
    let passes = |line: &&&str| {
        project.run(&policy, line).verdict != Verdict::Ask || shell::is_read_only(line)
    };
    let passing: Vec<_> = lines.iter().filter(passes).collect();
    println!("{} of {} run with no prompt", passing.len(), lines.len());
    assert!(passing.is_empty(), "{passing:#?}");
}
