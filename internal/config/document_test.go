package config_test

import (
	"testing"

	"writ.example/writ/internal/config"
	"writ.example/writ/internal/connector/kinds"
	. "writ.example/writ/internal/writtest/expect"
)

func TestNoSettingIsChangedSilently(t *testing.T) {
	for text, want := range map[string]string{
		"limits:\n  burst: 1.500":     ":2: 1.500 must be a whole number",
		"limits:\n  waiting: 0100":    ":2: 0100 can be read in several ways",
		"limits: {rate: 1,500}":       `:1: unknown field "500"`,
		"url:\u00a0https://w.example": ":1: a no-break space",
		"policy:\n  rules:\n    - name: a\n      when: 'true'\n      effect: require_approval\n      approvers:\n": ":6: approvers is empty",
	} {
		_, err := config.Parse("writ.yaml", []byte(text), kinds.All)
		Fails(t, err, want)
	}
	c, err := config.Parse("writ.yaml", []byte("notify:\n  007: {kind: desktop, tenant: 1.10}"), kinds.All)
	Check(t, err)
	Equal(t, "the tenant", c.Channels["007"].Tenant, "1.10")
}
