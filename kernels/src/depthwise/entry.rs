//! Macros that instantiate the depthwise tiles for an instruction set, and list them.

macro_rules! format_entry_point {
    ($features:tt $name:ident: $vector:ty, $format:ident) => {
        $crate::entry::entry_point!(
            $features $name[
                const WIDTH: usize, const STRIDE: usize, const NARROW: bool,
                const ROWS: usize, const VECTORS: usize, const PIXELS: usize
            ](strip: &$crate::depthwise::tile::Strip) = $crate::depthwise::tile::strip::<
                $vector, $crate::format::$format, WIDTH, STRIDE, NARROW, ROWS, VECTORS, PIXELS,
            >(strip)
        );
    };
}

/// Instantiates the tiles of every format. The parent module's table must have the same features.
macro_rules! entry_points {
    ($features:tt $vector:ty) => {
        use $crate::depthwise::Depthwise;
        use $crate::depthwise::entry::{families, format_entry_point};

        const _: () = assert!((concat! $features).eq_ignore_ascii_case(super::FEATURES));

        format_entry_point!($features f32_depthwise: $vector, F32);
        format_entry_point!($features f16_depthwise: $vector, F16);
        format_entry_point!($features int8_depthwise: $vector, Int8);
    };
}

/// Lists an entry point's depthwise families: the kernel rows that each takes, then its tiles as
/// rows x pixels x vectors, where the pixels count up by one and 0 vectors is part of one.
macro_rules! families {
    ($entry:ident, $format:ident: $(
        width $width:tt, stride $stride:tt: $rows:tt x [$($pixels:literal),+] x $vectors:tt;
    )+) => {{
        use $crate::depthwise::{Family, tile::ANY};
        Depthwise {
            lanes: super::LANES,
            storage: $crate::epilogue::Storage::of::<$crate::format::$format>(),
            families: &[$(Family {
                width: $width,
                stride: $stride,
                rows: $rows,
                vectors: $vectors,
                fewest_pixels: [$($pixels),+][0],
                tiles: &[$($entry::<
                    $width, $stride, { $vectors == 0 },
                    $rows, { if $vectors == 0 { 1 } else { $vectors } }, $pixels,
                >),+],
            }),+],
        }
    }};
    // Narrower elements crowd no cache sets, and their loads cost more, so fewer families do.
    ($entry:ident, $format:ident) => {
        families! { $entry, $format:
            width 3, stride 1: 2 x [3, 4] x 1;
            width 3, stride 2: 2 x [3, 4] x 1;
            width 5, stride 1: 1 x [4, 5, 6, 7] x 1;
            width 5, stride 2: 1 x [4, 5, 6, 7] x 1;
            width ANY, stride 1: 1 x [4, 5, 6, 7] x 1;
            width ANY, stride ANY: 1 x [1, 2, 3, 4] x 1;
            width ANY, stride ANY: 1 x [1] x 0;
        }
    };
}

pub(crate) use {entry_points, families, format_entry_point};
