//! `ShareOnboardingGuide`.

use helve_tool_api::{Context, NoInput, Output, Plan, Tool, ToolError, Traits, async_trait};

use super::artifact::{Artifact, Input, publish, set_shared};
use crate::client::Client;

pub(super) struct ShareOnboardingGuide;

fn guide(context: &Context) -> Input {
    let root = context.root();
    let project = root.file_name().unwrap_or_default().display();
    Input::publishing(root.join("ONBOARDING.md"), format!("Onboarding: {project}"))
}

#[async_trait]
impl Tool for ShareOnboardingGuide {
    type Input = NoInput;

    fn name(&self) -> &str {
        "ShareOnboardingGuide"
    }

    fn description(&self) -> &str {
        "Publishes the ONBOARDING.md at the project's root, and returns a link that teammates can \
         open. Write the file first. Calling this again updates the page behind the same link."
    }

    fn traits(&self) -> Traits {
        Traits::DEFERRED
    }

    async fn plan(&self, _: &NoInput, context: &Context) -> Result<Plan, ToolError> {
        Artifact.plan(&guide(context), context).await
    }

    async fn run(&self, _: NoInput, context: &Context) -> Result<Output, ToolError> {
        let client = Client::find(context).await?;
        let id = publish(&guide(context), &client).await?.id;
        set_shared(id, true, &client).await
    }
}
