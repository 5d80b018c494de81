package expr

import (
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
)

// production says how to write one kind of expression. In a form, «kind» stands for another, and «a|b» for either word.
type production struct{ leaves, forms []string }

func words(text string) []string { return strings.Split(text, "; ") }

var grammar = map[string]production{
	"int": {words("i8; i16; i; l; i; l; 0; 1; 2; -3; 100; 2147483647; 4000000000; CAST(NULL AS integer)"), words(
		"(«int» «+|-|*|/|%» «int»); «int» + «int» * «int»; (- «int»); abs(«int»); mod(«int», «int»); round(«int»); round(«int», «-1|-2|1»); " +
			"floor(«int»); ceil(«int»); «CAST|TRY_CAST»(«scalar» AS «tinyint|smallint|integer|bigint»); «CAST|TRY_CAST»(n AS «tinyint|integer|bigint»); " +
			"«CAST|TRY_CAST»(«json» AS «smallint|integer|bigint»); length(«text»); length(«bytes»); strpos(«text», «text»); crc32(«bytes»); " +
			"«year|quarter|month|week|day|day_of_week|day_of_year»(«time»); «hour|minute|second»(«timestamp»); " +
			"EXTRACT(«YEAR|MONTH|DAY|DAY_OF_WEEK» FROM «time»); date_diff(«days», «time», «time»); date_diff(«unit», «timestamp», «timestamp»); " +
			"cardinality(«texts»); CAST(«json» AS ROW(a bigint, b varchar)).a; element_at(TRY_CAST(«json» AS map(varchar, integer)), 'a'); " +
			"ARRAY[«int», «int»][«1|2»]")},
	"decimal": {words("m; q; w; m; 0.1; 2.50; -100.005; 0.0; DECIMAL '12345678901234567890.5'"), words(
		"(«decimal» «+|-|*|/|%» «exact»); («exact» «+|-|*|/|%» «decimal»); (- «decimal»); «abs|round|floor|ceiling|truncate»(«decimal»); " +
			"round(«decimal», «0|1|2|-1|-8»); «CAST|TRY_CAST»(«scalar» AS «decimaltype»); «CAST|TRY_CAST»(n AS «decimaltype»); " +
			"«CAST|TRY_CAST»(«json» AS «decimaltype»); CAST(round(«float», 2) AS decimal(12,2))")},
	"float": {words("d; d; f; 1e0; 2.5e-1; 1e3; REAL '0.1'"), words(
		"(«float» «+|-|*|/|%» «number»); («number» «+|-|*|/» «float»); (- «float»); «abs|round|floor|ceiling|truncate»(«float»); " +
			"round(«float», «1|2|3|10»); «CAST|TRY_CAST»(«scalar» AS «double|real»); «CAST|TRY_CAST»(n AS «double|real»); " +
			"«CAST|TRY_CAST»(«json» AS «double|real»); to_unixtime(«timestamp»)")},
	"bool": {words("b; b; TRUE; FALSE; CAST(NULL AS boolean)"), words(
		"(«number» «=|<>|<|<=|>|>=» «number»); («text» «=|!=|<|>=» «text»); («time» «=|<|>» «time»); («bytes» «=|<» «bytes»); («bool» «=|>» «bool»); " +
			"(«bool» «AND|OR» «bool»); («bool» OR NOT «bool» AND «bool»); (NOT «bool»); («any» IS «NOT NULL|NULL»); " +
			"(«number» IS «NOT DISTINCT|DISTINCT» FROM «number»); («text» IS DISTINCT FROM «text»); («int» «NOT BETWEEN|BETWEEN» «int» AND «int»); " +
			"(«number» BETWEEN «number» AND «number»); («number» «NOT IN|IN» («number», «number», 1)); («text» IN ('a', «text», «NULL|''»)); " +
			"(«text» «NOT LIKE|LIKE» «'a%'|'%@%._%'|'_'|'%'|'%a_b%'|'x_y'|''»); («text» LIKE '%!%!_%' ESCAPE '!'); starts_with(«text», «text»); " +
			"regexp_like(«text», «pattern»); regexp_like(«text», «'^$'|'a*'»); «is_nan|is_finite»(«number»); «CAST|TRY_CAST»(«number» AS boolean); " +
			"«CAST|TRY_CAST»(n AS boolean); «CAST|TRY_CAST»(«json» AS boolean)")},
	"text": {words("s; s; s; s; n; dt; 'a'; ''; ','; '@'; 'é😀'; CAST(NULL AS varchar)"), words(
		"«lower|upper|trim|ltrim|rtrim|reverse»(«text»); «trim|ltrim|rtrim»(«text», «'a '|''|'0😀'»); «substr|substring»(«text», «int»); " +
			"substr(«text», «1|2|-2|0|i8», «int»); split_part(«text», «'@'|','|'aa'|s», «1|2|3|i8»); replace(«text», «text»); " +
			"replace(«text», «text», «text»); («text» || «text»); concat(«text», «text», «text»); concat_ws(«text», «text», «text»); " +
			"«lpad|rpad»(«text», «0|3|8|i8», «text»); regexp_extract(«text», «pattern»); regexp_extract(«text», «groups», «1|2»); " +
			`regexp_replace(«text», «pattern»); regexp_replace(«text», «groups», «'$2$1'|'<$0>'|'\$$10'|'\\'»); regexp_replace(«text», '^0*', '#'); ` +
			"«CAST|TRY_CAST»(«scalar» AS «varchar|varchar|varchar(4)»); CAST(«date» AS «varchar|varchar(4)»); «CAST|TRY_CAST»(«json» AS varchar); " +
			"«to_hex|to_base64|from_utf8»(«bytes»); json_extract_scalar(j, «path»); json_extract_scalar(«json», «path»); " +
			"date_format(«time», «'%Y-%m-%d %H:%i:%s'|'%y%c%e %k %h %l %p %%'|'%a %W %b %M %j'|'%T.%f %S'»); «texts»[«1|2|i8»]; " +
			"element_at(«texts», «1|-1|3|i8»)")},
	"bytes": {words("x; to_utf8(s)"), words(
		"to_utf8(«text»); «md5|sha1|sha256|sha512»(«bytes»); hmac_sha256(«bytes», «bytes»); «from_hex|from_base64»(«text»); " +
			"(«bytes» || «bytes»); CAST(«text» AS varbinary)")},
	"date": {words("dy; dy; DATE '2020-02-29'"), words(
		"«CAST|TRY_CAST»(dt AS date); CAST(«timestamp» AS date); date(«timestamp»); date(dt); from_iso8601_date(dt); date_trunc(«days», «date»); " +
			"date_add(«days», «int», «date»); («date» «+|-» INTERVAL «'1'|'-13'» «DAY|MONTH|YEAR»)")},
	"timestamp": {words("ts; ts; ts; TIMESTAMP '2024-03-04 05:06:07'; TIMESTAMP '1999-12-31 23:59:59.99'"), words(
		"«CAST|TRY_CAST»(dt AS «timestamp|timestamp(0)|timestamp(6)»); CAST(«time» AS «timestamp|timestamp(1)|timestamp(6)»); " +
			"from_unixtime(«number»); from_unixtime_nanos(«int»); date_trunc(«unit», «timestamp»); date_add(«unit», «int», «timestamp»); " +
			"(«timestamp» «+|-» INTERVAL '25' «SECOND|MINUTE|HOUR|DAY|MONTH|YEAR»); (from_iso8601_timestamp(dt) AT TIME ZONE 'UTC'); " +
			"date_parse(dt, «'%Y-%m-%d'|'%Y-%m-%d %H:%i:%s'|'%Y-%c-%e %T.%f'|'%d/%m/%Y'|'%e/%c/%y'|'%Y%m%d'|'%Y-%m-%dT%TZ'|'%Y'»); " +
			"date_parse(dt, «'%e %b %Y %h:%i %p'|'%d %M %Y %l:%i %p'|'%Y-%m-%dT%H:%i:%S'»)")},
	"json": {words("json_parse(j); try(json_parse(j)); try(json_extract(json_parse(j), '$.a')); json_extract(j, '$.b')"), words(
		`json_extract(j, «path»); json_extract(«json», «path»); json_parse(n); JSON '{"a": [1, 2]}'`)},
	"texts": {words("split(s, ','); split(dt, '-')"), words("split(«text», «text»); ARRAY[«text», «text»]; «CAST|TRY_CAST»(«json» AS array(varchar))")},
	"nested": {words("ROW(i, s)"), words(
		"ROW(«any», «any»); CAST(ROW(«number», «text») AS ROW(a double, b varchar(2))); «CAST|TRY_CAST»(«texts» AS array(integer)); " +
			"«CAST|TRY_CAST»(«json» AS «ROW(a bigint, b varchar)|ROW(A decimal(5,1), c array(double))|ROW(a ROW(a integer), b boolean)»); " +
			"«CAST|TRY_CAST»(«json» AS «array(bigint)|array(array(integer))|array(ROW(a integer, b varchar))|map(varchar, varchar)|map(varchar, real)»); " +
			"IF(«bool», ROW(«int», «text»), ROW(«decimal», «text»)); coalesce(try(«texts»), ARRAY['none']); «texts»")},
}

// choices are the kinds that are one of some texts.
var choices = map[string][]string{
	"exact": words("«int»; «decimal»"), "number": words("«int»; «decimal»; «float»"), "time": words("«date»; «timestamp»"),
	"scalar":      words("«int»; «decimal»; «float»; «float»; «bool»; «text»"),
	"any":         words("«number»; «text»; «bool»; «time»; «bytes»"),
	"decimaltype": words("decimal(12,2); decimal(3,0); decimal(38,10); decimal(18,18); decimal(20,4)"),
	"days":        words("'day'; 'week'; 'month'; 'quarter'; 'YEAR'"),
	"unit":        words("«days»; 'millisecond'; 'second'; 'minute'; 'hour'"),
	"path":        words(`'$'; '$.a'; '$.b'; '$.a.a'; '$.c[1]'; '$[0]'; '$["b"]'; '$[1].b'; '$.0'`),
	"pattern": words(`'a'; '\d+'; '\s+'; '[^a-z0-9]'; '^.'; '.$'; '\w+'; '\bb'; '(?i)EXAMPLE|a'; 'a{2}'; 'a+?'; '[\d.-]+'; '\D\S'; ` +
		`'x.y'; '^y'; '[é😀]'; '\W'; '@(?:.*)\.'`),
	"groups": words(`'(.+)@(.+)'; '(\d+)-(\d+)?'; '(a)|(b)'; '(?:(a)|(,))+'; '([a-z]+?)(.)'`),
}

// conditionals suit every scalar kind, for which ¤ stands.
var conditionals = words("CASE WHEN «bool» THEN ¤ WHEN «bool» THEN ¤ END; CASE «int» WHEN «int» THEN ¤ WHEN 1 THEN NULL ELSE ¤ END; " +
	"IF(«bool», ¤, ¤); if(«bool», ¤); coalesce(¤, ¤); nullif(¤, ¤); try(¤); greatest(¤, ¤); least(¤, ¤, ¤)")

var (
	scalarKinds = []string{"int", "decimal", "float", "bool", "text", "date", "timestamp", "bytes"}
	placeholder = regexp.MustCompile(`«([^»]*)»`)
)

type generator struct{ *rand.Rand }

func (g generator) pick(from []string) string { return from[g.IntN(len(from))] }

func formsOf(kind string) []string {
	forms := slices.Clone(grammar[kind].forms)
	for _, form := range conditionals {
		if slices.Contains(scalarKinds, kind) {
			forms = append(forms, strings.ReplaceAll(form, "¤", "«"+kind+"»"))
		}
	}
	return forms
}

// expand fills in a form with expressions of at most some depth.
func (g generator) expand(form string, depth int) string {
	return placeholder.ReplaceAllStringFunc(form, func(match string) string {
		kind := strings.Trim(match, "«»")
		switch {
		case strings.Contains(kind, "|"):
			return g.pick(strings.Split(kind, "|"))
		case choices[kind] != nil:
			return g.expand(g.pick(choices[kind]), depth)
		case depth == 0 || g.IntN(3) == 0:
			return g.pick(grammar[kind].leaves)
		}
		return g.expand(g.pick(formsOf(kind)), depth-1)
	})
}

// generate writes different expressions. It goes through the forms again and again: at first on columns and literals,
// and then on other expressions.
func generate(seed uint64, count int) (expressions []string) {
	g, seen := generator{rand.New(rand.NewPCG(seed, 0))}, map[string]bool{}
	forms := words("coalesce(«number», «number»); IF(«bool», «time», «time»)")
	for _, kind := range slices.Sorted(maps.Keys(grammar)) {
		if kind != "json" { // It cannot be stored.
			forms = append(forms, formsOf(kind)...)
		}
	}
	for round := 0; len(expressions) < count; round++ {
		for _, form := range forms {
			if text := g.expand(form, min(round/15, 2)); !seen[text] && len(expressions) < count {
				seen[text], expressions = true, append(expressions, text)
			}
		}
	}
	return expressions
}
