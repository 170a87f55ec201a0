//! Where did it come from, and is it still true? [`Facts`] joins the records that teams keep in
//! their repositories, with a receipt for each field, and checks them again later. A [`Citation`]
//! is a receipt on a whole file, and a [`Chain`] seals a series of files. A [`Project`] reads the
//! paths and commands that an agent's notes cite, as [`Claim`]s.
//!
//! This crate must not know about models or experiments, and it never opens a URL.
//!
//! ```
//! use ctxlab_provenance::{Config, Facts, State};
//!
//! let repo = tempfile::tempdir()?;
//! let catalogue = repo.path().join("services.csv");
//! std::fs::write(&catalogue, "name,owner,tier\ncheckout,payments,1\n")?;
//! let facts = Facts::build(&Config::new([repo.path()]))?;
//!
//! std::fs::write(&catalogue, "Tier;Name;Owner\r\n1;checkout;storefront\r\n")?;
//! let report = facts.check()?;
//! assert_eq!((report.counts.fresh, report.counts.stale), (2, 1));
//! assert_eq!((&*report.findings[0].field, report.findings[0].state), ("owner", State::Stale));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod chain;
mod check;
mod citation;
mod cite;
mod claims;
mod config;
mod discover;
mod fact;
mod facts;
mod git;
mod moves;
mod readers;
mod report;
mod roots;
mod scan;
mod store;
mod tree;

pub use chain::{Chain, ChainLink, LinkState};
pub use citation::{Citation, State};
pub use claims::{Claim, ClaimKind, ClaimStatus, Need, Project, Reason};
pub use config::{Config, Format, SourceRule};
pub use ctxlab_io::{Error, Result};
pub use fact::{Cited, Fact, Found, Link, Receipt};
pub use facts::{About, Disagreement, Facts};
pub use report::{Counts, Finding, Move, Report, Uncovered};
