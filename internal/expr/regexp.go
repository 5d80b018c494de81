package expr

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

var regexpFunctions = []Function{
	{
		Name:      "regexp_like",
		Arguments: "text, pattern",
		Gives:     "Whether the pattern matches anywhere",
		bind:      withPattern(bindRegexpLike),
	},
	{Name: "regexp_extract", Arguments: "text, pattern[, group]", Gives: "The first match, or one of its groups, or null",
		bind: withPattern(bindRegexpExtract)},
	{Name: "regexp_replace", Arguments: "text, pattern[, replacement]",
		Gives: "The text with every match replaced or removed. `$1` stands for a group", bind: withPattern(bindRegexpReplace)},
}

// pattern is a regular expression in the syntax that Java's and Go's have in common.
type pattern struct {
	*regexp.Regexp
	tree *syntax.Regexp
	// These say what it uses that the two engines apply to different characters.
	digits, spaces, letters, lineEnds bool
}

// patternPart matches the next element of a pattern, if that means the same to both engines.
var patternPart = regexp.MustCompile(`^(?:` +
	`\\[dDsSwWbBtnrf[:punct:] ]|` +
	`\[\^?(?:\\[dDsSwW]|(?:[^\\\[\]&-]|\\[tnrf[:punct:] ])(?:-(?:[^\\\[\]&-]|\\[[:punct:]]))?|&[^&\\\[\]-])*-?\]|` +
	`\(\?:|\{\d+(?:,\d*)?\}|[^\\\[\]{}])`)

func compilePattern(text string) (*pattern, error) {
	body, folds := strings.CutPrefix(text, "(?i)")
	p := &pattern{letters: folds}
	for rest := body; rest != ""; {
		part := patternPart.FindString(rest)
		if part == "" || part == "[]" || part == "[^]" || part == "(" && strings.HasPrefix(rest, "(?") {
			return nil, fmt.Errorf("the pattern has something at its character %d that is not supported, such as a look-around, a "+
				"back-reference or a flag; in [...], put - last, and escape [ and ]", utf8.RuneCountInString(text[:len(text)-len(rest)])+1)
		}
		p.note(part)
		rest = rest[len(part):]
	}
	var err error
	if p.tree, err = syntax.Parse(text, syntax.Perl); err == nil {
		p.Regexp, err = regexp.Compile(text)
	}
	if invalid := new(syntax.Error); errors.As(err, &invalid) {
		return nil, fmt.Errorf("the pattern cannot be used: %s", invalid.Code)
	}
	if repeatsNothing(p.tree) {
		return nil, errors.New("the pattern repeats a group that can match nothing, on which engines disagree")
	}
	return p, err
}

func (p *pattern) note(part string) {
	lower := strings.ToLower(part)
	p.digits = p.digits || strings.Contains(lower, `\d`)
	p.spaces = p.spaces || strings.Contains(lower, `\s`)
	p.letters = p.letters || strings.Contains(lower, `\w`) || strings.Contains(lower, `\b`)
	p.lineEnds = p.lineEnds || part == "$" || part == "."
}

func matchesNothing(re *syntax.Regexp) bool {
	switch re.Op {
	case syntax.OpLiteral, syntax.OpCharClass, syntax.OpAnyChar, syntax.OpAnyCharNotNL, syntax.OpNoMatch:
		return false
	case syntax.OpConcat, syntax.OpCapture, syntax.OpPlus:
		return !slices.ContainsFunc(re.Sub, func(sub *syntax.Regexp) bool { return !matchesNothing(sub) })
	case syntax.OpAlternate:
		return slices.ContainsFunc(re.Sub, matchesNothing)
	case syntax.OpRepeat:
		return re.Min == 0 || matchesNothing(re.Sub[0])
	default:
		return true
	}
}

func repeatsNothing(re *syntax.Regexp) bool {
	repeats := re.Op == syntax.OpStar || re.Op == syntax.OpPlus || re.Op == syntax.OpRepeat
	return repeats && matchesNothing(re.Sub[0]) || slices.ContainsFunc(re.Sub, repeatsNothing)
}

// anchored reports whether every match starts where the text does, so that there is at most one.
func anchored(re *syntax.Regexp) bool {
	return re.Op == syntax.OpBeginText || (re.Op == syntax.OpConcat || re.Op == syntax.OpCapture) && anchored(re.Sub[0])
}

// sure reports whether both engines class each of a text's characters alike, as far as the pattern asks.
func (p *pattern) sure(s []byte) bool {
	if p.lineEnds && bytes.HasSuffix(s, []byte("\n")) { // Java's $ also matches before it.
		return false
	}
	return !bytes.ContainsFunc(s, func(r rune) bool {
		if r < utf8.RuneSelf {
			return p.spaces && r == '\v'
		}
		space := unicode.IsSpace(r) || unicode.In(r, unicode.Z, unicode.Cf)
		return p.letters || p.digits && unicode.IsNumber(r) || p.spaces && space
	})
}

// withPattern binds a function whose first arguments are a text and a literal pattern.
func withPattern(bind func(text *node, p *pattern, rest []*node) (*node, error)) binder {
	return func(args []*node) (*node, error) {
		if len(args) < 2 || len(args) > 3 || !args[0].typ.Text() {
			return nil, errArguments
		}
		text, err := constantText(args[1], "pattern")
		if err != nil {
			return nil, err
		}
		p, err := compilePattern(text)
		if err != nil {
			return nil, err
		}
		return bind(args[0], p, args[2:])
	}
}

func bindRegexpLike(text *node, p *pattern, rest []*node) (*node, error) {
	if len(rest) > 0 {
		return nil, errArguments
	}
	return strict(
		booleanType,
		unary(func(s []byte) (int64, State) { return truth(p.Match(s)), unless(p.sure(s), unsureText) }),
		text,
	), nil
}

func bindRegexpExtract(text *node, p *pattern, rest []*node) (*node, error) {
	var group int64
	if len(rest) > 0 {
		var ok bool
		if rest[0].typ.Integer() {
			group, ok = constantValue[int64](rest[0])
		}
		if !ok || group < 0 || group > int64(p.NumSubexp()) {
			return nil, fmt.Errorf("the group must be a literal from 0 to %d", p.NumSubexp())
		}
	}
	return strict(textType, unary(func(s []byte) ([]byte, State) {
		if !p.sure(s) {
			return nil, unsureText
		}
		match := p.FindSubmatchIndex(s)
		if match == nil || match[2*group] < 0 {
			return nil, Null
		}
		return s[match[2*group]:match[2*group+1]], Valid
	}), text), nil
}

func bindRegexpReplace(text *node, p *pattern, rest []*node) (*node, error) {
	if matchesNothing(p.tree) && !anchored(p.tree) {
		return nil, errors.New(
			"the pattern can match nothing, and engines replace such matches differently; use + for *, or start with ^",
		)
	}
	var template []byte
	if len(rest) > 0 {
		replacement, err := constantText(rest[0], "replacement")
		if err != nil {
			return nil, err
		}
		if template, err = templateOf(replacement, p.NumSubexp()); err != nil {
			return nil, err
		}
	}
	return strict(textType, spelling(func(b, s []byte) ([]byte, State) {
		if !p.sure(s) {
			return b, unsureText
		}
		limit, done := len(b)+max(MaxText, len(s)), 0
		for _, match := range p.FindAllSubmatchIndex(s, -1) {
			b = p.Expand(append(b, s[done:match[0]]...), template, s, match)
			if len(b) > limit {
				return b, textTooLong
			}
			done = match[1]
		}
		return append(b, s[done:]...), Valid
	}), text), nil
}

// templateOf translates Java's replacement into Go's. A group's number takes as many digits as name a group.
func templateOf(replacement string, groups int) (template []byte, err error) {
	for s := (scanner{[]byte(replacement)}); len(s.rest) > 0; {
		if s.take('$') {
			digits := s.digits(1)
			group := valueOf(digits)
			if len(digits) == 0 || group > groups {
				return nil, fmt.Errorf("in the replacement, $ takes a group from 0 to %d; write \\$ for a dollar sign", groups)
			}
			for len(s.rest) > 0 && s.rest[0]-'0' <= 9 && group*10+valueOf(s.rest[:1]) <= groups {
				group = group*10 + valueOf(s.digits(1))
			}
			template = fmt.Appendf(template, "${%d}", group)
			continue
		}
		if s.take('\\') && len(s.rest) == 0 {
			return nil, errors.New("the replacement ends in a backslash")
		}
		if s.rest[0] == '$' {
			template = append(template, '$')
		}
		template, s.rest = append(template, s.rest[0]), s.rest[1:]
	}
	return template, nil
}

// like is given a pattern, and perhaps an escape character.
func like(text *node, args []*node) (*node, error) {
	written := make([]string, 2)
	for i, arg := range args {
		var err error
		if written[i], err = constantText(arg, "pattern"); err != nil || !text.typ.Text() {
			return nil, errors.New("LIKE takes a text and a literal pattern")
		}
	}
	escape := written[1]
	if len(args) == 2 && (len(escape) != 1 || escape == "%" || escape == "_") {
		return nil, errors.New("ESCAPE takes one ASCII character other than % and _")
	}
	translated, err := translateLike(written[0], escape)
	if err != nil {
		return nil, err
	}
	re, err := regexp.Compile(`(?s)\A` + translated + `\z`)
	if err != nil {
		return nil, errors.New("the pattern is too large")
	}
	return strict(booleanType, unary(func(s []byte) (int64, State) { return truth(re.Match(s)), Valid }), text), nil
}

func translateLike(written, escape string) (string, error) {
	var out strings.Builder
	misplaced := errors.New("in the pattern, the escape character must be followed by %, _ or itself")
	escaped := false
	for _, r := range written {
		c := string(r)
		switch {
		case escaped && c != "%" && c != "_" && c != escape:
			return "", misplaced
		case !escaped && c == escape:
			escaped = true
			continue
		case !escaped && c == "%":
			out.WriteString(".*")
		case !escaped && c == "_":
			out.WriteString(".")
		default:
			out.WriteString(regexp.QuoteMeta(c))
		}
		escaped = false
	}
	if escaped {
		return "", misplaced
	}
	return out.String(), nil
}
