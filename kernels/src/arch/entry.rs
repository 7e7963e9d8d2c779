//! The macros that compile the generic kernels for an instruction set.
//!
//! A kernel is a function without generic parameters, because a symbol would not show those. Its
//! path names it in a profile: `avx2::f32_gemm::vectors_2::rows_6`. Its sizes are read from that
//! path, so the two agree. Every size is defined, but only those in a table are compiled.
//!
//! A back end defines its `TUNING`, and calls `kernels!` once. Most of the macros that it lists
//! there define a module whose `KERNELS` fill a field of the table.

/// The digit that follows `word` in `name`. `any` and `part` count as 0.
pub(super) const fn number(name: &str, word: &str) -> usize {
    let (start, rest) = name.split_at(word.len());
    if !start.eq_ignore_ascii_case(word) {
        return number(name.split_at(1).1, word);
    }
    match rest.as_bytes() {
        [b'_', digit @ b'1'..=b'9'] | [b'_', digit @ b'1'..=b'9', b'_', ..] => {
            (*digit - b'0') as usize
        }
        [b'_', b'a', b'n', b'y', ..] | b"_part" => 0,
        _ => panic!("a kernel's name has no such number"),
    }
}

/// Defines the vector `V`, and hands the features to each macro of a list.
///
/// The one string both compiles the kernels and, as `FEATURES`, decides whether their table is
/// usable.
macro_rules! kernels {
    ($features:tt $vector:ty; $($kind:ident!($($arguments:tt)*);)+) => {
        const FEATURES: &str = concat! $features;
        type V = $vector;

        $($kind!($features $($arguments)*);)+
    };
}

/// Defines one kernel, which is `$body` compiled with the features.
macro_rules! kernel {
    (
        [$($features:literal)?]
        $name:ident($($argument:ident: $type:ty),*) $(-> $result:ty)? = $body:expr
    ) => {
        $(#[target_feature(enable = $features)])?
        #[allow(unsafe_op_in_unsafe_fn, reason = "it has the contract of its body")]
        pub(super) unsafe fn $name($($argument: $type),*) $(-> $result)? {
            $body
        }
    };
}

/// Defines a kernel for each value of the constant `ROWS` or `PIXELS`, and lists them as `ALL`.
macro_rules! sizes {
    ($features:tt ROWS $arguments:tt = $body:expr) => {
        sizes!($features ROWS $arguments = $body,
            rows_1 rows_2 rows_3 rows_4 rows_5 rows_6 rows_7 rows_8);
    };
    ($features:tt PIXELS $arguments:tt = $body:expr) => {
        sizes!($features PIXELS $arguments = $body,
            pixels_1 pixels_2 pixels_3 pixels_4 pixels_5 pixels_6 pixels_7 pixels_8);
    };
    ($features:tt $size:ident $arguments:tt = $body:expr, $($name:ident)+) => {
        $(kernel!($features $name $arguments = {
            const $size: usize = $crate::arch::entry::number(stringify!($name), stringify!($size));
            $body
        });)+

        pub(super) const ALL: [unsafe fn $arguments; $crate::ops::sizes::LARGEST] = [$($name),+];
    };
}

/// Defines a GEMM kernel for each value of `ROWS` and `VECTORS`, and lists them as `ALL`.
macro_rules! gemm_tiles {
    ($features:tt $tile:expr) => {
        gemm_tiles!($features $tile, vectors_1 vectors_2 vectors_3 vectors_4);
    };
    ($features:tt $tile:expr, $($width:ident)+) => {
        $(mod $width {
            use super::*;

            const VECTORS: usize = $crate::arch::entry::number(stringify!($width), "vectors");

            sizes!($features ROWS(strip: &$crate::ops::gemm::tile::Strip) = $tile(strip));
        })+

        pub(crate) const ALL: $crate::ops::gemm::AllTiles = [$($width::ALL),+];
    };
}

/// The GEMM of a `Step` in some `TileSizes`, perhaps on another vector than the back end's. The
/// second form compiles a back end's own tile, and leaves it to make a `Gemm` of `ALL`.
macro_rules! gemm {
    ($features:tt $name:ident: $step:ty, $sizes:expr $(, on $vector:ty)?) => {
        pub(super) mod $name {
            use super::*;
            use $crate::ops::gemm::{Gemm, row, tile};

            $(type V = $vector;)?

            gemm_tiles!($features
                tile::strip::<V, $step, ROWS, VECTORS, { $sizes.is_main(ROWS, VECTORS) }>);
            kernel!($features one_row(strip: &tile::Strip)
                = row::strip::<V, $step, { $sizes.usual_vectors }>(strip));

            pub(crate) const KERNELS: Gemm = Gemm::of_step::<V, $step>(ALL, $sizes, Some(one_row));
        }
    };
    ($features:tt $name:ident = $tile:expr) => {
        mod $name {
            use super::*;

            gemm_tiles!($features $tile);
        }
    };
}

/// The GEMM of a generic type that is `Octets`, given its first argument, in some `TileSizes`.
#[allow(unused_macros, reason = "only Arm has such tiles")]
macro_rules! octets {
    ($features:tt $name:ident: $tile:ident<$choice:literal>, $sizes:expr) => {
        pub(super) mod $name {
            use super::*;
            use $crate::ops::gemm::{Gemm, octets};

            gemm_tiles!($features octets::strip::<
                V, $tile<$choice, ROWS, VECTORS>, ROWS, VECTORS, { $sizes.is_main(ROWS, VECTORS) }
            >);

            pub(crate) const KERNELS: Gemm = Gemm::of_octets::<V>(ALL, $sizes);
        }
    };
}

/// The depthwise families of a `Format`, from the most special to the most general.
///
/// A family's name gives the width and the stride of the kernels that it takes, then the rows and
/// the vectors of its tiles. The pixels across them follow.
macro_rules! depthwise {
    ($features:tt $name:ident: $format:ident, $($family:ident: $pixels:expr,)+) => {
        mod $name {
            use super::*;
            use $crate::arch::entry::number;
            use $crate::ops::depthwise::{Depthwise, Family, tabled, tile};
            use $crate::ops::sizes::Sizes;
            use $crate::simd::floats::Vector;
            use $crate::simd::format::{Format, $format};

            $(mod $family {
                use super::*;

                const WIDTH: usize = number(stringify!($family), "width");
                const STRIDE: usize = number(stringify!($family), "stride");
                const ROWS: usize = number(stringify!($family), "rows");
                const WHOLE_VECTORS: usize = number(stringify!($family), "vectors");
                const NARROW: bool = WHOLE_VECTORS == 0;
                const VECTORS: usize = if NARROW { 1 } else { WHOLE_VECTORS };

                sizes!($features PIXELS(strip: &tile::Strip)
                    = tile::strip::<V, $format, WIDTH, STRIDE, NARROW, ROWS, VECTORS, PIXELS>(strip)
                );

                pub(super) const FAMILY: Family = Family {
                    width: WIDTH,
                    stride: STRIDE,
                    rows: ROWS,
                    lanes: V::LANES,
                    vectors: WHOLE_VECTORS,
                    tiles: Sizes::new(ALL, $pixels),
                };
            })+

            kernel!($features from_table(job: &tabled::Job<'_>) = tabled::outputs::<V, $format>(job));

            pub(super) const KERNELS: Depthwise = Depthwise {
                lanes: V::LANES,
                storage: $format::STORAGE,
                fuses_hard_swish: V::FUSES_HARD_SWISH && !$format::SCALED,
                families: &[$($family::FAMILY),+],
                ring: None,
                bytes: &[],
                tabled: from_table,
                narrow: None,
            };
        }
    };
}

/// The depthwise ring for bytes, with tiles of up to so many pixels.
macro_rules! ring {
    ($features:tt $name:ident: $pixels:expr) => {
        mod $name {
            use core::ops::Range;

            use super::V;
            use $crate::ops::depthwise::words::{self, GROUP, Groups, Words};
            use $crate::ops::depthwise::{Job, Ring};
            use $crate::ops::{convert::ScaledCurve, epilogue::Sink, sizes::Sizes};
            use $crate::simd::floats::Vector;

            const VECTORS: usize = GROUP / V::LANES;

            sizes!($features PIXELS(groups: &Groups, strip: &words::Strip<'_>)
                = words::strip::<V, VECTORS, PIXELS>(groups, strip));
            kernel!($features pack(groups: &Groups, job: &Job, taps: usize)
                = words::pack::<V, VECTORS>(groups, job, taps));
            kernel!($features widen(groups: &Groups, run: &words::Run)
                = words::widen::<V>(groups, run));
            kernel!($features finish
                (sums: &[[f32; GROUP]], sink: &Sink, curve: Option<ScaledCurve>, at: Range<usize>)
                = words::finish::<V>(sums, sink, curve, at));

            pub(super) const KERNELS: Ring = Ring {
                lines: V::LINES,
                pack,
                widen,
                tiles: Sizes::new(ALL, 1..=$pixels),
                finish,
                squares: None,
            };
        }
    };
}

/// The 3x3 depthwise tiles for bytes, if the vector has `Pairs`.
macro_rules! squares {
    ($features:tt $name:ident) => {
        squares!($features $name, stride_1 stride_2);
    };
    ($features:tt $name:ident, $($stride:ident)+) => {
        mod $name {
            use super::V;
            use $crate::ops::depthwise::{square, words::Groups};
            use $crate::ops::sizes::Sizes;

            $(mod $stride {
                use super::*;

                const STRIDE: usize = $crate::arch::entry::number(stringify!($stride), "stride");

                sizes!($features PIXELS(groups: &Groups, strip: &square::Strip<'_>)
                    = square::strip::<V, STRIDE, PIXELS>(groups, strip));
            })+

            pub(super) const KERNELS: square::Squares = square::Squares {
                tiles: [$(Sizes::new($stride::ALL, square::SIZES)),+],
                small_block: super::TUNING.microkernels.ringless_block,
            };
        }
    };
}

/// The depthwise tiles that multiply several lines of bytes at once, by some `Lines`.
///
/// A family's name gives the size and the stride of its square kernel, and the rows of its tiles.
macro_rules! bytes {
    ($features:tt $name:ident: $lines:ty, $vectors:literal vectors, $($family:ident: $pixels:expr,)+) => {
        mod $name {
            use super::*;
            use $crate::arch::entry::number;
            use $crate::ops::depthwise::bytes::{ByteFamily, tile};
            use $crate::ops::sizes::Sizes;

            $(mod $family {
                use super::*;

                const SIZE: usize = number(stringify!($family), "size");
                const STRIDE: usize = number(stringify!($family), "stride");
                const ROWS: usize = number(stringify!($family), "rows");

                sizes!($features PIXELS(strip: &tile::Strip<'_>)
                    = tile::strip::<V, $lines, $vectors, SIZE, STRIDE, ROWS, PIXELS>(strip));

                pub(super) const FAMILY: ByteFamily = ByteFamily::new::<V, $lines, $vectors>(
                    [SIZE, STRIDE, ROWS],
                    Sizes::new(ALL, $pixels),
                );
            })+

            pub(super) const KERNELS: &[ByteFamily] = &[$($family::FAMILY),+];
        }
    };
}

/// Winograd's transforms in `float` or `integer` arithmetic. A tile's name gives its positions.
macro_rules! winograd {
    ($features:tt $name:ident: float) => {
        winograd!($features $name: float,
            down_4_across_4: Two, down_4_across_1: Two, down_1_across_4: Two,
            down_6_across_6: Four, down_6_across_1: Four, down_1_across_6: Four);
    };
    ($features:tt $name:ident: integer) => {
        winograd!($features $name: integer, down_4_across_4: Two, down_6_across_6: Four);
    };
    ($features:tt $name:ident: $arithmetic:ident, $($tile:ident: $transform:ident),+) => {
        mod $name {
            use super::V;
            use $crate::arch::entry::number;
            use $crate::ops::winograd::Winograd;
            use $crate::ops::winograd::tile::{self, InputStrip, OutputStrip, outputs_of};
            use $crate::simd::floats::Vector;

            $(mod $tile {
                use super::*;
                use $crate::ops::winograd::$arithmetic::$transform as T;

                const DOWN: usize = number(stringify!($tile), "down");
                const ACROSS: usize = number(stringify!($tile), "across");
                const N: usize = if DOWN > 1 { DOWN } else { ACROSS };

                kernel!($features input(strip: &InputStrip)
                    = tile::inputs::<V, T, N, DOWN, ACROSS>(strip));
                kernel!($features output(strip: &OutputStrip)
                    = tile::outputs::<V, T, N, DOWN, ACROSS>(strip));

                pub(super) const KERNELS: Winograd = Winograd {
                    lanes: V::LANES,
                    outputs: [outputs_of(DOWN), outputs_of(ACROSS)],
                    input,
                    output,
                };
            })+

            pub(super) const KERNELS: &[Winograd] = &[$($tile::KERNELS),+];
        }
    };
}

/// The planar tiles, for up to so many output channels.
macro_rules! planar {
    ($features:tt $name:ident: $rows:expr) => {
        mod $name {
            use super::V;
            use $crate::ops::planar::{self, Planar};
            use $crate::ops::sizes::Sizes;
            use $crate::simd::floats::Vector;

            sizes!($features ROWS(strip: &planar::Strip) = planar::strip::<V, ROWS>(strip));

            pub(super) const KERNELS: Planar =
                Planar { lanes: V::LANES, tiles: Sizes::new(ALL, 1..=$rows) };
        }
    };
}

/// The depthwise kernels for NCHW, each named after the size of its window.
macro_rules! planewise {
    ($features:tt $name:ident: $($kernel:ident),+) => {
        mod $name {
            use super::V;
            use $crate::arch::entry::number;
            use $crate::ops::planewise::{Job, Planewise, channels};

            $(kernel!($features $kernel(job: &Job)
                = channels::<V, { number(stringify!($kernel), "size") }>(job));)+

            pub(super) const KERNELS: &[Planewise] =
                &[$(Planewise { size: number(stringify!($kernel), "size"), kernel: $kernel }),+];
        }
    };
}

/// The operations that a back end has no choices for, as `POOL`, `LOCAL`, `CONVERT` and `INT16`.
macro_rules! common {
    ($features:tt) => {
        // In the order of `Storage`.
        common!($features f32_ops: F32, f16_ops: F16, int8_ops: Int8);
    };
    ($features:tt $($name:ident: $format:ident),+) => {
        mod common {
            use super::V;
            use $crate::math::curve::Curve;
            use $crate::ops::convert::{Convert, Requantization, ScaledCurve, SumScaling, Windows};
            use $crate::ops::convert::{bytes, finish, windows};
            use $crate::ops::epilogue::Sink;
            use $crate::ops::int16::{self, Int16};
            use $crate::ops::local::{self, Local};
            use $crate::ops::pool::{self, PartialSums, Pool, Window};
            use $crate::simd::floats::Vector;
            use $crate::view::{AnyMatrix, Code, Matrix, MatrixMut};

            $(mod $name {
                use super::*;
                use $crate::simd::format::$format as F;

                kernel!($features max_pool(window: &Window) = pool::reduce::<V, F, false>(window));
                kernel!($features average_pool(window: &Window)
                    = pool::reduce::<V, F, true>(window));
                kernel!($features add_to_partial_sums
                    (pixels: AnyMatrix<'_>, code: Code, sums: &mut PartialSums, first: usize)
                    = pool::add_to_partial_sums::<V, F>(pixels, code, sums, first));
                kernel!($features finish
                    (sums: Matrix<'_, f32>, sink: &Sink, curve: Option<ScaledCurve>)
                    = super::finish::finish::<V, F>(sums, sink, curve));
            })+

            kernel!($features apply_curve(curve: Curve, values: MatrixMut<'_, f32>)
                = finish::apply_curve::<V>(curve, values));
            kernel!($features to_bytes
                (source: Matrix<'_, u8>, code: Code, target: MatrixMut<'_, u8>)
                = bytes::widen(source, code, target));
            kernel!($features pixels_to_words
                (source: &[u8], channels: usize, code: Code, target: &mut [u32])
                = bytes::pixels_to_words(source, channels, code, target));
            kernel!($features gather_windows
                (source: &[u8], windows: Windows, target: &mut [u8])
                = windows::gather(source, windows, target));
            kernel!($features to_i16(source: Matrix<'_, u8>, code: Code, target: MatrixMut<'_, i16>)
                = bytes::widen(source, code, target));
            kernel!($features to_f32(source: Matrix<'_, u8>, code: Code, target: MatrixMut<'_, f32>)
                = bytes::widen(source, code, target));
            kernel!($features requantize(sums: &[i32], steps: Requantization<'_>, output: &mut [u8])
                = bytes::requantize(sums, steps, output));
            kernel!($features scale_sums(sums: MatrixMut<'_, f32>, steps: SumScaling<'_>)
                = bytes::scale_sums(sums, steps));
            kernel!($features quantize(input: &[f32], scale: f32, code: Code, output: &mut [u8])
                = bytes::quantize::<V>(input, scale, code, output));
            kernel!($features dequantize(input: &[u8], scale: f32, code: Code, output: &mut [f32])
                = bytes::dequantize(input, scale, code, output));
            kernel!($features int16_depthwise(windows: int16::Windows<'_>, sums: MatrixMut<'_, i32>)
                = int16::depthwise(windows, sums));
            kernel!($features int16_carry
                (sums: MatrixMut<'_, i32>, multipliers: &[i32], totals: MatrixMut<'_, i64>)
                = int16::carry(sums, multipliers, totals));
            kernel!($features int16_requantize
                (sums: Matrix<'_, i32>, steps: int16::Rescaling<'_>, output: MatrixMut<'_, i16>)
                = int16::requantize(sums, steps, output));
            kernel!($features local_across_channels(job: &local::Job)
                = local::product::<V, false>(job));
            kernel!($features local_across_pixels(job: &local::Job)
                = local::product::<V, true>(job));

            pub(super) const INT16: Int16 = Int16 {
                depthwise: int16_depthwise, carry: int16_carry, requantize: int16_requantize,
            };
            pub(super) const POOL: Pool = Pool {
                maximum: [$($name::max_pool),+],
                average: [$($name::average_pool),+],
                add_to_partial_sums: [$($name::add_to_partial_sums),+],
            };
            pub(super) const LOCAL: Local = Local {
                lanes: V::LANES,
                across_channels: local_across_channels,
                across_pixels: local_across_pixels,
            };
            pub(super) const CONVERT: Convert = Convert {
                finish: [$($name::finish),+],
                apply_curve, to_bytes, pixels_to_words, gather_windows, to_i16, to_f32,
                requantize, scale_sums, quantize, dequantize,
            };
        }
    };
}

/// The operators on arrays.
macro_rules! arrays {
    ($features:tt) => {
        mod arrays {
            use super::V;
            use $crate::arch::table::Arrays;
            use $crate::ops::elementwise::{self, Arithmetic, ByteStep, Elementwise, Function};
            use $crate::ops::fold::{Fold, PARTIALS};
            use $crate::ops::lines::{Lines, Rescaling, Source, columns, maps, totals};
            use $crate::ops::resample::{self, Resample};
            use $crate::simd::floats::Vector;
            use $crate::simd::quantized::ScaledCode;
            use $crate::view::{Matrix, MatrixMut};

            const VECTORS: usize = PARTIALS / V::LANES;

            kernel!($features apply(function: Function, input: &[f32], output: &mut [f32])
                = elementwise::apply::<V>(function, input, output));
            kernel!($features combine
                (arithmetic: Arithmetic, inputs: [Matrix<'_, f32>; 2], output: MatrixMut<'_, f32>)
                = elementwise::combine::<V>(arithmetic, inputs, output));
            kernel!($features on_bytes
                (step: ByteStep, codes: [ScaledCode; 3], inputs: [&[u8]; 2], output: &mut [u8])
                = elementwise::on_bytes::<V>(step, codes, inputs, output));
            kernel!($features fold_rows(fold: Fold, values: Matrix<'_, f32>, results: &mut [f32])
                = totals::fold_rows::<V, VECTORS>(fold, values, results));
            kernel!($features fold_columns(fold: Fold, values: Matrix<'_, f32>, results: &mut [f32])
                = columns::fold::<V>(fold, values, results));
            kernel!($features sum_byte_columns
                (bytes: Matrix<'_, u8>, code: ScaledCode, results: &mut [f32])
                = columns::sum_bytes::<V>(bytes, code, results));
            kernel!($features column_squares
                (values: Matrix<'_, f32>, centres: &[f32], results: &mut [f32])
                = columns::squares::<V>(values, centres, results));
            kernel!($features rescale_columns
                (values: Matrix<'_, f32>, steps: [&[f32]; 4], output: MatrixMut<'_, f32>)
                = columns::rescale::<V>(values, steps, output));
            kernel!($features squares(values: Matrix<'_, f32>, centres: &[f32], results: &mut [f32])
                = totals::squares::<V, VECTORS>(values, centres, results));
            kernel!($features exponentials
                (source: Source<'_>, peaks: &[f32], output: MatrixMut<'_, f32>, sums: &mut [f32])
                = maps::exponentials::<V, VECTORS>(source, peaks, output, sums));
            kernel!($features rescale
                (source: Source<'_>, steps: Rescaling<'_>, output: MatrixMut<'_, f32>)
                = maps::rescale::<V>(source, steps, output));
            kernel!($features resample(job: resample::Job<'_>) = resample::resample(job));

            pub(super) const KERNELS: Arrays = Arrays {
                elementwise: Elementwise { apply, combine, on_bytes },
                lines: Lines {
                    fold_rows, fold_columns, sum_byte_columns, squares, column_squares,
                    exponentials, rescale, rescale_columns,
                },
                resample: Resample(resample),
            };
        }
    };
}

/// The kernels for compressed weights. Up to `few_rows` are multiplied as the weights are decoded in
/// registers, and `tile_rows` of them share one decoding.
macro_rules! decoder {
    ($features:tt) => {
        decoder!($features tile_rows: 1, few_rows: 1);
    };
    ($features:tt tile_rows: $tile_rows:literal, few_rows: $few_rows:literal) => {
        pub(super) mod decoder {
            use core::ops::Range;

            use super::V;
            use $crate::ops::compressed::{Compressed, Decoder, Destination, Tile, VECTORS, tile};
            use $crate::ops::sizes::Sizes;
            use $crate::simd::floats::Vector;

            kernel!($features decode
                (matrix: &Compressed<'_>, rows: Range<usize>, to: &[Destination; VECTORS], target: *mut f32)
                = tile::decode::<V>(matrix, rows, to, target));
            sizes!($features ROWS(matrix: &Compressed<'_>, part: &Tile)
                = tile::multiply::<V, ROWS>(matrix, part));

            pub(crate) const KERNELS: Decoder = Decoder {
                lanes: V::LANES,
                decode,
                multiply: Sizes::new(ALL, 1..=$tile_rows),
                few_rows: $few_rows,
            };
        }
    };
}

/// The weight codecs, on a `CodecVector`.
macro_rules! codecs {
    ($features:tt $vector:ty) => {
        mod codecs {
            #[allow(unused_imports, reason = "`f32` needs none")]
            use super::*;
            use $crate::ops::codec::{Codecs, Extremes, Levels, loops};

            kernel!($features scan(values: &[f32]) -> Extremes = loops::scan::<$vector>(values));
            kernel!($features
                encode_u8(values: &[f32], levels: Levels, offset: f32, codes: &mut [u8]) -> bool
                = loops::encode_u8::<$vector>(values, levels, offset, codes));
            kernel!($features decode_u8(codes: &[u8], levels: Levels, values: &mut [f32])
                = loops::decode_u8::<$vector>(codes, levels, values));
            kernel!($features raise_peaks(values: &[f32], peaks: &mut [f32]) -> bool
                = loops::raise_peaks::<$vector>(values, peaks));
            kernel!($features encode_i8(values: &[f32], scales: &[f32], codes: &mut [i8])
                = loops::encode_i8::<$vector>(values, scales, codes));
            kernel!($features decode_i8(codes: &[i8], scales: &[f32], values: &mut [f32])
                = loops::decode_i8::<$vector>(codes, scales, values));
            kernel!($features encode_f16(values: &[f32], codes: &mut [u16])
                = loops::encode_f16::<$vector>(values, codes));
            kernel!($features decode_f16(codes: &[u16], values: &mut [f32])
                = loops::decode_f16::<$vector>(codes, values));

            pub(super) const KERNELS: Codecs = Codecs {
                scan, encode_u8, decode_u8, raise_peaks, encode_i8, decode_i8,
                encode_f16, decode_f16,
            };
        }
    };
}

/// The matrix copies, which transpose in a `Register`.
macro_rules! copies {
    ($features:tt $register:ty) => {
        mod copies {
            use super::*;
            use $crate::ops::copy::{Job, Transpose, pattern, rows};
            use $crate::ops::copy::shuffle::{Walk, transpose};

            const WALK: Walk = Walk {
                band: TUNING.microkernels.transposed_band,
                crowding_period: TUNING.microkernels.crowding_period,
            };

            kernel!($features transpose_u8(job: &Job) = transpose::<$register, u8, 16>(job, WALK));
            kernel!($features transpose_u16(job: &Job) = transpose::<$register, u16, 8>(job, WALK));
            kernel!($features transpose_u32(job: &Job) = transpose::<$register, u32, 4>(job, WALK));
            kernel!($features transpose_u64(job: &Job) = transpose::<$register, u64, 2>(job, WALK));
            kernel!($features copy_rows(job: &Job)
                = rows::copy(job, TUNING.microkernels.long_row));
            kernel!($features gather(job: &Job, offsets: &[[usize; 2]], bytes: usize)
                = pattern::gather(job, offsets, bytes));

            pub(super) const KERNELS: Transpose = Transpose {
                by_size: [transpose_u8, transpose_u16, transpose_u32, transpose_u64],
                copy_rows,
                gather,
            };
        }
    };
}
