package delta

import "testing"

func TestOnlyExpressionsThatMeanTheSameInTrinoAreTranslated(t *testing.T) {
	for spark, want := range map[string]string{
		"id>0 AND `my name` not in ('a b', 'c')": `"id" > 0 AND "my name" not in ( 'a b' , 'c' )`,
		"date >= DATE '2024-01-02'":              `"date" >= DATE '2024-01-02'`,
		"length(s.notes) != index":               `length( "s" . "notes" ) != "index"`,
		"a / b > 1":                              "",
		`name = "a"`:                             "",
		`name = 'a\'b'`:                          "",
	} {
		if got := inTrino(spark); got != want {
			t.Errorf("%s gives %s, want %s", spark, got, want)
		}
	}
}
