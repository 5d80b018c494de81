package expr

import (
	"sync"

	"github.com/alecthomas/participle/v2"
	"github.com/alecthomas/participle/v2/lexer"
)

// The reserved words are those of Trino's that can follow or begin an expression.
var tokenRules = lexer.MustSimple([]lexer.SimpleRule{
	{Name: "space", Pattern: `\s+|--[^\r\n]*|/\*(?s:.*?)\*/`},
	{Name: "Keyword", Pattern: `(?i)(AND|AS|BETWEEN|CASE|CAST|DISTINCT|ELSE|END|ESCAPE|EXTRACT|FALSE|FROM|IN|IS|LIKE|NOT|NULL|OR|` +
		`SELECT|THEN|TRUE|WHEN)\b`},
	{Name: "Name", Pattern: `[A-Za-z_]\w*`},
	{Name: "QuotedName", Pattern: `"(?:[^"]|"")+"`},
	{Name: "Text", Pattern: `'(?:[^']|'')*'`},
	{Name: "Number", Pattern: `(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?\w*`},
	{Name: "Operator", Pattern: `<>|!=|<=|>=|\|\||->|[-+*/%=<>(),.\[\]]`},
})

var parser = sync.OnceValue(func() *participle.Parser[disjunction] {
	return participle.MustBuild[disjunction](participle.Lexer(tokenRules), participle.CaseInsensitive("Keyword", "Name"))
})

type disjunction struct {
	Pos   lexer.Position
	Terms []*conjunction `parser:"@@ ('OR' @@)*"`
}

type conjunction struct {
	Pos   lexer.Position
	Terms []*predicate `parser:"@@ ('AND' @@)*"`
}

type predicate struct {
	Pos        lexer.Position
	Nots       []string    `parser:"@'NOT'*"`
	Left       *chain      `parser:"@@"`
	Comparison *comparison `parser:"( @@"`
	Is         *isTest     `parser:"| @@"`
	Membership *membership `parser:"| @@ )?"`
}

type comparison struct {
	Pos      lexer.Position
	Operator string `parser:"@('=' | '<>' | '!=' | '<' | '<=' | '>' | '>=')"`
	Right    *chain `parser:"@@"`
}

type isTest struct {
	Pos          lexer.Position
	Not          bool   `parser:"'IS' @'NOT'?"`
	DistinctFrom *chain `parser:"('NULL' | 'DISTINCT' 'FROM' @@)"`
}

type membership struct {
	Pos     lexer.Position
	Not     bool           `parser:"@'NOT'?"`
	Low     *chain         `parser:"( 'BETWEEN' @@"`
	High    *chain         `parser:"  'AND' @@"`
	List    []*disjunction `parser:"| 'IN' '(' @@ (',' @@)* ')'"`
	Pattern *chain         `parser:"| 'LIKE' @@"`
	Escape  *chain         `parser:"  ('ESCAPE' @@)? )"`
}

// chain is operands with arithmetic operators or || between them. The compiler gives those their precedence.
type chain struct {
	First *operand `parser:"@@"`
	Links []*link  `parser:"@@*"`
}

type link struct {
	Pos      lexer.Position
	Operator string   `parser:"@('+' | '-' | '*' | '/' | '%' | '||')"`
	Operand  *operand `parser:"@@"`
}

type operand struct {
	Pos      lexer.Position
	Signs    []string  `parser:"@('+' | '-')*"`
	Primary  *primary  `parser:"@@"`
	Suffixes []*suffix `parser:"@@*"`
}

type suffix struct {
	Pos   lexer.Position
	Field string       `parser:"  '.' @(Name | QuotedName)"`
	Index *disjunction `parser:"| '[' @@ ']'"`
	Zone  string       `parser:"| 'AT' 'TIME' 'ZONE' @Text"`
}

type primary struct {
	Pos      lexer.Position
	Word     string         `parser:"  @('NULL' | 'TRUE' | 'FALSE')"`
	Number   string         `parser:"| @Number"`
	Text     string         `parser:"| @Text"`
	Inner    *disjunction   `parser:"| '(' @@ ')'"`
	Case     *caseSyntax    `parser:"| @@"`
	Cast     *castSyntax    `parser:"| @@"`
	Extract  *extractSyntax `parser:"| @@"`
	Interval *interval      `parser:"| @@"`
	Typed    *typedLiteral  `parser:"| @@"`
	Elements []*disjunction `parser:"| 'ARRAY' '[' @@ (',' @@)* ']'"`
	Call     *callSyntax    `parser:"| @@"`
	Column   string         `parser:"| @(Name | QuotedName)"`
}

type caseSyntax struct {
	Operand *disjunction `parser:"'CASE' @@?"`
	Whens   []*when      `parser:"@@+"`
	Else    *disjunction `parser:"('ELSE' @@)? 'END'"`
}

type when struct {
	Condition *disjunction `parser:"'WHEN' @@"`
	Result    *disjunction `parser:"'THEN' @@"`
}

type castSyntax struct {
	Try   bool         `parser:"('CAST' | @'TRY_CAST')"`
	Value *disjunction `parser:"'(' @@"`
	Type  *typeSyntax  `parser:"'AS' @@ ')'"`
}

type extractSyntax struct {
	Field string       `parser:"'EXTRACT' '(' @Name"`
	Value *disjunction `parser:"'FROM' @@ ')'"`
}

type interval struct {
	Count string `parser:"'INTERVAL' @Text"`
	Unit  string `parser:"@Name"`
}

type typedLiteral struct {
	Type string `parser:"@Name"`
	Text string `parser:"@Text"`
}

type callSyntax struct {
	Name string         `parser:"@Name '('"`
	Args []*disjunction `parser:"(@@ (',' @@)*)? ')'"`
}

type typeSyntax struct {
	Pos     lexer.Position
	Fields  []*fieldSyntax `parser:"  'ROW' '(' @@ (',' @@)* ')'"`
	Element *typeSyntax    `parser:"| 'ARRAY' ('(' @@ ')' | '<' @@ '>')"`
	Entry   []*typeSyntax  `parser:"| 'MAP' ('(' @@ ',' @@ ')' | '<' @@ ',' @@ '>')"`
	Name    string         `parser:"| @Name 'PRECISION'?"`
	Sizes   []string       `parser:"  ('(' @Number (',' @Number)? ')')?"`
}

type fieldSyntax struct {
	Name string      `parser:"@(Name | QuotedName)"`
	Type *typeSyntax `parser:"@@"`
}
