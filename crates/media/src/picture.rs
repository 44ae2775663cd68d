use std::io::Cursor;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use helve_protocol::{Block, MediaSource};
use image::codecs::jpeg::JpegEncoder;
use image::metadata::Orientation;
use image::{DynamicImage, ImageDecoder, ImageFormat, ImageReader, ImageResult, RgbImage};

/// The APIs' limit for a request with many pictures.
const MAX_SIDE: u32 = 2000;
const MAX_BYTES: usize = 500 * 1024;

pub struct Picture {
    pub block: Block,
    pub original_size: (u32, u32),
    pub size: (u32, u32),
}

/// The format is told from the bytes. Decoding is refused if it would take over 512 MiB.
pub fn prepare_picture(bytes: &[u8]) -> Result<Picture, String> {
    let format =
        image::guess_format(bytes).map_err(|_| "it is not a PNG, JPEG, GIF or WebP picture")?;
    prepare(bytes, format).map_err(|error| format!("the picture cannot be decoded: {error}"))
}

/// The same, from base64 that may be broken into lines.
pub fn prepare_encoded_picture(encoded: &str) -> Result<Picture, String> {
    let encoded: String = encoded.split_whitespace().collect();
    prepare_picture(
        &BASE64_STANDARD
            .decode(encoded)
            .map_err(|_| "it is not valid base64")?,
    )
}

fn prepare(bytes: &[u8], format: ImageFormat) -> ImageResult<Picture> {
    let reader = || ImageReader::with_format(Cursor::new(bytes), format);
    let orientation = reader().into_decoder()?.orientation()?;
    let mut image = reader().decode()?;
    image.apply_orientation(orientation);
    let original_size = (image.width(), image.height());
    let picture = |bytes: &[u8], format: ImageFormat, size| {
        let source = MediaSource::Base64 {
            media_type: format.to_mime_type().to_owned(),
            data: BASE64_STANDARD.encode(bytes),
        };
        Picture {
            block: Block::Image { source },
            original_size,
            size,
        }
    };
    if image.width().max(image.height()) > MAX_SIDE {
        image = image.thumbnail(MAX_SIDE, MAX_SIDE);
    } else if bytes.len() <= MAX_BYTES
        && orientation == Orientation::NoTransforms
        && format != ImageFormat::Gif
    {
        // A GIF may be animated, which some APIs refuse.
        return Ok(picture(bytes, format, original_size));
    }

    let mut encoded = Vec::new();
    if format != ImageFormat::Jpeg {
        image.write_to(Cursor::new(&mut encoded), ImageFormat::Png)?;
        if encoded.len() <= MAX_BYTES {
            return Ok(picture(
                &encoded,
                ImageFormat::Png,
                (image.width(), image.height()),
            ));
        }
    }
    loop {
        encoded.clear();
        JpegEncoder::new_with_quality(&mut encoded, 75).encode_image(&on_white(&image))?;
        if encoded.len() <= MAX_BYTES {
            return Ok(picture(
                &encoded,
                ImageFormat::Jpeg,
                (image.width(), image.height()),
            ));
        }
        image = image.thumbnail(
            image.width().div_ceil(4) * 3,
            image.height().div_ceil(4) * 3,
        );
    }
}

/// JPEG has no transparency, and dark text on none would vanish into black.
fn on_white(image: &DynamicImage) -> RgbImage {
    let rgba = image.to_rgba8();
    RgbImage::from_fn(rgba.width(), rgba.height(), |x, y| {
        let [red, green, blue, alpha] = rgba.get_pixel(x, y).0;
        let blend = |value: u8| 255 - (u16::from(255 - value) * u16::from(alpha) / 255) as u8;
        image::Rgb([red, green, blue].map(blend))
    })
}
