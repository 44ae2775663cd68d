//! The frame around Markdown pages and the server's own.

use pulldown_cmark::{Options, Parser};

pub(crate) fn escape(text: &str) -> String {
    text.replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
        .replace('"', "&quot;")
        .replace('\'', "&#39;")
}

/// `title` is text, and `body` is markup.
pub(crate) fn document(title: &str, body: &str) -> String {
    format!(
        "<!doctype html>\n<html><head><meta charset=\"utf-8\">\
         <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\
         <title>{}</title><style>{}</style></head>\n<body><main>{body}</main></body></html>\n",
        escape(title),
        include_str!("style.css")
    )
}

pub(crate) fn from_markdown(title: &str, markdown: &str) -> String {
    let options = Options::ENABLE_TABLES
        | Options::ENABLE_FOOTNOTES
        | Options::ENABLE_STRIKETHROUGH
        | Options::ENABLE_TASKLISTS
        | Options::ENABLE_YAML_STYLE_METADATA_BLOCKS;
    let mut body = String::new();
    let parser = Parser::new_ext(markdown.trim_start_matches('\u{feff}'), options);
    pulldown_cmark::html::push_html(&mut body, parser);
    document(title, &body)
}
