package githubconn_test

import (
	"fmt"
	"net/http"
	"regexp"
	"testing"
	"time"

	. "writ.example/writ/internal/writtest/expect"
)

const secondaryLimit = `{"message":"You have exceeded a secondary rate limit."}`

func TestARateLimitRefusesAWriteAndHoldsWhatFollows(t *testing.T) {
	// The reset is by GitHub's clock, which is here a day behind.
	date := time.Now().Add(-24 * time.Hour)
	primary := []string{"X-RateLimit-Remaining", "0", "X-RateLimit-Reset", fmt.Sprint(date.Unix() + 600), "Date", date.UTC().Format(http.TimeFormat)}
	for name, c := range map[string]struct {
		reply   http.HandlerFunc
		outcome string
		pause   time.Duration
	}{
		"primary":                {answer(403, `{"message":"API rate limit exceeded"}`, primary...), "refused ADAPTER_HTTP_ERROR", 10 * time.Minute},
		"primary, as 429":        {answer(429, `{"message":"API rate limit exceeded"}`, primary...), "refused ADAPTER_HTTP_ERROR", 10 * time.Minute},
		"secondary":              {answer(429, secondaryLimit, "Retry-After", "120"), "refused ADAPTER_HTTP_ERROR", 2 * time.Minute},
		"secondary, with no end": {answer(403, secondaryLimit), "refused ADAPTER_HTTP_ERROR", time.Minute},
		"the last one allowed":   {answer(201, `{"number":1}`, primary...), "applied", 10 * time.Minute},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			first, second := f.plan(openIssue, issueArgs), f.plan(openIssue, issueArgs)
			f.once("POST", c.reply)
			Equal(t, "the write", outcome(f.execute(first)), c.outcome)

			before := f.asked("/")
			Equal(t, "the next write", outcome(f.execute(second)), "unsent NOT_SENT")
			Contains(t, f.verdict(first), "cannot tell", "rate limit")
			err := f.assess(f.draft(openIssue, issueArgs))
			Fails(t, err, "SERVER_UNAVAILABLE", "rate limit holds until")
			Equal(t, "requests during the limit", f.asked("/"), before)

			until, err := time.Parse(time.RFC3339, regexp.MustCompile(`\S+$`).FindString(err.Error()))
			Check(t, err)
			Equal(t, "the pause", time.Until(until).Round(time.Minute), c.pause)
		})
	}
}

func TestAShortLimitDelaysAReadAndResendsNoWrite(t *testing.T) {
	f := newFixture(t)
	brief := answer(403, secondaryLimit, "Retry-After", "1")
	f.once("GET /user", brief)
	start := time.Now()
	a := f.plan(openIssue, issueArgs)
	Equal(t, "it waited", time.Since(start) >= time.Second, true)

	f.once("POST", brief)
	Equal(t, "the write", outcome(f.execute(a)), "refused ADAPTER_HTTP_ERROR")
	Equal(t, "writes", f.asked("POST"), 1)
}
