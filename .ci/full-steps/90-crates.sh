# Each crate is a library in its own right, and a project outside can use the light ones cheaply.
root=$PWD

for crate in crates/*; do
  [ -s "$crate/README.md" ] || { echo "$crate has no README.md" >&2; exit 1; }
  compgen -G "$crate/examples/*.rs" >/dev/null || { echo "$crate has no example" >&2; exit 1; }
  grep -q '^//! ```$' "$crate/src/lib.rs" || { echo "$crate has no doctest in lib.rs" >&2; exit 1; }
  # Alone, a crate gets none of the features that its neighbours turn on.
  cargo check -q --locked -p "ctxlab-${crate#crates/}"
done

export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$root/target}
mkdir -p "$CI_TMP/outside/src"
cd "$CI_TMP/outside"
# The lock file and the profiles only let it reuse what the workspace has built.
cp "$root/Cargo.lock" .
cat - <(sed -n '/^\[profile\./,$p' "$root/Cargo.toml") >Cargo.toml <<TOML
[package]
name = "outside"
edition = "2024"

[dependencies]
ctxlab-corpus.path = "$root/crates/corpus"
ctxlab-packer.path = "$root/crates/packer"
ctxlab-stats.path = "$root/crates/stats"

TOML
cat >src/main.rs <<'RUST'
use ctxlab_corpus::Corpus;
use ctxlab_packer::{Packer, Part};
use ctxlab_stats::Power;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let corpus = Corpus::from_memory(&[("demo", &[("a.py", "pass\n")])]);
    let packet = Packer::builder().budget(500).build()?.pack(&corpus, &[Part::dump()])?;
    assert_eq!(packet.paths(), ["a.py"]);
    assert!(Power::assume(0.3).tasks_for(0.1)? > 50);
    Ok(())
}
RUST
cargo tree -q --prefix none --edges normal,build >tree.txt
grep -q '^ctxlab-packer ' tree.txt
if grep -E '^(tantivy|tokio)' tree.txt; then
  echo "ctxlab-stats or ctxlab-packer pulls in the crates above" >&2
  exit 1
fi
cargo run -q
