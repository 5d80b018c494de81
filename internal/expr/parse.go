package expr

import (
	"errors"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/alecthomas/participle/v2"
	"github.com/alecthomas/participle/v2/lexer"
)

// Expression is the syntax of one. It never changes, and is safe for concurrent use.
type Expression struct {
	tree *disjunction
	// Canonical is the same for texts that differ only in spacing, comments and the case of words.
	Canonical string
}

var (
	nameToken = tokenRules.Symbols()["Name"]
	textToken = tokenRules.Symbols()["Text"]
)

// bracketWords are followed by a bracket, and are not functions.
var bracketWords = []string{"try_cast", "array", "map", "decimal", "varchar", "char", "timestamp"}

// varying are the functions whose value is not the same in every run. Some are written without brackets.
var varying = []string{"now", "rand", "random", "uuid", "shuffle", "current_timezone"}

var varyingWords = []string{
	"current_date", "current_time", "current_timestamp", "localtime", "localtimestamp",
	"current_user", "current_catalog", "current_schema", "current_path", "current_role",
}

// Parse reads an expression, and refuses what no table could make right: bad syntax, and functions that do not exist.
func Parse(text string) (*Expression, error) {
	switch {
	case len(text) > MaxLength:
		return nil, errorAt(lexer.Position{}, "the expression is %d bytes long, and the limit is %d", len(text), MaxLength)
	case !utf8.ValidString(text):
		return nil, errorAt(lexer.Position{}, "the expression is not valid UTF-8")
	}
	tokens, err := parser().Lex("", strings.NewReader(text))
	if err != nil {
		return nil, errorAt(positionOf(err), "a quote is never closed, or a character is not SQL (put names in double quotes)")
	}
	if err := checkNesting(tokens); err != nil {
		return nil, err
	}
	if err := checkNames(tokens); err != nil {
		return nil, err
	}
	tree, err := parser().ParseString("", text)
	if err != nil {
		return nil, syntaxError(tokens, positionOf(err))
	}
	return &Expression{tree: tree, Canonical: canonical(tokens)}, nil
}

func positionOf(err error) lexer.Position {
	var located participle.Error
	if errors.As(err, &located) {
		return located.Position()
	}
	return lexer.Position{}
}

// syntaxError does not use the parser's own message, which may quote a text.
func syntaxError(tokens []lexer.Token, at lexer.Position) error {
	i := slices.IndexFunc(tokens, func(t lexer.Token) bool { return t.Pos.Offset >= at.Offset })
	switch {
	case i < 0 || tokens[i].EOF():
		return errorAt(at, "the expression ends too early")
	case tokens[i].Type == textToken:
		return errorAt(at, "a text is not expected here")
	case tokens[i].Value == "->":
		return errorAt(at, "lambdas are not supported")
	}
	return errorAt(at, "%.40q is not expected here", tokens[i].Value)
}

// checkNesting comes before the parser, which recurses.
func checkNesting(tokens []lexer.Token) error {
	depth, angles := 0, 0
	for i, t := range tokens {
		switch word := strings.ToLower(t.Value); {
		case word == "(" || word == "[" || word == "case":
			depth++
		case word == ")" || word == "]" || word == "end":
			depth--
		case word == "<" && i > 0 && slices.Contains(bracketWords, strings.ToLower(tokens[i-1].Value)):
			angles++
		case word == ">" && angles > 0:
			angles--
		}
		if depth+angles > MaxNesting {
			return errorAt(t.Pos, "the expression is nested more than %d levels deep, which is the limit", MaxNesting)
		}
	}
	return nil
}

func checkNames(tokens []lexer.Token) error {
	for i, t := range tokens {
		name := strings.ToLower(t.Value)
		called := t.Type == nameToken && tokens[i+1].Value == "(" // The last token is the end of the text.
		switch {
		case name == "select":
			return errorAt(t.Pos, "SELECT is not supported: write only the expression, which reads one row")
		case slices.Contains(varyingWords, name), called && slices.Contains(varying, name):
			return errorAt(t.Pos, "%s varies between runs, and a resumed apply must write the same values: write a literal", name)
		case called && !slices.Contains(bracketWords, name) && findFunction(name) == nil:
			return unknownFunction(t.Pos, name)
		}
	}
	return nil
}

func unknownFunction(at lexer.Position, name string) error {
	return errorAt(at, "the function %.60s is not supported; the guide to computed values lists those that are", name)
}

func canonical(tokens []lexer.Token) string {
	words := make([]string, len(tokens))
	for i, t := range tokens {
		words[i] = t.Value
		if t.Type != textToken {
			words[i] = strings.ToLower(t.Value)
		}
	}
	return strings.Join(words, " ")
}

// unquote reads a text or a name, with or without quotes.
func unquote(token string) string {
	quote := token[:1]
	if quote != "'" && quote != `"` {
		return token
	}
	return strings.ReplaceAll(token[1:len(token)-1], quote+quote, quote)
}
