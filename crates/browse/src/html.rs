//! HTML as Markdown, without the menus and banners around the content.

use std::collections::HashMap;

use encoding_rs::Encoding;
use htmd::element_handler::{Context, HandlerResult, Handlers};
use htmd::node::Node;
use htmd::options::{BulletListMarker, Options};
use htmd::{Element, HtmlToMarkdown};
use reqwest::Url;

use crate::FetchError;

/// As deep as browsers build a page.
pub(crate) const MAX_DEPTH: usize = 512;
/// The parser looks through every open element at each tag, so this is checked before it runs.
const MAX_UNCLOSED_TAGS: usize = 10_000;
const HEAD_BYTES: usize = 16 * 1024;

const NEVER_CONTENT: &str = "head script style noscript template nav svg canvas iframe button \
    select dialog rustdoc-toolbar rustdoc-topbar";
const CONTAINERS: &str =
    "div span section header footer aside form ul ol li p a h1 h2 h3 img table";
const NEEDS_NO_END_TAG: &str = "area base br col dd dt embed hr img input li link meta option p \
    param path source tbody td th thead tr track wbr";
const BOILERPLATE_ROLES: [&str; 5] = ["navigation", "banner", "contentinfo", "search", "menu"];

/// What a `<meta>` tag says. It can be read only because the page is not UTF-16, whatever it
/// claims.
pub(crate) fn declared_encoding(body: &[u8]) -> Option<&'static Encoding> {
    let head = String::from_utf8_lossy(body.get(..HEAD_BYTES).unwrap_or(body));
    let declared = |node: &Node<'_>| match node.attr("charset").filter(|_| is(node, "meta")) {
        Some(label) => Encoding::for_label_no_replacement(label.as_bytes()),
        None => {
            let content = node.attr("http-equiv").and(node.attr("content"))?;
            crate::content::charset(&content.to_lowercase())
        }
    };
    let tree = HtmlToMarkdown::new().html_to_tree(&head).ok()?;
    let meta = tree.root().find(|node| declared(node).is_some())?;
    declared(&meta).map(Encoding::output_encoding)
}

pub(crate) fn to_markdown(html: &str, url: &Url) -> Result<String, FetchError> {
    if has_too_many_open_tags(html) {
        return Err(FetchError::TooDeep);
    }
    let tree = HtmlToMarkdown::new()
        .html_to_tree(html)
        .map_err(FetchError::undecodable)?;
    let root = tree.root();
    if is_deeper_than(&root, MAX_DEPTH) {
        return Err(FetchError::TooDeep);
    }
    let base = root
        .find(|node| is(node, "base"))
        .and_then(|base| url.join(&base.attr("href")?).ok());
    let converter = converter(base.unwrap_or_else(|| url.clone()));
    let convert = |node: &Node<'_>| converter.convert(node).map_err(FetchError::undecodable);
    let is_main =
        |node: &Node<'_>| is(node, "main") || node.attr("role").is_some_and(|role| role == "main");
    let mut content = match root.find(|node| is_main(node) && node.attr("hidden").is_none()) {
        Some(main) => convert(&main)?,
        None => String::new(),
    };
    if content.trim().is_empty() {
        content = convert(&root)?;
    }
    let title = root
        .find(|node| is(node, "title"))
        .map(|title| one_line(&text_of(&title)));
    Ok(match title.filter(|title| !title.is_empty()) {
        Some(title) => format!("Title: {title}\n\n{content}"),
        None => content,
    })
}

/// A fragment's words alone.
pub(crate) fn to_text(fragment: &str) -> String {
    let start: String = fragment.chars().take(1000).collect();
    HtmlToMarkdown::new()
        .html_to_tree(&start)
        .map_or(start, |tree| one_line(&text_of(&tree.root())))
}

fn converter(base: Url) -> HtmlToMarkdown {
    let bullet_list_marker = BulletListMarker::Dash;
    let options = Options {
        bullet_list_marker,
        ul_bullet_spacing: 1,
        ol_number_spacing: 1,
        ..Options::default()
    };
    // A later handler comes first, and falls back on the earlier ones.
    HtmlToMarkdown::builder()
        .options(options)
        .add_handler(
            vec!["a", "img"],
            move |handlers: &dyn Handlers, element: &Element<'_>| {
                link(handlers, element, &base).map(HandlerResult::from)
            },
        )
        .add_handler(vec!["pre"], |_: &dyn Handlers, element: &Element<'_>| {
            Some(code(element.node).into())
        })
        .add_handler(
            vec!["table"],
            |handlers: &dyn Handlers, element: &Element<'_>| {
                Some(table(handlers, element.node).into())
            },
        )
        .add_handler(
            CONTAINERS.split_whitespace().collect(),
            |handlers: &dyn Handlers, element: &Element<'_>| {
                if is_boilerplate(element.node) {
                    None
                } else {
                    handlers.fallback(element)
                }
            },
        )
        .skip_tags(NEVER_CONTENT.split_whitespace().collect())
        .build()
}

fn is_boilerplate(node: &Node<'_>) -> bool {
    let is_inside_content = || {
        let mut ancestors = std::iter::successors(node.parent(), Node::parent);
        ancestors.any(|ancestor| {
            is(&ancestor, "main") || is(&ancestor, "article") || is(&ancestor, "section")
        })
    };
    node.attr("hidden").is_some()
        || node
            .attr("aria-hidden")
            .is_some_and(|value| value == "true")
        || node
            .attr("role")
            .is_some_and(|role| BOILERPLATE_ROLES.contains(&&*role))
        || (is(node, "footer") && !is_inside_content())
}

/// Addresses are made whole, since a model cannot follow a relative one.
fn link(handlers: &dyn Handlers, element: &Element<'_>, base: &Url) -> Option<String> {
    let node = element.node;
    let is_image = element.tag == "img";
    let text = match is_image {
        true => one_line(&node.attr("alt")?),
        false => handlers.walk_children_content(node, element.context),
    };
    // Such marks are the links from a heading to itself.
    if matches!(text.trim(), "" | "§" | "¶" | "#" | "\\#") {
        return None;
    }
    let target = node
        .attr(if is_image { "src" } else { "href" })
        .filter(|target| !target.starts_with('#'));
    let target = target.and_then(|target| base.join(&target).ok());
    let is_followable = |url: &Url| matches!(url.scheme(), "http" | "https" | "mailto");
    let url = match target {
        Some(url) if is_followable(&url) && !element.context.literal => url,
        _ => return Some(text),
    };
    // A parenthesis would end the Markdown link.
    let url = url.as_str().replace('(', "%28").replace(')', "%29");
    let before = if text.starts_with(' ') { " " } else { "" };
    let after = if text.ends_with(' ') { " " } else { "" };
    let mark = if is_image { "!" } else { "" };
    Some(format!("{before}{mark}[{}]({url}){after}", one_line(&text)))
}

/// Highlighters wrap code in all manner of markup, none of which is part of it.
fn code(pre: &Node<'_>) -> String {
    let language = |node: Node<'_>| {
        let classes = node.attr("class")?;
        let named = |class: &str| {
            class
                .strip_prefix("language-")
                .or(class.strip_prefix("lang-"))
                .map(str::to_owned)
        };
        classes.split_whitespace().find_map(named)
    };
    let holders = [
        pre.find(|node| is(node, "code")),
        Some(pre.clone()),
        pre.parent(),
    ];
    let language = holders
        .into_iter()
        .flatten()
        .find_map(language)
        .unwrap_or_default();
    let text = text_of(pre);
    let longest_run = text
        .split(|c| c != '`')
        .map(str::len)
        .max()
        .unwrap_or_default();
    let fence = "`".repeat(longest_run.max(2) + 1);
    format!(
        "\n\n{fence}{language}\n{}\n{fence}\n\n",
        text.trim_matches('\n')
    )
}

/// Cells are not padded, which would cost tokens. A table that only lays out the page is read as
/// blocks.
fn table(handlers: &dyn Handlers, table: &Node<'_>) -> String {
    let rows = rows_of(table);
    let content = |cell: &Node<'_>| handlers.walk_children_content(cell, Context::BLOCK);
    let caption = children(table)
        .find(|part| is(part, "caption"))
        .as_ref()
        .map(content)
        .unwrap_or_default();
    let is_block =
        |node: &Node<'_>| matches!(node.tag_name(), Some("table" | "pre" | "h1" | "h2" | "h3"));
    let mut text = String::new();
    let mut cells = rows.iter().flatten();
    if cells.any(|cell| cell.find(is_block).is_some()) {
        for cell in rows.iter().flatten() {
            text.push_str(&content(cell));
            text.push_str("\n\n");
        }
        return format!("\n\n{caption}\n\n{text}");
    }
    let width = rows.iter().map(Vec::len).max().unwrap_or_default();
    text.push_str(caption.trim());
    text.push_str("\n\n");
    for (index, row) in rows.iter().enumerate() {
        for cell in row {
            let escaped = one_line(&content(cell)).replace('|', "\\|");
            text.push_str(&format!("| {escaped} "));
        }
        if index == 0 {
            // Markdown drops the cells that a row has beyond its header's.
            text.push_str(&"| ".repeat(width - row.len()));
            text.push_str("|\n");
            text.push_str(&"|---".repeat(width));
        }
        text.push_str("|\n");
    }
    format!("\n\n{}\n\n", text.trim())
}

/// The cells of each row that has any, whether or not the rows are in a `<tbody>` or its like.
fn rows_of<'a>(table: &Node<'a>) -> Vec<Vec<Node<'a>>> {
    let mut rows = Vec::new();
    for part in children(table) {
        if is(&part, "tr") {
            rows.push(part);
        } else {
            rows.extend(children(&part).filter(|row| is(row, "tr")));
        }
    }
    let is_cell = |node: &Node<'_>| is(node, "td") || is(node, "th");
    rows.iter()
        .map(|row| children(row).filter(is_cell).collect::<Vec<_>>())
        .filter(|cells| !cells.is_empty())
        .collect()
}

fn text_of(node: &Node<'_>) -> String {
    let tag = node.tag_name();
    let mut text = match (tag, node.text()) {
        (Some("br"), _) => "\n".to_owned(),
        (Some("button" | "script" | "style"), _) => String::new(),
        (None, Some(text)) => text.to_string(),
        _ => children(node).map(|child| text_of(&child)).collect(),
    };
    // Some highlighters put each line in one.
    if tag == Some("div") && !text.ends_with('\n') {
        text.push('\n');
    }
    text
}

fn children<'a>(node: &Node<'a>) -> impl Iterator<Item = Node<'a>> + use<'a> {
    std::iter::successors(node.first_child(), Node::next_sibling)
}

fn is(node: &Node<'_>, tag: &str) -> bool {
    node.tag_name() == Some(tag)
}

pub(crate) fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

fn is_deeper_than(node: &Node<'_>, levels: usize) -> bool {
    children(node).any(|child| levels == 0 || is_deeper_than(&child, levels - 1))
}

fn has_too_many_open_tags(html: &str) -> bool {
    let mut open_by_name = HashMap::<String, usize>::new();
    let mut total = 0;
    for tag in html.split('<').skip(1) {
        let Some(name) = name_needing_end_tag(tag) else {
            continue;
        };
        let open = open_by_name.entry(name.to_ascii_lowercase()).or_default();
        if !tag.starts_with('/') {
            *open += 1;
            total += 1;
        } else if *open > 0 {
            *open -= 1;
            total -= 1;
        }
        if total > MAX_UNCLOSED_TAGS {
            return true;
        }
    }
    false
}

/// `tag` is the text after a `<`.
fn name_needing_end_tag(tag: &str) -> Option<&str> {
    let name = tag
        .trim_start_matches('/')
        .split(['>', '/', ' ', '\t', '\r', '\n'])
        .next()?;
    let is_name = name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
    let mut exempt = NEEDS_NO_END_TAG.split_whitespace();
    (is_name && !exempt.any(|other| other.eq_ignore_ascii_case(name))).then_some(name)
}
