//! The sites that are fetched with no question.

/// Exact names, of reference sites whose request logs no stranger can read. A site that serves its
/// users' own pages or redirects would let a fetch carry data out.
const HOSTS: &str = "code.claude.com docs.claude.com platform.claude.com modelcontextprotocol.io \
    agentclientprotocol.com developer.mozilla.org doc.rust-lang.org docs.rs docs.python.org go.dev \
    pkg.go.dev nodejs.org www.typescriptlang.org en.cppreference.com docs.oracle.com \
    kotlinlang.org docs.swift.org learn.microsoft.com www.php.net docs.ruby-lang.org react.dev \
    vuejs.org angular.dev nextjs.org docs.djangoproject.com flask.palletsprojects.com \
    fastapi.tiangolo.com numpy.org pandas.pydata.org docs.pytorch.org www.postgresql.org \
    www.sqlite.org dev.mysql.com redis.io kubernetes.io docs.docker.com docs.aws.amazon.com \
    git-scm.com man7.org www.rfc-editor.org";

pub(super) fn is_documentation(host: &str) -> bool {
    HOSTS
        .split_whitespace()
        .any(|known| known.eq_ignore_ascii_case(host))
}
