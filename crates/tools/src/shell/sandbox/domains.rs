//! Which hosts the sandbox's settings and the `WebFetch(domain:)` rules open or bar.

use helve_policy::{Behavior, Policy, Rule, domain_matches};
use helve_tool_api::Agent;

pub(crate) struct Domains {
    policy: Policy,
    allowed: Vec<String>,
    denied: Vec<String>,
    /// The hosts that allow rules name.
    ruled: Vec<String>,
    only_managed: bool,
}

impl Domains {
    pub(crate) fn of(host: &Agent) -> Self {
        let (config, policy) = (host.config(), host.policy());
        let only_managed = config.managed_says(|it| it.sandbox.network.allow_managed_domains_only);
        let counts = |label: &str| {
            !only_managed || config.managed_layers().any(|layer| layer.label == label)
        };

        let denied = config.settings().sandbox.network.denied_domains.clone();
        let layers = config.layers().iter().filter(|layer| counts(&layer.label));
        let allowed = layers.flat_map(|it| it.settings().sandbox.network.allowed_domains.clone());
        let lists = policy
            .rules()
            .iter()
            .filter(|it| it.behavior == Behavior::Allow && counts(&it.source.label));
        let domain = |text: &String| {
            let rule = Rule::parse(text)
                .ok()
                .filter(|rule| rule.tool() == "WebFetch")?;
            Some(rule.specifier()?.strip_prefix("domain:")?.to_owned())
        };
        let ruled = lists
            .flat_map(|list| &list.rules)
            .filter_map(domain)
            .collect();
        Self {
            allowed: allowed.collect(),
            denied,
            ruled,
            only_managed,
            policy,
        }
    }

    /// Why nobody may open this host.
    pub(crate) fn bar(&self, host: &str) -> Option<&'static str> {
        let is_unlisted = self.only_managed && !self.lists(host);
        self.denies(host)
            .or(is_unlisted.then_some("managed settings allow only the hosts that they list"))
    }

    pub(super) fn denies(&self, host: &str) -> Option<&'static str> {
        if self.denied.iter().any(|pattern| matches(pattern, host)) {
            Some("it is in sandbox.network.deniedDomains")
        } else if self.policy.decide_host(host) == Some(Behavior::Deny) {
            Some("a WebFetch(domain:) rule denies it")
        } else {
            None
        }
    }

    /// A wildcard is not enough, since anyone who owns a name can point it anywhere.
    pub(crate) fn opens_private(&self, host: &str) -> bool {
        self.ruled.iter().any(|pattern| names(pattern, host))
    }

    /// Whether it is reached with no question.
    pub(super) fn allows(&self, host: &str) -> bool {
        self.lists(host) && self.policy.decide_host(host) != Some(Behavior::Ask)
    }

    /// Whether a list has this very host, and not by a wildcard.
    pub(super) fn names(&self, host: &str) -> bool {
        self.allowed
            .iter()
            .chain(&self.ruled)
            .any(|pattern| names(pattern, host))
    }

    fn lists(&self, host: &str) -> bool {
        self.allowed
            .iter()
            .chain(&self.ruled)
            .any(|pattern| matches(pattern, host))
    }
}

fn matches(pattern: &str, host: &str) -> bool {
    domain_matches(
        pattern.trim_matches(['[', ']']),
        host.trim_matches(['[', ']']),
    )
}

fn names(pattern: &str, host: &str) -> bool {
    !pattern.contains('*') && matches(pattern, host)
}
