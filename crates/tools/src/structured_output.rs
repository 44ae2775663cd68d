use boon::{Compiler, SchemaIndex, Schemas, SchemeUrlLoader};
use helve_tool_api::{Agent, Context, Output, Plan, Tool, ToolError, Traits, async_trait, clip};
use serde_json::{Value, json};

const LOCATION: &str = "urn:helve:answer";
/// A tool's input is always an object, so any other kind of answer travels under this key.
const WRAPPER: &str = "value";

/// Takes the turn's answer as a value that fits the user's JSON Schema.
pub struct StructuredOutput {
    schema: Value,
    schemas: Schemas,
    index: SchemaIndex,
}

/// Why a value is not a JSON Schema.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct InvalidSchema(String);

impl StructuredOutput {
    pub fn new(schema: Value) -> Result<Self, InvalidSchema> {
        let mut compiler = Compiler::new();
        // A loader with no schemes, so that `$ref` reads no file.
        compiler.use_loader(Box::new(SchemeUrlLoader::new()));
        let invalid = |error| InvalidSchema(format!("{error:#}"));
        compiler
            .add_resource(LOCATION, schema.clone())
            .map_err(invalid)?;
        let mut schemas = Schemas::new();
        let index = compiler.compile(LOCATION, &mut schemas).map_err(invalid)?;
        Ok(Self {
            schema,
            schemas,
            index,
        })
    }

    fn is_wrapped(&self) -> bool {
        self.schema["type"] != "object"
    }
}

#[async_trait]
impl Tool for StructuredOutput {
    type Input = Value;

    fn name(&self) -> &str {
        "StructuredOutput"
    }

    fn description(&self) -> &str {
        include_str!("structured_output.md")
    }

    fn traits(&self) -> Traits {
        Traits {
            gives_answer: true,
            ..Traits::default()
        }
    }

    fn suits(&self, agent: &Agent) -> bool {
        agent.is_main()
    }

    fn own_schema(&self) -> Option<Value> {
        let mut schema = self.schema.clone();
        if !self.is_wrapped() {
            return Some(schema);
        }
        // References start at the root, so the definitions move there.
        let definitions =
            ["$defs", "definitions"].map(|key| schema.as_object_mut()?.shift_remove_entry(key));
        let mut wrapper =
            json!({ "type": "object", "properties": { WRAPPER: schema }, "required": [WRAPPER] });
        wrapper
            .as_object_mut()?
            .extend(definitions.into_iter().flatten());
        Some(wrapper)
    }

    async fn plan(&self, _: &Value, _: &Context) -> Result<Plan, ToolError> {
        Ok(Plan::default())
    }

    async fn run(&self, input: Value, _: &Context) -> Result<Output, ToolError> {
        let value = if self.is_wrapped() {
            input.get(WRAPPER).cloned().unwrap_or(input)
        } else {
            input
        };
        if let Err(error) = self.schemas.validate(&value, self.index) {
            return Err(ToolError(format!(
                "That does not fit the schema: {}",
                clip(&error.to_string(), 4000)
            )));
        }
        Ok(Output {
            final_value: Some(value),
            ..Output::text("Accepted.")
        })
    }
}
