//! The figures from which drivers block and divide their work. None changes an output bit.
//!
//! Each back end's table has a [`Tuning`]. A constant of this type says beside each figure what was
//! measured, or that nothing was.

/// A back end's figures.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs, reason = "each group has its own description")]
pub struct Tuning {
    /// The CPU on which this back end was timed with these figures, if it was.
    pub measured_on: Option<&'static str>,
    /// The most that blocking counts on. A CPU that reports smaller caches gets smaller blocks.
    pub caches: Caches,
    pub gemm: Gemm,
    pub depthwise: Depthwise,
    pub winograd: Winograd,
    pub planar: Planar,
    pub local: Local,
    pub staging: Staging,
    pub fusion: Fusion,
    pub threads: Threads,
    pub copies: Copies,
    pub microkernels: Microkernels,
}

/// The bytes in one core's data caches.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Caches {
    /// In the first level.
    pub l1: usize,
    /// In the second.
    pub l2: usize,
}

impl Caches {
    /// The bytes that a loop may try to keep in L1. The rest is for what streams past.
    pub const fn l1_budget(self) -> usize {
        self.l1 / 4 * 3
    }

    /// The same for L2, through which the weights stream.
    pub const fn l2_budget(self) -> usize {
        self.l2 / 16 * 7
    }
}

/// The blocking of matrix products.
#[derive(Clone, Copy, Debug)]
pub struct Gemm {
    /// The most steps of a sum between two stores.
    pub steps_per_pass: usize,
    /// The same for compressed weights.
    pub decoded_steps_per_pass: usize,
    /// The most rows that share a table.
    pub rows_per_block: usize,
    /// The fewest rows in a block of bytes that is cut to fit L1, if any is.
    pub rows_per_l1_block: Option<usize>,
    /// The most for a matrix unit.
    pub rows_per_matrix_block: usize,
    /// With fewer channels than this, one tap is too short a line of the table.
    pub few_channels: usize,
    /// Weights are prefetched if they take more than the L2 budget over this.
    pub prefetch_divisor: usize,
    /// The fewest bytes by which inputs are prefetched.
    pub lookahead: usize,
    /// What a pixel of few channels costs more for each tap that is a line of its own.
    pub cycles_per_tap: f32,
    /// What a padded copy costs for each row, and for each word.
    pub cycles_to_copy: [f32; 2],
    /// The most bytes in a window that is gathered into one run, if that saves steps.
    pub gathered_bytes: usize,
    /// The most products of an input for which flipping it at each load beats flipping a copy.
    pub flipped_uses: usize,
}

/// The blocking of depthwise layers. Blocks are outputs down and across, at stride 1.
#[derive(Clone, Copy, Debug)]
pub struct Depthwise {
    /// The most taps in a kernel that is too small to pay for a copy of its input.
    pub small_kernel_taps: usize,
    /// The most rows in a kernel that rereads too little to gain from cutting the channels.
    pub short_kernel_rows: usize,
    /// The rows in a block of floats under a short kernel, and its fewest and most columns.
    pub short_kernel_block: (usize, [usize; 2]),
    /// A block of floats under any other kernel.
    pub tall_kernel_block: [usize; 2],
    /// A block of bytes.
    pub byte_block: [usize; 2],
    /// A block of one channel of NCHW.
    pub plane_block: [usize; 2],
    /// A copied block: of a small kernel's border, of a kernel with one row, and of any other.
    pub copied_blocks: [[usize; 2]; 3],
    /// The output channels whose inputs are copied at a time.
    pub copied_channels: usize,
    /// The fewest channels in a cut, at stride 1 and at any other.
    pub fewest_channels: [usize; 2],
    /// Pixels that lie a multiple of this many bytes apart crowd the sets of L1: for a small kernel
    /// at stride 1, for a large one at stride 1 on a large image, and otherwise.
    pub crowding_periods: [usize; 3],
    /// The fewest pixels in such a large image.
    pub crowding_pixels: usize,
    /// Kernels with more rows than the first are crowded by rows a multiple of the second apart.
    pub crowding_rows: [usize; 2],
    /// The bytes in an image that comes from memory, and is best read in whole pixels.
    pub uncached_bytes: usize,
    /// The time to start and finish one output, in multiply-adds.
    pub work_per_output: usize,
}

/// The blocking of Winograd's algorithms.
#[derive(Clone, Copy, Debug)]
pub struct Winograd {
    /// The output channels whose products are kept at a time.
    pub slice_channels: usize,
    /// The fewest and the most tiles in a block.
    pub tiles_per_block: [usize; 2],
    /// A block's transformed inputs take this many L2 budgets.
    pub budgets_per_block: usize,
    /// The most tiles that are transformed in one call.
    pub tiles_per_row: usize,
}

/// When vectors run across pixels, and on how many.
#[derive(Clone, Copy, Debug)]
pub struct Planar {
    /// The cycles to stage and transpose one input, or to transpose and finish one output.
    pub cycles_per_transposed: f32,
    /// What GEMM spends on a pixel for each line of its table, besides the products.
    pub cycles_per_line: f32,
    /// What the kernels across channels spend to finish a vector of outputs.
    pub cycles_per_output_vector: f32,
    /// The most channels, unless the kernel is long.
    pub most_channels: usize,
    /// A piece's planes take the L2 budget over this.
    pub pieces_per_budget: usize,
    /// The most pixels in a piece.
    pub pixels_per_piece: usize,
}

/// The blocking of locally connected layers.
#[derive(Clone, Copy, Debug)]
pub struct Local {
    /// One image's patch and a row of its sums take the L2 budget over this.
    pub strips_per_budget: usize,
    /// The most images that share a pass over the weights.
    pub images_per_pass: usize,
    /// The time to fetch one weight from memory, in multiply-adds.
    pub work_per_weight: usize,
}

/// The size of the pieces that go through the workspace.
#[derive(Clone, Copy, Debug)]
pub struct Staging {
    /// The fewest and the most output pixels in a piece.
    pub pixels_per_piece: [usize; 2],
    /// The most bytes of its inputs or its sums, if L2 has room for as many.
    pub piece_bytes: usize,
    /// About the most output channels whose sums are kept at a time.
    pub channels_per_piece: usize,
    /// The fewest pixels that make a pass over the weights worth while.
    pub pixels_per_pass: usize,
    /// The bytes of f32 outputs that are computed before a curve is applied to them.
    pub curve_bytes: usize,
}

/// When and how a block of layers is fused.
#[derive(Clone, Copy, Debug)]
pub struct Fusion {
    /// The bytes of the depthwise layer's input that a worker holds, if the kernel allows.
    pub held_bytes: usize,
    /// The same for its output.
    pub band_bytes: usize,
    /// The fewest and the most pixels in a band.
    pub pixels_per_band: [usize; 2],
    /// The columns in a strip over those of its halo, if expanding them were all the work.
    pub halos_per_strip: usize,
    /// The bytes of the tensors between the layers up to which they run apart, unless threads
    /// would pass those tensors to each other.
    pub cached_bytes: usize,
    /// The fewest rows of input for each thread, over the rows that two threads both expand.
    pub overlaps_per_thread: usize,
    /// The same for a thread to get spare tiles.
    pub overlaps_for_spare_tiles: usize,
}

/// What it costs to share a layer, in multiply-adds at full speed.
#[derive(Clone, Copy, Debug)]
pub struct Threads {
    /// The multiply-adds in a nanosecond.
    pub work_per_nanosecond: usize,
    /// What a worker must be given besides the pool's overhead.
    pub least_work_per_worker: usize,
    /// What a pixel costs more if another core writes its other channels.
    pub work_per_channel_border: usize,
    /// What a tile must hold if a worker is to get more than one.
    pub least_work_per_spare_tile: usize,
}

/// Copies of padded and sliced tensors.
#[derive(Clone, Copy, Debug)]
pub struct Copies {
    /// The bytes in the largest cell of a padded tensor whose moves are recorded and repeated.
    pub largest_cell: usize,
    /// The fewest cells that pay for the recording.
    pub fewest_cells: usize,
    /// The dense bytes of a sliced matrix that are copied slice by slice.
    pub sliced_bytes: usize,
}

/// Where kernels change their method. A table that shares another's kernels shares these too.
#[derive(Clone, Copy, Debug)]
pub struct Microkernels {
    /// The bytes in the shortest row that `memcpy` copies, which knows when to bypass the caches.
    pub long_row: usize,
    /// The bytes of each target row that a transpose writes before it moves to the right.
    pub transposed_band: usize,
    /// Rows of its source that lie a multiple of this many bytes apart crowd the sets of L1.
    pub crowding_period: usize,
    /// A 3x3 block of bytes at stride 1 does without the ring if it has at most this many rows, or
    /// this many columns.
    pub ringless_block: [usize; 2],
    /// Whether adding a large number rounds floats to bytes faster than a conversion does.
    pub rounds_by_addition: bool,
}

impl Tuning {
    /// From `avx2` on an AMD Zen 3 with two cores.
    pub(crate) const ZEN_3: Self = Self {
        measured_on: Some("AMD Zen 3"),
        // As that CPU reports them.
        caches: Caches { l1: 32 << 10, l2: 512 << 10 },
        gemm: Gemm {
            // A panel this deep leaves L1, but streaming it from L2 costs less than storing and
            // reloading the sums: 1 to 4% faster than 384.
            steps_per_pass: 1152,
            // With fewer steps, a block has more rows to share the decoding. 256 and 1152 are up to
            // a tenth slower for 256 rows and for 16.
            decoded_steps_per_pass: 576,
            // Each block costs a table and a call for each panel, which sums of 16 to 32 steps
            // notice: 4 to 8% faster than 96.
            rows_per_block: 384,
            rows_per_l1_block: None,
            // Each block also configures the unit. On Emerald Rapids, 4% faster than 384.
            rows_per_matrix_block: 2048,
            // These two were not measured.
            few_channels: 16,
            prefetch_divisor: 4,
            // On Zen 4, up to 8% faster than none for few outputs. 4096 is no better.
            lookahead: 2048,
            // From profiles of first layers on Skylake-SP.
            cycles_per_tap: 3.0,
            cycles_to_copy: [200.0, 0.5],
            // These two are for Arm.
            gathered_bytes: 0,
            flipped_uses: 0,
        },
        depthwise: Depthwise {
            // These were chosen with the layer benchmark, but no neighbouring value was recorded.
            small_kernel_taps: 9,
            short_kernel_rows: 3,
            short_kernel_block: (256, [32, 128]),
            tall_kernel_block: [32, 32],
            byte_block: [128, 128],
            copied_blocks: [[8, 16], [4, 256], [32, 32]],
            copied_channels: 32,
            fewest_channels: [32, 80],
            // Not measured. Its patch is about half of L1.
            plane_block: [28, 128],
            // Each is the least that was worth avoiding.
            crowding_periods: [2048, 512, 1024],
            crowding_pixels: 128,
            crowding_rows: [7, 2048],
            // Whole pixels are then read 15% faster.
            uncached_bytes: 16 << 20,
            // Not measured.
            work_per_output: 6,
        },
        winograd: Winograd {
            // 2% faster than 32 in f32, and 5% in int8.
            slice_channels: 64,
            // Not measured.
            tiles_per_block: [12, 56],
            // They may leave L2, since every block also reads all the weights: 5 to 10% faster
            // than 1.
            budgets_per_block: 4,
            // Not measured. Their sums stay in L1.
            tiles_per_row: 8,
        },
        // The cycles are estimates from profiles on Zen 4. The sizes were not measured.
        planar: Planar {
            cycles_per_transposed: 0.8,
            cycles_per_line: 1.0,
            cycles_per_output_vector: 4.0,
            most_channels: 512,
            pieces_per_budget: 8,
            pixels_per_piece: 2048,
        },
        local: Local {
            // With one output channel, 1 to 8 are within the noise.
            strips_per_budget: 2,
            // These two were not measured.
            images_per_pass: 8,
            work_per_weight: 10,
        },
        // Not measured. Each piece reads all the weights, so it needs a few tiles of pixels.
        staging: Staging {
            pixels_per_piece: [24, 2048],
            piece_bytes: 224 << 10,
            channels_per_piece: 4096,
            pixels_per_pass: 48,
            curve_bytes: 56 << 10,
        },
        fusion: Fusion {
            // 320 and 64 or 400 and 200 KiB are within 2% of these on MobileNetV2.
            held_bytes: 256 << 10,
            band_bytes: 96 << 10,
            // Each band reads all the weights: four bands of a 14x14x576 image cost 12% more.
            pixels_per_band: [14 * 14, 2048],
            // Not measured. The halo is then at most 3% of the work.
            halos_per_strip: 32,
            // On one core fusing mostly loses 1 to 6% up to 6 MiB, and gains up to 18% from 16 MiB.
            cached_bytes: 8 << 20,
            // On two cores a 3x3 block is 7% faster apart on 7 rows, and 10% slower on 14.
            overlaps_per_thread: 4,
            // Not measured.
            overlaps_for_spare_tiles: 128,
        },
        threads: Threads {
            // One core's peak in f32.
            work_per_nanosecond: 50,
            // For fetching the layer and its inputs from another core. Two workers break even at 3
            // microseconds in all if their cores are close, and at 5 to 20 if they are far apart.
            least_work_per_worker: 140_000,
            // A 7x7 depthwise layer is up to 1.7 times as fast in 4 and 3 rows as in equal halves
            // of its channels.
            work_per_channel_border: 2_000,
            // A spare tile lets a worker take over from a late one, but starts with cold caches. At
            // a quarter of this MobileNetV2 takes 2% longer, and without any it gains under 1%.
            least_work_per_spare_tile: 2_000_000,
        },
        copies: Copies {
            // These two were not measured.
            largest_cell: 4 << 10,
            fewest_cells: 32,
            // Cache lines that two slices share are still close by for the second, and less only
            // adds calls.
            sliced_bytes: 32 << 10,
        },
        microkernels: Microkernels {
            // On rows of a few KiB, glibc's has half the speed of inline moves if source and target
            // are aligned differently.
            long_row: 256 << 10,
            // The best of 64 to 1024.
            transposed_band: 512,
            // No neighbouring value was recorded for these.
            crowding_period: 128,
            ringless_block: [2, 6],
            rounds_by_addition: false,
        },
    };

    /// From `avx512-vnni` on an AMD Zen 4 with two cores. What is not named here is as on Zen 3.
    pub(crate) const ZEN_4: Self = Self {
        measured_on: Some("AMD Zen 4"),
        // As that CPU reports them.
        caches: Caches { l1: 32 << 10, l2: 1 << 20 },
        depthwise: Depthwise {
            // 6% faster than 128 on 16 channels.
            short_kernel_block: (256, [32, 512]),
            // A vector is a whole line, and L2 keeps up: 4% faster than cuts that fit in L1.
            fewest_channels: [512, 512],
            // With 512, a dilated layer of 960 channels is copied, and takes 1.4 times as long.
            crowding_periods: [2048, 1024, 1024],
            ..Self::ZEN_3.depthwise
        },
        // On Skylake-SP, whose L2 is as large, 9% faster than 56 KiB.
        staging: Staging { curve_bytes: 224 << 10, ..Self::ZEN_3.staging },
        ..Self::ZEN_3
    };

    /// For a back end that has not been timed. It borrows the figures of Zen 3.
    pub(crate) const UNMEASURED: Self = Self { measured_on: None, ..Self::ZEN_3 };
}
