//! What each grammar's node kinds mean. Tables cost nothing to start; compiling a tags query for a
//! large grammar takes longer than outlining a small repository.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

use crate::language::Language;
use crate::outline::Kind;

/// What to do at a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Rule {
    /// Look inside.
    Descend,
    /// Nothing inside matters.
    Skip,
    Identifier,
    TypeName,
    Import,
    Define(Kind),
    /// A definition only with a body: `struct point p;` merely uses the type.
    DefineWithBody(Kind),
    /// A variable or field, or a function if that is what it is bound to.
    Bind,
    /// Gives its members a parent without defining it, as Rust's `impl` does.
    Extend,
    /// An unnamed function, whose variables are local.
    Closure,
}

const FUNCTION: Rule = Rule::Define(Kind::Function);
const TYPE: Rule = Rule::Define(Kind::Type);
const MODULE: Rule = Rule::Define(Kind::Module);
const MACRO: Rule = Rule::Define(Kind::Macro);
const FIELD: Rule = Rule::Define(Kind::Field);

/// Rules with the node kinds that they apply to, separated by spaces.
type Table = &'static [(Rule, &'static str)];

const COMMON: Table = &[
    (Rule::Identifier, "identifier field_identifier property_identifier simple_identifier"),
    (Rule::TypeName, "type_identifier"),
    (Rule::Skip, "comment line_comment block_comment string_literal string_content"),
];

const C_FAMILY: Table = &[
    (FUNCTION, "function_definition"),
    (TYPE, "type_definition alias_declaration concept_definition"),
    (
        Rule::DefineWithBody(Kind::Type),
        "struct_specifier union_specifier enum_specifier class_specifier",
    ),
    (MODULE, "namespace_definition"),
    (MACRO, "preproc_def preproc_function_def"),
    (FIELD, "enumerator"),
    (Rule::Bind, "declaration field_declaration"),
    (Rule::Import, "preproc_include using_declaration"),
    (Rule::Closure, "lambda_expression"),
];

const C_SHARP: Table = &[
    (FUNCTION, "method_declaration constructor_declaration local_function_statement"),
    (TYPE, "class_declaration struct_declaration interface_declaration enum_declaration"),
    (TYPE, "record_declaration delegate_declaration"),
    (MODULE, "namespace_declaration file_scoped_namespace_declaration"),
    (FIELD, "property_declaration enum_member_declaration event_declaration"),
    (Rule::Bind, "variable_declarator"),
    (Rule::Import, "using_directive"),
    (Rule::Closure, "lambda_expression block"),
];

const GO: Table = &[
    (FUNCTION, "function_declaration method_declaration method_elem"),
    (TYPE, "type_spec type_alias"),
    (Rule::Bind, "const_spec var_spec field_declaration"),
    (Rule::Import, "import_declaration"),
    (Rule::Closure, "func_literal"),
];

const JAVA: Table = &[
    (FUNCTION, "method_declaration constructor_declaration annotation_type_element_declaration"),
    (TYPE, "class_declaration interface_declaration enum_declaration record_declaration"),
    (TYPE, "annotation_type_declaration"),
    (FIELD, "enum_constant"),
    (Rule::Bind, "variable_declarator"),
    (Rule::Import, "import_declaration"),
    (Rule::Closure, "lambda_expression block"),
];

const JAVASCRIPT_FAMILY: Table = &[
    (FUNCTION, "function_declaration generator_function_declaration method_definition"),
    (FUNCTION, "function_signature method_signature abstract_method_signature"),
    (TYPE, "class class_declaration abstract_class_declaration interface_declaration"),
    (TYPE, "enum_declaration type_alias_declaration"),
    (MODULE, "internal_module module"),
    (Rule::Bind, "variable_declarator field_definition public_field_definition"),
    (Rule::Bind, "property_signature assignment_expression pair"),
    (Rule::Import, "import_statement"),
    (Rule::Closure, "arrow_function function_expression generator_function"),
];

const KOTLIN: Table = &[
    (FUNCTION, "function_declaration"),
    (TYPE, "class_declaration object_declaration type_alias"),
    (FIELD, "enum_entry"),
    (Rule::Bind, "property_declaration"),
    (Rule::Import, "import"),
    (Rule::Closure, "lambda_literal block"),
];

const PHP: Table = &[
    (Rule::Identifier, "name"),
    (FUNCTION, "function_definition method_declaration"),
    (TYPE, "class_declaration interface_declaration trait_declaration enum_declaration"),
    (MODULE, "namespace_definition"),
    (FIELD, "enum_case"),
    (Rule::Bind, "const_element property_element"),
    (Rule::Import, "namespace_use_declaration"),
];

const PYTHON: Table = &[
    (FUNCTION, "function_definition"),
    (TYPE, "class_definition type_alias_statement"),
    (Rule::Bind, "assignment"),
    (Rule::Import, "import_statement import_from_statement"),
    (Rule::Skip, "string"),
];

const RUBY: Table = &[
    (Rule::TypeName, "constant"),
    (FUNCTION, "method singleton_method"),
    (TYPE, "class"),
    (MODULE, "module"),
    (Rule::Bind, "assignment"),
    (Rule::Closure, "block do_block"),
];

const RUST: Table = &[
    (FUNCTION, "function_item function_signature_item"),
    (TYPE, "struct_item enum_item union_item trait_item type_item"),
    (Rule::DefineWithBody(Kind::Module), "mod_item"),
    (MACRO, "macro_definition"),
    (FIELD, "enum_variant"),
    (Rule::Bind, "const_item static_item field_declaration"),
    (Rule::Extend, "impl_item"),
    (Rule::Import, "use_declaration"),
];

const SWIFT: Table = &[
    (FUNCTION, "function_declaration protocol_function_declaration init_declaration"),
    (TYPE, "class_declaration protocol_declaration typealias_declaration"),
    (FIELD, "enum_entry"),
    (Rule::Bind, "property_declaration protocol_property_declaration"),
    (Rule::Import, "import_declaration"),
    (Rule::Closure, "lambda_literal computed_property"),
];

/// The rule for each of a grammar's node kinds, by its number.
pub(crate) fn rules(language: Language) -> &'static [Rule] {
    static RULES: Mutex<BTreeMap<Language, &[Rule]>> = Mutex::new(BTreeMap::new());
    let build = || {
        let Some(grammar) = language.grammar() else { return Vec::new() };
        let rule = |id: u16| {
            let kind = grammar.node_kind_for_id(id).filter(|_| grammar.node_kind_is_named(id));
            let mut rows = table(language).iter().chain(COMMON);
            let Some(kind) = kind else { return Rule::Descend };
            let row = rows.find(|(_, kinds)| kinds.split(' ').any(|listed| listed == kind));
            row.map_or(Rule::Descend, |&(rule, _)| rule)
        };
        (0..grammar.node_kind_count() as u16).map(rule).collect()
    };
    let mut rules = RULES.lock().unwrap_or_else(PoisonError::into_inner);
    rules.entry(language).or_insert_with(|| build().leak())
}

fn table(language: Language) -> Table {
    match language {
        Language::C | Language::Cpp => C_FAMILY,
        Language::CSharp => C_SHARP,
        Language::Go => GO,
        Language::Java => JAVA,
        Language::JavaScript | Language::Tsx | Language::TypeScript => JAVASCRIPT_FAMILY,
        Language::Kotlin => KOTLIN,
        Language::Php => PHP,
        Language::Python => PYTHON,
        Language::Ruby => RUBY,
        Language::Rust => RUST,
        Language::Swift => SWIFT,
    }
}
