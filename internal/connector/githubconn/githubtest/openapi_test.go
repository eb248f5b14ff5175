package githubtest

import (
	"net/url"
	"testing"

	. "writ.example/writ/internal/writtest/expect"
)

func TestTheDescriptionCatchesDepartures(t *testing.T) {
	NeedDescription(t)
	const merged = `{"sha":"abc","merged":true,"message":"done"}`
	exchange := func(query url.Values, sent string, status int, answer string) error {
		c := &call{params: map[string]string{"pull_number": "1"}, query: query}
		return checkExchange(route{method: "PUT", path: inRepo + "/pulls/{pull_number}/merge"}, c, []byte(sent), status, []byte(answer))
	}
	Check(t, exchange(nil, `{"merge_method":"squash"}`, 200, merged))
	Fails(t, exchange(nil, `{"merge_method":"octopus"}`, 200, merged), "request departs", "merge_method")
	Fails(t, exchange(nil, `{"head_sha":"abc"}`, 200, merged), "head_sha: unknown field")
	Fails(t, exchange(url.Values{"force": {"1"}}, `{}`, 200, merged), "no parameter force")
	Fails(t, exchange(nil, `{}`, 200, `{"sha":"abc","message":"done"}`), "reply 200 departs", "merged: is required")
	Fails(t, exchange(nil, `{}`, 201, merged), "no reply 201")
}
