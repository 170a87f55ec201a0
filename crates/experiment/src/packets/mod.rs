//! What each arm is handed, and the guards that stop an unfair comparison before it is run.

mod baseline;
mod build;
mod pairs;
mod program;
mod reranked;
mod store;
mod view;
mod warnings;

pub(crate) use self::baseline::blind_spots;
pub(crate) use self::build::{build, counter};
pub(crate) use self::pairs::{are_alike, pairs};
pub(crate) use self::reranked::{Reranking, rerank, restore_reranked};
pub(crate) use self::store::{ArmPacket, Packets, TaskPackets};
pub(crate) use self::view::place_of;
pub(crate) use self::warnings::warnings;
