//! Who may start work.

mod every_door;
mod install;
mod tokens;
