package sqlconn

import (
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"writ.example/writ/internal/x/rawjson"
)

var sampleStatements = []string{
	`UPDATE ONLY (shop.orders) AS o SET (a, b) = (1.5e3, $1) WHERE "x""y" = E'\'' RETURNING *;`,
	`WITH gone AS (DELETE FROM a RETURNING id) INSERT INTO b SELECT f(id) FROM gone -- done`,
	`EXPLAIN (ANALYZE) MERGE INTO t USING u ON true /* a /* b */ */ WHEN MATCHED THEN DELETE`,
	`SELECT $q$ ' $$ $q$, U&"\0066"(1), (t).f`, `delete`, `E'`, `"`, `$a$`, `)(`,
}

func FuzzAnyStatementIsReadOrRefused(f *testing.F) {
	for _, sql := range sampleStatements {
		f.Add(sql)
	}
	f.Fuzz(func(t *testing.T, sql string) {
		s, err := parseStatement(rawjson.Object{{Name: "sql", Value: rawjson.Quote(sql)}}.JSON(), false)
		if err != nil {
			return
		}
		end := 0
		for _, token := range s.tokens {
			if token.start < end || token.end <= token.start || token.end > len(s.SQL) {
				t.Fatalf("%+v is out of place", token)
			}
			end = token.end
		}
		names := s.tokens.names(nil)
		for _, name := range slices.Concat(s.tokens.called(), s.tokens.selected(), s.tokens.assigned()) {
			if !slices.Contains(names, name) {
				t.Errorf("%q is no name in it", name)
			}
		}
		if s.verb() == "" || !strings.HasSuffix(s.SQL, s.explained()) {
			t.Errorf("its verb is %q, and it explains %q", s.verb(), s.explained())
		}
		if placed := s.withPlaces(170000); placed != "" && !s.onlyChangesRows() {
			t.Errorf("it is not a change of rows, and became %q", placed)
		}
	})
}

func FuzzQuotedTextHidesNoCallAndShowsNone(f *testing.F) {
	for _, text := range sampleStatements {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if !utf8.ValidString(text) {
			return
		}
		for _, quoted := range []string{
			"'" + strings.ReplaceAll(text, "'", "''") + "'",
			"E'" + strings.NewReplacer(`\`, `\\`, "'", `\'`).Replace(text) + "'",
			"$q$" + strings.ReplaceAll(text, "$q", "$r") + "$q$",
			`"` + strings.ReplaceAll(text, `"`, `""`) + `"`,
			"/* " + strings.ReplaceAll(text, "*", " * ") + " */",
			"--" + strings.NewReplacer("\n", " ", "\r", " ").Replace(text) + "\n",
		} {
			sql := "SELECT before(), " + quoted + ", after()"
			if called := tokenize(sql).called(); !slices.Equal(called, []string{"after", "before"}) {
				t.Errorf("%q calls %q", sql, called)
			}
		}
	})
}
