//! One pass over a syntax tree, without recursion, that applies the [`Rule`] for each node.

use rustc_hash::FxHashMap;
use tree_sitter::{Node, Tree};

use crate::language::Language;
use crate::outline::{Definition, Kind, Outline, Reference, one_line};
use crate::rules::{Rule, rules};

pub(crate) fn outline(language: Language, tree: &Tree, text: &str) -> Outline {
    let rules = rules(language);
    let mut walk = Walk {
        language,
        text,
        outline: Outline { has_errors: tree.root_node().has_error(), ..Outline::default() },
        scopes: Vec::new(),
        seen: FxHashMap::default(),
        defined_at: usize::MAX,
    };
    let mut cursor = tree.walk();
    loop {
        let node = cursor.node();
        let rule = rules.get(usize::from(node.kind_id())).copied().unwrap_or(Rule::Descend);
        if walk.visit(node, rule) && cursor.goto_first_child() {
            continue;
        }
        while !cursor.goto_next_sibling() {
            if !cursor.goto_parent() {
                return walk.outline;
            }
        }
    }
}

struct Walk<'a> {
    language: Language,
    text: &'a str,
    outline: Outline,
    scopes: Vec<Scope<'a>>,
    /// Each name's position among the references.
    seen: FxHashMap<&'a str, usize>,
    /// Where the latest definition's name starts: that is no reference.
    defined_at: usize,
}

struct Scope<'a> {
    end: usize,
    name: Option<&'a str>,
    kind: Kind,
}

impl<'a> Walk<'a> {
    /// Applies `rule`, and says whether to look inside the node.
    fn visit(&mut self, node: Node<'_>, rule: Rule) -> bool {
        match rule {
            Rule::Descend => return true,
            Rule::Skip => return false,
            Rule::Identifier | Rule::TypeName => {
                if rule == Rule::TypeName || self.is_reference(node) {
                    self.refer(self.source(node), node, false);
                }
                return false;
            }
            Rule::Import => {
                self.import(node);
                return false;
            }
            _ => {}
        }
        while self.scopes.pop_if(|scope| scope.end <= node.start_byte()).is_some() {}
        match rule {
            // Python's grammar takes `type(x).y = 1` for an alias.
            Rule::Define(Kind::Type) if self.source(node).starts_with("type(") => {}
            Rule::Define(kind) => self.define(node, kind),
            Rule::DefineWithBody(kind) if node.child_by_field_name("body").is_some() => {
                self.define(node, kind);
            }
            Rule::Bind => self.bind(node),
            Rule::Extend => {
                let name = node.child_by_field_name("type").and_then(innermost_name);
                self.enter(node, name.map(|name| self.source(name)), Kind::Type);
            }
            Rule::Closure => self.enter(node, None, Kind::Function),
            _ => {}
        }
        true
    }

    fn source(&self, node: Node<'_>) -> &'a str {
        self.text.get(node.byte_range()).unwrap_or_default()
    }

    fn enter(&mut self, node: Node<'_>, name: Option<&'a str>, kind: Kind) {
        let name = name.or_else(|| self.scopes.last()?.name);
        self.scopes.push(Scope { end: node.end_byte(), name, kind });
    }

    /// Calls, types and constants can be defined elsewhere; other names are mostly local.
    fn is_reference(&self, node: Node<'_>) -> bool {
        let bytes = self.text.as_bytes();
        let after = bytes.get(node.end_byte()..).unwrap_or_default();
        let before = node.start_byte().checked_sub(1).and_then(|at| bytes.get(at));
        bytes.get(node.start_byte()).is_some_and(u8::is_ascii_uppercase)
            || matches!(after, [b'(', ..] | [b':', b':', ..] | [b'!', b'(' | b'[', ..])
            || before == Some(&b'@')
            || (self.language == Language::Ruby && before == Some(&b'.'))
    }

    fn refer(&mut self, name: &'a str, node: Node<'_>, imported: bool) {
        if name.is_empty() || node.start_byte() == self.defined_at {
            return;
        }
        let references = &mut self.outline.references;
        let position = *self.seen.entry(name).or_insert_with(|| {
            references.push(Reference { name: name.to_owned(), count: 0, imported });
            references.len() - 1
        });
        references[position].count += 1;
        references[position].imported |= imported;
    }

    fn import(&mut self, statement: Node<'_>) {
        let mut pending = vec![statement];
        while let Some(node) = pending.pop() {
            if node.kind().contains("string") {
                let path = self.source(node).trim_matches(['"', '\'', '`', '<', '>']);
                let file = path.rsplit('/').next().unwrap_or(path);
                self.refer(file.split('.').next().unwrap_or(file), node, true);
            } else if node.named_child_count() > 0 {
                let first = pending.len();
                pending.extend(node.named_children(&mut node.walk()));
                pending[first..].reverse();
            } else if is_name(node) {
                self.refer(self.source(node), node, true);
            }
        }
    }

    fn bind(&mut self, node: Node<'_>) {
        let scope = self.scopes.last().map(|scope| scope.kind);
        let is_local = matches!(scope, Some(Kind::Function | Kind::Method | Kind::Macro));
        let is_script =
            matches!(self.language, Language::JavaScript | Language::TypeScript | Language::Tsx);
        if is_script && bound_function(node).is_some() {
            self.define(node, Kind::Function);
        } else if is_local || matches!(node.kind(), "pair" | "assignment_expression") {
            // Neither outlives its function, nor declares anything.
        } else if declares_function(node) {
            self.define(node, Kind::Function);
        } else if is_script && self.is_required(node) {
            self.import(node);
        } else if node.child_by_field_name("left").is_none_or(is_name) {
            self.define(node, if scope == Some(Kind::Type) { Kind::Field } else { Kind::Variable });
        }
    }

    /// Whether the node is `name = require(…)`, which imports rather than defines.
    fn is_required(&self, node: Node<'_>) -> bool {
        let value = node.child_by_field_name("value");
        value.is_some_and(|value| self.source(value).starts_with("require("))
    }

    fn define(&mut self, node: Node<'_>, kind: Kind) {
        let Some(name_node) = self.name_of(node).filter(|name| !name.byte_range().is_empty())
        else {
            return self.enter(node, None, kind);
        };
        let name = self.source(name_node);
        let name = &name[..name.floor_char_boundary(200)];
        let owner = self.owner_of(node);
        let scope = self.scopes.last();
        let is_member = owner.is_some() || scope.is_some_and(|scope| scope.kind == Kind::Type);
        let kind = if kind == Kind::Function && is_member { Kind::Method } else { kind };
        self.outline.definitions.push(Definition {
            name: name.to_owned(),
            parent: owner.or_else(|| scope?.name).map(one_line),
            kind,
            signature: self.signature(node, name_node, kind),
            start_line: node.start_position().row as u32 + 1,
            end_line: last_line(node),
        });
        self.defined_at = name_node.start_byte();
        if !matches!(kind, Kind::Field | Kind::Variable) {
            self.enter(node, Some(name), kind);
        }
    }

    fn name_of<'tree>(&self, node: Node<'tree>) -> Option<Node<'tree>> {
        let fields = ["name", "declarator", "left", "key", "property"];
        let named = fields.into_iter().find_map(|field| node.child_by_field_name(field));
        let named = named.or_else(|| match self.language {
            Language::Kotlin | Language::Php => node
                .named_children(&mut node.walk())
                .find(|child| is_name(*child) || child.kind() == "variable_declaration"),
            _ => None,
        });
        innermost_name(named?)
    }

    /// The type that a method names for itself: Go's receiver, or the `Type::` of C++.
    fn owner_of(&self, node: Node<'_>) -> Option<&'a str> {
        let owner = match self.language {
            Language::Go => {
                node.child_by_field_name("receiver")?.named_child(0)?.child_by_field_name("type")
            }
            Language::Cpp => {
                declarators(node).filter_map(|inner| inner.child_by_field_name("scope")).last()
            }
            _ => None,
        };
        Some(self.source(innermost_name(owner?)?))
    }

    fn signature(&self, node: Node<'_>, name: Node<'_>, kind: Kind) -> String {
        // Minified code is one long line, so every search for a line's end or start is bounded.
        const REACH: usize = 1000;
        let bytes = self.text.as_bytes();
        let line_start = name.start_byte().saturating_sub(name.start_position().column);
        let lead = bytes.get(line_start..node.start_byte()).unwrap_or_default();
        // Take in `export const` or a field's type; leave out annotations on the lines above.
        let is_annotated = matches!(bytes.get(node.start_byte()), Some(b'@' | b'[' | b'#'));
        let has_lead = (1..80).contains(&lead.len()) && !lead.iter().any(|b| b"{};(,".contains(b));
        let start = if has_lead || (is_annotated && line_start > node.start_byte()) {
            line_start
        } else {
            node.start_byte()
        };
        let holder = bound_function(node).unwrap_or(node);
        let body = holder.child_by_field_name("body").or_else(|| {
            let is_body = |child: &Node<'_>| child.kind().ends_with("_body");
            (self.language == Language::Kotlin)
                .then(|| holder.named_children(&mut holder.walk()).find(is_body))?
        });
        let rest = bytes.get(name.end_byte()..node.end_byte()).unwrap_or_default();
        let end = match body {
            // Comments can sit between a header and its body.
            Some(body) => (holder.children(&mut holder.walk()))
                .take_while(|child| *child != body)
                .filter(|child| !child.is_extra())
                .last()
                .map_or(body.start_byte(), |before| before.end_byte()),
            None if matches!(kind, Kind::Function | Kind::Method)
                && self.language != Language::Ruby =>
            {
                node.end_byte()
            }
            None => {
                let line = rest.iter().take(REACH).take_while(|&&byte| byte != b'\n');
                name.end_byte() + line.count()
            }
        };
        let end = self.text.floor_char_boundary(end.min(start + REACH));
        let header = self.text.get(start..end).unwrap_or_default();
        let header = header.trim_end_matches(|c: char| c.is_whitespace() || "{:;\\".contains(c));
        one_line(&header.replace("\\\n", " ").replace("\\\r\n", " "))
    }
}

fn is_name(node: Node<'_>) -> bool {
    node.kind().ends_with("identifier") || matches!(node.kind(), "name" | "constant")
}

/// Unwraps pointers, generics, qualifiers and patterns down to the bare name.
fn innermost_name(mut node: Node<'_>) -> Option<Node<'_>> {
    loop {
        let is_whole = matches!(node.kind(), "destructor_name" | "operator_name" | "setter");
        if is_whole || node.named_child_count() == 0 {
            return Some(node);
        }
        if node.kind().ends_with("_pattern") {
            return None;
        }
        let fields = ["declarator", "name", "property", "type"];
        let inner = fields.into_iter().find_map(|field| node.child_by_field_name(field));
        node = inner.or_else(|| node.named_child(0))?;
    }
}

/// The nested declarators of a C or C++ declaration, outermost first.
fn declarators(node: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    std::iter::successors(node.child_by_field_name("declarator"), |outer| match outer.kind() {
        "reference_declarator" => outer.named_child(0),
        "qualified_identifier" => outer.child_by_field_name("name"),
        _ => outer.child_by_field_name("declarator"),
    })
}

fn declares_function(node: Node<'_>) -> bool {
    declarators(node).any(|inner| inner.kind() == "function_declarator")
}

/// The function in `name = () => …` or `name: function () {…}`.
fn bound_function(node: Node<'_>) -> Option<Node<'_>> {
    let value = node.child_by_field_name("value").or_else(|| node.child_by_field_name("right"))?;
    matches!(value.kind(), "arrow_function" | "function_expression" | "generator_function")
        .then_some(value)
}

fn last_line(node: Node<'_>) -> u32 {
    let end = node.end_position();
    let ends_in_newline = end.column == 0 && end.row > node.start_position().row;
    end.row as u32 + u32::from(!ends_in_newline)
}
