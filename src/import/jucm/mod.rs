//! jUCMNav projects.

use super::Imported;

pub fn import(_bytes: &[u8]) -> Imported {
    let mut imported = Imported::default();
    imported.error(1, "this kind of file is not supported");
    imported
}
