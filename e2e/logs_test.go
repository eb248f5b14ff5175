package e2e

import (
	"strings"
	"testing"

	. "writ.example/writ/internal/writtest"
	. "writ.example/writ/internal/writtest/expect"
)

func TestServeLogsOnlyJSONWhenAsked(t *testing.T) {
	t.Parallel()
	s := newSite(t, Rules)
	s.env = []string{"WRIT_LOG_FORMAT=json", "WRIT_LOG_LEVEL=debug"}
	gateway := s.start()
	logs := func(text string) {
		Eventually(t, "the log has "+text, func() bool { return strings.Contains(gateway.log.String(), text) })
	}
	logs(`"msg":"serving"`)
	first, _, _ := strings.Cut(gateway.log.String(), "\n")
	agent := &Caller{T: t, Key: s.key("agent", "agent"), URL: func() string { return Field(first, "url") }}
	agent.Propose(Order("order-0001", 1)).Want(202)
	logs(`"state":"SUCCEEDED"`)
	for line := range strings.Lines(gateway.log.String()) {
		Equal(t, "whether this has a level: "+line, Field(line, "level") != "", true)
	}

	s.env = []string{"WRIT_LOG_FORMAT=xml"}
	refused := s.start()
	<-refused.ended
	Contains(t, refused.log.String(), "WRIT_LOG_FORMAT must be text or json")
}
