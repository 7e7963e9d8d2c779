//! Whether a frame fits the caller's weights.

use std::fmt::Display;
use std::path::Path;

use super::header::file_type;
use super::{Error, Frame, Part, Result};

impl Frame {
    /// Checks that its values can be loaded into `part`.
    pub(super) fn check_loads_into(&self, path: &Path, part: &Part) -> Result<()> {
        let (wanted, check) = (part.shape, Check { frame: self, path });
        if wanted.shared {
            check.equal("fileType", file_type(self.is_shared()), file_type(true))?;
        }
        let enough = self.arbors() >= wanted.arbors;
        check.that(enough, "nBands", self.arbors(), format_args!("at least {}", wanted.arbors))?;
        check.patch(wanted.patch)?;
        let Some(geometry) = part.geometry else {
            return check.equal("numPatches", self.patches(), wanted.patches());
        };
        if self.is_shared() {
            let [kx, ky] = geometry.each_axis(|axis| axis.stride);
            let kernels = kx as u128 * ky as u128 * wanted.grid[2] as u128;
            return check.equal("numPatches", self.patches() as u128, kernels);
        }
        check.equal("nf", i64::from(self.layer[2]), wanted.grid[2] as i64)?;
        check.equal("numPatches", self.patches(), wanted.patches())?;
        // Layers of other sizes can have as many patches. Only old headers cannot tell them apart.
        if self.has_grid {
            check.equal("nxExtended", self.shape.grid[0], wanted.grid[0])?;
            if geometry.margin() != [0, 0] {
                check.equal("nx", i64::from(self.layer[0]), geometry.axes[0].pre)?;
                check.equal("ny", i64::from(self.layer[1]), geometry.axes[1].pre)?;
            }
        }
        Ok(())
    }

    /// Checks that a frame of `part` may follow or replace it. PetaVision seeks by multiplying, so
    /// the frames of a file must be alike.
    pub(super) fn check_is_like(&self, path: &Path, part: &Part, compressed: bool) -> Result<()> {
        let check = Check { frame: self, path };
        check.equal("fileType", file_type(self.is_shared()), file_type(part.shape.shared))?;
        check.equal(
            "dataSize",
            self.value_size(),
            if compressed { 1 } else { size_of::<f32>() },
        )?;
        check.equal("nBands", self.arbors(), part.shape.arbors)?;
        self.check_loads_into(path, part)
    }
}

/// Compares the fields of a frame with what the caller needs.
struct Check<'a> {
    frame: &'a Frame,
    path: &'a Path,
}

impl Check<'_> {
    fn that(
        &self,
        valid: bool,
        field: &'static str,
        got: impl Display,
        needed: impl Display,
    ) -> Result<()> {
        if valid {
            return Ok(());
        }
        let (got, needed) = (got.to_string(), format!("{needed} to fit the weights"));
        Err(Error::Header {
            path: self.path.to_owned(),
            frame: self.frame.index,
            field,
            got,
            needed,
        })
    }

    fn equal<T: Display + PartialEq>(&self, field: &'static str, got: T, needed: T) -> Result<()> {
        self.that(got == needed, field, got, needed)
    }

    fn patch(&self, needed: [usize; 3]) -> Result<()> {
        let mut fields = ["nxp", "nyp", "nfp"].into_iter().enumerate();
        fields
            .try_for_each(|(axis, field)| self.equal(field, self.frame.patch()[axis], needed[axis]))
    }
}
