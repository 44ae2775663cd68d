use std::io::Write;

use helve::{Access, Answer, Context, Output, Plan, Session, Tool, ToolError, async_trait};

struct Weather;

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Input {
    city: String,
}

#[async_trait]
impl Tool for Weather {
    type Input = Input;

    fn name(&self) -> &str {
        "Weather"
    }

    fn description(&self) -> &str {
        "Gives a city's weather."
    }

    async fn plan(&self, input: &Input, _: &Context) -> Result<Plan, ToolError> {
        Ok(Plan::new(&input.city, [Access::Opaque]))
    }

    async fn run(&self, input: Input, _: &Context) -> Result<Output, ToolError> {
        Ok(Output::text(format!("It is raining in {}.", input.city)))
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let decide = |question: &helve::Question| match question.call.name.as_str() {
        "Weather" => Answer::allow(),
        _ => Answer::deny("Only Weather may run."),
    };
    let mut session = Session::builder()
        .tool(Weather)
        .on_question(decide)
        .start(".")?;
    let turn = session
        .prompt("Do I need an umbrella in Bergen?", |_| {})
        .await?;
    session.close().await;
    Ok(writeln!(
        std::io::stdout(),
        "{}\n{}",
        turn.answer,
        turn.end
    )?)
}
