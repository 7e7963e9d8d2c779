//! The form for any CPU of a target that may lack a fused multiply-add.

use super::SOFT_TILES;
use super::gemm::PlainPairs;
use super::soft::Soft;
use super::vector::Portable;

portable_form!([] Portable<Soft<f64>>, SOFT_TILES, PlainPairs);
