use helve_protocol::HookEvent;

pub(crate) struct Matcher {
    text: String,
    kind: Kind,
}

enum Kind {
    All,
    Names,
    /// In JavaScript's syntax, which is what users' settings are written in.
    Pattern(regress::Regex),
}

impl Matcher {
    pub(crate) fn new(text: &str, event: HookEvent) -> Result<Self, regress::Error> {
        let text = text.trim();
        // For these two events, any other sign makes the matcher a pattern.
        let is_strict = matches!(event, HookEvent::FileChanged | HookEvent::StopFailure);
        let signs = if is_strict { "_|" } else { "_|-, " };
        let is_plain = |c: char| c.is_ascii_alphanumeric() || signs.contains(c);
        let kind = match text {
            "" | "*" => Kind::All,
            _ if text.chars().all(is_plain) => Kind::Names,
            _ => Kind::Pattern(regress::Regex::new(text)?),
        };
        Ok(Self {
            text: text.to_owned(),
            kind,
        })
    }

    pub(crate) fn text(&self) -> &str {
        if matches!(self.kind, Kind::All) {
            "*"
        } else {
            &self.text
        }
    }

    pub(crate) fn fits(&self, subject: &str) -> bool {
        match &self.kind {
            Kind::All => true,
            Kind::Names => self
                .text
                .split(['|', ','])
                .any(|name| name.trim() == subject),
            Kind::Pattern(pattern) => pattern.find(subject).is_some(),
        }
    }
}
