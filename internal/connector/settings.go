package connector

import (
	"errors"
	"fmt"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/x/invalid"
	"writ.example/writ/internal/x/weburl"
)

// Times are the settings that every connector has in writ.yaml.
type Times struct {
	Timeout       string `yaml:"timeout"`
	Settle        string `yaml:"settle"`
	EscalateAfter string `yaml:"escalate_after"`
}

// Plan returns a plan with these times and no target.
func (t Times) Plan(defaultTimeout action.Duration) (plan action.Plan, err error) {
	if plan.Timeout, err = action.ParseDuration(t.Timeout, defaultTimeout); err != nil {
		return plan, invalid.Under(err, "timeout")
	}
	if plan.Settle, err = action.ParseDuration(t.Settle, 2*action.Minute); err != nil {
		return plan, invalid.Under(err, "settle")
	}
	plan.EscalateAfter, err = action.ParseDuration(t.EscalateAfter, 15*action.Minute)
	return plan, invalid.Under(err, "escalate_after")
}

// AdvisePlainHTTP adds, to the refusal of an http:// address, the setting that would allow it.
func AdvisePlainHTTP(err error) error {
	if errors.Is(err, weburl.ErrPlainHTTP) {
		return fmt.Errorf("%w; use https://, or set allow_plain_http: true on a network that you trust", err)
	}
	return err
}
