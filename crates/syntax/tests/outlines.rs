//! A small file in each language, beside the outline expected from it.

use ctxlab_syntax::{Kind, Language, has_syntax_error, outline};

/// `expected` has a line for each definition: kind, qualified name, lines and signature.
#[track_caller]
fn check(path: &str, text: &str, expected: &[&str], references: &[&str]) {
    let found = outline(path, text);
    let describe = |definition: &ctxlab_syntax::Definition| {
        let parent = definition.parent.as_ref().map_or(String::new(), |name| format!("{name}."));
        let ctxlab_syntax::Definition { kind, name, start_line, end_line, signature, .. } =
            definition;
        format!("{kind:?} {parent}{name} {start_line}-{end_line} {signature}")
    };
    assert_eq!(found.definitions.iter().map(describe).collect::<Vec<_>>(), expected);
    let names: Vec<&str> = found.references.iter().map(|used| used.name.as_str()).collect();
    assert_eq!(names, references);
    assert!(!found.has_errors);
    let saved_on_windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    assert_eq!(outline(&path.to_uppercase(), &saved_on_windows), found);
}

#[test]
fn python() {
    check(
        "a.py",
        "from geo.base import Shape\nLIMIT = 3\nclass Box(Shape):\n    sides = 4\n    @cached\n    def area(\n        self,\n    ):\n        # why\n        x = measure(self)\n",
        &[
            "Variable LIMIT 2-2 LIMIT = 3",
            "Type Box 3-10 class Box(Shape)",
            "Field Box.sides 4-4 sides = 4",
            "Method Box.area 6-10 def area(self)",
        ],
        &["geo", "base", "Shape", "cached", "measure"],
    );
}

#[test]
fn python_strings_and_comments_hide_code_and_brackets_join_lines() {
    check(
        "a.py",
        "HELP = r\"\"\"\ndef no(): \\\"\"\"\n\"\"\"\nA = B = {  # (\n  'k': f\"{Hidden()}\",\n}\nC = 1E5 + \\\n    Next(x=1)  # end\n",
        &[
            "Variable HELP 1-3 HELP = r\"\"\"",
            "Variable A 4-6 A = B = { # (",
            "Variable B 4-6 A = B = { # (",
            "Variable C 7-8 C = 1E5 +",
        ],
        &["Next"],
    );
}

#[test]
fn python_blocks_end_with_their_indent() {
    check(
        "a.py",
        "if (New):\n\ttype Id = int; x: Id\nclass A:\n\tasync def f(s) -> B:\n\t\tdef g(): return(None)\n\t\t# of f\n\t# of A\n# of none\ny == 2\ntype(y).z = 3\n",
        &[
            "Type Id 2-2 type Id = int",
            "Variable x 2-2 x: Id",
            "Type A 3-7 class A",
            "Method A.f 4-6 async def f(s) -> B",
            "Function f.g 5-5 def g()",
        ],
        &["New", "Id", "B"],
    );
}

#[test]
fn python_strings_may_nest_their_own_quotes() {
    check(
        "a.py",
        "A = f\"{x[\"(\"]} {\"#\"}\"\nmatch A:\n    case 1: B = 2\ndef after(): pass\n",
        &[
            "Variable A 1-1 A = f\"{x[\"(\"]} {\"#\"}\"",
            "Variable B 3-3 case 1: B = 2",
            "Function after 4-4 def after()",
        ],
        &["A"],
    );
}

#[test]
fn python_that_is_cut_anywhere_is_still_read() {
    let text = "class É:\n  def f(a='\\é', b=\"\"\"\\\r\n\"\"\"): x = \\\n 1\nasync def g(): ...\ntype T[U] = U\n";
    for (end, _) in text.char_indices() {
        for found in outline("a.py", &text[..end]).definitions {
            assert!(found.start_line <= found.end_line && text.contains(&found.name), "{found:?}");
        }
    }
}

#[test]
fn rust() {
    check(
        "a.rs",
        "use geo::Shape;\npub struct Bin<T> {\n    side: T,\n}\nimpl<T> Shape for Bin<T> {\n    fn area(&self) -> u8 { measure(1) }\n}\nmod other;\n",
        &[
            "Type Bin 2-4 pub struct Bin<T>",
            "Field Bin.side 3-3 side: T",
            "Method Bin.area 6-6 fn area(&self) -> u8",
        ],
        &["geo", "Shape", "T", "Bin", "measure"],
    );
}

#[test]
fn javascript() {
    check(
        "a.js",
        "const geo = require('./lib/shape.js');\nexport const area = (box) => {\n  const x = measure(box);\n};\nclass Box {\n  grow(by) {}\n}\nres.send = function (body) {};\n",
        &[
            "Function area 2-4 export const area = (box) =>",
            "Type Box 5-7 class Box",
            "Method Box.grow 6-6 grow(by)",
            "Function send 8-8 res.send = function (body)",
        ],
        &["geo", "require", "shape", "measure"],
    );
}

#[test]
fn typescript_with_and_without_jsx() {
    for path in ["a.ts", "a.tsx"] {
        check(
            path,
            "import { Unit } from './unit';\ninterface Shape {\n  area(): Unit;\n}\nexport function make(side: number): Shape { return build(side); }\n",
            &[
                "Type Shape 2-4 interface Shape",
                "Method Shape.area 3-3 area(): Unit",
                "Function make 5-5 export function make(side: number): Shape",
            ],
            &["Unit", "unit", "Shape", "build"],
        );
    }
}

#[test]
fn go() {
    check(
        "a.go",
        "package a\nimport \"x/geo\"\ntype Box struct {\n\tside Unit\n}\nfunc (b *Box) Area() Unit { return geo.Measure(b) }\n",
        &[
            "Type Box 3-5 type Box struct",
            "Field Box.side 4-4 side Unit",
            "Method Box.Area 6-6 func (b *Box) Area() Unit",
        ],
        &["geo", "Unit", "Box", "Measure"],
    );
}

#[test]
fn java() {
    check(
        "A.java",
        "import geo.Shape;\nclass Box {\n  private int side;\n  @Override\n  public int area() { int x = measure(); }\n}\n",
        &[
            "Type Box 2-6 class Box",
            "Field Box.side 3-3 private int side",
            "Method Box.area 4-5 public int area()",
        ],
        &["geo", "Shape", "Override", "measure"],
    );
}

#[test]
fn kotlin() {
    check(
        "a.kt",
        "import geo.Shape\nclass Box : Shape {\n  val side = 1\n  fun area(): Int {\n    return measure()\n  }\n}\n",
        &[
            "Type Box 2-7 class Box : Shape",
            "Field Box.side 3-3 val side = 1",
            "Method Box.area 4-6 fun area(): Int",
        ],
        &["geo", "Shape", "Int", "measure"],
    );
}

#[test]
fn c() {
    check(
        "a.c",
        "#include \"geo/shape.h\"\n#define MAX 3\nstruct box { int side; };\nint grow(int by);\nstatic char *\nname(struct box *b) { int x = measure(b); }\n",
        &[
            "Macro MAX 2-2 #define MAX 3",
            "Type box 3-3 struct box",
            "Field box.side 3-3 int side",
            "Function grow 4-4 int grow(int by)",
            "Function name 5-6 static char * name(struct box *b)",
        ],
        &["shape", "box", "measure"],
    );
}

#[test]
fn cpp() {
    check(
        "a.cpp",
        "namespace geo {\nclass Box {\n  int area() const;\n};\n}\nint Box::area() const { return measure(); }\n",
        &[
            "Module geo 1-5 namespace geo",
            "Type geo.Box 2-4 class Box",
            "Method Box.area 3-3 int area() const",
            "Method Box.area 6-6 int Box::area() const",
        ],
        &["measure"],
    );
}

#[test]
fn c_sharp() {
    check(
        "a.cs",
        "using Geo;\nclass Box : Shape {\n  [Pure]\n  public int Area() { var x = Measure(); }\n}\n",
        &["Type Box 2-5 class Box : Shape", "Method Box.Area 3-4 public int Area()"],
        &["Geo", "Shape", "Pure", "Measure"],
    );
}

#[test]
fn ruby() {
    check(
        "a.rb",
        "module Geo\n  class Box < Shape\n    def area(unit)\n      x = unit.measure\n    end\n  end\nend\n",
        &[
            "Module Geo 1-7 module Geo",
            "Type Geo.Box 2-6 class Box < Shape",
            "Method Box.area 3-5 def area(unit)",
        ],
        &["Shape", "measure"],
    );
}

#[test]
fn php() {
    check(
        "a.php",
        "<?php\nuse Geo\\Shape;\nclass Box {\n  const SIDES = 4;\n  public function area($unit) { return measure($unit); }\n}\n",
        &[
            "Type Box 3-6 class Box",
            "Field Box.SIDES 4-4 const SIDES = 4",
            "Method Box.area 5-5 public function area($unit)",
        ],
        &["Geo", "Shape", "measure"],
    );
}

#[test]
fn swift() {
    check(
        "a.swift",
        "import Geo\nstruct Box: Shape {\n  let side = 1\n  func area() -> Int { return measure() }\n}\n",
        &[
            "Type Box 2-5 struct Box: Shape",
            "Field Box.side 3-3 let side = 1",
            "Method Box.area 4-4 func area() -> Int",
        ],
        &["Geo", "Shape", "Int", "measure"],
    );
}

#[test]
fn markdown_headings_span_their_sections() {
    check(
        "a.md",
        "---\ntitle: x\n---\n# Guide #\n```sh\n# a comment\n```\nIn C#\n---\ntext\n\n# Index\n#hashtag\n",
        &[
            "Heading Guide 4-11 # Guide",
            "Heading Guide.In C# 8-11 ## In C#",
            "Heading Index 12-13 # Index",
        ],
        &[],
    );
}

#[test]
fn definitions_around_a_syntax_error_are_kept() {
    let found = outline("a.py", "def before(): pass\n)) ??\ndef after(): pass\n");
    assert!(found.has_errors);
    let names: Vec<&str> = found.definitions.iter().map(|found| found.name.as_str()).collect();
    assert_eq!(names, ["before", "after"]);
}

#[test]
fn deep_nesting_and_long_lines_are_read() {
    let nested = format!("const é = {}1{};", "[".repeat(20_000), "]".repeat(20_000));
    let found = outline("a.js", &nested);
    assert_eq!(found.definitions[0].kind, Kind::Variable);
    assert_eq!(found.definitions[0].signature.chars().count(), 200);
    let nested = "function f() {\n".repeat(10_000) + &"}\n".repeat(10_000);
    assert_eq!(outline("a.js", &nested).definitions.len(), 10_000);
}

#[test]
fn an_unknown_or_huge_file_has_an_empty_outline() {
    assert_eq!(Language::of("dir.py/README"), None);
    assert!(outline("a.txt", "def f(): pass").definitions.is_empty());
    let broken = |bytes: usize| has_syntax_error("a.py", &format!("def (\n{}", "#".repeat(bytes)));
    assert!(broken(10) && !broken(2 << 20));
}
