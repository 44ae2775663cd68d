//! Workflows that are kept under a name, and `/workflows`.

use std::fs;
use std::sync::Arc;

use helve_config::Config;
use helve_files::read_text;
use helve_protocol::{AbsPath, CommandInfo};
use helve_tool_api::{Agent, Context, Output, SlashCommands, ToolError, async_trait, clip};
use helve_workflow::Script;

use super::journal::RunFolder;

const MAX_RUNS_SHOWN: usize = 10;

pub(crate) struct SavedWorkflows(pub Arc<Config>);

/// By the name that it runs under. Of two with one name, the nearer comes first.
fn all(config: &Config) -> Vec<(String, Script)> {
    let (places, sources) = (config.places(), &config.request.sources);
    if !sources.discovery || config.settings().tools.disable_workflows {
        return Vec::new();
    }
    let top = places.checkout.as_ref().unwrap_or(&places.project);
    let in_project = places
        .project
        .ancestors()
        .take_while(|folder| sources.project && folder.starts_with(top));
    let own = in_project
        .map(|folder| folder.join(".claude"))
        .chain(sources.user.then(|| places.claude_dir.clone()));
    let of_plugins = config
        .plugins()
        .iter()
        .map(|plugin| (format!("{}:", plugin.name), plugin.root.clone()));
    let mut found = Vec::new();
    for (prefix, folder) in own.map(|folder| (String::new(), folder)).chain(of_plugins) {
        let entries = fs::read_dir(folder.join("workflows"))
            .into_iter()
            .flatten()
            .flatten();
        let mut files: Vec<_> = entries
            .filter_map(|entry| AbsPath::new(entry.path()))
            .collect();
        files.retain(|file| file.extension().is_some_and(|extension| extension == "js"));
        files.sort();
        for file in files {
            match super::load(&file) {
                Ok(script) => found.push((format!("{prefix}{}", script.meta.name), script)),
                Err(why) => config.warn(format!("{}: {why}", places.show(&file))),
            }
        }
    }
    found
}

pub(super) fn find(name: &str, config: &Config) -> Result<Script, ToolError> {
    let found = all(config)
        .into_iter()
        .find(|(other, _)| other == name.trim_start_matches('/'));
    found
        .map(|(_, script)| script)
        .ok_or_else(|| format!("There is no saved workflow {}.", clip(name, 100)).into())
}

#[async_trait]
impl SlashCommands for SavedWorkflows {
    fn list(&self) -> Vec<CommandInfo> {
        let command = |name: &str, argument_hint: &str, description: &str| CommandInfo {
            name: name.to_owned(),
            description: description.to_owned(),
            argument_hint: argument_hint.to_owned(),
        };
        let saved = all(&self.0)
            .into_iter()
            .map(|(name, script)| command(&name, "[args]", &script.meta.description));
        saved
            .chain([command(
                "workflows",
                "[stop|resume|save RUN]",
                "Show workflow runs",
            )])
            .collect()
    }

    async fn expand(
        &self,
        name: &str,
        arguments: &str,
        context: &Context,
    ) -> Option<Result<Output, ToolError>> {
        let agent = &context.agent;
        if name != "workflows" {
            find(name, &agent.config()).ok()?;
            let wish = format!(
                "Start the saved workflow \"{name}\" with the Workflow tool. Pass what the user wrote after its name, if anything, as `args`."
            );
            return Some(Ok(Output::text(wish)));
        }
        let answer = match *arguments.split_whitespace().collect::<Vec<_>>() {
            [] => Ok(overview(agent)),
            ["resume", id] => {
                return Some(Ok(Output::text(format!(
                    "Call Workflow with resumeFromRunId \"{id}\"."
                ))));
            }
            ["stop", id] => agent
                .tasks()
                .stop(id)
                .await
                .map(|_| format!("Stopped {id}."))
                .ok_or(format!("{id} is not running.").into()),
            ["save", id] => save(id, agent),
            _ => Err("/workflows takes stop, resume or save, and then a run's ID.".into()),
        };
        Some(answer.map(|text| Output {
            ends_turn: true,
            ..Output::text(text)
        }))
    }
}

fn overview(agent: &Agent) -> String {
    let line = |folder: &RunFolder| {
        let state = if agent.tasks().list().iter().any(|task| task.id == folder.id) {
            "running: "
        } else {
            ""
        };
        let progress = read_text(&folder.progress(), 64).unwrap_or_default();
        let latest = progress.lines().next_back().unwrap_or("started");
        Some(format!(
            "{}  {}  {state}{latest}\n",
            folder.id,
            folder.launch()?.name
        ))
    };
    match RunFolder::all(agent)
        .iter()
        .filter_map(line)
        .take(MAX_RUNS_SHOWN)
        .collect::<String>()
    {
        lines if lines.is_empty() => "No workflow has run in this project.".to_owned(),
        lines => format!("{lines}/tasks follows a run live."),
    }
}

fn save(id: &str, agent: &Agent) -> Result<String, ToolError> {
    let (launch, places) = (RunFolder::find(id, agent)?.1, &agent.workspace().places);
    let folder = places.project.join(".claude/workflows");
    let file = folder.join(format!(
        "{}.js",
        launch.name.replace(|it: char| !it.is_alphanumeric(), "-")
    ));
    let write = || {
        fs::create_dir_all(&folder)?;
        helve_files::write_new(&file, launch.source.as_bytes())
    };
    write().map_err(|error| format!("Cannot save {}: {error}", places.show(&file)))?;
    Ok(format!(
        "Saved {}. /{} runs it.",
        places.show(&file),
        launch.name
    ))
}
