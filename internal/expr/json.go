package expr

import (
	"bytes"
	"encoding/json"
	"errors"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"
)

// A value of the type json is valid JSON as it was written. Trino's has been printed again, which changes how numbers
// are spelt, so whatever reads one allows for that.

var jsonFunctions = []Function{
	{
		Name:      "json_parse",
		Arguments: "text",
		Gives:     "The text as `json`, which can be cast",
		bind:      form(jsonType, unary(parseJSON), textType),
	},
	{
		Name:      "json_extract",
		Arguments: "text or json, path",
		Gives:     "The `json` at a literal path such as `$.items[0].sku`, or null",
		bind:      withPath(bindJSONExtract),
	},
	{
		Name:      "json_extract_scalar",
		Arguments: "text or json, path",
		Gives:     "The text, number or boolean at the path, as text, or null",
		bind:      withPath(bindJSONExtractScalar),
	},
}

// maxJSONNesting is far below the depth at which parsers give up.
const maxJSONNesting = 500

func parseJSON(text []byte) ([]byte, State) {
	if len(text) > maxJSONNesting && jsonNesting(text) > maxJSONNesting {
		return nil, unsureJSON
	}
	return text, unless(json.Valid(text), notJSON)
}

// jsonNesting counts the brackets inside strings too, which can only overstate it.
func jsonNesting(text []byte) (deepest int) {
	depth := 0
	for _, c := range text {
		switch c {
		case '[', '{':
			depth++
			deepest = max(deepest, depth)
		case ']', '}':
			depth = max(depth-1, 0)
		}
	}
	return deepest
}

// jsonStep is a key of an object, an index of an array, or both if it is a number.
type jsonStep struct {
	key   string
	index int
}

var pathStep = regexp.MustCompile(`^(?:\.(\w+)|\[(\w+)\]|\["([^"\\]*)"\])`)

func parseJSONPath(text string) (path []jsonStep, err error) {
	rest, ok := strings.CutPrefix(text, "$")
	for ok && rest != "" {
		match := pathStep.FindStringSubmatch(rest)
		if match == nil {
			break
		}
		step := jsonStep{key: match[1] + match[2] + match[3], index: -1}
		if index, err := strconv.ParseInt(step.key, 10, 32); err == nil {
			step.index = int(index)
		}
		path, rest = append(path, step), rest[len(match[0]):]
	}
	if !ok || rest != "" {
		return nil, errors.New(`the path must be written like $.name, $.items[0] or $["other name"]`)
	}
	return path, nil
}

// finder gives the JSON at a path in a row's value.
type finder func(text []byte) (gjson.Result, State)

func withPath(bind func(value *node, find finder) *node) binder {
	return func(args []*node) (*node, error) {
		if len(args) != 2 || !args[0].typ.Text() && !isJSON(args[0].typ) {
			return nil, errArguments
		}
		text, err := constantText(args[1], "path")
		if err != nil {
			return nil, err
		}
		path, err := parseJSONPath(text)
		if err != nil {
			return nil, err
		}
		unchecked := args[0].typ.Text()
		return bind(args[0], func(text []byte) (gjson.Result, State) {
			if unchecked {
				if state := checkJSON(text, path); state != Valid {
					return gjson.Result{}, state
				}
			}
			return follow(gjson.ParseBytes(text), path)
		}), nil
	}
}

// checkJSON judges a text that has not been parsed. Trino reads no further than it must, so it may find a value in one
// that is damaged, unless that does not even start like an object or an array.
func checkJSON(text []byte, path []jsonStep) State {
	if _, state := parseJSON(text); state != notJSON {
		return state
	}
	start := bytes.TrimLeft(text, " \t\r\n")
	if len(start) == 0 || len(path) > 0 && start[0] != '{' && start[0] != '[' {
		return Null
	}
	return unsureJSON
}

func follow(value gjson.Result, path []jsonStep) (gjson.Result, State) {
	for _, step := range path {
		parent, found, i := value, 0, 0
		if !parent.IsObject() && !parent.IsArray() {
			return value, Null
		}
		parent.ForEach(func(key, member gjson.Result) bool {
			if parent.IsArray() && i == step.index || parent.IsObject() && key.Str == step.key {
				value = member
				found++
			}
			i++
			return true
		})
		if found == 0 {
			return value, Null
		}
		if found > 1 {
			return value, unsureJSON
		}
	}
	return value, Valid
}

func bindJSONExtract(value *node, find finder) *node {
	return strict(jsonType, spelling(func(b, text []byte) ([]byte, State) {
		found, state := find(text)
		return append(b, found.Raw...), state
	}), value)
}

func bindJSONExtractScalar(value *node, find finder) *node {
	reprinted := isJSON(value.typ)
	return strict(textType, spelling(func(b, text []byte) ([]byte, State) {
		found, state := find(text)
		switch {
		case state != Valid:
			return b, state
		case found.Type == gjson.Null || found.Type == gjson.JSON:
			return b, Null
		case found.Type == gjson.String:
			return append(b, found.Str...), stringState(found)
		case found.Type != gjson.Number || !reprinted:
			return append(b, found.Raw...), Valid
		case isWhole(found):
			return append(b, wholeText(found)...), Valid
		case !finite(found.Num):
			return b, unsureRange
		}
		return appendJavaDouble(b, found.Num)
	}), value)
}

// stringState refuses half of a surrogate pair, which each parser replaces in its own way.
func stringState(s gjson.Result) State {
	return unless(!strings.ContainsRune(s.Str, utf8.RuneError) || !strings.Contains(s.Raw, `\u`), unsureText)
}

func isWhole(number gjson.Result) bool { return !strings.ContainsAny(number.Raw, ".eE") }

func wholeText(number gjson.Result) string {
	if number.Raw == "-0" {
		return "0"
	}
	return number.Raw
}
