//! Questions that a reporter has rewritten as a user's tickets.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use crate::error::{Error, Result};
use crate::plant::{Reporter, Symptom};

/// A reporter whose tickets are cached, so that mining again asks the same and pays nothing.
#[derive(Clone)]
pub(in crate::mine::repair) struct Tickets {
    pub(in crate::mine::repair) name: String,
    pub(in crate::mine::repair) reporter: Arc<dyn Reporter + Send + Sync>,
}

impl fmt::Debug for Tickets {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

impl Tickets {
    /// The ticket for `request`, from which all that describes the fix has been taken.
    pub(super) fn write(&self, request: String, cache: &Path) -> Result<String> {
        let key = blake3::hash(format!("{}\0{request}", self.name).as_bytes());
        let path = cache.join("tickets").join(key.to_hex().as_str());
        if let Ok(ticket) = std::fs::read_to_string(&path) {
            return Ok(ticket);
        }
        let ticket = self.reporter.report(&Symptom(request)).map_err(Error::Agent)?;
        if ticket.trim().is_empty() {
            return Err(Error::Agent(format!("`{}` wrote an empty ticket", self.name).into()));
        }
        ctxlab_io::write_atomic(&path, ticket.trim().as_bytes())?;
        Ok(ticket.trim().to_owned())
    }
}
