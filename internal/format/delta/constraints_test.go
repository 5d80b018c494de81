package delta_test

import (
	"testing"

	"terraform.local/sneeze/internal/evolution"
	"terraform.local/sneeze/internal/format/delta/deltalog"
)

func TestARestoreIsRefusedUnderARuleThatIsNewerThanItsBackup(t *testing.T) {
	const columns = "id bigint, n int | dt string"
	for cause, rule := range map[string]func(*deltalog.Metadata){
		"the CHECK constraint big":       property("delta.constraints.big", "n > 3"),
		"NOT NULL on n":                  onN(`"nullable":false,"metadata":{}`),
		"the invariant of n":             onN(`"nullable":true,"metadata":{"delta.invariants":"{\"expression\":{\"expression\":\"n > 3\"}}"}`),
		"the generation expression of n": onN(`"nullable":true,"metadata":{"delta.generationExpression":"5"}`),
	} {
		t.Run(cause, func(t *testing.T) {
			l := newLake(t)
			l.apply(l.spec(columns))
			l.redefine(&deltalog.Protocol{Reader: 1, Writer: 4}, nothing)
			older := l.clone(t)

			l.insert(`[[1,null],[2,1]]`, "a")
			l.apply(l.spec(columns, truncate("once")))
			l.redefine(nil, rule)
			l.wantRefused(l.spec(columns, restore(l.lastBackup())), evolution.RestoreConflict, cause)

			older.redefine(nil, rule)
			older.insert(`[[1,5]]`, "a")
			older.apply(older.spec(columns, truncate("once")))
			older.apply(older.spec(columns, restore(older.lastBackup())))
			older.wantRows(`[1,5,"a"]`)
		})
	}
}
