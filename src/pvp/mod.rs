//! PetaVision weight files.
