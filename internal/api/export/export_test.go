package export_test

import (
	"encoding/csv"
	"strings"
	"testing"

	"writ.example/writ/internal/api/export"
	"writ.example/writ/internal/api/wire"
	. "writ.example/writ/internal/writtest/expect"
)

func TestNoCellIsAFormula(t *testing.T) {
	t.Parallel()
	for reason, want := range map[string]string{
		"=1+1": "'=1+1", "+1": "'+1", "-1": "'-1", "@SUM(A1)": "'@SUM(A1)", " =1": "' =1", "a;=1": "a;'=1", "\t=1": `\u0009=1`, "a\r\n=1": `a\u000d\u000a=1`,
		`plain, "quoted" a=b`: `plain, "quoted" a=b`, strings.Repeat("x", 40_000): strings.Repeat("x", 31_997) + "…",
	} {
		var file strings.Builder
		Check(t, export.Formats["csv"].Write(&file, func(yield func(*wire.Action, error) bool) {
			yield(&wire.Action{Review: &wire.Review{Reason: reason}}, nil)
		}))
		rows, err := csv.NewReader(strings.NewReader(file.String())).ReadAll()
		Check(t, err)
		Equal(t, rows[0][12], rows[1][12], want)
	}
}
