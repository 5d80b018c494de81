package readers

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"
)

var trinoClient = &http.Client{Timeout: 2 * time.Minute}

// trinoPage is one reply in Trino's client protocol.
type trinoPage struct {
	NextURI string
	Columns []struct{ TypeSignature trinoType }
	Data    [][]any
	Error   *struct {
		ErrorName, Message string
		FailureInfo        struct{ Cause *trinoCause }
	}
}

type trinoCause struct {
	Type, Message string
	Cause         *trinoCause
}

// chain spells a cause and those behind it. It is empty for nil.
func (c *trinoCause) chain() string {
	if c == nil {
		return ""
	}
	return fmt.Sprintf("; caused by %s: %s%s", c.Type, c.Message, c.Cause.chain())
}

type trinoType struct {
	RawType   string
	Arguments []struct{ Value json.RawMessage }
}

// Query runs one statement to its end and returns its rows, or nil if there are none.
func (s *TrinoServer) Query(sql string) ([][]any, error) {
	// For its first seconds, Trino plans a query of a catalog and then finds no node that has announced that catalog.
	for limit := time.Now().Add(time.Minute); ; time.Sleep(250 * time.Millisecond) {
		rows, err := s.run(sql)
		if err == nil || !strings.HasPrefix(err.Error(), "NO_NODES_AVAILABLE") || time.Now().After(limit) {
			return rows, err
		}
	}
}

func (s *TrinoServer) run(sql string) ([][]any, error) {
	var rows [][]any
	for method, url, body := http.MethodPost, s.url+"/v1/statement", sql; url != ""; {
		var page trinoPage
		if err := s.fetch(method, url, body, &page); err != nil {
			return nil, err
		}
		if page.Error != nil {
			return nil, fmt.Errorf("%s: %s%s", page.Error.ErrorName, page.Error.Message, page.Error.FailureInfo.Cause.chain())
		}
		for _, row := range page.Data {
			for i := range row {
				row[i] = page.Columns[i].TypeSignature.plain(row[i])
			}
			rows = append(rows, row)
		}
		method, url, body = http.MethodGet, page.NextURI, ""
	}
	return rows, nil
}

// SQL is Query where an error fails the test.
func (s *TrinoServer) SQL(t testing.TB, sql string) [][]any {
	t.Helper()
	rows, err := s.Query(sql)
	if err != nil {
		t.Fatalf("Trino running %s: %v", sql, err)
	}
	return rows
}

func (s *TrinoServer) fetch(method, url, body string, into any) error {
	request, err := http.NewRequest(method, url, strings.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("X-Trino-User", "test")
	request.Header.Set("X-Trino-Catalog", "hive")
	request.Header.Set("X-Trino-Schema", s.database)
	request.Header.Set("X-Trino-Client-Capabilities", "PARAMETRIC_DATETIME") // Or timestamps come in milliseconds.
	response, err := trinoClient.Do(request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		text, _ := io.ReadAll(response.Body)
		return fmt.Errorf("%s from Trino: %s", response.Status, text)
	}
	decoder := json.NewDecoder(response.Body)
	decoder.UseNumber()
	return decoder.Decode(into)
}

// plain converts a value as Trino sends it, which always parses as its type.
func (t trinoType) plain(value any) any {
	if value == nil {
		return nil
	}
	switch t.RawType {
	case "tinyint", "smallint", "integer", "bigint":
		n, _ := strconv.ParseInt(fmt.Sprint(value), 10, 64)
		return n
	case "real":
		f, _ := strconv.ParseFloat(fmt.Sprint(value), 32)
		return f
	case "double":
		f, _ := strconv.ParseFloat(fmt.Sprint(value), 64)
		return f
	case "varbinary":
		data, _ := base64.StdEncoding.DecodeString(value.(string))
		return string(data)
	case "timestamp", "timestamp with time zone":
		text := strings.TrimSuffix(value.(string), " UTC")
		if strings.Contains(text, ".") && strings.Count(text, " ") == 1 {
			text = strings.TrimSuffix(strings.TrimRight(text, "0"), ".")
		}
		return text
	case "array", "map", "row":
		return t.plainNested(value)
	}
	return value
}

func (t trinoType) plainNested(value any) any {
	object := map[string]any{}
	switch t.RawType {
	case "array":
		items, element := value.([]any), argument[trinoType](t, 0)
		for i := range items {
			items[i] = element.plain(items[i])
		}
		return items
	case "map":
		keys, values := argument[trinoType](t, 0), argument[trinoType](t, 1)
		for key, item := range value.(map[string]any) {
			object[fmt.Sprint(keys.plain(key))] = values.plain(item)
		}
	default:
		for i, item := range value.([]any) {
			field := argument[trinoField](t, i)
			name := strings.ToLower(field.FieldName.Name)
			if name == "" {
				name = strconv.Itoa(i)
			}
			object[name] = field.TypeSignature.plain(item)
		}
	}
	return object
}

type trinoField struct {
	FieldName     struct{ Name string }
	TypeSignature trinoType
}

func argument[T any](t trinoType, i int) (value T) {
	_ = json.Unmarshal(t.Arguments[i].Value, &value)
	return value
}
