//! Joining shards into the folder that one process would have written.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use ctxlab_io::Appender;
use ctxlab_stats::Guard;
use ctxlab_words::Setting;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::conclude::conclude;
use crate::error::{Error, Result, bail, ensure};
use crate::folder::{Folder, read_document};
use crate::ledger::{Ledger, readable_lines};
use crate::observer::{Observer, Warning};
use crate::packets::Packets;
use crate::plan::Plan;
use crate::receipts::{self, LinkState, Receipts, sealed};
use crate::verdict::Verdict;

/// A message names at most this many shards.
const NAMED: usize = 20;

struct Part {
    folder: Folder,
    plan: Plan,
    /// Index and count; a whole experiment is shard 1 of 1.
    shard: (usize, usize),
    /// How many of its runs count, which leaves out those that were replaced or withdrawn.
    runs: usize,
    /// What shapes its answers and lies outside the plan's hash, by name.
    conditions: BTreeMap<String, String>,
}

impl Part {
    fn open(path: &Path) -> Result<Self> {
        let folder = Folder::at(path);
        let plan = Plan::load(&folder)?;
        let shard = plan.shard.map_or((1, 1), |shard| (shard.index(), shard.count()));
        let (mut runs, mut conditions) = (0, BTreeMap::new());
        if folder.has_runs() {
            let ledger = Ledger::read(&plan, &folder)?;
            runs = ledger.cells.len();
            for (arm, digests) in &ledger.tally.digests {
                let name = format!("the build of the model under `{arm}`");
                conditions.extend(digests.first().map(|digest| (name, digest.clone())));
            }
        }
        conditions.extend(plan.local.timeout_s.map(|s| ("`timeout_s`".into(), s.to_string())));
        // Where the plan does not hash the files beside the spec, its receipts do.
        let inputs = Receipts::load(&folder)?.filter(|_| !plan.version.hashes_inputs());
        let inputs = inputs.into_iter().flat_map(|receipts| receipts.inputs);
        conditions.extend(inputs.map(|input| (format!("`{}`", input.path), input.hash)));
        Ok(Self { folder, plan, shard, runs, conditions })
    }

    fn name(&self) -> String {
        format!("`{}` (shard {}/{})", self.folder.path().display(), self.shard.0, self.shard.1)
    }

    /// Whether it ran to its end. A shard that was edited is refused: a new seal would hide that.
    fn is_finished(&self) -> Result<bool> {
        let Some(receipts) = Receipts::load(&self.folder)? else { return Ok(false) };
        let links = sealed(&self.folder, Some(&receipts))?;
        let evidence = || links.iter().filter(|link| link.stage != "verdict");
        if let Some(link) =
            evidence().find(|link| matches!(link.state, LinkState::Edited | LinkState::Missing))
        {
            bail!(
                format!("{}: {}: {}", self.name(), link.name, link.detail),
                "restore it, or run that shard again into a new folder"
            );
        }
        let planned = self.plan.run_order().len() * self.plan.runs_per_task();
        Ok(self.runs >= planned && evidence().all(|link| link.state == LinkState::Intact))
    }
}

/// Joins the shards in `dirs` into `out`. With `partial`, missing runs give an inconclusive verdict
/// instead of an error.
pub fn merge(
    dirs: &[PathBuf],
    out: &Path,
    partial: bool,
    observer: &mut dyn Observer,
) -> Result<Verdict> {
    let out = &Folder::at(out);
    let parts = open_all(dirs, out, observer)?;
    let Some(first) = parts.first() else {
        bail!("none of these folders holds a shard", "name the shards' folders");
    };
    if let Some(gaps) = gaps(&parts)? {
        ensure!(partial, gaps, "run them, or join what there is", Setting::Partial);
        observer.warning(&Warning::new(gaps));
    }
    let mut packets = Packets::load(&first.folder)?;
    for part in &parts[1..] {
        packets.merge(Packets::load(&part.folder)?)?;
    }

    out.create()?;
    // The run log holds the folder's lock.
    let run_log = Appender::open(&out.runs())?;
    receipts::set_aside_unsealed_grades(out)?.inspect(|warning| observer.warning(warning));
    let grade_log = Appender::open(&out.grades())?;
    if !out.plan().exists() {
        // An amendment in any shard must show in the whole. The stored JSON is copied, since the
        // plan's hash is of that.
        let fullest =
            parts.iter().rev().max_by_key(|part| part.plan.amendments.len()).unwrap_or(first);
        let mut plan: Value = read_document(&fullest.folder.plan(), u32::MAX)?;
        plan["shard"] = Value::Null;
        plan["created"] = parts.iter().map(|part| part.plan.created.as_str()).min().into();
        ctxlab_io::write_verbatim(&out.plan(), format!("{plan:#}\n").as_bytes())?;
    }
    let plan = Plan::load(out)?;
    packets.save(&plan, out)?;
    join(&parts, out, Folder::runs, |_| Ok(usize::MAX), &run_log)?;
    join(&parts, out, Folder::grades, receipts::sealed_grade_lines, &grade_log)?;
    let verdict = conclude(Ledger::read(&plan, out)?, None)?;
    // The spec's files may not be on this machine; the shards saw them.
    if let (Some(mut whole), Some(shard)) = (Receipts::load(out)?, Receipts::load(&first.folder)?) {
        whole.inputs = shard.inputs;
        whole.save(out)?;
    }
    Ok(verdict)
}

/// The shards in order, once they are known to be of one plan and one split.
fn open_all(dirs: &[PathBuf], out: &Folder, observer: &mut dyn Observer) -> Result<Vec<Part>> {
    let earlier = out.plan().exists().then(|| Part::open(out.path())).transpose()?;
    if let Some(earlier) = earlier.as_ref().filter(|earlier| earlier.plan.shard.is_some()) {
        bail!(
            format!("the folder to merge into is {}", earlier.name()),
            "merge into a folder of its own",
            Setting::Out
        );
    }
    let mut parts = BTreeMap::<usize, Part>::new();
    let mut conditions = HashMap::new();
    let target = out.path().canonicalize().ok();
    for dir in dirs {
        // A glob over the results also finds the last merge, and the folders of jobs that never began.
        if target.is_some() && dir.canonicalize().ok() == target {
            continue;
        }
        if !Folder::at(dir).plan().exists() {
            let problem = format!("skipped `{}`: it holds no plan.json", dir.display());
            observer.warning(&Warning::new(problem));
            continue;
        }
        let part = Part::open(dir)?;
        if let Some(other) = parts
            .values()
            .next()
            .into_iter()
            .chain(&earlier)
            .find(|o| o.plan.hash != part.plan.hash)
        {
            let changes = other.plan.changes_to(&part.plan).join("; ");
            let problem =
                format!("{} is of another plan than {}: {changes}", part.name(), other.name());
            let hint = "run every shard from one spec, one model and one commit, and merge into a new folder";
            return Err(Error::guard(Guard::PlanChanged, problem, hint));
        }
        for (name, own) in &part.conditions {
            let (first, other) =
                conditions.entry(name.clone()).or_insert_with(|| (own.clone(), part.name()));
            if first != own {
                let problem = format!("{other} and {} differ in {name}", part.name());
                let hint = "run one of them again into a new folder, as the other was run";
                return Err(Error::guard(Guard::PlanChanged, problem, hint));
            }
        }
        if let Some(other) = parts.values().next().filter(|other| other.shard.1 != part.shard.1) {
            bail!(
                format!("{} and {} split the plan differently", other.name(), part.name()),
                "give every shard the same number of parts",
                Setting::Shard
            );
        }
        if let Some(other) = parts.get(&part.shard.0) {
            bail!(
                format!("{} and {} are the same shard", other.name(), part.name()),
                "name one of the two"
            );
        }
        parts.insert(part.shard.0, part);
    }
    Ok(parts.into_values().collect())
}

/// Which shards are missing or unfinished, in words.
fn gaps(parts: &[Part]) -> Result<Option<String>> {
    let count = parts.first().map_or(0, |part| part.shard.1);
    let is_absent = |index: &usize| parts.binary_search_by_key(index, |part| part.shard.0).is_err();
    let mut missing: Vec<_> =
        (1..=count).filter(is_absent).take(NAMED).map(|i| format!("{i}/{count}")).collect();
    if count - parts.len() > NAMED {
        missing.push(format!("and {} more", count - parts.len() - NAMED));
    }
    let mut unfinished = Vec::new();
    for part in parts {
        if !part.is_finished()? {
            unfinished.push(part.name());
        }
    }
    let lists = [("missing shards", missing), ("unfinished", unfinished)].into_iter();
    let said: Vec<_> = lists
        .filter(|(_, l)| !l.is_empty())
        .map(|(what, l)| format!("{what}: {}", l.join(", ")))
        .collect();
    Ok((!said.is_empty()).then(|| said.join("; ")))
}

/// Appends the shards' lines that `out` lacks, so merging again neither repeats nor loses any.
fn join(
    parts: &[Part],
    out: &Folder,
    file: fn(&Folder) -> PathBuf,
    last_line: fn(&Folder) -> Result<usize>,
    log: &Appender,
) -> Result<()> {
    let mut present = HashMap::<blake3::Hash, usize>::new();
    for line in readable_lines::<Box<RawValue>>(&file(out))? {
        *present.entry(blake3::hash(line?.1.get().as_bytes())).or_default() += 1;
    }
    for folder in parts.iter().map(|part| &part.folder).filter(|folder| file(folder).exists()) {
        let last = last_line(folder)?;
        for line in readable_lines::<Box<RawValue>>(&file(folder))? {
            let (number, line) = line?;
            if number > last {
                break;
            }
            match present.get_mut(&blake3::hash(line.get().as_bytes())) {
                Some(left @ 1..) => *left -= 1,
                _ => log.copy(&line)?,
            }
        }
    }
    Ok(log.sync()?)
}
