package memory_test

import (
	"fmt"
	"strings"
	"testing"

	"writ.example/writ/internal/identity"
	"writ.example/writ/internal/praxa/memory"
	. "writ.example/writ/internal/writtest"
	. "writ.example/writ/internal/writtest/expect"
	"writ.example/writ/internal/x/rawjson"
)

func note(content string, embedding ...float64) memory.Entry {
	return memory.Entry{Compartment: "ops", Class: "semantic", Content: content, Embedding: embedding}
}

func add(c *Caller, entries ...memory.Entry) (added memory.Added) {
	c.T.Helper()
	c.Do("POST", "/v8/memory/entries", memory.Addition{Entries: entries}).Want(200).Decode(&added)
	return added
}

func ask(c *Caller, text, more string) *Response {
	return c.Do("POST", "/v8/memory/query", `{"compartment":"ops","purpose":"Support  call","classes":["semantic","any-other"],"queryText":`+string(rawjson.Quote(text))+more+`}`)
}

// recall returns the contents that a query finds, with "…" after them if it was cut short.
func recall(c *Caller, text, more string) string {
	c.T.Helper()
	var result memory.Result
	answer := ask(c, text, more).Want(200)
	Conforms(c.T, "queryMemory", answer.Body)
	answer.Decode(&result)
	var contents []string
	for _, entry := range result.Entries {
		contents = append(contents, entry.Content)
	}
	Equal(c.T, "totalContextBytes", result.TotalContextBytes, len(strings.Join(contents, "")))
	if result.Truncated {
		contents = append(contents, "…")
	}
	return strings.Join(contents, "|")
}

func TestAQuerySeesOnlyItsOwnPart(t *testing.T) {
	t.Parallel()
	g := New(t, Rules)
	add(g.Agent, note("refund mine"),
		memory.Entry{Compartment: "ops", Class: "semantic", Purpose: "support call", Content: "refund for support"},
		memory.Entry{Compartment: "ops", Class: "semantic", Purpose: "billing", Content: "refund for billing"},
		memory.Entry{Compartment: "ops", Class: "quarantine", Content: "refund in quarantine"},
		memory.Entry{Compartment: "hr", Class: "semantic", Content: "refund in hr"})
	other := g.NewCaller("local", "other", identity.Agent)
	add(other, note("refund theirs"))
	shared := add(g.Admin, note("refund rules for all of us"))
	add(g.NewCaller("acme", "root", identity.Admin), note("refund at acme"))
	Equal(t, "the agent's", recall(g.Agent, "refunds", ""), "refund mine|refund for support|refund rules for all of us")
	Equal(t, "the other's", recall(other, "refunds", ""), "refund theirs|refund rules for all of us")

	forget := func(c *Caller, f memory.Forgetting) *Response { return c.Do("POST", "/v8/memory/forget", f) }
	g.Agent.Do("POST", "/v8/memory/entries", memory.Addition{Entries: []memory.Entry{note("x")}, Shared: true}).Problem(403, "SCOPE_REQUIRED")
	Equal(t, "forgotten by an agent", forget(g.Agent, memory.Forgetting{EntryIDs: shared.EntryIDs}).Text("forgotten"), "0")
	Equal(t, "forgotten in a compartment", forget(g.Agent, memory.Forgetting{Compartment: "ops"}).Text("forgotten"), "4")
	Equal(t, "forgotten by an admin", forget(g.Admin, memory.Forgetting{EntryIDs: shared.EntryIDs}).Text("forgotten"), "1")
	add(g.Agent, note("takes the place of a forgotten entry"))
	Equal(t, "what is left", recall(g.Agent, "refund", "")+"/"+recall(other, "refund", ""), "/refund theirs")
	Lacks(t, g.VerifyLog(), "refund")
}

func TestScoresTellNothingOfOthersWords(t *testing.T) {
	t.Parallel()
	g := New(t, Rules)
	add(g.Agent, note("initech"), note("globex"), note("one"), note("two"), note("three"))
	add(g.NewCaller("acme", "agent", identity.Agent), note("we will buy globex"))
	add(g.NewCaller("local", "other", identity.Agent), note("globex is for sale"))
	score := func(word string) string { return ask(g.Agent, word, "").Want(200).Text("entries.0.score") }
	Equal(t, "the score of a word that others have used", score("globex"), score("initech"))
}

func TestRankingAndLimits(t *testing.T) {
	t.Parallel()
	g := New(t, Rules)
	long := "the café in Zürich shipped late " + strings.Repeat("again ", 10)
	entries := []memory.Entry{note(long), note("shipping is free"), note("NOT near the OR"), note("alpha"), note("beta"), note("alpha")}
	Equal(t, "new entries", add(g.Agent, entries...).New, 5)
	Equal(t, "new entries, again", add(g.Agent, entries...).New, 0)

	const question = "Why is the cafe in zurich shipping late?"
	Equal(t, "by rank", recall(g.Agent, question, ""), long+"|shipping is free")
	Equal(t, "with a limit", recall(g.Agent, question, `,"limit":1`), long+"|…")
	Equal(t, "in 64 bytes", recall(g.Agent, question, `,"maxContextBytes":64`), "shipping is free|…")
	Equal(t, "in 16 tokens", recall(g.Agent, question, `,"maxContextTokens":16`), "shipping is free|…")
	for text, want := range map[string]string{
		`NOT`: "NOT near the OR", `NEAR(`: "NOT near the OR", `"alph*`: "", `content: ^alpha`: "alpha", `'; DROP TABLE memory; --`: "", `"*"`: "", "\x00\u0301": "",
	} {
		Equal(t, "for "+text, recall(g.Agent, text, ""), want)
	}
}

func TestTextIsFoundInAnyScriptAndForm(t *testing.T) {
	t.Parallel()
	g := New(t, Rules)
	found := map[string]string{"退款": "客户要求退款五天", "acme": "Ａｃｍｅ pays", "\ud55c": "\u1112\u1161\u11ab", "ВОЗВРАТ": "возврат денег"}
	for text, content := range found {
		id := add(g.Agent, note(content)).EntryIDs
		Equal(t, "for "+text, recall(g.Agent, text, ""), content)
		g.Agent.Do("POST", "/v8/memory/forget", memory.Forgetting{EntryIDs: id}).Want(200)
		add(g.Agent, note("in the place of "+id[0]))
		Equal(t, "once it is forgotten", recall(g.Agent, text, ""), "")
	}
}

func TestCommonWordsDoNotHideTheBestMatch(t *testing.T) {
	t.Parallel()
	g := New(t, Rules)
	add(g.Agent, note("invoice zebra"), note("zebra crossing"))
	for batch := range 3 {
		var entries []memory.Entry
		for n := range memory.MaxBatch {
			entries = append(entries, note(fmt.Sprintf("invoice %d-%d", batch, n)))
		}
		add(g.Agent, entries...)
	}
	Equal(t, "with a rare word", recall(g.Agent, "invoice zebra", `,"limit":3`), "invoice zebra|zebra crossing|invoice 2-999|…")
	Equal(t, "with rare words that find enough", recall(g.Agent, "invoice zebra crossing", `,"limit":1`), "zebra crossing|…")
	Equal(t, "forgotten", g.Agent.Do("POST", "/v8/memory/forget", `{"compartment":"ops"}`).Text("forgotten"), "3002")
}

func TestEmbeddings(t *testing.T) {
	t.Parallel()
	g := New(t, Rules)
	add(g.Agent, note("north", 0, 1e300), note("east", 1e-300, 0), note("north-east", 3, 3), note("up", 0, 0, 1), note("north without one"))
	Equal(t, "by cosine", recall(g.Agent, "east", `,"queryEmbedding":[0.1,2],"limit":2`), "north|north-east|…")
	add(g.Agent, note("wide", 1, -2, 3, -4, 5, -6))
	Contains(t, ask(g.Agent, "x", `,"queryEmbedding":[1,-2,3,-4,5,6]`).Text("entries.0.score"), "0.20") // 19/91
	ask(g.Agent, "x", `,"queryEmbedding":[1]`).Problem(400, "INVALID_REQUEST", "queryEmbedding: has 1 numbers")
	ask(g.Agent, "x", `,"queryEmbedding":[0,0]`).Problem(400, "INVALID_REQUEST", "all zeros")
}

func TestParseFile(t *testing.T) {
	defaults := memory.Entry{Compartment: "ops", Class: "semantic", Purpose: "p"}
	for _, text := range []string{
		`{"content":"é"}` + "\n" + `{"content":"b","class":"working"}`,
		"\uFEFF\r\n" + `{"content":"é","purpose":null}` + "\r\n\r\n" + `{"content":"b","class":"working"}` + "\r\n",
		"[\n {\n  \"content\": \"\\u00e9\"\n },\n" + ` {"content":"b","class":"working"}` + "\n]\n",
	} {
		entries, err := memory.ParseFile("m.jsonl", []byte(text), defaults)
		Check(t, err)
		Equal(t, "the entries", fmt.Sprint(entries), "[{ops semantic p é []} {ops working p b []}]")
	}
	const sound = `{"content":"a"}` + "\n"
	for text, want := range map[string]string{
		"": "m.jsonl:1: the file holds no entries", sound + `{"text":"b"}`: "m.jsonl:2: text: unknown field",
		sound + "\n" + `{"content":"b","class":"Fact"}`: "m.jsonl:3: class: must be one of", sound + `{"content":"b"` + "\n": "m.jsonl:2: this is not JSON Lines",
		sound + "{\"content\":\"\xe9\"}": "m.jsonl:2: this is not UTF-8", sound + `"b"`: "m.jsonl:2: an entry must be an object",
		sound + `{"content":"a","content":"b"}`: "m.jsonl:2: content: duplicate key", "[" + sound: "m.jsonl:1: this is not JSON Lines",
		`{"content":"` + strings.Repeat("a", memory.MaxContentBytes+1) + `"}`: "m.jsonl:1: content: is over the limit of 64 KiB",
	} {
		_, err := memory.ParseFile("m.jsonl", []byte(text), defaults)
		Fails(t, err, want)
	}
}

func TestAForgottenEntryLeavesTheDatabase(t *testing.T) {
	t.Parallel()
	g := New(t, Rules)
	kept := add(g.Agent, note("aardvark stays"), note("zanzibar goes"))
	var many []memory.Entry
	for n := range memory.MaxBatch {
		many = append(many, memory.Entry{Compartment: "hr", Class: "semantic", Content: fmt.Sprintf("%dquokka stays", n)})
	}
	ids := add(g.Agent, many...).EntryIDs
	g.Agent.Do("POST", "/v8/memory/forget", memory.Forgetting{EntryIDs: kept.EntryIDs[1:]}).Want(200)
	Equal(t, "forgotten by id", g.Agent.Do("POST", "/v8/memory/forget", memory.Forgetting{EntryIDs: ids[:120]}).Text("forgotten"), "120")
	Equal(t, "the rest", g.Agent.Do("POST", "/v8/memory/forget", memory.Forgetting{Compartment: "hr"}).Text("forgotten"), "880")
	Equal(t, "what is left", recall(g.Agent, "stays", ""), "aardvark stays")
	g.Stop()
	stored := g.Stored()
	for word, want := range map[string]bool{"aardvark": true, "zanzibar": false, "quokka": false} {
		Equal(t, "the database holds "+word, strings.Contains(stored, word), want)
	}
}
