package action_test

import (
	"fmt"
	"strings"
	"testing"

	"writ.example/writ/internal/action"
	. "writ.example/writ/internal/writtest/expect"
	"writ.example/writ/receipt"
)

func TestGrantsForDifferentValuesDoNotReadAlike(t *testing.T) {
	long, many := strings.Repeat("x", 500), ""
	for n := range 100 {
		many += fmt.Sprintf(`"a%d":1,`, n)
	}
	seen := map[string]bool{}
	for n, args := range []string{
		`{"a":1}`, `{"a":"1"}`, `{"a":1,"b":2}`, `{"a = 1, b":2}`, `{"a":"` + long + `1"}`, `{"a":"` + long + `2"}`,
		`{` + many + `"z":1}`, `{` + many + `"z":2}`, ``, ``,
	} {
		said := strings.Join(action.DescribeArgs(&receipt.Grant{Version: receipt.GrantVersion, RunID: fmt.Sprint("run_", n)}, []byte(args)), ", ")
		Equal(t, "whether another reads "+said, seen[said], false)
		seen[said] = true
	}
}

func TestAGrantWithoutAVersionReadsAsWideAsItIs(t *testing.T) {
	for want, same := range map[string][]string{"[any arguments]": nil, "[a = 1 any other arguments]": {"a"}} {
		Equal(t, "what it covers", fmt.Sprint(action.DescribeArgs(&receipt.Grant{GrantTerms: receipt.GrantTerms{Same: same}}, []byte(`{"a":1,"b":2}`))), want)
	}
}
