//! Which folder a study goes into, and at which commits.
//!
//! Repeating a command resumes its unfinished folder, although the repository has moved on since. The
//! study then stays at the commits that it began with, provided that the arms' notes have not changed.

use std::path::{Path, PathBuf};

use ctxlab_runner::Shard;
use ctxlab_words::Setting;

use crate::amend::{self, Consent};
use crate::corpora::{Corpora, Pin};
use crate::error::{Result, ensure};
use crate::folder::{DEFAULT_ROOT, Folder};
use crate::observer::{Warning, Watch};
use crate::open::OpenStudy;
use crate::plan::{Local, Plan};
use crate::same_notes::notes_of;
use crate::spec::Spec;

/// Opens the study in `out`, or else in its folder under [`DEFAULT_ROOT`].
pub(crate) fn open(
    given: &Spec,
    out: Option<&Path>,
    shard: Option<Shard>,
    consent: Consent,
    watch: &Watch,
) -> Result<OpenStudy> {
    let (spec, local) = Local::resolve(given)?;
    let today = local.corpora(&spec, out, &[])?;
    let pins = today.pins();
    let place = |pins: &[Pin]| {
        out.map_or_else(|| default_folder(&spec, &local, pins, shard), Path::to_owned)
    };
    let folder = Folder::at(place(&pins));
    let own = stored_plan(&folder);

    let mut candidates = Vec::from_iter(own.clone().map(|plan| (folder.clone(), plan)));
    if out.is_none() && !folder.has_runs() {
        // The folders of this command at other commits have names of the same length.
        let all = Path::new(DEFAULT_ROOT)
            .read_dir()
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.path());
        let alike = all.filter(|path| path.as_os_str().len() == folder.path().as_os_str().len());
        candidates.extend(
            alike.map(Folder::at).filter_map(|other| Some((other.clone(), stored_plan(&other)?))),
        );
    }
    candidates.retain(|(other, plan)| {
        let repos = &plan.registered.repos;
        let is_wanted = || {
            consent.is_extension || plan.local.moved_to == pins || amend::is_unfinished(plan, other)
        };
        has_moved(repos, &pins) && place(repos) == other.path() && is_wanted()
    });
    candidates.sort_by(|(_, a), (_, b)| b.created.cmp(&a.created));

    let mut passed_over = None;
    for (other, plan) in candidates {
        let dir = other.path().display().to_string();
        let local = Local { moved_to: pins.clone(), ..local.clone() };
        match at_its_commits((spec.clone(), local), &today, (other, plan), shard, consent, watch) {
            Ok(study) => {
                let problem = format!(
                    "resuming `{dir}` at the commit that it began with, since the notes are the same"
                );
                watch.warn(
                    &Warning::new(problem)
                        .hint("to study the new commit, choose a new folder")
                        .about(Setting::Out),
                );
                return Ok(study);
            }
            Err(error) => {
                watch.proceed(folder.path())?;
                passed_over.get_or_insert(format!(
                    "the runs in `{dir}` are not resumed: {}",
                    error.problem()
                ));
            }
        }
    }
    // In the study's own folder, the change is refused or recorded when the plan is registered.
    passed_over.filter(|_| own.is_none()).inspect(|problem| watch.warn(&Warning::new(problem)));
    OpenStudy::open((spec, local), today, (folder, own), shard, watch)
}

/// The plan under which `folder` has runs. One that cannot be read is reported when the new one is
/// registered.
fn stored_plan(folder: &Folder) -> Option<Plan> {
    folder.has_runs().then(|| Plan::load(folder).ok())?
}

/// Whether these are the same repositories, and any of them is at another commit.
fn has_moved(then: &[Pin], now: &[Pin]) -> bool {
    let identity = |pin: &Pin| (pin.name.clone(), pin.version.clone(), pin.commit.is_some());
    then != now && then.iter().map(identity).eq(now.iter().map(identity))
}

/// The study at the commits of `earlier`, or the reason why that would be another study.
fn at_its_commits(
    (mut spec, local): (Spec, Local),
    today: &Corpora,
    (folder, earlier): (Folder, Plan),
    shard: Option<Shard>,
    consent: Consent,
    watch: &Watch,
) -> Result<OpenStudy> {
    let (before, hint) = (&earlier.registered, "choose a new folder");
    let corpora = || local.corpora(&spec, Some(folder.path()), &before.repos);
    // The study reads its own corpora, by the rules of its plan's format.
    let (probed, pinned) = (corpora()?, corpora()?);
    let notes = notes_of(&spec, &local.base, today)?;
    let mut then = spec.clone();
    for ((arm, past), stored) in spec.arms.iter_mut().zip(&mut then.arms).zip(&before.spec.arms) {
        if let (Some(_), Some(rev)) = (&arm.rev, &stored.rev) {
            (arm.rev, past.rev) =
                (Some(rev.clone()), Some(before.inputs.get(rev).unwrap_or(rev).clone()));
        }
    }
    let is_same =
        |spec, corpora| Ok::<_, crate::Error>(notes_of(spec, &local.base, corpora)? == notes);
    ensure!(
        is_same(&then, &probed)? && is_same(&spec, &probed)?,
        "the notes have changed since",
        hint
    );
    let study =
        OpenStudy::open((spec, local), pinned, (folder, Some(earlier.clone())), shard, watch)?;
    let changes = earlier.changes_to(&study.plan);
    ensure!(
        changes.is_empty()
            || amend::reason(&earlier, &study.plan, &study.folder, consent).is_some(),
        format!("they are of another plan ({})", changes.join("; ")),
        hint
    );
    Ok(study)
}

/// The default folder is named after the spec, the commit, the model and the shard. The same
/// command therefore finds it again, and a different command gets another folder.
fn default_folder(spec: &Spec, local: &Local, pins: &[Pin], shard: Option<Shard>) -> PathBuf {
    let mut parts: Vec<String> = Vec::new();
    let stem = local.spec.as_deref().and_then(Path::file_stem);
    parts.extend(spec.preset.map(str::to_owned));
    parts.extend(stem.map(|stem| stem.to_string_lossy().into_owned()));
    if let (Some(_), [pin]) = (&local.repo, pins) {
        parts.push(pin.name.clone());
        parts.extend(pin.commit.iter().map(|commit| commit.chars().take(8).collect()));
    }
    parts.push(ctxlab_io::secrets::remove(&spec.model.name).chars().take(40).collect());
    parts.extend(shard.map(|shard| format!("shard-{}-of-{}", shard.index(), shard.count())));
    let plain = |c: char| if c.is_alphanumeric() || c == '_' { c } else { '-' };
    Path::new(DEFAULT_ROOT).join(parts.join("-").chars().map(plain).collect::<String>())
}
