//! What each arm is handed, and the guards that stop an unfair comparison before it is run.

mod baseline;
mod build;
mod pairs;
mod program;
mod store;
mod view;
mod warnings;

pub(crate) use self::baseline::blind_spots;
pub(crate) use self::build::{Builder, build, cell, counter};
pub(crate) use self::pairs::{are_alike, pairs};
pub(crate) use self::store::{ArmPacket, Packets, Reranking, TaskPackets, hash_of};
pub(crate) use self::view::place_of;
pub(crate) use self::warnings::warnings;
