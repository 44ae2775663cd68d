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
        let is_strict = matches!(event, HookEvent::FileChanged | HookEvent::StopFailure);
        let plain = if is_strict { "_|" } else { "_|-, " };
        let kind = match text.trim() {
            "" | "*" => Kind::All,
            text if text
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || plain.contains(c)) =>
            {
                Kind::Names
            }
            text => Kind::Pattern(regress::Regex::new(text)?),
        };
        Ok(Self {
            text: text.trim().to_owned(),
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
