//! The words of a question that are worth looking for.

/// Words of questions and bug reports in general, which say nothing of where to look.
const COMMON: &str = "about above actual after again all also always and another any are because \
    been before being below besides between both bug but can cannot case code com could crate \
    crates currently def define defined defines did does doesn doing don done each either else \
    etc ever every example expected false file files find fix fixed fixes fixing for from get \
    give had has have here how however http https import instead into isn issue its just let \
    library like long make makes many may might more most much must name need needs new none not \
    now off one only other our out over own please problem project projects refs repo repos \
    repositories repository return same say says see seems self should since some source still \
    such take than thanks that the their them then there these they this those through too true \
    two under use used uses using very via want wants was way were what when where whether which \
    while who whose why will with within without work works would www yes you your";

const MOST_TERMS: usize = 24;

#[derive(Clone, Debug)]
pub(super) struct Term {
    /// In lower case, and without an English ending.
    pub(super) text: String,
    /// How much the question stresses it.
    pub(super) stress: f64,
    /// It is spelt like a name in code.
    pub(super) is_code: bool,
    /// From 0, in every file, to 1, in one; a guess until it has been searched for.
    pub(super) rarity: f64,
}

impl Term {
    pub(super) fn weight(&self) -> f64 {
        self.stress * self.rarity
    }

    /// A short word must start a word, or `art` would find every `start`.
    pub(super) fn pattern(&self) -> String {
        let is_short = self.text.len() < 5 && self.text.is_ascii();
        if is_short { format!(r"(?-u:\b){0}|_{0}", self.text) } else { regex::escape(&self.text) }
    }
}

/// The terms of `text`, the most promising first: names in code, and long words of its first line.
pub(super) fn terms(text: &str) -> Vec<Term> {
    let mut terms: Vec<Term> = Vec::new();
    for (number, line) in text.lines().take(400).enumerate() {
        let mut add = |text: String, is_code: bool| {
            let shape = if is_code { 2.0 } else { 0.6 + text.len().min(10) as f64 / 20.0 };
            let stress = shape * if number == 0 { 1.0 } else { 0.45 };
            match terms.iter_mut().find(|term| term.text == text) {
                Some(term) => term.stress = (term.stress.max(stress) + 0.1).min(3.0),
                None => terms.push(Term { text, stress, is_code, rarity: 0.4 }),
            }
        };
        // A quoted phrase is likely to be a message that the code prints.
        let quoted = line.split('"').skip(1).step_by(2).map(str::trim).take(3);
        for phrase in
            quoted.filter(|text| text.len() <= 60 && text.contains(' ') && words(text).count() > 0)
        {
            add(phrase.to_lowercase(), true);
        }
        for (position, span) in line.split('`').enumerate().take(200) {
            for word in words(span).take(200) {
                let lower = word.to_lowercase();
                if position % 2 == 0 && COMMON.split_whitespace().any(|common| common == lower) {
                    continue;
                }
                let is_code = position % 2 == 1 || looks_like_code(word, span);
                add(if is_code { lower } else { stem(&lower).to_owned() }, is_code);
            }
        }
    }
    terms.sort_by(|a, b| b.stress.total_cmp(&a.stress));
    terms.truncate(MOST_TERMS);
    terms
}

/// The names and words of `text`, without numbers and hashes.
pub(super) fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !(c.is_alphanumeric() || c == '_')).filter(|word| {
        let digits = word.bytes().filter(u8::is_ascii_digit).count();
        let is_number = digits * 3 > word.len() && !word.contains('_');
        (3..=60).contains(&word.len()) && !is_number
    })
}

/// Whether `word` is spelt as a name is, or `line` writes it as a call or an attribute.
fn looks_like_code(word: &str, line: &str) -> bool {
    let has_hump = word.chars().skip(1).any(char::is_uppercase);
    let is_marked = |(at, _): (usize, &str)| {
        line[..at].ends_with("#[") || line[at + word.len()..].starts_with('(')
    };
    word.contains('_')
        || (has_hump && word.chars().any(char::is_lowercase))
        || line.match_indices(word).any(is_marked)
}

fn stem(word: &str) -> &str {
    let stems = ["ing", "ies", "ed", "es", "s"].map(|ending| word.strip_suffix(ending));
    stems.into_iter().flatten().find(|stem| stem.len() >= 4).unwrap_or(word)
}

/// The summed weight of the terms in `lower`, a text in lower case.
pub(super) fn coverage(terms: &[Term], lower: &str) -> f64 {
    terms.iter().filter(|term| lower.contains(&term.text)).map(Term::weight).sum()
}

/// Inverse document frequency, scaled to end at 1.
pub(super) fn rarity(having: usize, all: usize) -> f64 {
    ((all as f64 + 1.0) / having.max(1) as f64).ln() / (all as f64 + 1.0).ln().max(0.5)
}
