//! A page's text, in the order that it is drawn. A PDF seldom holds spaces or line ends, so they
//! are worked out from the gaps between glyphs.

use std::collections::HashSet;

use hayro::hayro_interpret::font::{Glyph, GlyphRun};
use hayro::hayro_interpret::hayro_cmap::{BfString, WritingMode};
use hayro::hayro_interpret::{
    BlendMode, ClipPath, Context, Device, DrawMode, DrawProps, Image, ImageDrawProps,
    InterpreterCache, InterpreterSettings, SoftMask, TransformExt, interpret_page,
};
use hayro::hayro_syntax::object::{self, Dict};
use hayro::hayro_syntax::page::Page;
use hayro::kurbo::{Affine, BezPath, Point, Rect, Vec2};
use unicode_normalization::UnicodeNormalization;

/// Glyphs are drawn in thousandths of an em.
const EM: f64 = 1000.0;
/// Gaps, in ems.
const WORD_GAP: f64 = 0.15;
const LINE_GAP: f64 = 0.6;
const PARAGRAPH_GAP: f64 = 1.9;

pub(crate) fn extract<'a>(page: &'a Page<'a>, cache: &InterpreterCache<'a>) -> String {
    let (width, height) = page.render_dimensions();
    let bounds = Rect::new(0.0, 0.0, width.into(), height.into());
    let transform = page.initial_transform(true).to_kurbo();
    let mut context = Context::new(
        transform,
        bounds,
        cache,
        page.xref(),
        InterpreterSettings::default(),
    );
    let mut collector = TextCollector {
        bounds,
        ..TextCollector::default()
    };
    interpret_page(page, &mut context, &mut collector);
    collector.text.trim_end().to_owned()
}

#[derive(Default)]
struct TextCollector {
    bounds: Rect,
    text: String,
    /// Where the last glyph ended, and its size.
    last_glyph: Option<(Point, f64)>,
    /// Bold type is often faked by drawing twice in one place.
    drawn: HashSet<(u32, i64, i64)>,
    /// For each open span of marked content, the text that it says its glyphs stand for.
    spans: Vec<Option<String>>,
}

impl TextCollector {
    fn add_glyph(&mut self, glyph: &Glyph<'_>, place: Affine, is_vertical: bool) {
        let start = place * Point::ZERO;
        let width = advance(glyph);
        let (step, direction) = match is_vertical {
            true => (Point::new(0.0, -EM), Point::new(0.0, -EM)),
            false => (Point::new(width, 0.0), Point::new(EM, 0.0)),
        };
        let em = place * direction - start;
        let spot = (
            glyph.char_code(),
            start.x.round() as i64,
            start.y.round() as i64,
        );
        // In tiny print, neighbours round to one spot.
        let is_repeat = !self.drawn.insert(spot) && (place * step - start).length() > 1.0;
        if is_repeat || !self.bounds.inflate(1.0, 1.0).contains(start) {
            return;
        }
        // A span's text stands for all of its glyphs, so the first takes it and the rest add none.
        let stated = self.spans.iter_mut().flatten().next().map(std::mem::take);
        let text = stated.unwrap_or_else(|| match glyph.as_unicode() {
            Some(BfString::Char(c)) => c.into(),
            Some(BfString::String(text)) => text,
            None => char::REPLACEMENT_CHARACTER.into(),
        });
        if !text.is_empty() {
            self.separate(start, em);
        }
        self.last_glyph = Some((place * step, em.length()));
        for c in text.chars() {
            match c {
                // Ligatures, and radicals that share a glyph with an ideograph, would defeat a
                // search.
                '\u{fb00}'..='\u{fb06}' | '\u{2f00}'..='\u{2fd5}' => self.text.extend(c.nfkc()),
                _ if c.is_whitespace() => self.space(),
                _ if c.is_control() => {}
                _ => self.text.push(c),
            }
        }
    }

    /// Adds the space or line end that the gap before a glyph stands for.
    fn separate(&mut self, start: Point, em: Vec2) {
        let Some((end, last_size)) = self.last_glyph.filter(|_| !self.text.is_empty()) else {
            return;
        };
        let gap = (start - end) / em.length().max(last_size);
        let along = gap.dot(em.normalize());
        let across = gap.cross(em.normalize()).abs();
        if across > LINE_GAP {
            self.text.truncate(self.text.trim_end().len());
            self.text
                .push_str(if across > PARAGRAPH_GAP { "\n\n" } else { "\n" });
        } else if !(-1.0..WORD_GAP).contains(&along) {
            self.space();
        }
    }

    fn space(&mut self) {
        if self.text.ends_with(|c: char| !c.is_whitespace()) {
            self.text.push(' ');
        }
    }
}

fn advance(glyph: &Glyph<'_>) -> f64 {
    let width = match glyph {
        Glyph::Outline(glyph) => glyph.advance_width(),
        Glyph::Type3(glyph) => glyph.advance_width(),
    };
    width.map_or(EM / 2.0, f64::from)
}

/// A PDF's own strings are UTF-16 after a mark, and otherwise much like Windows-1252.
fn actual_text(properties: &Dict<'_>) -> Option<String> {
    let text = properties.get::<object::String<'_>>(b"ActualText".as_slice())?;
    let (decoded, ..) = encoding_rs::WINDOWS_1252.decode(text.as_bytes());
    Some(decoded.into_owned())
}

impl<'a> Device<'a> for TextCollector {
    fn draw_glyph_run(&mut self, run: &GlyphRun<'_, 'a>, props: DrawProps<'a>, _: &DrawMode) {
        let is_vertical = matches!(run.writing_mode(), WritingMode::Vertical);
        for glyph in run.glyphs() {
            self.add_glyph(glyph, props.transform * glyph.transform(), is_vertical);
        }
    }

    fn begin_marked_content(&mut self, _: &[u8], properties: Option<&Dict<'_>>) {
        self.spans.push(properties.and_then(actual_text));
    }

    fn end_marked_content(&mut self) {
        self.spans.pop();
    }

    fn draw_path(&mut self, _: &BezPath, _: DrawProps<'a>, _: &DrawMode) {}
    fn draw_image(&mut self, _: Image<'a, '_>, _: ImageDrawProps<'a>) {}
    fn push_clip_path(&mut self, _: &ClipPath) {}
    fn pop_clip(&mut self) {}
    fn push_transparency_group(&mut self, _: f32, _: Option<SoftMask<'a>>, _: BlendMode) {}
    fn pop_transparency_group(&mut self) {}
}
