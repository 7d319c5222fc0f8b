//! The files of a report folder.
