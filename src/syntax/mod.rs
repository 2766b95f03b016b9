//! From `.ucm` text to a checked model.
