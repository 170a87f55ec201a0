//! Paths, modules and stack frames that the question quotes.

use ctxlab_corpus::stem_and_extension;

use super::Features;
use crate::index::Index;
use crate::query::Query;
use crate::role::module_name;

/// A file that the question names.
struct Mention {
    file: usize,
    /// Below 1 when other files fit as well, or the quoted folders are not this file's.
    sureness: f32,
    has_extension: bool,
}

pub(super) fn measure(index: &Index, query: &Query, features: &mut Features<'_>) {
    let [mut paths, mut links, mut frames] = std::array::from_fn(|_| vec![0.0_f32; index.len()]);
    let mut stack: Vec<Vec<Mention>> = Vec::new();
    let mut innermost_last = false;
    let is_part = |letter: char| letter.is_alphanumeric() || "_-./\\:".contains(letter);
    let mut rest = query.text.as_str();
    while let Some(start) = rest.find(is_part) {
        let (chain, after) = rest[start..]
            .split_at(rest[start..].find(|letter| !is_part(letter)).unwrap_or(rest.len() - start));
        rest = after;
        let mentions = resolve(index, chain);
        // Python prints the innermost frame last; the JVM, Node, Go and Rust print it first.
        let is_python_frame = after.starts_with("\", line ") || after.starts_with(" in ");
        let has_line = chain.split(':').skip(1).any(|part| part.parse::<u32>().is_ok());
        if (is_python_frame || has_line) && mentions.iter().any(|mention| mention.has_extension) {
            innermost_last |= is_python_frame;
            stack.push(mentions);
            continue;
        }
        for Mention { file, sureness, has_extension } in mentions {
            // A module is named in every snippet's imports, so it says less than a path does.
            paths[file] = paths[file].max(sureness * if has_extension { 1.0 } else { 0.25 });
            links[file] =
                links[file].max(sureness * f32::from(has_extension && chain.contains("://")));
        }
    }
    if innermost_last {
        stack.reverse();
    }
    let mut depth = 0.0;
    for frame in stack {
        let is_new =
            frame.iter().any(|mention| mention.sureness > 0.5 && frames[mention.file] == 0.0);
        for Mention { file, sureness, .. } in frame {
            frames[file] = frames[file].max(sureness / (1.0 + depth));
        }
        depth += f32::from(is_new);
    }
    features.add("mentions.path", paths);
    features.add("mentions.link", links);
    features.add("mentions.frame", frames);
}

/// The files that a run such as `/usr/lib/shop/cart.py`, `shop.cart.Total` or `shop::cart` names:
/// those that match the most of its parts, of which the extension is one.
fn resolve(index: &Index, chain: &str) -> Vec<Mention> {
    let parts: Vec<&str> =
        chain.split(['.', '/', '\\', ':']).filter(|part| !part.is_empty()).take(64).collect();
    let mut best = (2, Vec::new());
    for (at, part) in parts.iter().enumerate().filter(|_| parts.len() > 1) {
        for file in index.symbols.modules.get(part) {
            let path = index.corpus.files()[file as usize].path();
            let (stem, extension) = stem_and_extension(path);
            let is_folder = module_name(path) != stem;
            let folders = path.rsplit('/').skip(1 + usize::from(is_folder));
            let shared =
                folders.clone().zip(parts[..at].iter().rev()).take_while(|(a, b)| a == *b).count();
            let ending: &[&str] = if is_folder { &[stem, extension] } else { &[extension] };
            let has_extension = parts[at + 1..].starts_with(ending);
            let length = 1 + shared + if has_extension { ending.len() } else { 0 };
            let is_elsewhere = shared == 0 && at > 0 && folders.count() > 0;
            if length > best.0 {
                best = (length, Vec::new());
            }
            if length == best.0 {
                let sureness =
                    if is_elsewhere || (is_folder && !has_extension) { 0.25 } else { 1.0 };
                best.1.push(Mention { file: file as usize, sureness, has_extension });
            }
        }
    }
    let (_, mut mentions) = best;
    let rivals = mentions.len() as f32;
    for mention in &mut mentions {
        mention.sureness /= rivals;
    }
    mentions
}
