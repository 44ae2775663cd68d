//! `/permissions`: listing, adding and removing rules.

use helve_protocol::{
    Command, Destination, PermissionChange, PermissionUpdate, Report, RuleBehavior, RuleInfo,
};

use super::App;
use crate::action::Action;
use crate::dialog::{Field, Item, Picker};

impl App {
    pub(super) fn pick_rule(&mut self, report: &Report) {
        let known = report.rules.iter().map(rule_item);
        let new = [RuleBehavior::Allow, RuleBehavior::Ask, RuleBehavior::Deny].map(new_rule_item);
        self.open(Picker::new("Permission rules", known.chain(new)).searchable());
    }
}

fn rule_item(info: &RuleInfo) -> Item {
    let RuleInfo {
        behavior,
        rule,
        source,
        origin,
    } = info;
    let label = format!("{} {rule}", verb(*behavior));
    let action = match *origin {
        Some(destination) => {
            let change = PermissionChange::RemoveRules {
                rules: vec![rule.as_str().into()],
                behavior: *behavior,
            };
            let choices = [
                Item::new("Remove it", [update_rules(change, destination)]),
                Item::new("Keep it", []),
            ];
            Action::open(Picker::new(format!("{label}, from {source}"), choices))
        }
        None => Action::error(format!(
            "{rule} comes from {source}, which helve does not change."
        )),
    };
    Item::new(label, [action]).note(source)
}

fn new_rule_item(behavior: RuleBehavior) -> Item {
    let verb = verb(behavior);
    let title = format!(
        "A rule to {verb}, such as Bash(npm test *). It goes in .claude/settings.local.json."
    );
    let add = move |rule: String| {
        if rule.is_empty() {
            return Vec::new();
        }
        let change = PermissionChange::AddRules {
            rules: vec![rule.as_str().into()],
            behavior,
        };
        vec![update_rules(change, Destination::LocalSettings)]
    };
    let field = Field::new(&title, "", add);
    Item::new(format!("New {verb} rule…"), [Action::open(field)])
}

/// Makes the change, and then opens the list again.
fn update_rules(change: PermissionChange, destination: Destination) -> Action {
    let update = PermissionUpdate {
        change,
        destination,
    };
    let list_again = Action::Run("permissions".to_owned());
    Action::SendThen(Command::UpdatePermissions(update), Box::new(list_again))
}

fn verb(behavior: RuleBehavior) -> &'static str {
    match behavior {
        RuleBehavior::Allow => "allow",
        RuleBehavior::Ask => "ask",
        RuleBehavior::Deny => "deny",
    }
}
