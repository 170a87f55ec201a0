//! The planter that needs no model.

use super::{AgentError, Planter, TargetFile, draw};
use crate::task::Mutation;

/// Plants a wrong operator, an off-by-one or swapped arguments, in any language with a grammar.
pub(super) struct SyntaxPlanter;

impl Planter for SyntaxPlanter {
    fn propose(&self, target: &TargetFile<'_>) -> Result<Vec<Mutation>, AgentError> {
        let TargetFile { path, text, wanted, seed } = *target;
        let mut mutations: Vec<_> = (ctxlab_syntax::mutations(path, text).into_iter())
            .map(|change| Mutation::new(path, change.bytes.start, &text[change.bytes], change.text))
            .collect();
        mutations.sort_by_cached_key(|mutation| {
            draw(seed, &format!("{path} {} {}", mutation.offset, mutation.after))
        });
        mutations.truncate(wanted);
        Ok(mutations)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn check(path: &str, text: &str, expected: &[&str]) {
        let target = TargetFile { path, text, wanted: 99, seed: 0 };
        let mutations = SyntaxPlanter.propose(&target).unwrap();
        let mut mutants = mutations.iter().map(|mutation| mutation.apply(text).unwrap());
        assert!(!mutants.any(|mutant| ctxlab_syntax::has_syntax_error(path, &mutant)));
        let mut found: Vec<_> = mutations
            .iter()
            .map(|change| format!("{} → {}", change.before, change.after))
            .collect();
        found.sort();
        assert_eq!(found, expected, "{path}");
    }

    #[test]
    fn every_language_gets_each_kind_of_mutation() {
        for (path, text) in [
            ("a.py", "def f(a, b):\n    return g(a, b) < 3\n"),
            ("a.rs", "fn f(a: Vec<u8>, b: u8) -> bool { g::<A, B>(a, b) < 3 }"),
            ("a.js", "function f(a, b) { return g(a, b) < 3; }"),
            ("a.ts", "function f(a: Array<number>, b: number) { return g(a, b) < 3; }"),
            ("a.go", "package p\nfunc f(a, b int) bool { return g(a, b) < 3 }\n"),
            ("A.java", "class A { boolean f(List<A> a, int b) { return g(a, b) < 3; } }"),
            ("a.c", "int f(int *a, int b) { return g(a, b) < 3; }"),
            ("a.rb", "def f(a, b)\n  g(a, b) < 3\nend\n"),
        ] {
            check(path, text, &["3 → 4", "< → <=", "a, b → b, a"]);
        }
    }

    #[test]
    fn tests_comments_and_strings_are_left_alone() {
        check(
            "a.rs",
            "#[cfg(test)]\n// 1 + 1\nmod t { fn f() { 1 + 1; } }\nfn g() { a && b; }",
            &["&& → ||"],
        );
        check("a.py", "assert a < 1\nx = 'a < b' + y\n", &[]);
    }
}
