//! Starting programs so that nothing they start can outlive them.

pub mod allocation;
pub mod capture;
pub(crate) mod frames;
pub mod keeper;
pub mod link;
pub mod outpost;
pub mod peer;
pub mod sweep;

pub use frames::Launch;
