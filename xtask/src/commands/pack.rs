//! `pack`: repositories into a budget, with an account of what was left out.

use std::borrow::Cow;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context as _, bail};
use ctxlab_corpus::{Corpus, CorpusBuilder};
use ctxlab_io::{AtomicFile, secrets};
use ctxlab_packer::{
    Checks, Counter, Error, Framing, Manifest, Packer, Packet, Part, PartSummary, Unit,
};

use crate::error::hinted;
use crate::output::{Output, Status, note, warn};
use crate::source;

/// At most this much text is kept in memory. The rest is read from disk again when the packet is
/// written.
const KEPT_TEXT: u64 = 48 << 20;
const MAX_NOTES: u64 = 64 << 20;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// Folders, git repositories, git URLs or `crate:NAME@VERSION`, each as `[NAME=]PLACE[#REV]`
    #[arg(value_name = "PATH", default_value = ".")]
    sources: Vec<String>,
    /// Read this commit from the object store instead of the folder as it is
    #[arg(long)]
    rev: Option<String>,
    /// What to make; several, separated by commas, share the budget
    #[arg(long = "as", value_name = "KIND", value_delimiter = ',', default_value = "dump")]
    kinds: Vec<KindFlag>,
    /// The question, which `hits` searches for and `map` ranks by
    #[arg(long, value_name = "TEXT")]
    query: Option<String>,
    /// Put this text file at the start of the packet
    #[arg(long, value_name = "FILE")]
    notes: Vec<PathBuf>,
    /// Keep only the files that match one of these; commas separate several
    #[arg(long, value_name = "GLOB")]
    include: Vec<String>,
    /// Drop the files that match
    #[arg(long, value_name = "GLOB")]
    exclude: Vec<String>,
    /// The most that the whole packet may take
    #[arg(long, value_name = "N")]
    budget: Option<usize>,
    /// What the budget counts
    #[arg(long, default_value = "tokens")]
    unit: UnitFlag,
    /// Count the tokens of this Hugging Face tokenizer.json
    #[arg(long, value_name = "FILE")]
    tokenizer: Option<PathBuf>,
    /// How sections and files are marked
    #[arg(long, default_value = "plain", value_parser = ["plain", "markdown", "xml"])]
    framing: String,
    /// Fail if the budget cuts anything, or any text is unreadable or too large
    #[arg(long)]
    require_full: bool,
    /// Fail unless this matches a file, and the packet has every text file that it matches
    #[arg(long, value_name = "GLOB")]
    expect_file: Vec<String>,
    /// Fail unless the files are exactly those of this commit
    #[arg(long, value_name = "REV")]
    expect_commit: Option<String>,
    /// Omit text files larger than this [default: 16 MiB]
    #[arg(long, value_name = "BYTES")]
    max_file_size: Option<u64>,
    /// Include .env files, private keys, and tokens that were pasted into code
    #[arg(long)]
    keep_secrets: bool,
    /// Write the packet here instead of to stdout
    #[arg(long, short, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Write the manifest here, as JSON
    #[arg(long, value_name = "FILE")]
    manifest: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
enum KindFlag {
    /// Whole files in path order, up to the first that does not fit
    Dump,
    /// Paths, an equal share for each repository
    Listing,
    /// The files that rank highest, with their definitions
    Map,
    /// Folders with file counts, breadth first
    Walk,
    /// Each distinct file name once, with its count
    Inventory,
    /// Unranked search hits for the words of --query
    Hits,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum UnitFlag {
    /// Tokens of o200k, or of --tokenizer
    Tokens,
    O200k,
    Cl100k,
    Chars,
}

pub(crate) fn run(args: &Args, output: Output) -> anyhow::Result<Status> {
    let (packing, builder) = (args.packer()?, args.corpus()?);
    if !args.is_map() || args.query.is_some() {
        // The vocabulary loads while the files are read. A map without a question has most likely
        // been counted before, and then needs none.
        let unit = packing.counter().unit().clone();
        if matches!(unit, Unit::Tokens | Unit::Cl100k) {
            std::thread::spawn(move || Counter::new(&unit).and_then(|counter| counter.count("")));
        }
    }
    let corpus = builder.open()?;
    warn(corpus.unmatched_globs());
    let packet = match packing.pack(&corpus, &args.parts(&corpus)?) {
        Err(error @ Error::BudgetTooSmall { .. }) => {
            let guard = if args.require_full { "packet-incomplete" } else { "packet-empty" };
            return Ok(refuse(output, &anyhow::Error::new(error).context(guard)));
        }
        packet => packet?,
    };
    let (files, commit) = (args.expect_file.clone(), args.expect_commit.clone());
    let checks = Checks { require_full: args.require_full, files, commit };
    if let Some(violation) = checks.violation(&packet)? {
        return Ok(refuse(output, &violation.into()));
    }
    deliver(args, &packet, output)?;
    for PartSummary { title, shown, total, counted, truncated, .. } in packet.parts() {
        let cut = if *truncated { ", cut to fit" } else { "" };
        note(format_args!("{title}: {shown} of {total} {counted}{cut}"));
    }
    note(format_args!("{} {}", packet.size(), packing.counter().unit()));
    let mut lost = corpus.omitted().iter().filter(|entry| entry.reason.loses_text());
    warn(lost.by_ref().take(5).map(|entry| format!("left out {} ({})", entry.path, entry.reason)));
    if let more @ 1.. = lost.count() {
        note(format_args!("warning: the manifest names {more} more like these"));
    }
    Ok(Status::Done)
}

fn refuse(output: Output, guard: &anyhow::Error) -> Status {
    output.fail(guard);
    Status::CheckFailed
}

fn deliver(args: &Args, packet: &Packet, output: Output) -> anyhow::Result<()> {
    // Both files are opened first, so that a bad path leaves neither behind.
    let create = |path: &Option<PathBuf>| path.as_deref().map(AtomicFile::create).transpose();
    let (out, manifest) = (create(&args.out)?, create(&args.manifest)?);
    let stdout = BufWriter::with_capacity(1 << 18, io::stdout().lock());
    let printed = match out {
        Some(mut out) => {
            write_text(args.pieces(packet), &mut out)?;
            out.commit()?;
            if output.is_json() {
                output.result(&packet.manifest(), String::new)?;
            }
            Ok(())
        }
        None if output.is_json() => write_json(packet, args.pieces(packet), stdout),
        None => write_text(args.pieces(packet), stdout),
    };
    match printed {
        // It is not an error if the reader has closed the pipe, as `head` does.
        Err(Error::Write(error)) if error.kind() == io::ErrorKind::BrokenPipe => {}
        printed => printed?,
    }
    if let Some(mut file) = manifest {
        serde_json::to_writer_pretty(&mut file, &packet.manifest())?;
        writeln!(file).context("cannot write the manifest")?;
        file.commit()?;
    }
    Ok(())
}

fn write_text(
    pieces: impl Iterator<Item = Result<String, Error>>,
    mut out: impl Write,
) -> Result<(), Error> {
    for piece in pieces {
        out.write_all(piece?.as_bytes())?;
    }
    Ok(out.flush()?)
}

/// Writes the manifest with the packet as one more key, `text`, never holding all of the packet.
fn write_json(
    packet: &Packet,
    pieces: impl Iterator<Item = Result<String, Error>>,
    mut out: impl Write,
) -> Result<(), Error> {
    let manifest = serde_json::to_string_pretty(&packet.manifest()).map_err(io::Error::from)?;
    write!(out, "{},\n  \"text\": \"", manifest.strip_suffix("\n}").unwrap_or(&manifest))?;
    for piece in pieces {
        let quoted = serde_json::to_vec(&piece?).map_err(io::Error::from)?;
        out.write_all(&quoted[1..quoted.len() - 1])?;
    }
    out.write_all(b"\"\n}\n")?;
    Ok(out.flush()?)
}

impl Args {
    /// The packet's text a file at a time, without secrets unless they are to be kept.
    fn pieces(&self, packet: &Packet) -> impl Iterator<Item = Result<String, Error>> {
        let mut has_warned = false;
        packet.pieces().map(move |piece| {
            let piece = piece?;
            let removed = (!self.keep_secrets).then(|| secrets::remove_tokens(&piece));
            let Some(Cow::Owned(removed)) = removed else { return Ok(piece.into()) };
            if !std::mem::replace(&mut has_warned, true) {
                note(
                    "warning: the packet has `[key]` in place of tokens; --keep-secrets keeps them",
                );
            }
            Ok(removed)
        })
    }

    fn packer(&self) -> anyhow::Result<Packer> {
        let unit = match (self.unit, &self.tokenizer) {
            (UnitFlag::Tokens, Some(path)) => Unit::Tokenizer(path.clone()),
            (_, Some(_)) => bail!(hinted("--tokenizer and --unit disagree", "give one of them")),
            (UnitFlag::Tokens | UnitFlag::O200k, None) => Unit::Tokens,
            (UnitFlag::Cl100k, None) => Unit::Cl100k,
            (UnitFlag::Chars, None) => Unit::Chars,
        };
        let framing = serde_json::from_value(self.framing.as_str().into())?;
        let mut counter = Counter::new(&unit)?;
        if self.is_map() {
            counter = counter.cached_in(ctxlab_io::cache_dir().join("token-counts"));
        }
        Ok(Packer::builder().budget(self.budget).counter(counter).framing(framing).build()?)
    }

    /// A map comes from the ranker's cache, and needs the text of only the files that have changed.
    fn is_map(&self) -> bool {
        self.kinds == [KindFlag::Map]
    }

    fn corpus(&self) -> anyhow::Result<CorpusBuilder> {
        if self.out.is_some() && self.out == self.manifest {
            bail!(hinted("--out and --manifest name the same file", "give each its own"));
        }
        let Self { sources, rev, include, exclude, .. } = self;
        let builder = source::builder(sources, rev.as_deref(), include, exclude)?;
        let mut builder = builder.memory(KEPT_TEXT).keep_secrets(self.keep_secrets);
        if self.is_map() {
            builder = builder.cache(source::hash_cache());
        }
        builder = self.max_file_size.into_iter().fold(builder, CorpusBuilder::max_file_size);
        // The shell may have redirected stdout or stderr to a file in the folder, which must not be
        // packed.
        let streams = ["/dev/stdout", "/dev/stderr"].map(Path::new);
        let files = self.out.iter().chain(&self.manifest).map(PathBuf::as_path);
        builder = files.chain(streams).fold(builder, CorpusBuilder::output);
        let markers = Framing::MARKERS.iter().copied().chain([Manifest::MARKER]);
        Ok(markers.fold(builder, CorpusBuilder::output_marker))
    }

    fn parts(&self, corpus: &Corpus) -> anyhow::Result<Vec<Part>> {
        let mut parts = Vec::new();
        for path in &self.notes {
            let title = path.file_name().unwrap_or_default().to_string_lossy();
            parts.push(Part::text(title, ctxlab_io::read_text(path, MAX_NOTES)?));
        }
        let query = self.query.as_deref();
        for kind in &self.kinds {
            parts.push(match kind {
                KindFlag::Dump => Part::dump(),
                KindFlag::Listing => Part::listing(),
                KindFlag::Map => {
                    Part::map(ctxlab_experiment::map_entries(corpus, query, self.budget)?)
                }
                KindFlag::Walk => Part::walk(),
                KindFlag::Inventory => Part::inventory(),
                KindFlag::Hits => Part::hits(
                    query.context(hinted("hits need words to search for", "add --query"))?,
                ),
            });
        }
        Ok(parts)
    }
}
