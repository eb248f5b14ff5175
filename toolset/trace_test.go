package toolset_test

import (
	"testing"

	"writ.example/writ/toolset"
)

func TestOnlyATraceparentIsPassedOn(t *testing.T) {
	const ids = "-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"
	for given, want := range map[string]string{
		"00" + ids: "00" + ids, "01" + ids + "-more": "00" + ids,
		"": "", "ff" + ids: "", "00" + ids + "-more": "", "01" + ids + "\r\nX: y": "", "0G" + ids: "", "00" + ids[:40]: "",
		"00-0AF7651916CD43DD8448EB211C80319C-b7ad6b7169203331-01": "",
		"00-00000000000000000000000000000000-b7ad6b7169203331-01": "",
		"00-0af7651916cd43dd8448eb211c80319c-0000000000000000-01": "",
	} {
		request, err := toolset.Request{Method: "GET", Path: "/"}.HTTP(toolset.WithTrace(t.Context(), given), "")
		if err != nil || request.Header.Get("traceparent") != want {
			t.Errorf("%q is passed on as %q (%v), want %q", given, request.Header.Get("traceparent"), err, want)
		}
	}
}
